"""How the rows that a model is measured on relate to its training rows: overlap and shift."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import comb

from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.drift import bin_counts, homogeneity_p_value
from ruletree.model.core.labels import ColumnLabels

_LEVEL = 0.001
_MIN_SHIFT = 0.2
_NEGLIGIBLE_MATCHES = 1e-5  # Far below the level, since related columns match more often.


@dataclass(frozen=True)
class Overlap(CodedWarning):
    code = "overlap"
    also_warns_in_python = True
    n_rows: int
    measured_on: str

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"Overlap: {self.n_rows:,} of the {self.measured_on} rows also occur in the training "
            "rows, so the figures may flatter the model."
        )


@dataclass(frozen=True)
class Shift(CodedWarning):
    code = "shift"
    also_warns_in_python = True
    columns: tuple[str, ...]
    measured_on: str

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"Shift: the {self.measured_on} rows differ much from the training rows in "
            f"{labels.listed(self.columns)}."
        )


@dataclass(frozen=True)
class RowComparison:
    seen_in_training: int
    overlaps: bool
    """Whether that is more rows than chance would repeat."""
    shifts: Mapping[str, float]
    """For each column that differs much, the share of rows that would have to move."""

    def warnings(self, measured_on: str) -> list[CodedWarning]:
        """`measured_on` says what the rows are, such as "held-out"."""
        found: list[CodedWarning] = []
        if self.overlaps:
            found.append(Overlap(self.seen_in_training, measured_on))
        if self.shifts:
            found.append(Shift(tuple(self.shifts), measured_on))
        return found


def compare_rows(
    schema: Schema, train: Rows, test: Rows, positions: Collection[int]
) -> RowComparison:
    """In the columns at these positions."""
    compared = sorted(positions)
    train_hashes, test_hashes = (
        row_hashes(rows if len(compared) == len(schema.columns) else Rows(rows.values[:, compared]))
        for rows in (train, test)
    )
    distinct, counts = np.unique(train_hashes, return_counts=True)
    nearest = np.searchsorted(distinct, np.sort(test_hashes)).clip(max=len(distinct) - 1)
    n_seen = int(np.count_nonzero(distinct[nearest] == np.sort(test_hashes)))
    n_repeating = int(counts[counts > 1].sum())
    is_same_table = len(distinct) > 1 and np.array_equal(train_hashes, test_hashes)
    if n_seen == 0:
        overlaps = False
    elif is_same_table or (
        n_repeating == 0 and _cannot_match_by_chance(train, len(test), compared)
    ):
        overlaps = True
    else:
        overlaps = _overlap_p_value(n_seen, len(test), n_repeating, len(train)) < _LEVEL

    shifts = {}
    for position in () if train.is_sparse else compared:
        column = schema.columns[position]
        counts = bin_counts(
            train.column(position), test.column(position), are_categories=column.is_categorical
        )
        moved = float(np.abs(counts[0] / len(train) - counts[1] / len(test)).sum() / 2)
        if round(moved, 12) >= _MIN_SHIFT and homogeneity_p_value(counts) < _LEVEL / len(compared):
            shifts[column.name] = moved
    return RowComparison(n_seen, overlaps, shifts)


def _cannot_match_by_chance(train: Rows, n_test: int, positions: list[int]) -> bool:
    """Whether the columns vary so much that even one fresh row would never equal a training row."""
    if train.is_sparse or len(train) < 2:
        return False
    expected_matches = float(len(train) * n_test)
    for position in positions:
        counts = np.unique(train.column(position), return_counts=True)[1]
        # The share of pairs of rows that agree in this column, with one more pair for luck.
        expected_matches *= min((comb(counts, 2).sum() + 1) / comb(len(train), 2), 1)
    return bool(expected_matches < _NEGLIGIBLE_MATCHES)


def _overlap_p_value(n_seen: int, n_test: int, n_repeating: int, n_train: int) -> float:
    """A fresh row equals a training row about as often as a training row equals another.

    That share is itself uncertain. Repeats come in pairs, so two rows are one observation of it.
    """
    chance = 1.1 * n_repeating / n_train  # A slight excess is no cause for alarm.
    if chance >= 1:
        return 1.0
    n_pairs = n_train / 2
    shape = (chance * n_pairs + 1, (1 - chance) * n_pairs)
    return float(stats.betabinom.sf(n_seen - 1, n_test, *shape))
