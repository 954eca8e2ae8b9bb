"""Whether the model is given a sensitive feature, and which of its rules test it."""

from dataclasses import dataclass
from typing import Self

from ruletree._base.findings import not_saved
from ruletree._base.wording import join_words
from ruletree.checks.base import GroupCheck
from ruletree.checks.context import AuditContext
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels

_MAX_LISTED_RULES = 10


@dataclass(frozen=True, kw_only=True)
class FeatureUse(CodedWarning):
    code = "sensitive_input"
    feature: str = not_saved()
    is_input: bool
    used_by_rules: tuple[int, ...]
    """The rules' numbers, from 1."""

    def text(self, labels: ColumnLabels) -> str:
        opening = f"The sensitive column {labels.quoted(self.feature)}"
        if not self.used_by_rules:
            return f"{opening} is given to the model."
        numbers = [str(number) for number in self.used_by_rules]
        if len(numbers) > _MAX_LISTED_RULES:
            numbers[_MAX_LISTED_RULES:] = ["others"]
        return f"{opening} is tested by rule {join_words(numbers, 'and')}."


@dataclass(frozen=True)
class SensitiveUse(GroupCheck):
    name = "sensitive_use"

    features: tuple[FeatureUse, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model = context.model
        readable = model.rules if model.adapter.scorecard is None else model.adapter.scorecard
        rules = () if readable is None else readable.rules
        features = []
        for grouping in context.groupings:
            numbers = tuple(
                number
                for number, rule in enumerate(rules, 1)
                if any(condition.column == grouping.name for condition in rule.conditions)
            )
            is_input = model.schema.positions.get(grouping.name) in model.inputs
            features.append(
                FeatureUse(feature=grouping.name, is_input=is_input, used_by_rules=numbers)
            )
        return cls(tuple(features))

    def warnings(self) -> list[CodedWarning]:
        return [use for use in self.features if use.is_input]
