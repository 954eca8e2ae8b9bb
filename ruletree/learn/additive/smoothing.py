"""A generalised additive model whose penalties are learnt from the rows, by empirical Bayes.

A number's effect is a straight line in the normal scores of its ranks, plus a random walk along its
bins. A category has an effect of its own. Every coefficient has a normal prior, whose variance is

    a base value  ×  a factor for all lines and categories, or for all walks  ×  one for its column.

The factors have log-normal priors, and are set to the values that make the outcomes likeliest
(MacKay, 1992). So among many weak columns all effects shrink, while one that is clear keeps its
size. The base value does not grow as a value gets rarer, so a few rows never earn a large effect
by chance.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import chdtrc, ndtri

from ruletree.learn.additive.binning import BinnedColumn, BinnedRows
from ruletree.learn.additive.families import POISSON

# Base variances, in squared log odds.
_SLOPE_VARIANCE = 0.11
_WALK_VARIANCE = 0.12  # For each unit of normal score.
_CATEGORY_VARIANCE = 0.12
_JUMP_VARIANCE = 4.0
_FLAG_VARIANCE = 1.0
_JUMP_Z = 6.0  # A missing value that says this much is not shrunk as a category is.
_FEW_CATEGORIES = 6  # More categories than this share their variance.
_MAX_GAP = 1.6  # In normal scores, between neighbouring bins: that of two halves.
_MAX_WAVES = 400  # In all the walks together. The time grows with the cube of this.
_MAX_DESIGN_EFFECT = 2.0
_N_STEPS = 5
_BETA = 0.15  # The parameter of the beta distribution of real columns' p-values.
_BELIEF_POWER = 4  # Noise harms a distance more than the loss of a weak column does.
_PULL = 2.0  # Of the prior under which a factor's log is standard normal.
_PULL_ON_LARGE_COLUMNS = 0.5  # A heavy tail, so that a strong column keeps its effect.

_LINE, _WALK, _FIXED = range(3)


class _Basis(NamedTuple):
    """The features of an additive model, each scaled to a base variance of 1."""

    matrix: sparse.csr_array
    """The value of each feature in each bin."""
    kinds: np.ndarray
    owners: np.ndarray
    """The index of each feature's column."""


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """A fitted additive model: a row's score is a constant plus the effect of each of its bins."""

    effects: list[np.ndarray]
    """For each column, the effect of each bin."""
    scores: np.ndarray
    """The score of each training row."""
    dispersion: float
    """By how much the outcomes vary more than the family's variance says."""
    p_values: np.ndarray
    """For each column, that of Wald's test of its effects, on their effective number."""
    n_parameters: float
    """The effective number of coefficients."""
    uncertainty: float
    """The posterior variance of a typical row's score."""

    def part_of(self, names: Collection[str], table: BinnedRows) -> np.ndarray:
        """Return what these columns add to each row's score, with a mean of 0."""
        part = np.zeros(len(self.scores))
        for binned, effects in zip(table.columns, self.effects, strict=False):
            if binned.column.name in names:
                part += effects[binned.bins]
        return part - np.average(part, weights=table.weights)


def fit_additive(table: BinnedRows, *, doubts_columns: bool = False) -> AdditiveModel:
    """Fit an additive model. With `doubts_columns`, those that look like noise are shrunk more.

    Each round takes a step of Newton's method for the coefficients, and then updates the factors.
    """
    family, y, in_bin = table.family, table.y, table.in_bin
    basis, kinds, owners = _basis(table, finds_jumps=True)
    is_free = kinds != _FIXED
    by_kind, by_column = np.ones(3), np.ones(len(table.columns))
    variances, coefficients = np.ones(len(kinds)), np.zeros(len(kinds))
    scores = np.full(len(y), family.score(table.mean))
    dispersion = _dispersion(table, scores, 1)
    beliefs = np.ones(len(table.columns))
    for step in range(_N_STEPS):
        weights = table.weights / dispersion
        means = family.mean(scores)
        curvatures, errors = weights * family.variance(means), weights * (y - means)
        information, centres = _centred_products(table, basis, curvatures)
        gradient = basis.T @ (in_bin.T @ errors) - centres * errors.sum()
        if doubts_columns and step == 0:
            beliefs = _beliefs(gradient, information, owners)
            variances = np.where(is_free, beliefs[owners], 1)
        covariance = np.linalg.inv(information + np.diag(1 / variances))
        change = covariance @ (gradient - coefficients / variances)
        moves = errors.sum() / curvatures.sum() - centres @ change + in_bin @ (basis @ change)
        cost = weights @ family.losses(y, scores) + coefficients**2 @ (0.5 / variances)
        for length in 0.5 ** np.arange(10):  # A whole step may overshoot where risks are extreme.
            penalty = (coefficients + length * change) ** 2 @ (0.5 / variances)
            if weights @ family.losses(y, scores + length * moves) + penalty <= cost + 1e-9:
                break
        coefficients += length * change
        scores += length * moves

        determined = 1 - np.diag(covariance) / variances
        dispersion = _dispersion(table, scores, 1 + determined.sum())
        sizes, counts = coefficients**2 / variances * is_free, determined * is_free
        # The columns that were left out are ones without an effect.
        growth = _growth(by_kind, kinds, sizes, counts / table.kept_share, _PULL)
        by_kind *= growth
        pulls = np.where(by_column > 1, _PULL_ON_LARGE_COLUMNS, _PULL)
        by_column *= _growth(by_column, owners, sizes / growth[kinds], counts, pulls)
        variances = np.where(is_free, by_kind[kinds] * (by_column * beliefs)[owners], 1)
    uncertainty = determined.sum() / curvatures.sum()
    p_values = []
    for own in owners == np.arange(len(table.columns))[:, None]:
        statistic = coefficients[own] @ np.linalg.solve(covariance[own][:, own], coefficients[own])
        p_values.append(chdtrc(max(determined[own].sum(), 0.3), statistic))
    effects = np.split(basis @ coefficients, table.starts[1:-1])
    return AdditiveModel(
        effects, scores, dispersion, np.array(p_values), determined.sum(), uncertainty
    )


def _beliefs(gradient: np.ndarray, information: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return a factor for each column's variance, which is near 0 for one that is likely noise.

    Each column gets a score test by itself. The p-values are uniform for noise, and are taken to
    follow a beta distribution otherwise, so their mixture shows how many are noise.
    """
    is_own = owners[:, None] == owners
    first, second, statistics = (
        np.bincount(owners, each) + 1e-12
        for each in (np.diag(information), np.sum(is_own * information**2, axis=1), gradient**2)
    )
    p_values = np.maximum(chdtrc(first**2 / second, statistics * first / second), 1e-200)
    odds, real_share = _BETA * p_values ** (_BETA - 1), 0.5
    for _ in range(30):
        are_real = real_share * odds / (real_share * odds + 1 - real_share)
        real_share = (are_real.sum() + 1) / (len(odds) + 2)
    return np.maximum(are_real**_BELIEF_POWER, 1e-4)


def _growth(
    factors: np.ndarray, groups: np.ndarray, sizes: np.ndarray, counts: np.ndarray, pull: Any
) -> np.ndarray:
    """Return what each factor is multiplied by, in a step towards its likeliest value.

    Without a prior that is the group's sum of squared coefficients over their effective number.
    The prior adds to whichever of the two pulls the factor towards 1.
    """
    sizes, counts = (np.bincount(groups, each, len(factors)) for each in (sizes, counts))
    logs = np.log(factors)
    return (sizes + pull * (1 + np.maximum(-logs, 0))) / (counts + pull * (1 + np.maximum(logs, 0)))


def _dispersion(table: BinnedRows, scores: np.ndarray, n_parameters: float) -> float:
    """Return a number's residual variance, or else the design effect of any sampling weights."""
    means = table.family.mean(scores)
    squares = (table.y - means) ** 2 + 1e-12
    if not table.family.has_free_variance:
        return float(table.squares @ squares / (table.weights @ squares))
    squares /= table.family.variance(means)
    return max(table.squares @ squares / max(table.weights.sum() - n_parameters, 1), 1e-4)


def _centred_products(
    table: BinnedRows, basis: sparse.csr_array, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features' weighted inner products about their means, and those means."""
    sums = table.cross_table(values)
    centres = basis.T @ np.diag(sums) / values.sum()
    products = basis.T @ (basis.T @ sums).T
    return products - values.sum() * np.outer(centres, centres), centres


def global_p_value(table: BinnedRows) -> float:
    """Test whether all the columns together say anything about the outcome.

    This is the global test of Goeman and others (2006), which finds many weak effects. Its
    statistic adds up the squared score of every feature, and is compared with the chi-square
    distribution that has the same three moments. Columns that the outcome chose would fool it,
    and so would a few heavy rows. Then it finds nothing.
    """
    n_rows = np.sum(table.weights**2 / table.squares)
    if (
        not table.columns
        or table.kept_share < 1
        or n_rows > _MAX_DESIGN_EFFECT * table.weights.sum()
    ):
        return 1.0
    basis = _basis(table, finds_jumps=False).matrix
    residuals = table.y - table.mean
    statistic = np.sum((basis.T @ (table.in_bin.T @ (table.weights * residuals))) ** 2)
    variance = np.average(residuals**2, weights=table.squares)
    if table.family is POISSON:  # The weights are exposures, so a rate's variance is its mean.
        variance = table.mean
    covariance, _ = _centred_products(table, basis, table.squares * (variance + 1e-12))
    first, second = np.trace(covariance), np.sum(covariance**2)
    freedom = second**3 / np.sum(covariance @ covariance * covariance) ** 2
    return float(chdtrc(freedom, max((statistic - first) * sqrt(freedom / second) + freedom, 0)))


def _basis(table: BinnedRows, finds_jumps: bool) -> _Basis:
    # The k-th wave of a walk has 1 / k² of the first one's variance, so few rows show only a few.
    n_curves = sum(len(binned.cuts) > 3 for binned in table.columns)
    n_waves = max(3, int(min(sqrt(table.weights.sum()) / 3, _MAX_WAVES / max(n_curves, 1))))
    parts = [_features(binned, n_waves, finds_jumps) for binned in table.columns]
    matrices, kinds = zip(*parts, strict=True)
    owners = np.repeat(np.arange(len(parts)), list(map(len, kinds)))
    return _Basis(sparse.csr_array(linalg.block_diag(*matrices)), np.concatenate(kinds), owners)


def _features(
    binned: BinnedColumn, n_waves: int, finds_jumps: bool
) -> tuple[np.ndarray, list[int]]:
    """Return the matrix of a column's bins by its features, and the kind of each feature."""
    weights = binned.weights[:-1] + 1e-9
    n_known = len(weights)
    if binned.is_flag:
        known, kinds = sqrt(_FLAG_VARIANCE) * np.eye(n_known, 1), [_FIXED]
    elif binned.column.is_categorical:
        variance = _CATEGORY_VARIANCE * min(1, _FEW_CATEGORIES / len(binned.categories))
        known = sqrt(variance) * np.eye(n_known)[:, binned.weights[:-1] > 0]
        kinds = [_LINE] * known.shape[1]
    elif n_known <= 2:
        known, kinds = sqrt(2 * _CATEGORY_VARIANCE) * np.eye(n_known, 1), [_LINE]
    else:
        scores = ndtri((np.cumsum(weights) - weights / 2 + 0.5) / (weights.sum() + 1))
        gaps = np.clip(np.diff(scores), 0, _MAX_GAP)
        is_above = np.tri(n_known, n_known - 1, -1)
        steps = is_above * np.sqrt(_WALK_VARIANCE * gaps)
        steps -= np.average(steps, axis=0, weights=weights)
        waves = steps @ np.linalg.eigh(steps.T * weights @ steps).eigenvectors[:, -n_waves:]
        known = np.column_stack([sqrt(_SLOPE_VARIANCE) * is_above @ gaps, waves])
        kinds = [_LINE] + [_WALK] * waves.shape[1]
        if finds_jumps and (cut := _only_step(binned)) is not None:
            known = np.column_stack([known / 10, sqrt(_JUMP_VARIANCE) * is_above[:, cut]])
            kinds.append(_FIXED)
    # So a missing value has the column's average effect, but for a feature of its own.
    known = np.vstack([known - np.average(known, axis=0, weights=weights), np.zeros(len(kinds))])
    if not binned.weights[-1]:
        return known, kinds
    is_jump = finds_jumps and abs(binned.missing_z) > _JUMP_Z
    own = sqrt(_JUMP_VARIANCE if is_jump else _CATEGORY_VARIANCE) * np.eye(n_known + 1)[-1]
    return np.column_stack([known, own]), [*kinds, _FIXED if is_jump else _LINE]


def _only_step(binned: BinnedColumn) -> int | None:
    """Find the cut at which the outcome clearly jumps, if it is level on both sides.

    A curve would blur such a step. One cut explains about two thirds of a steady rise. So it is a
    step if chance accounts for all that the cut leaves, and the cut is so strong that a steady rise
    would have left more.
    """
    weights, events = binned.weights[:-1], binned.events[:-1]
    log_likelihood = binned.family.log_likelihood
    of_cut = np.max(binned.known_z**2)
    apart, together = log_likelihood(weights, events), log_likelihood(weights.sum(), events.sum())
    left = 2 * (apart.sum() - together) - of_cut
    degrees_of_freedom = len(weights) - 2
    by_chance = degrees_of_freedom + 2 * np.sqrt(2 * degrees_of_freedom) + 4
    return int(np.argmax(binned.known_z**2)) if left < by_chance < of_cut / 4 else None
