"""Sorting each column once, before a tree is grown."""

import numpy as np

from ruletree._base.compiled import compiled
from ruletree._base.threads import thread_map
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.instances import INSTANCE
from ruletree.learn.trees.partition import ENTRY, SortedRows
from ruletree.model.trees.routing import NONE

_MIN_ROWS_FOR_THREADS = 10_000


def instances_of(training: LabelledRows, weights: np.ndarray) -> np.ndarray:
    """The rows that have any of these weights, in canonical order."""
    rows = training.order[weights[training.order] > 0]
    instances = np.zeros(len(rows), INSTANCE)
    instances["row"] = rows
    instances["weight"] = instances["amount"] = weights[rows]
    if training.target.classes:
        instances["label"] = training.y[rows]
    return instances


def presort(
    training: LabelledRows, n_threads: int = 1, columns: np.ndarray | None = None
) -> SortedRows:
    """The rows at the root. Of the `columns`, by default all, the first wins a tie."""
    if columns is None:
        columns = np.arange(len(training.schema.columns))
    instances = instances_of(training, training.costs)
    rows = instances["row"].astype(np.intp)
    if training.rows.is_sparse:
        return _presort_sparse(training, instances, rows, columns)
    n_known = np.full(len(columns), len(rows))
    is_missing = np.isnan(training.rows.values)
    if is_missing.any():
        n_known -= is_missing[rows].sum(axis=0)[columns]
    columns = columns[n_known > 0]
    starts = _starts(n_known[n_known > 0])
    entries = np.empty(starts[-1], ENTRY)
    # Columns are read in the table's order, since picking their rows would miss the cache.
    is_used = np.zeros(len(training), bool)
    is_used[rows] = True
    origins = (np.cumsum(is_used) - 1)[rows]
    positions = np.empty(len(rows), np.int64)
    positions[origins] = np.arange(len(rows))

    def sort_column(index: int) -> None:
        values = np.array(training.rows.column(columns[index]), order="C")
        if len(rows) < len(values):
            values = values[is_used]
        listed = entries[starts[index] : starts[index + 1]]
        if len(listed) < len(values):
            values[np.isnan(values)] = np.inf
        order, is_new = _sorted(values, positions, origins)
        listed["instance"] = order[: len(listed)]
        listed["rank"] = np.cumsum(is_new[: len(listed)], dtype=np.int32)
        if training.schema.columns[columns[index]].is_categorical:
            codes = values[origins[order[np.append(0, np.flatnonzero(is_new[: len(listed)]))]]]
            listed["rank"] = codes[listed["rank"]]

    if len(rows) <= _MIN_ROWS_FOR_THREADS:
        n_threads = 1
    thread_map(sort_column, range(len(columns)), n_threads)
    return SortedRows(instances, entries, columns, starts)


def _sorted(
    values: np.ndarray, positions: np.ndarray, origins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values' `positions` in the order of the values, and where in that a higher one starts.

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
    mended = np.argsort(exact, kind="stable")  # Which is quick where little is out of order.
    order[tied] = order[tied[mended]]
    exact = exact[mended]
    is_new[tied[1:]] |= exact[1:] != exact[:-1]
    return order, is_new


def _presort_sparse(
    training: LabelledRows, instances: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> SortedRows:
    matrix = training.rows.values[rows].tocsc()[:, columns]
    counts = np.diff(matrix.indptr)
    distinct, ranks = np.unique(np.append(matrix.data, 0.0), return_inverse=True)
    ranks = ranks[:-1] - np.searchsorted(distinct, 0.0)  # So that zero has rank 0.
    order = np.lexsort((ranks, np.repeat(np.arange(len(counts)), counts)))
    entries = np.empty(len(order), ENTRY)
    entries["instance"] = matrix.indices[order]
    entries["rank"] = ranks[order]
    return SortedRows(instances, entries, columns[counts > 0], _starts(counts[counts > 0]))


def reweighted(whole: SortedRows, factors: np.ndarray) -> SortedRows:
    """A copy in which each instance's weight is multiplied by its factor. Zero leaves it out."""
    stays = factors > 0
    instances = reweighted_instances(whole.instances, factors)
    positions = np.where(stays, np.cumsum(stays) - 1, NONE)
    entries = np.empty(len(whole.entries) + 1, ENTRY)
    starts = np.zeros(len(whole.starts), np.int64)
    _keep_entries(whole.entries, whole.starts, positions, entries, starts)
    counts = np.diff(starts)
    columns = whole.columns[counts > 0]
    return SortedRows(instances, entries[: starts[-1]], columns, _starts(counts[counts > 0]))


def reweighted_instances(instances: np.ndarray, factors: np.ndarray) -> np.ndarray:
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
    """Those whose instances have a new position."""
    end = np.uint64(0)
    for index in range(len(starts) - 1):
        for at in range(starts[index], starts[index + 1]):
            entry = listed[np.uint64(at)]
            position = positions[entry["instance"]]
            # Every entry is written, and the next overwrites one that goes. A branch is slower.
            kept[end]["instance"] = position
            kept[end]["rank"] = entry["rank"]
            end += np.uint64(position != NONE)
        kept_starts[index + 1] = end


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(counts, dtype=np.int64))
