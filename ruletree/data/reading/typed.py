"""Files that record their columns' names and types: Parquet, SPSS, Stata and SAS."""

import codecs
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree.columns.description import Description, code_key
from ruletree.data.reading.cells import BLOCK_CELLS, Block, Source, import_optional, refusing_damage
from ruletree.data.reading.options import Entry, ReadOptions

STATISTICS_READERS = {
    ".sav": ("an SPSS file", "read_sav"),
    ".zsav": ("an SPSS file", "read_sav"),
    ".por": ("an SPSS file", "read_por"),
    ".dta": ("a Stata file", "read_dta"),
    ".sas7bdat": ("a SAS file", "read_sas7bdat"),
    ".xpt": ("a SAS transport file", "read_xport"),
}
"""For each file ending, what messages call the format, and pyreadstat's function for it."""

_SAS_TIMES = r"TIME|TOD|HHMM|HOUR|MMSS|NLTIM|(E|B|IS)8601(T[MXZ]|LZ)"
_SAS_MOMENTS = r"DATETIME|DATEAMPM|MDYAMPM|DT|NLDATM|(E|B|IS)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT"
_SAS_DATES = (
    r"(DATE|DAY|DOWNAME|JULDAY|JULIAN|MINGUO|NENGO|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON|PDJUL[GI]"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(YY)?WEEK[UVW]|WEEKDAY|(WEEK|WORD)DAT[EX]"
    r"|NLDATE[A-Z]*|(E|B|IS)8601DA|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|HE?B?DATE)[\d.]*$"
)
_SPSS_UNITS = {
    r"[DM]?TIME\d": ("s", None),
    r"[AEJS]?DATE|YMDHMS|MOYR|QYR|WKYR": ("s", "1582-10-14"),
}
_SAS_UNITS = {_SAS_TIMES: ("s", None), _SAS_MOMENTS: ("s", "1960"), _SAS_DATES: ("D", "1960")}
_STATA_UNITS = {
    r"%-?t[cC][Hh][^CDJNYcdjmny]*([ap]\.?m\.?)?$": ("ms", None),
    r"%-?t[cC]": ("ms", "1960"),
    r"%-?t?d": ("D", "1960"),
    r"%-?tw": ("week", "1960"),
    r"%-?tm": ("M", "1960"),
    r"%-?tq": ("3M", "1960"),
    r"%-?th": ("6M", "1960"),
}
_TIME_UNITS = {"read_sav": _SPSS_UNITS, "read_por": _SPSS_UNITS, "read_dta": _STATA_UNITS}
"""By reader and display format, the unit and epoch of times. pyreadstat converts only a few."""


def _as_times(counts: np.ndarray, unit: str, origin: str | None) -> pa.Array:
    """Convert counts of `unit` since `origin` to dates; with no origin, to times or durations."""
    limit = {"ms": 1e15, "s": 1e12}.get(unit, 1e9)  # Past the year 9999, but short of an overflow.
    counts = counts.clip(-limit, limit)
    if unit == "week":  # Stata's years have 52.
        years = np.datetime64(origin, "Y") + (counts // 52).astype("timedelta64[Y]")
        times = years + (counts % 52 * 7).astype("timedelta64[D]")
    elif unit.endswith("s"):
        times = np.round(counts * (1e6 if unit == "s" else 1e3)).astype("timedelta64[us]")
        if origin is None:
            is_clock = not np.any((times < np.timedelta64(0)) | (times >= np.timedelta64(1, "D")))
            return pa.array(times).view(pa.time64("us")) if is_clock else pa.array(times)
        times = np.datetime64(origin) + times
    else:
        times = np.datetime64(origin) + np.floor(counts).astype(f"timedelta64[{unit}]")
    days = times.astype("datetime64[D]")
    if np.any((days < np.datetime64("0001")) | (days > np.datetime64("9999-12-31"))):
        raise ValueError("a date lies outside the years 1 to 9999")
    return pa.array(times if np.any(times > days) else days)


def _numbered(schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> Iterator[Block]:
    """Yield the batches as blocks, with the lines that the rows would have in a CSV export."""
    yield Block(np.empty(0, np.int64), schema.empty_table())
    line = 2
    for batch in batches:
        yield Block(np.arange(line, line + len(batch)), pa.Table.from_batches([batch]))
        line += len(batch)


class ParquetFile(Source):
    """A Parquet file, read a batch at a time."""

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
        """Record categorical columns in `entries`, adding a batch's categories to each order."""
        for name, column in zip(map(str.strip, self.names), cells.columns, strict=True):
            if not pa.types.is_dictionary(column.type):
                continue
            known = self.entries.setdefault(name, Entry(is_nominal=True)).order or ()
            chunks = column.chunks if column.type.ordered else ()
            listed = [value for chunk in chunks for value in chunk.dictionary.to_pylist()]
            if listed and all(isinstance(value, str) for value in listed):
                order = tuple(dict.fromkeys([*known, *listed]))
                self.entries[name] = Entry(type="ordered", order=order, is_nominal=True)


def _typed(
    values: pd.Series, metadata: Any, units: Mapping[str, tuple[str, str | None]]
) -> pa.Array:
    """Convert a column from pyreadstat to Arrow, as times if its display format says so."""
    shown = metadata.original_variable_types.get(values.name) or ""
    stored = metadata.readstat_variable_types[values.name]
    for pattern, (unit, origin) in units.items() if stored != "string" else ():
        if re.match(pattern, shown if shown.startswith("%") else shown.upper()):
            return _as_times(values.to_numpy(np.float64, na_value=np.nan), unit, origin)
    cells = pa.array(values, from_pandas=True)
    return cells.cast(pa.float32()) if stored == "float" and cells.type == pa.float64() else cells


class StatisticsFile(Source):
    """An SPSS, Stata or SAS file. It is read whole, with its labels and missing codes."""

    names: list[str]

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__()
        kind, function = STATISTICS_READERS[path.suffix.lower()]
        read = getattr(import_optional("pyreadstat"), function)
        settings: dict[str, Any] = {}
        is_default = options.reads_literally and options.encoding == "utf-8"
        with refusing_damage(kind):
            if options.encoding and not is_default and function != "read_por":  # Or the file says.
                settings["encoding"] = codecs.lookup(options.encoding).name.removesuffix("-sig")
            frame, metadata = read(
                str(path), disable_datetime_conversion=not options.reads_literally, **settings
            )
            units = {} if options.reads_literally else _TIME_UNITS.get(function, _SAS_UNITS)
            self._cells = pa.table({name: _typed(frame[name], metadata, units) for name in frame})
            if function == "read_sav":
                _, metadata = read(str(path), metadataonly=True, user_missing=True, **settings)
        self.names = self._cells.column_names
        self.entries = {name: self._entry(name, metadata) for name in self.names}

    def _entry(self, name: str, metadata: Any) -> Entry:
        ranges = [(ends["lo"], ends["hi"]) for ends in metadata.missing_ranges.get(name, ())]
        labels = metadata.variable_value_labels.get(name, {})
        # A labelled code may lie in a range of missing values, or be Stata's .a to .z.
        is_text = metadata.readstat_variable_types[name] == "string"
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
