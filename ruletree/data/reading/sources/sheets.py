"""The sheets of an Excel workbook, through openpyxl for .xlsx and xlrd for the older .xls."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from functools import partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_SHEET_ROWS, MAX_WORKBOOK_BYTES
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import import_optional

_ASIAN_DATE_FORMATS = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])
"""Excel's built-in ones for Chinese, Japanese, Korean and Thai, which openpyxl does not know."""


class Sheet(NamedTuple):
    rows: Iterator[list[tuple[object, str]]]
    """From the first, with each cell's value and number format."""
    merged: list[tuple[range, range]]
    """The lines and the positions of each merged cell."""


Sheets = dict[str, Callable[[], Sheet]]
"""By name, a function that opens each."""


def xlsx_sheets(file: IO[bytes], options: ReadOptions) -> Sheets:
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


def xls_sheets(file: IO[bytes], options: ReadOptions) -> Sheets:
    xlrd = import_optional("xlrd")
    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def value_of(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            is_duration = (
                re.search(r"(?i)\[(h+|m+|s+)]", format_of(cell)) and not options.reads_literally
            )
            if is_duration and not 0 <= cell.value < 1:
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
