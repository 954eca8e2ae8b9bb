"""Made-up rows near the real ones, for asking a model what it would say there."""

import numpy as np

_SWAPPED_SHARE = 0.25


def nearby_rows(
    values: np.ndarray, weights: np.ndarray, n_rows: int, random: np.random.Generator
) -> np.ndarray:
    """Real rows in turn, each with about a quarter of its values taken from other real rows."""
    n_columns = values.shape[1]
    swapped = random.random((n_rows, n_columns)) < max(_SWAPPED_SHARE, 1 / (n_columns + 1))
    evenly = (np.arange(n_rows)[:, None] + random.random()) / n_rows
    places = np.where(swapped, random.random(swapped.shape), evenly)
    ends = np.cumsum(weights)
    return np.take_along_axis(values, np.searchsorted(ends, places * ends[-1]), axis=0)
