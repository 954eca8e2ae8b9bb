"""A tree while it is being made: cutting branches off it, and putting it in order."""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.class_weights import class_counts
from ruletree.learn.trees.node_sums import sums_by_node
from ruletree.model.trees.routing import NONE, empty_splits
from ruletree.model.trees.tree import Tree


class Draft(NamedTuple):
    """The arrays of a `Tree`. Its nodes may be out of order or out of reach, until `compact`."""

    nodes: np.ndarray
    routes: np.ndarray
    stats: np.ndarray
    splits: np.ndarray  # For each node, the split that won and then the runners-up.


@compiled
def level_order(nodes: np.ndarray, cut: np.ndarray) -> np.ndarray:
    order = np.zeros(len(nodes), np.int64)
    n_found = 1
    position = 0
    while position < n_found:
        node = nodes[order[position]]
        if not cut[order[position]]:
            for branch in range(node["n_children"]):
                order[n_found] = node["first_child"] + branch
                n_found += 1
        position += 1
    return order[:n_found]


def compact(draft: Draft, cut: np.ndarray | None = None) -> Draft:
    """The nodes that are still in reach, level by level, with leaves where `cut` is true."""
    if cut is None:
        cut = np.zeros(len(draft.nodes), bool)
    order = level_order(draft.nodes, cut)
    nodes = draft.nodes.take(order)  # Indexing copies records slowly.
    splits = draft.splits.take(order, axis=0)
    is_leaf = cut[order] | (nodes["column"] == NONE)
    nodes["n_children"][is_leaf] = 0
    nodes["first_child"] = 1 + np.cumsum(nodes["n_children"]) - nodes["n_children"]
    for field in "column", "missing_branch", "route_start":
        nodes[field][is_leaf] = NONE
    nodes["threshold"][is_leaf] = nodes["first_child"][is_leaf] = 0
    splits["column"][is_leaf] = NONE
    return Draft(nodes, draft.routes, draft.stats[order], splits)


def parents_of(draft: Draft) -> np.ndarray:
    """Each node's parent in a compact draft. The root is its own."""
    return np.append(0, np.repeat(np.arange(len(draft.nodes)), draft.nodes["n_children"]))


def draft_to_tree(draft: Draft, training: LabelledRows) -> Tree:
    """A compact draft as a Tree, without the routes that nothing uses any more."""
    nodes = draft.nodes.copy()
    splits = draft.splits.copy()
    splits[splits["column"] == NONE] = empty_splits(1)
    n_categories = training.schema.n_unordered
    kept_routes = []
    n_routes = 0
    for tests in nodes, splits.reshape(-1):
        routed = np.flatnonzero(tests["route_start"] != NONE)
        sizes = n_categories[tests["column"][routed]]
        starts = np.cumsum(sizes) - sizes
        shifts = tests["route_start"][routed] - starts
        kept_routes.append(np.repeat(shifts, sizes) + np.arange(sizes.sum()))
        tests["route_start"][routed] = starts + n_routes
        n_routes += sizes.sum()
    routes = draft.routes[np.concatenate(kept_routes)]
    counts = _counts(draft, training)
    return Tree(training.schema, training.target, nodes, routes, draft.stats, splits, counts=counts)


def _counts(draft: Draft, training: LabelledRows) -> np.ndarray | None:
    """See `Tree.counts`."""
    if not training.target.classes or not (training.target.weighted or np.any(training.costs != 1)):
        return None
    counts = class_counts(draft.stats, training)
    # The tree did not grow on the rows of a class that costs nothing, but they do reach its nodes.
    free_rows = np.where(training.costs == 0, training.weights, 0)
    if free_rows.any():
        return counts + sums_by_node(draft.nodes, draft.routes, training, free_rows)
    return counts
