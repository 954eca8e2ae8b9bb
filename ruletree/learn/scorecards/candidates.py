"""A scorecard's candidate conditions, and fast sums over the rows that pass each.

A candidate condition is a set of one column's bins, with the sign that its points may have.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb, log
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ruletree.data.per_row import effective_table
from ruletree.learn.additive.binning import DISTINCT_CUTS, BinnedColumn, BinnedRows, ones_at
from ruletree.learn.screening import MAX_SET_SIZE
from ruletree.model.core.condition import Condition, cut_condition

_LIST_LEVEL = 0.05
_MISSING_Z = 2.6  # Points for a missing value surprise a reader, so they need the 1% level.
_NOTICED_Z = 1.0
_PRIOR_ROWS = 10  # In ranking categories, each has this many more rows at the overall rate.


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

    def allows(self, sign: int) -> bool:
        """Say whether its points may have this sign.

        Points that contradict a rule's own event rate would be believed by nobody.
        """
        agrees = sign == self.sign
        return (agrees or not self.is_sign_fixed) and (self.z if agrees else -self.z) > -_NOTICED_Z

    @property
    def p_value(self) -> float:
        """The two-sided p-value, corrected for the choice among `n_ways`."""
        z = self.z if self.is_sign_fixed else abs(self.z)
        return min(1.0, 2 * float(ndtr(-z)) * self.n_ways)


class SignedRule(NamedTuple):
    """A rule that a card may have."""

    conditions: tuple[int, ...]
    """One or two positions in `Candidates.conditions`."""
    sign: int
    """The sign of its points."""


class Candidates:
    """Every candidate condition on some binned rows, but for the `closed` columns.

    A sum over each candidate's rows takes one pass, which sums by bin, and one small product.

    Attributes:
        table: The training rows.
        conditions: The candidates, column by column.
        column_of: For each candidate, its place in the table's columns.
        p_values: For each column, that of its best candidate.
        known_shares: For each candidate, the share of the rows with a value that pass it.
        effects: For each candidate, by how much sampling weights inflate its test's statistic.
    """

    def __init__(
        self,
        table: BinnedRows,
        signs: Mapping[str, int],
        min_support: float,
        closed: Collection[str] = (),
    ) -> None:
        self.table = table
        offers = [
            [] if name in closed else _candidates_on(binned, signs.get(name, 0), min_support)
            for binned, name in ((binned, binned.column.name) for binned in table.columns)
        ]
        self.conditions = [candidate for own in offers for candidate in own]
        self.column_of = np.repeat(np.arange(len(offers)), [len(own) for own in offers])
        self.signs = np.array([candidate.sign for candidate in self.conditions])
        passing = [
            table.starts[index] + bin_
            for index, candidate in zip(self.column_of, self.conditions, strict=True)
            for bin_ in candidate.bins
        ]
        lengths = np.array([len(candidate.bins) for candidate in self.conditions], int)
        self._has_bin = ones_at(np.array(passing, int), lengths, table.starts[-1])
        self._missing_bins = table.starts[1:][self.column_of] - 1
        by_bin = table.in_bin.T @ table.weights
        n_known = np.maximum(table.weights.sum() - by_bin[self._missing_bins], 1e-9)
        is_presence = np.array([each.condition.missing_passes for each in self.conditions], bool)
        self.known_shares = np.where(is_presence, 0, self._has_bin @ by_bin / n_known)
        self.effects = np.ones(len(self.conditions))
        if not np.array_equal(table.weights, table.squares):
            tables = self._tables(table.weights)
            effective = effective_table(tables, self._tables(table.squares))
            self.effects = self._statistics(tables) / self._statistics(effective)
            pairs = zip(self.conditions, np.sqrt(self.effects), strict=True)
            self.conditions = [replace(each, z=each.z / root) for each, root in pairs]
        self.p_values = np.ones(len(offers))
        np.minimum.at(self.p_values, self.column_of, [each.p_value for each in self.conditions])

    def _tables(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` by whether rows pass, by their class, and by candidate."""
        by_class = np.column_stack([values * self.table.y, values * (1 - self.table.y)])
        passing = self.sums(by_class)
        return np.array([passing.T, (by_class.sum(axis=0) - passing).T])

    def _statistics(self, tables: np.ndarray) -> np.ndarray:
        """Return the likelihood-ratio statistic of each candidate's table, and never quite 0."""
        passing, whole = tables[0], tables.sum(axis=0)
        totals = passing.sum(axis=0), passing[0], whole.sum(axis=0), whole[0]
        return self.table.family.signed_root(*totals) ** 2 + 1e-9

    def sums(self, values: np.ndarray, power: int = 0) -> np.ndarray:
        """Sum `values` over the rows that pass each candidate.

        With a `power`, sum them over all rows, times that power of the candidate's `feature`.
        """
        by_bin = self.table.in_bin.T @ values
        sums = self._has_bin @ by_bin
        return sums + (self.known_shares**power * by_bin[self._missing_bins].T).T if power else sums

    def matches(self, conditions: Sequence[int]) -> np.ndarray:
        """Return a mask of the rows that pass all of these candidate conditions."""
        return np.logical_and.reduce([self._by_row(index, 0) > 0 for index in conditions])

    def feature(self, conditions: Sequence[int]) -> np.ndarray:
        """Return how much of a rule's points each row gets: all or none.

        But a missing value gets its column's average, and so a share of a single condition's.
        """
        if len(conditions) > 1:
            return self.matches(conditions).astype(float)
        return self._by_row(conditions[0], self.known_shares[conditions[0]])

    def _by_row(self, index: int, of_missing: float) -> np.ndarray:
        binned = self.table.columns[self.column_of[index]]
        by_bin = np.append(np.zeros(binned.n_bins - 1), of_missing)
        by_bin[self.conditions[index].bins] = 1
        return by_bin[binned.bins]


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
    weights = binned.weights[:-1]
    trend = direction or binned.trend(binned.events / np.maximum(binned.weights, 1e-9))
    weight_below = np.cumsum(weights)[:-1]
    weight_above = weights.sum() - weight_below
    z = trend * binned.known_z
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
                n_ways=min(n_cuts, DISTINCT_CUTS),
                stands_alone=above == is_above_rarer,
            )


def _sets(binned: BinnedColumn, min_support: float) -> Iterator[BinCondition]:
    """Yield the sets of up to three categories that are neighbours by their event rates."""
    weights, events = binned.weights[:-1], binned.events[:-1]
    total = weights.sum()
    n_categories = len(binned.categories)
    if n_categories < 2:
        return
    rates = (events + _PRIOR_ROWS * events.sum() / total) / (weights + _PRIOR_ROWS)
    common = np.flatnonzero(weights[:n_categories] >= min_support)  # A rare one fits in by chance.
    ranked = common[np.argsort(rates[common], kind="stable")].tolist()
    for size in range(1, min(MAX_SET_SIZE, n_categories - 1) + 1):
        n_ways = 1 if n_categories == 2 else comb(n_categories, size)
        for start in range(len(ranked) - size + 1):
            bins = sorted(ranked[start : start + size])
            inside = weights[bins].sum()
            if min(inside, total - inside) < min_support:
                continue
            z = float(binned.family.signed_root(inside, events[bins].sum(), total, events.sum()))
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
                stands_alone=bool(is_shorter_side),
            )


def _is_chance(z: float, n_ways: int, size: int) -> bool:
    """Say whether `z` could be chance, as the best of `n_ways` sets of `size` categories."""
    if size == 1:
        return z**2 < 2 * log(n_ways)
    return 2 * float(ndtr(-abs(z))) * n_ways > _LIST_LEVEL


def _sign(number: float) -> int:
    return 1 if number >= 0 else -1
