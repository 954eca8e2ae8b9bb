"""A model as a SQL expression that decides as `predict` does."""

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import check_option, one_of
from ruletree._base.wording import Label
from ruletree.export.deploying import deployable_of
from ruletree.export.sql_dialects import DIALECTS, in_groups, sum_of
from ruletree.export.sql_ensemble import EnsembleWriter
from ruletree.export.sql_writer import SqlWriter
from ruletree.model.core.predictor import OwnModel
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import NO_PROBABILITIES_NOTE, RuleSet
from ruletree.model.sums.bands import possible_totals
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import NO_RISKS_NOTE, Scorecard

# It leaves out the other model's name, which is the user's text and could end the comment early.
_IMITATION_NOTICE = "/* These rules imitate another model. They are not that model. */\n"
_CARD_IMITATION_NOTICE = "/* This scorecard is an imitation of another model, not that model. */\n"
_STATED_NOTICE = "/* These risks are stated by the card, and were not measured. */\n"


def to_sql(
    model: OwnModel,
    *,
    dialect: str = "duckdb",
    output: str = "prediction",
    table: str | None = None,
    pos_label: Label | None = None,
) -> str:
    """SQL that gives what `predict` does, also for NULL, NaN and unseen categories.

    Args:
        model: A fitted rule, tree or scorecard estimator, the model inside one, or the result of
            `import_model`.
        dialect: "duckdb", "sqlite", "postgres" (or "postgresql") or "spark".
        output: "prediction", its "probability", or the "rule" number, which is 0 for the default.
            A scorecard has its "total" in place of a rule, and a booster its raw "score".
        table: With a table's name, give instead a whole SELECT of its columns and all the outputs.
            Dots separate the catalog and the schema from the name.
        pos_label: The class of the output "positive_probability", which it adds to a SELECT. By
            default the model's own, if it has one. If it is given, "probability" is of it too.

    Returns:
        A CASE expression, or with `table` a SELECT statement.

    Examples:
        >>> import sqlite3
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> sql = rt.to_sql(rt.TreeClassifier().fit(X, y), dialect="sqlite")
        >>> database = sqlite3.connect(":memory:")
        >>> database.execute(f"SELECT {sql} FROM (SELECT 65 AS age)").fetchall()
        [('yes',)]
        >>> database.close()
    """
    check_option("dialect", dialect, one_of(*DIALECTS))
    exported = (
        model if isinstance(model, Ensemble) else deployable_of(model, "SQL", missing_value="NULL")
    )
    classes = exported.target.classes
    if pos_label is not None:
        pos_label = exported.target.stated_pos_label(pos_label)
    positive = exported.target.pos_label if pos_label is None else pos_label
    writer: SqlWriter
    notice = _IMITATION_NOTICE
    if isinstance(exported, Ensemble):
        writer = EnsembleWriter(exported, DIALECTS[dialect], positive)
    elif isinstance(exported, Scorecard):
        writer = _ScorecardWriter(exported, DIALECTS[dialect], positive)
        notice = _CARD_IMITATION_NOTICE
    else:
        writer = _RuleWriter(exported.as_rules(), DIALECTS[dialect], positive)
    if output == "positive_probability" and output not in writer.outputs and classes:
        raise RuletreeError('output="positive_probability" needs pos_label.')
    if output == "probability" and pos_label is not None:
        output = "positive_probability"
    check_option("output", output, one_of(*writer.outputs))
    sql = writer.expression(output) if table is None else writer.select(table)
    return notice + sql if exported.target.imitates else sql


class _RuleWriter(SqlWriter[RuleSet]):
    """A CASE with a WHEN for each rule."""

    @property
    def outputs(self) -> list[str]:
        return ["prediction", *self._probability_outputs, "rule"]

    def expression(self, output: str) -> str:
        rules = self._model
        if output in self._probability_outputs and rules.lacks_probabilities.any():
            warn(NO_PROBABILITIES_NOTE)
        default = self._output(output, rules.default_rule, len(rules))
        if len(rules) == 0:
            return default
        lines = ["CASE"]
        for index, rule in enumerate(rules):
            test = self._conditions.matches(rule)
            lines.append(f"  WHEN {test} THEN {self._output(output, rule, index)}")
        return "\n".join([*lines, f"  ELSE {default}", "END"])

    def _output(self, output: str, rule: Rule, index: int) -> str:
        rules = self._model
        if output == "rule":
            return str(index + 1) if index < len(rules) else "0"
        if output in self._probability_outputs:
            return self._probability(output, rules.rule_outputs[index], rule.prediction)
        prediction = rule.prediction if rules.target.classes else float(rule.prediction)
        return self._dialect.literal(prediction)


class _ScorecardWriter(SqlWriter[Scorecard]):
    """A sum with a CASE for each rule."""

    @property
    def outputs(self) -> list[str]:
        return ["prediction", *self._probability_outputs, "total"]

    def expression(self, output: str) -> str:
        card = self._model
        total = self._total()
        if output == "total":
            return total
        if output == "prediction":
            positive = self._dialect.literal(card.pos_label)
            negative = self._dialect.literal(card.neg_label)
            return f"CASE WHEN {total} >= {card.cut_off} THEN {positive} ELSE {negative} END"
        if not card.has_risks:
            warn(NO_RISKS_NOTE)
        # A look-up gives the very floats of `predict_proba`. EXP would not, and SQLite may lack it.
        totals = np.array(possible_totals(card))
        notice = _STATED_NOTICE if card.stated_risks else ""
        answers = zip(card.outputs_of(totals), card.labels_of(totals).tolist(), strict=True)
        results = [self._probability(output, *answer) for answer in answers]
        return notice + self._dialect.looked_up(total, list(map(str, totals)), results)

    def _total(self) -> str:
        cases = [
            f"CASE WHEN {self._conditions.matches(rule)} THEN {points} ELSE 0 END"
            for rule, points in self._model.addends
        ]
        return in_groups(cases, sum_of) if cases else "0"
