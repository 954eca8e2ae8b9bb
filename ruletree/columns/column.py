"""One column of a model: what it holds, and how a user's values are encoded as floats."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from math import isfinite, isnan
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import CellTypeError, RuletreeError, close_matches, warn
from ruletree._base.series import as_numbers, local_times
from ruletree._base.tables import python_scalar
from ruletree._base.wording import (
    BOOLEAN_WORDS,
    MISSING_WORDS,
    Label,
    date_text,
    exact_text,
    plural,
)
from ruletree.columns.description import UNDESCRIBED, Description, code_key
from ruletree.columns.rows import UNKNOWN, is_unknown
from ruletree.columns.texts import code_values

MILLISECONDS_PER_DAY = 86_400_000
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
ERROR_CELLS = "a spreadsheet's errors, such as #N/A"
"""The value of `Description.special_cells` for a column that has `SPREADSHEET_ERRORS`."""


class ColumnKind(Enum):
    """The type of a column. Every type is encoded as floats, with NaN for a missing value."""

    NUMBER = "number"
    DATE = "date"
    """Encoded as whole days since the start of 1970."""
    CATEGORY = "category"
    """Encoded as a position in the column's categories."""
    ORDERED = "ordered category"
    """Encoded as a rank among the column's categories, and split by thresholds like a number."""


@dataclass(frozen=True)
class Column:
    """One column of the table that a model was fitted on."""

    name: str
    kind: ColumnKind = ColumnKind.NUMBER
    categories: tuple[Label, ...] = ()
    """The known categories in the order of their codes. Empty for numbers and dates."""
    missing_texts: tuple[str, ...] = ()
    """The texts that the user said stand for a missing value in every column of a file."""
    is_dropped: bool = False
    """Whether the column's values are never read, because an imported pipeline drops it, or because
    the model does not use it and was saved without its categories."""
    description: Description = field(default=UNDESCRIBED, compare=False)
    is_zero_or_one: bool = field(default=False, compare=False, kw_only=True)
    """Whether its training values were exactly 0 and 1, which diagrams show as no and yes."""
    is_declared_input: bool = field(default=False, compare=False, kw_only=True)
    """Whether the user asked to use it as a feature, although it looks like an id. Not saved."""
    reads_literally: bool = field(default=False, compare=False, kw_only=True)
    """Whether files are read with `ReadOptions.reads_literally`. If so, the column's missing codes
    and value labels apply only to files, and not to data frames or exports."""
    refuses_special_cells: bool = field(default=False, compare=False, kw_only=True)
    """Whether the first release fitted it. If so, `Description.special_cells` are refused."""

    @property
    def is_categorical(self) -> bool:
        """Whether it holds unordered categories, which are split by sets and not by thresholds."""
        return self.kind is ColumnKind.CATEGORY

    @property
    def is_ordered(self) -> bool:
        return self.kind is ColumnKind.ORDERED

    @property
    def has_categories(self) -> bool:
        """Whether its encoded values are the codes of categories, with or without an order."""
        return self.is_categorical or self.is_ordered

    @property
    def is_date(self) -> bool:
        return self.kind is ColumnKind.DATE

    @property
    def has_range(self) -> bool:
        """Whether it holds numbers or dates for which a valid range was given."""
        return self.description.has_range and not self.has_categories

    @cached_property
    def codes(self) -> Mapping[Label, int]:
        """The code of each category."""
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def _codes_by_spelling(self) -> Mapping[tuple[bool, str], int]:
        """The code of each category, by whether it is text and how a file would write it."""
        return {
            (isinstance(category, str), _spelling(category)): code
            for code, category in reversed(list(enumerate(self.categories)))
        }

    @property
    def _missing_codes(self) -> tuple[str, ...]:
        codes = (*self.description.missing_codes, *self.missing_texts)
        return () if self.reads_literally else codes

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The encoded numbers or dates, such as -999, that the user said stand for missing ones."""
        if self.has_categories or not (codes := self._missing_codes):
            return ()
        if self.is_date:
            dates = pd.to_datetime(codes, format="%Y-%m-%d", errors="coerce").dropna()
            return tuple(np.unique(dates.to_numpy().astype("datetime64[D]").astype(float)).tolist())
        return tuple(np.unique(code_values(codes) + 0.0).tolist())

    @cached_property
    def recoded(self) -> Mapping[str, Label | None]:
        """A map from each code in a file to the category it means, or to None if it means missing.

        The keys are the `code_key`s of the column's value labels and of its missing codes.
        """
        if self.reads_literally or not self.has_categories:
            return {}
        labels = self.description.value_labels
        meanings: dict[str, Label | None] = {code: own for code, own in labels if own in self.codes}
        meanings |= dict.fromkeys(map(code_key, self._missing_codes))
        taken = set(map(code_key, self.categories)) if meanings else ()
        return {code: meaning for code, meaning in meanings.items() if code not in taken}

    def without_values(self) -> "Column":
        """Return the column without its categories and labels, which may be people's names."""
        description = self.description.replaced(value_labels=())
        is_dropped = self.is_dropped or self.has_categories
        return replace(self, categories=(), is_dropped=is_dropped, description=description)

    def code_in_other_type(self, value: object) -> int | None:
        """Return the code of the category that equals `value` but for type, as "7" does 7."""
        if not isinstance(value, Label):
            return None
        if isinstance(value, bool) and str(value) in self.codes:
            return self.codes[str(value)]
        return self._codes_by_spelling.get((not isinstance(value, str), _spelling(value)))

    def decode(self, value: float) -> Label | None:
        """Turn an encoded value into a number, a date's text or a category, or None if missing."""
        if isnan(value):
            return None
        if self.is_date:
            return date_text(value)
        return self.categories[int(value)] if self.has_categories else float(value)

    def describe_unknown(self, value: Label) -> str:
        """Quote an unknown category for a message, with a "did you mean" if one is close."""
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

    def check_special_cells(self, special_cells: str) -> None:
        """Raise if a file has cells, such as merged ones, that were read differently in the fit."""
        # If no spreadsheet error became a category, such errors were missing in training too.
        is_harmless = special_cells == ERROR_CELLS and not self.codes.keys() & SPREADSHEET_ERRORS
        if self.refuses_special_cells and special_cells and not is_harmless:
            raise RuletreeError(
                f"Column {self.name!r} is now read otherwise than when this model was fitted, as "
                f"it has {special_cells}. Fit it again, or give the values in a CSV file as the "
                "model knows them."
            )

    def check_reading(self, read: Description, *, knows_training: bool) -> None:
        """Raise if `read_table` read the column with another unit or format than in training.

        `read` describes the new file's column. Without `knows_training`, as for an imported model,
        units are compared only if the model records one.
        """
        self.check_special_cells(read.special_cells)
        if self.reads_literally:
            return
        kept = self.description
        if kept.written_unit or knows_training:
            example = f"{read.written_unit} beside its numbers in this file"
            kept.check_unit(self.name, read.written_unit, example)
        for keyword in ("decimal", "dates") if read.is_guessed else ():
            if (own := getattr(kept, keyword)) not in (None, getattr(read, keyword)):
                raise RuletreeError(
                    f"Column {self.name!r} can be read in two ways, and was not read as when the "
                    f"model was fitted. Give read_table {keyword}={own!r}, or the other if that is "
                    "right for this file."
                )

    def value_text(self, value: float) -> str:
        """Write an encoded number or date exactly."""
        return date_text(value) if self.is_date else exact_text(value)

    def invalid_warning(self, values: np.ndarray) -> str | None:
        """Return a warning's text if any encoded value is outside the valid range, else None."""
        if not self.has_range or not len(invalid := values[self.description.is_invalid(values)]):
            return None
        example = self.value_text(invalid[0])
        return self.description.invalid_text(self.name, example, len(invalid), is_date=self.is_date)


def _spelling(value: Label) -> str:
    text = exact_text(value) if isinstance(value, float) else str(value)
    return text.lower() if text.lower() in BOOLEAN_WORDS else text


def new_category(column: Column) -> Label:
    """Make up a category that the column lacks, to stand for all unknown ones."""
    numbers = [category for category in column.categories if isinstance(category, int | float)]
    is_boolean = any(isinstance(number, bool) for number in numbers)
    if numbers and len(numbers) == len(column.categories) and not is_boolean:
        return max(numbers) + 1
    text = "something else"
    while text in column.codes:
        text += "'"
    return text


def encode_plain_cells(column: Column, cells: list[Any]) -> list[float] | None:
    """Encode a list of finite numbers or known categories without pandas; else return None."""
    if column.is_date or column.is_dropped:
        return None
    if column.has_categories:
        are_known = all(type(cell) is str and cell in column.codes for cell in cells)
        return [column.codes[cell] for cell in cells] if are_known else None
    are_finite = all(type(cell) in (int, float) and abs(cell) < 1e300 for cell in cells)
    return [float(cell) for cell in cells] if are_finite else None


def encode_numbers(column: Column, series: pd.Series, allows_infinity: bool) -> np.ndarray:
    """Return a Series as floats, and refuse one that holds anything but numbers."""
    if series.dtype.kind in "mMc" and series.isna().all():  # Missing values fit any type.
        return np.full(len(series), np.nan)
    if series.dtype.kind not in "biufmMc":
        series = series.astype(object).where(series.notna(), np.nan)
        if {np.datetime64, np.timedelta64} & set(map(type, series)):  # NumPy would cast these.
            raise RuletreeError(f"Column {column.name!r} must hold numbers, not dates or times.")
    numbers = as_numbers(series, f"Column {column.name!r}")
    if not allows_infinity and np.isinf(numbers).any():
        raise RuletreeError(
            f"Column {column.name!r} holds inf, first at position {np.isinf(numbers).argmax()}. "
            "Replace it with a number or a missing value."
        )
    return numbers


def encode_dates(column: Column, series: pd.Series) -> np.ndarray:
    """Return days since the start of 1970 by the local clock, with the time as a fraction."""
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
    column: Column, series: pd.Series, warns: bool
) -> tuple[np.ndarray, dict[int, Label]]:
    """Return each row's category code, and the unknown categories by row position."""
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
    if warns and converted:
        warn(
            f"Column {column.name!r} has another type than when the model was fitted. Its "
            f"values are read as the categories that are written alike, such as {converted[0]}."
        )
    codes = distinct_codes[inverse]
    return codes, {int(row): distinct[inverse[row]] for row in np.flatnonzero(is_unknown(codes))}


def _code_of_band(column: Column, band: pd.Interval) -> int | None:
    """Return the code of an interval such as (0, 9], even if it is written (0.0, 9.0]."""
    ends = band.left, band.right
    if not all(isinstance(end, Real) and float(end).is_integer() for end in ends):
        return None
    for number in int, float:
        spelling = str(pd.Interval(number(band.left), number(band.right), band.closed))
        if spelling in column.codes:
            return column.codes[spelling]
    return None


def _refuse_missing_as_text(column: Column) -> None:
    """Raise if the column has a category such as "NA", which a missing Boolean cannot match."""
    for category in column.categories:
        if isinstance(category, str) and category.lower() in MISSING_WORDS:
            raise RuletreeError(
                f"Column {column.name!r} holds Booleans and missing values, but the model was "
                f"fitted on text, with {category!r} as a category. Fit it again, or give the "
                f"column as text, as read_table(path, categorical={column.name!r}) does."
            )


def finite_number(value: object, what: str) -> float:
    """Return a finite number as a float, or raise an error that names the value as `what`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            if isfinite(number := float(value)):
                return number + 0.0  # Adding zero turns -0.0 into 0.0.
    raise RuletreeError(f"{what} must be a finite number, not {value!r}.")


def plain_label(value: object, what: str) -> Label:
    """Return a value as a built-in str, int, float or bool. `what` names it in the error."""
    label = python_scalar(value)
    if not isinstance(label, Label) or (isinstance(label, float) and not isfinite(label)):
        raise RuletreeError(f"{what} must be a text, a finite number or a Boolean, not {value!r}.")
    return label


def sorted_labels(values: Iterable[object], name: str) -> list[Label]:
    """Return a column's distinct values as plain Python ones, sorted with numbers before text."""
    distinct = set()
    for value in map(python_scalar, values):
        if not isinstance(value, Label):
            raise CellTypeError(
                f"Column {name!r} holds a {type(value).__name__}, but each value of this "
                "argument must be a string, a number or a boolean."
            )
        if value in (np.inf, -np.inf):
            raise RuletreeError(
                f"Column {name!r} holds inf. Replace it with a number or a missing value."
            )
        distinct.add(value)
    return sorted(distinct, key=lambda value: (isinstance(value, str), value))
