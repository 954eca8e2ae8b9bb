"""A node's rows in the order of every column, and how that order passes to its branches."""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import allocating, any_int, inlined, inner
from ruletree.learn.trees.instances import filled, prefetch_instance
from ruletree.model.trees.routing import NONE

ENTRY = np.dtype(
    [
        ("instance", np.uint32),  # A position in the node's instances.
        ("rank", np.int32),  # Of the value in its column, or the category's code.
    ],
    align=True,
)


class SortedRows(NamedTuple):
    """`entries[starts[i]:starts[i + 1]]` lists the instances in the order of `columns[i]`.

    Missing values are not listed, and nor are the zeros of a sparse matrix, whose rank is 0.
    """

    instances: np.ndarray  # Of INSTANCE.
    entries: np.ndarray  # Of ENTRY.
    columns: np.ndarray
    starts: np.ndarray


@inlined
def write_entry(entries: np.ndarray, position: np.uint64, instance: int, rank: int) -> None:
    entries[position]["instance"] = instance
    entries[position]["rank"] = rank


@inner
def _pass_to_ends(
    listed: np.ndarray,
    destinations: np.ndarray,
    growing: np.ndarray,
    source: np.ndarray,
    others: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Append one column's entries to the first and the last growing branch. Most have two."""
    last_slot = len(growing) - 1
    first = growing[0]
    last = growing[last_slot]
    has_last = np.uint64(last_slot > 0)
    first_end = np.uint64(ends[0])
    last_end = np.uint64(ends[last_slot]) * has_last
    for position in range(len(listed)):
        prefetch_instance(destinations, listed, position)
        entry = listed[np.uint64(position)]
        destination = destinations[entry["instance"]]
        branch = destination["branch"]
        instance = destination["instance"]
        rank = entry["rank"]
        # The CPU cannot guess the branch, so write to both, and move on only where it belongs.
        write_entry(source, first_end, instance, rank)
        write_entry(others, last_end, instance, rank)
        first_end += np.uint64((branch == first) | (branch == NONE))
        last_end += np.uint64((branch == last) | (branch == NONE)) & has_last
    ends[last_slot] = last_end
    ends[0] = first_end


@inner
def _pass_to_middle(
    listed: np.ndarray,
    destinations: np.ndarray,
    slot_of: np.ndarray,
    others: np.ndarray,
    ends: np.ndarray,
) -> None:
    """The same for the growing branches between those two."""
    for position in range(len(listed)):
        destination = destinations[listed[position]["instance"]]
        is_shared = destination["branch"] == NONE
        own = slot_of[destination["branch"]]
        low = 1 if is_shared else max(own, 1)
        high = len(ends) - 1 if is_shared else min(own + 1, len(ends) - 1)
        for slot in range(low, high):
            write_entry(
                others, np.uint64(ends[slot]), destination["instance"], listed[position]["rank"]
            )
            ends[slot] += 1


@allocating
def partition(
    parent: SortedRows,
    divided: np.ndarray,
    instance_starts: np.ndarray,
    destinations: np.ndarray,
    growing: np.ndarray,
    unlisted_can_split: bool,
) -> list[SortedRows]:
    """The sorted rows of each branch in `growing`, whose first is the largest.

    The middle three arguments come from `divide`. One stable pass over each column keeps its order:
    if a column lists c a d b, and a and b go left, the left branch lists a b and the right one c d.
    The largest branch overwrites the parent's entries, and the rest share a new array. A column
    that has become constant in a branch is left out there.
    """
    source = parent.entries
    n_columns = len(parent.columns)
    n_growing = len(growing)

    # A slot is a position in `growing`. Its entries so far run from firsts[slot] to ends[slot].
    slot_of = filled(len(instance_starts) - 1, any_int(NONE))
    firsts = filled(n_growing, any_int(0))
    ends = filled(n_growing, any_int(0))
    size = 0
    for slot, branch in enumerate(growing):
        slot_of[branch] = slot
        if slot > 0:
            firsts[slot] = ends[slot] = size
            n_instances = instance_starts[branch + 1] - instance_starts[branch]
            size += min(len(source), n_instances * n_columns)
    others = np.empty(size + 1, ENTRY)
    columns = np.empty((n_growing, n_columns), np.int64)
    starts = np.empty((n_growing, n_columns + 1), np.int64)
    for slot in range(n_growing):
        starts[slot, 0] = 0
    n_kept = filled(n_growing, any_int(0))

    for index in range(n_columns):
        listed = source[parent.starts[index] : parent.starts[index + 1]]
        if n_growing > 2:  # First, since the largest branch overwrites what is listed.
            _pass_to_middle(listed, destinations, slot_of, others, ends)
        _pass_to_ends(listed, destinations, growing, source, others, ends)

        for slot, branch in enumerate(growing):
            start = firsts[slot] + starts[slot, n_kept[slot]]
            end = ends[slot]
            if start == end:
                continue
            if slot == 0:
                varies = source[start]["rank"] != source[end - 1]["rank"]
            else:
                varies = others[start]["rank"] != others[end - 1]["rank"]
            n_instances = instance_starts[branch + 1] - instance_starts[branch]
            if varies or (unlisted_can_split and end - start < n_instances):
                columns[slot, n_kept[slot]] = parent.columns[index]
                n_kept[slot] += 1
                starts[slot, n_kept[slot]] = end - firsts[slot]
            else:
                ends[slot] = start

    branches = []
    for slot, branch in enumerate(growing):
        entries = source if slot == 0 else others
        branches.append(
            SortedRows(
                divided[instance_starts[branch] : instance_starts[branch + 1]],
                entries[firsts[slot] : ends[slot]],
                columns[slot][: n_kept[slot]],
                starts[slot][: n_kept[slot] + 1],
            )
        )
    return branches
