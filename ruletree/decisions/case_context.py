"""What it takes to explain any one decision of an audited model."""

from dataclasses import dataclass

from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.effects import Effects
from ruletree.decisions.reasons import ReasonFinder
from ruletree.decisions.settings import AuditSettings
from ruletree.decisions.training_rows import TrainingRows


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    """How the decisions turned out, on the audited rows that have an outcome.

    An event is an outcome of the adverse class.
    """

    n_adverse: int
    n_adverse_events: int
    n_other: int
    n_other_events: int
    decides_at_half: bool
    """Whether every audited row got the likelier of two classes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseContext:
    settings: AuditSettings
    model: AuditedModel
    reason_finder: ReasonFinder
    effects: Effects
    change_limits: ChangeLimits
    training: TrainingRows | None
    is_repeatable: bool
    shows_similar_rows: bool
    record: TrackRecord
    sensitive_columns: frozenset[str]
    """The sensitive features, and any column that only spells one out, such as "sex_female"."""
    proxies: frozenset[str] = frozenset()
    has_seen_audited_rows: bool = False
    has_repeated_people: bool = False
