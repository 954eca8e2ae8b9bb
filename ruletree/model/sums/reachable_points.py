"""The points that a scorecard's rules can give together, where they share columns.

"pressure < 90" and "pressure ≥ 90 AND pulse > 120" never both apply. So at one point each they give
0 or 1, and the card needs no line and no stated risk for 2.
"""

from collections.abc import Iterator, Sequence
from math import nan, prod
from typing import TYPE_CHECKING

import numpy as np

from ruletree.columns.rows import UNKNOWN
from ruletree.columns.schema import Column, Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import HIGHEST, Cut
from ruletree.model.sums.scorecard_bands import Item, Line, card_items

if TYPE_CHECKING:
    from ruletree.model.sums.scorecard import Scorecard

_MAX_CELLS = 20_000
_MAX_LINES = 200
_MAX_COLUMNS = 14  # Each has two values or more, so with more there would be too many cells.


def reachable_points(card: "Scorecard") -> Iterator[list[int]]:
    """For each group of items that shares no column with the others, what it can add."""
    for names, items in _groups(card_items(card)):
        lines = [line for item in items for line in item.lines]
        is_small = len(names) <= _MAX_COLUMNS and len(lines) <= _MAX_LINES
        if is_small and (sums := _sums(lines, sorted(names), card.schema)):
            yield sums
            continue
        for item in items:  # As if they had nothing to do with each other.
            points = [line.points for line in item.lines]
            yield points if item.is_banded else [*points, 0]


def _groups(items: Sequence[Item]) -> list[tuple[set[str], list[Item]]]:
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


def _sums(lines: Sequence[Line], names: Sequence[str], schema: Schema) -> list[int] | None:
    """From a grid with an axis for each column. None if that would be too large."""
    conditions = {condition for line in lines for condition in line.conditions}
    axes = [_values([c for c in conditions if c.column == name], schema[name]) for name in names]
    if prod(map(len, axes)) > _MAX_CELLS:
        return None
    values = dict(zip(names, np.ix_(*axes), strict=True))
    sums = np.zeros([len(axis) for axis in axes], np.int64)
    for line in lines:
        applies = np.array(True)
        for condition in line.conditions:
            applies = applies & condition.passes(values[condition.column], schema[condition.column])
        sums += line.points * applies
    return np.unique(sums).tolist()


def _values(conditions: Sequence[Condition], column: Column) -> np.ndarray:
    """One encoded value for each way to pass some of these conditions and fail the others."""
    if column.has_categories:
        values = np.array([*column.codes.values(), nan, UNKNOWN])
    else:
        cuts = {Cut.of(condition) for condition in conditions if condition.is_bound}
        values = np.array([*(cut.highest_below for cut in (*cuts, HIGHEST)), nan])
    passes = [condition.passes(values, column) for condition in conditions]
    return values[np.unique(passes, axis=1, return_index=True)[1]]
