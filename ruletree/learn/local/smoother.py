"""Kernel regression: Nadaraya-Watson, local polynomials and local logistic fits."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from math import comb

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import stdtrit

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.intervals import proportion
from ruletree._base.limits import MAX_POLYNOMIAL_TERMS
from ruletree._base.wording import exact_text, one_line, plural, rounded_text
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.per_row import design_effects
from ruletree.learn.local.cases import TrainingCases, is_zero_or_one
from ruletree.learn.local.fits import fit_least_squares, fit_logistic, polynomial_terms
from ruletree.learn.local.moments import MAX_TERMS, fit_by_moments
from ruletree.learn.local.predictor import LocalModel, Neighbourhood, any_of, warn_of_rows
from ruletree.learn.local.window import FIT, KERNELS, FitWorkspace, QueryBatch, SmootherArrays
from ruletree.outcomes.outcome import Outcome

_FIT_FUNCTIONS = {"gaussian": fit_least_squares, "binomial": fit_logistic}
FAMILIES = tuple(_FIT_FUNCTIONS)
_PAIRS_PER_TASK = 20_000_000
_MIN_THREADED_PAIRS = 200_000
_QUERIES_PER_TASK = 512
_PAIRS_PER_BLOCK_TASK = 100_000_000
_QUERIES_PER_BLOCK_TASK = 16, 500
_MIN_INDEXED_CASES = 1000
_MAX_SHORTLISTED = 1_000_000

_MAX_RESIDUALS = 5000
_PRIOR_FREEDOM = 3  # The overall noise is known well, and steadies the local one.
_FAR_BANDWIDTHS = 5
_MIN_ROWS_PER_TERM = 3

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
    """A polynomial that is fitted anew in the kernel window around each query.

    A case's kernel weight is the product of one factor for each column.
    """

    schema: Schema
    target: Outcome
    cases: TrainingCases
    kernel: str
    degree: int
    bandwidths: np.ndarray
    family: str = "gaussian"
    n_jobs: int | None = field(default=None, kw_only=True)
    curved_in: tuple[int, ...] | None = field(default=None, kw_only=True)
    """The positions of the only columns that may enter the polynomial. By default, all may."""
    description = "a kernel model"
    scales = None

    def __post_init__(self) -> None:
        n_columns = len(self.curved_in or np.flatnonzero(~self.is_categorical))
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
    def polynomial_columns(self) -> np.ndarray:
        """The positions of the columns that can enter the polynomial: numeric and not constant."""
        columns = np.flatnonzero(~self.is_categorical & self.cases.varies)
        return columns if self.curved_in is None else np.intersect1d(columns, self.curved_in)

    @property
    def column_bandwidths(self) -> np.ndarray:
        return self.bandwidths

    def outputs(self, rows: Rows) -> np.ndarray:
        fits = self.quick_fits(self._dense(rows))
        for caveat, applies in self._caveats(fits).items():
            warn_of_rows(applies, caveat)
        return fits["prediction"][:, None].copy()

    def left_out_outputs(self, cases: np.ndarray) -> np.ndarray:
        return self.quick_fits(self.cases.values[cases], cases)["prediction"][:, None]

    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        query = rows.row(row)
        fits, cases, weights, responses = self.weighted_fit(query)
        caveats = [caveat for caveat, applies in self._caveats(fits).items() if applies[0]]
        notes = [f"{caveat[0].upper()}{caveat[1:]}." for caveat in caveats]
        if note := self.excluded_note(~np.isnan(self.cases.comparable(query))):
            notes.append(f"{note} of {'the window' if fits['degree'][0] < 0 else 'this fit'}.")
        distances = np.sqrt(np.nansum(self.distance_terms(rows, row, cases), axis=1))
        return Neighbourhood(
            cases, distances, weights, tuple(notes), responses if self.is_logistic else None
        )

    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        """Return each case's squared offset in each column, in bandwidths.

        A different category counts as the offset at which a Gaussian kernel gives the same weight.
        """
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
        """Return the standard error of each prediction, from the noise in the targets alone."""
        if not self.is_logistic:
            return self._least_squares_errors(rows)[0]
        fits = self._logistic_fits(rows)
        return np.sqrt(fits["prediction"] * (1 - fits["prediction"]) * fits["variance"])

    def confidence_band(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper 95% confidence limits of the mean at each row.

        A smoother flattens peaks. A fit of the next even degree does not, so the band is that
        fit's, whose variance includes that of the correction (Calonico, Cattaneo and Farrell,
        2018). It is widened to hold the prediction.
        """
        predictions = self.quick_fits(self._dense(rows))["prediction"]
        low, high = self._corrected._band_for_noise(rows)  # noqa: SLF001
        limits = (0, 1) if self._needs_binomial else (-np.inf, np.inf)
        low, high = np.minimum(low, predictions), np.maximum(high, predictions)
        return np.clip(low, *limits), np.clip(high, *limits)

    @cached_property
    def _corrected(self) -> "KernelSmoother":
        """The fit of the next even degree, or of the highest below that which is not too large."""
        n_columns = len(self.polynomial_columns)
        most = min(MAX_TERMS, self.copies.sum() // _MIN_ROWS_PER_TERM)
        degrees = range(self.degree // 2 * 2 + 2, self.degree, -1)
        fitting = (degree for degree in degrees if comb(n_columns + degree, degree) <= most)
        columns = tuple(self.polynomial_columns.tolist()) or None
        return replace(self, degree=next(fitting, self.degree), curved_in=columns)

    def _band_for_noise(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return 95% limits without any bias. For a probability they are Wilson's."""
        if not self.is_logistic:
            fitted = self.quick_fits(self._dense(rows))["prediction"]
            errors, degrees_of_freedom = self._least_squares_errors(rows)
            half_widths = stdtrit(degrees_of_freedom, 0.975) * errors
            return fitted - half_widths, fitted + half_widths
        fits = self._logistic_fits(rows)
        fitted = fits["prediction"]
        sizes = 1 / np.minimum(fits["variance"], 1e100)
        intervals = [proportion(p * size, size) for p, size in zip(fitted, sizes, strict=True)]
        low = np.clip([interval.low for interval in intervals], 0, fitted)
        high = np.clip([interval.high for interval in intervals], fitted, 1)
        return low, high

    def _logistic_fits(self, rows: Rows) -> np.ndarray:
        """Return `FIT` records, with variances raised to allow for sampling weights by class.

        A window can lack a heavily weighted class by chance, and would then look too precise.
        """
        fits = self.fits(self._dense(rows))
        if self.target.has_sampling_weights:
            by_class = np.array([self.cases.y, 1 - self.cases.y])
            effect = design_effects(by_class @ self.cases.counts, by_class @ self.cases.counts**2)
            unweighted = replace(self.target, has_sampling_weights=False)
            as_counts = replace(self, target=unweighted).fits(self._dense(rows))
            fits["variance"] = np.maximum(fits["variance"], effect * as_counts["variance"])
        return fits

    def _least_squares_errors(self, rows: Rows) -> np.ndarray:
        """Return each prediction's standard error, and its Welch-Satterthwaite degrees of freedom.

        The error is the root of the local noise variance times the sum of the squared weights.
        """
        copies = self.copies
        if copies[self.cases.with_any_value].sum() <= 1:
            raise RuletreeError("Standard errors need more than one training row.")
        noise = self._noise_variances
        is_sampled = ~np.isnan(noise)
        overall_noise = np.average(noise[is_sampled], weights=self.cases.counts[is_sampled])
        errors = np.empty((2, len(rows)))
        for row in range(len(rows)):
            _, cases, weights, _ = self.weighted_fit(rows.row(row))
            squares = weights**2 / copies[cases]
            sampled = is_sampled[cases]
            # One imagined row of overall noise keeps a thin window from trusting a lucky residual.
            prior = np.max(squares / copies[cases])
            total = squares[sampled] @ noise[cases[sampled]] + prior * overall_noise
            local_noise = total / (squares[sampled].sum() + prior)
            fourths = np.sum((squares**2 / copies[cases])[sampled])
            freedom = squares[sampled].sum() ** 2 / (fourths or 1) + _PRIOR_FREEDOM
            errors[:, row] = np.sqrt(local_noise * squares.sum()), freedom
        return errors

    @cached_property
    def _noise_variances(self) -> np.ndarray:
        """Each case's squared leave-one-out residual over 1 + the fit's variance, if sampled."""
        sample = self.cases.with_any_value[:_MAX_RESIDUALS]
        fits = self.fits(self.cases.values[sample], sample)
        noise = np.full(len(self.cases), np.nan)
        noise[sample] = (self.cases.y[sample] - fits["prediction"]) ** 2 / (1 + fits["variance"])
        return noise

    @cached_property
    def _needs_binomial(self) -> bool:
        """Whether this is a least-squares fit of a 0/1 target."""
        return not self.is_logistic and is_zero_or_one(self.cases.y)

    def _caveats(self, fits: np.ndarray) -> dict[str, np.ndarray]:
        """Map the text of each warning to a mask of the fits that it applies to."""
        degrees = fits["degree"]
        caveats = {_EMPTY_WINDOW: degrees < 0, _SEPARATED: fits["is_separated"]}
        if len(self.polynomial_columns):
            caveats[_DEGREE_LOWERED] = (degrees >= 0) & (degrees < self.degree)
        if self.kernel == "gaussian":
            far = _FAR_BANDWIDTHS * np.sqrt(len(self.bandwidths))
            caveats[_FAR_FROM_ROWS] = fits["nearest"] > far
        if self._needs_binomial:
            caveats[_NOT_A_PROBABILITY] = np.abs(fits["prediction"] - 0.5) > 0.5 + 1e-9
        return caveats

    def excluded_note(self, is_compared: np.ndarray) -> str | None:
        """Return the start of a sentence on the rows left out for missing values, or None."""
        if not self.cases.has_missing[is_compared].any():
            return None
        is_missing = np.isnan(self.cases.values) & is_compared
        is_excluded = is_missing[:, is_compared].all(axis=1)
        lacked = is_missing[is_excluded].any(axis=0)
        if self.degree > 0:
            columns = self.polynomial_columns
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

    # Running the compiled fits: in batches, in threads, and with a fallback for an empty window.

    def quick_fits(self, queries: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """Return the records of `fits`, but faster: `variance` and `n_cases` may be unset."""
        if not self._can_use_moments:
            return self.fits(queries, left_out)
        if left_out is None:
            left_out = np.full(len(queries), -1)
        blocks = self.cases.in_blocks(np.flatnonzero(~self.is_categorical & self.cases.varies))
        model = self._arrays._replace(columns=blocks.columns, y=blocks.y, counts=blocks.counts)
        places = np.where(left_out < 0, -1, blocks.places[left_out])
        queries = np.array(queries, order="C")
        fits = np.zeros(len(queries), FIT)

        def fit(batch: slice) -> None:
            fit_by_moments(model, blocks, queries[batch], places[batch], fits[batch])

        step = int(np.clip(_PAIRS_PER_BLOCK_TASK // len(self.cases), *_QUERIES_PER_BLOCK_TASK))
        self._in_batches(fit, len(queries), step)
        fits["prediction"] += blocks.mean_target
        is_unsure = ~np.isfinite(fits["prediction"]) | np.isnan(queries).any(axis=1)
        if is_unsure.any():
            fits[is_unsure] = self.fits(queries[is_unsure], left_out[is_unsure])
        return fits

    def fits(self, queries: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """Return a `FIT` record per query. `left_out` has a case to leave out of each, or -1.

        An empty window gets the fit of `_fallback`, and the degree -1.
        """
        if left_out is None:
            left_out = np.full(len(queries), -1)
        queries = self.cases.comparable(queries)
        fits = np.empty(len(queries), FIT)

        def fit(batch: slice) -> None:
            fits[batch] = self._fit_batch(queries[batch], left_out[batch], self._new_workspace())

        _ = self._tree  # Built once, before the threads start.
        self._in_batches(fit, len(queries), self._queries_per_task(len(queries)))
        is_empty = fits["degree"] < 0
        if is_empty.any() and self._fallback is not None:
            fits[is_empty] = self._fallback.fits(queries[is_empty], left_out[is_empty])
        elif is_empty.any() and not np.isnan(queries[is_empty]).all():
            # Only the case that was left out has these queries' columns. They get the plain mean.
            fits[is_empty] = self.fits(np.full_like(queries[is_empty], np.nan), left_out[is_empty])
        fits["degree"][is_empty] = -1
        return fits

    def weighted_fit(self, query: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return one query's `FIT` array, and its window's cases, weights and responses."""
        workspace = self._new_workspace()
        fits = self._fit_batch(self.cases.comparable(query[None]), np.full(1, -1), workspace)
        if fits["degree"][0] < 0 and self._fallback is not None:
            fits, *window = self._fallback.weighted_fit(query)
            fits["degree"] = -1
            return fits, *window
        size = fits["n_cases"][0]
        cases = workspace.cases[:size].astype(np.intp)
        return fits, cases, workspace.weights[:size].copy(), workspace.responses[:size].copy()

    @property
    def _can_use_moments(self) -> bool:
        """Whether the faster `fit_by_moments` supports this model, and the table is large."""
        return (
            (self.kernel, self.family) == ("gaussian", "gaussian")
            and len(self.cases) >= _MIN_INDEXED_CASES
            and len(self._arrays.terms) <= MAX_TERMS
            and not self.cases.has_missing.any()
        )

    def _fit_batch(
        self, queries: np.ndarray, left_out: np.ndarray, workspace: FitWorkspace
    ) -> np.ndarray:
        """Fit queries on this thread, first narrowing the cases by k-d tree if that is faster."""
        starts = shortlists = np.empty(0, np.int64)
        if self._tree is not None and np.all(np.abs(points := self._in_bandwidths(queries)) < 1e9):
            cube = {"r": 1 + 1e-6, "p": np.inf}
            sizes = self._tree.query_ball_point(points, return_length=True, **cube)
            if sizes.mean() < len(self.cases) / 8:  # Otherwise comparing all is quicker.
                if sizes.sum() > _MAX_SHORTLISTED and len(queries) > 1:
                    half = len(queries) // 2
                    first = self._fit_batch(queries[:half], left_out[:half], workspace)
                    second = self._fit_batch(queries[half:], left_out[half:], workspace)
                    return np.concatenate([first, second])
                found = self._tree.query_ball_point(points, return_sorted=True, **cube)
                starts = np.append(0, sizes.cumsum())
                shortlists = np.fromiter(chain.from_iterable(found), np.int64)
        batch = QueryBatch(np.array(queries, order="C"), left_out, starts, shortlists)
        return _FIT_FUNCTIONS[self.family](self._arrays, batch, workspace)

    def _queries_per_task(self, n_queries: int) -> int:
        pairs_per_query = len(self.cases) * (1 + len(self._arrays.terms) // 3)
        is_worth_threads = pairs_per_query * n_queries > _MIN_THREADED_PAIRS
        most = _QUERIES_PER_TASK if is_worth_threads else n_queries
        return max(1, min(_PAIRS_PER_TASK // pairs_per_query, most))

    def _new_workspace(self) -> FitWorkspace:
        return FitWorkspace.of(len(self.cases), len(self._arrays.terms))

    @cached_property
    def _fallback(self) -> "KernelSmoother | None":
        """A Gaussian-weighted mean for empty windows, or None if this model is that mean."""
        if self.kernel == "gaussian" and self.degree == 0:
            return None
        return replace(self, kernel="gaussian", degree=0)

    @cached_property
    def _arrays(self) -> SmootherArrays:
        # numba would compile again for another layout, or for a read-only array.
        uniform = partial(np.require, requirements=["C", "W"])
        cases = self.cases
        return SmootherArrays(
            columns=uniform(cases.values.T),
            y=uniform(cases.y),
            counts=uniform(cases.counts),
            bandwidths=uniform(self.bandwidths),
            is_categorical=self.is_categorical,
            # If every value is missing, no case is excluded for its missing values.
            has_missing=cases.has_missing & cases.has_values.any(),
            minima=cases.minima,
            maxima=cases.maxima,
            is_weighted=bool(np.any(cases.counts != 1)),
            kernel=KERNELS.index(self.kernel),
            terms=polynomial_terms(self.polynomial_columns.tolist(), self.degree),
            are_counts=not self.target.has_sampling_weights,
        )

    @cached_property
    def _tree(self) -> KDTree | None:
        """A k-d tree, in bandwidths, to find the cases in a bounded kernel's window, or None."""
        if (
            self.kernel == "gaussian"
            or len(self.cases) < _MIN_INDEXED_CASES
            or not len(self.polynomial_columns)
            or self.cases.has_missing[~self.is_categorical].any()
        ):
            return None
        points = self._in_bandwidths(self.cases.values)
        return KDTree(points, balanced_tree=False, compact_nodes=False)

    def _in_bandwidths(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((values - self.cases.minima) / self.bandwidths)[:, self.polynomial_columns]
