"""Comparing an old and a new survival model: the rows whose risks become higher, or lower."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ruletree._base.intervals import Estimate, estimate_columns, read_estimate
from ruletree.outcomes.follow_up.curves import kaplan_meier
from ruletree.outcomes.number.swaps import NumberSwaps


@dataclass(frozen=True, eq=False)
class FollowUpSwaps(NumberSwaps):
    """Two models' risks by one horizon, with the Kaplan–Meier risk of the rows that move."""

    horizon: float = 0.0
    style = ".1%"

    def _outcome_figures(self, outcomes: np.ndarray) -> dict[str, float]:
        curve = kaplan_meier(outcomes, np.ones(len(outcomes)), np.array([0, self.horizon]))
        return estimate_columns({"event_rate": curve.risk()})

    def cells(self, line: dict[str, Any]) -> dict[str, str | Estimate]:
        cells: dict[str, str | Estimate]
        cells = {"Old mean": f"{line['old']:.1%}", "New mean": f"{line['new']:.1%}"}
        if self.outcomes is not None:
            cells["Kaplan–Meier risk"] = read_estimate(line, "event_rate")
        return cells
