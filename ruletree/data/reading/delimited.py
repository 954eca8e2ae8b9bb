"""Reading text files: CSV, TSV and other delimited formats, and Weka's ARFF.

Arrow parses the cells, but cannot do the whole job: it counts no lines, and lets a stray quote
swallow the rows below it. So the text is first cut into records, each of which knows its line.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, pairwise
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_CELL_LENGTH, MAX_EMPTY_LINES, MAX_LINE_LENGTH
from ruletree._base.threads import thread_stream
from ruletree._base.wording import plural
from ruletree.columns.texts import is_number_or_date, joined_bytes, matches, texts_array, to_numpy
from ruletree.data.reading.cells import (
    BLOCK_CELLS,
    HEAD_ROWS,
    Block,
    Record,
    Source,
    check_width,
    distinct_cells,
)
from ruletree.data.reading.layout import BLANK, find_separator
from ruletree.data.reading.options import Entry, ReadOptions

PIECE_LENGTH = 2_000_000
_LONG_LINE = 4000
_MAX_THREADS = 4  # More would only wait for the text to be cut.


class Records(NamedTuple):
    """Unparsed rows with their line numbers. Each text keeps its newline, and may span lines."""

    lines: np.ndarray
    texts: pa.Array

    def where(self, is_kept: np.ndarray) -> "Records":
        return self if is_kept.all() else Records(self.lines[is_kept], self.texts.filter(is_kept))


class DelimitedFile(Source):
    """A text file whose cells are separated by commas, semicolons, tabs, bars or spaces."""

    separator: str
    quoted_cell = r'"[^"]*(?:""[^"]*)*"'
    quote = '"'
    escape: str | bool = False

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        super().__init__()
        pieces = _utf8_pieces(file, options.encoding or "utf-8")
        first = next(pieces, b"")
        first_line = max(options.header_line or 1, 1)
        self.separator = options.separator or self._find_separator(first, first_line)
        self._gap = gap = r" \t" if self.separator == " " else self.separator
        self._cell = rf' *(?:{self.quoted_cell} *|[^" {gap}\r\n][^{gap}\r\n]*)?'
        self._records = self._all_records(chain([first], pieces))
        self._read_head(first_line)

    def _find_separator(self, text: bytes, first_line: int) -> str:
        starts = np.append(0, _line_ends(text))[first_line - 1 :][: HEAD_ROWS + 2]
        lines = [text[start:end].decode() for start, end in pairwise(starts)]
        return find_separator(lines or [text.decode()])

    def _read_head(self, first_line: int) -> None:
        """Fill `head`, and keep the records that it came from for `blocks`."""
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
        """Cut the text into records, and yield those that are not empty, piece by piece."""
        rest = b""
        n_lines = last_filled_line = 0
        for piece in pieces:
            text = rest + piece
            lines = _line_ends(text)
            offsets = np.append(0, self._record_ends(text, lines)).astype(np.int32)
            rest = text[offsets[-1] :]
            buffers = map(pa.py_buffer, [offsets, text])
            texts = pa.StringArray.from_buffers(len(offsets) - 1, *buffers)
            is_line = len(texts) == len(lines)  # As in most files, each record is one line.
            # For each record, and for the rest, how many lines of this piece come before it.
            before = np.arange(len(offsets)) if is_line else lines.searchsorted(offsets, "right")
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
            if len(rest) > MAX_LINE_LENGTH:
                if b'"' in rest:
                    break
                raise RuletreeError(
                    f"Line {n_lines + 1} is past the limit of {MAX_LINE_LENGTH:,} characters."
                )
        if rest:
            raise _quote_error(n_lines + 1)

    def _record_ends(self, text: bytes, lines: np.ndarray) -> np.ndarray:
        """Return the offset at which each complete record ends, up to the first stray quote."""
        if b'"' not in text:
            return lines
        record = rf"{self._cell}(?:[{self._gap}]{self._cell})*(?:\r\n?|\n)"
        # Arrow's patterns are quick but give no positions. So a NUL is put after each record, and
        # after the rest, which the x makes sure there is: 'a\n"b' becomes 'a\n\0"bx\0'.
        whole = pa.array([text + b"x"], pa.binary())
        marked = pc.replace_substring_regex(whole, rf"{record}|(?s:.+)", b"\\0\0")
        marks = np.flatnonzero(np.frombuffer(joined_bytes(marked), np.uint8) == 0)
        return (marks - np.arange(len(marks)))[:-1]

    def _refuse_ditto_marks(self, records: Records) -> None:
        """Raise if two ditto marks (a lone quote) would join the rows between into one cell."""
        gap = self.separator
        between = rf'[{gap}][^"]*[\r\n](?:[^"]*[{gap}])?|[\r\n][^"]*[{gap}]'
        ditto = rf'^(?:{self._cell}[{gap}])* *" *(?:{between}) *" *[{gap}\r\n]'
        if (has_marks := matches(records.texts, ditto)).any():
            raise RuletreeError(
                f'Line {records.lines[has_marks][0]} has a cell with only a ditto mark ("), which '
                "would join it to the rows below. Write the value in its place."
            )

    def _without_padding(self, records: Records, text: bytes) -> Records:
        """Remove the spaces before each cell, after which Arrow would not see a quote."""
        if self.separator == " ":
            padding = rf"[ \t]+({self.quoted_cell})|[ \t]{{2,}}|\t"
        elif _has_space_after(text, f"{self.separator}\r\n"):
            padding = rf"[{self.separator}] *({self.quoted_cell})|[{self.separator}] +"
        else:
            return records
        return Records(records.lines, self._replaced_in_cells(records.texts, padding, r"\1"))

    def _replaced_in_cells(self, texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
        """Replace a regex that starts with a separator, matching a row's first cell as well."""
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
        text = joined_bytes(records.texts)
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
        """Drop surplus empty cells so each record has `width`. Raise if it has too few or many."""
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
            raise self._ragged_error(records.lines[row], n_cells[row], width)
        empty_cells = pc.binary_repeat(gap, pa.array(width - n_filled))
        return Records(records.lines, pc.binary_join_element_wise(filled, empty_cells, "\n", ""))

    def _ragged_error(self, line: int, n_cells: int, width: int) -> RuletreeError:
        other = "the first row" if self.header_line is None else "the header"
        message = f"Line {line} has {plural(n_cells, 'cell')}, but {other} has {width}."
        if self.separator == " ":
            message += (
                " Spaces separate the cells, so one with a space, or with nothing, needs quotes."
            )
        if self.header_line and self.names is None and n_cells > width:
            message += (
                " Take out what is too much, or name its column, or quote a cell that holds the "
                f"separator. If line {self.header_line} is not the header, give --header-line."
            )
        return RuletreeError(message)


def _quote_error(line: int) -> RuletreeError:
    return RuletreeError(f"The row on line {line} has a quote out of place.")


def _long_cell_error(line: int) -> RuletreeError:
    return RuletreeError(
        f"A cell on line {line} is past the limit of {MAX_CELL_LENGTH:,} characters."
    )


class _BorrowedText(io.TextIOWrapper):
    """A text wrapper that never closes its file."""

    def close(self) -> None:
        """Leave the file, which may be standard input, to whoever opened it."""


def _utf8_pieces(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    """Yield a file's text as UTF-8 chunks that end at a line break, unless a line is too long."""
    try:
        text = _BorrowedText(file, encoding, newline="")
        mark, length = "\ufeff", PIECE_LENGTH
        while piece := text.read(length) + (end := text.readline(MAX_LINE_LENGTH + 1)):
            if "\0" in piece:  # As in UTF-16 that is read as UTF-8.
                raise UnicodeError
            if not piece.endswith(("\r", "\n")) and len(end) <= MAX_LINE_LENGTH:
                piece += "\n"
            yield piece.removeprefix(mark).encode()
            # Each block costs some calls for each column, so long lines get longer pieces.
            is_wide = "\n" not in piece[1:_LONG_LINE] and "\r" not in piece[1:_LONG_LINE]
            mark, length = "", PIECE_LENGTH * (10 if is_wide else 1)
    except UnicodeError:
        raise RuletreeError(
            f"This is not {encoding} text. Name its encoding with --encoding, such as cp1252 for "
            "Windows or utf-16. If it is a binary file, save it as CSV, or give it its format's "
            "ending: .xlsx, .xls, .parquet, .sav, .dta, .sas7bdat, .xpt or .gz."
        ) from None
    except LookupError:
        raise RuletreeError(f"--encoding: there is no text encoding {encoding!r}.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RuletreeError(f"This cannot be unpacked as gzip: {error}.") from None


def _line_ends(text: bytes) -> np.ndarray:
    """Return the position after each line, whether it ends in LF, CR or both."""
    characters = np.frombuffer(text, np.uint8)
    is_end = characters == ord("\n")
    if b"\r" in text:
        is_end |= (characters == ord("\r")) & ~np.append(is_end[1:], False)
    return np.flatnonzero(is_end) + 1


def _has_space_after(text: bytes, signs: str) -> bool:
    """Tell whether a space starts the text, or follows one of these ASCII signs."""
    if b" " not in text:
        return False
    characters = np.frombuffer(text, np.uint8)
    before_spaces = characters[:-1][characters[1:] == ord(" ")].tobytes()
    return text.startswith(b" ") or any(sign in before_spaces for sign in signs.encode())


# Weka's ARFF.

_IN_APOSTROPHES = r"'((?:[^'\\]|\\.)*)'"
_IN_QUOTES = r'"((?:[^"\\]|\\.)*)"'
_ATTRIBUTE = rf"(?i)@attribute\s+(?:{_IN_APOSTROPHES}|{_IN_QUOTES}|([^\s{{]+))\s*(?P<type>\S.*)"
_CELL = rf"""\s*(?:{_IN_APOSTROPHES}|{_IN_QUOTES}|[^'"{{,\s][^,\t]*)?\s*"""
_GAP = r"(?:[ \t]*,| *\t)[ \t]*"
# Python's directive for each letter, or run of letters, in Java's date patterns.
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | dict(
    zip(
        "yMdDHhmsSaEzZX",
        ["%Y", "%m", "%d", "%j", "%H", "%I", "%M", "%S", "%f", "%p", "%a", "%Z", "%z", "%z"],
        strict=True,
    )
)


class ArffFile(DelimitedFile):
    """An ARFF file: declarations of the columns, and then rows much as in CSV.

    liac-arff refuses dates and tabs, and scipy.io.arff strings, so neither is used.
    """

    quote = "\x01"  # In place of both of ARFF's quotes, each of which may hold the other.
    quoted_cell = r"\x01[^\x01]*\x01"
    escape = "\\"

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        self._date_formats: dict[int, str] = {}
        self._follows_date_formats = not options.reads_literally
        super().__init__(file, options)

    def _find_separator(self, text: bytes, first_line: int) -> str:
        return ","

    def _record_ends(self, text: bytes, lines: np.ndarray) -> np.ndarray:
        return lines

    def _without_padding(self, records: Records, text: bytes) -> Records:
        """Remove the lines of comments. `_as_csv` takes the padding out of the rows."""
        return records.where(~matches(records.texts, r"^\s*%"))

    def _read_head(self, first_line: int) -> None:
        self.names: list[str] = []
        for records in self._records:
            for line, scalar in zip(*records, strict=True):
                text = scalar.as_py().strip()
                if text.lower().startswith("@data"):
                    self._records = chain([records.where(records.lines > line)], self._records)
                    return
                if not text.lower().startswith("@relation"):
                    self.names.append(self._declare(line, text))
        raise RuletreeError("This ARFF file has no line @data.")

    def _declare(self, line: int, text: str) -> str:
        """Parse an @attribute line, record its type or date format, and return its name."""
        match = re.match(_ATTRIBUTE, text)
        if match is None or match["type"].lower().startswith("relational"):
            raise RuletreeError(f"Line {line} does not declare a plain ARFF attribute.")
        name = re.sub(r"\\(.)", r"\1", match[1] or match[2] or match[3] or "").strip()
        kind = match["type"].lower()
        values = kind.partition("}")[0].strip("{").split(",")
        if kind.startswith(("numeric", "real", "integer")):
            self.entries[name] = Entry(type="number")
        elif kind.startswith("date"):
            pattern = match["type"][4:].split(" %")[0].strip()
            pattern = pattern[1:-1] if pattern.startswith(("'", '"')) else pattern
            if "y" in pattern and self._follows_date_formats:
                self._date_formats[len(self.names)] = _python_format(pattern.replace("\\", ""))
        else:
            has_codes = any(is_number_or_date(value.strip(" '\"")) for value in values)
            self.entries[name] = Entry(type="category" if has_codes else None, is_nominal=True)
        return name

    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        self._records = map(self._as_csv, self._records)
        for lines, cells in super().blocks(after_line, width):
            columns = [pc.if_else(pc.equal(texts, "?"), "", texts) for texts in cells.columns]
            for position in self._date_formats:
                columns[position] = self._dates(position, columns[position], lines)
            yield Block(lines, pa.table(columns, cells.column_names))

    def _dates(self, position: int, cells: pa.ChunkedArray, lines: np.ndarray) -> pa.Array:
        """Rewrite a date column unambiguously. Two-digit years are left for `--latest-year`."""
        declared = self._date_formats[position]
        form = "%d %b %y" if "%y" in declared else "%Y-%m-%dT%H:%M:%S"
        texts, _, inverse = distinct_cells(cells)
        dates: list[str] = []
        for text in map(str.strip, texts.to_pylist()):
            try:
                dates.append(text and datetime.strptime(text, declared).strftime(form))
            except (ValueError, re.error):
                raise RuletreeError(
                    f"Column {self.names[position]!r} has {text!r} on line "
                    f"{lines[np.argmax(inverse == len(dates))]}, which is not a date as declared."
                ) from None
        return texts_array([date.removesuffix("T00:00:00") for date in dates]).take(inverse)

    def _as_csv(self, records: Records) -> Records:
        """Rewrite rows with plain commas, one kind of quote, and no comments."""
        commented = rf"""^((?:{_IN_APOSTROPHES}|{_IN_QUOTES}|[^'"%])*?)[ \t]+%[^\r\n]*"""
        texts = pc.replace_substring_regex(records.texts, commented, r"\1")
        is_row = matches(texts, f"^{_CELL}(?:[,\t]{_CELL})*$")
        if not is_row.all():
            row = is_row.argmin()
            if "{" not in texts[row].as_py():
                raise _quote_error(records.lines[row])
            raise RuletreeError(
                f"Line {records.lines[row]} is sparse or has a weight. Save the table as plain "
                "ARFF or as CSV."
            )
        quoted = rf"{_GAP}(?:{_IN_APOSTROPHES}|{_IN_QUOTES})"
        texts = self._replaced_in_cells(pc.utf8_trim_whitespace(texts), quoted, "\x01\\1\\2\x01")
        if not matches(texts, r"\t|, | ,").any():
            return Records(records.lines, texts)
        padded = rf"{_GAP}({self.quoted_cell})|[ \t]+,[ \t]*|,[ \t]+| *\t[ \t]*"
        return Records(records.lines, self._replaced_in_cells(texts, padded, r"\1"))


def _python_format(pattern: str) -> str:
    """Translate a Java date pattern, such as yyyy-MM-dd, for `strptime`."""

    def field(match: re.Match[str]) -> str:
        return _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[0][0]) or match[0].strip("'")

    return re.sub(r"'[^']*'|([a-zA-Z])\1*", field, pattern)
