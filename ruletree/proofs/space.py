"""Every possible row, with each column cut into bins whose values no condition tells apart.

In the code a column is an "axis" and a bin is a "part". A column that is tested by "age > 40" and
"age ≤ 60" has four bins: up to 40, over 40 up to 60, over 60, and missing. A set of bins is an
integer with a bit for each, so "age > 40" is 0b0110. A "box" has such a set for each column, and a
"point" is a row as one bin index for each. What holds for a bin holds for every value in it.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree.columns.column import Column, ColumnKind, encode_categories
from ruletree.columns.rows import UNKNOWN, Rows, is_unknown
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import Form
from ruletree.model.core.region import HIGHEST, LOWEST, Cut
from ruletree.model.sums.linear import LinearModel
from ruletree.model.sums.lines import Slope
from ruletree.model.sums.sum import Sum

PartBox = tuple[int, ...]
"""A box of rows: for each column, a bit set of the bins that a row's value may lie in."""

Masks = Mapping[int, int]
"""An AND of conditions: for each column (axis) that it tests, a bit set of the bins that pass."""

_LARGEST = sys.float_info.max


def bits_of(flags: np.ndarray) -> int:
    """Pack Booleans into an integer's bits, lowest first: [True, False, True] gives 0b101."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def flags_of(bits: int, n_parts: int) -> np.ndarray:
    """Unpack the lowest `n_parts` bits of an integer into Booleans, lowest first."""
    content = (bits & (1 << n_parts) - 1).to_bytes(n_parts // 8 + 1, "little")
    return np.unpackbits(np.frombuffer(content, np.uint8), count=n_parts, bitorder="little") == 1


def members(bits: int) -> Iterator[int]:
    """Yield the positions of the bits that are set, from the lowest."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def within(box: PartBox, masks: Masks) -> PartBox:
    """Return the box narrowed, in each column of `masks`, to the bins that the mask allows."""
    parts = list(box)
    for axis, mask in masks.items():
        parts[axis] &= mask
    return tuple(parts)


def point_box(point: Iterable[int]) -> PartBox:
    """Turn a bin index for each column into the box that allows only those bins."""
    return tuple(1 << int(part) for part in point)


def needs_leaves(model: Form) -> bool:
    """Return whether proofs must search the model's leaves, as for all sums but a class's card."""
    return isinstance(model, Sum) and not (model.has_whole_totals and model.target.classes)


@dataclass(frozen=True, eq=False)
class Axis:
    """A column's bins ("parts"): its categories or intervals, then missing, then unknown."""

    column: Column
    cuts: tuple[Cut, ...]
    """The edges of the intervals of numbers or dates, from `LOWEST` to `HIGHEST`."""
    is_sloped: bool = False
    """Whether a model has a slope on it. Then only the bins of a single number are `possible`."""

    @property
    def n_known(self) -> int:
        return len(self.column.categories) if self.column.has_categories else len(self.cuts) - 1

    @property
    def missing(self) -> int:
        return 1 << self.n_known

    @property
    def unknown(self) -> int:
        return self.missing << 1 if self.column.has_categories else 0

    @property
    def known(self) -> int:
        return self.missing - 1

    @cached_property
    def lows(self) -> np.ndarray:
        """The least float of each interval."""
        with np.errstate(over="ignore"):
            return np.nextafter([cut.highest_below for cut in self.cuts[:-1]], np.inf)

    @cached_property
    def highs(self) -> np.ndarray:
        """The greatest float of each interval."""
        return np.minimum([cut.highest_below for cut in self.cuts[1:]], _LARGEST)

    @cached_property
    def values(self) -> np.ndarray:
        """One encoded value from each bin, to stand for that bin."""
        if self.column.has_categories:
            return np.append(np.arange(float(self.n_known)), [np.nan, UNKNOWN])
        return np.append(self.highs, np.nan)

    @cached_property
    def possible(self) -> int:
        """A bit set of the non-empty bins. "After Monday and before Tuesday" is an empty one."""
        if self.column.is_date or self.column.has_categories:
            return self.whole
        is_possible = self.lows == self.highs if self.is_sloped else self.lows <= self.highs
        return bits_of(is_possible) | self.missing

    @cached_property
    def whole(self) -> int:
        """A bit set of all bins but the intervals that contain no whole number."""
        if self.column.has_categories:
            return self.known | self.missing | self.unknown
        return bits_of(np.ceil(self.lows) <= self.highs) | self.missing

    def parts_of(self, values: np.ndarray) -> np.ndarray:
        """Return the index of the bin that each encoded value lies in."""
        if not self.column.has_categories:
            stretches = np.searchsorted(self.highs[:-1], values)
            return np.where(np.isnan(values), self.n_known, stretches)
        parts = np.where(np.isnan(values), self.n_known, values).astype(np.intp)
        parts[is_unknown(values)] += 1
        return parts

    def values_for(self, column: Column) -> np.ndarray:
        """Return a value from each bin, encoded for a `column` whose categories may differ."""
        if column.categories == self.column.categories or not self.column.has_categories:
            return self.values
        categories = pd.Series(self.column.categories, dtype=object)
        if not column.has_categories:  # Such as Booleans, which a booster takes as 0 and 1.
            return np.append(pd.to_numeric(categories, "coerce").to_numpy(float), [np.nan, np.nan])
        return np.append(encode_categories(column, categories, False)[0], [np.nan, UNKNOWN])


@dataclass(frozen=True, eq=False)
class Space:
    """All possible rows, as the bins (an `Axis`) of each column that a claim involves."""

    schema: Schema
    axes: tuple[Axis, ...]

    @staticmethod
    def of(
        schema: Schema,
        models: Sequence[Form],
        conditions: Iterable[Condition] = (),
        also: Iterable[str] = (),
    ) -> "Space":
        """Cut each tested column into bins at every threshold of these models and conditions.

        The columns in `also` get an axis even if nothing tests them.
        """
        cuts: defaultdict[str, set[Cut]] = defaultdict(set, {name: set() for name in also})
        for model in models:
            if isinstance(model, LinearModel):
                cuts |= {own.name: cuts[own.name] for own in model.needed_columns}
            if isinstance(model, Sum) and model.tree_terms is not None:
                for name, thresholds in model.tree_terms.thresholds.items():
                    cuts[name].update(map(Cut, thresholds))
        for condition in chain(*(model.conditions for model in models), conditions):
            own = cuts[condition.column]
            if condition.is_bound:
                own.add(Cut.of(condition))
        sums = (model for model in models if isinstance(model, Sum))
        slopes = [slope for model in sums for line in model.slope_lines for slope in line.slopes]
        sloped = {
            name: _corners(cuts[name], slopes, name) for name in {own.column for own in slopes}
        }
        cuts.update(sloped)
        axes = (
            Axis(schema[name], (LOWEST, *sorted(cuts[name]), HIGHEST), name in sloped)
            for name in sorted(cuts, key=schema.positions.__getitem__)
        )
        return Space(schema, tuple(axes))

    def with_twin(self, name: str) -> "Space":
        """Return the space with a column's axis repeated last, to hold a second row's value."""
        return replace(self, axes=(*self.axes, self.axes[self.index[name]]))

    @cached_property
    def index(self) -> Mapping[str, int]:
        """The position of each column's axis, by name. A copy from `with_twin` is left out."""
        return {axis.column.name: at for at, axis in reversed(list(enumerate(self.axes)))}

    @property
    def everything(self) -> PartBox:
        return tuple(axis.possible for axis in self.axes)

    def masks(self, conjunctions: Iterable[Sequence[Condition]], schema: Schema) -> list[Masks]:
        """Return the bins that pass each AND of conditions. `schema` is the conditions' own."""
        passing: dict[Condition, int] = {}
        result: list[Masks] = []
        for conditions in conjunctions:
            masks: dict[int, int] = {}
            for condition in conditions:
                at = self.index[condition.column]
                if condition not in passing:
                    column = schema[condition.column]
                    values = self.axes[at].values_for(column)
                    passing[condition] = bits_of(condition.passes(values, column))
                masks[at] = masks.get(at, -1) & passing[condition]  # -1 has every bit.
            result.append(masks)
        return result

    def rows_for(self, points: np.ndarray, schema: Schema) -> Rows:
        """Turn points (a bin index for each column) into rows encoded in a model's `schema`."""
        values = np.zeros((len(points), len(schema.columns)))
        for name, at in self.index.items():
            if name not in schema.positions:
                continue
            axis, column = self.axes[at], schema[name]
            takes_as_numbers = axis.column.has_categories and column.kind is ColumnKind.NUMBER
            if takes_as_numbers or column.kind in _alike(axis.column):
                values[:, schema.positions[name]] = axis.values_for(column)[points[:, at]]
        return Rows(values)

    def holds(self, box: PartBox, points: np.ndarray) -> np.ndarray:
        """Return whether each point (a bin index for each column) lies in the box."""
        is_inside = np.ones(len(points), bool)
        for at, axis in enumerate(self.axes):
            if box[at] != axis.possible:
                is_inside &= flags_of(box[at], len(axis.values))[points[:, at]]
        return is_inside


def _corners(cuts: set[Cut], slopes: Iterable[Slope], name: str) -> set[Cut]:
    """Give the first and last number of each interval of a column a bin, and its whole ones too.

    Between cuts and the slopes' bounds, a total is a straight line along each column. So it is
    highest and lowest, and changes most, at such corners, and they can stand for all other rows.
    """
    ends = [end for own in slopes if own.column == name for end in (own.low, own.high)]
    for cut in cuts:
        ends += [cut.highest_below, float(np.nextafter(cut.highest_below, np.inf))]
    corners = np.concatenate([ends, np.floor(ends), np.ceil(ends)])
    return {
        Cut(own, side) for own in corners[np.isfinite(corners)].tolist() for side in (False, True)
    }


def _alike(column: Column) -> tuple[ColumnKind, ...]:
    """Return the kinds of column that can hold the same values as this one."""
    return (ColumnKind.CATEGORY, ColumnKind.ORDERED) if column.has_categories else (column.kind,)


def joint_schema(schemas: Sequence[Schema], tested: Sequence[Iterable[Column]]) -> Schema:
    """Merge several models' columns and categories. `tested` has the columns that each uses."""
    columns = {column.name: column for schema in schemas for column in schema.columns}
    agreed: dict[str, Column] = {}
    for column in (column for its_columns in tested for column in its_columns):
        first = agreed.setdefault(column.name, column)
        if column.kind not in _alike(first):
            raise RuletreeError(
                f"Column {column.name!r} holds a {first.kind.value} for one model, and a "
                f"{column.kind.value} for the other."
            )
    for column in (column for schema in schemas for column in schema.columns):
        first = agreed.get(column.name, column)
        if first.has_categories and column.has_categories and first != column:
            agreed[column.name] = _with_categories_of(first, column)
    joint = tuple((columns | agreed).values())
    return replace(schemas[0], columns=joint, missing_in_training=None)


def _with_categories_of(column: Column, other: Column) -> Column:
    """Unite two columns' categories. An order is kept only if it ranks all of them."""
    for ordered, rest in (column, other), (other, column):
        if ordered.is_ordered and ordered.codes.keys() >= rest.codes.keys():
            return ordered
    new = (category for category in other.categories if category not in column.codes)
    read = other if column.is_dropped else column  # Its codes and labels say how a table is read.
    return replace(read, kind=ColumnKind.CATEGORY, categories=(*column.categories, *new))
