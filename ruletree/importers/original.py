"""Checking an imported model against the original, on made-up rows and on real ones."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import msgspec
import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.series import is_narrow
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.columns.column import new_category
from ruletree.columns.rows import UNKNOWN, Rows, is_unknown
from ruletree.importers.foreign import INSTEAD, Damaged, not_importable
from ruletree.importers.pipelines import MAX_CELLS, MISSING_MARKERS, REFUSALS, Values, is_overridden
from ruletree.importers.probing import Translation
from ruletree.importers.sklearn_linear import is_linear
from ruletree.importers.sklearn_trees import SKLEARN_TREES
from ruletree.model.core.predictor import Predictor
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import FLOAT32_INTEGERS, EnsembleSchema
from ruletree.model.sums.imported import ImportedModel
from ruletree.model.sums.linear import LinearModel

_N_RANDOM_ROWS = 2000
_TOLERANCE = 2e-6  # Of a sum of trees, relative to its largest output. XGBoost gives float32.
_FLOAT32_TOLERANCE = 1e-4  # On such rows a linear model's original rounds, and the import does not.


def library_of(estimator: object) -> str | None:
    """Return the package of a model that may be importable, or else None."""
    if isinstance(estimator, SKLEARN_TREES) or is_linear(estimator):
        return "sklearn"
    for library, base in ("xgboost", "XGBModel"), ("lightgbm", "LGBMModel"):
        module = sys.modules.get(library)  # Whoever has such a model has imported its library.
        if isinstance(estimator, tuple(getattr(module, name, ()) for name in ("Booster", base))):
            return library
    return None


def is_bare_booster(estimator: object) -> bool:
    """Tell whether a model is a `Booster`, whose `predict` gives probabilities and no classes."""
    return library_of(estimator) is not None and not hasattr(estimator, "fit")


def check_is_plain(estimator: Any, library: str) -> None:
    """Refuse an estimator that is not fitted, or whose class changes how its library predicts."""
    kind = type(estimator).__name__
    for method in "predict", "predict_proba", "decision_function":
        if is_overridden(estimator, method, library):
            raise not_importable(f"A {kind} with its own {method}")
    try:
        if not is_bare_booster(estimator):
            check_is_fitted(estimator)
    except NotFittedError:
        raise RuletreeError(f"This {kind} is not fitted yet.") from None


@contextmanager
def reporting_refusals() -> Iterator[None]:
    """Turn errors from reading or calling a fitted model into a `RuletreeError`."""
    try:
        yield
    except RuletreeError:
        raise
    except (Damaged, msgspec.MsgspecError) as error:
        raise not_importable("This model", str(error)) from None
    except REFUSALS as error:
        raise RuletreeError(
            f"The model refuses the rows that are made up to import it ({error}). {INSTEAD}"
        ) from error


def _has_narrow_floats(X: Table) -> bool:
    types = X.dtypes if isinstance(X, pd.DataFrame) else [getattr(X, "dtype", None)]
    return any(map(is_narrow, types))


class BoosterEstimator:
    """A wrapper that gives a `Booster` the `predict` and `predict_proba` of an estimator.

    The booster computes the raw scores, and the imported ensemble's link makes them predictions.
    `rounds` says which rounds of XGBoost count, as in `import_model`.
    """

    __name__ = "Booster"

    def __init__(self, booster: Any, ensemble: ImportedModel, rounds: str | None) -> None:
        self.classes_ = np.array(ensemble.target.classes)
        self._booster, self._ensemble, self._rounds = booster, ensemble, rounds

    def predict(self, X: Table) -> np.ndarray:
        return self._ensemble.labels_of(self._scores(X))

    def predict_proba(self, X: Table) -> np.ndarray:
        return self._ensemble.outputs_of(self._scores(X))

    def _scores(self, X: Table) -> np.ndarray:
        booster, ensemble = self._booster, self._ensemble
        if library_of(booster) == "lightgbm":
            return booster.predict(X, raw_score=True) / ensemble.link.divisor
        missing = cast(EnsembleSchema, ensemble.schema).reading.missing_code
        matrix = sys.modules["xgboost"].DMatrix(X, missing=missing, enable_categorical=True)
        best = booster.attr("best_iteration") if self._rounds == "best" else None
        rounds = 0, 0 if best is None else int(best) + 1
        return booster.predict(matrix, output_margin=True, iteration_range=rounds).astype(float)


class Original:
    """A fitted model paired with its import. `values` are rows encoded in the import's schema."""

    def __init__(self, model: Any, translation: Translation, rounds: str | None = None) -> None:
        self.ensemble = ensemble = translation.ensemble
        self.model = BoosterEstimator(model, ensemble, rounds) if is_bare_booster(model) else model
        self.inputs = translation.inputs
        self._schema = cast(EnsembleSchema, ensemble.schema)
        self._markers = translation.markers

    @property
    def refusals(self) -> tuple[type[Exception], ...]:
        """The exception types that the model raises for rows that it does not accept."""
        library = self.ensemble.origin.library
        if library == "lightgbm":
            return *REFUSALS, sys.modules["lightgbm.basic"].LightGBMError
        return (*REFUSALS, KeyError) if library == "xgboost" else REFUSALS

    def _outputs(self, X: Table) -> np.ndarray:
        """Return each row's class probabilities, or its predicted number in one column."""
        has_probabilities = self.ensemble.target.has_probabilities
        method = self.model.predict_proba if has_probabilities else self.model.predict
        return np.asarray(quietly(method, X), np.float64).reshape(np.shape(X)[0], -1)

    def check(
        self, imported: Predictor, made_up: Iterable[np.ndarray], X: Table | None, limits: list[str]
    ) -> None:
        """Raise an error if the import and the original differ on any `made_up` batch, or on `X`.

        `imported` is the ensemble, or the single tree made from it. The error quotes `limits`.
        """
        if not all(self.agrees_on(values, imported) for values in made_up):
            raise RuletreeError(
                "This model does something that ruletree does not know: the import would predict "
                f"otherwise. {INSTEAD}"
            )
        if X is None:
            return
        rows = quietly(imported.encode, X)
        try:
            differing = self._differing_rows(imported, X, rows)
        except self.refusals as error:
            if imported is self.ensemble:  # The import accepts more, such as text categories.
                return
            raise RuletreeError(f"The model does not take X: {error}") from error
        if len(differing):
            where = f"{plural(len(differing), 'row')} of X, first at position {differing[0]}"
            sentences = [f"The import would predict otherwise on {where}.", *limits, INSTEAD]
            raise RuletreeError(" ".join(sentences))

    def agrees_on(self, values: np.ndarray, imported: Predictor) -> bool:
        """Tell whether an import answers as the original does on all these encoded rows."""
        rows = Rows(self._schema.without_missing_code(values))
        return not len(self._differing_rows(imported, self._table_of(values), rows))

    def _differing_rows(self, imported: Predictor, X: Table, rows: Rows) -> np.ndarray:
        """Find the rows on which an import and the model differ. `rows` is `X`, encoded."""
        (ours, predictions), theirs = imported.outputs_and_predictions(rows), self._outputs(X)
        scale = np.abs(theirs).max(initial=1.0, where=np.isfinite(theirs))
        is_sum = imported is self.ensemble
        tolerance, least_lead = (_TOLERANCE * scale, 1e-12) if is_sum else (1e-9, 0.0)
        if isinstance(imported, LinearModel) and _has_narrow_floats(X):
            tolerance = least_lead = _FLOAT32_TOLERANCE * scale
        differs = ~np.isclose(ours, theirs, rtol=0, atol=tolerance).all(axis=1)
        if imported.target.has_probabilities:
            # A forest that predicts in threads adds in any order, so it breaks some ties at random.
            leads = np.diff(np.sort(theirs)[:, -2:]).sum(axis=1)
            if threshold := self.ensemble.link.vote_threshold:
                leads = np.abs(theirs[:, threshold[0]] - threshold[1])
            labels = np.ravel(quietly(self.model.predict, X))
            decided = imported.target.decode(pd.Index(self.model.classes_).get_indexer(labels))
            differs |= (predictions != decided) & (leads >= least_lead)
        return np.flatnonzero(differs)

    def _table_of(self, values: np.ndarray) -> Table:
        """Decode rows into a table that the model takes."""
        given: dict[int, Values] = {}
        for source in self.ensemble.used_columns:
            given[source] = column = values[:, source]
            if (known := self.inputs.categories.get(source)) is not None:
                marker = MISSING_MARKERS[self._markers.get(source, "NaN")]
                options = [*known, marker, new_category(self.inputs.schema.columns[source])]
                codes = np.where(np.isnan(column), len(known), column) + is_unknown(column)
                given[source] = [options[int(code)] for code in codes]
            elif self._schema.reading.is_for_integer_arrays:  # These rows must be able to hold NaN.
                is_large = np.abs(column) >= FLOAT32_INTEGERS
                given[source] = np.where(is_large, quietly(column.astype, np.float32), column)
        return self.inputs.table(len(values), given)

    @cached_property
    def refuses_missing(self) -> Collection[int]:
        """The positions of the used columns in which the model refuses a missing value."""
        return self._refusing(sorted(self.ensemble.used_columns), np.nan)

    @cached_property
    def refuses_unknown(self) -> Collection[int]:
        """The positions of the used columns in which the model refuses an unseen category."""
        sources = self.inputs.categories.keys() & self.ensemble.used_columns
        # XGBoost means to refuse them among its own categories, but takes some for a known one.
        is_xgboost = self.ensemble.origin.library == "xgboost"
        own = self.inputs.category_types.keys() & sources if is_xgboost else set()
        return own | self._refusing(sorted(sources - own), UNKNOWN)

    def _refusing(self, sources: list[int], value: float) -> set[int]:
        """Find by bisection the columns, among `sources`, in which the model rejects `value`."""
        values = np.zeros((2, len(self.inputs.schema.columns)))
        values[0, sources] = value
        try:
            if sources:
                self._outputs(self._table_of(values))
        except self.refusals:
            if len(sources) == 1:
                return set(sources)
            half = len(sources) // 2
            return self._refusing(sources[:half], value) | self._refusing(sources[half:], value)
        return set()

    def boundary_values(self, source: int) -> np.ndarray:
        """Return a column's category codes, or the numbers at and just above its thresholds."""
        if source in self.inputs.categories:
            return np.arange(float(len(self.inputs.categories[source])))
        if isinstance(self.ensemble, LinearModel):  # Each term then moves a score by up to 3.
            slope = np.abs(self.ensemble.terms[source].slope).max()
            return np.linspace(-3, 3, 14) / (slope or 1)
        nodes = cast(Ensemble, self.ensemble).nodes
        cuts = nodes["threshold"][nodes["column"] == source]
        cuts = np.append(cuts[np.abs(cuts) < 1e30], self._schema.missing_range or 0.0)
        beside = np.append(cuts, np.nextafter(cuts, np.inf))
        return self.inputs.representable(source, beside).astype(np.float64)

    def random_rows(self) -> np.ndarray:
        """Draw rows of `boundary_values`, with missing and unseen values where the model allows."""
        n_columns = len(self._schema.columns)
        n_rows = min(_N_RANDOM_ROWS, max(MAX_CELLS // n_columns, 20))
        random = np.random.default_rng(0)
        values = np.zeros((n_rows, n_columns))
        for source in sorted(self.ensemble.used_columns):
            values[:, source] = random.choice(self.boundary_values(source), n_rows)
            if source not in self.refuses_missing:
                values[random.random(n_rows) < 0.1, source] = np.nan
            if source in self.inputs.categories and source not in self.refuses_unknown:
                values[random.random(n_rows) < 0.05, source] = UNKNOWN
        return values
