"""A local logistic fit at one query after another, by iteratively reweighted least squares.

Each Newton step is a local polynomial fit of the working responses η + (y - p) / (p (1 - p)), with
the kernel weights times p (1 - p). So the last step's weights, times those responses, sum to the
fitted log-odds.

For a local constant and y = [0, 0, 0, 1], p is 1/4 and η is -1.10. The working responses are
[-2.43, -2.43, -2.43, 2.90], and their mean is η.
"""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inner, vectorised
from ruletree.learn.local.polynomial import FIT, dot, fill_weights, summed_squares
from ruletree.learn.local.window import FitWorkspace, SmootherArrays, exponentiate, fill_window

# Targets move this far towards ½. A window whose targets are all alike, or are separated by the
# columns, then still has a finite maximum of its likelihood, and no other fit visibly changes.
_SHRINKAGE = 1e-9
_MAX_LOG_ODDS = 40.0  # Past this, a case's variance stops falling.
_SEPARATED_VARIANCE = 1e-6
_MAX_STEPS = 100
_MAX_HALVINGS = 60
_ATANH_SERIES = 1 / np.arange(1.0, 31, 2)


class _State(NamedTuple):
    """What the iteration knows of each case in the window."""

    kernel_roots: np.ndarray  # The square roots of the kernel weights.
    y: np.ndarray
    log_odds: np.ndarray
    steps: np.ndarray  # Newton's change to the log-odds.
    residuals: np.ndarray  # y - p
    variances: np.ndarray  # p (1 - p)


@vectorised
def _evaluate(state: _State, size: int) -> float:
    """From the log-odds to the residuals and variances. Returns minus the log-likelihood."""
    root_odds = state.variances
    for at in range(size):
        root_odds[at] = -min(abs(state.log_odds[at]), _MAX_LOG_ODDS) / 2
    exponentiate(root_odds, size)
    loss = 0.0
    for at in range(size):
        # All is worked out for the less likely outcome, which keeps the digits of a tiny chance.
        odds = root_odds[at] * root_odds[at]
        chance = odds / (1 + odds)
        is_high = state.log_odds[at] > 0
        observed = 1 - state.y[at] if is_high else state.y[at]
        state.residuals[at] = chance - observed if is_high else observed - chance
        state.variances[at] = chance * (1 - chance)
        # log(1 + odds) is 2 atanh(ratio). Its series vectorises, and the library's log does not.
        ratio = odds / (2 + odds)
        series = 0.0
        for order in range(14, -1, -1):
            series = series * ratio * ratio + _ATANH_SERIES[order]
        own_loss = observed * abs(state.log_odds[at]) + 2 * ratio * series
        loss += state.kernel_roots[at] * state.kernel_roots[at] * own_loss
    return loss


@inner
def _fill_steps(state: _State, workspace: FitWorkspace, size: int) -> float:
    """Project the scaled residuals on the basis. Returns the steps' weighted sum of squares."""
    root_weights = workspace.root_weights
    scaled = workspace.gathered
    for at in range(size):
        scaled[at] = root_weights[at] * state.residuals[at] / state.variances[at]
        state.steps[at] = 0.0
    squares = 0.0
    for term in range(len(workspace.squared_norms)):
        if workspace.squared_norms[term] > 0:
            vector = workspace.basis[term]
            coefficient = dot(scaled, vector, size) / workspace.squared_norms[term]
            squares += coefficient * coefficient * workspace.squared_norms[term]
            for at in range(size):
                state.steps[at] += coefficient * vector[at]
    for at in range(size):
        state.steps[at] /= root_weights[at]
    return squares


@inner
def _take_step(state: _State, loss: float, size: int) -> float:
    """Take Newton's step, halved until the loss does not rise. Returns the new loss."""
    fraction = 1.0
    change = 1.0
    new_loss = loss
    for _ in range(_MAX_HALVINGS):
        for at in range(size):
            state.log_odds[at] += change * state.steps[at]
        new_loss = _evaluate(state, size)
        if new_loss <= loss * (1 + 1e-12):
            break
        fraction /= 2
        change = -fraction
    return new_loss


@inner
def _maximise_likelihood(
    fit: np.void, model: SmootherArrays, query: np.ndarray, workspace: FitWorkspace, state: _State
) -> float:
    """Fill the workspace's `weights` and `responses`. Returns the fitted log-odds."""
    size = fit["n_cases"]
    root_weights = workspace.root_weights
    total_weight = dot(state.kernel_roots, state.kernel_roots, size)
    for at in range(size):
        workspace.gathered[at] = state.kernel_roots[at] * state.y[at]
    mean = dot(state.kernel_roots, workspace.gathered, size) / total_weight
    fitted = np.log(mean / (1 - mean))
    for at in range(size):
        state.log_odds[at] = fitted
    loss = _evaluate(state, size)

    for _ in range(_MAX_STEPS):
        for at in range(size):
            root_weights[at] = state.kernel_roots[at] * np.sqrt(state.variances[at])
            workspace.responses[at] = state.log_odds[at] + state.residuals[at] / state.variances[at]
        fit["degree"] = fill_weights(model, query, workspace, size)
        previous = fitted
        fitted = dot(workspace.weights, workspace.responses, size)
        information = dot(root_weights, root_weights, size)
        is_steady = abs(fitted - previous) < 1e-4 * (1 + abs(fitted))
        if _fill_steps(state, workspace, size) < 1e-9 * information and is_steady:
            fit["is_separated"] = information < _SEPARATED_VARIANCE * total_weight
            return fitted
        loss = _take_step(state, loss, size)

    # A whole further step could go anywhere, so the responses are the log-odds that were reached.
    fit["is_separated"] = True
    for at in range(size):
        workspace.responses[at] = state.log_odds[at]
    return dot(workspace.weights, workspace.responses, size)


@inner
def _relative_variance(
    log_odds: float, model: SmootherArrays, workspace: FitWorkspace, state: _State, size: int
) -> float:
    """The variance of the fitted probability p over p (1 - p), by the delta method.

    That falls to 0 as p nears 0 or 1, so it is held to at least that of the window's plain mean.
    """
    scaled = state.steps
    for at in range(size):
        scaled[at] = workspace.weights[at] / np.sqrt(state.variances[at])
    odds = np.exp(-abs(log_odds))
    of_fit = summed_squares(scaled, model, workspace, size) * odds / (1 + odds) ** 2
    total_weight = dot(state.kernel_roots, state.kernel_roots, size)
    for at in range(size):
        scaled[at] = state.kernel_roots[at] * state.kernel_roots[at] / total_weight
    return max(of_fit, summed_squares(scaled, model, workspace, size))


@compiled
def fit_logistic(
    model: SmootherArrays,
    queries: np.ndarray,
    left_out: np.ndarray,
    starts: np.ndarray,
    shortlists: np.ndarray,
    workspace: FitWorkspace,
) -> np.ndarray:
    """As `fit_least_squares`, for targets from 0 to 1. The predictions are probabilities."""
    fits = np.zeros(len(queries), FIT)
    arrays = np.empty((6, len(model.y)))
    state = _State(arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[5])
    has_shortlist = len(starts) > 0
    for index in range(len(queries)):
        fit = fits[index]
        query = queries[index]
        shortlist = shortlists[starts[index] : starts[index + 1]] if has_shortlist else shortlists
        size, penalty = fill_window(
            model, query, shortlist, has_shortlist, left_out[index], workspace
        )
        fit["n_cases"] = size
        fit["nearest"] = np.sqrt(2 * penalty)
        if size == 0:
            fit["degree"] = -1
            continue
        for at in range(size):
            state.kernel_roots[at] = workspace.root_weights[at]
            state.y[at] = _SHRINKAGE + (1 - 2 * _SHRINKAGE) * model.y[workspace.cases[at]]
        log_odds = _maximise_likelihood(fit, model, query, workspace, state)
        fit["prediction"] = 1 / (1 + np.exp(-log_odds))
        fit["variance"] = _relative_variance(log_odds, model, workspace, state, size)
    return fits
