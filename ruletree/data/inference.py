"""Learning a schema from a table: each column's kind, its categories, and their order."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf
from numbers import Integral
from typing import NamedTuple

import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.limits import MAX_CATEGORIES, MAX_COLUMNS
from ruletree._base.series import DATE_TYPES, TIME_TYPES, plain_series
from ruletree._base.tables import (
    Table,
    column_at,
    column_names,
    is_sparse,
    names_or_defaults,
    python_scalar,
)
from ruletree._base.wording import Label, label_text
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.description import MISSING_TEXTS, UNDESCRIBED, attached_descriptions
from ruletree.columns.schema import Schema

_NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "integer-na", "empty"}
"""The results of pandas' `infer_dtype` that mean a numeric column."""
DECLARED_INPUTS = "ruletree_declared_inputs"
"""The key in a frame's `attrs` for the columns that look like ids, and that the user wants used."""

ColumnSelection = str | Iterable[str | int | bool]
"""One column name, or a list of names, of positions, or of one Boolean for each column."""


def learn_schema(
    table: Table,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
    orders: Mapping[str, Sequence[Label]] | None = None,
    *,
    widens_float32: bool = False,
) -> Schema:
    """Infer the type and the categories of each column of a table.

    Text, Booleans and pandas categoricals are categorical, as are the `categorical_features`. An
    ordered categorical keeps its order. Ranges such as "10-20" are ordered by value, unless listed
    in `categorical_features`. If `orders` is given, only its columns are ordered, as it lists them.
    """
    if table.shape[1] > MAX_COLUMNS:
        raise RuletreeError(
            f"The table has {table.shape[1]:,} columns, past the limit of {MAX_COLUMNS:,}."
        )
    is_named = column_names(table) is not None
    names = names_or_defaults(table)
    if feature_names is not None:
        names = [str(name) for name in feature_names]
        if is_named or not len(names) == len(set(names)) == table.shape[1]:
            raise RuletreeError(
                f"feature_names must give {table.shape[1]} different names, and applies only to a "
                "table without its own."
            )
    declared = _declared_positions(categorical_features, names)
    if is_sparse(table):
        if declared:
            raise RuletreeError("categorical_features does not apply to a sparse matrix.")
        return Schema(tuple(map(Column, names)), named=False, widens_float32=widens_float32)

    attrs = getattr(table, "attrs", {})
    described = attached_descriptions(table)
    columns = []
    for position, name in enumerate(names):
        if orders and name in orders:
            column = Column(name, ColumnKind.ORDERED, tuple(orders[name]))
        else:
            series = plain_series(column_at(table, position), widens_float32=widens_float32)
            column = _learn_column(name, series, position in declared)
            if orders is None and column.is_categorical:
                column = _with_own_order(column, series, position in declared)
        if attrs:
            column = replace(
                column,
                missing_texts=tuple(attrs.get(MISSING_TEXTS, ())),
                is_declared_input=name in attrs.get(DECLARED_INPUTS, ()),
                description=described.get(name, UNDESCRIBED),
            )
        columns.append(column)
    return Schema(tuple(columns), named=is_named, widens_float32=widens_float32)


def _declared_positions(features: ColumnSelection | None, names: list[str]) -> set[int]:
    """Return the positions of the columns that `categorical_features` names."""
    if features is None or (isinstance(features, str) and features == "from_dtype"):
        return set()
    if isinstance(features, str):
        features = [features]
    listed = [python_scalar(item) for item in features]
    if listed and all(isinstance(item, bool) for item in listed):
        if len(listed) != len(names):
            raise RuletreeError(
                f"categorical_features has {len(listed)} flags for {len(names)} columns."
            )
        return {position for position, flag in enumerate(listed) if flag}
    positions = set()
    for item in listed:
        if isinstance(item, Integral) and 0 <= int(item) < len(names):
            positions.add(int(item))
        elif item in names:
            positions.add(names.index(str(item)))
        else:
            error = unknown_name_error("column", item, names)
            raise RuletreeError(f"categorical_features: {error}")
    return positions


def _learn_column(name: str, series: pd.Series, declared: bool) -> Column:
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in DATE_TYPES:
        if declared:
            raise RuletreeError(
                f"Column {name!r} holds dates. To make categories of them, turn them into text."
            )
        return Column(name, ColumnKind.DATE)
    if kind in TIME_TYPES:
        raise RuletreeError(
            f"Column {name!r} holds times or durations. Turn it into a number, or leave it out."
        )
    if kind == "complex":
        raise RuletreeError(f"Complex data not supported, as in column {name!r}.")
    if kind in _NUMBER_TYPES and not declared:
        return Column(name, is_zero_or_one=_is_zero_or_one(series))
    can_be_hashed = kind in {"string", "categorical"}
    values = (pd.Series(series.unique(), dtype=series.dtype) if can_be_hashed else series).dropna()
    categories = sorted_labels(values, name)
    _check_size(name, categories)
    if not declared and kind != "categorical":
        _warn_if_mostly_numbers(name, categories)
    return Column(name, ColumnKind.CATEGORY, tuple(map(_whole_as_int, categories)))


def _is_zero_or_one(series: pd.Series) -> bool:
    first = series.array[0] if len(series) else None
    if not (pd.isna(first) or first in (0, 1)):  # This spares most columns a pass.
        return False
    return set(series.dropna().unique()) == {0, 1}


def _check_size(name: str, categories: Sequence[Label]) -> None:
    if len(categories) > MAX_CATEGORIES:
        raise RuletreeError(
            f"Column {name!r} has {len(categories):,} categories, past the limit of "
            f"{MAX_CATEGORIES:,}. If it is an id, leave it out."
        )


def _with_own_order(column: Column, series: pd.Series, declared: bool) -> Column:
    """Return the column as ordered if its dtype is, or if it holds ranges such as "10-20"."""
    order = order_of_type(series)
    if order:
        _check_size(column.name, order)
    elif not declared and (order := band_order(column.categories)):
        warn(
            f"Column {column.name!r} holds bands of numbers, so it is read as ordered: "
            f"{order_text(order)}. To leave it unordered, list it in categorical_features."
        )
    return Column(column.name, ColumnKind.ORDERED, tuple(order)) if order else column


def order_of_type(series: pd.Series) -> list[Label] | None:
    """List an ordered categorical's categories from low to high, also those that no row has."""
    if not (isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered):
        return None
    labels = [_whole_as_int(python_scalar(value)) for value in series.dtype.categories]
    return [label for label in labels if isinstance(label, Label) and label not in (inf, -inf)]


def _whole_as_int(category: Label) -> Label:
    # One missing value makes pandas hold a column of whole codes as floats.
    return int(category) if isinstance(category, float) and category.is_integer() else category


def _warn_if_mostly_numbers(name: str, categories: list[Label]) -> None:
    is_number = pd.to_numeric(pd.Series(categories, dtype=object), errors="coerce").notna()
    if is_number.sum() >= 10 and is_number.mean() > 0.8:
        example = categories[-1] if is_number.all() else categories[is_number.argmin()]
        warn(
            f"Column {name!r} looks numeric, but is read as categories because it holds text, "
            f"such as {example!r}. Convert it, or list it in categorical_features."
        )


# Ordering categories by their text: as ranges of numbers ("bands"), or in natural order.

_MAX_SINGLE_NUMBERS = 9  # With more, it is a column of numbers with a stray "<5".
_SHOWN_AT_EACH_END = 3

_NUMBER = r"(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)"
_END = r"([-+]?(?:inf|\d+(?:\.\d*)?(?:e[-+]?\d+)?))"
_INTERVAL = re.compile(rf"([(\[]) ?{_END} ?, ?{_END} ?([)\]])")
_UNIT = re.compile(r"[$£€%]|(?<=[\d+]) ?(?!(?:to|or|and)(?![a-z]))[^\W\d_]+(?:/[^\W\d_]+)?")
_SIGNS = str.maketrans({"–": "-", "—": "-", "−": "-", "≤": "<=", "≥": ">="})


class _Band(NamedTuple):
    """A range of numbers that a category's text names."""

    low: float
    high: float
    has_low: bool = False
    """Whether the text says that `low` is inside. "10-20" leaves that open for both ends."""
    has_high: bool = False

    def is_below(self, other: "_Band") -> bool:
        if self.high == other.low:
            return not (self.has_high and other.has_low)
        return self.high < other.low


def band_order(categories: Collection[Label]) -> list[Label] | None:
    """Sort categories that are all non-overlapping numeric ranges. Otherwise return None.

    Ranges look like "735-739", "<18", "65+" or "(0, 10]". All must have the same unit, or none. A
    few single numbers are allowed among them, as in "0", "1", "2-3", "4+".
    """
    bands = {}
    units = set()
    for category in categories:
        text = " ".join(str(category).translate(_SIGNS).lower().split())
        if interval := _INTERVAL.fullmatch(text):  # As pandas and R write a band.
            opening, low, high, closing = interval.groups()
            band: _Band | None = _Band(float(low), float(high), opening == "[", closing == "]")
        else:
            units.add(frozenset(unit.strip().removesuffix("s") for unit in _UNIT.findall(text)))
            band = _band(_UNIT.sub("", text).strip())
        if band is None or band.low > band.high:
            return None
        bands[category] = band
    n_single = sum(band.low == band.high for band in bands.values())
    if len(bands) < 2 or n_single > min(_MAX_SINGLE_NUMBERS, len(bands) - 1):
        return None
    if len(units) > 1 or any(sum(map(str.isalpha, found)) > 1 for found in units):
        return None
    if units and _may_have_thousands_points(categories):
        return None
    order = sorted(bands, key=bands.__getitem__)
    are_apart = all(bands[lower].is_below(bands[upper]) for lower, upper in pairwise(order))
    return order if are_apart else None


def _band(text: str) -> _Band | None:
    """Parse a band as people write one, such as "10-20" or "65+", without its unit."""

    def numbers(pattern: str) -> list[float]:
        match = re.fullmatch(pattern.replace("#", _NUMBER), text)
        return [float(end.replace(",", "")) for end in match.groups() if end] if match else []

    if ends := numbers(r"# ?(?:-|to|\.\.|<=? ?x ?<=?) ?#"):
        return _Band(ends[0], ends[1]) if ends[0] < ends[1] else None
    if ends := numbers("(?:<|under|below|less than) ?#"):
        return _Band(-inf, ends[0])
    if ends := numbers("(?:<=|up to) ?#|# (?:or|and) (?:less|under|below|younger)"):
        return _Band(-inf, ends[0], has_high=True)
    if ends := numbers("(?:>|over|above|more than) ?#"):
        return _Band(ends[0], inf)
    if ends := numbers(r">= ?#|# ?(?:\+|(?:or|and) (?:more|over|above|older))"):
        return _Band(ends[0], inf, has_low=True)
    if ends := numbers("#"):
        return _Band(ends[0], ends[0], has_low=True, has_high=True)
    return None


def _may_have_thousands_points(categories: Collection[Label]) -> bool:
    """Tell whether a point may mark thousands, as in "1.000-1.999" beside "500-999"."""
    numbers = re.findall(r"[\d.]+", " ".join(map(str, categories)))
    has_point = any(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", number) for number in numbers)
    return has_point and any(number.isdigit() and number != "0" for number in numbers)


def natural_order(categories: Collection[Label]) -> list[Label]:
    """Sort numeric ranges and numbers by value, and other texts so that A1 < A2 < A10 < B1."""
    if bands := band_order(categories):
        return bands
    if all(re.fullmatch(_END, str(category)) for category in categories):
        return sorted(categories, key=lambda category: (float(category), str(category)))
    return sorted(categories, key=lambda category: (_natural_key(str(category)), str(category)))


def _natural_key(text: str) -> list[str | float]:
    """Return a sort key of alternating text and numbers, such as ["a", 10.0, ""] for "A10"."""
    parts = re.split(r"(\d+)", text.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def order_text(categories: Sequence[Label], *, whole: bool = False) -> str:
    """Write an order as "A1 < A2 < A10". Unless `whole`, the middle of a long one is left out."""
    shown = [label_text(category) for category in categories]
    if not whole and len(shown) > 2 * _SHOWN_AT_EACH_END + 1:
        shown = [*shown[:_SHOWN_AT_EACH_END], "…", *shown[-_SHOWN_AT_EACH_END:]]
    return " < ".join(shown)
