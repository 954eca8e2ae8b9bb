"""Reading a whole file as a typed table."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath
from ruletree._base.tables import MISSING_TEXTS
from ruletree.columns.corrections import CORRECTIONS
from ruletree.columns.description import attach_descriptions
from ruletree.data.identifiers import names_an_entity
from ruletree.data.reading.arrays import has_only
from ruletree.data.reading.cells import Block, text_of
from ruletree.data.reading.dictionary import matched_entries, read_dictionary
from ruletree.data.reading.entries import Entries, Entry, declared_entries
from ruletree.data.reading.grid import Grid, open_grid
from ruletree.data.reading.inferring import InferredColumns, infer_columns
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.ordered import Orders, checked_orders, in_own_order, read_in_order


class _Unstated(str):
    """The default encoding, which unlike a stated one yields to what a file records."""


_UTF_8 = _Unstated("utf-8")


@dataclass(frozen=True, eq=False)
class InferredTable:
    """A file's table, with the types that its content shows."""

    table: pd.DataFrame
    """Indexed by line."""
    notes: dict[str, str]
    """How each column was read."""
    entries: dict[str, Entry]
    """For every column of the file, all that was said about it."""
    title_note: str | None
    ignored_ids: pd.DataFrame
    """Of the ignored columns, as text, those with an id's name."""
    undeclared: pd.DataFrame | None
    """If asked for, all columns as they are read with no dictionary and no declared types."""


def read_inferring(
    path: FilePath,
    options: ReadOptions,
    declared: Entries,
    dictionary: FilePath | None = None,
    needed: Sequence[str] = (),
    *,
    also_undeclared: bool = False,
) -> InferredTable:
    """Read a file with no model to go by. `needed` are columns that are not inputs of one.

    What is `declared` overrides the dictionary, and that overrides what the file itself says.
    """
    listed = {} if dictionary is None else read_dictionary(dictionary, options)
    expected = [*needed, *declared, *options.missing_codes]
    with open_grid(path, options, expected) as grid:
        grid.require(expected)
        listed = matched_entries(listed, grid)
        block = grid.whole()
        entries = {}
        for name in grid.names:
            if name in grid.unnamed and has_only(text_of(block.cells[name]), b" \t\r\n"):
                continue  # An empty margin.
            entry = grid.own_entry(name).updated(listed.get(name, Entry()))
            if name in needed:  # What suits an input could make a target unfit.
                entry = replace(entry, type=None, order=None, is_ordinal=False, is_input=False)
            entries[name] = entry.updated(declared.get(name, Entry()))
        ignored = [name for name, entry in entries.items() if entry.type == "ignore"]
        used = {name: entry for name, entry in entries.items() if entry.type != "ignore"}
        table, notes, descriptions = _typed(grid, block, used)
        undeclared = _undeclared(grid, block, entries, table) if also_undeclared else None
    for name, description in descriptions.items():
        entries[name] = replace(entries[name], description=description)
    attach_descriptions(table, descriptions)
    if grid.na_values:
        table.attrs[MISSING_TEXTS] = grid.na_values
    if grid.corrections:
        table.attrs[CORRECTIONS] = grid.corrections
    ids = block.texts([name for name in ignored if names_an_entity(name)])
    return InferredTable(table, notes, entries, grid.title_note, ids, undeclared)


def _undeclared(grid: Grid, block: Block, entries: Entries, table: pd.DataFrame) -> pd.DataFrame:
    """The `table`, with each column that something was declared of read again without that."""
    columns = {}
    for name, entry in entries.items():
        own = grid.own_entry(name)
        is_flagged = grid.na_values or grid.described(name, own.description) != own.description
        try:
            with warnings.catch_warnings(action="ignore"):
                is_same = entry == own and not is_flagged
                read = table if is_same else _typed(grid.without_codes(), block, {name: own}).table
            columns[name] = read[name]
        except RuletreeError:  # Only its declaration makes it readable.
            columns[name] = block.texts([name])[name]
    return pd.DataFrame(columns)


def _typed(grid: Grid, block: Block, entries: Entries) -> InferredColumns:
    """As `infer_columns`, with the ordered columns in their order."""
    unlisted = {name: entry for name, entry in entries.items() if entry.order is None}
    table, notes, descriptions = infer_columns(grid, block, unlisted)
    for position, (name, entry) in enumerate(entries.items()):
        if entry.order is not None:
            values, notes[name] = read_in_order(grid, block, name, entry)
            table.insert(position, name, values)
            descriptions[name] = entry.description.replaced(
                missing_codes=grid.described(name, entry.description).missing_codes
            )
        elif ordered := in_own_order(table[name], entry):
            table[name], notes[name] = ordered
    return InferredColumns(table, {name: notes[name] for name in entries}, descriptions)


def read_table(
    path: FilePath,
    *,
    dictionary: FilePath | None = None,
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    ordered: Orders | Collection[str] = (),
    ignore: Collection[str] = (),
    na_values: Collection[str | float] | Mapping[str, Collection[str | float]] = (),
    gap: Collection[str] = (),
    decimal: str | None = None,
    dates: str | None = None,
    latest_year: int | None = None,
    detection_limit: Literal["half", "limit"] | None = None,
    keep_case: bool = False,
    percent: Collection[str] = (),
    encoding: str = _UTF_8,
    separator: str | None = None,
    header_line: int | None = None,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table as the command line does. Each keyword is also a flag there.

    A model that is fitted on the table keeps its labels, valid ranges and missing codes, and how
    its numbers and dates were written. The command line reads later files for it by them.

    Args:
        path: A CSV, TSV or ARFF file, perhaps ending in .gz; a workbook; a Parquet, SPSS, Stata or
            SAS file; or "-" for standard input.
        dictionary: A table with a line for each column. The other keywords override it.
        categorical: Columns to read as text, whatever they look like. Stored Booleans stay.
        numeric: Columns to read as numbers, even with zeros in front.
        ordered: Columns to read as ordered categories, each with its categories from low to high,
            such as `{"stage": ["I", "II", "III"]}`. A column with None, or in a plain list, gets
            the natural order, in which A1 < A2 < A10 < B1.
        ignore: Columns to leave out.
        na_values: What else stands for a missing value. In a mapping such as `{"stage": [9]}` it
            is by column, and in a list for every column. A number matches however it is written.
        gap: Another name for `na_values`.
        decimal: The decimal mark, "." or ",", where the numbers do not show it.
        dates: "dmy" or "mdy", where the dates do not show it.
        latest_year: The last year that one of two digits can be. With 2024, 65 is 1965.
        detection_limit: Read "<0.5" among numbers as "half" of 0.5, or as the "limit" itself.
            Either way ">90" is 90.
        keep_case: Keep apart the categories that differ only in case.
        percent: Columns in which 12 and 12% mean the same.
        encoding: The encoding of a text file, or of another that records none or a wrong one.
        separator: A comma, semicolon, tab, bar or space, if the one that is recognised is wrong.
        header_line: The header's line, counting from 1, if the one that is recognised is wrong.
            0 for a file without one.
        names: The columns' names, for a file without a header.
        sheet: The sheet of a workbook. By default the first.

    Returns:
        A frame of numbers, dates, Booleans, text and ordered categoricals, with its rows numbered
        from 0.

    Examples:
        >>> from pathlib import Path
        >>> import ruletree as rt
        >>> _ = Path("loans.csv").write_text("amount;branch\\n1.200,50;007\\n-999;012\\n")
        >>> rt.read_table("loans.csv", na_values={"amount": [-999]})
           amount branch
        0  1200.5    007
        1     NaN    012
    """
    missing_texts = []
    missing_codes: dict[str, list[str]] = {}
    for given in na_values, gap:
        if isinstance(given, Mapping):
            missing_codes |= {str(name): _as_texts(codes) for name, codes in given.items()}
        else:
            missing_texts += _as_texts(given)
    options = ReadOptions(
        encoding=None if encoding is _UTF_8 else encoding,
        sheet=sheet,
        separator=separator,
        header_line=header_line,
        names=None if names is None else _as_texts(names),
        decimal=decimal,
        dates=dates,
        latest_year=latest_year,
        detection_limit=detection_limit,
        na_values=missing_texts,
        missing_codes=missing_codes,
        keep_case=keep_case,
        percent=_as_texts(percent),
    )
    declared = declared_entries(
        categorical=_as_texts(categorical),
        numeric=_as_texts(numeric),
        ordered=checked_orders(ordered),
        ignore=_as_texts(ignore),
    )
    table = read_inferring(path, options, declared, dictionary).table
    table.index = pd.RangeIndex(len(table))
    return table


def _as_texts(given: object) -> list[str]:
    """One value or several, as a list of texts."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(value) for value in given]
    return [str(given)]
