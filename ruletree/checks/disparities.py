"""How far the groups' rates differ, and whether chance could explain that."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved, saved_as
from ruletree._base.wording import join_words
from ruletree.checks.base import GroupCheck
from ruletree.checks.context import AuditContext
from ruletree.checks.group_rates import SMALL_GROUP, RateCounts, rate_counts
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.equal_rates import equal_rates_p_value
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, Cell, TableBlock

LEVEL = 0.01
_SUGGESTIVE_LEVEL = 0.05
_MIN_RATIO = Fraction(4, 5)
_MIN_ERROR_DIFFERENCE = Fraction(1, 10)
_RATE_NAMES = {
    "adverse_rate": "adverse decisions",
    "false_negative_rate": "false negatives",
    "false_positive_rate": "false positives",
}
_GLOSSES = {"false_negative_rate": " (missed cases)", "false_positive_rate": " (false alarms)"}


@dataclass(frozen=True, kw_only=True)
class Disparity(CodedWarning):
    """The two groups that differ most clearly in one rate, and a test of all the groups."""

    code = "disparity"
    lowest: int
    """The position of the group with the lower rate."""
    highest: int
    difference: float
    p_value: float
    is_large: bool = not_saved()
    grouping: Grouping = not_saved()
    rate: str = not_saved()
    counts: RateCounts = not_saved()

    @staticmethod
    def of(grouping: Grouping, rate: str, counts: RateCounts) -> "Disparity | None":
        """None unless two groups have rows that the rate counts."""
        groups = np.flatnonzero(counts.totals).tolist()
        if len(groups) < 2:
            return None
        lowest, highest = _clearest_pair(rate, counts, groups)
        return Disparity(
            lowest=lowest,
            highest=highest,
            difference=float(counts.exact(highest) - counts.exact(lowest)),
            p_value=equal_rates_p_value(*counts.effective()[:, groups]),
            is_large=_is_large(rate, counts.exact(lowest), counts.exact(highest)),
            grouping=grouping,
            rate=rate,
            counts=counts,
        )

    @property
    def is_alarming(self) -> bool:
        return self.is_large and self.p_value < LEVEL

    @property
    def is_suggestive(self) -> bool:
        """Large, and short of a warning only for want of rows."""
        return self.is_large and LEVEL <= self.p_value < _SUGGESTIVE_LEVEL

    def text(self, labels: ColumnLabels) -> str:
        opening = "Disparity between" if self.is_alarming else "Between"
        n_groups = np.count_nonzero(self.counts.totals)
        over_all = f", over all {n_groups} groups" if n_groups > 2 else ""
        higher = [self._group_text(group) for group in self._higher_still()]
        return (
            f"{opening} groups of “{self.grouping.title(labels)}”: the rate of "
            f"{_RATE_NAMES[self.rate]}{_GLOSSES.get(self.rate, '')} is "
            f"{self._group_text(self.highest)} and "
            f"{self._group_text(self.lowest)}, a difference of {self._difference_text}. "
            f"{self._verdict} ({self._p_text}{over_all})."
            + (f" It is higher still at {join_words(higher, 'and')}." if higher else "")
        )

    def _higher_still(self) -> list[int]:
        """The group with the highest rate, and likewise of those that are not small."""
        counts = self.counts
        groups = np.flatnonzero(counts.totals).tolist()
        higher = [group for group in groups if counts.exact(group) > counts.exact(self.highest)]
        large = [group for group in higher if counts.totals[group] >= SMALL_GROUP]
        return [*dict.fromkeys(max(own, key=counts.exact) for own in (higher, large) if own)]

    def cells(self) -> list[Cell]:
        return [
            _RATE_NAMES[self.rate].capitalize(),
            self._group_text(self.highest),
            self._group_text(self.lowest),
            self._verdict,
            self._difference_text,
            self._p_text,
        ]

    def _group_text(self, group: int) -> str:
        only = "only " if self.counts.totals[group] < SMALL_GROUP else ""
        return (
            f"{self.counts.rate(group).value:.1%} for “{self.grouping.group_names[group]}” "
            f"({self.counts.events[group]:,} of {only}{self.counts.totals[group]:,})"
        )

    @property
    def _difference_text(self) -> str:
        return f"{self.difference * 100:.1f} points"

    @property
    def _verdict(self) -> str:
        if self.p_value < LEVEL:
            return "Chance is an unlikely explanation"
        if self.p_value < _SUGGESTIVE_LEVEL:
            return "That may be chance, but deserves a closer look"
        return "Chance could explain it"

    @property
    def _p_text(self) -> str:
        return "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"


@dataclass(frozen=True, kw_only=True)
class FeatureDisparities:
    feature: str = not_saved()
    disparities: Mapping[str, Disparity]
    """By the rate's name."""
    alarming: Mapping[str, Disparity] = saved_as("gaps")
    """Those of them that raise a warning."""


@dataclass(frozen=True)
class Disparities(GroupCheck):
    name = "disparities"
    version = 3
    needs_model = False

    features: tuple[FeatureDisparities, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        features = []
        for grouping in context.groupings:
            counts = rate_counts(grouping, context.decisions)
            found = {rate: Disparity.of(grouping, rate, counts[rate]) for rate in _RATE_NAMES}
            by_rate = {rate: disparity for rate, disparity in found.items() if disparity}
            alarming = {rate: each for rate, each in by_rate.items() if each.is_alarming}
            features.append(
                FeatureDisparities(feature=grouping.name, disparities=by_rate, alarming=alarming)
            )
        return cls(tuple(features))

    def warnings(self) -> list[CodedWarning]:
        return [disparity for feature in self.features for disparity in feature.alarming.values()]

    def cautions(self, labels: ColumnLabels) -> list[str]:
        every = (own for feature in self.features for own in feature.disparities.values())
        return [disparity.text(labels) for disparity in every if disparity.is_suggestive]

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        """Short of those: that of decisions always, and one of errors if it is unlikely."""
        return [
            disparity.text(labels)
            for feature in self.features
            for rate, disparity in feature.disparities.items()
            if not (disparity.is_alarming or disparity.is_suggestive)
            and (rate == "adverse_rate" or disparity.p_value < _SUGGESTIVE_LEVEL)
        ]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        header = ["Rate of", "Higher", "Lower", "Over all the groups", "Difference", "Exact test"]
        return [
            TableBlock(
                header,
                [disparity.cells() for disparity in feature.disparities.values()],
                f"The clearest disparities by {labels(feature.feature)}",
                n_prose_columns=4,
            )
            for feature in self.features
            if feature.disparities
        ]


def _clearest_pair(rate: str, counts: RateCounts, groups: list[int]) -> tuple[int, int]:
    """The lower and the higher group whose intervals are furthest apart.

    Going by the rates alone, a group of one row would often be named. Among pairs whose intervals
    do not overlap, a large disparity goes before a small one between two big groups.
    """
    rates = {group: counts.rate(group) for group in groups}

    def clarity(pair: tuple[int, int]) -> tuple[bool, bool, float]:
        lower, higher = (rates[group] for group in pair)
        separation = higher.low - lower.high
        is_large_and_clear = separation > 0 and _is_large(rate, *map(counts.exact, pair))
        return higher.value >= lower.value, is_large_and_clear, separation

    return max(((lower, higher) for lower, higher in permutations(rates, 2)), key=clarity)


def _is_large(rate: str, lower: Fraction, higher: Fraction) -> bool:
    """In fractions, since as floats 32% is under four fifths of 40%."""
    if rate != "adverse_rate":
        return higher - lower >= _MIN_ERROR_DIFFERENCE
    # The four-fifths rule, on the adverse and on the favourable rates.
    return lower < _MIN_RATIO * higher or 1 - higher < _MIN_RATIO * (1 - lower)
