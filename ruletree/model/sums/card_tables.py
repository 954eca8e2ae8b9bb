"""The two tables of a scorecard: the points for each condition, and the risk at each total.

    the rules             the lines
    +2  age > 40          +0  age ≤ 40
    +1  age > 60          +2  40 < age ≤ 60
                          +3  age > 60
                          +0  age is missing

Every row gets the same total from the lines as from the rules.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import groupby, pairwise
from math import inf, nan, prod, sqrt
from typing import NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate, Z, proportion
from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.columns.rows import UNKNOWN
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, Region
from ruletree.model.sums.lines import Line
from ruletree.model.sums.sum import Sum

_MAX_CELLS = 20_000
_MAX_LINES = 200
_MAX_COLUMNS = 14  # Each has two values or more, so with more there would be too many cells.


class Item(NamedTuple):
    """A group of scorecard lines, of which at most one applies to a row, such as age bands."""

    lines: tuple[Line, ...]
    rule_indexes: tuple[int, ...]
    is_banded: bool = False
    """Whether exactly one of its lines applies to each row."""


def card_items(card: Sum) -> list[Item]:
    """Return a scorecard's lines in groups, merging the rules that test the same single column."""
    addends = card.point_addends
    if not card.has_whole_totals:  # Merged amounts would be rounded otherwise than the rules' are.
        return [Item((line,), (index,)) for index, line in enumerate(card.summed_lines)]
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
            bands = _bands(lines, column)
            # "age > 60" and "age is missing" need no line for the others.
            scoring = tuple(band for band in bands if band.points)
            is_short = (len(bands), len(scoring)) == (3, 2) and scoring[-1] is bands[-1]
            items.append(Item(scoring if is_short else bands, tuple(indexes), not is_short))
    return items


def _category_lines(lines: Sequence[Line], column: Column) -> tuple[Line, ...]:
    """Merge lines on a categorical column into one for each number of points other than 0."""
    codes = np.array([*column.codes.values(), nan])
    *points, missing_points = _points_at({column: codes}, lines).tolist()
    merged = []
    for worth in sorted({*points, missing_points} - {0}):
        earning = [category for category, code in column.codes.items() if points[code] == worth]
        condition = Condition(column.name, "in", earning, missing_passes=missing_points == worth)
        merged.append(Line((condition,), worth))
    return tuple(sorted(merged, key=lambda line: line.is_for_missing))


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
    """Return the sorted boundaries of the lines' comparisons on a column, and then infinity."""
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
        points += int(line.points) * applies
    return points


def possible_totals(card: Sum) -> list[int]:
    """Return every total that a row can reach. Where many rules share columns, also a few others.

    "pressure < 90" and "pressure ≥ 90 AND pulse > 120" never both apply. So at one point each they
    give 0 or 1, and the card needs no line and no stated risk for 2.
    """
    totals = np.array(card.link.base_values, np.int64)
    for names, items in _connected(card_items(card)):
        for points in _reachable_points(items, names, card.schema):
            totals = np.unique(np.add.outer(totals, points))
    return totals.tolist()


def _connected(items: Sequence[Item]) -> list[tuple[set[str], list[Item]]]:
    """Return (column names, items) groups, such that no two groups test the same column."""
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
    """Yield the point sums that the items can reach, or if too costly each item's own points."""
    lines = [line for item in items for line in item.lines]
    if len(names) <= _MAX_COLUMNS and len(lines) <= _MAX_LINES:
        values = {schema[name]: _distinct_values(lines, schema[name]) for name in names}
        if prod(map(len, values.values())) <= _MAX_CELLS:
            yield np.unique(_points_at(values, lines)).tolist()
            return
    for item in items:
        points = [int(line.points) for line in item.lines]
        yield points if item.is_banded else [*points, 0]


def _distinct_values(lines: Sequence[Line], column: Column) -> np.ndarray:
    """Return an encoded value for each way to pass some conditions on a column and fail others."""
    if column.has_categories:
        values = np.array([*column.codes.values(), nan, UNKNOWN])
    else:
        values = np.array([*(cut.highest_below for cut in _cuts(lines, column)), nan])
    passes = [condition.passes(values, column) for condition in _conditions_on(lines, column)]
    return values[np.unique(passes, axis=1, return_index=True)[1]]


@dataclass(frozen=True)
class TotalCounts:
    """For each scorecard total that occurred: its rows, and its events (rows of `pos_label`)."""

    totals: tuple[int, ...]
    rows: tuple[float, ...]
    events: tuple[float, ...]
    design_effects: tuple[float, ...] = field(default=(), compare=False)
    """The design effect of each total's rows, if they have sampling weights or groups."""
    fingerprint: str | None = field(default=None, init=False, compare=False, repr=False)
    """A hash of the rules and points that these counts belong to."""

    def __post_init__(self) -> None:
        try:
            vars(self).update(  # As Python's own types, which can be saved.
                totals=tuple(map(operator.index, self.totals)),
                rows=tuple(map(float, self.rows)),
                events=tuple(map(float, self.events)),
                design_effects=tuple(map(float, self.design_effects)),
            )
        except (TypeError, ValueError) as error:
            raise RuletreeError(f"A scorecard's counts must be numbers: {error}.") from None
        if not 0 < len(self.totals) == len(self.rows) == len(self.events):
            raise RuletreeError("A scorecard's counts need rows and events for each total.")
        effects = self.design_effects
        if effects and (len(effects) != len(self.totals) or not all(1 <= e < inf for e in effects)):
            raise RuletreeError("A scorecard's counts need a design effect from 1 for each total.")
        if any(low >= high for low, high in pairwise(self.totals)):
            raise RuletreeError("A scorecard's counts must be in rising order of their totals.")
        for rows, events in zip(self.rows, self.events, strict=True):
            if not (0 < rows < inf and 0 <= events <= rows):
                raise RuletreeError(f"A total cannot have {events:g} events in {rows:g} rows.")

    def tied_to(self, fingerprint: str) -> "TotalCounts":
        """Return a copy that is valid only for the scorecard with this fingerprint (hash)."""
        tied = replace(self)
        vars(tied).update(fingerprint=fingerprint)
        return tied

    def between(
        self, low: int, high: int, prevalence: float | None, has_sampling_weights: bool
    ) -> tuple[float, float, Estimate]:
        """Return the rows, the events and their rate, for the totals from `low` to `high`."""
        inside = [at for at, total in enumerate(self.totals) if low <= total <= high]
        rows, events = (sum(own[at] for at in inside) for own in (self.rows, self.events))
        if not rows:
            return rows, events, Estimate()
        if self.design_effects:
            rate = proportion(events, rows, Z * sqrt(max(self.design_effects[at] for at in inside)))
        else:  # With sampling weights an interval needs design effects, which a card's text lacks.
            rate = Estimate(events / rows) if has_sampling_weights else proportion(events, rows)
        sampled = sum(self.events) / sum(self.rows)
        if prevalence is not None and 0 < sampled < 1:
            # Sampling by outcome multiplies the odds at every total by the same factor.
            factor = prevalence / (1 - prevalence) * (1 - sampled) / sampled
            rate = Estimate(*(factor * p / (factor * p + 1 - p) for p in astuple(rate)))
        return rows, events, rate


class TotalLine(NamedTuple):
    """A line of the table from total to risk, for the totals from `low` to `high`."""

    low: int
    high: int
    low_risk: float
    high_risk: float
    decision: Label
    rows: float
    events: float
    rate: Estimate
    """The share of events in the training rows, corrected to any prevalence of the card."""


class StatedRisk(NamedTuple):
    """A written scorecard's risk for the totals from `low` to `high`. None means no limit."""

    low: int | None
    high: int | None
    risk: float

    @property
    def ends(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    @property
    def totals_text(self) -> str:
        if self.low is None:
            return f"{self.high} or less"
        if self.high is None:
            return f"{self.low} or more"
        return str(self.low) if self.low == self.high else f"{self.low} to {self.high}"


def check_stated_risks(risks: Sequence[StatedRisk], totals: Sequence[int]) -> None:
    """Raise an error unless each total has exactly one of the risks, which are sorted by total."""
    for stated in risks:
        low, high = stated.ends
        if low > high or (stated.low is None and stated.high is None):
            raise RuletreeError(f"A risk cannot be for totals from {stated.low} to {stated.high}.")
        if not 0 <= stated.risk <= 1:
            raise RuletreeError(f"A risk must be from 0 to 1, not {stated.risk:g}.")
    for lower, upper in pairwise(risks):
        if lower.ends[1] >= upper.ends[0]:
            raise RuletreeError(
                f"The risks for {lower.totals_text} and for {upper.totals_text} overlap."
            )
    listed = np.array(totals)
    lows, highs = np.array([stated.ends for stated in risks])[stated_places(risks, listed)].T
    lacking = listed[(listed < lows) | (listed > highs)]
    if len(lacking):
        raise RuletreeError(
            f"The card can reach a total of {lacking[0]}, but states no risk for it."
        )


def stated_places(risks: Sequence[StatedRisk], totals: np.ndarray) -> np.ndarray:
    """Return each total's index in `risks`. A total in a gap gets the next lower range."""
    return np.searchsorted([stated.ends[0] for stated in risks[1:]], totals, side="right")
