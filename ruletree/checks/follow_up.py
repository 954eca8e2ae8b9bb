"""Checks on follow-up times: survival by risk in a report, and by decision in an audit."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from ruletree._base.colours import PALETTE
from ruletree._base.findings import Json, not_saved
from ruletree._base.intervals import Estimate, read_estimate
from ruletree._base.output import sha256
from ruletree._base.wording import count_text, exact_text
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import DATA_SECTION, Alert, Check, Illustration
from ruletree.checks.blocks import estimate_cell
from ruletree.checks.context import CheckContext
from ruletree.checks.risks import calibration_chart, risk_lines_table
from ruletree.data.times_as_inputs import follow_up_warnings
from ruletree.decisions.case_context import TrackRecord
from ruletree.measures.risk_table import tabulate_survival
from ruletree.model.sums.card import Card
from ruletree.outcomes.classes.calibration import equal_bins
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.follow_up.evaluation import FollowUpMeasurement, too_short_text
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.pages.page import Block, Cell, Page, Pictures, TableBlock
from ruletree.plots.charts import LineChart, Series, Stroke, chart_svg

_STYLES: tuple[tuple[str, Stroke], ...] = (
    (PALETTE[5], "-"),
    (PALETTE[2], "--"),
    (PALETTE[0], "-."),
    (PALETTE[6], ":"),
)
_N_STEPS = 100
_EVENTS_PER_CURVE = 20
_LARGE_RATIO = 1.2


def _curve_blocks(
    measurement: FollowUpMeasurement, groups: dict[str, np.ndarray], time_name: str
) -> list[Block]:
    """Draw the Kaplan–Meier curves of a few groups of rows, above their numbers at risk."""
    times, series, lines = np.linspace(0, measurement.horizon, _N_STEPS + 1), [], []
    ticks = np.array([*(float(f"{time:.2g}") for time in times[: -1 : _N_STEPS // 4]), times[-1]])
    for (name, rows), style in zip(groups.items(), _STYLES, strict=False):
        curve, effect = measurement.curve(rows, times)
        share, low, high = np.repeat(curve.band(effect), 2, axis=1)[:, :-1]
        series.append(Series(name, np.repeat(times, 2)[1:], share, *style, interval=(low, high)))
        lines.append([name, *map(count_text, measurement.curve(rows, ticks)[0].at_risk)])
    chart = LineChart(series=series, x_label=time_name, y_label="share without the event")
    header = [time_name, *map(exact_text, ticks.tolist())]
    return [
        Pictures([chart_svg(chart)], "Kaplan–Meier curves, with 95% bands."),
        TableBlock(header, lines, "Rows still at risk"),
    ]


def _misstated_risk(measurement: FollowUpMeasurement) -> list[Alert]:
    figure = measurement.evaluation.estimate
    ratio, observed = figure("observed_over_expected"), figure("event_rate").value
    if np.isnan(observed):
        return [Alert("short_follow_up", too_short_text(measurement.horizon))]
    is_low, is_high = ratio.low > 1, ratio.high < 1
    if not (is_low or is_high) or 1 / _LARGE_RATIO < ratio.value < _LARGE_RATIO:
        return []
    expected = measurement.design.mean(measurement.predicted)
    text = (
        f"Its risks are too {'low' if is_low else 'high'}: it expects the event in "
        f"{expected:.1%} of these rows, and their Kaplan–Meier risk is "
        f"{observed:.1%}. Observed over expected is {ratio:.2f}."
    )
    return [Alert("misstated_risk", text)]


@dataclass(frozen=True)
class SurvivalByRisk(Check[CheckContext]):
    """The Kaplan–Meier risks by the horizon, from the model's highest risk down."""

    name = "risk_table"
    suits = FollowUp

    horizon: float
    lines: list[Json]
    """The lines of the table that `risk_table` gives."""

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        model, places = context.adapter.predictor, None
        if context.cross_validation is None and not isinstance(model, Card):
            places = context.answers.deciding_rules  # A card's totals have too few rows each.
        table = tabulate_survival(model, cast(FollowUpMeasurement, context.measurement), places)
        return cls(table.attrs["horizon"], table.to_dict("records"))

    def warnings(self, context: CheckContext) -> list[Alert]:
        return _misstated_risk(cast(FollowUpMeasurement, context.measurement))

    def write(self, page: Page, context: CheckContext) -> None:
        measurement = cast(FollowUpMeasurement, context.measurement)
        risks, n_events = measurement.predicted, np.count_nonzero(measurement.case_weights[0])
        bins = equal_bins(risks, int(np.clip(n_events // _EVENTS_PER_CURVE, 2, len(_STYLES))))
        groups = {}
        for rows in (np.flatnonzero(bins == own) for own in np.unique(bins)):
            ends = dict.fromkeys(f"{end:.1%}" for end in (risks[rows].min(), risks[rows].max()))
            groups[f"predicted {' to '.join(ends)}"] = rows
        time_name = cast(FollowUp, context.adapter.target).time_name
        text = f"The {context.measured_on} rows, grouped by the risk that the model gave them."
        page.add("Survival by risk", [text, *_curve_blocks(measurement, groups, time_name)])

        known = [line for line in self.lines if not np.isnan(line["event_rate"])]
        rates = [read_estimate(line, "event_rate") for line in known]
        text = (
            f"An event rate is Kaplan–Meier's by {exact_text(self.horizon)}, and allows for the "
            "rows that were censored before. So do the last five columns, which are for flagging a "
            "line and all above it."
        )
        page.add("Risk table", [text, risk_lines_table(self.lines)], is_record=True)
        if known:
            chart = calibration_chart([line["risk"] for line in known], rates)
            caption = (
                "Each point is a line of the risk table, with its 95% interval. Above the dotted "
                "line, the real risk is higher than the model says."
            )
            page.add("Calibration", [Pictures([chart], caption)])


class TimeAsInput(Illustration):
    """A warning for a classifier that leans on what looks like the follow-up time."""

    name = "time_as_input"
    suits = Classes
    section = DATA_SECTION

    def warnings(self, context: CheckContext) -> list[Alert]:
        training = context.fitted_on.labelled
        target = training.target.with_rarest_class(training.y, training.weights)
        texts = follow_up_warnings(replace(training, target=target), context.adapter.inputs)
        return [Alert("follow_up_time", text) for text in texts]


@dataclass(frozen=True, kw_only=True)
class FollowUpFigures:
    """How a survival model and its cut-off do on some rows, with weights for censoring."""

    feature: str | None
    group: str
    rows: int
    mean_risk: float
    event_rate: Estimate
    concordance: Estimate
    brier: Estimate
    event_rate_if_adverse: Estimate
    event_rate_otherwise: Estimate
    sensitivity: float
    specificity: float

    @staticmethod
    def of(
        feature: str | None, group: str, rows: FollowUpMeasurement, is_adverse: np.ndarray
    ) -> "FollowUpFigures":
        cases, controls = rows.case_weights
        with np.errstate(invalid="ignore"):  # A share of no rows is NaN.
            found, cleared = (
                cases @ is_adverse / cases.sum(),
                controls @ ~is_adverse / controls.sum(),
            )
        return FollowUpFigures(
            feature=feature,
            group=group,
            rows=len(rows),
            mean_risk=rows.design.mean(rows.predicted),
            event_rate=rows.evaluation.estimate("event_rate"),
            concordance=rows.evaluation.estimate("concordance"),
            brier=rows.evaluation.estimate("brier"),
            event_rate_if_adverse=rows.rule_estimate(is_adverse),
            event_rate_otherwise=rows.rule_estimate(~is_adverse),
            sensitivity=float(found),
            specificity=float(cleared),
        )

    def cells(self) -> list[Cell]:
        rates = self.event_rate, self.event_rate_if_adverse, self.event_rate_otherwise
        return [
            self.group if self.feature is None else f"{self.feature}: {self.group}",
            f"{self.rows:,}",
            f"{self.mean_risk:.1%}",
            *map(estimate_cell, rates),
            *(f"{Estimate(own):.1%}" for own in (self.sensitivity, self.specificity)),
            estimate_cell(self.concordance, ".3f"),
        ]


@dataclass(frozen=True)
class AuditedFollowUp(Check[AuditContext]):
    """What became of the audited rows of a survival model: in all, by decision and by group."""

    name = "follow_up"
    section = "Follow-up"
    needs_model = False

    sha256: str
    """The hash of the events and times."""
    figures: list[FollowUpFigures]
    measurement: FollowUpMeasurement = not_saved()
    is_adverse: np.ndarray = not_saved()

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return context.has_follow_up

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        y, decisions = cast(np.ndarray, context.follow_up), context.decisions
        horizon = cast(FollowUp, context.settings.follow_up_target).horizon
        risks, is_known = cast(np.ndarray, decisions.risks), ~np.isnan(y)

        def measured(rows: np.ndarray) -> FollowUpMeasurement:
            design = decisions.design[rows]
            return FollowUpMeasurement(y[rows], risks[rows], design=design, horizon=horizon)

        groups: list[tuple[str | None, str, np.ndarray]] = [(None, "All", is_known)]
        for grouping in context.groupings:
            groups += [(grouping.name, *member) for member in grouping.members(is_known)]
        figures = [
            FollowUpFigures.of(feature, group, own, context.is_adverse[rows])
            for feature, group, rows in groups
            if len(own := measured(rows))
        ]
        content = np.where(is_known, y, np.inf).astype("<f8").tobytes()
        return cls(sha256(content), figures, measured(is_known), context.is_adverse[is_known])

    @property
    def record(self) -> TrackRecord:
        """The rows with each decision and their estimated events, as notices cite them."""
        counts: dict[str, Any] = {}
        for name, rows in ("adverse", self.is_adverse), ("other", ~self.is_adverse):
            risk = self.measurement.rule_estimate(rows).value
            n_rows = 0 if np.isnan(risk) else int(rows.sum())
            counts |= {f"n_{name}": n_rows, f"n_{name}_events": n_rows and risk * n_rows}
        return TrackRecord(**counts, decides_at_half=False, is_estimated=True)

    def warnings(self, context: AuditContext) -> list[Alert]:
        return _misstated_risk(self.measurement)

    def summary(self, context: AuditContext) -> list[str]:
        own = self.figures[0]
        return [
            f"Its concordance is {own.concordance.phrase('.3f')}. The Kaplan–Meier risk by "
            f"{exact_text(self.measurement.horizon)} is {own.event_rate_if_adverse:.1%} with the "
            f"adverse decision, and {own.event_rate_otherwise:.1%} without."
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        target = cast(FollowUp, context.settings.follow_up_target)
        sides = {"other decision": ~self.is_adverse, "adverse decision": self.is_adverse}
        sides = {name: rows for name, rows in sides.items() if rows.any()}
        header = ["Rows of", "Rows", "Model's risk", "Kaplan–Meier risk", "If adverse", "Otherwise"]
        header += ["Sensitivity", "Specificity", "Concordance"]
        return [
            *_curve_blocks(self.measurement, sides, target.time_name),
            TableBlock(header, [own.cells() for own in self.figures], "By the horizon"),
        ]
