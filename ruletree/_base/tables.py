"""Converting any table that users pass to a pandas frame, a NumPy array or a sparse matrix."""

import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import RuletreeError
from ruletree._base.series import (
    fit_floats,
    from_narwhals,
    from_other_library,
    plain_array,
    python_number,
)
from ruletree._base.wording import Label

Table = Any
"""A pandas, polars or Arrow table, a 2-D array or list, or a SciPy sparse matrix."""


def is_sparse(X: object) -> bool:
    """Tell whether `X` is a SciPy sparse matrix, without waiting to import SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def as_table(X: Table) -> Table:
    """Convert `X` to a pandas frame, a 2-D array or a CSR array. A mapping or Series is one row."""
    if isinstance(X, pd.DataFrame):
        return _in_native_byte_order(X)
    if isinstance(X, pd.Series):
        return _in_native_byte_order(X.to_frame()).T
    if is_sparse(X):
        return _as_csr(X)
    if isinstance(X, Mapping):
        return _mapping_as_frame(X)
    if isinstance(X, list | tuple):
        if X and isinstance(X[0], Mapping):
            return _python_frame(X)
        return _checked(object_array(X))
    if isinstance(X, np.ndarray):
        if X.dtype.names and X.ndim == 1:
            return _mapping_as_frame({name: X[name] for name in X.dtype.names})
        return _checked(plain_array(X))
    if isinstance(X, pa.RecordBatch):
        X = pa.table(X)
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise RuletreeError(f"Two columns have one name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise RuletreeError("The table is a query that has not been run. Collect its rows first.")
    if isinstance(frame, nw.DataFrame):
        return pd.DataFrame({series.name: from_narwhals(series) for series in frame.iter_columns()})
    return _checked(X)


def object_array(items: list[Any] | tuple[Any, ...]) -> np.ndarray:
    """Make an object array from a list, where NumPy would turn numbers to text and drop masks."""
    unmasked = [plain_array(item)[()] if np.ma.isMaskedArray(item) else item for item in items]
    return np.array(unmasked, dtype=object)


def _checked(X: Table) -> Table:
    """Return `X` as a 2-D array or sparse matrix, or raise scikit-learn's message as our error."""
    if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] and X.dtype.kind != "c":
        return X
    from sklearn.utils import check_array

    try:
        return check_array(
            X, dtype=None, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=0
        )
    except ValueError as error:
        raise RuletreeError(str(error)) from None


def _in_native_byte_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert big-endian columns, as from FITS or HDF5, which pandas cannot compute with."""
    swapped = [
        position
        for position, dtype in enumerate(frame.dtypes.to_numpy())
        if isinstance(dtype, np.dtype) and not dtype.isnative
    ]
    if not swapped:
        return frame
    frame = frame.copy(deep=False)
    for position in swapped:
        frame.isetitem(position, plain_array(frame.iloc[:, position].to_numpy()))
    return frame


def _mapping_as_frame(mapping: Mapping[Any, Any]) -> pd.DataFrame:
    """Make a frame from a mapping of names to columns, or to the values of one row."""
    columns = {}
    for name, values in mapping.items():
        if (series := from_other_library(values)) is not None:
            values = series.array  # It has no index to be aligned by.
        elif isinstance(values, np.ndarray):
            values = plain_array(values)[()]  # One without dimensions becomes its value.
        columns[name] = values
    try:
        holds_columns = any(np.ndim(values) for values in columns.values())
        return _in_native_byte_order(_python_frame(columns if holds_columns else [columns]))
    except ValueError as error:
        raise RuletreeError(f"The mapping is not a table: {error}.") from None


def _python_frame(content: Any) -> pd.DataFrame:
    """Make a frame of records or columns, keeping large integers exact beside missing values."""
    frame = pd.DataFrame(content)
    if len(frame) < 2:
        return frame
    large = [
        name
        for name, dtype in frame.dtypes.items()
        if dtype == np.float64 and not fit_floats(frame[name].to_numpy())
    ]
    if large:
        frame[large] = pd.DataFrame(content, dtype=object)[large]
    return frame


def _as_csr(matrix: Any) -> Table:
    """Convert a sparse matrix to CSR, and check its indices, which compiled code would trust."""
    from scipy import sparse

    compressed = {"csr": sparse.csr_array, "csc": sparse.csc_array, "bsr": sparse.bsr_array}
    try:
        if matrix.format == "coo":
            matrix = sparse.coo_array((plain_array(matrix.data), matrix.coords), matrix.shape)
        elif matrix.format not in compressed:
            matrix = matrix.tocsr()
        if matrix.format in compressed:
            # Checking may change a matrix, so it is done on another with the same arrays.
            arrays = (plain_array(matrix.data), matrix.indices, matrix.indptr)
            matrix = compressed[matrix.format](arrays, matrix.shape)
            matrix.check_format(full_check=True)
            if np.any(np.diff(matrix.indptr) < 0):  # SciPy skips this if it ends in 0.
                raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise RuletreeError(f"The sparse matrix is not valid: {error}.") from None
    return sparse.csr_array(_checked(matrix))


def as_one_row(row: Table) -> Table:
    """Convert a mapping, a Series, a flat sequence or a one-row table to a table of one row."""
    is_flat = isinstance(row, list | tuple | np.ndarray) and np.ndim(row) == 1 and len(row) > 0
    table = as_table([row] if is_flat and not isinstance(row[0], Mapping | np.void) else row)
    if table.shape[0] != 1:
        raise RuletreeError(f"Expected one row, but got {table.shape[0]}.")
    return table


def column_names(table: Table) -> list[str] | None:
    """Return the names of the columns, or None where they are known by position alone."""
    if not isinstance(table, pd.DataFrame):
        return None
    given = table.columns.tolist()
    if not any(isinstance(name, str) for name in given):
        return None
    names = list(map(str, given))
    if len(set(names)) < len(names):
        repeated = names[pd.Index(names).duplicated().argmax()]
        raise RuletreeError(f"Two columns are named {repeated!r}.")
    return names


def default_names(n_columns: int) -> list[str]:
    """Return x0, x1 and so on, as names for columns that are known by position alone."""
    return [f"x{position}" for position in range(n_columns)]


def names_or_defaults(table: Table) -> list[str]:
    return column_names(table) or default_names(table.shape[1])


def column_at(table: Table, position: int) -> pd.Series:
    """Return one column of a frame or a dense array."""
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position]
    return pd.Series(table[:, position], copy=False)


def take_rows(table: Table, rows: np.ndarray) -> Table:
    return table.iloc[rows] if isinstance(table, pd.DataFrame) else table[rows]


def row_labels(table: Table) -> pd.Index:
    """Return a frame's index, or else the rows' positions."""
    return table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(table.shape[0])


def refuse_reordered(what: str, given: object, table: Table) -> None:
    """Refuse values whose index has the table's labels in another order.

    scikit-learn pairs rows by position and pandas by label, so the two must agree.
    """
    if not isinstance(given, pd.Series | pd.DataFrame):
        return
    if not isinstance(table, pd.Series | pd.DataFrame) or given.index.equals(table.index):
        return
    if set(given.index) == set(table.index):
        other, name = ("table", "X") if isinstance(table, pd.DataFrame) else ("target", "y")
        raise RuletreeError(
            f"The index of {what} is in another order than the {other}'s. To pair the rows by "
            f"label, pass it with .loc[{name}.index], and by position with .to_numpy()."
        )


def capped(values: np.ndarray) -> np.ndarray:
    """Replace each infinity by a number beyond its column's finite ones, so the order stays."""
    is_infinite = np.isinf(values)
    if not is_infinite.any():
        return values
    largest = np.max(np.abs(values), axis=0, where=np.isfinite(values), initial=1.0)
    cap = 2 * np.minimum(largest, np.finfo(values.dtype).max / 2)
    return np.where(is_infinite, np.copysign(cap, values), values)


def capped_table(X: Table) -> Table:
    """Return the table with infinities `capped`, since ruletree's learners reject them."""
    table = as_table(X)
    if not isinstance(table, pd.DataFrame):
        return capped(table) if table.dtype.kind == "f" and not is_sparse(table) else table
    table = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "f":
            numbers = table.iloc[:, position].to_numpy(np.float64, na_value=np.nan)
            if np.isinf(numbers).any():
                table.isetitem(position, capped(numbers))
    return table


def python_scalar(value: Any) -> Label:
    """Convert a NumPy scalar or a decimal to a plain value, and a band from `pd.cut` to text."""
    if isinstance(value, pd.Interval):
        return str(value)
    if isinstance(value, Decimal | np.floating):
        return python_number(value)
    return value.item() if isinstance(value, np.generic) else value


def json_label(value: Any) -> Label:
    """Convert an index label, which may be a date, a tuple or NaN, to what JSON can hold."""
    label = python_scalar(value)
    if not isinstance(label, Label) or (isinstance(label, float) and not np.isfinite(label)):
        return str(value)
    return label
