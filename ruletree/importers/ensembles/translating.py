"""From a library's own trees to an `Ensemble` in the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_ENSEMBLE_NODES, MAX_ENSEMBLE_ROUTES
from ruletree._base.tables import Table, as_table, column_names, python_scalar
from ruletree.columns.column import ColumnKind
from ruletree.importers.ensembles.foreign import ForeignEnsemble, GivenFeatures, not_importable
from ruletree.importers.foreign_splits import LEAF
from ruletree.importers.pipeline_columns import INSTEAD, Feature, FeatureTracer
from ruletree.importers.sklearn_inputs import ModelInputs
from ruletree.importers.split_probe import SplitProbe, quietly
from ruletree.importers.translated_splits import TranslatedSplits
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema, Reading, names_in_table
from ruletree.model.sums.tree_terms import first_children
from ruletree.model.trees.routing import NONE
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Translation:
    ensemble: Ensemble
    inputs: ModelInputs
    markers: dict[int, str]
    """By column, the kind of missing value that the ensemble follows."""
    warnings: list[str]


def translate(
    foreign: ForeignEnsemble,
    steps: Pipeline | None,
    target: Outcome,
    X: Table | None,
    given: GivenFeatures,
) -> Translation:
    foreign = _without_unreached_nodes(foreign)
    features, tracer, inputs = _traced(foreign, steps, X)
    _check_size(foreign, features, inputs)
    if steps is not None and foreign.splits.absent_is_missing:
        _check_zeros_of_numbers(foreign, steps, features, inputs)
    probe = SplitProbe(steps, foreign.splits, inputs)
    splits = TranslatedSplits(probe, types_are_known=X is not None, routes_unseen=True)
    splits.translate(features, tracer)

    # A test that sends every value the same way is passed over.
    is_idle = (splits.nodes["threshold"] == np.inf) & (splits.nodes["missing_branch"] == 0)
    order, roots = _level_order(splits.children, foreign.roots, is_idle)
    nodes = splits.nodes[order]
    is_split = nodes["column"] != NONE
    nodes["first_child"][is_split] = first_children(is_split, roots)[is_split]
    nodes["weight"] = 0
    values = np.where(is_split[:, None], 0.0, foreign.values[order])
    origin = foreign.origin if steps is None else replace(foreign.origin, respells_names=False)
    arrays = nodes, roots, np.array(splits.routes, np.int32), values, foreign.first_scores
    is_lightgbm = origin.library == "lightgbm"
    coded = [features[at] for at in foreign.splits.coded_features]
    reading = Reading(
        _threshold_ranges(nodes),
        _missing_code(foreign, features, inputs),
        foreign.may_have_missing_code,
        code_columns=tuple(feature.source for feature in coded if feature.is_raw),
        least_code=float(np.nextafter(-1, 0)) if is_lightgbm else 0.0,
        rounds_integer_arrays=is_lightgbm and steps is None,
        is_for_integer_arrays=is_lightgbm and given.is_integer_array,
    )
    ensemble = Ensemble(
        EnsembleSchema.of(inputs.schema, reading), target, *arrays, foreign.link, origin=origin
    )
    return Translation(ensemble, inputs, splits.markers, [*foreign.notes, *splits.warnings])


def _threshold_ranges(nodes: np.ndarray) -> tuple[tuple[int, float, float], ...]:
    """LightGBM tests for a missing value with the threshold 1e300, which is left out."""
    is_cut = (nodes["column"] != NONE) & (nodes["route_start"] == NONE)
    cuts = nodes[is_cut & (np.abs(nodes["threshold"]) < 1e300)]
    ends = pd.Series(cuts["threshold"]).groupby(cuts["column"]).agg(["min", "max"])
    return tuple(ends.itertuples(name=None))


def _missing_code(
    foreign: ForeignEnsemble, features: list[Feature], inputs: ModelInputs
) -> float | None:
    """Among the user's own numbers. The routes of categories allow for it already."""
    splits = foreign.splits
    if splits.missing_code is not None:
        tested = np.unique(splits.features[splits.children[:, 0] != LEAF])
        for feature in (features[at] for at in tested):
            if not feature.is_raw and feature.source not in inputs.categories:
                name = inputs.schema.columns[feature.source].name
                why = f"a step changes the numbers of {name!r} before they are compared with it"
                raise not_importable(f"XGBoost's missing={splits.missing_code:g}", why)
    return splits.missing_code


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise RuletreeError(f"The model is damaged: {fault}.")


def _without_unreached_nodes(foreign: ForeignEnsemble) -> ForeignEnsemble:
    """XGBoost keeps the nodes that it has pruned. Here they become leaves."""
    splits = foreign.splits
    if len(splits.children) > MAX_ENSEMBLE_NODES:
        raise RuletreeError(f"The model is past the limit of {MAX_ENSEMBLE_NODES:,} nodes.")
    is_leaf = splits.children == LEAF
    _require(np.all(is_leaf[:, 0] == is_leaf[:, 1]), "a test has only one branch")
    order, _ = _level_order(splits.children, foreign.roots, np.zeros(len(is_leaf), bool))
    children = np.full_like(splits.children, LEAF)
    children[order] = splits.children[order]
    tests = np.flatnonzero(children[:, 0] != LEAF)
    tested = splits.features[tests]
    _require(np.all((tested >= 0) & (tested < splits.n_features)), "a test has no column")
    has_categories = all(splits.features[node] in splits.categories for node in splits.subsets)
    _require(has_categories, "it tests a column of numbers for categories")
    _require(all(at < splits.n_features for at in splits.categories), "it miscounts its columns")
    cuts = np.setdiff1d(tests, list(splits.subsets))
    _require(not np.isnan(splits.thresholds[cuts]).any(), "a threshold is not a number")
    return replace(foreign, splits=replace(splits, children=children))


def _level_order(
    children: np.ndarray, roots: np.ndarray, is_skipped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes tree by tree and level by level, and where each tree starts among them."""
    levels = []
    level = roots.copy()
    is_seen = np.zeros(len(children), bool)
    while len(level):
        while (skipped := is_skipped[level]).any():
            level[skipped] = children[level[skipped], 0]
        is_new = not is_seen[level].any() and len(np.unique(level)) == len(level)
        _require(is_new, "two branches lead to one node")
        is_seen[level] = True
        levels.append(level)
        level = children[level].ravel()
        level = level[level != LEAF]
    order = np.concatenate(levels)
    trees = np.searchsorted(roots, order, side="right") - 1
    by_tree = np.argsort(trees, kind="stable")
    return order[by_tree], np.searchsorted(trees[by_tree], np.arange(len(roots))).astype(np.int64)


def _traced(
    foreign: ForeignEnsemble, steps: Pipeline | None, X: Table | None
) -> tuple[list[Feature], FeatureTracer, ModelInputs]:
    """The features that the trees are given, and the user's columns that they are made from."""
    n_columns, names = _user_columns(foreign, steps, X)
    tracer = FeatureTracer()
    features = tracer.through(steps, [Feature(source) for source in range(n_columns)])
    splits = foreign.splits
    _require(len(features) == splits.n_features, "its steps and its trees have other columns")
    category_types = {}
    for position, known in splits.categories.items():
        feature = features[position]
        _require(pd.Index(known).is_unique, "it repeats a category")
        tracer.encode(feature, pd.Index(known).to_numpy(), "A test of categories")
        needs_pandas_type = foreign.origin.library != "scikit-learn" and feature.is_raw
        if needs_pandas_type and position not in splits.coded_features:
            is_ordered = position in foreign.ordered_features
            category_types[feature.source] = pd.CategoricalDtype(known, is_ordered)
    inputs = replace(ModelInputs.of(n_columns, names, tracer), category_types=category_types)
    _require(len(inputs.schema.positions) == n_columns, "it repeats a column")
    inputs = _with_kinds(inputs, {feature.source for feature in features}, X)
    if steps is None:  # Only a step could compute otherwise on other types, or refuse infinity.
        return (
            features,
            tracer,
            replace(inputs, schema=replace(inputs.schema, allows_infinity=True)),
        )
    return features, tracer, inputs if X is None else inputs.typed_like(X)


def _user_columns(
    foreign: ForeignEnsemble, steps: Pipeline | None, X: Table | None
) -> tuple[int, Sequence[Any] | None]:
    """How many there are, and their names."""
    if steps is not None:
        if not hasattr(steps[0], "n_features_in_"):
            raise RuletreeError(
                f"The first step ({type(steps[0]).__name__}) does not take a table of columns. "
                + INSTEAD
            )
        return steps[0].n_features_in_, getattr(steps[0], "feature_names_in_", None)
    n_columns = foreign.splits.n_features
    table_names = None if X is None else column_names(as_table(X))
    if foreign.names is None:
        are_ours = set(table_names or ()) == {f"x{position}" for position in range(n_columns)}
        is_whole = len(table_names or ()) == n_columns
        return n_columns, table_names if is_whole and not are_ours else None
    if foreign.origin.respells_names and table_names is not None:
        return n_columns, names_in_table(foreign.names, table_names)
    return n_columns, foreign.names


def _with_kinds(inputs: ModelInputs, read: set[int], X: Table | None) -> ModelInputs:
    """Mark the columns that the pipeline drops, and give their order to those that have one."""
    columns = list(inputs.schema.columns)
    categories = dict(inputs.categories)
    for source, column in enumerate(columns):
        if source not in read:
            columns[source] = replace(column, is_dropped=True)
            continue
        dtype = inputs.category_types.get(source)
        if isinstance(X, pd.DataFrame) and not (dtype is not None and dtype.ordered):
            dtype = X.dtypes.get(column.name)
        if source in categories and getattr(dtype, "ordered", False):
            assert dtype is not None
            labels = [
                label for label in map(python_scalar, dtype.categories) if label in column.codes
            ]
            if len(labels) == len(column.categories):
                columns[source] = replace(column, kind=ColumnKind.ORDERED, categories=tuple(labels))
                categories[source] = [categories[source][column.codes[label]] for label in labels]
    schema = replace(inputs.schema, columns=tuple(columns))
    return replace(inputs, schema=schema, categories=categories)


def _check_size(foreign: ForeignEnsemble, features: list[Feature], inputs: ModelInputs) -> None:
    splits = foreign.splits
    sizes = np.array([len(inputs.categories.get(feature.source, ())) for feature in features])
    if sizes[splits.features[splits.children[:, 0] != LEAF]].sum() > MAX_ENSEMBLE_ROUTES:
        raise RuletreeError(
            f"The model is past the limit of {MAX_ENSEMBLE_ROUTES:,} for its tests of categories "
            "times their categories."
        )


def _check_zeros_of_numbers(
    foreign: ForeignEnsemble, steps: Pipeline, features: list[Feature], inputs: ModelInputs
) -> None:
    """In a sparse matrix XGBoost takes 0 as missing. For a number, no threshold can say that."""
    if not sparse.issparse(quietly(steps.transform, inputs.table(1, {}))):
        return
    splits = foreign.splits
    tests = np.flatnonzero(splits.children[:, 0] != LEAF)
    sources = np.array([feature.source for feature in features])[splits.features[tests]]
    is_number = ~np.isin(sources, list(inputs.categories))
    differs = splits.go_left(np.zeros(len(tests)), tests) != splits.missing_left[tests]
    if np.any(is_number & differs):
        name = inputs.schema.columns[sources[is_number & differs][0]].name
        raise not_importable(
            "XGBoost after a step with sparse output",
            f"it takes a 0 in {name!r} as missing. With sparse_threshold=0 and a new fit it can be",
        )
