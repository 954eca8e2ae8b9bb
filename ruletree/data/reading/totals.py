"""Recognising the rows of totals below a table."""

import re

import numpy as np

from ruletree.data.reading.arrays import is_in, texts_array
from ruletree.data.reading.cells import Block, text_of
from ruletree.data.reading.numbers import is_number, parse_numbers

_LABEL = (
    r"(?i)(grand |sub-?)?(totals?|sum|average|mean|summe|gesamt\w*|totaal|totale|total général"
    r"|somme|suma|summa|moyenne|mittelwert|итого|всего|合计|合計|总计|總計|합계|المجموع)"
    r"( ?\(.*\)| [a-z]+)?:?"
)
_MAX_ROWS = 3
_MIN_TERMS = 5  # A value may well equal the sum of fewer.


def count_totals_rows(end: Block, is_whole: bool) -> int:
    """How many of the last rows sum up the others. `end` is the table's end, or all of it."""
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
    words = [cell for cell in _cells(block, row) if cell and not is_number(cell)]
    return bool(words) and all(re.fullmatch(_LABEL, word) for word in words)


def _sums_up(above: Block, cells: list[str], is_whole: bool) -> bool:
    """A label alone is not enough, since Total may be a kind of surgery or of cover."""
    words = {cell for cell in cells if cell and not is_number(cell)}
    is_labelled = bool(words) and all(re.fullmatch(_LABEL, word) for word in words)
    if not is_labelled and (words or "" not in cells or not is_whole):
        return False
    columns = [text_of(column) for column in above.cells.columns]
    if any(is_in(texts, words).any() for texts in columns):
        return False
    has_gap = any(
        not cell and not is_in(texts, [""]).any()
        for cell, texts in zip(cells, columns, strict=True)
    )
    if is_labelled and has_gap:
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
