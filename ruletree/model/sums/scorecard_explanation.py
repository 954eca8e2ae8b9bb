"""The points that a row earned on a scorecard."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ruletree._base.wording import Label, label_text
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.explanation import Explanation
from ruletree.model.sums.scorecard_bands import Line, card_items
from ruletree.model.sums.scorecard_text import points_lines, points_text, risk_text

if TYPE_CHECKING:
    from ruletree.model.sums.scorecard import Scorecard


@dataclass(frozen=True, eq=False, repr=False)
class ScorecardExplanation(Explanation):
    """The points that add up to a row's total, which alone gives its risk and its decision."""

    model: "Scorecard"

    @cached_property
    def points(self) -> tuple[int, ...]:
        """For each of the card's rules, its points if the row matches it, and else 0."""
        pairs = zip(self.model.rules, self.model.points, strict=True)
        return tuple(0 if self._failed(rule.conditions) else points for rule, points in pairs)

    @property
    def total(self) -> int:
        """The sum of `points`."""
        return sum(self.points)

    @property
    def probabilities(self) -> dict[Label, float]:
        """The probability of each class. Empty for a card that has no risks."""
        return super().probabilities if self.model.has_risks else {}

    @property
    def warnings(self) -> list[str]:
        """Also names each missing value that alone kept a rule from matching."""
        missing_columns: dict[str, None] = {}
        for rule in self.model.rules:
            names = [condition.column for condition in self._failed(rule.conditions)]
            if all(self.values[name] is None for name in names):
                missing_columns |= dict.fromkeys(names)
        return super().warnings + [
            f"Column {name!r} is missing. With a value there, the total might differ."
            for name in missing_columns
        ]

    def applies(self, line: Line) -> bool:
        """Whether the row earns the points of this line of the card."""
        return not self._failed(line.conditions)

    def values_text(self, line: Line) -> str:
        """The row's own values in the columns that the line tests."""
        names = dict.fromkeys(condition.column for condition in line.conditions)
        return "; ".join(map(self.value_text, names))

    def _failed(self, conditions: tuple[Condition, ...]) -> list[Condition]:
        schema = self.model.schema
        values = self.rows.row(self.row)
        return [
            condition
            for condition in conditions
            if not condition.passes(
                values[schema.positions[condition.column]], schema[condition.column]
            )
        ]

    def _details(self) -> dict[str, Any]:
        card = self.model
        return {
            "total": self.total,
            "cut_off": card.cut_off,
            "pos_label": card.pos_label,
            "rules": [
                {
                    "rule": index + 1,
                    "conditions": conjunction_text(rule.conditions),
                    "points": points,
                }
                for index, (rule, points) in enumerate(zip(card.rules, card.points, strict=True))
                if not self._failed(rule.conditions)
            ],
        }

    def lines(self) -> list[str]:
        card = self.model
        earned = []
        missed = []
        for item in card_items(card):
            for line in item.lines:
                text = f"{line.text}  (this row: {self.values_text(line)})"
                if self.applies(line):
                    earned.append((points_text(line.points), text))
                elif not item.is_banded:
                    missed.append(f"  {text}, worth {points_text(line.points)}")
        side = "reaches" if self.total >= card.cut_off else "is below"
        total = f"Total, which {side} the cut-off of {card.cut_off}."
        if card.has_risks:
            risk = risk_text(float(card.risk_of(self.total)), card)
            kind = "stated risk" if card.stated_risks else "risk"
            total += f" The {kind} of {label_text(card.pos_label)} is {risk}."
        lines = points_lines([[*earned, (str(self.total), total)]])
        return [*lines, "Does not apply:", *missed] if missed else lines
