"""Inferring each column's type from its cells, with notes and warnings for the user."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from heapq import nsmallest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.series import EXACT_INTEGERS, exact_numbers
from ruletree._base.threads import thread_map
from ruletree._base.wording import BOOLEAN_WORDS, Label, exact_text, label_text, plural
from ruletree.columns.column import Column, ColumnKind, plain_label
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.columns.texts import (
    code_values,
    has_only,
    is_date,
    is_in,
    is_number,
    joined_bytes,
    matches,
    parse_numbers,
    plain_numbers,
    shows_point,
    texts_array,
)
from ruletree.data.inference import natural_order, order_text
from ruletree.data.reading.cells import WORKBOOK_CELL, Block, TextColumn, text_of
from ruletree.data.reading.column_reader import (
    ColumnReader,
    ParsedColumn,
    is_beyond_limit,
    is_missing_rank,
)
from ruletree.data.reading.grid import Grid
from ruletree.data.reading.options import Entries, Entry, integers_or_texts

MIN_WIDE_COLUMNS = 100
_SAMPLED_TEXTS = 2000
_SHOWN_CATEGORIES = 4
_MIN_ROWS_FOR_THREADS = 10_000
_MAX_CODES = 50
_USUAL_CODE = r"-9+(\.9+)?|-?9+[789](\.9+)?|-?(888+|777+)"
_CODE = r"^(?:0\d+|\d{17,})$"  # As floats, these would lose digits.


def infer_columns(
    grid: Grid, block: Block, entries: Entries, *, keeps_text: bool = False
) -> tuple[pd.DataFrame, dict[str, str], dict[str, Description]]:
    """Parse the columns named in `entries`, each as its declared type or else an inferred one.

    With `keeps_text`, whatever is not numbers or dates stays unordered text. Returns a data frame
    indexed by line, a note for the user by column, and a `Description` by column.
    """

    def prepared(name: str) -> TextColumn:
        entry = entries[name]
        if entry.order is not None and not keeps_text:
            known = Column(name, ColumnKind.ORDERED, entry.order, description=entry.description)
            return grid.column(block, name, entry, known)
        column = grid.column(block, name, entry)
        _ = column.measured  # Fill the cache in parallel. Steps that warn run later, in order.
        if entry.shows_labels and entry.type != "number" and _has_only_labelled_codes(column):
            coded = column.categorical
            texts = texts_array([str(coded.description.label_of(code)) for code in coded.listed])
            is_stored = np.zeros(len(texts), bool)
            return replace(
                coded, texts=texts, is_stored=is_stored, is_nominal=True, is_labelled=True
            )
        return column

    n_threads = pa.cpu_count() if len(block.lines) >= _MIN_ROWS_FOR_THREADS else 1
    bare = _bare_columns(grid, block, entries)
    firsts = {own.dtype: name for name, own in reversed(bare.items())}
    inferred = [name for name in entries if name not in bare or name in firsts.values()]
    columns = thread_map(prepared, inferred, n_threads)
    kinds = [_choose_kind(column, entries[column.name], grid, keeps_text) for column in columns]
    reader = ColumnReader(grid)
    values: dict[str, Any] = dict.fromkeys(entries)
    notes, descriptions = dict.fromkeys(entries, ""), dict.fromkeys(entries, UNDESCRIBED)
    for given, kind, parsed in zip(columns, kinds, reader.read(columns, kinds), strict=True):
        parsed, note = _summarised(parsed, kind, reader)
        if kind == "number":
            _warn_of_suspect_numbers(parsed, entries[given.name], grid.na_values)
        values[given.name] = parsed.values.take(parsed.column.inverse)
        notes[given.name] = note + _missing_note(parsed, given)
        descriptions[given.name] = parsed.description
    for name, numbers in bare.items():
        values[name], notes[name] = numbers, _range_note(numbers)
        descriptions[name] = descriptions[firsts[numbers.dtype]]
    table = pd.DataFrame(values, block.lines, copy=False)
    for name, entry in entries.items():
        has_order = (entry.type == "ordered" or entry.is_ordinal) and not keeps_text
        if has_order and (ordered := _put_in_order(table[name], entry)):
            table[name], notes[name] = ordered
    return table, notes, descriptions


def _bare_columns(grid: Grid, block: Block, entries: Entries) -> dict[str, np.ndarray]:
    """Parse the columns of a wide file that hold only bare numbers, and leave nothing in doubt.

    Inference takes half a millisecond a column, so of these it sees only the first of each dtype.
    """
    options = grid.options
    is_plain = not (grid.na_values or grid.missing_codes or options.percent or options.decimal)
    if not (is_plain and grid.source.separator and len(entries) >= MIN_WIDE_COLUMNS):
        return {}
    found, undeclared = {}, Entry()
    for name, cells in zip(block.cells.column_names, block.cells.columns, strict=True):
        texts = text_of(cells)
        numbers = plain_numbers(texts, ".") if entries.get(name) == undeclared else None
        if numbers is None or not len(numbers):
            continue
        low, high = float(numbers.min()), float(numbers.max())
        has_code = any(re.fullmatch(_USUAL_CODE, exact_text(own)) for own in (low, high))
        if has_code or not -EXACT_INTEGERS < low < high < EXACT_INTEGERS:
            continue
        if (numbers % 1).any():
            if shows_point(texts):
                found[name] = numbers
        elif texts.equals(pa.array(whole := numbers.astype(np.int64)).cast(pa.string())):
            found[name] = whole
    return found


# Choosing a column's kind.


def _choose_kind(column: TextColumn, entry: Entry, grid: Grid, keeps_text: bool) -> str:
    """Return the kind as which `ColumnReader.read` is to parse a column."""
    is_declared = entry.type in ("category", "ordered")
    if not (keeps_text or is_declared) and _holds_times(column):
        return "time"
    kind = entry.type or _infer_type(column, entry)
    if kind in ("number", "date", "boolean"):
        return kind
    if keeps_text:
        return "text"
    is_boolean = not column.known and _holds_booleans(column, grid, is_declared)
    return "boolean" if is_boolean else "category"


def _has_only_labelled_codes(column: TextColumn) -> bool:
    description = column.description
    return bool(description.value_labels) and all(
        map(description.label_of, column.categorical.listed)
    )


def _infer_type(column: TextColumn, entry: Entry) -> str:
    """Return "number" or "date" if all but a few stray texts are, or else "category".

    The stray texts are refused later, when the column is parsed.
    """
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
        is_mixed = passes.any() and not passes.all()
        share = np.average(passes, weights=present.counts[: len(passes)] if is_mixed else None)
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


def _holds_codes(column: TextColumn) -> bool:
    """Tell whether a text such as 007 shows that a column of digits holds codes, not amounts."""
    characters = joined_bytes(column.texts).to_pybytes()
    if b"." in characters or b"," in characters:
        return False
    is_code = matches(column.texts, _CODE) & ~column.is_stored
    if not is_code.any():
        return False
    if len(column.texts) > _MAX_CODES and column.texts[is_code.argmax()].as_py().startswith("0"):
        warn(
            f"Column {column.name!r} is read as {len(column.texts):,} codes, because of the zeros "
            f"in front of {column.example(is_code.argmax())}. If they are amounts, add --numeric "
            f"{column.name!r}. --categorical says that they are codes."
        )
    return True


def _holds_times(column: TextColumn) -> bool:
    if column.cell_type == WORKBOOK_CELL:
        return set(matches(column.texts.filter(column.is_stored), ":")) == {True}
    return pa.types.is_time(column.cell_type) or pa.types.is_duration(column.cell_type)


def _holds_booleans(column: TextColumn, grid: Grid, is_declared: bool) -> bool:
    """Tell whether cells are stored Booleans, or a text file's undeclared true and false."""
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


# Notes for the user on how each column was read.


def _summarised(parsed: ParsedColumn, kind: str, reader: ColumnReader) -> tuple[ParsedColumn, str]:
    """Return the column with its format recorded and dtype narrowed, and a note on its values."""
    column, values, description = parsed
    note = {"boolean": "true or false", "time": "times or durations"}.get(kind, "empty")
    if kind == "number" and len(column.texts):
        _warn_of_invalid(column, values[:-1], is_date=False)
        shows_mark = not has_only(column.written, bytes(range(256)).translate(None, b".,"))
        description = reader.marks.describe(parsed, shows_mark)
        note = _numbers_note(column, values[:-1])
    elif kind == "date" and len(column.texts):
        dates = values[:-1].astype("datetime64[D]")
        _warn_of_invalid(column, dates.astype(np.float64), is_date=True)
        shows_order = bool(matches(column.texts, r"^\d\d?[/-]\d").any())
        description = reader.orders.describe(parsed, shows_order)
        note = f"dates from {dates.min()} to {dates.max()}"
        if (first := column.texts[0].as_py()) != str(dates[0]):
            note += f" ({first!r} is {dates[0]})"
    elif kind == "category" and not column.known:
        note = _categories_note(column, values[:-1].tolist())
    # These two options are given for all columns, but each means something for one kind only.
    description = description.replaced(
        detection_limit=description.detection_limit if kind == "number" else None,
        latest_year=description.latest_year if kind == "date" else None,
    )
    values = _in_narrowest_type(column, values) if kind == "number" else values
    return ParsedColumn(column, values, description), note


def _in_narrowest_type(column: TextColumn, values: np.ndarray) -> np.ndarray:
    """Convert a column's numbers to integers if all are whole, or else to the file's floats."""
    numbers = values[:-1]
    is_stored_wide = column.float_type == np.float64 and column.is_stored.any()
    if np.abs(numbers).max(initial=0) < 2 ** (np.finfo(column.float_type).nmant + 1):
        if len(numbers) and not column.n_missing and np.all(numbers == np.rint(numbers)):
            return np.append(numbers, 0).astype(np.int64)
    elif is_stored_wide and has_only(column.texts, b"-0123456789"):  # Floats would round these.
        integers = [*map(int, column.listed), None if column.n_missing else 0]
        return exact_numbers(pd.Series(integers, dtype=object)).to_numpy()
    return values.astype(column.float_type, copy=False)


def _range_note(numbers: np.ndarray) -> str:
    return f"numbers from {exact_text(float(numbers.min()))} to {exact_text(float(numbers.max()))}"


def _numbers_note(column: TextColumn, numbers: np.ndarray) -> str:
    note = _range_note(numbers)
    if column.plain_numbers is not None:
        return note
    sample = column.texts[:_SAMPLED_TEXTS]
    # The example is a value beyond a limit, or else the first with a unit, a comma or the like.
    interest = 2 * matches(sample, "^[<>≤≥]") + matches(sample, "[^-+0-9.eE]")
    at = interest.argmax()
    return f"{note} ({sample[at].as_py()!r} is {exact_text(numbers[at])})" if interest[at] else note


def _categories_note(column: TextColumn, categories: list[str]) -> str:
    """Return a note with the number of categories and the commonest few."""
    counts, distinct = column.counts_by_text, set(categories)
    commonest = nsmallest(_SHOWN_CATEGORIES, distinct, key=lambda text: (-counts[text], text))
    size = "1 category" if len(distinct) == 1 else f"{len(distinct):,} categories"
    shown = [label_text(text[:30]) for text in commonest]
    return f"{size}: {', '.join(shown)}{', …' * (len(distinct) > len(shown))}"


def _missing_note(parsed: ParsedColumn, given: TextColumn) -> str:
    """Return a note on which `given` texts were read as missing, and the missing count."""
    note = ""
    if len(parsed.column.texts) < len(given.texts):
        words = given.texts.filter(~is_in(given.texts, parsed.column.listed)).to_pylist()
        note = f"; {', '.join(map(repr, sorted(set(words))[:_SHOWN_CATEGORIES]))} read as missing"
    n_missing = parsed.column.n_missing
    return f"{note}; {plural(n_missing, 'missing value')}" if n_missing else note


# Ordered categories.


def _put_in_order(values: pd.Series, entry: Entry) -> tuple[pd.Series, str] | None:
    """Return a column as an ordered categorical with a note, or None if it has no order.

    The order is the declared one, or that of its value labels' codes, or the natural one.
    """
    present = values.dropna()
    if entry.order is not None:
        if len(unlisted := present[~present.isin(entry.order)]):
            value, line = unlisted.iloc[0], unlisted.index[0]
            raise RuletreeError(
                f"Column {values.name!r} has {value!r} on line {line}, which its order does not "
                f"list. {unknown_name_error('category', value, entry.order)}"
            )
        return as_ordered(values, entry.order, "as listed")
    labels = list(dict.fromkeys(label for _, label in entry.description.value_labels))
    if labels and present.isin(labels).all():
        return as_ordered(values, labels, "as their codes are")
    if entry.type != "ordered":
        return None
    texts = [value for value in present.unique() if not is_missing_rank(str(value))]
    ranks = integers_or_texts([plain_label(text, "A category") for text in texts])
    values = values.astype(object).map(dict(zip(texts, ranks, strict=True)))
    return as_ordered(values, natural_order(ranks), "in natural order")


def as_ordered(
    values: pd.Series, order: Sequence[Label], how: str, *, whole: bool = True
) -> tuple[pd.Series, str]:
    """Return a column as an ordered categorical, and a note that says `how` it was ordered."""
    ordered = values.astype(pd.CategoricalDtype(order, ordered=True))
    note = f"ordered categories, {how}: {order_text(order, whole=whole)}"
    n_missing = int(ordered.isna().sum())
    return ordered, f"{note}; {plural(n_missing, 'missing value')}" if n_missing else note


# Warnings about values that are read as they are written, but may be meant otherwise.


def _warn_of_invalid(column: TextColumn, values: np.ndarray, *, is_date: bool) -> None:
    description = column.description
    if description.has_range and (is_invalid := description.is_invalid(values)).any():
        n_rows = int(column.counts[is_invalid].sum())
        example = column.example(is_invalid.argmax())
        warn(description.invalid_text(column.name, example, n_rows, is_date=is_date))


def _warn_of_suspect_numbers(
    parsed: ParsedColumn, entry: Entry, na_values: Collection[str]
) -> None:
    """Warn of numbers that may be codes, and of missing codes that may be numbers."""
    column, numbers = parsed.column, parsed.values[:-1]
    if len(numbers) >= 3 and numbers.dtype != object:
        if not column.description.has_range:  # With a valid range, its own warning covers this.
            _warn_of_lone_code(column, numbers)
        _warn_of_lost_values(column, numbers, na_values)
    is_meant = not entry.is_input or (entry.shows_labels and entry.type == "number")
    for code, label in () if is_meant else column.description.value_labels:
        if code in column.listed:
            warn(
                f"Column {column.name!r} is read as numbers, also its {code}, which is labelled "
                f"{label!r}. Unless that is meant, make it a missing code, or the type category."
            )
            return


def _warn_of_lone_code(column: TextColumn, numbers: np.ndarray) -> None:
    """Warn of a least or greatest value such as -99 or 999 that lies far from the rest."""
    for position in numbers.argmin(), numbers.argmax():
        code = float(numbers[position])
        if not re.fullmatch(_USUAL_CODE, exact_text(code)):
            continue
        # Its neighbours, such as 997 and 998 beside 999, are codes too.
        rest = numbers[(numbers > code + 2) | (numbers < code - 2)].astype(np.float64)
        if len(rest) < 2:
            continue
        low, high = rest.min(), rest.max()
        distance = max(low - code, code - high)
        if distance / 2 > high / 2 - low / 2 > 0 or code < 0 <= low:
            warn(
                f"Column {column.name!r} has {column.example(position)}, far from its other values "
                f"({exact_text(low)} to {exact_text(high)}). If that stands for a missing value, "
                f"add --na-values {f'{column.name}={exact_text(code)}'!r}."
            )


def _warn_of_lost_values(
    column: TextColumn, numbers: np.ndarray, na_values: Collection[str]
) -> None:
    """Warn if a number in `na_values`, which apply to all columns, is within this one's range."""
    for text in filter(is_number, na_values):
        if not numbers.min() < (code := code_values((text,)).sum()) < numbers.max():
            continue
        cells = text_of(column.block.cells[column.name])
        if n_lost := np.any([parse_numbers(cells, mark) == code for mark in ".,"], axis=0).sum():
            warn(
                f"In column {column.name!r}, {text} is read as missing in {plural(n_lost, 'row')}, "
                f"though it lies among the real values. To name one column, give --na-values "
                f"COLUMN={text}."
            )
