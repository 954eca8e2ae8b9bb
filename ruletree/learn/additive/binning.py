"""Training rows as bins of each column, whose edges are numbers that a person would write."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from heapq import nsmallest
from itertools import pairwise
from math import log
from operator import attrgetter

import numpy as np
from scipy import sparse

from ruletree._base.compiled import compiled
from ruletree.columns.column import Column
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.families import Family
from ruletree.learn.screening import MAX_CATEGORIES
from ruletree.learn.trees.thresholds import roundest

DISTINCT_CUTS = 12
"""How many tests a column's cuts amount to, at most. Neighbouring ones are nearly the same test."""

# One cut is taken between each of these quantiles and the next. Risk often rises in a tail.
_WINDOWS = np.concatenate([[0.005, 0.015], np.linspace(0.03, 0.97, 21), [0.985, 0.995]])
_SHARP_STEP = 6.0  # The chi-square by which an exact cut must beat every round one.
_MAX_ROWS_PER_STRATUM = 25_000
_MAX_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """The bins of one column. The last holds its missing values, and may be empty."""

    column: Column
    position: int
    """The column's place in the schema, or -1 for a flag."""
    family: Family
    cuts: np.ndarray
    """The thresholds between the bins. Empty for categories without an order."""
    categories: np.ndarray
    """Each bin's category code, in an unordered column. The rarest ones share an extra bin."""
    bins: np.ndarray
    """The bin of each row."""
    weights: np.ndarray
    """The total weight of the rows in each bin."""
    events: np.ndarray
    """The weighted sum of the outcomes in each bin."""

    @property
    def n_bins(self) -> int:
        return len(self.weights)

    @property
    def is_flag(self) -> bool:
        """Whether it is no column of the table, but marks the rows of a rule."""
        return self.position < 0

    @cached_property
    def missing_z(self) -> float:
        """The z statistic of the rows with a missing value against the others."""
        weights, events = self.weights, self.events
        return float(self.family.signed_root(weights[-1], events[-1], weights.sum(), events.sum()))

    @cached_property
    def known_z(self) -> np.ndarray:
        """The z statistic of each category, or of what is above each cut, among the known values.

        So a cut gets no credit for what a missing value says.
        """
        weights, events = self.weights[:-1], self.events[:-1]
        totals = max(weights.sum(), 1e-9), events.sum()
        if self.column.is_categorical:
            return self.family.signed_root(weights, events, *totals)
        return -self.family.signed_root(np.cumsum(weights)[:-1], np.cumsum(events)[:-1], *totals)

    def bins_of(self, values: np.ndarray) -> np.ndarray:
        """Return the bin of each encoded value."""
        bins = np.searchsorted(self.categories if self.column.is_categorical else self.cuts, values)
        if self.column.is_categorical:
            bins[~np.isin(values, self.categories)] = len(self.categories)
        return np.where(np.isnan(values), self.n_bins - 1, bins)

    def trend(self, values: np.ndarray) -> int:
        """Return 1 if these values of the bins tend to rise along the column, and else -1."""
        weights = self.weights[:-1]
        ranks = np.cumsum(weights) - weights / 2 - weights.sum() / 2
        return 1 if (weights * ranks) @ values[:-1] >= 0 else -1

    @property
    def weakness(self) -> float:
        """Minus the chi-square of its best cut or category, less what so many tries would give."""
        n_tries = len(self.categories) or min(len(self.cuts), DISTINCT_CUTS) or 1
        return -max(np.max(self.known_z**2, initial=0) - 2 * log(n_tries), self.missing_z**2)


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """Training rows, merged where they are equal, with the bin of each in every column."""

    family: Family
    rows: Rows
    y: np.ndarray
    weights: np.ndarray
    """How many rows each row stands for."""
    squares: np.ndarray
    """The sum of the squared sampling weights of those rows, or else their number."""
    columns: list[BinnedColumn]
    """Of very many columns, those that say most alone. None is constant, and none is an id."""
    n_columns: int
    """The number of columns that those were chosen from."""

    @staticmethod
    def of(
        training: LabelledRows,
        y: np.ndarray,
        family: Family,
        min_support: float = 1.0,
        exposures: np.ndarray | None = None,
    ) -> "BinnedRows":
        """Bin the training rows, for an outcome `y` of this family, or rates over `exposures`."""
        rows, y, weights, squares = _distinct_rows(training, y, exposures)
        events = weights * y
        n_columns = 0

        def varying_columns() -> Iterator[BinnedColumn]:
            nonlocal n_columns
            for at in usable_columns(training, min_support):
                column = training.schema.columns[at]
                binned = _bin_column(column, at, family, rows.column(at), weights, events)
                if np.count_nonzero(binned.weights) > 1:
                    n_columns += 1
                    yield binned

        strongest = nsmallest(_MAX_COLUMNS, varying_columns(), attrgetter("weakness"))
        columns = sorted(strongest, key=lambda binned: training.column_ranks[binned.position])
        return BinnedRows(family, rows, y, weights, squares, columns, n_columns)

    def binned(self, column: Column, position: int) -> BinnedColumn:
        """Bin any column of the rows, also one that is not among `columns`."""
        values, events = self.rows.column(position), self.weights * self.y
        return _bin_column(column, position, self.family, values, self.weights, events)

    def with_flags(self, flags: list[np.ndarray], keeps_columns: bool = True) -> "BinnedRows":
        """Return the rows with a further column of 0 and 1 for each mask in `flags`.

        An additive model hardly shrinks their effects, so they must have passed a test.
        """
        events = self.weights * self.y
        added = [
            _bin_column(Column(""), -1, self.family, each.astype(float), self.weights, events)
            for each in flags
        ]
        return replace(self, columns=[*(self.columns if keeps_columns else ()), *added])

    @property
    def kept_share(self) -> float:
        """The share of the table's columns that are among `columns`."""
        return min(1.0, _MAX_COLUMNS / max(self.n_columns, 1))

    @cached_property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weights))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each column's bins start among the bins of all columns, and last their number."""
        return np.cumsum([0, *(binned.n_bins for binned in self.columns)])

    @cached_property
    def bins(self) -> np.ndarray:
        """For each row and column, the row's bin among the bins of all columns."""
        bins = np.empty((len(self.y), len(self.columns)), np.int32)
        for index, binned in enumerate(self.columns):
            bins[:, index] = self.starts[index] + binned.bins
        return bins

    @cached_property
    def in_bin(self) -> sparse.csr_array:
        """The rows by the bins of all columns, with a 1 in each column."""
        lengths = np.full(len(self.y), len(self.columns))
        return ones_at(self.bins.ravel(), lengths, self.starts[-1])

    def cross_table(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` over the rows that each bin shares with each other bin."""
        sums = np.zeros((self.starts[-1], self.starts[-1]))
        _add_to_pairs(self.bins, values, sums)
        return sums + np.triu(sums, 1).T


@compiled
def _add_to_pairs(bins: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for first in range(bins.shape[1]):  # One column's lines of `sums` stay in the cache.
        for row in range(len(bins)):
            line = np.uint64(bins[row, first])
            for second in range(first, bins.shape[1]):
                sums[line, np.uint64(bins[row, second])] += values[row]


def ones_at(columns: np.ndarray, row_lengths: np.ndarray, n_columns: int) -> sparse.csr_array:
    """Make a matrix of 0 and 1, given the columns of its ones row by row, and how many each has."""
    row_starts = np.append(0, np.cumsum(row_lengths))
    shape = (len(row_lengths), n_columns)
    return sparse.csr_array((np.ones(len(columns)), columns, row_starts), shape=shape)


def usable_columns(training: LabelledRows, min_support: float) -> list[int]:
    """List the positions of the columns, but for ids and for sparse ones that are too empty."""
    columns = training.column_order()
    if training.rows.is_sparse:
        filled = (training.rows.values != 0).T @ training.weights
        columns = columns[filled[columns] >= min_support]
    return columns.tolist()


def _distinct_rows(
    training: LabelledRows, y: np.ndarray, exposures: np.ndarray | None
) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
    """Merge equal rows, and return them with their `y`, weights and squared weights.

    A large class is sampled. That moves only the intercept, which is fitted later on all rows.
    """
    weights = training.weights.copy()
    strata = training.target.strata(training.y)
    sizes = np.bincount(strata)
    for code, size in enumerate(sizes):
        if size > _MAX_ROWS_PER_STRATUM:
            sampler = StratifiedSampler(training)
            shares = sampler.sample(np.random.default_rng(0), _MAX_ROWS_PER_STRATUM / size)
            weights *= np.where(strata == code, shares, 1)
    order = training.order[weights[training.order] > 0]
    hashes = row_hashes(training.rows, y, ranks=training.column_ranks)[order]
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    kept = order[firsts]
    powers = 1, 2 if training.target.has_sampling_weights else 1
    factors = np.ones(len(order))
    if exposures is not None:  # Censored rows keep their share of it, however they are sampled.
        thinning = np.maximum(sizes / _MAX_ROWS_PER_STRATUM, 1)
        factors = (exposures * (thinning / thinning[-1])[strata])[order]
    sums, squares = (np.bincount(places, factors * weights[order] ** power) for power in powers)
    return Rows(training.rows.values[kept]), y[kept], sums, squares


def _bin_column(
    column: Column,
    position: int,
    family: Family,
    values: np.ndarray,
    weights: np.ndarray,
    events: np.ndarray,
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
        value_events = np.bincount(places, events[is_known])
        cuts = _choose_cuts(family, distinct, value_weights, value_events)
        bin_of_value = np.searchsorted(cuts, distinct)
        missing_bin = len(cuts) + 1
    bins = np.full(len(values), missing_bin, np.int32)
    bins[is_known] = bin_of_value[places]
    sums = (np.bincount(bins, each, missing_bin + 1) for each in (weights, events))
    return BinnedColumn(column, position, family, cuts, categories, bins, *sums)


def _choose_cuts(
    family: Family, distinct: np.ndarray, weights: np.ndarray, events: np.ndarray
) -> np.ndarray:
    """Choose round cuts all along a column, and an exact one where the outcome takes a step."""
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
    z = family.signed_root(weight_below[:-1], events_below[:-1], weight_below[-1], events_below[-1])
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
