"""`import_model`: a booster or a forest as a sum of ruletree's own trees."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import UNSET, check_option, one_of
from ruletree._base.output import FilePath
from ruletree._base.tables import Table, as_table, python_scalar
from ruletree._base.wording import Label, plural
from ruletree.importers.ensembles.file_kinds import is_xgboost_file
from ruletree.importers.ensembles.foreign import UNSTATED, ForeignEnsemble, GivenFeatures, Stated
from ruletree.importers.ensembles.original import Original
from ruletree.importers.ensembles.sources import (
    check_is_importable,
    is_bare_booster,
    library_of,
    read_estimator,
    read_file,
)
from ruletree.importers.ensembles.thresholds import with_threshold
from ruletree.importers.ensembles.translating import translate
from ruletree.importers.pipeline_columns import INSTEAD
from ruletree.importers.split_probe import REFUSALS, quietly
from ruletree.importers.wrappers import unwrap
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema, is_integer_array
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Imported:
    ensemble: Ensemble
    original: Original | None
    """None for a file."""
    warnings: list[str]


def import_model(
    model: Any,
    X: Table | None = None,
    *,
    classes: Iterable[Label] | None = None,
    missing: float | None = None,
    rounds: Literal["best", "all"] | None = None,
) -> Ensemble:
    """Import XGBoost, LightGBM, or a scikit-learn tree, forest or booster, exactly.

    The result works in the columns that a pipeline was given, and needs none of the libraries. A
    fitted model is checked against its own answers, on rows that lie on and beside its thresholds.
    Whatever cannot be imported exactly is refused by name.

    Args:
        model: A fitted classifier, regressor or `Booster`, alone or at the end of a `Pipeline` of
            the steps that `from_sklearn` takes, and inside any fitted searches, `FrozenEstimator`s
            and threshold classifiers. Or the path of XGBoost's JSON or UBJSON file or LightGBM's
            text file. A pickle is never opened.
        X: Rows as the model takes them. The import is checked on them too. They also supply what a
            file may lack: the spelling of its columns, and which categories its codes stand for.
        classes: The names of the model's classes 0, 1, …, in that order. By default a fitted
            classifier's own, and otherwise those numbers.
        missing: For XGBoost's file or `Booster`, the `missing` that it was fitted with, which may
            be NaN. Unless that is given or saved, a far-off code such as -999 in rows is an error.
        rounds: For the same after early stopping, "best" to predict as XGBoost's estimators do, or
            "all" as a `Booster` does. A file that no estimator saved needs it.

    Returns:
        An ensemble that predicts as the original does. The columns of its `predict_proba` are in
        the order of its `classes_`, as the original's are.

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
    if stated != UNSTATED and not (is_xgboost_file(model) if is_path(model) else is_booster):
        raise RuletreeError("missing and rounds apply only to XGBoost's file or Booster.")
    imported = import_quietly(model, X, classes, stated)
    if X is not None:
        schema, used = imported.ensemble.schema, imported.ensemble.used_columns
        assert isinstance(schema, EnsembleSchema)
        schema.warn_of_other_scale(schema.encode(X, used, warns=False), used)
    for message in imported.warnings:
        warn(message)
    return imported.ensemble


def is_path(model: object) -> bool:
    return isinstance(model, str | PathLike)


def may_be_importable(model: object) -> bool:
    """Whether it is a booster or a forest that `import_model` takes. It may still be refused."""
    estimator = unwrap(model).estimator
    is_ensemble = library_of(estimator) is not None and not isinstance(estimator, BaseDecisionTree)
    return is_path(model) or is_ensemble


def needs_import(model: object) -> bool:
    """Whether it is a file or a bare booster, neither of which gives decisions by itself."""
    return is_path(model) or is_bare_booster(model)


def import_quietly(
    model: Any,
    X: Table | None,
    classes: Iterable[Label] | None = None,
    stated: Stated = UNSTATED,
    *,
    max_nodes: int | None = None,
) -> Imported:
    """As `import_model`, but it returns its warnings."""
    if X is not None and as_table(X).shape[0] == 0:
        X = None
    if is_path(model):
        imported = import_file(model, X, classes, stated)
        if X is not None:  # A column that it lacks is an error now, and not later.
            quietly(imported.ensemble.encode, X)
        return imported

    steps, estimator, threshold = unwrap(model)
    check_is_importable(estimator)
    try:
        given = _given_features(steps, X)
        foreign = read_estimator(estimator, given, stated)
        if max_nodes is not None and len(foreign.values) > max_nodes:
            raise RuletreeError(
                f"With over {max_nodes:,} nodes, it is imported only by import_model."
            )
        target = _target(foreign, estimator, classes)
        if threshold is not None:
            own = np.asarray(getattr(estimator, "classes_", ()))
            foreign = replace(foreign, link=with_threshold(foreign.link, threshold, own))
            if threshold.pos_label is not None:
                target = replace(target, pos_label=target.classes[threshold.positive(own)])
        translation = translate(foreign, steps, target, X, given)
        original = Original(
            model, translation.ensemble, translation.inputs, translation.markers, stated.rounds
        )
        is_exact = original.agrees_on(original.made_up_rows())
    except RuletreeError:
        raise
    except REFUSALS as error:
        raise RuletreeError(
            f"The model refuses the rows that are made up to import it ({error}). {INSTEAD}"
        ) from error
    if not is_exact:
        raise RuletreeError(
            "This model does something that ruletree does not know: the imported ensemble would "
            f"predict otherwise. {INSTEAD}"
        )
    if X is not None:
        _check_on_own_rows(original, X, translation.warnings)
    return Imported(translation.ensemble, original, translation.warnings)


def import_file(
    path: FilePath, X: Table | None, classes: Iterable[Label] | None, stated: Stated
) -> Imported:
    """`X` only tells how columns and categories are spelled, and need not be fit to predict on."""
    given = _given_features(None, X)
    foreign = read_file(path, given, stated)
    translation = translate(foreign, None, _target(foreign, None, classes), X, given)
    return Imported(translation.ensemble, None, translation.warnings)


def _given_features(steps: Pipeline | None, X: Table | None) -> GivenFeatures:
    if X is None:
        return GivenFeatures(None)
    try:
        taken = X if steps is None else quietly(steps.transform, X)
        features = as_table(taken)
    except REFUSALS as error:
        raise RuletreeError(f"The model does not take X: {error}") from error
    return GivenFeatures(
        None if sparse.issparse(features) else pd.DataFrame(features), is_integer_array(taken)
    )


def _target(foreign: ForeignEnsemble, estimator: Any, classes: Iterable[Label] | None) -> Outcome:
    n_classes = foreign.n_classes
    own: Iterable[Label] = range(n_classes)
    if foreign.classes is not None and len(set(foreign.classes)) == n_classes:
        own = foreign.classes
    if estimator is not None and not is_bare_booster(estimator):
        own = estimator.classes_ if is_classifier(estimator) else ()
        n_classes = len(list(own))
        if n_classes and foreign.link.function == "identity" and foreign.values.shape[1] == 1:
            raise RuletreeError(
                f"A classifier that was fitted as a regressor has no probabilities. {INSTEAD}"
            )
    elif classes is not None and foreign.link.function == "logistic":
        n_classes = 2  # An objective for shares serves for two classes too.
    if classes is None:
        return outcome_of("class" if n_classes else "target", tuple(map(python_scalar, own)))
    if not n_classes:
        raise RuletreeError("classes: this model predicts a number, and so has no classes.")
    is_list = isinstance(classes, Iterable) and not isinstance(classes, str | set | dict)
    labels = tuple(map(python_scalar, classes)) if is_list else ()
    are_labels = all(isinstance(label, Label) and not pd.isna(label) for label in labels)
    is_text = [isinstance(label, str) for label in labels]
    if not are_labels or not len(labels) == len(set(labels)) == n_classes or len(set(is_text)) > 1:
        raise RuletreeError(
            f"classes must list {n_classes} different names, all text or all numbers, in the order "
            f"of the model's classes, not {classes!r}."
        )
    return outcome_of("class", labels)


def _check_on_own_rows(original: Original, X: Table, limits: list[str]) -> None:
    rows = quietly(original.ensemble.encode, X)
    try:
        differing = original.differing_rows(X, rows)
    except original.refusals:
        # The ensemble takes more, such as text in place of pandas' categories, or other columns.
        return
    if len(differing):
        where = f"{plural(len(differing), 'row')} of X, first at position {differing[0]}"
        sentences = [f"The imported ensemble would predict otherwise on {where}.", *limits, INSTEAD]
        raise RuletreeError(" ".join(sentences))
