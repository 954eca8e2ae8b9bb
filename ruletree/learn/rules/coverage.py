"""Which training rows pass each condition, as bitsets, and what their targets add up to.

Three terms are used throughout this package:

- A *bitset* is an array of uint64 with one bit for each training row, in the rows' canonical
  order. The rows that match a rule are the AND of its conditions' bitsets.
- A *condition id* is a condition's position in a `Coverage`. The learners hold a rule as its ids.
- A *tally* sums up the targets of some rows. It holds the weight of each class, or for a numeric
  target the weight, the weighted sum and the weighted sum of squares.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import inlined, inner
from ruletree.data.training import LabelledRows
from ruletree.model.core.condition import Condition

ConditionIds = Sequence[int]
"""A rule, as the ids of its conditions."""

NUMERIC_TALLY_SIZE = 3


class RowTargets(NamedTuple):
    """The target and the weight of each row, in a form that compiled code takes."""

    labels: np.ndarray  # Class codes. Empty for a numeric target.
    values: np.ndarray  # A standardised numeric target. Empty for classes.
    weights: np.ndarray
    tally_size: int


def to_bitset(flags: np.ndarray) -> np.ndarray:
    """One bit for each flag, padded with zeros to whole words."""
    packed = np.packbits(flags, bitorder="little")
    padded = np.zeros(8 * ceil(len(flags) / 64), np.uint8)
    padded[: len(packed)] = packed
    return padded.view("<u8")


def row_positions(bitset: np.ndarray) -> np.ndarray:
    """The positions of the set bits."""
    return np.flatnonzero(np.unpackbits(bitset.view(np.uint8), bitorder="little").view(bool))


def count_rows(bitsets: np.ndarray) -> np.ndarray:
    """The number of set bits in a bitset, or in each of several."""
    return np.bitwise_count(bitsets).sum(axis=-1, dtype=np.int64)


@inlined
def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest set bit. The compiler makes one instruction of this loop."""
    below = ~word & (word - np.uint64(1))
    count = 0
    while below:
        below &= below - np.uint64(1)
        count += 1
    return count


@inlined
def add_row(tallies: np.ndarray, which: int, row: int, targets: RowTargets) -> None:
    """Add one row to `tallies[which]`."""
    # With unsigned indexes numba leaves out its check for negative ones.
    at = np.uint64(row)
    into = np.uint64(which)
    if len(targets.values) == 0:
        tallies[into, targets.labels[at]] += targets.weights[at]
    else:
        tallies[into, 0] += targets.weights[at]
        tallies[into, 1] += targets.weights[at] * targets.values[at]
        tallies[into, 2] += targets.weights[at] * targets.values[at] ** 2


@inner
def tally_rows(tallies: np.ndarray, which: int, bitset: np.ndarray, targets: RowTargets) -> None:
    """Set `tallies[which]` to the tally of the rows in the bitset."""
    for slot in range(targets.tally_size):
        tallies[which, slot] = 0.0
    first = second = 0.0  # Two classes are summed in registers, which is twice as fast.
    for index in range(len(bitset)):
        word = bitset[index]
        while word:
            row = 64 * index + lowest_bit(word)
            if targets.tally_size == 2:
                label = targets.labels[np.uint64(row)]
                first += targets.weights[np.uint64(row)] * (1.0 - label)
                second += targets.weights[np.uint64(row)] * label
            else:
                add_row(tallies, which, row, targets)
            word &= word - np.uint64(1)  # Clears the lowest set bit.
    if targets.tally_size == 2:
        tallies[which, 0] = first
        tallies[which, 1] = second


class Coverage:
    """The training rows in canonical order, and which of them pass each condition met so far.

    Attributes:
        order: For each bit, the position of its row in `training`.
        conditions: The condition that each id stands for.
        all_rows: The bitset of every row.
        target_mean: With `target_scale`, what a numeric target was standardised by.
    """

    def __init__(self, training: LabelledRows) -> None:
        self.training = training
        self.order = training.order
        self.conditions: list[Condition] = []
        self.all_rows = to_bitset(np.ones(len(training), bool))
        self._ids: dict[Condition, int] = {}
        self._columns: dict[int, np.ndarray] = {}
        self._bitsets = np.empty((0, len(self.all_rows)), np.uint64)
        self._n_computed = 0

        y = training.y[self.order]
        weights = training.weights[self.order]
        self.target_mean = 0.0
        self.target_scale = 1.0
        if classes := training.target.classes:
            self.targets = RowTargets(y.astype(np.uint32), np.empty(0), weights, len(classes))
        else:
            self.target_mean = float(np.average(y, weights=weights))
            deviations = y - self.target_mean
            self.target_scale = float(np.sqrt(np.average(deviations**2, weights=weights))) or 1.0
            self.targets = RowTargets(
                np.empty(0, np.uint32), deviations / self.target_scale, weights, NUMERIC_TALLY_SIZE
            )

    @cached_property
    def squared_targets(self) -> RowTargets:
        """With the squares of sampling weights, and with no weights where they are counts."""
        are_counts = not self.training.target.has_sampling_weights
        return self.targets._replace(weights=np.empty(0) if are_counts else self.targets.weights**2)

    def ids(self, conditions: Iterable[Condition]) -> list[int]:
        """The id of each condition. One that is new gets the next id."""
        ids = []
        for condition in conditions:
            condition_id = self._ids.setdefault(condition, len(self.conditions))
            if condition_id == len(self.conditions):
                self.conditions.append(condition)
            ids.append(condition_id)
        return ids

    def conditions_of(self, ids: Iterable[int]) -> tuple[Condition, ...]:
        return tuple(self.conditions[condition_id] for condition_id in ids)

    @property
    def bitsets(self) -> np.ndarray:
        """For each condition id, the rows that pass. Those of new conditions are computed now."""
        if len(self._bitsets) < len(self.conditions):
            larger = np.empty((2 * len(self.conditions), len(self.all_rows)), np.uint64)
            larger[: self._n_computed] = self._bitsets[: self._n_computed]
            self._bitsets = larger
        for condition in self.conditions[self._n_computed :]:
            self._bitsets[self._n_computed] = to_bitset(self._passes(condition))
            self._n_computed += 1
        return self._bitsets[: self._n_computed]

    def matching(self, ids: Iterable[int]) -> np.ndarray:
        """The bitset of the rows that pass all these conditions."""
        return np.bitwise_and.reduce(self.bitsets[list(ids)]) & self.all_rows

    def tally(self, bitset: np.ndarray, *, squared: bool = False) -> np.ndarray:
        labels, values, weights, size = self.squared_targets if squared else self.targets
        rows = row_positions(bitset)
        if len(values):
            return np.array([weights[rows] @ values[rows] ** power for power in range(size)])
        return np.bincount(labels[rows], weights[rows], size).astype(float)

    def column(self, name: str) -> np.ndarray:
        """A column's values in canonical order."""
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
