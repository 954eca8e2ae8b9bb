"""Reading what follows a column's name: "> 40", "between 1 and 5", "is a, b or missing"."""

import re

from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind
from ruletree.language.cursor import WORD_END, Cursor
from ruletree.language.values import (
    DATE,
    NUMBER,
    days_of,
    refuse_ambiguous_number,
    take_date,
    take_number,
)
from ruletree.language.vocabulary import GAP, OPERATOR, VALUE_END, WORDS_FOR_SIGNS, Vocabulary
from ruletree.model.core.condition import Condition

SIGNS = r"<=|>=|=<|=>|[≤≥⩽⩾>]|<(?!>)"
_PLAIN_SIGNS = {"=<": "<=", "≤": "<=", "⩽": "<=", "=>": ">=", "≥": ">=", "⩾": ">="}
_CLOSING = {"(": r"\)", "[": r"\]", "{": r"\}"}
_MISSING = rf"missing(?:(?:,| or) unknown)?(?={VALUE_END})"
_NOTHING = rf"nothing(?={VALUE_END})(?!,| or )"
_OTHER_WORDS_FOR_MISSING = rf"(?:null|blank|empty|nan?|n/a)(?={VALUE_END})"
_RANGE_MIDDLE = rf"{GAP}(?<=\s)(?:to|and){WORD_END}"

Written = list[list[Condition]]
"""Alternatives whose conditions are not yet in their column's terms."""


def sign_of(typed: str) -> str:
    return _PLAIN_SIGNS.get(typed, typed)


class ComparisonReader:
    def __init__(self, cursor: Cursor, vocabulary: Vocabulary, name: str) -> None:
        self._cursor = cursor
        self._vocabulary = vocabulary
        self._name = name

    @property
    def _column(self) -> Column:
        return self._vocabulary.columns[self._name]

    def read(self) -> Written:
        cursor = self._cursor
        if sign := cursor.take(SIGNS):
            return self._bound(sign_of(sign[0]))
        if cursor.take("!=|<>|≠"):
            return self._excluded([self._value()], self.takes_or_missing())
        if cursor.take("==?"):
            return self._listed()
        if cursor.take_word("is") or cursor.sees(rf"(?:not|in|between){WORD_END}"):
            return self.after_is()
        if bound := self._bound_in_words():
            return bound
        raise cursor.expected("a comparison, such as > 40 or is yes")

    def after_is(self) -> Written:
        cursor = self._cursor
        if self._vocabulary.trusts_text and self._column.kind is ColumnKind.NUMBER:
            self._take_numbers_as_codes()
        if cursor.take(rf"known(?={VALUE_END})"):
            return [[Condition(self._name, "is known")]]
        if "nothing" not in self._column.codes and cursor.take(_NOTHING):
            return self._included([], missing_passes=False)
        if self._takes_keyword("missing or not"):
            return self._negated(missing_passes=True)
        if self._takes_keyword("not"):
            return self._negated(missing_passes=False)
        if self._takes_keyword("between|from"):
            low, high = self._range()
            return self._all([(">=", low), ("<=", high)])
        if self._takes_keyword("in|one of"):
            values, has_missing = self._list_in_any_brackets()
            return self._included(values, has_missing or self.takes_or_missing())
        if not self._sees_value() and (bound := self._bound_in_words()):
            return bound
        return self._listed()

    def takes_or_missing(self) -> bool:
        return self._cursor.take(rf"(?:,|,?\s*or{WORD_END})\s*{_MISSING}") is not None

    def bound_value(self, ending: str = VALUE_END) -> Label:
        """A value in the column's order."""
        column = self._column
        may_change = column.is_categorical and not self._vocabulary.is_fixed
        if may_change and all(re.fullmatch(DATE, str(text)) for text in column.categories):
            self._vocabulary.change(self._name, ColumnKind.DATE)
        elif column.is_categorical:
            raise self._cursor.error(
                f"Column {self._name!r} holds categories without an order. Use is, or add a line "
                '"Known values of …, from low to high: a, b, c".'
            )
        return self._value(ending)

    def _take_numbers_as_codes(self) -> None:
        """Only for categories does ruletree print "is" with a value."""
        if not self._cursor.sees(rf"(?:missing(?! or)|known)(?={VALUE_END})"):
            self._vocabulary.take_as_categories(self._name)

    def _bound(self, operator: str) -> Written:
        return self._all([(operator, self.bound_value())])

    def _bound_in_words(self) -> Written | None:
        if not self._column.is_categorical:
            for words, operator in WORDS_FOR_SIGNS.items():
                if self._cursor.take_word(words):
                    return self._bound(operator)
        return None

    def _all(self, bounds: list[tuple[str, Label]]) -> Written:
        missing = self.takes_or_missing()
        return [[Condition(self._name, *bound, missing_passes=missing) for bound in bounds]]

    def _included(self, values: list[Label], missing_passes: bool) -> Written:
        return [[Condition(self._name, "in", values, missing_passes=missing_passes)]]

    def _excluded(self, values: list[Label], missing_passes: bool) -> Written:
        return [[Condition(self._name, "not in", values, missing_passes=missing_passes)]]

    def _negated(self, missing_passes: bool) -> Written:
        cursor = self._cursor
        if self._takes_keyword("between|from"):
            low, high = self._range()
            missing = missing_passes or self.takes_or_missing()
            below = Condition(self._name, "<", low, missing_passes=missing)
            return [[below], [Condition(self._name, ">", high)]]
        if self._takes_keyword("in|one of"):
            values, _ = self._list_in_any_brackets()  # A missing value fails anyway.
            return self._excluded(values, missing_passes or self.takes_or_missing())
        values = [] if self._takes_missing() else [self._value()]
        end = cursor.next_word
        if self._takes_separator():
            raise cursor.error(
                '"is not a or b" can be read in two ways. Write "is not one of a, b", or "is '
                'missing or not a".',
                end,
            )
        return self._excluded(values, missing_passes)

    def _range(self) -> tuple[Label, Label]:
        """Both ends are inside it."""
        start = self._cursor.next_word
        low = self.bound_value(_RANGE_MIDDLE)
        if not self._cursor.take_word("and|to"):
            raise self._cursor.expected('"and" and the upper end')
        high = self.bound_value()
        if self._rank(low) > self._rank(high):
            # A rule that was made in Python can print so.
            self._refuse_ambiguity("No value is in a range that starts at its upper end.", start)
        return low, high

    def _rank(self, value: Label) -> float:
        column = self._column
        if column.has_categories:
            return column.codes[value]
        return days_of(value) if column.is_date else float(value)

    def _listed(self) -> Written:
        """One value or several, or one that is followed by "or above" or "or below"."""
        cursor = self._cursor
        if not cursor.sees(_MISSING):
            start = cursor.at
            self._value()
            words = "above|below" if self._column.has_categories else "above|more|below|less"
            side = cursor.take(rf"or ({words})(?={VALUE_END})")
            end = cursor.at
            cursor.at = start
            if side and not (self._column.is_categorical and side[1] in self._column.codes):
                value = self.bound_value()
                cursor.at = end
                return self._all([(">=" if side[1].lower() in ("above", "more") else "<=", value)])
        return self._included(*self._list(in_brackets=False))

    def _list_in_any_brackets(self) -> tuple[list[Label], bool]:
        cursor = self._cursor
        opening = None if self._sees_value() else cursor.take(r"[(\[{]")
        values, has_missing = self._list(in_brackets=opening is not None)
        if opening and not cursor.take(_CLOSING[opening[0]]):
            raise cursor.expected("a comma or a closing bracket")
        if opening and opening[0] == "[" and len(values) == 2 and not self._column.is_categorical:
            raise cursor.error(
                'This could be a range or two values. Write "between … and …", or "in (…, …)".',
                opening.start(),
            )
        return values, has_missing

    def _list(self, in_brackets: bool) -> tuple[list[Label], bool]:
        """The values, and whether "missing" is among them."""
        values = []
        has_missing = False
        while True:
            if self._takes_missing():
                has_missing = True
            else:
                values.append(self._value(in_list=in_brackets))
            is_more = self._cursor.take(",") if in_brackets else None
            if not (is_more or self._takes_separator()):
                return values, has_missing

    def _takes_missing(self) -> bool:
        match = self._cursor.take(_MISSING)
        if match and match[0] in self._column.codes and " " not in match[0]:
            self._refuse_ambiguity(
                f"The column has a category {match[0]!r}. For that, put it in quotes. For a "
                'missing value, write "missing or unknown".',
                match.start(),
            )
        return match is not None

    def _takes_separator(self) -> bool:
        """A comma or an "or" before another value, and not before another condition."""
        cursor = self._cursor
        start = cursor.at
        if cursor.take(rf",?\s*or{WORD_END}|,"):
            if cursor.sees(_MISSING) or self._sees_value():
                return True
            if self._column.has_categories and self._sees_unknown_category():
                return True  # So that the error is about a category.
        cursor.at = start
        return False

    def _sees_unknown_category(self) -> bool:
        cursor = self._cursor
        start = cursor.at
        if cursor.is_at_end or cursor.sees(rf"\(|(?:and|then){WORD_END}(?!{VALUE_END})"):
            return False
        starts_condition = self._vocabulary.take_column(cursor) and cursor.touches(OPERATOR)
        cursor.at = start
        if cursor.take_quoted() is None:
            cursor.take_until(f"{VALUE_END}|{OPERATOR}")
        is_alone = cursor.touches(VALUE_END)
        cursor.at = start
        return is_alone and not starts_condition

    def _takes_keyword(self, words: str) -> bool:
        """Unless the words start a category, as in "not working", and nothing fit follows them."""
        cursor = self._cursor
        start = cursor.at
        keyword = cursor.sees(rf"(?:{words}){WORD_END}")
        if keyword is None:
            return False
        may_be_category = self._column.has_categories and (
            self._sees_value() or cursor.sees(rf"(?:in|from|between)(?={VALUE_END})")
        )
        cursor.at = keyword.end()
        if may_be_category and not self._sees_operand(keyword[0].lower()):
            cursor.at = start
            return False
        if may_be_category:
            self._vocabulary.refuse_other_reading(cursor, self._name, start)
        return True

    def _sees_operand(self, keyword: str) -> bool:
        cursor = self._cursor
        if keyword == "in":
            return not cursor.touches(VALUE_END) and self._sees_value()
        if keyword not in ("between", "from"):
            return bool(cursor.sees(f"{_MISSING}|one of ")) or self._sees_value()
        start = cursor.at
        low = self._vocabulary.labels(self._name).take(cursor, _RANGE_MIDDLE)
        is_range = low is not None and bool(cursor.take_word("and|to")) and self._sees_value()
        cursor.at = start
        return is_range and self._column.is_ordered

    def _sees_value(self) -> bool:
        cursor = self._cursor
        if not self._column.has_categories:
            return cursor.sees(rf"(?:{DATE}|['\"]{DATE}['\"]|{NUMBER})(?={VALUE_END})") is not None
        start = cursor.at
        category = self._vocabulary.labels(self._name).take(cursor, VALUE_END)
        cursor.at = start
        return category is not None

    def _value(self, ending: str = VALUE_END, *, in_list: bool = False) -> Label:
        cursor = self._cursor
        means_missing = cursor.sees(_OTHER_WORDS_FOR_MISSING) and not self._sees_value()
        if means_missing and not self._vocabulary.trusts_text:
            raise cursor.error('For a missing value, write "is missing".')
        if self._column.is_date:
            return take_date(cursor)
        if not self._column.has_categories:
            if not self._vocabulary.trusts_text:
                refuse_ambiguous_number(cursor, lambda: self._vocabulary.numbers_in(self._name))
            return take_number(cursor, in_list=in_list)
        start = cursor.at
        category = self._vocabulary.take_category(cursor, self._name, ending)
        self._vocabulary.refuse_other_reading(cursor, self._name, start)
        return category

    def _refuse_ambiguity(self, message: str, at: int) -> None:
        """In a text that ruletree printed, its own words have only the one meaning."""
        if not self._vocabulary.was_printed:
            raise self._cursor.error(message, at)
