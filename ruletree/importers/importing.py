"""`import_model`: a booster, a forest or a linear model, as a sum in the user's own columns.

A library's reader gives a `ForeignEnsemble`. Its `Translation` puts that into the user's columns,
and the `Original`, if there is one, checks the result.
"""

import sys
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree

from ruletree._base.errors import RuletreeError, quietly, warn
from ruletree._base.limits import MAX_BOOSTER_BYTES
from ruletree._base.options import UNSET, check_option, one_of
from ruletree._base.output import FilePath
from ruletree._base.tables import Table, as_table, column_names, default_names, python_scalar
from ruletree._base.wording import Label
from ruletree.columns.column import ColumnKind
from ruletree.importers.file_kinds import check_is_readable, is_xgboost_file
from ruletree.importers.foreign import Damaged, ForeignEnsemble, not_importable
from ruletree.importers.lightgbm_text import read_lightgbm
from ruletree.importers.original import (
    Original,
    check_is_plain,
    is_bare_booster,
    library_of,
    reporting_refusals,
)
from ruletree.importers.pipelines import (
    REFUSALS,
    ModelInputs,
    Threshold,
    refuse_empty_wrapper,
)
from ruletree.importers.probing import Translation
from ruletree.importers.sklearn_linear import LinearTranslation, is_linear, read_linear
from ruletree.importers.sklearn_trees import read_sklearn
from ruletree.importers.translating import TreeTranslation, trace_inputs
from ruletree.importers.wrappers import unwrap_calibrated, with_calibration, with_threshold
from ruletree.importers.xgboost_json import UNSTATED, Stated, read_xgboost
from ruletree.model.sums.ensemble_schema import EnsembleSchema, names_in_table
from ruletree.model.sums.imported import ImportedModel
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

_FAULTS = Damaged, msgspec.MsgspecError, ValueError, LookupError, OverflowError, RecursionError


class Imported(NamedTuple):
    """An ensemble, with the warnings about its import that are yet to be given."""

    ensemble: ImportedModel
    original: Original | None
    """The fitted model that was imported, or None if a file was."""
    warnings: list[str]


def import_model(
    model: Any,
    X: Table | None = None,
    *,
    classes: Iterable[Label] | None = None,
    missing: float | None = None,
    rounds: Literal["best", "all"] | None = None,
) -> ImportedModel:
    """Import XGBoost, LightGBM, or a scikit-learn tree, forest, booster or linear model, exactly.

    The result works in the columns that a pipeline was given, and needs none of the libraries. A
    fitted model is checked against its own answers, on rows that lie on and beside its thresholds.
    Whatever cannot be imported exactly is refused by name.

    Args:
        model: A fitted classifier, regressor or `Booster`, alone or at the end of a `Pipeline` of
            the steps that `from_sklearn` takes, and inside any fitted searches, `FrozenEstimator`s
            and threshold classifiers, or a `CalibratedClassifierCV` with one model of two classes.
            Or the path of XGBoost's JSON or UBJSON file or LightGBM's text file. A pickle is never
            opened.
        X: Rows as the model takes them. The import is checked on them too. They also supply what a
            file may lack: the spelling of its columns, and which categories its codes stand for.
        classes: The names of the model's classes 0, 1, …, in that order. By default a fitted
            classifier's own, and otherwise those numbers.
        missing: For XGBoost's file or `Booster`, the `missing` that it was fitted with, which may
            be NaN. Unless that is given or saved, a far-off code such as -999 in rows is an error.
        rounds: For XGBoost's file or `Booster` after early stopping, "best" to predict as its
            estimators do, or "all" as a `Booster` does. A file that no estimator saved needs it.

    Returns:
        A sum of trees or of linear terms that predicts as the original does. The columns of its
        `predict_proba` are in the order of its `classes_`, as the original's are.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.ensemble import GradientBoostingClassifier
        >>> original = GradientBoostingClassifier().fit([[20], [25], [60], [70]], [0, 0, 1, 1])
        >>> rt.import_model(original, classes=["young", "old"]).predict([[42], [43]]).tolist()
        ['young', 'old']
    """
    check_option("rounds", rounds, UNSET | one_of("best", "all"))
    if not isinstance(missing, Real | None):
        raise RuletreeError(f"missing must be a number, which may be NaN, not {missing!r}.")
    stated = Stated(None if missing is None else float(missing), rounds)
    is_booster = is_bare_booster(model) and library_of(model) == "xgboost"
    if stated != UNSTATED and not (is_xgboost_file(model) if _is_path(model) else is_booster):
        raise RuletreeError("missing and rounds apply only to XGBoost's file or Booster.")
    imported = import_quietly(model, X, classes, stated)
    if X is not None:
        schema, used = imported.ensemble.schema, imported.ensemble.used_columns
        assert isinstance(schema, EnsembleSchema)
        schema.warn_of_other_scale(schema.encode(X, used, warns=False), used)
    for message in imported.warnings:
        warn(message)
    return imported.ensemble


def _is_path(model: object) -> bool:
    return isinstance(model, str | PathLike)


def may_be_importable(model: object) -> bool:
    """Tell whether a model is a file, an ensemble or linear. Its import may still fail."""
    estimator = unwrap_calibrated(model)[0].estimator
    is_ensemble = library_of(estimator) is not None and not isinstance(estimator, BaseDecisionTree)
    return _is_path(model) or is_ensemble


def needs_import(model: object) -> bool:
    """Tell whether a model is a file or a `Booster`, which cannot predict classes unimported."""
    return _is_path(model) or is_bare_booster(model)


def import_quietly(
    model: Any,
    X: Table | None,
    classes: Iterable[Label] | None = None,
    stated: Stated = UNSTATED,
    *,
    max_nodes: int | None = None,
) -> Imported:
    """Import a model as `import_model` does, but return the warnings and the original too."""
    if X is not None and as_table(X).shape[0] == 0:
        X = None
    if _is_path(model):
        imported = import_file(model, X, classes, stated)
        if X is not None:  # Fail here, and not at prediction, if X lacks a column.
            quietly(imported.ensemble.encode, X)
        return imported
    (steps, estimator, threshold), calibrated = unwrap_calibrated(model)
    try:
        features = X if steps is None or X is None else quietly(steps.transform, X)
    except REFUSALS as error:
        raise RuletreeError(f"The model does not take X: {error}") from error
    with reporting_refusals():
        foreign = _read_estimator(estimator, features, stated, calibrated is not None)
        if calibrated is not None:
            foreign = with_calibration(foreign, calibrated)
        if max_nodes is not None and len(foreign.nodes.values) > max_nodes:
            raise RuletreeError(f"With over {max_nodes:,} nodes, only import_model imports it.")
        target = _target(foreign, classes, is_booster=is_bare_booster(estimator))
        translation = _translate(foreign, target, X, steps, threshold)
        original = Original(model, translation, stated.rounds)
        original.check(original.ensemble, [original.random_rows()], X, translation.warnings)
    return Imported(translation.ensemble, original, translation.warnings)


def import_file(
    path: FilePath, X: Table | None, classes: Iterable[Label] | None, stated: Stated
) -> Imported:
    """Import a booster's file. `X` only tells how columns and categories are spelled."""
    library = check_is_readable(path)
    if Path(path).stat().st_size > MAX_BOOSTER_BYTES:
        raise RuletreeError(f"{path} is past the limit of {MAX_BOOSTER_BYTES:,} bytes.")
    content = Path(path).read_bytes()
    try:
        if library == "xgboost":
            foreign = read_xgboost(content, X, stated)
        else:
            foreign = read_lightgbm(content.decode(), X)
        translation = _translate(foreign, _target(foreign, classes, is_booster=True), X)
    except RuletreeError:
        raise
    except _FAULTS as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise RuletreeError(f"{path} is damaged: {fault[:200]}.") from None
    return Imported(translation.ensemble, None, translation.warnings)


def _read_estimator(
    estimator: Any, given: Table | None, stated: Stated, is_calibrated: bool
) -> ForeignEnsemble:
    """Read a fitted model with its library's reader, or raise an error that names it."""
    refuse_empty_wrapper(estimator)
    library = library_of(estimator)
    if library is None:
        raise RuletreeError(
            "import_model takes XGBoost, LightGBM, and scikit-learn's trees, random forests, extra "
            f"trees, gradient boosting and linear models, not {type(estimator).__name__}. "
            "extract_rules imitates any model."
        )
    check_is_plain(estimator, library)
    is_bare = is_bare_booster(estimator)
    if is_linear(estimator):
        foreign = read_linear(estimator, is_calibrated=is_calibrated)
    elif library == "sklearn":
        foreign = read_sklearn(estimator)
    elif library == "lightgbm":
        text = (estimator if is_bare else estimator.booster_).model_to_string()
        foreign = read_lightgbm(text, given, sys.modules[library].__version__)
    else:
        booster, stated = estimator, Stated(stated.missing, stated.rounds or "all")
        if not is_bare:
            missing = float("nan" if estimator.missing is None else estimator.missing)
            booster, stated = estimator.get_booster(), Stated(missing, "best")
        foreign = read_xgboost(bytes(booster.save_raw("json")), given, stated)
    if is_bare:
        return foreign
    classes = estimator.classes_ if is_classifier(estimator) else ()
    if len(classes) and foreign.link.function == "identity" and foreign.link.n_scores == 1:
        raise not_importable("A classifier that was fitted as a regressor", "it has no risks")
    return replace(foreign, classes=classes)


def _target(foreign: ForeignEnsemble, named: Iterable[Label] | None, is_booster: bool) -> Outcome:
    """Make an imported model's target, with the class names in `named` if the user gave any."""
    own = tuple(map(python_scalar, foreign.classes))
    if named is None:
        return outcome_of(None, own)
    # A logistic objective for regression on proportions can serve for two classes too.
    n_classes = 2 if is_booster and foreign.link.function == "logistic" else len(own)
    if not n_classes:
        raise RuletreeError("classes: this model predicts a number, and so has no classes.")
    is_list = isinstance(named, Iterable) and not isinstance(named, str | set | dict)
    labels = tuple(map(python_scalar, named)) if is_list else ()
    are_labels = all(isinstance(label, Label) and not pd.isna(label) for label in labels)
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    if not are_labels or is_mixed or not len(labels) == len(set(labels)) == n_classes:
        raise RuletreeError(
            f"classes must list {n_classes} different names, all text or all numbers, in the order "
            f"of the model's classes, not {named!r}."
        )
    return outcome_of(None, labels)


def _translate(
    foreign: ForeignEnsemble,
    target: Outcome,
    X: Table | None,
    steps: Pipeline | None = None,
    threshold: Threshold | None = None,
) -> Translation:
    """Translate the model into the user's columns, taking names, orders and dtypes from `X`."""
    if steps is None and X is not None and (names := column_names(as_table(X))):
        are_made_up = set(names) == set(default_names(foreign.n_features))
        if foreign.names is None and len(names) == foreign.n_features and not are_made_up:
            foreign = replace(foreign, names=names)
        elif foreign.names is not None and foreign.origin.respells_names:
            foreign = replace(foreign, names=names_in_table(foreign.names, names))
    inputs = _with_kinds(trace_inputs(foreign, steps), X)
    if threshold is not None:
        foreign, target = with_threshold(foreign, target, threshold)
    translation: Translation
    if foreign.coefficients is not None:
        translation = LinearTranslation(foreign, inputs, target)
    else:
        if steps is not None:  # Only a pipeline step's arithmetic depends on the dtypes.
            inputs = inputs.typed_like(X)
        translation = TreeTranslation(foreign, inputs, target, knows_types=X is not None)
    if mixed := translation.mixed_columns[:1]:
        why = "it is used both as a number and as categories"
        raise not_importable(f"Column {translation.listed(mixed)}", why)
    return translation


def _with_kinds(inputs: ModelInputs, X: Table | None) -> ModelInputs:
    """Mark the columns that the pipeline drops, and those that are ordered pandas categoricals."""
    columns, categories = list(inputs.schema.columns), dict(inputs.categories)
    read = {feature.source for feature in inputs.trace.features}
    for source, column in enumerate(columns):
        dtype: Any = inputs.category_types.get(source)
        if source in categories and isinstance(X, pd.DataFrame) and not _is_ordered(dtype):
            dtype = X.dtypes.get(column.name)
        if source not in read:
            columns[source] = replace(column, is_dropped=True)
        elif _is_ordered(dtype):
            order = [own for own in map(python_scalar, dtype.categories) if own in column.codes]
            if len(order) == len(column.categories):
                columns[source] = replace(column, kind=ColumnKind.ORDERED, categories=tuple(order))
                categories[source] = [categories[source][column.codes[own]] for own in order]
    is_bare = inputs.trace.steps is None  # A step may refuse infinity.
    schema = replace(inputs.schema, columns=tuple(columns), allows_infinity=is_bare)
    return replace(inputs, schema=schema, categories=categories)


def _is_ordered(dtype: object) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)
