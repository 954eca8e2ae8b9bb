"""Swap sets: the rows that one model decides otherwise than another, and what became of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree._base.intervals import Estimate, bounded_mean, estimate_columns, mean, proportion
from ruletree._base.wording import Label, label_text
from ruletree.measures.groupings import Grouping


@dataclass(frozen=True, eq=False)
class Swaps:
    """Two models' predictions for the same rows."""

    old: np.ndarray
    new: np.ndarray
    row_labels: pd.Index
    event: Label | None
    """None where numbers are predicted."""
    outcomes: np.ndarray | None
    """Missing where they are not known."""

    @cached_property
    def has_moved(self) -> np.ndarray:
        return self.old != self.new

    def moved_rows(self) -> pd.DataFrame:
        table = pd.DataFrame({"old": self.old, "new": self.new}, index=self.row_labels)
        if self.outcomes is not None:
            table["outcome"] = self.outcomes
        return table[self.has_moved].infer_objects()

    def table(self) -> pd.DataFrame:
        """A line for each way to move, and then for each way to stay, to judge the first by."""
        lines = []
        for move, rows in self._sets():
            line: dict[str, object] = {"move": move}
            if self.event is None:
                line |= {"old": self.old[rows].mean(), "new": self.new[rows].mean()}
            else:
                line |= {"old": self.old[rows[0]], "new": self.new[rows[0]]}
            line |= {"rows": len(rows), "share": len(rows) / len(self.old)}
            lines.append(line | self._outcome_figures(rows))
        table = pd.DataFrame(lines).set_index("move")
        if self.event is not None:
            table.columns.name = f"event: {label_text(self.event)}"
        return table

    def _sets(self) -> list[tuple[str, np.ndarray]]:
        if self.event is None:
            moves = {"higher": self.new > self.old, "lower": self.new < self.old}
            moves["the same"] = ~self.has_moved
            return [(move, np.flatnonzero(rows)) for move, rows in moves.items() if rows.any()]
        moved = []
        stayed = []
        pairs = pd.DataFrame({"old": self.old, "new": self.new}, dtype=object)
        for rows in pairs.groupby(["old", "new"], sort=False).indices.values():
            old = label_text(self.old[rows[0]])
            if self.has_moved[rows[0]]:
                moved.append((f"{old} → {label_text(self.new[rows[0]])}", rows))
            else:
                stayed.append((f"stays {old}", rows))
        return [pair for sets in (moved, stayed) for pair in sorted(sets, key=lambda p: p[0])]

    def _outcome_figures(self, rows: np.ndarray) -> dict[str, float]:
        if self.outcomes is None:
            return {}
        known = self.outcomes[rows][pd.notna(self.outcomes[rows])]
        figures: dict[str, float] = {"with_outcome": len(known)}
        if self.event is None:
            average = mean(known) if len(known) else Estimate()
            return figures | estimate_columns({"mean_outcome": average})
        figures["events"] = n_events = int(np.sum(known == self.event))
        return figures | estimate_columns({"event_rate": proportion(n_events, len(known))})

    def by_group(self, groupings: Sequence[Grouping]) -> pd.DataFrame:
        """For each group, the share that gets the event or the mean prediction, and its change."""
        lines = []
        for grouping in groupings:
            codes = np.array(grouping.codes)
            for code, group in enumerate(grouping.group_names):
                line = {"feature": grouping.name, "group": group}
                lines.append(line | self._effect_on(codes == code))
        return pd.DataFrame(lines).set_index(["feature", "group"])

    def _effect_on(self, is_member: np.ndarray) -> dict[str, float]:
        before = self.old[is_member]
        after = self.new[is_member]
        if self.event is None:
            change = mean(after - before)
        else:
            before = (before == self.event).astype(float)
            after = (after == self.event).astype(float)
            change = bounded_mean(after - before, -1, 1)  # Of pairs: each row is in both shares.
        return {
            "rows": len(before),
            "up": int(np.sum(after > before)),
            "down": int(np.sum(after < before)),
            "old": before.mean(),
            "new": after.mean(),
            **estimate_columns({"change": change}),
        }
