"""Values of a kind that the model hardly met in training: the signs of a broken feed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ruletree._base.findings import not_saved
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import (
    LEVEL,
    MIN_RISE,
    MissingCounts,
    Schema,
    chance_of_as_many,
    empty_rows_text,
    rise_text,
)
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels


@dataclass(frozen=True, kw_only=True)
class NewlyMissing(CodedWarning):
    code = "newly_missing"
    also_warns_in_python = True
    column: str
    share: float
    training_share: float
    measured_on: str = not_saved()

    def text(self, labels: ColumnLabels) -> str:
        rows = f"{self.measured_on} rows"
        return rise_text(labels.quoted(self.column), self.share, self.training_share, rows)


@dataclass(frozen=True, kw_only=True)
class UnseenValues(CodedWarning):
    code = "unseen_values"
    column: str
    share: float
    is_categorical: bool = not_saved()
    measured_on: str = not_saved()

    def text(self, labels: ColumnLabels) -> str:
        what = "a value outside the range of the training rows"
        if self.is_categorical:
            what = "a category that no training row has"
        column = labels.quoted(self.column)
        return f"In {self.share:.1%} of the {self.measured_on} rows, {column} has {what}."


@dataclass(frozen=True)
class EmptyRows(CodedWarning):
    code = "empty_rows"
    also_warns_in_python = True
    n_rows: int

    def text(self, labels: ColumnLabels) -> str:
        return empty_rows_text(self.n_rows)


@dataclass(frozen=True)
class NewValues:
    newly_missing: tuple[NewlyMissing, ...]
    unseen: tuple[UnseenValues, ...]
    empty_rows: int
    """The rows that lack every column that the model uses."""

    def warnings(self) -> list[CodedWarning]:
        found: list[CodedWarning] = [*self.newly_missing, *self.unseen]
        return [*found, EmptyRows(self.empty_rows)] if self.empty_rows else found


def new_values(
    schema: Schema,
    train: Rows | None,
    test: Rows,
    positions: Collection[int],
    inputs: Collection[int],
    measured_on: str,
    is_not_columns: Collection[int] = (),
) -> NewValues:
    """In the columns at `positions`. Without training rows, by what the schema recalls of them."""
    missing = MissingCounts.of(test, positions)
    before = schema.missing_in_training if train is None else MissingCounts.of(train, positions)
    newly_missing = []
    if before is not None:
        newly_missing = [
            NewlyMissing(
                column=schema.columns[position].name,
                share=missing.share(position),
                training_share=before.share(position),
                measured_on=measured_on,
            )
            for position in missing.risen_since(before, n_tests=len(positions))
        ]
    shares = {} if train is None else _unseen_shares(schema, train, test, positions)
    unseen = tuple(
        UnseenValues(
            column=column.name,
            share=share,
            is_categorical=column.has_categories,
            measured_on=measured_on,
        )
        for column, share in shares.items()
    )
    n_empty_rows = MissingCounts.of(test, inputs, is_not_columns).n_empty_rows
    return NewValues(tuple(newly_missing), unseen, n_empty_rows)


def _unseen_shares(
    schema: Schema, train: Rows, test: Rows, positions: Collection[int]
) -> Mapping[Column, float]:
    """For each column with clearly more unseen values than fresh rows would have, their share."""
    shares = {}
    for position in () if train.is_sparse else sorted(positions):
        column = schema.columns[position]
        seen, counts = np.unique(_known(train.column(position)), return_counts=True)
        values = _known(test.column(position))
        if len(seen) == 0:
            continue
        # The yardstick is the training rows that would be unseen if they were left out in turn.
        if column.has_categories:
            n_unseen = int(np.sum(~np.isin(values, seen))) + len(test.unknown.get(position, ()))
            n_natural = int(np.sum(counts == 1))
        else:
            n_unseen = int(np.sum((values < seen[0]) | (values > seen[-1])))
            n_natural = 2
        if n_unseen / len(test) - n_natural / len(train) < MIN_RISE:
            continue
        # Unseen rows come in clumps, as one new category brings several. Half the level allows
        # for that.
        level = LEVEL / 2 / len(positions)
        if chance_of_as_many(n_unseen, len(test), n_natural, len(train)) < level:
            shares[column] = n_unseen / len(test)
    return shares


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
