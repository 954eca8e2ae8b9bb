"""A sum's rules as a reader meets them, merged into bands, and the totals that they can reach.

    the rules             the lines
    +2  age > 40          +0  age ≤ 40
    +1  age > 60          +2  40 < age ≤ 60
                          +3  age > 60
                          +0  age is missing

Every row gets the same total from the lines as from the rules.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import nan, prod
from typing import NamedTuple

import numpy as np

from ruletree.columns.column import Column
from ruletree.columns.rows import UNKNOWN
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, Region
from ruletree.model.sums.sum import Sum

_MAX_CELLS = 20_000
_MAX_LINES = 200
_MAX_COLUMNS = 14  # Each has two values or more, so with more there would be too many cells.


class Line(NamedTuple):
    """A line of a card: the points of a row that passes all its conditions."""

    conditions: tuple[Condition, ...]
    points: int

    @property
    def text(self) -> str:
        return conjunction_text(self.conditions)


class Item(NamedTuple):
    """The lines of one rule, or of several on one column. At most one applies to a row."""

    lines: tuple[Line, ...]
    rule_indexes: tuple[int, ...]
    is_banded: bool = False
    """Whether exactly one of its lines applies to each row."""


def card_items(card: Sum) -> list[Item]:
    """Return a card's items in the order of their first rules, those on one column together."""
    addends = card.addends
    indexes_by_columns: dict[frozenset[str], list[int]] = {}
    for index, (rule, _) in enumerate(addends):
        names = frozenset(condition.column for condition in rule.conditions)
        indexes_by_columns.setdefault(names, []).append(index)

    items = []
    for names, indexes in indexes_by_columns.items():
        column = card.schema[min(names)]
        lines = [Line(addends[index].rule.conditions, addends[index].value) for index in indexes]
        # Merged lines treat missing and unknown values alike, which "is not" does not.
        has_is_not = any(c.operator == "not in" for line in lines for c in line.conditions)
        if len(names) > 1 or len(lines) == 1 or has_is_not:
            items += [Item((line,), (index,)) for line, index in zip(lines, indexes, strict=True)]
        elif column.is_categorical:
            items.append(Item(_category_lines(lines, column), tuple(indexes)))
        else:
            items.append(Item(_bands(lines, column), tuple(indexes), is_banded=True))
    return items


def _category_lines(lines: Sequence[Line], column: Column) -> tuple[Line, ...]:
    """Group the categories by their points, so that none is named twice. 0 is left out."""
    codes = np.array([*column.codes.values(), nan])
    *points, missing_points = _points_at({column: codes}, lines).tolist()
    merged = []
    for worth in sorted({*points, missing_points} - {0}):
        earning = [category for category, code in column.codes.items() if points[code] == worth]
        condition = Condition(column.name, "in", earning, missing_passes=missing_points == worth)
        merged.append(Line((condition,), worth))
    return tuple(merged)


def _bands(lines: Sequence[Line], column: Column) -> tuple[Line, ...]:
    """Cut a column into bands of equal points, and end with a line for a missing value."""
    cuts = (
        [Cut(code) for code in column.codes.values()] if column.is_ordered else _cuts(lines, column)
    )
    values = np.array([*(cut.highest_below for cut in cuts), nan])
    *points, missing_points = _points_at({column: values}, lines).tolist()
    bands = []
    lower = LOWEST
    for worth, alike in groupby(zip(points, cuts, strict=True), key=lambda pair: pair[0]):
        upper = max(cut for _, cut in alike)
        region = Region(lower, upper, missing=False)
        if column.is_ordered:
            inside = (name for name, code in column.codes.items() if lower < Cut(code) <= upper)
            region = Region(categories=frozenset(inside), missing=False)
        bands.append(Line(tuple(region.conditions(column)), worth))
        lower = upper
    is_missing = Region(HIGHEST, LOWEST, missing=True).conditions(column)
    return (*bands, Line(tuple(is_missing), missing_points))


def _conditions_on(lines: Sequence[Line], column: Column) -> set[Condition]:
    return {own for line in lines for own in line.conditions if own.column == column.name}


def _cuts(lines: Sequence[Line], column: Column) -> list[Cut]:
    """Return the upper end of each stretch of numbers that the lines do not tell apart."""
    return [*sorted({Cut.of(c) for c in _conditions_on(lines, column) if c.is_bound}), HIGHEST]


def _points_at(values: dict[Column, np.ndarray], lines: Sequence[Line]) -> np.ndarray:
    """Add up the lines' points on a grid, which has an axis of encoded values for each column."""
    axes = zip(values, np.ix_(*values.values()), strict=True)
    grid = {column.name: (axis, column) for column, axis in axes}
    points = np.zeros([len(axis) for axis in values.values()], np.int64)
    for line in lines:
        applies = np.array(True)
        for condition in line.conditions:
            applies = applies & condition.passes(*grid[condition.column])
        points += line.points * applies
    return points


def possible_totals(card: Sum) -> list[int]:
    """Return every total that a row can reach. Where many rules share columns, also a few others.

    "pressure < 90" and "pressure ≥ 90 AND pulse > 120" never both apply. So at one point each they
    give 0 or 1, and the card needs no line and no stated risk for 2.
    """
    totals = np.zeros(1, np.int64)
    for names, items in _connected(card_items(card)):
        for points in _reachable_points(items, names, card.schema):
            totals = np.unique(np.add.outer(totals, points))
    return totals.tolist()


def _connected(items: Sequence[Item]) -> list[tuple[set[str], list[Item]]]:
    """Group the items, each group with its columns, so that no two groups share a column."""
    groups: list[tuple[set[str], list[Item]]] = []
    for item in items:
        names = {condition.column for line in item.lines for condition in line.conditions}
        members = [item]
        apart = []
        for other_names, others in groups:
            if names.isdisjoint(other_names):
                apart.append((other_names, others))
            else:
                names |= other_names
                members += others
        groups = [*apart, (names, members)]
    return groups


def _reachable_points(items: list[Item], names: set[str], schema: Schema) -> Iterator[list[int]]:
    """Yield what items can add together, or if the grid is too large, what each can add alone."""
    lines = [line for item in items for line in item.lines]
    if len(names) <= _MAX_COLUMNS and len(lines) <= _MAX_LINES:
        values = {schema[name]: _distinct_values(lines, schema[name]) for name in names}
        if prod(map(len, values.values())) <= _MAX_CELLS:
            yield np.unique(_points_at(values, lines)).tolist()
            return
    for item in items:
        points = [line.points for line in item.lines]
        yield points if item.is_banded else [*points, 0]


def _distinct_values(lines: Sequence[Line], column: Column) -> np.ndarray:
    """Return an encoded value for each way to pass some conditions on a column and fail others."""
    if column.has_categories:
        values = np.array([*column.codes.values(), nan, UNKNOWN])
    else:
        values = np.array([*(cut.highest_below for cut in _cuts(lines, column)), nan])
    passes = [condition.passes(values, column) for condition in _conditions_on(lines, column)]
    return values[np.unique(passes, axis=1, return_index=True)[1]]
