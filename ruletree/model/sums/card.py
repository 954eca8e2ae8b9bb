"""What every kind of scorecard shares: lines with points, which a reader adds up.

Card
├─ Scorecard            whole points, whose total gives the risk of a class (scorecard.py)
├─ SurvivalScorecard    the same for the risk of an event by a horizon (survival_card.py)
└─ NumberScorecard      amounts and slopes, whose total is the prediction (number_card.py)
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_POINTS
from ruletree._base.tables import Table
from ruletree._base.wording import Label, aligned_lines, exact_text, name_text, one_line, plural
from ruletree.columns.column import finite_number
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.form import MadeOfRules, condition_notes, evidence_text, short_hash
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import Explanation
from ruletree.model.core.rule import Addend, Rule
from ruletree.model.rules.evidence import (
    FINGERPRINT_LENGTH,
    check_rule_evidence,
    rule_fingerprint,
    with_valid_evidence,
)
from ruletree.model.sums.card_tables import Item, card_items, possible_totals
from ruletree.model.sums.lines import Line
from ruletree.model.sums.sum import Sum
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.outcome import Outcome

EMPTY_NOTE = (
    "The card is empty: allowing for how many were tried, no condition beat chance. More rows or "
    "fewer columns may find one. Or write a score from what is known, and count it."
)
CONTRAST_NOTE = "If the training rows also chose the rules, expect less contrast on new rows."
MAX_TABLE_LINES = 60  # About a page. Beyond it, neighbouring totals share a line.


class TotalsTable(NamedTuple):
    """The texts of the table in which a reader looks up a total."""

    caption: str
    header: list[str]
    cells: list[list[str]]
    left: tuple[int, ...] = ()
    """The columns that are aligned on the left."""
    risks: Sequence[float] = ()
    """The risk by which each line's second cell is shaded, if there are risks."""
    highs: Sequence[int] = ()
    """The highest total of each line, if each is for a range of whole totals."""

    def lines(self) -> list[str]:
        return aligned_lines([self.header, *self.cells], self.left) if self.cells else []


class Card(MadeOfRules, Sum):
    """A sum that is meant to be worked out on paper. Each kind is a frozen dataclass."""

    points: tuple[Any, ...]
    missing_points: Mapping[str, Any]
    knockouts: tuple[Rule, ...] = ()
    description = "a scorecard"
    points_noun: ClassVar[str] = "points"

    def total(self, X: Table) -> np.ndarray:
        """Return each row's total."""
        return self.totals(self.encode(X))

    @property
    def fidelity(self) -> Fidelity | None:
        """The fidelity of a card from `extract_rules` to the real model. Others have None."""
        return None

    # The rest is for ruletree's own packages.

    def _check_rules(self, checked_points: Callable[[object], float]) -> None:
        """Validate the rules and their points, as Python's own types, which can be saved."""
        own = vars(self)  # The card is frozen.
        own["points"] = tuple(map(checked_points, listed(self.points, "points")))
        rules = listed(self.rules, "rules")
        if len(rules) != len(self.points):
            raise RuletreeError(
                f"A scorecard needs points for each rule, but has {plural(len(rules), 'rule')} "
                f"and points for {len(self.points)}."
            )
        own["rules"] = tuple(map(self._checked_rule, rules, range(len(rules))))
        given, positions = self.missing_points, self.schema.positions
        if not isinstance(given, Mapping):
            raise RuletreeError(f"missing_points must map columns to points, not be {given!r}.")
        for name in given.keys() - positions.keys():
            raise unknown_name_error("column", name, positions)
        # Points for a column whose last rule was taken off the card would be hard to notice.
        tested = {condition.column for rule in self.rules for condition in rule.conditions}
        checked = {name: checked_points(given[name]) for name in sorted(tested & given.keys())}
        own["missing_points"] = {name: points for name, points in checked.items() if points}

    def _checked_rule(self, rule: object, index: int) -> Rule:
        """Return the rule validated, predicting what its points speak for, less stale counts."""
        schema, target = self.schema, self.target
        try:
            if not isinstance(rule, Rule):
                raise RuletreeError(f"Expected a Rule, not {type(rule).__name__}.")
            if not rule.conditions:
                raise RuletreeError(
                    "It has no conditions. Move the cut-off and the intercept instead."
                )
            conditions = tuple(condition.suited_to(schema) for condition in rule.conditions)
            speaks_for = self._speaks_for(self.points[index])
            suited = rule.with_checked(conditions=conditions, prediction=speaks_for)
            # No rule takes rows from another, so each is counted as the first of a list would be.
            (checked,) = with_valid_evidence([suited], schema, target)
            check_rule_evidence(checked.evidence, schema, target)
        except RuletreeError as error:
            raise RuletreeError(f"Rule {index + 1}: {error}") from None
        return checked

    def _speaks_for(self, points: float) -> Label:
        """Return the `prediction` of a rule with these points."""
        return points

    def _scoring(self) -> list[tuple[str, float]]:
        """Return what decides the totals, for a hash. Their order changes none."""
        schema, target = self.schema, self.target
        return sorted((rule_fingerprint(own, schema, target), n) for own, n in self.point_addends)

    def _drop_if_edited(self, *figures: str) -> None:
        """Empty these fields unless the card's `fingerprint` is new or is that of its lines."""
        positions = self.schema.positions  # Renaming a column is no edit.
        sloped = [
            (
                rule_fingerprint(Rule(conditions, points), self.schema, self.target),
                [(positions[name], *numbers) for name, *numbers in slopes],
            )
            for conditions, points, slopes in self.slope_lines
        ]
        own, content = vars(self), ascii((self.base, self._scoring(), sloped))
        fingerprint = sha256(content.encode()).hexdigest()[:FINGERPRINT_LENGTH]
        if own["fingerprint"] not in (None, fingerprint):
            own.update(dict.fromkeys(figures, ()))
        own["fingerprint"] = fingerprint

    @property
    def addends(self) -> Sequence[Addend]:
        return self.point_addends

    @cached_property
    def point_addends(self) -> Sequence[Addend]:
        addends = list(map(Addend, self.rules, self.points))
        for name, points in self.missing_points.items():
            is_missing = Condition(name, "is missing").suited_to(self.schema)
            addends.append(Addend(Rule((is_missing,), self._speaks_for(points)), points))
        return addends

    @property
    def listed_rules(self) -> Sequence[Rule]:
        return self.rules

    @property
    def has_whole_totals(self) -> bool:
        return True

    @cached_property
    def items(self) -> list[Item]:
        """The lines as they are printed, in groups."""
        return card_items(self)

    @property
    def lines(self) -> list[Line]:
        """The lines of all the `items`."""
        return [line for item in self.items for line in item.lines]

    @property
    def base(self) -> float:
        """The total of a row to which no line applies."""
        return self.link.base_values[0]

    def score_name(self, index: int = 0, positive: int = 1) -> str:
        return "total of points"

    def cause_texts(self, rows: Rows) -> list[str]:
        pairs = zip(self.totals(rows), self.knockout_numbers(rows), strict=True)
        return [f"by knock-out {n}" if n else f"by a total of {total}" for total, n in pairs]

    def knockout_numbers(self, rows: Rows) -> np.ndarray:
        """Return the number of the first knock-out that each row matches, or else 0."""
        numbers = np.zeros(len(rows), int)
        for number, rule in reversed(list(enumerate(self.knockouts, 1))):
            numbers[rule.matches(rows, self.schema)] = number
        return numbers

    @property
    def knockout_texts(self) -> list[str]:
        """Each knock-out as it is printed."""
        return [
            f"Knock-out {number}: IF {conjunction_text(rule.conditions)} THEN "
            f"{self.target.prediction_text(rule.prediction)}  ({evidence_text(rule, self.target)})"
            for number, rule in enumerate(self.knockouts, 1)
        ]

    def totals(self, rows: Rows) -> np.ndarray:
        """Return the total of each encoded row."""
        return self.scores(rows)[:, 0].astype(np.int64 if self.has_whole_totals else float)

    def lookup(self) -> dict[int, Label]:
        """Map each possible total to its prediction. Empty if the total is the prediction."""
        totals = possible_totals(self) if self.has_whole_totals else []
        return dict(zip(totals, self.labels_of(np.array(totals)).tolist(), strict=True))

    def renamed(self, labels: ColumnLabels, **others: Any) -> Self:
        return replace(
            self,
            rules=tuple(rule.renamed(labels) for rule in self.rules),
            missing_points={labels(name): own for name, own in self.missing_points.items()},
            schema=labels.shown_schema(self.schema),
            target=labels.shown_target(self.target),
            **others,
        )

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "ScorecardExplanation":
        return ScorecardExplanation(prediction, output, self, rows, row)

    # The pieces of a card's text, which its diagram, page and exports share.

    @property
    def heading(self) -> str:
        imitated = self.target.imitates
        notice = f"An imitation of {one_line(imitated)}, not the model itself. " if imitated else ""
        opening = f"{notice}Scorecard for {name_text(self.target.name)}"
        if not (self.items or self.knockouts):
            return f"{opening}, with no rules: every row has a total of {exact_text(self.base)}."
        return f"{opening}. {self.instruction}"

    @property
    def instruction(self) -> str:
        steps = ["the first knock-out that applies decides. Otherwise "] * bool(self.knockouts)
        steps += [f"start from {exact_text(self.base)}, and "] * bool(self.base)
        text = "".join([*steps, "add the points of every line that applies."])
        return text[0].upper() + text[1:]

    @property
    @abstractmethod
    def meaning(self) -> str:
        """The sentence that says what a total means."""

    @abstractmethod
    def total_text(self, total: Any) -> str:
        """Say what follows from one row's total."""

    @abstractmethod
    def table(self, max_lines: int = MAX_TABLE_LINES) -> TotalsTable:
        """Return the table in which a reader looks up a total."""

    @property
    def notes(self) -> list[str]:
        """The notes that a reader needs in order to apply the card, and to weigh its figures."""
        parts: list[Rule | Line] = [*self.knockouts, *self.lines]
        return condition_notes([own for part in parts for own in part.conditions], self.schema)

    @property
    def lines_hash(self) -> str:
        """The hash of the printed points and conditions, by which a text is known as unedited."""
        lines = [line for line in self.lines if line.points]
        texts = sorted(f"{line.points} {line.text}" for line in lines)
        parts: list[Rule | Line] = [*self.knockouts, *lines]
        notes = condition_notes([own for part in parts for own in part.conditions], self.schema)
        return short_hash([*texts, *sorted(notes), *self._hashed_texts])

    @property
    def _hashed_texts(self) -> list[str]:
        """What else the printed figures depend on."""
        return []

    def _blocks(self) -> list[list[str]]:
        """Return the paragraphs of the text that follow the points."""
        return [[self.meaning], self.table().lines(), self.notes]

    def __str__(self) -> str:
        groups = [
            [(points_text(own.points), own.text) for own in item.lines] for item in self.items
        ]
        points = points_lines(groups, self.points_noun) if groups else []
        blocks = [[self.heading], self.knockout_texts, points, *self._blocks()]
        if self.fidelity:
            blocks.append([str(self.fidelity)])
        return "\n\n".join("\n".join(block) for block in blocks if block)

    __repr__ = __str__


def check_parts(schema: object, target: object) -> None:
    if not (isinstance(schema, Schema) and isinstance(target, Outcome)):
        raise RuletreeError("A scorecard needs the schema and the target of a fitted model.")


def listed(given: object, what: str) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise RuletreeError(f"A scorecard needs a list of {what}, not {given!r}.")
    return list(given)


def whole_number(value: object, what: str) -> int:
    number = finite_number(value, what)
    if not (number.is_integer() and abs(number) <= 2**53):
        raise RuletreeError(f"{what} must be a whole number, not {value!r}.")
    return int(number)


def whole_points(value: object) -> int:
    points = whole_number(value, "A rule's points")
    if abs(points) > MAX_POINTS:
        raise RuletreeError(f"A rule has {points:,} points, past the limit of ±{MAX_POINTS:,}.")
    return points


def points_text(points: float) -> str:
    """Write points with their sign, such as "+2", "0" or "-1"."""
    return f"{'+' * bool(points > 0)}{exact_text(points)}"


def span_text(low: object, high: object) -> str:
    return str(low) if low == high else f"{low} to {high}"


def points_lines(groups: Sequence[Sequence[tuple[str, str]]], noun: str) -> list[str]:
    """Lay out points and texts under a header, with an empty line around a group of several."""
    width = max(6, *(len(points) for group in groups for points, _ in group), 0)
    lines = [f"{noun.capitalize():>{width}}  Condition"]
    was_several = False
    for group in groups:
        is_several = len(group) > 1
        if (is_several or was_several) and len(lines) > 1:
            lines.append("")
        lines += [f"{points:>{width}}  {text}" for points, text in group]
        was_several = is_several
    return lines


@dataclass(frozen=True, eq=False, repr=False)
class ScorecardExplanation(Explanation):
    """The points that add up to a row's total, which alone gives its prediction."""

    model: Card

    @cached_property
    def points(self) -> tuple[Any, ...]:
        """What each slope adds, then each rule, and then each of the `missing_points`."""
        return tuple(map(self.added_by, self.model.summed_lines))

    @property
    def total(self) -> Any:
        """The sum of `points`, and of any base value."""
        return self.model.totals(self._own_row)[0].item()

    @property
    def knockout(self) -> int | None:
        """The number of the knock-out that decides in place of the total, if one does."""
        return int(self.model.knockout_numbers(self._own_row)[0]) or None

    def knockout_lines(self) -> list[str]:
        """Say which knock-out decides and on which values, or that none applies."""
        if self.knockout is None:
            return ["No knock-out applies."] * bool(self.model.knockouts)
        names = Line(self.model.knockouts[self.knockout - 1].conditions, 0).columns
        return [
            self.model.knockout_texts[self.knockout - 1],
            f"It decides, whatever the total. This row: {'; '.join(map(self.value_text, names))}.",
        ]

    @property
    def probabilities(self) -> dict[Label, float]:
        """The probability of each class. Empty for a card that has no risks, or no classes."""
        return super().probabilities if self.model.has_risks else {}

    @property
    def warnings(self) -> list[str]:
        """The usual warnings, and one for each missing value that bears on the total."""
        missing_columns: dict[str, None] = {}
        for line in self.model.summed_lines[: -len(self.model.missing_points) or None]:
            names = [own.column for own in self._failed(line.conditions)]
            if all(self.values[name] is None for name in names):
                names += [own.column for own in line.slopes if self.values[own.column] is None]
                missing_columns |= dict.fromkeys(names)
        return super().warnings + [
            f"Column {name!r} is missing. With a value there, the total might differ."
            for name in missing_columns
        ]

    @cached_property
    def _own_row(self) -> Rows:
        return Rows(self.rows.row(self.row)[None])

    def applies(self, line: Line) -> bool:
        """Return whether the row passes the conditions of this line of the card."""
        return not self._failed(line.conditions)

    def added_by(self, line: Line) -> Any:
        """Return what this line of the card adds for the row."""
        return line.values(self._own_row, self.model.schema)[0].item()

    def line_texts(self, line: Line) -> tuple[str, str, str]:
        """Write a line of the card, the row's values in its columns, and what it adds or would."""
        values = "; ".join(map(self.value_text, line.columns))
        if not line.slopes:
            return line.text, values, points_text(line.points)
        added = points_text(float(f"{self.added_by(line._replace(conditions=())):.10g}"))
        return f"{points_text(line.points)} {line.text}", values, added

    def shown_lines(self) -> tuple[list[tuple[str, str, str]], list[tuple[str, str, str]]]:
        """Return the `line_texts` of the base and the lines that apply, and those of the others."""
        card, missed = self.model, []
        earned = [("Base value", "", exact_text(card.base))] if card.base else []
        for item in card.items:
            for line in item.lines:
                if self.applies(line):
                    earned.append(self.line_texts(line))
                elif not (item.is_banded or line.is_for_missing):
                    missed.append(self.line_texts(line))
        return earned, missed

    @property
    def shown_total(self) -> str:
        """The total as text, without the last digits that floating-point sums leave."""
        return exact_text(float(f"{self.total:.10g}"))

    def _failed(self, conditions: tuple[Condition, ...]) -> list[Condition]:
        schema, row = self.model.schema, self._own_row.values[0]
        return [
            own
            for own in conditions
            if not own.passes(row[schema.positions[own.column]], schema[own.column])
        ]

    def _details(self) -> dict[str, Any]:
        card = self.model
        numbers = [None] * len(card.slope_lines) + list(range(1, len(card.rules) + 1))
        numbers += [None] * len(card.missing_points)
        lines = zip(numbers, self.model.summed_lines, self.points, strict=True)
        rules = [
            {"rule": number, "conditions": line.text, "points": points}
            for number, line, points in lines
            if self.applies(line)
        ]
        knockout = {"knockout": self.knockout} if card.knockouts else {}
        return {**knockout, "total": self.total, **self._card_details(), "rules": rules}

    def _card_details(self) -> dict[str, Any]:
        names = ("cut_off", "pos_label")
        details = {name: getattr(self.model, name) for name in names if hasattr(self.model, name)}
        return details | ({"base_value": int(self.model.base)} if self.model.base else {})

    def lines(self) -> list[str]:
        earned, missed = self.shown_lines()
        group = [(added, text + (own and f"  (this row: {own})")) for text, own, added in earned]
        meaning = "Total" if self.knockout else self.model.total_text(self.total)
        group.append((self.shown_total, meaning))
        lines = [*self.knockout_lines(), *points_lines([group], self.model.points_noun)]
        others = [f"  {text}  (this row: {own}), worth {worth}" for text, own, worth in missed]
        return [*lines, "Does not apply:", *others] if others else lines
