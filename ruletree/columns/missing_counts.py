"""Counts of missing values, by which a model notices a broken feed."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ruletree._base.wording import plural
from ruletree.columns.rows import Rows, is_unknown

LEVEL = 0.01
MIN_RISE = 0.05
"""Of the share of rows, for a column that had missing values in training too."""


@dataclass(frozen=True)
class MissingCounts:
    n_rows: int
    by_column: Mapping[int, int]
    """By position, for the columns that have any. Unknown categories are not counted."""
    n_empty_rows: int = 0
    """The rows that have no known value in any of the counted columns."""

    @staticmethod
    def of(
        rows: Rows, positions: Collection[int], is_not_columns: Collection[int] = ()
    ) -> "MissingCounts":
        if rows.is_sparse or rows.is_complete or not positions:
            return MissingCounts(len(rows), {})
        by_column = {}
        is_empty = np.ones(len(rows), bool)
        for position in sorted(positions):
            is_missing = np.isnan(rows.column(position))
            is_empty &= is_missing
            if position in is_not_columns:  # There an unknown value is of use.
                is_empty &= ~is_unknown(rows.column(position))
            if count := int(np.count_nonzero(is_missing)) - len(rows.unknown.get(position, ())):
                by_column[position] = count
        return MissingCounts(len(rows), by_column, int(np.count_nonzero(is_empty)))

    def __add__(self, other: "MissingCounts") -> "MissingCounts":
        by_column = dict(Counter(self.by_column) + Counter(other.by_column))
        n_empty_rows = self.n_empty_rows + other.n_empty_rows
        return MissingCounts(self.n_rows + other.n_rows, by_column, n_empty_rows)

    def share(self, position: int) -> float:
        return self.by_column.get(position, 0) / self.n_rows

    def risen_since(self, training: "MissingCounts", n_tests: int = 1) -> list[int]:
        """The columns that are missing clearly more often than they were in training."""
        risen = []
        for position, count in self.by_column.items():
            before = training.by_column.get(position, 0)
            if before and self.share(position) - training.share(position) < MIN_RISE:
                continue
            if chance_of_as_many(count, self.n_rows, before, training.n_rows) < LEVEL / n_tests:
                risen.append(position)
        return risen


def chance_of_as_many(count: int, n_rows: int, other_count: int, other_n_rows: int) -> float:
    """That at least `count` of all the events fall among `n_rows`, if the rates are equal."""
    from scipy.special import bdtrc  # Scoring complete rows never waits for this import.

    return float(bdtrc(count - 1, count + other_count, n_rows / (n_rows + other_n_rows)))


def rise_text(column: str, share: float, training_share: float, which_rows: str) -> str:
    """`column` is the name as it is shown, with its quotes."""
    before = f"{training_share:.1%} of the training rows" if training_share else "no training row"
    return (
        f"Column {column} is missing in {share:.1%} of the {which_rows}, and was in {before}. "
        "Check where these rows come from."
    )


def empty_rows_text(count: int) -> str:
    return (
        f"Every column that the model uses is missing or unknown in {plural(count, 'row')}, so "
        "nothing about such a row went into its prediction."
    )
