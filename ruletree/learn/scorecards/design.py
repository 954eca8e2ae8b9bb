"""The training rows as the search sees them: merged, binned, and with every candidate condition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.data.per_row import effective_table
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.scorecards.bins import BinnedColumn, bin_column, signed_root
from ruletree.learn.scorecards.candidates import Candidate, candidates_on

_MAX_ROWS_PER_CLASS = 40_000
_MAX_COLUMNS = 100


class Term(NamedTuple):
    """A possible rule."""

    conditions: tuple[int, ...]
    """One or two positions in `Design.candidates`."""
    sign: int
    """Of its points."""


class _Offer(NamedTuple):
    """What one column has for the card."""

    p_value: float
    binned: BinnedColumn
    candidates: list[Candidate]


class Design:
    """Sums over the rows of every candidate at once, by way of the columns' bins.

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
        offers: list[_Offer] = []
        for position in usable_columns(training, min_support):
            column = training.schema.columns[position]
            binned = bin_column(column, position, rows.column(position), self.weights, events)
            if candidates := candidates_on(binned, signs.get(column.name, 0), min_support):
                self.n_tested += 1
                offers.append(_Offer(min(c.p_value for c in candidates), binned, candidates))
            if len(offers) > _MAX_COLUMNS:
                del offers[np.argmax([offer.p_value for offer in offers])]

        self.columns = [offer.binned for offer in offers]
        self.candidates = [candidate for offer in offers for candidate in offer.candidates]
        self.column_of = np.repeat(np.arange(len(offers)), [len(o.candidates) for o in offers])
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
        """The sums of `values`: by whether rows pass, by their class, and by candidate."""
        by_class = np.column_stack([values * self.y, values * (1 - self.y)])
        passing = self.sums(by_class)
        return np.array([passing.T, (by_class.sum(axis=0) - passing).T])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each candidate, the sum of `values` over the rows that pass it."""
        return self._has_bin @ (self.in_bin.T @ values)

    def matches(self, conditions: Sequence[int]) -> np.ndarray:
        """Which rows pass all of these candidates."""
        matches = np.ones(len(self.y), bool)
        for index in conditions:
            binned = self.columns[self.column_of[index]]
            passes = np.zeros(binned.n_bins, bool)
            passes[self.candidates[index].bins] = True
            matches &= passes[binned.bins]
        return matches

    def indicators(self, terms: Sequence[Term]) -> sparse.csr_array:
        """The terms by the rows, with a 1 where a row matches."""
        matching = [np.flatnonzero(self.matches(term.conditions)) for term in terms]
        lengths = np.array([len(rows) for rows in matching], int)
        return _ones_at(np.concatenate([np.empty(0, int), *matching]), lengths, len(self.y))


def _statistics(tables: np.ndarray) -> np.ndarray:
    """The likelihood-ratio statistic of each of `Design._tables`, and never quite 0."""
    passing, whole = tables[0], tables.sum(axis=0)
    return signed_root(passing.sum(axis=0), passing[0], whole.sum(axis=0), whole[0]) ** 2 + 1e-9


def usable_columns(training: LabelledRows, min_support: float) -> list[int]:
    """The positions of the columns, without ids, and without sparse ones that are too empty."""
    columns = training.column_order()
    if training.rows.is_sparse:
        filled = (training.rows.values != 0).T @ training.weights
        columns = columns[filled[columns] >= min_support]
    return columns.tolist()


def _distinct_rows(
    training: LabelledRows, y: np.ndarray
) -> tuple[Rows, np.ndarray, np.ndarray, np.ndarray]:
    """The rows with their `y`, weights and squared weights. Equal rows become one, in no order.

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
