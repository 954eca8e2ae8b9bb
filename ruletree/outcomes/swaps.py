"""Swap sets: the rows that a new model decides otherwise than an old one, and their outcomes."""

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
    """Two models' predictions for the same rows. Each kind of outcome says how a row can move."""

    old: np.ndarray
    new: np.ndarray
    outcomes: np.ndarray | None
    """The true outcomes, if any were given, with a missing value where one is not known."""
    pos_label: Label | None = None

    style: ClassVar[str]
    """The format of a rate or a mean."""

    @cached_property
    def has_moved(self) -> np.ndarray:
        return self.old != self.new

    @property
    def n_without_outcome(self) -> int:
        """The number of rows whose outcome is missing, if any outcomes were given."""
        return 0 if self.outcomes is None else int(pd.isna(self.outcomes).sum())

    def moved_rows(self, index: pd.Index) -> pd.DataFrame:
        """Tabulate the rows that move, under their labels in this index of all rows."""
        table = pd.DataFrame({"old": self.old, "new": self.new}, index)
        if self.outcomes is not None:
            table["outcome"] = self.outcomes
        return table[self.has_moved].infer_objects()

    @cached_property
    def lines(self) -> list[dict[str, Any]]:
        """The figures of each way to move, and then of each way to stay, to judge the first by."""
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
        """Measure how one group's share of the counted class, or its mean prediction, changes."""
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
        """Return each set's name, its old and new prediction, and the positions of its rows."""

    @abstractmethod
    def _outcome_figures(self, outcomes: np.ndarray) -> dict[str, float]: ...

    def _scores(self, predictions: np.ndarray) -> np.ndarray:
        """Return the numbers whose mean is followed for each group."""
        return predictions

    @abstractmethod
    def _mean_change(self, changes: np.ndarray) -> Estimate: ...

    # Wording.

    def move_text(self, line: dict[str, Any], name_of: Namer) -> str:
        """Name the move of one of the `lines`, for a reader."""
        return line["move"]

    @abstractmethod
    def cells(self, line: dict[str, Any]) -> dict[str, str | Estimate]:
        """Return what a page shows of one of the `lines` besides its size, by the heading."""

    def notes(self, name_of: Namer) -> list[str]:
        """Return the sentences that a reader needs before those cells."""
        return []

    @abstractmethod
    def summary(self, name_of: Namer) -> list[str]:
        """Describe each of the main moves in a sentence."""

    @abstractmethod
    def group_words(self, name_of: Namer) -> tuple[str, str, str]:
        """Say what `effect_on` measures, and give the headings of its "up" and "down"."""
