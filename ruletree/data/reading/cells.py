"""The cells of a file, as Arrow columns, and their text.

A text file gives strings, a typed file its own types, and a workbook `WORKBOOK_CELL`s.
"""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.errors import RuletreeError
from ruletree._base.float32 import as_printed
from ruletree._base.wording import exact_text
from ruletree.data.reading.arrays import matches, texts_array, to_numpy

WORKBOOK_CELL = pa.struct([("text", pa.string()), ("is_stored", pa.bool_())])
"""A stored number, time or Boolean is known not to be text: its decimal mark is always a point."""

FORMULA_SIGNS = ("=", "+", "-", "@")
"""In our own CSV files, an apostrophe before one keeps a spreadsheet from running "+ve"."""


class Block(NamedTuple):
    """Some rows of a file."""

    lines: np.ndarray
    """For each row the line that it starts on, counting from 1."""
    cells: pa.Table

    @staticmethod
    def concatenated(blocks: Sequence["Block"]) -> "Block":
        lines = np.concatenate([block.lines for block in blocks])
        return Block(lines, pa.concat_tables([block.cells for block in blocks]))

    def rows(self, start: int, stop: int) -> "Block":
        return Block(self.lines[start:stop], self.cells[start:stop])

    def texts(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns as Python's strings, indexed by line."""
        columns = {name: to_numpy(text_of(self.cells[name])) for name in names}
        return pd.DataFrame(columns, self.lines, dtype=object)


class DistinctCells(NamedTuple):
    """A column with each text once, so that it is parsed once."""

    texts: pa.Array
    """What a CSV export would hold, without rounding, in the order in which they first occur."""
    is_stored: np.ndarray
    """For each text, whether the file records that it is a number, a Boolean or the like."""
    inverse: np.ndarray
    """For each row the position of its text."""


def distinct_cells(cells: pa.ChunkedArray) -> DistinctCells:
    if cells.type == WORKBOOK_CELL:
        texts, is_stored = cells.flatten()
        by_text = distinct_cells(texts)
        inverse, found = pd.factorize(2 * by_text.inverse + to_numpy(is_stored))
        return DistinctCells(by_text.texts.take(found // 2), found % 2 == 1, inverse)
    values = _comparable(cells)
    encoded = values.dictionary_encode(null_encoding="encode").combine_chunks()
    inverse = to_numpy(encoded.indices)
    if values.type == pa.string():
        texts = encoded.dictionary.fill_null("")
        return DistinctCells(texts, np.zeros(len(texts), bool), inverse)
    texts = _stored_texts(encoded.dictionary)
    return DistinctCells(texts, np.ones(len(texts), bool), inverse)


def text_of(cells: pa.ChunkedArray) -> pa.Array:
    """Each row's text."""
    if cells.type in (pa.string(), pa.large_string()):
        return cells.cast(pa.string()).combine_chunks().fill_null("")
    distinct = distinct_cells(cells)
    return distinct.texts.take(distinct.inverse)


def _comparable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that Arrow can find the distinct values of."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _comparable(cells.cast(kind.value_type))
    if kind == pa.float16():
        return pa.chunked_array([as_printed(cells.to_numpy())])
    if kind in (pa.string(), pa.large_string(), pa.null()):
        return cells.cast(pa.string())
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return cells
    return pa.chunked_array([texts_array([value_text(value) for value in cells.to_pylist()])])


def _stored_texts(values: pa.Array) -> pa.Array:
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return texts_array([value_text(value) for value in values.to_pylist()])
    texts = values.cast(pa.string()).fill_null("")
    is_unusual = matches(texts, "e|nan|^-0$")  # Arrow has its own way with these.
    usual = [value_text(float(text)) for text in texts.filter(is_unusual).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(is_unusual), texts_array(usual))


def float_type(kind: pa.DataType) -> type[np.floating]:
    """Narrow floats are handed on as such, since the model decides what number each stands for."""
    return kind.to_pandas_dtype() if pa.types.is_floating(kind) else np.float64


def refuse_objects(name: str, kind: pa.DataType) -> None:
    """Bytes, lists and the like have no text but Python's own, such as b'yes'."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_bytes = kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)
    if is_bytes or (pa.types.is_nested(kind) and kind != WORKBOOK_CELL):
        raise RuletreeError(
            f"Column {name!r} holds bytes or lists. Store it as text, or fit with --ignore."
        )


def value_text(value: object) -> str:
    if value is None or value != value:  # Only NaN and NaT differ from themselves.
        return ""
    if isinstance(value, date):
        return value.isoformat()
    return exact_text(value) if isinstance(value, float) else str(value)
