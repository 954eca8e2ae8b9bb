"""What is known of a scorecard's totals: the training rows at each, or the risks that it states."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import pairwise
from math import inf, sqrt
from operator import index
from typing import NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate, Z, proportion
from ruletree._base.wording import Label


@dataclass(frozen=True)
class TotalCounts:
    """The training rows at each total that occurred, and those of them that were `pos_label`."""

    totals: tuple[int, ...]
    rows: tuple[float, ...]
    events: tuple[float, ...]
    design_effects: tuple[float, ...] = field(default=(), compare=False)
    """The design effect of each total's rows, if they have sampling weights or groups."""
    fingerprint: str | None = field(default=None, init=False, compare=False, repr=False)
    """A hash of the rules and points that these figures belong to."""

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
        """Return a copy that holds only for a card with this fingerprint."""
        tied = replace(self)
        vars(tied).update(fingerprint=fingerprint)
        return tied

    def between(
        self, low: int, high: int, prevalence: float | None, has_sampling_weights: bool
    ) -> tuple[float, float, Estimate]:
        """Return the rows, the events and their rate, for the totals from `low` to `high`."""
        inside = [at for at, total in enumerate(self.totals) if low <= total <= high]
        rows, events = (sum(own[at] for at in inside) for own in (self.rows, self.events))
        if not rows:
            return rows, events, Estimate()
        if self.design_effects:
            rate = proportion(events, rows, Z * sqrt(max(self.design_effects[at] for at in inside)))
        else:  # With sampling weights an interval needs design effects, which a card's text lacks.
            rate = Estimate(events / rows) if has_sampling_weights else proportion(events, rows)
        sampled = sum(self.events) / sum(self.rows)
        if prevalence is not None and 0 < sampled < 1:
            # Sampling by outcome multiplies the odds at every total by the same factor.
            factor = prevalence / (1 - prevalence) * (1 - sampled) / sampled
            rate = Estimate(*(factor * p / (factor * p + 1 - p) for p in astuple(rate)))
        return rows, events, rate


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
    """The share of events in the training rows, corrected to any prevalence of the card."""


class StatedRisk(NamedTuple):
    """The risk at the totals from `low` to `high`. None leaves that end open."""

    low: int | None
    high: int | None
    risk: float

    @property
    def ends(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    @property
    def totals_text(self) -> str:
        if self.low is None:
            return f"{self.high} or less"
        if self.high is None:
            return f"{self.low} or more"
        return str(self.low) if self.low == self.high else f"{self.low} to {self.high}"


def check_stated_risks(risks: Sequence[StatedRisk], totals: Sequence[int]) -> None:
    """Raise an error unless each total has exactly one of the risks, which are sorted by total."""
    for stated in risks:
        low, high = stated.ends
        if low > high or (stated.low is None and stated.high is None):
            raise RuletreeError(f"A risk cannot be for totals from {stated.low} to {stated.high}.")
        if not 0 <= stated.risk <= 1:
            raise RuletreeError(f"A risk must be from 0 to 1, not {stated.risk:g}.")
    for lower, upper in pairwise(risks):
        if lower.ends[1] >= upper.ends[0]:
            raise RuletreeError(
                f"The risks for {lower.totals_text} and for {upper.totals_text} overlap."
            )
    listed = np.array(totals)
    lows, highs = np.array([stated.ends for stated in risks])[stated_places(risks, listed)].T
    lacking = listed[(listed < lows) | (listed > highs)]
    if len(lacking):
        raise RuletreeError(
            f"The card can reach a total of {lacking[0]}, but states no risk for it."
        )


def stated_places(risks: Sequence[StatedRisk], totals: np.ndarray) -> np.ndarray:
    """Return the index of each total's risk. An unreachable total gets the next lower one."""
    return np.searchsorted([stated.ends[0] for stated in risks[1:]], totals, side="right")
