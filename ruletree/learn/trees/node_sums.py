"""Sending labelled rows down a tree, and adding them up at every node that they reach."""

import numpy as np

from ruletree._base.compiled import compiled
from ruletree.columns.rows import Cells, cell
from ruletree.data.training import LabelledRows
from ruletree.model.trees.routing import NONE, branch_taken


def sums_by_node(
    nodes: np.ndarray,
    routes: np.ndarray,
    labelled: LabelledRows,
    weights: np.ndarray,
    origin: float = 0.0,
) -> np.ndarray:
    """For each node, the weight of each class among the rows that reach it.

    For a numeric target, the weighted sums of 1, d and d², where d is y less `origin`.
    """
    rows = labelled.order[weights[labelled.order] > 0]
    if labelled.target.classes:
        slots = labelled.y[rows]
        amounts = weights[rows, None]
    else:
        slots = np.zeros_like(rows)
        deviations = labelled.y[rows, None] - origin
        amounts = weights[rows, None] * deviations ** np.arange(3)
    sums = np.zeros((len(nodes), len(labelled.target.classes) or 3))
    _add_along_paths(nodes, routes, labelled.rows.cells, rows, slots, amounts, sums)
    return sums


@compiled
def _add_along_paths(
    nodes: np.ndarray,
    routes: np.ndarray,
    cells: Cells,
    rows: np.ndarray,
    slots: np.ndarray,
    amounts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row's amounts, from its slot on, to the nodes that it reaches in predict."""
    waiting = np.empty(len(nodes), np.int64)
    shares = np.empty(len(nodes))
    for index, row in enumerate(rows):
        waiting[0] = 0
        shares[0] = 1.0
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            at = waiting[n_waiting]
            share = shares[n_waiting]
            for offset in range(amounts.shape[1]):
                sums[at, slots[index] + offset] += share * amounts[index, offset]
            node = nodes[at]
            if node["column"] == NONE:
                continue
            taken = branch_taken(node, routes, cell(cells, row, node["column"]))
            if taken != NONE:
                waiting[n_waiting] = node["first_child"] + taken  # Its share stays as it is.
                n_waiting += 1
                continue
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                waiting[n_waiting] = child
                shares[n_waiting] = share * (nodes[child]["weight"] / node["weight"])
                n_waiting += 1
