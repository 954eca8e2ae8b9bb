"""The factors that a line of a number's scorecard may have: a condition or a slope.

With U(k) = min(x, k), the slope from the knot a to the knot b is U(b) - U(a). So sums over all the
slopes of a column follow from one sum for each knot, and no slope is ever tabulated.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ruletree.columns.column import ColumnKind
from ruletree.learn.additive.binning import BinnedColumn, BinnedRows, round_threshold
from ruletree.learn.scorecards.candidates import Candidates
from ruletree.model.core.condition import Condition
from ruletree.model.sums.lines import Slope

_MAX_CELLS = 4_000_000  # Rows times knots.
_MIN_KNOTS = 6
_LONG_TAIL = 0.15  # A tail that is a larger share of the range is left beyond the last knot.


class Factors:
    """Every condition of `Candidates`, and then every slope, scaled to run from 0 to 1.

    Attributes:
        parts: Each factor's `Condition` or `Slope`.
        column_of: Each factor's place in the table's columns.
        signs: The one sign that `monotonic_cst` leaves a line with this factor, or else 0.
    """

    def __init__(
        self, table: BinnedRows, signs: Mapping[str, int], min_support: float, closed: set[str]
    ) -> None:
        self.table = table
        self.candidates = candidates = Candidates(table, signs, min_support, closed)
        self.n_conditions = len(candidates.conditions)
        self.parts: list[Condition | Slope] = [own.condition for own in candidates.conditions]
        column_of, ends, capped = [*candidates.column_of], [], []
        knots: list[Any] = []
        n_knots = max(_MIN_KNOTS, _MAX_CELLS // (len(table.y) * len(table.columns)))
        for place, binned in enumerate(table.columns):
            values = table.rows.column(binned.position)
            own = _knots(binned, values, table.weights, n_knots)
            if len(own) < 2 or binned.column.name in closed:
                continue
            is_known, width = ~np.isnan(values), own[-1] - own[0]
            mean = np.average(
                values[is_known].clip(own[0], own[-1]), weights=table.weights[is_known]
            )
            if_missing = round_threshold(mean - width / 200, mean + width / 200)
            scaled = (np.where(is_known, values, if_missing).clip(own[0], own[-1]) - own[0]) / width
            for low, high in combinations(range(len(own)), 2):
                self.parts.append(Slope(binned.column.name, own[low], own[high], if_missing))
                ends.append((len(knots) + low, len(knots) + high))
                column_of.append(place)
            knots += [(knot - own[0]) / width for knot in own]
            capped.append(np.minimum.outer(knots[-len(own) :], scaled))
        self._capped = np.concatenate([np.empty((0, len(table.y))), *capped])
        self._squared = self._capped**2
        self._lows, self._highs = np.array(ends, int).reshape(-1, 2).T
        self._starts = np.array(knots)[self._lows]
        self._widths = np.array(knots)[self._highs] - self._starts
        self.column_of = np.array(column_of, int)
        self.signs = np.array(
            [getattr(part, "direction", 1) * signs.get(part.column, 0) for part in self.parts]
        )

    def sums(self, values: np.ndarray, stands_alone: bool) -> np.ndarray:
        """Return each factor's sum of products with each column of `values`."""
        by_knot = self._capped @ values
        of_slopes = (by_knot[self._highs] - by_knot[self._lows]) / self._widths[:, None]
        return np.vstack([self.candidates.sums(values, int(stands_alone)), of_slopes])

    def squares(self, values: np.ndarray, stands_alone: bool) -> np.ndarray:
        """Return the sum of `values` times the square of each factor."""
        first, second = (
            by_knot[self._highs] - by_knot[self._lows]
            for by_knot in (self._capped @ values, self._squared @ values)
        )
        of_slopes = (second - 2 * self._starts * first) / self._widths**2
        return np.append(self.candidates.sums(values, 2 * stands_alone), of_slopes)

    def of(self, index: int, stands_alone: bool) -> np.ndarray:
        """Return a factor for each row. For `stands_alone`, see `Candidates.feature`."""
        if (at := index - self.n_conditions) >= 0:
            return (self._capped[self._highs[at]] - self._capped[self._lows[at]]) / self._widths[at]
        if stands_alone:
            return self.candidates.feature([index])
        return self.candidates.matches([index]).astype(float)

    def feature(self, factors: tuple[int, ...]) -> np.ndarray:
        """Return the product of a line's factors for each row."""
        return np.prod([self.of(index, len(factors) == 1) for index in factors], axis=0)


def _knots(
    binned: BinnedColumn, values: np.ndarray, weights: np.ndarray, count: int
) -> list[float]:
    """Choose up to `count` round numbers along a column, between which a slope may run."""
    if binned.column.kind is not ColumnKind.NUMBER or len(binned.cuts) < 2:
        return []
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if max(-low, high) > 1e50 or high - low < 1e-50:  # Their products could overflow.
        return []
    knots, reach = binned.cuts.tolist(), (high - low) / 50
    is_common = binned.weights[[0, -2]] > weights.sum() / 50
    if knots[0] - low < _LONG_TAIL * (high - low) or is_common[0]:
        knots[0] = 0.0 - round_threshold(-low, -low + min(reach, abs(low) + 1e-300, 1e300))
        knots[0] = float(np.floor(knots[0])) if low.is_integer() else knots[0]
    if high - knots[-1] < _LONG_TAIL * (high - low) or is_common[1]:
        knots.append(round_threshold(high, high + reach))
    kept = np.unique(np.linspace(0, len(knots) - 1, count).round().astype(int))
    return sorted({knots[at] for at in kept})
