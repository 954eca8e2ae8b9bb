"""Reading a file's columns as a fitted model knows them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.output import FilePath
from ruletree._base.series import EXACT_INTEGERS
from ruletree._base.wording import BOOLEAN_WORDS, MISSING_WORDS, Label, exact_text
from ruletree.columns.corrections import SPREADSHEET_ERRORS, refuse_corrected
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.columns.schema import Column
from ruletree.data.reading.arrays import has_only, texts_array
from ruletree.data.reading.cells import FORMULA_SIGNS, Block
from ruletree.data.reading.columns import TextColumn, spelling_key
from ruletree.data.reading.conventions import Conventions
from ruletree.data.reading.grid import Grid, open_grid
from ruletree.data.reading.numbers import parse_numbers
from ruletree.data.reading.options import ReadOptions

_EVIDENCE_ROWS = 1000
_BOOLEANS_AS_NUMBERS = "true is read as 1, and false as 0."


@contextmanager
def open_matched(
    path: FilePath,
    options: ReadOptions,
    columns: Collection[Column],
    further: Collection[Column] = (),
    optional: Collection[Column] = (),
) -> Iterator[tuple[Grid, "Matcher"]]:
    """For a model's `columns`, some `further` ones, and those of `optional` that the file has."""
    if any(column.is_from_earlier_release for column in (*columns, *optional)):
        options = replace(options, reads_literally=True)
    names = [column.name.strip() for column in (*columns, *further)]
    with open_grid(path, options, names) as grid:
        others = set(grid.names) - set(names)
        present = [own for own in optional if own.name.strip() in others and not own.is_dropped]
        yield grid, Matcher(grid, columns, [*further, *present])


class Matcher:
    """Gives a model's columns their types, in one block of a grid after another.

    The `further` columns have no say in how the others are read.
    """

    def __init__(
        self, grid: Grid, columns: Collection[Column], further: Collection[Column] = ()
    ) -> None:
        self._columns = [*columns, *further]
        self._groups = [self._columns] if grid.options.reads_literally else [columns, further]
        # Exact names go first, so that no column is taken for another that differs in case.
        for column in sorted(self._columns, key=lambda own: own.name.strip() not in grid.names):
            if not grid.find(column.name.strip()):
                raise RuletreeError(
                    "The model needs a column that the file lacks. "
                    f"{grid.lacking_error(column.name)}"
                )
        self._grid = grid
        self._conventions = Conventions(grid, has_model=True)
        self._warned: set[tuple[str, str]] = set()
        self._is_first_block = True

    def typed(self, block: Block) -> pd.DataFrame:
        """The model's columns in a block, indexed by line."""
        typed: dict[str, np.ndarray | pd.Series] = {}
        for columns in self._groups:
            texts = {column: self._text_column(block, column) for column in columns}
            for column, text in texts.items():
                if column.is_date:
                    self._conventions.orders.learn(text.measured)
                elif not column.has_categories:
                    self._conventions.marks.learn(text.measured)
            if self._is_first_block and self._grid.options.reads_literally:
                self._learn_from_unused(block.rows(0, _EVIDENCE_ROWS))
                self._is_first_block = False
            typed |= {column.name: self._read(column, text) for column, text in texts.items()}
        refuse_corrected(self._columns, self._grid.corrections)
        return pd.DataFrame(typed, block.lines, copy=False)

    def _text_column(self, block: Block, column: Column) -> TextColumn:
        """By the model's description, but a file that labels its codes knows what they mean."""
        name = column.name.strip()
        own = Description(value_labels=self._grid.own_entry(name).description.value_labels)
        return self._grid.column(block, name, column.description.updated(own), column.missing_texts)

    def _learn_from_unused(self, block: Block) -> None:
        """Earlier models kept no conventions, and took them from any column of the file."""
        used = {column.name.strip() for column in self._columns}
        for name in block.cells.column_names:
            if name in used:
                continue
            text = TextColumn.of(block, name, UNDESCRIBED, self._grid.na_values).measured
            if has_only(text.texts, b"0123456789") or not text.has_digits:
                continue
            self._conventions.orders.learn(text)
            if any(np.isfinite(parse_numbers(text.texts, mark)).all() for mark in ".,"):
                self._conventions.marks.learn(text)

    def _warn_once(self, column: Column, about: str, message: str) -> None:
        if (column.name, about) not in self._warned:
            self._warned.add((column.name, about))
            warn(f"In column {column.name!r}, {message}")

    def _read(self, column: Column, text: TextColumn) -> np.ndarray | pd.Series:
        if column.has_categories:
            return self._read_categories(column, text.categorical)
        text = text.measured
        if column.is_date:
            return text.by_row(self._conventions.dates(text), "NaT").astype("datetime64[s]")
        is_words = len(text.texts) > 0 and not text.has_digits
        if is_words and all(word.lower() in BOOLEAN_WORDS for word in text.listed):
            self._warn_once(column, "true", _BOOLEANS_AS_NUMBERS)
            booleans = [BOOLEAN_WORDS[word.lower()] for word in text.listed]
            return text.by_row(np.array(booleans, np.float64), np.nan)
        numbers = self._conventions.numbers(text)
        if self._conventions.unit(text, numbers) == "%" and column.is_from_earlier_release:
            self._warn_once(column, "%", "a percentage such as 12% is read as 12.")
        return text.by_row(numbers.astype(text.float_type), np.nan)

    def _read_categories(self, column: Column, text: TextColumn) -> pd.Series:
        """Each text as the category that it spells. Others stay, for the model to report."""
        options = self._grid.options
        key = str.strip if options.keep_case or column.description.keep_case else spelling_key
        if text.float_type != np.float64:  # Imported and earlier models know 0.4 widened.
            known = set(map(str, column.categories))
            widened = {own: exact_text(float(text.float_type(own))) for own in text.listed}
            texts = [widened[own] if widened[own] in known else own for own in text.listed]
            text = replace(text, texts=texts_array(texts))
        by_spelling = {str(category): category for category in column.categories}
        by_key: dict[str, list[Label]] = {}
        for spelling, category in by_spelling.items():
            by_key.setdefault(key(spelling), []).append(category)
        own_keys = set(by_key)
        by_number = {value: value for value in column.categories if not isinstance(value, str)}
        # A category may be a code or its label, and so may the file's text.
        by_label = {
            column.description.label_of(category) or str(category): category
            for category in column.categories
        }
        for label, category in by_label.items():
            if category not in by_key.setdefault(key(label), []) and key(label) not in own_keys:
                by_key[key(label)].append(category)
        # Where the model knows labels, a labelled file's code 1 is not the label "1".
        knows_labels = by_spelling.keys() <= set(dict(column.description.value_labels).values())
        has_codes = knows_labels and self._grid.own_entry(text.name).shows_labels

        def category_of(position: int) -> Label | None:
            spelling = text.listed[position]
            if has_codes:
                spelling = text.description.label_of(spelling) or spelling
            if spelling in by_spelling:
                return by_spelling[spelling]
            is_escaped = spelling.startswith("'") and spelling.startswith(FORMULA_SIGNS, 1)
            if is_escaped and spelling[1:] in by_spelling:
                return by_spelling[spelling[1:]]
            label = None if has_codes else text.description.label_of(spelling)
            if (label := label or spelling) in by_label:
                return by_label[label]
            alike = by_key.get(key(spelling), [])
            if len(alike) == 1:
                if isinstance(alike[0], str):
                    message = f"{text.example(position)} is read as {alike[0]!r}."
                    self._warn_once(column, spelling, message)
                return alike[0]
            if spelling in SPREADSHEET_ERRORS and not column.is_from_first_release:
                message = f"the spreadsheet's error {text.example(position)} is read as missing."
                self._warn_once(column, spelling, message)
                return None
            if column.is_ordered and is_missing_rank(spelling):
                return None
            if not by_number:
                return spelling
            if spelling.lower() in MISSING_WORDS:
                return None
            if BOOLEAN_WORDS.get(spelling.lower()) in by_number:
                self._warn_once(column, "true", _BOOLEANS_AS_NUMBERS)
                return by_number[BOOLEAN_WORDS[spelling.lower()]]
            number = numbers[position]
            if spelling.removeprefix("-").isdecimal() and EXACT_INTEGERS <= abs(number) < np.inf:
                return by_number.get(int(spelling), spelling)  # As a float it could be another.
            return by_number.get(number, spelling)

        numbers = parse_numbers(text.texts if by_number else texts_array([]), ".")
        if by_number and column.description.decimal == ",":  # Such as the classes 1.000 and 2.000.
            by_comma = parse_numbers(text.texts, options.decimal or ",")
            numbers = np.where(text.is_stored | np.isnan(by_comma), numbers, by_comma)
        values = np.array([category_of(position) for position in range(len(text.texts))], object)
        return pd.Series(text.by_row(values, None), text.block.lines, dtype=object)


def is_missing_rank(text: str) -> bool:
    """Whether it stands for a missing value among ordered categories, where "none" is a rank."""
    return text.lower() in MISSING_WORDS and text.lower() != "none"
