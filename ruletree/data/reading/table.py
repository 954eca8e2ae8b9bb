"""Reading a whole file as a typed table."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath
from ruletree.columns.description import MISSING_TEXTS, attach_descriptions
from ruletree.columns.texts import has_only
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.dictionary import matched_entries, read_dictionary
from ruletree.data.reading.grid import open_grid
from ruletree.data.reading.inferring import infer_columns
from ruletree.data.reading.options import Entries, Orders, ReadOptions, declared_entries


class InferredTable:
    """A whole file, read with each column's type declared or inferred, not taken from a model.

    `declared` overrides the data dictionary, which overrides the file's own metadata.
    `roles` are required columns that are not features, such as the target.

    Attributes:
        table: The columns that are not ignored, indexed by line.
        notes: For each of those columns, a line for the user on how it was read.
        entries: What was declared or inferred about each column, the ignored ones included.
    """

    def __init__(
        self,
        path: FilePath,
        options: ReadOptions,
        declared: Entries,
        dictionary: FilePath | None,
        roles: Sequence[str] = (),
    ) -> None:
        listed = {} if dictionary is None else read_dictionary(dictionary, options)
        expected = [*roles, *declared, *options.missing_codes]
        with open_grid(path, options, expected) as grid:
            grid.require(expected)
            listed = matched_entries(listed, grid)
            block = grid.whole()
            stated = {}
            for name in grid.names:
                if name in grid.unnamed and has_only(text_of(block.cells[name]), b" \t\r\n"):
                    continue  # An empty margin.
                entry = grid.own_entry(name)
                entry = entry.updated(listed[name]) if name in listed else entry
                if name in roles:  # A type meant for a feature may not suit a target.
                    entry = replace(entry, type=None, order=None, is_ordinal=False, is_input=False)
                stated[name] = entry.updated(declared[name]) if name in declared else entry
            used = {name: entry for name, entry in stated.items() if entry.type != "ignore"}
            self.table, self.notes, descriptions = infer_columns(grid, block, used)
        self.grid, self.block, self._stated = grid, block, stated
        self.entries = stated | {
            name: replace(stated[name], description=own) for name, own in descriptions.items()
        }
        attach_descriptions(self.table, descriptions)
        if grid.na_values:
            self.table.attrs[MISSING_TEXTS] = grid.na_values

    def undeclared(self) -> pd.DataFrame:
        """Return all columns as they are read with no dictionary and no declared types or codes."""
        grid, columns = self.grid, {}
        for name, entry in self._stated.items():
            own = grid.own_entry(name)
            is_flagged = grid.na_values or grid.described(name, own.description) != own.description
            if entry == own and not is_flagged:
                columns[name] = self.table[name]
                continue
            try:
                with warnings.catch_warnings(action="ignore"):
                    read, _, _ = infer_columns(grid.without_codes(), self.block, {name: own})
                columns[name] = read[name]
            except RuletreeError:  # Only its declaration makes it readable.
                columns[name] = self.block.texts([name])[name]
        return pd.DataFrame(columns)


def read_table(
    path: FilePath,
    *,
    dictionary: FilePath | None = None,
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    ordered: Orders | Collection[str] = (),
    ignore: Collection[str] = (),
    na_values: Collection[str | float] | Mapping[str, Collection[str | float]] = (),
    decimal: str | None = None,
    dates: str | None = None,
    latest_year: int | None = None,
    detection_limit: Literal["half", "limit"] | None = None,
    keep_case: bool = False,
    percent: Collection[str] = (),
    encoding: str | None = None,
    separator: str | None = None,
    header_line: int | None = None,
    names: Sequence[str] | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table as the command line does. Each keyword is also a flag there.

    A model that is fitted on the table keeps its labels, valid ranges and missing codes, and how
    its numbers and dates were written. The command line uses these to read later files for it.

    Args:
        path: A CSV, TSV or ARFF file, perhaps ending in .gz; a workbook; a Parquet, SPSS, Stata or
            SAS file; or "-" for standard input.
        dictionary: A data dictionary file, with a row for each column. Other keywords override it.
        categorical: Columns to read as text, whatever they look like. Stored Booleans stay.
        numeric: Columns to read as numbers, even with zeros in front.
        ordered: Columns to read as ordered categories, each with its categories from low to high,
            such as `{"stage": ["I", "II", "III"]}`. A column with None, or in a plain list, gets
            the natural order, in which A1 < A2 < A10 < B1.
        ignore: Columns to leave out.
        na_values: Extra values that mean missing: a mapping by column, such as `{"stage": [9]}`,
            or a list for all columns. A number matches however it is written.
        decimal: The decimal mark, "." or ",", where the numbers do not show it.
        dates: "dmy" or "mdy", where the dates do not show it.
        latest_year: The latest year that a two-digit year can mean. With 2024, 65 is 1965.
        detection_limit: Read "<0.5" among numbers as "half" of 0.5, or as the "limit" itself.
            Either way ">90" is 90.
        keep_case: Keep apart the categories that differ only in case.
        percent: Columns in which 12 and 12% mean the same.
        encoding: The file's encoding. By default the one that it records, or else UTF-8.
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
    by_column = na_values if isinstance(na_values, Mapping) else {}
    options = ReadOptions(
        encoding=encoding,
        sheet=sheet,
        separator=separator,
        header_line=header_line,
        names=None if names is None else _as_texts(names),
        decimal=decimal,
        dates=dates,
        latest_year=latest_year,
        detection_limit=detection_limit,
        na_values=() if by_column else _as_texts(na_values),
        missing_codes={str(name): _as_texts(codes) for name, codes in by_column.items()},
        keep_case=keep_case,
        percent=_as_texts(percent),
    )
    declared = declared_entries(
        categorical=_as_texts(categorical),
        numeric=_as_texts(numeric),
        ordered=ordered,
        ignore=_as_texts(ignore),
    )
    table = InferredTable(path, options, declared, dictionary).table
    table.index = pd.RangeIndex(len(table))
    return table


def _as_texts(given: object) -> list[str]:
    """Return one value or several as a list of texts."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(value) for value in given]
    return [str(given)]
