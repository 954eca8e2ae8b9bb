"""The columns that a model was fitted on, and how a user's table is matched to them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import (
    RuletreeError,
    close_matches,
    unknown_name_error,
    warn,
)
from ruletree._base.float32 import is_narrow
from ruletree._base.pickling import PickledByFields
from ruletree._base.series import plain_series
from ruletree._base.tables import Table, as_table, column_at, column_names, is_sparse
from ruletree._base.wording import BOOLEAN_WORDS, Label, date_text, exact_text, join_words, plural
from ruletree.columns.corrections import refuse_misread
from ruletree.columns.description import UNDESCRIBED, Description, code_key
from ruletree.columns.encoding import (
    as_float64,
    encode_categories,
    encode_dates,
    encode_numbers,
    encode_plain_cells,
    encode_sparse,
)
from ruletree.columns.faults import KnownFault
from ruletree.columns.missing_counts import MissingCounts, empty_rows_text, rise_text
from ruletree.columns.rows import Rows
from ruletree.columns.training_hash import TrainingHash

MILLISECONDS_PER_DAY = 86_400_000
_FEW_CELLS = 500


class ColumnKind(Enum):
    """What a column holds. Whatever that is, it is encoded as floats, with NaN where missing."""

    NUMBER = "number"
    DATE = "date"
    """Encoded as whole days since the start of 1970."""
    CATEGORY = "category"
    """Encoded as a position in the column's categories."""
    ORDERED = "ordered category"
    """Encoded as a category is. The codes are ranks, and are cut and measured as numbers are."""


@dataclass(frozen=True)
class Column(PickledByFields):
    """One column of the table that a model was fitted on."""

    name: str
    kind: ColumnKind = ColumnKind.NUMBER
    categories: tuple[Label, ...] = ()
    """The known categories in the order of their codes. Empty for numbers and dates."""
    missing_texts: tuple[str, ...] = ()
    """What the user said stands for a missing value in the training file, and so in later ones."""
    is_dropped: bool = False
    """Whether it may hold anything, and is never read: an imported pipeline leaves it out, or the
    model does not use it and was saved without its categories."""
    description: Description = field(default=UNDESCRIBED, compare=False)
    is_from_first_release: bool = field(default=False, compare=False)
    """Whether that release learnt it, and so from cells that may be read otherwise today."""
    is_zero_or_one: bool = field(default=False, compare=False)
    """Whether its training rows held just these two numbers, which a diagram calls no and yes."""
    is_declared_input: bool = field(default=False, compare=False)
    """Whether a learner must consider it, although it looks like an id. That is not saved."""
    is_from_earlier_release: bool = field(default=False, compare=False)
    """Whether it was first saved in format 1 or 2, so that files are read for it as they were."""
    reads_literally: bool = field(default=False, compare=False)
    """Whether files are read for it with `ReadOptions.literal`, and frames without its codes."""
    refuses_special_cells: bool = field(default=False, compare=False)
    """Whether it refuses cells, such as merged ones, that were read otherwise in training."""

    def __post_init__(self) -> None:
        first = self.is_from_first_release or self.refuses_special_cells
        earlier = self.is_from_earlier_release or self.reads_literally
        vars(self).update(is_from_first_release=first, refuses_special_cells=first)
        vars(self).update(is_from_earlier_release=earlier, reads_literally=earlier)

    def __setstate__(self, state: Mapping[str, object]) -> None:
        super().__setstate__(state)
        self.__post_init__()

    @property
    def is_categorical(self) -> bool:
        """Whether it holds categories without an order, which are tested as sets and not cut."""
        return self.kind is ColumnKind.CATEGORY

    @property
    def is_ordered(self) -> bool:
        return self.kind is ColumnKind.ORDERED

    @property
    def has_categories(self) -> bool:
        """Whether its encoded values are the codes of categories, with or without an order."""
        return self.is_categorical or self.is_ordered

    @property
    def n_unordered(self) -> int:
        """The categories that a split chooses among. 0 for a column that is cut."""
        return len(self.categories) if self.is_categorical else 0

    @property
    def is_date(self) -> bool:
        return self.kind is ColumnKind.DATE

    @cached_property
    def codes(self) -> Mapping[Label, int]:
        """The code of each category."""
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def _codes_by_spelling(self) -> Mapping[tuple[bool, str], int]:
        """By whether a category is text, and by how a file would write it."""
        return {
            (isinstance(category, str), _spelling(category)): code
            for code, category in reversed(list(enumerate(self.categories)))
        }

    @cached_property
    def _missing_codes(self) -> tuple[str, ...]:
        """None for an earlier release's column, whose codes only the reader of files knew."""
        if self.is_from_earlier_release:
            return ()
        return tuple(map(code_key, (*self.description.missing_codes, *self.missing_texts)))

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The encoded numbers or dates, such as -999, that the user said stand for missing ones."""
        if self.has_categories or not self._missing_codes:
            return ()
        codes = pd.Series(self._missing_codes)
        if self.is_date:
            dates = pd.to_datetime(codes, format="%Y-%m-%d", errors="coerce")
            numbers = (dates.dropna().to_numpy("datetime64[D]")).astype(float)
        else:
            numbers = pd.to_numeric(codes.str.replace(",", "."), errors="coerce").to_numpy(float)
        return tuple(np.unique(numbers[np.isfinite(numbers)]).tolist())

    @cached_property
    def recoded(self) -> Mapping[str, Label | None]:
        """By `code_key`, the values that stand for one of its categories, or for a missing one.

        They are the codes of a column that was read by its labels, and its missing codes.
        """
        if self.is_from_earlier_release or not self.has_categories:
            return {}
        labels = self.description.value_labels
        meanings: dict[str, Label | None] = {code: own for code, own in labels if own in self.codes}
        meanings |= dict.fromkeys(self._missing_codes)
        taken = set(map(code_key, self.categories)) if meanings else ()
        return {code: meaning for code, meaning in meanings.items() if code not in taken}

    def without_values(self) -> "Column":
        """The column with none of its categories or their labels, which may be people's names."""
        description = self.description.replaced(value_labels=())
        is_dropped = self.is_dropped or self.has_categories
        return replace(self, categories=(), is_dropped=is_dropped, description=description)

    def code_in_other_type(self, value: object) -> int | None:
        """The code of the text "True" for True, of "7" for 7, and the other way round."""
        if not isinstance(value, Label):
            return None
        if isinstance(value, bool) and str(value) in self.codes:
            return self.codes[str(value)]
        return self._codes_by_spelling.get((not isinstance(value, str), _spelling(value)))

    def decode(self, value: float) -> Label | None:
        """An encoded value as a number, a date's text or a category, or None if it is missing."""
        if np.isnan(value):
            return None
        if self.is_date:
            return date_text(value)
        return self.categories[int(value)] if self.has_categories else float(value)

    def describe_unknown(self, value: Label) -> str:
        """An unknown category for a message, with the known one that it resembles."""
        near = close_matches(value, self.categories)
        return f"{value!r} (did you mean {near[0]!r}?)" if near else repr(value)

    def warn_of_unknown(self, counts: Counter[Label], has_is_not: bool = False) -> None:
        """Warn of unknown categories, given the number of rows that have each."""
        if not counts:
            return
        listed = ", ".join(
            f"{self.describe_unknown(value)} in {plural(count, 'row')}"
            for value, count in counts.most_common(3)
        )
        more = ", and others" if len(counts) > 3 else ""
        effect = 'pass "is not" and otherwise count' if has_is_not else "count"
        warn(f"Column {self.name!r} has unknown values, which {effect} as missing: {listed}{more}.")

    def value_text(self, value: float) -> str:
        """An encoded number or date."""
        return date_text(value) if self.is_date else exact_text(value)

    def invalid_warning(self, values: np.ndarray) -> str | None:
        """If any of these encoded values lies outside the valid range."""
        if not self.description.has_range or self.has_categories:
            return None
        (rows,) = np.nonzero(self.description.is_invalid(values))
        if not len(rows):
            return None
        example = self.value_text(values[rows[0]])
        return self.description.invalid_text(self.name, example, len(rows), is_date=self.is_date)

    @classmethod
    def _upgraded(cls, state: Mapping[str, Any]) -> Mapping[str, object]:
        if "kind" in state:
            return {"is_from_earlier_release": True, **state}
        return {
            "name": state["name"],
            "kind": kind_of(state["categories"], state["is_date"]),
            "categories": state["categories"] or (),
            "missing_texts": state["gap_texts"],
            "is_from_first_release": True,
            "is_from_earlier_release": True,
        }


def _spelling(value: Label) -> str:
    text = exact_text(value) if isinstance(value, float) else str(value)
    return text.lower() if text.lower() in BOOLEAN_WORDS else text


def new_category(column: Column) -> Label:
    """One that the column lacks, to stand for all unknown ones."""
    numbers = [category for category in column.categories if isinstance(category, int | float)]
    is_boolean = any(isinstance(number, bool) for number in numbers)
    if numbers and len(numbers) == len(column.categories) and not is_boolean:
        return max(numbers) + 1
    text = "something else"
    while text in column.codes:
        text += "'"
    return text


def boolean_text_faults(columns: Collection[Column]) -> list[KnownFault]:
    """The first release read a file's Booleans as text, which no Boolean in a table matched."""
    names = [
        column.name
        for column in columns
        if any(isinstance(value, str) and value.lower() in BOOLEAN_WORDS for value in column.codes)
    ]
    if not names:
        return []
    warning = (
        f"This model has true and false as text in {join_words(map(repr, names), 'and')}. Commands "
        "read files for it as before. A table's Booleans, which counted as missing, now match that "
        "text."
    )
    return [KnownFault("Booleans read as text", warning, changes_predictions=True)]


def kind_of(categories: tuple[Label, ...] | None, is_date: bool) -> ColumnKind:
    """From how model files, and the first release's pickles, describe a column."""
    if categories is not None:
        return ColumnKind.CATEGORY
    return ColumnKind.DATE if is_date else ColumnKind.NUMBER


@dataclass(frozen=True)
class Schema(PickledByFields):
    """A model's columns, in order. It turns a user's table into `Rows`, and a row back."""

    columns: tuple[Column, ...]
    named: bool
    """Whether the names are the user's. If not, they are x0, x1, … and match by position."""
    missing_in_training: MissingCounts | None = field(default=None, compare=False)
    """None if the model was imported, or fitted by the first release."""
    allows_infinity: bool = False
    """Whether a number may be infinite, as for a foreign model and the rules that imitate it."""
    widens_float32: bool = field(default=True, compare=False)
    """Whether a float32 0.4 is 0.4000000059604645, as for imported models and those of formats 1
    and 2. Otherwise it is the 0.4 that it prints as."""
    training_hashes: tuple[TrainingHash, ...] = field(default=(), compare=False)
    """Of each table that the model was fitted or counted on, or that those rows were drawn from."""

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def n_unordered(self) -> np.ndarray:
        """That of each column."""
        return np.array([column.n_unordered for column in self.columns])

    @cached_property
    def kinds(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column, whether it is categorical, whether ordered, and its categories."""
        return (
            np.array([column.is_categorical for column in self.columns], bool),
            np.array([column.is_ordered for column in self.columns], bool),
            np.array([len(column.categories) for column in self.columns], int),
        )

    @cached_property
    def _non_numeric_positions(self) -> set[int]:
        return {
            position
            for position, column in enumerate(self.columns)
            if column.kind is not ColumnKind.NUMBER
        }

    @cached_property
    def _coded_positions(self) -> set[int]:
        return {at for at, column in enumerate(self.columns) if column.missing_numbers}

    @cached_property
    def _positions_with_range(self) -> set[int]:
        return {at for at, column in enumerate(self.columns) if column.description.has_range}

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
        """Match a table to the columns. Those outside `needed` may be absent and are not read.

        With `warns`, unknown categories give a warning, which is worded for a model that has
        "is not" on the `is_not_columns`. With `keeps_time`, a date's time of day is kept as a
        fraction.
        """
        table = as_table(X)
        wanted = range(len(self.columns)) if needed is None else sorted(needed)
        sources = self._locate(table, wanted)
        if attrs := getattr(X, "attrs", None):
            read = [self.columns[index] for index in wanted]
            refuse_misread(read, attrs, is_foreign=self.widens_float32)
        all_numeric = self._non_numeric_positions.isdisjoint(wanted)
        if is_sparse(table):
            if not all_numeric:
                raise RuletreeError("A sparse matrix cannot hold categories or dates.")
            return Rows(encode_sparse(table, self.widens_float32))
        is_as_given = all_numeric and self._coded_positions.isdisjoint(wanted)
        if is_as_given and isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            values = as_float64(table, self.widens_float32)
            if wanted and np.isfinite(values).all():
                return Rows(values, is_complete=True)
            if wanted and not np.isinf(values).any():
                return Rows(values)

        values = np.zeros((table.shape[0], len(self.columns)), order="F")
        unknown = {}
        # Taking a column out of a frame costs more than a few rows' cells do.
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
                if warns:
                    counts = Counter(unknown[index].values())
                    column.warn_of_unknown(counts, index in is_not_columns)
            else:
                values[:, index] = encode_numbers(column, series, self.allows_infinity)
        for index in self._coded_positions.intersection(sources):
            own = values[:, index]
            own[np.isin(own, self.columns[index].missing_numbers)] = np.nan
        return Rows(values, unknown, is_complete=is_short and not np.isnan(values).any())

    def warn_of_invalid(self, rows: Rows, used: Collection[int]) -> None:
        """Warn of values outside a valid range, in these columns."""
        for index in sorted(self._positions_with_range.intersection(used)):
            if warning := self.columns[index].invalid_warning(rows.column(index)):
                warn(warning)

    def warn_of_missing(self, counts: MissingCounts) -> None:
        """Warn of columns that are missing far more often than in training, and of empty rows."""
        training = self.missing_in_training
        if training is not None:
            for position in counts.risen_since(training):
                name = repr(self.columns[position].name)
                warn(rise_text(name, counts.share(position), training.share(position), "rows"))
        if counts.n_empty_rows:
            warn(empty_rows_text(counts.n_empty_rows))

    def _matches_by_name(self, names: list[str]) -> bool:
        """Whether a table with these names is matched by them, and not by position."""
        if self.named:
            return True
        if self.columns[0].name == "x0" and len(names) == len(self.columns):
            return self.positions.keys() == set(names)  # A user's x1, x2, … are not our x1, x2, ….
        return not self.positions.keys().isdisjoint(names)

    def _locate(self, table: Table, wanted: Collection[int]) -> dict[int, int]:
        """Where in the table each wanted column is."""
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
        """One row's values as the user gave them, with None for a missing one."""
        values = rows.row(row)
        decoded = {}
        for index in sorted(columns):
            column = self.columns[index]
            unknown = rows.unknown.get(index, {})
            decoded[column.name] = unknown[row] if row in unknown else column.decode(values[index])
        return decoded

    def row_warnings(
        self, rows: Rows, row: int, used: Collection[int], is_not_columns: Collection[int] = ()
    ) -> list[str]:
        """What a model that uses these columns could not make use of in one row."""
        warnings = []
        unknown = {index: by_row[row] for index, by_row in rows.unknown.items() if row in by_row}
        for index, value in unknown.items():
            column = self.columns[index]
            effect = 'passes "is not" and otherwise counts' if index in is_not_columns else "counts"
            warnings.append(
                f"Column {column.name!r} has the unknown value {column.describe_unknown(value)}, "
                f"which {effect} as missing."
            )
        for index in sorted(self._positions_with_range.intersection(used)):
            warnings += filter(None, [self.columns[index].invalid_warning(rows.row(row)[[index]])])
        uses_unknown = not unknown.keys().isdisjoint(is_not_columns)
        if used and not uses_unknown and np.isnan(rows.row(row)[list(used)]).all():
            warnings.append("This row lacks every column that the model uses.")
        return warnings
