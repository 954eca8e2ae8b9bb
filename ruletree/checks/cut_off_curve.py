"""How the groups' ratio of favourable rates, and the errors, move with the cut-off."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ruletree._base.colours import LINE, PALETTE
from ruletree._base.findings import not_saved
from ruletree._base.intervals import Estimate
from ruletree.checks.base import GroupCheck
from ruletree.checks.context import AuditContext, Decisions
from ruletree.checks.group_rates import SMALL_GROUP, RateCounts, rate_counts
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, Pictures, TableBlock
from ruletree.plots.charts import LineChart, Series, Stroke, chart_svg

_CUT_OFFS = [0.01, 0.02, *(np.arange(1, 20) / 20).tolist()]
_TABULATED = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
_NOT_FLAGGED = -2  # Neither a class nor a missing outcome.


@dataclass(frozen=True, kw_only=True)
class AtCutOff:
    cut_off: float
    adverse_rate: float
    favourable_ratio: float
    """The lowest group's rate of favourable decisions over the highest's."""
    false_negative_rate: float
    false_positive_rate: float

    @staticmethod
    def of(cut_off: float, grouping: Grouping, decisions: Decisions) -> "AtCutOff":
        assert decisions.risks is not None
        policy = decisions.policy
        otherwise = _NOT_FLAGGED if policy.adverse == policy.positive else policy.adverse
        decided = np.where(decisions.risks >= cut_off, policy.positive, otherwise)
        counts = rate_counts(grouping, replace(decisions, decided=decided))
        adverse = counts["adverse_rate"]
        large = np.flatnonzero(adverse.totals >= SMALL_GROUP).tolist()
        favourable = [1 - adverse.exact(at) for at in large]
        return AtCutOff(
            cut_off=cut_off,
            adverse_rate=_overall(adverse),
            favourable_ratio=float(min(favourable) / max(favourable))
            if any(favourable)
            else np.nan,
            false_negative_rate=_overall(counts["false_negative_rate"]),
            false_positive_rate=_overall(counts["false_positive_rate"]),
        )

    def cells(self) -> list[str]:
        rates = self.adverse_rate, self.false_negative_rate, self.false_positive_rate
        ratio = f"{Estimate(self.favourable_ratio):.2f}"
        return [f"{self.cut_off:g}", ratio, *(f"{Estimate(rate):.1%}" for rate in rates)]


def _overall(counts: RateCounts) -> float:
    return counts.events.sum() / counts.totals.sum() if counts.totals.any() else np.nan


@dataclass(frozen=True, kw_only=True)
class FeatureCurve:
    feature: str = not_saved()
    has_outcomes: bool = not_saved()
    cut_offs: tuple[AtCutOff, ...]
    """Empty without probabilities, or without two groups that are not small."""

    def chart(self, settings: AuditSettings) -> LineChart:
        curves: dict[str, tuple[str, str, Stroke]] = {
            "favourable_ratio": ("ratio of favourable rates", PALETTE[5], "-"),
            "adverse_rate": ("adverse decisions", "black", ":"),
        }
        if self.has_outcomes:
            curves["false_negative_rate"] = "false negatives", PALETTE[6], "--"
            curves["false_positive_rate"] = "false positives", PALETTE[2], "-."
        cut_offs = [line.cut_off for line in self.cut_offs]
        series = [
            Series(label, cut_offs, [getattr(line, name) for line in self.cut_offs], colour, stroke)
            for name, (label, colour, stroke) in curves.items()
        ]
        return LineChart(
            series=[*series, Series("four fifths", [0, 1], [0.8, 0.8], LINE)],
            x_label="cut-off",
            y_label="share, or ratio",
            y_limits=(0, 1.04),
            mark=None
            if settings.threshold is None
            else ("the audit's cut-off", settings.threshold),
        )


@dataclass(frozen=True)
class CutOffCurve(GroupCheck):
    section = "Groups at other cut-offs"
    is_record = True
    name = "cut_off_curve"
    needs_model = False

    features: tuple[FeatureCurve, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        decisions, settings = context.decisions, context.settings
        # Among more classes, a cut-off on one of them tells nothing of another.
        is_telling = settings.adverse == settings.pos_label or len(settings.classes) == 2
        cut_offs = sorted({*_CUT_OFFS, settings.threshold or 0.5})
        features = []
        for grouping in context.groupings:
            lines: tuple[AtCutOff, ...] = ()
            n_large = np.count_nonzero(np.bincount(grouping.codes) >= SMALL_GROUP)
            if decisions.risks is not None and is_telling and n_large > 1:
                lines = tuple(AtCutOff.of(cut_off, grouping, decisions) for cut_off in cut_offs)
            has_outcomes = bool(decisions.has_outcome.any())
            features.append(
                FeatureCurve(feature=grouping.name, has_outcomes=has_outcomes, cut_offs=lines)
            )
        return cls(tuple(features))

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        header = ["Cut-off", "Ratio", "Adverse decisions", "False negatives", "False positives"]
        blocks: list[Block] = []
        for curve in self.features:
            if not curve.cut_offs:
                continue
            name = labels(curve.feature)
            shown = slice(None if curve.has_outcomes else header.index("False negatives"))
            lines = [
                line.cells()[shown]
                for line in curve.cut_offs
                if line.cut_off in (*_TABULATED, settings.threshold)
            ]
            caption = (
                f"If {labels.outcome_text(settings.pos_label)} were decided from another "
                "probability on. "
                f"The ratio is of the worst treated group of {name} to the best, without small ones"
            )
            picture = chart_svg(curve.chart(settings))
            blocks += [
                Pictures([picture], f"By {name}."),
                TableBlock(header[shown], lines, caption),
            ]
        return blocks
