"""The kernel functions, which give a window its shape.

An offset of 1 is a Gaussian's standard deviation, or the edge of any other window.
"""

import numpy as np

from ruletree._base.compiled import compiled, inlined

KERNELS = ("gaussian", "boxcar", "epanechnikov", "triangular", "tricube")
GAUSSIAN, BOXCAR, EPANECHNIKOV, TRIANGULAR, TRICUBE = range(5)
_EDGE_TOLERANCE = 1e-12  # An offset this close to 1 is on the edge.


@inlined
def kernel_height(kernel: int, offset: float) -> float:
    """The height is 1 at an offset of 0. `kernel` is a position in `KERNELS`."""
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
    """The height of the named kernel at each offset."""
    return _heights(KERNELS.index(name), offsets.ravel()).reshape(offsets.shape)
