"""A model's columns: encoding a table to match them, and warning of missing or odd values."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.series import as_printed, is_narrow, plain_series
from ruletree._base.tables import Table, as_table, column_at, column_names, is_sparse
from ruletree._base.wording import Label, join_words, one_line, plural
from ruletree.columns.column import (
    Column,
    ColumnKind,
    encode_categories,
    encode_dates,
    encode_numbers,
    encode_plain_cells,
)
from ruletree.columns.description import UNDESCRIBED, descriptions_as_read
from ruletree.columns.hashing import TrainingHash
from ruletree.columns.rows import Rows, is_unknown

LEVEL = 0.01
"""The significance level at which a column counts as missing more often than in training."""
MIN_RISE = 0.05
"""The smallest rise in missing rate to warn of, if training also had missing values there."""
_FEW_CELLS = 500
_MAX_UNKNOWN_KEPT = 1000  # The most distinct unknown values counted for one column.


@dataclass(frozen=True)
class MissingCounts:
    """Counts of missing values by column, used to warn when new data has more than training."""

    n_rows: int
    by_column: Mapping[int, int]
    """The missing count by column position, if not zero. Unknown categories are not counted."""
    n_empty_rows: int = 0
    """The number of rows with no known value in any of the counted columns."""

    @staticmethod
    def of(
        rows: Rows, positions: Collection[int], is_not_columns: Collection[int] = ()
    ) -> "MissingCounts":
        """Count the missing values in the columns at these positions."""
        if rows.is_sparse or rows.is_complete or not positions:
            return MissingCounts(len(rows), {})
        by_column = {}
        is_empty = np.ones(len(rows), bool)
        for position in sorted(positions):
            is_missing = np.isnan(rows.column(position))
            is_empty &= is_missing
            if position in is_not_columns:  # An unknown category passes "is not".
                is_empty &= ~is_unknown(rows.column(position))
            if count := int(np.count_nonzero(is_missing)) - len(rows.unknown.get(position, ())):
                by_column[position] = count
        return MissingCounts(len(rows), by_column, int(np.count_nonzero(is_empty)))

    def share(self, position: int) -> float:
        """Return the share of the rows that lack the column at this position."""
        return self.by_column.get(position, 0) / self.n_rows

    def risen_since(self, training: "MissingCounts", n_tests: int = 1) -> list[int]:
        """Return the positions of the columns missing significantly more often than in training."""
        risen = []
        for position, count in self.by_column.items():
            before = training.by_column.get(position, 0)
            if before and self.share(position) - training.share(position) < MIN_RISE:
                continue
            if chance_of_as_many(count, self.n_rows, before, training.n_rows) < LEVEL / n_tests:
                risen.append(position)
        return risen


def chance_of_as_many(count: int, n_rows: int, other_count: int, other_n_rows: int) -> float:
    """Return the p-value of the conditional binomial test that the first rate is higher.

    At equal rates, each event falls among the first `n_rows` with a chance of their share of rows.
    """
    from scipy.special import bdtrc  # Scoring complete rows never waits for this import.

    return float(bdtrc(count - 1, count + other_count, n_rows / (n_rows + other_n_rows)))


def rise_text(column: str, share: float, training_share: float, which_rows: str) -> str:
    """Return the warning that a column is missing more than in training. `column` is quoted."""
    before = f"{training_share:.1%} of the training rows" if training_share else "no training row"
    return (
        f"Column {column} is missing in {share:.1%} of the {which_rows}, and was in {before}. "
        "Check where these rows come from."
    )


def empty_rows_text(count: int) -> str:
    """Return the warning that `count` rows have no value that the model can use."""
    return (
        f"Every column that the model uses is missing or unknown in {plural(count, 'row')}, so "
        "nothing about such a row went into its prediction."
    )


@dataclass(frozen=True)
class Schema:
    """A model's columns, in order. Encodes a user's table as `Rows`, and decodes single rows."""

    columns: tuple[Column, ...]
    named: bool
    """Whether the names are the user's. If not, they are x0, x1, … and match by position."""
    missing_in_training: MissingCounts | None = field(default=None, compare=False)
    """The missing-value counts in training. None if they are unknown, as after an import."""
    allows_infinity: bool = False
    """Whether infinite values are accepted, as for another library's model or its surrogate."""
    widens_float32: bool = field(default=True, compare=False)
    """Whether a float32 0.4 is 0.4000000059604645, and not the 0.4 that it prints as."""
    training_hashes: tuple[TrainingHash, ...] = field(default=(), compare=False)
    """Hashes of the tables that the model's training or counted rows came from."""

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def n_unordered(self) -> np.ndarray:
        """Each column's number of unordered categories, or 0 if it is split by thresholds."""
        return np.array([len(own.categories) if own.is_categorical else 0 for own in self.columns])

    @cached_property
    def kinds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three arrays: which columns are categorical, which ordered, and their category counts."""
        return (
            np.array([column.is_categorical for column in self.columns], bool),
            np.array([column.is_ordered for column in self.columns], bool),
            np.array([len(column.categories) for column in self.columns], int),
        )

    @cached_property
    def _non_numeric_positions(self) -> set[int]:
        return {at for at, own in enumerate(self.columns) if own.kind is not ColumnKind.NUMBER}

    @cached_property
    def _coded_positions(self) -> set[int]:
        return {at for at, column in enumerate(self.columns) if column.missing_numbers}

    @cached_property
    def positions_with_range(self) -> set[int]:
        """The positions of the numbers and dates that have a valid range."""
        return {at for at, column in enumerate(self.columns) if column.has_range}

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.positions[name]]

    def renamed(self, name_of: Callable[[str], str]) -> "Schema":
        columns = tuple(replace(column, name=name_of(column.name)) for column in self.columns)
        return replace(self, columns=columns)

    def encode(
        self,
        X: Table,
        needed: Collection[int] | None = None,
        *,
        warns: bool = True,
        keeps_time: bool = False,
        is_not_columns: Collection[int] = (),
    ) -> Rows:
        """Encode a table as `Rows`. Columns outside `needed` may be absent and are not read.

        With `warns`, unknown categories give a warning. `is_not_columns` are the columns that the
        model tests with "is not", which changes that warning's wording. With `keeps_time`, a date
        keeps its time as a fraction of a day.
        """
        table = as_table(X)
        wanted = range(len(self.columns)) if needed is None else sorted(needed)
        sources = self._locate(table, wanted)
        if described := descriptions_as_read(X):
            knows_training = self.missing_in_training is not None
            for column in (self.columns[index] for index in wanted):
                read = described.get(column.name, UNDESCRIBED)
                column.check_reading(read, knows_training=knows_training)
        all_numeric = self._non_numeric_positions.isdisjoint(wanted)
        if is_sparse(table):
            if not all_numeric:
                raise RuletreeError("A sparse matrix cannot hold categories or dates.")
            return self._encode_sparse(table)
        is_as_given = all_numeric and self._coded_positions.isdisjoint(wanted)
        if is_as_given and wanted and isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            values = self._as_float64(table)
            if (is_complete := bool(np.isfinite(values).all())) or not np.isinf(values).any():
                return Rows(values, is_complete=is_complete)
        rows = self._encode_by_column(table, sources, warns, keeps_time)
        for index, by_row in rows.unknown.items() if warns else ():
            self.columns[index].warn_of_unknown(Counter(by_row.values()), index in is_not_columns)
        return rows

    def _as_float64(self, values: np.ndarray) -> np.ndarray:
        if is_narrow(values.dtype) and not self.widens_float32:
            return as_printed(values)
        return values.astype(np.float64, copy=False)

    def _encode_sparse(self, table: Table) -> Rows:
        values = table.copy()
        values.data = self._as_float64(values.data)
        values.sum_duplicates()
        values.eliminate_zeros()
        if not np.isfinite(values.data).all():
            raise RuletreeError(
                "A sparse matrix cannot hold NaN or inf. Missing values need a dense table."
            )
        return Rows(values)

    def _encode_by_column(
        self, table: Table, sources: Mapping[int, int], warns: bool, keeps_time: bool
    ) -> Rows:
        values = np.zeros((table.shape[0], len(self.columns)), order="F")
        unknown = {}
        # For a few rows, converting the whole frame is faster than taking out each column.
        is_short = isinstance(table, pd.DataFrame) and len(table) * table.shape[1] <= _FEW_CELLS
        is_plain = is_short and sources and not any(map(is_narrow, table.dtypes.to_numpy()))
        cells = table.to_numpy(object).T.tolist() if is_plain else None
        for index, source in sources.items():
            column = self.columns[index]
            if cells is not None and (plain := encode_plain_cells(column, cells[source])):
                values[:, index] = plain
                continue
            series = plain_series(column_at(table, source), widens_float32=self.widens_float32)
            if column.is_dropped:
                values[:, index] = np.nan
            elif column.is_date:
                days = encode_dates(column, series)
                values[:, index] = days if keeps_time else np.floor(days)
            elif column.has_categories:
                values[:, index], unknown[index] = encode_categories(column, series, warns)
            else:
                values[:, index] = encode_numbers(column, series, self.allows_infinity)
        for index in self._coded_positions.intersection(sources):
            own = values[:, index]
            own[np.isin(own, self.columns[index].missing_numbers)] = np.nan
        return Rows(values, unknown, is_complete=is_short and not np.isnan(values).any())

    def missing_ranges(self, column: Column) -> dict[float, tuple[float, float]]:
        """Map each missing code, such as -999, to the (low, high) range of numbers read as it."""
        return {code: (code, code) for code in column.missing_numbers}

    def reading_notes(self, used: Collection[int]) -> list[str]:
        """Return notes for a proof on the `used` columns, like "-999 in age is a missing value"."""
        return [
            f"{join_words(map(column.value_text, column.missing_numbers), 'or')} in "
            f"{one_line(column.name)} is a missing value"
            for column in (self.columns[position] for position in sorted(used))
            if column.missing_numbers
        ]

    def _matches_by_name(self, names: list[str]) -> bool:
        """Tell whether a table with these column names is matched by name, not by position."""
        if self.named:
            return True
        if self.columns[0].name == "x0" and len(names) == len(self.columns):
            return self.positions.keys() == set(names)  # A user's x1, x2, … are not our x1, x2, ….
        return not self.positions.keys().isdisjoint(names)

    def _locate(self, table: Table, wanted: Collection[int]) -> dict[int, int]:
        """Map the position of each wanted column to its position in the table."""
        names = column_names(table)
        if not wanted:
            return {}
        if names is not None and self._matches_by_name(names):
            found = {name: position for position, name in enumerate(names)}
            for index in wanted:
                if self.columns[index].name not in found:
                    error = unknown_name_error("column", self.columns[index].name, names)
                    raise RuletreeError(f"The model needs a column that the table lacks. {error}")
            return {index: found[self.columns[index].name] for index in wanted}
        if table.shape[1] != len(self.columns):
            raise RuletreeError(
                f"X has {table.shape[1]} columns, but the model expects {len(self.columns)}."
            )
        return {index: index for index in wanted}

    def decode(self, rows: Rows, row: int, columns: Collection[int]) -> dict[str, Label | None]:
        """Return one row's values as the user gave them, with None for a missing one."""
        values = rows.row(row)
        decoded = {}
        for index in sorted(columns):
            column = self.columns[index]
            unknown = rows.unknown.get(index, {})
            decoded[column.name] = unknown[row] if row in unknown else column.decode(values[index])
        return decoded

    def decode_column(self, rows: Rows, chosen: np.ndarray, index: int) -> np.ndarray:
        """Return what `decode` gives for one column of some rows, in an array of objects."""
        values = rows.column(index)[chosen] + 0.0  # Or a -0 could stand for every 0.
        places, distinct = pd.factorize(values, use_na_sentinel=False)
        decoded = np.array([*map(self.columns[index].decode, distinct.tolist())], object)[places]
        unknown = rows.unknown.get(index, {})
        for at in np.flatnonzero(np.isin(chosen, list(unknown))):
            decoded[at] = unknown[chosen[at]]
        return decoded

    def row_warnings(
        self, rows: Rows, row: int, used: Collection[int], is_not_columns: Collection[int] = ()
    ) -> list[str]:
        """Return warnings about one row's unknown categories, invalid values or lack of values."""
        warnings = []
        unknown = {index: by_row[row] for index, by_row in rows.unknown.items() if row in by_row}
        for index, value in unknown.items():
            column = self.columns[index]
            effect = 'passes "is not" and otherwise counts' if index in is_not_columns else "counts"
            warnings.append(
                f"Column {column.name!r} has the unknown value {column.describe_unknown(value)}, "
                f"which {effect} as missing."
            )
        for index in sorted(self.positions_with_range.intersection(used)):
            warnings += filter(None, [self.columns[index].invalid_warning(rows.row(row)[[index]])])
        uses_unknown = not unknown.keys().isdisjoint(is_not_columns)
        if used and not uses_unknown and np.isnan(rows.row(row)[list(used)]).all():
            warnings.append("This row lacks every column that the model uses.")
        return warnings


class ValueWarnings:
    """A tally of the unknown, missing and invalid values in the columns that a model uses.

    Rows are added in one go or block by block, and each warning is given once for all of them.
    """

    def __init__(
        self, schema: Schema, used: Collection[int], is_not_columns: Collection[int]
    ) -> None:
        self._schema, self._used, self._is_not_columns = schema, used, is_not_columns
        self._n_rows = self._n_empty_rows = 0
        self._missing: Counter[int] = Counter()
        self._unknown: dict[int, Counter[Label]] = {}
        self._invalid: dict[int, tuple[str, int]] = {}  # The first example, and the count.

    def add(self, rows: Rows, lines: np.ndarray | None = None) -> None:
        """Add rows to the tally. `lines` has their line numbers, if they come from a file."""
        missing = MissingCounts.of(rows, self._used, self._is_not_columns)
        self._n_rows += len(rows)
        self._n_empty_rows += missing.n_empty_rows
        self._missing.update(missing.by_column)
        for position, by_row in rows.unknown.items():
            if by_row:
                counts = self._unknown.get(position, Counter()) + Counter(by_row.values())
                self._unknown[position] = Counter(dict(counts.most_common(_MAX_UNKNOWN_KEPT)))
        for position in self._schema.positions_with_range.intersection(self._used):
            column, values = self._schema.columns[position], rows.column(position)
            if len(found := np.flatnonzero(column.description.is_invalid(values))):
                where = "" if lines is None else f" on line {lines[found[0]]}"
                example = column.value_text(values[found[0]]) + where
                example, n_before = self._invalid.get(position, (example, 0))
                self._invalid[position] = example, n_before + len(found)

    def warn(self, *, of_unknown: bool = True) -> None:
        """Issue the warnings. Missing values are reported only if more common than in training."""
        columns, training = self._schema.columns, self._schema.missing_in_training
        for position, counts in sorted(self._unknown.items()) if of_unknown else ():
            columns[position].warn_of_unknown(counts, position in self._is_not_columns)
        if self._missing and training is not None:
            missing = MissingCounts(self._n_rows, self._missing)
            for position in missing.risen_since(training):
                name = repr(columns[position].name)
                warn(rise_text(name, missing.share(position), training.share(position), "rows"))
        if self._n_empty_rows:
            warn(empty_rows_text(self._n_empty_rows))
        for position, (example, n_rows) in sorted(self._invalid.items()):
            column = columns[position]
            warn(
                column.description.invalid_text(
                    column.name, example, n_rows, is_date=column.is_date
                )
            )
