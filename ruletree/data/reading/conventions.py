"""How a file writes its numbers and dates, and reading a column by that."""

import re
from collections.abc import Callable
from datetime import date
from itertools import permutations
from typing import Literal

import numpy as np
import pyarrow as pa

from ruletree._base.errors import RuletreeError, warn
from ruletree.columns.corrections import Correction
from ruletree.columns.description import ANY_UNIT, NO_UNIT, Description
from ruletree.data.reading.arrays import matches
from ruletree.data.reading.columns import BEYOND_LIMIT, TextColumn
from ruletree.data.reading.dates import (
    POSIX_LATEST_YEAR,
    is_half_swapped,
    order_evidence,
    parse_dates,
)
from ruletree.data.reading.grid import Grid
from ruletree.data.reading.numbers import (
    FormatClues,
    code_values,
    decimal_evidence,
    is_number,
    parse_numbers,
    unit_key,
)

# Texts that are one value by one convention, and another by the other.
_TWO_NUMBERS = r"^\D*[1-9]\d{0,2}[.,]\d{3}([^\d.,]|$)"
_TWO_DATES = (
    rf"^({'|'.join(f'0?{one}[/-]0?{other}' for one, other in permutations(range(1, 13), 2))})[/-]"
)


class _Convention:
    """The decimal mark, or the order of day and month, for each column of one file."""

    def __init__(
        self,
        flag: Literal["decimal", "dates"],
        given: str | None,
        evidence: Callable[[pa.Array], FormatClues],
        ambiguous: str,
    ) -> None:
        self._flag = flag
        self._given = given
        self._evidence = evidence
        self._ambiguous = ambiguous
        self.shown: dict[str, str] = {}
        """By column, what its own cells have proved, or else what it was read by."""
        self._proving: set[str] = set()
        self._contrary: dict[str, str] = {}
        self._doubts: dict[str, str] = {}

    def learn(self, column: TextColumn) -> None:
        if column.name not in self.shown and (proved := self._evidence(column.written).proved):
            self.shown[column.name] = proved
            self._proving.add(column.name)
            if getattr(column.description, self._flag) not in (None, proved):
                self._contrary[column.name] = proved

    def of(self, column: TextColumn) -> str | None:
        """The flag's, the column's own, the model's, or else what all other columns agree on."""
        own = self.shown.get(column.name)
        kept = getattr(column.description, self._flag)
        if self._given or kept is None:
            agreed = set(self.shown.values())
            return self._given or own or (agreed.pop() if len(agreed) == 1 else None)
        if own != kept and column.name not in self._doubts:
            is_doubtful = matches(column.texts, self._ambiguous) & ~column.is_stored
            if is_doubtful.any():
                self._doubts[column.name] = column.example(is_doubtful.argmax())
        if own != kept and column.name in self._doubts and self._contrary:
            name = column.name if own else next(iter(self._contrary))
            raise RuletreeError(
                f"Column {column.name!r} has {self._doubts[column.name]}, which can be read in two "
                f"ways. The model was fitted with --{self._flag} {kept!r}, but "
                f"{'its other cells need' if own else f'column {name!r} needs'} --{self._flag} "
                f"{self._contrary[name]!r}. Give the one that is right for this file."
            )
        return own or kept

    def described(self, column: TextColumn, is_shown: bool) -> Description:
        """With what a model keeps, which is nothing where neither the cells nor a flag show it."""
        kept = self.of(column) if is_shown else self._given
        is_guessed = bool(kept) and not self._given and column.name not in self._proving
        return column.description.replaced(**{self._flag: kept}, is_guessed=is_guessed)


class Conventions:
    """What a model keeps, or what one column proves, settles the cells that prove nothing."""

    def __init__(self, grid: Grid, *, has_model: bool) -> None:
        self._grid = grid
        self._has_model = has_model
        options = grid.options
        self.marks = _Convention("decimal", options.decimal, decimal_evidence, _TWO_NUMBERS)
        self.orders = _Convention("dates", options.dates, order_evidence, _TWO_DATES)
        self._short_years: dict[str, set[int]] = {}

    def numbers(self, column: TextColumn) -> np.ndarray:
        """The number of each text, or NaN for a missing code. Any other text is an error."""
        mark = self.marks.of(column) or self._assumed_mark(column)
        if mark is not None and not column.is_stored.all() and not column.description.decimal:
            self.marks.shown.setdefault(column.name, mark)
        numbers = column.plain_numbers if mark != "," else None
        if numbers is None:
            numbers = parse_numbers(column.number_texts, mark or ".")
        if mark == "," and column.is_stored.any():
            numbers = self._with_stored(column, numbers)
        self._check_parsed(column, numbers, "numbers")
        is_code = np.isin(numbers, code_values(column.description.missing_codes))
        if column.description.detection_limit == "half":
            numbers = np.where(matches(column.texts, "^[<≤]"), numbers / 2, numbers)
        return np.where(is_code, np.nan, numbers) if is_code.any() else numbers

    def unit(self, column: TextColumn, numbers: np.ndarray) -> str:
        """What stands beside the numbers. It must be one thing, and agree with the model's."""
        is_telling = np.abs(numbers) > 0
        if self._grid.is_listed(column.name, self._grid.options.percent):
            return ANY_UNIT
        if column.description.written_unit == ANY_UNIT or not is_telling.any():
            return ""
        found = dict(self._grid.currencies(column.name))
        for unit in column.units:
            found.setdefault(
                unit_key(unit), column.example(matches(column.texts, re.escape(unit)).argmax())
            )
        is_bare = is_telling & ~matches(column.texts, "%") if "%" in found else is_telling
        if not found or (list(found) == ["%"] and is_bare.any()):
            found[NO_UNIT] = column.example(is_bare.argmax())
        (unit, example), *others = found.items()
        if others:
            as_text = "" if self._has_model else f", or add --categorical {column.name!r}"
            same = f" If 12 and 12% mean the same, add --percent {column.name!r}." * ("%" in found)
            raise RuletreeError(
                f"Column {column.name!r} mixes units: {example}, but {others[0][1]}. Write them "
                f"alike{as_text}.{same}"
            )
        if self._has_model and not self._grid.options.reads_literally:
            column.description.check_unit(column.name, unit, example)
        return unit

    def _with_stored(self, column: TextColumn, by_comma: np.ndarray) -> np.ndarray:
        numbers = np.where(column.is_stored, parse_numbers(column.texts, "."), by_comma)
        is_decimal = pa.types.is_decimal(column.block.cells[column.name].type)
        if is_decimal and np.isfinite(by_comma).all() and np.any(numbers != by_comma):
            self._grid.note_correction(column.name, Correction.DECIMAL)
        return numbers

    def _assumed_mark(self, column: TextColumn) -> str | None:
        """Where nothing proves the mark: None if it does not matter, or a point if that is safe."""
        ambiguous = decimal_evidence(column.written).ambiguous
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
        order = self.orders.of(column)
        if order is None and (ambiguous := order_evidence(column.texts).ambiguous):
            example = column.example(column.listed.index(ambiguous))
            raise RuletreeError(
                f"In column {column.name!r}, {example} could have its day or its month first. Say "
                "which with --dates dmy or --dates mdy."
            )
        latest_year = column.description.latest_year
        days = parse_dates(column.texts, order or "dmy", latest_year or POSIX_LATEST_YEAR)
        self._check_parsed(column, days, "dates")
        if not self._grid.options.reads_literally and is_half_swapped(column.texts, days):
            example = column.example(matches(column.texts, r"^\d{4}").argmin())
            raise RuletreeError(
                f"In column {column.name!r}, only dates with a day after the 12th are text, such "
                f"as {example}. A spreadsheet has probably swapped day and month in the others. "
                "Import the original again, with this column as text or in its own order."
            )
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
