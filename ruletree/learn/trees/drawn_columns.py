"""Sorting a column only at the nodes that draw it.

A forest tries a few columns at each node. Sorting those by their ranks costs less than passing the
order of every column down to every branch, as `partition` does. The trees come out the same.
"""

from typing import Any, NamedTuple

import numpy as np

from ruletree._base.compiled import allocating, inner
from ruletree.learn.trees.partition import ENTRY, SortedRows, write_entry
from ruletree.model.trees.routing import NONE

_LANES = 8  # Rows of ranks are padded to what the CPU compares at once.
_MIN_DIGIT_BITS = 4
_MAX_DIGIT_BITS = 11  # So that the counts stay in the CPU's nearest cache.


class RankTable(NamedTuple):
    """The ranks that all threads share, and one thread's scratch arrays."""

    ranks: np.ndarray  # By row and column, as in ENTRY, or NONE for a missing value.
    entries: np.ndarray  # Of ENTRY, twice as many as there are instances.
    counts: np.ndarray

    @staticmethod
    def of(ranks: np.ndarray, n_instances: int) -> "RankTable":
        counts = np.empty(1 << _MAX_DIGIT_BITS, np.uint32)
        return RankTable(ranks, np.empty(2 * n_instances, ENTRY), counts)


def rank_matrix(whole: SortedRows, shape: tuple[int, int]) -> np.ndarray:
    """For `RankTable`, from the sorted rows of a dense table of this shape."""
    n_rows, n_columns = shape
    ranks = np.full((n_rows, n_columns + -n_columns % _LANES), NONE, np.int32)
    for index, column in enumerate(whole.columns):
        listed = whole.entries[whole.starts[index] : whole.starts[index + 1]]
        ranks[whole.instances["row"][listed["instance"]], column] = listed["rank"]
    return ranks


def unsorted_rows(instances: np.ndarray, columns: np.ndarray) -> SortedRows:
    """The rows at a root, whose columns have no entries until they are drawn."""
    return SortedRows(instances, np.empty(0, ENTRY), columns, np.empty(0, np.int64))


@inner
def sort_column(instances: np.ndarray, column: int, table: RankTable) -> int:
    """Put the column's entries in order at the start of `table.entries`, and count them."""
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
        write_entry(entries, n_lowest, index, rank)
        write_entry(spare, n_others, index, rank)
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
    """Each pass sorts stably by one digit of the rank, from the lowest. `listed` is used up.

    With two bits to a digit, the ranks 6 1 4 become 4 1 6 and then 1 4 6.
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


@allocating
def unsorted_branches(
    parent: SortedRows,
    divided: np.ndarray,
    instance_starts: np.ndarray,
    growing: np.ndarray,
    ranks: np.ndarray,
) -> list[SortedRows]:
    """What `partition` gives, but without entries. A missing value counts as one more value."""
    n_columns = ranks.shape[1]
    differences = np.empty(n_columns, np.int32)
    branches = []
    for branch in growing:
        instances = divided[instance_starts[branch] : instance_starts[branch + 1]]
        first = ranks[instances[0]["row"]]
        for column in range(n_columns):
            differences[column] = 0
        for index in range(len(instances)):
            row = ranks[np.uint32(instances[index]["row"])]
            for column in range(n_columns):
                differences[column] |= row[column] ^ first[column]
        columns = np.empty(len(parent.columns), np.int64)
        n_kept = 0
        for column in parent.columns:
            columns[n_kept] = column
            n_kept += differences[column] != 0
        branches.append(SortedRows(instances, parent.entries, columns[:n_kept], parent.starts))
    return branches
