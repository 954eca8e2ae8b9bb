"""The smooth model that a card imitates, since its log odds are far steadier than the labels.

It is a logistic regression with a curve for each column: a straight line in the normal scores of
the column's ranks, plus a random walk along its bins. Every coefficient has a normal prior.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri

from ruletree.learn.scorecards.candidates import (
    BinnedColumn,
    BinnedTable,
    SignedRule,
    log_likelihood,
    signed_root,
)

# Prior variances, in log odds.
_SLOPE_VARIANCE = 0.12
_WALK_VARIANCE = 0.1  # For each unit of normal score.
_CATEGORY_VARIANCE = 0.15
_RULE_VARIANCE = 1.0
_STEP_VARIANCE = 4.0
_JUMP_Z = 6.0  # A missing value that says this much is not shrunk as a category is.
_FEW_CATEGORIES = 6  # More categories than this share their variance.
_MAX_ITERATIONS = 150


def teacher_log_odds(table: BinnedTable, shown: Sequence[SignedRule]) -> np.ndarray:
    """Return the smooth model's log odds for each row, with the `shown` rules as extra features."""
    basis = sparse.csr_array(sparse.block_diag([_basis(binned) for binned in table.columns]))
    extra = np.sqrt(_RULE_VARIANCE) * table.indicators(shown)
    return fitted_log_odds(table, basis, extra)


def fitted_log_odds(
    table: BinnedTable, basis: sparse.csr_array, extra: sparse.csr_array
) -> np.ndarray:
    """Fit each row's log odds by a logistic regression whose coefficients are standard normal.

    Its features are the columns of `basis`, with a value for each bin, and the rows of `extra`.
    """
    y, weights, in_bin = table.y, table.weights, table.in_bin
    bin_rows, basis_rows, extra_columns = in_bin.T, basis.T, extra.T
    n_basis = basis.shape[1]
    rate = np.clip(np.average(y, weights=weights), 1e-9, 1 - 1e-9)
    # The optimiser needs far fewer steps if the loss curves alike along every coefficient.
    variances = weights * rate * (1 - rate)
    curvatures = [(basis**2).T @ (bin_rows @ variances), extra**2 @ variances, [variances.sum()]]
    scales = 1 / np.sqrt(np.concatenate(curvatures) + 1)

    def log_odds_at(coefficients: np.ndarray) -> np.ndarray:
        of_columns = in_bin @ (basis @ coefficients[:n_basis])
        of_extra = extra_columns @ coefficients[n_basis:-1]
        return logit(rate) + coefficients[-1] + of_columns + of_extra

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = scaled * scales
        log_odds = log_odds_at(coefficients)
        penalised = coefficients[:-1]
        loss = np.sum(weights * (np.logaddexp(0, log_odds) - y * log_odds))
        errors = weights * (expit(log_odds) - y)
        gradient = np.append(basis_rows @ (bin_rows @ errors), extra @ errors) + penalised
        return loss + np.sum(penalised**2) / 2, np.append(gradient, errors.sum()) * scales

    options = {"maxiter": _MAX_ITERATIONS, "gtol": 0.01}
    start = np.zeros(len(scales))
    result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return log_odds_at(result.x * scales)


def _basis(binned: BinnedColumn) -> sparse.csr_array:
    """Make the matrix of a column's bins by its features, each scaled by its prior's deviation."""
    weights = binned.weights[:-1]
    n_known = len(weights)
    if len(binned.categories) > 2:
        variance = _CATEGORY_VARIANCE * min(1, _FEW_CATEGORIES / len(binned.categories))
        known = np.sqrt(variance) * np.eye(n_known)
    else:
        scores = ndtri((np.cumsum(weights) - weights / 2 + 0.5) / (weights.sum() + 1))
        is_above = np.tri(n_known, n_known - 1, -1)
        steps = is_above * np.sqrt(_WALK_VARIANCE * np.maximum(np.diff(scores), 0))
        known = np.column_stack([np.sqrt(_SLOPE_VARIANCE) * scores, steps])
        if (cut := _only_step(binned)) is not None:
            known = np.column_stack([known / 10, np.sqrt(_STEP_VARIANCE) * is_above[:, cut]])
        known -= np.average(known, axis=0, weights=weights + 1e-9)
    of_missing = _STEP_VARIANCE if abs(binned.missing_z) > _JUMP_Z else _CATEGORY_VARIANCE
    return sparse.csr_array(sparse.block_diag([sparse.coo_array(known), [[np.sqrt(of_missing)]]]))


def _only_step(binned: BinnedColumn) -> int | None:
    """Find the cut at which the risk clearly jumps, if it is level on both sides.

    A curve would blur such a step. One cut explains about two thirds of a steady rise. So it is a
    step if chance accounts for all that the cut leaves, and the cut is so strong that a steady rise
    would have left more.
    """
    weights, events = binned.weights[:-1], binned.events[:-1]
    if len(weights) < 2 or not weights.any():
        return None
    z = signed_root(np.cumsum(weights)[:-1], np.cumsum(events)[:-1], weights.sum(), events.sum())
    of_cut = np.max(z**2)
    of_bins = 2 * (
        log_likelihood(weights, events).sum() - log_likelihood(weights.sum(), events.sum())
    )
    degrees_of_freedom = len(weights) - 2
    by_chance = degrees_of_freedom + 2 * np.sqrt(2 * degrees_of_freedom) + 4
    return int(np.argmax(z**2)) if of_bins - of_cut < by_chance < of_cut / 4 else None
