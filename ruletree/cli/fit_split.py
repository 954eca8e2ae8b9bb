"""The training and held-out rows of `ruletree fit --save-split`, as two files."""

import codecs
import re
import warnings

import numpy as np
import pandas as pd

from ruletree._base.float32 import as_printed, is_narrow
from ruletree._base.wording import exact_text
from ruletree.data.reading.arrays import texts_array
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.for_fit import FitTables
from ruletree.data.reading.grid import open_grid
from ruletree.data.reading.options import ReadOptions
from ruletree.export.spreadsheet import arrow_csv

SPLIT_FILES = ("training.csv", "held-out.csv")


def split_files(data: str, options: ReadOptions, tables: FitTables) -> dict[str, bytes]:
    """With the ignored columns too, since an audit may compare groups by them.

    The model's numbers and dates are written as they were read. A part of the rows might not show
    what their decimal mark or the order of their days and months was. Percentages keep their sign.
    """
    assert tables.lines is not None
    quietly = warnings.catch_warnings(action="ignore")  # The first reading gave them.
    with quietly, open_grid(data, options, [tables.y.name]) as grid:
        whole = grid.whole()
    parts = (tables.X, tables.y), (tables.X_test, tables.y_test)
    files = {}
    for name, lines, (X, y) in zip(SPLIT_FILES, tables.lines, parts, strict=True):
        cells = whole.cells.filter(np.isin(whole.lines, lines))
        columns = {column: text_of(cells[column]) for column in cells.column_names}
        for column, values in [*X.items(), (y.name, y)]:
            if values.dtype.kind in "iufM":
                positions, distinct = pd.factorize(values)
                sign = "%" * (tables.entries[column].description.written_unit == "%")
                if is_narrow(values.dtype):
                    distinct = as_printed(np.asarray(distinct, values.dtype))
                texts = texts_array(["", *(_plain_text(own) + sign for own in distinct.tolist())])
                columns[column] = texts.take(positions + 1)
        files[name] = codecs.BOM_UTF8 + arrow_csv(columns, header=True)
    return files


def _plain_text(value: float | pd.Timestamp) -> str:
    if isinstance(value, pd.Timestamp):
        return value.isoformat().removesuffix("T00:00:00")
    text = str(value) if isinstance(value, int) else exact_text(value)
    return re.sub(r"(\.\d{3})(?!\d)", r"\g<1>0", text)  # Or 6.095 could be read as thousands.
