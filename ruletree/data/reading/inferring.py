"""Deciding what each column of a file holds, and saying so."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.series import exact_numbers
from ruletree._base.threads import thread_map
from ruletree._base.wording import BOOLEAN_WORDS, MISSING_WORDS, exact_text, label_text, plural
from ruletree.columns.corrections import SPREADSHEET_ERRORS, Correction
from ruletree.columns.description import Description
from ruletree.data.reading.arrays import has_only, is_in, joined, matches, texts_array
from ruletree.data.reading.cells import WORKBOOK_CELL, Block
from ruletree.data.reading.columns import TextColumn, spelling_key
from ruletree.data.reading.conventions import Conventions, is_beyond_limit
from ruletree.data.reading.dates import is_date
from ruletree.data.reading.entries import Entries, Entry
from ruletree.data.reading.grid import Grid
from ruletree.data.reading.numbers import is_number
from ruletree.data.reading.suspects import (
    warn_of_invalid,
    warn_of_labelled_numbers,
    warn_of_padded_amounts,
    warn_of_suspect_numbers,
)

_SAMPLED_TEXTS = 2000
_SHOWN_CATEGORIES = 4
_MIN_ROWS_FOR_THREADS = 10_000
_CODE = r"^(?:0\d+|\d{17,})$"  # As floats, these would lose digits.
_GENOTYPE = r"(?:([a-hj-z])/?\1)+"  # Such as Aa or AaBb, but not the numeral II.


class _Reading(NamedTuple):
    """A value for each text of a column, and last the one for a missing value."""

    column: TextColumn
    values: Any
    note: str
    description: Description | None = None
    """With how it was written, if a model needs to know."""


class InferredColumns(NamedTuple):
    table: pd.DataFrame
    """Indexed by line."""
    notes: dict[str, str]
    """How each column was read."""
    descriptions: dict[str, Description]
    """What a model keeps of each."""


def infer_columns(
    grid: Grid, block: Block, entries: Entries, *, keeps_text: bool = False
) -> InferredColumns:
    """The columns that have an entry.

    With `keeps_text`, whatever is not numbers or dates is text, as the file spells it.
    """
    n_threads = pa.cpu_count() if len(block.lines) >= _MIN_ROWS_FOR_THREADS else 1

    def prepared(name: str) -> TextColumn:
        column = grid.column(block, name, entries[name].description)
        _ = column.measured  # Worked out here, side by side. What can warn comes later, in order.
        return _with_labels(column, entries[name])

    columns = thread_map(prepared, entries, n_threads)
    conventions = Conventions(grid, has_model=False)
    types = [
        entries[column.name].type or _infer_type(column, entries[column.name]) for column in columns
    ]
    for column, kind in zip(columns, types, strict=True):
        if kind == "number":
            conventions.marks.learn(column.measured)
        elif kind == "date":
            conventions.orders.learn(column.measured)

    readings = []
    for column, kind in zip(columns, types, strict=True):
        entry = entries[column.name]
        is_declared = entry.type in ("category", "ordered")
        if not (keeps_text or is_declared) and _holds_times(column):
            reading = _read_stored_times(column)
        elif kind == "number":
            reading = _read_numbers(column.measured, conventions)
            warn_of_suspect_numbers(reading.column, reading.values[:-1], grid.na_values)
            if entry.is_input and not (entry.shows_labels and entry.type == "number"):
                warn_of_labelled_numbers(reading.column)
        elif kind == "date":
            reading = _read_dates(column.measured, conventions)
        elif kind == "boolean" or (not keeps_text and _holds_booleans(column, grid, is_declared)):
            reading = _read_booleans(column.measured)
        else:
            reading = _read_categories(column.categorical, grid, entry, keeps_errors=keeps_text)
        readings.append(_with_missing_noted(reading, column))

    names = list(entries)
    typed = thread_map(lambda read: read.values.take(read.column.inverse), readings, n_threads)
    return InferredColumns(
        pd.DataFrame(dict(zip(names, typed, strict=True)), block.lines, copy=False),
        {name: reading.note for name, reading in zip(names, readings, strict=True)},
        {
            name: _applying(reading.description or reading.column.description, kind)
            for name, reading, kind in zip(names, readings, types, strict=True)
        },
    )


def _applying(description: Description, kind: str) -> Description:
    """Without the options that are given for all columns, and mean nothing for this one."""
    return description.replaced(
        detection_limit=description.detection_limit if kind == "number" else None,
        latest_year=description.latest_year if kind == "date" else None,
    )


def _has_only_labelled_codes(column: TextColumn) -> bool:
    description = column.description
    return bool(description.value_labels) and all(
        map(description.label_of, column.categorical.listed)
    )


def _with_labels(column: TextColumn, entry: Entry) -> TextColumn:
    """In place of its codes, if the file labels every one of them."""
    if not (entry.shows_labels and entry.type != "number" and _has_only_labelled_codes(column)):
        return column
    coded = column.categorical
    texts = texts_array([str(column.description.label_of(code)) for code in coded.listed])
    return replace(coded, texts=texts, is_stored=np.zeros(len(texts), bool), is_labelled=True)


def _with_missing_noted(reading: _Reading, given: TextColumn) -> _Reading:
    note = reading.note
    if len(reading.column.texts) < len(given.texts):
        words = given.texts.filter(~is_in(given.texts, reading.column.listed)).to_pylist()
        note += f"; {', '.join(map(repr, sorted(set(words))[:_SHOWN_CATEGORIES]))} read as missing"
    if n_missing := reading.column.n_missing:
        note += f"; {plural(n_missing, 'missing value')}"
    return reading._replace(note=note)


def _infer_type(column: TextColumn, entry: Entry) -> str:
    """Numbers or dates, if all but a few stray words are. Those few are an error later."""
    present = column.measured
    if not len(present.texts):
        return "category" if len(column.texts) else "number"
    if column.is_labelled or (entry.is_input and _has_only_labelled_codes(column)):
        return "category"
    if present.plain_numbers is not None:
        return "category" if _holds_codes(present) else "number"
    texts = present.texts[:_SAMPLED_TEXTS].to_pylist()
    is_plain = np.array([is_number(text) for text in texts])
    as_number = is_plain
    if present.description.detection_limit is not None and is_plain.any():
        as_number = is_plain | [is_beyond_limit(text) for text in texts]
    for kind in "number", "date":
        passes = as_number if kind == "number" else np.array(list(map(is_date, texts)))
        share = 1.0 if passes.all() else _share_of_rows(present, passes)
        if share < 0.5 or (kind == "number" and _holds_codes(present)):
            continue
        has_few_words = np.count_nonzero(~passes) <= 10 <= np.count_nonzero(passes)
        if share >= 0.98 or has_few_words:
            return kind
        advice = "If that stands for a missing value, say so with --na-values."
        if is_beyond_limit(texts[passes.argmin()]):
            advice = "If that is a laboratory's limit, --detection-limit reads it as a number."
        warn(
            f"Column {column.name!r} is read as categories, since beside {kind}s it has "
            f"{present.example(passes.argmin())}. {advice}"
        )
    return "category"


def _share_of_rows(column: TextColumn, passes: np.ndarray) -> float:
    if not passes.any():
        return 0.0
    counts = column.counts[: len(passes)]
    return counts[passes].sum() / counts.sum()


def _holds_codes(column: TextColumn) -> bool:
    """Whether a text such as 007 shows that a column of digits holds codes and not amounts."""
    characters = joined(column.texts).to_pybytes()
    if b"." in characters or b"," in characters:
        return False
    is_code = matches(column.texts, _CODE) & ~column.is_stored
    if is_code.any():
        warn_of_padded_amounts(column, is_code)
    return bool(is_code.any())


def _read_dates(column: TextColumn, conventions: Conventions) -> _Reading:
    dates = conventions.dates(column)
    warn_of_invalid(column, dates.astype(np.float64), is_date=True)
    values = np.append(dates, np.datetime64("NaT", "D")).astype("datetime64[s]")
    if not len(dates):
        return _Reading(column, values, "empty")
    note = f"dates from {dates.min()} to {dates.max()}"
    if column.texts[0].as_py() != str(dates[0]):
        note += f" ({column.texts[0].as_py()!r} is {dates[0]})"
    shows_order = bool(matches(column.texts, r"^\d\d?[/-]\d").any())
    return _Reading(column, values, note, conventions.orders.described(column, shows_order))


def _read_numbers(column: TextColumn, conventions: Conventions) -> _Reading:
    numbers = conventions.numbers(column)
    unit = conventions.unit(column, numbers)
    column = column.without(np.isnan(numbers))
    numbers = numbers[~np.isnan(numbers)]
    warn_of_invalid(column, numbers, is_date=False)
    values = np.append(numbers, np.nan).astype(column.float_type)
    if not len(numbers):
        return _Reading(column, values, "empty")
    note = f"numbers from {exact_text(numbers.min())} to {exact_text(numbers.max())}"
    if column.plain_numbers is None:
        sample = column.texts[:_SAMPLED_TEXTS]
        # A value beyond a limit, or else the first with a unit, a comma or the like.
        shown = 2 * matches(sample, "^[<>≤≥]") + matches(sample, "[^-+0-9.eE]")
        if shown.any():
            note += (
                f" ({sample[shown.argmax()].as_py()!r} is {exact_text(numbers[shown.argmax()])})"
            )
    if np.abs(numbers).max() < 2 ** (np.finfo(column.float_type).nmant + 1):
        if not column.n_missing and np.all(numbers == np.rint(numbers)):
            values = np.append(numbers, 0).astype(np.int64)
    elif (
        column.float_type == np.float64
        and column.is_stored.any()
        and has_only(column.texts, b"-0123456789")
    ):
        integers = [*map(int, column.listed), None if column.n_missing else 0]
        values = exact_numbers(pd.Series(integers, dtype=object)).to_numpy()
    shows_mark = not has_only(column.written, bytes(range(256)).translate(None, b".,"))
    description = conventions.marks.described(column, shows_mark).replaced(written_unit=unit)
    return _Reading(column, values, note, description)


def _holds_booleans(column: TextColumn, grid: Grid, is_declared: bool) -> bool:
    """Stored Booleans, or in a text file the words true and false, unless the user wants text."""
    present = column.measured
    if not len(present.texts) or not has_only(present.texts, b"truefalsTRUEFALS"):
        return False
    words = {text.lower() for text in present.listed}
    if not words <= BOOLEAN_WORDS.keys():
        return False
    if grid.source.separator is None:
        return bool(present.is_stored.all())
    keeps_spellings = grid.options.keep_case and len(set(present.listed)) > len(words)
    return not (is_declared or keeps_spellings)


def _read_booleans(column: TextColumn) -> _Reading:
    booleans = [BOOLEAN_WORDS.get(text.lower()) for text in column.listed]
    if None in booleans:
        example = column.example(booleans.index(None))
        raise RuletreeError(f"Column {column.name!r} must be true or false, but has {example}.")
    values = np.array([*booleans, None], object if column.n_missing else bool)
    return _Reading(column, values, "true or false")


def _holds_times(column: TextColumn) -> bool:
    kind = column.block.cells[column.name].type
    if kind == WORKBOOK_CELL:
        return set(matches(column.texts.filter(column.is_stored), ":")) == {True}
    return pa.types.is_time(kind) or pa.types.is_duration(kind)


def _read_stored_times(column: TextColumn) -> _Reading:
    """No learner takes these, so a fit refuses them as it does in a frame."""
    cells = column.block.cells[column.name]
    if cells.type == WORKBOOK_CELL:
        times = list(pd.to_timedelta(column.listed, errors="coerce"))
    else:
        by_text = {str(value): value for value in cells.unique().to_pylist()}
        times = [by_text[text] for text in column.listed]
    return _Reading(column, np.array([*times, None], object), "times or durations")


def _read_categories(column: TextColumn, grid: Grid, entry: Entry, keeps_errors: bool) -> _Reading:
    """Spellings of one category are all read as the commonest of them, unless case tells."""
    is_error = is_in(column.texts, SPREADSHEET_ERRORS)
    if is_error.any() and not keeps_errors:
        example = column.example(is_error.argmax())
        warn(f"In column {column.name!r}, the spreadsheet's error {example} is read as missing.")
        grid.note_correction(column.name, Correction.ERROR)
        column = column.without(is_error)
    counts: Counter[str] = Counter()
    for text, count in zip(column.listed, column.counts.tolist(), strict=True):
        counts[text] += count
    keys = dict(zip(counts, map(spelling_key, counts), strict=True))
    keep_case: bool | None = grid.options.keep_case or None
    if len(set(keys.values())) < len(keys) and not keep_case:
        named = set(keys.values()) - MISSING_WORDS
        is_declared = entry.is_nominal or column.is_labelled
        case_tells = len(named) == 1 or any(
            count > 1 and re.fullmatch(_GENOTYPE, key)
            for key, count in Counter(keys.values()).items()
        )
        keep_case = (is_declared or case_tells) and not grid.options.reads_literally
    key = str if keep_case else keys.__getitem__
    commonest: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        commonest.setdefault(key(text), text)
    merged = [commonest[key(text)] for text in column.listed]
    if changed := [index for index, text in enumerate(column.listed) if merged[index] != text]:
        warn(
            f"Column {column.name!r} has spellings that differ only in case, spacing or a final "
            f"period, which are read as one: {column.example(changed[0])} as "
            f"{merged[changed[0]]!r}. --keep-case keeps them apart."
        )
    values = pd.Series([*merged, None])  # In whichever type this pandas has for text.
    note = _categories_note(list(commonest.values()))
    array = values.to_numpy() if values.dtype == object else values.array
    return _Reading(column, array, note, column.description.replaced(keep_case=keep_case))


def _categories_note(categories: Sequence[str]) -> str:
    size = "1 category" if len(categories) == 1 else f"{len(categories):,} categories"
    shown = [label_text(text[:30]) for text in categories[:_SHOWN_CATEGORIES]]
    if len(categories) > _SHOWN_CATEGORIES:
        shown.append("…")
    return f"{size}: {', '.join(shown)}"
