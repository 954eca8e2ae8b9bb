"""Reading a table as the library of an imported ensemble reads it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import inf, isfinite
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table, as_table, is_sparse
from ruletree._base.wording import MISSING_WORDS, exact_text, join_words, one_line
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema

FLOAT32_INTEGERS = 2**24
"""The number up to which a float32 holds every integer."""
_NINES = re.compile(r"-99|-?999+\d?|-?99+\.9+")
_LEAST_REPEATS = 3
_FEW_ROWS = 10


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a library preprocesses values before its trees get them. It is saved with the model."""

    threshold_ranges: tuple[tuple[int, float, float], ...] = ()
    """The position of each column with numeric splits, and its lowest and highest threshold."""
    missing_code: float | None = None
    """The number that stands for a missing value, such as -999."""
    may_have_missing_code: bool = False
    """Whether the model could have been fitted with a missing code, without saying so."""
    code_columns: tuple[int, ...] = ()
    """The positions of the columns whose values are codes of categories, and lose any fraction."""
    least_code: float = 0.0
    """The least value that is read as the code of a category."""
    rounds_integer_arrays: bool = False
    """Whether an array of integers is read as float32."""
    is_for_integer_arrays: bool = False
    """Whether the thresholds are set for integers that were rounded to float32."""


@dataclass(frozen=True)
class EnsembleSchema(Schema):
    """The columns of an imported ensemble. It encodes a table as the original library does."""

    reading: Reading = field(default=Reading())

    @staticmethod
    def of(schema: Schema, reading: Reading) -> "EnsembleSchema":
        own = {part.name: getattr(schema, part.name) for part in fields(Schema)}
        return EnsembleSchema(**own, reading=reading)

    def for_rules(self) -> Schema:
        """Return a plain `Schema` in which each numeric column lists the missing-value code."""
        own = {part.name: getattr(self, part.name) for part in fields(Schema)}
        if self.reading.missing_code is not None:
            codes = (exact_text(self.reading.missing_code),)
            own["columns"] = tuple(
                column
                if column.has_categories
                else replace(column, description=column.description.replaced(missing_codes=codes))
                for column in self.columns
            )
        return Schema(**own)

    def encode(self, X: Table, needed: Collection[int] | None = None, **options: Any) -> Rows:
        table = as_table(X)
        wanted = range(len(self.columns)) if needed is None else needed
        if self.reading.rounds_integer_arrays and is_integer_array(X):
            X = table = table.astype(np.float32)
        if (coded := set(self.reading.code_columns).intersection(wanted)) and not is_sparse(table):
            X = pd.DataFrame(table).copy(deep=False)
            for position, source in self._locate(table, coded).items():
                X.isetitem(source, self._as_codes(X.iloc[:, source], self.columns[position].name))
        rows = super().encode(X, needed, **options)
        if rows.is_sparse:
            return rows
        if self.reading.missing_code is not None:
            rows = replace(rows, values=self.without_missing_code(rows.values), is_complete=False)
        if self.reading.may_have_missing_code:
            self._refuse_missing_codes(rows, wanted)
        if options.get("warns", True):
            self.warn_of_other_scale(rows, wanted)
        return rows

    def _as_codes(self, cells: pd.Series, name: str) -> pd.Series:
        """Read a column as the codes of categories.

        A pandas categorical is refused unless its categories are 0, 1, 2 and so on, since the
        libraries would use each category's position and not its value.
        """
        if isinstance(cells.dtype, pd.CategoricalDtype):
            are_codes = list(cells.cat.categories) == list(range(len(cells.cat.categories)))
            cells = cells.astype(object)
        else:
            are_codes = True
        numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
        texts = cells[numbers.isna()].dropna().astype(str).str.strip().str.lower()
        if not (are_codes and texts.isin(MISSING_WORDS).all()):
            raise only_codes_error(name)
        has_fraction = (numbers >= self.reading.least_code) & (numbers > np.floor(numbers))
        return numbers.mask(has_fraction, np.trunc(numbers)) if has_fraction.any() else cells

    @cached_property
    def missing_range(self) -> tuple[float, float] | None:
        """The lowest and the highest number that equal the missing code as a float32."""
        if self.reading.missing_code is None:
            return None
        code = np.float32(self.reading.missing_code)
        neighbours = np.nextafter(code, np.array([-inf, inf], np.float32))
        halves = neighbours / np.float64(2) + float(code) / 2
        low, high = np.where(halves.astype(np.float32) == code, halves, np.nextafter(halves, code))
        return float(low), float(high)

    def missing_ranges(self, column: Column) -> dict[float, tuple[float, float]]:
        ranges = super().missing_ranges(column)
        code = self.reading.missing_code
        if code is not None and self.missing_range and not column.has_categories:
            ranges[code] = self.missing_range
        return ranges

    def without_missing_code(self, values: np.ndarray) -> np.ndarray:
        """Return encoded rows with NaN in place of each number that is read as the missing code."""
        if self.missing_range is None:
            return values
        low, high = self.missing_range
        is_number = np.array([not column.has_categories for column in self.columns])
        return np.where((values >= low) & (values <= high) & is_number, np.nan, values)

    def reading_notes(self, used: Collection[int]) -> list[str]:
        def listed(positions: Iterable[int]) -> str:
            names = (one_line(self.columns[at].name) for at in positions if at in used)
            return join_words(names, "and")

        reading, notes = self.reading, super().reading_notes(used)
        if reading.missing_code is not None:
            notes.append(
                f"{exact_text(reading.missing_code)} is a missing value, and never a number"
            )
        if reading.may_have_missing_code:
            notes.append("the model was not fitted with a number for a missing value")
        if set(reading.code_columns).intersection(used):
            notes.append(f"the codes in {listed(reading.code_columns)} are whole numbers")
        ranges = reading.threshold_ranges
        large = [at for at, low, high in ranges if max(-low, high) >= FLOAT32_INTEGERS]
        if large and (reading.rounds_integer_arrays or reading.is_for_integer_arrays):
            how = "in" if reading.is_for_integer_arrays else "in anything but"
            array = "an array of integers, which is read as float32"
            notes.append(f"LightGBM gets {listed(large)} {how} {array}")
        return notes

    def _beyond_thresholds(
        self, rows: Rows, wanted: Collection[int]
    ) -> Iterator[tuple[int, float, float, float, float]]:
        """Find the columns that have a value beyond their thresholds.

        Each comes as its position, its lowest and highest threshold, and its least and largest
        value.
        """
        least, most = (
            own.reduce(rows.values, initial=np.nan).tolist() for own in (np.fmin, np.fmax)
        )
        for at, low, high in self.reading.threshold_ranges:
            if (least[at] < low or most[at] > high) and at in wanted:
                yield at, low, high, least[at], most[at]

    def _refuse_missing_codes(self, rows: Rows, wanted: Collection[int]) -> None:
        for position, low, high, least, most in self._beyond_thresholds(rows, wanted):
            for value in [least] * (least < low) + [most] * (most > high):
                if _looks_like_code(value, rows.column(position), low, high):
                    code = exact_text(value)
                    raise RuletreeError(
                        f"Column {self.columns[position].name!r} has {code}, which may stand for "
                        f"a missing value. XGBoost did not save whether the model was fitted with "
                        f"missing={code}. If it was, import it with --missing {code}, and "
                        "otherwise with --missing nan. In Python, import_model takes missing."
                    )

    def columns_on_other_scale(self, rows: Rows, wanted: Collection[int]) -> list[str]:
        """Name the columns whose values all lie well beyond the thresholds, on one side."""
        found = []
        for at, low, high, least, most in self._beyond_thresholds(rows, wanted):
            gap = max(low - most, least - high)
            if gap > 0 and isfinite(most - least):
                # A rare value may have the only thresholds, and be absent from these rows.
                spread = np.nanstd(rows.column(at)) if least < most else inf
                if gap > min(high - low or inf, spread):
                    found.append(self.columns[at].name)
        # A few rows may just be unusual in a column or two.
        is_most = 2 * len(found) > len(self.reading.threshold_ranges)
        return found if len(rows) >= _FEW_ROWS or is_most else []

    def warn_of_other_scale(self, rows: Rows, wanted: Collection[int]) -> None:
        if not rows.is_sparse and (names := self.columns_on_other_scale(rows, wanted)):
            warn(other_scale_text(list(map(repr, names))))


def reading_of(schema: Schema) -> Reading | None:
    """Return how an ensemble's library reads values. Other models and older files have None."""
    return schema.reading if isinstance(schema, EnsembleSchema) else None


def is_integer_array(X: Table) -> bool:
    return isinstance(X, np.ndarray | list) and np.asarray(X).dtype.kind in "iu"


def other_scale_text(names: list[str]) -> str:
    return (
        f"All values of {join_words(names, 'and')} lie beyond the model's thresholds, so it cannot "
        "tell these rows apart there. If it was fitted on scaled columns or in other units, give "
        "it those, or import the whole pipeline."
    )


def only_codes_error(name: str) -> RuletreeError:
    return RuletreeError(
        f"This model has only codes for the categories of column {name!r}. Give those codes as "
        "numbers, or give import_model an X in which the column has the pandas category type "
        "that it was fitted on."
    )


def _looks_like_code(value: float, values: np.ndarray, low: float, high: float) -> bool:
    """Guess whether a column's least or largest value is a missing code, such as -999.

    The value lies beyond the column's thresholds, which run from `low` to `high`.
    """
    is_nines = _NINES.fullmatch(exact_text(value))
    if not is_nines and not (value.is_integer() and 0 < abs(value) <= 2**31):
        return False
    if is_nines and value < 0:
        return True
    is_it = values == value
    if not is_nines and np.count_nonzero(is_it) < _LEAST_REPEATS:
        return False
    others = values[np.isfinite(values) & ~is_it]
    low, high = others.min(initial=low), others.max(initial=high)
    gap, span = max(low - value, value - high), high - low
    if is_nines:
        return gap > span
    is_only_negative = value < 0 <= low and gap > 1.5
    # In a column of a few levels, any of them may lie far from the rest.
    return (gap > 3 * span or is_only_negative) and len(np.unique(others)) >= _FEW_ROWS


def names_in_table(model_names: Sequence[str], table_names: Sequence[str]) -> list[str]:
    """Return the model's column names as the table spells them. LightGBM writes a space as "_"."""
    by_spelling = defaultdict(list)
    for name in table_names:
        by_spelling[name.replace(" ", "_")].append(name)
    matched = []
    for name in model_names:
        candidates = by_spelling.get(name, [name])
        if len(candidates) > 1:
            raise RuletreeError(
                f"The model's column {name!r} could be {join_words(map(repr, candidates), 'or')}, "
                "since LightGBM writes a space as '_'. Leave out the one that it was not fitted on."
            )
        matched.append(candidates[0])
    return matched
