"""Reading scikit-learn's decision trees, forests and gradient boosting."""

from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree

from ruletree.importers import sklearn_private
from ruletree.importers.foreign import (
    LEAF,
    ForeignEnsemble,
    ForeignNodes,
    codes_in_bitset,
    not_importable,
)
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.sum import Link, LinkFunction

_FORESTS = (
    ensemble.RandomForestClassifier
    | ensemble.RandomForestRegressor
    | ensemble.ExtraTreesClassifier
    | ensemble.ExtraTreesRegressor
)
_BOOSTERS = ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor
_HISTOGRAM = ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor
SKLEARN_TREES = BaseDecisionTree | _FORESTS | _BOOSTERS | _HISTOGRAM
"""The classes that `read_sklearn` takes."""

# By the name of a loss's link: our function, and its steepness.
_LINKS: dict[str, tuple[LinkFunction, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("logistic", 1.0),
    "HalfLogitLink": ("logistic", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}
# A later scikit-learn may add a kind of test, which must not be read as a threshold.
_KNOWN_NODE_FIELDS = {
    *("left_child", "right_child", "feature", "threshold", "missing_go_to_left"),
    *("left_cat_bitset", "split_kind", "impurity", "n_node_samples", "weighted_n_node_samples"),
}


def read_sklearn(estimator: Any) -> ForeignEnsemble:
    """Read a fitted tree, forest or booster. A single tree is a forest of one."""
    categories = _categories(estimator)
    is_histogram = isinstance(estimator, _HISTOGRAM)
    if is_histogram:
        nodes = _histogram_nodes(estimator)
        link = _link(estimator, cut_off=float(np.nextafter(0, 1)))
    elif isinstance(estimator, _BOOSTERS):
        if not (estimator.init is None or estimator.init == "zero"):
            raise not_importable("Gradient boosting that starts from another model (init)")
        nodes = _tree_nodes(list(estimator.estimators_.ravel()), categories)
        nodes = replace(nodes, values=estimator.learning_rate * nodes.values)
        link = _link(estimator, cut_off=0.0)
    else:
        nodes = _tree_nodes(getattr(estimator, "estimators_", [estimator]), categories)
        link = Link("identity", (0.0,) * nodes.values.shape[1], divisor=len(nodes.roots))
    return ForeignEnsemble(
        nodes,
        link,
        Origin("scikit-learn", sklearn.__version__),
        estimator.n_features_in_,
        getattr(estimator, "feature_names_in_", None),
        getattr(estimator, "classes_", ()),
        np.float64 if is_histogram else np.float32,
        categories=categories,
    )


def _link(booster: Any, cut_off: float) -> Link:
    name = sklearn_private.link_name(booster)
    if name not in _LINKS:
        raise not_importable(f"A loss with the link {name}")
    function, steepness = _LINKS[name]
    base_values = tuple(sklearn_private.base_scores(booster).tolist())
    return Link(function, base_values, 1, steepness, cut_off)


def _categories(estimator: Any) -> dict[int, np.ndarray]:
    """Return the known values of each of the `categorical_features`, by its position."""
    is_categorical = getattr(estimator, "is_categorical_", None)
    if is_categorical is None:
        return {}
    is_readable = isinstance(estimator, BaseDecisionTree | _HISTOGRAM)
    known = sklearn_private.encoded_categories(estimator) if is_readable else None
    if known is None:
        raise not_importable("A forest or booster with categorical_features, or a tree inside one,")
    return dict(zip(np.flatnonzero(is_categorical).tolist(), known, strict=True))


def _tree_nodes(trees: list[Any], categories: dict[int, np.ndarray]) -> ForeignNodes:
    if trees[0].n_outputs_ > 1:
        raise not_importable("A model with several targets")
    if unknown := set(sklearn_private.node_fields(trees[0])) - _KNOWN_NODE_FIELDS:
        why = f"its nodes have {min(unknown)!r}, which ruletree does not know. A later version may"
        raise not_importable("This tree", why)

    sizes = {at: sum(value == value for value in own) for at, own in categories.items()}  # No NaN.

    def read(estimator: Any) -> ForeignNodes:
        tree = estimator.tree_
        tests = enumerate(tree.feature.tolist() if categories else ())
        n_codes = {node: sizes[at] for node, at in tests if at in sizes}
        return ForeignNodes(
            np.column_stack([tree.children_left, tree.children_right]),
            tree.feature,
            tree.threshold,
            tree.missing_go_to_left == 1,
            tree.weighted_n_node_samples,
            tree.value[:, 0],
            sklearn_private.left_codes(estimator, n_codes) if n_codes else {},
        )

    return ForeignNodes.joined(list(map(read, trees)))


def _histogram_nodes(booster: Any) -> ForeignNodes:
    features = np.arange(booster.n_features_in_)
    if booster.is_categorical_ is not None:  # Its trees number the features of categories first.
        features = np.argsort(~booster.is_categorical_, kind="stable")

    def read(nodes: np.ndarray, bitsets: np.ndarray) -> ForeignNodes:
        children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
        children[nodes["is_leaf"] == 1] = LEAF
        subset_tests = np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
        return ForeignNodes(
            children,
            features[nodes["feature_idx"]],
            nodes["num_threshold"],
            nodes["missing_go_to_left"] == 1,
            nodes["count"].astype(np.float64),
            nodes["value"][:, None],
            {node: codes_in_bitset(bitsets[nodes["bitset_idx"][node]]) for node in subset_tests},
        )

    return ForeignNodes.joined([read(*tree) for tree in sklearn_private.histogram_trees(booster)])
