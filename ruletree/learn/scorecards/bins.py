"""Each column as a few bins, whose edges are numbers that a person would write."""

from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

import numpy as np
from scipy.special import xlogy

from ruletree.columns.column import Column
from ruletree.learn.trees.thresholds import roundest

# One cut is taken between each of these quantiles and the next. Risk often rises in a tail.
_WINDOWS = np.concatenate([[0.005, 0.015], np.linspace(0.03, 0.97, 21), [0.985, 0.995]])
_MAX_CATEGORIES = 60
_SHARP_STEP = 6.0  # The chi-square by which an exact cut must beat every round one.


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """The bins of one column. The last holds its missing values, and may be empty."""

    column: Column
    position: int
    """Of the column in the schema."""
    cuts: np.ndarray
    """The thresholds between the bins. Empty for categories without an order."""
    categories: np.ndarray
    """For those, the code of each bin. The rarest of very many share one more bin."""
    bins: np.ndarray
    """The bin of each row."""
    weights: np.ndarray
    """The rows in each bin."""
    events: np.ndarray
    """Those of them that have the positive class."""

    @property
    def n_bins(self) -> int:
        return len(self.weights)


def bin_column(
    column: Column, position: int, values: np.ndarray, weights: np.ndarray, events: np.ndarray
) -> BinnedColumn:
    """The bins for a column's encoded values. `weights` and `events` are those of the rows."""
    is_known = ~np.isnan(values)
    distinct, places = np.unique(values[is_known], return_inverse=True)
    value_weights = np.bincount(places, weights[is_known])
    cuts = categories = np.empty(0)
    if column.is_categorical:
        common = np.sort(np.argsort(-value_weights, kind="stable")[:_MAX_CATEGORIES])
        categories = distinct[common]
        bin_of_value = np.full(len(distinct), len(common))
        bin_of_value[common] = np.arange(len(common))
        missing_bin = len(common) + 1
    else:
        cuts = _cuts(distinct, value_weights, np.bincount(places, events[is_known]))
        bin_of_value = np.searchsorted(cuts, distinct)
        missing_bin = len(cuts) + 1
    bins = np.full(len(values), missing_bin, np.int32)
    bins[is_known] = bin_of_value[places]
    bin_weights = np.bincount(bins, weights, missing_bin + 1)
    bin_events = np.bincount(bins, events, missing_bin + 1)
    return BinnedColumn(column, position, cuts, categories, bins, bin_weights, bin_events)


def _cuts(distinct: np.ndarray, weights: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Round cuts all along a column, and an exact one where the risk takes a sharp step."""
    if len(distinct) <= len(_WINDOWS):
        return np.array(list(map(round_threshold, distinct[:-1], distinct[1:])))
    weight_below = np.cumsum(weights)
    events_below = np.cumsum(events)
    edges = np.searchsorted(weight_below, _WINDOWS * weight_below[-1])
    cut_after = {}  # By the last value below the cut, so that no two cuts part the rows alike.
    for first, last in pairwise(edges):
        if first < len(distinct) - 1:
            cut = round_threshold(distinct[first], distinct[max(last, first + 1)])
            cut_after[int(np.searchsorted(distinct, cut, side="right")) - 1] = cut
    z = signed_root(weight_below[:-1], events_below[:-1], weight_below[-1], events_below[-1])
    best = int(np.argmax(z**2))
    if z[best] ** 2 > np.max(z[list(cut_after)] ** 2, initial=0) + _SHARP_STEP:
        cut_after[best] = round_threshold(distinct[best], distinct[best + 1])
    return np.sort(list(cut_after.values()))


def round_threshold(lower: float, upper: float) -> float:
    """The number in [lower, upper) with the fewest digits. Of those, 125 goes before 126."""
    lower = float(lower)
    upper = float(upper)
    shortest = roundest(lower, upper)
    if np.isinf([2 * lower, 2 * upper]).any():
        return shortest
    half = roundest(2 * lower, 2 * upper) / 2
    if lower <= half < upper and _n_digits(half) <= _n_digits(shortest):
        return half
    return shortest


def _n_digits(number: float) -> int:
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


def signed_root(
    weights: np.ndarray,
    events: np.ndarray,
    all_weight: np.ndarray | float,
    all_events: np.ndarray | float,
) -> np.ndarray:
    """For each group, the likelihood-ratio test of its event rate against the other rows', as a z.

    Unlike Pearson's test it is not fooled by three events in a small group of a rare class.
    """

    apart = log_likelihood(weights, events)
    apart += log_likelihood(all_weight - weights, all_events - events)
    statistic = 2 * np.maximum(apart - log_likelihood(all_weight, all_events), 0)
    return np.sign(events - weights * (all_events / all_weight)) * np.sqrt(statistic)


def log_likelihood(weights: np.ndarray | float, events: np.ndarray | float) -> np.ndarray:
    """Of each group's labels, at its own event rate."""
    events = np.maximum(events, 0)  # Against rounding in a difference of sums.
    others = np.maximum(weights - events, 0)
    return xlogy(events, events) + xlogy(others, others) - xlogy(events + others, events + others)
