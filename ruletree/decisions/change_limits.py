"""Which values a suggested change may give to each column, and how far that is to go."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import check_option, one_of
from ruletree.decisions.effects import Effects
from ruletree.decisions.one_hot import indicator_codes, one_hot_groups
from ruletree.decisions.settings import AuditSettings
from ruletree.decisions.variables import Variable
from ruletree.proofs.assumptions import encoded_range
from ruletree.proofs.sample import round_number
from ruletree.proofs.space import Axis

_MAX_DECIMAL_PLACES = 4
_RARE = 0.02
_FEWEST_ROWS = 30  # Fewer do not show which values are rare.


class ChangeLimits:
    """The user's `fixed`, `ranges` and `directions`, and where those are silent, common sense.

    That allows no value that few real rows have, and no move against a column's overall effect.
    """

    def __init__(
        self,
        effects: Effects,
        observed: np.ndarray,
        columns: Collection[int],
        settings: AuditSettings,
    ) -> None:
        self._effects = effects
        self._schema = schema = effects.model.schema
        self._reasons: Collection[tuple[int, int]] = ()
        self._bounds: dict[int, tuple[float, float]] = {}
        self._observed = observed
        self._one_hot_groups = one_hot_groups(schema, observed, columns)
        self._distinct_values: dict[int, np.ndarray] = {}
        self._numbers_in_parts: dict[int, np.ndarray] = {}
        self._fixed = {self._position("fixed", name) for name in settings.fixed}
        self._ranges = {
            self._position("ranges", name): encoded_range(schema[name], given)
            for name, given in settings.ranges.items()
        }
        self._directions = self._checked_directions(settings.directions)

    def only_in(self, names: Collection[str]) -> "ChangeLimits":
        """With every other column fixed."""
        narrower = copy(self)
        others = {at for name, at in self._schema.positions.items() if name not in names}
        vars(narrower).update(_fixed=self._fixed | others)
        return narrower

    def respecting(self, reasons: Collection[tuple[int, int]]) -> "ChangeLimits":
        """With no move further in these directions, each given after its column's position."""
        narrower = copy(self)
        vars(narrower).update(_reasons=reasons)
        return narrower

    def _position(self, option: str, name: str) -> int:
        positions = self._schema.positions
        if name not in positions:
            raise RuletreeError(f"{option}: {unknown_name_error('column', name, positions)}")
        return positions[name]

    def _checked_directions(self, directions: Mapping[str, str]) -> dict[int, str]:
        by_position = {}
        for name, direction in directions.items():
            by_position[self._position("directions", name)] = direction
            check_option(f"The direction of {name!r}", direction, one_of("up", "down"))
            if self._schema[name].is_categorical:
                raise RuletreeError(
                    f"directions: {name!r} holds categories. List the allowed ones in ranges, or "
                    "give them an order."
                )
        return by_position

    def _distinct(self, position: int) -> np.ndarray:
        if position not in self._distinct_values:
            values = np.unique(self._observed[:, position])
            self._distinct_values[position] = values[np.isfinite(values)]
        return self._distinct_values[position]

    def _bounds_of(self, position: int) -> tuple[float, float]:
        """A number's least and greatest value: the user's, or else where real rows become rare."""
        if position not in self._bounds:
            given = np.array([-np.inf, np.inf])
            if position in self._ranges:
                if self._schema.columns[position].is_ordered:
                    return -np.inf, np.inf
                given = self._ranges[position]
            values = self._observed[:, position]
            if len(values := np.sort(values[np.isfinite(values)])) >= _FEWEST_ROWS:
                n_rare = int(_RARE * len(values))
                ends = values[[n_rare, -1 - n_rare]].round(-self._step(position).adjusted())
                # An end that the user left open must not shut out the whole of that range.
                if ends[0] <= given[1] and given[0] <= ends[1]:
                    given = np.where(np.isfinite(given), given, ends)
            self._bounds[position] = float(given[0]), float(given[1])
        return self._bounds[position]

    def _step(self, position: int) -> Decimal:
        """The last decimal place that the column uses, or about a thousandth of its range."""
        values = self._distinct(position)
        for places in range(_MAX_DECIMAL_PLACES + 1):
            if np.array_equal(values.round(places), values):
                return Decimal(1).scaleb(-places)
        magnitude = int(np.floor(np.log10(np.ptp(values) or np.abs(values).max())))
        return Decimal(1).scaleb(min(-1, magnitude - 3))

    def observed_numbers(self, position: int) -> np.ndarray:
        """Rounded to the column's last decimal place, and dates without a time."""
        values = self._distinct(position)
        if self._schema.columns[position].is_date:
            return np.unique(np.floor(values))
        return np.unique(values.round(-self._step(position).adjusted()))

    def numbers_around(
        self, position: int, thresholds: Collection[float], own: float
    ) -> np.ndarray:
        """The nearest round numbers on both sides of each threshold, the range's ends and `own`."""
        column = self._schema.columns[position]
        if column.is_ordered:  # Every rank is round, and there are few.
            return np.arange(float(len(column.categories)))
        step = self._step(position)
        numbers = []
        for point in (*thresholds, *self._bounds_of(position), own):
            if not np.isfinite(point):
                continue
            below = (Decimal(repr(float(point))) / step).to_integral_value(ROUND_FLOOR) * step
            numbers += [float(below), float(below + step), float(below - step)]
            if step < 1:  # It stands for the numbers between two thresholds within one step.
                numbers.append(point)
        distinct = self._distinct(position)
        if len(distinct):  # An ordinary value, for a row that has none.
            numbers.append(round(float(distinct[len(distinct) // 2]), -step.adjusted()))
        return np.array(numbers)

    def numbers_in_parts(self, position: int, axis: Axis) -> np.ndarray:
        """The round numbers at both ends of each part of a sum's axis, whatever the row."""
        if position not in self._numbers_in_parts:
            self._numbers_in_parts[position] = self._find_numbers_in_parts(position, axis)
        return self._numbers_in_parts[position]

    def _find_numbers_in_parts(self, position: int, axis: Axis) -> np.ndarray:
        if axis.column.has_categories and not self._schema.columns[position].is_ordered:
            # The table has numbers where the model has categories.
            return np.array([c for c in axis.column.categories if not isinstance(c, str)], float)
        thresholds = np.array([cut.threshold for cut in axis.cuts[1:-1]])
        numbers = self.numbers_around(position, thresholds.tolist(), np.nan)
        if axis.column.has_categories or self._step(position) >= 1:
            return numbers
        # A booster's thresholds have all their digits, and nobody should be told to aim at those.
        long_thresholds = [
            cut for cut in thresholds if float(f"{cut:.6g}") != cut or abs(cut) < 1e-30
        ]
        numbers = numbers[(numbers == 0) | ~np.isin(numbers, long_thresholds)]
        narrow = np.setdiff1d(np.flatnonzero(axis.lows <= axis.highs), axis.parts_of(numbers))
        inside = [round_number(axis.lows[part], axis.highs[part], 0) for part in narrow]
        return np.append(numbers, inside)

    def variables(
        self, row: np.ndarray, inputs: Collection[int], numbers: Callable[[int], np.ndarray]
    ) -> list[Variable]:
        """What can change in a row. `numbers` gives the values to consider for a column of them."""
        group_of = {position: group for group in self._one_hot_groups for position in group}
        variables: list[Variable] = []
        done = set()
        for position in inputs:
            if position in done:
                continue
            if position in group_of:
                variables.append(self._one_hot_variable(group_of[position], row))
                done.update(group_of[position])
            else:
                variables.append(self._column_variable(position, row[position], numbers))
        return variables

    def _column_variable(
        self, position: int, own: float, numbers: Callable[[int], np.ndarray]
    ) -> Variable:
        is_categorical = self._schema.columns[position].is_categorical
        values = self._allowed(position, own, np.empty(0) if is_categorical else numbers(position))
        if is_categorical and len(values):
            if position not in self._ranges:
                codes = self._observed[:, position]
                counts = np.bincount(
                    codes[~np.isnan(codes)].astype(int), minlength=int(values.max()) + 1
                )
                values = values[_are_common(counts)[values.astype(int)]]
            if own in range(len(self._schema.columns[position].categories)):
                options = np.append(own, values)[:, None]
                values = values[self._effects.are_no_worse([position], options)[1:]]
        elif len(values):
            barred = [direction for at, direction in self._reasons if at == position]
            if position not in self._directions:
                barred += self._effects.adverse_directions(position, own)
            values = values[~np.isin(np.sign(values - own), barred)]
        distances = [0.0, *self._distances(position, own, values).tolist()]
        return Variable([position], np.append(own, values)[:, None], distances, is_categorical)

    def _one_hot_variable(self, positions: list[int], row: np.ndarray) -> Variable:
        """Each option sets one of the columns, or none if some real row has none."""
        zeros, ones = np.array([indicator_codes(self._schema.columns[at]) for at in positions]).T
        candidates = zeros + np.diag(ones - zeros)
        if np.any(np.all(self._observed[:, positions] == zeros, axis=1)):
            candidates = np.vstack([candidates, zeros])
        own = row[positions]
        is_allowed = np.any(candidates != own, axis=1)
        for position, values in zip(positions, candidates.T, strict=True):
            allowed = self._allowed(position, row[position], values)
            is_allowed &= (values == row[position]) | np.isin(values, allowed)
        observed = self._observed[:, positions]
        counts = np.append((observed == ones).sum(axis=0), np.all(observed == zeros, axis=1).sum())
        options = np.vstack([own, candidates[is_allowed & _are_common(counts[: len(candidates)])]])
        if len(options) > 1 and not np.isnan(own).any():
            options = options[self._effects.are_no_worse(positions, options)]
        return Variable(positions, options, [0.0] + [1.0] * (len(options) - 1), is_categorical=True)

    def _allowed(self, position: int, own: float, numbers: np.ndarray) -> np.ndarray:
        """What the column may change to, nearest first: categories, or some of `numbers`."""
        column = self._schema.columns[position]
        if position in self._fixed:
            return np.empty(0)
        if column.is_categorical:
            values = self._ranges.get(position, np.arange(float(len(column.categories))))
        else:
            low, high = self._bounds_of(position)
            if column.is_ordered:
                numbers = np.intersect1d(numbers, self._ranges.get(position, numbers))
            if self._directions.get(position) == "up":
                low = np.fmax(low, own)
            elif self._directions.get(position) == "down":
                high = np.fmin(high, own)
            values = np.unique(numbers[(low <= numbers) & (numbers <= high)])
        values = values[values != own]
        return values[np.argsort(self._distances(position, own, values), kind="stable")]

    def _distances(self, position: int, own: float, values: np.ndarray) -> np.ndarray:
        """As a share of the observed range. Another category, or filling in a value, counts 1."""
        if self._schema.columns[position].is_categorical:
            return np.ones(len(values))
        distinct = self._distinct(position)
        if len(distinct) == 0:
            distinct = np.zeros(1)
        spread = np.ptp(distinct) or 1.0
        if np.isinf(own):  # The move is counted from the last finite value on that side.
            return 1 + np.abs(values - np.clip(own, distinct[0], distinct[-1])) / spread
        if np.isnan(own):  # Of the values that would do, prefer an ordinary one.
            return 1 + 1e-6 * np.abs(values - np.median(distinct)) / spread
        return np.abs(values - own) / spread


def _are_common(counts: np.ndarray) -> np.ndarray:
    """For each category. Among very many, half of an even share is enough."""
    least = min(_RARE, 0.5 / max(int(np.count_nonzero(counts)), 1)) * counts.sum()
    return (counts >= least) | (counts.sum() < _FEWEST_ROWS)
