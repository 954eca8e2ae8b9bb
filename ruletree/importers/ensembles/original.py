"""The model that an ensemble was imported from, asked about rows that ruletree made up."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.tables import Table
from ruletree.columns.column import new_category
from ruletree.columns.rows import UNKNOWN, Rows, is_unknown
from ruletree.importers.ensembles.sources import is_bare_booster, library_of
from ruletree.importers.foreign_splits import FLOAT32_INTEGERS
from ruletree.importers.sklearn_inputs import MISSING_MARKERS, ModelInputs, Values
from ruletree.importers.split_probe import REFUSALS, quietly
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.model.trees.routing import NONE

_N_MADE_UP_ROWS = 2000
_MAX_MADE_UP_CELLS = 2_000_000
_TOLERANCE = 2e-6  # XGBoost gives float32.


@dataclass(frozen=True, eq=False)
class Original:
    """Methods that take `values` are for rows that are encoded in the ensemble's schema."""

    model: Any
    ensemble: Ensemble
    inputs: ModelInputs
    markers: Mapping[int, str]
    rounds: str | None = None
    """As it was stated for a bare booster."""

    @property
    def _schema(self) -> EnsembleSchema:
        assert isinstance(self.ensemble.schema, EnsembleSchema)
        return self.ensemble.schema

    @property
    def refusals(self) -> tuple[type[Exception], ...]:
        """What it raises for rows that it does not take. XGBoost's is a `ValueError`."""
        lightgbm = sys.modules.get("lightgbm.basic")
        return REFUSALS if lightgbm is None else (*REFUSALS, lightgbm.LightGBMError)

    def outputs(self, X: Table) -> np.ndarray:
        """As `Predictor.outputs`."""
        has_classes = bool(self.ensemble.target.classes)
        if not is_bare_booster(self.model):
            method = self.model.predict_proba if has_classes else self.model.predict
            return np.asarray(quietly(method, X), np.float64).reshape(np.shape(X)[0], -1)
        link = self.ensemble.link
        return link.outputs(self._raw_scores(X), has_classes=has_classes)

    def class_codes(self, X: Table) -> np.ndarray:
        if is_bare_booster(self.model):
            return self.ensemble.link.class_codes(self._raw_scores(X))
        return pd.Index(self.model.classes_).get_indexer(np.ravel(quietly(self.model.predict, X)))

    def _raw_scores(self, X: Table) -> np.ndarray:
        if library_of(self.model) == "xgboost":
            missing = self._schema.reading.missing_code
            matrix = sys.modules["xgboost"].DMatrix(X, missing=missing, enable_categorical=True)
            best = self.model.attr("best_iteration") if self.rounds == "best" else None
            rounds = 0, 0 if best is None else int(best) + 1
            scores = self.model.predict(matrix, output_margin=True, iteration_range=rounds)
        else:
            scores = self.model.predict(X, raw_score=True) / self.ensemble.link.divisor
        return np.asarray(scores, np.float64).reshape(np.shape(X)[0], -1)

    def differing_rows(self, X: Table, rows: Rows) -> np.ndarray:
        """The positions of the rows on which the ensemble answers otherwise."""
        ensemble = self.ensemble
        ours, theirs = ensemble.outputs(rows), self.outputs(X)
        scale = np.abs(theirs).max(initial=1.0, where=np.isfinite(theirs))
        differs = ~np.isclose(ours, theirs, rtol=0, atol=_TOLERANCE * scale).all(axis=1)
        if ensemble.target.classes:
            codes = ensemble.link.class_codes(ensemble.scores(rows))
            # A forest that predicts in threads adds in any order, so it breaks some ties at random.
            leads = np.diff(np.sort(theirs)[:, -2:]).sum(axis=1)
            if threshold := ensemble.link.vote_threshold:
                leads = np.abs(theirs[:, threshold[0]] - threshold[1])
            differs |= (codes != self.class_codes(X)) & (leads >= 1e-12)
        return np.flatnonzero(differs)

    def agrees_on(self, values: np.ndarray) -> bool:
        rows = Rows(self._schema.without_missing_code(values))
        return not len(self.differing_rows(self.table_of(values), rows))

    def table_of(self, values: np.ndarray) -> Table:
        given: dict[int, Values] = {}
        for source in self.ensemble.used_columns:
            column = values[:, source]
            marker = MISSING_MARKERS[self.markers.get(source, "NaN")]
            if source in self.inputs.categories:
                known = self.inputs.categories[source]
                options = [*known, marker, new_category(self.inputs.schema.columns[source])]
                codes = np.where(np.isnan(column), len(known), column) + is_unknown(column)
                given[source] = [options[int(code)] for code in codes]
            elif self._schema.reading.is_for_integer_arrays:  # These rows must be able to hold NaN.
                is_large = np.abs(column) >= FLOAT32_INTEGERS
                given[source] = np.where(is_large, quietly(column.astype, np.float32), column)
            else:
                given[source] = column
        return self.inputs.table(len(values), given)

    @cached_property
    def refuses_missing(self) -> Collection[int]:
        """The positions of the used columns in which it raises an error for a missing value."""
        return self._refusing(sorted(self.ensemble.used_columns), np.nan)

    @cached_property
    def refuses_unknown(self) -> Collection[int]:
        """The same, for a category that it has never seen."""
        sources = [at for at in sorted(self.ensemble.used_columns) if at in self.inputs.categories]
        if self.ensemble.origin.library != "xgboost":
            return self._refusing(sources, UNKNOWN)
        # XGBoost means to refuse them among its own categories, but takes some for a known one.
        own = self.inputs.category_types.keys() & sources
        return own | self._refusing([at for at in sources if at not in own], UNKNOWN)

    def _refusing(self, sources: list[int], value: float) -> set[int]:
        """Halving the columns takes one call where all are alike in taking the value."""
        values = np.zeros((2, len(self.inputs.schema.columns)))
        values[0, sources] = value
        try:
            if sources:
                self.outputs(self.table_of(values))
        except self.refusals:
            if len(sources) == 1:
                return set(sources)
            halves = sources[: len(sources) // 2], sources[len(sources) // 2 :]
            return {source for half in halves for source in self._refusing(half, value)}
        return set()

    def made_up_rows(self) -> np.ndarray:
        """Random rows whose values lie on and beside thresholds, or are missing or unknown."""
        ensemble = self.ensemble
        columns = ensemble.schema.columns
        n_rows = min(_N_MADE_UP_ROWS, max(_MAX_MADE_UP_CELLS // len(columns), 20))
        random = np.random.default_rng(0)
        values = np.zeros((n_rows, len(columns)))
        tests = ensemble.nodes[ensemble.nodes["column"] != NONE]
        for source in sorted(ensemble.used_columns):
            if columns[source].has_categories:
                options = np.arange(float(len(columns[source].categories)))
            else:
                cuts = tests["threshold"][tests["column"] == source]
                cuts = np.append(cuts[np.abs(cuts) < 1e30], self._schema.missing_range or 0.0)
                options = np.append(cuts, np.nextafter(cuts, np.inf))
                options = self.inputs.representable(source, options).astype(np.float64)
            values[:, source] = random.choice(options, n_rows)
            if source not in self.refuses_missing:
                values[random.random(n_rows) < 0.1, source] = np.nan
            if columns[source].has_categories and source not in self.refuses_unknown:
                values[random.random(n_rows) < 0.05, source] = UNKNOWN
        return values


class BoosterClassifier:
    """A bare booster that gives decisions, as its library's classifier would."""

    __name__ = "Booster"

    def __init__(self, original: Original) -> None:
        self._original = original
        self.classes_ = np.array(original.ensemble.target.classes)

    def predict(self, X: Table) -> np.ndarray:
        return self.classes_[self._original.class_codes(X)]

    def predict_proba(self, X: Table) -> np.ndarray:
        return self._original.outputs(X)
