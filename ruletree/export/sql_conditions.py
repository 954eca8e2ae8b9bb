"""A model's conditions and columns as SQL, which reads values as `predict` does."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from operator import eq

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.series import as_printed
from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.export.conditions import code_meanings, code_number, spelled_out
from ruletree.export.sql_dialects import MAX_TERMS, Dialect, in_groups
from ruletree.model.core.condition import COMPARISONS, Condition
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.model.sums.linear import LinearModel
from ruletree.model.sums.lines import Slope

_MAX_SINGLE = float(np.finfo(np.float32).max)

Outputs = dict[str, Callable[[], str]]
"""A mapping from each output's name, such as "prediction", to a function that writes its SQL."""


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

    def number(self, name: str) -> str:
        """Write the SQL that reads a column of numbers as a double."""
        return self._operands[name]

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
    if isinstance(model, LinearModel):
        cuts = []
    elif isinstance(model, Ensemble):
        cuts = [(name, cut) for name, own in model.thresholds.items() for cut in own]
    elif isinstance(model, DecidedByOneRule) and is_imported:
        cuts = [(bound.column, bound.threshold) for bound in model.conditions if bound.is_bound]
    else:
        return set()
    # To set missing values apart, XGBoost cuts a Boolean just above 2, and LightGBM at 1e300.
    others = {name for name, cut in cuts if 2.1 < abs(cut) < 1e300}
    numbers = (own for own in model.needed_columns if not (own.has_categories or own.is_date))
    return {column.name for column in numbers} - others
