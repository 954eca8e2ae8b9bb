"""Everything that a check may look at. The user's tables are encoded once, here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate, rate
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, column_names
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_outcomes, as_targets
from ruletree.decisions.audited_model import AuditedModel, Policy
from ruletree.decisions.case_context import TrainingRows
from ruletree.decisions.reasons import Reason, ReasonFinder, reason_finder
from ruletree.decisions.reference import Reference
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.adapter import Answers
from ruletree.measures.evaluate import class_codes
from ruletree.measures.groupings import Grouping
from ruletree.measures.row_groups import column_or_values, design_of
from ruletree.model.rules.rule_set import RuleSet

NO_OUTCOME = -1


@dataclass(frozen=True, eq=False)
class Decisions:
    """What was decided and what really happened, for each audited row."""

    policy: Policy
    decided: np.ndarray
    """Class codes."""
    actual: np.ndarray
    """Class codes, or NO_OUTCOME."""
    risks: np.ndarray | None
    """The probability of the positive class, if the model gives any."""
    deciding_rules: np.ndarray | None
    design: SamplingDesign

    @staticmethod
    def of(
        answers: Answers, outcomes: pd.Series, settings: AuditSettings, design: SamplingDesign
    ) -> "Decisions":
        policy = Policy.of(settings)
        actual = np.full(len(outcomes), NO_OUTCOME)
        if (is_known := outcomes.notna().to_numpy()).any():
            _, actual[is_known] = class_codes(outcomes[is_known], settings.classes)
        risks = None if answers.probabilities is None else answers.probabilities[:, policy.positive]
        return Decisions(policy, answers.predictions, actual, risks, answers.deciding_rules, design)

    def __len__(self) -> int:
        return len(self.decided)

    def take(self, is_kept: np.ndarray) -> "Decisions":
        risks = None if self.risks is None else self.risks[is_kept]
        rules = None if self.deciding_rules is None else self.deciding_rules[is_kept]
        decided, actual = self.decided[is_kept], self.actual[is_kept]
        return Decisions(self.policy, decided, actual, risks, rules, self.design[is_kept])

    def rate(self, is_hit: np.ndarray, is_counted: np.ndarray | None = None) -> Estimate:
        """The share of hits among the marked rows, or among all."""
        if is_counted is None:
            return rate(is_hit, self.design)
        return rate(is_hit[is_counted], self.design[is_counted])

    @property
    def has_outcome(self) -> np.ndarray:
        return self.actual != NO_OUTCOME

    @cached_property
    def with_outcomes(self) -> "Decisions":
        return self.take(self.has_outcome)

    @property
    def is_adverse(self) -> np.ndarray:
        return self.decided == self.policy.adverse

    @property
    def is_right(self) -> np.ndarray:
        return self.decided == self.actual

    @property
    def is_flagged(self) -> np.ndarray:
        """Decided to be of the positive class."""
        return self.decided == self.policy.positive

    @property
    def is_positive(self) -> np.ndarray:
        """Really of the positive class."""
        return self.actual == self.policy.positive


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditContext:
    """A check with `needs_model = False` may read the model's schema, but asks it nothing."""

    settings: AuditSettings
    model: AuditedModel
    model_name: str
    table: Table
    """As the user gave it."""
    outcomes: pd.Series
    """Missing where they are not known."""
    groupings: list[Grouping]
    design: SamplingDesign
    training: TrainingRows | None = None
    frozen_reference: Reference | None = None
    """Unless the reasons are measured against the audited rows, or those are not at hand."""
    why_not_imported: str | None = None
    saved_answers: Answers | None = None
    """When an audit is verified without its model, the decisions that it saved."""
    saved_surrogate: RuleSet | None = None
    """When an audit is verified, its surrogate is read and not learnt again."""
    saved_n_references: int | None = None
    """When an audit is verified, the number of reference rows that it could afford."""
    progress: Callable[[float], None] | None = None

    @cached_property
    def rows(self) -> Rows:
        return self.model.adapter.encode(self.table)

    @cached_property
    def columns(self) -> list[int]:
        """The positions in the model's schema of the columns that the audited table has."""
        return self.model.adapter.columns_in(self.table)

    @cached_property
    def _answers(self) -> Answers:
        return self.saved_answers or self.model.decide(self.table, self.rows)

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions.of(self._answers, self.outcomes, self.settings, self.design)

    def one_row_each(self, training: TrainingRows | None = None) -> np.ndarray | slice:
        """One random row of each id, for a test of independent rows: audited ones, or these."""
        design, ids = self.design, self.settings.ids
        if training is not None:
            has_ids = ids is not None and ids.name in (column_names(training.table) or ())
            design = ids_design(ids.name, training.table) if ids and has_ids else INDEPENDENT
        if design.groups is None:
            return slice(None)
        return design.one_of_each(np.random.RandomState(0).permutation(len(design.groups)))

    @cached_property
    def n_unrepeatable_rows(self) -> int:
        return self.model.count_unrepeatable_rows(self.table, self.rows, self._answers)

    @cached_property
    def reference(self) -> Reference:
        own = Reference("audited", self.model, self.rows, self.columns, self.decisions.is_adverse)
        return self.frozen_reference or own

    @cached_property
    def reason_finder(self) -> ReasonFinder:
        codes, labels = self.settings.reason_codes, self.settings.column_labels
        return reason_finder(self.reference, codes, labels, self.saved_n_references)

    @cached_property
    def reasons(self) -> list[list[Reason]]:
        """For each adverse decision, in the order of the rows."""
        adverse = np.flatnonzero(self.decisions.is_adverse)
        return self.reason_finder.reasons(self.reference.model, self.rows, adverse, self.progress)


def ids_design(name: str, X: Table) -> SamplingDesign:
    """By a column of ids. A row that lacks one is somebody else's."""
    ids = column_or_values("groups", name, X)
    assert ids is not None
    is_blank = ids.isna() | ids.astype(str).str.strip().eq("")
    return design_of(ids.astype(object).mask(is_blank, [f"?{at}" for at in range(len(ids))]))


def audited_outcomes(y: Any, X: Table, classes: tuple[Label, ...]) -> pd.Series:
    """Beside a missing one pandas makes 1.0 of the class 1. Here it is spelled as the model's."""
    outcomes = as_outcomes(y, X).copy()
    if outcomes.notna().all():
        return outcomes
    spelled = {label: label for label in classes}
    labels = [None if pd.isna(label) else spelled.get(label, label) for label in outcomes.tolist()]
    return pd.Series(labels, outcomes.index, object, outcomes.name)


def encode_training(model: AuditedModel, train: Table, train_target: Any) -> TrainingRows:
    table = as_table(train)
    names = column_names(table)
    if model.adapter.predictor is None and model.schema.named and names is not None:
        for name in model.schema.positions:
            if name not in names:
                raise RuletreeError(
                    f"X has the column {name!r}, and train does not. If the model never sees it, "
                    "pass its values as sensitive_features and leave it out of X."
                )
    wider = model.with_categories_of(table)
    return TrainingRows(
        model=wider,
        table=table,
        rows=wider.adapter.encode(table),
        columns=wider.adapter.columns_in(table),
        outcomes=None if train_target is None else as_targets(train_target, table).copy(),
    )
