"""Kernel functions, and the compiled search for the cases in one query's window.

A kernel takes a case's *offset* from the query, in bandwidths: 1 is a Gaussian's standard
deviation, or the edge of any other window. A case's *penalty* is minus the log of its kernel
weight. So the columns' penalties add up, and a far case's weight cannot underflow to 0.
"""

from math import factorial
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inlined, inner, vectorised

KERNELS = ("gaussian", "boxcar", "epanechnikov", "triangular", "tricube")
GAUSSIAN, BOXCAR, EPANECHNIKOV, TRIANGULAR, TRICUBE = range(5)
_EDGE_TOLERANCE = 1e-12  # An offset this close to 1 is on the edge.

NEGLIGIBLE = 40.0  # A case with this much more penalty than the least cannot change a sum.
_INFINITY_BITS = 0x7FF0000000000000
_TAYLOR = np.array([1 / factorial(order) for order in range(13)])

FIT = np.dtype(
    [
        ("prediction", np.float64),
        ("degree", np.int64),  # The degree that the window could support, or -1 if it is empty.
        ("nearest", np.float64),  # For a Gaussian, the distance in bandwidths of the heaviest case.
        ("variance", np.float64),  # Of the prediction, if each target has a variance of 1.
        ("n_cases", np.int64),
        ("is_separated", np.bool_),  # Whether a logistic fit has no finite maximum likelihood.
    ],
    align=True,
)
"""The NumPy record type that holds the result of the local fit at one query."""


@inlined
def kernel_height(kernel: int, offset: float) -> float:
    """Return a kernel's weight at an offset: 1 at offset 0. `kernel` indexes `KERNELS`."""
    distance = abs(offset)
    if kernel == GAUSSIAN:
        return np.exp(-0.5 * distance * distance)
    if kernel == BOXCAR:
        return 1.0 if distance <= 1 + _EDGE_TOLERANCE else 0.0
    if distance >= 1 - _EDGE_TOLERANCE:
        return 0.0
    if kernel == EPANECHNIKOV:
        return 1 - distance * distance
    if kernel == TRIANGULAR:
        return 1 - distance
    return (1 - distance**3) ** 3


@compiled
def _heights(kernel: int, offsets: np.ndarray) -> np.ndarray:
    heights = np.empty(len(offsets))
    for index in range(len(offsets)):
        heights[index] = kernel_height(kernel, offsets[index])
    return heights


def kernel_heights(name: str, offsets: np.ndarray) -> np.ndarray:
    """Return the named kernel's weight at each offset, which is measured in bandwidths."""
    return _heights(KERNELS.index(name), offsets.ravel()).reshape(offsets.shape)


class SmootherArrays(NamedTuple):
    """A `KernelSmoother` as plain arrays and numbers, which numba's compiled functions can take."""

    columns: np.ndarray  # Columns by cases.
    y: np.ndarray
    counts: np.ndarray
    bandwidths: np.ndarray  # For a categorical column, the weight of a different category.
    is_categorical: np.ndarray
    has_missing: np.ndarray
    minima: np.ndarray
    maxima: np.ndarray
    is_weighted: bool  # Whether any count is not 1.
    kernel: int
    terms: np.ndarray  # As `polynomial_terms` gives them.
    are_counts: bool  # False for sampling weights: each case is then one row, whatever its weight.


class QueryBatch(NamedTuple):
    """The rows to predict, as plain arrays that numba's compiled functions can take.

    Query i is compared with the cases `shortlists[starts[i]:starts[i + 1]]`, or all if no `starts`.
    """

    values: np.ndarray  # Queries by columns.
    left_out: np.ndarray  # For each query, the case to leave one row out of, or -1.
    starts: np.ndarray
    shortlists: np.ndarray


class FitWorkspace(NamedTuple):
    """Preallocated scratch arrays for local regression, which one thread reuses for each query.

    After a fit, the first `n_cases` entries of `cases`, `weights` and `responses` describe the
    training rows that had weight in it. `n_cases` is a field of the `FIT` record.
    """

    cases: np.ndarray
    weights: np.ndarray
    responses: np.ndarray  # What the weights multiply: the targets, or working responses.
    root_weights: np.ndarray  # The square roots of the kernel weights.
    gathered: np.ndarray  # Scratch space for one number per case in the window.
    basis: np.ndarray  # A row for each term of the polynomial, and a last one for the constant.
    squared_norms: np.ndarray  # Of the rows of `basis`.

    @staticmethod
    def of(n_cases: int, n_terms: int) -> "FitWorkspace":
        return FitWorkspace(
            cases=np.empty(n_cases, np.uint32),
            weights=np.empty(n_cases),
            responses=np.empty(n_cases),
            root_weights=np.empty(n_cases),
            gathered=np.empty(n_cases),
            basis=np.empty((n_terms + 1, n_cases)),
            squared_norms=np.empty(n_terms + 1),
        )


@vectorised
def exponentiate(values: np.ndarray, size: int) -> None:
    """Replace `values[:size]` by their exponentials, in place. Good to 14 digits from -20 to 0.

    The library's exp does not vectorise, and would take most of a fit's time.
    """
    for at in range(size):
        # exp(x) is exp(x / 64), squared six times.
        reduced = values[at] / 64
        square = reduced * reduced
        fourth = square * square
        # Estrin's scheme, in which the CPU need not wait for one term to start the next.
        power = _TAYLOR[12]
        for order in range(8, -1, -4):
            low = _TAYLOR[order] + _TAYLOR[order + 1] * reduced
            high = _TAYLOR[order + 2] + _TAYLOR[order + 3] * reduced
            power = power * fourth + (low + high * square)
        for _ in range(6):
            power *= power
        values[at] = power


@inlined
def _gaussian_penalty(offset: float) -> float:
    return min(0.5 * offset * offset, 1e300)


@inlined
def _penalty(kernel: int, offset: float) -> float:
    if kernel == GAUSSIAN:
        return _gaussian_penalty(offset)
    height = kernel_height(kernel, offset)
    return -np.log(height) if height > 0 else np.inf


@inner
def _missing_penalty(centre: float, model: SmootherArrays, column: int) -> float:
    """Return minus the log of the kernel weight of a case whose number in `column` is missing.

    The case counts as the column's farthest value. It gets no weight if a polynomial needs it.
    """
    low, high = model.minima[column], model.maxima[column]
    farthest = max(abs(centre - low), abs(centre - high))
    if low == high:
        farthest += 1
    elif len(model.terms) > 0:
        return np.inf
    return _penalty(model.kernel, farthest / model.bandwidths[column])


@inner
def add_penalties(
    penalties: np.ndarray, values: np.ndarray, centre: float, model: SmootherArrays, column: int
) -> None:
    """Add minus the log of each case's kernel weight in one column to `penalties`, in place.

    `values` are the cases' and `centre` is the query's. A missing category counts as different.
    """
    size = len(penalties)
    bandwidth = model.bandwidths[column]
    if model.is_categorical[column]:
        mismatch = -np.log(bandwidth)
        for at in range(size):
            penalties[at] += mismatch * (values[at] != centre)  # A branch would not vectorise.
        return

    scale = 1 / bandwidth
    if_missing = _missing_penalty(centre, model, column) if model.has_missing[column] else 0.0
    if model.kernel == GAUSSIAN:
        for at in range(size):
            offset = (values[at] - centre) * scale
            penalties[at] += if_missing if np.isnan(offset) else _gaussian_penalty(offset)
        return
    for at in range(size):
        offset = (values[at] - centre) * scale
        penalties[at] += if_missing if np.isnan(offset) else _penalty(model.kernel, offset)


@inner
def _exclude_incomparable(penalties: np.ndarray, query: np.ndarray, model: SmootherArrays) -> None:
    """Set `penalties` to infinity (no weight) for each case that lacks all of the query's columns.

    If the query is wholly missing, only the cases that are wholly missing too are excluded.
    """
    is_blank = True
    for column in range(len(query)):
        if not np.isnan(query[column]):
            is_blank = False
            if not model.has_missing[column]:
                return
    for at in range(len(penalties)):
        is_comparable = False
        for column in range(len(query)):
            is_asked = is_blank or not np.isnan(query[column])
            if is_asked and not (model.has_missing[column] and np.isnan(model.columns[column, at])):
                is_comparable = True
                break
        if not is_comparable:
            penalties[at] = np.inf


@inner
def least_penalty(penalties: np.ndarray) -> float:
    """Return the minimum of these non-negative floats, or infinity if there are none."""
    # Floats that are not negative are in the order of their bits, and integer minima vectorise.
    bits = penalties.view(np.int64)
    least_bits = np.int64(_INFINITY_BITS)
    for at in range(len(bits)):
        least_bits = min(least_bits, bits[at])
    return np.int64(least_bits).view(np.float64)


@inner
def log_share_left(model: SmootherArrays, case: int) -> float:
    """Return the log of the share of a case's weight that stays when one row is left out."""
    return np.log(max(1 - 1 / model.counts[case], 0.0)) if model.are_counts else -np.inf


@inner
def fill_window(
    model: SmootherArrays, batch: QueryBatch, index: int, workspace: FitWorkspace, fit: np.void
) -> int:
    """Find the cases that have weight for one query of the batch, and return their number.

    Fills the workspace's `cases` and `root_weights`, scaled so that the largest kernel weight is 1.
    """
    query, left_out, shortlist = batch.values[index], batch.left_out[index], batch.shortlists
    has_shortlist = len(batch.starts) > 0
    if has_shortlist:
        shortlist = shortlist[batch.starts[index] : batch.starts[index + 1]]
    n_candidates = len(shortlist) if has_shortlist else len(model.counts)
    penalties = workspace.weights[:n_candidates]
    for at in range(n_candidates):
        penalties[at] = 0.0
    for column in range(len(query)):
        if np.isnan(query[column]):
            continue
        values = model.columns[column]
        if has_shortlist:
            for at in range(n_candidates):
                workspace.gathered[at] = values[shortlist[at]]
            values = workspace.gathered
        add_penalties(penalties, values, query[column], model, column)
    if not has_shortlist:  # A shortlist's cases have the numbers that it was found by.
        _exclude_incomparable(penalties, query, model)

    if left_out >= 0 and has_shortlist:
        for at in range(n_candidates):
            if shortlist[at] == left_out:
                penalties[at] -= log_share_left(model, left_out)
    elif left_out >= 0:
        penalties[left_out] -= log_share_left(model, left_out)

    least = least_penalty(penalties)
    fit["nearest"] = np.sqrt(2 * least)
    if least == np.inf:
        return 0
    cases = workspace.cases
    root_weights = workspace.root_weights
    # Every case is written, and the next overwrites a negligible one. A branch would be slower.
    n_kept = np.uint64(0)
    for at in range(n_candidates):
        cases[n_kept] = at
        root_weights[n_kept] = (least - penalties[at]) / 2
        n_kept += np.uint64(penalties[at] - least < NEGLIGIBLE)
    size: Any = np.int64(n_kept)
    exponentiate(root_weights, size)
    if has_shortlist:
        for at in range(size):
            cases[at] = shortlist[cases[at]]
    if model.is_weighted:
        for at in range(size):
            root_weights[at] *= np.sqrt(model.counts[cases[at]])
    fit["n_cases"] = size
    return size
