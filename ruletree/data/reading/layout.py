"""Recognising a table's layout from its first rows: its separator, title, header and units."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.wording import MISSING_WORDS, plural
from ruletree.columns.texts import is_date, is_number, is_number_or_date
from ruletree.data.reading.cells import Record, Source
from ruletree.data.reading.options import ReadOptions

_SEPARATORS = "\t;|,"  # The comma comes last, since it is also found in numbers and in prose.
BLANK = " \t\r\n\u00a0,;|"
_MEASURE = (
    r"[kdcmµμunp]?(?:g|l|m|mol|eq|iu|u|s|pa|hz|v|w|j|cal)|fl|mm ?hg|bpm|°?[cf]|lbs?|oz|in|ft|bp|pp"
    r"|(?:year|yr|month|mo|week|wk|day|hour|hr|minute|min|second|sec|dollar|euro|pound|point)s?"
    r"|y|d|h|jahre|monate|tage|ans|mois|años|meses|percent|pct|count|number|units?|cells|beats"
    r"|ratio|score|[%‰#]|[$€£¥₹]|k?(?:usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln)"
    r"|(?:лет|года?|мес|руб|кг|см|шт)\.?|[岁歳元円年天]|万元|个月"
)
_UNIT = rf"(?i)\(\D.*\)|\[\D.*\]|(?:in )?(?:(?:{_MEASURE}|x?10\S+)[²³23]?(?:[ /·*]|\Z| per ))+"
_CENSORED = r"\s*[<>≤≥]=? ?[\d.,]+\s*$"  # A laboratory's value, such as <0.5.
_FEWEST_ROWS_JUDGED = 5
_COLUMNS_JUDGED = 1000
_CELLS_JUDGED = 40_000  # A wide table's many columns make up for its fewer rows.


def is_empty(cells: list[str]) -> bool:
    """Tell whether a row has nothing but separators, of whatever kind."""
    return not "".join(cells).strip(BLANK)


def _commonest(numbers: Iterable[int]) -> tuple[int, int]:
    """Return the commonest number and its count. Ties go to the last, since titles come first."""
    return Counter(reversed(list(numbers))).most_common(1)[0]


def _filled(cells: list[str]) -> list[int]:
    """Return the positions of the cells that hold something."""
    return [index for index, cell in enumerate(cells) if cell.strip()]


def filled_width(cells: list[str]) -> int:
    """Count a row's cells, without the empty ones at its end."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def find_separator(lines: Sequence[str]) -> str:
    """Find the separator that gives the most rows one and the same number of cells."""

    @cache
    def agreement(separator: str) -> int:
        rows = _split(lines, separator)
        width, count = _commonest([0, *map(len, rows)])
        return count if width > 1 else 0

    def n_number_columns(separator: str) -> int:
        last_rows = _split(spaced[-3:] if separator == " " else lines[-3:], separator)
        return sum(all(map(is_number, cells)) for cells in zip(*last_rows, strict=False))

    spaced = [" ".join(line.split()) for line in lines]
    most = max(map(agreement, _SEPARATORS))
    # Without a header two may agree alike. The right one leaves the numbers on their own.
    tied = [separator for separator in _SEPARATORS if agreement(separator) == most]
    best = max(tied, key=n_number_columns) if most and len(tied) > 1 else tied[0]
    n_spaced = _count_spaced_rows(spaced)
    if n_spaced and n_spaced == most:
        half_the_columns = len(_split(spaced, " ")[-1]) / 2
        is_better = n_number_columns(" ") > max(n_number_columns(best), half_the_columns)
        return " " if is_better else best
    if n_spaced > most:
        return " "
    return best if most else ","


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cells for cells in rows if not is_empty(cells)]


def _count_spaced_rows(lines: Sequence[str]) -> int:
    """Count the rows that split on spaces to the usual width, or return 0 if they seem prose."""
    rows = _split(lines, " ")
    width, count = _commonest([0, *map(len, rows)])
    if width < 2 or count < 0.9 * (len(rows) - 3):
        return 0
    table = [cells for cells in rows if len(cells) == width]
    has_other_separator = any(cell.endswith(tuple(_SEPARATORS)) for cell in table[-1])
    is_one_column = len(rows[0]) == 1 and not all(map(_is_name, table[0]))
    if has_other_separator or is_one_column or is_number_or_date(" ".join(table[-1])):
        return 0
    has_numbers = any(all(map(is_number, cells[-3:])) for cells in zip(*table[1:], strict=True))
    return count if has_numbers or (count == len(rows) and width > 2) else 0


def _cells_at(rows: Sequence[list[str]], index: int) -> list[str]:
    """Return one column's trimmed cells, from the rows that reach it."""
    return [row[index].strip() for row in rows if index < len(row)]


def _is_name(text: str) -> bool:
    return bool(text.strip()) and not is_number_or_date(text.strip())


def _unlike_body(cells: list[str], body: Sequence[list[str]]) -> list[bool]:
    """Tell for each column whether this row's cell looks like a heading for the `body` below.

    A heading is text above numbers or dates, or a text that is not among a few repeated categories.
    Columns of free text give no evidence, and are left out of the result.
    """
    is_unlike = []
    body = body[: _FEWEST_ROWS_JUDGED + _CELLS_JUDGED // max(len(cells), 1)]
    for index, cell in enumerate(map(str.strip, cells[:_COLUMNS_JUDGED])):
        below = [text for text in _cells_at(body, index) if text.casefold() not in MISSING_WORDS]
        if cell.casefold() in MISSING_WORDS or not below:
            continue
        if sum(map(is_number_or_date, below)) > 0.8 * len(below):
            is_unlike.append(not is_number_or_date(cell))
        elif len(set(below)) <= len(below) / 2:
            is_unlike.append(cell not in below)
    return is_unlike


def _holds_units(cells: list[str], body: Sequence[list[str]]) -> bool:
    """Tell whether a row has mostly units, such as kg or (years), above numbers."""
    given = [cell.strip() for cell in cells if cell.strip().casefold() not in MISSING_WORDS]
    if any(map(is_number_or_date, given)):
        return False
    units = [cell if re.fullmatch(_UNIT, cell.strip()) else "" for cell in cells]
    n_units = len(_filled(units))
    is_over_number = (any(map(is_number_or_date, _cells_at(body, at))) for at in _filled(units))
    return 2 * n_units >= len(given) and any(is_over_number) and any(_unlike_body(units, body))


def _counts_up(cells: list[str], body: Sequence[list[str]]) -> bool:
    """Tell whether a row's numbers increase like headings (2019, 2020, …), unlike most rows'."""

    def steps(row: list[str]) -> list[int]:
        numbers = [int(cell) for cell in row if re.fullmatch(r"[0-9]{1,9}", cell.strip())]
        return [after - before for before, after in pairwise(numbers)]

    is_whole = len(steps(cells)) + 1 == sum(map(is_number, cells))
    is_regular = set(steps(cells)) == {1} or len(steps(cells)) > 3
    is_distinct = len(set(cells)) == len(cells)
    is_rare = 2 * sum(steps(row) == steps(cells) for row in body) < len(body)
    return is_whole and is_regular and is_distinct and min(steps(cells), default=0) > 0 and is_rare


def _names_periods(cells: list[str], body: Sequence[list[str]]) -> bool:
    """Tell whether a row's numbers are all years or dates, above columns of other numbers."""

    def is_period(text: str) -> bool:
        return bool(re.fullmatch(r"(19|20)\d\d", text)) or (is_date(text) and not is_number(text))

    def heads_numbers(index: int) -> bool:
        below = _cells_at(body, index)
        return is_period(cells[index]) and 10 * sum(map(is_period, below)) < len(below)

    figures = [index for index, cell in enumerate(cells) if is_number_or_date(cell)]
    return bool(figures) and len(set(cells)) == len(cells) and all(map(heads_numbers, figures))


class _Extent(NamedTuple):
    """The span of columns that a table occupies in a file's rows."""

    start: int
    """The number of empty columns to its left."""
    end: int
    """The usual number of cells up to the last one that holds something."""
    n_cells: int
    """The usual number of cells, with empty ones."""


def _find_header(records: Sequence[Record], na_values: Collection[str]) -> tuple[int, bool]:
    """Return the header's index in `records`, and whether a full-width title was skipped."""
    rows = [record.cells for record in records]
    extent = _Extent(
        start=min(next(at for at, cell in enumerate(cells) if cell.strip()) for cells in rows),
        end=_commonest(map(filled_width, rows))[0],
        n_cells=_commonest(map(len, rows))[0],
    )
    wide_enough = (index for index, cells in enumerate(rows) if _spans_table(cells, extent))
    first = position = next(wide_enough, 0)
    while position + 2 < len(rows) and _starts_with_title(rows[position:], extent, na_values):
        position += 1
    return position, position > first


def _spans_table(cells: list[str], extent: _Extent) -> bool:
    """Tell whether a row fills most of the table's columns, or all but an unnamed index."""
    n_filled = len(_filled(cells))
    n_columns = extent.end - extent.start
    has_index = n_filled == n_columns - 1 and not cells[extent.start].strip()
    return len(cells) >= extent.end and (2 * n_filled > n_columns or has_index)


def _starts_with_title(rows: list[list[str]], extent: _Extent, na_values: Collection[str]) -> bool:
    """Tell whether the first row is a title as wide as the table, since a header follows it."""
    title, header, *body = rows
    if _holds_units(header, body) and all(map(_is_name, title[extent.start + 1 : extent.end])):
        return False
    present = [
        "" if cell.strip() in na_values or re.match(_CENSORED, cell) else cell for cell in header
    ]
    is_unlike = _unlike_body(present, body)
    names = [cell.strip() for cell in header if cell.strip()]
    min_names = min(filled_width(title), extent.n_cells) - extent.start - 1
    has_names = len(set(names)) == len(names) >= min_names
    if not (is_unlike and all(is_unlike) and has_names and _spans_table(header, extent)):
        return False
    if len(is_unlike) > 1 or any(is_number_or_date(cell.strip()) for row in body for cell in row):
        return True
    # One unlike cell may be a rare category, so then the title must not look like names.
    return not all(map(_is_name, title[extent.start : extent.end]))


class Header(NamedTuple):
    """A table's header, and where it stands."""

    names: list[str]
    """The columns' names, with "" for a column that has none."""
    line: int | None
    """The header's line, or None if the file has no header."""
    last_line: int
    """The last line above the table's rows."""
    title_note: str | None = None
    """What to tell the user, if rows above the header were recognised as a title."""


def locate_header(source: Source, options: ReadOptions, expected: Collection[str]) -> Header:
    """Find the header from the file's metadata, the options and the first rows.

    The `expected` column names decide when the rows alone are ambiguous.
    """
    if not (source.names or source.head):
        raise RuletreeError("There is no table: the file is empty.")
    if source.names:
        header = Header([name.strip() for name in source.names], 1, 0)
    else:
        header = _header_of_rows(source, options, expected)
    if options.names is None:
        return header
    if len(options.names) != len(header.names):
        raise RuletreeError(
            f"--names gives {plural(len(options.names), 'name')}, but the table has "
            f"{plural(len(header.names), 'column')}."
        )
    return header._replace(names=list(options.names))


def _header_of_rows(source: Source, options: ReadOptions, expected: Collection[str]) -> Header:
    head = source.head
    if source.separator == " ":
        _head_row_names(head)
    position, is_doubtful = 0, False
    if not options.header_line:
        position, is_doubtful = _find_header(head, options.na_values)
        named = [has_names(record, expected) for record in head[: position + 1]]
        if is_doubtful and named[position - 1] and not named[position]:
            position, is_doubtful = position - 1, False
    first, *body = head[position:]
    if options.header_line == 0 or (
        options.header_line is None and _is_data(head, position, options, expected)
    ):
        width = max(filled_width(record.cells) for record in head[position:])
        return Header([""] * width, None, first.line - 1)
    if is_doubtful:
        warn(
            f"Line {first.line} is read as the header, and line {head[position - 1].line} "
            "as a title. If that is wrong, give the header's line with --header-line."
        )
    names = [cell.strip() for cell in first.cells[: filled_width(first.cells)]]
    last_line = first.line
    if body and _holds_units(body[0].cells, [record.cells for record in body[1:]]):
        last_line = body[0].line
        warn(f"Line {last_line} is read as the columns' units, and left out.")
    note = f"The header is on line {first.line}; what is above it is read as a title."
    return Header(names, first.line, last_line, note if position else None)


def _head_row_names(head: Sequence[Record]) -> None:
    """Insert an empty first heading, in place, if R's write.table left row names without one."""
    header, *body = head
    widths = {len(record.cells) for record in body}
    row_names = [record.cells[0] for record in body]
    if widths != {len(header.cells) + 1} or min(widths) < 3 or len(set(row_names)) < len(body):
        return
    header.cells.insert(0, "")
    if row_names != [str(number) for number in range(1, len(body) + 1)]:
        warn(
            f"The header on line {header.line} has one name too few, so the first column is read "
            "as row names. Spaces separate the cells, so one that holds a space needs quotes."
        )


def has_names(record: Record, names: Collection[str]) -> bool:
    """Tell whether a row holds all of these names, and there is at least one."""
    return bool(names) and set(names) <= set(map(str.strip, record.cells))


def _is_data(
    head: Sequence[Record], position: int, options: ReadOptions, expected: Collection[str]
) -> bool:
    """Tell whether the row at `position` is data and not a header. Warn or raise if unsure."""
    first, *below = head[position:]
    body = [record.cells for record in below]
    cells = [cell.strip() for cell in first.cells]
    is_unlike = _unlike_body(cells, body)
    if options.names is not None:
        is_header = cells == list(options.names) or (any(is_unlike) and all(is_unlike))
        if is_header and cells != list(options.names):
            warn(f"Line {first.line} is read as a header, and --names replaces it.")
        return not is_header
    if not is_unlike or any(is_unlike):
        return False
    if position > 0:
        above = head[position - 1]
        n_names = sum(1 for cell in above.cells if cell)
        raise RuletreeError(
            f"Line {first.line} has {plural(len(cells), 'cell')} and looks like data, but line "
            f"{above.line} above it has {plural(n_names, 'name')}. Name every column, or give the "
            "header's line with --header-line."
        )
    if has_names(first, expected) or _counts_up(cells, body) or _names_periods(cells, body):
        warn(
            f"Line {first.line} looks like data, but is read as the header. If the file has none, "
            "say so with --header-line 0."
        )
        return False
    warn(
        f"Line {first.line} looks like data, so the file is read as having no header, with the "
        f"columns 'column 1' and so on. Name them with --names, or give --header-line {first.line}."
    )
    return True
