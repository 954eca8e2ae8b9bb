"""Reading a sheet of an Excel workbook, with cells as displayed but not rounded."""

import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import time, timedelta
from decimal import Decimal
from functools import cache, partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

import numpy as np
import pyarrow as pa

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.limits import MAX_SHEET_CELLS, MAX_SHEET_ROWS, MAX_WORKBOOK_BYTES
from ruletree._base.series import EXACT_INTEGERS
from ruletree.columns.texts import UNIT, unit_key
from ruletree.data.reading.cells import (
    BLOCK_CELLS,
    HEAD_ROWS,
    WORKBOOK_CELL,
    Block,
    Record,
    Source,
    check_width,
    import_optional,
    refusing_damage,
    value_text,
)
from ruletree.data.reading.layout import filled_width, is_empty
from ruletree.data.reading.options import ReadOptions

_KIND = "an Excel workbook"


class Sheet(NamedTuple):
    """The cells of one sheet, in the same form for .xlsx and .xls."""

    rows: Iterator[list[tuple[object, str]]]
    """Every row from the first, with each cell's value and number format."""
    merged: list[tuple[range, range]]
    """The line numbers and column positions that each merged cell covers."""


Sheets = dict[str, Callable[[], Sheet]]
"""A function that opens each sheet, by the sheet's name."""


class _Cell(NamedTuple):
    """A cell's text, whether it is a typed value, and the currency that its format shows."""

    text: str
    is_stored: bool = False
    special: str = ""
    """A value for `Description.special_cells`, such as "merged cells", or ""."""
    currency: str = ""


_EMPTY = _Cell("")
_Row = tuple[int, list[_Cell]]


class Workbook(Source):
    """One sheet of an Excel workbook."""

    def __init__(self, file: IO[bytes], suffix: str, options: ReadOptions) -> None:
        super().__init__()
        with refusing_damage(_KIND):
            self._sheets = (_xls_sheets if suffix == ".xls" else _xlsx_sheets)(file, options)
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
        self._reads_literally = options.reads_literally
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
        """Yield the rows below the header. A merged cell gives its value to all that it covers."""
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
                    merged = cells[positions.start]._replace(special="merged cells")
                    covering |= dict.fromkeys(positions[: width - positions.start], (lines, merged))
            for position, (lines, merged) in covering.items():
                if line in lines and merged.text and not cells[position].text:
                    cells[position] = merged
            for position, cell in enumerate(cells):
                if cell.special:
                    self.special_cells[position] = cell.special
                if cell.currency and not self._reads_literally:
                    shown = self.currencies.setdefault(position, {})
                    shown.setdefault(cell.currency, f"{cell.currency}{cell.text} on line {line}")
            yield line, cells


def _rows(sheet: Sheet) -> Iterator[_Row]:
    """Yield the line and the cells of each row that is not empty."""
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
    # The first release only checked for a final %, so its models refuse cells where that is wrong.
    seems_percentage = number_format.endswith("%") and not number_format.endswith("\\%")
    special = "" if is_percentage == seems_percentage else "an unusual format of percentages"
    if is_percentage:
        return _Cell(f"{Decimal(repr(value)).scaleb(2):f}%", True, special)
    if isinstance(value, int) and set(number_format) == {"0"}:  # 00000 shows 460 as 00460.
        return _Cell(str(value).zfill(len(number_format)))
    is_code = isinstance(value, int) and abs(value) >= EXACT_INTEGERS
    return _Cell(value_text(value), not is_code, special, _currency(number_format))


@cache
def _currency(number_format: str) -> str:
    """Return the currency that a format shows, as in [$€-407]. [$-407] has only a language."""
    named = re.search(r"\[\$([^]%-]+)", number_format)
    shown = re.sub(r"\[[^]]*]|[_*].|%", "", unicodedata.normalize("NFKC", number_format))
    return unit_key(named[1].strip() if named else "".join(UNIT.findall(shown)[:1]))


def _column_letters(position: int) -> str:
    before, last = divmod(position, 26)
    return (_column_letters(before - 1) if before else "") + chr(ord("A") + last)


@cache
def _shows_percentage(number_format: str) -> bool:
    """Tell whether a format scales by 100. A % that is quoted, bracketed or escaped does not."""
    return "%" in re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", number_format)


def _block(rows: list[_Row], width: int) -> Block:
    columns = [
        pa.array([cells[position][:2] for _, cells in rows], WORKBOOK_CELL)
        for position in range(width)
    ]
    lines = np.array([line for line, _ in rows], np.int64)
    return Block(lines, pa.table(columns, list(map(str, range(width)))))


# The two formats: .xlsx through openpyxl, and the older .xls through xlrd.

_ASIAN_DATE_FORMATS = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])
"""Excel's built-in Chinese, Japanese, Korean and Thai date formats, which openpyxl lacks."""


def _xlsx_sheets(file: IO[bytes], options: ReadOptions) -> Sheets:
    openpyxl = import_optional("openpyxl")
    if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
        raise RuletreeError(f"Unpacked, this is past the limit of {MAX_WORKBOOK_BYTES:,} bytes.")
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    date_formats = () if options.reads_literally else _ASIAN_DATE_FORMATS
    return {sheet.title: partial(_xlsx_sheet, sheet, date_formats) for sheet in book.worksheets}


def _xlsx_sheet(sheet: Any, date_formats: Collection[int]) -> Sheet:
    from openpyxl.utils import range_boundaries  # type: ignore[import-untyped]
    from openpyxl.utils.datetime import from_excel  # type: ignore[import-untyped]

    def value_of(cell: Any) -> object:
        is_date = type(cell.value) in (int, float) and cell.style_array.numFmtId in date_formats
        return from_excel(cell.value, sheet.parent.epoch) if is_date else cell.value

    merged = []
    # A streamed sheet tells nothing of merged cells or of formulas, so its XML is read for those.
    with sheet._get_source() as source:  # noqa: SLF001
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "row":
                _check_row(element)
                element.clear()
            elif tag == "mergeCell":
                left, top, right, bottom = range_boundaries(element.get("ref"))
                merged.append((range(top, bottom + 1), range(left - 1, right)))
    sheet.reset_dimensions()  # Some programs record them wrongly, and rows would be lost.
    rows = ([(value_of(cell), cell.number_format or "") for cell in row] for row in sheet.rows)
    return Sheet(rows, merged)


def _check_row(row: Any) -> None:
    """Refuse a row of a sheet's XML that is past the limit, or has a formula without a value."""
    if float(row.get("r", 0)) > MAX_SHEET_ROWS:
        raise RuletreeError(f"Row {row.get('r')} is past the limit of {MAX_SHEET_ROWS:,} rows.")
    namespace = row.tag.removesuffix("row")
    for cell in row:
        is_formula = cell.find(f"{namespace}f") is not None
        has_value = cell.findtext(f"{namespace}v") or cell.get("t") in ("str", "inlineStr")
        if is_formula and not has_value:
            raise RuletreeError(
                f"Cell {cell.get('r')} has a formula whose value was never stored. Open the "
                "workbook in Excel or LibreOffice, and save it again."
            )


def _xls_sheets(file: IO[bytes], options: ReadOptions) -> Sheets:
    xlrd = import_optional("xlrd")
    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def value_of(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            is_duration = re.search(r"(?i)\[(h+|m+|s+)]", format_of(cell))
            if is_duration and not (0 <= cell.value < 1 or options.reads_literally):
                return timedelta(seconds=round(cell.value * 86_400, 3))
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        is_whole = cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer()
        return int(cell.value) if is_whole else cell.value

    def format_of(cell: Any) -> str:
        return book.format_map[book.xf_list[cell.xf_index].format_key].format_str or ""

    def open_sheet(sheet: Any) -> Sheet:
        rows = ([(value_of(cell), format_of(cell)) for cell in row] for row in sheet.get_rows())
        merged = [
            (range(top + 1, bottom + 1), range(left, right))
            for top, bottom, left, right in sheet.merged_cells
        ]
        return Sheet(rows, merged)

    return {sheet.name: partial(open_sheet, sheet) for sheet in book.sheets()}
