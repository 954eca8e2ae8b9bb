"""Reading LightGBM's text model: a header, a block for each tree, and pandas' categories."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from ruletree._base.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_FILE_COLUMNS
from ruletree._base.wording import Label
from ruletree.importers.ensembles.foreign import (
    ForeignEnsemble,
    GivenFeatures,
    distinct_values,
    is_category_type,
    known_codes,
    not_importable,
    require,
)
from ruletree.importers.ensembles.lightgbm_categories import FeatureRange, features_of_lists
from ruletree.importers.foreign_splits import (
    FLOAT32_INTEGERS,
    LEAF,
    ForeignSplits,
    codes_in_bitset,
    joined_children,
    tree_starts,
)
from ruletree.model.sums.ensemble import Origin
from ruletree.model.sums.ensemble_schema import only_codes_error
from ruletree.model.sums.sum import Link, LinkFunction, least_score_above_half

_LINKS: dict[str, LinkFunction] = {
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "lambdarank": "identity",
    "rank_xendcg": "identity",
}
_ZERO = float(np.float32(1e-35))  # LightGBM reads a value of at most this size as 0.
# The bits of a test's decision_type.
_IS_CATEGORICAL = 0b0001
_DEFAULT_LEFT = 0b0010
_ZERO_IS_MISSING = 0b0100
_NAN_IS_MISSING = 0b1000

Fields = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class _Tree:
    """Its tests come first, and then its leaves."""

    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    subsets: dict[int, np.ndarray]


def read_lightgbm(text: str, given: GivenFeatures, version: str | None = None) -> ForeignEnsemble:
    """LightGBM saves only the rounds up to the best, so early stopping needs no thought."""
    body, end, footer = text.replace("\r\n", "\n").partition("\nend of trees\n")
    require(end, "it ends before its last tree")
    header, *blocks = map(_fields, body.split("\nTree="))
    names = header["feature_names"].split(" ")
    require(len(names) <= MAX_FILE_COLUMNS, "it has too many columns")
    require(len(names) == int(header["max_feature_idx"]) + 1, "it miscounts its columns")
    require(blocks, "it has no trees")
    n_listed = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(blocks)
    require(n_listed == len(blocks), "it miscounts its trees")
    link, n_classes = _link(header, len(blocks))
    trees = [_tree(block) for block in blocks]
    roots = tree_starts([tree.values for tree in trees])
    children = joined_children([tree.children for tree in trees])
    splits = ForeignSplits(
        len(names),
        children,
        np.concatenate([tree.features for tree in trees]),
        np.concatenate([tree.thresholds for tree in trees]),
        np.concatenate([tree.missing_left for tree in trees]),
        np.ones(len(children)),
        np.float64,
        {
            int(root + node): codes
            for tree, root in zip(trees, roots, strict=True)
            for node, codes in tree.subsets.items()
        },
        zero_up_to=_ZERO,
    )
    if given.is_integer_array:
        splits = _for_integer_arrays(splits)
    is_named = names != [f"Column_{feature}" for feature in range(len(names))]
    ensemble = ForeignEnsemble(
        splits,
        roots,
        np.concatenate([tree.values for tree in trees])[:, None],
        np.arange(len(trees), dtype=np.int64) % link.n_scores,
        link,
        Origin("lightgbm", version, respells_names=is_named),
        names if is_named else None,
        n_classes,
    )
    return _with_categories(ensemble, header, footer, given)


def _for_integer_arrays(splits: ForeignSplits) -> ForeignSplits:
    """LightGBM reads those as float32, which rounds large integers such as the date 20240131."""
    sizes = np.abs(splits.thresholds)
    large = np.flatnonzero((sizes >= FLOAT32_INTEGERS) & (sizes < 2.0**64))
    thresholds = splits.thresholds.copy()
    thresholds[large] = replace(splits, number_type=np.float32).last_left(large)
    return replace(splits, thresholds=thresholds)


def _fields(block: str) -> Fields:
    """A line without "=" is a flag."""
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _link(header: Fields, n_trees: int) -> tuple[Link, int]:
    """And the number of classes."""
    objective, *options = header.get("objective", "custom").split(" ")
    if objective not in _LINKS:
        raise not_importable(f"LightGBM's objective {objective!r}")
    if "sqrt" in options:
        raise not_importable("LightGBM's reg_sqrt")
    function = _LINKS[objective]
    n_scores = int(header["num_tree_per_iteration"])
    require(0 < n_scores <= MAX_CLASSES and n_trees % n_scores == 0, "it miscounts its classes")
    steepness = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    require(steepness > 0, "its sigmoid is not rising")
    link = Link(
        function,
        (0.0,) * n_scores,  # The first trees hold the base values.
        n_trees // n_scores if "average_output" in header else 1,
        steepness,
        least_score_above_half(np.float64, steepness),
    )
    return link, {"binary": 2, "multiclass": n_scores}.get(objective, 0)


def _tree(fields: Fields) -> _Tree:
    if fields.get("is_linear", "0") != "0":
        raise not_importable("LightGBM's linear_tree", "its leaves are not constant")
    n_leaves = int(fields["num_leaves"])
    n_tests = n_leaves - 1

    def numbers(key: str, dtype: type, length: int = n_tests) -> np.ndarray:
        found: np.ndarray = np.array(fields.get(key, "").split(), dtype)
        require(len(found) == length, f"a tree's {key} is of the wrong length")
        return found

    values = numbers("leaf_value", np.float64, n_leaves)
    kinds = numbers("decision_type", np.int64)
    thresholds = numbers("threshold", np.float64)
    is_categorical = (kinds & _IS_CATEGORICAL) != 0
    if np.any(kinds[~is_categorical] & _ZERO_IS_MISSING):
        raise not_importable("LightGBM's zero_as_missing")
    # In a column that had no missing value in training, one is read as 0.
    missing_left = np.where(kinds & _NAN_IS_MISSING, (kinds & _DEFAULT_LEFT) != 0, thresholds >= 0)
    missing_left[is_categorical] = False

    children = np.column_stack([numbers("left_child", np.int64), numbers("right_child", np.int64)])
    require(np.all((children >= -n_leaves) & (children < n_tests)), "a branch leads nowhere")
    children = np.where(children < 0, n_tests + ~children, children)  # Leaf k is written as ~k.

    subsets = {}
    if is_categorical.any():
        bounds = numbers("cat_boundaries", np.int64, int(fields["num_cat"]) + 1)
        words = numbers("cat_threshold", np.uint32, bounds[-1])
        for node in np.flatnonzero(is_categorical).tolist():
            index = int(thresholds[node])  # Here it numbers the test's set.
            require(0 <= index < len(bounds) - 1, "a test has no categories")
            subsets[node] = codes_in_bitset(words[bounds[index] : bounds[index + 1]])
    return _Tree(
        np.vstack([children, np.full((n_leaves, 2), LEAF)]),
        np.pad(numbers("split_feature", np.int64), (0, n_leaves)),
        np.pad(thresholds, (0, n_leaves)),
        np.pad(missing_left, (0, n_leaves)),
        np.pad(values, (n_tests, 0)),
        subsets,
    )


def _with_categories(
    ensemble: ForeignEnsemble, header: Fields, footer: str, given: GivenFeatures
) -> ForeignEnsemble:
    splits = ensemble.splits
    ranges = [FeatureRange.parse(text) for text in header["feature_infos"].split(" ")]
    require(len(ranges) == splits.n_features, "it miscounts its columns")
    # Without this check, a file that was cut short would seem to have no categories.
    _, end, rest = footer.partition("\nend of parameters")
    listed = rest.strip() or "pandas_categorical:null"  # Only the Python package writes it.
    require(end and listed.startswith("pandas_categorical:"), "it is cut short")
    lists = msgspec.json.decode(listed.partition(":")[2], type=list[list[Label]] | None)
    columns = [given.column(feature, ensemble.names) for feature in range(len(ranges))]
    categories: dict[int, list]
    if lists:
        categories = dict(zip(features_of_lists(lists, ranges, columns), lists, strict=True))
    else:  # LightGBM then takes the codes of whatever frame it is given.
        typed = [(at, own) for at, own in enumerate(columns) if own is not None]
        categories = {at: own.cat.categories.tolist() for at, own in typed if is_category_type(own)}
    ordered = [feature for feature in categories if ranges[feature].ends is not None]
    coded = [at for at, own in enumerate(ranges) if own.codes is not None and at not in categories]
    for feature in coded:
        if any(isinstance(value, str) for value in distinct_values(columns[feature])):
            raise only_codes_error(ensemble.names[feature] if ensemble.names else f"x{feature}")
        categories[feature] = known_codes(ranges[feature].codes or (), columns[feature])
    require(all(len(own) <= MAX_CATEGORIES for own in categories.values()), "too many categories")
    return replace(
        ensemble,
        splits=replace(splits, categories=categories, coded_features=coded),
        ordered_features=ordered,
    )
