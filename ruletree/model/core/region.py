"""Conditions as sets of values, so that they can be merged, compared and negated."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from math import inf, nextafter
from typing import NamedTuple

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import (
    Condition,
    bound_condition,
    columns_with_is_not,
    cut_condition,
)


class Cut(NamedTuple):
    """A boundary on the number line: just above `threshold` (for ≤ and >), or just below it.

    Cuts sort from left to right.
    """

    threshold: float
    is_above: bool = True

    @staticmethod
    def of(bound: Condition) -> "Cut":
        """Return the boundary between the numbers that pass a comparison and those that fail."""
        return Cut(bound.threshold, bound.operator in ("<=", ">"))

    @property
    def highest_below(self) -> float:
        """The highest float that lies below the cut."""
        return self.threshold if self.is_above else nextafter(self.threshold, -inf)


LOWEST = Cut(-inf)
HIGHEST = Cut(inf)


@dataclass(frozen=True)
class Region:
    """Some values of one column: the numbers between two cuts, or a set of categories.

    `missing` says whether a missing value belongs to it too, and with it any unknown category.
    `is_open` adds the unknown categories alone, as "is not" does. No condition passes a missing
    value and fails an unknown one, so no region does either.
    """

    lower: Cut = LOWEST
    upper: Cut = HIGHEST
    categories: frozenset[Label] | None = None
    missing: bool = True
    is_open: bool = False

    @staticmethod
    def of_categories(categories: Iterable[Label], missing: bool, unknown: bool) -> "Region":
        """Make the region of these categories, with or without missing and unknown values."""
        is_open = unknown and not missing  # So that equal sets of values are equal regions.
        return Region(categories=frozenset(categories), missing=missing, is_open=is_open)

    @staticmethod
    def of(condition: Condition, column: Column) -> "Region":
        """Return the values that pass a condition. Categories are listed, even ordered ones."""
        missing = condition.missing_passes
        if condition.is_bound:
            if condition.direction > 0:
                return Region(lower=Cut.of(condition), missing=missing)
            return Region(upper=Cut.of(condition), missing=missing)
        if not column.has_categories:
            return Region(HIGHEST, LOWEST) if missing else Region(missing=False)
        if condition.operator == "not in":
            return Region.of_categories(column.codes.keys() - condition.operand, missing, True)
        if condition.is_set:
            passing = condition.operand
        elif condition.direction:
            code = column.codes[condition.operand]
            side = slice(code, None) if condition.direction > 0 else slice(code + 1)
            passing = column.categories[side]
        else:
            passing = () if missing else column.categories
        return Region(categories=frozenset(passing), missing=missing)

    @property
    def has_unknown(self) -> bool:
        """Whether the region includes unknown categories, which the schema does not list."""
        return self.missing or self.is_open

    @property
    def has_values(self) -> bool:
        """Whether the region holds any number or known category."""
        return self.lower < self.upper if self.categories is None else bool(self.categories)

    @property
    def is_empty(self) -> bool:
        return not (self.has_values or self.has_unknown)

    @property
    def has_every_value(self) -> bool:
        """Whether the region holds every known value, because it has no bound and no list."""
        return self.categories is None and (self.lower, self.upper) == (LOWEST, HIGHEST)

    def listed_categories(self, every_category: frozenset[Label]) -> frozenset[Label]:
        """Return the region's categories: `every_category` if it is unrestricted."""
        if self.categories is not None:
            return self.categories
        if self.has_every_value:
            return every_category
        if self.has_values:
            raise RuletreeError("One column cannot be tested both by thresholds and by categories.")
        return frozenset()

    def __and__(self, other: "Region") -> "Region":
        missing = self.missing and other.missing
        if self.categories is not None:
            shared = self.categories & other.listed_categories(self.categories)
            return Region.of_categories(shared, missing, self.has_unknown and other.has_unknown)
        if other.categories is not None:
            return other & self
        lower = max(self.lower, other.lower)
        upper = min(self.upper, other.upper)
        if lower >= upper:
            return Region(HIGHEST, LOWEST, missing=missing)
        return Region(lower, upper, missing=missing)

    def __le__(self, other: "Region") -> bool:
        """Say whether this is a subset of `other`. No list of categories counts as all values."""
        if self.missing and not other.missing:
            return False
        if self.has_unknown and not other.has_unknown:
            return False
        if not self.has_values:
            return True
        if self.categories is not None:
            return self.categories <= other.listed_categories(self.categories)
        return other.categories is None and other.lower <= self.lower and self.upper <= other.upper

    def union(self, other: "Region") -> "Region | None":
        """Return both regions as one, or None if that would take two intervals."""
        missing = self.missing or other.missing
        if self.has_every_value or other.has_every_value:
            return Region(missing=missing)
        if self.categories is not None or other.categories is not None:
            either = self.listed_categories(frozenset()) | other.listed_categories(frozenset())
            return Region.of_categories(either, missing, self.has_unknown or other.has_unknown)
        apart = max(self.lower, other.lower) > min(self.upper, other.upper)
        if apart and self.has_values and other.has_values:
            return None
        return Region(min(self.lower, other.lower), max(self.upper, other.upper), missing=missing)

    def without(self, other: "Region") -> "Region | None":
        """Return this region minus `other`, or None if the result is not one region."""
        missing = self.missing and not other.missing
        if self.categories is not None:
            left = self.categories - other.listed_categories(self.categories)
            unknown = self.has_unknown and not other.has_unknown
            return None if missing and not unknown else Region.of_categories(left, missing, unknown)
        kept = replace(self, missing=missing)
        if not (self.has_values and other.has_values):
            return kept
        if other.categories is not None:
            return None  # The column's other categories are not known here.
        return (kept & Region(upper=other.lower)).union(kept & Region(lower=other.upper))

    def conditions(self, column: Column, may_say_is_not: bool = False) -> list[Condition]:
        """Return the fewest conditions that exactly this region's values pass.

        With `may_say_is_not`, a set that includes missing values uses "is not" if that is shorter.
        """
        if column.has_categories:
            return self._category_conditions(column, may_say_is_not)
        name = column.name
        missing = self.missing
        if self.is_empty:  # No row passes both of these.
            return [Condition(name, "is known"), Condition(name, "is missing")]
        if not self.has_values:
            return [Condition(name, "is missing")]
        bounds: list[Condition] = []
        if self.lower > LOWEST:
            over = ">" if self.lower.is_above else ">="
            bounds.append(bound_condition(column, over, self.lower.threshold, missing))
        if self.upper < HIGHEST:
            under = "<=" if self.upper.is_above else "<"
            bounds.append(bound_condition(column, under, self.upper.threshold, missing))
        return bounds if bounds or missing else [Condition(name, "is known")]

    def _category_conditions(self, column: Column, may_say_is_not: bool) -> list[Condition]:
        inside = self.categories
        if inside is None:
            inside = self.listed_categories(frozenset(column.categories))
        n_outside = len(column.categories) - len(inside)
        if self.missing and n_outside == 0:
            return []
        listed = tuple(sorted(inside, key=column.codes.__getitem__))
        if column.is_ordered and listed and not self.is_open:
            first = column.codes[listed[0]]
            last = column.codes[listed[-1]]
            if last - first + 1 == len(listed):
                return _run_conditions(column, first, last, self.missing)
        if self.is_open or (may_say_is_not and self.missing and n_outside < len(inside)):
            outside = tuple(category for category in column.categories if category not in inside)
            return [Condition(column.name, "not in", outside, missing_passes=self.missing)]
        return [Condition(column.name, "in", listed, missing_passes=self.missing)]


def _run_conditions(column: Column, first: int, last: int, missing: bool) -> list[Condition]:
    """Return the bounds that pass the ordered categories from code `first` to code `last`."""
    bounds: list[Condition] = []
    if first > 0:
        bounds.append(cut_condition(column, first - 1, above=True, missing_passes=missing))
    if last < len(column.categories) - 1:
        bounds.append(cut_condition(column, last, above=False, missing_passes=missing))
    return bounds or [Condition(column.name, "is known")]


Box = dict[str, Region]
"""Conditions joined by AND, as the region of passing values by each tested column's name."""


def narrowed(box: Box, schema: Schema, *conditions: Condition) -> Box:
    """Return a copy of the box, restricted to the values that also pass these conditions."""
    result = dict(box)
    for condition in conditions:
        region = Region.of(condition, schema[condition.column])
        result[condition.column] = result.get(condition.column, region) & region
    return result


def box_conditions(
    box: Box, schema: Schema, is_not_columns: Collection[int] = ()
) -> tuple[Condition, ...]:
    """Return the fewest conditions that pass exactly the rows in the box.

    On the `is_not_columns` they say "is not" where it is shorter, and elsewhere where they must.
    """
    conditions: list[Condition] = []
    for name, region in box.items():
        conditions += region.conditions(schema[name], schema.positions[name] in is_not_columns)
    return tuple(conditions)


def merge_conditions(conditions: Iterable[Condition], schema: Schema) -> tuple[Condition, ...]:
    """Rewrite a conjunction with at most one lower bound, upper bound and set for each column."""
    conditions = tuple(conditions)
    box = narrowed({}, schema, *conditions)
    return box_conditions(box, schema, columns_with_is_not(conditions, schema))
