"""Sample weights. Whole ones are counts of rows, and others are sampling weights."""

import numpy as np

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.limits import MAX_TOTAL_WEIGHT

# A table of counts has few rows, or few cases in each.
_MANY_ROWS = 50
_LARGE_COUNT = 10
_EMPTY = 1e-6
_AS_SAMPLING_WEIGHTS = "If they are survey weights or amounts, divide them by their sum."


def weights_in_rows(weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """The rows that each positive weight counts as, and whether they are unequal sampling weights.

    Those are scaled to sum to Kish's effective sample size, (Σw)² / Σw².
    """
    weights = whole_if_nearly(weights)
    if np.all(weights % 1 == 0):
        if weights.max() > MAX_TOTAL_WEIGHT / len(weights):
            raise RuletreeError(f"The sample weights are too large. {_AS_SAMPLING_WEIGHTS}")
        if len(weights) >= _MANY_ROWS and weights.mean() > _LARGE_COUNT:
            warn(
                f"The sample weights are whole numbers, so these {len(weights):,} rows count as "
                f"{weights.sum():,.0f}. {_AS_SAMPLING_WEIGHTS}"
            )
        return weights, False
    relative = weights / weights.max()
    scaled = relative * (relative.sum() / (relative @ relative))
    # Rounding removes the last traces of their former scale, and of the order of the sums.
    rounded = np.maximum(scaled.astype(np.float32), np.finfo(np.float32).tiny).astype(np.float64)
    return rounded, bool(np.any(rounded != 1))


def row_weights(sums: np.ndarray, squares: np.ndarray, axis: int = -1) -> np.ndarray:
    """The weight of one effective row in each cell, from its sums of weights and of their squares.

    For scaled sampling weights it is 1 over all rows, and more where heavy rows gather. An empty
    cell could have had rows like those of the heaviest cell along this axis.
    """
    ratios = np.divide(squares, sums, np.full(np.shape(sums), _EMPTY), where=sums > _EMPTY)
    return np.where(sums > _EMPTY, ratios, ratios.max(axis=axis, keepdims=True))


def design_effects(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The largest of the `row_weights` along the last axis."""
    return row_weights(sums, squares).max(axis=-1)


def effective_table(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Groups by classes, with each class in its own effective rows, for a test of independence.

    Scaling a class leaves every odds ratio as it was. Further axes are more such tables.
    """
    return sums / row_weights(sums, squares, axis=1).max(axis=0)


def whole_if_nearly(weights: np.ndarray) -> np.ndarray:
    """Without the rounding errors that arithmetic leaves in counts."""
    whole = np.rint(weights)
    return whole if np.all(np.abs(weights - whole) <= 1e-14 * whole) else weights
