"""Sample weights. Whole ones are counts of rows, and others are sampling weights."""

import numpy as np


def whole_if_nearly(weights: np.ndarray) -> np.ndarray:
    """Without the rounding errors that arithmetic leaves in counts."""
    whole = np.rint(weights)
    return whole if np.all(np.abs(weights - whole) <= 1e-12 * whole) else weights
