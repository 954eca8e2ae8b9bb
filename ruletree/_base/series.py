"""One column from any table library, as a pandas Series with the same values.

Nothing here rounds by a library's own rule, so equal values give equal results in all of them.
"""

from datetime import date
from decimal import Decimal
from math import floor, log10
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from ruletree._base.compiled import compiled, for_steps
from ruletree._base.errors import RuletreeError

EXACT_INTEGERS = 2**53
"""Integers of smaller magnitude than this are exact in a float64."""

# What `infer_dtype` calls these kinds of column.
DATE_TYPES = frozenset({"datetime64", "datetime", "date"})
TIME_TYPES = frozenset({"timedelta64", "timedelta", "time", "period"})


def plain_array(array: np.ndarray) -> np.ndarray:
    """Convert an array to native byte order, with missing values where it is masked."""
    values = np.asarray(array)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if not np.ma.is_masked(array):
        return values
    mask = np.ma.getmaskarray(array)
    if values.dtype.kind in "mM":
        return np.where(mask, np.array("NaT", values.dtype), values)
    if values.dtype.kind == "f" or (values.dtype.kind in "iu" and fit_floats(values[~mask])):
        return np.where(mask, np.nan, values)
    objects = values.astype(object)
    objects[mask] = None
    return objects


def fit_floats(numbers: np.ndarray) -> bool:
    """Tell whether all numbers are below 2**53 in magnitude, so float64 keeps integers exact."""
    return not np.any(np.abs(numbers.astype(np.float64)) >= EXACT_INTEGERS)


def from_other_library(values: object) -> pd.Series | None:
    """Convert a polars Series or an Arrow array to pandas. Return None for anything else."""
    if isinstance(values, pa.Array):
        values = pa.chunked_array([values])
    if isinstance(values, pd.Series) or not nw.dependencies.is_into_series(values):
        return None
    return from_narwhals(nw.from_native(values, series_only=True))


def from_narwhals(series: nw.Series) -> pd.Series:
    """Convert a column of polars or Arrow to pandas, with exactly the same values."""
    dtype = series.dtype
    n_missing = series.null_count()
    # Not every release of narwhals knows Arrow's float16.
    if dtype.is_float() or getattr(series.to_native(), "type", None) == pa.float16():
        return pd.Series(series.to_numpy())
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        array = series.to_numpy()  # Floats, if a value is missing.
        if not n_missing or fit_floats(array):
            return pd.Series(array)
    if dtype == nw.Decimal:
        # Arrow's own cast makes 0.35000000000000003 of 0.35. Text is parsed to the nearest float.
        array = series.cast(nw.String).cast(nw.Float64).to_numpy()
        if fit_floats(array):
            return pd.Series(array)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        moments = pd.Series(series.to_numpy())
        zone = getattr(dtype, "time_zone", None)
        return moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments
    if (order := _declared_order(series)) is not None:
        ordered = pd.CategoricalDtype(order, ordered=True)
        return pd.Series(series.to_list(), dtype=object).astype(ordered)
    is_empty_text = n_missing == len(series) and dtype in (nw.String, nw.Boolean)
    if dtype == nw.Categorical or is_empty_text:
        return pd.Series(series.to_list(), dtype=object).astype("category")
    if dtype in (nw.String, nw.Boolean):
        return pd.Series(series.to_list())
    objects = pd.Series(series.to_list(), dtype=object)
    return exact_numbers(objects) if _holds_numbers(objects) else objects


def _declared_order(series: nw.Series) -> list[object] | None:
    """List the categories of a polars Enum or an ordered Arrow dictionary, or return None."""
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    native = series.to_native()
    if not (isinstance(native, pa.ChunkedArray) and getattr(native.type, "ordered", False)):
        return None
    listed = (value for chunk in native.chunks for value in chunk.dictionary.to_pylist())
    return [value for value in dict.fromkeys(listed) if not pd.isna(value)]


def plain_series(series: pd.Series, *, widens_float32: bool = True) -> pd.Series:
    """Convert Arrow, sparse, object and narrow float columns to ordinary pandas dtypes.

    A float32 0.4 becomes 0.4000000059604645 if it is widened, and otherwise 0.4.
    """
    if isinstance(series.dtype, pd.ArrowDtype):
        series = from_other_library(series.array.__arrow_array__())
    elif isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(np.asarray(series))
    if not widens_float32:
        series = _with_floats_as_printed(series)
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        holds_times = infer_dtype(dtype.categories) in DATE_TYPES | TIME_TYPES
        return plain_series(series.astype(object)) if holds_times else series
    if not isinstance(dtype, np.dtype):
        return series
    if dtype.kind == "f" and dtype != np.float64:
        return series.astype(np.float64)
    if dtype.kind == "O":
        return _typed_objects(series)
    return series if dtype.isnative else pd.Series(plain_array(series.to_numpy()))


def _with_floats_as_printed(series: pd.Series) -> pd.Series:
    """Convert float32s and float16s by `as_printed`, also among categories or Python objects."""
    dtype = series.dtype
    if is_narrow(dtype):
        narrow = series.to_numpy(f"f{dtype.itemsize}", na_value=np.nan)
        return pd.Series(as_printed(narrow), series.index)
    if isinstance(dtype, pd.CategoricalDtype) and is_narrow(dtype.categories.dtype):
        return series.cat.rename_categories(as_printed(dtype.categories.to_numpy()))
    if dtype == np.dtype(object) and infer_dtype(series) != "string":
        narrow_types = (np.float32, np.float16)
        cells = [float(str(cell)) if isinstance(cell, narrow_types) else cell for cell in series]
        return pd.Series(cells, series.index, object)
    return series


def _typed_objects(series: pd.Series) -> pd.Series:
    """Give a column of Python objects its type, if they are all numbers, dates or times."""
    if infer_dtype(series) in {"string", "boolean", "floating", "integer", "empty", *DATE_TYPES}:
        return series
    is_masked = np.array([value is np.ma.masked for value in series], bool)
    series = series.where(series.notna() & ~is_masked, None)
    present = series.dropna()
    if present.empty or _holds_numbers(present):
        return exact_numbers(series)
    if all(isinstance(value, date | np.datetime64) for value in present):
        return local_times(series)
    return series.infer_objects() if infer_dtype(present) in TIME_TYPES else series


def _holds_numbers(objects: pd.Series) -> bool:
    classes = set(map(type, objects.dropna()))
    return bool(classes) and all(
        issubclass(kind, Real | Decimal) and not issubclass(kind, bool | np.timedelta64)
        for kind in classes
    )


def exact_numbers(objects: pd.Series) -> pd.Series:
    """Convert numbers of any class to floats, or to integers where floats would merge them."""
    numbers = [None if value is None else python_number(value) for value in objects]
    if any(isinstance(number, int) and abs(number) >= EXACT_INTEGERS for number in numbers):
        exact = pd.Series(numbers, objects.index, dtype=object)
        return exact if None in numbers else exact.infer_objects()
    return pd.Series(numbers, objects.index, dtype=np.float64)


def python_number(value: Any) -> int | float:
    """Convert an integer or a whole decimal to an int, and any other number to a float."""
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)
    return int(value) if isinstance(value, Integral) else float(value)


def local_times(series: pd.Series) -> pd.Series:
    """Convert dates, timestamps or ISO 8601 texts to naive datetimes, keeping each local time."""

    def local_time(value: object) -> pd.Timestamp:
        return pd.to_datetime(value, format="ISO8601").tz_localize(None)

    try:
        return pd.to_datetime(series, format="ISO8601").dt.tz_localize(None)
    except (AttributeError, ValueError):  # pandas takes only one zone at a time.
        return pd.to_datetime(series.astype(object).map(local_time, na_action="ignore"))


def as_numbers(series: pd.Series, what: str) -> np.ndarray:
    """Convert a Series to float64. Dates and durations are refused, as they depend on a unit."""
    if series.dtype.kind in "mMc":
        raise RuletreeError(f"{what} must hold numbers, not {series.dtype}.")
    try:
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise RuletreeError(f"{what} must hold numbers: {error}.") from None


# Reading a float32 as the number that it prints as: 0.4, and not 0.4000000059604645.

_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # All are exact.


def is_narrow(dtype: object) -> bool:
    """Tell whether a type of NumPy or pandas is a float32 or a float16."""
    dtype = getattr(dtype, "subtype", dtype)  # A sparse column has its type there.
    return getattr(dtype, "kind", "") == "f" and getattr(dtype, "itemsize", 8) < 8


def as_printed(narrow: np.ndarray) -> np.ndarray:
    """Convert each value to the float64 of the shortest decimal that reads back as that value."""
    flat = narrow.ravel()
    wide = np.full(len(flat), np.nan)
    if narrow.dtype == np.float32:  # Going through text is far slower.
        for_steps(_round_to_fewest_digits, len(flat))(flat, wide)
    rest = np.isnan(wide) & ~np.isnan(flat)
    distinct, inverse = np.unique(flat[rest], return_inverse=True)
    wide[rest] = distinct.astype(str).astype(np.float64)[inverse]
    return wide.reshape(narrow.shape)


@compiled
def _round_to_fewest_digits(narrow: np.ndarray, wide: np.ndarray) -> None:
    """Fill `wide` with each float32 rounded to the fewest digits (6 to 9) that read back as it.

    Values so large or small that no exact power of ten would scale them are skipped.
    """
    for at in range(len(narrow)):
        value = np.float64(narrow[at])
        if value == 0:
            wide[at] = value
        elif 1e-12 < abs(value) < 1e15:
            # Any decimal of six digits survives a float32, and nine tell all float32s apart.
            first = 5 - floor(log10(abs(value)))
            for decimals in range(first, first + 4):
                up, down = _POWERS_OF_TEN[max(decimals, 0)], _POWERS_OF_TEN[max(-decimals, 0)]
                wide[at] = np.rint(value * up / down) * down / up
                if np.float32(wide[at]) == narrow[at]:
                    break
