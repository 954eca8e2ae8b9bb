"""Reading and writing a data dictionary: a table with a row describing each data column."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import RuletreeError, close_matches, unknown_name_error, warn
from ruletree._base.options import check_option, one_of
from ruletree._base.output import FilePath
from ruletree._base.wording import date_text, exact_text, join_words
from ruletree.columns.column import Column
from ruletree.columns.description import UNDESCRIBED, Description, code_key
from ruletree.columns.texts import is_date
from ruletree.data.reading.cells import Block, TextColumn
from ruletree.data.reading.column_reader import ColumnReader
from ruletree.data.reading.grid import Grid, open_grid
from ruletree.data.reading.options import (
    ColumnType,
    Entries,
    Entry,
    ReadOptions,
    checked_order,
    integers_or_texts,
)

_USUAL_HEADINGS = (
    *("column", "label", "unit", "type", "order", "min", "max"),
    *("missing codes", "value labels", "monotone", "cuts", "include"),
)
_RARE_HEADINGS = ("detection limit", "latest year")
_UNREAD_HEADINGS = ("found", "note", "notes", "comment")
_DIRECTIONS = {"up": 1, "+": 1, "+1": 1, "1": 1, "down": -1, "-": -1, "-1": -1, "": 0, "0": 0}
_ANSWERS = dict.fromkeys(["yes", "true", "1", "x"], True) | dict.fromkeys(["no", "false", "0", ""])


def read_dictionary(path: FilePath, options: ReadOptions) -> dict[str, Entry]:
    """Read a data dictionary as an `Entry` by column name, using the data's decimal and dates."""
    own_options = ReadOptions(header_line=1, decimal=options.decimal, dates=options.dates)
    with open_grid(path, own_options) as grid:
        grid.rename([name.casefold().replace("_", " ") for name in grid.names])
        grid.require(["column"])
        known = (*_USUAL_HEADINGS, *_RARE_HEADINGS)
        for heading in grid.names:
            if heading not in (*known, *_UNREAD_HEADINGS):
                error = unknown_name_error("heading", heading, known)
                if close_matches(heading, set(known) - set(grid.names)):
                    raise RuletreeError(f"{error} Correct it, or call it 'note'.")
                warn(f"{path}: {heading!r} is not read. {error}")
        lines = Block.concatenated(list(grid.blocks_with_totals()))
        texts = lines.texts(grid.names).reindex(columns=known, fill_value="")
        entries: dict[str, Entry] = {}
        for line, row in texts.iterrows():
            # The apostrophe is the one that keeps a spreadsheet from running a cell.
            cells = {
                key: re.sub(r"^'(?=\s*[=+\-@])", "", text).strip() for key, text in row.items()
            }
            try:
                if not cells["column"] or cells["column"] in entries:
                    raise RuletreeError("Each line must name a column, and a different one.")
                entries[cells["column"]] = _entry(cells, line, grid)
            except RuletreeError as error:
                raise RuletreeError(f"Line {line}, for {cells['column']!r}: {error}") from None
    return entries


def _entry(cells: Mapping[str, str], line: int, grid: Grid) -> Entry:
    kind: Any = cells["type"].casefold() or None
    check_option("type", kind, one_of(*get_args(ColumnType), None))
    order = None
    if cells["order"] and kind != "ignore":
        kind = "ordered"  # Whoever lists an order means it, whatever type was found before.
        order = checked_order(cells["column"], integers_or_texts(_items(cells["order"])))
    direction = _DIRECTIONS.get(cells["monotone"].casefold())
    if direction is None:
        raise RuletreeError(f"monotone must be up or down, not {cells['monotone']!r}.")
    if cells["include"].casefold() not in _ANSWERS:
        raise RuletreeError(f"include must be yes or no, not {cells['include']!r}.")
    year = cells["latest year"]
    limit: Any = cells["detection limit"].casefold() or None
    latest_year: Any = int(year) if year.isdecimal() else year or None
    ReadOptions(detection_limit=limit, latest_year=latest_year)  # This checks both values.
    low, high = (_bound(cells[end], end, kind, line, grid) for end in ("min", "max"))
    if low is not None and high is not None and low > high:
        raise RuletreeError("min is above max.")
    description = Description(
        label=cells["label"],
        unit=cells["unit"],
        value_labels=_value_labels(cells["value labels"]),
        low=low,
        high=high,
        missing_codes=tuple(_values(cells, "missing codes", kind, grid)),
        detection_limit=limit,
        latest_year=latest_year,
    )
    return Entry(
        type=kind,
        order=order,
        direction=direction,
        cuts=tuple(_cut(own, kind, line, grid) for own in _values(cells, "cuts", kind, grid)),
        is_included=bool(_ANSWERS[cells["include"].casefold()]),
        description=description,
    )


def _cut(text: str, kind: str | None, line: int, grid: Grid) -> str:
    """Spell a number with a mark, or a date, as Python does. Any other cut stays as it is."""
    is_a_date = kind in (None, "date") and is_date(text)
    if not (is_a_date or (kind in (None, "number") and re.fullmatch(r"-?\d*[.,][\d.,]+", text))):
        return text
    return (date_text if is_a_date else exact_text)(_bound(text, "cuts", kind, line, grid) or 0.0)


def _values(cells: Mapping[str, str], heading: str, kind: str | None, grid: Grid) -> Sequence[str]:
    """Read a cell that lists values of the column."""
    text = cells[heading]
    if grid.source.separator != "," and re.fullmatch(r"-?\d+,\d+", text):
        raise RuletreeError(
            f"{heading}: {text!r} may be one number or two. Write {text.replace(',', '.')} "
            f"or {text.replace(',', ', ')}."
        )
    codes = tuple(_items(text))
    for code in codes if kind in (None, "number") else ():
        if re.fullmatch(r"\d+ ?(-|–|to|thru) ?\d+", code):
            raise RuletreeError(
                f"{heading}: {code!r} is no range. List each number, or give the type category."
            )
    return codes


def _items(text: str) -> list[str]:
    """Split a list in one cell at its semicolons, or at its commas if it has none."""
    one_line = " ".join(text.splitlines())
    (items,) = csv.reader([one_line], delimiter=";" if ";" in text else ",", skipinitialspace=True)
    return [item.strip() for item in items if item.strip()]


def _listed(items: Iterable[object]) -> str:
    """Write a list in one cell, so that `_items` reads it back."""
    quoted = []
    for item in items:
        cell = io.StringIO()
        csv.writer(cell, delimiter=";", lineterminator="").writerow([item])
        quoted.append(cell.getvalue())
    text = "; ".join(quoted)
    return f"{text};" if "," in text and ";" not in text else text


def _value_labels(text: str) -> tuple[tuple[str, str], ...]:
    pairs: list[tuple[str, str]] = []
    for item in _items(text):
        code, _, label = (part.strip() for part in item.partition("="))
        if not (code and label):
            raise RuletreeError(f"value labels are written as 1=yes; 2=no, and not as {item!r}.")
        if code_key(code) in dict(pairs):
            raise RuletreeError(f"value labels has the code {code!r} twice.")
        pairs.append((code_key(code), label))
    return tuple(pairs)


def _bound(text: str, heading: str, kind: str | None, line: int, grid: Grid) -> float | None:
    """Parse a dictionary's min or max as an encoded number or date, or return None if blank."""
    if not text or kind == "ignore":
        return None
    if kind not in (None, "number", "date"):
        raise RuletreeError(f"{heading} applies only to numbers and dates.")
    block = Block(np.array([line]), pa.table({heading: [text]}))
    column = TextColumn.of(block, heading, UNDESCRIBED, (), known=Column(heading))
    reader = ColumnReader(grid)
    reader.orders.learn(column)
    reader.marks.learn(column)
    if kind == "date" or (kind is None and is_date(text)):
        return float(reader.dates(column).astype(np.int64)[0])
    if not column.has_digits:
        raise RuletreeError(f"{heading} must be a number, not {text!r}.")
    return float(reader.numbers(column)[0])


def dictionary_table(entries: Entries, notes: Mapping[str, str]) -> pd.DataFrame:
    """Return the entries as a data dictionary table, with `notes` in its "found" column."""
    lines = [[name, *_cells(entry), notes.get(name, "")] for name, entry in entries.items()]
    table = pd.DataFrame(lines, columns=[*_USUAL_HEADINGS, *_RARE_HEADINGS, "found"], dtype=object)
    return table.drop(columns=[name for name in _RARE_HEADINGS if not table[name].any()])


def _cells(entry: Entry) -> Sequence[str]:
    description = entry.description
    bound_text = date_text if entry.type == "date" else exact_text
    return [
        description.label,
        description.unit,
        # Declared categories are never merged, and the next fit must merge these again.
        "" if entry.type == "category" and description.keep_case is False else entry.type or "",
        _listed(entry.order or ()),
        *("" if end is None else bound_text(end) for end in (description.low, description.high)),
        _listed(description.missing_codes),
        _listed(f"{code}={label}" for code, label in description.value_labels),
        {1: "up", -1: "down", 0: ""}[entry.direction],
        _listed(entry.cuts),
        "yes" * entry.is_included,
        description.detection_limit or "",
        str(description.latest_year or ""),
    ]


def matched_entries(entries: Entries, grid: Grid) -> dict[str, Entry]:
    """Return a dictionary's entries by the file's column names, warning of any that match none."""
    matched = {name: entries[name] for name in grid.names if name in entries}
    unused = []
    for name in [name for name in entries if name not in matched]:
        position = grid.position_of(name)
        if position is None or grid.names[position] in matched:
            unused.append(name)
        else:
            matched[grid.names[position]] = entries[name]
    unlisted = [name for name in grid.names if name not in matched]
    for name in unused:
        if close_matches(name, unlisted):
            error = unknown_name_error("column", name, unlisted)
            raise RuletreeError(f"{error} Correct the dictionary's line for it, or take that out.")
    if unused:
        listed = join_words(map(repr, unused[:5]), "and") + (" and more" if len(unused) > 5 else "")
        warn(f"The dictionary's lines for {listed} are not used: the file has no such column.")
    return matched
