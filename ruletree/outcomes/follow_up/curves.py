"""The statistics of censored times: Kaplan–Meier curves, the log-rank test and concordance.

A row's `y` is its time if it had the event, and minus its time if it was censored. At a tie, events
come first: a row that was censored at 5 was still at risk for an event at 5.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate, Z, proportion
from ruletree._base.sampling_design import SamplingDesign

CurvePoints = tuple[tuple[float, ...], ...]
"""A `Curve` as plain data, with a tuple of its five figures for each time."""

_PRIOR_EVENTS = 2  # So that a few rows in perfect order leave a wide interval for the concordance.


def packed(has_event: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return each row's `y`. A row that was censored at 0 needs a sign too."""
    return np.where(has_event, times + 0.0, -np.maximum(times, np.finfo(float).tiny))


def risk_sets(y: np.ndarray, weights: np.ndarray, ratios: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the distinct times, the events at each, and the rows at risk times their `ratios`."""
    times, places = np.unique(np.abs(y), return_inverse=True)
    leaving = np.bincount(places, weights * ratios, len(times))
    events = np.bincount(places, weights * (y >= 0), len(times))
    return np.array([times, events, leaving[::-1].cumsum()[::-1]])


class Curve(NamedTuple):
    """A Kaplan–Meier curve at some times, of which the first is 0."""

    times: np.ndarray
    survival: np.ndarray
    """The share without the event. It stays level after the last row's follow-up."""
    greenwood: np.ndarray
    """Greenwood's sum, which is the variance of the log of that share."""
    at_risk: np.ndarray
    events: np.ndarray
    """The events up to each time."""

    @staticmethod
    def of(points: CurvePoints) -> "Curve":
        return Curve(*np.array(points).T)

    @staticmethod
    def check(points: CurvePoints) -> None:
        """Refuse points that no curve has."""
        if points and set(map(len, points)) == {len(Curve._fields)}:
            figures = np.array(points)
            if np.all((figures >= 0) & (figures < np.inf)) and figures[:, 1].max() <= 1:
                return
        raise RuletreeError("A survival curve needs five figures from 0 up for each time.")

    @property
    def points(self) -> CurvePoints:
        return tuple(map(tuple, np.transpose(self).tolist()))

    @property
    def n_rows(self) -> float:
        return float(self.at_risk[0])

    def band(self, effect: float = 1.0) -> np.ndarray:
        """Return the share and its 95% limits by the log-log method, or NaN past all follow-up.

        With no event yet, or nobody left, the limit is Wilson's. `effect` is the design effect.
        """
        survival, z = self.survival, Z * sqrt(effect)
        with np.errstate(all="ignore"):
            factors = np.exp(z * np.sqrt(self.greenwood) / -np.log(survival))
            low = np.where(survival < 1, survival**factors, self.at_risk / (self.at_risk + z * z))
            high = np.where(survival > 0, survival ** (1 / factors), z * z / (self.events + z * z))
        figures = np.array([survival, np.where(survival > 0, low, 0), high])
        return np.where((self.at_risk > 0) | (survival == 0), figures, np.nan)

    def risk(self, effect: float = 1.0) -> Estimate:
        """Estimate the share with the event by the last of the times."""
        value, high, low = (1 - self.band(effect)[:, -1]).tolist()
        return Estimate(value, low, high)


def kaplan_meier(y: np.ndarray, weights: np.ndarray, times: np.ndarray) -> Curve:
    """Estimate the share of these rows that is without the event at each of the `times`."""
    distinct, events, at_risk = risk_sets(y, weights)
    left = np.where(events < at_risk * (1 - 1e-12), at_risk - events, 0)
    terms = np.divide(events, at_risk * left, np.zeros(len(left)), where=left > 0)
    passed = np.searchsorted(distinct, times, side="right")
    return Curve(
        times,
        np.append(1, np.cumprod(left / at_risk))[passed],
        np.append(0, terms.cumsum())[passed],
        np.append(at_risk, 0)[np.searchsorted(distinct, times)],
        np.append(0, events.cumsum())[passed],
    )


def log_rank(y: np.ndarray, weights: np.ndarray, is_first: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the chi-square of two groups, and each one's rows, events and expected events."""
    _, events, at_risk = risk_sets(y, weights)
    shares = risk_sets(y, weights, is_first)[2] / at_risk
    spreads = np.divide(at_risk - events, at_risk - 1, np.zeros(len(events)), where=at_risk > 1)
    variance = np.sum(events * shares * (1 - shares) * spreads)
    sides = (weights * is_first, shares), (weights * ~is_first, 1 - shares)
    table = np.array([(own.sum(), own @ (y >= 0), events @ share) for own, share in sides])
    return float((table[0, 1] - table[0, 2]) ** 2 / variance) if variance > 1e-12 else 0.0, table


def censoring_weights(
    y: np.ndarray, horizon: float, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's weight as a case, with the event by the horizon, and as a control.

    `own` has their sampling weights, which the result includes.

    A row that was censored earlier has neither. The others stand for it too, by the inverse of
    their chance of being followed so long (Graf and others, 1999).
    """
    times = np.abs(y)
    if times.max() == horizon:  # The study ended there, so its last rows are known to be controls.
        times = np.where(y == -horizon, np.nextafter(horizon, np.inf), times)
    distinct, events, at_risk = risk_sets(np.copysign(times, y), own)
    others = at_risk - events
    staying = np.divide(np.append(at_risk[1:], 0), others, np.ones(len(others)), where=others > 0)
    followed = np.append(1, staying.cumprod())
    chances = followed[np.searchsorted(distinct, np.minimum(times, horizon), side="right")]
    weights = np.divide(own, chances, np.zeros(len(y)), where=chances > 0)
    return weights * ((y >= 0) & (times <= horizon)), weights * (times > horizon)


def concordance(
    y: np.ndarray, risks: np.ndarray, design: SamplingDesign, folds: np.ndarray | None = None
) -> Estimate:
    """Estimate Harrell's C: of the pairs whose first event is known, the share in the right order.

    Equal risks count half. With `folds`, only rows of one fold are paired. The interval is Wilson's
    on as many rows as would give the variance that each row's part in the pairs shows.
    """
    folds = np.zeros(len(y), int) if folds is None else folds
    steps = np.unique(np.abs(y), return_inverse=True)[1]
    span = 2 * len(y) + 2
    keys = folds * span + 2 * steps + (y < 0)
    order = np.argsort(keys, kind="stable")
    keys, has_event = keys[order], y[order] >= 0
    ranks = np.unique(risks, return_inverse=True)[1][order]
    firsts, ends = (np.searchsorted(keys, (folds[order] + more) * span) for more in (0, 1))
    later = np.where(has_event, np.searchsorted(keys, keys, side="right"), ends), ends
    earlier = firsts, np.searchsorted(keys, keys)
    weights = design[order].relative_weights(len(y))  # A pair has the product of its rows'.
    right_first, n_later = _ranked_below(ranks, weights, *later)
    wrong_second, n_earlier = _ranked_below(ranks, weights * has_event, *earlier)
    if not (n_pairs := weights @ n_later):
        return Estimate()
    if not ranks.any():
        return Estimate(0.5, 0.5, 0.5)
    value = min(float(weights @ right_first / n_pairs), 1.0)
    influences = right_first + n_earlier - wrong_second - value * (n_later + n_earlier)
    variance = design[order].effect(influences) * (weights @ (influences / n_pairs) ** 2)
    prior = _PRIOR_EVENTS / has_event.sum()
    n_rows = (value * (1 - value) + prior / 4) / (variance + prior / 4 / has_event.sum())
    return proportion(value * n_rows, n_rows).with_value(value)


def _ranked_below(
    ranks: np.ndarray, weights: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, weigh the rows from its start to its end: those of a lower rank, and all.

    An equal rank counts half. This is a wavelet matrix: for each bit from the highest, rows with a
    0 move to the front in order, and each row's range follows the rows that share its own bit.
    """

    def between(values: np.ndarray) -> np.ndarray:
        sums = np.append(0, values.cumsum())
        return sums[ends] - sums[starts]

    own, total, below = ranks, between(weights), np.zeros(len(ranks))
    for bit in reversed(range(int(ranks.max(initial=0)).bit_length())):
        is_low, is_own_high = ranks >> bit & 1 == 0, own >> bit & 1 == 1
        below += is_own_high * between(weights * is_low)
        n_low = np.append(0, is_low.cumsum())
        starts, ends = (
            np.where(is_own_high, n_low[-1] + at - n_low[at], n_low[at]) for at in (starts, ends)
        )
        order = np.argsort(~is_low, kind="stable")
        ranks, weights = ranks[order], weights[order]
    return below + between(weights) / 2, total
