"""Parsing a file's columns once their kinds are known, for a fit and for a fitted model alike."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import permutations
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.series import EXACT_INTEGERS
from ruletree._base.wording import BOOLEAN_WORDS, MISSING_WORDS, Label, exact_text
from ruletree.columns.column import ERROR_CELLS, SPREADSHEET_ERRORS, Column
from ruletree.columns.description import ANY_UNIT, NO_UNIT, Description
from ruletree.columns.texts import (
    POSIX_LATEST_YEAR,
    FormatClues,
    code_values,
    decimal_evidence,
    is_half_swapped,
    is_in,
    is_number,
    matches,
    order_evidence,
    parse_dates,
    parse_numbers,
    texts_array,
    unit_key,
)
from ruletree.data.reading.cells import (
    BEYOND_LIMIT,
    FORMULA_SIGNS,
    WORKBOOK_CELL,
    TextColumn,
    spelling_key,
)
from ruletree.data.reading.grid import Grid
from ruletree.data.reading.options import Entry

# Texts that are one value by one convention, and another by the other.
_TWO_NUMBERS = r"^\D*[1-9]\d{0,2}[.,]\d{3}([^\d.,]|$)"
_TWO_DATES = (
    rf"^({'|'.join(f'0?{one}[/-]0?{other}' for one, other in permutations(range(1, 13), 2))})[/-]"
)
_GENOTYPE = r"(?:([a-hj-z])/?\1)+"  # Such as Aa or AaBb, but not the numeral II.
_BOOLEANS_AS_NUMBERS = "true is read as 1, and false as 0."


class ParsedColumn(NamedTuple):
    """One column of a block, with the value of each of its distinct texts."""

    column: TextColumn
    """The column's texts, without those found to mean a missing value."""
    values: Any
    """The value of each text, then the missing value, so that `column.inverse` can index it."""
    description: Description


class _Convention:
    """A tracker of one format of a file, by column: the decimal mark, or the day-month order."""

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
        self._shown: dict[str, str] = {}  # What a column's cells proved, or it was read with.
        self._formats: set[str] = set()  # The distinct values of that.
        self._proving: set[str] = set()  # The columns whose own cells have proved it.
        self._contrary: dict[str, str] = {}  # Those whose format differs from the model's.
        self._doubts: dict[str, str] = {}  # For each column, its first cell with two readings.

    def learn(self, column: TextColumn) -> None:
        """Record the format that a column's cells prove, if they prove any."""
        if column.name not in self._shown and (proved := self._evidence(column.written).proved):
            self.settle(column.name, proved)
            self._proving.add(column.name)
            if getattr(column.description, self._flag) not in (None, proved):
                self._contrary[column.name] = proved

    def settle(self, name: str, form: str) -> None:
        """Record a column's format, unless it has one."""
        self._formats.add(self._shown.setdefault(name, form))

    def choose(self, column: TextColumn) -> str | None:
        """Return a column's format: from the flag, its cells, the model, or else other columns.

        Raise if an ambiguous cell would be read in the model's format after a column has disproved
        that format.
        """
        own = self._shown.get(column.name)
        kept = getattr(column.description, self._flag)
        if self._given or kept is None:
            return self._given or own or (min(self._formats) if len(self._formats) == 1 else None)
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

    def describe(self, parsed: ParsedColumn, is_shown: bool) -> Description:
        """Return the column's description with the format added, if shown or given by a flag."""
        kept = self.choose(parsed.column) if is_shown else self._given
        is_guessed = bool(kept) and not self._given and parsed.column.name not in self._proving
        return parsed.description.replaced(**{self._flag: kept}, is_guessed=is_guessed)


class ColumnReader:
    """A parser for one file's columns that remembers the formats found in earlier blocks.

    Cells such as 1.250 and 01/02/2024 are ambiguous. They are resolved by a flag, by the other
    cells of their column, by the model, or by the file's other columns.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._options = options = grid.options
        self.marks = _Convention("decimal", options.decimal, decimal_evidence, _TWO_NUMBERS)
        self.orders = _Convention("dates", options.dates, order_evidence, _TWO_DATES)
        self._short_years: dict[str, set[int]] = {}
        self._warned: set[tuple[str, str]] = set()

    def read(self, columns: Sequence[TextColumn], kinds: Sequence[str]) -> Iterator[ParsedColumn]:
        """Detect the number and date formats from all columns, then yield each one parsed.

        A kind is "number", "date", "boolean" or "time". Any other is read as categories, with
        spreadsheet errors such as #N/A as missing unless the kind is "text".
        """
        for column, kind in zip(columns, kinds, strict=True):
            if convention := {"number": self.marks, "date": self.orders}.get(kind):
                convention.learn(column.measured)
        for column, kind in zip(columns, kinds, strict=True):
            if kind == "number":
                yield self._read_numbers(column.measured)
            elif kind == "date":
                days = np.append(self.dates(column.measured), np.datetime64("NaT", "D"))
                yield ParsedColumn(
                    column.measured, days.astype("datetime64[s]"), column.description
                )
            elif kind == "boolean":
                yield _read_booleans(column.measured)
            elif kind == "time":
                yield _read_times(column)
            elif column.known:
                yield self._match_categories(column.categorical, column.known)
            else:
                yield self._find_categories(column.categorical, keeps_errors=kind == "text")

    def _warn_once(self, column: TextColumn, about: str, message: str) -> None:
        if (column.name, about) not in self._warned:
            self._warned.add((column.name, about))
            warn(f"In column {column.name!r}, {message}")

    # Numbers.

    def _read_numbers(self, column: TextColumn) -> ParsedColumn:
        description = column.description
        is_words = column.known and len(column.texts) and not column.has_digits
        if is_words and all(word.lower() in BOOLEAN_WORDS for word in column.listed):
            self._warn_once(column, "true", _BOOLEANS_AS_NUMBERS)
            booleans = [BOOLEAN_WORDS[word.lower()] for word in column.listed]
            return ParsedColumn(column, np.array([*booleans, np.nan]), description)
        numbers = self.numbers(column)
        unit = self._unit(column, numbers)
        if unit == "%" and column.known and column.known.reads_literally:
            self._warn_once(column, "%", "a percentage such as 12% is read as 12.")
        if pa.types.is_decimal(column.cell_type) and self.marks.choose(column) == ",":
            by_comma = parse_numbers(column.texts, ",")
            if np.isfinite(by_comma).all() and np.any(by_comma != parse_numbers(column.texts, ".")):
                description = description.replaced(special_cells="stored decimals, like 1.250")
        is_code = np.isnan(numbers)
        if not is_code.all():
            description = description.replaced(written_unit=unit)
        return ParsedColumn(
            column.without(is_code), np.append(numbers[~is_code], np.nan), description
        )

    def numbers(self, column: TextColumn) -> np.ndarray:
        """Return each text's number, or NaN for a missing code. Any other text is an error."""
        mark = self.marks.choose(column) or self._assumed_mark(column)
        if mark is not None and not column.is_stored.all() and not column.description.decimal:
            self.marks.settle(column.name, mark)
        numbers = column.plain_numbers if mark != "," else None
        if numbers is None:
            numbers = parse_numbers(column.number_texts, mark or ".")
        if mark == "," and column.is_stored.any():
            numbers = np.where(column.is_stored, parse_numbers(column.texts, "."), numbers)
        _check_parsed(column, numbers, "numbers")
        is_code = np.isin(numbers, code_values(column.description.missing_codes))
        if column.description.detection_limit == "half":
            numbers = np.where(matches(column.texts, "^[<≤]"), numbers / 2, numbers)
        return np.where(is_code, np.nan, numbers)

    def _unit(self, column: TextColumn, numbers: np.ndarray) -> str:
        """Return the % or currency beside the numbers. Raise if mixed, or unlike the model's."""
        is_telling = np.abs(numbers) > 0
        position = self._grid.positions[column.name]
        if position in map(self._grid.position_of, self._options.percent):
            return ANY_UNIT
        if column.description.written_unit == ANY_UNIT or not is_telling.any():
            return ""
        found = dict(self._grid.source.currencies.get(position, {}))
        for unit in column.units:
            first = matches(column.texts, re.escape(unit)).argmax()
            found.setdefault(unit_key(unit), column.example(first))
        is_bare = is_telling & ~matches(column.texts, "%") if "%" in found else is_telling
        if not found or (list(found) == ["%"] and is_bare.any()):
            found[NO_UNIT] = column.example(is_bare.argmax())
        (unit, example), *others = found.items()
        if others:
            as_text = "" if column.known else f", or add --categorical {column.name!r}"
            same = f" If 12 and 12% mean the same, add --percent {column.name!r}." * ("%" in found)
            raise RuletreeError(
                f"Column {column.name!r} mixes units: {example}, but {others[0][1]}. Write them "
                f"alike{as_text}.{same}"
            )
        if column.known and not self._options.reads_literally:
            column.description.check_unit(column.name, unit, example)
        return unit

    def _assumed_mark(self, column: TextColumn) -> str | None:
        """Return "." for an unproved decimal mark, or None if it is irrelevant. Raise if unsafe."""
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

    # Dates.

    def dates(self, column: TextColumn) -> np.ndarray:
        """Parse each text as a date, and raise if one is ambiguous or not a date."""
        order = self.orders.choose(column)
        if order is None and (ambiguous := order_evidence(column.texts).ambiguous):
            example = column.example(column.listed.index(ambiguous))
            raise RuletreeError(
                f"In column {column.name!r}, {example} could have its day or its month first. Say "
                "which with --dates dmy or --dates mdy."
            )
        latest_year = column.description.latest_year
        days = parse_dates(column.texts, order or "dmy", latest_year or POSIX_LATEST_YEAR)
        _check_parsed(column, days, "dates")
        if not self._options.reads_literally and is_half_swapped(column.texts, days):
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
        """Warn or raise if a two-digit year is read as in the future, as a birth year might be."""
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

    # Categories.

    def _find_categories(self, column: TextColumn, keeps_errors: bool) -> ParsedColumn:
        """Read texts as categories, merging variants in case or spacing unless they seem meant."""
        description = column.description
        if not keeps_errors and (is_error := is_in(column.texts, SPREADSHEET_ERRORS)).any():
            self._warn_of_error(column, int(is_error.argmax()))
            description = Description(special_cells=ERROR_CELLS).updated(description)
            column = column.without(is_error)
        counts = column.counts_by_text
        keys = dict(zip(counts, map(spelling_key, counts), strict=True))
        keep_case: bool | None = self._options.keep_case or None
        if len(set(keys.values())) < len(keys) and not keep_case:
            case_tells = len(set(keys.values()) - MISSING_WORDS) == 1 or any(
                count > 1 and re.fullmatch(_GENOTYPE, key)
                for key, count in Counter(keys.values()).items()
            )
            keep_case = (column.is_nominal or case_tells) and not self._options.reads_literally
        merged = column.listed
        if keep_case is False:  # It is None where no two spellings are alike.
            commonest: dict[str, str] = {}
            for text in sorted(counts, key=lambda text: (-counts[text], text)):
                commonest.setdefault(keys[text], text)
            merged = [commonest[keys[text]] for text in column.listed]
            changed = next(at for at, text in enumerate(column.listed) if merged[at] != text)
            warn(
                f"Column {column.name!r} has spellings that differ only in case, spacing or a "
                f"final period, which are read as one: {column.example(changed)} as "
                f"{merged[changed]!r}. --keep-case keeps them apart."
            )
        values = pd.Series([*merged, None])  # In whichever type this pandas has for text.
        array = values.to_numpy() if values.dtype == object else values.array
        return ParsedColumn(column, array, description.replaced(keep_case=keep_case))

    def _warn_of_error(self, column: TextColumn, position: int) -> None:
        message = f"the spreadsheet's error {column.example(position)} is read as missing."
        self._warn_once(column, column.listed[position], message)

    def _match_categories(self, column: TextColumn, known: Column) -> ParsedColumn:
        """Map each text to a known category. Unmatched texts are kept, to be reported later."""
        if column.float_type != np.float64:  # A model may know the float32 0.4 widened.
            spelt = set(map(str, known.categories))
            widened = {own: exact_text(float(column.float_type(own))) for own in column.listed}
            texts = [widened[own] if widened[own] in spelt else own for own in column.listed]
            column = replace(column, texts=texts_array(texts))
        keeps_case = self._options.keep_case or known.description.keep_case
        key = str.strip if keeps_case else spelling_key
        categories = _KnownCategories(known, key, self._grid.own_entry(column.name))
        numbers = parse_numbers(column.texts if categories.by_number else texts_array([]), ".")
        if categories.by_number and known.description.decimal == ",":  # As in 1.000 and 2.000.
            by_comma = parse_numbers(column.texts, self._options.decimal or ",")
            numbers = np.where(column.is_stored | np.isnan(by_comma), numbers, by_comma)

        def category_of(position: int) -> Label | None:
            text = categories.spelling(column.listed[position])
            if (category := categories.exact_match(text)) is not None:
                return category
            if len(alike := categories.by_key.get(key(text), [])) == 1:
                if isinstance(alike[0], str):
                    message = f"{column.example(position)} is read as {alike[0]!r}."
                    self._warn_once(column, text, message)
                return alike[0]
            if text in SPREADSHEET_ERRORS and not known.refuses_special_cells:
                self._warn_of_error(column, position)
                return None
            if known.is_ordered and is_missing_rank(text):
                return None
            if not (by_number := categories.by_number):
                return text
            if text.lower() in MISSING_WORDS:
                return None
            if BOOLEAN_WORDS.get(text.lower()) in by_number:
                self._warn_once(column, "true", _BOOLEANS_AS_NUMBERS)
                return by_number[BOOLEAN_WORDS[text.lower()]]
            number = numbers[position]
            if text.removeprefix("-").isdecimal() and EXACT_INTEGERS <= abs(number) < np.inf:
                number = int(text)  # As a float it could be another.
            return by_number.get(number, text)

        values = np.array([*map(category_of, range(len(column.texts))), None], object)
        return ParsedColumn(column, values, column.description)


class _KnownCategories:
    """Lookups from the ways a file may spell a category to the model's category.

    The model and the file may each use either a code or its value label.
    """

    def __init__(self, known: Column, key: Callable[[str], str], in_file: Entry) -> None:
        label_of = known.description.label_of
        self._by_text = {str(category): category for category in known.categories}
        self._by_label = {label_of(own) or str(own): own for own in known.categories}
        self.by_number = {own: own for own in known.categories if not isinstance(own, str)}
        self.by_key: dict[str, list[Label]] = {}
        for text, category in self._by_text.items():
            self.by_key.setdefault(key(text), []).append(category)
        own_keys = set(self.by_key)
        for label, category in self._by_label.items():
            if key(label) not in own_keys:
                self.by_key.setdefault(key(label), []).append(category)
        # The file's own value labels take precedence over the model's.
        labelling = in_file.description if in_file.description.value_labels else known.description
        self._label_of = labelling.label_of
        # If the model's categories are labels, a labelled file's code 1 is not the label "1".
        knows_labels = self._by_text.keys() <= set(dict(known.description.value_labels).values())
        self._has_codes = knows_labels and in_file.shows_labels

    def spelling(self, text: str) -> str:
        """Return a cell's label if the file has codes and the model labels, or else its text."""
        return (self._has_codes and self._label_of(text)) or text

    def exact_match(self, text: str) -> Label | None:
        """Return the category that matches a text as is, unescaped, or by value label; or None."""
        if text in self._by_text:
            return self._by_text[text]
        is_escaped = text.startswith("'") and text.startswith(FORMULA_SIGNS, 1)
        if is_escaped and text[1:] in self._by_text:
            return self._by_text[text[1:]]
        return self._by_label.get((not self._has_codes and self._label_of(text)) or text)


def _read_booleans(column: TextColumn) -> ParsedColumn:
    booleans = [BOOLEAN_WORDS.get(text.lower()) for text in column.listed]
    if None in booleans:
        example = column.example(booleans.index(None))
        raise RuletreeError(f"Column {column.name!r} must be true or false, but has {example}.")
    values = np.array([*booleans, None], object if column.n_missing else bool)
    return ParsedColumn(column, values, column.description)


def _read_times(column: TextColumn) -> ParsedColumn:
    """Parse stored times and durations, so that a fit rejects them as it does in a data frame."""
    if column.cell_type == WORKBOOK_CELL:
        times = list(pd.to_timedelta(column.listed, errors="coerce"))
    else:
        by_text = {str(own): own for own in column.block.cells[column.name].unique().to_pylist()}
        times = [by_text[text] for text in column.listed]
    return ParsedColumn(column, np.array([*times, None], object), column.description)


def _check_parsed(column: TextColumn, values: np.ndarray, kind: str) -> None:
    """Raise, suggesting remedies, at the first text that did not parse as a number or a date."""
    failed = ~np.isfinite(values)
    if not failed.any():
        return
    position = failed.argmax()
    text = column.texts[position].as_py()
    remedies = ["Correct that", f"count it as missing with --na-values {text!r}"]
    if kind == "numbers" and is_beyond_limit(text):
        remedies[0] = "Read it as a number with --detection-limit half or limit"
    if not column.known:
        remedies.append(f"read the column as text with --categorical {column.name!r}")
    raise RuletreeError(
        f"Column {column.name!r} {'must hold' if column.known else 'holds'} {kind}, but has "
        f"{column.example(position)}. {', '.join(remedies[:-1])}, or {remedies[-1]}."
    )


def is_beyond_limit(text: str) -> bool:
    """Tell whether a text is a number beyond a detection limit, such as <0.5."""
    sign = re.match(BEYOND_LIMIT, text)
    return sign is not None and is_number(text[sign.end() :])


def is_missing_rank(text: str) -> bool:
    """Tell whether a text such as NA means missing in an ordered column. "none" does not."""
    return text.lower() in MISSING_WORDS and text.lower() != "none"
