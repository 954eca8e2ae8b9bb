"""A file as a header and blocks of cells."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.output import FilePath
from ruletree._base.wording import plural
from ruletree.data.reading.arrays import is_in
from ruletree.data.reading.cells import FORMULA_SIGNS, Block, text_of
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.header import locate_header
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import Source, check_width
from ruletree.data.reading.sources.formats import open_source
from ruletree.data.reading.totals import count_totals_rows
from ruletree.model.corrections import Correction
from ruletree.model.description import Description


class Grid:
    """An open file whose header has been found.

    Attributes:
        names: The columns' names. One that has none is called, for example, "column 3".
        unnamed: Those made-up names, if there is a header.
        title_note: What to tell the user, if rows above the header were recognised as a title.
        na_values: The texts that stand for a missing value in every column.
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
        self.na_values, self._missing_codes = _sorted_missing(options, self.names)

    @property
    def progress(self) -> float | None:
        """The share of the file that has been read, where that is known."""
        if self._file.closed:
            return 1.0
        if self._file is sys.stdin.buffer or not self._file.seekable():
            return None
        return self._file.tell() / (os.fstat(self._file.fileno()).st_size or 1)

    def find(self, name: str) -> bool:
        """Whether there is such a column. If one differs only in case, it takes this name."""
        if name not in self.names and name.startswith(FORMULA_SIGNS) and f"'{name}" in self.names:
            self.names[self.names.index(f"'{name}")] = name
        folded = name.casefold()
        alike = [index for index, own in enumerate(self.names) if own.casefold() == folded]
        if name not in self.names and len(alike) == 1 and folded not in self._asked_for:
            warn(f"Column {self.names[alike[0]]!r} is read as {name!r}.")
            self.names[alike[0]] = name
        self._asked_for.add(folded)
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

    def described(self, name: str, known: Description) -> Description:
        """What is known of a column, with what the options say in addition."""
        codes = dict.fromkeys([*known.missing_codes, *self._missing_codes.get(name, ())])
        given = Description(
            missing_codes=tuple(codes),
            detection_limit=self.options.detection_limit,
            latest_year=self.options.latest_year,
        )
        return known.updated(given)

    def note_correction(self, name: str, correction: Correction) -> None:
        self.source.corrections.setdefault(self.names.index(name), correction)

    @property
    def corrections(self) -> dict[str, str]:
        """As a frame's `attrs` hold them."""
        return {self.names[at]: made.name for at, made in self.source.corrections.items()}

    def blocks(self) -> Iterator[Block]:
        """The table's rows. There is at least one block, even if it has none."""
        held: list[Block] = []  # The last, which may end in totals, and the one before it.
        is_whole = True
        for lines, cells in self.source.blocks(self._after_line, len(self.names)):
            held = [block for block in held if len(block.lines)]
            if len(held) == 2:
                yield held.pop(0)
                is_whole = False
            held.append(Block(lines, cells.rename_columns(self.names)))
            self._refuse_repeated_header(held[-1])
        end = Block.concatenated(held)
        n_totals = 0 if self.source.names else count_totals_rows(end, is_whole)
        if n_totals:
            warn(f"Left out {plural(n_totals, 'row')} of totals, from line {end.lines[-n_totals]}.")
        yield end.rows(0, len(end.lines) - n_totals)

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


def _sorted_missing(
    options: ReadOptions, names: Sequence[str]
) -> tuple[list[str], dict[str, list[str]]]:
    """The texts that are missing in every column, and the codes of single ones."""
    texts = []
    codes = {name: list(own) for name, own in options.missing_codes.items()}
    for given in options.na_values:
        name, is_pair, code = given.rpartition("=")
        if is_pair and name in names:
            codes.setdefault(name, []).append(code.strip())
            continue
        if name.strip("<>=!") and code:
            error = unknown_name_error("column", name, names)
            warn(f"The whole text {given!r} is read as missing. {error}")
        texts.append(given)
    return texts, codes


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
