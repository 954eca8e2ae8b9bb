"""Reading XGBoost's JSON or UBJSON model, by the schema that XGBoost documents."""

import json
from dataclasses import replace
from itertools import accumulate, pairwise
from math import isnan, log
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_FILE_COLUMNS
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.importers.file_kinds import UBJSON_START
from ruletree.importers.foreign import (
    LEAF,
    ForeignEnsemble,
    ForeignNodes,
    GivenColumn,
    not_importable,
    require,
)
from ruletree.model.sums.ensemble_schema import Reading, only_codes_error
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.sum import Link, LinkFunction, least_score_above_half

_OBJECTIVES: dict[LinkFunction, list[str]] = {
    "logistic": ["binary:logistic", "reg:logistic"],
    "softmax": ["multi:softprob", "multi:softmax"],
    "exp": ["count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"],
    "identity": [
        *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
        *("reg:quantileerror", "rank:pairwise", "rank:ndcg", "rank:map"),
    ],
}
_LINKS = {name: function for function, names in _OBJECTIVES.items() for name in names}
_UBJSON_NUMBERS = {
    b"i": "i1",
    b"U": "u1",
    b"I": "i2",
    b"l": "i4",
    b"L": "i8",
    b"d": "f4",
    b"D": "f8",
}
_UBJSON_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


class Stated(NamedTuple):
    """The XGBoost options that the user gave to `import_model`. None means "as the file says"."""

    missing: float | None = None
    rounds: Literal["best", "all"] | None = None


UNSTATED = Stated()


class _Tree(msgspec.Struct):
    tree_param: dict[str, str]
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


class _Trees(msgspec.Struct):
    gbtree_model_param: dict[str, str]
    trees: list[_Tree]
    tree_info: list[int]  # The class of each tree.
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


def read_xgboost(content: bytes, given: Table | None, stated: Stated) -> ForeignEnsemble:
    """Read the content of a model's file, to predict as the estimator that saved it, if one did.

    The rows that XGBoost is `given`, if any, name the categories that the file does not.
    """
    # XGBoost writes NaN, which only this JSON parser takes, and its parameters as text.
    parse = _decode_ubjson if content.startswith(UBJSON_START) else json.loads
    document = msgspec.convert(parse(content), _Document, strict=False)
    learner = document.learner
    parameters = learner.learner_model_param
    require(0 < parameters.num_feature <= MAX_FILE_COLUMNS, "it has no columns, or too many")
    require(0 <= parameters.num_class <= MAX_CLASSES, "it has too many classes")
    require(len(learner.feature_names) in (0, parameters.num_feature), "it lacks column names")
    model, drop_weights = _trees_of(learner)
    link = _link(learner)
    n_trees = _trees_in_use(learner, model, stated.rounds)
    saved = msgspec.convert(json.loads(learner.attributes.get("scikit_learn", "{}")), _Estimator)
    missing = saved.missing if stated.missing is None else stated.missing
    code = missing if isinstance(missing, float) and not isnan(missing) else None
    if code is not None and not abs(code) < float(np.finfo(np.float32).max):
        raise not_importable(f"XGBoost's missing={code}")
    n_classes = parameters.num_class if link.function == "softmax" else 0
    if learner.objective.name == "binary:logistic":
        n_classes = 2
    named = saved.classes_ or []
    ensemble = ForeignEnsemble(
        ForeignNodes.joined(list(map(_nodes, model.trees[:n_trees], drop_weights))),
        link,
        Origin("xgboost", ".".join(map(str, document.version))),
        parameters.num_feature,
        learner.feature_names or None,
        named if len(set(named)) == len(named) == n_classes else range(n_classes),
        np.float32,
        np.array(model.tree_info[:n_trees], np.int64),
        absent=np.nan,
        reading=Reading(missing_code=code, may_have_missing_code=missing is msgspec.UNSET),
    )
    return _with_categories(ensemble, learner, model, given)


def _trees_of(learner: _Learner) -> tuple[_Trees, list[float]]:
    """Return the trees and each one's weight, which is 1 except in a DART booster."""
    booster = learner.gradient_booster
    if booster.name not in ("gbtree", "dart"):
        raise not_importable(f"XGBoost's booster {booster.name!r}", "it is not made of trees")
    if learner.learner_model_param.num_target > 1:
        raise not_importable("An XGBoost model with several targets")
    model = msgspec.convert((booster.gbtree or booster).model, _Trees, strict=False)
    if any(int(tree.tree_param.get("size_leaf_vector", 1)) > 1 for tree in model.trees):
        raise not_importable("XGBoost's multi_strategy='multi_output_tree'")
    weights = booster.weight_drop or model.weight_drop or [1.0] * len(model.trees)
    require(model.trees, "it has no trees")
    require(len(model.trees) == len(model.tree_info) == len(weights), "it miscounts its trees")
    return model, weights


def _link(learner: _Learner) -> Link:
    """Return the link of the model's objective, with the scores that the trees start from."""
    objective = learner.objective.name
    if objective not in _LINKS:
        raise not_importable(f"XGBoost's objective {objective!r}")
    function = _LINKS[objective]
    parameters = learner.learner_model_param
    # The base score is given as a prediction, which XGBoost makes a raw score in float32.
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
    """Count the trees that predict: an estimator stops at the best round, a Booster does not."""
    n_trees = len(model.trees)
    if "best_iteration" not in learner.attributes or rounds == "all":
        return n_trees
    n_rounds = int(learner.attributes["best_iteration"]) + 1
    require(n_rounds > 0, "its best round does not exist")
    if model.iteration_indptr is not None:
        n_best = model.iteration_indptr[min(n_rounds, len(model.iteration_indptr) - 1)]
    else:
        n_classes = max(learner.learner_model_param.num_class, 1)
        n_parallel = int(model.gbtree_model_param.get("num_parallel_tree", 1))
        n_best = min(n_rounds * n_classes * n_parallel, n_trees)
    require(0 < n_best <= n_trees, "its best round does not exist")
    if rounds == "best" or "scikit_learn" in learner.attributes or n_best == n_trees:
        return n_best
    raise RuletreeError(
        f"This XGBoost model was best after round {n_rounds}, and its file does not say whether "
        "it is used up to there. Give --rounds best if it is, as by XGBClassifier and "
        "XGBRegressor, and --rounds all if not, as by Booster.predict. In Python, import_model "
        "takes rounds."
    )


def _nodes(tree: _Tree, factor: float) -> ForeignNodes:
    """Read one tree, whose leaves are multiplied by a factor."""
    by_node = tree.split_indices, tree.split_conditions, tree.default_left, tree.sum_hessian
    n_nodes = len(tree.left_children)
    is_whole = all(len(entries) == n_nodes > 0 for entries in (tree.right_children, *by_node))
    require(is_whole, "a tree's lists differ in length")
    children = np.array([tree.left_children, tree.right_children], np.int64).T
    require(np.all((children >= LEAF) & (children < n_nodes)), "a branch leads nowhere")
    codes = np.array(tree.categories, np.int64)
    require(np.all((codes >= 0) & (codes < MAX_CATEGORIES)), "a category's code is out of range")
    tests = zip(tree.categories_nodes, tree.categories_segments, tree.categories_sizes, strict=True)
    subsets = {node: codes[start : start + size] for node, start, size in tests}
    require(all(0 <= node < n_nodes for node in subsets), "a test has no node")

    missing_left = np.array(tree.default_left)
    if swapped := list(subsets):  # XGBoost sends the listed categories to the right.
        children[swapped] = children[swapped, ::-1]
        missing_left[swapped] = ~missing_left[swapped]
    conditions = np.array(tree.split_conditions, np.float32)
    return ForeignNodes(
        children,
        np.array(tree.split_indices, np.int64),
        np.nextafter(conditions, -np.inf).astype(np.float64),  # XGBoost tests "<".
        missing_left,
        np.array(tree.sum_hessian),
        (conditions * np.float32(factor)).astype(np.float64)[:, None],
        subsets,
    )


def _with_categories(
    ensemble: ForeignEnsemble, learner: _Learner, model: _Trees, given: Table | None
) -> ForeignEnsemble:
    """Add each feature's categories: from the file, else from the `given` rows, else as codes."""
    nodes, code = ensemble.nodes, ensemble.reading.missing_code
    encodings = model.cats.enc if model.cats else []
    features = [at for at, kind in enumerate(learner.feature_types) if kind == "c"]
    columns = ensemble.columns_in(given) if features else []
    categories, coded, notes = {}, [], []
    for feature in features:
        column = columns[feature]
        if encodings and encodings[feature].values:
            categories[feature] = _category_names(encodings[feature], column)
        elif column.categories is not None:
            categories[feature] = column.categories
        else:
            tested = (own for node, own in nodes.subsets.items() if nodes.features[node] == feature)
            n_codes = 1 + max((int(codes.max(initial=0)) for codes in tested), default=0)
            extra = [] if code is None else [int(code) if code.is_integer() else code]
            categories[feature] = sorted({*column.known_codes(range(n_codes)), *extra})
            coded.append(feature)
            if (
                ensemble.names
            ):  # Only a frame's categories can have been other numbers than their codes.
                notes.append(str(only_codes_error(column.name)))
    return replace(ensemble, categories=categories, coded_features=coded, notes=notes)


def _category_names(saved: _Names, column: GivenColumn) -> list[Any]:
    """Decode the categories that the file saved for one feature."""
    if saved.offsets is None:
        return saved.values
    content = bytes(int(byte) % 256 for byte in saved.values)
    if content.isascii():
        return [content[start:end].decode() for start, end in pairwise(saved.offsets)]
    # XGBoost 3 counts characters and keeps that many bytes, which garbles any text beyond ASCII.
    # So the rows must supply the names, and they are taken only if they garble in the same way.
    texts = list(map(str, column.categories or column.values))
    for candidate in texts, sorted(texts):
        encoded = [text.encode() for text in candidate]
        for units in candidate, encoded:
            offsets = list(accumulate(map(len, units), initial=0))
            if offsets == saved.offsets and b"".join(encoded).startswith(content):
                return candidate
    raise RuletreeError(
        f"XGBoost did not keep the categories of column {column.name!r} whole, as they are not all "
        "ASCII. Give import_model rows X that have every category that it was fitted on, and no "
        "other."
    )


def _decode_ubjson(content: bytes) -> Any:
    """Decode Universal Binary JSON (draft 12), as far as XGBoost writes it.

    No library reads these files reliably. bjdata 0.6.6 fails on them, and so does py-ubjson 0.16.1
    wherever it was installed without a C compiler.
    """
    position = 0

    def take(n_bytes: int) -> bytes:
        nonlocal position
        require(0 <= n_bytes <= len(content) - position, "it is cut short")
        position += n_bytes
        return content[position - n_bytes : position]

    def skips(marker: bytes) -> bool:
        return content.startswith(marker, position) and bool(take(1))

    def numbers(marker: bytes, count: int) -> list[Any]:
        require(marker in _UBJSON_NUMBERS, f"byte {position:,} is of no known type")
        dtype = np.dtype(">" + _UBJSON_NUMBERS[marker])
        return np.frombuffer(take(count * dtype.itemsize), dtype).tolist()

    def length() -> int:
        (count,) = numbers(take(1), 1)
        require(isinstance(count, int), "a length is not a whole number")
        return count

    def value() -> Any:
        marker = take(1)
        if marker == b"{":
            members = {}
            while not skips(b"}"):
                key = take(length()).decode()
                members[key] = value()
            return members
        if marker == b"[":
            shared_type = take(1) if skips(b"$") else None
            require(skips(b"#"), "a list has no length")
            count = length()
            return numbers(shared_type, count) if shared_type else [value() for _ in range(count)]
        if marker == b"S":
            return take(length()).decode()
        return _UBJSON_CONSTANTS[marker] if marker in _UBJSON_CONSTANTS else numbers(marker, 1)[0]

    return value()
