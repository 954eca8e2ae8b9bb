"""The cases in one query's window, and their kernel weights. All of it is compiled."""

from math import factorial
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.compiled import inlined, inner, vectorised
from ruletree.learn.local.kernels import GAUSSIAN, kernel_height

# A case this far below the heaviest, in log weight, cannot change a float64 sum.
NEGLIGIBLE = 40.0
_INFINITY_BITS = 0x7FF0000000000000
_TAYLOR = np.array([1 / factorial(order) for order in range(13)])


class SmootherArrays(NamedTuple):
    """A kernel model, in the form that compiled code takes."""

    columns: np.ndarray  # Columns by cases.
    y: np.ndarray
    counts: np.ndarray
    bandwidths: np.ndarray  # For a categorical column, the weight of a different category.
    is_categorical: np.ndarray
    has_missing: np.ndarray
    is_weighted: bool  # Whether any count is not 1.
    kernel: int
    terms: np.ndarray  # As `polynomial_terms` gives them.
    are_counts: bool = True  # If not, each case is one row, whatever its weight.


class FitWorkspace(NamedTuple):
    """Arrays that one thread reuses for query after query.

    After a fit, `cases`, `weights` and `responses` begin with those of its window.
    """

    cases: np.ndarray
    weights: np.ndarray
    responses: np.ndarray  # What the weights multiply: the targets, or working responses.
    root_weights: np.ndarray  # The square roots of the kernel weights.
    gathered: np.ndarray  # Any values of the window's cases, side by side.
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
    """For values in [-20, 0], to 14 digits. The library's exp would take most of a fit's time."""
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
    """A penalty is minus the log of a kernel weight."""
    if kernel == GAUSSIAN:
        return _gaussian_penalty(offset)
    height = kernel_height(kernel, offset)
    return -np.log(height) if height > 0 else np.inf


@inner
def _missing_penalty(
    values: np.ndarray, centre: float, model: SmootherArrays, column: int
) -> float:
    """That of a case that lacks this number, as `TrainingCases.farthest_differences` has it.

    A polynomial would need the number itself, so there the case gets no weight.
    """
    low = np.inf
    high = -np.inf
    for value in values:
        if not np.isnan(value):
            low = min(low, value)
            high = max(high, value)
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
    """Add those of one column. A missing category is a different one."""
    size = len(penalties)
    bandwidth = model.bandwidths[column]
    if model.is_categorical[column]:
        mismatch = -np.log(bandwidth)
        for at in range(size):
            penalties[at] += mismatch * (values[at] != centre)  # A branch would not vectorise.
        return

    scale = 1 / bandwidth
    if_missing = 0.0
    if model.has_missing[column]:
        if_missing = _missing_penalty(values, centre, model, column)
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
    """A case that has none of the query's columns gets no weight.

    A query without any value is compared with the cases that have any.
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
    # Floats that are not negative are in the order of their bits, and integer minima vectorise.
    bits = penalties.view(np.int64)
    least_bits = np.int64(_INFINITY_BITS)
    for at in range(len(bits)):
        least_bits = min(least_bits, bits[at])
    return np.int64(least_bits).view(np.float64)


@inner
def log_share_left(model: SmootherArrays, case: int) -> float:
    """Of a case's weight, when one of its rows is left out."""
    return np.log(max(1 - 1 / model.counts[case], 0.0)) if model.are_counts else -np.inf


@inner
def fill_window(
    model: SmootherArrays,
    query: np.ndarray,
    shortlist: np.ndarray,
    has_shortlist: bool,
    left_out: int,
    workspace: FitWorkspace,
) -> tuple[int, float]:
    """Fill the workspace's `cases` and `root_weights`, with the heaviest case at a weight of 1.

    Only the cases of a shortlist are looked at. Unless it is -1, the case `left_out` loses a row.
    Returns how many cases have weight, and the penalty of the heaviest.
    """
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

    if left_out >= 0:
        log_share_kept = log_share_left(model, left_out)
        if has_shortlist:
            for at in range(n_candidates):
                if shortlist[at] == left_out:
                    penalties[at] -= log_share_kept
        else:
            penalties[left_out] -= log_share_kept

    least = least_penalty(penalties)
    if least == np.inf:
        return 0, least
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
    return size, least
