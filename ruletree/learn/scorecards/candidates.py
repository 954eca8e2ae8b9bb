"""A scorecard's candidate conditions, and fast sums over the rows that pass each.

Each column becomes a few bins, whose edges are numbers that a person would write. A candidate
condition is a set of one column's bins, with the sign that its points may have.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from math import comb, log
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, xlogy

from ruletree.columns.column import Column
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.data.per_row import effective_table
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.screening import MAX_CATEGORIES, MAX_SET_SIZE
from ruletree.learn.trees.thresholds import roundest
from ruletree.model.core.condition import Condition, cut_condition

# One cut is taken between each of these quantiles and the next. Risk often rises in a tail.
_WINDOWS = np.concatenate([[0.005, 0.015], np.linspace(0.03, 0.97, 21), [0.985, 0.995]])
_SHARP_STEP = 6.0  # The chi-square by which an exact cut must beat every round one.
_DISTINCT_CUTS = 12  # Neighbouring cuts of a column are nearly the same test.
_MIN_CATEGORY_ROWS = 5
_LIST_LEVEL = 0.05
_MISSING_Z = 2.6  # Points for a missing value surprise a reader, so they need the 1% level.
_PRIOR_ROWS = 10  # In ranking categories, each has this many more rows at the overall rate.
_MAX_ROWS_PER_CLASS = 40_000
_MAX_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """The bins of one column. The last holds its missing values, and may be empty."""

    column: Column
    cuts: np.ndarray
    """The thresholds between the bins. Empty for categories without an order."""
    categories: np.ndarray
    """Each bin's category code, in an unordered column. The rarest ones share an extra bin."""
    bins: np.ndarray
    """The bin of each row."""
    weights: np.ndarray
    """The total weight of the rows in each bin."""
    events: np.ndarray
    """The total weight of the positive rows in each bin."""

    @property
    def n_bins(self) -> int:
        return len(self.weights)

    @property
    def missing_z(self) -> float:
        """The z statistic of the event rate of rows with a missing value against the others."""
        weights, events = self.weights, self.events
        return signed_root(weights[-1:], events[-1:], weights.sum(), events.sum())[0]


@dataclass(frozen=True, eq=False)
class BinCondition:
    """A candidate condition, as a set of one column's bins."""

    condition: Condition
    bins: Sequence[int]
    sign: int
    """1 if passing raises the risk of the positive class and -1 if it lowers it, by the trend."""
    is_sign_fixed: bool
    """Whether `monotonic_cst` set `sign`, so that the data cannot reverse it."""
    z: float
    """The z statistic of passing against failing rows' event rates, positive if `sign` agrees."""
    n_ways: int
    """How many different conditions of its kind the column offers."""
    stands_alone: bool
    """Whether the condition may be a rule by itself. False where its complement is used instead."""

    @property
    def p_value(self) -> float:
        """The two-sided p-value, corrected for the choice among `n_ways`."""
        z = self.z if self.is_sign_fixed else abs(self.z)
        return min(1.0, 2 * float(ndtr(-z)) * self.n_ways)


class SignedRule(NamedTuple):
    """A rule that a card may have."""

    conditions: tuple[int, ...]
    """One or two positions in `BinnedTable.candidates`."""
    sign: int
    """The sign of its points."""


class BinnedTable:
    """The training rows as the search sees them: merged, binned, and with every candidate.

    A sum over each candidate's rows takes one pass, which sums by bin, and one small product.

    Attributes:
        y: For each row, 1 for an event and else 0, or another model's probability of one.
        weights: How many rows each row stands for.
        columns: The columns that have a candidate. Of very many, those with the lowest p-values.
        p_values: For each of them, that of its best candidate.
        n_tested: The number of columns that have a candidate.
        column_of: For each candidate, its place in `columns`.
        effects: For each candidate, by how much sampling weights inflate its test's statistic.
        in_bin: The rows by the bins of all columns, with a 1 in each column.
    """

    def __init__(
        self, training: LabelledRows, y: np.ndarray, signs: Mapping[str, int], min_support: float
    ) -> None:
        rows, self.y, self.weights, squares = _distinct_rows(training, y)
        events = self.weights * self.y
        self.n_tested = 0
        offers: list[tuple[float, BinnedColumn, list[BinCondition]]] = []  # The best p-value first.
        for position in usable_columns(training, min_support):
            column = training.schema.columns[position]
            binned = _bin_column(column, rows.column(position), self.weights, events)
            if candidates := _candidates_on(binned, signs.get(column.name, 0), min_support):
                self.n_tested += 1
                offers.append((min(c.p_value for c in candidates), binned, candidates))
            if len(offers) > _MAX_COLUMNS:
                del offers[np.argmax([p_value for p_value, _, _ in offers])]

        self.columns = [binned for _, binned, _ in offers]
        self.candidates = [candidate for _, _, own in offers for candidate in own]
        self.column_of = np.repeat(np.arange(len(offers)), [len(own) for _, _, own in offers])
        self.signs = np.array([candidate.sign for candidate in self.candidates])
        starts = np.cumsum([0, *(binned.n_bins for binned in self.columns)])
        bins = np.empty((len(rows), len(offers)), np.int32)
        for index, binned in enumerate(self.columns):
            bins[:, index] = starts[index] + binned.bins
        self.in_bin = _ones_at(bins.ravel(), np.full(len(rows), len(offers)), starts[-1])
        passing = [
            starts[index] + bin_
            for index, candidate in zip(self.column_of, self.candidates, strict=True)
            for bin_ in candidate.bins
        ]
        lengths = [len(candidate.bins) for candidate in self.candidates]
        self._has_bin = _ones_at(np.array(passing, int), np.array(lengths, int), starts[-1])
        self.effects = np.ones(len(self.candidates))
        if training.target.has_sampling_weights:
            tables = self._tables(self.weights)
            effective = effective_table(tables, self._tables(squares))
            self.effects = _statistics(tables) / _statistics(effective)
            pairs = zip(self.candidates, np.sqrt(self.effects), strict=True)
            self.candidates = [replace(each, z=each.z / root) for each, root in pairs]
        self.p_values = np.ones(len(offers))
        np.minimum.at(self.p_values, self.column_of, [each.p_value for each in self.candidates])

    def _tables(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` by whether rows pass, by their class, and by candidate."""
        by_class = np.column_stack([values * self.y, values * (1 - self.y)])
        passing = self.sums(by_class)
        return np.array([passing.T, (by_class.sum(axis=0) - passing).T])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` over the rows that pass each candidate."""
        return self._has_bin @ (self.in_bin.T @ values)

    def matches(self, conditions: Sequence[int]) -> np.ndarray:
        """Return a mask of the rows that pass all of these candidate conditions."""
        matches = np.ones(len(self.y), bool)
        for index in conditions:
            binned = self.columns[self.column_of[index]]
            passes = np.zeros(binned.n_bins, bool)
            passes[self.candidates[index].bins] = True
            matches &= passes[binned.bins]
        return matches

    def indicators(self, rules: Sequence[SignedRule]) -> sparse.csr_array:
        """Make the matrix of rules by rows, with a 1 where a row matches."""
        matching = [np.flatnonzero(self.matches(rule.conditions)) for rule in rules]
        lengths = np.array([len(rows) for rows in matching], int)
        return _ones_at(np.concatenate([np.empty(0, int), *matching]), lengths, len(self.y))


def _statistics(tables: np.ndarray) -> np.ndarray:
    """Return the likelihood-ratio statistic of each candidate's table, and never quite 0."""
    passing, whole = tables[0], tables.sum(axis=0)
    return signed_root(passing.sum(axis=0), passing[0], whole.sum(axis=0), whole[0]) ** 2 + 1e-9


def usable_columns(training: LabelledRows, min_support: float) -> list[int]:
    """List the positions of the columns, but for ids and for sparse ones that are too empty."""
    columns = training.column_order()
    if training.rows.is_sparse:
        filled = (training.rows.values != 0).T @ training.weights
        columns = columns[filled[columns] >= min_support]
    return columns.tolist()


def _distinct_rows(
    training: LabelledRows, y: np.ndarray
) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
    """Merge equal rows, and return them with their `y`, weights and squared weights.

    A large class is sampled. That moves only the intercept, which is fitted later on all rows.
    """
    weights = training.weights.copy()
    for code, size in enumerate(np.bincount(training.y)):
        if size > _MAX_ROWS_PER_CLASS:
            sampler = StratifiedSampler(training)
            shares = sampler.sample(np.random.default_rng(0), _MAX_ROWS_PER_CLASS / size)
            weights *= np.where(training.y == code, shares, 1)
    order = training.order[weights[training.order] > 0]
    hashes = row_hashes(training.rows, y, ranks=training.column_ranks)[order]
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    kept = order[firsts]
    sums, squares = (np.bincount(places, weights[order] ** power) for power in (1, 2))
    return Rows(training.rows.values[kept]), y[kept], sums, squares


def _ones_at(columns: np.ndarray, row_lengths: np.ndarray, n_columns: int) -> sparse.csr_array:
    row_starts = np.append(0, np.cumsum(row_lengths))
    shape = (len(row_lengths), n_columns)
    return sparse.csr_array((np.ones(len(columns)), columns, row_starts), shape=shape)


def _bin_column(
    column: Column, values: np.ndarray, weights: np.ndarray, events: np.ndarray
) -> BinnedColumn:
    """Bin a column's encoded values. `weights` and `events` are those of the rows."""
    is_known = ~np.isnan(values)
    distinct, places = np.unique(values[is_known], return_inverse=True)
    value_weights = np.bincount(places, weights[is_known])
    cuts = categories = np.empty(0)
    if column.is_categorical:
        common = np.sort(np.argsort(-value_weights, kind="stable")[:MAX_CATEGORIES])
        categories = distinct[common]
        bin_of_value = np.full(len(distinct), len(common))
        bin_of_value[common] = np.arange(len(common))
        missing_bin = len(common) + 1
    else:
        cuts = _choose_cuts(distinct, value_weights, np.bincount(places, events[is_known]))
        bin_of_value = np.searchsorted(cuts, distinct)
        missing_bin = len(cuts) + 1
    bins = np.full(len(values), missing_bin, np.int32)
    bins[is_known] = bin_of_value[places]
    bin_weights = np.bincount(bins, weights, missing_bin + 1)
    bin_events = np.bincount(bins, events, missing_bin + 1)
    return BinnedColumn(column, cuts, categories, bins, bin_weights, bin_events)


def _choose_cuts(distinct: np.ndarray, weights: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Choose round cuts all along a column, and an exact one where the risk takes a sharp step."""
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
    """Return the number in [lower, upper) with the fewest digits. Of those, 125 goes before 126."""
    lower, upper = float(lower), float(upper)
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
    """Return the signed root of the likelihood-ratio statistic of each group against the rest.

    Unlike Pearson's test it is not fooled by three events in a small group of a rare class.
    """
    apart = log_likelihood(weights, events)
    apart += log_likelihood(all_weight - weights, all_events - events)
    statistic = 2 * np.maximum(apart - log_likelihood(all_weight, all_events), 0)
    return np.sign(events - weights * (all_events / all_weight)) * np.sqrt(statistic)


def log_likelihood(weights: np.ndarray | float, events: np.ndarray | float) -> np.ndarray:
    """Return the log-likelihood of each group's labels at its own event rate."""
    events = np.maximum(events, 0)  # Against rounding in a difference of sums.
    others = np.maximum(weights - events, 0)
    return xlogy(events, events) + xlogy(others, others) - xlogy(events + others, events + others)


def _candidates_on(binned: BinnedColumn, direction: int, min_support: float) -> list[BinCondition]:
    """List the conditions that at least `min_support` rows pass, and as many fail.

    `direction` is the column's entry in `monotonic_cst`, or 0.
    """
    if binned.column.is_categorical:
        candidates = list(_sets(binned, min_support))
    else:
        candidates = list(_cuts(binned, direction, min_support))
    z = binned.missing_z
    if (
        min_support <= binned.weights[-1] <= binned.weights.sum() - min_support
        and abs(z) > _MISSING_Z
    ):
        is_missing = Condition(binned.column.name, "is missing")
        candidates.append(
            BinCondition(is_missing, [binned.n_bins - 1], _sign(z), False, abs(z), 1, True)
        )
    return candidates


def _cuts(binned: BinnedColumn, direction: int, min_support: float) -> Iterator[BinCondition]:
    """Yield the conditions above and below each threshold. A missing value passes neither."""
    n_cuts = len(binned.cuts)
    if not n_cuts:
        return
    weights, events = binned.weights[:-1], binned.events[:-1]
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
            yield BinCondition(
                cut_condition(binned.column, cut, above=above),
                range(index + 1, n_cuts + 1) if above else range(index + 1),
                sign=trend if above else -trend,
                is_sign_fixed=direction != 0,
                z=z[index],
                n_ways=min(n_cuts, _DISTINCT_CUTS),
                stands_alone=names_either_side or above == is_above_rarer,
            )


def _trend(weights: np.ndarray, events: np.ndarray) -> int:
    """Return 1 if the events tend to have the higher values, and else -1."""
    ranks = np.cumsum(weights) - weights / 2
    return _sign(np.sum((ranks - weights.sum() / 2) * events))


def _sets(binned: BinnedColumn, min_support: float) -> Iterator[BinCondition]:
    """Yield the sets of up to three categories that are neighbours by their event rates."""
    weights, events = binned.weights[:-1], binned.events[:-1]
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
            yield BinCondition(
                Condition(binned.column.name, "in", tuple(labels)),
                bins,
                sign=_sign(z),
                is_sign_fixed=False,
                z=abs(z),
                n_ways=n_ways,
                stands_alone=bool(names_either_side or is_shorter_side),
            )


def _is_chance(z: float, n_ways: int, size: int) -> bool:
    """Say whether `z` could be chance, as the best of `n_ways` sets of `size` categories."""
    if size == 1:
        return z**2 < 2 * log(n_ways)
    return 2 * float(ndtr(-abs(z))) * n_ways > _LIST_LEVEL


def _sign(number: float) -> int:
    return 1 if number >= 0 else -1
