"""A distance that is learnt from the outcome: each column is put on the scale of its effect.

An additive model gives each column's effect. A number's scale rises by the size of each change in
that effect, so it never turns back:

    age         20     40     60     80
    effect     1.0    0.0    0.0    2.0
    place        0      1      1      3    (then scaled to the spread of the effect)

The effect itself would make the young and the old alike. A category's place is its effect. Every
column also keeps a little of its plain distance, so that only equal values are at distance 0. The
sum of all effects is one more coordinate, which makes near rows alike in their overall risk too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedColumn, BinnedRows
from ruletree.learn.additive.families import BINOMIAL, GAUSSIAN, Family
from ruletree.learn.additive.smoothing import fit_additive

MAX_CLASSES = 20
"""Of more classes than this, only the commonest shape the distance."""
_TOTAL_WEIGHT = 8.0  # That of the sum of the effects, where all the columns together weigh 1.
_PLAIN_SHARE = 0.15
_EVEN_WEIGHT = 3.0
_LEAST_SHARE = 1e-3  # A column with less of the distance is left out, for speed.
_MAX_AXES = 3  # For a column of categories.
_FARTHEST = 1e6


@dataclass(frozen=True, eq=False)
class ColumnScale:
    """Where the values of one column lie, and what they add to the sum of effects."""

    position: int
    knots: np.ndarray
    """The numbers between which places and effects are interpolated. Empty for categories."""
    places: np.ndarray
    """For each knot or category, its coordinates."""
    effects: np.ndarray
    """For each knot or category and last for a missing value, its effect on each class."""
    mismatch: float = 0.0
    """What two different categories add to the squared distance, besides their places."""

    def placed(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinates and the effects of encoded values. A missing one has no place."""
        is_missing, knots = np.isnan(values)[:, None], self.knots
        if not len(knots):
            codes = np.nan_to_num(values).astype(np.intp)
            places = np.column_stack([self.places[codes], codes])
            effects = self.effects[codes]
        else:
            line = self.places[:, 0]
            with np.errstate(over="ignore"):  # Past the training range, a row only gets farther.
                beyond = values / 2 - np.clip(values, knots[0], knots[-1]) / 2
                beyond = np.clip(beyond / (knots[-1] / 2 - knots[0] / 2), -_FARTHEST, _FARTHEST)
            places = (np.interp(values, knots, line) + beyond * np.ptp(line))[:, None]
            effects = np.column_stack(
                [np.interp(values, knots, own) for own in self.effects[:-1].T]
            )
        return np.where(is_missing, np.nan, places), np.where(is_missing, self.effects[-1], effects)


@dataclass(frozen=True, eq=False)
class Scales:
    """The scales of the columns that count. On them, two random rows are about 1 apart."""

    columns: tuple[ColumnScale, ...]
    optimism: float = 0.0
    """The share of the training outcomes' noise that the effects have been fitted to."""

    def points(self, values: np.ndarray) -> np.ndarray:
        """Return each encoded row's coordinates: first the sums of effects, then by column."""
        placed = [scale.placed(values[:, scale.position]) for scale in self.columns]
        totals = sum((effects for _, effects in placed), np.zeros((len(values), 1)))
        return np.asfortranarray(np.column_stack([totals, *(places for places, _ in placed)]))

    @cached_property
    def owners(self) -> np.ndarray:
        """For each coordinate the position of its column, or -1 for a sum of effects."""
        owners = [-1] * max((scale.effects.shape[1] for scale in self.columns), default=1)
        for scale in self.columns:
            owners += [scale.position] * (scale.places.shape[1] + (not len(scale.knots)))
        return np.array(owners)

    @cached_property
    def mismatches(self) -> np.ndarray:
        """For each coordinate that is a category's code its `mismatch`, and for any other 0."""
        mismatches = np.zeros(len(self.owners))
        for scale in self.columns:
            mismatches[np.flatnonzero(self.owners == scale.position)[-1]] = scale.mismatch
        return mismatches


class _Curve(NamedTuple):
    """A column's effects at its knots or categories, with the share of the rows at each."""

    position: int
    knots: np.ndarray
    shares: np.ndarray
    effects: np.ndarray

    def variance(self, values: np.ndarray) -> float:
        return float(np.sum(self.shares @ (values - self.shares @ values) ** 2))

    @property
    def places(self) -> np.ndarray:
        effects = self.effects[:-1]
        if len(self.knots):
            steps = np.linalg.norm(np.diff(effects, axis=0), axis=1)
            line = np.append(0, steps.cumsum())[:, None]
            # A wavy effect makes a long line, but its column must not count for more.
            return line * sqrt(self.variance(effects) / (self.variance(line) or 1))
        centred = effects - self.shares @ effects
        axes = np.linalg.eigh(centred.T * self.shares @ centred).eigenvectors
        return centred @ axes[:, -_MAX_AXES:]

    def scale(self, learnt: float, plain: float, of_total: float) -> ColumnScale:
        """Make the scale from multiples of the learnt places, and of plain ones of variance 1."""
        places, effects = learnt * self.places, of_total * self.effects
        if not len(self.knots):
            mismatch = 2 * plain**2 / max(1 - self.shares @ self.shares, 0.1)
            return ColumnScale(self.position, self.knots, places, effects, mismatch)
        ranks = self.shares.cumsum() - self.shares / 2
        scores = ndtri(np.clip(ranks, ranks[1:-1].min() / 4, 1 - (1 - ranks[1:-1].max()) / 4))
        places += plain * scores[:, None] / sqrt(self.variance(scores))
        kept = np.unique(self.knots, return_index=True)[1]
        return ColumnScale(self.position, self.knots[kept], places[kept], effects[[*kept, -1]])


def learn_scales(
    training: LabelledRows, column_weights: np.ndarray, scores: np.ndarray | None = None
) -> tuple[Scales, Scales]:
    """Learn scales from the outcomes, or else from another model's `scores` for these rows.

    The second result counts the columns more evenly, for outcomes that are all interaction. A
    column's weight multiplies its part in the squared distance.
    """
    family = BINOMIAL if scores is None and training.target.has_probabilities else GAUSSIAN
    if family is BINOMIAL:
        codes = np.argsort(-np.bincount(training.y, training.weights), kind="stable")
        scores = 1.0 * (training.y[:, None] == codes[len(codes) == 2 : MAX_CLASSES])
    else:
        scores = _standardised(training.y[:, None] if scores is None else scores, training)
    curves, optimism = _curves(training, scores, family, column_weights)
    if not curves:
        return Scales(()), Scales(())
    weights = column_weights[[curve.position for curve in curves]]
    variances = np.array([curve.variance(curve.places) for curve in curves]) + 1e-12
    whole = weights @ variances
    unit = Scales(tuple(curve.scale(1, 1, 1) for curve in curves))
    sample = training.order[:5000]
    totals = unit.points(training.rows.values[sample])[:, unit.owners < 0]
    spread = np.trace(np.atleast_2d(np.cov(totals.T, aweights=training.weights[sample], bias=True)))

    def scales(evenness: float, of_total: float) -> Scales:
        norm = sqrt(2 * (1 + evenness + of_total))
        plain = _PLAIN_SHARE**2 * variances / whole + evenness / weights.sum()
        factors = np.sqrt(weights / whole) / norm, np.sqrt(weights * plain) / norm
        total_factor = sqrt(of_total / max(spread, 1e-12)) / norm
        made = map(_Curve.scale, curves, *factors, [total_factor] * len(curves))
        counts = (weights * variances >= _LEAST_SHARE * whole) | (evenness > 0)
        return Scales(tuple(s for s, kept in zip(made, counts, strict=True) if kept), optimism)

    return scales(0, _TOTAL_WEIGHT), scales(_EVEN_WEIGHT, 1)


def effect_scales(training: LabelledRows, y: np.ndarray, family: Family) -> Scales:
    """Return scales whose sum of effects is an additive model's score for `y`, less a constant."""
    curves, optimism = _curves(training, y[:, None], family, np.ones(len(training.schema.columns)))
    return Scales(tuple(curve.scale(1, 1, 1) for curve in curves), optimism)


def _curves(
    training: LabelledRows, scores: np.ndarray, family: Family, column_weights: np.ndarray
) -> tuple[list[_Curve], float]:
    """Fit an additive model to each column of `scores`, and return the effects and the optimism."""
    fitted: dict[int, list[tuple[int, BinnedColumn, np.ndarray]]] = {}
    optimism = 0.0
    for index, y in enumerate(scores.T):
        table = BinnedRows.of(training, y, family)
        table = replace(table, columns=[b for b in table.columns if column_weights[b.position]])
        if table.columns:
            model = fit_additive(table, doubts_columns=True)
            optimism = min(model.n_parameters / table.weights.sum(), 0.5)
            for binned, effects in zip(table.columns, model.effects, strict=True):
                fitted.setdefault(binned.position, []).append((index, binned, effects))
    order = [at for at in np.argsort(training.column_ranks).tolist() if at in fitted]
    curves = (_curve(training, fitted[at], scores.shape[1]) for at in order)
    return [curve for curve in curves if np.count_nonzero(curve.shares) > 1], optimism


def _standardised(scores: np.ndarray, training: LabelledRows) -> np.ndarray:
    """Centre the scores, and divide all by one number, so that their mean variance is 1."""
    scores = scores / (np.abs(scores).max() or 1)  # Squares of large values would overflow.
    order, weights = training.order, training.weights[training.order]
    scores = scores - np.average(scores[order], axis=0, weights=weights)
    return scores / (sqrt(np.average(scores[order] ** 2, axis=0, weights=weights).mean()) or 1)


def _curve(
    training: LabelledRows, fits: Sequence[tuple[int, BinnedColumn, np.ndarray]], n_scores: int
) -> _Curve:
    """Put one column's effects in all the fits on common knots: the ends, and each bin's mean."""
    column, position = fits[0][1].column, fits[0][1].position
    values = training.rows.column(position)[training.order]  # So that sums round alike.
    is_known = ~np.isnan(values)
    values, weights = values[is_known], training.weights[training.order][is_known]
    if column.is_categorical:
        knots, at = np.empty(0), np.arange(len(column.categories), dtype=float)
        sizes = np.bincount(values.astype(np.intp), weights, len(at))
    else:
        cuts = np.unique(np.concatenate([binned.cuts for _, binned, _ in fits]))
        bins = np.searchsorted(cuts, values)
        sizes = np.bincount(bins, weights)
        means = np.bincount(bins, values * (weights / sizes[bins]))
        # Rounding must not move a mean of equal values, or it could leave its bin.
        lows, highs = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
        np.minimum.at(lows, bins, values)
        np.maximum.at(highs, bins, values)
        knots = at = np.r_[values.min(), np.clip(means, lows, highs)[sizes > 0], values.max()]
        sizes = np.pad(sizes[sizes > 0], 1)
    effects = np.zeros((len(at) + 1, n_scores))
    for index, binned, own in fits:
        effects[:, index] = own[binned.bins_of(np.append(at, np.nan))]
    return _Curve(position, knots, sizes / sizes.sum(), effects)
