"""What deserves a look in a table's columns: missing values, constants, ids and leaks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as
from ruletree._base.wording import plural
from ruletree.checks.base import DATA_SECTION, Alert, Check
from ruletree.checks.context import CheckContext
from ruletree.data.identifiers import is_id_like
from ruletree.measures.skill import SKILLS
from ruletree.pages.page import Block, TableBlock

_SKILL_OF_ANY_LEAK = 0.94
_SKILL_OF_A_LONE_LEAK = 0.8


@dataclass(frozen=True, kw_only=True)
class ColumnQuality(Check[CheckContext]):
    """The missing values, constants, ids and leaks of the audited or else the training rows."""

    name = "columns"
    version = 3
    section = DATA_SECTION
    json_path = ("data",)

    n_rows: int = saved_as("rows")
    n_missing: Mapping[str, int] = saved_as("gaps")
    constant: tuple[str, ...]
    id_like: tuple[str, ...]
    leaks: Mapping[str, float]
    """The skill of each column that may be giving the outcome away."""

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        target = context.adapter.target
        if context.measured_on == "audited":
            dataset, y = context.measured, context.measurement.actual
        else:
            dataset, y = context.fitted_on, context.fitted_on.labelled.y
        rows, known = dataset.rows, target.are_valid(y)
        y, design = y[known], dataset.design[known]
        n_missing, constant, id_like, skills = {}, [], [], {}
        for position in () if rows.is_sparse else dataset.columns:
            column, values = context.adapter.schema.columns[position], rows.column(position)
            if count := int(np.isnan(values).sum()):
                n_missing[column.name] = count
            if count == len(values) or values.min() == values.max():
                constant.append(column.name)
                continue
            if is_id_like(column, values):
                id_like.append(column.name)
            skills[column.name] = SKILLS[type(target)](column, values[known], y, design)
        return cls(
            n_rows=len(rows),
            n_missing=n_missing,
            constant=tuple(constant),
            id_like=tuple(id_like),
            leaks=find_leaks(skills),
        )

    def warnings(self, context: CheckContext) -> list[Alert]:
        labels = context.labels
        alerts = [
            Alert(
                "leak",
                f"Likely leak: {labels.quoted(name)} alone nearly gives the outcome away "
                f"(skill {skill:.2f}). Check that it is known before the outcome is.",
            )
            for name, skill in self.leaks.items()
        ]
        if self.id_like:
            listed = labels.listed(self.id_like)
            text = f"Looks like an id, which says nothing about new rows: {listed}."
            alerts.append(Alert("id_columns", text))
        return alerts

    def blocks(self, context: CheckContext) -> list[Block]:
        which = "audited" if context.measured_on == "audited" else "training"
        texts = []
        if self.constant:
            texts.append(f"The same in every row: {context.labels.listed(self.constant)}.")
        if not self.leaks:
            texts.append("No single column gives the outcome away.")
        if not self.n_missing:
            texts.append(f"The {plural(self.n_rows, f'{which} row')} have no missing values.")
            return [self.listed_warnings(context, *texts)]
        lines = [
            [context.labels(name), f"{count:,}", f"{count / self.n_rows:.1%}"]
            for name, count in self.n_missing.items()
        ]
        table = TableBlock(
            ["Column", "Rows", "Share"], lines, f"Missing values in the {which} rows"
        )
        return [self.listed_warnings(context, *texts), table]


def find_leaks(skills: Mapping[str, float]) -> dict[str, float]:
    """Pick the columns that nearly give the outcome away, or are strong and far ahead of all."""
    runner_up = sorted([0.0, 0.0, *skills.values()])[-2]
    least = min(_SKILL_OF_ANY_LEAK, max(_SKILL_OF_A_LONE_LEAK, 2 * runner_up))
    return {name: skill for name, skill in skills.items() if skill >= least}
