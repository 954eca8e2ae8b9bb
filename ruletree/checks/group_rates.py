"""Each group's rates of adverse decisions and of errors."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from ruletree._base.findings import Json, saved_as
from ruletree._base.intervals import Estimate, Z, proportion, risk_ratio
from ruletree.checks.base import GroupCheck, JsonPath
from ruletree.checks.context import AuditContext, Decisions
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import estimate_cell
from ruletree.pages.page import Block, Cell, TableBlock

SMALL_GROUP = 30
_HEADER = [
    "Group",
    "Rows",
    "Adverse decisions",
    "Ratio of favourable rates",
    "Errors",
    "False negatives",
    "False positives",
]


@dataclass(frozen=True, eq=False)
class RateCounts:
    """For each group, the rows that a rate counts and those that it is a share of."""

    events: np.ndarray
    totals: np.ndarray
    effects: np.ndarray | float = 1.0
    """The design effects."""

    def rate(self, group: int) -> Estimate:
        effect = np.broadcast_to(self.effects, self.totals.shape)[group]
        return proportion(self.events[group], self.totals[group], Z * np.sqrt(effect))

    def effective(self) -> np.ndarray:
        """The events and the totals of independent rows that would tell as much."""
        return np.rint(np.array([self.events, self.totals]) / self.effects).astype(int)

    def exact(self, group: int) -> Fraction:
        return Fraction(int(self.events[group]), int(self.totals[group]))


def rate_counts(grouping: Grouping, decisions: Decisions) -> dict[str, RateCounts]:
    """By the rate's name."""

    def counts(is_event: np.ndarray, is_eligible: np.ndarray) -> RateCounts:
        events, totals = grouping.counts(is_event & is_eligible), grouping.counts(is_eligible)
        if decisions.design.groups is None:
            return RateCounts(events, totals)
        codes = np.where(is_eligible, grouping.codes, -1)
        members = (codes == group for group in range(len(totals)))
        effects = [decisions.design[rows].effect(is_event[rows]) for rows in members]
        return RateCounts(events, totals, np.array(effects))

    is_negative = decisions.has_outcome & ~decisions.is_positive
    everyone = np.ones(len(decisions), bool)
    return {
        "adverse_rate": counts(decisions.is_adverse, everyone),
        "error_rate": counts(~decisions.is_right, decisions.has_outcome),
        "false_negative_rate": counts(~decisions.is_flagged, decisions.is_positive),
        "false_positive_rate": counts(decisions.is_flagged, is_negative),
    }


@dataclass(frozen=True, kw_only=True)
class GroupLine:
    group: str
    n_rows: int = saved_as("rows")
    is_small: bool = saved_as("small")
    adverse_rate: Estimate
    error_rate: Estimate
    false_negative_rate: Estimate
    false_positive_rate: Estimate
    favourable_ratio: Estimate | None
    """Its rate of favourable decisions over the reference group's. None for that group."""

    def cells(self) -> list[Cell]:
        ratio = self.favourable_ratio
        return [
            f"{self.group} (small)" if self.is_small else self.group,
            f"{self.n_rows:,}",
            estimate_cell(self.adverse_rate),
            "reference" if ratio is None else estimate_cell(ratio, ".2f"),
            estimate_cell(self.error_rate),
            estimate_cell(self.false_negative_rate),
            estimate_cell(self.false_positive_rate),
        ]


@dataclass(frozen=True)
class FeatureRates:
    feature: str
    reference: str
    groups: tuple[GroupLine, ...]

    def table(self, name: str) -> TableBlock:
        has_outcomes = not all(np.isnan(line.error_rate.value) for line in self.groups)
        shown = slice(None if has_outcomes else _HEADER.index("Errors"))
        lines = [line.cells()[shown] for line in self.groups]
        return TableBlock(_HEADER[shown], lines, f"By {name}, with 95% intervals")


@dataclass(frozen=True)
class GroupRates(GroupCheck):
    name = "group_rates"
    version = 2
    needs_model = False

    features: tuple[FeatureRates, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(
            tuple(feature_rates(grouping, context.decisions) for grouping in context.groupings)
        )

    def findings(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        return super().findings(keeps_wording=keeps_wording) or {("groups",): []}

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if not self.features:
            return ["Left out: no groups were given."]
        return [feature.table(labels(feature.feature)) for feature in self.features]


def with_value(estimate: Estimate, value: float) -> Estimate:
    """An interval from effective counts, which are rounded, around the real figure."""
    return Estimate(value, min(estimate.low, value), max(estimate.high, value))


def feature_rates(grouping: Grouping, decisions: Decisions) -> FeatureRates:
    counts = rate_counts(grouping, decisions)
    adverse = counts["adverse_rate"]
    favourable = RateCounts(adverse.totals - adverse.events, adverse.totals, adverse.effects)
    hits, totals = favourable.effective().tolist()
    sizes = adverse.totals.tolist()
    groups = range(len(sizes))
    # The reference is the best treated group, and a small one only if all are small.
    candidates = [group for group in groups if sizes[group] >= SMALL_GROUP] or groups
    rates = {group: favourable.rate(group) for group in candidates}
    reference = max(candidates, key=lambda group: rates[group].value)
    n_contenders = sum(rate.high >= rates[reference].low for rate in rates.values())

    def ratio_to_reference(group: int) -> Estimate | None:
        if group == reference:
            return None
        own = hits[group], totals[group]
        ratio = risk_ratio(*own, hits[reference], totals[reference], best_of=n_contenders)
        best = favourable.exact(reference)
        return with_value(ratio, float(favourable.exact(group) / best)) if best else ratio

    lines = tuple(
        GroupLine(
            group=grouping.group_names[group],
            n_rows=sizes[group],
            is_small=sizes[group] < SMALL_GROUP,
            favourable_ratio=ratio_to_reference(group),
            **{name: of_rate.rate(group) for name, of_rate in counts.items()},
        )
        for group in groups
    )
    return FeatureRates(grouping.name, grouping.group_names[reference], lines)
