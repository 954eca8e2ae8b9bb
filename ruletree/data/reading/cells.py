"""A file's raw cells: the `Source` base class, blocks of rows, and a column's distinct texts.

A text file gives strings, a typed file its own Arrow types, and a workbook `WORKBOOK_CELL`s.
"""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_FILE_COLUMNS
from ruletree._base.series import as_printed
from ruletree._base.wording import MISSING_WORDS, exact_text
from ruletree.columns.column import Column
from ruletree.columns.description import Description
from ruletree.columns.texts import (
    UNIT,
    code_values,
    has_only,
    in_ascii_digits,
    is_in,
    joined_bytes,
    matches,
    parse_numbers,
    plain_numbers,
    texts_array,
    to_numpy,
)
from ruletree.data.reading.options import Entry

WORKBOOK_CELL = pa.struct([("text", pa.string()), ("is_stored", pa.bool_())])
"""A workbook cell: its text, and whether it is a typed value (whose decimal mark is ".")."""

FORMULA_SIGNS = ("=", "+", "-", "@")
"""The signs that start a spreadsheet's formula. Our CSV files put an apostrophe before them."""
BEYOND_LIMIT = r"^(?:[<>]=?|[≤≥]) ?"
"""The regex for the sign that starts a value beyond a detection limit, such as <0.5."""

HEAD_ROWS = 200
"""How many rows are used to detect the layout; fewer if they exceed `BLOCK_CELLS` cells."""
BLOCK_CELLS = 400_000
_NOT_DIGITS = bytes(range(256)).translate(None, b"0123456789")


class Record(NamedTuple):
    """One row of a file."""

    line: int
    """The line that it starts on, counting from 1."""
    cells: list[str]


class Block(NamedTuple):
    """A batch of a file's rows as an Arrow table, with their line numbers."""

    lines: np.ndarray
    """For each row the line that it starts on, counting from 1."""
    cells: pa.Table

    @staticmethod
    def concatenated(blocks: Sequence["Block"]) -> "Block":
        lines = np.concatenate([block.lines for block in blocks])
        return Block(lines, pa.concat_tables([block.cells for block in blocks]))

    def texts(self, names: Sequence[str]) -> pd.DataFrame:
        """Return these columns as Python's strings, indexed by line."""
        columns = {name: to_numpy(text_of(self.cells[name])) for name in names}
        return pd.DataFrame(columns, self.lines, dtype=object)


class Source(ABC):
    """An open file of any format, which gives its first rows and then all of them in blocks.

    Attributes:
        separator: The sign between cells. None unless it is a text file.
        head: Its first rows that are not empty, from the line that the user gave for the header.
        names: The columns' names, if the format records them. Then `head` is empty.
        entries: The metadata that the format records for each column, by name.
        special_cells: The `Description.special_cells` that were met so far, by column position.
        currencies: The currencies that cell formats have shown, with examples, by column position.
        header_line: The header's line, once it is found. None if the file has no header.
    """

    def __init__(self) -> None:
        self.separator: str | None = None
        self.head: list[Record] = []
        self.names: list[str] | None = None
        self.entries: dict[str, Entry] = {}
        self.special_cells: dict[int, str] = {}
        self.currencies: dict[int, dict[str, str]] = {}
        self.header_line: int | None = None

    @abstractmethod
    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        """Yield one or more blocks of the non-empty rows after `after_line`, `width` cells each."""

    def where_else(self, names: Collection[str]) -> str:
        """Return a hint naming another sheet that has these columns, or "" if there is none."""
        return ""


def check_width(line: int, n_cells: int) -> None:
    if n_cells > MAX_FILE_COLUMNS:
        raise RuletreeError(f"Line {line} is past the limit of {MAX_FILE_COLUMNS:,} columns.")


def import_optional(module: str) -> ModuleType:
    """Import a library that only some formats need, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise RuletreeError(
            f"This format needs {module.split('.')[0]}, which ruletree's `files` extra installs."
        ) from None


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turn any library error in the `with` block into "This cannot be read as `kind`"."""
    try:
        yield
    except (RuletreeError, Warning):
        raise
    except Exception as error:  # None of the libraries has one error for a damaged file.
        raise RuletreeError(f"This cannot be read as {kind}: {error}") from None


def distinct_cells(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Find a column's distinct texts, as a CSV export would hold them but without rounding.

    Returns the `texts`, `is_stored` and `inverse` of a `TextColumn`, with empty cells as "".
    """
    if cells.type == WORKBOOK_CELL:
        texts, is_stored = cells.flatten()
        texts, _, by_text = distinct_cells(texts)
        inverse, found = pd.factorize(2 * by_text + to_numpy(is_stored))
        return texts.take(found // 2), found % 2 == 1, inverse
    encoded = _comparable(cells).dictionary_encode(null_encoding="encode").combine_chunks()
    is_stored = encoded.dictionary.type != pa.string()
    texts = _stored_texts(encoded.dictionary) if is_stored else _without_nulls(encoded.dictionary)
    return texts, np.full(len(texts), is_stored), to_numpy(encoded.indices)


def text_of(cells: pa.ChunkedArray) -> pa.Array:
    """Return each cell as the text that a CSV export would hold."""
    if cells.type in (pa.string(), pa.large_string()):
        return _without_nulls(_comparable(cells).combine_chunks())
    texts, _, inverse = distinct_cells(cells)
    return texts.take(inverse)


def _without_nulls(texts: pa.Array) -> pa.Array:
    return texts.fill_null("") if texts.null_count else texts  # A wide file would feel the call.


def _comparable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert cells to a type in which Arrow can find the distinct values."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _comparable(cells.cast(kind.value_type))
    if kind == pa.float16():
        return pa.chunked_array([as_printed(cells.to_numpy())])
    if kind in (pa.large_string(), pa.null()):
        return cells.cast(pa.string())
    if kind == pa.string() or pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return cells
    return pa.chunked_array([texts_array([value_text(value) for value in cells.to_pylist()])])


def _stored_texts(values: pa.Array) -> pa.Array:
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return texts_array([value_text(value) for value in values.to_pylist()])
    texts = values.cast(pa.string()).fill_null("")
    is_unusual = matches(texts, "e|nan|^-0$")  # Arrow has its own way with these.
    usual = [value_text(float(text)) for text in texts.filter(is_unusual).to_pylist()]
    return pc.replace_with_mask(texts, pa.array(is_unusual), texts_array(usual))


def value_text(value: object) -> str:
    """Write a stored value as a CSV export would, without rounding, and a missing one as ""."""
    if value is None or value != value:  # Only NaN and NaT differ from themselves.
        return ""
    if isinstance(value, date):
        return value.isoformat()
    return exact_text(value) if isinstance(value, float) else str(value)


def spelling_key(text: str) -> str:
    """Return one key for all texts that differ only in case, spacing, width or a final period."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold().removesuffix(".")


@dataclass(frozen=True, eq=False)
class TextColumn:
    """One column of a block, stored as its distinct texts so that each is parsed only once."""

    name: str
    texts: pa.Array
    """The texts in order of appearance, trimmed, and without those for a missing value."""
    is_stored: np.ndarray
    """For each text, whether the file stores it as a typed value, such as a number or Boolean."""
    inverse: np.ndarray
    """For each row the position of its text, or -1 if it is missing."""
    block: Block
    description: Description
    known: Column | None = None
    """The model's column, or a declared order, that the texts must match. None if neither."""
    is_nominal: bool = False
    """Whether its categories are declared or are labels, so that no two spellings are merged."""
    is_labelled: bool = False
    """Whether the texts are the labels of the file's codes."""

    @staticmethod
    def of(
        block: Block, name: str, description: Description, na_values: Collection[str], **fields: Any
    ) -> "TextColumn":
        """Build a block's column, treating blanks, missing codes and `na_values` as missing."""
        texts, is_stored, inverse = distinct_cells(block.cells[name])
        texts = pc.utf8_trim_whitespace(texts)
        column = TextColumn(name, texts, is_stored, inverse, block, description, **fields)
        return column.without(is_in(texts, {"", *na_values, *description.missing_codes}))

    def without(self, is_missing: np.ndarray) -> "TextColumn":
        """Return the column with the texts marked in `is_missing` turned into missing values."""
        if not is_missing.any():
            return self
        is_kept = ~is_missing
        new_positions = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, np.int32(-1))
        return replace(
            self,
            texts=self.texts.filter(is_kept),
            is_stored=self.is_stored[is_kept],
            inverse=np.append(new_positions, np.int32(-1)).take(self.inverse),
        )

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The value of each text if all are bare numbers, such as -1.5, or else None."""
        return plain_numbers(self.texts, ".")

    @property
    def measured(self) -> "TextColumn":
        """The column prepared for parsing as numbers or dates: ASCII digits, and NA as missing."""
        return self._measured or self

    @property
    def categorical(self) -> "TextColumn":
        """The column prepared as categories: a missing code such as 9 also removes 9.0 and 09."""
        if not len(codes := code_values(self.description.missing_codes)):
            return self
        by_point, by_comma = (np.isin(parse_numbers(self.texts, mark), codes) for mark in ".,")
        return self.without(by_point | by_comma)

    @cached_property
    def _measured(self) -> "TextColumn | None":
        # None stands for the column itself. If that kept a reference to itself, it would hold its
        # block of the file in memory until the garbage collector came by.
        if self.plain_numbers is not None:
            return None
        present = self.without(is_in(pc.utf8_lower(self.texts), MISSING_WORDS))
        is_ascii = has_only(present.texts, bytes(range(128)))
        if is_ascii or not matches(present.texts, r"[^\P{Nd}0-9]").any():
            return None if present is self else present
        return replace(present, texts=texts_array(list(map(in_ascii_digits, present.listed))))

    @cached_property
    def number_texts(self) -> pa.Array:
        """The texts, without a leading < or > if a `detection_limit` is set."""
        if self.description.detection_limit is None:
            return self.texts
        return pc.replace_substring_regex(self.texts, BEYOND_LIMIT, "")

    @property
    def written(self) -> pa.Array:
        """The `number_texts` that are stored as text, and so use the file's decimal mark."""
        texts = self.number_texts
        return texts.filter(~self.is_stored) if self.is_stored.any() else texts

    @cached_property
    def listed(self) -> list[str]:
        return self.texts.to_pylist()

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that have each text."""
        return np.bincount(self.inverse + 1, minlength=len(self.texts) + 1)[1:]

    @cached_property
    def counts_by_text(self) -> Counter[str]:
        """The `counts` by text. Texts that differed only in outer spaces are counted together."""
        counts: Counter[str] = Counter()
        for text, count in zip(self.listed, self.counts.tolist(), strict=True):
            counts[text] += count
        return counts

    @cached_property
    def n_missing(self) -> int:
        return int(np.count_nonzero(self.inverse < 0))

    @property
    def cell_type(self) -> pa.DataType:
        return self.block.cells[self.name].type

    @property
    def float_type(self) -> type[np.floating]:
        """The float type that the file stores, or float64. Widening is left to the model."""
        is_float = pa.types.is_floating(self.cell_type)
        return self.cell_type.to_pandas_dtype() if is_float else np.float64

    @property
    def has_digits(self) -> bool:
        return not has_only(self.texts, _NOT_DIGITS)

    def example(self, position: int | np.integer) -> str:
        """Quote the text at `position` with its first line, as in "'abc' on line 7"."""
        line = self.block.lines[np.argmax(self.inverse == position)]
        return f"{self.texts[position].as_py()!r} on line {line}"

    @cached_property
    def units(self) -> list[str]:
        """The currencies and percent signs that are found in the texts."""
        if has_only(self.texts, b"0123456789.,-"):
            return []
        return sorted(set(UNIT.findall(joined_bytes(self.texts).to_pybytes().decode())))
