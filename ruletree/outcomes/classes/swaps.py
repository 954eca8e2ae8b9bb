"""Comparing an old and a new classifier: the rows that move from each class to each other."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ruletree._base.intervals import (
    Estimate,
    bounded_mean,
    estimate_columns,
    proportion,
    read_estimate,
)
from ruletree._base.wording import Label, label_text, plural
from ruletree.outcomes.classes.evaluation import class_codes
from ruletree.outcomes.evaluation import Namer
from ruletree.outcomes.outcome import Outcome
from ruletree.outcomes.swaps import Swaps

_MAX_MOVES_IN_SUMMARY = 6


@dataclass(frozen=True, eq=False)
class ClassSwaps(Swaps):
    """An old and a new classifier's predictions for the same rows, grouped by pair of classes."""

    pos_label: Label

    style = ".1%"

    @classmethod
    def of(
        cls,
        targets: tuple[Outcome, Outcome],
        predictions: tuple[np.ndarray, np.ndarray],
        outcomes: pd.Series | None,
        pos_label: Label | None,
    ) -> Self:
        """Decode both models' predictions, and choose one positive class for the comparison."""
        old, new = targets
        before, after = (
            np.array(target.classes, object)[codes]
            for target, codes in zip(targets, predictions, strict=True)
        )
        if pos_label is None:
            pos_label = new.pos_label if old.pos_label is None else old.pos_label
        target = old if pos_label is None or pos_label in old.classes else new
        if target.rarest_class is None and new.rarest_class in target.classes:
            target = replace(target, rarest_class=new.rarest_class)
        actual = None
        if outcomes is not None:
            labels, codes = class_codes(outcomes, target.classes)
            actual = np.array([*labels, None], object)[codes]
        has_outcomes = actual is not None and pd.notna(actual).any()
        event = target.choose_pos_label(pos_label, actual if has_outcomes else before)
        assert event is not None
        return cls(before, after, actual, event)

    def table(self) -> pd.DataFrame:
        return super().table().rename_axis(columns=f"event: {label_text(self.pos_label)}")

    def _sets(self) -> list[tuple[str, Label, Label, np.ndarray]]:
        pairs = pd.DataFrame({"old": self.old, "new": self.new}, dtype=object)
        sets = []
        for rows in pairs.groupby(["old", "new"], sort=False).indices.values():
            old, new = self.old[rows[0]], self.new[rows[0]]
            sets.append((self.move_text({"old": old, "new": new}, label_text), old, new, rows))
        return sorted(sets, key=lambda one: (one[1] == one[2], one[0]))

    def _outcome_figures(self, outcomes: np.ndarray) -> dict[str, float]:
        n_events = int(np.sum(outcomes == self.pos_label))
        event_rate = proportion(n_events, len(outcomes))
        return {"events": n_events, **estimate_columns({"event_rate": event_rate})}

    def _scores(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions == self.pos_label).astype(float)

    def _mean_change(self, changes: np.ndarray) -> Estimate:
        return bounded_mean(changes, -1, 1)

    def move_text(self, line: dict[str, Any], name_of: Namer) -> str:
        old, new = name_of(line["old"]), name_of(line["new"])
        return f"stays {old}" if line["old"] == line["new"] else f"{old} → {new}"

    def cells(self, line: dict[str, Any]) -> dict[str, str | Estimate]:
        if self.outcomes is None:
            return {}
        return {"Events": f"{line['events']:,}", "Event rate": read_estimate(line, "event_rate")}

    def notes(self, name_of: Namer) -> list[str]:
        if self.outcomes is None:
            return []
        return [
            f"An event is a row with the outcome {name_of(self.pos_label)}. Rates have 95% "
            "intervals. They flatter a model that was fitted on these rows."
        ]

    def summary(self, name_of: Namer) -> list[str]:
        moves = [line for line in self.lines if line["old"] != line["new"]]
        texts = []
        for line in sorted(moves, key=lambda line: -line["rows"])[:_MAX_MOVES_IN_SUMMARY]:
            text = f"{self.move_text(line, name_of)}: {plural(line['rows'], 'row')}"
            if n_known := line.get("with_outcome"):
                text += ", of which"
                if n_known < line["rows"]:
                    text += f" {n_known:,} with a known outcome. Of those,"
                event_rate = read_estimate(line, "event_rate").phrase()
                text += f" {event_rate} had the outcome {name_of(self.pos_label)}"
            elif self.outcomes is not None:
                text += ", of which none has an outcome"
            texts.append(f"{text}.")
        return texts

    def group_words(self, name_of: Namer) -> tuple[str, str, str]:
        event = name_of(self.pos_label)
        return f"The share of each group that is decided as {event}", f"To {event}", f"From {event}"
