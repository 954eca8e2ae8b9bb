"""Reading scikit-learn's linear models, and folding a pipeline's steps into their coefficients.

Each feature is made from one column, so a score is a sum of one term for each column. Made-up
values show those terms: every category, and for a number a few points on its straight line.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import is_classifier

from ruletree.importers import sklearn_private
from ruletree.importers.foreign import ForeignEnsemble, ForeignNodes, not_importable
from ruletree.importers.pipelines import REFUSALS, ModelInputs, Values
from ruletree.importers.probing import Probe, Translation
from ruletree.model.sums.ensemble_schema import EnsembleSchema, Reading
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.linear import LinearModel, LinearTerm
from ruletree.model.sums.sum import Link, LinkFunction
from ruletree.outcomes.outcome import Outcome

_FAR = 2.0**80  # From 0 to here, a scaler's offset costs the slope no precision.


def is_linear(estimator: object) -> bool:
    """Tell whether a model derives from a class of `sklearn.linear_model`, as `LinearSVC` does."""
    kinds = type(estimator).__mro__
    return any(kind.__module__.startswith("sklearn.linear_model.") for kind in kinds)


def read_linear(estimator: Any, *, is_calibrated: bool) -> ForeignEnsemble:
    """Read a fitted model's coefficients. Only under a calibration may it lack probabilities."""
    name = type(estimator).__name__
    if not hasattr(estimator, "coef_"):
        raise not_importable(f"A {name}", "it has no coefficients of its own")
    weights = estimator.coef_.toarray() if sparse.issparse(estimator.coef_) else estimator.coef_
    coefficients = np.atleast_2d(weights).T.astype(np.float64)
    function: LinkFunction = "identity"
    if is_classifier(estimator):
        function = "logistic" if coefficients.shape[1] == 1 else "softmax"
        if not (is_calibrated or hasattr(estimator, "predict_proba")):
            raise not_importable(f"A {name} without a calibration", "it has no risks")
        if not is_calibrated and getattr(estimator, "loss", None) == "modified_huber":
            raise not_importable(f"A {name} with the modified Huber loss")
        if function == "softmax" and hasattr(estimator, "loss"):
            raise not_importable(f"A {name} with a model for each of several classes")
    elif coefficients.shape[1] > 1:
        raise not_importable("A model with several targets")
    elif sklearn_private.has_log_link(estimator):
        function = "exp"
    base_values = np.broadcast_to(np.ravel(estimator.intercept_), coefficients.shape[1])
    return ForeignEnsemble(
        ForeignNodes.none(),
        Link(function, tuple(map(float, base_values)), cut_off=float(np.nextafter(0, 1))),
        Origin("scikit-learn", sklearn.__version__),
        len(coefficients),
        getattr(estimator, "feature_names_in_", None),
        getattr(estimator, "classes_", ()),
        np.float64,
        coefficients=coefficients,
    )


@dataclass(frozen=True, eq=False)
class _Probe(Probe):
    features: np.ndarray
    """The positions of the features that are made from the column."""
    coefficients: np.ndarray

    def answers(self, values: Values) -> np.ndarray:
        """Return what each value adds to each score."""
        features = self.inputs.transform(self.source, values, self.features).astype(np.float64)
        if not np.isfinite(features).all():
            raise ValueError("A linear model takes only finite numbers.")
        return features @ self.coefficients[self.features]


class LinearTranslation(Translation):
    """A linear model and the steps before it as a `LinearModel` on the user's columns."""

    def __init__(self, foreign: ForeignEnsemble, inputs: ModelInputs, target: Outcome) -> None:
        super().__init__(inputs)
        assert foreign.coefficients is not None
        self._coefficients = foreign.coefficients
        self._sources = np.array([feature.source for feature in inputs.trace.features])
        used = np.unique(self._sources[self._coefficients.any(axis=1)]).tolist()
        terms, at_zero = self._slopes([at for at in used if at not in inputs.categories])
        terms |= {at: self._category_term(at) for at in used if at in inputs.categories}
        base_values = tuple((at_zero + foreign.link.base_values).tolist())
        self.warnings = self._marker_warnings
        self.ensemble = LinearModel(
            EnsembleSchema.of(replace(inputs.schema, allows_infinity=False), Reading()),
            target,
            dict(sorted(terms.items())),
            replace(foreign.link, base_values=base_values),
            origin=foreign.origin,
        )

    def _category_term(self, source: int) -> LinearTerm:
        features = np.flatnonzero(self._sources == source)
        probe = _Probe(self.inputs, source, features, self._coefficients)
        refused = np.full(self._coefficients.shape[1], np.nan)
        unseen, missing = probe.unseen_answers() or [refused], self._missing_answer(probe)
        if not all(np.array_equal(own, unseen[0], equal_nan=True) for own in unseen):
            self.mixed_columns.append(source)
        known = probe.answers(self.inputs.categories[source])
        amounts = np.vstack([known, unseen[0], refused if missing is None else missing])
        return LinearTerm(amounts, is_slope=False)

    def _slopes(self, sources: list[int]) -> tuple[dict[int, LinearTerm], np.ndarray]:
        """Return the terms of these columns of numbers, and what they all add at 0."""
        at_zero, at_one, high, low = self._added(sources, [0.0, 1.0, _FAR, -_FAR])
        slopes = (high - low) / (2 * _FAR)
        sizes = np.abs(at_zero) + np.abs(at_one)
        for at in np.flatnonzero(np.any(np.abs(at_one - at_zero - slopes) > 1e-9 * sizes, axis=1)):
            raise not_importable(f"A step that clips the numbers of {self.listed([sources[at]])}")
        if_missing = self._if_missing(sources) - at_zero
        amounts = np.stack([slopes, if_missing], axis=1)
        terms = {at: LinearTerm(own, True) for at, own in zip(sources, amounts, strict=True)}
        return terms, at_zero.sum(axis=0)

    def _if_missing(self, sources: list[int]) -> np.ndarray:
        """Return what a missing value adds in each column, or NaN where a step refuses it."""
        try:
            return self._added(sources, [np.nan])[0]
        except REFUSALS:
            if len(sources) == 1:
                return np.full((1, self._coefficients.shape[1]), np.nan)
            half = len(sources) // 2
            return np.vstack([self._if_missing(sources[:half]), self._if_missing(sources[half:])])

    def _added(self, sources: list[int], values: list[float]) -> np.ndarray:
        """Return what each value adds, by column and score. All columns are asked at once."""
        inputs = replace(self.inputs, number_types={})
        wanted = np.flatnonzero(np.isin(self._sources, sources))
        table = inputs.table(len(values), dict.fromkeys(sources, values))
        features = inputs.features_of(table, wanted).astype(np.float64)
        added = np.zeros((len(sources), len(values), self._coefficients.shape[1]))
        products = features.T[:, :, None] * self._coefficients[wanted, None]
        np.add.at(added, np.searchsorted(sources, self._sources[wanted]), products)
        return added.transpose(1, 0, 2)
