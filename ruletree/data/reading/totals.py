"""Recognising rows of totals: a word such as Total, or an empty label, and numbers that add up."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.errors import warn
from ruletree._base.wording import plural
from ruletree.columns.texts import (
    decimal_evidence,
    is_in,
    is_number,
    joined_bytes,
    matches,
    parse_numbers,
    to_numpy,
)
from ruletree.data.reading.cells import WORKBOOK_CELL, Block, distinct_cells, text_of

_MEAN = "average|mean|moyenne|mittelwert"
_WORD = (
    rf"(?:grand |sub-?)?(?:totals?|sum|(?:over)?all|{_MEAN}|(?:zwischen)?summe|gesamt\w*|totaal"
    "|ergebnis|totale|total général"
    "|somme|suma|summa|итого|всего|合计|合計|小计|小計|总计|總計|합계|المجموع)"
)
_ALONE = rf"(?i){_WORD}(?: ?\(.*\))?:?"
_LABEL = rf"(?i)(?:^| |-){_WORD}(?:$|[ :(])"
_MAX_LABEL_BYTES = 60
_STATISTIC = r"(?:s\.?d|std|std\.? ?dev|standard deviation|min(?:imum)?|max(?:imum)?|median|count)"
_MAX_ROWS_BELOW = 8
_MIN_TERMS = 5  # A value may well equal the sum of fewer.

_Labels = dict[int, str | int]
"""Candidate total rows: by row, its label such as "Total", or the column of its blank label."""


def without_totals(blocks: Iterator[Block], mark: str, only_last: bool) -> Iterator[Block]:
    """Yield at least one block, without the rows of totals, and warn if there were any.

    Each block is compared with its neighbours only, to bound memory. `mark` is the default
    decimal mark. With `only_last`, only the last rows of the table can be totals.
    """
    ordinary: set[str | int] = set()  # The labels that have turned out to be data.
    left_out: list[int] = []

    def cleaned(block: Block, after: list[Block]) -> Block:
        if (only_last and after) or not _labels(block, ordinary):
            return block
        window = Block.concatenated([*before, block, *after])
        is_total = _find_totals(window, ordinary, mark, (n_done > 1, bool(after)))
        if only_last:
            is_total = np.logical_and.accumulate(is_total[::-1])[::-1]
        is_kept = ~np.isin(block.lines, window.lines[is_total])
        left_out.extend(block.lines[~is_kept])
        return Block(block.lines[is_kept], block.cells.filter(is_kept))

    before: list[Block] = []
    held: list[Block] = []  # The last two go together, since the very last may be short.
    n_done = 0
    for following in blocks:
        held = [block for block in held if len(block.lines)]
        if len(held) == 2:
            yield cleaned(held[0], held[1:])
            before, n_done = [held.pop(0)], n_done + 1
        held.append(following)
    last = cleaned(Block.concatenated(held), [])
    if left_out:
        warn(f"Left out {plural(len(left_out), 'row')} of totals, from line {left_out[0]}.")
    yield last


def _labels(block: Block, ordinary: set[str | int]) -> _Labels:
    """Return the rows that may be totals, with their labels.

    Labels that often repeat in adjacent rows are data, and are added to `ordinary` in place.
    """
    labels: _Labels = {}
    empty = {}
    worded = []
    for position, cells in enumerate(block.cells.columns):
        kind = getattr(cells.type, "value_type", cells.type)
        if kind not in (pa.string(), pa.large_string(), WORKBOOK_CELL):
            continue
        texts = text_of(cells)
        has_letters = np.frombuffer(joined_bytes(texts), np.uint8).max(initial=0) >= ord("A")
        if has_letters:
            worded.append(texts)
            distinct = texts.unique()
            distinct = distinct.filter(pc.less(pc.binary_length(distinct), _MAX_LABEL_BYTES))
            if words := set(distinct.filter(matches(distinct, _LABEL)).to_pylist()) - ordinary:
                found = np.flatnonzero(is_in(texts, words))
                labels |= zip(found.tolist(), texts.take(found).to_pylist(), strict=True)
        if (has_letters or position == 0) and position not in ordinary:
            empty[position] = to_numpy(pc.binary_length(texts)) == 0
    for position, is_empty in empty.items():
        rows = np.flatnonzero(is_empty)
        for texts in worded if len(rows) else ():
            rows = rows[~matches(texts.take(rows), r"\pL")]
        labels = dict.fromkeys(rows.tolist(), position) | labels
    repeats = Counter(label for row, label in labels.items() if labels.get(row + 1) == label)
    ordinary.update(label for label, count in repeats.items() if count > 2)
    return {row: labels[row] for row in sorted(labels) if labels[row] not in ordinary}


def _find_totals(
    window: Block, ordinary: set[str | int], mark: str, is_cut: tuple[bool, bool]
) -> np.ndarray:
    """Return a mask of the total rows in `window`, a run of consecutive rows of the file.

    A labelled row is a total if it sums the rows between it and the next labelled one, above or
    below. In 10, 25, "A Total" 35, 17, 8, "B Total" 25, "Total" 60, that finds the subtotals. With
    those excluded, the grand total adds up too. A label whose rows mostly do not add up, such as
    "Total hip", is added to `ordinary`. `is_cut` says whether the file has more rows before, and
    after, the window.
    """
    labels = _labels(window, ordinary)
    counts = Counter(labels.values())
    n_rows = len(window.lines)
    numbers = np.column_stack([_numbers(cells, mark) for cells in window.cells.columns])
    # Repeated labels like "A Total" go first, since they would cut the others' ranges short.
    # Those that occur once are judged together, since free text has such words too.
    longer = [label for label in counts if not _is_alone(label)]
    once: set[str | int] = {
        label for label in longer if counts[label] == 1 and isinstance(label, str)
    }
    repeated = [{label} for label in longer if label not in once]
    for groups in repeated, [once, *({label} for label in counts if _is_alone(label))]:
        rows = [-1, *labels, n_rows]
        sums = _Sums(numbers, list(labels), is_cut, counts)
        found = [
            row
            for above, row, below in zip(rows, rows[1:], rows[2:], strict=False)
            if sums.add_up(row, labels[row], [above, below])
            or (_is_alone(labels[row]) and _cells(window, row).count("") + 1 == len(numbers.T) > 1)
        ]
        n_found = Counter(labels[row] for row in found)
        for group in groups:
            if sum(counts[own] for own in group) > max(2 * sum(n_found[own] for own in group), 1):
                ordinary.update(group)
        labels = {row: label for row, label in labels.items() if label not in ordinary}
        if not labels:
            return np.zeros(n_rows, bool)
    found = [row for row in found if row in labels]
    while True:  # Find grand totals, and totals over a data row that has a total-like label.
        sums = _Sums(numbers, found, is_cut, counts)
        rest = sorted(labels.keys() - set(found))
        if not (more := [row for row in rest if sums.add_up(row, labels[row], found, bool(found))]):
            break
        found += more
    is_total = np.isin(np.arange(n_rows), found)
    below = range(max(found, default=n_rows) + 1, n_rows)
    if not is_cut[1] and len(below) <= _MAX_ROWS_BELOW:
        is_total[below] = all(_is_footnote(_cells(window, row)) for row in below)
    for row in rest:
        if not _is_alone(labels[row]) or is_total[row]:
            continue
        if row in (0, n_rows - 1) or "" in _cells(window, row):
            ordinary.add(labels[row])
            warn(
                f"Line {window.lines[row]} says {labels[row]!r}, but does not sum up other rows, "
                "so it is read as data. If it is a total, take it out."
            )
    return is_total


class _Sums:
    """Cumulative column sums without the `excluded` rows, to sum any range of rows quickly."""

    def __init__(
        self,
        numbers: np.ndarray,
        excluded: list[int],
        is_cut: tuple[bool, bool],
        counts: Counter[str | int],
    ) -> None:
        self._counts = counts
        self._numbers = numbers
        # If a range continues outside the window, a non-negative column's total may be larger.
        self._may_exceed = np.outer(is_cut, ~(numbers < 0).any(axis=0))
        terms = numbers.copy()
        terms[excluded] = np.nan
        is_known = ~np.isnan(terms)
        parts = np.where(is_known, terms, 0), is_known & (terms != 0), is_known
        self._running = [np.pad(part, ((1, 0), (0, 0))).cumsum(axis=0) for part in parts]

    def add_up(self, row: int, label: str | int, ends: list[int], takes_one: bool = False) -> bool:
        """Tell whether the numbers in `row` are the column sums or means of an adjacent range.

        Each range tried runs from `row` to one of the row positions in `ends`, or to the first or
        last row. With `takes_one`, a range of a single row is enough.
        """
        (figures,) = np.nonzero(np.abs(self._numbers[row]) > 0)
        stated = self._numbers[row, figures]
        # From here on, arrays have a row per range, and a column per non-zero number in `row`.
        others = np.array([-1, len(self._numbers), *ends])
        start, stop = np.minimum(others, row) + 1, np.maximum(others, row)
        total, n_terms, n_values = (
            own[np.ix_(stop, figures)] - own[np.ix_(start, figures)] for own in self._running
        )
        # A stated number may be off by half of its last decimal place.
        digits = sum(np.round(stated, places) != stated for places in range(6))
        rounding = 0.5 * 10.0**-digits
        is_sum = np.abs(total - stated) <= np.minimum(rounding, 1e-4 * np.abs(stated))
        is_mean = np.abs(total - stated * n_values) < rounding * n_values * 1.001
        is_sum[:2] |= self._may_exceed[:, figures] & (stated > total[:2])
        # Small numbers add up by chance, as in rows that are numbered 1, 2 and 3.
        is_telling = (n_terms >= _MIN_TERMS) | ((np.abs(stated) >= 100) & isinstance(label, str))
        has_one = (is_sum & (n_terms > 1) & is_telling).any(axis=1)
        has_half = 2 * is_sum.sum(axis=1) >= len(figures)
        n_sums = (is_sum & (n_terms > 1)).sum(axis=1) + (takes_one and len(figures) > 0)
        has_all = is_sum.all(axis=1) & (n_sums > isinstance(label, int))
        says_mean = re.search(f"(?i){_MEAN}", str(label)) or (
            _is_alone(label) and np.any(digits > 1)
        )
        # Most rows lie near the mean, and "average" is a grade too.
        is_apart = np.any(digits > 0) or row == len(self._numbers) - 1
        may_be_mean = bool(says_mean and len(figures) and is_apart and self._counts[label] == 1)
        has_means = (is_mean & (n_values > 1)).all(axis=1) & may_be_mean
        return bool(np.any((has_one & (has_half | _is_alone(label))) | has_all | has_means))


def _numbers(cells: pa.ChunkedArray, mark: str) -> np.ndarray:
    """Parse a column's cells as numbers, with NaN for all else."""
    texts, is_stored, inverse = distinct_cells(cells)
    is_figure = matches(texts, r"^\PL*\d|^[A-Z$]{1,3} ?\d")
    figures = pc.utf8_trim_whitespace(texts.filter(is_figure))
    own_mark = "." if is_stored.any() else decimal_evidence(figures).proved or mark
    numbers = np.full(len(texts), np.nan)
    numbers[is_figure] = parse_numbers(figures, own_mark)
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)[inverse]


def _is_alone(label: str | int) -> bool:
    """Tell whether a label is just a word for a total, as "Sum:" is and "Total hip" is not."""
    return bool(re.fullmatch(_ALONE, str(label).strip()))


def _cells(block: Block, row: int) -> list[str]:
    return [text_of(column[row : row + 1])[0].as_py().strip() for column in block.cells.columns]


def _is_footnote(cells: list[str]) -> bool:
    """Tell whether a row has only a note in its first cell, or numbers beside a word like SD."""
    words = [cell for cell in cells if cell and not is_number(cell)]
    if len(words) != 1:
        return False
    is_note = len(cells) > 2 and not any(cells[1:])
    return is_note or bool(re.fullmatch(rf"{_ALONE}|{_STATISTIC}\.?:?", words[0]))
