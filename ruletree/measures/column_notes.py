"""What deserves a look in a table's columns: missing values, constants, ids and leaks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ruletree._base.findings import saved_as
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.identifiers import is_id_like
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.skill import class_skill, number_skill
from ruletree.model.core.labels import ColumnLabels

_SKILL_OF_ANY_LEAK = 0.94
_SKILL_OF_A_LONE_LEAK = 0.8


@dataclass(frozen=True)
class Leak(CodedWarning):
    code = "leak"
    column: str
    skill: float

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"Likely leak: {labels.quoted(self.column)} alone nearly gives the outcome away "
            f"(skill {self.skill:.2f}). Check that it is known before the outcome is."
        )


@dataclass(frozen=True)
class IdColumns(CodedWarning):
    code = "id_columns"
    columns: tuple[str, ...]

    def text(self, labels: ColumnLabels) -> str:
        listed = labels.listed(self.columns)
        return f"Looks like an id, which says nothing about new rows: {listed}."


@dataclass(frozen=True, kw_only=True)
class ColumnNotes:
    n_rows: int = saved_as("rows")
    n_missing: Mapping[str, int] = saved_as("gaps")
    constant: tuple[str, ...]
    id_like: tuple[str, ...]
    leaks: Mapping[str, float]
    """The skill of each column that may be giving the outcome away."""

    def warnings(self) -> list[CodedWarning]:
        found: list[CodedWarning] = [Leak(name, skill) for name, skill in self.leaks.items()]
        if self.id_like:
            found.append(IdColumns(self.id_like))
        return found


def column_notes(
    schema: Schema,
    rows: Rows,
    positions: Collection[int],
    y: np.ndarray,
    *,
    has_classes: bool,
    design: SamplingDesign = INDEPENDENT,
) -> ColumnNotes:
    """On the columns at these positions. `y` holds class codes or numbers, or NaN if unknown."""
    is_known = ~np.isnan(y)
    outcomes = y[is_known].astype(np.intp) if has_classes else y[is_known]
    skill = class_skill if has_classes else number_skill
    n_missing = {}
    constant = []
    id_like = []
    skills = {}
    for position in () if rows.is_sparse else positions:
        column = schema.columns[position]
        values = rows.column(position)
        if count := int(np.isnan(values).sum()):
            n_missing[column.name] = count
        if count == len(values) or values.min() == values.max():
            constant.append(column.name)
            continue
        if is_id_like(column, values):
            id_like.append(column.name)
        if len(outcomes):
            estimate = skill(column, values[is_known], outcomes, design[is_known])
            skills[column.name] = float(np.nan_to_num(estimate.value))
    return ColumnNotes(
        n_rows=len(rows),
        n_missing=n_missing,
        constant=tuple(constant),
        id_like=tuple(id_like),
        leaks=_leaks(skills),
    )


def _leaks(skills: Mapping[str, float]) -> dict[str, float]:
    """The columns that nearly give the target away, or are strong and far ahead of all others."""
    runner_up = sorted([0.0, 0.0, *skills.values()])[-2]
    least = min(_SKILL_OF_ANY_LEAK, max(_SKILL_OF_A_LONE_LEAK, 2 * runner_up))
    return {name: skill for name, skill in skills.items() if skill >= least}
