"""The values that a counterfactual may give each column, and their distance from the row's."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Decimal
from functools import cached_property

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.options import check_option, one_of
from ruletree.columns.column import Column
from ruletree.columns.schema import Schema
from ruletree.decisions.reference import Effects
from ruletree.proofs.assumptions import Ranges, encoded_range, position_of
from ruletree.proofs.refuting import round_number
from ruletree.proofs.space import Axis

_MAX_DECIMAL_PLACES = 4
_FARTHEST = 1e15
_RARE = 0.02
_FEWEST_ROWS = 30  # Fewer do not show which values are rare.
_SEPARATOR = re.compile(r"[_=.:\[ -]")
# Independent columns that should share this many rows share none about once in a thousand.
_MIN_EXPECTED_OVERLAP = 7


@dataclass(frozen=True, eq=False)
class Variable:
    """One thing about a row that can change: a column, or one-hot columns that move together."""

    positions: list[int]
    options: np.ndarray
    """A row of values in those columns for each option: the current ones, then nearest first."""
    distances: list[float]
    """The distance of each option from the row's current values."""
    is_categorical: bool


@dataclass(eq=False)
class ColumnLimits:
    """The values that a change may give one column, from the user's limits and the real rows."""

    column: Column
    observed: np.ndarray
    given: np.ndarray | None = None
    """The user's range, as `encoded_range` gives it."""
    direction: str | None = None
    _by_axis: dict[Axis, np.ndarray] = field(default_factory=dict)

    @cached_property
    def _distinct(self) -> np.ndarray:
        return np.unique(self.observed[np.isfinite(self.observed)])

    @cached_property
    def _places(self) -> int:
        """The decimal places that the column uses, or those of a thousandth of its range."""
        values = self._distinct
        for places in range(_MAX_DECIMAL_PLACES + 1):
            if np.array_equal(values.round(places), values):
                return places
        return max(1, 3 - int(np.floor(np.log10(np.ptp(values) or np.abs(values).max()))))

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        """The least and the greatest number: the user's, or else where real rows become rare."""
        if self.given is not None and self.column.is_ordered:
            return -np.inf, np.inf
        given = np.array([-np.inf, np.inf]) if self.given is None else self.given
        if len(values := np.sort(self.observed[np.isfinite(self.observed)])) >= _FEWEST_ROWS:
            n_rare = int(_RARE * len(values))
            ends = values[[n_rare, -1 - n_rare]].round(self._places)
            # An end that the user left open must not shut out the whole of that range.
            if ends[0] <= given[1] and given[0] <= ends[1]:
                given = np.where(np.isfinite(given), given, ends)
        return float(given[0]), float(given[1])

    def observed_numbers(self) -> np.ndarray:
        """Return the column's distinct real values, rounded to its decimal places or to days."""
        values = self._distinct
        return np.unique(np.floor(values) if self.column.is_date else values.round(self._places))

    def numbers_in_parts(self, axis: Axis, *, skips_long_thresholds: bool) -> np.ndarray:
        """Return candidate values for a change: round numbers beside each model threshold."""
        if self.column.is_ordered:  # Every rank is round, and there are few.
            return np.arange(float(len(self.column.categories)))
        if axis.column.has_categories:  # The table has numbers where the model has categories.
            return np.array([c for c in axis.column.categories if not isinstance(c, str)], float)
        if axis not in self._by_axis:
            self._by_axis[axis] = self._numbers_at_cuts(axis, skips_long_thresholds)
        return self._by_axis[axis]

    @property
    def step(self) -> float:
        """The least change of a number that is suggested."""
        return 10.0**-self._places

    def rounded(self, number: float) -> float:
        return round(float(number), self._places)

    def ends_of_runs(self, own: float) -> np.ndarray:
        """Return the nearest and the farthest allowed step on each side of `own`, and a few more.

        A missing value starts from the median.
        """
        start = np.median(self._distinct) if np.isnan(own) and len(self._distinct) else own
        points = np.clip([np.nan_to_num(start), *self._bounds], -_FARTHEST, _FARTHEST)
        return np.array([self.rounded(p + side * self.step) for p in points for side in (-1, 0, 1)])

    def _numbers_at_cuts(self, axis: Axis, skips_long_thresholds: bool) -> np.ndarray:
        step = Decimal(1).scaleb(-self._places)
        thresholds = [cut.threshold for cut in axis.cuts[1:-1]]
        points = [point for point in (*thresholds, *self._bounds) if np.isfinite(point)]
        below = ((Decimal(repr(float(p))) / step).to_integral_value(ROUND_FLOOR) for p in points)
        numbers = np.array([float((n + side) * step) for n in below for side in (-1, 0, 1)])
        if len(distinct := self._distinct):  # An ordinary value, for a row that has none.
            numbers = np.append(numbers, round(float(distinct[len(distinct) // 2]), self._places))
        if not self._places:
            return numbers
        numbers = np.append(numbers, points)
        if skips_long_thresholds:  # A booster's have all their digits, and are no aim for anyone.
            long = [cut for cut in thresholds if float(f"{cut:.6g}") != cut or abs(cut) < 1e-30]
            numbers = numbers[(numbers == 0) | ~np.isin(numbers, long)]
        narrow = np.setdiff1d(np.flatnonzero(axis.lows <= axis.highs), axis.parts_of(numbers))
        return np.append(numbers, [round_number(axis.lows[at], axis.highs[at], 0) for at in narrow])

    def allowed(self, own: float, numbers: np.ndarray) -> np.ndarray:
        """Return the categories or `numbers` that the value `own` may change to, nearest first."""
        if self.column.is_categorical:
            every_code = np.arange(float(len(self.column.categories)))
            values = every_code if self.given is None else self.given
        else:
            low, high = self._bounds
            if self.column.is_ordered and self.given is not None:
                numbers = np.intersect1d(numbers, self.given)
            low = np.fmax(low, own) if self.direction == "up" else low
            high = np.fmin(high, own) if self.direction == "down" else high
            values = np.unique(numbers[(low <= numbers) & (numbers <= high)])
        values = values[values != own]
        return values[np.argsort(self.distances(own, values), kind="stable")]

    def distances(self, own: float, values: np.ndarray) -> np.ndarray:
        """Return each value's distance from `own`, as a fraction of the column's observed range.

        Changing a category, or filling in a missing value, counts as 1.
        """
        if self.column.is_categorical:
            return np.ones(len(values))
        distinct = self._distinct if len(self._distinct) else np.zeros(1)
        spread = np.ptp(distinct) or 1.0
        if np.isinf(own):  # The move is counted from the last finite value on that side.
            return 1 + np.abs(values - np.clip(own, distinct[0], distinct[-1])) / spread
        if np.isnan(own):  # Of the values that would do, prefer an ordinary one.
            return 1 + 1e-6 * np.abs(values - np.median(distinct)) / spread
        return np.abs(values - own) / spread


class ChangeLimits:
    """The limits on counterfactual changes: `fixed`, `ranges` and `directions`, or defaults.

    The defaults allow no rare value, and no move against a column's overall effect.

    Args:
        effects: The model's effects on the reference rows.
        observed: Real rows, encoded in the model's schema.
        columns: The positions of the columns that those rows really have.
    """

    def __init__(
        self,
        effects: Effects,
        observed: np.ndarray,
        columns: Collection[int],
        fixed: Collection[str] = (),
        ranges: Ranges | None = None,
        directions: Mapping[str, str] | None = None,
    ) -> None:
        self._effects = effects
        self._schema = schema = effects.model.schema
        self._observed = observed
        self.columns = [ColumnLimits(own, observed[:, at]) for at, own in enumerate(schema.columns)]
        groups = _one_hot_groups(schema, observed, columns)
        self._group_of = {position: tuple(group) for group in groups for position in group}
        self._barred: Collection[tuple[int, int]] = ()
        self._fixed = {position_of(name, schema, "fixed") for name in fixed}
        for name, given in (ranges or {}).items():
            own = self.columns[position_of(name, schema, "ranges")]
            own.given = encoded_range(own.column, given)
        for name, direction in (directions or {}).items():
            self.columns[position_of(name, schema, "directions")].direction = direction
            check_option(f"The direction of {name!r}", direction, one_of("up", "down"))
            if schema[name].is_categorical:
                raise RuletreeError(
                    f"directions: {name!r} holds categories. List the allowed ones in ranges, or "
                    "give them an order."
                )

    def only_in(self, names: Collection[str]) -> "ChangeLimits":
        """Return a copy in which only the columns in `names` may change."""
        narrower = copy(self)
        others = {at for name, at in self._schema.positions.items() if name not in names}
        vars(narrower).update(_fixed=self._fixed | others)
        return narrower

    def respecting(self, barred: Collection[tuple[int, int]]) -> "ChangeLimits":
        """Return a copy that forbids these moves, each (column position, +1 up or -1 down)."""
        narrower = copy(self)
        vars(narrower).update(_barred=barred)
        return narrower

    def variables(
        self, row: np.ndarray, inputs: Iterable[int], numbers: Callable[[int], np.ndarray]
    ) -> list[Variable]:
        """List what can change in a row. `numbers` gives the values to consider at a position."""
        groups = dict.fromkeys(self._group_of.get(at, (at,)) for at in inputs)
        return [
            self._one_hot_variable(list(group), row)
            if len(group) > 1
            else self._column_variable(group[0], row[group[0]], numbers)
            for group in groups
        ]

    def _column_variable(
        self, at: int, own: float, numbers: Callable[[int], np.ndarray]
    ) -> Variable:
        """List a column's allowed values, without rare categories or moves that harm on average."""
        limits = self.columns[at]
        is_categorical = limits.column.is_categorical
        values = np.empty(0)
        if at not in self._fixed:
            values = limits.allowed(own, values if is_categorical else numbers(at))
        if is_categorical and len(values):
            n_categories = len(limits.column.categories)
            if limits.given is None:
                codes = limits.observed[~np.isnan(limits.observed)].astype(int)
                is_common = _are_common(np.bincount(codes, minlength=n_categories))
                values = values[is_common[values.astype(int)]]
            if own in range(n_categories):
                options = np.append(own, values)[:, None]
                values = values[self._effects.are_no_worse([at], options)[1:]]
        elif len(values):
            barred = [direction for position, direction in self._barred if position == at]
            if limits.direction is None:
                barred += self._effects.adverse_directions(at, own)
            values = values[~np.isin(np.sign(values - own), barred)]
        distances = [0.0, *limits.distances(own, values).tolist()]
        return Variable([at], np.append(own, values)[:, None], distances, is_categorical)

    def _one_hot_variable(self, positions: list[int], row: np.ndarray) -> Variable:
        """List a one-hot group's allowed values: one column set, or all zero if real rows are."""
        zeros, ones = np.array([_indicator_codes(self._schema.columns[at]) for at in positions]).T
        candidates = zeros + np.diag(ones - zeros)
        observed = self._observed[:, positions]
        counts = (observed == ones).sum(axis=0)
        if n_unset := np.all(observed == zeros, axis=1).sum():
            candidates, counts = np.vstack([candidates, zeros]), np.append(counts, n_unset)
        own = row[positions]
        is_allowed = np.any(candidates != own, axis=1)
        for position, values in zip(positions, candidates.T, strict=True):
            limits = self.columns[position]
            is_in_limits = np.isin(values, limits.allowed(row[position], values))
            is_allowed &= (values == row[position]) | (is_in_limits & (position not in self._fixed))
        options = np.vstack([own, candidates[is_allowed & _are_common(counts)]])
        if len(options) > 1 and not np.isnan(own).any():
            options = options[self._effects.are_no_worse(positions, options)]
        return Variable(positions, options, [0.0] + [1.0] * (len(options) - 1), is_categorical=True)


def _are_common(counts: np.ndarray) -> np.ndarray:
    """Return which categories are not rare. Among very many, half of an even share is enough."""
    least = min(_RARE, 0.5 / max(int(np.count_nonzero(counts)), 1)) * counts.sum()
    return (counts >= least) | (counts.sum() < _FEWEST_ROWS)


def _indicator_codes(column: Column) -> tuple[float, float] | None:
    """Return how a column would encode 0 and 1, if it can hold them."""
    if not column.has_categories:
        return None if column.is_date else (0.0, 1.0)
    texts = [str(category).lower() for category in column.categories]
    for pair in ["0", "1"], ["false", "true"], ["0.0", "1.0"]:
        if sorted(texts) == pair:
            return float(texts.index(pair[0])), float(texts.index(pair[1]))
    return None


def _one_hot_groups(
    schema: Schema, observed: np.ndarray, positions: Collection[int]
) -> list[list[int]]:
    """Find the sets of 0/1 columns that stand for one category, as `get_dummies` makes them."""
    is_set = {}
    for position in sorted(positions):
        codes = _indicator_codes(schema.columns[position])
        if codes is not None and np.isin(observed[:, position], codes).all():
            is_set[position] = observed[:, position] == codes[1]
    groups = _groups_by_name(schema, is_set)
    grouped = {position for group in groups for position in group}
    rest = {position: rows for position, rows in is_set.items() if position not in grouped}
    return groups + _groups_by_rows(rest)


def _groups_by_name(schema: Schema, is_set: dict[int, np.ndarray]) -> list[list[int]]:
    """Group 0/1 columns such as home_own and home_rent: a shared prefix, and never both set."""
    by_prefix = defaultdict(list)
    for position in is_set:
        name = schema.columns[position].name
        for separator in _SEPARATOR.finditer(name, 1):
            by_prefix[name[: separator.end()]].append(position)
    groups = []
    grouped: set[int] = set()
    for prefix in sorted(by_prefix, key=len):
        members = [position for position in by_prefix[prefix] if position not in grouped]
        if len(members) > 1 and np.sum([is_set[member] for member in members], axis=0).max() <= 1:
            groups.append(members)
            grouped.update(members)
    return groups


def _groups_by_rows(is_set: dict[int, np.ndarray]) -> list[list[int]]:
    """Group adjacent 0/1 columns that are never set together, if that is unlikely to be chance."""
    groups = []
    waiting = list(is_set)
    while waiting:
        run = [waiting[0]]
        is_covered = is_set[waiting[0]].copy()
        expected_overlap = 0.0
        for position in waiting[1:]:
            if is_covered.all() or np.any(is_covered & is_set[position]):
                break
            expected_overlap += is_covered.mean() * is_set[position].sum()
            is_covered |= is_set[position]
            run.append(position)
        is_group = len(run) > 1 and (is_covered.all() or expected_overlap >= _MIN_EXPECTED_OVERLAP)
        if is_group:
            groups.append(run)
        del waiting[: len(run) if is_group else 1]
    return groups
