"""The risks that a published scorecard states for its totals."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError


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


def check_stated_risks(risks: Sequence[StatedRisk], totals: Iterable[int]) -> None:
    """Each of the totals needs exactly one of the risks, which are in their totals' order."""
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
    listed = np.array(list(totals))
    lows, highs = np.array([stated.ends for stated in risks])[stated_places(risks, listed)].T
    lacking = listed[(listed < lows) | (listed > highs)]
    if len(lacking):
        raise RuletreeError(
            f"The card can reach a total of {lacking[0]}, but states no risk for it."
        )


def stated_places(risks: Sequence[StatedRisk], totals: np.ndarray) -> np.ndarray:
    """Which of the risks each total has. One that no row can reach gets the next lower one."""
    return np.searchsorted([stated.ends[0] for stated in risks[1:]], totals, side="right")
