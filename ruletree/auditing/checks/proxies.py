"""Columns from which a sensitive feature can be told."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved, saved_as
from ruletree._base.intervals import Estimate
from ruletree.auditing.checks.base import GroupCheck
from ruletree.auditing.context import AuditContext
from ruletree.auditing.settings import AuditSettings
from ruletree.evaluation.coded_warning import CodedWarning
from ruletree.evaluation.groupings import Grouping
from ruletree.evaluation.skill import MAX_SKILL_ROWS, class_skill
from ruletree.model.labels import ColumnLabels
from ruletree.reports.elements import Block, Items

_MIN_SKILL = 0.35
_MIN_LOWER_BOUND = 0.15


@dataclass(frozen=True)
class FeatureProxies(CodedWarning):
    code = "proxy"
    feature: str = not_saved()
    skills: Mapping[str, float] = saved_as("stand_ins")
    """How well each proxy predicts the group."""

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"Proxy: “{labels(self.feature)}” can be told, at least partly, from "
            f"{labels.listed(self.skills)}."
        )


@dataclass(frozen=True)
class Proxies(GroupCheck):
    name = "proxies"
    version = 2
    unchanged_up_to_rows = MAX_SKILL_ROWS

    features: tuple[FeatureProxies, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(tuple(_proxies(grouping, context) for grouping in context.groupings))

    def warnings(self) -> list[CodedWarning]:
        return [proxies for proxies in self.features if proxies.skills]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        notes = []
        for proxies in self.features:
            feature = labels(proxies.feature)
            notes += [
                f"“{labels(column)}” predicts the group of “{feature}” with a skill of "
                f"{skill:.2f}, where 0 is chance and 1 is certain."
                for column, skill in proxies.skills.items()
            ]
            if not proxies.skills:
                notes.append(f"No single column was found to be a proxy for “{feature}”.")
        return [Items(notes)]


def is_proxy(skill: Estimate) -> bool:
    return skill.value >= _MIN_SKILL and skill.low > _MIN_LOWER_BOUND


def _proxies(grouping: Grouping, context: AuditContext) -> FeatureProxies:
    groups = np.array(grouping.codes)
    skills = {}
    for position in context.columns:
        column = context.model.schema.columns[position]
        if column.name == grouping.name:
            continue
        skill = class_skill(column, context.rows.column(position), groups)
        if is_proxy(skill):
            skills[column.name] = skill.value
    return FeatureProxies(grouping.name, skills)
