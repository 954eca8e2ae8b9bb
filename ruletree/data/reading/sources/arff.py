"""Weka's ARFF: declarations of the columns, and then rows much as in CSV."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.errors import RuletreeError
from ruletree.data.reading.arrays import matches
from ruletree.data.reading.cells import Block
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.layout import is_number_or_date
from ruletree.data.reading.sources.delimited import DelimitedFile, Records, quote_error

_IN_APOSTROPHES = r"'((?:[^'\\]|\\.)*)'"
_IN_QUOTES = r'"((?:[^"\\]|\\.)*)"'
_ATTRIBUTE = rf"(?i)@attribute\s+(?:{_IN_APOSTROPHES}|{_IN_QUOTES}|([^\s{{]+))\s*(?P<type>\S.*)"
_CELL = rf"""\s*(?:{_IN_APOSTROPHES}|{_IN_QUOTES}|[^'"{{,\s][^,]*)?\s*"""


class ArffFile(DelimitedFile):
    quoted_cell = _IN_QUOTES
    escape = "\\"

    def _find_separator(self, text: bytes, first_line: int) -> str:
        return ","

    def _record_ends(self, text: bytes, lines: np.ndarray) -> np.ndarray:
        return lines

    def _without_padding(self, records: Records, text: bytes) -> Records:
        """Here, without comments. `blocks` takes the padding out of the rows."""
        return records.where(~matches(records.texts, r"^\s*%"))

    def _read_head(self, first_line: int) -> None:
        self.names = []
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
        elif kind.startswith("{") and any(is_number_or_date(v.strip(" '\"")) for v in values):
            self.entries[name] = Entry(type="category")
        return name

    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        self._records = map(self._as_csv, self._records)
        for lines, cells in super().blocks(after_line, width):
            columns = [pc.if_else(pc.equal(texts, "?"), "", texts) for texts in cells.columns]
            yield Block(lines, pa.table(columns, cells.column_names))

    def _as_csv(self, records: Records) -> Records:
        commented = rf"""^((?:{_IN_APOSTROPHES}|{_IN_QUOTES}|[^'"%])*?)[ \t]+%[^\r\n]*"""
        records = records._replace(
            texts=pc.replace_substring_regex(records.texts, commented, r"\1")
        )
        is_row = matches(records.texts, f"^{_CELL}(?:,{_CELL})*$")
        if not is_row.all():
            row = is_row.argmin()
            if "{" not in records.texts[row].as_py():
                raise quote_error(records.lines[row])
            raise RuletreeError(
                f"Line {records.lines[row]} is sparse or has a weight. Save the table as plain "
                "ARFF or as CSV."
            )
        quoted = rf",[ \t]*(?:{_IN_APOSTROPHES}|{_IN_QUOTES})"
        texts = self._replaced_in_cells(records.texts, quoted, r'"\1\2"')
        unpadded = rf",({_IN_QUOTES})[ \t]*|,[ \t]+"
        return Records(records.lines, self._replaced_in_cells(texts, unpadded, r"\1"))
