"""Recognising a table's layout: its separator, its header, and a row of units."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from ruletree._base.wording import MISSING_WORDS
from ruletree.data.reading.dates import is_date
from ruletree.data.reading.numbers import is_number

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


class Record(NamedTuple):
    """One row of a file."""

    line: int
    """The line that it starts on, counting from 1."""
    cells: list[str]


def is_empty(cells: list[str]) -> bool:
    """Whether a row has nothing but separators, of whatever kind."""
    return not "".join(cells).strip(BLANK)


def _commonest(numbers: Iterable[int]) -> tuple[int, int]:
    """The commonest number and its count. Of equally common ones the last, as titles come first."""
    return Counter(reversed(list(numbers))).most_common(1)[0]


def _filled(cells: list[str]) -> list[int]:
    """The positions of the cells that hold something."""
    return [index for index, cell in enumerate(cells) if cell.strip()]


def filled_width(cells: list[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return max(_filled(cells), default=-1) + 1


def find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the most rows, header included, one and the same number of cells."""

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
    """The rows that spaces divide alike. Any text has spaces, so this asks for more than that."""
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


@lru_cache(maxsize=10_000)  # The same first rows are asked about several times.
def is_number_or_date(text: str) -> bool:
    return is_number(text) or is_date(text)


def _is_name(text: str) -> bool:
    return bool(text.strip()) and not is_number_or_date(text.strip())


def unlike_body(cells: list[str], body: Sequence[list[str]]) -> list[bool]:
    """For each column that can tell, whether this row's cell is unlike those below it.

    A header is unlike its body: text above numbers or dates, or a text that is not among a few
    repeated categories. A column of free text cannot tell.
    """
    is_unlike = []
    for index, cell in enumerate(map(str.strip, cells)):
        below = [row[index].strip() for row in body if index < len(row)]
        below = [text for text in below if text.casefold() not in MISSING_WORDS]
        if cell.casefold() in MISSING_WORDS or not below:
            continue
        if sum(map(is_number_or_date, below)) > 0.8 * len(below):
            is_unlike.append(not is_number_or_date(cell))
        elif len(set(below)) <= len(below) / 2:
            is_unlike.append(cell not in below)
    return is_unlike


def holds_units(cells: list[str], body: Sequence[list[str]]) -> bool:
    """Whether a row has mostly units, such as kg or (years), above numbers."""
    given = [cell.strip() for cell in cells if cell.strip().casefold() not in MISSING_WORDS]
    if any(map(is_number_or_date, given)):
        return False
    units = [cell if re.fullmatch(_UNIT, cell.strip()) else "" for cell in cells]
    n_units = len(_filled(units))
    is_over_number = [
        any(index < len(row) and is_number_or_date(row[index].strip()) for row in body)
        for index in _filled(units)
    ]
    return 2 * n_units >= len(given) and any(is_over_number) and any(unlike_body(units, body))


def counts_up(cells: list[str], body: Sequence[list[str]]) -> bool:
    """Whether a row's whole numbers rise as years or doses do in a header, and as few rows' do."""

    def steps(row: list[str]) -> list[int]:
        numbers = [int(cell) for cell in row if re.fullmatch(r"[0-9]{1,9}", cell.strip())]
        return [after - before for before, after in pairwise(numbers)]

    def rises(row: list[str]) -> bool:
        return min(steps(row), default=0) > 0

    is_whole = len(steps(cells)) + 1 == sum(map(is_number, cells))
    is_regular = set(steps(cells)) == {1} or len(steps(cells)) > 3
    is_distinct = len(set(cells)) == len(cells)
    is_rare = 2 * sum(steps(row) == steps(cells) for row in body) < len(body)
    return is_whole and is_regular and is_distinct and rises(cells) and is_rare


def names_periods(cells: list[str], body: Sequence[list[str]]) -> bool:
    """Whether a row's numbers are all years or dates, above columns that hold other numbers."""

    def is_period(text: str) -> bool:
        return bool(re.fullmatch(r"(19|20)\d\d", text)) or (is_date(text) and not is_number(text))

    def heads_numbers(index: int) -> bool:
        below = [row[index].strip() for row in body if index < len(row)]
        return is_period(cells[index]) and 10 * sum(map(is_period, below)) < len(below)

    figures = [index for index, cell in enumerate(cells) if is_number_or_date(cell)]
    return bool(figures) and len(set(cells)) == len(cells) and all(map(heads_numbers, figures))


class _Extent(NamedTuple):
    """Which cells of its rows a table takes up."""

    start: int
    """The number of empty columns to its left."""
    end: int
    """The usual number of cells up to the last one that holds something."""
    n_cells: int
    """The usual number of cells, with empty ones."""


def find_header(records: Sequence[Record], na_values: Collection[str]) -> tuple[int, bool]:
    """Where the header is among the first rows, and whether a title above could be taken for it."""
    rows = [record.cells for record in records]
    extent = _Extent(
        start=min(_filled(cells)[0] for cells in rows),
        end=_commonest(map(filled_width, rows))[0],
        n_cells=_commonest(map(len, rows))[0],
    )
    wide_enough = (index for index, cells in enumerate(rows) if _spans_table(cells, extent))
    first = position = next(wide_enough, 0)
    while position + 2 < len(rows) and _starts_with_title(rows[position:], extent, na_values):
        position += 1
    return position, position > first


def _spans_table(cells: list[str], extent: _Extent) -> bool:
    """Whether a row fills most of the table's columns, or all but an unnamed index."""
    n_filled = len(_filled(cells))
    n_columns = extent.end - extent.start
    has_index = n_filled == n_columns - 1 and not cells[extent.start].strip()
    return len(cells) >= extent.end and (2 * n_filled > n_columns or has_index)


def _starts_with_title(rows: list[list[str]], extent: _Extent, na_values: Collection[str]) -> bool:
    """A title with separators in it can be as wide as the table. Then a header follows it."""
    title, header, *body = rows
    if holds_units(header, body) and all(map(_is_name, title[extent.start + 1 : extent.end])):
        return False
    present = [
        "" if cell.strip() in na_values or re.match(_CENSORED, cell) else cell for cell in header
    ]
    is_unlike = unlike_body(present, body)
    names = [cell.strip() for cell in header if cell.strip()]
    min_names = min(filled_width(title), extent.n_cells) - extent.start - 1
    has_names = len(set(names)) == len(names) >= min_names
    if not (is_unlike and all(is_unlike) and has_names and _spans_table(header, extent)):
        return False
    if len(is_unlike) > 1 or any(is_number_or_date(cell.strip()) for row in body for cell in row):
        return True
    # One unlike cell may be a rare category, so then the title must not look like names.
    return not all(map(_is_name, title[extent.start : extent.end]))
