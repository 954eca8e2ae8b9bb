"""The conditions that a card may use on one column, each with the sign that its points may have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb, log

import numpy as np
from scipy.special import ndtr

from ruletree.learn.scorecards.bins import BinnedColumn, signed_root
from ruletree.model.core.condition import Condition, cut_condition

MAX_SET_SIZE = 3
_DISTINCT_CUTS = 12  # Neighbouring cuts of a column are nearly the same test.
_MIN_CATEGORY_ROWS = 5
_LIST_LEVEL = 0.05
_MISSING_Z = 2.6  # Points for a missing value surprise a reader, so they need the 1% level.
_PRIOR_ROWS = 10  # In ranking categories, each has this many more rows at the overall rate.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A condition, as a set of one column's bins."""

    condition: Condition
    bins: Sequence[int]
    sign: int
    """1 where it speaks for the positive class and -1 where against, by the column's trend."""
    is_sign_fixed: bool
    """Whether `monotonic_cst` gave that sign, which no evidence then overturns."""
    z: float
    """Its rows' event rate against the others'. Positive where that agrees with `sign`."""
    n_ways: int
    """How many different conditions of its kind the column offers."""
    stands_alone: bool
    """Whether it may be a rule by itself. If not, its opposite says the same."""

    @property
    def p_value(self) -> float:
        """Two-sided, and corrected for the choice among `n_ways`."""
        z = self.z if self.is_sign_fixed else abs(self.z)
        return min(1.0, 2 * float(ndtr(-z)) * self.n_ways)


def candidates_on(binned: BinnedColumn, direction: int, min_support: float) -> list[Candidate]:
    """Those that at least `min_support` rows pass, and as many fail.

    `direction` is the column's entry in `monotonic_cst`, or 0.
    """
    if binned.column.is_categorical:
        candidates = list(_sets(binned, min_support))
    else:
        candidates = list(_cuts(binned, direction, min_support))
    total = binned.weights.sum()
    missing = binned.weights[-1:]
    (z,) = signed_root(missing, binned.events[-1:], total, binned.events.sum())
    if min_support <= missing[0] <= total - min_support and abs(z) > _MISSING_Z:
        is_missing = Condition(binned.column.name, "is missing")
        candidates.append(
            Candidate(is_missing, [binned.n_bins - 1], _sign(z), False, abs(z), 1, True)
        )
    return candidates


def _cuts(binned: BinnedColumn, direction: int, min_support: float) -> Iterator[Candidate]:
    """Both sides of each cut. A missing value passes neither."""
    n_cuts = len(binned.cuts)
    if not n_cuts:
        return
    weights = binned.weights[:-1]
    events = binned.events[:-1]
    trend = direction or _trend(weights, events)
    weight_below = np.cumsum(weights)[:-1]
    events_below = np.cumsum(events)[:-1]
    weight_above = weights.sum() - weight_below
    events_above = events.sum() - events_below
    # Among the known values, so that a cut gets no credit for what a missing value says.
    z = trend * signed_root(weight_above, events_above, weights.sum(), events.sum())
    # A missing value scores as the side that the rule does not name. That is the usual side,
    # unless enough values are missing to show where they belong.
    names_either_side = binned.weights[-1] >= 2 * min_support
    for index, cut in enumerate(binned.cuts.tolist()):
        if min(weight_below[index], weight_above[index]) < min_support:
            continue
        is_above_rarer = bool(weight_above[index] <= weight_below[index])
        for above in (True, False):
            yield Candidate(
                cut_condition(binned.column, cut, above=above),
                range(index + 1, n_cuts + 1) if above else range(index + 1),
                sign=trend if above else -trend,
                is_sign_fixed=direction != 0,
                z=z[index],
                n_ways=min(n_cuts, _DISTINCT_CUTS),
                stands_alone=names_either_side or above == is_above_rarer,
            )


def _trend(weights: np.ndarray, events: np.ndarray) -> int:
    """1 if the events tend to have the higher values, and else -1."""
    ranks = np.cumsum(weights) - weights / 2
    return _sign(np.sum((ranks - weights.sum() / 2) * events))


def _sets(binned: BinnedColumn, min_support: float) -> Iterator[Candidate]:
    """Up to three categories that are neighbours in the order of their event rates."""
    weights = binned.weights[:-1]
    events = binned.events[:-1]
    total = weights.sum()
    n_categories = len(binned.categories)
    if n_categories < 2:
        return
    rates = (events + _PRIOR_ROWS * events.sum() / total) / (weights + _PRIOR_ROWS)
    is_common = weights[:n_categories] >= min(_MIN_CATEGORY_ROWS, min_support)
    common = np.flatnonzero(is_common)
    ranked = common[np.argsort(rates[common], kind="stable")].tolist()
    names_either_side = binned.weights[-1] >= 2 * min_support
    for size in range(1, min(MAX_SET_SIZE, n_categories - 1) + 1):
        n_ways = 1 if n_categories == 2 else comb(n_categories, size)
        for start in range(len(ranked) - size + 1):
            bins = sorted(ranked[start : start + size])
            inside = weights[bins].sum()
            if min(inside, total - inside) < min_support:
                continue
            z = float(signed_root(inside, events[bins].sum(), total, events.sum()))
            if _is_chance(z, n_ways, size):
                continue
            if n_categories == 2:
                is_shorter_side = (inside, bins[0]) < (total - inside, 1 - bins[0])
            else:
                is_shorter_side = 2 * size <= n_categories
            labels = [binned.column.categories[int(code)] for code in binned.categories[bins]]
            yield Candidate(
                Condition(binned.column.name, "in", tuple(labels)),
                bins,
                sign=_sign(z),
                is_sign_fixed=False,
                z=abs(z),
                n_ways=n_ways,
                stands_alone=bool(names_either_side or is_shorter_side),
            )


def _is_chance(z: float, n_ways: int, size: int) -> bool:
    """Whether the best of so many sets could do as well by luck. A list must be clearly better."""
    if size == 1:
        return z**2 < 2 * log(n_ways)
    return 2 * float(ndtr(-abs(z))) * n_ways > _LIST_LEVEL


def _sign(number: float) -> int:
    return 1 if number >= 0 else -1
