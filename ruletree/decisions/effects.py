"""What a column does to the model on the whole: its partial dependence on the reference rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from ruletree.decisions.audited_model import MAX_CELLS_AT_ONCE, AuditedModel
from ruletree.decisions.reference import Reference

_QUANTILES = np.linspace(0, 1, 21)
_FEWEST_ROWS = 10
_MOST_ROWS = 200
_AFFORDABLE_CELLS = 40_000_000
_MIN_CORRELATION = 0.3  # With less, the risk rises at both ends about alike.
_MIN_CORRELATION_IN_ROWS = 0.05
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Effects:
    """A direction is +1 where higher values count against a person, -1 for lower ones, or 0."""

    model: AuditedModel
    reference: Reference
    _known: dict[tuple[tuple[int, ...], bytes], float] = field(default_factory=dict)
    _trends: dict[int, tuple[int, bool, int]] = field(default_factory=dict)

    @cached_property
    def _rows(self) -> np.ndarray:
        everyone = replace(self.reference, is_adverse=np.zeros(len(self.reference.rows), bool))
        cells_per_row = len(_QUANTILES) * len(self.model.inputs) * everyone.values.shape[1]
        n_rows = np.clip(_AFFORDABLE_CELLS // cells_per_row, _FEWEST_ROWS, _MOST_ROWS)
        return everyone.sample(min(n_rows, len(everyone.values)))

    def leanings(self, positions: Sequence[int], options: np.ndarray) -> np.ndarray:
        """The mean leaning to the adverse decision, were these columns to hold each line."""
        keys = [(tuple(positions), option.tobytes()) for option in options]
        new = [*{key: at for at, key in enumerate(keys) if key not in self._known}.values()]
        block_size = max(1, MAX_CELLS_AT_ONCE // self._rows.size)
        for start in range(0, len(new), block_size):
            block = new[start : start + block_size]
            rows = np.tile(self._rows, (len(block), 1))
            rows[:, positions] = options[block].repeat(len(self._rows), axis=0)
            means = self.model.adverse_score(rows).reshape(len(block), -1).mean(axis=1)
            self._known.update(zip((keys[at] for at in block), means.tolist(), strict=True))
        return np.array([self._known[key] for key in keys])

    def are_no_worse(self, positions: Sequence[int], options: np.ndarray) -> np.ndarray:
        """For each line of categories, whether it is on the whole as good as the first."""
        leanings = self.leanings(positions, options)
        return leanings <= leanings[0] + _NEGLIGIBLE

    def adverse_directions(self, position: int, own: float) -> list[int]:
        """Those of a number's overall effect: in the model, and in who is refused.

        So a model that dislikes both small and large loans never suggests a larger one. Who is
        refused may be due to other columns, and so yields to a steady effect that hit this person.
        """
        if position not in self._trends:
            self._trends[position] = self._trend(position)
        in_model, is_steady, in_rows = self._trends[position]
        if is_steady and in_rows == -in_model and self.direction_at(position, own) == in_model:
            return [in_model]
        return [in_model, in_rows]

    def _trend(self, position: int) -> tuple[int, bool, int]:
        values = self.reference.rows.column(position)
        is_known = np.isfinite(values)
        if not len(values := values[is_known]):
            return 0, False, 0
        grid = np.quantile(values, _QUANTILES, method="nearest")
        leanings = self.leanings([position], grid[:, None])
        in_model = _sign_of_correlation(rankdata(grid), leanings, _MIN_CORRELATION)
        is_steady = in_model != 0 and np.all(in_model * np.diff(leanings) > -_NEGLIGIBLE)
        beyond_chance = max(2 / np.sqrt(len(values)), _MIN_CORRELATION_IN_ROWS)
        is_adverse = self.reference.is_adverse[is_known].astype(float)
        return in_model, bool(is_steady), _sign_of_correlation(values, is_adverse, beyond_chance)

    def direction_at(self, position: int, own: float) -> int:
        """Of a person's number, if it is beyond most favoured rows', and their median is better."""
        usual = self.reference.favoured[:, position]
        if np.isnan(own) or not len(usual := usual[~np.isnan(usual)]):
            return 0
        median = np.quantile(usual, 0.5, method="lower")
        if self.are_no_worse([position], np.array([[median], [own]]))[1]:
            return 0
        return int(np.mean(usual < own) > 0.5) - int(np.mean(usual > own) > 0.5)


def _sign_of_correlation(values: np.ndarray, leanings: np.ndarray, least: float) -> int:
    if np.ptp(values) == 0 or np.ptp(leanings) <= _NEGLIGIBLE:
        return 0
    correlation = np.corrcoef(values / np.abs(values).max(), leanings)[0, 1]
    return int(np.sign(correlation)) if abs(correlation) >= least else 0
