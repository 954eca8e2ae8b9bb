"""Swap-set analysis: the rows whose prediction changes from an old model to a new one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ruletree._base.intervals import Estimate, estimate_columns
from ruletree._base.wording import Label
from ruletree.outcomes.evaluation import Namer


@dataclass(frozen=True, eq=False)
class Swaps(ABC):
    """An old and a new model's predictions for the same rows, grouped by how they change.

    A *move* is one such group: "good → bad" or "stays good" for classes, "higher" for a number.
    """

    old: np.ndarray
    new: np.ndarray
    outcomes: np.ndarray | None
    """The true outcomes, if any were given, with a missing value where one is not known."""
    pos_label: Label | None = None

    style: ClassVar[str]
    """The format specification of a rate or a mean, such as ".1%"."""

    @cached_property
    def has_moved(self) -> np.ndarray:
        return self.old != self.new

    @property
    def n_without_outcome(self) -> int:
        """The number of rows whose outcome is missing, if any outcomes were given."""
        return 0 if self.outcomes is None else int(pd.isna(self.outcomes).sum())

    def moved_rows(self, index: pd.Index) -> pd.DataFrame:
        """Tabulate the rows whose prediction changes, labelled from `index`, that of all rows."""
        table = pd.DataFrame({"old": self.old, "new": self.new}, index)
        if self.outcomes is not None:
            table["outcome"] = self.outcomes
        return table[self.has_moved].infer_objects()

    @cached_property
    def lines(self) -> list[dict[str, Any]]:
        """A record for each move, with its rows and true outcomes. Unchanged rows come last."""
        lines = []
        for move, old, new, rows in self._sets():
            line = {"move": move, "old": old, "new": new}
            line |= {"rows": len(rows), "share": len(rows) / len(self.old)}
            if self.outcomes is not None:
                known = self.outcomes[rows][pd.notna(self.outcomes[rows])]
                line |= {"with_outcome": len(known), **self._outcome_figures(known)}
            lines.append(line)
        return lines

    def table(self) -> pd.DataFrame:
        """Return the `lines` as a table, indexed by the move."""
        return pd.DataFrame(self.lines).set_index("move")

    def effect_on(self, is_member: np.ndarray) -> dict[str, float]:
        """Measure the change in a group's share predicted as `pos_label`, or mean prediction."""
        before, after = self._scores(self.old[is_member]), self._scores(self.new[is_member])
        return {
            "rows": len(before),
            "up": int(np.sum(after > before)),
            "down": int(np.sum(after < before)),
            "old": before.mean(),
            "new": after.mean(),
            **estimate_columns({"change": self._mean_change(after - before)}),
        }

    @abstractmethod
    def _sets(self) -> list[tuple[str, Label, Label, np.ndarray]]:
        """Return each move's name, its old and new prediction, and the positions of its rows."""

    @abstractmethod
    def _outcome_figures(self, outcomes: np.ndarray) -> dict[str, float]: ...

    def _scores(self, predictions: np.ndarray) -> np.ndarray:
        """Return the numbers that `effect_on` averages: the predictions, or 1 for `pos_label`."""
        return predictions

    @abstractmethod
    def _mean_change(self, changes: np.ndarray) -> Estimate: ...

    # Wording.

    def move_text(self, line: dict[str, Any], name_of: Namer) -> str:
        """Return the display name of the move in one of the `lines`, such as "good → bad"."""
        return line["move"]

    @abstractmethod
    def cells(self, line: dict[str, Any]) -> dict[str, str | Estimate]:
        """Return a page's table cells for one of the `lines`, by heading, but for its size."""

    def notes(self, name_of: Namer) -> list[str]:
        """Return the sentences that explain the table of `cells`."""
        return []

    @abstractmethod
    def summary(self, name_of: Namer) -> list[str]:
        """Return a sentence for each main change of prediction from the old model to the new."""

    @abstractmethod
    def group_words(self, name_of: Namer) -> tuple[str, str, str]:
        """Say what `effect_on` measures, and give the headings of its "up" and "down"."""
