"""An order of rows that depends on their content alone, so that results ignore the input's."""

import numpy as np

from ruletree.model.rows import Rows

_BLOCK_CELLS = 32_768
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
"""The usual multiplier of multiplicative hashing: 2**64 over the golden ratio."""


def _cell_hashes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each value in its column. Zero gives zero, so sparse equals dense."""
    # Adding zero folds -0.0 into 0.0, and NaN has many bit patterns.
    folded = values + 0.0
    folded[np.isnan(folded)] = np.inf
    bits = folded.view(np.uint64)
    odd_by_column = columns.astype(np.uint64) * np.uint64(2) + np.uint64(1)
    for factor in odd_by_column, np.uint64(1):
        bits ^= bits >> np.uint64(32)
        bits *= factor * _GOLDEN_RATIO
    bits ^= bits >> np.uint64(29)
    return bits


def row_hashes(rows: Rows, *beside: np.ndarray) -> np.ndarray:
    """A hash of each row, together with its entry in each array of `beside`."""
    values = rows.values
    n_columns = values.shape[1]
    if rows.is_sparse:
        running = np.append(np.uint64(0), np.cumsum(_cell_hashes(values.data, values.indices)))
        hashes = np.diff(running[values.indptr])
    else:
        hashes = np.empty(len(rows), np.uint64)
        step = max(1, _BLOCK_CELLS // max(n_columns, 1))
        for start in range(0, len(rows), step):
            block = slice(start, start + step)
            hashes[block] = _cell_hashes(values[block], np.arange(n_columns)).sum(axis=1)
    for column, extra in enumerate(beside, n_columns):
        hashes += _cell_hashes(extra.astype(np.float64), np.array([column]))
    return hashes


def canonical_order(hashes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows' positions, in a pseudo-random order that keeps equal rows together."""
    return np.argsort(hashes) if np.ptp(weights) == 0 else np.lexsort((weights, hashes))
