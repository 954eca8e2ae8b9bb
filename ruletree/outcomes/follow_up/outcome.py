"""A follow-up time as a target. Its models predict the risk of the event by one horizon.

They assume proportional hazards. The target holds the baseline cumulative hazard, scaled to 1 at
the horizon, and its value at a row's own time is that row's *exposure*. Some rows' *rate* is their
events over their exposure. So both add up as class counts do, and the risk is 1 - exp(-rate).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Self

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate, estimate_columns
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label, exact_text, label_text, name_text, plural, risk_percent
from ruletree.columns.column import Column
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.outcomes.classes.probabilities import decimal_places
from ruletree.outcomes.drawing import Drawing
from ruletree.outcomes.evaluation import Measurement
from ruletree.outcomes.follow_up.curves import Curve, kaplan_meier, packed, risk_sets
from ruletree.outcomes.follow_up.drawing import draw_curves
from ruletree.outcomes.follow_up.evaluation import FollowUpMeasurement
from ruletree.outcomes.follow_up.swaps import FollowUpSwaps
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome, Summary
from ruletree.outcomes.shrinking import OF_A_GUIDED_TREE, shrunk_down
from ruletree.outcomes.swaps import Swaps

TIME_NAME = "ruletree time"
"""The key in a follow-up Series's `attrs` under which the name of its times stands."""
EVENT_LABEL = "ruletree event"
"""The key of the value that marked an event in its file."""
NEEDS_TIMES = (
    'This model needs follow-up times: a y with the columns "event" and "time", or '
    "scikit-survival's array."
)
N_STEPS = 20
"""The equal steps up to the horizon, at which a rule keeps its Kaplan–Meier curve."""
_MAX_KNOTS = 400


@dataclass(frozen=True)
class FollowUp(Number):
    """An outcome that is the time until an event, which is not known for a censored row.

    In the package a user's `y` is one Series of complex numbers: the time, plus 1j for an event.
    A node's stats are its events, its exposure, and then its curve.
    """

    horizon: float = 0.0
    time_name: str = field(default="time", compare=False)
    event_label: Label | None = field(default=None, compare=False)
    """The value that marks an event in a file. None stands for 1 or True."""
    baseline_times: tuple[float, ...] = field(default=(), repr=False)
    """The times at which the baseline steps up, and last that of the longest follow-up."""
    baseline: tuple[float, ...] = field(default=(), repr=False)

    default_name = "event"
    kind_text = "a risk from follow-up times"
    prediction_noun = "risk"
    error_name = "mean squared martingale residual"
    test_names = ("auto", "log_rank")
    test_cells = ("rows", "events", "expected")

    @classmethod
    def learn(cls, labels: pd.Series, name: str, description: Description = UNDESCRIBED) -> Self:
        own = labels.name if isinstance(labels.name, str) else name
        time_name, label = labels.attrs.get(TIME_NAME, "time"), labels.attrs.get(EVENT_LABEL)
        return cls(own, description=description, time_name=time_name, event_label=label)

    def encode(self, labels: pd.Series) -> np.ndarray:
        if labels.dtype.kind != "c":
            raise RuletreeError(NEEDS_TIMES)
        return self.codes(labels.to_numpy())

    def codes(self, predictions: np.ndarray) -> np.ndarray:
        if predictions.dtype.kind == "c":
            return packed(predictions.imag > 0, predictions.real)
        return super().codes(predictions)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0).astype(np.int64)

    def with_digits_for(self, y: np.ndarray) -> Self:
        return self

    def checked(self, prediction: Label) -> Label:
        if not 0 <= (risk := float(super().checked(prediction))) <= 1:
            raise RuletreeError(f"A risk must be from 0 to 1, not {prediction!r}.")
        return risk

    # The baseline.

    def with_horizon(self, horizon: float, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return a copy for this horizon, with the Nelson–Aalen baseline of these rows."""
        if not np.any(y >= 0):
            raise RuletreeError(
                f"No row has the event {self.name!r}, so there is no risk to learn."
            )
        if not np.abs(y).max() > 1e-300:
            raise RuletreeError(f"Every follow-up time in {self.time_name!r} is 0.")
        last, first = exact_text(np.abs(y).max()), exact_text(y[y >= 0].min())
        if horizon > np.abs(y).max():
            raise RuletreeError(
                f"The horizon {exact_text(horizon)} is past the last follow-up, at {last}. Give it "
                "in the unit of the times."
            )
        if horizon < y[y >= 0].min():
            raise RuletreeError(
                f"No event comes by the horizon {exact_text(horizon)}: the first is at {first}. "
                "Give it in the unit of the times."
            )
        return replace(self, horizon=float(horizon)).with_baseline(y, weights, 1.0)

    def with_baseline(self, y: np.ndarray, weights: np.ndarray, rates: np.ndarray | float) -> Self:
        """Return a copy with Breslow's baseline for rows that have these rates."""
        times, events, at_risk = risk_sets(y, weights, rates)
        hazards = np.cumsum(events / np.maximum(at_risk, 1e-300))
        steps, at_horizon = (
            np.flatnonzero(events),
            np.searchsorted(times, self.horizon, "right") - 1,
        )
        thinned = steps[np.linspace(0, len(steps) - 1, _MAX_KNOTS).astype(int)]
        kept = np.unique([*thinned, steps[steps <= at_horizon][-1], len(times) - 1])
        scaled = (float(f"{own:.8g}") for own in hazards[kept] / hazards[at_horizon])
        return replace(self, baseline_times=tuple(times[kept].tolist()), baseline=tuple(scaled))

    def refitted(
        self,
        y: np.ndarray,
        weights: np.ndarray,
        fit: Callable[[np.ndarray], np.ndarray],
        n_rounds: int = 6,
    ) -> Self:
        """Return a copy with the baseline of a model, by fitting each to the other in turn.

        `fit` takes the rows' exposures, and gives their rates. This converges to Cox's estimate.
        """
        target = self
        for _ in range(n_rounds):
            target = target.with_baseline(y, weights, fit(target.exposures(y)))
        return target

    def exposures(self, y: np.ndarray) -> np.ndarray:
        """Return the baseline at each row's time. It is never quite 0, so rates can be weighted."""
        return np.maximum(self._baseline_at(np.abs(y)), 1e-9)

    def _baseline_at(self, times: np.ndarray) -> np.ndarray:
        return np.append(0, self.baseline)[np.searchsorted(self.baseline_times, times, "right")]

    def survival(self, risks: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return, by risk and by time, the chance of being without the event."""
        if not np.all((times >= 0) & (times <= (last := self.baseline_times[-1]))):
            raise RuletreeError(f"times must be from 0 to the last follow-up, {exact_text(last)}.")
        return (1 - risks[:, None]) ** self._baseline_at(times)

    # Summarising rows.

    @cached_property
    def curve_times(self) -> np.ndarray:
        return np.append(self.horizon * np.arange(N_STEPS) / N_STEPS, self.horizon)

    @property
    def n_stats(self) -> int:
        return 2 + (len(Curve._fields) - 1) * (N_STEPS + 1)

    def stats_of_rows(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        _, *curve = kaplan_meier(y, weights, self.curve_times)
        return np.concatenate([[weights @ (y >= 0), weights @ self.exposures(y)], *curve])

    def outputs_of_stats(self, stats: np.ndarray) -> np.ndarray:
        return -np.expm1(-_rates(stats))[:, None]

    def shrunk_outputs(
        self,
        parents: np.ndarray,
        sizes: np.ndarray,
        stats: np.ndarray,
        halfway: float,
        decided: np.ndarray | None = None,
    ) -> np.ndarray:
        others = np.maximum(stats[parents, :2] - stats[:, :2], 0)
        losses = self.leaf_losses(sizes, stats)
        statistics = losses[parents] - losses - self.leaf_losses(sizes, others)
        risks = self.outputs_of_stats(stats)
        # Rows of mixed risks have a lower rate than their mean, since the riskiest leave first. So
        # an inner node takes the mean risk of its leaves.
        sums = risks[:, 0] * sizes * (np.bincount(parents[1:], minlength=len(sizes)) == 0)
        for node in range(len(sizes) - 1, 0, -1):
            sums[parents[node]] += sums[node]
        risks = (sums / np.maximum(sizes, 1e-300))[:, None]
        # The times are never without noise, which the rows' number stands for.
        risks = shrunk_down(
            parents, sizes, risks, statistics, sizes, min(halfway, OF_A_GUIDED_TREE)
        )
        scales = 10 ** decimal_places(np.minimum(risks, 1 - risks))
        return np.rint(risks * scales) / scales

    def row_losses(self, y: np.ndarray, predicted: np.ndarray | float) -> np.ndarray:
        """Return each row's Poisson deviance."""
        rates = -np.log1p(-np.clip(predicted, 1e-12, 1 - 1e-15))
        expected = rates * self.exposures(y)
        return 2 * (expected - (y >= 0) * (1 + np.log(expected)))

    def leaf_losses(self, weights: np.ndarray, stats: np.ndarray) -> np.ndarray:
        """Return each node's deviance, less a sum over its rows that no split changes."""
        return -2 * stats[:, 0] * np.log(np.maximum(_rates(stats), 1e-300))

    def summary_of_stats(self, weight: float, stats: np.ndarray, output: np.ndarray) -> Summary:
        return Summary(weight, curve=Curve(self.curve_times, *np.split(stats[2:], 4)).points)

    def stats_faults(
        self, stats: np.ndarray, weights: np.ndarray, counts: np.ndarray | None
    ) -> dict[str, bool]:
        are_counts = (
            np.all((stats >= 0) & (stats < np.inf)) and stats[:, 2 : N_STEPS + 3].max() <= 1
        )
        return {"a survival curve is impossible": counts is not None or not are_counts}

    def draw(
        self, summaries: Sequence[tuple[Label, Summary]], event: int | None, is_grey: bool
    ) -> Drawing:
        return draw_curves(self.risk_name, summaries, is_grey)

    def measure(
        self,
        outcomes: pd.Series,
        predicted: np.ndarray,
        outputs: np.ndarray | None = None,
        design: SamplingDesign = INDEPENDENT,
        pos_label: Label | None = None,
    ) -> Measurement:
        self.stated_pos_label(pos_label)
        y = self.encode(outcomes)
        return FollowUpMeasurement(y, predicted, design=design, horizon=self.horizon)

    def swaps(
        self,
        new: Outcome,
        predictions: tuple[np.ndarray, np.ndarray],
        outcomes: pd.Series | None,
        pos_label: Label | None,
    ) -> Swaps:
        y = None if outcomes is None else np.where(outcomes.isna(), nan, self.encode(outcomes))
        return FollowUpSwaps(*predictions, y, self.stated_pos_label(pos_label), self.horizon)

    # Wording.

    @property
    def subject(self) -> str:
        return f"the risk by {exact_text(self.horizon)}"

    @property
    def event_name(self) -> str:
        """What the risk is of, such as "death by day 365"."""
        event = name_text(self.description.label or self.name)
        if self.event_label not in (None, 1):
            event += f" {label_text(self.event_label)}"
        return f"{event} by {name_text(self.time_name)} {exact_text(self.horizon)}"

    @property
    def risk_name(self) -> str:
        return f"risk of {self.event_name}"

    @property
    def column(self) -> Column:
        return Column("risk")

    def value_text(self, prediction: Label) -> str:
        return risk_percent(float(prediction))

    def observed(self, y: np.ndarray) -> np.ndarray:
        """Return 1 for an event by the horizon, 0 for none, and NaN where that is not known."""
        return np.where((y < 0) & (y > -self.horizon), nan, (y >= 0) & (y <= self.horizon))

    def observed_texts(self, y: np.ndarray, write: Callable[[Label], str]) -> list[str]:
        times = np.abs(y).round(9).tolist()
        return [
            f"{'at' if own >= 0 else 'none by'} {exact_text(at)}"
            for own, at in zip(y, times, strict=True)
        ]

    def prediction_text(self, prediction: Label) -> str:
        return f"{self.risk_name} {self.sign} {self.value_text(prediction)}"

    def prediction_phrase(self, prediction: Label) -> str:
        return f"a risk of {self.value_text(prediction)}"

    def summary_text(self, prediction: Label, summary: Summary) -> str:
        rows = plural(summary.weight, self.row_noun)
        if not summary.curve:
            return rows
        curve = Curve.of(summary.curve)
        events = plural(curve.events[-1], "event")
        return f"{events} by then in {rows}; Kaplan–Meier {curve.risk():.0%}"

    def summary_cells(
        self, prediction: Label, summary: Summary, is_counted: bool
    ) -> dict[str, object]:
        counts, risk = [0.0 if is_counted else nan] * 3, Estimate()
        if summary.curve:
            curve = Curve.of(summary.curve)
            counts, risk = [summary.weight, curve.events[-1], curve.at_risk[-1]], curve.risk()
        names = ["training_weight" if self.weighted else "training_rows", "training_events"]
        cells = dict(zip([*names, "at_risk"], counts, strict=True))
        return {**cells, **estimate_columns({"kaplan_meier": risk})}

    def notes_for_reading_back(
        self, predictions: Sequence[Label], has_class_counts: bool
    ) -> list[str]:
        return []


def _rates(stats: np.ndarray) -> np.ndarray:
    return stats[:, 0] / np.maximum(stats[:, 1], 1e-300)
