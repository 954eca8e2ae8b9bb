"""Warnings about columns that are read as they are written, but may be meant otherwise."""

import re
from collections.abc import Collection

import numpy as np

from ruletree._base.errors import warn
from ruletree._base.wording import exact_text, plural
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.columns import TextColumn
from ruletree.data.reading.numbers import code_values, is_number, parse_numbers

_MAX_CODES = 50
_USUAL_CODE = r"-9+(\.9+)?|-?9+[789](\.9+)?|-?(888+|777+)"


def warn_of_padded_amounts(column: TextColumn, is_code: np.ndarray) -> None:
    """Of a column of digits that is read as codes, if it has many."""
    position = is_code.argmax()
    if len(column.texts) > _MAX_CODES and column.texts[position].as_py().startswith("0"):
        warn(
            f"Column {column.name!r} is read as {len(column.texts):,} codes, because of the zeros "
            f"in front of {column.example(position)}. If they are amounts, add --numeric "
            f"{column.name!r}. --categorical says that they are codes."
        )


def warn_of_invalid(column: TextColumn, values: np.ndarray, *, is_date: bool) -> None:
    """`values` has one for each of the column's texts."""
    description = column.description
    if description.has_range and (is_invalid := description.is_invalid(values)).any():
        n_rows = int(column.counts[is_invalid].sum())
        example = column.example(is_invalid.argmax())
        warn(description.invalid_text(column.name, example, n_rows, is_date=is_date))


def warn_of_labelled_numbers(column: TextColumn) -> None:
    for code, label in column.description.value_labels:
        if code in column.listed:
            warn(
                f"Column {column.name!r} is read as numbers, also its {code}, which is labelled "
                f"{label!r}. Unless that is meant, make it a missing code, or the type category."
            )
            return


def warn_of_suspect_numbers(
    column: TextColumn, numbers: np.ndarray, na_values: Collection[str]
) -> None:
    """`numbers` has one for each of the column's texts."""
    if len(numbers) < 3 or numbers.dtype == object:
        return
    if not column.description.has_range:  # Or else the range tells.
        _warn_of_lone_code(column, numbers)
    _warn_of_lost_values(column, numbers, na_values)


def _warn_of_lone_code(column: TextColumn, numbers: np.ndarray) -> None:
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
    """A code that is given for every column may be a real value of this one."""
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
