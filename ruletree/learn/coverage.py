"""Which training rows pass each condition, as bitsets, and what their outcomes add up to.

The learners of lists and scorecards use three terms throughout:

- A *bitset* is an array of uint64 with one bit for each training row, in the rows' canonical
  order. The rows that match a rule are the AND of its conditions' bitsets.
- A *condition id* is a condition's position in a `Coverage`. The learners hold a rule as its ids.
- A *tally* sums up the outcomes of some rows for compiled code. It holds the weight of each class,
  or for a standardised number the weight, the weighted sum and the weighted sum of squares.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.compiled import inlined
from ruletree.data.training import LabelledRows
from ruletree.model.core.condition import Condition

ConditionIds = Sequence[int]
"""A rule, as the ids of its conditions."""


class RowTargets(NamedTuple):
    """The outcome and the weight of each row, in a form that compiled code takes."""

    labels: np.ndarray  # Class codes, or zeros for a number.
    values: np.ndarray  # The standardised number. Empty for classes.
    weights: np.ndarray
    tally_size: int


def to_bitset(flags: np.ndarray) -> np.ndarray:
    """Pack flags as one bit each, padded with zeros to whole words."""
    packed = np.packbits(flags, bitorder="little")
    padded = np.zeros(8 * ceil(len(flags) / 64), np.uint8)
    padded[: len(packed)] = packed
    return padded.view("<u8")


def row_positions(bitset: np.ndarray) -> np.ndarray:
    """Return the positions of the set bits."""
    return np.flatnonzero(np.unpackbits(bitset.view(np.uint8), bitorder="little").view(bool))


def count_rows(bitsets: np.ndarray) -> np.ndarray:
    """Count the set bits in a bitset, or in each of several."""
    return np.bitwise_count(bitsets).sum(axis=-1, dtype=np.int64)


@inlined
def add_row(tallies: np.ndarray, which: int, row: Any, targets: RowTargets) -> None:
    """Add one row to `tallies[which]`."""
    at, into = np.uint64(row), np.uint64(which)  # numba then skips its check for negative indexes.
    weight = targets.weights[at]
    tallies[into, targets.labels[at]] += weight
    if len(targets.values):
        value = targets.values[at]
        tallies[into, 1] += weight * value
        tallies[into, 2] += weight * (value * value)


class Coverage:
    """The training rows in canonical order, and which of them pass each condition met so far.

    Attributes:
        order: For each bit, the position of its row in `training`.
        y: For each bit, the encoded outcome of its row.
        weights: For each bit, the weight of its row.
        conditions: The condition that each id stands for.
        all_rows: The bitset of every row.
        is_numeric: Whether the outcome is a number, which `mean` and `scale` then standardise.
    """

    def __init__(self, training: LabelledRows) -> None:
        self.training = training
        self.target = training.target
        self.order = training.order
        self.y, self.weights = training.y[self.order], training.weights[self.order]
        self.conditions: list[Condition] = []
        self.all_rows = to_bitset(np.ones(len(training), bool))
        self._ids: dict[Condition, int] = {}
        self._columns: dict[int, np.ndarray] = {}
        self._bitsets = np.empty((0, len(self.all_rows)), np.uint64)
        self._n_computed = 0

        self.all_stats = self.stats(slice(None))
        self.is_numeric = not self.target.classes
        self.mean, self.scale, values = 0.0, 1.0, np.empty(0)
        if self.is_numeric:
            self.mean = float(np.average(self.y, weights=self.weights))
            deviations = self.y - self.mean
            self.scale = float(np.sqrt(np.average(deviations**2, weights=self.weights))) or 1.0
            values = deviations / self.scale
        labels = self.target.strata(self.y).astype(np.uint32)
        self.targets = RowTargets(labels, values, self.weights, len(self.target.classes) or 3)

    @cached_property
    def squared_targets(self) -> RowTargets | None:
        """`targets` with squared sampling weights, or None if the weights are frequencies."""
        has_squares = self.target.has_sampling_weights
        return self.targets._replace(weights=self.weights**2) if has_squares else None

    def ids(self, conditions: Iterable[Condition]) -> list[int]:
        """Return the id of each condition. One that is new gets the next id."""
        ids = []
        for condition in conditions:
            ids.append(self._ids.setdefault(condition, len(self.conditions)))
            if ids[-1] == len(self.conditions):
                self.conditions.append(condition)
        return ids

    def conditions_of(self, ids: Iterable[int]) -> tuple[Condition, ...]:
        return tuple(self.conditions[condition_id] for condition_id in ids)

    @property
    def bitsets(self) -> np.ndarray:
        """The rows that pass, by condition id. Reading this computes those of new conditions."""
        if len(self._bitsets) < len(self.conditions):
            larger = np.empty((2 * len(self.conditions), len(self.all_rows)), np.uint64)
            larger[: self._n_computed] = self._bitsets[: self._n_computed]
            self._bitsets = larger
        for condition in self.conditions[self._n_computed :]:
            self._bitsets[self._n_computed] = to_bitset(self._passes(condition))
            self._n_computed += 1
        return self._bitsets[: self._n_computed]

    def matching(self, ids: Iterable[int]) -> np.ndarray:
        """Return the bitset of the rows that pass all these conditions."""
        return np.bitwise_and.reduce(self.bitsets[list(ids)]) & self.all_rows

    def reaching(self, rules: Iterable[ConditionIds]) -> Iterator[np.ndarray]:
        """Yield the bitset of the rows that reach each rule of a list, and last the default."""
        undecided = self.all_rows
        for rule in rules:
            yield undecided
            undecided = undecided & ~self.matching(rule)
        yield undecided

    def rows_by_rule(self, rules: Iterable[ConditionIds]) -> list[np.ndarray]:
        """Return the positions of the rows that each rule is first to match, and last the rest."""
        reaching = pairwise([*self.reaching(rules), np.zeros_like(self.all_rows)])
        return [row_positions(before & ~after) for before, after in reaching]

    def stats(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the outcome's statistics, such as class totals, of the rows at these indexes."""
        return self.target.stats_of_rows(self.y[rows], self.weights[rows])

    def output(self, rows: np.ndarray | slice) -> float:
        """Return the number, such as their mean, that the rows at these indexes would predict."""
        return float(self.target.outputs_of_stats(self.stats(rows)[None])[0, 0])

    def tally(self, bitset: np.ndarray, targets: RowTargets | None = None) -> np.ndarray:
        """Return the tally of the rows in a bitset. `targets` can supply other row weights."""
        labels, values, weights, size = targets or self.targets
        rows = row_positions(bitset)
        if self.is_numeric:
            return np.array([weights[rows] @ values[rows] ** power for power in range(size)])
        return np.bincount(labels[rows], weights[rows], size).astype(float)

    def column(self, name: str) -> np.ndarray:
        """Return a column's values in canonical order."""
        position = self.training.schema.positions[name]
        if position in self._columns:
            return self._columns[position]
        values = self.training.rows.column(position)[self.order]
        if not self.training.rows.is_sparse:  # Keeping them all would make a sparse table dense.
            self._columns[position] = values
        return values

    def _passes(self, condition: Condition) -> np.ndarray:
        name = condition.column
        return condition.passes(self.column(name), self.training.schema[name])
