"""Turning made-up rows back into the kind of table that a foreign model was given."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ruletree._base.series import plain_series
from ruletree._base.tables import Table, as_table, column_at, python_scalar
from ruletree.columns.column import MILLISECONDS_PER_DAY, Column
from ruletree.columns.schema import Schema
from ruletree.data.inference import order_of_type


class TableRebuilder:
    """A decoder of rows into tables with the library, columns and dtypes of `X`."""

    def __init__(self, X: Table) -> None:
        table = as_table(X)
        is_frame = isinstance(table, pd.DataFrame)
        self._names = table.columns if is_frame else None
        self._array_dtype = None if is_frame else table.dtype
        self._is_float_array = not is_frame and table.dtype.kind == "f"
        n_typed = 0 if self._is_float_array else table.shape[1]
        originals = [column_at(table, position) for position in range(n_typed)]
        self._dtypes = [original.dtype for original in originals]
        # None, NaN or pd.NA: an encoder that was fitted on one may not know the others.
        self._missing_markers = [next(iter(o[o.isna()]), np.nan) for o in originals]

        native = nw.from_native(X, eager_only=True, pass_through=True)
        is_other_library = isinstance(native, nw.DataFrame) and not isinstance(X, pd.DataFrame)
        self._backend = native.implementation if is_other_library else None
        self._backend_dtypes = list(native.schema.values()) if is_other_library else []
        # An Arrow dictionary has its order in its values, which a cast would put in another.
        self._ordered_dtypes = {
            position: plain_series(original).dtype
            for position, original in enumerate(originals)
            if original.dtype != object and order_of_type(plain_series(original))
        }
        self._arrow_schema = X.schema if self._backend and self._backend.is_pyarrow() else None

    def rebuild(self, values: np.ndarray, schema: Schema) -> Table:
        """Decode rows that are encoded in `schema` into a table of the same kind as `X`."""
        has_categories = any(column.has_categories for column in schema.columns)
        if self._is_float_array:
            if has_categories:
                values = np.column_stack(list(map(_decoded, schema.columns, values.T)))
            return values.astype(self._array_dtype)
        is_plain = not has_categories and all(dtype == np.float64 for dtype in self._dtypes)
        if is_plain and self._names is not None and self._backend is None:
            return pd.DataFrame(values, columns=self._names, copy=True)  # Quick, however wide.
        frame = pd.DataFrame(
            {
                position: self._series(column, position, values[:, position])
                for position, column in enumerate(schema.columns)
            }
        )
        if self._names is None:
            return frame.to_numpy(self._array_dtype)
        frame.columns = self._names
        return frame if self._backend is None else self._in_backend(frame, self._backend)

    def _in_backend(self, frame: pd.DataFrame, backend: Any) -> Table:
        """Convert a frame to the library of the user's table, such as polars or Arrow."""
        lists = {
            name: frame[name].astype(object).where(frame[name].notna(), None).tolist()
            for name in frame
        }
        casts = (nw.nth(index).cast(dtype) for index, dtype in enumerate(self._backend_dtypes))
        table = nw.from_dict(lists, backend=backend).select(casts).to_native()
        if self._arrow_schema is not None:
            for position in self._ordered_dtypes:
                field = self._arrow_schema.field(position)
                values = _as_dictionary(frame.iloc[:, position], field.type)
                table = table.set_column(position, field, values)
        return table

    def _series(self, column: Column, position: int, cells: np.ndarray) -> pd.Series:
        dtype = self._dtypes[position]
        if column.is_date:
            return _moments(cells, dtype)
        decoded = _decoded(column, cells, self._missing_markers[position])
        if isinstance(dtype, pd.CategoricalDtype):
            return _categorical(decoded, column, dtype)
        if position in self._ordered_dtypes:  # An Arrow dictionary inside a pandas frame.
            ordered = _categorical(decoded, column, self._ordered_dtypes[position])
            dictionary = _as_dictionary(ordered, dtype.pyarrow_dtype)
            return pd.Series(pd.arrays.ArrowExtensionArray(dictionary))
        series = pd.Series(decoded, dtype=decoded.dtype)
        is_whole_type = isinstance(dtype, np.dtype) and dtype.kind in "iub"
        would_lose = is_whole_type and np.any(cells != np.floor(np.nan_to_num(cells)))
        return series if would_lose else series.astype(dtype)  # It has fractions, or NaN.


def _decoded(column: Column, cells: np.ndarray, missing_marker: object = np.nan) -> np.ndarray:
    if not column.has_categories:
        return cells
    choices = np.array([*column.categories, missing_marker], object)
    return choices[np.nan_to_num(cells, nan=-1).astype(int)]


def _as_dictionary(ordered: pd.Series, arrow_type: Any) -> Any:
    return nw.dependencies.get_pyarrow().array(ordered).cast(arrow_type)


def _moments(days: np.ndarray, dtype: Any) -> pd.Series:
    """Convert days since 1970 to datetimes of `dtype`, as local times in its time zone."""
    moments = pd.Series(np.round(days * MILLISECONDS_PER_DAY).astype("datetime64[ms]"))
    in_zone = moments.dt.tz_localize(
        getattr(dtype, "tz", None), ambiguous=np.ones(len(days), bool), nonexistent="shift_forward"
    )
    return in_zone.astype(dtype)


def _categorical(decoded: np.ndarray, column: Column, dtype: pd.CategoricalDtype) -> pd.Series:
    """Make a categorical Series with the categories of `dtype`, then any others of `column`."""
    original = [*map(python_scalar, dtype.categories)]
    added = sorted(set(column.codes) - set(original), key=str)
    if added:
        dtype = pd.Categorical([], dtype=dtype).add_categories(added).dtype
    categories = pd.Index([*original, *added], dtype=object)
    codes = categories.get_indexer(pd.Index(decoded, dtype=object))
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
