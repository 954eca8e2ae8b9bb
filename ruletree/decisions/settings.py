"""An audit's options, as saved in its manifest so that `verify` can repeat the audit."""

from typing import Literal

import msgspec

from ruletree._base.wording import Label
from ruletree.model.core.labels import ColumnLabels
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome


class SavedGrouping(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The groups of the audited rows by one sensitive feature, as an audit saves them."""

    name: str
    labels: tuple[str, ...] = ()
    codes: tuple[int, ...] = ()
    """Each row's group code. Empty if the audited table has the groups in the column `name`."""


class FollowUpSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The horizon of an audited survival model, and how a file holds its outcome."""

    horizon: float
    name: str
    time_name: str
    event_label: Label | None


class AuditSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The options of `audit` as plain data, with the values chosen for those left unset."""

    target: str
    classes: tuple[Label, ...]
    adverse: Label
    pos_label: Label
    threshold: float | None
    prevalence: float | None
    categorical: list[str]
    fixed: list[str]
    ranges: dict[str, list[Label | None]]
    directions: dict[str, str]
    labels: dict[str, str]
    units: dict[str, str]
    has_training_rows: bool
    groups: list[SavedGrouping]
    ordered: dict[str, tuple[Label, ...]] = {}
    """The categories of each ordered column, in order. Empty in audits of format 1."""
    reference: Literal["audited", "training", "reference"] = "audited"
    """The kind of rows that the reasons are measured against."""
    reason_codes: dict[str, list[str]] = {}
    value_labels: dict[str, dict[str, str]] = {}
    class_names: dict[str, str] = {}
    ids: SavedGrouping | None = None
    """The person that each row belongs to, without labels, if some people have several rows."""
    follow_up: FollowUpSettings | None = None
    weights: tuple[float, ...] = ()
    """The `sample_weight` of each given row, if there is any."""

    @property
    def column_labels(self) -> ColumnLabels:
        return ColumnLabels(
            self.labels, self.units, self.value_labels, self.class_names, self.target
        )

    @property
    def audited_target(self) -> Outcome:
        return outcome_of(self.target, self.classes)

    @property
    def follow_up_target(self) -> FollowUp | None:
        """The outcome of the survival model that was given a cut-off, if it was one."""
        own = self.follow_up
        return None if own is None else FollowUp(**msgspec.structs.asdict(own))
