"""Training cases in blocks of near neighbours."""

from typing import NamedTuple

import numpy as np

BLOCK = 256
_SAMPLED = 64


class BlockedCases(NamedTuple):
    """Each run of `BLOCK` cases lies close together."""

    columns: np.ndarray  # Columns by cases.
    y: np.ndarray  # Less `mean_target`, so that sums of it round less.
    counts: np.ndarray
    mean_target: float
    places: np.ndarray  # Where each case of the model's own order is here.
    lows: np.ndarray  # Columns by blocks, as is `highs`.
    highs: np.ndarray

    @staticmethod
    def of(
        values: np.ndarray, y: np.ndarray, counts: np.ndarray, points: np.ndarray
    ) -> "BlockedCases":
        """`points` are where the cases lie, on axes of like scale."""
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
    """As in a k-d tree, the rows are halved along their widest axis, again and again."""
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
