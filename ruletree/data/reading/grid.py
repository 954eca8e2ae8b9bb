"""A file as a header and blocks of cells."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from ruletree._base.errors import RuletreeError, close_matches, unknown_name_error, warn
from ruletree._base.output import FilePath
from ruletree.columns.corrections import Correction
from ruletree.columns.description import Description
from ruletree.data.reading.arrays import is_in
from ruletree.data.reading.cells import FORMULA_SIGNS, Block, refuse_objects, text_of
from ruletree.data.reading.columns import TextColumn
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.header import locate_header
from ruletree.data.reading.numbers import is_number
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import Source, check_width
from ruletree.data.reading.sources.formats import open_source
from ruletree.data.reading.totals import without_totals


class Grid:
    """An open file whose header has been found.

    Attributes:
        names: The columns' names. One that has none is called, for example, "column 3".
        unnamed: Those made-up names, if there is a header.
        title_note: What to tell the user, if rows above the header were recognised as a title.
        na_values: The texts that stand for a missing value in every column.
        missing_codes: By position, those of single columns.
    """

    def __init__(
        self, source: Source, file: IO[bytes], options: ReadOptions, expected: Collection[str]
    ) -> None:
        self.source = source
        self.options = options
        self._file = file
        self._asked_for: set[str] = set()
        header = locate_header(source, options, expected)
        self._after_line = header.last_line
        self._has_header = header.line is not None
        source.header_line = header.line
        self.title_note = header.title_note
        check_width(header.line or 1, len(header.names))
        self.names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
        self._own_names = [name.strip() for name in source.names or self.names]
        self.unnamed = [
            name
            for name, own in zip(self.names, header.names, strict=True)
            if not own and self._has_header
        ]
        commonest, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise RuletreeError(
                f"The header on line {header.line} has {count} columns named {commonest!r}. If the "
                "file has no header, say so with --header-line 0."
            )
        self.na_values, self.missing_codes = self._sorted_missing()

    @property
    def progress(self) -> float | None:
        """The share of the file that has been read, where that is known."""
        if self._file.closed:
            return 1.0
        if self._file is sys.stdin.buffer or not self._file.seekable():
            return None
        return self._file.tell() / (os.fstat(self._file.fileno()).st_size or 1)

    def position_of(self, name: str) -> int | None:
        """Of the column with this name, or else of the only one that differs from it in case."""
        for own in (name, f"'{name}") if name.startswith(FORMULA_SIGNS) else (name,):
            if own in self.names:
                return self.names.index(own)
        alike = [at for at, own in enumerate(self.names) if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def is_listed(self, name: str, names: Collection[str]) -> bool:
        return any(self.position_of(own) == self.names.index(name) for own in names)

    def find(self, name: str) -> bool:
        """Whether there is such a column. If one differs only in case, it takes this name."""
        position = self.position_of(name)
        if position is not None and name.casefold() not in self._asked_for:
            if self.names[position] not in (name, f"'{name}"):
                warn(f"Column {self.names[position]!r} is read as {name!r}.")
            self.names[position] = name
        self._asked_for.add(name.casefold())
        return name in self.names

    def require(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.names:
                raise self.lacking_error(name)

    def lacking_error(self, name: str) -> RuletreeError:
        error = unknown_name_error("column", name, self.names)
        if self._has_header or self.options.names:
            return error
        return RuletreeError(f"{error} The file has no header, so name its columns with --names.")

    def own_entry(self, name: str) -> Entry:
        """What the file itself says of a column."""
        own_name = self._own_names[self.names.index(name)]
        return self.source.entries.get(own_name, Entry())

    def column(
        self, block: Block, name: str, known: Description, na_values: Collection[str] = ()
    ) -> TextColumn:
        if not self.options.reads_literally:
            refuse_objects(name, block.cells[name].type)
        return TextColumn.of(
            block, name, self.described(name, known), [*self.na_values, *na_values]
        )

    def described(self, name: str, known: Description) -> Description:
        """What is known of a column, with what the options say in addition."""
        # Unlike a text, a number stands for a missing value however it is written.
        numbers = () if self.options.reads_literally else filter(is_number, self.na_values)
        own = self.missing_codes.get(self.names.index(name), ())
        codes = dict.fromkeys([*known.missing_codes, *own, *numbers])
        given = Description(
            missing_codes=tuple(codes),
            detection_limit=self.options.detection_limit,
            latest_year=self.options.latest_year,
        )
        return known.updated(given)

    def _sorted_missing(self) -> tuple[list[str], dict[int | None, list[str]]]:
        """The texts that are missing in every column, and by position the codes of single ones."""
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
        """As if no flag had said what a dictionary can say too."""
        grid = copy(self)
        grid.options = replace(self.options, detection_limit=None, latest_year=None)
        grid.na_values, grid.missing_codes = [], {}
        return grid

    def currencies(self, name: str) -> Mapping[str, str]:
        """Those that a workbook's formats show in a column, each with an example."""
        found = self.source.currencies
        return found.get(self.names.index(name), {}) if found else {}

    def note_correction(self, name: str, correction: Correction) -> None:
        self.source.corrections.setdefault(self.names.index(name), correction)

    @property
    def corrections(self) -> dict[str, str]:
        """As a frame's `attrs` hold them."""
        return {self.names[at]: made.name for at, made in self.source.corrections.items()}

    def blocks(self) -> Iterator[Block]:
        """The table's rows. There is at least one block, even if it has none."""
        options = self.options
        mark = options.decimal or ("," if self.source.separator == ";" else ".")
        return without_totals(self.blocks_with_totals(), mark, only_last=options.reads_literally)

    def blocks_with_totals(self) -> Iterator[Block]:
        for lines, cells in self.source.blocks(self._after_line, len(self.names)):
            block = Block(lines, cells.rename_columns(self.names))
            self._refuse_repeated_header(block)
            yield block

    def _refuse_repeated_header(self, block: Block) -> None:
        """As where files were joined end to end."""
        if self.source.separator is None or self.source.names or len(self.names) < 2:
            return
        is_header = np.ones(len(block.lines), bool)
        for name, column in zip(self._own_names, block.cells.columns, strict=True):
            is_header &= is_in(text_of(column), [name])
            if not is_header.any():
                return
        raise RuletreeError(f"Line {block.lines[is_header][0]} repeats the header. Take it out.")

    def whole(self) -> Block:
        return Block.concatenated(list(self.blocks()))


@contextmanager
def open_grid(
    location: FilePath, options: ReadOptions, expected: Collection[str] = ()
) -> Iterator[Grid]:
    """Open a file, or standard input for "-". An error of ours in the block gets its name.

    The `expected` columns help to find the header, and the sheet that the user meant.
    """
    path = os.fspath(location)
    name = "Standard input" if path == "-" else path
    source = None
    with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
        try:
            source = open_source(Path(path), file, options)
            yield Grid(source, file, options, expected)
        except RuletreeError as error:
            hint = ""
            if source is not None and expected and not _has_row_of(source, expected):
                hint = source.where_else(expected)
            raise RuletreeError(f"{name}: {error} {hint}".rstrip()) from None


def _has_row_of(source: Source, names: Collection[str]) -> bool:
    """Whether they are in its first row. A sheet that describes the columns has them below."""
    return any(set(names) <= set(map(str.strip, record.cells)) for record in source.head[:1])
