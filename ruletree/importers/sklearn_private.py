"""Every use of scikit-learn's private attributes. Nothing public gives what these functions do.

tests/importers/test_sklearn_private.py checks each against what the model does in public.
"""

# ruff: noqa: SLF001

from typing import Any

import numpy as np
from sklearn.model_selection._search import BaseSearchCV

Search = BaseSearchCV
"""The base class of grid, randomised and halving searches, and of other libraries' too."""


def input_positions(column_transformer: Any, name: str) -> list[int]:
    """Return the positions of the columns that the transformer called `name` is given."""
    return column_transformer._transformer_to_input_indices[name]


def tuned_class(classifier: Any) -> object:
    """Return the class that a `TunedThresholdClassifierCV` was tuned for, if one was named."""
    return classifier._curve_scorer._get_pos_label()


def training_data(neighbor_model: Any) -> tuple[Any, np.ndarray]:
    """Return the rows that a neighbour model keeps, and their class codes or numbers."""
    return neighbor_model._fit_X, np.asarray(neighbor_model._y)


def link_name(booster: Any) -> str:
    """Return the name of the link of a booster's loss, such as "LogitLink"."""
    return type(booster._loss.link).__name__


def base_scores(booster: Any) -> np.ndarray:
    """Return the raw scores that a booster starts from, before its first tree."""
    if hasattr(booster, "_baseline_prediction"):
        return booster._baseline_prediction.ravel()
    return booster._raw_predict_init(np.zeros((1, booster.n_features_in_), np.float32)).ravel()


def histogram_trees(booster: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each tree of a histogram booster as its nodes and its bitsets of categories."""
    trees = (tree for one_round in booster._predictors for tree in one_round)
    return [(tree.nodes, tree.raw_left_cat_bitsets) for tree in trees]


def encoded_categories(model: Any) -> list[np.ndarray] | None:
    """Return the categories of each of the `categorical_features` of a tree or histogram booster.

    A tree inside a forest does not hold them, and gives None.
    """
    if hasattr(model, "_predictors"):
        return model._preprocessor.named_transformers_["encoder"].categories_
    return getattr(getattr(model, "_categorical_encoder", None), "categories_", None)


def node_fields(tree: Any) -> tuple[str, ...]:
    """Return the field names of a decision tree's node array."""
    return tree.tree_.__getstate__()["nodes"].dtype.names


def left_codes(tree: Any, n_codes: dict[int, int]) -> dict[int, np.ndarray]:
    """Return, for each node in `n_codes`, the category codes that a decision tree sends left.

    Each node is copied into a stump of its own, so that scikit-learn itself applies the test.
    """
    make_tree, arguments, state = tree.tree_.__reduce__()
    leaf = np.argmin(state["nodes"]["left_child"])
    subsets = {}
    for node, count in n_codes.items():
        nodes, values = (state[key][[node, leaf, leaf]] for key in ("nodes", "values"))
        nodes["left_child"][0], nodes["right_child"][0] = 1, 2
        stump = make_tree(*arguments)
        stump.__setstate__(state | {"node_count": 3, "nodes": nodes, "values": values})
        codes = np.arange(count, dtype=np.float32)[:, None]
        rows = np.broadcast_to(codes, (count, tree.n_features_in_))
        subsets[node] = np.flatnonzero(stump.apply(np.ascontiguousarray(rows)) == 1)
    return subsets


def calibrator(calibrated_classifier: Any) -> Any:
    """Return the fitted curve of one of a binary `CalibratedClassifierCV`'s classifiers."""
    return calibrated_classifier.calibrators[0]


def has_log_link(regressor: Any) -> bool:
    """Tell whether a generalised linear model predicts the exponential of its score."""
    link = getattr(getattr(regressor, "_base_loss", None), "link", None)
    return type(link).__name__ == "LogLink"
