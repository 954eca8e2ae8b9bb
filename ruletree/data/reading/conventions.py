"""How a file writes its numbers and dates, and reading a column by that."""

import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.errors import RuletreeError, warn
from ruletree.data.reading.arrays import matches
from ruletree.data.reading.columns import BEYOND_LIMIT, TextColumn
from ruletree.data.reading.dates import POSIX_LATEST_YEAR, order_evidence, parse_dates
from ruletree.data.reading.grid import Grid
from ruletree.data.reading.numbers import (
    UNIT,
    code_values,
    decimal_evidence,
    is_number,
    parse_numbers,
)
from ruletree.model.corrections import Correction


class Conventions:
    """What one column proves settles those that cannot."""

    def __init__(self, grid: Grid, *, has_model: bool) -> None:
        self._grid = grid
        self._has_model = has_model
        # By the name of each column that has proved one.
        self._decimal_marks: dict[str, str] = {}
        self._date_orders: dict[str, str] = {}
        self._short_years: dict[str, set[int]] = {}

    def learn_decimal_mark(self, column: TextColumn) -> None:
        if column.name in self._decimal_marks:
            return
        if mark := decimal_evidence(_written(column)).proved:
            self._decimal_marks[column.name] = mark

    def learn_date_order(self, column: TextColumn) -> None:
        if column.name in self._date_orders:
            return
        if order := order_evidence(column.texts).proved:
            self._date_orders[column.name] = order

    def numbers(self, column: TextColumn) -> np.ndarray:
        """The number of each text, or NaN for a missing code. Any other text is an error."""
        mark = (
            self._grid.options.decimal
            or _convention_for(column.name, self._decimal_marks)
            or self._assumed_mark(column)
        )
        if mark is not None and not column.is_stored.all():
            self._decimal_marks.setdefault(column.name, mark)
        numbers = column.plain_numbers if mark != "," else None
        if numbers is None:
            numbers = parse_numbers(column.number_texts, mark or ".")
        if mark == "," and column.is_stored.any():
            numbers = self._with_stored(column, numbers)
        self._check_parsed(column, numbers, "numbers")
        _check_one_unit(column)
        is_code = np.isin(numbers, code_values(column.description.missing_codes))
        if column.description.detection_limit == "half":
            numbers = np.where(matches(column.texts, "^[<≤]"), numbers / 2, numbers)
        return np.where(is_code, np.nan, numbers) if is_code.any() else numbers

    def _with_stored(self, column: TextColumn, by_comma: np.ndarray) -> np.ndarray:
        numbers = np.where(column.is_stored, parse_numbers(column.texts, "."), by_comma)
        is_decimal = pa.types.is_decimal(column.block.cells[column.name].type)
        if is_decimal and np.isfinite(by_comma).all() and np.any(numbers != by_comma):
            self._grid.note_correction(column.name, Correction.DECIMAL)
        return numbers

    def _assumed_mark(self, column: TextColumn) -> str | None:
        """Where nothing proves the mark: None if it does not matter, or a point if that is safe."""
        ambiguous = decimal_evidence(_written(column)).ambiguous
        if ambiguous is None:
            return None
        separator = self._grid.source.separator
        is_english = {"$", "£"} & set(column.units) or separator in (",", None)
        if not is_english and ("," in ambiguous or separator == ";"):
            example = column.example(column.number_texts.index(ambiguous).as_py())
            raise RuletreeError(
                f"In column {column.name!r}, {example} could have decimals or thousands. Give the "
                'decimal mark with --decimal "," or --decimal ".".'
            )
        return "."

    def dates(self, column: TextColumn) -> np.ndarray:
        """The day of each text. One that is no date is an error."""
        order = self._grid.options.dates or _convention_for(column.name, self._date_orders)
        if order is None and (ambiguous := order_evidence(column.texts).ambiguous):
            example = column.example(column.listed.index(ambiguous))
            raise RuletreeError(
                f"In column {column.name!r}, {example} could have its day or its month first. Say "
                "which with --dates dmy or --dates mdy."
            )
        latest_year = column.description.latest_year
        days = parse_dates(column.texts, order or "dmy", latest_year or POSIX_LATEST_YEAR)
        self._check_parsed(column, days, "dates")
        if latest_year is None:
            self._check_century(column, days)
        return days

    def _check_century(self, column: TextColumn, days: np.ndarray) -> None:
        """A year of two digits that lies ahead may be a loan's maturity, or a year of birth."""
        years = days.astype("datetime64[Y]").astype(int) + 1970
        is_short = ~matches(column.texts, r"^[^:]*\d{4}")
        seen = self._short_years.setdefault(column.name, set())
        was_ahead = max(seen, default=0) > date.today().year
        seen.update(years[is_short].tolist())
        if not is_short.any() or max(seen) <= date.today().year:
            return
        position = np.where(is_short, years, 0).argmax()
        advice = "Give the last year that a date can have with --latest-year."
        # On a circle of 100 years, the column starts after its widest gap.
        gaps = np.diff([*sorted(seen), min(seen) + 100])
        if min(seen) < 2000 and gaps.max() > gaps[-1]:
            raise RuletreeError(
                f"Column {column.name!r} has years of two digits, such as "
                f"{column.example(position)}, whose century is unclear: they would run from "
                f"{min(seen)} to {max(seen)}. {advice}"
            )
        if not was_ahead:
            warn(
                f"In column {column.name!r}, {column.example(position)} is read as "
                f"{days[position]}. Is that the right century? {advice}"
            )

    def _check_parsed(self, column: TextColumn, values: np.ndarray, kind: str) -> None:
        failed = ~np.isfinite(values)
        if not failed.any():
            return
        position = failed.argmax()
        text = column.texts[position].as_py()
        remedies = ["Correct that", f"count it as missing with --na-values {text!r}"]
        if kind == "numbers" and is_beyond_limit(text):
            remedies[0] = "Read it as a number with --detection-limit half or limit"
        if not self._has_model:
            remedies.append(f"read the column as text with --categorical {column.name!r}")
        raise RuletreeError(
            f"Column {column.name!r} {'must hold' if self._has_model else 'holds'} {kind}, but has "
            f"{column.example(position)}. {', '.join(remedies[:-1])}, or {remedies[-1]}."
        )


def is_beyond_limit(text: str) -> bool:
    """Whether it is a value such as <0.5."""
    sign = re.match(BEYOND_LIMIT, text)
    return sign is not None and is_number(text[sign.end() :])


def _written(column: TextColumn) -> pa.Array:
    """The texts that follow the file's conventions."""
    texts = column.number_texts
    return texts.filter(~column.is_stored) if column.is_stored.any() else texts


def _convention_for(name: str, proved: dict[str, str]) -> str | None:
    """What this column has proved, or else what all the others agree on."""
    if name in proved:
        return proved[name]
    conventions = set(proved.values())
    return conventions.pop() if len(conventions) == 1 else None


def _check_one_unit(column: TextColumn) -> None:
    """Refuse two currencies, or percentages beside plain numbers other than 0."""
    has_several = len(column.units) > 1
    if not has_several and "%" not in column.units:
        return
    has_first = np.array(pc.match_substring(column.texts, column.units[0]))
    differs = ~has_first & matches(column.texts, UNIT.pattern if has_several else "[^0.,]")
    if differs.any():
        raise RuletreeError(
            f"Column {column.name!r} mixes units: {column.example(has_first.argmax())}, but "
            f"{column.example(differs.argmax())}. Write them alike, or keep them as text with "
            f"--categorical {column.name!r}."
        )
