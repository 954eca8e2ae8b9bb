"""The array layout of a tree's nodes, and compiled code that sends rows down to the leaves."""

import numpy as np

from ruletree._base.compiled import any_int, compiled, inlined
from ruletree.columns.rows import Cells, cell

NONE = -1
"""Marks a leaf in `column`, a numeric test in `route_start`, and in `missing_branch` that a
missing value goes down every branch."""

NODE = np.dtype(
    [
        ("threshold", np.float64),  # Branch 0 takes values up to it. Inf tests "is missing".
        ("column", np.int32),
        ("first_child", np.int32),  # Children are consecutive, and come after their parent.
        ("n_children", np.int32),
        ("missing_branch", np.int32),
        ("route_start", np.int64),  # routes[route_start + category code] is the branch.
        ("weight", np.float64),  # Of the training rows that reach the node.
    ],
    align=True,
)

SPLIT = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("n_children", np.int32),
        ("missing_branch", np.int32),
        ("route_start", np.int64),
        ("impurity", np.float64),  # Of the node before the split.
        ("gain", np.float64),  # The fall in impurity, less any penalty for the search.
        ("score", np.float64),  # What splits are ranked by: the gain, or the gain ratio.
    ],
    align=True,
)
"""A candidate split of a node, with its scores. Fields shared with NODE mean the same."""

_BLOCK = 128


def empty_nodes(n_nodes: int) -> np.ndarray:
    """Make an array of NODE, each a leaf without weight."""
    return _without_tests(np.zeros(n_nodes, NODE))


def empty_splits(*shape: int) -> np.ndarray:
    """Make an array of SPLIT, none of which is in use."""
    return _without_tests(np.zeros(shape, SPLIT))


def _without_tests(records: np.ndarray) -> np.ndarray:
    for field in "column", "missing_branch", "route_start":
        records[field] = NONE
    return records


@inlined
def branch_taken(node: np.void, routes: np.ndarray, value: float) -> int:
    """Return the branch that a value takes, or NONE for a missing one that takes them all."""
    if np.isnan(value):
        return node["missing_branch"]
    if node["route_start"] != NONE:
        return routes[node["route_start"] + int(value)]
    return 1 if value > node["threshold"] else 0


@compiled
def descend(nodes: np.ndarray, routes: np.ndarray, cells: Cells, n_rows: int) -> np.ndarray:
    """Return each row's leaf, or the first node where a missing value takes every branch.

    A block of rows takes one step each in turn, so that the CPU can overlap their reads.
    """
    stops = np.zeros(n_rows, np.int64)
    if nodes[0]["column"] == NONE:
        return stops
    moving = np.empty(_BLOCK, np.uint64)
    for start in range(0, n_rows, _BLOCK):
        n_moving = min(_BLOCK, n_rows - start)
        for index in range(n_moving):
            moving[index] = start + index
        while n_moving:
            n_moved = n_moving
            n_moving = 0
            for index in range(n_moved):
                row = moving[index]
                node = nodes[np.uint64(stops[row])]
                branch = branch_taken(node, routes, cell(cells, any_int(row), node["column"]))
                if branch != NONE:
                    stops[row] = node["first_child"] + branch
                    # To avoid a branch, always store the row, but count it only if not at a leaf.
                    moving[np.uint64(n_moving)] = row
                    n_moving += nodes[np.uint64(stops[row])]["column"] != NONE
    return stops


@compiled
def blend(
    nodes: np.ndarray, routes: np.ndarray, cells: Cells, rows: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """Return for each of `rows` the weighted mean of the outputs of the leaves that it reaches.

    As in C4.5, a row that lacks a tested value goes down every branch, in proportion to their
    training weights. With branches of 30 and 10 rows, it gets 3/4 and 1/4 of their outputs.
    """
    result = np.zeros((len(rows), outputs.shape[1]))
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
            node = nodes[at]
            if node["column"] == NONE:
                for output in range(outputs.shape[1]):
                    result[index, output] += share * outputs[at, output]
                continue
            taken = branch_taken(node, routes, cell(cells, row, node["column"]))
            if taken != NONE:
                waiting[n_waiting] = node["first_child"] + taken  # Its share stays as it is.
                n_waiting += 1
                continue
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                waiting[n_waiting] = child
                shares[n_waiting] = share * nodes[child]["weight"] / node["weight"]
                n_waiting += 1
    return result
