"""Hashes of rows, columns and tables, used to make results independent of input order."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256

import msgspec
import numpy as np

from ruletree.columns.rows import Rows

_BLOCK_CELLS = 32_768
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
"""The usual multiplier of multiplicative hashing: 2**64 over the golden ratio."""


def _cell_hashes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Hash each value with its column. Zero gives zero, so that sparse equals dense."""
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


def _hashed_blocks(values: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the cell hashes of a dense table, for as many rows at a time as fit the cache."""
    step = max(1, _BLOCK_CELLS // max(len(columns), 1))
    for start in range(0, len(values), step):
        block = slice(start, start + step)
        yield block, _cell_hashes(values[block], columns)


def row_hashes(rows: Rows, *beside: np.ndarray, ranks: np.ndarray | None = None) -> np.ndarray:
    """Return a hash for each row, treating the arrays in `beside` as extra columns.

    If `ranks` comes from `column_ranks`, the hashes do not depend on the order of the columns.
    """
    values = rows.values
    n_columns = values.shape[1]
    columns = np.arange(n_columns) if ranks is None else ranks
    if rows.is_sparse:
        cells = _cell_hashes(values.data, columns[values.indices])
        hashes = np.diff(np.append(np.uint64(0), np.cumsum(cells))[values.indptr])
    else:
        hashes = np.empty(len(rows), np.uint64)
        for block, cells in _hashed_blocks(values, columns):
            hashes[block] = cells.sum(axis=1)
    for column, extra in enumerate(beside, n_columns):
        hashes += _cell_hashes(extra.astype(np.float64), np.array([column]))
    return hashes


def column_ranks(rows: Rows, y: np.ndarray, copies: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return each column's rank in a pseudo-random order that ignores its position.

    Each column is hashed together with the outcomes `y`, counting each row `copies` times. Tied
    columns are hashed again together with the whole rows (colour refinement), until no more ties
    break. Column names break the remaining ties.
    """
    n_distinct = 0
    hashes = _cell_hashes(y.astype(np.float64), np.ones(1))
    while True:
        digests = _column_hashes(rows, (hashes | np.uint64(1)) * copies.astype(np.uint64))
        distinct, ranks = np.unique(digests, return_inverse=True)
        if not n_distinct < len(distinct) < len(names):
            return np.argsort(np.lexsort((np.array(names), ranks)))
        n_distinct = len(distinct)
        hashes = row_hashes(rows, y, ranks=ranks)


def _column_hashes(rows: Rows, factors: np.ndarray) -> np.ndarray:
    """Sum each column's cell hashes, each times its row's factor."""
    values = rows.values
    sums = np.zeros(values.shape[1], np.uint64)
    if rows.is_sparse:
        cells = _cell_hashes(values.data, np.zeros(1)) * np.repeat(factors, np.diff(values.indptr))
        np.add.at(sums, values.indices, cells)
    else:
        for block, cells in _hashed_blocks(values, np.zeros(len(sums))):
            sums += factors[block] @ cells
    return sums


class TrainingHash(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A hash that recognises a training table in any row order, without storing any row.

    Its fields are keys of a model file.
    """

    columns: tuple[int, ...]
    """The positions of the hashed columns. The outcome is always hashed too."""
    digest: str

    @staticmethod
    def of(rows: Rows, y: np.ndarray, columns: Collection[int]) -> "TrainingHash":
        """Hash these columns of a table together with its encoded outcomes `y`."""
        positions = tuple(sorted(columns))
        hashes = _mixed(np.ones(len(y), np.uint64), y)
        for position in positions:
            hashes = _mixed(hashes, rows.column(position))
        return TrainingHash(positions, sha256(str(hashes.sum()).encode()).hexdigest()[:16])


def _mixed(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the row hashes with one more column mixed in. Saved models rely on this formula."""
    # Adding zero folds -0.0 into 0.0, and fmin gives every NaN one bit pattern.
    bits = np.fmin(values + 0.0, np.inf).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits += hashes
    bits *= _GOLDEN_RATIO
    bits ^= bits >> np.uint64(29)
    return bits
