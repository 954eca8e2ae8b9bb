"""Made-up rows near the real ones, for asking a model what it would say there."""

from typing import Any

import numpy as np
from scipy import sparse

_SWAPPED_SHARE = 0.4


def nearby_rows(
    values: Any,
    weights: np.ndarray,
    groups: np.ndarray,
    n_rows: int,
    random: np.random.Generator,
    column_ranks: np.ndarray,
) -> Any:
    """Real rows in turn, each with some of its values taken from one other row of its group.

    Args:
        values: The real rows, dense or CSR. The result has the same form.
        weights: In proportion to these, the real rows are drawn.
        groups: The group of each real row, counting from 0.
        n_rows: How many rows to make.
        random: The source of the draws.
        column_ranks: Each column's turn in the draws.
    """
    # Lay the rows end to end, group by group, each as long as its weight. A point on that line
    # is then a row drawn by weight, and each group is one stretch of the line.
    order = np.argsort(groups, kind="stable")
    row_ends = np.cumsum(weights[order])
    group_lengths = np.bincount(groups, weights)
    group_ends = np.cumsum(group_lengths)

    def rows_at(points: np.ndarray) -> np.ndarray:
        return order[np.searchsorted(row_ends[:-1], points, side="right")]

    own = rows_at((np.arange(n_rows) + random.random()) / n_rows * row_ends[-1])
    own_groups = groups[own]
    donors = rows_at(group_ends[own_groups] - random.random(n_rows) * group_lengths[own_groups])
    swapped = (random.random((n_rows, values.shape[1])) < _SWAPPED_SHARE)[:, column_ranks]
    if sparse.issparse(values):
        # Sparse matrices have no `where`, so each is masked and the two are added.
        mixed = values[donors].multiply(swapped) + values[own].multiply(~swapped)
        return sparse.csr_array(mixed).sorted_indices()
    return np.where(swapped, values[donors], values[own])
