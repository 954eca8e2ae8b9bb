"""CSV and its kin.

Arrow parses the cells, but counts no lines and takes any quote. So the text is first cut into
records, each of which knows its line.
"""

import csv
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_CELL_LENGTH, MAX_EMPTY_LINES, MAX_LINE_LENGTH
from ruletree._base.threads import thread_stream
from ruletree.data.reading.arrays import joined, matches, to_numpy
from ruletree.data.reading.cells import Block
from ruletree.data.reading.layout import BLANK, Record, find_separator
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import (
    BLOCK_CELLS,
    HEAD_ROWS,
    Source,
    check_width,
)
from ruletree.data.reading.sources.text import has_space_after, line_ends, utf8_pieces

_MAX_THREADS = 4  # More would only wait for the text to be cut.


class Records(NamedTuple):
    """Rows as the file has them, each with its line's end. A quoted cell may span lines."""

    lines: np.ndarray
    texts: pa.Array

    def where(self, is_kept: np.ndarray) -> "Records":
        return self if is_kept.all() else Records(self.lines[is_kept], self.texts.filter(is_kept))


class DelimitedFile(Source):
    separator: str
    quoted_cell = r'"[^"]*(?:""[^"]*)*"'
    quote = '"'
    escape: str | bool = False

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__()
        pieces = utf8_pieces(file, options.encoding or "utf-8")
        first = next(pieces, b"")
        first_line = max(options.header_line or 1, 1)
        self.separator = options.separator or self._find_separator(first, first_line)
        self._gap = gap = r" \t" if self.separator == " " else self.separator
        self._cell = rf' *(?:{self.quoted_cell} *|[^" {gap}\r\n][^{gap}\r\n]*)?'
        self._records = self._all_records(chain([first], pieces))
        self._read_head(first_line)

    def _find_separator(self, text: bytes, first_line: int) -> str:
        starts = np.append(0, line_ends(text))[first_line - 1 :][: HEAD_ROWS + 2]
        lines = [text[start:end].decode() for start, end in pairwise(starts)]
        return find_separator(lines or [text.decode()])

    def _read_head(self, first_line: int) -> None:
        read = []
        n_cells = 0
        for records in self._records:
            read.append(records)
            lines, texts = records.where(records.lines >= first_line)
            for line, text in zip(lines.tolist(), texts[:HEAD_ROWS].to_pylist(), strict=False):
                self.head.append(Record(line, self._cells(line, text)))
                n_cells += len(self.head[-1].cells)
                if len(self.head) > HEAD_ROWS or (n_cells > BLOCK_CELLS and len(self.head) > 5):
                    self._records = chain(read, self._records)
                    return
        self._records = iter(read)

    def _cells(self, line: int, text: str) -> list[str]:
        try:
            cells = next(csv.reader([text], delimiter=self.separator))
        except csv.Error:
            raise _long_cell_error(line) from None
        check_width(line, len(cells))
        return cells

    def _all_records(self, pieces: Iterator[bytes]) -> Iterator[Records]:
        """Without the empty ones."""
        rest = b""
        n_lines = last_filled_line = 0
        for piece in pieces:
            text = rest + piece
            lines = line_ends(text)
            offsets = np.append(0, self._record_ends(text, lines)).astype(np.int32)
            rest = text[offsets[-1] :]
            texts = pa.StringArray.from_buffers(
                len(offsets) - 1, *map(pa.py_buffer, [offsets, text])
            )
            is_line = len(texts) == len(lines)
            before = (
                np.arange(len(offsets)) if is_line else np.searchsorted(lines, offsets, "right")
            )
            is_filled = to_numpy(pc.binary_length(pc.utf8_ltrim(texts, f'{BLANK}"'))) > 0
            records = Records(n_lines + 1 + before[:-1], texts).where(is_filled)
            if not is_line:
                self._refuse_ditto_marks(records)
            n_lines += int(before[-1])
            last_filled_line = max(records.lines[-1:], default=last_filled_line)
            if n_lines - last_filled_line > MAX_EMPTY_LINES:
                raise RuletreeError(
                    f"The lines after line {last_filled_line} are past the limit of "
                    f"{MAX_EMPTY_LINES:,} empty ones in a row."
                )
            yield self._without_padding(records, text)
            if len(rest) > MAX_LINE_LENGTH and b'"' not in rest:
                raise RuletreeError(
                    f"Line {n_lines + 1} is past the limit of {MAX_LINE_LENGTH:,} characters."
                )
            if len(rest) > MAX_LINE_LENGTH:
                break
        if rest:
            raise quote_error(n_lines + 1)

    def _record_ends(self, text: bytes, lines: np.ndarray) -> np.ndarray:
        """Of the whole records at the start of the text, up to any with a quote out of place."""
        if b'"' not in text:
            return lines
        record = rf"{self._cell}(?:[{self._gap}]{self._cell})*(?:\r\n?|\n)"
        # A NUL goes after each record, and after the rest, which the x makes sure there is.
        whole = pa.array([text + b"x"], pa.binary())
        marked = pc.replace_substring_regex(whole, rf"{record}|(?s:.+)", b"\\0\0")
        marks = np.flatnonzero(np.frombuffer(joined(marked), np.uint8) == 0)
        return (marks - np.arange(len(marks)))[:-1]

    def _refuse_ditto_marks(self, records: Records) -> None:
        """Two cells that hold only a quote would make one cell of all that lies between them."""
        gap = self.separator
        between = rf'[{gap}][^"]*[\r\n](?:[^"]*[{gap}])?|[\r\n][^"]*[{gap}]'
        ditto = rf'^(?:{self._cell}[{gap}])* *" *(?:{between}) *" *[{gap}\r\n]'
        if (has_marks := matches(records.texts, ditto)).any():
            raise RuletreeError(
                f'Line {records.lines[has_marks][0]} has a cell with only a ditto mark ("), which '
                "would join it to the rows below. Write the value in its place."
            )

    def _without_padding(self, records: Records, text: bytes) -> Records:
        """Without the spaces before a cell, after which Arrow would not take a quote for one."""
        if self.separator == " ":
            padding = rf"[ \t]+({self.quoted_cell})|[ \t]{{2,}}|\t"
        elif has_space_after(text, f"{self.separator}\r\n"):
            padding = rf"[{self.separator}] *({self.quoted_cell})|[{self.separator}] +"
        else:
            return records
        return Records(records.lines, self._replaced_in_cells(records.texts, padding, r"\1"))

    def _replaced_in_cells(self, texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
        """The pattern starts with the separator before a cell, which the first is given too."""
        trimmed = pc.utf8_rtrim(texts, " \t\r\n" if self.separator == " " else "\r\n")
        led = pc.binary_join_element_wise(self.separator, trimmed, "\n", "")
        replaced = pc.replace_substring_regex(led, pattern, self.separator + replacement)
        return pc.utf8_slice_codeunits(replaced, 1)

    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        schema = pa.schema([(str(position), pa.string()) for position in range(width)])
        yield Block(np.empty(0, np.int64), schema.empty_table())

        def parsed(records: Records) -> Block:
            try:
                return self._parsed(records, schema)
            except pa.ArrowInvalid:
                return self._parsed(self._resized(records, width), schema)

        below = (records.where(records.lines > after_line) for records in self._records)
        filled = (records for records in below if len(records.lines))
        yield from thread_stream(parsed, filled, min(pa.cpu_count(), _MAX_THREADS))

    def _parsed(self, records: Records, schema: pa.Schema) -> Block:
        text = joined(records.texts)
        cells = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=schema.names
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quote,
                escape_char=self.escape,
                newlines_in_values=True,
            ),
            arrow_csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
        longest = pc.max(pc.binary_length(records.texts)).as_py()
        for column in cells.columns if longest > MAX_CELL_LENGTH else ():
            if (is_long := to_numpy(pc.utf8_length(column)) > MAX_CELL_LENGTH).any():
                raise _long_cell_error(records.lines[is_long.argmax()])
        return Block(records.lines, cells)

    def _resized(self, records: Records, width: int) -> Records:
        """With as many cells as the header has, if only empty ones are lost."""
        gap = self.separator

        def count_cells(texts: pa.Array) -> np.ndarray:
            bare = pc.replace_substring_regex(texts, rf"(^|[{gap}]){self.quoted_cell}", r"\1")
            return to_numpy(pc.count_substring(bare, gap)) + 1

        filled = pc.replace_substring_regex(records.texts, rf'(?:[{gap}](?:"")? *)*[\r\n]+$', "")
        n_cells = count_cells(records.texts)
        n_filled = count_cells(filled)
        is_ragged = (n_cells < width) | (n_filled > width)
        if is_ragged.any():
            row = is_ragged.argmax()
            raise self.ragged_error(records.lines[row], n_cells[row], width)
        empty_cells = pc.binary_repeat(gap, pa.array(width - n_filled))
        return Records(records.lines, pc.binary_join_element_wise(filled, empty_cells, "\n", ""))


def quote_error(line: int) -> RuletreeError:
    return RuletreeError(f"The row on line {line} has a quote out of place.")


def _long_cell_error(line: int) -> RuletreeError:
    return RuletreeError(
        f"A cell on line {line} is past the limit of {MAX_CELL_LENGTH:,} characters."
    )
