"""A scorecard as a reader meets it, with the rules that cut one column merged into bands.

    the rules             the lines
    +2  age > 40          +0  age ≤ 40
    +1  age > 60          +2  40 < age ≤ 60
                          +3  age > 60
                          +0  age is missing

Every row gets the same total from the lines as from the rules.
"""

from collections.abc import Sequence
from itertools import groupby
from math import nan
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ruletree.columns.schema import Column
from ruletree.model.core.condition import (
    Condition,
    conjunction_text,
)
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, Region
from ruletree.model.core.rule import Addend

if TYPE_CHECKING:
    from ruletree.model.sums.scorecard import Scorecard


class Line(NamedTuple):
    """The points of a row that passes all these conditions."""

    conditions: tuple[Condition, ...]
    points: int

    @property
    def text(self) -> str:
        return conjunction_text(self.conditions)


class Item(NamedTuple):
    """One rule, or several on one column. At most one of its lines applies to a row."""

    lines: tuple[Line, ...]
    rule_indexes: tuple[int, ...]
    is_banded: bool = False
    """If so, exactly one of its lines applies to each row."""


def card_items(card: "Scorecard") -> list[Item]:
    """The card's items in the order of their first rules, with those on one column together."""
    indexes_by_columns: dict[frozenset[str], list[int]] = {}
    for index, rule in enumerate(card.rules):
        names = frozenset(condition.column for condition in rule.conditions)
        indexes_by_columns.setdefault(names, []).append(index)

    addends = card.addends
    items = []
    for names, indexes in indexes_by_columns.items():
        column = card.schema[min(names)]
        alike = [addends[index] for index in indexes]
        if len(names) > 1 or len(alike) == 1 or _has_is_not(alike):
            for index in indexes:
                line = Line(card.rules[index].conditions, card.points[index])
                items.append(Item((line,), (index,)))
        elif column.is_categorical:
            items.append(Item(_category_lines(alike, column), tuple(indexes)))
        else:
            items.append(Item(_bands(alike, column), tuple(indexes), is_banded=True))
    return items


def _has_is_not(addends: Sequence[Addend]) -> bool:
    """Merged lines treat missing and unknown values alike, which "is not" does not."""
    return any(c.operator == "not in" for rule, _ in addends for c in rule.conditions)


def _category_lines(addends: Sequence[Addend], column: Column) -> tuple[Line, ...]:
    """The categories by their points, so that none is named twice. Those with 0 are left out."""
    codes = np.array([*column.codes.values(), nan])
    *points, missing_points = _points_at(codes, addends, column)
    lines = []
    for worth in sorted({*points, missing_points} - {0}):
        earning = [category for category, code in column.codes.items() if points[code] == worth]
        condition = Condition(
            column.name, "in", tuple(earning), missing_passes=missing_points == worth
        )
        lines.append(Line((condition,), worth))
    return tuple(lines)


def _bands(addends: Sequence[Addend], column: Column) -> tuple[Line, ...]:
    # Each stretch of values ends at a cut, and its highest value stands for it.
    if column.is_ordered:
        cuts = [Cut(code) for code in column.codes.values()]
    else:
        conditions = [condition for rule, _ in addends for condition in rule.conditions]
        cuts = [*sorted({Cut.of(c) for c in conditions if c.is_bound}), HIGHEST]
    values = [cut.highest_below for cut in cuts]
    *points, missing_points = _points_at(np.array([*values, nan]), addends, column)

    lines = []
    lower = LOWEST
    for worth, alike in groupby(zip(points, cuts, strict=True), key=lambda pair: pair[0]):
        upper = max(cut for _, cut in alike)
        lines.append(Line(_band_conditions(lower, upper, column), worth))
        lower = upper
    is_missing = Region(HIGHEST, LOWEST, missing=True).conditions(column)
    return (*lines, Line(tuple(is_missing), missing_points))


def _band_conditions(lower: Cut, upper: Cut, column: Column) -> tuple[Condition, ...]:
    """For the encoded values between the two cuts."""
    region = Region(lower, upper, missing=False)
    if column.is_ordered:
        inside = (name for name, code in column.codes.items() if lower < Cut(code) <= upper)
        region = Region(categories=frozenset(inside), missing=False)
    return tuple(region.conditions(column))


def _points_at(values: np.ndarray, addends: Sequence[Addend], column: Column) -> list[int]:
    """What rules on this one column add up to at each of its encoded values."""
    points = np.zeros(len(values), np.int64)
    for rule, worth in addends:
        passes = np.all([condition.passes(values, column) for condition in rule.conditions], axis=0)
        points[passes] += int(worth)
    return points.tolist()
