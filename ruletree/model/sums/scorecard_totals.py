"""A scorecard's totals: which can occur, their fitted risks, and what the training rows showed."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import groupby, pairwise
from math import ceil, inf, nan, sqrt
from operator import index
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate, Z, estimate_columns, proportion
from ruletree._base.wording import Label
from ruletree.model.sums.reachable_points import reachable_points

if TYPE_CHECKING:
    from ruletree.model.sums.scorecard import Scorecard

_FEW_LINES = 20
_MAX_LINES = 60  # About a page. Beyond it, neighbouring totals share a line.


@dataclass(frozen=True)
class TotalCounts:
    """The training rows at each total that occurred, and those of them that were `pos_label`."""

    totals: tuple[int, ...]
    rows: tuple[float, ...]
    events: tuple[float, ...]
    design_effects: tuple[float, ...] = field(default=(), compare=False)
    """With sampling weights or groups, by how much each total's rows overstate what they tell."""
    fingerprint: str | None = field(default=None, init=False, compare=False, repr=False)
    """Of the rules and points that these figures belong to."""

    def __post_init__(self) -> None:
        try:
            vars(self).update(  # As Python's own types, which can be saved.
                totals=tuple(map(index, self.totals)),
                rows=tuple(map(float, self.rows)),
                events=tuple(map(float, self.events)),
                design_effects=tuple(map(float, self.design_effects)),
            )
        except (TypeError, ValueError) as error:
            raise RuletreeError(f"A scorecard's counts must be numbers: {error}.") from None
        if not 0 < len(self.totals) == len(self.rows) == len(self.events):
            raise RuletreeError("A scorecard's counts need rows and events for each total.")
        effects = self.design_effects
        if effects and (len(effects) != len(self.totals) or not all(1 <= e < inf for e in effects)):
            raise RuletreeError("A scorecard's counts need a design effect from 1 for each total.")
        if any(low >= high for low, high in pairwise(self.totals)):
            raise RuletreeError("A scorecard's counts must be in rising order of their totals.")
        for rows, events in zip(self.rows, self.events, strict=True):
            if not (0 < rows < inf and 0 <= events <= rows):
                raise RuletreeError(f"A total cannot have {events:g} events in {rows:g} rows.")

    def tied_to(self, fingerprint: str) -> "TotalCounts":
        """The same figures, which hold only for a card with this fingerprint."""
        tied = replace(self)
        vars(tied).update(fingerprint=fingerprint)
        return tied

    def between(self, low: int, high: int) -> tuple[float, float]:
        """The rows and the events with a total from `low` to `high`."""
        inside = [at for at, total in enumerate(self.totals) if low <= total <= high]
        return sum(self.rows[at] for at in inside), sum(self.events[at] for at in inside)


class TotalLine(NamedTuple):
    """A line of the table from total to risk, for the totals from `low` to `high`."""

    low: int
    high: int
    low_risk: float
    high_risk: float
    decision: Label
    rows: float
    events: float
    rate: Estimate
    """Of events among the training rows, corrected to the card's prevalence if it has one."""


def possible_totals(card: "Scorecard") -> list[int]:
    """Every total that a row can reach. Where many rules share columns, also a few others."""
    totals = np.zeros(1, np.int64)
    for points in reachable_points(card):
        totals = np.unique(np.add.outer(totals, points))
    return totals.tolist()


def total_lines(card: "Scorecard", max_lines: int = _MAX_LINES) -> list[TotalLine]:
    """The table for a reader. No line spans the cut-off.

    In a long table, the totals beyond those of the training rows share one line at each end.
    """
    totals = possible_totals(card)
    lowest = totals[0]
    highest = totals[-1]
    if card.counts and len(totals) > _FEW_LINES:
        lowest = card.counts.totals[0]
        highest = card.counts.totals[-1]
    n_inside = sum(lowest <= total <= highest for total in totals)
    width = ceil((highest - lowest + 1) / max_lines) if n_inside > max_lines else 1

    def band_of(total: int) -> tuple[bool, float]:
        is_flagged = total >= card.cut_off
        if total < lowest:
            return is_flagged, -inf
        if total > highest:
            return is_flagged, inf
        return is_flagged, (total - card.cut_off) // width

    return [_line(card, list(band)) for _, band in groupby(totals, band_of)]


def totals_frame(card: "Scorecard") -> pd.DataFrame:
    """A line for every possible total."""
    records = []
    for total in possible_totals(card):
        line = _line(card, [total])
        risk = line.low_risk if card.has_risks else nan
        risk_name = "stated_risk" if card.stated_risks else "risk"
        record = {"total": total, risk_name: risk, "prediction": line.decision}
        if card.is_counted:
            record |= {"training_rows": line.rows, "training_events": line.events}
            record |= estimate_columns({"training_rate": line.rate})
        if card.target.imitates:
            record["imitation_of"] = card.target.imitates
        records.append(record)
    return pd.DataFrame(records).set_index("total")


def _line(card: "Scorecard", totals: Sequence[int]) -> TotalLine:
    low = totals[0]
    high = totals[-1]
    low_risk, high_risk = card.risk_of([low, high]).tolist()
    decision = card.pos_label if low >= card.cut_off else card.neg_label
    rows, events = card.counts.between(low, high) if card.counts else (0.0, 0.0)
    rate = _corrected(_rate(card, low, high, events, rows), card)
    return TotalLine(low, high, low_risk, high_risk, decision, rows, events, rate)


def _rate(card: "Scorecard", low: int, high: int, events: float, rows: float) -> Estimate:
    if not (rows and card.counts):
        return Estimate()
    if not card.counts.design_effects:  # Sampling weights need them, and a card's text has none.
        return (
            Estimate(events / rows)
            if card.target.has_sampling_weights
            else proportion(events, rows)
        )
    by_total = zip(card.counts.totals, card.counts.design_effects, strict=True)
    effect = max(effect for total, effect in by_total if low <= total <= high)
    return proportion(events, rows, Z * sqrt(effect))


def _corrected(rate: Estimate, card: "Scorecard") -> Estimate:
    """Sampling by outcome multiplies the odds at every total by the same factor."""
    if card.prevalence is None or card.counts is None:
        return rate
    sampled = sum(card.counts.events) / sum(card.counts.rows)
    if not 0 < sampled < 1:
        return rate
    factor = card.prevalence / (1 - card.prevalence) * (1 - sampled) / sampled
    return Estimate(*(factor * share / (factor * share + 1 - share) for share in astuple(rate)))
