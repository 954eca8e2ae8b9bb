"""What a tree's arrays must be like. Compiled code trusts their indices, and exports the rest."""

from typing import TYPE_CHECKING

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree.model.trees.routing import NODE, NONE, SPLIT

if TYPE_CHECKING:
    from ruletree.model.trees.tree import Tree


def require(holds: object, fault: str) -> None:
    if not holds:
        raise RuletreeError(f"This is not a valid tree: {fault}.")


def check_tree(tree: "Tree") -> None:
    """Raise an error that names the first thing that is wrong."""
    _check_arrays(tree)
    _check_branches(tree.nodes)
    _check_tests(tree, tree.nodes.compress(tree.nodes["column"] != NONE))
    scored = tree.splits[tree.splits["column"] != NONE]
    if len(scored):  # A forest's many trees keep none.
        _check_tests(tree, scored)
        scores = [scored[field] for field in ("impurity", "gain", "score")]
        require(np.isfinite(scores).all(), "a split's score is not a number")
    _check_figures(tree)


def _check_arrays(tree: "Tree") -> None:
    for name, dtype, n_dimensions in (
        ("nodes", NODE, 1),
        ("routes", np.int32, 1),
        ("stats", np.float64, 2),
        ("splits", SPLIT, 2),
    ):
        array = getattr(tree, name)
        is_right = isinstance(array, np.ndarray) and array.dtype == dtype
        require(is_right and array.ndim == n_dimensions, f"its {name} are of the wrong type")
    require(tree.n_nodes > 0, "it has no nodes")
    require(len(tree.splits) == tree.n_nodes, "its splits do not match its nodes")
    shape = tree.n_nodes, tree.target.n_stats
    require(tree.stats.shape == shape, "a node has the wrong number of stats")


def _check_branches(nodes: np.ndarray) -> None:
    """Level order: each node's children follow those of the node before it."""
    n_children = nodes["n_children"].astype(np.int64)
    is_split = nodes["column"] != NONE
    require(np.all(n_children[is_split] >= 2), "a node lacks a branch")
    require(np.all(n_children[~is_split] == 0), "a leaf has branches")
    first_child = 1 + np.cumsum(n_children) - n_children
    is_reached = first_child > np.arange(len(nodes))
    require(is_reached.all(), f"no branch leads to node {is_reached.argmin()}")
    require(1 + n_children.sum() == len(nodes), "a branch leads nowhere")
    require(np.all((nodes["first_child"] == first_child)[is_split]), "its nodes are out of order")


def _check_tests(tree: "Tree", tests: np.ndarray) -> None:
    """`tests` are of NODE or of SPLIT."""
    used = tests["column"]
    exists = (used >= 0) & (used < len(tree.schema.columns))
    require(exists.all(), "a node tests a column that does not exist")
    is_categorical, is_ordered, n_categories = (figures[used] for figures in tree.schema.kinds)
    n_branches = tests["n_children"]
    missing_branch = tests["missing_branch"]
    has_branches = (n_branches >= 2) & (missing_branch >= NONE) & (missing_branch < n_branches)
    require(has_branches.all(), "a node lacks a branch")

    cuts = tests.compress(~is_categorical)
    is_binary = (cuts["n_children"] == 2) & (cuts["route_start"] == NONE)
    require(is_binary.all(), "a numeric test does not have two branches")
    tests_missing = (cuts["threshold"] == np.inf) & (cuts["missing_branch"] == 1)
    require(
        np.all(np.isfinite(cuts["threshold"]) | tests_missing), "a numeric test has no threshold"
    )

    threshold = tests["threshold"]
    is_between = ((threshold >= 0) & (threshold < n_categories - 1)) | (threshold == np.inf)
    require(is_between[is_ordered].all(), "a cut is not between two categories")

    has_routes = tests["route_start"] != NONE
    # Only a runner-up with a branch for each category, which no row goes through, may lack them.
    needs_none = (n_branches == n_categories) & (tests.dtype == SPLIT)
    require(np.all((has_routes | needs_none)[is_categorical]), "a categorical test has no routes")
    starts = tests["route_start"][has_routes]
    sizes = n_categories[has_routes]
    fits = (starts >= 0) & (starts <= len(tree.routes) - sizes)
    require(fits.all(), "a test does not route every category")
    shifts = starts - (np.cumsum(sizes) - sizes)
    taken = tree.routes[np.repeat(shifts, sizes) + np.arange(sizes.sum())]
    exists = (taken >= 0) & (taken < np.repeat(n_branches[has_routes], sizes))
    require(exists.all(), "a category takes a branch that does not exist")


def _check_figures(tree: "Tree") -> None:
    weights = tree.nodes["weight"]
    is_split = tree.nodes["column"] != NONE
    require(_are_amounts(weights) and weights[0] > 0, "a count is not positive")
    require(np.all(weights[is_split] > 0), "a node is split, but has no weight")
    require(_add_up(tree, weights), "branch weights do not add up")
    for fault, is_present in tree.target.stats_faults(tree.stats, weights, tree.counts).items():
        require(not is_present, fault)
    if tree.counts is not None:
        require(np.shape(tree.counts) == tree.stats.shape, "a node has the wrong number of counts")
        require(_are_amounts(tree.counts), "a count is not positive")
        require(_add_up(tree, tree.counts.sum(axis=1)), "branch counts do not add up")


def _are_amounts(values: np.ndarray) -> bool:
    return bool(np.all((values >= 0) & (values < np.inf)))


def _add_up(tree: "Tree", sizes: np.ndarray) -> bool:
    """Whether each split is as large as its branches together."""
    below = np.bincount(tree.parents[1:], sizes[1:], tree.n_nodes)
    is_split = tree.nodes["column"] != NONE
    return _are_close(below[is_split], sizes[is_split])


def _are_close(sums: np.ndarray, totals: np.ndarray) -> bool:
    return bool(np.all(np.abs(sums - totals) <= 1e-5 * totals))
