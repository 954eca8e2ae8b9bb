"""A line of a scorecard: points for passing some conditions, perhaps for each unit of a column."""

from math import prod
from typing import NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import exact_text, name_text
from ruletree.columns.column import ColumnKind, finite_number
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Rule


class Slope(NamedTuple):
    """The units by which a column is above `low`, counted no further than `high`."""

    column: str
    low: float
    high: float
    if_missing: float
    """The value that stands in for a missing one."""

    def units(self, values: np.ndarray) -> np.ndarray:
        known = np.where(np.isnan(values), self.if_missing, values)
        return np.clip(known, self.low, self.high) - self.low

    def suited_to(self, schema: Schema) -> "Slope":
        """Return the slope with plain floats, or raise if it cannot apply to its column."""
        if self.column not in schema.positions:
            raise unknown_name_error("column", self.column, schema.positions)
        if schema[self.column].kind is not ColumnKind.NUMBER:
            raise RuletreeError(f"Column {self.column!r} holds no numbers, so it has no units.")
        low, high, if_missing = (finite_number(own, "A slope's bound") for own in self[1:])
        if not low < high:
            raise RuletreeError(f"A slope must run from a lower number to a higher, not {self}.")
        return Slope(self.column, low, high, if_missing)

    def __str__(self) -> str:
        bounds = f"from {exact_text(self.low)} to {exact_text(self.high)}"
        return f"each unit of {name_text(self.column)} {bounds}"


class Line(NamedTuple):
    """The points of a row that passes all the conditions, times the units of each slope."""

    conditions: tuple[Condition, ...]
    points: float
    slopes: tuple[Slope, ...] = ()

    @property
    def text(self) -> str:
        conditions = conjunction_text(self.conditions)
        if not self.slopes:
            return conditions
        return f"for {', times '.join(map(str, self.slopes))}{conditions and ', if '}{conditions}"

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the line reads."""
        names = [own.column for own in self.slopes] + [own.column for own in self.conditions]
        return list(dict.fromkeys(names))

    @property
    def is_for_missing(self) -> bool:
        """Whether the line applies to nothing but a missing or unknown value."""
        return not self.slopes and [own.operator for own in self.conditions] == ["is missing"]

    @property
    def reach(self) -> float:
        """The most that the line can add, or take away."""
        return self.points * prod(slope.high - slope.low for slope in self.slopes)

    def values(self, rows: Rows, schema: Schema) -> np.ndarray:
        """Return what the line adds for each encoded row."""
        values = self.points * Rule(self.conditions, 0).matches(rows, schema)
        for slope in self.slopes:
            values = values * slope.units(rows.column(schema.positions[slope.column]))
        return values + 0  # A negative zero would be printed with its sign.

    def renamed(self, labels: ColumnLabels) -> "Line":
        return Line(
            tuple(condition.renamed(labels) for condition in self.conditions),
            self.points,
            tuple(slope._replace(column=labels(slope.column)) for slope in self.slopes),
        )
