"""The test on one column that rules and tree branches are made of, and its text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import floor, inf
from operator import ge, gt, le, lt
from typing import Any, Literal

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import FLAG, check_option, one_of
from ruletree._base.wording import Label, date_text, exact_text, join_words, label_text, name_text
from ruletree.columns.column import Column, finite_number, plain_label
from ruletree.columns.rows import is_unknown
from ruletree.columns.schema import Schema
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.upward import PickledByStorage

Scale = Literal["number", "date", "order", "set", "presence"]
"""What a condition compares. In this order, its `operand` is a float, a float of days since 1970,
one ordered category, a tuple of categories, or None."""

COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge}
_SIGNS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥"}
_SPELLINGS = {"≤": "<=", "≥": ">=", "=": "is", "==": "is", "!=": "is not", "≠": "is not"}
_OPERATORS = (*COMPARISONS, "is", "is not", "in", "not in", "is missing", "is known")
_MAX_DAYS = 10**9  # `date_text` writes no date that is farther from 1970.
_EXACT_LABEL_TYPES = {str, int, bool}


@dataclass(frozen=True, init=False, repr=False)
class Condition(PickledByStorage):
    """A test on one column: `Condition(column, operator, value, *, missing_passes=False)`.

    The operator is `<`, `<=`, `>` or `>=` with a number, a date or an ordered category; `is` or
    `is not` with a category; `in` or `not in` with a list of them; or `is missing` or `is known`.
    Whether the test suits its column is checked when it joins a model.

    Attributes:
        column: The column's name.
        missing_passes: Whether a missing value passes. An unknown category counts as missing,
            except that it passes "is not".
        operator: As above, except that `is` reads back as `in`, and `is not` as `not in`.
        value: What `<`, `<=`, `>` or `>=` compares with. Otherwise None.
        categories: What `in` or `not in` lists. Otherwise None.

    Examples:
        >>> import ruletree as rt
        >>> print(rt.Condition("home", "is not", "owner"))
        home is not owner
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> (condition,) = rt.to_rules(rt.TreeClassifier().fit(X, y))[0].conditions
        >>> condition.column, condition.operator, condition.value
        ('age', '<=', 40.0)
    """

    column: str
    operator: str
    operand: Any
    scale: Scale
    missing_passes: bool

    def __init__(
        self, column: str, operator: str, value: Any = None, *, missing_passes: bool = False
    ) -> None:
        if not isinstance(column, str):
            raise RuletreeError(f"A condition needs a column's name, not {column!r}.")
        if type(missing_passes) is not bool:
            check_option("missing_passes", missing_passes, FLAG)
        operator = _SPELLINGS.get(operator, operator) if isinstance(operator, str) else operator
        if not (isinstance(operator, str) and operator in _OPERATORS):
            check_option("A condition's operator", operator, one_of(*_OPERATORS))
        scale: Scale
        if operator in ("is missing", "is known"):
            if value is not None or (missing_passes and operator == "is known"):
                raise RuletreeError(f"The operator {operator!r} takes nothing but the column.")
            scale, missing_passes = "presence", operator == "is missing"
        elif value is None:
            raise RuletreeError(f"The operator {operator!r} needs a value.")
        elif operator not in COMPARISONS:
            scale, value = "set", _plain_categories(value if operator.endswith("in") else (value,))
            operator = "not in" if "not" in operator else "in"
        elif isinstance(value, date | np.datetime64):
            scale, value = "date", _days_since_1970(value)
        elif isinstance(value, str):
            scale, value = "order", plain_label(value, "A category")
        else:
            scale, value = "number", finite_number(value, "A condition's threshold")
        self._set(str(column), str(operator), value, scale, bool(missing_passes))

    def _set(
        self, column: str, operator: str, operand: Any, scale: Scale, missing_passes: bool
    ) -> None:
        if scale in ("set", "presence") and operator != "not in":
            if missing_passes and not operand:
                operator = "is missing"
            else:
                operator = "in" if scale == "set" else "is known"
        fields = {"column": column, "operator": operator, "operand": operand, "scale": scale}
        vars(self).update(fields, missing_passes=missing_passes)

    @classmethod
    def of_fields(
        cls, column: str, operator: str, operand: Any, scale: Scale, missing_passes: bool = False
    ) -> "Condition":
        """Make a condition from fields that are known to be valid, without checking them."""
        condition = object.__new__(cls)
        condition._set(column, operator, operand, scale, missing_passes)
        return condition

    def replaced(self, **changes: Any) -> "Condition":
        """Return a copy with some fields changed. They are not checked."""
        return Condition.of_fields(**vars(self) | changes)

    @property
    def is_bound(self) -> bool:
        """Whether the condition compares a number or a date with `threshold`."""
        return self.scale in ("number", "date")

    @property
    def is_set(self) -> bool:
        """Whether the condition lists `categories`, as `in` and `not in` do."""
        return self.scale == "set"

    @property
    def is_one_of(self) -> bool:
        """Whether the condition lists the categories that pass, as `in` does."""
        return self.scale == "set" and self.operator != "not in"

    @property
    def direction(self) -> int:
        """1 for `>` and `>=`, -1 for `<` and `<=`, and 0 for any other operator."""
        return {">": 1, "<": -1}.get(self.operator[0], 0)

    @property
    def threshold(self) -> float:
        """The number that the column is compared with. A date is in days since 1970."""
        return self.operand

    @property
    def value(self) -> Label | date | None:
        if self.scale == "date":
            return np.datetime64(floor(self.operand), "D").item()
        return None if self.scale == "set" else self.operand

    @property
    def categories(self) -> tuple[Label, ...] | None:
        return self.operand if self.scale == "set" else None

    @property
    def n_values(self) -> int:
        """The number of categories that the condition lists, or 1 if it lists none."""
        return max(1, len(self.categories or ()))

    def passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        """Return a mask of the column's encoded values that pass the condition."""
        if self.scale == "presence":
            return np.isnan(values) == self.missing_passes
        if self.scale == "set":
            passes = np.isin(values, [column.codes[category] for category in self.operand])
            if self.operator == "not in":
                passes = ~passes & (~np.isnan(values) | is_unknown(values))
        else:
            limit = column.codes[self.operand] if self.scale == "order" else self.operand
            passes = COMPARISONS[self.operator](values, limit)
        return passes | np.isnan(values) if self.missing_passes else passes

    def suited_to(self, schema: Schema) -> "Condition":
        """Return the condition in its column's standard form, or raise if it cannot apply.

        For example, "grade < C" on the ordered grades A to D becomes "grade is B or below".
        """
        if self.column not in schema.positions:
            raise unknown_name_error("column", self.column, schema.positions)
        column = schema[self.column]
        if self.scale == "presence":
            if column.has_categories and self.missing_passes:  # A set passes unknown ones too.
                return self.replaced(scale="set", operand=())
            if column.is_categorical:
                return self.replaced(scale="set", operand=column.categories)
            return self
        if self.scale == "set":
            if not column.has_categories:
                raise RuletreeError(f"Column {self.column!r} does not hold categories.")
            return self.replaced(operand=_as_in_column(self.operand, column))
        names_rank = self.scale == "number" and column.is_ordered and self.operand in column.codes
        if self.scale == "order" or names_rank:
            return self._suited_to_order(column)
        if column.has_categories:
            raise RuletreeError(f"Column {self.column!r} holds categories, and has no thresholds.")
        if (self.scale == "date") is not column.is_date:
            held = "dates" if column.is_date else "numbers"
            raise RuletreeError(
                f"Column {self.column!r} holds {held}, which {self.operand_text} is not."
            )
        return self

    def _suited_to_order(self, column: Column) -> "Condition":
        if not column.is_ordered:
            raise RuletreeError(f"Column {self.column!r} does not hold ordered categories.")
        (category,) = _as_in_column([self.operand], column)
        is_strict = self.operator in ("<", ">")
        code = column.codes[category] + is_strict * self.direction
        if not 0 <= code < len(column.categories):
            return self.replaced(operator="in", operand=(), scale="set")
        operator = self.operator[0] + "="
        return self.replaced(operator=operator, operand=column.categories[code], scale="order")

    def renamed(self, labels: ColumnLabels) -> "Condition":
        """Return a copy with display labels in place of its column's and categories' names."""
        operand = self.operand
        if self.scale == "set":
            operand = tuple(labels.value(self.column, category) for category in operand)
        elif self.scale == "order":
            operand = labels.value(self.column, operand)
        return self.replaced(column=labels(self.column), operand=operand)

    @property
    def operand_text(self) -> str:
        """The number, date or ordered category of a comparison, as it is printed."""
        if self.scale == "order":
            return label_text(self.operand)
        return date_text(self.operand) if self.scale == "date" else exact_text(self.operand)

    def __str__(self) -> str:
        name = name_text(self.column)
        if self.scale == "presence":
            return f"{name} {self.operator}"
        if self.scale == "set":
            return f"{name} is {self._set_text()}"
        if self.scale == "order" and self.operator in ("<=", ">="):
            side = "above" if self.direction > 0 else "below"
            return _is_text(f"{self.operand_text} or {side}", self)
        return or_missing(f"{name} {_SIGNS[self.operator]} {self.operand_text}", self)

    def _set_text(self) -> str:
        options = [label_text(category) for category in self.operand]
        if self.operator == "not in":
            # "Not a or b" and "not a or missing" can each be read in two ways.
            opening = "missing or not" if self.missing_passes else "not"
            one_of_them = "one of " if len(options) > 1 else ""
            return f"{opening} {one_of_them}{', '.join(options) or 'missing'}"
        if self.missing_passes:
            options += ["missing", "unknown"]
        keywords = ("above", "below") if len(options) > 1 else ("nothing",)
        if options and options[-1].lower() in keywords:  # It would read as a cut, or as no set.
            options[-1] = f'"{options[-1]}"'
        return join_words(options or ["nothing"], "or")

    def __repr__(self) -> str:
        arguments = [repr(self.column), repr(self.operator)]
        if self.operator not in ("is missing", "is known"):
            arguments.append(repr(list(self.operand) if self.is_set else self.value))
            arguments += ["missing_passes=True"] * self.missing_passes
        return f"Condition({', '.join(arguments)})"


def bound_condition(
    column: Column, operator: str, threshold: float, missing_passes: bool = False
) -> Condition:
    """Make the condition `column <operator> threshold`. A date is given in days since 1970."""
    if not (type(threshold) is float and 0 < abs(threshold) < inf):  # Nearly all are.
        threshold = finite_number(threshold, "A condition's threshold")
    if column.is_date and abs(threshold) > _MAX_DAYS:
        raise RuletreeError(f"Column {column.name!r} has no date {threshold:g} days from 1970.")
    scale: Scale = "date" if column.is_date else "number"
    return Condition.of_fields(column.name, operator, threshold, scale, bool(missing_passes))


def cut_condition(
    column: Column, threshold: float, *, above: bool, missing_passes: bool = False
) -> Condition:
    """Make the condition that a column's encoded value is above the threshold, or else at most it.

    For example, of the ordered categories A, B and C, the codes above 0.5 are "B or above", and
    the others "A or below". Such a threshold must leave a category on each side.
    """
    if not column.is_ordered:
        return bound_condition(column, ">" if above else "<=", threshold, missing_passes)
    if not 0 <= threshold < len(column.categories) - 1:
        raise RuletreeError(f"Column {column.name!r} has no cut at the code {threshold:g}.")
    category = column.categories[floor(threshold) + bool(above)]
    operator = ">=" if above else "<="
    return Condition.of_fields(column.name, operator, category, "order", bool(missing_passes))


def columns_with_is_not(conditions: Iterable[Condition], schema: Schema) -> set[int]:
    """Return the positions of the columns that one of the conditions tests with "is not"."""
    return {schema.positions[c.column] for c in conditions if c.operator == "not in"}


def _plain_categories(given: Any) -> tuple[Label, ...]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise RuletreeError(f"A condition needs a list of categories, not {given!r}.")
    categories = tuple(given)
    if _EXACT_LABEL_TYPES.issuperset(map(type, categories)):
        return categories
    return tuple(plain_label(category, "A category") for category in categories)


def _days_since_1970(day: date | np.datetime64) -> float:
    moment = pd.Timestamp(day).tz_localize(None)
    if moment is pd.NaT or moment != moment.normalize():
        raise RuletreeError(f"A condition compares whole days, and {day} is not one.")
    return float(np.datetime64(moment, "D").astype(np.int64))


def _as_in_column(categories: Iterable[Label], column: Column) -> tuple[Label, ...]:
    """Return the categories in the column's order and of its types, or raise if it lacks one."""
    try:
        codes = sorted(set(map(column.codes.__getitem__, categories)))
    except KeyError as error:
        if column.is_dropped:
            raise RuletreeError(
                f"The model was saved without the categories of {column.name!r}, which it did not "
                "use. Read the rules with parse_rules, which takes them from a table."
            ) from None
        unknown = unknown_name_error("category", error.args[0], column.categories)
        raise RuletreeError(f"Column {column.name!r}: {unknown}") from None
    return tuple(map(column.categories.__getitem__, codes))


def or_missing(comparison: str, condition: Condition) -> str:
    """Add "or missing" to the text of a comparison, if a missing value passes it."""
    return f"{comparison} or missing" if condition.missing_passes else comparison


def _is_text(passing: str, condition: Condition) -> str:
    """Word a test of ordered categories, such as "grade is B or below, missing or unknown"."""
    ending = ", missing or unknown" if condition.missing_passes else ""
    return f"{name_text(condition.column)} is {passing}{ending}"


def phrases(conditions: Iterable[Condition]) -> list[tuple[str, str]]:
    """Return (text, column name) for each condition. A lower and an upper bound make one range."""
    result: list[tuple[str, str]] = []
    for previous, condition in pairwise([None, *conditions]):
        assert condition is not None
        if previous and (both := _range_text(previous, condition)):
            result[-1] = (both, condition.column)
        else:
            result.append((str(condition), condition.column))
    return result


def conjunction_text(conditions: Iterable[Condition]) -> str:
    """Write the conditions on one line, joined by AND."""
    return " AND ".join(conjuncts([text for text, _ in phrases(conditions)]))


def conjuncts(texts: Sequence[str]) -> list[str]:
    """Put brackets around each phrase that has an "or", unless there is only one phrase."""
    return [bracketed(text) for text in texts] if len(texts) > 1 else list(texts)


def bracketed(text: str) -> str:
    """Put a phrase in brackets if it has an "or", which AND would otherwise seem to divide."""
    return f"({text})" if " or " in text else text


def count_conditions(conditions: Iterable[Condition]) -> int:
    """Count the conditions. A pair such as `x >= 3` and `x <= 3`, printed "x = 3", is one."""
    listed = list(conditions)
    n_equalities = sum(
        (lower.operator, upper.operator) == (">=", "<=")
        and _range_text(lower, upper) is not None
        and lower.value == upper.value
        for lower, upper in pairwise(listed)
    )
    return len(listed) - n_equalities


def _range_text(lower: Condition, upper: Condition) -> str | None:
    """Write two conditions as one phrase, or return None if they are not the ends of a range."""
    if lower.column != upper.column or lower.missing_passes != upper.missing_passes:
        return None
    if (lower.direction, upper.direction) != (1, -1) or lower.is_bound != upper.is_bound:
        return None
    is_closed = (lower.operator, upper.operator) == (">=", "<=")
    is_one_value = is_closed and lower.operand == upper.operand
    if lower.is_bound:
        if is_one_value:
            return or_missing(f"{name_text(upper.column)} = {upper.operand_text}", upper)
        return f"{lower.operand_text} {'≤' if lower.operator == '>=' else '<'} {upper}"
    if is_one_value:
        return _is_text(lower.operand_text, upper)
    if is_closed:
        return _is_text(f"from {lower.operand_text} to {upper.operand_text}", upper)
    return None
