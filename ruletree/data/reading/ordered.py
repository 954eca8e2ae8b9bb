"""Reading a file's columns as ordered categories."""

import csv
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd
from pandas.api.types import infer_dtype

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label, plural
from ruletree.columns.plain_values import plain_label
from ruletree.columns.schema import Column, ColumnKind
from ruletree.data.category_order import band_order, natural_order, order_text
from ruletree.data.reading.cells import Block
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.grid import Grid
from ruletree.data.reading.matching import Matcher, is_missing_rank

Orders = Mapping[str, Sequence[Label] | None]
"""For each column its categories from low to high, or None for their natural order."""
CheckedOrders = Mapping[str, tuple[Label, ...] | None]

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def checked_orders(given: Orders | Collection[str]) -> CheckedOrders:
    """From the `ordered` of `read_table`."""
    if isinstance(given, str):
        return {given: None}
    if not isinstance(given, Iterable):
        raise RuletreeError(f"ordered must map columns to their categories, not be {given!r}.")
    if not isinstance(given, Mapping):
        return dict.fromkeys(map(str, given))
    return {
        str(name): None if listed is None else checked_order(name, listed)
        for name, listed in given.items()
    }


def checked_order(name: str, listed: object) -> tuple[Label, ...]:
    if isinstance(listed, str | set | frozenset) or not isinstance(listed, Iterable):
        raise RuletreeError(
            f"The order of {name!r} must be a list of categories from low to high, not {listed!r}."
        )
    order = [plain_label(category, f"A category of {name!r}") for category in listed]
    if len(order) < 2 or "" in order:
        raise RuletreeError(f"The order of {name!r} needs two or more categories, and none empty.")
    for index, category in enumerate(order):
        if category in order[:index]:
            raise RuletreeError(f"The order of {name!r} lists {category!r} twice.")
    return tuple(order)


def orders_from_flags(flags: Iterable[str]) -> CheckedOrders:
    """From each COLUMN or COLUMN=A,B,C. A category with a comma is quoted, as in a CSV file."""
    orders: dict[str, list[Label] | None] = {}
    for flag in flags:
        name, has_list, listed = flag.partition("=")
        orders[name] = None
        if has_list:
            (texts,) = csv.reader([" ".join(listed.splitlines())], skipinitialspace=True)
            orders[name] = integers_or_texts([text.strip() for text in texts])
    return checked_orders(orders)


def integers_or_texts(texts: Sequence[Label]) -> list[Label]:
    """The stages 1, 2 and 3 stay numbers, as a frame or a database would hold them."""
    if all(_PLAIN_INTEGER.fullmatch(str(text)) for text in texts):
        return [int(text) for text in texts]
    return list(texts)


def read_in_order(grid: Grid, block: Block, name: str, entry: Entry) -> tuple[pd.Series, str]:
    """A column as the categories that its entry lists, and a note that says so."""
    order = entry.order or ()
    column = Column(name, ColumnKind.ORDERED, order, description=entry.description)
    values = Matcher(grid, [column]).typed(block)[name]
    unlisted = values[values.notna() & ~values.isin(order)]
    if len(unlisted):
        raise RuletreeError(
            f"Column {name!r} has {unlisted.iloc[0]!r} on line {unlisted.index[0]}, which its "
            f"order does not list. {unknown_name_error('category', unlisted.iloc[0], order)}"
        )
    return _ordered(values, order, "as listed")


def in_own_order(values: pd.Series, entry: Entry) -> tuple[pd.Series, str] | None:
    """A column in the order of its labels' codes or in the natural one, if its entry says so."""
    labels = list(dict.fromkeys(label for _, label in entry.description.value_labels))
    has_order = entry.is_ordinal or entry.type == "ordered"
    if has_order and labels and values.dropna().isin(labels).all():
        return _ordered(values, labels, "as their codes are")
    return _in_natural_order(values) if entry.type == "ordered" else None


def _in_natural_order(values: pd.Series) -> tuple[pd.Series, str]:
    texts = [value for value in values.dropna().unique() if not is_missing_rank(str(value))]
    labels = integers_or_texts([plain_label(text, "A category") for text in texts])
    values = values.astype(object).map(dict(zip(texts, labels, strict=True)))
    return _ordered(values, natural_order(labels), "in natural order")


def as_bands(values: pd.Series) -> tuple[pd.Series, str] | None:
    """The same for a column whose categories are all bands of numbers. None for any other."""
    order = band_order(values.dropna().unique()) if infer_dtype(values) == "string" else None
    if order is None:
        return None
    return _ordered(values, order, "as bands of numbers", whole=False)


def _ordered(
    values: pd.Series, order: Sequence[Label], how: str, whole: bool = True
) -> tuple[pd.Series, str]:
    ordered = values.astype(pd.CategoricalDtype(order, ordered=True))
    note = f"ordered categories, {how}: {order_text(order, whole=whole)}"
    if n_missing := int(ordered.isna().sum()):
        note += f"; {plural(n_missing, 'missing value')}"
    return ordered, note
