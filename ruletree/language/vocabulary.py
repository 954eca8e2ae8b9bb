"""The names and categories that a text may use, and where in the text each one ends."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ruletree._base.errors import RuletreeError, close_matches, unknown_name_error
from ruletree._base.tables import Table
from ruletree._base.wording import Label, exact_text, label_text, name_text, one_line, unescaped
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.schema import Schema
from ruletree.language.cursor import COMMENT, WORD_END, Cursor, bare_label, compiled

GAP = r"(?<!\s)[^\S\n]*+"
"""A pattern for the spaces after a word. It matches only from the first, to keep searches fast."""
WORDS_FOR_SIGNS = {
    "at least|on or after|at or above": ">=",
    "at most|on or before|at or below": "<=",
    "above|over|after|greater than|more than": ">",
    "below|under|before|less than": "<",
}
OPERATOR = (
    rf"{GAP}(?:[<>=≤≥≠⩽⩾]|!=|(?<=\s)(?:is|in|not|between|{'|'.join(WORDS_FOR_SIGNS)}){WORD_END})"
)
VALUE_END = rf"{GAP}(?:$|[,;)\]}}]|\.(?!\S)|{COMMENT}|(?<=\s)(?:and|or|then){WORD_END})"
_PRINTED_OPERATOR = re.compile(r" (?:[<>=≤≥]|is) ")
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_MAX_SHOWN = 200
_MAX_OTHER_SPELLING = 30  # The longest other spelling of a label, such as "1.0" for 1.


def _spellings(quoted: str) -> tuple[str, ...]:
    """Return what a quoted text may mean: unescaped, as it stands, or with straight quotes."""
    return unescaped(quoted), quoted, quoted.translate(_STRAIGHT)


def shortened(label: Label) -> Label:
    """Cut a label short for a message, since a mistake can make one name of a whole line."""
    is_long = isinstance(label, str) and len(label) > _MAX_SHOWN
    return f"{str(label)[:_MAX_SHOWN]}…" if is_long else label


def _phrases(cursor: Cursor, ending: str, max_length: int) -> Iterator[tuple[str, int]]:
    """Yield (text, end) for each phrase at the cursor that `ending` follows, shortest first."""
    for start in dict.fromkeys([cursor.next_in_line, cursor.next_word]):
        for end in range(start + 1, min(start + max_length, len(cursor.text)) + 1):
            if cursor.text[end - 1] == "\n":
                break
            if compiled(ending).match(cursor.text, end):
                yield cursor.text[start:end], end


class Labels:
    """A reader that recognises one column's categories, or a target's classes, in a text."""

    def __init__(self, column: Column, *, as_printed: bool = False) -> None:
        self._column = column
        self._as_printed = as_printed
        lengths = [len(label) for label in column.categories if isinstance(label, str)]
        self._max_length = max([_MAX_OTHER_SPELLING, *lengths])

    def take(self, cursor: Cursor, ending: str) -> Label | None:
        """Read a known label, or return None. Unquoted, the shortest wins: "a" before "a or b"."""
        start = cursor.at
        if (quoted := cursor.take_quoted()) is not None:
            label = self._find(*_spellings(quoted))
            if label is None:
                cursor.at = start
            return label
        label, cursor.at = next(self.bare_readings(cursor, ending), (None, start))
        return label

    def sees(self, cursor: Cursor, ending: str = VALUE_END) -> bool:
        """Tell whether one of the labels comes next, without moving."""
        with cursor.looking_ahead():
            return self.take(cursor, ending) is not None

    def bare_readings(self, cursor: Cursor, ending: str) -> Iterator[tuple[Label, int]]:
        """Yield each label that the next words could be, with the place where it ends."""
        for phrase, end in _phrases(cursor, ending, self._max_length):
            if self._as_printed and " " in phrase:  # Several words would have quotes.
                return
            label = self._find(bare_label(phrase), phrase, phrase.translate(_STRAIGHT))
            if label is not None:
                yield label, end

    def _find(self, *readings: Label) -> Label | None:
        """Return the category that one of `readings` names, preferring a match of the same type."""
        column = self._column
        for code_of in column.codes.get, column.code_in_other_type:
            for reading in readings:
                if (code := code_of(reading)) is not None:
                    return column.categories[code]
        return None


class Vocabulary:
    """The columns and categories that a text may name, updated as the text is read.

    `trusts_text`: assume that the text is unedited output, and accept what it says of a column even
    if the table does not show that. The caller must verify this afterwards.
    `was_printed`: ruletree printed the text, so ambiguous categories are quoted. It may be edited.
    `is_fixed`: the columns are a model's, and the text cannot change their kinds.
    """

    def __init__(
        self,
        schema: Schema,
        X: Table | None = None,
        *,
        trusts_text: bool = False,
        was_printed: bool = False,
        is_fixed: bool = False,
    ) -> None:
        self._table = X
        self.is_fixed = is_fixed
        self.trusts_text = trusts_text
        self.was_printed = was_printed or trusts_text
        self._coded: set[str] = set()
        self.columns = {column.name: column for column in schema.columns}
        self.declared: set[str] = set()
        """The columns whose categories the text lists."""
        self._given = schema
        self._labels: dict[str, Labels] = {}
        self._bare_names = {one_line(name): name for name in self.columns}
        self._bare_names |= {name: name for name in self.columns if name not in self._bare_names}
        self._max_length = max(map(len, self._bare_names))

    @property
    def schema(self) -> Schema:
        return replace(self._given, columns=tuple(self.columns.values()))

    def change(self, name: str, kind: ColumnKind, categories: tuple[Label, ...] = ()) -> None:
        """Give a column another kind, or other categories."""
        self.columns[name] = replace(self.columns[name], kind=kind, categories=categories)
        self._labels.pop(name, None)

    def final_schema(self) -> Schema:
        """Return the schema. Columns given to `take_as_categories` get all the table's values."""
        for name in self._coded:
            found = [bare_label(exact_text(value)) for value in np.unique(self.numbers_in(name))]
            self.add_categories(name, found)
        return self.schema

    def numbers_in(self, name: str) -> np.ndarray:
        """Return the non-missing values of a numeric column. Without a table there are none."""
        if self._table is None:
            return np.empty(0)
        position = self._given.positions[name]
        values = self._given.encode(self._table, [position]).column(position)
        return values[~np.isnan(values)]

    def add_categories(self, name: str, named: Iterable[Label]) -> None:
        """Add to a categorical column those of the `named` categories that it lacks."""
        column = self.columns[name]
        if column.is_categorical and (new := [each for each in named if each not in column.codes]):
            self.change(name, column.kind, tuple(sorted_labels([*column.categories, *new], name)))

    def take_as_categories(self, name: str) -> None:
        """Make a numeric column categorical, because the text tests it with "is"."""
        self.change(name, ColumnKind.CATEGORY)
        self._coded.add(name)

    def labels(self, name: str) -> Labels:
        """Return the reader of one column's categories."""
        if name not in self._labels:
            self._labels[name] = Labels(self.columns[name], as_printed=self.trusts_text)
        return self._labels[name]

    def take_column(self, cursor: Cursor, ending: str = OPERATOR) -> Column | None:
        """Read a column's name, or return None.

        Of several that fit, it takes the first before a printed operator (" > "), else the longest.
        """
        start = cursor.at
        if (quoted := cursor.take_quoted()) is not None:
            for spelling in _spellings(quoted):
                if spelling in self.columns:
                    return self.columns[spelling]
            cursor.at = start
            return None
        found = None
        for phrase, end in _phrases(cursor, ending, self._max_length):
            if phrase in self._bare_names:
                found = self.columns[self._bare_names[phrase]]
                start = end
                if _PRINTED_OPERATOR.match(cursor.text, end):
                    break
        cursor.at = start
        return found

    def sees_column(self, cursor: Cursor) -> bool:
        """Tell whether a column's name and an operator come next, without moving."""
        with cursor.looking_ahead():
            return self.take_column(cursor) is not None

    def unknown_column(self, cursor: Cursor, ending: str = OPERATOR) -> RuletreeError:
        """Make the error for the place where `take_column` found none."""
        start = cursor.next_word
        if cursor.is_at_end or cursor.sees(rf"(?:and|or|then){WORD_END}|[)<>=≤≥]"):
            return cursor.expected("a column's name")
        if self.take_column(cursor, VALUE_END) and not cursor.sees(r"(?!then).*?[<>=≤≥]"):
            return cursor.expected("a comparison, such as > 40 or is yes")
        cursor.at = start
        name = cursor.take_quoted()
        if name is None:
            name = cursor.take_until(rf"{ending}|{GAP}(?<=\s)then{WORD_END}")
        return cursor.error(unknown_name_error("column", shortened(name), self.columns), start)

    def take_category(self, cursor: Cursor, name: str, ending: str = VALUE_END) -> Label:
        """Read one of a column's categories. An unknown one is an error, unless it is trusted."""
        if (category := self.labels(name).take(cursor, ending)) is not None:
            return category
        start = cursor.next_word
        category = cursor.take_any_label(ending)
        column = self.columns[name]
        is_open = column.is_dropped or (self.trusts_text and name not in self.declared)
        if is_open and column.is_categorical:
            return category  # It joins the column with the rest of its condition.
        if column.is_dropped:
            raise cursor.error(
                f"The model does not use {name!r}, and was saved without the order of its "
                "categories. Give rows that have it, or leave it out of the claim.",
                start,
            )
        category = shortened(category)
        message = f"Column {name!r}: {unknown_name_error('category', category, column.categories)}"
        may_be_new = name in self.declared or not close_matches(category, column.codes)
        if may_be_new and not self.is_fixed:
            message += f' If it is right, list it in a line "Known values of {name_text(name)}: …".'
        raise cursor.error(message, start)

    def refuse_other_reading(self, cursor: Cursor, name: str, start: int) -> None:
        """Raise an error if the words read since `start` also begin a longer category's name."""
        end = cursor.at
        with cursor.looking_ahead(start):
            longer = [c for c, at in self.labels(name).bare_readings(cursor, VALUE_END) if at > end]
        if longer and not self.was_printed:
            raise cursor.error(
                f"This could be the one category {label_text(longer[0])}, or several words. Put "
                "each category in quotes.",
                start,
            )
