"""Checks of predicted probabilities: the risk table, calibration and net benefit."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from math import isfinite, isnan
from typing import ClassVar, Self

import numpy as np

from ruletree._base.colours import LINE, PALETTE
from ruletree._base.findings import Json, as_json, not_saved, saved_as, saved_if_present
from ruletree._base.intervals import Estimate, bounded_mean, observed_over_expected, read_estimate
from ruletree._base.wording import Label, plural
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Alert, Check, JsonPath
from ruletree.checks.blocks import estimate_cell
from ruletree.checks.context import CheckContext
from ruletree.measures.risk_table import places_of, tabulate_risks
from ruletree.model.core.labels import ColumnLabels
from ruletree.outcomes.classes.calibration import CalibrationFigures
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.outcomes.classes.outcome import Classes
from ruletree.pages.page import MAX_LISTED_RULES, Block, Cell, Page, Pictures, TableBlock
from ruletree.plots.charts import LineChart, Series, Stroke, chart_svg

_LEVEL = 0.01
_LARGE_ODDS_RATIO = 1.25
_USUAL_SLOPES = (0.8, 1.25)
_LINE_HEADINGS = {"rule": "Rule", "total": "Total", "band": "Band"}
_CUMULATIVE = {
    "flagged": "Flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
}
_THRESHOLDS = (np.arange(1, 20) / 20).tolist()
_TABULATED = (0.1, 0.2, 0.3, 0.4, 0.5)


@dataclass(frozen=True)
class RiskTable(Check[CheckContext]):
    """The observed event rates, from the model's highest risk down."""

    name = "risk_table"
    suits = Classes

    event: Label
    prevalence: float | None
    lines: list[Json]
    """The lines of the table that `risk_table` gives."""

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return context.event is not None and context.measurement.risks is not None

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        places = None  # The folds' models have no rules or totals in common.
        if context.cross_validation is None:
            card, rows = context.card, context.measured.rows
            places = context.answers.deciding_rules if card is None else places_of(card, rows)
        table = tabulate_risks(context.adapter, context.decisions, places)
        return cls(table.attrs["pos_label"], table.attrs["prevalence"], table.to_dict("records"))

    def write(self, page: Page, context: CheckContext) -> None:
        blocks: list[Block] = [
            f"An event is a row with the outcome {context.labels.outcome_text(self.event)}. The "
            f"lines count the {context.measured_on} rows, from the model's highest risk down. Lift "
            "is a line's event rate over that of all rows. The last five columns are for flagging "
            "a line and all above it: PPV is the share of events among the flagged rows, and NPV "
            "the share without among the others.",
            risk_lines_table(self.lines),
            f"The Gini coefficient is {context.evaluation.estimate('gini').phrase('.3f')}, and KS "
            f"is {context.evaluation.estimate('ks').phrase('.3f')}.",
        ]
        if share := self.prevalence:
            blocks.append(f"Risks and rates are corrected to a prevalence of {share * 100:.3g}%.")
        if len(self.lines) > MAX_LISTED_RULES:
            blocks.append(f"Only the first {MAX_LISTED_RULES} lines are here. The JSON has all.")
        page.add("Risk table", blocks, is_record=True)


def risk_lines_table(records: list[Json]) -> TableBlock:
    """Show the first lines of a risk table."""
    key = next(name for name in _LINE_HEADINGS if name in records[0])
    header = [_LINE_HEADINGS[key], "Model's risk", "Rows", "Events", "Event rate", "Lift"]
    lines: list[list[Cell]] = [
        [
            str(line[key]),
            f"{Estimate(line['risk']):.1%}",
            f"{line['rows']:,}",
            f"{line['events']:,}",
            estimate_cell(read_estimate(line, "event_rate")),
            f"{Estimate(line['lift']):.1f}",
            *(f"{Estimate(line[name]):.1%}" for name in _CUMULATIVE),
        ]
        for line in records[:MAX_LISTED_RULES]
    ]
    return TableBlock([*header, *_CUMULATIVE.values()], lines)


@dataclass(frozen=True, kw_only=True)
class MisstatedRisk:
    """Predicted risks that are too high or low on average, which a calibration slope misses."""

    label: Label = saved_as("class")
    expected: float
    observed: float
    ratio: Estimate

    @staticmethod
    def found_in(rows: ClassMeasurement, n_tests: int = 1) -> "MisstatedRisk | None":
        """Return a finding if observed and expected events differ much, at the 1% level.

        Size is judged by the odds, so that it does not depend on which class is the event.
        """
        if rows.risks is None or rows.pos_label is None or not (rows.has_risks and len(rows)):
            return None
        is_event, risks = rows.is_positive, rows.risks
        observed, expected = rows.design.mean(is_event), rows.design.mean(risks)
        lesser, greater = sorted([observed * (1 - expected), expected * (1 - observed)])
        if greater <= _LARGE_ODDS_RATIO * lesser:
            return None
        is_rarer, of_rarer = (is_event, risks) if expected <= 0.5 else (~is_event, 1 - risks)
        strict = observed_over_expected(is_rarer, of_rarer, rows.design, _LEVEL / n_tests)
        if strict.low <= 1 <= strict.high:
            return None
        ratio = observed_over_expected(is_event, risks, rows.design)
        return MisstatedRisk(
            label=rows.pos_label, expected=expected, observed=observed, ratio=ratio
        )

    def alert(self, labels: ColumnLabels, opening: str = "") -> Alert:
        return Alert(
            "misstated_risk",
            f"{opening}Its risks are too {'low' if self.observed > self.expected else 'high'}: it "
            f"expects the outcome {labels.outcome_text(self.label)} in {self.expected:.1%} of "
            f"these rows, and {self.observed:.1%} have it. Observed over expected is "
            f"{self.ratio:.2f}.",
        )


@dataclass(frozen=True, kw_only=True)
class Calibration(Check[CheckContext]):
    """How well predicted risks match observed rates, for the positive class or else each class."""

    name = "calibration"
    version = 4
    suits = Classes
    section = "Calibration"
    json_path: ClassVar[JsonPath] = ()
    needs_model = False
    needs_outcomes = True

    calibration: CalibrationFigures | None = saved_if_present()
    misstated: list[MisstatedRisk] = not_saved()

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        # Risks that were corrected to another prevalence are not meant to match these rows.
        return context.card is None or not context.card.prevalence

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        known, event = context.decisions.known, context.event
        labels = context.adapter.target.classes if event is None else [event]
        tested = (replace(known, pos_label=label) for label in labels)
        misstated = [
            found for rows in tested if (found := MisstatedRisk.found_in(rows, len(labels)))
        ]
        has_figures = known.has_risks and event is not None
        return cls(calibration=known.calibration if has_figures else None, misstated=misstated)

    def warnings(self, context: CheckContext) -> list[Alert]:
        return [risk.alert(context.labels) for risk in self.misstated]

    def cautions(self, context: CheckContext) -> list[str]:
        slope = Estimate() if self.calibration is None else self.calibration.slope
        is_too_low = slope.high < 1 and slope.value < _USUAL_SLOPES[0]
        is_too_high = slope.low > 1 and slope.value > _USUAL_SLOPES[1]
        if not (is_too_low or is_too_high):
            return []
        fault = _slope_meaning(slope).removeprefix("so ")
        figure = f"calibration slope {slope.value:z.2f}"
        return [f"Its risks cannot be taken as they are: {fault} ({figure})."]

    def blocks(self, context: CheckContext) -> list[Block]:
        return [] if self.calibration is None else calibration_blocks(self.calibration)


class AuditedCalibration(Calibration):
    """An audit's calibration check, which runs for every model and is saved in "performance"."""

    section = "Calibration and net benefit"

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return True

    def entries(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        return {
            ("performance", "calibration"): as_json(self.calibration),
            ("performance", "misstated_risk"): as_json(next(iter(self.misstated), None)),
        }

    def summary(self, context: CheckContext) -> list[str]:
        ratio = self.calibration and self.calibration.observed_over_expected
        if self.misstated or not ratio or not isfinite(ratio.value):
            return []
        return [
            f"Observed over expected is {ratio.phrase('.2f')}: the rows with that outcome, over "
            "the number that its risks add up to."
        ]

    def blocks(self, context: CheckContext) -> list[Block]:
        left_out = "Calibration is left out: the model gives no probabilities."
        return super().blocks(context) or [left_out]


def calibration_blocks(figures: CalibrationFigures) -> list[Block]:
    """State the calibration statistics, and draw the calibration curve."""
    slope = (
        "There is no calibration slope: it needs probabilities between 0 and 1 that vary, and that "
        "do not separate the classes."
    )
    if not isnan(figures.slope.value):
        meaning = _slope_meaning(figures.slope)
        slope = f"The calibration slope is {figures.slope.phrase('z.2f')}, {meaning}."
    text = (
        f"Observed over expected is {figures.observed_over_expected.phrase('.2f')}. The Brier "
        f"score is {figures.brier.phrase('.3f')}. {slope}"
    )
    if figures.n_certain:
        text += (
            f" The slope leaves out {plural(figures.n_certain, 'row')} with a probability of "
            f"exactly 0 or 1. That certainty was wrong for {figures.n_certain_wrong:,} of them."
        )
    chart = calibration_chart(
        *zip(*((own.predicted, own.observed) for own in figures.bins), strict=True)
    )
    sizes = [line.rows for line in figures.bins]
    size = " to ".join(f"{n:,}" for n in sorted({min(sizes), max(sizes)}))
    caption = (
        f"Each point is {size} rows of similar risk, with its 95% interval. Above the line, the "
        "real risk is higher than the model says."
    )
    return [text, Pictures([chart], caption)]


def calibration_chart(predicted: Sequence[float], rates: Sequence[Estimate]) -> bytes:
    """Draw observed rates with their intervals against the predicted ones."""
    observed, low, high = zip(*map(astuple, rates), strict=True)
    top = min(1.0, 1.1 * max(*predicted, *high))
    series = [
        Series("perfect", [0, top], [0, top], LINE, ":"),
        Series(
            "the model", predicted, observed, PALETTE[5], "", has_marks=True, interval=(low, high)
        ),
    ]
    return chart_svg(
        LineChart(series=series, x_label="predicted probability", y_label="observed share")
    )


def _slope_meaning(slope: Estimate) -> str:
    if slope.high < 0:
        return "so higher probabilities go with lower risks"
    if slope.high < 1:
        return "so the probabilities are too extreme"
    if slope.low > 1:
        return "so the probabilities are too close to the average"
    return "which is consistent with the ideal of 1"


@dataclass(frozen=True)
class BenefitAtThreshold:
    """The net benefit of acting on the model's decisions, on its probabilities, and on all rows."""

    threshold: float
    """The risk at which acting is worth it."""
    decisions: Estimate
    probabilities: Estimate
    flag_all: float

    @staticmethod
    def of(threshold: float, decisions: ClassMeasurement) -> "BenefitAtThreshold":
        cost = threshold / (1 - threshold)
        worth = np.where(decisions.is_positive, 1, -cost)

        def benefit(is_acted_on: np.ndarray) -> Estimate:
            return bounded_mean(np.where(is_acted_on, worth, 0), -cost, 1, decisions.design)

        by_decisions = benefit(decisions.is_flagged)
        by_probabilities = Estimate()
        if decisions.risks is not None:
            by_probabilities = benefit(decisions.risks >= threshold)
        return BenefitAtThreshold(
            threshold, by_decisions, by_probabilities, decisions.design.mean(worth)
        )


@dataclass(frozen=True)
class NetBenefit(Check[AuditContext]):
    """Decision curve analysis (Vickers and Elkin, 2006): what acting on the model is worth."""

    name = "net_benefit"
    version = 2
    suits = Classes
    section = AuditedCalibration.section
    needs_model = False
    needs_outcomes = True
    json_path = ("performance",)

    net_benefit: tuple[BenefitAtThreshold, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        known = context.decisions.known
        return cls(tuple(BenefitAtThreshold.of(risk, known) for risk in _THRESHOLDS))

    def blocks(self, context: AuditContext) -> list[Block]:
        ways = ["By decisions", "By probabilities", "Acting on all"]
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
            TableBlock(["Risk at which acting is worth it", *ways], lines, caption),
        ]
        if (prevalence := context.settings.prevalence) is not None:
            blocks.append(
                "Calibration and net benefit are those of the audited rows as they are. They are "
                f"not corrected to a prevalence of {prevalence * 100:.3g}%."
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
