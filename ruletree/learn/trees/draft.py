"""A tree while it is being made: putting it in order, cutting it back, and counting its rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import any_int, compiled, for_steps
from ruletree.columns.rows import Cells, cell
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.class_weights import rows_by_class
from ruletree.model.trees.routing import NONE, branch_taken, empty_splits
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.shrinking import OF_A_TREE


class Draft(NamedTuple):
    """An unfinished `Tree`, as arrays. Until `compact`, nodes may be unordered or orphaned."""

    nodes: np.ndarray
    routes: np.ndarray
    stats: np.ndarray
    splits: np.ndarray  # For each node, the split that won and then the runners-up.


def compact(draft: Draft, cut: np.ndarray | None = None) -> Draft:
    """Return the reachable nodes in breadth-first order, with leaves where `cut` is true."""
    if cut is None:
        cut = np.zeros(len(draft.nodes), bool)
    order = np.zeros(len(cut), np.int64)
    order = order[: for_steps(_list_by_level, len(cut))(draft.nodes, cut, order)]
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


@compiled
def _list_by_level(nodes: np.ndarray, cut: np.ndarray, order: np.ndarray) -> int:
    """Put the reachable nodes in `order`, breadth first, and return their number."""
    position, n_found = 0, 1
    while position < n_found:
        node = nodes[order[position]]
        for branch in range(0 if cut[order[position]] else node["n_children"]):
            order[n_found] = node["first_child"] + branch
            n_found += 1
        position += 1
    return n_found


def cheapest_subtree(
    draft: Draft,
    leaf_costs: np.ndarray,
    split_costs: np.ndarray | float = 0.0,
    tolerance: float | None = None,
) -> Draft:
    """Cut a compact draft back to the subtree whose leaves and splits cost least.

    Most pruning methods come down to this. From the bottom up, a split stays only if it and the
    best of its branches cost less than a leaf there, by more than `tolerance`.
    """
    if tolerance is None:
        tolerance = 1e-12 * abs(leaf_costs[0])
    cut = np.ones(len(leaf_costs), bool)
    find_cuts = for_steps(_find_cuts, len(cut))
    find_cuts(draft.nodes, leaf_costs.copy(), np.zeros(len(cut)) + split_costs, tolerance, cut)
    return compact(draft, cut)


@compiled
def _find_cuts(
    nodes: np.ndarray, costs: np.ndarray, split_costs: np.ndarray, tolerance: float, cut: np.ndarray
) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        as_subtree = split_costs[at]
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            as_subtree += costs[child]
        if node["n_children"] > 0 and as_subtree < costs[at] - tolerance:
            costs[at] = as_subtree
            cut[at] = False


def collapse(draft: Draft) -> Draft:
    """Remove the subtrees that misclassify no fewer training rows than a leaf would."""
    return cheapest_subtree(draft, draft.nodes["weight"] - draft.stats.max(axis=1), tolerance=1e-3)


def parents_of(draft: Draft) -> np.ndarray:
    """Return each node's parent in a compact draft. The root is its own."""
    return np.append(0, np.repeat(np.arange(len(draft.nodes)), draft.nodes["n_children"]))


def draft_to_tree(draft: Draft, training: LabelledRows) -> Tree:
    """Make a `Tree` of a compact draft, dropping unused category-to-branch tables (`routes`)."""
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
    counts = _count_rows(draft, training)
    return Tree(training.schema, training.target, nodes, routes, draft.stats, splits, counts=counts)


def with_shrunk_outputs(tree: Tree) -> Tree:
    """Return the tree with each node's outputs shrunk towards its parent's.

    They come from the real counts, so class weights change only the classes.
    """
    target, stats = tree.target, tree.stats if tree.counts is None else tree.counts
    decided = None if tree.has_class_weights else target.decide(tree.raw_outputs)
    parents = np.maximum(tree.parents, 0)
    shrunk = target.shrunk_outputs(parents, tree.sizes, stats, OF_A_TREE, decided)
    return replace(tree, target=replace(target, is_shrunk=True), shrunk=shrunk)


def _count_rows(draft: Draft, training: LabelledRows) -> np.ndarray | None:
    """Return each node's row count per class, or None in regression or if `stats` equals it."""
    if not training.target.classes or not (training.target.weighted or np.any(training.costs != 1)):
        return None
    counts = rows_by_class(draft.stats, training)
    # The tree did not grow on the rows of a class that costs nothing, but they do reach its nodes.
    free_rows = np.where(training.costs == 0, training.weights, 0)
    return counts + sums_by_node(draft, training, free_rows) if free_rows.any() else counts


def sums_by_node(
    draft: Draft, labelled: LabelledRows, weights: np.ndarray, origin: float = 0.0
) -> np.ndarray:
    """Return each node's weighted sum of `Outcome.summands` over the rows that reach it."""
    rows = labelled.order[weights[labelled.order] > 0]
    slots, terms, n_slots = labelled.target.summands(labelled.y[rows], origin)
    sums = np.zeros((len(draft.nodes), n_slots))
    amounts = weights[rows, None] * terms
    _add_along_paths(draft.nodes, draft.routes, labelled.rows.cells, rows, slots, amounts, sums)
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
    """Add each row's `amounts` to `sums` at each node it reaches, from its column in `slots` on."""
    waiting = np.empty(len(nodes), np.int64)
    shares = np.empty(len(nodes))
    for index, row in enumerate(rows):
        waiting[0], shares[0], n_waiting = 0, 1.0, 1
        while n_waiting:
            n_waiting -= 1
            at, share = waiting[n_waiting], shares[n_waiting]
            for offset in range(amounts.shape[1]):
                sums[at, slots[index] + offset] += share * amounts[index, offset]
            node = nodes[at]
            if node["column"] == NONE:
                continue
            taken = branch_taken(node, routes, cell(cells, row, any_int(node["column"])))
            if taken != NONE:
                waiting[n_waiting] = node["first_child"] + taken  # Its share stays as it is.
                n_waiting += 1
                continue
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                waiting[n_waiting] = child
                shares[n_waiting] = share * (nodes[child]["weight"] / node["weight"])
                n_waiting += 1
