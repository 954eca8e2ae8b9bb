"""Recognising the rows of totals below a table."""

import re

import numpy as np
import pyarrow as pa

from ruletree._base.errors import warn
from ruletree.data.reading.arrays import is_in, texts_array
from ruletree.data.reading.cells import Block, text_of
from ruletree.data.reading.numbers import is_number, parse_numbers

_LABEL = (
    r"(?i)(grand |sub-?)?(totals?|sum|average|mean|summe|gesamt\w*|totaal|totale|total général"
    r"|somme|suma|summa|moyenne|mittelwert|итого|всего|合计|合計|总计|總計|합계|المجموع)"
    r"( ?\(.*\)| [a-z]+)?:?"
)
_STATISTIC = (
    r"(?i)(s\.?d|std|std\.? ?dev|standard deviation|min(imum)?|max(imum)?|median|count)\.?:?"
)
_MEAN = r"(?i)average|mean|moyenne|mittelwert"
_MAX_ROWS = 6
_MAX_FOOTNOTES = 3
_MIN_TERMS = 5  # A value may well equal the sum of fewer.


def count_totals_rows(end: Block, is_whole: bool) -> int:
    """How many of the last rows sum up the others, with any footnotes below those.

    `end` is the table's end, or all of it. A last row that only seems to do so gives a warning.
    """
    n_rows = len(end.lines)
    for n_notes in range(_MAX_FOOTNOTES + 1):
        last = n_rows - n_notes - 1
        if n_totals := _count_summing_rows(end.rows(0, last + 1), is_whole):
            return n_totals + n_notes
        if last < 2:
            return 0
        if not _is_footnote(end, last):
            break
    words = _words(_cells(end, last))
    if _are_labels(words) and not _occur_in(end.rows(0, last), words):
        warn(
            f"Line {end.lines[last]} says {min(words)!r}, but does not sum up the rows above, so "
            "it is read as data. If the file has totals or subtotals, take them out."
        )
    return 0


def _is_footnote(block: Block, row: int) -> bool:
    first, *others = _cells(block, row)
    return len(others) > 1 and not any(others) and not is_number(first)


def _words(cells: list[str]) -> set[str]:
    return {cell for cell in cells if cell and not is_number(cell)}


def _are_labels(words: set[str]) -> bool:
    return bool(words) and all(re.fullmatch(_LABEL, word) for word in words)


def _occur_in(block: Block, words: set[str]) -> bool:
    return any(is_in(text_of(column), words).any() for column in block.cells.columns)


def _count_summing_rows(end: Block, is_whole: bool) -> int:
    n_rows = len(end.lines)
    n_totals = 0
    while n_totals < min(_MAX_ROWS, n_rows - 2) and _has_label(end, n_rows - n_totals - 1):
        n_totals += 1
    # Each is compared with the rows above all of them, and the first that is data ends the table.
    for n_found in range(max(n_totals, 1), 0, -1):
        first = n_rows - n_found
        if first >= 2 and _sums_up(end.rows(0, first), _cells(end, first), is_whole):
            return n_found
    return 0


def _cells(block: Block, row: int) -> list[str]:
    return [text_of(column[row : row + 1])[0].as_py().strip() for column in block.cells.columns]


def _has_label(block: Block, row: int) -> bool:
    """Whether it has only numbers beside a word such as Total."""
    words = _words(_cells(block, row))
    return _are_labels(words) or (len(words) == 1 and bool(re.fullmatch(_STATISTIC, min(words))))


def _sums_up(above: Block, cells: list[str], is_whole: bool) -> bool:
    """A label alone is not enough, since Total may be a kind of surgery or of cover."""
    words = _words(cells)
    is_labelled = _are_labels(words)
    if not is_labelled and (words or "" not in cells or not is_whole):
        return False
    if _occur_in(above, words):
        return False
    columns = [text_of(column) for column in above.cells.columns]
    has_gap = any(
        not cell and not is_in(texts, [""]).any()
        for cell, texts in zip(cells, columns, strict=True)
    )
    if is_labelled and has_gap:
        return True
    figures = [(cell, texts) for cell, texts in zip(cells, columns, strict=True) if is_number(cell)]
    says_mean = is_labelled and re.search(_MEAN, min(words))
    if says_mean and figures and all(_is_mean(*figure) for figure in figures):
        return True
    for cell, texts in zip(cells, columns, strict=True):
        for mark in ".," if is_number(cell) else ():
            terms = np.nan_to_num(parse_numbers(texts, mark), posinf=0, neginf=0)
            stated = parse_numbers(texts_array([cell]), mark)[0]
            total = terms.sum()
            is_sum = np.isclose(stated, total, rtol=1e-6) or (not is_whole and stated > total > 0)
            if is_sum and np.count_nonzero(terms) >= (2 if is_labelled else _MIN_TERMS):
                return is_labelled or has_gap
    return False


def _is_mean(cell: str, texts: pa.Array) -> bool:
    """To the digits that it is written with."""
    for mark in ".,":
        terms = parse_numbers(texts, mark)
        terms = terms[np.isfinite(terms)]
        stated = parse_numbers(texts_array([cell]), mark)[0]
        rounding = 0.5 * 10.0 ** -len(cell.partition(mark)[2])
        if len(terms) and abs(stated - terms.mean()) <= rounding + 1e-9 * abs(stated):
            return True
    return False
