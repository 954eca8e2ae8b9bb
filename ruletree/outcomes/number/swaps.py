"""Comparing an old and a new regressor: the rows whose predictions become higher, or lower."""

from typing import Any

import numpy as np

from ruletree._base.intervals import Estimate, estimate_columns, mean, read_estimate
from ruletree._base.wording import Label, plural, rounded_text
from ruletree.outcomes.evaluation import Namer
from ruletree.outcomes.swaps import Swaps


class NumberSwaps(Swaps):
    """An old and a new regressor's predictions, grouped as higher, lower or the same."""

    style = ""

    def _sets(self) -> list[tuple[str, Label, Label, np.ndarray]]:
        old, new = self.old, self.new
        moves = {"higher": new > old, "lower": new < old, "the same": ~self.has_moved}
        return [
            (move, old[rows].mean(), new[rows].mean(), np.flatnonzero(rows))
            for move, rows in moves.items()
            if rows.any()
        ]

    def _outcome_figures(self, outcomes: np.ndarray) -> dict[str, float]:
        return estimate_columns({"mean_outcome": mean(outcomes)})

    def _mean_change(self, changes: np.ndarray) -> Estimate:
        return mean(changes)

    def cells(self, line: dict[str, Any]) -> dict[str, str | Estimate]:
        cells: dict[str, str | Estimate]
        cells = {"Old mean": rounded_text(line["old"]), "New mean": rounded_text(line["new"])}
        if self.outcomes is not None:
            cells["Mean outcome"] = read_estimate(line, "mean_outcome")
        return cells

    def summary(self, name_of: Namer) -> list[str]:
        return [
            f"{plural(line['rows'], 'prediction')} {line['move']}, by "
            f"{rounded_text(abs(line['new'] - line['old']))} on average."
            for line in self.lines
            if line["move"] != "the same"
        ]

    def group_words(self, name_of: Namer) -> tuple[str, str, str]:
        return "The mean prediction for each group", "Higher", "Lower"
