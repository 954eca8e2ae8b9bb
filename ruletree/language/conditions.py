"""Reading what stands between IF and THEN. AND binds more tightly than OR."""

from collections.abc import Iterator
from contextlib import contextmanager

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_NESTING
from ruletree.columns.column import Column
from ruletree.language.alternatives import Alternatives, all_of, check_growth, resolved
from ruletree.language.comparisons import SIGNS, ComparisonReader, sign_of
from ruletree.language.cursor import WORD_END, Cursor
from ruletree.language.values import DATE, NUMBER
from ruletree.language.vocabulary import VALUE_END, Vocabulary
from ruletree.model.core.condition import Condition

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_VALUE_FIRST = rf"(?:{DATE}|{NUMBER}(?:,[0-9.]+)*+%?)[^\S\n]*(?:{SIGNS})"


@contextmanager
def reported_at(cursor: Cursor, at: int) -> Iterator[None]:
    """Give its place in the text to an error from code that knows nothing of texts."""
    try:
        yield
    except RuletreeError as error:
        raise cursor.error(error, at) from None


class ConditionReader:
    def __init__(self, cursor: Cursor, vocabulary: Vocabulary) -> None:
        self.cursor = cursor
        self.vocabulary = vocabulary

    def read(self, depth: int = 0) -> Alternatives:
        alternatives: Alternatives = []
        n_conditions = 0
        while True:
            start = self.cursor.next_word
            more = self._conjunction(depth)
            alternatives += more
            n_conditions += sum(map(len, more))
            with reported_at(self.cursor, start):
                check_growth(len(alternatives), n_conditions)
            if not self.cursor.take_word("or"):
                return alternatives

    def sees_column(self) -> bool:
        start = self.cursor.at
        column = self.vocabulary.take_column(self.cursor)
        self.cursor.at = start
        return column is not None

    def comparison(self, column: Column, *, implies_is: bool = False) -> Alternatives:
        """What follows a column's name."""
        start = self.cursor.next_word
        reader = ComparisonReader(self.cursor, self.vocabulary, column.name)
        alternatives = reader.after_is() if implies_is else reader.read()
        return [each for listed in alternatives for each in self._resolved(listed, start)]

    def _resolved(self, conditions: list[Condition], start: int) -> Alternatives:
        for condition in conditions:
            if condition.is_set:
                self.vocabulary.add_categories(condition.column, condition.operand)
        with reported_at(self.cursor, start):
            return all_of([resolved(c, self.vocabulary.columns[c.column]) for c in conditions])

    def _conjunction(self, depth: int) -> Alternatives:
        start = self.cursor.next_word
        parts = [self._part(depth)]
        n_alternatives = len(parts[0])
        n_conditions = 0
        while self.cursor.take(rf",?\s*and{WORD_END}"):
            parts.append(self._part(depth))
            n_alternatives *= len(parts[-1])
            n_conditions += len(parts[-1][0])
            with reported_at(self.cursor, start):
                check_growth(n_alternatives, n_conditions)
        with reported_at(self.cursor, start):
            return all_of(parts)

    def _part(self, depth: int) -> Alternatives:
        cursor = self.cursor
        if cursor.text.startswith("(", cursor.next_in_line) or not self.sees_column():
            opening = cursor.next_word
            if cursor.take(r"\("):
                return self._bracketed(depth + 1, opening)
        if between := self._value_first():
            return between
        if column := self.vocabulary.take_column(cursor):
            return self.comparison(column)
        if cursor.sees(rf"not{WORD_END}"):
            raise cursor.error(
                "NOT leaves open what a missing value does. Write the opposite condition, such "
                'as "age <= 40 or missing" or "home is not owner".'
            )
        raise self.vocabulary.unknown_column(cursor)

    def _bracketed(self, depth: int, opening: int) -> Alternatives:
        if depth > MAX_NESTING:
            message = f"Brackets are nested deeper than the limit of {MAX_NESTING}."
            raise self.cursor.error(message, opening)
        inside = self.read(depth)
        if not self.cursor.take(r"\)"):
            raise self.cursor.expected("AND, OR or a closing bracket")
        return inside

    def _value_first(self) -> Alternatives | None:
        """As in "40 < age ≤ 60" and "40 < age". A column may itself be called "40"."""
        cursor = self.cursor
        start = cursor.at
        is_also_a_name = self.sees_column()
        if not cursor.take(_VALUE_FIRST):
            return None
        after_sign = cursor.at
        column = self.vocabulary.take_column(cursor)
        if is_also_a_name and not (column and cursor.sees(SIGNS)):
            cursor.at = start
            return None
        column = column or self.vocabulary.take_column(cursor, VALUE_END)
        if column is None:
            raise self.vocabulary.unknown_column(cursor)
        after_name = cursor.at

        cursor.at = start
        reader = ComparisonReader(cursor, self.vocabulary, column.name)
        value = reader.bound_value(rf"[^\S\n]*(?:{SIGNS})")
        sign = cursor.take(SIGNS)
        if sign is None or cursor.at != after_sign:
            raise cursor.expected("< or >")
        first = Condition(column.name, _MIRRORED[sign_of(sign[0])], value)

        cursor.at = after_name
        conditions = [first]
        if sign := cursor.take(SIGNS):
            second = Condition(column.name, sign_of(sign[0]), reader.bound_value())
            if second.operator[0] == first.operator[0]:
                raise cursor.error("Both signs of a range must point the same way.", sign.start())
            conditions = [first, second] if first.operator[0] == ">" else [second, first]
        missing = reader.takes_or_missing()
        return self._resolved([c.replaced(missing_passes=missing) for c in conditions], start)
