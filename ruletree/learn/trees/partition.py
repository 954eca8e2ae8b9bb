"""Dividing a node's weighted rows (instances) among its branches, keeping every column sorted."""

import numpy as np

from ruletree._base.compiled import AHEAD, allocating, any_int, inner, prefetch
from ruletree.columns.rows import Cells, cell
from ruletree.learn.trees.sorting import ENTRY, INSTANCE, SortedRows
from ruletree.model.trees.routing import NONE, branch_taken

DESTINATION = np.dtype([("branch", np.int32), ("instance", np.int32)], align=True)
"""Where a split sends an instance: its branch, and its position among that branch's instances."""

BRANCH = np.dtype(
    [
        ("start", np.int64),  # Its instances are divided[start:end].
        ("end", np.int64),
        ("weight", np.float64),  # Of the instances that take only this branch.
        ("slot", np.int64),  # Its position among the branches that grow on, or NONE.
    ]
)
"""One branch of a node whose instances have been divided."""

SLOT = np.dtype(
    [
        ("branch", np.int64),
        ("first", np.int64),  # Its entries so far run from `first` to `end`.
        ("end", np.int64),
        ("n_columns", np.int64),  # The columns that it has kept so far.
    ]
)
"""A branch that may split again, while `partition` fills its columns. The largest has slot 0."""


@allocating
def divide(
    instances: np.ndarray, node: np.void, routes: np.ndarray, cells: Cells
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split a node's rows. Return them by branch, each BRANCH, and each row's DESTINATION.

    An instance with a missing value may be shared among the branches, by their weights, as in C4.5.
    Its branch is then NONE. Shared ones come first in every branch that has instances of its own,
    so each has the same position in all of them. If a and c go left, d goes right and b is shared,
    the result is [⅔b, a, c, ⅓b, d].
    """
    branches = np.empty(any_int(node["n_children"]), BRANCH)
    destinations = np.empty(len(instances), DESTINATION)
    size = _find_destinations(instances, node, routes, cells, branches, destinations)
    divided = np.empty(size, INSTANCE)
    _move_instances(instances, branches, destinations, divided)
    return divided, branches, destinations


@inner
def _find_destinations(
    instances: np.ndarray,
    node: np.void,
    routes: np.ndarray,
    cells: Cells,
    branches: np.ndarray,
    destinations: np.ndarray,
) -> int:
    """Fill in `branches` and the branch of each row. Return the total size of all the branches."""
    for taken in range(len(branches)):
        branches[taken]["weight"] = branches[taken]["end"] = 0
    column = any_int(node["column"])
    column_address = any_int(cells.data.ctypes.data) + 8 * column * cells.column_step
    n_shared = 0
    for index in range(len(instances)):
        if index + AHEAD < len(instances):
            prefetch(column_address + 8 * cells.row_step * instances[index + AHEAD]["row"])
        taken = branch_taken(node, routes, cell(cells, any_int(instances[index]["row"]), column))
        destinations[index]["branch"] = taken
        if taken == NONE:
            n_shared += 1
        else:
            branches[taken]["end"] += 1
            branches[taken]["weight"] += instances[index]["weight"]
    size = 0
    for taken in range(len(branches)):
        branch = branches[taken]
        n_own = branch["end"]
        branch["start"], branch["slot"] = size, NONE
        branch["end"] = size + (n_shared if branch["weight"] > 0 else 0)  # Its own follow these.
        size = branch["end"] + n_own
    return size


@inner
def _move_instances(
    instances: np.ndarray, branches: np.ndarray, destinations: np.ndarray, divided: np.ndarray
) -> None:
    """Copy each row to its branch in `divided`, and record its position in `destinations`."""
    known_weight = 0.0
    n_shared = 0
    for index in range(len(instances)):
        if destinations[index]["branch"] != NONE:
            branch = branches[np.uint32(destinations[index]["branch"])]
            destinations[index]["instance"] = branch["end"] - branch["start"]
            divided[np.uint64(branch["end"])] = instances[index]
            branch["end"] += 1
            known_weight += instances[index]["weight"]
        else:
            destinations[index]["instance"] = n_shared
            n_shared += 1
    for index in range(len(instances) if n_shared else 0):
        for taken in range(len(branches) if destinations[index]["branch"] == NONE else 0):
            if branches[taken]["weight"] > 0:
                position = branches[taken]["start"] + destinations[index]["instance"]
                divided[position] = instances[index]
                divided[position]["weight"] *= branches[taken]["weight"] / known_weight
                divided[position]["amount"] *= branches[taken]["weight"] / known_weight


@allocating
def partition(
    parent: SortedRows,
    divided: np.ndarray,
    branches: np.ndarray,
    destinations: np.ndarray,
    slots: np.ndarray,
    unlisted_can_split: bool,
) -> list[SortedRows]:
    """Return the `SortedRows` of each branch in `slots`, from the results of `divide`.

    No branch has to sort again, since one stable pass over each column keeps its order: if a column
    lists c a d b, and a and b go left, the left branch lists a b and the right one c d. The largest
    branch overwrites the parent's entries, which is safe as it never writes ahead of the pass. The
    others share a new array. A column that has become constant in a branch is left out there.
    """
    source = parent.entries
    n_columns = len(parent.columns)
    # For each slot, its columns and then their starts.
    kept = np.empty((2 * len(slots), n_columns + 1), np.int64)
    size = 0
    for at in range(len(slots)):
        slot = slots[at]
        slot["first"] = slot["end"] = size
        slot["n_columns"] = kept[2 * at + 1, 0] = 0
        branch = branches[slot["branch"]]
        branch["slot"] = at
        if at > 0:
            most = (branch["end"] - branch["start"]) * n_columns
            size += most if most < len(source) else len(source)
    others = np.empty(size + 1, ENTRY)
    _pass_columns_on(parent, branches, destinations, slots, others, kept, unlisted_can_split)

    parts = []
    for at in range(len(slots)):
        slot = slots[at]
        instances = divided[branches[slot["branch"]]["start"] : branches[slot["branch"]]["end"]]
        entries = (others if at else source)[slot["first"] : slot["end"]]
        columns = kept[2 * at, : slot["n_columns"]]
        parts.append(SortedRows(instances, entries, columns, kept[2 * at + 1]))
    return parts


@inner
def _pass_columns_on(
    parent: SortedRows,
    branches: np.ndarray,
    destinations: np.ndarray,
    slots: np.ndarray,
    others: np.ndarray,
    kept: np.ndarray,
    unlisted_can_split: bool,
) -> None:
    """Deal each sorted column out to the branches. List in `kept` those that can still split."""
    source = parent.entries
    last = len(slots) - 1
    first_branch, last_branch = slots[0]["branch"], slots[last]["branch"]
    has_last = np.uint64(last > 0)
    for index in range(len(parent.columns)):
        listed = source[parent.starts[index] : parent.starts[index + 1]]
        # Any slots between the first and the last come first, as slot 0 overwrites what is listed.
        for position in range(len(listed) if last > 1 else 0):
            destination = destinations[listed[position]["instance"]]
            is_shared = destination["branch"] == NONE
            own = branches[destination["branch"]]["slot"]
            for at in range(1 if is_shared else own, last if is_shared else own + 1):
                if 0 < at < last:
                    entry = others[np.uint64(slots[at]["end"])]
                    entry["instance"] = destination["instance"]
                    entry["rank"] = listed[position]["rank"]
                    slots[at]["end"] += 1

        first_end = np.uint64(slots[0]["end"])
        last_end = np.uint64(slots[last]["end"]) * has_last
        for position in range(len(listed)):
            if position + AHEAD < len(listed):
                ahead = listed[np.uint64(position + AHEAD)]["instance"]
                prefetch(destinations.ctypes.data + destinations.itemsize * ahead)
            entry = listed[np.uint64(position)]
            destination = destinations[entry["instance"]]
            taken, instance, rank = destination["branch"], destination["instance"], entry["rank"]
            # The CPU cannot guess the branch, so write to both, and move on only where it belongs.
            source[first_end]["instance"] = others[last_end]["instance"] = instance
            source[first_end]["rank"] = others[last_end]["rank"] = rank
            first_end += np.uint64((taken == first_branch) | (taken == NONE))
            last_end += np.uint64((taken == last_branch) | (taken == NONE)) & has_last
        slots[last]["end"] = last_end
        slots[0]["end"] = first_end

        for at in range(len(slots)):
            slot = slots[at]
            entries = others if at else source
            start, end = slot["first"] + kept[2 * at + 1, slot["n_columns"]], slot["end"]
            branch = branches[slot["branch"]]
            has_unlisted = unlisted_can_split and end - start < branch["end"] - branch["start"]
            if start < end and (has_unlisted or entries[start]["rank"] != entries[end - 1]["rank"]):
                kept[2 * at, slot["n_columns"]] = parent.columns[index]
                slot["n_columns"] += 1
                kept[2 * at + 1, slot["n_columns"]] = end - slot["first"]
            else:
                slot["end"] = start


@allocating
def partition_unsorted(
    parent: SortedRows,
    divided: np.ndarray,
    branches: np.ndarray,
    slots: np.ndarray,
    ranks: np.ndarray,
) -> list[SortedRows]:
    """Return the rows of each branch in `slots`, unsorted, for a tree that uses `sort_at_node`.

    A column that has become constant is left out. A missing value counts as one more value.
    """
    n_columns = ranks.shape[1]
    differences = np.empty(n_columns, np.int32)
    parts = []
    for slot in slots:
        instances = divided[branches[slot["branch"]]["start"] : branches[slot["branch"]]["end"]]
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
        parts.append(SortedRows(instances, parent.entries, columns[:n_kept], parent.starts))
    return parts
