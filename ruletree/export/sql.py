"""A model as a SQL expression that decides as `predict` does."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from math import log
from operator import eq

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import check_option, one_of
from ruletree._base.series import as_printed
from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.export.conditions import code_meanings, code_number, spelled_out
from ruletree.export.exportable import free_name, leaves_below, warn_of_differences, writer_for
from ruletree.export.sql_dialects import DIALECTS, MAX_TERMS, Dialect, in_groups, sum_of
from ruletree.model.core.condition import COMPARISONS, Condition
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import NO_PROBABILITIES_NOTE, DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.scorecard import NO_RISKS_NOTE, Scorecard
from ruletree.model.trees.routing import NONE

# The other model's name is left out, since it is the user's text and could end the comment early.
_IMITATION_NOTICE = "/* This is an imitation of another model, not that model. */\n"
_STATED_NOTICE = "/* These risks are stated by the card, and were not measured. */\n"
_MAX_TREES_IN_ORDER = 250  # More are added in groups, which can change a double's last digit.
# PostgreSQL stops where a power of e, or the ratio of two, is too large or too small for a double.
_SAFE_EXPONENT = 350.0
_MAX_EXPONENT = log(np.finfo(np.float64).max)
_LEAST_EXPONENT = -745.0
_MAX_SINGLE = float(np.finfo(np.float32).max)

Outputs = dict[str, Callable[[], str]]
"""A mapping from each output's name, such as "prediction", to a function that writes its SQL."""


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
            Ensemble: _ensemble_outputs,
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


class ConditionWriter:
    """A translator of one model's conditions into SQL tests, in one dialect."""

    def __init__(self, model: Predictor, dialect: Dialect) -> None:
        self._schema = model.schema
        self.dialect = dialect
        self.passes = cache(self._condition)  # A tree's rules repeat their conditions.
        columns = model.needed_columns
        self._text_columns = {own.name for own in columns if str in map(type, own.categories)}
        self._dummies = _possible_dummies(model)
        self._operands = {column.name: self._operand(column) for column in columns}
        folded_names = Counter(name.casefold() for name in model.schema.positions)
        for column in columns:
            if dialect.ignores_case and folded_names[column.name.casefold()] > 1:
                raise RuletreeError(
                    f"Column {column.name!r} differs from another only in case, which "
                    f"{dialect.name} cannot tell apart."
                )

    def matches(self, rule: Rule) -> str:
        """Write a test that is true for a row that matches the rule, and else false or NULL."""
        tests = list(map(self.passes, rule.conditions))
        if len(tests) <= MAX_TERMS:
            return " AND ".join(tests)
        return in_groups(tests, lambda group: f"({' AND '.join(group)})")

    def units(self, slope: Slope) -> str:
        """Write a slope's units. Only a value between its bounds reaches the arithmetic."""
        column, literal = self._schema[slope.column], self.dialect.literal
        is_missing = self.passes(Condition(slope.column, "is missing"))
        value, low = self._operands[slope.column], literal(slope.low)
        if_missing, most = map(literal, slope.units(np.array([np.nan, slope.high])).tolist())
        above, below = (
            f"{value} {sign} {self._value(end, column, sign)}"
            for sign, end in ((">=", slope.high), ("<=", slope.low))
        )
        return (
            f"CASE WHEN {is_missing} THEN {if_missing} WHEN {above} THEN {most} "
            f"WHEN {below} THEN 0 ELSE {self.dialect.as_double(value)} - ({low}) END"
        )

    def _condition(self, condition: Condition) -> str:
        column = self._schema[condition.column]
        test = spelled_out(condition, column)
        value = self._operands[column.name]
        if test.is_set:
            return self._membership(test, column, value)
        nan = None if column.is_date else self.dialect.nan
        is_missing = f"{value} IS NULL OR {value} = {nan}" if nan else f"{value} IS NULL"
        if not test.is_bound:
            return f"({is_missing})" if test.missing_passes else f"NOT ({is_missing})"
        comparison = f"{value} {test.operator} {self._value(test.threshold, column, test.operator)}"
        if test.missing_passes:
            return f"({comparison} OR {is_missing})" if nan else f"COALESCE({comparison}, TRUE)"
        is_passed_by_nan = nan and test.direction > 0  # NaN is above every threshold.
        return f"{comparison} AND {value} <> {nan}" if is_passed_by_nan else comparison

    def _membership(self, test: Condition, column: Column, value: str) -> str:
        categories = map(str, test.operand) if column.name in self._text_columns else test.operand
        listed = ", ".join(self._value(category, column) for category in categories)
        if test.operator == "in":
            return f"{value} IN ({listed})" if listed else "FALSE"
        if test.missing_passes:
            return f"COALESCE({value} NOT IN ({listed}), TRUE)" if listed else "TRUE"
        return self.dialect.is_not(column, value, listed)

    def _operand(self, column: Column) -> str:
        """Write SQL that reads a column, turning its codes into labels, or NULL if missing."""
        dialect, schema = self.dialect, self._schema
        is_dummy = column.name in self._dummies
        value = dialect.number_or_boolean(column) if is_dummy else dialect.value_of(column)
        for code, (low, high) in schema.missing_ranges(column).items():
            if low == high:
                value = f"NULLIF({value}, {self._value(code, column)})"
            else:
                ends = f"{dialect.literal(low)} AND {dialect.literal(high)}"
                value = f"CASE WHEN {value} NOT BETWEEN {ends} THEN {value} END"
        if column.recoded:
            return self._recoded(column, value)
        position = schema.positions[column.name]
        if isinstance(schema, EnsembleSchema) and position in schema.reading.code_columns:
            is_code = f"{value} >= {dialect.literal(schema.reading.least_code)}"
            return f"CASE WHEN {is_code} THEN {dialect.truncated.format(value)} ELSE {value} END"
        return value

    def _recoded(self, column: Column, value: str) -> str:
        """Wrap `value` in a CASE that turns each code into its label or NULL, and keeps labels."""
        dialect = self.dialect
        meanings = code_meanings(column)
        by_text: dict[str, str] = {}
        by_number: dict[str, str] = {}
        for code, meaning in meanings.items():
            result = "NULL" if meaning is None else dialect.literal(meaning)
            if (number := code_number(code)) is None:
                by_text[dialect.literal(code)] = result
            else:
                by_number[dialect.literal(number)] = result
        text = dialect.as_text(column)
        if any(meaning is not None for meaning in meanings.values()):
            value = text
            if dialect.nan and "NaN" not in column.codes:
                by_number[dialect.nan] = "NULL"
        for subject, cases in (text, by_text), (dialect.number_if_any(column), by_number):
            if listed := " ".join(f"WHEN {key} THEN {own}" for key, own in cases.items()):
                value = f"CASE {subject} {listed} ELSE {value} END"
        return value

    def _value(self, value: Label, column: Column, operator: str = "=") -> str:
        """Write the literal that the column is compared with.

        Engines widen a float32 0.4 to 0.4000000059604645, which fails "≤ 0.4". So where the model
        takes it as 0.4, and the comparison would differ, a float32 column gets a bound of its own.
        """
        if column.is_date:
            return self.dialect.date_literal(float(value))
        if self._schema.widens_float32 or not isinstance(value, float) or abs(value) >= _MAX_SINGLE:
            return self.dialect.literal(value)
        # No other float32 can be on one side of the number and print as on the other.
        nearest = np.array([value], np.float32)
        widened, printed = float(nearest[0]), float(as_printed(nearest)[0])
        compare = COMPARISONS.get(operator, eq)
        if compare(widened, value) == compare(printed, value):
            return self.dialect.literal(value)
        if operator == "=":
            return self.dialect.by_float_type(column, value, value)
        # The nearest float32 is the bound if it must count as equal. Otherwise the next one is.
        if compare(printed, value) != compare(value, value):
            nearest = np.nextafter(nearest, np.float32(np.inf if printed < value else -np.inf))
        return self.dialect.by_float_type(column, float(as_printed(nearest)[0]), value)


def _possible_dummies(model: Predictor) -> set[str]:
    """Find the columns that an imported model reads as numbers, and that may hold Booleans."""
    is_imported = model.schema.widens_float32 and model.schema.missing_in_training is None
    if isinstance(model, Ensemble):
        cuts = [(name, cut) for name, own in model.thresholds.items() for cut in own]
    elif isinstance(model, DecidedByOneRule) and is_imported:
        cuts = [(bound.column, bound.threshold) for bound in model.conditions if bound.is_bound]
    else:
        return set()
    # To set missing values apart, XGBoost cuts a Boolean just above 2, and LightGBM at 1e300.
    others = {name for name, cut in cuts if 2.1 < abs(cut) < 1e300}
    numbers = (own for own in model.needed_columns if not (own.has_categories or own.is_date))
    return {column.name for column in numbers} - others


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

    lines = [*card.slope_lines, *(Line(rule.conditions, points) for rule, points in card.addends)]
    terms = [literal(card.base)] * (not card.has_whole_totals) + list(map(term, lines))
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
    yes, no = map(dialect.literal, (card.pos_label, card.neg_label))
    totals = np.array(possible_totals(card))

    def figure(values: np.ndarray) -> str:
        if not card.has_risks:
            warn(NO_RISKS_NOTE)
        # A look-up gives the very floats of `predict_proba`. EXP would not, and SQLite may lack it.
        results = list(map(dialect.literal, values.tolist()))
        notice = _STATED_NOTICE if card.stated_risks else ""
        return notice + dialect.looked_up(total, list(map(str, totals)), results)

    figures = card.target.output_columns(card.labels_of(totals), card.outputs_of(totals), pos_label)
    return {
        "prediction": lambda: f"CASE WHEN {total} >= {card.cut_off} THEN {yes} ELSE {no} END",
        **{name: partial(figure, values) for name, values in figures.items()},
        "total": lambda: total,
    }


def _ensemble_outputs(
    model: Ensemble, conditions: ConditionWriter, pos_label: Label | None
) -> Outputs:
    """Return the SQL writers of an ensemble's outputs, all based on sums of one CASE per tree."""
    writer = _EnsembleWriter(model, conditions)
    outputs: Outputs = {"prediction": lambda: writer.linked(writer.scores[0])}
    if model.target.has_probabilities:
        outputs = {"prediction": writer.decision, "probability": partial(writer.probability, None)}
    if pos_label is not None:
        outputs["positive_probability"] = partial(writer.probability, model.target.code(pos_label))
    if model.link.n_scores == 1:
        outputs["score"] = lambda: writer.scores[0]
    return outputs


class _EnsembleWriter:
    """A writer of SQL for an ensemble's raw scores, probabilities and predicted class."""

    def __init__(self, model: Ensemble, conditions: ConditionWriter) -> None:
        self._model = model
        self._conditions = conditions
        self._dialect = conditions.dialect
        self._labels = list(map(self._dialect.literal, model.target.classes))
        self._n_leaves = leaves_below(model)

    def decision(self) -> str:
        """Write the SQL for the predicted class."""
        link, dialect, labels = self._model.link, self._dialect, self._labels
        if link.function == "logistic":
            score, code, least = self.scores[0], 1, link.cut_off
        elif link.vote_threshold is not None:
            code, least = link.vote_threshold
            score = self.scores[code]
        else:
            return dialect.looked_up(dialect.greatest(self.scores), self.scores, labels)
        test = f"{score} >= {dialect.literal(least)}"
        return f"CASE WHEN {test} THEN {labels[code]} ELSE {labels[1 - code]} END"

    def probability(self, code: int | None) -> str:
        """Write the probability of the class with this code, or with None of the predicted one."""
        link, dialect, scores = self._model.link, self._dialect, self.scores
        if code is None and not link.decides_likeliest:
            first, second = map(self.probability, (0, 1))
            return f"CASE {self.decision()} WHEN {self._labels[0]} THEN {first} ELSE {second} END"
        if link.function == "logistic":
            sign = {None: "ABS", 0: "-", 1: ""}[code]
            return self.linked(f"({sign}({scores[0]}))")
        score = dialect.greatest(scores) if code is None else scores[code]
        if link.function == "identity":
            return score
        if self._largest_score <= _SAFE_EXPONENT:
            return f"EXP({score}) / {in_groups([f'EXP({own})' for own in scores], sum_of)}"
        # To avoid overflow, exponents are differences from `score`. A subquery names each score.
        names = [self._free_name(f"score {index}") for index in range(len(scores) + 1)]
        columns = ", ".join(map("{} AS {}".format, [score, *scores], names))
        powers = [f"EXP({self._clamped(f'{name} - {names[0]}')})" for name in names[1:]]
        subquery = dialect.one_row.format(columns)
        return f"(SELECT 1 / {in_groups(powers, sum_of)} FROM ({subquery}) AS scores)"

    def linked(self, score: str) -> str:
        """Write SQL that turns a raw score into an output: logistic, exponential or identity."""
        link, literal = self._model.link, self._dialect.literal
        is_safe = self._largest_score * link.steepness <= _SAFE_EXPONENT
        if link.function == "logistic":
            exponent = f"{literal(-link.steepness)} * {score}"
            return f"1 / (1 + EXP({exponent if is_safe else self._clamped(exponent)}))"
        if link.function == "identity":
            return score
        if is_safe:
            return f"EXP({score})"
        power = f"EXP({self._clamped(score, _LEAST_EXPONENT, _MAX_EXPONENT)})"
        is_beyond = f"{score} > {literal(_MAX_EXPONENT)}"
        return f"CASE WHEN {is_beyond} THEN {self._dialect.infinity} ELSE {power} END"

    def _clamped(self, exponent: str, low: float = -700.0, high: float = 700.0) -> str:
        """Write SQL that clips an exponent. The defaults change no probability by over 1e-300."""
        dialect = self._dialect
        negated = f"-{dialect.greatest([exponent, dialect.literal(low)])}"
        return f"-{dialect.greatest([negated, dialect.literal(-high)])}"

    @cached_property
    def _largest_score(self) -> float:
        """A bound on how far from 0 any raw score can be."""
        model = self._model
        by_tree = np.maximum.reduceat(np.abs(model.values).max(axis=1), model.roots)
        by_score = np.bincount(model.first_scores, by_tree)
        return float(by_score.max() + np.abs(model.link.base_values).max()) / model.link.divisor

    @cached_property
    def scores(self) -> list[str]:
        """The expression of each raw score."""
        return list(map(self._score, range(self._model.link.n_scores)))

    def _score(self, score: int) -> str:
        model, link, dialect = self._model, self._model.link, self._dialect
        terms = [dialect.literal(link.base_values[score])]
        for root, first_score in zip(model.roots.tolist(), model.first_scores, strict=True):
            if 0 <= score - first_score < model.values.shape[1]:
                terms.append(self._case(root, model.values[:, score - first_score]))
        if link.adds_in_float32:
            total = dialect.as_double(dialect.float32_sum(terms, self._free_name))
        else:
            total = dialect.as_double(in_groups(terms, sum_of, _MAX_TREES_IN_ORDER))
        return total if link.divisor == 1 else f"({total} / {link.divisor})"

    def _case(self, node: int, values: np.ndarray) -> str:
        """Write a nested CASE for a subtree's leaf value. Only a split's smaller branch is nested.

        The larger one goes on in the same CASE, so a tree of n nodes nests at most log2(n) deep.
        """
        model = self._model
        cases = []
        while model.nodes["column"][node] != NONE:
            children = model.child(node, 0), model.child(node, 1)
            smaller = int(self._n_leaves[children[1]] < self._n_leaves[children[0]])
            test = self._takes(node, smaller)
            cases.append(f"WHEN {test} THEN {self._case(children[smaller], values)}")
            node = children[1 - smaller]
        value = self._dialect.literal(float(values[node]))
        return f"CASE {' '.join(cases)} ELSE {value} END" if cases else value

    def _takes(self, node: int, branch: int) -> str:
        """Write the test that a row takes this branch of a node."""
        model = self._model
        test = model.nodes[node]
        start = test["route_start"]
        if start != NONE and test["missing_branch"] == branch != model.routes[start - 1]:
            # No condition passes a missing value and fails an unknown one, but its opposite exists.
            opposite = self._conditions.passes(model.branch_condition(node, 1 - branch))
            return f"NOT COALESCE({opposite}, FALSE)"
        return self._conditions.passes(model.branch_condition(node, branch))

    def _free_name(self, wanted: str) -> str:
        """Quote a name for a subquery's column, which must not hide one of the table's."""
        return self._dialect.identifier(free_name(wanted, self._model.schema.positions))
