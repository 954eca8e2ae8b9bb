"""Reading XGBoost's JSON or UBJSON model, by the schema that XGBoost documents."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import isnan, log
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_FILE_COLUMNS
from ruletree._base.wording import Label
from ruletree.importers.ensembles.binary_json import decode_ubjson
from ruletree.importers.ensembles.file_kinds import UBJSON_START
from ruletree.importers.ensembles.foreign import (
    ForeignEnsemble,
    GivenFeatures,
    Stated,
    distinct_values,
    is_category_type,
    known_codes,
    not_importable,
    require,
)
from ruletree.importers.foreign_splits import LEAF, ForeignSplits, joined_children, tree_starts
from ruletree.model.sums.ensemble import Origin
from ruletree.model.sums.ensemble_schema import only_codes_error
from ruletree.model.sums.sum import Link, LinkFunction, least_score_above_half

_LINKS: dict[str, LinkFunction] = {
    "binary:logistic": "logistic",
    "reg:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:absoluteerror": "identity",
    "reg:quantileerror": "identity",
    "rank:pairwise": "identity",
    "rank:ndcg": "identity",
    "rank:map": "identity",
}


class _TreeParameters(msgspec.Struct):
    size_leaf_vector: int = 1


class _Tree(msgspec.Struct):
    tree_param: _TreeParameters
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]  # In a leaf, its value.
    default_left: list[bool]
    sum_hessian: list[float]
    categories: list[int] = []
    categories_nodes: list[int] = []
    categories_segments: list[int] = []
    categories_sizes: list[int] = []


class _Names(msgspec.Struct):
    """One feature's categories: numbers, or with `offsets` the bytes of texts."""

    values: list[int | float]
    offsets: list[int] | None = None


class _Encodings(msgspec.Struct):
    enc: list[_Names] = []


class _ForestParameters(msgspec.Struct):
    num_parallel_tree: int = 1


class _Trees(msgspec.Struct):
    gbtree_model_param: _ForestParameters
    trees: list[_Tree]
    tree_info: list[int]  # The class of each.
    iteration_indptr: list[int] | None = None
    cats: _Encodings | None = None
    weight_drop: list[float] | None = None


class _Booster(msgspec.Struct):
    name: str
    model: Any = None
    gbtree: "_Booster | None" = None  # Inside "dart".
    weight_drop: list[float] | None = None


class _Objective(msgspec.Struct):
    name: str


class _Parameters(msgspec.Struct):
    base_score: str
    num_class: int
    num_feature: int
    num_target: int = 1


class _Learner(msgspec.Struct):
    gradient_booster: _Booster
    learner_model_param: _Parameters
    objective: _Objective
    attributes: dict[str, str] = {}
    feature_names: list[str] = []
    feature_types: list[str] = []


class _Document(msgspec.Struct):
    learner: _Learner
    version: list[int]


class _Estimator(msgspec.Struct):
    """What XGBoost's scikit-learn estimators saved of themselves before version 2."""

    missing: float | msgspec.UnsetType | None = msgspec.UNSET
    classes_: list[Label] | None = None


def read_xgboost(content: bytes, given: GivenFeatures, stated: Stated) -> ForeignEnsemble:
    """The ensemble in a file's content, as the estimator that saved it predicts, if one did."""
    # XGBoost writes NaN, which only this JSON parser takes, and its parameters as text.
    parse = decode_ubjson if content.startswith(UBJSON_START) else json.loads
    document = msgspec.convert(parse(content), _Document, strict=False)
    learner = document.learner
    parameters = learner.learner_model_param
    require(0 < parameters.num_feature <= MAX_FILE_COLUMNS, "it has no columns, or too many")
    require(0 <= parameters.num_class <= MAX_CLASSES, "it has too many classes")
    require(len(learner.feature_names) in (0, parameters.num_feature), "it lacks column names")
    model, drop_weights = _trees_of(learner)
    link = _link(learner)
    n_trees = _trees_in_use(learner, model, stated.rounds)
    trees = model.trees[:n_trees]
    splits, notes = _splits(learner, model, trees, given)
    saved = msgspec.convert(json.loads(learner.attributes.get("scikit_learn", "{}")), _Estimator)
    missing = saved.missing if stated.missing is None else stated.missing
    if isinstance(missing, float) and not isnan(missing):
        splits = _with_missing_code(splits, missing)
    values = [
        np.array(tree.split_conditions, np.float32) * np.float32(weight)
        for tree, weight in zip(trees, drop_weights, strict=False)
    ]
    has_two_classes = learner.objective.name == "binary:logistic"
    return ForeignEnsemble(
        splits,
        tree_starts(values),
        np.concatenate(values).astype(np.float64)[:, None],
        np.array(model.tree_info[:n_trees], np.int64),
        link,
        Origin("xgboost", ".".join(map(str, document.version))),
        learner.feature_names or None,
        2 if has_two_classes else parameters.num_class * (link.function == "softmax"),
        notes=notes,
        classes=saved.classes_,
        may_have_missing_code=missing is msgspec.UNSET,
    )


def _with_missing_code(splits: ForeignSplits, code: float) -> ForeignSplits:
    if not abs(code) < float(np.finfo(np.float32).max):
        raise not_importable(f"XGBoost's missing={code}")
    listed = int(code) if code.is_integer() else code
    coded = {at: sorted({*splits.categories[at], listed}) for at in splits.coded_features}
    return replace(splits, categories={**splits.categories, **coded}, missing_code=code)


def _trees_of(learner: _Learner) -> tuple[_Trees, list[float]]:
    """And what each is multiplied by, which is 1 unless trees were dropped in training."""
    booster = learner.gradient_booster
    if booster.name not in ("gbtree", "dart"):
        raise not_importable(f"XGBoost's booster {booster.name!r}", "it is not made of trees")
    if learner.learner_model_param.num_target > 1:
        raise not_importable("An XGBoost model with several targets")
    model = msgspec.convert((booster.gbtree or booster).model, _Trees, strict=False)
    if any(tree.tree_param.size_leaf_vector > 1 for tree in model.trees):
        raise not_importable("XGBoost's multi_strategy='multi_output_tree'")
    weights = booster.weight_drop or model.weight_drop or [1.0] * len(model.trees)
    require(model.trees, "it has no trees")
    require(len(model.trees) == len(model.tree_info) == len(weights), "it miscounts its trees")
    return model, weights


def _link(learner: _Learner) -> Link:
    objective = learner.objective.name
    if objective not in _LINKS:
        raise not_importable(f"XGBoost's objective {objective!r}")
    function = _LINKS[objective]
    parameters = learner.learner_model_param
    # It is given as a prediction, and XGBoost turns it into a raw score in float32.
    base = np.array(parameters.base_score.strip("[]").split(","), np.float32)
    if function == "logistic":
        require(0 < base[0] < 1, "its base score is not a probability")
        base[0] = -log(1 / base[0] - 1)
    elif function == "exp":
        base[0] = log(base[0])
    base_values = tuple(np.broadcast_to(base, max(parameters.num_class, 1)).tolist())
    cut_off = least_score_above_half(np.float32)
    return Link(function, base_values, cut_off=cut_off, adds_in_float32=True)


def _trees_in_use(learner: _Learner, model: _Trees, rounds: str | None) -> int:
    """An estimator leaves out the rounds after the best, and a Booster does not."""
    n_trees = len(model.trees)
    if "best_iteration" not in learner.attributes or rounds == "all":
        return n_trees
    n_rounds = int(learner.attributes["best_iteration"]) + 1
    require(n_rounds > 0, "its best round does not exist")
    if model.iteration_indptr is not None:
        n_best = model.iteration_indptr[min(n_rounds, len(model.iteration_indptr) - 1)]
    else:
        n_classes = max(learner.learner_model_param.num_class, 1)
        n_best = min(n_rounds * n_classes * model.gbtree_model_param.num_parallel_tree, n_trees)
    require(0 < n_best <= n_trees, "its best round does not exist")
    if rounds == "best" or "scikit_learn" in learner.attributes or n_best == n_trees:
        return n_best
    raise RuletreeError(
        f"This XGBoost model was best after round {n_rounds}, and its file does not say whether "
        "it is used up to there. Give --rounds best if it is, as by XGBClassifier and "
        "XGBRegressor, and --rounds all if not, as by Booster.predict. In Python, import_model "
        "takes rounds."
    )


def _splits(
    learner: _Learner, model: _Trees, trees: Sequence[_Tree], given: GivenFeatures
) -> tuple[ForeignSplits, list[str]]:
    """And a warning for each column whose categories have no names."""
    by_tree = [_children(tree) for tree in trees]
    children = joined_children(by_tree)
    features = np.concatenate([tree.split_indices for tree in trees])
    conditions = np.concatenate([tree.split_conditions for tree in trees]).astype(np.float32)
    missing_left = np.concatenate([tree.default_left for tree in trees])
    subsets = {
        int(start + node): codes
        for tree, start in zip(trees, tree_starts(by_tree), strict=True)
        for node, codes in _subsets(tree).items()
    }
    # XGBoost sends the listed categories to the right.
    swapped = np.array(list(subsets), np.intp)
    children[swapped] = children[swapped, ::-1]
    missing_left[swapped] = ~missing_left[swapped]

    categories = {}
    coded = []
    notes = []
    names = learner.feature_names or None
    encodings = model.cats.enc if model.cats else []
    for feature in (at for at, kind in enumerate(learner.feature_types) if kind == "c"):
        name = names[feature] if names else f"x{feature}"
        column = given.column(feature, names)
        if encodings and encodings[feature].values:
            categories[feature] = _category_names(encodings[feature], column, name)
        elif column is not None and is_category_type(column):
            categories[feature] = column.cat.categories.tolist()
        else:
            tested = [codes for node, codes in subsets.items() if features[node] == feature]
            n_codes = 1 + max((int(codes.max(initial=0)) for codes in tested), default=0)
            categories[feature] = known_codes(range(n_codes), column)
            coded.append(feature)
            notes += _unnamed_notes(name, column, was_a_frame=names is not None)
    splits = ForeignSplits(
        learner.learner_model_param.num_feature,
        children,
        features,
        np.nextafter(conditions, -np.inf).astype(np.float64),  # XGBoost tests "<".
        missing_left,
        np.concatenate([tree.sum_hessian for tree in trees]),
        np.float32,
        subsets,
        categories,
        coded,
        absent_is_missing=True,
    )
    return splits, notes


def _children(tree: _Tree) -> np.ndarray:
    by_node = tree.split_indices, tree.split_conditions, tree.default_left, tree.sum_hessian
    n_nodes = len(tree.left_children)
    is_whole = all(len(entries) == n_nodes > 0 for entries in (tree.right_children, *by_node))
    require(is_whole, "a tree's lists differ in length")
    children = np.column_stack([tree.left_children, tree.right_children])
    require(np.all((children >= LEAF) & (children < n_nodes)), "a branch leads nowhere")
    return children


def _subsets(tree: _Tree) -> dict[int, np.ndarray]:
    codes = np.array(tree.categories, np.int64)
    require(np.all((codes >= 0) & (codes < MAX_CATEGORIES)), "a category's code is out of range")
    tests = zip(tree.categories_nodes, tree.categories_segments, tree.categories_sizes, strict=True)
    subsets = {node: codes[start : start + size] for node, start, size in tests}
    require(all(0 <= node < len(tree.left_children) for node in subsets), "a test has no node")
    return subsets


def _category_names(saved: _Names, column: pd.Series | None, name: str) -> list[Any]:
    if saved.offsets is None:
        return saved.values
    content = bytes(int(byte) % 256 for byte in saved.values)
    if content.isascii():
        return [content[start:end].decode() for start, end in pairwise(saved.offsets)]
    # XGBoost 3 counts characters and keeps that many bytes, which garbles any text beyond ASCII.
    # So the rows must supply the names, and they are taken only if they garble in the same way.
    has_order = column is not None and is_category_type(column)
    listed = column.cat.categories if column is not None and has_order else distinct_values(column)
    texts = [str(text) for text in listed]
    for candidate in texts, sorted(texts):
        encoded = [text.encode() for text in candidate]
        for units in candidate, encoded:
            offsets = list(accumulate(map(len, units), initial=0))
            if offsets == saved.offsets and b"".join(encoded).startswith(content):
                return candidate
    raise RuletreeError(
        f"XGBoost did not keep the categories of column {name!r} whole, as they are not all ASCII. "
        "Give import_model rows X that have every category that it was fitted on, and no other."
    )


def _unnamed_notes(name: str, column: pd.Series | None, *, was_a_frame: bool) -> list[str]:
    """Only a frame's categories can have been other numbers than their codes."""
    error = only_codes_error(name)
    if any(isinstance(value, str) for value in distinct_values(column)):
        raise error
    return [str(error)] if was_a_frame else []
