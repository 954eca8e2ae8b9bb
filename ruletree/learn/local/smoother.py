"""Kernel regression: Nadaraya-Watson, local polynomials and local logistic fits."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import comb

import numpy as np
from scipy import sparse

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.intervals import Z, proportion
from ruletree._base.limits import MAX_POLYNOMIAL_TERMS
from ruletree._base.wording import exact_text, one_line, plural, rounded_text
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.per_row import design_effects
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.explanation import Neighbourhood
from ruletree.learn.local.explanation_text import any_of
from ruletree.learn.local.fitting import LocalFitter
from ruletree.learn.local.predictor import LocalModel
from ruletree.outcomes.outcome import Outcome

_MAX_RESIDUALS = 5000
_FAR_BANDWIDTHS = 5

_EMPTY_WINDOW = "the window holds no training row, so a Gaussian mean of the nearest ones is used"
_DEGREE_LOWERED = "the window has too few distinct rows for the degree, so a lower one is used"
_FAR_FROM_ROWS = f"every training row is over {_FAR_BANDWIDTHS} bandwidths away"
_SEPARATED = (
    "the window's targets are all alike or are separated by the columns, so the fitted "
    "probability is overconfident and only its band should be trusted"
)
_NOT_A_PROBABILITY = 'the fit of this 0/1 target is outside 0 to 1. Fit with family="binomial"'


@dataclass(frozen=True, eq=False, repr=False)
class KernelSmoother(LocalModel):
    """A case's kernel weight is the product of one factor for each column."""

    schema: Schema
    target: Outcome
    cases: TrainingCases
    kernel: str
    degree: int
    bandwidths: np.ndarray
    family: str = "gaussian"
    n_jobs: int | None = field(default=None, kw_only=True)
    description = "a kernel model"

    def __post_init__(self) -> None:
        n_columns = int(np.sum(~self.is_categorical))
        if (
            self.degree > MAX_POLYNOMIAL_TERMS
            or comb(n_columns + self.degree, self.degree) > MAX_POLYNOMIAL_TERMS
        ):
            raise RuletreeError(
                f"degree={self.degree} on {plural(n_columns, 'column')} is past the limit of "
                f"{MAX_POLYNOMIAL_TERMS:,} polynomial terms."
            )
        y = self.cases.y
        if self.is_logistic and len(outside := y[(y < 0) | (y > 1)]):
            raise RuletreeError(
                f'family="binomial" needs a target from 0 to 1, and {self.target.name!r} holds '
                f"{exact_text(outside.max())}."
            )

    @property
    def is_logistic(self) -> bool:
        return self.family == "binomial"

    @cached_property
    def is_categorical(self) -> np.ndarray:
        return np.array([column.is_categorical for column in self.schema.columns])

    @cached_property
    def fitter(self) -> LocalFitter:
        return LocalFitter(
            self.cases,
            self.kernel,
            self.degree,
            self.family,
            self.bandwidths,
            self.is_categorical,
            self.n_jobs,
            are_counts=not self.target.has_sampling_weights,
        )

    def training_warnings(self) -> list[str]:
        """What whoever fits this model should know of its training rows."""
        note = self._excluded_note(self.cases.has_values)
        return [f"{note} wherever the row to predict has one."] if note else []

    def outputs(self, rows: Rows) -> np.ndarray:
        fits = self.fitter.predictions(self._dense(rows))
        for caveat, applies in self._caveats(fits).items():
            _warn_of_rows(applies, caveat)
        return fits["prediction"][:, None].copy()

    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        query = rows.row(row)
        fit = self.fitter.detailed_fit(query)
        caveats = [caveat for caveat, applies in self._caveats(fit.summary).items() if applies[0]]
        notes = [f"{caveat[0].upper()}{caveat[1:]}." for caveat in caveats]
        is_fallback = fit.summary["degree"][0] < 0
        if note := self._excluded_note(~np.isnan(self.cases.comparable(query))):
            notes.append(f"{note} of {'the window' if is_fallback else 'this fit'}.")
        return Neighbourhood(
            fit.cases,
            np.sqrt(np.nansum(self.distance_terms(rows, row, fit.cases), axis=1)),
            fit.weights,
            tuple(notes),
            working_responses=fit.responses if self.is_logistic else None,
        )

    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        """Squared bandwidths. Another category is where a Gaussian would give its weight."""
        query = rows.row(row)
        values = self.cases.values[cases]
        with np.errstate(over="ignore"):
            farthest = self.cases.farthest_differences(query, slice(None))
            offsets = np.where(np.isnan(values), farthest, np.abs(values - query))
            squares = np.minimum((offsets / self.bandwidths) ** 2, 1e300)
        mismatches = np.where(offsets > 0, -2 * np.log(self.bandwidths), 0)
        return np.where(self.is_categorical, mismatches, squares)

    def weight_matrix(self, rows: Rows) -> sparse.csr_array:
        if self.is_logistic:
            warn(
                'With family="binomial" these weights times the targets do not predict. They '
                "apply to the `working_responses` of each row's explanation, and give log-odds."
            )
        return super().weight_matrix(rows)

    def standard_errors(self, rows: Rows) -> np.ndarray:
        """Of each prediction, from the noise in the targets alone."""
        if self.is_logistic:
            fits = self._logistic_fits(rows)
            return np.sqrt(fits["prediction"] * (1 - fits["prediction"]) * fits["variance"])
        return self._least_squares_errors(rows)

    def confidence_band(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """For a probability it is Wilson's interval, on as many rows as would be as precise."""
        if not self.is_logistic:
            fitted = self.fitter.predictions(self._dense(rows))["prediction"]
            half_widths = Z * self.standard_errors(rows)
            limits = (0, 1) if self._needs_binomial else (-np.inf, np.inf)
            return np.clip(fitted - half_widths, *limits), np.clip(fitted + half_widths, *limits)
        fits = self._logistic_fits(rows)
        fitted = fits["prediction"]
        sizes = 1 / np.minimum(fits["variance"], 1e100)
        intervals = [proportion(p * size, size) for p, size in zip(fitted, sizes, strict=True)]
        low = np.clip([interval.low for interval in intervals], 0, fitted)
        high = np.clip([interval.high for interval in intervals], fitted, 1)
        return low, high

    def _logistic_fits(self, rows: Rows) -> np.ndarray:
        """A window may lack the rows of a heavy class, so its variance allows for those."""
        fits = self.fitter.fits(self._dense(rows))
        if self.target.has_sampling_weights:
            by_class = np.array([self.cases.y, 1 - self.cases.y])
            effect = design_effects(by_class @ self.cases.counts, by_class @ self.cases.counts**2)
            as_counts = replace(self.fitter, are_counts=True).fits(self._dense(rows))
            fits["variance"] = np.maximum(fits["variance"], effect * as_counts["variance"])
        return fits

    def _least_squares_errors(self, rows: Rows) -> np.ndarray:
        """The root of the summed squared weights, times the noise among the weighted cases."""
        copies = self.copies
        if copies[self.cases.with_any_value].sum() <= 1:
            raise RuletreeError("Standard errors need more than one training row.")
        noise = self._noise_variances
        is_sampled = ~np.isnan(noise)
        overall_noise = np.average(noise[is_sampled], weights=self.cases.counts[is_sampled])
        errors = np.empty(len(rows))
        for row in range(len(rows)):
            _, cases, weights, _ = self.fitter.detailed_fit(rows.row(row))
            squares = weights**2 / copies[cases]
            sampled = is_sampled[cases]
            # One imagined row of overall noise keeps a thin window from trusting a lucky residual.
            prior = np.max(squares / copies[cases])
            total = squares[sampled] @ noise[cases[sampled]] + prior * overall_noise
            local_noise = total / (squares[sampled].sum() + prior)
            errors[row] = np.sqrt(local_noise * squares.sum())
        return errors

    @cached_property
    def _noise_variances(self) -> np.ndarray:
        """The variance of the target that each case's residual suggests. NaN outside a sample."""
        sample = self.cases.with_any_value[:_MAX_RESIDUALS]
        fits = self.fitter.leave_one_out(sample)
        noise = np.full(len(self.cases), np.nan)
        noise[sample] = (self.cases.y[sample] - fits["prediction"]) ** 2 / (1 + fits["variance"])
        return noise

    @cached_property
    def _needs_binomial(self) -> bool:
        """Whether this is a least-squares fit of a 0/1 target."""
        return not self.is_logistic and is_zero_or_one(self.cases.y)

    def _caveats(self, fits: np.ndarray) -> dict[str, np.ndarray]:
        """What the reader of a prediction may need to know, and for which fits."""
        degrees = fits["degree"]
        caveats = {_EMPTY_WINDOW: degrees < 0, _SEPARATED: fits["is_separated"]}
        if len(self.fitter.polynomial_columns):
            caveats[_DEGREE_LOWERED] = (degrees >= 0) & (degrees < self.degree)
        if self.kernel == "gaussian":
            caveats[_FAR_FROM_ROWS] = fits["nearest"] > _FAR_BANDWIDTHS * np.sqrt(
                len(self.bandwidths)
            )
        if self._needs_binomial:
            caveats[_NOT_A_PROBABILITY] = np.abs(fits["prediction"] - 0.5) > 0.5 + 1e-9
        return caveats

    def _excluded_note(self, is_compared: np.ndarray) -> str | None:
        """The start of a sentence on the cases that `fill_window` gives no weight at all."""
        if not self.cases.has_missing[is_compared].any():
            return None
        is_missing = np.isnan(self.cases.values) & is_compared
        is_excluded = is_missing[:, is_compared].all(axis=1)
        lacked = is_missing[is_excluded].any(axis=0)
        if self.degree > 0:
            columns = self.fitter.polynomial_columns
            is_excluded |= is_missing[:, columns].any(axis=1)
            lacked[columns] |= is_missing[:, columns].any(axis=0)
        if not is_excluded.any():
            return None
        names = [self.schema.columns[position].name for position in np.flatnonzero(lacked)]
        return (
            f"A value for {any_of(names)} is missing in {is_excluded.sum():,} of the "
            f"{plural(len(self.cases), 'training row')}. Such rows are left out"
        )

    def _method_text(self) -> str:
        shape = {0: "mean", 1: "line"}.get(self.degree, f"polynomial of degree {self.degree}")
        if self.is_logistic and self.degree > 0:
            shape += " in the log-odds,"
        bandwidths = ", ".join(
            f"{one_line(column.name)} {rounded_text(bandwidth)}"
            for column, bandwidth in zip(self.schema.columns, self.bandwidths, strict=True)
        )
        return f"a local {shape} in a {self.kernel} window (bandwidths: {bandwidths})"


def is_zero_or_one(y: np.ndarray) -> bool:
    """Whether the target has both of these values, and no other."""
    return bool(np.isin(y, [0, 1]).all() and y.min() < y.max())


def _warn_of_rows(applies: np.ndarray, caveat: str) -> None:
    if applies.any():
        warn(f"For {plural(applies.sum(), 'row')}, first at position {applies.argmax()}, {caveat}.")
