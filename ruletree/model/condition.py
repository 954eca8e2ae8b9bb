"""The tests on one column that rules and tree branches are made of."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from math import floor, inf
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import FLAG, check_option, one_of
from ruletree._base.wording import Label, date_text, exact_text, join_words, label_text, name_text
from ruletree.model.labels import ColumnLabels
from ruletree.model.plain_values import finite_number, plain_label
from ruletree.model.rows import is_unknown
from ruletree.model.schema import Column, Schema

_MAX_DAYS = 10**9  # `date_text` writes no date that is farther from 1970.
_EXACT_LABEL_TYPES = {str, int, bool}


class _ConditionType(ABCMeta):
    """Lets `Condition(column, operator, value)` make the subclass that the operator names."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if cls is Condition:
            return written_condition(*arguments, **keywords)
        return super().__call__(*arguments, **keywords)


@dataclass(frozen=True)
class Condition(metaclass=_ConditionType):
    """A test on one column: `Condition(column, operator, value, *, missing_passes=False)`.

    The operator is `<`, `<=`, `>` or `>=` with a number, a date or an ordered category; `is` or
    `is not` with a category; `in` or `not in` with a list of them; or `is missing` or `is known`.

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
    missing_passes: bool = field(default=False, kw_only=True)
    saved_name: ClassVar[str]
    """The name of this kind of test, which fingerprints in model files depend on."""

    @property
    @abstractmethod
    def operator(self) -> str: ...

    @property
    def value(self) -> Label | date | None:
        return None

    if not TYPE_CHECKING:  # It is a field of `Membership`.
        categories = None

    def __post_init__(self) -> None:
        if type(self.column) is not str:
            if not isinstance(self.column, str):
                raise RuletreeError(f"A condition needs a column's name, not {self.column!r}.")
            object.__setattr__(self, "column", str(self.column))
        if type(self.missing_passes) is not bool:
            check_option("missing_passes", self.missing_passes, FLAG)
            object.__setattr__(self, "missing_passes", bool(self.missing_passes))

    def suited_to(self, schema: Schema) -> "Condition":
        """The same test as its column would have it written. An error if it does not apply."""
        if self.column not in schema.positions:
            raise unknown_name_error("column", self.column, schema.positions)
        return self._suited_to(schema[self.column])

    def passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        """Which of the column's encoded values pass."""
        known = self._known_passes(values, column)
        return known | np.isnan(values) if self.missing_passes else known

    @property
    def n_values(self) -> int:
        """How many values it names: one for a bound, and for a set the categories that it lists."""
        return 1

    def renamed(self, labels: ColumnLabels) -> Self:
        """In the readers' names, to be shown."""
        return replace(self, column=labels(self.column))

    @abstractmethod
    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        """True where a value passes, whatever `missing_passes` says."""

    @abstractmethod
    def _suited_to(self, column: Column) -> "Condition": ...


@dataclass(frozen=True)
class Bound(Condition):
    """A comparison with `threshold`, which for a date is in days from the start of 1970."""

    threshold: float
    is_date: bool = field(default=False, kw_only=True, repr=False)
    sign: ClassVar[str]
    """The operator as it is printed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        threshold = self.threshold
        if not (type(threshold) is float and 0 < abs(threshold) < inf):  # Nearly all are.
            threshold = finite_number(threshold, "A condition's threshold")
            object.__setattr__(self, "threshold", threshold)
        if self.is_date and abs(threshold) > _MAX_DAYS:
            raise RuletreeError(f"Column {self.column!r} has no date {threshold:g} days from 1970.")

    def _suited_to(self, column: Column) -> Condition:
        if column.is_ordered and not self.is_date and self.threshold in column.codes:
            ordered = _ORDERED_BOUNDS[self.operator]
            by_rank = ordered(self.column, self.threshold, missing_passes=self.missing_passes)
            return by_rank.suited_to(Schema((column,), named=True))
        if column.has_categories:
            raise RuletreeError(f"Column {self.column!r} holds categories, and has no thresholds.")
        if self.is_date is not column.is_date:
            held = "dates" if column.is_date else "numbers"
            raise RuletreeError(
                f"Column {self.column!r} holds {held}, which {self.threshold_text} is not."
            )
        return self

    @property
    def value(self) -> float | date:
        return np.datetime64(floor(self.threshold), "D").item() if self.is_date else self.threshold

    @property
    def threshold_text(self) -> str:
        return date_text(self.threshold) if self.is_date else exact_text(self.threshold)

    def __str__(self) -> str:
        return or_missing(f"{name_text(self.column)} {self.sign} {self.threshold_text}", self)


@dataclass(frozen=True)
class AtMost(Bound):
    saved_name = "at_most"
    operator = "<="
    sign = "≤"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values <= self.threshold


@dataclass(frozen=True)
class Above(Bound):
    saved_name = "above"
    operator = ">"
    sign = ">"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values > self.threshold


@dataclass(frozen=True)
class Below(Bound):
    """Only written rules have this and `AtLeast`."""

    saved_name = "below"
    operator = "<"
    sign = "<"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values < self.threshold


@dataclass(frozen=True)
class AtLeast(Bound):
    saved_name = "at_least"
    operator = ">="
    sign = "≥"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values >= self.threshold


@dataclass(frozen=True)
class OrderedBound(Condition):
    """A comparison with `category`, in the order of an ordered column."""

    category: Label

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "category", plain_label(self.category, "A category"))

    @property
    def value(self) -> Label:
        return self.category

    def renamed(self, labels: ColumnLabels) -> Self:
        return replace(super().renamed(labels), category=labels.value(self.column, self.category))

    def _suited_to(self, column: Column) -> Condition:
        if not column.is_ordered:
            raise RuletreeError(f"Column {self.column!r} does not hold ordered categories.")
        (category,) = _as_in_column([self.category], column)
        return replace(self, category=category)


@dataclass(frozen=True)
class AtOrBelow(OrderedBound):
    saved_name = "at_or_below"
    operator = "<="

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values <= column.codes[self.category]

    def __str__(self) -> str:
        return is_text(f"{label_text(self.category)} or below", self)


@dataclass(frozen=True)
class AtOrAbove(OrderedBound):
    saved_name = "at_or_above"
    operator = ">="

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values >= column.codes[self.category]

    def __str__(self) -> str:
        return is_text(f"{label_text(self.category)} or above", self)


@dataclass(frozen=True)
class _StrictOrderedBound(OrderedBound):
    """A bound as it is written, such as "below C". Its column's order makes that B or below."""

    def _suited_to(self, column: Column) -> Condition:
        super()._suited_to(column)  # For its checks.
        codes = np.arange(len(column.categories))
        passing = codes[self._known_passes(codes, column)]
        if not len(passing):
            return OneOf(self.column, (), missing_passes=self.missing_passes)
        bound, code = (AtOrAbove, passing[0]) if self.operator == ">" else (AtOrBelow, passing[-1])
        return bound(self.column, column.categories[code], missing_passes=self.missing_passes)

    def __str__(self) -> str:
        comparison = f"{name_text(self.column)} {self.operator} {label_text(self.category)}"
        return or_missing(comparison, self)


@dataclass(frozen=True)
class OrderedBelow(_StrictOrderedBound):
    operator = "<"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values < column.codes[self.category]


@dataclass(frozen=True)
class OrderedAbove(_StrictOrderedBound):
    operator = ">"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return values > column.codes[self.category]


@dataclass(frozen=True)
class Membership(Condition):
    """A test that lists `categories`."""

    categories: tuple[Label, ...] = field()  # Without the default that `Condition` gives it.

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.categories
        if type(given) is not tuple:
            if isinstance(given, str | bytes) or not isinstance(given, Iterable):
                raise RuletreeError(f"A condition needs a list of categories, not {given!r}.")
            given = tuple(given)
        if not _EXACT_LABEL_TYPES.issuperset(map(type, given)):
            given = tuple(plain_label(category, "A category") for category in given)
        object.__setattr__(self, "categories", given)

    @property
    def n_values(self) -> int:
        return max(1, len(self.categories))

    def renamed(self, labels: ColumnLabels) -> Self:
        shown = tuple(labels.value(self.column, category) for category in self.categories)
        return replace(super().renamed(labels), categories=shown)

    def _suited_to(self, column: Column) -> Condition:
        if not column.has_categories:
            raise RuletreeError(f"Column {self.column!r} does not hold categories.")
        categories = _as_in_column(self.categories, column)
        return type(self)(self.column, categories, missing_passes=self.missing_passes)

    def _is_listed(self, values: np.ndarray, column: Column) -> np.ndarray:
        return np.isin(values, [column.codes[category] for category in self.categories])


@dataclass(frozen=True)
class OneOf(Membership):
    """The value is one of the categories. With none, the test for a missing value."""

    saved_name = "one_of"

    @property
    def operator(self) -> str:
        return "is missing" if self.missing_passes and not self.categories else "in"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        return self._is_listed(values, column)

    def __str__(self) -> str:
        options = [label_text(category) for category in self.categories]
        if self.missing_passes:
            options += ["missing", "unknown"]
        keywords = ("above", "below") if len(options) > 1 else ("nothing",)
        if options and options[-1].lower() in keywords:  # It would read as a cut, or as no set.
            options[-1] = f'"{options[-1]}"'
        return f"{name_text(self.column)} is {join_words(options or ['nothing'], 'or')}"


@dataclass(frozen=True)
class NotOneOf(Membership):
    """The condition "is not". Every present value that it does not list passes, also an unknown."""

    saved_name = "not_one_of"
    operator = "not in"

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        is_present = ~np.isnan(values) | is_unknown(values)
        return is_present & ~self._is_listed(values, column)

    def __str__(self) -> str:
        # "Not a or b" and "not a or missing" can each be read in two ways.
        listed = ", ".join(map(label_text, self.categories)) or "missing"
        if len(self.categories) > 1:
            listed = f"one of {listed}"
        opening = "missing or not" if self.missing_passes else "not"
        return f"{name_text(self.column)} is {opening} {listed}"


@dataclass(frozen=True)
class Presence(Condition):
    """Whether a value is there: "is missing" with `missing_passes`, and else "is known"."""

    saved_name = "presence"

    @property
    def operator(self) -> str:
        return "is missing" if self.missing_passes else "is known"

    def _suited_to(self, column: Column) -> Condition:
        """On categories it becomes a `OneOf`, which also says what an unknown value does."""
        if column.has_categories and self.missing_passes:
            return OneOf(self.column, (), missing_passes=True)
        return OneOf(self.column, column.categories) if column.is_categorical else self

    def _known_passes(self, values: np.ndarray, column: Column) -> np.ndarray:
        if self.missing_passes:
            return np.zeros(np.shape(values), bool)
        return ~np.isnan(values)

    def __str__(self) -> str:
        return f"{name_text(self.column)} is {'missing' if self.missing_passes else 'known'}"


BOUNDS: dict[str, type[Bound]] = {"<": Below, "<=": AtMost, ">": Above, ">=": AtLeast}
_ORDERED_BOUNDS: dict[str, type[OrderedBound]] = {
    "<": OrderedBelow,
    "<=": AtOrBelow,
    ">": OrderedAbove,
    ">=": AtOrAbove,
}
_SPELLINGS = {"≤": "<=", "≥": ">=", "=": "is", "==": "is", "!=": "is not", "≠": "is not"}
_OPERATORS = one_of(*BOUNDS, "is", "is not", "in", "not in", "is missing", "is known")


def written_condition(
    column: str, operator: str, value: Any = None, *, missing_passes: bool = False
) -> Condition:
    """What `Condition(...)` gives. Whether it suits its column is checked when it joins a model."""
    operator = _SPELLINGS.get(operator, operator) if isinstance(operator, str) else operator
    check_option("A condition's operator", operator, _OPERATORS)
    if operator in ("is missing", "is known"):
        if value is not None or (missing_passes and operator == "is known"):
            raise RuletreeError(f"The operator {operator!r} takes nothing but the column.")
        return Presence(column, missing_passes=operator == "is missing")
    if value is None:
        raise RuletreeError(f"The operator {operator!r} needs a value.")
    if operator not in BOUNDS:
        membership = NotOneOf if "not" in operator else OneOf
        categories = value if operator.endswith("in") else (value,)
        return membership(column, categories, missing_passes=missing_passes)
    if isinstance(value, date | np.datetime64):
        return BOUNDS[operator](column, _days(value), missing_passes=missing_passes, is_date=True)
    if isinstance(value, str):
        return _ORDERED_BOUNDS[operator](column, value, missing_passes=missing_passes)
    return BOUNDS[operator](column, value, missing_passes=missing_passes)


def _days(day: date | np.datetime64) -> float:
    """From the start of 1970."""
    moment = pd.Timestamp(day).tz_localize(None)
    if moment is pd.NaT or moment != moment.normalize():
        raise RuletreeError(f"A condition compares whole days, and {day} is not one.")
    return float(np.datetime64(moment, "D").astype(np.int64))


def columns_with_is_not(conditions: Iterable[Condition], schema: Schema) -> set[int]:
    """The positions of the columns that one of the conditions tests with "is not"."""
    return {schema.positions[c.column] for c in conditions if isinstance(c, NotOneOf)}


def _as_in_column(categories: Iterable[Label], column: Column) -> tuple[Label, ...]:
    """The categories in the column's order, and of its types. An error if it lacks one."""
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
    """For example "age > 40 or missing"."""
    return f"{comparison} or missing" if condition.missing_passes else comparison


def is_text(passing: str, condition: Condition) -> str:
    """For example "grade is B or below, missing or unknown"."""
    ending = ", missing or unknown" if condition.missing_passes else ""
    return f"{name_text(condition.column)} is {passing}{ending}"
