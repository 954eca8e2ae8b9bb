"""The rates of combined groups, in which a disparity can hide that no single feature shows."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

from ruletree._base.findings import not_saved
from ruletree._base.limits import MAX_GROUPS
from ruletree.checks.base import Check, GroupCheck
from ruletree.checks.context import AuditContext
from ruletree.checks.disparities import Disparity
from ruletree.checks.group_rates import FeatureRates, feature_rates, rate_counts
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block

_MAX_LISTED_GROUPS = 30


@dataclass(frozen=True, kw_only=True)
class Combination:
    features: tuple[str, ...]
    rates: FeatureRates | None
    """None if it has too many groups."""
    disparity: Disparity | None
    """Of adverse decisions."""
    is_new: bool = not_saved()
    """Whether none of its features raises that warning by itself."""


@dataclass(frozen=True)
class GroupCombinations(Check):
    name = "group_combinations"
    version = 2
    section = GroupCheck.section
    needs_model = False
    json_path = ()

    group_combinations: tuple[Combination, ...]

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return len(context.groupings) > 1

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        def disparity_of(grouping: Grouping) -> Disparity | None:
            counts = rate_counts(grouping, context.decisions)["adverse_rate"]
            return Disparity.of(grouping, "adverse_rate", counts)

        singles = filter(None, map(disparity_of, context.groupings))
        alarming = {single.grouping.name for single in singles if single.is_alarming}
        found = []
        for first, second in combinations(context.groupings, 2):
            both = first.crossed_with(second)
            is_countable = len(both.group_names) <= MAX_GROUPS
            combination = Combination(
                features=(first.name, second.name),
                rates=feature_rates(both, context.decisions) if is_countable else None,
                disparity=disparity_of(both) if is_countable else None,
                is_new=alarming.isdisjoint([first.name, second.name]),
            )
            found.append(combination)
        return cls(tuple(found))

    def warnings(self) -> list[CodedWarning]:
        new = (one.disparity for one in self.group_combinations if one.is_new)
        return [disparity for disparity in new if disparity and disparity.is_alarming]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        blocks: list[Block] = []
        for one in self.group_combinations:
            name = " and ".join(map(labels, one.features))
            if one.rates is None:
                blocks.append(f"Left out: {name} together make over {MAX_GROUPS} groups.")
                continue
            if len(one.rates.groups) <= _MAX_LISTED_GROUPS:
                blocks.append(one.rates.table(name))
            else:
                blocks.append(f"findings.json has the {len(one.rates.groups)} groups of {name}.")
            if one.disparity is not None:
                blocks.append(one.disparity.text(labels))
        return blocks
