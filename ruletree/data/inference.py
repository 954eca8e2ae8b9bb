"""Learning a schema from a table: which columns are numbers, and which categories exist."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.limits import MAX_CATEGORIES, MAX_COLUMNS
from ruletree._base.series import DATE_TYPES, TIME_TYPES, plain_series
from ruletree._base.tables import (
    MISSING_TEXTS,
    Table,
    column_at,
    column_names,
    default_names,
    is_sparse,
    python_scalar,
)
from ruletree._base.wording import Label
from ruletree.columns.description import UNDESCRIBED, attached_descriptions
from ruletree.columns.plain_values import sorted_labels
from ruletree.columns.schema import Column, ColumnKind, Schema
from ruletree.data.category_order import band_order, order_text

_NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "integer-na", "empty"}
"""What `infer_dtype` calls a column of numbers."""
DECLARED_INPUTS = "ruletree_declared_inputs"
"""The key in a frame's `attrs` for the columns that look like ids, and that the user wants used."""

ColumnSelection = str | Iterable[str | int | bool]
"""One name; or names, positions, or a flag for each column."""


def learn_schema(
    table: Table,
    categorical_features: ColumnSelection | None = None,
    feature_names: Iterable[object] | None = None,
    orders: Mapping[str, Sequence[Label]] | None = None,
    *,
    widens_float32: bool = False,
) -> Schema:
    """Text, booleans and pandas categoricals are categories, as are the columns declared so.

    An ordered categorical keeps its order, and bands of numbers get theirs unless they are
    declared. With `orders`, just those columns are ordered, and in that way.
    """
    if table.shape[1] > MAX_COLUMNS:
        raise RuletreeError(
            f"The table has {table.shape[1]:,} columns, past the limit of {MAX_COLUMNS:,}."
        )
    own_names = column_names(table)
    names = own_names or default_names(table.shape[1])
    if feature_names is not None:
        names = [str(name) for name in feature_names]
        if own_names or not len(names) == len(set(names)) == table.shape[1]:
            raise RuletreeError(
                f"feature_names must give {table.shape[1]} different names, and applies only to a "
                "table without its own."
            )
    declared = _declared_positions(categorical_features, names)
    if is_sparse(table):
        if declared:
            raise RuletreeError("categorical_features does not apply to a sparse matrix.")
        return Schema(tuple(map(Column, names)), named=False, widens_float32=widens_float32)

    def learn(position: int, name: str) -> Column:
        if orders and name in orders:
            return Column(name, ColumnKind.ORDERED, tuple(orders[name]))
        series = plain_series(column_at(table, position), widens_float32=widens_float32)
        column = _learn_column(name, series, position in declared)
        if orders is None and column.is_categorical:
            return _with_own_order(column, series, position in declared)
        return column

    columns = tuple(learn(position, name) for position, name in enumerate(names))
    if missing_texts := tuple(getattr(table, "attrs", {}).get(MISSING_TEXTS, ())):
        columns = tuple(replace(column, missing_texts=missing_texts) for column in columns)
    if declared_inputs := getattr(table, "attrs", {}).get(DECLARED_INPUTS):
        columns = tuple(replace(c, is_declared_input=c.name in declared_inputs) for c in columns)
    if described := attached_descriptions(table):
        columns = tuple(
            replace(column, description=described.get(column.name, UNDESCRIBED))
            for column in columns
        )
    return Schema(columns, named=own_names is not None, widens_float32=widens_float32)


def _declared_positions(features: ColumnSelection | None, names: list[str]) -> set[int]:
    """The columns that `categorical_features` names."""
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
            raise RuletreeError(
                f"categorical_features: {unknown_name_error('column', item, names)}"
            )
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
    return Column(
        name, ColumnKind.CATEGORY, tuple(_whole_as_int(category) for category in categories)
    )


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
    """A column of categories in the order of its type or of its bands, if it has either."""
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
    """Every category of an ordered categorical from low to high, also those that no row has."""
    if not (isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered):
        return None
    labels = [_whole_as_int(python_scalar(value)) for value in series.dtype.categories]
    return [
        label for label in labels if isinstance(label, Label) and label not in (np.inf, -np.inf)
    ]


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
