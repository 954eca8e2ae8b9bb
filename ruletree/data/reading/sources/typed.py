"""Files that record their columns' names and types: Parquet, SPSS, Stata and SAS."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ruletree.data.reading.cells import Block
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.base import (
    BLOCK_CELLS,
    Source,
    import_optional,
    refusing_damage,
)
from ruletree.model.description import Description, code_key

STATISTICS_READERS = {
    ".sav": ("an SPSS file", "read_sav"),
    ".zsav": ("an SPSS file", "read_sav"),
    ".por": ("an SPSS file", "read_por"),
    ".dta": ("a Stata file", "read_dta"),
    ".sas7bdat": ("a SAS file", "read_sas7bdat"),
    ".xpt": ("a SAS transport file", "read_xport"),
}
"""By a file's ending, what messages call it, and pyreadstat's function."""


def _numbered(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[Block]:
    """The rows get the lines that they would have in a CSV export."""
    yield Block(np.empty(0, np.int64), schema.empty_table())
    line = 2
    for batch in batches:
        yield Block(np.arange(line, line + len(batch)), pa.Table.from_batches([batch]))
        line += len(batch)


class ParquetFile(Source):
    names: list[str]

    def __init__(self, file: IO[bytes]) -> None:
        from pyarrow import parquet

        super().__init__()
        with refusing_damage("a Parquet file"):
            self._file = parquet.ParquetFile(file)
            fields = [f for f in self._file.schema_arrow if not f.name.startswith("__index_level_")]
            self._schema = pa.schema(fields)
            self.names = self._schema.names

    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        with refusing_damage("a Parquet file"):
            batches = self._file.iter_batches(BLOCK_CELLS // width + 1, columns=self.names)
            for block in _numbered(self._schema, batches):
                block.cells.validate(full=True)
                self._note_orders(block.cells)
                yield block

    def _note_orders(self, cells: pa.Table) -> None:
        """Each batch has its own dictionary, so an order is whole only when all are read."""
        for name, column in zip(map(str.strip, self.names), cells.columns, strict=True):
            if not getattr(column.type, "ordered", False):
                continue
            listed = [value for chunk in column.chunks for value in chunk.dictionary.to_pylist()]
            if listed and all(isinstance(value, str) for value in listed):
                order = dict.fromkeys([*(self.entries.get(name, Entry()).order or ()), *listed])
                self.entries[name] = Entry(type="ordered", order=tuple(order))


class StatisticsFile(Source):
    """It is read whole. The values that it declares missing are so."""

    names: list[str]

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__()
        kind, function = STATISTICS_READERS[path.suffix.lower()]
        read = getattr(import_optional("pyreadstat"), function)
        settings: dict[str, Any] = {}
        if options.encoding != "utf-8" and function != "read_por":  # By default the file says.
            settings["encoding"] = options.encoding
        with refusing_damage(kind):
            frame, metadata = read(str(path), **settings)
            self._cells = pa.Table.from_pandas(frame, preserve_index=False)
            if function == "read_sav":
                _, metadata = read(str(path), metadataonly=True, user_missing=True, **settings)
        self.names = self._cells.column_names
        self.entries = {name: self._entry(name, metadata) for name in self.names}

    def _entry(self, name: str, metadata: Any) -> Entry:
        ranges = [(ends["lo"], ends["hi"]) for ends in metadata.missing_ranges.get(name, ())]
        labels = metadata.variable_value_labels.get(name, {})
        # A labelled code may lie in a range of missing values, or be Stata's .a to .z.
        is_text = pa.types.is_string(self._cells[name].type) or pa.types.is_large_string(
            self._cells[name].type
        )
        valid = [code for code in labels if isinstance(code, str) == is_text]
        missing = [code for code in valid if any(low <= code <= high for low, high in ranges)]
        missing += [low for low, high in ranges if low == high]
        description = Description(
            label=(metadata.column_names_to_labels.get(name) or "").strip(),
            value_labels=tuple(
                (code_key(code), labels[code].strip())
                for code in sorted(valid)
                if code not in missing and labels[code].strip()
            ),
            missing_codes=tuple(map(code_key, sorted(set(missing)))),
        )
        is_ordinal = metadata.variable_measure.get(name) == "ordinal"
        return Entry(description=description, shows_labels=True, is_ordinal=is_ordinal)

    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        batches = self._cells.to_batches(BLOCK_CELLS // width + 1)
        return _numbered(self._cells.schema, iter(batches))
