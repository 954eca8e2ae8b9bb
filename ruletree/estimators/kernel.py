"""Kernel regression as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.options import (
    FRACTION,
    POSITIVE,
    Constraint,
    check_option,
    integer_from,
    one_of,
)
from ruletree._base.tables import Table
from ruletree.columns.schema import Schema
from ruletree.estimators.base import Regressor
from ruletree.estimators.local import LocalEstimator
from ruletree.learn.local.bandwidth import choose_bandwidths
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.fitting import FAMILIES
from ruletree.learn.local.kernels import KERNELS
from ruletree.learn.local.smoother import KernelSmoother, is_zero_or_one
from ruletree.model.core.predictor import Predictor

_PER_COLUMN = Constraint(
    ("one for each column",),
    lambda value: isinstance(value, Sequence | Mapping | np.ndarray) and not isinstance(value, str),
)


class KernelRegressor(Regressor, LocalEstimator):
    """A mean, line or polynomial, fitted anew to the training rows near each query.

    A value that a training row lacks counts as the farthest in its column. A row that has none of
    the query's columns, or lacks a number that the polynomial needs, is left out.
    The fitted model, and its saved file, contain the training rows.

    Args:
        kernel: "gaussian", "boxcar", "epanechnikov", "triangular" or "tricube".
        degree: 0 for Nadaraya-Watson, 1 for local linear, or higher.
        family: "gaussian" for least squares. "binomial" is for a target of 0 and 1, or of shares
            with the numbers of trials as sample weights. Its polynomial is in the log-odds, so
            predictions and their band stay within 0 to 1. "auto" takes it for a target of 0 and 1
            at a degree above 0, where least squares would leave that range.
        bandwidth: A Gaussian's standard deviation or another kernel's half-width, in the column's
            own units: one number for all numeric columns, a list of one for each column, or a
            mapping by name. For a categorical column it is the weight, up to 1, of a row with
            another category. "cv", and any column left open, gets the least leave-one-out error.
        categorical_features: Columns of numbers that are really categories.
        n_jobs: The number of threads. By default, one for each core.

    Attributes:
        bandwidth_: The bandwidth of each column.
        cv_error_: Where any was chosen, their leave-one-out mean squared error.
        cv_results_: That error against the bandwidth, or for several columns against a common
            multiple of their standard deviations.

    Examples:
        >>> import ruletree as rt
        >>> doses = {"dose": [0, 1, 2, 3]}
        >>> model = rt.KernelRegressor(degree=1, bandwidth=1).fit(doses, [10, 20, 30, 40])
        >>> model.predict({"dose": [0.5, 2.5]}).round(6).tolist()
        [15.0, 35.0]

    References:
        Nadaraya (1964), On estimating regression. Watson (1964), Smooth regression analysis.
        Fan and Gijbels (1996), Local Polynomial Modelling and Its Applications.
        Tibshirani and Hastie (1987), Local likelihood estimation.
    """

    model_: KernelSmoother
    bandwidth_: np.ndarray
    cv_error_: float
    cv_results_: pd.DataFrame
    _figures = ("cv_error_", "cv_results_")
    _options: ClassVar = {
        "kernel": one_of(*KERNELS),
        "degree": integer_from(0),
        "family": one_of("auto", *FAMILIES),
        "bandwidth": one_of("cv") | POSITIVE | _PER_COLUMN,
    }

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        degree: int = 0,
        family: str = "auto",
        bandwidth: str | float | Sequence[float | str] | Mapping[str, float | str] = "cv",
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.family = family
        self.bandwidth = bandwidth
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows, and choose the bandwidths that were not given."""
        training = self._training(X, y, sample_weight)
        bandwidths = self._given_bandwidths(training.schema)
        model = KernelSmoother(
            training.schema,
            training.target,
            TrainingCases.of(training, X, sample_weight),
            self.kernel,
            int(self.degree),
            bandwidths,
            self._chosen_family(training.y),
            n_jobs=self.n_jobs,
        )
        for warning in model.training_warnings():
            warn(warning)
        is_open = np.isnan(bandwidths)
        if not is_open.any():
            return self._set_learnt(model, training)
        chosen = choose_bandwidths(model, is_open, np.argsort(training.column_ranks))
        self._set_learnt(replace(model, bandwidths=chosen.bandwidths), training)
        self.cv_error_ = chosen.error
        if chosen.curve is not None:
            self.cv_results_ = chosen.curve
        return self

    def _chosen_family(self, y: np.ndarray) -> str:
        if self.family != "auto":
            return self.family
        return "binomial" if self.degree > 0 and is_zero_or_one(y) else "gaussian"

    def _given_bandwidths(self, schema: Schema) -> np.ndarray:
        """One for each column, with NaN for those that are left open."""
        bandwidths = np.full(len(schema.columns), np.nan)
        for name, value in _by_column_name(self.bandwidth, schema).items():
            if name not in schema.positions:
                error = unknown_name_error("column", name, schema.positions)
                raise RuletreeError(f"bandwidth: {error}")
            allowed = FRACTION if schema[name].is_categorical else POSITIVE
            check_option(f"The bandwidth of {name!r}", value, one_of("cv") | allowed)
            if value != "cv":
                bandwidths[schema.positions[name]] = value
        return bandwidths

    def _tunes(self, schema: Schema) -> bool:
        try:
            return bool(np.isnan(self._given_bandwidths(schema)).any())
        except RuletreeError:  # The parameter was changed after the fit, and tells nothing of it.
            return False

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"family": "gaussian"} | state)  # The first release had no family.

    def _set_fitted(self, model: Predictor) -> Self:
        super()._set_fitted(model)
        self.bandwidth_ = self.model_.bandwidths.copy()
        return self

    @overload
    def predict(self, X: Table, *, return_std: Literal[False] = False) -> np.ndarray: ...

    @overload
    def predict(self, X: Table, *, return_std: Literal[True]) -> tuple[np.ndarray, np.ndarray]: ...

    def predict(
        self, X: Table, *, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The fitted value for each row, and with `return_std` also its standard error.

        The standard error covers the noise in the targets, and not the bias from smoothing. For a
        probability, use `confidence_band` in place of so many standard errors to each side.
        """
        rows = self._rows(X)
        predictions = self.model_.predict_rows(rows)
        if return_std:
            return predictions, self.model_.standard_errors(rows)
        return predictions

    def confidence_band(self, X: Table) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high end of a 95% confidence interval for each row's fitted value.

        It covers the noise in the targets, and not the bias from smoothing.
        """
        rows = self._rows(X)
        return self.model_.confidence_band(rows)


def _by_column_name(bandwidth: Any, schema: Schema) -> Mapping[str, float | str]:
    """Any form of the `bandwidth` parameter, as a mapping."""
    if isinstance(bandwidth, Mapping):
        return bandwidth
    if not _PER_COLUMN.accepts(bandwidth):
        return {column.name: bandwidth for column in schema.columns if not column.is_categorical}
    if len(bandwidth) != len(schema.columns):
        raise RuletreeError(
            f"bandwidth has {len(bandwidth)} entries for {len(schema.columns)} columns."
        )
    return dict(zip(schema.positions, bandwidth, strict=True))
