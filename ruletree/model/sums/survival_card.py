"""A scorecard for follow-up times, whose total gives the risk of the event by a horizon."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import count_text, exact_text
from ruletree.columns.column import finite_number
from ruletree.columns.schema import Schema
from ruletree.model.core.rule import Rule
from ruletree.model.sums.card import (
    CONTRAST_NOTE,
    MAX_TABLE_LINES,
    Card,
    TotalsTable,
    check_parts,
    span_text,
    whole_points,
)
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.sum import Link
from ruletree.outcomes.follow_up.curves import Curve, CurvePoints
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.outcome import Summary


class TotalCurve(NamedTuple):
    """The Kaplan–Meier curve of the training rows whose totals are from `low` to `high`."""

    low: int
    high: int
    points: CurvePoints

    @property
    def summary(self) -> Summary:
        return Summary(Curve.of(self.points).n_rows, curve=self.points)


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalScorecard(Card):
    """Rules with points, whose total gives the risk of the event by the target's horizon.

    That risk is `1 - exp(-exp(intercept + slope * total))`, as under proportional hazards.

    Attributes:
        rules: Each has the evidence of the training rows that match it, and predicts its points.
        points: A whole number for each rule, which may be negative.
        missing_points: By column, the points that a missing or unknown value adds.
        intercept: The log of the cumulative hazard by the horizon, at a total of 0.
        slope: The log of one point's hazard ratio. It is positive.
    """

    rules: tuple[Rule, ...]
    points: tuple[int, ...]
    schema: Schema
    target: FollowUp
    _: KW_ONLY
    intercept: float
    slope: float
    missing_points: Mapping[str, int] = field(default_factory=dict)
    curves: tuple[TotalCurve, ...] = field(default=(), compare=False)
    """One for each total that occurred in training."""
    group_curves: tuple[TotalCurve, ...] = field(default=(), compare=False)
    """One for each of a few ranges of totals, which have rows enough to be drawn."""
    fingerprint: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_parts(self.schema, self.target)
        if not isinstance(self.target, FollowUp):
            raise RuletreeError(f"This card needs follow-up times, not {self.target.kind_text}.")
        self._check_rules(whole_points)
        own = vars(self)
        for name in "intercept", "slope":
            own[name] = finite_number(own[name], f"A scorecard's {name}")
        if self.slope <= 0:
            raise RuletreeError(f"A scorecard's slope must be positive, not {self.slope!r}.")
        for name in "curves", "group_curves":
            own[name] = tuple(TotalCurve(*curve) for curve in own[name])
            for curve in own[name]:
                Curve.check(curve.points)
        self._drop_if_edited("curves", "group_curves")

    def risk_of(self, totals: ArrayLike) -> np.ndarray:
        """Return the risk of the event by the horizon at each of these totals."""
        return self.link.risks(np.asarray(totals))

    def totals_table(self) -> pd.DataFrame:
        """Return a line for each total: its risk, beside the training rows' own figures."""
        totals, summaries = possible_totals(self), {own.low: own.summary for own in self.curves}
        lines = (
            {"total": total, "risk": risk}
            | self.target.summary_cells(risk, summaries.get(total, Summary()), self.is_counted)
            for total, risk in zip(totals, self.risk_of(totals).tolist(), strict=True)
        )
        return pd.DataFrame(lines).set_index("total")

    # The rest is for ruletree's own packages.

    @cached_property
    def link(self) -> Link:  # type: ignore[override]
        return Link("cloglog", (0.0,), steepness=self.slope, intercept=self.intercept)

    @property
    def is_counted(self) -> bool:
        return bool(self.curves)

    @property
    def meaning(self) -> str:
        return f"The total gives the {self.target.risk_name}."

    def total_text(self, total: Any) -> str:
        text = f"Total. The {self.target.risk_name} is {self._risk_text(total)}."
        found = [own for own in self.group_curves if own.low <= total <= own.high]
        for low, high, points in found:
            rows = self.target.summary_text(0, TotalCurve(low, high, points).summary)
            text += f" At a total of {span_text(low, high)}: {rows}."
        return text

    def _risk_text(self, total: int) -> str:
        return self.target.value_text(float(self.risk_of(total)))

    def table(self, max_lines: int = MAX_TABLE_LINES) -> TotalsTable:
        """Give each total that occurred its own line. If there are too many, list the groups."""
        curves = self.curves if len(self.curves) <= max_lines else self.group_curves
        by_total = {total: own for own in curves for total in range(own.low, own.high + 1)}
        totals = possible_totals(self)

        def line_of(total: int) -> object:
            is_beyond = curves and not curves[0].low <= total <= curves[-1].high
            return (total > curves[0].low,) if is_beyond else by_total.get(total, total)

        lines = [list(own) for _, own in groupby(totals, line_of)]
        cells = []
        for low, high in ((own[0], own[-1]) for own in lines):
            cells.append([span_text(low, high), span_text(*map(self._risk_text, (low, high)))])
            if low in by_total:
                curve = Curve.of(by_total[low].points)
                counts = curve.n_rows, curve.events[-1], curve.at_risk[-1]
                cells[-1] += [*map(count_text, counts), f"{curve.risk():.1%}"]
            elif curves:
                cells[-1] += ["0", "0", "0", "n/a"]
        horizon = exact_text(self.target.horizon)
        header = ["Total", f"Risk by {horizon}"]
        if curves:
            header += [f"{self.target.row_noun.capitalize()}s", "Events by then"]
            header += ["Still followed", "Kaplan–Meier (95% interval)"]
        highs = [own[-1] for own in lines]
        risks = self.risk_of(highs).tolist()
        return TotalsTable("From total to risk", header, cells, (5,), risks, highs)

    @property
    def notes(self) -> list[str]:
        contrast = [CONTRAST_NOTE] * bool(self.rules and self.is_counted)
        return [*super().notes, f"Risk = {self.link.formula}.", *contrast]
