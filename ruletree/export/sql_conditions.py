"""A rule's conditions in SQL, where they pass the same rows as in `predict`."""

from collections import Counter
from functools import cache
from operator import eq, ge, gt, le, lt

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.float32 import as_printed
from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.export.codes import code_number, meanings_of
from ruletree.export.sql_dialects import MAX_TERMS, Dialect, in_groups
from ruletree.model.core.condition import Condition
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.region import Region
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema

_COMPARISONS = {"<": lt, "<=": le, "=": eq, ">=": ge, ">": gt}


class ConditionWriter:
    """Writes the conditions of one model in one dialect."""

    def __init__(self, model: Predictor, dialect: Dialect) -> None:
        self._schema = model.schema
        self._dialect = dialect
        self._cached_condition = cache(self._condition)  # A tree's rules repeat their conditions.
        self._text_columns = {
            column.name
            for column in model.needed_columns
            if any(isinstance(category, str) for category in column.categories)
        }
        self._dummies = _possible_dummies(model)
        self._operands = {column.name: self._operand(column) for column in model.needed_columns}
        folded_names = Counter(name.casefold() for name in model.schema.positions)
        for column in model.needed_columns:
            if dialect.ignores_case and folded_names[column.name.casefold()] > 1:
                raise RuletreeError(
                    f"Column {column.name!r} differs from another only in case, which "
                    f"{dialect.name} cannot tell apart."
                )

    def matches(self, rule: Rule) -> str:
        """True for a row that matches the rule, and otherwise false or NULL."""
        tests = list(map(self._cached_condition, rule.conditions))
        if len(tests) <= MAX_TERMS:
            return " AND ".join(tests)
        return in_groups(tests, lambda group: f"({' AND '.join(group)})")

    def passes(self, condition: Condition) -> str:
        """As `matches`, for one condition."""
        return self._cached_condition(condition)

    def _operand(self, column: Column) -> str:
        """The column's value, as the model's schema reads it."""
        dialect, schema = self._dialect, self._schema
        is_dummy = column.name in self._dummies
        value = dialect.number_or_boolean(column) if is_dummy else dialect.value_of(column)
        for code in column.missing_numbers:
            missing = (
                dialect.date_literal(code) if column.is_date else self._number(code, column, "=")
            )
            value = f"NULLIF({value}, {missing})"
        if column.recoded:
            return self._recoded(column, value)
        if not isinstance(schema, EnsembleSchema):
            return value
        if schema.positions[column.name] in schema.reading.code_columns:
            is_code = f"{value} >= {dialect.literal(schema.reading.least_code)}"
            return f"CASE WHEN {is_code} THEN {dialect.truncated(value)} ELSE {value} END"
        if schema.missing_range and not column.has_categories:
            low, high = map(dialect.literal, schema.missing_range)
            return f"CASE WHEN {value} NOT BETWEEN {low} AND {high} THEN {value} END"
        return value

    def _recoded(self, column: Column, value: str) -> str:
        """With its label, or NULL, in place of each code. The table may hold either."""
        dialect = self._dialect
        meanings = meanings_of(column)
        by_number = {
            number: own
            for code, own in meanings.items()
            if (number := code_number(code)) is not None
        }
        by_text = {code: own for code, own in meanings.items() if code_number(code) is None}
        has_labels = any(own is not None for own in meanings.values())
        result = dialect.as_text(column) if has_labels else value
        for subject, by_key in (
            (dialect.as_text(column), by_text),
            (dialect.number_if_any(column), by_number),
        ):
            cases = {
                dialect.literal(key): "NULL" if own is None else dialect.literal(own)
                for key, own in by_key.items()
            }
            if has_labels and by_key is by_number and dialect.nan and "NaN" not in column.codes:
                cases[dialect.nan] = "NULL"
            if cases:
                listed = " ".join(f"WHEN {key} THEN {own}" for key, own in cases.items())
                result = f"CASE {subject} {listed} ELSE {result} END"
        return result

    def _number(self, number: float, column: Column, operator: str) -> str:
        """A literal. Engines widen a float32 0.4 to 0.4000000059604645, so where the model takes
        it as 0.4 and the comparison would then differ, a column of that type gets its own.
        """
        if self._schema.widens_float32 or abs(number) >= float(np.finfo(np.float32).max):
            return self._dialect.literal(number)
        # No other float32 can be on one side of the number and print as on the other.
        nearest = np.array([number], np.float32)
        widened, printed = float(nearest[0]), float(as_printed(nearest)[0])
        compare = _COMPARISONS[operator]
        if compare(widened, number) == compare(printed, number):
            return self._dialect.literal(number)
        if operator == "=":
            return self._dialect.by_float_type(column, number, number)
        # It is itself the bound if it must count as equal, and otherwise its neighbour is.
        if compare(printed, number) != compare(number, number):
            nearest = np.nextafter(nearest, np.float32(np.inf if printed < number else -np.inf))
        return self._dialect.by_float_type(column, float(as_printed(nearest)[0]), number)

    def _condition(self, condition: Condition) -> str:
        column = self._schema[condition.column]
        if column.has_categories:
            return self._membership(Region.of(condition, column), column)
        if condition.is_bound:
            return self._comparison(condition, column)
        if condition.missing_passes:
            return f"({self._is_missing(column)})"
        return f"NOT ({self._is_missing(column)})"

    def _can_be_nan(self, column: Column) -> bool:
        return self._dialect.nan is not None and not column.is_date

    def _is_missing(self, column: Column) -> str:
        operand = self._operands[column.name]
        if self._can_be_nan(column):
            return f"{operand} IS NULL OR {operand} = {self._dialect.nan}"
        return f"{operand} IS NULL"

    def _comparison(self, condition: Condition, column: Column) -> str:
        operand = self._operands[column.name]
        if column.is_date:
            threshold = self._dialect.date_literal(condition.threshold)
        else:
            threshold = self._number(float(condition.threshold), column, condition.operator)
        comparison = f"{operand} {condition.operator} {threshold}"
        if not self._can_be_nan(column):
            return f"COALESCE({comparison}, TRUE)" if condition.missing_passes else comparison
        if condition.missing_passes:
            return f"({comparison} OR {self._is_missing(column)})"
        if condition.operator in (">", ">="):  # NaN is above every threshold.
            return f"{comparison} AND {operand} <> {self._dialect.nan}"
        return comparison

    def _membership(self, region: Region, column: Column) -> str:
        """List the categories that pass, or where an unknown one passes, those that fail."""
        operand = self._operands[column.name]
        passing = set(region.categories or ())
        if not region.has_unknown:
            return f"{operand} IN ({self._category_list(column, passing)})" if passing else "FALSE"
        failing = set(column.categories) - passing
        if region.missing:
            listed = self._category_list(column, failing)
            return f"COALESCE({operand} NOT IN ({listed}), TRUE)" if failing else "TRUE"
        return self._dialect.is_not(column, operand, self._category_list(column, failing))

    def _category_list(self, column: Column, categories: set[Label]) -> str:
        listed = sorted(categories, key=column.codes.__getitem__)
        if column.name in self._text_columns:
            listed = [str(category) for category in listed]
        return ", ".join(
            self._number(own, column, "=") if isinstance(own, float) else self._dialect.literal(own)
            for own in listed
        )


def _possible_dummies(model: Predictor) -> set[str]:
    """The columns that an imported model reads as numbers, and that may have been Booleans."""
    is_imported = model.schema.widens_float32 and model.schema.missing_in_training is None
    cuts: list[tuple[str, float]] = []
    if isinstance(model, Ensemble):
        cuts = [(name, cut) for name, own in model.thresholds.items() for cut in own]
    elif isinstance(model, RuleSet) and is_imported:
        bounds = (own for rule in model for own in rule.conditions if own.is_bound)
        cuts = [(bound.column, bound.threshold) for bound in bounds]
    else:
        return set()
    # To set missing values apart, XGBoost cuts a Boolean just above 2, and LightGBM at 1e300.
    others = {name for name, cut in cuts if 2.1 < abs(cut) < 1e300}
    numbers = (own for own in model.needed_columns if not (own.has_categories or own.is_date))
    return {column.name for column in numbers} - others
