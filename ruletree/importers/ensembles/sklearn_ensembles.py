"""Reading scikit-learn's trees, forests and gradient boosting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.tree import BaseDecisionTree

from ruletree.importers.ensembles.foreign import ForeignEnsemble, not_importable
from ruletree.importers.foreign_splits import (
    LEAF,
    ForeignSplits,
    codes_in_bitset,
    joined_children,
    tree_starts,
)
from ruletree.importers.sklearn_nodes import check_nodes_are_known
from ruletree.model.sums.ensemble import Origin
from ruletree.model.sums.sum import Link, LinkFunction

# Nothing public gives a booster's base values or its link, nor the trees of a histogram booster.
# ruff: noqa: SLF001

_FORESTS = (
    ensemble.RandomForestClassifier
    | ensemble.RandomForestRegressor
    | ensemble.ExtraTreesClassifier
    | ensemble.ExtraTreesRegressor
)
_BOOSTERS = ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor
_HISTOGRAM_BOOSTERS = (
    ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor
)
# By the name of the loss's link: our function, and its steepness.
_LINKS: dict[str, tuple[LinkFunction, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("logistic", 1.0),
    "HalfLogitLink": ("logistic", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def is_sklearn_ensemble(estimator: object) -> bool:
    return isinstance(estimator, BaseDecisionTree | _FORESTS | _BOOSTERS | _HISTOGRAM_BOOSTERS)


def read_sklearn(estimator: Any) -> ForeignEnsemble:
    if isinstance(estimator, _HISTOGRAM_BOOSTERS):
        return _histogram_booster(estimator)
    trees = list(np.ravel(np.array(getattr(estimator, "estimators_", [estimator]), object)))
    if getattr(estimator, "is_categorical_", None) is not None:
        raise not_importable(f"A {type(estimator).__name__} with categorical_features")
    if trees[0].n_outputs_ > 1:
        raise not_importable("A model with several targets")
    check_nodes_are_known(trees[0])
    splits = ForeignSplits.of_sklearn([tree.tree_ for tree in trees])
    values = [tree.tree_.value[:, 0] for tree in trees]
    if not isinstance(estimator, _BOOSTERS):
        link = Link("identity", (0.0,) * values[0].shape[1], divisor=len(trees))
        return _assembled(estimator, splits, values, link)
    if not (estimator.init is None or estimator.init == "zero"):
        raise not_importable("Gradient boosting that starts from another model (init)")
    any_row = np.zeros((1, estimator.n_features_in_), np.float32)
    link = _link(estimator, estimator._raw_predict_init(any_row), cut_off=0.0)
    return _assembled(estimator, splits, [estimator.learning_rate * own for own in values], link)


def _link(booster: Any, base_values: np.ndarray, cut_off: float) -> Link:
    name = type(booster._loss.link).__name__
    if name not in _LINKS:
        raise not_importable(f"A loss with the link {name}")
    function, steepness = _LINKS[name]
    return Link(function, tuple(base_values.ravel().tolist()), 1, steepness, cut_off)


def _assembled(
    estimator: Any, splits: ForeignSplits, values: Sequence[np.ndarray], link: Link
) -> ForeignEnsemble:
    """A booster has a tree for each score in turn."""
    trees_per_round = link.n_scores // values[0].shape[1]
    return ForeignEnsemble(
        splits,
        tree_starts(values),
        np.concatenate(values),
        np.arange(len(values), dtype=np.int64) % trees_per_round,
        link,
        Origin("scikit-learn", sklearn.__version__),
        getattr(estimator, "feature_names_in_", None),
        len(estimator.classes_) if is_classifier(estimator) else 0,
    )


def _histogram_booster(booster: Any) -> ForeignEnsemble:
    trees = [tree for one_round in booster._predictors for tree in one_round]
    by_tree = [tree.nodes for tree in trees]
    nodes = np.concatenate(by_tree)
    children = [np.column_stack([own["left"], own["right"]]).astype(np.int64) for own in by_tree]
    for own, its_nodes in zip(children, by_tree, strict=True):
        own[its_nodes["is_leaf"] == 1] = LEAF
    subsets = {
        int(start + node): codes_in_bitset(
            tree.raw_left_cat_bitsets[tree.nodes["bitset_idx"][node]]
        )
        for tree, start in zip(trees, tree_starts(by_tree), strict=True)
        for node in np.flatnonzero(tree.nodes["is_categorical"] > tree.nodes["is_leaf"])
    }
    features = np.arange(booster.n_features_in_)
    categories = {}
    if booster.is_categorical_ is not None:  # Its trees number those features first.
        features = np.argsort(~booster.is_categorical_, kind="stable")
        known = booster._preprocessor.named_transformers_["encoder"].categories_
        for feature, own in zip(features.tolist(), known, strict=False):
            categories[feature] = own[~pd.isna(own)].tolist()
    splits = ForeignSplits(
        booster.n_features_in_,
        joined_children(children),
        features[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["missing_go_to_left"] == 1,
        nodes["count"].astype(np.float64),
        np.float64,
        subsets,
        categories,
    )
    link = _link(booster, booster._baseline_prediction, cut_off=float(np.nextafter(0, 1)))
    return _assembled(booster, splits, [own["value"][:, None] for own in by_tree], link)
