"""Settling a table's header, from what the user says and what its first rows show."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.wording import plural
from ruletree.data.reading.layout import (
    Record,
    counts_up,
    filled_width,
    find_header,
    holds_units,
    names_periods,
    unlike_body,
)
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import Source


class Header(NamedTuple):
    names: list[str]
    """Empty for a column that has none."""
    line: int | None
    """None if the file has no header."""
    last_line: int
    """The table's rows come after it."""
    title_note: str | None = None


def locate_header(source: Source, options: ReadOptions, expected: Collection[str]) -> Header:
    if source.names is not None:
        if not source.names:
            raise RuletreeError("There is no table: the file is empty.")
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
    if not head:
        raise RuletreeError("There is no table: the file is empty.")
    if source.separator == " ":
        _head_row_names(head)
    position, is_doubtful = 0, False
    if not options.header_line:
        position, is_doubtful = find_header(head, options.na_values)
        named = [_has_names(record, expected) for record in head[: position + 1]]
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
    if body and holds_units(body[0].cells, [record.cells for record in body[1:]]):
        last_line = body[0].line
        warn(f"Line {last_line} is read as the columns' units, and left out.")
    note = f"The header is on line {first.line}; what is above it is read as a title."
    return Header(names, first.line, last_line, note if position else None)


def _head_row_names(head: Sequence[Record]) -> None:
    """R's write.table gives its row names no heading."""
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


def _has_names(record: Record, names: Collection[str]) -> bool:
    return bool(names) and set(names) <= set(map(str.strip, record.cells))


def _is_data(
    head: Sequence[Record], position: int, options: ReadOptions, expected: Collection[str]
) -> bool:
    """Whether the table's first row is no header. A doubt gives a warning or an error."""
    first, *below = head[position:]
    body = [record.cells for record in below]
    cells = [cell.strip() for cell in first.cells]
    is_unlike = unlike_body(cells, body)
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
    if _has_names(first, expected) or counts_up(cells, body) or names_periods(cells, body):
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
