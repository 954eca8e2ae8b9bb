"""A table as numbers: float64 values, category codes, and NaN for a missing value."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.compiled import inlined
from ruletree._base.tables import is_sparse
from ruletree._base.wording import Label

_UNKNOWN_BITS = np.uint64(0x7FFC_0000_0000_0000)

UNKNOWN = _UNKNOWN_BITS.view(np.float64)
"""The code for a category not seen in training: a NaN with one more bit set than `np.nan`.

`np.isnan` treats it as missing; only "is not" conditions tell the two apart. The bit survives
copying, slicing and mixing rows, but not conversion to text or `np.unique`.
"""


def is_unknown(values: np.ndarray) -> np.ndarray:
    """Return a mask of the encoded values that are categories not seen in training."""
    return np.asarray(values, np.float64).view(np.uint64) == _UNKNOWN_BITS


@inlined
def is_unknown_value(value: float) -> bool:
    """Tell, in compiled code, whether one encoded value is an unknown category."""
    return np.float64(value).view(np.uint64) == _UNKNOWN_BITS


class Cells(NamedTuple):
    """A row-major, column-major or CSR matrix in one type, so that each kernel compiles once.

    A dense matrix has its value at `data[row * row_step + column * column_step]`. A sparse one
    has CSR's `indptr` in `row_starts` and its `indices` in `columns`, which are otherwise empty.
    """

    data: np.ndarray
    row_step: int
    column_step: int
    row_starts: np.ndarray
    columns: np.ndarray


@inlined
def cell(cells: Cells, row: int, column: int) -> float:
    """Return one value. In a sparse row it is found by binary search among the stored columns."""
    if len(cells.row_starts) == 0:
        return cells.data[row * cells.row_step + column * cells.column_step]
    low = cells.row_starts[row]
    high = end = cells.row_starts[row + 1]
    while low < high:
        middle = (low + high) // 2
        if cells.columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return cells.data[low] if low < end and cells.columns[low] == column else 0.0


@dataclass(frozen=True, eq=False)
class Rows:
    """A table encoded as floats by `Schema.encode`, with category codes and NaN for missing."""

    values: Any
    """A float64 array of rows by schema columns, or a CSR array in canonical form."""
    unknown: Mapping[int, Mapping[int, Label]] = field(default_factory=dict)
    """The original values of the categories encoded as `UNKNOWN`, by column and then by row."""
    is_complete: bool = False
    """Whether it is already known that no value is missing."""
    labels: Any = None
    """The index of the frame that the rows came from, where an explanation needs it."""

    def __len__(self) -> int:
        return self.values.shape[0]

    def copy(self, labels: Any = None) -> "Rows":
        """Return a copy that is safe to keep, since `values` may be the caller's own array."""
        return Rows(self.values.copy(), self.unknown, labels=labels)

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.values)

    @cached_property
    def by_column(self) -> Any:
        """The values in a form whose columns are quick to read: CSC if they are sparse."""
        return self.values.tocsc() if self.is_sparse else self.values

    def column(self, index: int) -> np.ndarray:
        """Return one column as a dense array."""
        if not self.is_sparse:
            return self.values[:, index]
        matrix = self.by_column
        stored = slice(matrix.indptr[index], matrix.indptr[index + 1])
        column = np.zeros(len(self))
        column[matrix.indices[stored]] = matrix.data[stored]
        return column

    def row(self, index: int) -> np.ndarray:
        """Return one row as a dense array."""
        return self.values[[index]].toarray()[0] if self.is_sparse else self.values[index]

    @cached_property
    def cells(self) -> Cells:
        """The values as a flat `Cells` tuple, for numba kernels."""
        values = self.values
        if self.is_sparse:
            row_starts = values.indptr.astype(np.int64)
            return Cells(_read_only(values.data), 0, 0, row_starts, values.indices.astype(np.int64))
        n_rows, n_columns = values.shape
        empty = np.empty(0, np.int64)
        if values.flags.f_contiguous:
            return Cells(_read_only(values.ravel("F")), 1, n_rows, empty, empty)
        return Cells(_read_only(values.ravel("C")), n_columns, 1, empty, empty)


def _read_only(data: np.ndarray) -> np.ndarray:
    """Return a read-only view, since numba would compile again for a writable array."""
    view = np.asarray(data).view()
    view.flags.writeable = False
    return view


def positions_by_code(codes: np.ndarray, n_codes: int) -> list[np.ndarray]:
    """Return, for each code from 0, the positions of the rows that have it."""
    ends = np.bincount(codes, minlength=n_codes).cumsum()
    narrow = codes.astype(np.min_scalar_type(n_codes))  # NumPy sorts small integers by radix.
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])
