"""Limits on the rows that a proof covers: no missing values, or values within `ranges`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import FLAG, check_option
from ruletree._base.wording import Label, join_words, one_line
from ruletree.columns.column import Column
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, bound_condition, conjunction_text
from ruletree.model.core.form import Form
from ruletree.model.core.region import merge_conditions
from ruletree.proofs.space import PartBox, Space, needs_leaves

Ranges = Mapping[str, Sequence[Any]]
"""Ranges by column: (lowest, highest) with None for no limit, or the allowed categories."""


@dataclass(frozen=True)
class Assumptions:
    """The limits on the rows that a proof is about."""

    in_ranges: tuple[tuple[Condition, ...], ...] = ()
    """The conditions that a known value passes, for each column with a range."""
    complete_rows: bool = False
    missing_codes: tuple[tuple[Condition, ...], ...] = ()
    """The bounds of each number that is a code for a missing value, such as -999."""
    notes: tuple[str, ...] = ()
    """Sentences on how a model alters a value before testing it."""
    never_missing: tuple[str, ...] = ()
    """The columns in which an imported model's original refuses a missing value."""
    never_unknown: tuple[str, ...] = ()
    """The columns in which an imported model's original refuses an unknown category."""

    @staticmethod
    def checked(
        schema: Schema, ranges: Ranges | None, complete_rows: bool, models: Sequence[Form] = ()
    ) -> "Assumptions":
        """Check the user's `ranges` and `complete_rows`, and add how the models read a row."""
        check_option("complete_rows", complete_rows, FLAG)
        if not isinstance(ranges, Mapping | None):
            raise RuletreeError(f"ranges must map columns to their ranges, not {ranges!r}.")
        in_ranges = tuple(
            conditions
            for name, given in (ranges or {}).items()
            # No decision depends on a dropped column, and its values are not known.
            if not schema.columns[position_of(name, schema, "ranges")].is_dropped
            if (conditions := _range_conditions(schema, name, given))
        )
        missing_codes = tuple(
            (bound_condition(column, ">=", low), bound_condition(column, "<=", high))
            for model in models
            # Leaving out single numbers would break up the regions that a comparison lists.
            if len(models) == 1 or needs_leaves(model)
            for column in model.needed_columns
            for low, high in model.schema.missing_ranges(column).values()
        )
        notes = (note for own in models for note in own.schema.reading_notes(own.used_columns))
        return Assumptions(in_ranges, bool(complete_rows), missing_codes, (*dict.fromkeys(notes),))

    @property
    def conditions(self) -> list[Condition]:
        return [condition for own in (*self.in_ranges, *self.missing_codes) for condition in own]

    def domain(self, space: Space) -> PartBox:
        """Return the box of allowed rows. A range allows a missing value, but no new category."""
        in_ranges = [condition for own in self.in_ranges for condition in own]
        masks, *codes = space.masks([in_ranges, *self.missing_codes], space.schema)
        domain = []
        for axis in space.axes:
            name = axis.column.name
            at = space.index[name]  # A twin has the limits of its column's first axis.
            parts = axis.possible & (masks.get(at, -1) | axis.missing)
            if self.complete_rows or name in self.never_missing:
                parts &= ~axis.missing
            if self.complete_rows or name in self.never_unknown:
                parts &= ~axis.unknown
            for code in codes:
                parts &= ~code.get(at, 0)
            domain.append(parts)
        return tuple(domain)

    def texts(self, whole_columns: Sequence[str] = ()) -> tuple[str, ...]:
        """Word the assumptions, and that the `whole_columns` hold only whole numbers."""
        texts = ["no value is missing or an unknown category"] if self.complete_rows else []
        for columns, what in (
            (self.never_missing, "missing"),
            (self.never_unknown, "a new category"),
        ):
            if columns and not self.complete_rows:
                listed = join_words(map(one_line, columns), "or")
                texts.append(f"no value of {listed} is {what}, which the model would refuse")
        ending = "" if self.complete_rows else " where it is not missing"
        texts += [conjunction_text(conditions) + ending for conditions in self.in_ranges]
        if whole_columns:
            names = join_words(map(one_line, whole_columns), "and")
            texts.append(f"there are only whole numbers in {names}, as in the given rows")
        return (*texts, *self.notes)


def assumptions_text(assumptions: Sequence[str]) -> str:
    if not assumptions:
        return "Nothing is assumed: values may be missing, and categories new."
    return f"Assumed: {'; '.join(assumptions)}."


def position_of(name: object, schema: Schema, option: str) -> int:
    """Return the position of a column that the user named in an option, or refuse the name."""
    if not isinstance(name, str) or name not in schema.positions:
        raise RuletreeError(f"{option}: {unknown_name_error('column', name, schema.positions)}")
    return schema.positions[name]


def _range_conditions(schema: Schema, name: str, given: Sequence[Any]) -> tuple[Condition, ...]:
    column = schema[name]
    if column.is_ordered and isinstance(given, tuple) and len(given) == 2:
        ends = [column.categories[-at] if end is None else end for at, end in enumerate(given)]
        first, last = encoded_range(column, ends).astype(int)
        given = column.categories[first : last + 1]
    values = encoded_range(column, given)
    if column.has_categories:
        if not len(values):
            raise RuletreeError(f"ranges: {name!r} allows no category.")
        allowed = Condition(name, "in", tuple(column.categories[int(code)] for code in values))
        return merge_conditions([allowed], schema)
    bounds = zip((">=", "<="), values.tolist(), strict=True)
    return tuple(
        bound_condition(column, sign, limit) for sign, limit in bounds if np.isfinite(limit)
    )


def encoded_range(column: Column, given: Sequence[Label | None]) -> np.ndarray:
    """Encode a user's range: the allowed codes of categories, or the bounds of other values."""
    if column.has_categories:
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise RuletreeError(f"ranges: {column.name!r} needs a list, not {given!r}.")
        codes = []
        for category in given:
            if category is None or category not in column.codes:
                error = unknown_name_error("category", category, column.categories)
                raise RuletreeError(f"ranges: {column.name!r}: {error}")
            codes.append(column.codes[category])
        return np.array(codes, float)
    with suppress(TypeError, ValueError):
        low, high = (_encoded_bound(column, bound) for bound in given)
        if not low > high:
            return np.array([np.fmax(low, -np.inf), np.fmin(high, np.inf)])
    raise RuletreeError(
        f"ranges: {column.name!r} needs (lowest, highest), with None for no limit, not {given!r}."
    )


def _encoded_bound(column: Column, bound: Label | None) -> float:
    if bound is None:
        return np.nan
    return (pd.Timestamp(bound) - pd.Timestamp(0)).days if column.is_date else float(bound)
