"""A model as a SQL expression that decides as `predict` does."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import check_option, one_of
from ruletree._base.wording import Label
from ruletree.export.exportable import free_name, warn_of_differences, writer_for
from ruletree.export.sql_conditions import ConditionWriter, Outputs
from ruletree.export.sql_dialects import DIALECTS, in_groups, sum_of
from ruletree.export.sql_imports import EnsembleWriter, LinearWriter
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import NO_PROBABILITIES_NOTE, DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.linear import LinearModel
from ruletree.model.sums.lines import Line
from ruletree.model.sums.scorecard import NO_RISKS_NOTE, Scorecard

# The other model's name is left out, since it is the user's text and could end the comment early.
_IMITATION_NOTICE = "/* This is an imitation of another model, not that model. */\n"
_STATED_NOTICE = "/* These risks are stated by the card, and were not measured. */\n"


def to_sql(
    model: OwnModel,
    *,
    dialect: str = "duckdb",
    output: str = "prediction",
    table: str | None = None,
    pos_label: Label | None = None,
) -> str:
    """Write SQL that gives what `predict` does, also for NULL, NaN and unseen categories.

    Args:
        model: A fitted rule, tree or scorecard estimator, the model inside one, or the result of
            `import_model`.
        dialect: "duckdb", "sqlite", "postgres" (or "postgresql") or "spark".
        output: "prediction", its "probability", the "positive_probability" of `pos_label`, or the
            "rule" number, which is 0 for the default. A scorecard has its "total" in place of a
            rule, and a booster its raw "score".
        table: With a table's name, give instead a whole SELECT of its columns and all the outputs.
            Dots separate the catalog and the schema from the name.
        pos_label: The class of the output "positive_probability", which it adds to a SELECT. By
            default the model's own, if it has one. If it is given, `output="probability"` is
            that of this class too.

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
    predictor = predictor_of(model)
    target = predictor.target
    write = writer_for(
        predictor,
        {
            DecidedByOneRule: _rule_outputs,
            Scorecard: _card_outputs,
            Card: _total_outputs,
            Ensemble: EnsembleWriter.outputs,
            LinearModel: LinearWriter.outputs,
        },
    )
    warn_of_differences(predictor, "SQL", "NULL")
    positive = target.pos_label if pos_label is None else target.stated_pos_label(pos_label)
    outputs = write(predictor, ConditionWriter(predictor, DIALECTS[dialect]), positive)
    if output == "positive_probability" and output not in outputs and "probability" in outputs:
        raise RuletreeError('output="positive_probability" needs pos_label.')
    check_option("output", output, one_of(*outputs))
    if output == "probability" and pos_label is not None:
        output = "positive_probability"
    notice = _IMITATION_NOTICE if target.imitates else ""
    if table is None:
        return notice + outputs[output]()
    quoted = DIALECTS[dialect].identifier
    taken = [*predictor.schema.positions, target.name]
    added = [f",\n{own()} AS {quoted(free_name(name, taken))}" for name, own in outputs.items()]
    return f"{notice}SELECT *{''.join(added)}\nFROM {'.'.join(map(quoted, table.split('.')))}"


def _rule_outputs(
    model: DecidedByOneRule, conditions: ConditionWriter, pos_label: Label | None
) -> Outputs:
    """Return the SQL writers of a rule list's or tree's outputs: a CASE with a WHEN per rule."""
    rules = model.as_rules()
    tests = list(map(conditions.matches, rules))

    def case(values: Sequence[Label]) -> str:
        *results, default = map(conditions.dialect.literal, values)
        lines = [f"  WHEN {test} THEN {own}" for test, own in zip(tests, results, strict=True)]
        return "\n".join(["CASE", *lines, f"  ELSE {default}", "END"]) if lines else default

    def figure(values: np.ndarray) -> str:
        if rules.lacks_probabilities.any():
            warn(NO_PROBABILITIES_NOTE)
        return case(values.tolist())

    figures = rules.target.output_columns(rules.rule_predictions, rules.rule_outputs, pos_label)
    return {
        "prediction": partial(case, [rule.prediction for rule in rules.listed_rules]),
        **{name: partial(figure, values) for name, values in figures.items()},
        "rule": partial(case, [*range(1, len(rules) + 1), 0]),
    }


def _total(card: Card, conditions: ConditionWriter) -> str:
    """Write a scorecard's total, in the order in which `predict` adds it up."""
    literal = conditions.dialect.literal

    def term(line: Line) -> str:
        value = " * ".join([literal(line.points), *map(conditions.units, line.slopes)])
        if not line.conditions:
            return value
        return f"CASE WHEN {conditions.matches(Rule(line.conditions, 0))} THEN {value} ELSE 0 END"

    base = int(card.base) if card.has_whole_totals else card.base
    terms = [literal(base)] * bool(base or not card.has_whole_totals)
    terms += map(term, card.summed_lines)
    return in_groups(terms, sum_of) if terms else "0"


def _total_outputs(card: Card, conditions: ConditionWriter, pos_label: Label | None) -> Outputs:
    """Return the SQL writers of a card without classes, whose total is or gives its prediction."""
    total, dialect = _total(card, conditions), conditions.dialect
    if not (lookup := card.lookup()):
        return {"prediction": lambda: total}
    totals, risks = list(map(str, lookup)), list(map(dialect.literal, lookup.values()))
    return {"prediction": lambda: dialect.looked_up(total, totals, risks), "total": lambda: total}


def _card_outputs(card: Scorecard, conditions: ConditionWriter, pos_label: Label | None) -> Outputs:
    """Return the SQL writers of a scorecard's outputs, all based on a sum of one CASE per rule."""
    dialect = conditions.dialect
    total = _total(card, conditions)
    high, low = map(dialect.literal, (card.high_label, card.low_label))
    totals, tests = np.array(possible_totals(card)), list(map(conditions.matches, card.knockouts))
    knocked = [rule.prediction for rule in card.knockouts]

    def after_knockouts(values: Sequence[Label], otherwise: str) -> str:
        pairs = zip(tests, map(dialect.literal, values), strict=True)
        cases = "".join(f"  WHEN {test} THEN {own}\n" for test, own in pairs)
        return f"CASE\n{cases}  ELSE {otherwise}\nEND" if cases else otherwise

    def figure(values: np.ndarray) -> str:
        if not card.has_risks:
            warn(NO_RISKS_NOTE)
        # A look-up gives the very floats of `predict_proba`. EXP would not, and SQLite may lack it.
        results = list(map(dialect.literal, values[len(knocked) :].tolist()))
        looked_up = dialect.looked_up(total, list(map(str, totals)), results)
        notice = _STATED_NOTICE if card.stated_risks else ""
        return notice + after_knockouts(values[: len(knocked)].tolist(), looked_up)

    labels = np.array([*knocked, *card.labels_of(totals)], card.target.class_array.dtype)
    shares = np.vstack([card.knockout_outputs, card.outputs_of(totals)])
    figures = card.target.output_columns(labels, shares, pos_label)
    decision = f"CASE WHEN {total} >= {card.cut_off} THEN {high} ELSE {low} END"
    numbers = {"knockout": lambda: after_knockouts(range(1, len(tests) + 1), "0")} if tests else {}
    return {
        "prediction": lambda: after_knockouts(knocked, decision),
        **{name: partial(figure, values) for name, values in figures.items()},
        **numbers,
        "total": lambda: total,
    }
