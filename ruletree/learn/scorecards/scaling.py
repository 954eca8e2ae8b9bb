"""Scaling a card as lenders do: a score rises with the log odds against the event."""

from math import isfinite, log
from numbers import Real
from typing import NamedTuple

import numpy as np

from ruletree._base.options import UNSET, Constraint
from ruletree.model.sums.scorecard import Scorecard

SCALING_OPTION = UNSET | Constraint(
    ("a score, the odds against the event at that score, and the points that double those",),
    lambda value: (
        isinstance(value, list | tuple | np.ndarray)
        and len(value) == 3
        and all(isinstance(own, Real) and isfinite(own) and abs(float(own)) < 1e9 for own in value)
        and min(value[1:]) > 0
    ),
)


class Scale(NamedTuple):
    """A score of `offset - factor * log odds of the event`."""

    offset: float
    factor: float

    @staticmethod
    def of(scaling: tuple[float, float, float] | None) -> "Scale | None":
        if scaling is None:
            return None
        score, odds, doubling = map(float, scaling)
        return Scale(score - doubling / log(2) * log(odds), doubling / log(2))

    @staticmethod
    def of_card(card: Scorecard) -> "Scale | None":
        """Return the scale that a card's risks follow, if a higher total is safer."""
        if not (card.higher_is_safer and card.slope and card.intercept is not None):
            return None
        return Scale(-card.intercept / card.slope, -1 / card.slope)

    def base_points(self, intercept: float) -> int:
        """Return the whole score that is nearest to these log odds."""
        return round(self.offset - self.factor * intercept)
