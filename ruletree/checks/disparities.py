"""Each group's rates of adverse decisions and of errors, and the disparities between groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, permutations
from typing import Self

import numpy as np
from scipy.special import gammaln
from scipy.stats import fisher_exact

from ruletree._base.findings import Json, not_saved, saved_as
from ruletree._base.intervals import Estimate, Z, proportion, risk_ratio
from ruletree._base.limits import MAX_GROUPS
from ruletree._base.wording import join_words
from ruletree.checks.audit_context import AuditContext, GroupCheck
from ruletree.checks.base import Alert, Check, JsonPath
from ruletree.checks.blocks import estimate_cell
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.pages.page import Block, Cell, TableBlock

SMALL_GROUP = 30
LEVEL = 0.01
_SUGGESTIVE_LEVEL = 0.05
_MIN_RATIO = Fraction(4, 5)
_MIN_ERROR_DIFFERENCE = Fraction(1, 10)
_MAX_LISTED_GROUPS = 30
_RATE_NAMES = {
    "adverse_rate": "adverse decisions",
    "false_negative_rate": "false negatives",
    "false_positive_rate": "false positives",
}
_GLOSSES = {"false_negative_rate": " (missed cases)", "false_positive_rate": " (false alarms)"}
_N_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class RateCounts:
    """The numerator (`events`) and denominator (`totals`) of one rate, for each group."""

    events: np.ndarray
    totals: np.ndarray
    effects: np.ndarray | float = 1.0
    """Each group's design effect: the factor by which repeated ids inflate the variance."""
    weighted_overall: float | None = None

    @property
    def overall(self) -> float:
        """The rate in all groups together."""
        if self.weighted_overall is not None:
            return self.weighted_overall
        return self.events.sum() / self.totals.sum() if self.totals.any() else np.nan

    def rate(self, group: int) -> Estimate:
        effect = np.broadcast_to(self.effects, self.totals.shape)[group]
        return proportion(self.events[group], self.totals[group], Z * np.sqrt(effect))

    def effective(self) -> np.ndarray:
        """Return the effective counts: events and totals divided by the design effect, rounded."""
        return np.rint(np.array([self.events, self.totals]) / self.effects).astype(int)

    def exact(self, group: int) -> Fraction:
        return Fraction(self.events[group].item()) / int(self.totals[group])


def rate_counts(
    grouping: Grouping, decisions: ClassMeasurement, adverse: int
) -> dict[str, RateCounts]:
    """Count each group's adverse decisions and each kind of error, by the name of the rate."""

    def counts(is_event: np.ndarray, among: np.ndarray) -> RateCounts:
        events, totals = grouping.counts(is_event & among), grouping.counts(among)
        if (design := decisions.design).groups is None and design.weights is None:
            return RateCounts(events, totals)
        members = [(design[at], is_event[at]) for _, at in grouping.members(among)]
        events = np.array([own.total(flags) for own, flags in members])
        effects = np.array([own.effect(flags) for own, flags in members])
        return RateCounts(events, totals, effects, decisions.rate(is_event, among).value)

    is_negative = decisions.has_outcome & ~decisions.is_positive
    return {
        "adverse_rate": counts(decisions.predicted == adverse, np.ones(len(decisions), bool)),
        "error_rate": counts(~decisions.is_right, decisions.has_outcome),
        "false_negative_rate": counts(~decisions.is_flagged, decisions.is_positive),
        "false_positive_rate": counts(decisions.is_flagged, is_negative),
    }


@dataclass(frozen=True, kw_only=True)
class GroupLine:
    """One group's size and rates."""

    group: str
    n_rows: int = saved_as("rows")
    is_small: bool = saved_as("small")
    adverse_rate: Estimate
    error_rate: Estimate
    false_negative_rate: Estimate
    false_positive_rate: Estimate
    favourable_ratio: Estimate | None
    """The group's rate of favourable decisions over the reference's. None for the reference."""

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
    """The rates of each group of one feature. The `reference` is the best treated group."""

    feature: str
    reference: str
    groups: tuple[GroupLine, ...]

    @staticmethod
    def of(grouping: Grouping, counts: Mapping[str, RateCounts]) -> "FeatureRates":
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
            return ratio.with_value(float(favourable.exact(group) / best)) if best else ratio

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

    def table(self, name: str) -> TableBlock:
        header = ["Group", "Rows", "Adverse decisions", "Ratio of favourable rates"]
        if not all(np.isnan(line.error_rate.value) for line in self.groups):
            header += ["Errors", "False negatives", "False positives"]
        lines = [line.cells()[: len(header)] for line in self.groups]
        return TableBlock(header, lines, f"By {name}, with 95% intervals")


class GroupRates(GroupCheck[FeatureRates]):
    """Each group's rates of adverse decisions and of errors."""

    name = "group_rates"
    version = 2
    needs_model = False

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> FeatureRates:
        return FeatureRates.of(grouping, _audited_counts(grouping, context))

    def entries(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        return super().entries(keeps_wording=keeps_wording) or {("groups",): []}

    def blocks(self, context: AuditContext) -> list[Block]:
        if not self.features:
            return ["Left out: no groups were given."]
        return [rates.table(context.labels(rates.feature)) for rates in self.features]


@dataclass(frozen=True, kw_only=True)
class Disparity:
    """The two groups that differ most clearly in one rate, and a test of all the groups."""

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
        """Find the clearest disparity. None unless two or more groups have a nonzero total."""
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
        """Whether the disparity is large, and significant at the 5% level but not at 1%."""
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
        """Of groups with a higher rate than `highest`, return the top and the top non-small one."""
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
        events = self.counts.events[group]
        part = "by weight," if isinstance(events, float) else f"{events:,}"
        return (
            f"{self.counts.rate(group).value:.1%} for “{self.grouping.group_names[group]}” "
            f"({part} of {only}{self.counts.totals[group]:,})"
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


@dataclass(frozen=True)
class FeatureDisparities:
    """One feature's clearest disparity in each rate, and the subset that raises a warning."""

    disparities: Mapping[str, Disparity]
    alarming: Mapping[str, Disparity] = saved_as("gaps")


class Disparities(GroupCheck[FeatureDisparities]):
    """How far the groups' rates differ, and whether chance could explain that."""

    name = "disparities"
    version = 3
    needs_model = False

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> FeatureDisparities:
        counts = _audited_counts(grouping, context)
        found = filter(None, (Disparity.of(grouping, rate, counts[rate]) for rate in _RATE_NAMES))
        by_rate = {disparity.rate: disparity for disparity in found}
        alarming = {rate: one for rate, one in by_rate.items() if one.is_alarming}
        return FeatureDisparities(by_rate, alarming)

    @property
    def _all(self) -> list[Disparity]:
        return [one for feature in self.features for one in feature.disparities.values()]

    def warnings(self, context: AuditContext) -> list[Alert]:
        return [
            Alert("disparity", one.text(context.labels)) for one in self._all if one.is_alarming
        ]

    def cautions(self, context: AuditContext) -> list[str]:
        return [one.text(context.labels) for one in self._all if one.is_suggestive]

    def summary(self, context: AuditContext) -> list[str]:
        """Describe unflagged disparities: all in adverse decisions, and in errors if p < 0.05."""
        return [
            one.text(context.labels)
            for one in self._all
            if not (one.is_alarming or one.is_suggestive)
            and (one.rate == "adverse_rate" or one.p_value < _SUGGESTIVE_LEVEL)
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        header = ["Rate of", "Higher", "Lower", "Over all the groups", "Difference", "Exact test"]
        return [
            TableBlock(
                header,
                [disparity.cells() for disparity in feature.disparities.values()],
                f"The clearest disparities by {context.labels(name)}",
                n_prose_columns=4,
            )
            for name, feature in self.by_feature(context)
            if feature.disparities
        ]


@dataclass(frozen=True)
class Combination:
    """The rates in the intersections of two features' groups, unless there are too many."""

    features: tuple[str, ...]
    rates: FeatureRates | None = None
    disparity: Disparity | None = None
    """The clearest disparity in adverse decisions."""


@dataclass(frozen=True)
class GroupCombinations(Check[AuditContext]):
    """Rates in intersectional groups, which can show a disparity that no single feature does."""

    name = "group_combinations"
    version = 2
    section = GroupCheck.section
    json_path = ()
    needs_model = False

    group_combinations: tuple[Combination, ...]

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return len(context.groupings) > 1

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        def examine(both: Grouping) -> Combination:
            if len(both.group_names) > MAX_GROUPS:
                return Combination(both.crossed)
            counts = _audited_counts(both, context)
            disparity = Disparity.of(both, "adverse_rate", counts["adverse_rate"])
            return Combination(both.crossed, FeatureRates.of(both, counts), disparity)

        pairs = combinations(context.groupings, 2)
        return cls(tuple(examine(first.crossed_with(second)) for first, second in pairs))

    def warnings(self, context: AuditContext) -> list[Alert]:
        """Warn of a disparity that neither feature has raised by itself."""
        singles = Disparities.of(context).by_feature(context)
        warned = {name for name, feature in singles if "adverse_rate" in feature.alarming}
        return [
            Alert("disparity", one.disparity.text(context.labels))
            for one in self.group_combinations
            if one.disparity and one.disparity.is_alarming and warned.isdisjoint(one.features)
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        labels = context.labels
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


def _audited_counts(grouping: Grouping, context: AuditContext) -> dict[str, RateCounts]:
    return rate_counts(grouping, context.decisions, context.model.policy.adverse)


def _clearest_pair(rate: str, counts: RateCounts, groups: list[int]) -> tuple[int, int]:
    """Find the lower and the higher group whose intervals are furthest apart.

    Going by the rates alone, a group of one row would often be named. Among pairs whose intervals
    do not overlap, a large disparity goes before a small one between two big groups. A pair with a
    small group must also differ by its own test, or it would borrow the p-value of the others.
    """
    rates = {group: counts.rate(group) for group in groups}

    def clarity(pair: tuple[int, int]) -> tuple[bool, bool, bool, float]:
        lower, higher = (rates[group] for group in pair)
        separation = higher.low - lower.high
        is_clear = separation > 0 and (
            counts.totals[list(pair)].min() >= SMALL_GROUP
            or equal_rates_p_value(*counts.effective()[:, list(pair)]) < LEVEL
        )
        is_large_and_clear = is_clear and _is_large(rate, *map(counts.exact, pair))
        return higher.value >= lower.value, is_large_and_clear, is_clear, separation

    return max(((lower, higher) for lower, higher in permutations(rates, 2)), key=clarity)


def _is_large(rate: str, lower: Fraction, higher: Fraction) -> bool:
    """Say whether two rates differ enough to matter. Fractions avoid rounding at the boundary."""
    if rate != "adverse_rate":
        return higher - lower >= _MIN_ERROR_DIFFERENCE
    # The four-fifths rule, on the adverse and on the favourable rates.
    return lower < _MIN_RATIO * higher or 1 - higher < _MIN_RATIO * (1 - lower)


def equal_rates_p_value(events: np.ndarray, totals: np.ndarray) -> float:
    """Return the p-value for the hypothesis that all groups have the same event rate.

    For two groups this is Fisher's exact test. For more it is Freeman and Halton's extension,
    estimated from seeded draws. The table itself counts as one of them, which keeps the level.
    """
    if len(totals) == 2:
        return float(fisher_exact([events, totals - events]).pvalue)
    observed = _log_arrangements(events, totals).sum()
    drawn = _drawn_log_arrangements(int(events.sum()), tuple(totals.tolist()))
    as_unlikely = np.count_nonzero(drawn <= observed + 1e-7)
    return float((as_unlikely + 1) / (_N_DRAWS + 1))


@lru_cache(maxsize=64)  # A simulation tests many tables with the same margins.
def _drawn_log_arrangements(n_events: int, sizes: tuple[int, ...]) -> np.ndarray:
    totals = np.array(sizes)
    return _log_arrangements(_random_tables(n_events, totals), totals).sum(axis=1)


def _log_arrangements(events: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the logarithm of `totals` choose `events`, less a term that all tables share."""
    return -gammaln(events + 1) - gammaln(totals - events + 1)


def _random_tables(n_events: int, totals: np.ndarray) -> np.ndarray:
    """Draw random event counts per group, given the group sizes and the total number of events."""
    random = np.random.RandomState(0)  # Its stream never changes, so old audits can be verified.
    tables = np.empty((_N_DRAWS, len(totals)), np.int64)
    events_left = np.full(_N_DRAWS, n_events)
    rows_left = int(totals.sum())
    for group, size in enumerate(totals.tolist()):
        tables[:, group] = random.hypergeometric(events_left, rows_left - events_left, size)
        events_left -= tables[:, group]
        rows_left -= size
    return tables
