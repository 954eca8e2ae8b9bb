"""Local polynomial regression, by least squares and by local likelihood, in compiled code.

The intercept is the prediction, and a weighted sum of the targets. The weights are the kernel's
times the constant term's residual on the other terms. Gram-Schmidt finds that without normal
equations, skips the terms that the window cannot tell apart, and shows when the degree is too high.

For a line through three cases of equal kernel weight, at offsets x = [0, 1, 2] from the query, the
constant [1, 1, 1] less its projection 3/5 x is [1, 0.4, -0.2]. Scaled to sum to 1, the weights are
[5/6, 1/3, -1/6].

A logistic fit repeats this, by iteratively reweighted least squares. Each Newton step fits the
working responses η + (y - p) / (p (1 - p)), with the kernel weights times p (1 - p). So the last
step's weights, times those responses, sum to the fitted log-odds. For a local constant and
y = [0, 0, 0, 1], p is 1/4 and η is -1.10. The responses [-2.43, -2.43, -2.43, 2.90] have mean η.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inner, vectorised
from ruletree.learn.local.window import (
    FIT,
    FitWorkspace,
    QueryBatch,
    SmootherArrays,
    exponentiate,
    fill_window,
)

DEGREE, COLUMN, PARENT = range(3)
_DEPENDENT = 1e-20  # A term with less of its squared length left lies in the span of the others.
# Targets move this far towards ½. A window whose targets are all alike, or are separated by the
# columns, then still has a finite maximum of its likelihood, and no other fit visibly changes.
_SHRINKAGE = 1e-9
_MAX_LOG_ODDS = 40.0  # Past this, a case's variance stops falling.
_SEPARATED_VARIANCE = 1e-6
_MAX_STEPS = 100
_MAX_HALVINGS = 60
_ATANH_SERIES = 1 / np.arange(1.0, 31, 2)


def polynomial_terms(columns: list[int], degree: int) -> np.ndarray:
    """List each term but the constant as its degree, a column, and the term that it multiplies.

    For columns a and b and degree 2, they are (1, a, -1), (1, b, -1), (2, a, 0), (2, b, 0) and
    (2, b, 1), which stand for a, b, a·a, a·b and b·b. The constant is -1.
    """
    positions: dict[tuple[int, ...], int] = {(): -1}
    terms: list[tuple[int, int, int]] = []
    for term_degree in range(1, degree + 1):
        for factors in combinations_with_replacement(columns, term_degree):
            positions[factors] = len(terms)
            terms.append((term_degree, factors[-1], positions[factors[:-1]]))
    return np.array(terms, np.int64).reshape(-1, 3)


@vectorised
def _dot(first: np.ndarray, second: np.ndarray, size: int) -> float:
    total = 0.0
    for at in range(size):
        total += first[at] * second[at]
    return total


@inner
def _project_out(vector: np.ndarray, workspace: FitWorkspace, n_terms: int, size: int) -> float:
    """Make `vector` orthogonal to the first `n_terms` rows of the basis, in place.

    Return its remaining squared length, or 0 if it lies in their span.
    """
    original = _dot(vector, vector, size)
    remaining = original
    n_rounds = 2 if n_terms else 0
    for _ in range(n_rounds):
        before = remaining
        for term in range(n_terms):
            if workspace.squared_norms[term] > 0:
                other = workspace.basis[term]
                factor = _dot(vector, other, size) / workspace.squared_norms[term]
                for at in range(size):
                    vector[at] -= factor * other[at]
        remaining = _dot(vector, vector, size)
        if remaining > 1e-3 * before:  # Only heavy cancellation needs the second round.
            break
    return remaining if _DEPENDENT * original < remaining < np.inf else 0.0


@inner
def _fill_basis(
    model: SmootherArrays, query: np.ndarray, workspace: FitWorkspace, size: int
) -> None:
    """Fill `workspace.basis` with the weighted polynomial terms, made orthogonal to each other."""
    cases = workspace.cases
    basis = workspace.basis
    for term in range(len(model.terms)):
        column = model.terms[term, COLUMN]
        parent = model.terms[term, PARENT]
        parent_vector = workspace.root_weights if parent < 0 else basis[parent]
        vector = basis[term]
        values = model.columns[column]
        centre = query[column]
        scale = 1 / model.bandwidths[column]
        for at in range(size):
            offset = (values[cases[at]] - centre) * scale
            vector[at] = 0.0 if np.isnan(offset) else parent_vector[at] * offset
    for term in range(len(model.terms)):
        workspace.squared_norms[term] = _project_out(basis[term], workspace, term, size)


@inner
def _fill_weights(
    model: SmootherArrays, query: np.ndarray, workspace: FitWorkspace, size: int
) -> int:
    """Work out the workspace's `weights` from its `root_weights`, and return the degree used.

    The rows of `basis` whose `squared_norms` are not 0 are then an orthogonal basis of the fit.
    """
    _fill_basis(model, query, workspace, size)
    root_weights = workspace.root_weights
    n_terms = len(model.terms)
    constant = workspace.basis[n_terms]
    degree = model.terms[-1, DEGREE] if n_terms else 0
    while degree >= 0:
        for at in range(size):
            constant[at] = root_weights[at]
        workspace.squared_norms[-1] = _project_out(constant, workspace, n_terms, size)
        if workspace.squared_norms[-1] > 0:
            break
        degree -= 1
        while n_terms > 0 and model.terms[n_terms - 1, DEGREE] > degree:
            n_terms -= 1
            workspace.squared_norms[n_terms] = 0.0

    weights = workspace.weights
    scale = 1 / _dot(constant, root_weights, size)
    for at in range(size):
        weights[at] = constant[at] * root_weights[at] * scale
    return degree


@inner
def _summed_squares(
    weights: np.ndarray, model: SmootherArrays, workspace: FitWorkspace, size: int
) -> float:
    """Sum the squared weights of the window's rows. A case's rows share its weight equally."""
    if not (model.is_weighted and model.are_counts):
        return _dot(weights, weights, size)
    for at in range(size):
        workspace.gathered[at] = weights[at] / model.counts[workspace.cases[at]]
    return _dot(weights, workspace.gathered, size)


@compiled
def fit_least_squares(
    model: SmootherArrays, batch: QueryBatch, workspace: FitWorkspace
) -> np.ndarray:
    """Fit a weighted least-squares polynomial around each query, and return the `FIT` records."""
    fits = np.zeros(len(batch.values), FIT)
    for index in range(len(fits)):
        fit = fits[index]
        size = fill_window(model, batch, index, workspace, fit)
        fit["degree"] = _fill_weights(model, batch.values[index], workspace, size)
        for at in range(size):
            workspace.responses[at] = model.y[workspace.cases[at]]
        fit["prediction"] = _dot(workspace.weights, workspace.responses, size)
        fit["variance"] = _summed_squares(workspace.weights, model, workspace, size)
    return fits


class _State(NamedTuple):
    """The arrays of a logistic fit's Newton iteration, with one entry per case in the window."""

    kernel_roots: np.ndarray  # The square roots of the kernel weights.
    y: np.ndarray
    log_odds: np.ndarray
    steps: np.ndarray  # Newton's change to the log-odds.
    residuals: np.ndarray  # y - p
    variances: np.ndarray  # p (1 - p)


@vectorised
def _evaluate(state: _State, size: int) -> float:
    """Set the residuals and variances from the log-odds, and return minus the log-likelihood."""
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
    """Fill `state.steps` with Newton's step in log-odds, and return its weighted sum of squares."""
    root_weights = workspace.root_weights
    scaled = workspace.gathered
    for at in range(size):
        scaled[at] = root_weights[at] * state.residuals[at] / state.variances[at]
        state.steps[at] = 0.0
    squares = 0.0
    for term in range(len(workspace.squared_norms)):
        if workspace.squared_norms[term] > 0:
            vector = workspace.basis[term]
            coefficient = _dot(scaled, vector, size) / workspace.squared_norms[term]
            squares += coefficient * coefficient * workspace.squared_norms[term]
            for at in range(size):
                state.steps[at] += coefficient * vector[at]
    for at in range(size):
        state.steps[at] /= root_weights[at]
    return squares


@inner
def _take_step(state: _State, loss: float, size: int) -> float:
    """Take Newton's step, halved until the loss does not rise, and return the new loss."""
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
    """Return the query's fitted log-odds, leaving the last weights and responses in `workspace`."""
    size = fit["n_cases"]
    root_weights = workspace.root_weights
    total_weight = _dot(state.kernel_roots, state.kernel_roots, size)
    for at in range(size):
        workspace.gathered[at] = state.kernel_roots[at] * state.y[at]
    mean = _dot(state.kernel_roots, workspace.gathered, size) / total_weight
    fitted = np.log(mean / (1 - mean))
    for at in range(size):
        state.log_odds[at] = fitted
    loss = _evaluate(state, size)

    for _ in range(_MAX_STEPS):
        for at in range(size):
            root_weights[at] = state.kernel_roots[at] * np.sqrt(state.variances[at])
            workspace.responses[at] = state.log_odds[at] + state.residuals[at] / state.variances[at]
        fit["degree"] = _fill_weights(model, query, workspace, size)
        previous = fitted
        fitted = _dot(workspace.weights, workspace.responses, size)
        information = _dot(root_weights, root_weights, size)
        is_steady = abs(fitted - previous) < 1e-4 * (1 + abs(fitted))
        if _fill_steps(state, workspace, size) < 1e-9 * information and is_steady:
            fit["is_separated"] = information < _SEPARATED_VARIANCE * total_weight
            return fitted
        loss = _take_step(state, loss, size)

    # A whole further step could go anywhere, so the responses are the log-odds that were reached.
    fit["is_separated"] = True
    for at in range(size):
        workspace.responses[at] = state.log_odds[at]
    return _dot(workspace.weights, workspace.responses, size)


@inner
def _relative_variance(
    log_odds: float, model: SmootherArrays, workspace: FitWorkspace, state: _State, size: int
) -> float:
    """Return the variance of the fitted probability p over p (1 - p), by the delta method.

    The ratio falls to 0 as p nears 0 or 1, so that of the window's weighted mean is its floor.
    """
    scaled = state.steps
    for at in range(size):
        scaled[at] = workspace.weights[at] / np.sqrt(state.variances[at])
    odds = np.exp(-abs(log_odds))
    of_fit = _summed_squares(scaled, model, workspace, size) * odds / (1 + odds) ** 2
    total_weight = _dot(state.kernel_roots, state.kernel_roots, size)
    for at in range(size):
        scaled[at] = state.kernel_roots[at] * state.kernel_roots[at] / total_weight
    return max(of_fit, _summed_squares(scaled, model, workspace, size))


@compiled
def fit_logistic(model: SmootherArrays, batch: QueryBatch, workspace: FitWorkspace) -> np.ndarray:
    """Fit a logistic regression around each query. Each `FIT` record predicts a probability."""
    fits = np.zeros(len(batch.values), FIT)
    arrays = np.empty((6, len(model.y)))
    state = _State(arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[5])
    for index in range(len(fits)):
        fit = fits[index]
        size = fill_window(model, batch, index, workspace, fit)
        if size == 0:
            fit["degree"] = -1
            continue
        for at in range(size):
            state.kernel_roots[at] = workspace.root_weights[at]
            state.y[at] = _SHRINKAGE + (1 - 2 * _SHRINKAGE) * model.y[workspace.cases[at]]
        log_odds = _maximise_likelihood(fit, model, batch.values[index], workspace, state)
        fit["prediction"] = 1 / (1 + np.exp(-log_odds))
        fit["variance"] = _relative_variance(log_odds, model, workspace, state, size)
    return fits
