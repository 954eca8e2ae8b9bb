"""Which `Source` reads a file."""

import gzip
from pathlib import Path
from typing import IO, Any

from ruletree._base.errors import RuletreeError
from ruletree.data.reading.options import ReadOptions
from ruletree.data.reading.sources.arff import ArffFile
from ruletree.data.reading.sources.base import Source
from ruletree.data.reading.sources.delimited import DelimitedFile
from ruletree.data.reading.sources.typed import STATISTICS_READERS, ParquetFile, StatisticsFile
from ruletree.data.reading.sources.workbook import Workbook


def open_source(path: Path, file: IO[bytes], options: ReadOptions) -> Source:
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
