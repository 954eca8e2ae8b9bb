"""Weka's ARFF: declarations of the columns, and then rows much as in CSV.

liac-arff refuses dates and tabs, and scipy.io.arff strings, so neither is used.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.errors import RuletreeError
from ruletree.data.reading.arrays import matches, texts_array
from ruletree.data.reading.cells import Block, distinct_cells
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.layout import is_number_or_date
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.delimited import DelimitedFile, Records, quote_error

_IN_APOSTROPHES = r"'((?:[^'\\]|\\.)*)'"
_IN_QUOTES = r'"((?:[^"\\]|\\.)*)"'
_ATTRIBUTE = rf"(?i)@attribute\s+(?:{_IN_APOSTROPHES}|{_IN_QUOTES}|([^\s{{]+))\s*(?P<type>\S.*)"
_CELL = rf"""\s*(?:{_IN_APOSTROPHES}|{_IN_QUOTES}|[^'"{{,\s][^,\t]*)?\s*"""
_GAP = r"(?:[ \t]*,| *\t)[ \t]*"
# For the letters of Java's date patterns, and their runs, Python's.
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | dict(
    zip(
        "yMdDHhmsSaEzZX",
        ["%Y", "%m", "%d", "%j", "%H", "%I", "%M", "%S", "%f", "%p", "%a", "%Z", "%z", "%z"],
        strict=True,
    )
)


class ArffFile(DelimitedFile):
    quote = "\x01"  # In place of both of ARFF's quotes, each of which may hold the other.
    quoted_cell = r"\x01[^\x01]*\x01"
    escape = "\\"

    def __init__(self, file: IO[bytes], options: ReadOptions) -> None:
        self._date_formats: dict[int, str] = {}
        super().__init__(file, options)
        if options.reads_literally:
            self._date_formats.clear()

    def _find_separator(self, text: bytes, first_line: int) -> str:
        return ","

    def _record_ends(self, text: bytes, lines: np.ndarray) -> np.ndarray:
        return lines

    def _without_padding(self, records: Records, text: bytes) -> Records:
        """Here, without comments. `blocks` takes the padding out of the rows."""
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
        """Note what an attribute holds, and give its name."""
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
            if "y" in pattern:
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
        """In a form that has one reading. A year of two digits stays so, for `--latest-year`."""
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
        commented = rf"""^((?:{_IN_APOSTROPHES}|{_IN_QUOTES}|[^'"%])*?)[ \t]+%[^\r\n]*"""
        records = records._replace(
            texts=pc.replace_substring_regex(records.texts, commented, r"\1")
        )
        is_row = matches(records.texts, f"^{_CELL}(?:[,\t]{_CELL})*$")
        if not is_row.all():
            row = is_row.argmin()
            if "{" not in records.texts[row].as_py():
                raise quote_error(records.lines[row])
            raise RuletreeError(
                f"Line {records.lines[row]} is sparse or has a weight. Save the table as plain "
                "ARFF or as CSV."
            )
        quoted = rf"{_GAP}(?:{_IN_APOSTROPHES}|{_IN_QUOTES})"
        trimmed = pc.utf8_trim_whitespace(records.texts)
        texts = self._replaced_in_cells(trimmed, quoted, "\x01\\1\\2\x01")
        if not matches(texts, r"\t|, | ,").any():
            return Records(records.lines, texts)
        padded = rf"{_GAP}({self.quoted_cell})|[ \t]+,[ \t]*|,[ \t]+| *\t[ \t]*"
        return Records(records.lines, self._replaced_in_cells(texts, padded, r"\1"))


def _python_format(pattern: str) -> str:
    def field(match: re.Match[str]) -> str:
        return _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[0][0]) or match[0].strip("'")

    return re.sub(r"'[^']*'|([a-zA-Z])\1*", field, pattern)
