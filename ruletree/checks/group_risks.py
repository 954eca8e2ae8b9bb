"""Predicted probabilities by group: calibration, AUC, and the effect of other cut-offs."""

from dataclasses import dataclass, replace

import numpy as np

from ruletree._base.colours import LINE, PALETTE
from ruletree._base.findings import saved_as
from ruletree._base.intervals import Estimate
from ruletree.checks.audit_context import AuditContext, GroupCheck
from ruletree.checks.base import Alert
from ruletree.checks.blocks import estimate_cell
from ruletree.checks.disparities import SMALL_GROUP, rate_counts
from ruletree.checks.risks import MisstatedRisk
from ruletree.measures.groupings import Grouping
from ruletree.outcomes.classes.calibration import calibration_slope
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.pages.page import Block, Cell, Pictures, TableBlock
from ruletree.plots.charts import LineChart, Series, Stroke, chart_svg

_CUT_OFFS = [0.01, 0.02, *(np.arange(1, 20) / 20).tolist()]
_TABULATED = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
_NOT_FLAGGED = -2  # Neither a class nor a missing outcome.


@dataclass(frozen=True, kw_only=True)
class GroupRisk:
    """One group's event rate, mean predicted probability, AUC and calibration slope."""

    group: str
    n_rows: int = saved_as("rows")
    n_events: int = saved_as("events")
    event_rate: Estimate
    mean_probability: float
    auc: Estimate
    calibration_slope: Estimate

    @staticmethod
    def of(group: str, rows: ClassMeasurement) -> "GroupRisk":
        mean_probability, slope = np.nan, Estimate()
        if rows.risks is not None and len(rows):
            mean_probability = rows.design.mean(rows.risks)
            slope = calibration_slope(rows.is_positive, rows.risks, rows.design)
        return GroupRisk(
            group=group,
            n_rows=len(rows),
            n_events=int(rows.is_positive.sum()),
            event_rate=rows.rate(rows.is_positive),
            mean_probability=mean_probability,
            auc=rows.class_auc(rows.positive),
            calibration_slope=slope,
        )

    def cells(self) -> list[Cell]:
        return [
            self.group,
            f"{self.n_events:,} of {self.n_rows:,}",
            estimate_cell(self.event_rate),
            f"{Estimate(self.mean_probability):.1%}",
            estimate_cell(self.auc, ".3f"),
            estimate_cell(self.calibration_slope, ".2f"),
        ]


@dataclass(frozen=True)
class MisstatedGroupRisk:
    """A group whose risks are too high or too low, although those of all rows are not."""

    group: str
    risk: MisstatedRisk


@dataclass(frozen=True)
class FeatureRisks:
    """The calibration and AUC in each group of one sensitive feature."""

    risks: tuple[GroupRisk, ...]
    misstated_risks: tuple[MisstatedGroupRisk, ...]


class GroupRisks(GroupCheck[FeatureRisks]):
    """Each group's event rate, AUC and calibration, with a warning for a miscalibrated group."""

    name = "group_risks"
    version = 2
    needs_model = False
    needs_outcomes = True

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> FeatureRisks:
        decisions = context.decisions
        groups = [(name, decisions[at]) for name, at in grouping.members(decisions.has_outcome)]
        n_tests = sum(len(each.group_names) for each in context.groupings)
        is_right_overall = MisstatedRisk.found_in(decisions.known) is None  # Else warned of once.
        misstated = tuple(
            MisstatedGroupRisk(name, risk)
            for name, rows in groups
            if is_right_overall and (risk := MisstatedRisk.found_in(rows, n_tests))
        )
        return FeatureRisks(tuple(GroupRisk.of(name, rows) for name, rows in groups), misstated)

    def warnings(self, context: AuditContext) -> list[Alert]:
        labels = context.labels
        return [
            one.risk.alert(labels, f"In the group “{one.group}” of “{labels(name)}”: ")
            for name, feature in self.by_feature(context)
            for one in feature.misstated_risks
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        events = f"With the outcome {context.positive_text}"
        header = ["Group", events, "Rate", "Mean probability", "AUC", "Calibration slope"]
        return [
            TableBlock(
                header,
                [line.cells() for line in feature.risks],
                f"Risks by {context.labels(name)}. Where they fit, the mean probability is the "
                "rate, and the slope is 1",
            )
            for name, feature in self.by_feature(context)
        ]


@dataclass(frozen=True, kw_only=True)
class AtCutOff:
    """The decision and error rates if rows with probability ≥ `cut_off` were called positive."""

    cut_off: float
    adverse_rate: float
    favourable_ratio: float
    """The lowest group's rate of favourable decisions over the highest's, without small groups."""
    false_negative_rate: float
    false_positive_rate: float

    @staticmethod
    def of(cut_off: float, grouping: Grouping, context: AuditContext) -> "AtCutOff":
        decisions, policy = context.decisions, context.model.policy
        assert decisions.risks is not None
        otherwise = _NOT_FLAGGED if policy.adverse == policy.positive else policy.adverse
        decided = np.where(decisions.risks >= cut_off, policy.positive, otherwise)
        counts = rate_counts(grouping, replace(decisions, predicted=decided), policy.adverse)
        adverse = counts["adverse_rate"]
        large = np.flatnonzero(adverse.totals >= SMALL_GROUP).tolist()
        favourable = [1 - adverse.exact(at) for at in large]
        ratio = float(min(favourable) / max(favourable)) if any(favourable) else np.nan
        overall = {name: own.overall for name, own in counts.items() if name != "error_rate"}
        return AtCutOff(cut_off=cut_off, favourable_ratio=ratio, **overall)

    def cells(self) -> list[str]:
        rates = self.adverse_rate, self.false_negative_rate, self.false_positive_rate
        ratio = f"{Estimate(self.favourable_ratio):.2f}"
        return [f"{self.cut_off:g}", ratio, *(f"{Estimate(rate):.1%}" for rate in rates)]


class CutOffCurve(GroupCheck[tuple[AtCutOff, ...]]):
    """How the groups' ratio of favourable rates, and the errors, move with the cut-off."""

    name = "cut_off_curve"
    key = "cut_offs"
    section = "Groups at other cut-offs"
    is_record = True
    needs_model = False

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> tuple[AtCutOff, ...]:
        settings = context.settings
        # Among more classes, a cut-off on one of them tells nothing of another.
        is_telling = settings.adverse == settings.pos_label or len(settings.classes) == 2
        n_large = np.count_nonzero(np.bincount(grouping.codes) >= SMALL_GROUP)
        if context.decisions.risks is None or not is_telling or n_large < 2:
            return ()
        cut_offs = sorted({*_CUT_OFFS, settings.threshold or 0.5})
        return tuple(AtCutOff.of(cut_off, grouping, context) for cut_off in cut_offs)

    def blocks(self, context: AuditContext) -> list[Block]:
        header = ["Cut-off", "Ratio", "Adverse decisions"]
        curves: dict[str, tuple[str, str, Stroke]] = {
            "favourable_ratio": ("ratio of favourable rates", PALETTE[5], "-"),
            "adverse_rate": ("adverse decisions", "black", ":"),
        }
        if context.decisions.has_outcome.any():
            header += ["False negatives", "False positives"]
            curves["false_negative_rate"] = "false negatives", PALETTE[6], "--"
            curves["false_positive_rate"] = "false positives", PALETTE[2], "-."
        own = context.settings.threshold
        blocks: list[Block] = []
        for feature, lines in self.by_feature(context):
            if not lines:
                continue
            name, cut_offs = context.labels(feature), [line.cut_off for line in lines]
            series = [
                Series(label, cut_offs, [getattr(line, key) for line in lines], colour, stroke)
                for key, (label, colour, stroke) in curves.items()
            ]
            chart = LineChart(
                series=[*series, Series("four fifths", [0, 1], [0.8, 0.8], LINE)],
                x_label="cut-off",
                y_label="share, or ratio",
                y_limits=(0, 1.04),
                mark=None if own is None else ("the audit's cut-off", own),
            )
            cells = [at.cells()[: len(header)] for at in lines if at.cut_off in (*_TABULATED, own)]
            caption = (
                f"If {context.positive_text} were decided from another probability on. The ratio "
                f"is of the worst treated group of {name} to the best, without small ones"
            )
            blocks += [
                Pictures([chart_svg(chart)], f"By {name}."),
                TableBlock(header, cells, caption),
            ]
        return blocks
