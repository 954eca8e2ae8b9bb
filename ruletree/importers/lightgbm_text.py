"""Reading LightGBM's text model: a header, a block for each tree, and pandas' categories."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_FILE_COLUMNS
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.importers.foreign import (
    LEAF,
    ForeignEnsemble,
    ForeignNodes,
    GivenColumn,
    codes_in_bitset,
    last_rounding_within,
    not_importable,
    require,
)
from ruletree.model.sums.ensemble_schema import FLOAT32_INTEGERS, Reading, is_integer_array
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.sum import Link, LinkFunction, least_score_above_half

_OBJECTIVES: dict[LinkFunction, list[str]] = {
    "logistic": ["binary", "cross_entropy"],
    "softmax": ["multiclass"],
    "exp": ["poisson", "gamma", "tweedie"],
    "identity": [
        *("regression", "regression_l1", "huber", "fair", "quantile", "mape"),
        *("lambdarank", "rank_xendcg"),
    ],
}
_LINKS = {name: function for function, names in _OBJECTIVES.items() for name in names}
_ZERO = float(np.float32(1e-35))  # LightGBM reads a value of at most this size as 0.
# The bits of a test's decision_type.
_IS_CATEGORICAL = 0b0001
_DEFAULT_LEFT = 0b0010
_ZERO_IS_MISSING = 0b0100
_NAN_IS_MISSING = 0b1000

Fields = Mapping[str, str]


def read_lightgbm(text: str, given: Table | None, version: str | None = None) -> ForeignEnsemble:
    """Read the text of a model. After early stopping, it has only the rounds up to the best.

    The rows that LightGBM is `given`, if any, name the categories that the text does not.
    """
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
    nodes = ForeignNodes.joined(list(map(_nodes, blocks)))
    # An array of integers is read as float32, which rounds a date such as 20240131.
    if are_integers := is_integer_array(given):
        sizes = np.abs(nodes.thresholds)
        is_large = (sizes >= FLOAT32_INTEGERS) & (sizes < 2.0**64)
        nodes.thresholds[is_large] = last_rounding_within(nodes.thresholds[is_large])
    is_named = names != [f"Column_{feature}" for feature in range(len(names))]
    ensemble = ForeignEnsemble(
        nodes,
        link,
        Origin("lightgbm", version, respells_names=is_named),
        len(names),
        names if is_named else None,
        range(n_classes),
        np.float64,
        zero_up_to=_ZERO,
        reading=Reading(
            least_code=float(np.nextafter(-1, 0)),
            rounds_integer_arrays=True,
            is_for_integer_arrays=are_integers,
        ),
    )
    return _with_categories(ensemble, header, footer, given)


def _fields(block: str) -> Fields:
    """Read the lines "key=value" of a block. A line without "=" is a flag."""
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _link(header: Fields, n_trees: int) -> tuple[Link, int]:
    """Return the objective's link function, and the number of classes, or 0 for regression."""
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


def _nodes(fields: Fields) -> ForeignNodes:
    """Read one tree. Its splits are numbered first, and then its leaves."""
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
            index = int(thresholds[node])  # Here the "threshold" is the index of a category set.
            require(0 <= index < len(bounds) - 1, "a test has no categories")
            subsets[node] = codes_in_bitset(words[bounds[index] : bounds[index + 1]])
    return ForeignNodes(
        np.vstack([children, np.full((n_leaves, 2), LEAF)]),
        np.pad(numbers("split_feature", np.int64), (0, n_leaves)),
        np.pad(thresholds, (0, n_leaves)),
        np.pad(missing_left, (0, n_leaves)),
        np.ones(n_tests + n_leaves),
        np.pad(values, (n_tests, 0))[:, None],
        subsets,
    )


class _TrainingRange(NamedTuple):
    """A feature's category codes, or its minimum and maximum, in training. Neither if constant."""

    codes: tuple[int, ...] | None = None
    ends: tuple[float, ...] | None = None

    @staticmethod
    def parse(text: str) -> "_TrainingRange":
        """Read "none", a range "[0.5:7]", or the codes "-1:2:0:1", where -1 is for all others."""
        if text == "none":
            return _TrainingRange()
        if text.startswith("["):
            return _TrainingRange(ends=tuple(map(float, text.strip("[]").split(":"))))
        return _TrainingRange(tuple(code for code in map(int, text.split(":")) if code >= 0))

    def could_be_codes(self, n_categories: int) -> bool:
        """Tell whether the training values could be the codes of this many categories."""
        values = self.codes or self.ends or ()
        return all(0 <= value < n_categories and value % 1 == 0 for value in values)


def _with_categories(
    ensemble: ForeignEnsemble, header: Fields, footer: str, given: Table | None
) -> ForeignEnsemble:
    """Add each feature's categories: from the file, else from the `given` rows, else as codes."""
    ranges = [_TrainingRange.parse(text) for text in header["feature_infos"].split(" ")]
    require(len(ranges) == ensemble.n_features, "it miscounts its columns")
    # Without this check, a file that was cut short would seem to have no categories.
    _, end, rest = footer.partition("\nend of parameters")
    listed = rest.strip() or "pandas_categorical:null"  # Only the Python package writes it.
    require(end and listed.startswith("pandas_categorical:"), "it is cut short")
    lists = msgspec.json.decode(listed.partition(":")[2], type=list[list[Label]] | None)
    columns = ensemble.columns_in(given)
    # Without lists, LightGBM takes the codes of whatever frame it is given.
    typed = enumerate(column.categories for column in columns)
    categories = {feature: own for feature, own in typed if own is not None}
    if lists:
        features = _match_lists(lists, ranges, columns, list(categories))
        categories = dict(zip(features, lists, strict=True))
    ordered = [feature for feature in categories if ranges[feature].ends is not None]
    coded = [at for at, own in enumerate(ranges) if own.codes is not None and at not in categories]
    categories |= {at: columns[at].known_codes(ranges[at].codes or ()) for at in coded}
    require(all(len(own) <= MAX_CATEGORIES for own in categories.values()), "too many categories")
    return replace(ensemble, categories=categories, coded_features=coded, ordered_features=ordered)


def _match_lists(
    lists: Sequence[Sequence[Label]],
    ranges: Sequence[_TrainingRange],
    columns: Sequence[GivenColumn],
    of_category_type: list[int],
) -> list[int]:
    """Find the feature of each of the file's lists of categories, or raise if that is uncertain.

    The file has a list for each pandas column of the category type, from left to right, but does
    not name the columns. They need not be those that LightGBM tests as categories: it cuts an
    ordered one as a number, and can be told to take integers as categories. So the lists are
    matched greedily from the left and from the right, and the match is certain if both agree.
    """
    possible = [
        [at for at, own in enumerate(ranges) if own.could_be_codes(len(categories))]
        for categories in lists
    ]
    fitting = [
        [at for at in features if _may_hold(columns[at].values, categories)]
        for categories, features in zip(lists, possible, strict=True)
    ]
    tested_as_categories = [at for at, own in enumerate(ranges) if own.codes is not None]
    # A few rows may have only new categories, so they overrule the file only if they fit it.
    leftmost = _in_order(fitting, 1)
    allowed = fitting if leftmost else possible
    for features in of_category_type, tested_as_categories:
        if len(features) == len(lists) and all(map(list.__contains__, allowed, features)):
            return features
    if not leftmost and any(len(column.cells) for column in columns):
        raise RuletreeError(
            "The categories in this LightGBM model match no columns of the table. It needs the "
            "categories themselves, and not their codes."
        )
    require(leftmost, "its categories match none of its columns")
    rightmost = _in_order(fitting[::-1], -1)
    for categories, first, last in zip(lists, leftmost, rightmost[::-1], strict=True):
        # No tree tests a constant column, so it does not matter which of those a list is given to.
        if first != last and any(own != _TrainingRange() for own in ranges[first : last + 1]):
            raise RuletreeError(
                f"This LightGBM model does not say which column has the categories "
                f"{list(categories[:3])}. Give import_model rows X, from which it can tell."
            )
    return leftmost


def _may_hold(values: Sequence[Label], categories: Sequence[Label]) -> bool:
    """Tell whether `values` is empty or includes one of the categories, also compared as text."""
    known = {*categories, *map(str, categories)}
    return not values or any(value in known or str(value) in known for value in values)


def _in_order(fitting: Sequence[Sequence[int]], step: int) -> list[int]:
    """Greedily pick a feature from each list, each beyond the last pick. Return [] on failure.

    The features are taken from the left if `step` is 1, and from the right if it is -1.
    """
    chosen: list[int] = []
    for features in fitting:
        later = [at for at in features[::step] if not chosen or (at - chosen[-1]) * step > 0]
        if not later:
            return []
        chosen.append(later[0])
    return chosen
