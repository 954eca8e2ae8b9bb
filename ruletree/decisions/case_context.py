"""The state that an audit shares with each `Case`, to explain a single decision."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree._base.tables import Table, row_labels
from ruletree.columns.rows import Rows
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.reasons import ReasonFinder
from ruletree.decisions.reference import Effects
from ruletree.decisions.settings import AuditSettings
from ruletree.decisions.similar import SimilarCases, case_finder, finite
from ruletree.learn.local.neighbours import NeighbourModel

_N_SIMILAR = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows:
    """The rows that the audited model learnt from, among which similar cases are found."""

    model: AuditedModel
    """The audited model, extended with the training rows' categories.

    Findings that `verify` recomputes without the training rows must not use it.
    """
    table: Table
    rows: Rows
    columns: list[int]
    """The positions in the schema of the columns that the training table has."""
    outcomes: pd.Series | None

    def similar_to(self, row: np.ndarray, *, shows_values: bool) -> pd.DataFrame | None:
        """Return the outcomes and distances of the nearest rows, or None without outcomes."""
        if self.outcomes is None or not self.model.inputs:
            return None
        rows = Rows(finite(row[None]))
        nearest = SimilarCases(0, np.empty(0), self._finder, rows, 0)
        similar = pd.DataFrame({"outcome": nearest.targets, "distance": nearest.distances})
        if not shows_values:
            return similar
        values = self._decoded(self.rows.values[nearest.neighbors])
        values = values.rename(columns={name: f"{name} (column)" for name in similar})
        index_labels = row_labels(self.table)[nearest.neighbors]
        return pd.concat([similar, values], axis=1).set_axis(index_labels)

    @cached_property
    def _finder(self) -> NeighbourModel:
        assert self.outcomes is not None
        return case_finder(self.model.adapter, self.table, self.rows, self.outcomes, _N_SIMILAR)

    def _decoded(self, values: np.ndarray) -> pd.DataFrame:
        columns = {position: self.model.schema.columns[position] for position in self.model.inputs}
        return pd.DataFrame(
            {
                column.name: [column.decode(value) for value in values[:, position]]
                for position, column in columns.items()
            }
        )


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    """How the decisions turned out, on the audited rows that have an outcome.

    An event is an outcome of the adverse class.
    """

    n_adverse: int
    n_adverse_events: float
    n_other: int
    n_other_events: float
    decides_at_half: bool
    """Whether every audited decision was the likelier of two classes, as with a cut-off of 0.5."""
    is_cross_validated: bool = False
    """Whether the counts are instead the out-of-fold ones that were saved with the model."""
    is_weighted: bool = False
    """Whether the events are weighted, and so no counts."""
    is_estimated: bool = False
    """Whether some rows were censored, so that the events are Kaplan–Meier's estimates."""
    rows: tuple[np.ndarray, np.ndarray, np.ndarray] | None = field(default=None, compare=False)
    """For each row its risk of the event, whether it was decided adversely, and had the event."""

    def nearest(self, risk: float, is_adverse: bool, n_rows: int) -> tuple[int, int] | None:
        """Count the rows with this decision and the nearest risks, and the events among them.

        They are `n_rows`, or about half if that is fewer, and any that tie. It is None where all
        with the decision are as near, or the rows were not kept.
        """
        if self.rows is None or self.is_weighted or self.is_cross_validated:
            return None
        risks, _, is_event = (own[self.rows[1] == is_adverse] for own in self.rows)
        if not len(risks):
            return None
        distances = np.abs(risks - risk).round(12)
        limit = np.sort(distances)[min(max(n_rows, len(risks) // 10), len(risks) // 2 + 1) - 1]
        is_near, is_nearer = distances <= limit, distances < limit
        if is_nearer.any() and is_near.sum() > max(2 * n_rows, len(risks) // 2):
            is_near = is_nearer  # A large tie further off would drown those that are alike.
        return None if is_near.all() else (int(is_near.sum()), int(is_event[is_near].sum()))


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseContext:
    """All that an audit passes on to its cases and their notices."""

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
