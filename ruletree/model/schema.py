"""The columns that a model was fitted on, and how a user's table is matched to them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ruletree.model.errors import RuletreeError, close_matches, unknown_name, warn
from ruletree.model.rows import Rows
from ruletree.model.tables import Table, as_table, column_at, column_names, plain
from ruletree.model.wording import Label, day, plural

MILLISECONDS_PER_DAY = 86_400_000


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[Label, ...] | None = None
    """The known categories in the order of their codes, or None for a numeric column."""
    is_date: bool = False
    """Whether its numbers are whole days since the start of 1970."""
    gap_texts: tuple[str, ...] = ()
    """What the user said stands for a gap in the training file, and so does in later files."""

    @cached_property
    def codes(self) -> Mapping[Label, int]:
        return {category: code for code, category in enumerate(self.categories or ())}

    def decode(self, value: float) -> Label | None:
        if np.isnan(value):
            return None
        if self.is_date:
            return day(value)
        return float(value) if self.categories is None else self.categories[int(value)]

    def describe_unknown(self, value: Label) -> str:
        near = close_matches(value, self.categories or ())
        return f"{value!r} (did you mean {near[0]!r}?)" if near else repr(value)

    def warn_of_unknown(self, counts: Counter[Label]) -> None:
        if not counts:
            return
        listed = ", ".join(
            f"{self.describe_unknown(value)} in {plural(count, 'row')}"
            for value, count in counts.most_common(3)
        )
        more = ", and others" if len(counts) > 3 else ""
        warn(f"Column {self.name!r} has unknown values, which count as missing: {listed}{more}.")


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool
    """Whether the names are the user's. If not, they are x0, x1, … and match by position."""

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def _not_numeric(self) -> set[int]:
        return {i for i, c in enumerate(self.columns) if c.categories is not None or c.is_date}

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.positions[name]]

    def encode(
        self,
        X: Table,
        needed: Collection[int] | None = None,
        *,
        warns: bool = True,
        keeps_time: bool = False,
    ) -> Rows:
        """Match a table to the columns. Those outside `needed` may be absent and are not read.

        With `keeps_time`, a date's time of day is kept as a fraction.
        """
        table = as_table(X)
        wanted = range(len(self.columns)) if needed is None else sorted(needed)
        sources = self._sources(table, wanted)
        all_numeric = self._not_numeric.isdisjoint(wanted)
        if sparse.issparse(table):
            if not all_numeric:
                raise RuletreeError("A sparse matrix cannot hold categories or dates.")
            return Rows(_sparse_numbers(table))
        if all_numeric and isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            values = table.astype(np.float64, copy=False)
            if wanted and not np.isinf(values).any():
                return Rows(values)

        values = np.zeros((table.shape[0], len(self.columns)), order="F")
        unknown = {}
        for index, source in sources.items():
            column, series = self.columns[index], column_at(table, source)
            if column.is_date:
                days = _days(column, series)
                values[:, index] = days if keeps_time else np.floor(days)
            elif column.categories is None:
                values[:, index] = _numbers(column, series)
            else:
                values[:, index], unknown[index] = _codes(column, series)
                if warns:
                    column.warn_of_unknown(Counter(unknown[index].values()))
        return Rows(values, unknown)

    def _matches_by_name(self, names: list[str]) -> bool:
        if self.named:
            return True
        if self.columns[0].name == "x0" and len(names) == len(self.columns):
            return self.positions.keys() == set(names)  # A user's x1, x2, … are not our x1, x2, ….
        return not self.positions.keys().isdisjoint(names)

    def _sources(self, table: Table, wanted: Collection[int]) -> dict[int, int]:
        """Where in the table each wanted column is."""
        names = column_names(table)
        if not wanted:
            return {}
        if names is not None and self._matches_by_name(names):
            found = {name: position for position, name in enumerate(names)}
            for index in wanted:
                if self.columns[index].name not in found:
                    error = unknown_name("column", self.columns[index].name, names)
                    raise RuletreeError(f"The model needs a column that the table lacks. {error}")
            return {index: found[self.columns[index].name] for index in wanted}
        if table.shape[1] != len(self.columns):
            raise RuletreeError(
                f"X has {table.shape[1]} columns, but the model expects {len(self.columns)}."
            )
        return {index: index for index in wanted}

    def decode(self, rows: Rows, row: int, columns: Collection[int]) -> dict[str, Label | None]:
        """One row's values as the user gave them, with None for a gap."""
        values = rows.row(row)
        return {
            self.columns[index].name: rows.unknown.get(index, {}).get(
                row, self.columns[index].decode(values[index])
            )
            for index in sorted(columns)
        }


def _sparse_numbers(table: sparse.csr_array) -> sparse.csr_array:
    values = table.astype(np.float64)
    values.sum_duplicates()
    values.eliminate_zeros()
    if not np.isfinite(values.data).all():
        raise RuletreeError("A sparse matrix cannot hold NaN or inf. Gaps need a dense table.")
    return values


def _numbers(column: Column, series: pd.Series) -> np.ndarray:
    if series.dtype.kind in "mMc":
        raise RuletreeError(f"Column {column.name!r} must hold numbers, not {series.dtype}.")
    if series.dtype.kind not in "biuf":
        series = series.astype(object).where(series.notna(), np.nan)
    try:
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise RuletreeError(f"Column {column.name!r} must hold numbers: {error}.") from None
    if np.isinf(numbers).any():
        raise RuletreeError(
            f"Column {column.name!r} holds inf, first at position {np.isinf(numbers).argmax()}. "
            "Replace it with a number or a gap."
        )
    return numbers


def _days(column: Column, series: pd.Series) -> np.ndarray:
    if series.dtype.kind in "biuf" and series.notna().any():
        raise RuletreeError(f"Column {column.name!r} must hold dates, not numbers.")
    try:
        moments = pd.to_datetime(series, format="ISO8601").dt.tz_localize(None)
    except (TypeError, ValueError):
        raise RuletreeError(
            f"Column {column.name!r} must hold dates, such as 2024-01-31."
        ) from None
    milliseconds = moments.to_numpy().astype("datetime64[ms]").astype(float)
    return np.where(moments.isna(), np.nan, milliseconds / MILLISECONDS_PER_DAY)


def _codes(column: Column, series: pd.Series) -> tuple[np.ndarray, dict[int, Label]]:
    """The category codes, and by row the values that have none."""
    which, found = pd.factorize(series)
    distinct = [plain(value) for value in found.tolist()]
    # A gap is -1 in `which`, so it picks the last entry.
    codes = np.array([*(column.codes.get(value, np.nan) for value in distinct), np.nan])[which]
    unknown = {int(r): distinct[which[r]] for r in np.flatnonzero(np.isnan(codes) & (which >= 0))}
    return codes, unknown
