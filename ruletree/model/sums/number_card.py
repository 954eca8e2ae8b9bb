"""A scorecard for a number: a base value, round amounts, and amounts for each unit of a column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_TARGET
from ruletree._base.tables import Table
from ruletree._base.wording import Label, exact_text, name_text, plural
from ruletree.columns.column import finite_number
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, count_conditions
from ruletree.model.core.form import check_note, short_hash
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Rule
from ruletree.model.sums.card import (
    MAX_TABLE_LINES,
    Card,
    ScorecardExplanation,
    TotalsTable,
    check_parts,
    listed,
    points_text,
)
from ruletree.model.sums.lines import Line
from ruletree.model.sums.sum import Link
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.number.fidelity import ResidualFidelity
from ruletree.outcomes.outcome import Outcome

MEANING = "The total is the prediction."
UNITS_NOTE = "Units are counted from the lower number. A value beyond either one counts as that."
RANGES_NOTE = "Between two totals of the table the range is interpolated, and beyond them it stays."
RANGES_HEADER = ("Total", "95% of outcomes: from", "to")

_MAX_AMOUNT = 100 * MAX_TARGET  # Lines may offset each other.

ErrorRange = tuple[float, float, float]
"""A total, and what is added to it for the low and the high end of its prediction interval."""


@dataclass(frozen=True, eq=False, repr=False)
class NumberScorecard(Card):
    """A base value and lines with amounts, whose total is the predicted number.

    Attributes:
        base_value: The prediction for a row to which no line applies.
        rules: Each has the evidence of the training rows that match it, and predicts its amount.
        points: The amount of each rule.
        slopes: Lines with `points` for each unit of their one or two `slopes`, for the rows that
            pass their `conditions`. A slope has a `column`, its `low` and `high` bound, and the
            value that stands in `if_missing`.
        missing_points: By column, the amount that a missing or unknown value adds.
        error_ranges: For some totals: the total, and what is added to it for the ends of the 95%
            prediction interval. Any change to the lines drops them.
    """

    rules: tuple[Rule, ...]
    points: tuple[float, ...]
    schema: Schema
    target: Outcome
    _: KW_ONLY
    base_value: float
    slopes: tuple[Line, ...] = ()
    missing_points: Mapping[str, float] = field(default_factory=dict)
    error_ranges: tuple[ErrorRange, ...] = field(default=(), compare=False)
    fidelity_figures: tuple[float, ...] = field(default=(), compare=False)
    """For an imitation: the held-out rows, its mean squared error, and the answers' variance."""
    fingerprint: str | None = field(default=None, compare=False)
    points_noun = "amount"

    def __post_init__(self) -> None:
        check_parts(self.schema, self.target)
        own = vars(self)
        own["base_value"] = _checked_amount(self.base_value)
        self._check_rules(_checked_amount)
        own["slopes"] = tuple(map(self._checked_line, listed(self.slopes, "slopes")))
        stand_ins = {(s.column, s.if_missing) for line in self.slopes for s in line.slopes}
        if len(dict(stand_ins)) < len(stand_ins):
            raise RuletreeError("All slopes on one column must count a missing value alike.")
        self._check_ranges()
        self._drop_if_edited("error_ranges", "fidelity_figures")

    def _checked_line(self, line: Line) -> Line:
        slopes = tuple(slope.suited_to(self.schema) for slope in line.slopes)
        # Proofs rest on a total being a straight line along each column, between its bounds.
        if not 0 < len({slope.column for slope in slopes}) == len(slopes) <= 2:
            raise RuletreeError("A line has the units of one column, or of two different ones.")
        conditions = tuple(condition.suited_to(self.schema) for condition in line.conditions)
        line = Line(conditions, _checked_amount(line.points), slopes)
        _checked_amount(line.reach)
        return line

    def _check_ranges(self) -> None:
        ranges = tuple(tuple(map(_checked_amount, line)) for line in self.error_ranges)
        is_rising = all(lower[0] < upper[0] for lower, upper in pairwise(ranges))
        if not (is_rising and all(len(line) == 3 and line[1] <= 0 <= line[2] for line in ranges)):
            raise RuletreeError("Each error range is a total, in rising order, and two offsets.")
        if self.fidelity_figures and not (
            len(self.fidelity_figures) == 3 and min(self.fidelity_figures) >= 0
        ):
            raise RuletreeError("A card's fidelity is three numbers, none of them negative.")
        vars(self)["error_ranges"] = ranges

    def prediction_interval(self, X: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return for each row the low and the high end of where 95% of new outcomes lie."""
        return self.interval_at(self.predict(X))

    @property
    def n_conditions(self) -> int:
        """The number of bounds, sets and slopes in all lines. A slope's own bounds are free."""
        of_slopes = sum(len(own.slopes) + count_conditions(own.conditions) for own in self.slopes)
        return super().n_conditions + of_slopes

    @property
    def fidelity(self) -> Fidelity | None:
        return ResidualFidelity.of(*self.fidelity_figures) if self.fidelity_figures else None

    # The rest is for ruletree's own packages.

    def interval_at(self, totals: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the prediction interval at each of these totals."""
        if not self.error_ranges:
            raise RuletreeError("This card has no errors to make an interval of. Use recount.")
        knots, lows, highs = np.array(self.error_ranges).T
        return totals + np.interp(totals, knots, lows), totals + np.interp(totals, knots, highs)

    @cached_property
    def link(self) -> Link:  # type: ignore[override]
        return Link("identity", (self.base_value,))

    @property
    def slope_lines(self) -> Sequence[Line]:
        return self.slopes

    @property
    def conditions(self) -> Iterator[Condition]:
        return chain(super().conditions, *(line.conditions for line in self.slopes))

    @cached_property
    def used_columns(self) -> Collection[int]:
        return {self.schema.positions[name] for line in self.lines for name in line.columns}

    @property
    def has_whole_totals(self) -> bool:
        return False

    @property
    def is_counted(self) -> bool:
        return bool(self.error_ranges)

    @property
    def size_text(self) -> str:
        n_lines = len(self.rules) + len(self.slopes)
        return f"{plural(n_lines, 'line')}, {plural(self.n_conditions, 'condition')}"

    def score_name(self, index: int = 0, positive: int = 1) -> str:
        return self.target.name

    def cause_texts(self, rows: Rows) -> list[str]:
        return [""] * len(rows)

    def renamed(self, labels: ColumnLabels, **others: Any) -> Self:
        return super().renamed(labels, slopes=tuple(own.renamed(labels) for own in self.slopes))

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> ScorecardExplanation:
        return NumberCardExplanation(prediction, output, self, rows, row)

    @property
    def instruction(self) -> str:
        return f"Start from {exact_text(self.base)}, and add every line that applies."

    @property
    def meaning(self) -> str:
        return MEANING

    def total_text(self, total: Any) -> str:
        if not self.error_ranges:
            return "Total"
        low, high = (self.target.value_text(float(end)) for end in self.interval_at(total))
        return f"Total. 95% of new outcomes lie from {low} to {high}."

    def table(self, max_lines: int = MAX_TABLE_LINES) -> TotalsTable:
        cells = [[exact_text(total), *map(points_text, ends)] for total, *ends in self.error_ranges]
        return TotalsTable("How far outcomes lie from the total", list(RANGES_HEADER), cells)

    @property
    def notes(self) -> list[str]:
        stand_ins = {own.column: own.if_missing for line in self.slopes for own in line.slopes}
        notes = [UNITS_NOTE] if self.slopes else []
        if stand_ins:
            pairs = (f"{name_text(name)} = {exact_text(own)}" for name, own in stand_ins.items())
            notes.append(f"For its units, a missing value counts as: {', '.join(pairs)}.")
        return [*notes, *super().notes, *[RANGES_NOTE] * (len(self.error_ranges) > 1)]

    @property
    def _hashed_texts(self) -> list[str]:
        slopes = {repr(own) for line in self.slopes for own in line.slopes}
        return [repr(self.base), *sorted(slopes)]

    @property
    def ranges_hash(self) -> str:
        """The hash of the printed table."""
        return short_hash([repr(self.error_ranges)])

    def _blocks(self) -> list[list[str]]:
        *blocks, notes = super()._blocks()
        return [*blocks, notes + [check_note(self.lines_hash, self.ranges_hash)] * self.is_counted]


def _checked_amount(value: object) -> float:
    if abs(amount := finite_number(value, "An amount")) > _MAX_AMOUNT:
        raise RuletreeError(f"An amount is past the limit of ±{_MAX_AMOUNT:g}.")
    return amount


@dataclass(frozen=True, eq=False, repr=False)
class NumberCardExplanation(ScorecardExplanation):
    """The amounts that add up to a row's predicted number."""

    model: NumberScorecard

    @property
    def prediction_interval(self) -> tuple[float, float] | None:
        """Where 95% of new outcomes lie, or None for a card that was not counted."""
        if not self.model.error_ranges:
            return None
        low, high = self.model.interval_at(self.total)
        return float(low), float(high)

    def _card_details(self) -> dict[str, Any]:
        interval = self.prediction_interval
        return {"base_value": self.model.base, "prediction_interval": interval and list(interval)}
