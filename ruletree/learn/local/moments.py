"""Gaussian least-squares fits on a large table, from sums that are built up block by block.

The cases are grouped into blocks of near neighbours. A query skips the blocks in which window.py
would find every case negligible, and a batch of queries reads each other block while it is in the
cache. So the fit is that of fits.py, but for rounding. Normal equations round worse than its
Gram-Schmidt does, so a query whose equations are nearly singular is left to fits.py.
"""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inner, vectorised
from ruletree.learn.local.fits import COLUMN, DEGREE, PARENT
from ruletree.learn.local.window import (
    NEGLIGIBLE,
    SmootherArrays,
    add_penalties,
    exponentiate,
    least_penalty,
    log_share_left,
)

BLOCK = 256
_SAMPLED = 64
MAX_TERMS = 30
_LEAST_PIVOT = 1e-4  # Of a term's squared length. So rounding grows by at most about 10,000 times.


class BlockedCases(NamedTuple):
    """The training cases, in an order in which each run of `BLOCK` lies close together."""

    columns: np.ndarray  # Columns by cases.
    y: np.ndarray  # Less `mean_target`, so that sums of it round less.
    counts: np.ndarray
    mean_target: float
    places: np.ndarray  # For each case in the model's order, its position in this order.
    lows: np.ndarray  # The minimum of each column in each block. `highs` has the maxima.
    highs: np.ndarray

    @staticmethod
    def of(
        values: np.ndarray, y: np.ndarray, counts: np.ndarray, points: np.ndarray
    ) -> "BlockedCases":
        """Sort the cases into blocks by `points`, their coordinates on comparably scaled axes."""
        order = _neighbour_order(points)
        columns = np.ascontiguousarray(values[order].T)
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order))
        starts = np.arange(0, len(order), BLOCK)
        lows = np.minimum.reduceat(columns, starts, axis=1)
        highs = np.maximum.reduceat(columns, starts, axis=1)
        mean = float(y.mean())
        return BlockedCases(columns, y[order] - mean, counts[order], mean, places, lows, highs)


def _neighbour_order(points: np.ndarray) -> np.ndarray:
    """Order the rows as a k-d tree does, by halving them on their widest axis again and again."""
    order = np.arange(len(points))
    waiting = [order] if points.shape[1] else []
    while waiting:
        rows = waiting.pop()
        if len(rows) <= BLOCK:
            continue
        values = points[rows, np.ptp(points[rows[:: len(rows) // _SAMPLED]], axis=0).argmax()]
        half = -(-len(rows) // (2 * BLOCK)) * BLOCK
        # Unlike a partition's own order, this one is the same on every machine.
        middle = np.partition(values, half)[half]
        sides = (values > middle).astype(np.int8) - (values < middle)
        rows[:] = rows[np.argsort(sides, kind="stable")]
        waiting += [rows[:half], rows[half:]]
    return order


@inner
def _fill_bounds(
    model: SmootherArrays, blocks: BlockedCases, query: np.ndarray, bounds: np.ndarray
) -> None:
    """Fill `bounds` with a lower bound, for each block, on minus the log of the kernel weight."""
    for block in range(len(bounds)):
        bounds[block] = 0.0
    for column in range(len(query)):
        if model.is_categorical[column]:
            continue
        centre = query[column]
        scale = 1 / model.bandwidths[column]
        for block in range(len(bounds)):
            distance = max(
                blocks.lows[column, block] - centre, centre - blocks.highs[column, block]
            )
            bounds[block] += 0.5 * (max(distance, 0.0) * scale) ** 2


@inner
def _fill_penalties(
    model: SmootherArrays,
    query: np.ndarray,
    start: int,
    left_out: int,
    least: float,
    penalties: np.ndarray,
) -> None:
    """Fill `penalties` with -log(kernel weight) - `least`, for the cases from `start` on."""
    for at in range(len(penalties)):
        penalties[at] = -least
    for column in range(len(query)):
        add_penalties(penalties, model.columns[column][start:], query[column], model, column)
    if start <= left_out < start + len(penalties):
        penalties[left_out - start] -= log_share_left(model, left_out)


@inner
def _least_of_all(
    model: SmootherArrays, query: np.ndarray, bounds: np.ndarray, left_out: int, room: np.ndarray
) -> float:
    """Return the smallest -log(kernel weight) of any case. `room` is scratch space."""
    likeliest = 0
    for block in range(len(bounds)):
        if bounds[block] < bounds[likeliest]:
            likeliest = block
    least = np.inf
    for step in range(len(bounds)):
        block = (likeliest + step) % len(bounds)
        if bounds[block] < least:
            penalties = room[: len(model.y) - block * BLOCK]
            _fill_penalties(model, query, block * BLOCK, left_out, 0.0, penalties)
            least = min(least, least_penalty(penalties))
    return least


@vectorised
def _add_block(
    model: SmootherArrays,
    query: np.ndarray,
    start: int,
    relative: np.ndarray,
    basis: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add one block of cases to `sums`, the weighted normal equations, in place.

    Their order is terms, constant, target. `relative` is each case's -log(weight / largest weight).
    """
    size = len(relative)
    n_terms = len(model.terms)
    roots = basis[n_terms]
    for at in range(size):
        roots[at] = -0.5 * min(relative[at], NEGLIGIBLE)
    exponentiate(roots, size)
    for at in range(size):
        roots[at] = roots[at] if relative[at] < NEGLIGIBLE else 0.0
    if model.is_weighted:
        counts = model.counts[start:]
        for at in range(size):
            roots[at] *= np.sqrt(counts[at])
    for term in range(n_terms):
        column = model.terms[term, COLUMN]
        parent = basis[n_terms if model.terms[term, PARENT] < 0 else model.terms[term, PARENT]]
        values = model.columns[column][start:]
        centre = query[column]
        scale = 1 / model.bandwidths[column]
        vector = basis[term]
        for at in range(size):
            vector[at] = parent[at] * (values[at] - centre) * scale
    y = model.y[start:]
    weighted = basis[n_terms + 1]
    for at in range(size):
        weighted[at] = roots[at] * y[at]
    for row in range(0, n_terms + 1, 2):
        for column in range(row, n_terms + 2, 2):
            _add_four_products(basis, row, column, size, sums)


@vectorised
def _add_four_products(
    basis: np.ndarray, row: int, column: int, size: int, sums: np.ndarray
) -> None:
    """Add four dot products to a 2 by 2 block of `sums`, reading each vector only once."""
    upper, lower = basis[row], basis[row + 1]
    left, right = basis[column], basis[column + 1]
    upper_left = upper_right = lower_left = lower_right = 0.0
    for at in range(size):
        upper_left += upper[at] * left[at]
        upper_right += upper[at] * right[at]
        lower_left += lower[at] * left[at]
        lower_right += lower[at] * right[at]
    sums[row, column] += upper_left
    sums[row, column + 1] += upper_right
    sums[row + 1, column] += lower_left
    sums[row + 1, column + 1] += lower_right


@inner
def _intercept(sums: np.ndarray, n_equations: int, lengths: np.ndarray) -> float:
    """Solve the normal equations for the constant, or return NaN if they are nearly dependent.

    Gaussian elimination leaves the constant last, so nothing needs to be substituted back.
    """
    for term in range(n_equations):
        lengths[term] = sums[term, term]
    for pivot in range(n_equations):
        if not _LEAST_PIVOT * lengths[pivot] < sums[pivot, pivot] < np.inf:
            return np.nan
        for row in range(pivot + 1, n_equations):
            factor = sums[pivot, row] / sums[pivot, pivot]
            for column in range(row, n_equations + 1):
                sums[row, column] -= factor * sums[pivot, column]
    return sums[n_equations - 1, n_equations] / sums[n_equations - 1, n_equations - 1]


@compiled
def fit_by_moments(
    model: SmootherArrays,
    blocks: BlockedCases,
    queries: np.ndarray,
    left_out: np.ndarray,
    fits: np.ndarray,
) -> None:
    """Fill in the prediction, degree and `nearest` of `fits`. A near-singular fit predicts NaN.

    The model's cases must be in the order of the blocks.
    """
    n_terms = len(model.terms)
    room = np.empty(BLOCK)
    basis = np.zeros((n_terms + 3, BLOCK))  # With a spare row, so that they pair up.
    bounds = np.empty((len(queries), blocks.lows.shape[1]))
    least = np.empty(len(queries))
    sums = np.zeros((len(queries), n_terms + 2, n_terms + 3))
    for index in range(len(queries)):
        _fill_bounds(model, blocks, queries[index], bounds[index])
        least[index] = _least_of_all(model, queries[index], bounds[index], left_out[index], room)
    for block in range(bounds.shape[1]):
        start = block * BLOCK
        penalties = room[: len(model.y) - start]
        for index in range(len(queries)):
            if bounds[index, block] < least[index] + NEGLIGIBLE:
                query = queries[index]
                _fill_penalties(model, query, start, left_out[index], least[index], penalties)
                _add_block(model, query, start, penalties, basis, sums[index])
    for index in range(len(queries)):
        fits[index]["prediction"] = _intercept(sums[index], n_terms + 1, room)
        fits[index]["degree"] = model.terms[-1, DEGREE] if n_terms else 0
        fits[index]["nearest"] = np.sqrt(2 * least[index])
