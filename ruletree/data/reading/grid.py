"""Opening a file of any format as a header and blocks of cells."""

import gzip
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ruletree._base.errors import RuletreeError, close_matches, unknown_name_error, warn
from ruletree._base.output import FilePath
from ruletree.columns.column import Column
from ruletree.columns.description import Description
from ruletree.columns.texts import is_in, is_number
from ruletree.data.reading.cells import (
    FORMULA_SIGNS,
    WORKBOOK_CELL,
    Block,
    Source,
    TextColumn,
    check_width,
    text_of,
)
from ruletree.data.reading.delimited import ArffFile, DelimitedFile
from ruletree.data.reading.layout import has_names, locate_header
from ruletree.data.reading.options import Entry, ReadOptions
from ruletree.data.reading.totals import without_totals
from ruletree.data.reading.typed import STATISTICS_READERS, ParquetFile, StatisticsFile
from ruletree.data.reading.workbook import Workbook


class Grid:
    """An open file of any format, with its header located, that yields its rows in blocks.

    Attributes:
        names: The columns' names. One that has none is called, for example, "column 3".
        positions: The position of each of those names.
        unnamed: The names that were made up for empty cells of a header.
        header: Where the header stands, and its own names.
        na_values: The texts that stand for a missing value in every column.
        missing_codes: The texts that stand for a missing value in single columns, by position.
    """

    def __init__(
        self, source: Source, file: IO[bytes], options: ReadOptions, expected: Collection[str]
    ) -> None:
        self.source = source
        self.options = options
        self._file = file
        self._asked_for: set[str] = set()
        self.header = header = locate_header(source, options, expected)
        source.header_line = header.line
        check_width(header.line or 1, len(header.names))
        self.rename([name or f"column {number}" for number, name in enumerate(header.names, 1)])
        self._own_names = [name.strip() for name in source.names or self.names]
        self.unnamed = set(self.names) - set(header.names) if header.line else set()
        commonest, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise RuletreeError(
                f"The header on line {header.line} has {count} columns named {commonest!r}. If the "
                "file has no header, say so with --header-line 0."
            )
        self.na_values, self.missing_codes = self._split_na_values()

    def rename(self, names: list[str]) -> None:
        self.names = names
        self.positions = {name: position for position, name in enumerate(names)}

    @property
    def progress(self) -> float | None:
        """The share of the file that has been read, where that is known."""
        if self._file.closed:
            return 1.0
        if self._file is sys.stdin.buffer or not self._file.seekable():
            return None
        return self._file.tell() / (os.fstat(self._file.fileno()).st_size or 1)

    def position_of(self, name: str) -> int | None:
        """Find the column with this name, or else the only one that differs from it in case."""
        for own in (name, f"'{name}") if name.startswith(FORMULA_SIGNS) else (name,):
            if own in self.positions:
                return self.positions[own]
        alike = [at for at, own in enumerate(self.names) if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> bool:
        """Tell whether a column exists. One that differs only in case is renamed to `name`."""
        position = self.position_of(name)
        if position is not None and name.casefold() not in self._asked_for:
            if self.names[position] not in (name, f"'{name}"):
                warn(f"Column {self.names[position]!r} is read as {name!r}.")
            self.positions[name] = self.positions.pop(self.names[position])
            self.names[position] = name
        self._asked_for.add(name.casefold())
        return name in self.positions

    def require(self, names: Collection[str]) -> None:
        """Raise an error unless the file has columns with exactly these names."""
        for name in names:
            if name not in self.positions:
                raise self.lacking_error(name)

    def lacking_error(self, name: str) -> RuletreeError:
        error = unknown_name_error("column", name, self.names)
        if self.header.line or self.options.names:
            return error
        return RuletreeError(f"{error} The file has no header, so name its columns with --names.")

    def own_entry(self, name: str) -> Entry:
        """Return the metadata that the file itself records for a column, such as value labels."""
        return self.source.entries.get(self._own_names[self.positions[name]], Entry())

    def column(
        self, block: Block, name: str, entry: Entry, known: Column | None = None
    ) -> TextColumn:
        """Return a block's column as a `TextColumn`, with all declared missing codes removed."""
        kind = block.cells[name].type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        is_bytes = kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)
        is_list = pa.types.is_nested(kind) and kind != WORKBOOK_CELL
        if (is_bytes or is_list) and not self.options.reads_literally:
            raise RuletreeError(
                f"Column {name!r} holds bytes or lists. Store it as text, or fit with --ignore."
            )
        special_cells = self.source.special_cells.get(self.positions[name], "")
        description = self.described(name, entry.description).replaced(special_cells=special_cells)
        na_values = [*self.na_values, *(known.missing_texts if known else ())]
        return TextColumn.of(
            block, name, description, na_values, known=known, is_nominal=entry.is_nominal
        )

    def described(self, name: str, known: Description) -> Description:
        """Return `known` with the options' missing codes, detection limit and latest year added."""
        # Unlike a text, a number stands for a missing value however it is written.
        numbers = () if self.options.reads_literally else filter(is_number, self.na_values)
        own = self.missing_codes.get(self.positions[name], ())
        codes = dict.fromkeys([*known.missing_codes, *own, *numbers])
        given = Description(
            missing_codes=tuple(codes),
            detection_limit=self.options.detection_limit,
            latest_year=self.options.latest_year,
        )
        return known.updated(given)

    def _split_na_values(self) -> tuple[list[str], dict[int | None, list[str]]]:
        """Split the options' missing texts into those for all columns and those by position."""
        texts = []
        codes = {self.position_of(name): [*own] for name, own in self.options.missing_codes.items()}
        for given in self.options.na_values:
            name, is_pair, code = given.rpartition("=")
            if is_pair and (position := self.position_of(name)) is not None:
                codes.setdefault(position, []).append(code.strip())
                continue
            if name.strip("<>=!") and code:
                error = unknown_name_error("column", name, self.names)
                if close_matches(name, self.names):
                    raise RuletreeError(f"--na-values {given!r}: {error}")
                warn(f"The whole text {given!r} is read as missing. {error}")
            texts.append(given)
        return texts, codes

    def without_codes(self) -> "Grid":
        """Return a copy without the options' missing codes, detection limit and latest year."""
        grid = copy(self)
        grid.options = replace(self.options, detection_limit=None, latest_year=None)
        grid.na_values, grid.missing_codes = [], {}
        return grid

    def blocks(self) -> Iterator[Block]:
        """Yield the table's rows without its totals, in at least one block."""
        options = self.options
        mark = options.decimal or ("," if self.source.separator == ";" else ".")
        return without_totals(self.blocks_with_totals(), mark, only_last=options.reads_literally)

    def blocks_with_totals(self) -> Iterator[Block]:
        for lines, cells in self.source.blocks(self.header.last_line, len(self.names)):
            block = Block(lines, cells.rename_columns(self.names))
            self._refuse_repeated_header(block)
            yield block

    def _refuse_repeated_header(self, block: Block) -> None:
        """Refuse a row that repeats the header, as where files were joined end to end."""
        if self.source.separator is None or self.source.names or len(self.names) < 2:
            return
        is_header = np.ones(len(block.lines), bool)
        for name, column in zip(self._own_names, block.cells.columns, strict=True):
            is_header &= is_in(text_of(column), [name])
            if not is_header.any():
                return
        raise RuletreeError(f"Line {block.lines[is_header][0]} repeats the header. Take it out.")

    def whole(self) -> Block:
        """Return all of the table's rows, without its totals, as one block."""
        return Block.concatenated(list(self.blocks()))


@contextmanager
def open_grid(
    location: FilePath, options: ReadOptions, expected: Collection[str] = ()
) -> Iterator[Grid]:
    """Open a file, or standard input for "-", and prefix its name to any `RuletreeError`.

    The `expected` column names help to find the header, and to suggest another sheet.
    """
    path = os.fspath(location)
    name = "Standard input" if path == "-" else path
    source = None
    with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
        try:
            source = _open_source(Path(path), file, options)
            yield Grid(source, file, options, expected)
        except RuletreeError as error:
            hint = ""
            # Only the first row counts, as a sheet that describes the columns has them below it.
            if source and expected and not any(has_names(row, expected) for row in source.head[:1]):
                hint = source.where_else(expected)
            raise RuletreeError(f"{name}: {error} {hint}".rstrip()) from None


def _open_source(path: Path, file: IO[bytes], options: ReadOptions) -> Source:
    """Open a file in the format given by its extension."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls"):
        return Workbook(file, suffix, options)
    if options.sheet is not None:
        raise RuletreeError("--sheet applies only to an Excel workbook.")
    if suffix in (".ods", ".numbers", ".zip"):
        raise RuletreeError(f"A {suffix} file cannot be read. Save the table as .xlsx or .csv.")
    if suffix in (".parquet", ".pq"):
        return ParquetFile(file)
    if suffix in STATISTICS_READERS:
        return StatisticsFile(path, options)
    unpacked: Any = gzip.GzipFile(fileobj=file) if suffix == ".gz" else file
    is_arff = path.name.lower().removesuffix(".gz").endswith(".arff")
    return ArffFile(unpacked, options) if is_arff else DelimitedFile(unpacked, options)
