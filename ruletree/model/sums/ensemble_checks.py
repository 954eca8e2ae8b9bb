"""What an ensemble's arrays must be like. Compiled code trusts their indices."""

from typing import TYPE_CHECKING

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree.model.trees.routing import NODE, NONE

if TYPE_CHECKING:
    from ruletree.model.sums.ensemble import Ensemble

_LARGEST_VALUE = 1e150  # So that no sum overflows.


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise RuletreeError(f"This is not a valid ensemble: {fault}.")


def check_ensemble(ensemble: "Ensemble") -> None:
    """Raise an error that names the first thing that is wrong."""
    _check_arrays(ensemble)
    _check_branches(ensemble)
    _check_tests(ensemble)
    _check_scores(ensemble)


def _check_arrays(ensemble: "Ensemble") -> None:
    for name, dtype, n_dimensions in (
        ("nodes", NODE, 1),
        ("roots", np.int64, 1),
        ("routes", np.int32, 1),
        ("values", np.float64, 2),
        ("first_scores", np.int64, 1),
    ):
        array = getattr(ensemble, name)
        is_right = isinstance(array, np.ndarray) and array.dtype == dtype
        _require(is_right and array.ndim == n_dimensions, f"its {name} are of the wrong type")
    roots = ensemble.roots
    _require(len(roots) > 0, "it has no trees")
    sizes = np.diff(roots, append=len(ensemble.nodes))
    _require(roots[0] == 0 and np.all(sizes > 0), "a tree has no nodes")
    _require(len(ensemble.values) == len(ensemble.nodes), "its values do not match its nodes")
    _require(len(ensemble.first_scores) == len(roots), "its scores do not match its trees")


def first_children(is_split: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Counted from each node's root, for trees in level order whose tests have two branches."""
    splits_before = np.cumsum(is_split) - is_split
    sizes = np.diff(roots, append=len(is_split))
    return 1 + 2 * (splits_before - np.repeat(splits_before[roots], sizes))


def _check_branches(ensemble: "Ensemble") -> None:
    nodes, roots = ensemble.nodes, ensemble.roots
    is_split = nodes["column"] != NONE
    _require(np.all(nodes["n_children"] == 2 * is_split), "a test does not have two branches")
    sizes = np.diff(roots, append=len(nodes))
    n_splits = np.add.reduceat(is_split.astype(np.int64), roots)
    _require(np.all(sizes == 1 + 2 * n_splits), "a branch leads nowhere")
    expected = first_children(is_split, roots)
    is_reached = expected > np.arange(len(nodes)) - roots[ensemble.tree_of]
    _require(is_reached.all(), "no branch leads to one of its nodes")
    _require(np.all((nodes["first_child"] == expected)[is_split]), "its nodes are out of order")


def _check_tests(ensemble: "Ensemble") -> None:
    columns = ensemble.schema.columns
    is_split = ensemble.nodes["column"] != NONE
    _require(np.all(ensemble.nodes["route_start"][~is_split] == NONE), "a leaf has routes")
    tests = ensemble.nodes[is_split]
    tested = tests["column"]
    _require(np.all((tested >= 0) & (tested < len(columns))), "a test's column does not exist")
    is_readable = np.array([not (column.is_dropped or column.is_date) for column in columns])
    _require(is_readable[tested].all(), "it tests a column that it cannot read")
    _require(np.isin(tests["missing_branch"], (0, 1)).all(), "a missing value has no branch")

    has_categories = np.array([column.has_categories for column in columns])[tested]
    cuts = tests[~has_categories]
    tests_missing = (cuts["threshold"] == np.inf) & (cuts["missing_branch"] == 1)
    has_threshold = np.isfinite(cuts["threshold"]) | tests_missing
    _require(np.all(has_threshold & (cuts["route_start"] == NONE)), "a test has no threshold")

    starts = tests["route_start"][has_categories]
    sizes = np.array([len(column.categories) for column in columns])[tested[has_categories]]
    fits = (starts >= 1) & (starts <= len(ensemble.routes) - sizes)
    _require(fits.all(), "a test does not route every category")
    is_branch = (ensemble.routes == 0) | (ensemble.routes == 1)
    _require(is_branch.all(), "a category takes a branch that does not exist")


def _check_scores(ensemble: "Ensemble") -> None:
    link = ensemble.link
    n_classes = len(ensemble.target.classes)
    n_scores = {
        "identity": n_classes or 1,
        "logistic": 1 if n_classes in (0, 2) else None,
        "softmax": n_classes or None,
        "exp": None if n_classes else 1,
    }
    _require(n_scores.get(link.function) == link.n_scores, "its scores do not match its classes")
    is_vote = link.function == "identity" and n_classes > 0
    width = ensemble.values.shape[1]
    exists = (ensemble.first_scores >= 0) & (ensemble.first_scores <= link.n_scores - width)
    _require(width == (n_classes if is_vote else 1) and exists.all(), "a tree adds to no score")
    numbers = np.append(ensemble.values, [*link.base_values, link.steepness, link.cut_off])
    largest = 1e30 if link.adds_in_float32 else _LARGEST_VALUE
    _require(np.all(np.abs(numbers) <= largest), "a value is not a number, or is too large")
    _require(link.divisor >= 1 and link.steepness > 0, "its link is not rising")
    is_vote_of_two = is_vote and n_classes == 2
    _require(link.vote_threshold is None or is_vote_of_two, "it has a threshold and no vote")
    if is_vote:
        leaves = ensemble.values[ensemble.nodes["column"] == NONE]
        are_shares = np.all(leaves >= 0) and np.allclose(leaves.sum(axis=1), 1)
        is_mean = link.divisor == ensemble.n_trees and not any(link.base_values)
        _require(are_shares and is_mean, "its probabilities do not add up")
