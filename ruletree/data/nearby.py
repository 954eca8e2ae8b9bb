"""Made-up rows near the real ones, for asking a model what it would say there."""

from typing import Any

import numpy as np
from scipy import sparse

_SWAPPED_SHARE = 0.4


def nearby_rows(
    values: Any,
    weights: np.ndarray,
    groups: np.ndarray,
    n_rows: int,
    random: np.random.Generator,
) -> Any:
    """Real rows in turn, each with some of its values taken from one other row of its group."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups, weights)
    ends = np.cumsum(weights[order])

    def rows_at(places: np.ndarray) -> np.ndarray:
        return order[np.searchsorted(ends[:-1], places, side="right")]

    own = rows_at((np.arange(n_rows) + random.random()) / n_rows * ends[-1])
    donors = rows_at(np.cumsum(sizes)[groups[own]] - random.random(n_rows) * sizes[groups[own]])
    swapped = random.random((n_rows, values.shape[1])) < _SWAPPED_SHARE
    if sparse.issparse(values):
        return sparse.csr_array(values[donors] * swapped + values[own] * ~swapped).sorted_indices()
    return np.where(swapped, values[donors], values[own])
