"""Checks of the measured rows against the training rows: overlap, and distribution shift."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats
from scipy.special import comb

from ruletree._base.findings import saved_as
from ruletree._base.wording import plural
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import DATA_SECTION, Alert, Check
from ruletree.checks.context import CheckContext
from ruletree.checks.new_values import NewValues
from ruletree.checks.repeated_ids import RepeatedIds
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows, is_unknown
from ruletree.columns.schema import Schema
from ruletree.decisions.audited_model import AuditedModel
from ruletree.measures.drift import Movement
from ruletree.pages.page import MAX_LISTED_RULES, Block, Items, TableBlock

_SHIFT_LEVEL = 0.001
_MIN_SHIFT = 0.2
_OVERLAP_LEVEL = 0.001
_NEGLIGIBLE_MATCHES = 1e-5  # Far below the level, since related columns match more often.
_MODERATE_PSI = 0.1
_LARGE_PSI = 0.25
_PSI_LEVEL = 0.01
_MAX_LISTED_COLUMNS = 25


@dataclass(frozen=True)
class RowComparison:
    """How many measured rows equal a training row, and which columns' distributions shifted."""

    seen_in_training: int
    overlaps: bool
    """Whether more rows were seen in training than chance would repeat."""
    shifts: Mapping[str, float]
    """For each shifted column, the total variation distance between the two distributions."""


@dataclass(frozen=True)
class TrainingComparison(Check[CheckContext]):
    """Whether the measured rows repeat the training rows, or differ much from them."""

    name = "overlap_and_shift"
    version = 3
    section = DATA_SECTION
    json_path = ()
    needs_model = False
    needs_training_rows = True

    comparison: RowComparison | None = saved_as("overlap")

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        found, among_ids = _compare_with_training(context)
        if found is None:
            return cls(None)
        shifts = {name: share for name, share in found.shifts.items() if name in among_ids}
        return cls(replace(found, shifts=shifts))

    def warnings(self, context: CheckContext) -> list[Alert]:
        found, rows, alerts = self.comparison, f"{context.measured_on} rows", []
        if found and found.overlaps:
            text = (
                f"Overlap: {found.seen_in_training:,} of the {rows} also occur in the training "
                "rows, so the figures may flatter the model."
            )
            alerts.append(Alert("overlap", text, doubts_all=True))
        if found and found.shifts:
            columns = context.labels.listed(found.shifts)
            text = f"Shift: the {rows} differ much from the training rows in {columns}."
            alerts.append(Alert("shift", text, doubts_all=True))
        return alerts

    def blocks(self, context: CheckContext) -> list[Block]:
        related = type(self), RepeatedIds, NewValues
        if self.comparison is None or any(check.of(context).warnings(context) for check in related):
            return super().blocks(context)
        text = (
            f"The {context.measured_on} rows resemble the training rows, and repeat them no more "
            "than chance would. No check can see that two different rows are of one person, unless "
            "a column with an id's name says so."
        )
        return [Items([text])]


@dataclass(frozen=True)
class AuditedComparison(TrainingComparison):
    """An audit's overlap and shift check, which also knows the training table by its hash."""

    comparison: RowComparison | None = saved_as("training")
    was_fitted_on: bool = False

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        model, audited = context.adapter.predictor, context.measured
        times = getattr(context, "follow_up", None)
        if model is None:
            is_known = False
        elif times is None:
            is_known = model.was_fitted_on(audited.table, audited.outcomes)
        else:  # The model learnt from the times, and not from the outcome at the horizon.
            known = np.flatnonzero(~np.isnan(times))
            is_known = model.has_training_hash(audited.table, known, times[known])
        found, shifts = _compare_with_training(context)
        return cls(found and replace(found, shifts=shifts), is_known)

    def warnings(self, context: CheckContext) -> list[Alert]:
        alerts = super().warnings(context)
        if not self.was_fitted_on or (self.comparison and self.comparison.overlaps):
            return alerts
        text = (
            "Overlap: this is the table that the model was fitted on, so the figures flatter it. "
            "Audit rows that it has not seen."
        )
        return [Alert("overlap", text), *alerts]

    def blocks(self, context: CheckContext) -> list[Block]:
        if self.comparison is not None or self.was_fitted_on:
            return super().blocks(context)
        cause = "as the training rows have other columns"
        if context.training is None:
            cause = "for want of the training rows"
        note = f"Left out, {cause}: whether the audited rows repeat them or differ from them."
        return [Items([note])]


def _compare_with_training(
    context: CheckContext,
) -> tuple[RowComparison | None, Mapping[str, float]]:
    """Return the comparison of all rows, and the shifts among one row of each id.

    The test of a shift needs independent rows, so only the latter shifts warrant a warning.
    """
    training, measured = context.training, context.measured
    if training is None or not (shared := set(measured.columns) & set(training.columns)):
        return None, {}
    schema = training.adapter.schema
    found = compare_rows(schema, training.rows, measured.rows, shared)
    if not found.shifts or measured.design.groups is None:
        return found, found.shifts
    before, after = (
        Rows(own.rows.values[context.one_row_each(own)]) for own in (training, measured)
    )
    return found, _shifts(schema, before, after, sorted(shared))


def compare_rows(
    schema: Schema, train: Rows, test: Rows, positions: Collection[int]
) -> RowComparison:
    """Test for overlap and for shift, in the columns at these positions."""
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
        overlaps = _overlap_p_value(n_seen, len(test), n_repeating, len(train)) < _OVERLAP_LEVEL
    return RowComparison(n_seen, overlaps, _shifts(schema, train, test, compared))


def _shifts(schema: Schema, train: Rows, test: Rows, positions: list[int]) -> dict[str, float]:
    """Return the total variation distance of each column with a large and significant shift."""
    shifts = {}
    for position in () if train.is_sparse else positions:
        column = schema.columns[position]
        before, after = train.column(position), test.column(position)
        movement = Movement.of(before, after, are_categories=column.is_categorical)
        is_large = round(movement.share_moved, 12) >= _MIN_SHIFT
        if is_large and movement.p_value < _SHIFT_LEVEL / len(positions):
            shifts[column.name] = movement.share_moved
    return shifts


def _cannot_match_by_chance(train: Rows, n_test: int, positions: list[int]) -> bool:
    """Say whether the columns vary so much that no fresh row would ever equal a training row."""
    if train.is_sparse or len(train) < 2:
        return False
    expected_matches = float(len(train) * n_test)
    for position in positions:
        counts = np.unique(train.column(position), return_counts=True)[1]
        # The share of pairs of rows that agree in this column, with one more pair for luck.
        expected_matches *= min((comb(counts, 2).sum() + 1) / comb(len(train), 2), 1)
    return bool(expected_matches < _NEGLIGIBLE_MATCHES)


def _overlap_p_value(n_seen: int, n_test: int, n_repeating: int, n_train: int) -> float:
    """Return the beta-binomial probability that `n_seen` or more new rows equal a training row.

    A fresh row does so about as often as a training row equals another. That share is itself
    uncertain. Repeats come in pairs, so two rows are one observation of it.
    """
    chance = 1.1 * n_repeating / n_train  # A slight excess is no cause for alarm.
    if chance >= 1:
        return 1.0
    n_pairs = n_train / 2
    shape = (chance * n_pairs + 1, (1 - chance) * n_pairs)
    return float(stats.betabinom.sf(n_seen - 1, n_test, *shape))


@dataclass(frozen=True)
class Shares:
    """One proportion in the training or reference rows (`before`) and in the audited rows."""

    before: float
    after: float

    def cells(self) -> list[str]:
        return [f"{self.before:.1%}", f"{self.after:.1%}"]


@dataclass(frozen=True)
class Stability:
    """A population stability index, and the p-value for the hypothesis of no drift."""

    psi: float
    p_value: float


@dataclass(frozen=True)
class ColumnDrift:
    """How far one column's values, and its share of missing ones, have moved."""

    stability: Stability
    missing: Shares


@dataclass(frozen=True, kw_only=True)
class Drift(Check[AuditContext]):
    """How far columns, scores and rules have moved from the training or the reference rows."""

    name = "drift"
    version = 2
    section = "Drift"
    needs_training_rows = True
    needs_reference = True

    baseline: str
    baseline_rows: int
    adverse_rate: Shares
    score: Stability | None
    """The drift of the positive class's probability, if the model gives probabilities."""
    columns: dict[str, ColumnDrift]
    rules: dict[str, Shares]
    """How often each rule decides, or on a scorecard matches."""

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return context.settings.has_training_rows or context.settings.reference != "audited"

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        earlier, audited = context.training or context.reference, context.measured
        model, before, after = earlier.model, earlier.rows, audited.rows
        tested_before = context.one_row_each(context.training) if context.training else slice(None)
        tested_after = context.one_row_each(audited)

        def stability(old: np.ndarray, new: np.ndarray, *, are_categories: bool) -> Stability:
            tested = found = Movement.of(old, new, are_categories=are_categories)
            if context.settings.ids is not None:
                old, new = old[tested_before], new[tested_after]
                tested = Movement.of(old, new, are_categories=are_categories)
            return Stability(found.psi, tested.p_value)

        columns = {}
        for position in sorted(set(audited.columns) & set(earlier.columns)):
            if not (column := model.schema.columns[position]).is_dropped:
                both = before.column(position), after.column(position)
                missing = Shares(*(np.mean(np.isnan(own) & ~is_unknown(own)) for own in both))
                found = stability(*both, are_categories=column.is_categorical)
                columns[column.name] = ColumnDrift(found, missing)
        score = None
        if context.decisions.risks is not None:
            # Both go the same way, so that a rule's probability is the same float on each side.
            score = stability(_risks(model, before), _risks(model, after), are_categories=False)
        rules = {}
        if (form := context.rule_model) is not None:
            fired = zip(
                form.rule_names, form.rows_by_rule(before), audited.rows_by_rule, strict=True
            )
            rules = {
                at: Shares(len(old) / len(before), len(new) / len(after)) for at, old, new in fired
            }
        return cls(
            baseline="reference" if context.training is None else "training",
            baseline_rows=len(before),
            adverse_rate=Shares(model.is_adverse(before.values).mean(), context.is_adverse.mean()),
            score=score,
            columns=columns,
            rules=rules,
        )

    def _size(self, stability: Stability) -> str:
        if stability.psi < _MODERATE_PSI:
            return "small"
        if stability.p_value >= _PSI_LEVEL / (len(self.columns) + 1):
            return "could be chance"
        return "moderate" if stability.psi < _LARGE_PSI else "large"

    def warnings(self, context: AuditContext) -> list[Alert]:
        found = {} if self.score is None else {"the model's probability": self.score}
        if self.baseline == "reference":  # Otherwise `TrainingComparison` warns of the columns.
            found |= {context.labels.quoted(at): own.stability for at, own in self.columns.items()}
        return [
            Alert(
                "drift",
                f"Drift: {what} has a population stability index of {stability.psi:.2f} against "
                f"the {self.baseline} rows. From {_LARGE_PSI} on, that counts as large.",
            )
            for what, stability in found.items()
            if self._size(stability) == "large"
        ]

    def summary(self, context: AuditContext) -> list[str]:
        return [
            f"Of the {plural(self.baseline_rows, f'{self.baseline} row')}, it gives the adverse "
            f"decision to {self.adverse_rate.before:.1%}."
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        def cells(stability: Stability) -> list[str]:
            return [self._size(stability), f"{stability.psi:.3f}"]

        ranked = sorted(self.columns.items(), key=lambda item: -item[1].stability.psi)
        lines = [["The model's probability", *cells(self.score), "", ""]] if self.score else []
        for name, own in ranked[:_MAX_LISTED_COLUMNS]:
            lines.append([context.labels(name), *cells(own.stability), *own.missing.cells()])
        header = ["Of", "Drift", "Index", f"Missing in {self.baseline} rows", "Missing now"]
        blocks: list[Block] = [
            f"The population stability index compares the audited rows with the {self.baseline} "
            f"rows, by deciles or categories. By custom, under {_MODERATE_PSI} is small and over "
            f"{_LARGE_PSI} is large. A model is surer of rows that it was fitted on, which alone "
            "can move its probability.",
            TableBlock(header, lines, n_prose_columns=2),
        ]
        if others := ranked[_MAX_LISTED_COLUMNS:]:
            blocks.append(
                f"findings.json also has the {plural(len(others), 'column')} that moved less."
            )
        if self.rules:
            lines = [[name, *shares.cells()] for name, shares in self.rules.items()]
            header = ["Rule", f"Of the {self.baseline} rows", "Of the audited rows"]
            blocks.append(TableBlock(header, lines[:MAX_LISTED_RULES], "How often each rule fires"))
        return blocks


def _risks(model: AuditedModel, rows: Rows) -> np.ndarray:
    probabilities = model.adapter.probabilities_encoded(rows.values)
    assert probabilities is not None
    return probabilities[:, model.policy.positive]
