"""Decision curve analysis (Vickers and Elkin, 2006): what acting on the model is worth."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from ruletree._base.colours import LINE, PALETTE
from ruletree._base.intervals import Estimate, bounded_mean
from ruletree.checks.base import Check
from ruletree.checks.calibration import Calibration
from ruletree.checks.context import AuditContext, Decisions
from ruletree.decisions.settings import AuditSettings
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, Pictures, TableBlock
from ruletree.plots.charts import LineChart, Series, Stroke, chart_svg

_THRESHOLDS = (np.arange(1, 20) / 20).tolist()
_TABULATED = (0.1, 0.2, 0.3, 0.4, 0.5)


@dataclass(frozen=True)
class BenefitAtThreshold:
    """The net benefit of three ways to choose the rows that are acted on."""

    threshold: float
    """The risk at which acting is worth it."""
    decisions: Estimate
    probabilities: Estimate
    flag_all: float

    @staticmethod
    def of(threshold: float, decisions: Decisions) -> "BenefitAtThreshold":
        cost = threshold / (1 - threshold)
        worth = np.where(decisions.is_positive, 1, -cost)

        def benefit(is_acted_on: np.ndarray) -> Estimate:
            return bounded_mean(np.where(is_acted_on, worth, 0), -cost, 1, decisions.design)

        by_decisions = benefit(decisions.is_flagged)
        by_probabilities = Estimate()
        if decisions.risks is not None:
            by_probabilities = benefit(decisions.risks >= threshold)
        return BenefitAtThreshold(threshold, by_decisions, by_probabilities, float(worth.mean()))


@dataclass(frozen=True)
class NetBenefit(Check):
    name = "net_benefit"
    version = 2
    section = Calibration.section
    needs_model = False
    needs_outcomes = True
    json_path = ("performance",)

    net_benefit: tuple[BenefitAtThreshold, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(
            tuple(
                BenefitAtThreshold.of(risk, context.decisions.with_outcomes) for risk in _THRESHOLDS
            )
        )

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        header = [
            "Risk at which acting is worth it",
            "By decisions",
            "By probabilities",
            "Acting on all",
        ]
        lines = [
            [
                f"{line.threshold:.0%}",
                f"{line.decisions:z.3f}",
                f"{line.probabilities:z.3f}",
                f"{line.flag_all:z.3f}",
            ]
            for line in self.net_benefit
            if line.threshold in _TABULATED
        ]
        caption = "Net benefit: true positives for each row, less the false ones at their cost"
        blocks: list[Block] = [
            Pictures([chart_svg(self._chart())], "Decision curve, with 95% intervals."),
            TableBlock(header, lines, caption),
        ]
        if settings.prevalence is not None:
            blocks.append(
                "Calibration and net benefit are those of the audited rows as they are. They are "
                f"not corrected to a prevalence of {settings.prevalence * 100:.3g}%."
            )
        return blocks

    def _chart(self) -> LineChart:
        lines = self.net_benefit
        thresholds = [line.threshold for line in lines]
        curves: list[tuple[str, str, Stroke]]
        curves = [("probabilities", PALETTE[5], "-"), ("decisions", PALETTE[6], "-.")]
        series = []
        for name, colour, stroke in curves:
            value, low, high = np.array([astuple(getattr(line, name)) for line in lines]).T
            if not np.isnan(value).all():
                label = f"the model's {name}"
                series.append(
                    Series(label, thresholds, value, colour, stroke, interval=(low, high))
                )
        series += [
            Series("act on all", thresholds, [line.flag_all for line in lines], LINE, "--"),
            Series("act on none", thresholds, np.zeros(len(lines)), LINE, ":"),
        ]
        top = 1.35 * max(lines[0].flag_all, lines[0].decisions.value, 0.02)
        return LineChart(
            series=series,
            x_label="risk at which acting is worth it",
            y_label="net benefit",
            y_limits=(-top / 4, top),
        )
