"""Telling which library a model or a file is from, and handing it to that one's reader."""

import sys
from pathlib import Path
from typing import Any

import msgspec
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_BOOSTER_BYTES
from ruletree._base.output import FilePath
from ruletree.importers.ensembles.file_kinds import check_is_readable
from ruletree.importers.ensembles.foreign import (
    Damaged,
    ForeignEnsemble,
    GivenFeatures,
    Stated,
    not_importable,
)
from ruletree.importers.ensembles.lightgbm_text import read_lightgbm
from ruletree.importers.ensembles.sklearn_ensembles import is_sklearn_ensemble, read_sklearn
from ruletree.importers.ensembles.xgboost_json import read_xgboost
from ruletree.importers.pipeline_columns import is_overridden
from ruletree.importers.wrappers import why_not_unwrapped

_FAULTS = Damaged, msgspec.MsgspecError, ValueError, LookupError, OverflowError, RecursionError


def read_file(path: FilePath, given: GivenFeatures, stated: Stated) -> ForeignEnsemble:
    library = check_is_readable(path)
    if Path(path).stat().st_size > MAX_BOOSTER_BYTES:
        raise RuletreeError(
            f"{path} is past the limit of {MAX_BOOSTER_BYTES:,} bytes for a booster."
        )
    content = Path(path).read_bytes()
    try:
        if library == "xgboost":
            return read_xgboost(content, given, stated)
        return read_lightgbm(content.decode(), given)
    except RuletreeError:
        raise
    except _FAULTS as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise RuletreeError(f"{path} is damaged: {fault[:200]}.") from None


def library_of(estimator: object) -> str | None:
    """The package of a booster or forest that may be importable. None for anything else."""
    if is_sklearn_ensemble(estimator):
        return "sklearn"
    # Whoever has such a model has imported its library.
    for library, names in ("xgboost", "XGBModel"), ("lightgbm", "LGBMModel"):
        module = sys.modules.get(library)
        kinds = tuple(getattr(module, name, ()) for name in ("Booster", names))
        if isinstance(estimator, kinds):
            return library
    return None


def is_bare_booster(estimator: object) -> bool:
    """Its `predict` gives probabilities, and it does not know its classes."""
    return library_of(estimator) is not None and not hasattr(estimator, "fit")


def check_is_importable(estimator: Any) -> None:
    kind = type(estimator).__name__
    library = library_of(estimator)
    if library is None:
        raise RuletreeError(
            why_not_unwrapped(estimator)
            or "import_model takes XGBoost, LightGBM, and scikit-learn's trees, random forests, "
            f"extra trees and gradient boosting, not {kind}. extract_rules imitates any model."
        )
    for method in "predict", "predict_proba", "decision_function":
        if is_overridden(estimator, method, library):
            raise not_importable(f"A {kind} with its own {method}")
    if is_bare_booster(estimator):
        return
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise RuletreeError(f"This {kind} is not fitted yet.") from None


def read_estimator(estimator: Any, given: GivenFeatures, stated: Stated) -> ForeignEnsemble:
    """One that has passed `check_is_importable`."""
    library = library_of(estimator)
    is_bare = is_bare_booster(estimator)
    try:
        if library == "xgboost":
            booster = estimator if is_bare else estimator.get_booster()
            if is_bare:
                stated = Stated(stated.missing, stated.rounds or "all")
            else:
                stated = Stated(
                    float("nan" if estimator.missing is None else estimator.missing), "best"
                )
            return read_xgboost(bytes(booster.save_raw("json")), given, stated)
        if library == "lightgbm":
            booster = estimator if is_bare else estimator.booster_
            return read_lightgbm(booster.model_to_string(), given, sys.modules[library].__version__)
    except (Damaged, msgspec.MsgspecError) as error:
        raise not_importable(f"This {type(estimator).__name__}", str(error)) from None
    return read_sklearn(estimator)
