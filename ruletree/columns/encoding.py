"""The values of one column of a user's table, as the floats that a model reads."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ruletree._base.errors import CellTypeError, RuletreeError, warn
from ruletree._base.float32 import as_printed, is_narrow
from ruletree._base.series import local_times
from ruletree._base.tables import Table, python_scalar
from ruletree._base.wording import MISSING_WORDS, Label
from ruletree.columns.description import code_key
from ruletree.columns.rows import UNKNOWN, is_unknown

if TYPE_CHECKING:
    from ruletree.columns.schema import Column


def as_float64(values: np.ndarray, widens_float32: bool) -> np.ndarray:
    if is_narrow(values.dtype) and not widens_float32:
        return as_printed(values)
    return values.astype(np.float64, copy=False)


def encode_sparse(table: Table, widens_float32: bool) -> Table:
    values = table.copy()
    values.data = as_float64(values.data, widens_float32)
    values.sum_duplicates()
    values.eliminate_zeros()
    if not np.isfinite(values.data).all():
        raise RuletreeError(
            "A sparse matrix cannot hold NaN or inf. Missing values need a dense table."
        )
    return values


def encode_plain_cells(column: "Column", cells: list[Any]) -> list[float] | None:
    """Finite numbers, or texts that are known categories. None if any cell needs a closer look."""
    if column.is_date or column.is_dropped:
        return None
    if column.has_categories:
        are_known = all(type(cell) is str and cell in column.codes for cell in cells)
        return [column.codes[cell] for cell in cells] if are_known else None
    are_finite = all(type(cell) in (int, float) and abs(cell) < 1e300 for cell in cells)
    return [float(cell) for cell in cells] if are_finite else None


def encode_numbers(column: "Column", series: pd.Series, allows_infinity: bool) -> np.ndarray:
    if series.dtype.kind in "mMc":
        if series.isna().all():  # Missing values have no type to be wrong.
            return np.full(len(series), np.nan)
        raise RuletreeError(f"Column {column.name!r} must hold numbers, not {series.dtype}.")
    if series.dtype.kind not in "biuf":
        series = series.astype(object).where(series.notna(), np.nan)
        if {np.datetime64, np.timedelta64} & set(map(type, series)):  # NumPy would cast these.
            raise RuletreeError(f"Column {column.name!r} must hold numbers, not dates or times.")
    try:
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise RuletreeError(f"Column {column.name!r} must hold numbers: {error}.") from None
    if not allows_infinity and np.isinf(numbers).any():
        raise RuletreeError(
            f"Column {column.name!r} holds inf, first at position {np.isinf(numbers).argmax()}. "
            "Replace it with a number or a missing value."
        )
    return numbers


def encode_dates(column: "Column", series: pd.Series) -> np.ndarray:
    """Days since the start of 1970 by the local clock, with the time of day as a fraction."""
    if series.dtype.kind != "M":
        if series.isna().all():
            return np.full(len(series), np.nan)
        series = series.astype(object)
        if series.infer_objects().dtype.kind in "biuf":
            raise RuletreeError(f"Column {column.name!r} must hold dates, not numbers.")
    try:
        moments = local_times(series)
    except (TypeError, ValueError):
        raise RuletreeError(
            f"Column {column.name!r} must hold dates, such as 2024-01-31."
        ) from None
    since_1970 = moments.to_numpy().astype("datetime64[ms]") - np.datetime64(0, "ms")
    return since_1970 / np.timedelta64(1, "D")


def encode_categories(
    column: "Column", series: pd.Series, warns: bool
) -> tuple[np.ndarray, dict[int, Label]]:
    """The category codes, and by row the values that have none."""
    try:
        inverse, found = pd.factorize(series)
    except TypeError as error:
        raise CellTypeError(f"Column {column.name!r} must hold categories: {error}.") from None
    distinct = [python_scalar(value) for value in found.tolist()]
    # A missing value is -1 in `inverse`, so it picks the extra last entry.
    distinct_codes = np.append(np.full(len(distinct), UNKNOWN), np.nan)
    converted = []
    for position, value in enumerate(distinct):
        code: float | None = column.codes.get(value)
        if code is None and isinstance(found[position], pd.Interval):
            code = _code_of_band(column, found[position])
        if code is None and column.recoded and code_key(value) in column.recoded:
            meaning = column.recoded[code_key(value)]
            code = np.nan if meaning is None else column.codes[meaning]
        if code is None and (code := column.code_in_other_type(value)) is not None:
            converted.append(f"{value!r} as {column.categories[int(code)]!r}")
        if code is not None:
            distinct_codes[position] = code
    if converted and isinstance(distinct[0], bool) and np.any(inverse < 0):
        _refuse_missing_as_text(column)
    codes = distinct_codes[inverse]
    unknown_rows = np.flatnonzero(is_unknown(codes))
    unknown = {int(row): distinct[inverse[row]] for row in unknown_rows}
    if warns and converted:
        warn(
            f"Column {column.name!r} has another type than when the model was fitted. Its "
            f"values are read as the categories that are written alike, such as {converted[0]}."
        )
    return codes, unknown


def _code_of_band(column: "Column", band: pd.Interval) -> int | None:
    """pandas turns the band (0, 9] into (0.0, 9.0] when it puts it beside a missing value."""
    ends = band.left, band.right
    if not all(isinstance(end, Real) and float(end).is_integer() for end in ends):
        return None
    for number in int, float:
        spelling = str(pd.Interval(number(band.left), number(band.right), band.closed))
        if spelling in column.codes:
            return column.codes[spelling]
    return None


def _refuse_missing_as_text(column: "Column") -> None:
    """A column that was read as the texts TRUE, FALSE and NA has NA for a third category."""
    for category in column.categories:
        if isinstance(category, str) and category.lower() in MISSING_WORDS:
            raise RuletreeError(
                f"Column {column.name!r} holds Booleans and missing values, but the model was "
                f"fitted on text, with {category!r} as a category. Fit it again, or give the "
                f"column as text, as read_table(path, categorical={column.name!r}) does."
            )
