"""Sorting a node's rows by each column, for the split search.

A tree sorts every column once, at its root, and `partition` passes that order down. A forest tries
few columns at each node, so it is quicker to sort just those there, by their ranks. Both ways give
the same trees.
"""

from typing import Any, NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree._base.threads import thread_map
from ruletree.data.training import LabelledRows
from ruletree.model.trees.routing import NONE

INSTANCE = np.dtype(
    [
        ("row", np.int32),
        ("label", np.int32),  # The class code, or 0 in regression.
        ("weight", np.float64),  # What is left of the row's weight after sharing.
        ("amount", np.float64),  # The weight; in regression, times the standardised outcome.
    ],
    align=True,
)
"""An *instance*: a training row with its weight, a fraction if shared out for a missing value."""

ENTRY = np.dtype([("instance", np.uint32), ("rank", np.int32)], align=True)
"""An *entry* of a sorted column: an instance's index, and its value's rank or category code."""

_MIN_ROWS_FOR_THREADS = 10_000
_LANES = 8  # Rows of ranks are padded to what the CPU compares at once.
_MIN_DIGIT_BITS = 4
_MAX_DIGIT_BITS = 11  # So that the counts of a radix sort stay in the CPU's nearest cache.


class SortedRows(NamedTuple):
    """A node's weighted rows. `entries[starts[i]:starts[i + 1]]` orders them by `columns[i]`.

    Missing values are not listed, and nor are the zeros of a sparse matrix, whose rank is 0.
    """

    instances: np.ndarray
    entries: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


def presort(
    training: LabelledRows, n_threads: int = 1, columns: np.ndarray | None = None
) -> SortedRows:
    """Sort the training rows by each of `columns` (default: all). Earlier ones win tied splits."""
    if columns is None:
        columns = np.arange(len(training.schema.columns))
    rows = training.order[training.costs[training.order] > 0]
    instances = np.zeros(len(rows), INSTANCE)
    instances["row"] = rows
    instances["label"] = training.target.strata(training.y[rows])
    instances["weight"] = instances["amount"] = training.costs[rows]
    if training.rows.is_sparse:
        return _without_empty_columns(instances, columns, *_sort_sparse(training, rows, columns))
    entries, counts = _sort_dense(training, rows, columns, n_threads)
    return _without_empty_columns(instances, columns, entries, counts)


def _without_empty_columns(
    instances: np.ndarray, columns: np.ndarray, entries: np.ndarray, counts: np.ndarray
) -> SortedRows:
    starts = np.append(0, np.cumsum(counts[counts > 0], dtype=np.int64))
    return SortedRows(instances, entries[: starts[-1]], columns[counts > 0], starts)


def _sort_dense(
    training: LabelledRows, rows: np.ndarray, columns: np.ndarray, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a dense table's sorted columns end to end (as ENTRY), and the length of each."""
    counts = np.full(len(columns), len(rows))
    is_missing = np.isnan(training.rows.values)
    if is_missing.any():
        counts -= is_missing[rows].sum(axis=0)[columns]
    ends = np.cumsum(counts)
    entries = np.empty(counts.sum(), ENTRY)
    # Columns are read in the table's order, since picking their rows would miss the cache.
    is_used = np.zeros(len(training), bool)
    is_used[rows] = True
    origins = (np.cumsum(is_used) - 1)[rows]
    positions = np.empty(len(rows), np.int64)
    positions[origins] = np.arange(len(rows))

    def fill_entries(index: int) -> None:
        values = np.array(training.rows.column(columns[index]), order="C")
        if len(rows) < len(values):
            values = values[is_used]
        listed = entries[ends[index] - counts[index] : ends[index]]
        if len(listed) < len(values):
            values[np.isnan(values)] = np.inf
        order, is_new = _sort_values(values, positions, origins)
        listed["instance"] = order[: len(listed)]
        listed["rank"] = np.cumsum(is_new[: len(listed)], dtype=np.int32)
        if training.schema.columns[columns[index]].is_categorical:
            codes = values[origins[order[np.append(0, np.flatnonzero(is_new[: len(listed)]))]]]
            listed["rank"] = codes[listed["rank"]]

    is_large = len(rows) > _MIN_ROWS_FOR_THREADS
    thread_map(fill_entries, np.flatnonzero(counts).tolist(), n_threads if is_large else 1)
    return entries, counts


def _sort_values(
    values: np.ndarray, positions: np.ndarray, origins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `positions` sorted by value, and a mask of where the sorted value increases.

    `origins` leads back from a position to its value. An argsort would look each value up at every
    comparison, so its leading bits are sorted together with its position, as one integer.
    """
    n_bits = len(values).bit_length()
    keys = (values + 0.0).view(np.int64)  # Adding zero makes -0 into 0.
    keys ^= (keys >> 63) & np.iinfo(np.int64).max  # Now negative ones are in order too.
    is_exact = not np.any(values.view(np.int64) & ((1 << n_bits) - 1))
    keys &= -1 << n_bits
    keys |= positions
    keys.sort()
    order = keys & ((1 << n_bits) - 1)
    keys >>= n_bits
    is_new = np.append(False, keys[1:] != keys[:-1])
    if is_exact:
        return order, is_new
    # Neighbours with the same leading bits may still differ, and be out of order.
    is_tied = np.append(False, ~is_new[1:])
    (tied,) = np.nonzero(is_tied | np.append(is_tied[1:], False))
    exact = values[origins[order[tied]]]
    mended = np.argsort(exact, kind="stable")  # A stable sort is quick on nearly sorted values.
    order[tied] = order[tied[mended]]
    exact = exact[mended]
    is_new[tied[1:]] |= exact[1:] != exact[:-1]
    return order, is_new


def _sort_sparse(
    training: LabelledRows, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a sparse table's sorted columns end to end (as ENTRY), and the length of each."""
    matrix = training.rows.values[rows].tocsc()[:, columns]
    counts = np.diff(matrix.indptr)
    distinct, ranks = np.unique(np.append(matrix.data, 0.0), return_inverse=True)
    ranks = ranks[:-1] - np.searchsorted(distinct, 0.0)  # So that zero has rank 0.
    order = np.lexsort((ranks, np.repeat(np.arange(len(counts)), counts)))
    entries = np.empty(len(order), ENTRY)
    entries["instance"] = matrix.indices[order]
    entries["rank"] = ranks[order]
    return entries, counts


def reweighted(whole: SortedRows, factors: np.ndarray) -> SortedRows:
    """Copy the rows with each instance's weight times its factor. A factor of 0 leaves it out."""
    stays = factors > 0
    positions = np.where(stays, np.cumsum(stays) - 1, NONE)
    entries = np.empty(len(whole.entries) + 1, ENTRY)
    starts = np.zeros(len(whole.starts), np.int64)
    _keep_entries(whole.entries, whole.starts, positions, entries, starts)
    instances = reweighted_instances(whole.instances, factors)
    return _without_empty_columns(instances, whole.columns, entries, np.diff(starts))


def reweighted_instances(instances: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Copy the instances whose factor is not 0, with their weights times that factor."""
    staying = np.flatnonzero(factors > 0)
    instances = instances.take(staying)
    instances["weight"] *= factors[staying]
    instances["amount"] = instances["weight"]
    return instances


@compiled
def _keep_entries(
    listed: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    kept: np.ndarray,
    kept_starts: np.ndarray,
) -> None:
    """Copy the sorted columns to `kept`, renumbering rows by `positions` and dropping NONE ones."""
    end = np.uint64(0)
    for index in range(len(starts) - 1):
        for at in range(starts[index], starts[index + 1]):
            entry = listed[np.uint64(at)]
            position = positions[entry["instance"]]
            # Every entry is written, and the next overwrites one that goes. An `if` is slower.
            kept[end]["instance"] = position
            kept[end]["rank"] = entry["rank"]
            end += np.uint64(position != NONE)
        kept_starts[index + 1] = end


class RankTable(NamedTuple):
    """The arrays for `sort_at_node`: the ranks of all values, and one thread's scratch space."""

    ranks: np.ndarray  # By row and column, as in ENTRY, or NONE for a missing value.
    entries: np.ndarray  # Twice as many as there are instances.
    counts: np.ndarray

    @staticmethod
    def of(ranks: np.ndarray, n_instances: int) -> "RankTable":
        counts = np.empty(1 << _MAX_DIGIT_BITS, np.uint32)
        return RankTable(ranks, np.empty(2 * n_instances, ENTRY), counts)


def rank_matrix(whole: SortedRows, shape: tuple[int, int]) -> np.ndarray:
    """Return a matrix of each value's rank in its column (or category code), NONE if missing.

    `shape` is that of the dense table. The columns are padded to a multiple of `_LANES`.
    """
    n_rows, n_columns = shape
    ranks = np.full((n_rows, n_columns + -n_columns % _LANES), NONE, np.int32)
    for index, column in enumerate(whole.columns):
        listed = whole.entries[whole.starts[index] : whole.starts[index + 1]]
        ranks[whole.instances["row"][listed["instance"]], column] = listed["rank"]
    return ranks


@inner
def sort_at_node(instances: np.ndarray, column: int, table: RankTable) -> int:
    """Sort a node's non-missing rows by a column into `table.entries`, and return their number."""
    entries = table.entries
    spare = entries[len(instances) :]
    lowest: Any = 2**31
    for index in range(len(instances)):
        rank = table.ranks[np.uint32(instances[index]["row"]), np.uint64(column)]
        spare[index]["rank"] = rank
        lowest = min(lowest, np.int64(np.uint32(rank)))  # Without its sign, NONE is the highest.
    # The lowest value is often the commonest, as 0 is, and needs no sorting. Every entry is
    # written to both lists, and the next overwrites it where it does not belong.
    n_lowest = n_others = np.uint64(0)
    low: Any = 2**31
    high = 0
    for index in range(len(instances)):
        rank = spare[index]["rank"]
        entries[n_lowest]["instance"] = spare[n_others]["instance"] = index
        entries[n_lowest]["rank"] = spare[n_others]["rank"] = rank
        n_lowest += np.uint64(rank == lowest)
        n_others += np.uint64(rank > lowest)
        low = min(low, np.int64(np.uint32(rank - lowest - 1)) + lowest + 1)
        high = max(high, rank)
    size: Any = np.int64(n_lowest + n_others)
    _radix_sort(spare[:n_others], entries[n_lowest:size], table.counts, low, high)
    return size


@inner
def _radix_sort(
    listed: np.ndarray, result: np.ndarray, counts: np.ndarray, low: int, high: int
) -> None:
    """Sort `listed`, with ranks from `low` to `high`, into `result`. `listed` is overwritten.

    Each pass sorts stably by one digit of the rank, from the lowest. With two bits to a digit, the
    ranks 6 1 4 become 4 1 6 and then 1 4 6.
    """
    rank_bits = 0
    while max(high - low, 0) >> rank_bits:
        rank_bits += 1
    digit_bits = _MIN_DIGIT_BITS  # About as many buckets as entries.
    while digit_bits < _MAX_DIGIT_BITS and len(listed) >> (digit_bits - 1):
        digit_bits += 1
    n_passes = (rank_bits + digit_bits - 1) // digit_bits
    for done in range(n_passes):
        digit_bits = (rank_bits + n_passes - 1) // n_passes
        source = result if done % 2 else listed
        target = listed if done % 2 else result
        _sort_by_digit(source, target, counts[: 1 << digit_bits], low, done * digit_bits)
    for index in range(0 if n_passes % 2 else len(listed)):
        result[index] = listed[index]


@inner
def _sort_by_digit(
    listed: np.ndarray, result: np.ndarray, counts: np.ndarray, low: int, shift: int
) -> None:
    mask = len(counts) - 1
    for digit in range(len(counts)):
        counts[digit] = 0
    for index in range(len(listed)):
        counts[np.uint64(((listed[index]["rank"] - low) >> shift) & mask)] += 1
    n_before = 0
    for digit in range(len(counts)):
        count = counts[digit]
        counts[digit] = n_before
        n_before += count
    for index in range(len(listed)):
        bucket = np.uint64(((listed[index]["rank"] - low) >> shift) & mask)
        result[counts[bucket]] = listed[index]
        counts[bucket] += 1
