"""Checks for broken input data: more missing values, new categories, or numbers out of range."""

from collections.abc import Collection
from dataclasses import astuple, dataclass
from typing import Self, cast

import numpy as np

from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import DATA_SECTION, Alert, Check
from ruletree.checks.context import CheckContext, Dataset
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
from ruletree.model.sums.ensemble_schema import EnsembleSchema, other_scale_text
from ruletree.model.sums.imported import ImportedModel


@dataclass(frozen=True)
class NewlyMissing:
    """A column that is missing clearly more often than it was in training."""

    column: str
    share: float
    training_share: float


@dataclass(frozen=True)
class UnseenValues:
    """A column in which significantly many rows have a new category or an out-of-range number."""

    column: str
    share: float


@dataclass(frozen=True)
class NewValues(Check[CheckContext]):
    """Columns with more missing or unseen values than in training, and wholly empty rows."""

    name = "new_values"
    section = DATA_SECTION
    needs_training_rows = True

    newly_missing: tuple[NewlyMissing, ...]
    unseen: tuple[UnseenValues, ...]
    empty_rows: int
    """The number of rows that lack every column that the model uses."""

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return context.measured_on in ("held-out", "audited")

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        adapter, training, measured = context.adapter, context.training, context.measured
        schema, columns = adapter.schema, set(measured.columns) & set(context.fitted_on.columns)
        before = None if training is None else training.rows
        missing, unseen = find_new_values(schema, before, measured.rows, columns)
        if (missing or unseen) and measured.design.groups is not None:
            # The tests need independent rows, so a finding must also hold for one row of each id.
            before = None if training is None else _one_row_each(training, context)
            again = find_new_values(schema, before, _one_row_each(measured, context), columns)
            missing = {name: one for name, one in missing.items() if name in again[0]}
            unseen = {name: one for name, one in unseen.items() if name in again[1]}
        counts = MissingCounts.of(measured.rows, adapter.inputs, adapter.is_not_columns)
        return cls(tuple(missing.values()), tuple(unseen.values()), counts.n_empty_rows)

    def warnings(self, context: CheckContext) -> list[Alert]:
        quoted, rows = context.labels.quoted, f"{context.measured_on} rows"
        alerts = []
        for column, share, training_share in map(astuple, self.newly_missing):
            text = rise_text(quoted(column), share, training_share, rows)
            alerts.append(Alert("newly_missing", text, doubts_all=True))
        for column, share in map(astuple, self.unseen):
            what = "a value outside the range of the training rows"
            if context.adapter.schema[column].has_categories:
                what = "a category that no training row has"
            text = f"In {share:.1%} of the {rows}, {quoted(column)} has {what}."
            alerts.append(Alert("unseen_values", text))
        if self.empty_rows:
            alerts.append(Alert("empty_rows", empty_rows_text(self.empty_rows), doubts_all=True))
        return alerts


def _one_row_each(dataset: Dataset, context: CheckContext) -> Rows:
    rows = dataset.rows
    kept = np.arange(len(rows))[context.one_row_each(dataset)].tolist()
    unknown = {
        position: {at: by_row[row] for at, row in enumerate(kept) if row in by_row}
        for position, by_row in rows.unknown.items()
    }
    return Rows(rows.values[kept], unknown)


def find_new_values(
    schema: Schema, train: Rows | None, test: Rows, positions: Collection[int]
) -> tuple[dict[str, NewlyMissing], dict[str, UnseenValues]]:
    """Find the newly missing and unseen values in the columns at `positions`, by column name.

    Without `train`, only missing values are tested, against the counts saved in the schema.
    """
    missing = MissingCounts.of(test, positions)
    before = schema.missing_in_training if train is None else MissingCounts.of(train, positions)
    newly_missing, unseen = {}, {}
    if before is not None:
        for at in missing.risen_since(before, n_tests=len(positions)):
            name = schema.columns[at].name
            newly_missing[name] = NewlyMissing(name, missing.share(at), before.share(at))
    if train is not None and not train.is_sparse:
        for at in sorted(positions):
            name = schema.columns[at].name
            if share := _unseen_share(schema.columns[at], at, train, test, len(positions)):
                unseen[name] = UnseenValues(name, share)
    return newly_missing, unseen


def _unseen_share(column: Column, position: int, train: Rows, test: Rows, n_tests: int) -> float:
    """Return the share of `test` values unseen in `train`, or 0 unless significantly high."""
    before, values = (
        own[~np.isnan(own)] for own in (train.column(position), test.column(position))
    )
    seen, counts = np.unique(before, return_counts=True)
    if len(seen) == 0:
        return 0.0
    # The yardstick is the training rows that would be unseen if they were left out in turn.
    if column.has_categories:
        n_unseen = int(np.sum(~np.isin(values, seen))) + len(test.unknown.get(position, ()))
        n_natural = int(np.sum(counts == 1))
    else:
        n_unseen = int(np.sum((values < seen[0]) | (values > seen[-1])))
        n_natural = 2
    share = n_unseen / len(test)
    if share - n_natural / len(train) < MIN_RISE:
        return 0.0
    # Unseen rows come in clumps, as one new category brings several. So the level is halved.
    is_clear = chance_of_as_many(n_unseen, len(test), n_natural, len(train)) < LEVEL / 2 / n_tests
    return share if is_clear else 0.0


@dataclass(frozen=True)
class OtherScale(Check[AuditContext]):
    """Warns if audited columns seem to be in other units than an imported ensemble expects."""

    name = "other_scale"
    section = DATA_SECTION

    columns: tuple[str, ...]
    """The columns whose values all lie well beyond the model's thresholds."""

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return context.ensemble is not None and isinstance(context.ensemble.schema, EnsembleSchema)

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model = cast(ImportedModel, context.ensemble)
        schema = cast(EnsembleSchema, model.schema)
        rows = schema.encode(context.measured.table, model.used_columns, warns=False)
        return cls(tuple(schema.columns_on_other_scale(rows, model.used_columns)))

    def warnings(self, context: AuditContext) -> list[Alert]:
        quoted = [context.labels.quoted(name) for name in self.columns]
        return [Alert("other_scale", other_scale_text(quoted))] if quoted else []
