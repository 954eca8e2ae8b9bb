"""The instances at a node, and how a split divides them.

An instance is a training row, or the part of one that is left after tests on its missing values
have shared it among branches.
"""

import numpy as np

from ruletree._base.compiled import allocating, any_int, inlined, inner
from ruletree._base.prefetching import AHEAD, prefetch
from ruletree.columns.rows import Cells, cell
from ruletree.learn.trees.tallies import clear
from ruletree.model.trees.routing import NONE, branch_taken

INSTANCE = np.dtype(
    [
        ("row", np.int32),
        ("label", np.int32),  # The class code, or 0 for a numeric target.
        ("weight", np.float64),  # What is left of the row's weight after sharing.
        ("amount", np.float64),  # The weight, or that times the target standardised in the node.
    ],
    align=True,
)
DESTINATION = np.dtype([("branch", np.int32), ("instance", np.int32)], align=True)
"""Where a split sends an instance: its branch, and its position among that branch's instances."""


@inlined
def add_instance(tally: np.ndarray, instance: np.void) -> None:
    tally[np.uint32(instance["label"])] += instance["amount"]
    tally[len(tally) - 1] += instance["weight"]


@inlined
def prefetch_instance(instances: np.ndarray, entries: np.ndarray, position: int) -> None:
    """A sorted column visits its instances in no order, so in a large node each is a cache miss."""
    if position + AHEAD < len(entries):
        prefetch(instances, entries[np.uint64(position + AHEAD)]["instance"])


@inlined
def _prefetch_cell(cells: Cells, row: int, column: int) -> None:
    """Tell the CPU that this value of a dense matrix will soon be read."""
    prefetch(cells.data, row * cells.row_step + column * cells.column_step)


@inner
def add_entries(tally: np.ndarray, entries: np.ndarray, instances: np.ndarray) -> None:
    """Add the instances that the entries of a sorted column point to."""
    if len(tally) != 3:
        for index in range(len(entries)):
            add_instance(tally, instances[entries[index]["instance"]])
        return
    # Two classes are summed in registers. The label is a factor, as the CPU cannot guess an `if`.
    first = tally[0]
    second = tally[1]
    weight = tally[2]
    for index in range(len(entries)):
        instance = instances[entries[index]["instance"]]
        first += instance["weight"] * (1 - instance["label"])
        second += instance["weight"] * instance["label"]
        weight += instance["weight"]
    tally[0] = first
    tally[1] = second
    tally[2] = weight


@inner
def count_classes(instances: np.ndarray, counts: np.ndarray) -> float:
    """Add the instances to `counts`, and return their weight."""
    weight = 0.0
    for index in range(len(instances)):
        counts[instances[index]["label"]] += instances[index]["weight"]
        weight += instances[index]["weight"]
    return weight


@inner
def standardise(instances: np.ndarray, y: np.ndarray, moments: np.ndarray) -> float:
    """Set the instances' amounts, store the target's mean and variance, and return the weight."""
    if len(instances) == 0:
        return 0.0
    # Measured from one of the values, equal values give a variance of exactly zero.
    origin = y[instances[0]["row"]]
    weight = offset = squares = 0.0
    for instance in instances:
        weight += instance["weight"]
        offset += instance["weight"] * (y[instance["row"]] - origin)
    offset /= weight
    for instance in instances:
        squares += instance["weight"] * (y[instance["row"]] - origin - offset) ** 2
    moments[0] = origin + offset
    moments[1] = squares / weight
    scale = np.sqrt(weight / squares) if squares > 0 else 0.0
    for instance in instances:
        instance["amount"] = instance["weight"] * (y[instance["row"]] - origin - offset) * scale
    return weight


@allocating
def filled(size: int, value: int) -> np.ndarray:
    """As `np.full` of integers, which takes several times as long to compile."""
    result = np.empty(size, np.int64)
    for index in range(size):
        result[index] = value
    return result


@allocating
def divide(
    instances: np.ndarray, node: np.void, routes: np.ndarray, cells: Cells
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The instances of all branches in one array, where each branch starts, and where each went.

    One that is shared among the branches has NONE for its branch. Those come first in every branch
    that has instances of its own, so each has the same position in all of them. If a and c go
    left, d goes right and b is shared, the result is [⅔b, a, c, ⅓b, d] with starts [0, 3, 5].
    """
    n_branches = any_int(node["n_children"])
    destinations = np.empty(len(instances), DESTINATION)
    starts = filled(n_branches + 1, any_int(0))
    weights = np.empty(n_branches)
    clear(weights)
    n_shared = 0
    known_weight = 0.0
    for index in range(len(instances)):
        if index + AHEAD < len(instances):
            _prefetch_cell(cells, instances[index + AHEAD]["row"], node["column"])
        branch = branch_taken(node, routes, cell(cells, instances[index]["row"], node["column"]))
        destinations[index]["branch"] = branch
        if branch == NONE:
            destinations[index]["instance"] = n_shared
            n_shared += 1
        else:
            destinations[index]["instance"] = starts[branch + 1]
            starts[branch + 1] += 1
            weights[branch] += instances[index]["weight"]
            known_weight += instances[index]["weight"]
    for branch in range(n_branches):
        starts[branch + 1] += starts[branch] + (n_shared if weights[branch] > 0 else 0)

    divided = np.empty(starts[n_branches], INSTANCE)
    for index in range(len(instances)):
        destination = destinations[index]
        if destination["branch"] != NONE:
            destination["instance"] += n_shared
            divided[starts[destination["branch"]] + destination["instance"]] = instances[index]
            continue
        for branch in range(n_branches):
            if weights[branch] > 0:
                position = starts[branch] + destination["instance"]
                divided[position] = instances[index]
                divided[position]["weight"] *= weights[branch] / known_weight
                divided[position]["amount"] *= weights[branch] / known_weight
    return divided, starts, destinations
