"""The context of an audit's checks, which adds the adverse decision, its reasons and the groups."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.findings import Json, as_json
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, column_names
from ruletree._base.wording import Label
from ruletree.checks.base import Check, JsonPath
from ruletree.checks.context import CheckContext, Dataset
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_outcomes, as_targets
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.reasons import ReasonFinder, ReasonTable
from ruletree.decisions.reference import Reference
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.adapter import Answers
from ruletree.measures.drift import as_bins
from ruletree.measures.groupings import Grouping
from ruletree.measures.row_groups import column_or_values, design_of
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.imported import ImportedModel

Finding = TypeVar("Finding")


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditedDataset(Dataset):
    """A table of an audit. It need have only the columns that the model uses."""

    model: AuditedModel
    """The audited model, extended with this table's categories. Only a check that
    `needs_training_rows` may use the training table's, since `verify` may not be given that."""

    @cached_property
    def rows(self) -> Rows:
        return self.adapter.encode(self.table)

    @cached_property
    def columns(self) -> list[int]:
        return self.adapter.columns_in(self.table)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditContext(CheckContext):
    """What an audit's checks may look at. Only one that `needs_model` may ask the model."""

    settings: AuditSettings
    model: AuditedModel
    groupings: list[Grouping]
    training: AuditedDataset | None = None
    frozen_reference: Reference | None = None
    """The rows that reasons are measured against, if they are at hand and not the audited ones."""
    follow_up: np.ndarray | None = None
    """For a survival model, the rows' encoded follow-up, with NaN where it is not known."""
    why_not_imported: str | None = None
    saved_model_name: str | None = None
    """When an audit is verified without its model, that model's name."""
    saved_answers: Answers | None = None
    """When an audit is verified without its model, the decisions that it saved."""
    saved_surrogate: RuleSet | None = None
    """When an audit is verified, the saved rules that imitate the model. They are not refitted."""
    saved_n_references: int | None = None
    """When an audit is verified, the number of reference rows that its reasons were based on."""
    progress: Callable[[float], None] | None = None

    @staticmethod
    def of(
        settings: AuditSettings,
        model: AuditedModel,
        X: Table,
        outcomes: pd.Series,
        design: SamplingDesign,
        groupings: list[Grouping],
        **fields: Any,
    ) -> "AuditContext":
        """Make the context of an audit of the rows `X`. `fields` sets any other attributes."""
        labels = settings.column_labels
        return AuditContext(
            adapter=model.adapter,
            measured=AuditedDataset(model.adapter, X, outcomes, design, model=model),
            measured_on="audited",
            pos_label=settings.pos_label,
            labels=labels,
            settings=settings,
            model=model,
            groupings=[grouping.renamed(labels) for grouping in groupings],
            **fields,
        )

    def with_training(self, train: Table, train_target: Any = None) -> Self:
        """Return a copy with these training rows and, if given, their true outcomes."""
        table, model, ids = as_table(train), self.model, self.settings.ids
        names = column_names(table)
        if model.adapter.predictor is None and model.schema.named and names is not None:
            for name in model.schema.positions:
                if name not in names:
                    raise RuletreeError(
                        f"X has the column {name!r}, and train does not. If the model never sees "
                        "it, pass its values as sensitive_features and leave it out of X."
                    )
        wider = model.with_categories_of(table)
        outcomes = (as_outcomes if train_target is None else as_targets)(train_target, table).copy()
        design = ids_design(ids.name, table) if ids and ids.name in (names or ()) else INDEPENDENT
        training = AuditedDataset(wider.adapter, table, outcomes, design, model=wider)
        return replace(self, training=training)

    def reference_from(self, X: Table) -> Reference:
        """Encode a table as the fixed reference rows that reasons are measured against."""
        return Reference.frozen(self.settings.reference, (self.training or self).model, X)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"progress": None}  # It is often a lambda, and has done its work.

    @cached_property
    def answers(self) -> Answers:
        return self.saved_answers or self.model.decide(self.measured.table, self.measured.rows)

    @property
    def has_follow_up(self) -> bool:
        """Whether the model is a survival model, and some row's follow-up is known."""
        return self.follow_up is not None and not np.isnan(self.follow_up).all()

    @property
    def is_adverse(self) -> np.ndarray:
        """Which audited rows get the adverse decision."""
        return self.decisions.predicted == self.model.policy.adverse

    @property
    def ensemble(self) -> ImportedModel | None:
        """The model as an import, if it is one or was imported. Otherwise None."""
        exact = None if self.model.as_sum is None else self.model.as_sum.model
        return exact if isinstance(exact, ImportedModel) else None

    @property
    def positive_text(self) -> str:
        """The positive class's display name, for use in a sentence."""
        return self.labels.outcome_text(self.settings.pos_label)

    def one_row_each(self, dataset: Dataset) -> np.ndarray | slice:
        """Pick one row of each id, by a seeded shuffle that `verify` can repeat."""
        if (groups := dataset.design.groups) is None:
            return slice(None)
        return dataset.design.one_of_each(np.random.RandomState(0).permutation(len(groups)))

    @cached_property
    def binned_columns(self) -> dict[str, np.ndarray]:
        """By column name, the category or decile code of each row, keeping one row per id."""
        audited, columns = self.measured, self.model.schema.columns
        rows = self.one_row_each(audited)
        return {
            columns[at].name: as_bins(audited.rows.column(at)[rows], columns[at].is_categorical)
            for at in audited.columns
        }

    @cached_property
    def n_unrepeatable_rows(self) -> int:
        """The number of rows for which the model gives other answers when it is asked again."""
        audited = self.measured
        return self.model.count_unrepeatable_rows(audited.table, audited.rows, self.answers)

    @cached_property
    def reference(self) -> Reference:
        """The rows that reasons are measured against."""
        audited = self.measured
        own = Reference("audited", self.model, audited.rows, audited.columns, self.is_adverse)
        return self.frozen_reference or own

    @cached_property
    def reason_finder(self) -> ReasonFinder:
        codes = self.settings.reason_codes
        return ReasonFinder(self.reference, codes, self.labels, self.saved_n_references)

    @cached_property
    def reasons(self) -> ReasonTable:
        """The reasons for each adverse decision, in the order of the rows."""
        rows, adverse = self.measured.rows, np.flatnonzero(self.is_adverse)
        return self.reason_finder.reasons(self.reference.model, rows, adverse, self.progress)


def ids_design(name: str, X: Table) -> SamplingDesign:
    """Group the rows by the id column `name`. A row with a blank id is a group of its own."""
    ids = column_or_values("groups", name, X)
    assert ids is not None
    is_blank = ids.isna() | ids.astype(str).str.strip().eq("")
    return design_of(ids.astype(object).mask(is_blank, [f"?{at}" for at in range(len(ids))]))


def audited_outcomes(y: Any, X: Table, classes: tuple[Label, ...]) -> pd.Series:
    """Read `y` as the model's class labels, undoing pandas's cast of 1 to 1.0 beside a NaN."""
    outcomes = as_outcomes(y, X).copy()
    if outcomes.notna().all():
        return outcomes
    spelled = {label: label for label in classes}
    labels = [None if pd.isna(label) else spelled.get(label, label) for label in outcomes.tolist()]
    return pd.Series(labels, outcomes.index, object, outcomes.name)


@dataclass(frozen=True)
class GroupCheck(Check[AuditContext], Generic[Finding]):
    """A check with one finding per sensitive feature, saved in the JSON file's list "groups"."""

    features: tuple[Finding, ...]

    section = "Groups"
    key: ClassVar[str | None] = None
    """The JSON key for a feature's finding. If None, the finding's field names are the keys."""

    @classmethod
    @abstractmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> Finding:
        """Compute the finding for one sensitive feature."""

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(tuple(cls.examine(grouping, context) for grouping in context.groupings))

    def by_feature(self, context: AuditContext) -> Iterator[tuple[str, Finding]]:
        """Pair each feature's name with its finding."""
        return zip((grouping.name for grouping in context.groupings), self.features, strict=True)

    def entries(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        found = [{self.key: feature} if self.key else feature for feature in self.features]
        return {
            ("groups", index, key): value
            for index, saved in enumerate(as_json(found, keeps_wording=keeps_wording))
            for key, value in saved.items()
        }
