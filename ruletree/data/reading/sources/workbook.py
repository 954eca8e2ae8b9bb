"""A sheet of an Excel workbook, as its cells are shown but without rounding."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import time, timedelta
from decimal import Decimal
from functools import cache
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.limits import MAX_SHEET_CELLS
from ruletree._base.series import EXACT_INTEGERS
from ruletree.columns.corrections import Correction
from ruletree.data.reading.cells import WORKBOOK_CELL, Block, value_text
from ruletree.data.reading.layout import Record, filled_width, is_empty
from ruletree.data.reading.numbers import UNIT, unit_key
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import (
    BLOCK_CELLS,
    HEAD_ROWS,
    Source,
    check_width,
    refusing_damage,
)
from ruletree.data.reading.sources.sheets import Sheet, xls_sheets, xlsx_sheets

_KIND = "an Excel workbook"


class _Cell(NamedTuple):
    text: str
    is_stored: bool = False
    correction: Correction | None = None
    currency: str = ""


_EMPTY = _Cell("")
_Row = tuple[int, list[_Cell]]


class Workbook(Source):
    def __init__(self, file: IO[bytes], suffix: str, options: ReadOptions) -> None:
        super().__init__()
        with refusing_damage(_KIND):
            self._sheets = (xls_sheets if suffix == ".xls" else xlsx_sheets)(file, options)
            names = list(self._sheets)
            self._name = names[0] if options.sheet is None else options.sheet
            if self._name not in names:
                raise unknown_name_error("sheet", self._name, names)
            sheet = self._sheets[self._name]()
        if options.sheet is None and len(names) > 1:
            warn(
                f"Reading the first sheet, {self._name!r}, of {names}. Choose another with --sheet."
            )
        self._merged = sheet.merged
        self._as_earlier = options.reads_literally
        rows = (row for row in _rows(sheet) if row[0] >= (options.header_line or 1))
        head = list(islice(rows, HEAD_ROWS + 1))
        self.head = [Record(line, [cell.text for cell in cells]) for line, cells in head]
        self._rows = chain(head, rows)

    def where_else(self, names: Collection[str]) -> str:
        for name in self._sheets.keys() - {self._name}:
            with suppress(RuletreeError), refusing_damage(_KIND):
                for _, cells in islice(_rows(self._sheets[name]()), HEAD_ROWS):
                    if set(names) <= {cell.text.strip() for cell in cells}:
                        return f"Sheet {name!r} has {next(iter(names))!r}: add --sheet {name!r}."
        return ""

    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        rows = self._table_rows(after_line, width)
        yield _block([], width)
        while batch := list(islice(rows, BLOCK_CELLS // width + 1)):
            yield _block(batch, width)

    def _table_rows(self, after_line: int, width: int) -> Iterator[_Row]:
        """Below the header, where a merged cell gives its value to all that it covers."""
        starting = defaultdict(list)
        for lines, positions in self._merged:
            starting[lines.start].append((lines, positions))
        covering: dict[int, tuple[range, _Cell]] = {}
        for line, cells in self._rows:
            if line <= after_line:
                continue
            if not is_empty([cell.text for cell in cells[width:]]):
                position = filled_width([cell.text for cell in cells]) - 1
                raise RuletreeError(
                    f"Cell {_column_letters(position)}{line} has {cells[position].text!r}, to the "
                    "right of the last heading. Clear it, or give its column a heading."
                )
            cells = cells[:width] + [_EMPTY] * (width - len(cells))
            is_note = not any(cell.text for cell in cells[1:])  # Such as a section's heading.
            for lines, positions in starting.get(line, ()):
                if positions.start < width and not (is_note and len(lines) == 1):
                    merged = cells[positions.start]._replace(correction=Correction.MERGED)
                    covering |= dict.fromkeys(positions[: width - positions.start], (lines, merged))
            for position, (lines, merged) in covering.items():
                if line in lines and merged.text and not cells[position].text:
                    cells[position] = merged
            for position, cell in enumerate(cells):
                if cell.correction is not None:
                    self.corrections[position] = cell.correction
                if cell.currency and not self._as_earlier:
                    shown = self.currencies.setdefault(position, {})
                    shown.setdefault(cell.currency, f"{cell.currency}{cell.text} on line {line}")
            yield line, cells


def _rows(sheet: Sheet) -> Iterator[_Row]:
    """Those that are not empty."""
    n_cells = 0
    with refusing_damage(_KIND):
        for line, row in enumerate(sheet.rows, 1):
            check_width(line, len(row))
            n_cells += len(row)
            if n_cells > MAX_SHEET_CELLS:
                raise RuletreeError(f"Row {line} is past the limit of {MAX_SHEET_CELLS:,} cells.")
            cells = [_EMPTY if value is None else _cell(value, shown) for value, shown in row]
            if not is_empty([cell.text for cell in cells]):
                yield line, cells


def _cell(value: object, number_format: str) -> _Cell:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _Cell(value_text(value), is_stored=isinstance(value, bool | time | timedelta))
    is_percentage = _shows_percentage(number_format)
    was_percentage = number_format.endswith("%") and not number_format.endswith("\\%")
    correction = None if is_percentage == was_percentage else Correction.PERCENT
    if is_percentage:
        return _Cell(f"{Decimal(repr(value)).scaleb(2):f}%", True, correction)
    if isinstance(value, int) and set(number_format) == {"0"}:  # 00000 shows 460 as 00460.
        return _Cell(str(value).zfill(len(number_format)))
    is_code = isinstance(value, int) and abs(value) >= EXACT_INTEGERS
    return _Cell(value_text(value), not is_code, correction, _currency(number_format))


@cache
def _currency(number_format: str) -> str:
    """The one that a format shows, as in [$€-407] or "$". In [$-407] there is only a language."""
    named = re.search(r"\[\$([^]%-]+)", number_format)
    shown = re.sub(r"\[[^]]*]|[_*].|%", "", unicodedata.normalize("NFKC", number_format))
    return unit_key(named[1].strip() if named else "".join(UNIT.findall(shown)[:1]))


def _column_letters(position: int) -> str:
    before, last = divmod(position, 26)
    return (_column_letters(before - 1) if before else "") + chr(ord("A") + last)


@cache
def _shows_percentage(number_format: str) -> bool:
    """A % in quotes or brackets, or after a backslash, _ or *, scales nothing."""
    return "%" in re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", number_format)


def _block(rows: list[_Row], width: int) -> Block:
    columns = [
        pa.array([cells[position][:2] for _, cells in rows], WORKBOOK_CELL)
        for position in range(width)
    ]
    lines = np.array([line for line, _ in rows], np.int64)
    return Block(lines, pa.table(columns, list(map(str, range(width)))))
