"""Recognising a table's layout: its separator, and which line is its header."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ruletree.data.reading.dates import is_date
from ruletree.data.reading.numbers import GAPS, is_number

Record = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

_SEPARATORS = "\t;|,"  # The comma comes last, since it is also found in numbers and in prose.
_BLANK = " \t\r\n\u00a0,;|"


def is_empty(cells: list[str]) -> bool:
    """Whether a row has nothing but separators, of whatever kind."""
    return not "".join(cells).strip(_BLANK)


def _commonest(numbers: Iterable[int]) -> tuple[int, int]:
    """The commonest number and its count. Of equally common ones the last, as titles come first."""
    return Counter(reversed(list(numbers))).most_common(1)[0]


def _reach(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that gives the most rows, header included, one and the same number of cells."""

    def agreement(separator: str) -> int:
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        width, count = _commonest([0, *(len(cells) for cells in rows if not is_empty(cells))])
        return count if width > 1 else 0

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def _is_name(text: str) -> bool:
    return bool(text.strip()) and not _is_value(text.strip())


def strangeness(cells: list[str], body: Sequence[list[str]]) -> list[bool]:
    """For each column that can tell, whether this row's cell is unlike those below it."""
    verdicts = []
    for index, cell in enumerate(cell.strip() for cell in cells):
        below = [
            text
            for row in body
            if index < len(row) and (text := row[index].strip()).casefold() not in GAPS
        ]
        if cell.casefold() in GAPS or not below:
            continue
        if sum(map(_is_value, below)) > 0.8 * len(below):
            verdicts.append(not _is_value(cell))
        elif len(set(below)) <= len(below) / 2:
            verdicts.append(cell not in below)
    return verdicts


def find_header(records: Sequence[Record], gaps: Collection[str]) -> tuple[int, bool]:
    """Where the header is among the first rows, and whether a title above could be taken for it."""
    rows = [cells for _, cells in records]
    (width, _), (reach, _) = _commonest(map(len, rows)), _commonest(map(_reach, rows))
    margin = min(next(i for i, cell in enumerate(cells) if cell.strip()) for cells in rows)

    def could_name_columns(cells: list[str]) -> bool:
        n_filled = sum(bool(cell.strip()) for cell in cells)
        has_index = n_filled == reach - margin - 1 and not cells[margin].strip()
        return len(cells) >= reach and (2 * n_filled > reach - margin or has_index)

    first = position = next((i for i, cells in enumerate(rows) if could_name_columns(cells)), 0)
    # A title with separators in it can be as wide as the table. Then the next row is stranger.
    while position + 2 < len(rows):
        title, following, *body = rows[position:]
        verdicts = strangeness(["" if c.strip() in gaps else c for c in following], body)
        names = [cell.strip() for cell in following if cell.strip()]
        is_whole = len(set(names)) == len(names) >= min(_reach(title), width) - margin - 1
        if not (verdicts and all(verdicts) and is_whole and could_name_columns(following)):
            break
        # A lone strange cell may be a rare category, so then the title must not look like names.
        has_values = any(_is_value(cell.strip()) for cells in body for cell in cells)
        if len(verdicts) == 1 and not has_values and all(map(_is_name, title[margin:reach])):
            break
        position += 1
    return position, position > first
