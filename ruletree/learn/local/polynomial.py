"""The weights of a local polynomial fit at one query after another.

A fit's intercept is the prediction. Its weights are those of the kernel times what is left of the
constant term once all other terms are projected out of it. Gram-Schmidt finds that without normal
equations, skips the terms that the window cannot tell apart, and shows when the degree is too high.

For a line through three cases of equal kernel weight, at offsets x = [0, 1, 2] from the query, the
constant [1, 1, 1] less its projection 3/5 x is [1, 0.4, -0.2]. Scaled to sum to 1, the weights are
[5/6, 1/3, -1/6].
"""

from itertools import combinations_with_replacement

import numpy as np

from ruletree._base.compiled import compiled, inner, vectorised
from ruletree.learn.local.window import FitWorkspace, SmootherArrays, fill_window

FIT = np.dtype(
    [
        ("prediction", np.float64),
        ("degree", np.int64),  # The one that the window could support, or -1 if it is empty.
        ("nearest", np.float64),  # For a Gaussian, the distance in bandwidths of the heaviest case.
        ("variance", np.float64),  # Of the prediction, if that of one row is 1.
        ("n_cases", np.int64),
        ("is_separated", np.bool_),  # Whether a logistic fit has no maximum of its own.
    ],
    align=True,
)
"""What is known of the fit at one query."""

DEGREE, COLUMN, PARENT = range(3)
_DEPENDENT = 1e-20  # A term with less of its squared length left lies in the span of the others.


def polynomial_terms(columns: list[int], degree: int) -> np.ndarray:
    """For each term but the constant: its degree, a column, and the term that this multiplies.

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
def dot(first: np.ndarray, second: np.ndarray, size: int) -> float:
    total = 0.0
    for at in range(size):
        total += first[at] * second[at]
    return total


@inner
def _project_out(vector: np.ndarray, workspace: FitWorkspace, n_terms: int, size: int) -> float:
    """Remove the first terms of the basis. Returns the squared length that is left, or 0."""
    original = dot(vector, vector, size)
    remaining = original
    n_rounds = 2 if n_terms else 0
    for _ in range(n_rounds):
        before = remaining
        for term in range(n_terms):
            if workspace.squared_norms[term] > 0:
                other = workspace.basis[term]
                factor = dot(vector, other, size) / workspace.squared_norms[term]
                for at in range(size):
                    vector[at] -= factor * other[at]
        remaining = dot(vector, vector, size)
        if remaining > 1e-3 * before:  # Only heavy cancellation needs the second round.
            break
    return remaining if _DEPENDENT * original < remaining < np.inf else 0.0


@inner
def _fill_basis(
    model: SmootherArrays, query: np.ndarray, workspace: FitWorkspace, size: int
) -> None:
    """Each term's values times the root weights, made orthogonal to the terms before it."""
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
def fill_weights(
    model: SmootherArrays, query: np.ndarray, workspace: FitWorkspace, size: int
) -> int:
    """From the workspace's `root_weights` to its `weights`. Returns the degree used.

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
    scale = 1 / dot(constant, root_weights, size)
    for at in range(size):
        weights[at] = constant[at] * root_weights[at] * scale
    return degree


@inner
def summed_squares(
    weights: np.ndarray, model: SmootherArrays, workspace: FitWorkspace, size: int
) -> float:
    """The squared weights of the window's rows. A case's rows share its weight equally."""
    if not (model.is_weighted and model.are_counts):
        return dot(weights, weights, size)
    for at in range(size):
        workspace.gathered[at] = weights[at] / model.counts[workspace.cases[at]]
    return dot(weights, workspace.gathered, size)


@compiled
def fit_least_squares(
    model: SmootherArrays,
    queries: np.ndarray,
    left_out: np.ndarray,
    starts: np.ndarray,
    shortlists: np.ndarray,
    workspace: FitWorkspace,
) -> np.ndarray:
    """A FIT for each query, without one row of its case in `left_out` (if that is not -1).

    Query i meets `shortlists[starts[i]:starts[i + 1]]`, or if `starts` is empty all cases.
    """
    fits = np.zeros(len(queries), FIT)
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
        fit["degree"] = fill_weights(model, query, workspace, size)
        for at in range(size):
            workspace.responses[at] = model.y[workspace.cases[at]]
        fit["prediction"] = dot(workspace.weights, workspace.responses, size)
        fit["variance"] = summed_squares(workspace.weights, model, workspace, size)
    return fits
