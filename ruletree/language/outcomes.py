"""Reading what follows THEN or OTHERWISE: a class or a number."""

import re
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ruletree._base.errors import unknown_name_error
from ruletree._base.wording import Label, name_text, unescaped
from ruletree.columns.column import Column, ColumnKind
from ruletree.language.cursor import COMMENT, WORD_END, Cursor
from ruletree.language.printed import EVIDENCE
from ruletree.language.values import NUMBER, refuse_ambiguous_number, take_number
from ruletree.language.vocabulary import GAP, Labels, shortened, take_any_label

_END = (
    rf"{GAP}(?:$|[,;]|\.(?!\S)|{COMMENT}|\((?:not counted|no training|right on|agrees on|standard "
    rf"|[0-9][0-9.,e-]* \w+ \w)|(?<=\s)(?:otherwise|else|elif|if){WORD_END})"
)
_EQUALS = r"==?|≈|~"
_ANY_NAME = (
    rf"(\w+(?:[./-]\w+| (?!(?:otherwise|else|elif|if){WORD_END})\w+)*+)[^\S\n]*(?={_EQUALS})"
)
_NOT_ONE_CLASS = re.compile(r"(?i)[<>=≤≥(]|\s(?:and|or|then|unless|except|when)(?:\s|$)")


@dataclass(frozen=True)
class Consequent:
    """A prediction as a text has it."""

    value: Label
    at: int | None = None
    """Its place in the text."""
    is_number: bool = False
    """Whether it follows ≈, which no class does."""
    evidence: re.Match[str] | None = None


class OutcomeReader:
    """`classes` are those of the outcomes, if they are given and are not numbers.

    Otherwise the outcomes are the `amounts`. Those are None for a text that ruletree printed.
    """

    def __init__(
        self,
        cursor: Cursor,
        classes: tuple[Label, ...],
        name: str | None,
        amounts: ArrayLike | None,
    ) -> None:
        self._amounts = amounts
        self.name = name
        """The target's, once anything has said it."""
        self.other_name: str | None = None
        """One that the text may use in its place."""
        self._cursor = cursor
        self._classes = classes
        self._labels = Labels(Column("", ColumnKind.CATEGORY, classes))

    def read(self) -> Consequent:
        cursor = self._cursor
        self._take_name()
        sign = cursor.take(_EQUALS)
        is_number = sign is not None and sign[0] in "≈~"
        start = cursor.next_word
        if (amounts := self._amounts) is not None and not self._classes:
            refuse_ambiguous_number(cursor, lambda: amounts)
        value = take_number(cursor) if is_number else self._class_or_number()
        return Consequent(value, start, is_number, cursor.take(EVIDENCE))

    def _take_name(self) -> None:
        """As in "risk = bad" and "risk is bad"."""
        cursor = self._cursor
        start = cursor.at
        for known in filter(None, (self.name, self.other_name)):
            if cursor.text.startswith(name_text(known), cursor.next_in_line):
                cursor.at = cursor.next_in_line + len(name_text(known))
                if cursor.sees(_EQUALS) or (cursor.touches(" is ") and cursor.take("is")):
                    return
                cursor.at = start
        if self._labels.take(cursor, _END) is not None and not cursor.sees(_EQUALS):
            cursor.at = start
            return
        cursor.at = start
        place = cursor.next_word
        name = cursor.take_quoted()
        if name is None and (bare := cursor.take(_ANY_NAME)):
            name = bare[1]
        if name is None or not cursor.sees(_EQUALS):
            cursor.at = start
        elif self.name is None:
            self.name = unescaped(name)
        elif unescaped(name) not in (self.name, self.other_name):
            raise cursor.error(f"The target is {self.name!r}, and not {name!r}.", place)

    def _class_or_number(self) -> Label:
        cursor = self._cursor
        before = cursor.at
        start = cursor.next_word
        if (label := self._labels.take(cursor, _END)) is not None:
            return label
        if not self._classes and cursor.sees(rf"{NUMBER}(?:,[0-9]|[^\S\n]*%)"):
            number = take_number(cursor)
            return int(number) if number.is_integer() else number
        is_on_later_line = "\n" in cursor.text[before:start]
        if cursor.is_at_end or (is_on_later_line and cursor.sees(r"otherwise|else|if |[0-9]+\. ")):
            raise cursor.expected("a class or a number")
        is_bare = cursor.take_quoted() is None
        cursor.at = before
        label = take_any_label(cursor, _END)
        if self._classes:
            raise cursor.error(unknown_name_error("class", shortened(label), self._classes), start)
        if is_bare and isinstance(label, str) and _NOT_ONE_CLASS.search(label):
            raise cursor.error("Expected one class. If all this is one, put it in quotes.", start)
        return label
