"""What a text says, before it is a model."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_WRITTEN_RULES
from ruletree.columns.schema import Schema
from ruletree.language.alternatives import Conjunction, check_growth
from ruletree.language.cursor import Cursor
from ruletree.language.outcomes import Consequent
from ruletree.language.printed import Printed
from ruletree.model.sums.bands import Line
from ruletree.model.sums.totals import StatedRisk


class DraftRule(NamedTuple):
    conditions: Conjunction
    outcome: Consequent
    number: int | None = None
    """The one that the text puts before it."""


@dataclass
class Draft:
    """A list has `rules` and a `default`. A card has `lines`, and a default below its cut-off."""

    schema: Schema
    cursor: Cursor | None = None
    target_name: str | None = None
    rules: list[DraftRule] = field(default_factory=list)
    default: Consequent | None = None
    lines: list[Line] = field(default_factory=list)
    cut_off: int | None = None
    positive: Consequent | None = None
    """What a total at the cut-off or above it gives."""
    stated_risks: list[StatedRisk] = field(default_factory=list)
    printed: Printed = field(default_factory=Printed)
    doubts: list[str] = field(default_factory=list)
    n_conditions: int = 0

    @property
    def is_card(self) -> bool:
        return bool(self.lines or self.stated_risks) or self.cut_off is not None

    @property
    def outcomes(self) -> list[Consequent]:
        listed = [*(rule.outcome for rule in self.rules), self.positive, self.default]
        return [outcome for outcome in listed if outcome is not None]

    def add(self, part: DraftRule | Line) -> None:
        if isinstance(part, Line):
            self.lines.append(part)
        else:
            self.rules.append(part)
        self.n_conditions += len(part.conditions)
        check_growth(1, self.n_conditions)
        if len(self.rules) + len(self.lines) > MAX_WRITTEN_RULES:
            raise RuletreeError(f"There are more rules than the limit of {MAX_WRITTEN_RULES:,}.")

    def check_is_complete(self) -> None:
        if self.is_card:
            if self.cut_off is None:
                raise self.error('A scorecard needs a cut-off, as in "CUT-OFF 3 gives bad".')
        elif self.default is None:
            if not self.rules:
                raise RuletreeError('The text has no rules, such as "IF age < 18 THEN bad".')
            raise self.error('The rules need a last line for other rows, as in "OTHERWISE good".')

    def error(self, message: object, at: int | None = None) -> RuletreeError:
        """At this place, by default the end of the text."""
        if self.cursor is None:
            return RuletreeError(str(message))
        return self.cursor.error(message, len(self.cursor.text.rstrip()) if at is None else at)
