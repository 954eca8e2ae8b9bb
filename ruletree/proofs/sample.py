"""What real rows show of the values that are believable, and believable rows for a box."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_table, column_names, row_labels
from ruletree._base.wording import Label
from ruletree.columns.column import Column, new_category
from ruletree.columns.rows import Rows, is_unknown
from ruletree.columns.schema import Schema
from ruletree.model.core.form import Form
from ruletree.proofs.space import Axis, PartBox, Space, bits_of, members

_MAX_DECIMALS = 17


@dataclass(frozen=True, eq=False)
class RealRows:
    """A user's table, of which a counterexample should be a row, or nearly so."""

    rows: Rows
    present: Sequence[int]
    """The positions of the schema's columns that the table has."""
    labels: pd.Index

    @staticmethod
    def of(X: Table | None, schema: Schema, models: Sequence[Form]) -> "RealRows | None":
        """Encode the table, if there is one. It must have the columns that the models use."""
        if X is None:
            return None
        needed = (column.name for model in models for column in model.needed_columns)
        table = as_table(X)
        if table.shape[0] == 0:
            raise RuletreeError("X has no rows.")
        names = column_names(table) if schema.named else None
        wanted = schema.positions.keys() & {*needed, *(names or schema.positions)}
        present = sorted(schema.positions[name] for name in wanted)
        return RealRows(schema.encode(table, present, warns=False), present, row_labels(table))

    def column(self, position: int) -> np.ndarray:
        """Return a column's encoded values, which are all missing if the table lacks it."""
        if position not in self.present:
            return np.full(len(self.rows), np.nan)
        return self.rows.column(position)


class Sample:
    """The real rows, if there are any, as they lie in a space."""

    def __init__(self, space: Space, real: RealRows | None, complete_rows: bool) -> None:
        self.space = space
        self.real = real
        self._complete_rows = complete_rows
        self._columns = [
            real.column(space.schema.positions[axis.column.name]) if real else np.empty(0)
            for axis in space.axes
        ]
        self._observed = [np.unique(values[np.isfinite(values)]) for values in self._columns]

    @cached_property
    def points(self) -> np.ndarray:
        """The part of each real row on each axis."""
        points = np.zeros((len(self.real.rows) if self.real else 0, len(self._columns)), np.intp)
        for at, axis in enumerate(self.space.axes):
            points[:, at] = axis.parts_of(self._columns[at])
        return points

    @cached_property
    def whole_axes(self) -> dict[int, int]:
        """The parts with a whole number, for each axis on which the real rows have no other."""
        return {
            at: axis.whole
            for at, (axis, seen) in enumerate(zip(self.space.axes, self._observed, strict=True))
            if len(seen) and np.all(seen % 1 == 0)
        }

    def preferences(self) -> Iterator[tuple[int, int]]:
        """Yield axes with the parts that a believable row keeps to, the most important first."""
        axes = list(enumerate(self.space.axes))
        if self.real is None:
            yield from ((at, axis.whole) for at, axis in axes)
        yield from ((at, ~axis.unknown) for at, axis in axes)
        yield from ((at, self.ordinary_parts(at)) for at, _ in axes)
        yield from ((at, ~axis.missing) for at, axis in axes)

    def ordinary_parts(self, at: int) -> int:
        """Return the parts in the real rows' range, or else from 0 on unless a threshold is less."""
        axis = self.space.axes[at]
        seen = self._observed[at]
        if axis.column.has_categories:
            return -1
        if len(seen):
            return bits_of((axis.highs >= seen[0]) & (axis.lows <= seen[-1])) | axis.missing
        return -1 if axis.cuts[1].threshold < 0 else bits_of(axis.highs >= 0) | axis.missing

    def nearest_row(self, box: PartBox) -> int | None:
        """Find the real row that leaves a box on the fewest axes, and then by the fewest parts."""
        if self.real is None:
            return None
        costs = np.zeros(len(self.points))
        for at, axis in enumerate(self.space.axes):
            parts = np.arange(len(axis.values))
            distances = np.abs(parts[:, None] - list(members(box[at]))).min(axis=1)
            by_part = np.where(distances > 0, len(box) + distances / len(parts), 0)
            costs += by_part[self.points[:, at]]
        return int(costs.argmin())

    def values_in(self, box: PartBox, row: int | None) -> list[float]:
        """Choose a value in the box on each axis: the real row's own, or a round one near that."""
        return [
            self._value(at, parts, np.nan if row is None else self._columns[at][row], row is None)
            for at, parts in enumerate(box)
        ]

    def _value(self, at: int, parts: int, own: float, is_made_up: bool) -> float:
        axis = self.space.axes[at]
        seen = self._observed[at]
        if not is_made_up and parts >> int(axis.parts_of(np.array([own]))[0]) & 1:
            return own
        known = list(members(parts & axis.known))
        if not known:
            return axis.values[next(members(parts))]
        near = _typical(axis, seen) if np.isnan(own) else own
        if axis.column.has_categories:
            return float(min(known, key=lambda code: abs(code - near)))
        observed = seen[np.isin(axis.parts_of(seen), known)]
        options = observed.tolist() or [
            round_number(axis.lows[part], axis.highs[part], near) for part in known
        ]
        may_be_fraction = len(seen) > 0 and at not in self.whole_axes
        return min(
            options, key=lambda value: (value % 1 != 0 and not may_be_fraction, abs(value - near))
        )

    def filled_in(self, row: int) -> list[int]:
        """Return the positions of the values that a real row lacks, if rows must be complete."""
        if self.real is None or not self._complete_rows:
            return []
        values = self.real.rows.row(row)
        return [position for position in self.real.present if np.isnan(values[position])]

    def frame(self, rows: Sequence[Sequence[float]], row: int | None) -> pd.DataFrame:
        """Make a table of rows with these values on the axes, and elsewhere the real row's."""
        schema = self.space.schema
        values = np.zeros((len(rows), len(schema.columns)))
        lacks_categories = [column.has_categories and not column.codes for column in schema.columns]
        values[:, lacks_categories] = np.nan
        if self.real is not None and row is not None:
            values[:, self.real.present] = self.real.rows.row(row)[self.real.present]
            for position in self.filled_in(row):
                column = self.real.column(position)
                values[:, position] = next(iter(column[~np.isnan(column)]), 0.0)
        for name, at in self.space.index.items():
            values[:, schema.positions[name]] = [on_axes[at] for on_axes in rows]
        unknown: Mapping[int, Mapping[Any, Label]] = self.real.rows.unknown if self.real else {}
        return pd.DataFrame(
            {
                column.name: _decoded(values[:, at], column, unknown.get(at, {}).get(row))
                for at, column in enumerate(schema.columns)
            }
        )


def _typical(axis: Axis, seen: np.ndarray) -> float:
    """Return the median of the real values, or without any, of the thresholds."""
    amid = seen if len(seen) else [cut.threshold for cut in axis.cuts[1:-1]]
    return float(amid[len(amid) // 2]) if len(amid) else 0.0


def round_number(low: float, high: float, near: float) -> float:
    """Return the number from `low` to `high` with the fewest decimals, and of those the nearest."""
    nearest = float(min(max(near, low), high))
    for decimals in range(_MAX_DECIMALS):
        scaled = Fraction(nearest) * 10**decimals
        options = [whole / 10**decimals for whole in (floor(scaled), ceil(scaled))]
        if inside := [option for option in options if low <= option <= high]:
            return min(inside, key=lambda option: abs(option - nearest))
    return nearest


def _decoded(values: np.ndarray, column: Column, own_unknown: Label | None) -> pd.Series:
    """Decode a column's values into the type that a user's table would have."""
    if column.is_date:
        return pd.Series(values.astype("datetime64[D]").astype("datetime64[s]"))
    if not column.has_categories:
        is_whole = np.all(np.abs(values) < 2**53) and np.all(values % 1 == 0)
        return pd.Series(values.astype(np.int64) if is_whole else values)
    new = new_category(column) if own_unknown is None else own_unknown
    labels = [new if is_unknown(value) else column.decode(value) for value in values]
    return pd.Series(labels, dtype=object)
