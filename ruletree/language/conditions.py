"""Parsing a rule's conditions, between IF and THEN, into an OR of ANDs.

AND binds more tightly than OR. A rule with OR becomes several rules, one for each alternative.
"""

import re
from collections.abc import Sequence
from itertools import chain, pairwise, product
from math import prod

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_ALTERNATIVES, MAX_NESTING, MAX_WRITTEN_CONDITIONS
from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind, finite_number
from ruletree.columns.schema import Schema
from ruletree.language.cursor import DATE, NUMBER, WORD_END, Cursor, days_of
from ruletree.language.vocabulary import GAP, OPERATOR, VALUE_END, WORDS_FOR_SIGNS, Vocabulary
from ruletree.model.core.condition import Condition, bound_condition
from ruletree.model.core.region import Box, Region, box_conditions, narrowed

Conjunction = tuple[Condition, ...]
Alternatives = list[Conjunction]
"""An OR of ANDs: a row passes if it meets every condition of at least one conjunction."""

SIGNS = r"<=|>=|=<|=>|[≤≥⩽⩾>]|<(?!>)"
_PLAIN_SIGNS = {"=<": "<=", "≤": "<=", "⩽": "<=", "=>": ">=", "≥": ">=", "⩾": ">="}
_CLOSING = {"(": r"\)", "[": r"\]", "{": r"\}"}
_MISSING = rf"missing(?:(?:,| or) unknown)?(?={VALUE_END})"
_NOTHING = rf"nothing(?={VALUE_END})(?!,| or )"
_OTHER_WORDS_FOR_MISSING = rf"(?:null|blank|empty|nan?|n/a)(?={VALUE_END})"
_RANGE_MIDDLE = rf"{GAP}(?<=\s)(?:to|and){WORD_END}"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_VALUE_FIRST = rf"(?:{DATE}|{NUMBER}(?:,[0-9.]+)*+%?)[^\S\n]*(?:{SIGNS})"


class ConditionReader:
    """A reader of conditions that are joined by AND and OR, and may stand in brackets."""

    def __init__(self, cursor: Cursor, vocabulary: Vocabulary) -> None:
        self.cursor = cursor
        self.vocabulary = vocabulary

    def read(self, depth: int = 0) -> Alternatives:
        """Read a whole expression of ANDs and ORs. `depth` counts the brackets around it."""
        alternatives: Alternatives = []
        n_conditions = 0
        while True:
            start = self.cursor.next_word
            more = self._conjunction(depth)
            alternatives += more
            n_conditions += sum(map(len, more))
            with self.cursor.reporting_at(start):
                check_growth(len(alternatives), n_conditions)
            if not self.cursor.take_word("or"):
                return alternatives

    def take_then(self) -> None:
        """Read the THEN that must end a rule's conditions."""
        self.cursor.expect(rf",?\s*then{WORD_END}", "AND, OR or THEN")

    def comparison(self, column: Column, *, implies_is: bool = False) -> Alternatives:
        """Read what follows a column's name. With `implies_is`, the word "is" is left out."""
        start = self.cursor.next_word
        reader = _ComparisonReader(self.cursor, self.vocabulary, column.name)
        return self._resolved(reader.after_is() if implies_is else reader.read(), start)

    def _resolved(self, alternatives: Alternatives, start: int) -> Alternatives:
        """Apply `resolved` to one comparison's conditions, reporting any error at `start`."""
        columns, found = self.vocabulary.columns, []
        for conditions in alternatives:
            for condition in conditions:
                self.vocabulary.add_categories(condition.column, condition.categories or ())
            with self.cursor.reporting_at(start):
                found += all_of([resolved(each, columns[each.column]) for each in conditions])
        return found

    def _conjunction(self, depth: int) -> Alternatives:
        """Read "a AND (b OR c)" and multiply it out. Raise an error if that passes a size limit."""
        start = self.cursor.next_word
        parts = [self._part(depth)]
        n_alternatives, n_conditions = len(parts[0]), 0
        while self.cursor.take(rf",?\s*and{WORD_END}"):
            parts.append(self._part(depth))
            n_alternatives *= len(parts[-1])
            n_conditions += len(parts[-1][0])
            with self.cursor.reporting_at(start):
                check_growth(n_alternatives, n_conditions)
        with self.cursor.reporting_at(start):
            return all_of(parts)

    def _part(self, depth: int) -> Alternatives:
        """Read one comparison, or conditions in brackets."""
        cursor = self.cursor
        opening = cursor.next_word
        is_in_line = cursor.text.startswith("(", cursor.next_in_line)
        if (is_in_line or not self.vocabulary.sees_column(cursor)) and cursor.take(r"\("):
            if depth >= MAX_NESTING:
                message = f"Brackets are nested deeper than the limit of {MAX_NESTING}."
                raise cursor.error(message, opening)
            inside = self.read(depth + 1)
            cursor.expect(r"\)", "AND, OR or a closing bracket")
            return inside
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

    def _value_first(self) -> Alternatives | None:
        """Read "40 < age ≤ 60" or "40 < age", unless "40" is itself a column's name."""
        cursor = self.cursor
        start = cursor.at
        is_also_a_name = self.vocabulary.sees_column(cursor)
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
        reader = _ComparisonReader(cursor, self.vocabulary, column.name)
        value = reader.bound_value(rf"[^\S\n]*(?:{SIGNS})")
        sign = cursor.take(SIGNS)
        if sign is None or cursor.at != after_sign:
            raise cursor.expected("< or >")
        first = _MIRRORED[_plain_sign(sign[0])]
        bounds = [(first, value)]

        cursor.at = after_name
        if sign := cursor.take(SIGNS):
            second = _plain_sign(sign[0]), reader.bound_value()
            if second[0][0] == first[0]:
                raise cursor.error("Both signs of a range must point the same way.", sign.start())
            bounds.insert(0 if first[0] == "<" else 1, second)  # The lower bound comes first.
        return self._resolved(reader.bounded(*bounds), start)


def _plain_sign(typed: str) -> str:
    return _PLAIN_SIGNS.get(typed, typed)


class _ComparisonReader:
    """A reader of what follows one column's name: "> 40", "between 1 and 5", "is a, b or missing".

    It gives alternatives whose conditions are yet to be `resolved`.
    """

    def __init__(self, cursor: Cursor, vocabulary: Vocabulary, name: str) -> None:
        self._cursor = cursor
        self._vocabulary = vocabulary
        self._name = name

    @property
    def _column(self) -> Column:
        return self._vocabulary.columns[self._name]

    def read(self) -> Alternatives:
        """Read an operator and its values."""
        cursor = self._cursor
        if sign := cursor.take(SIGNS):
            return self.bounded((_plain_sign(sign[0]), self.bound_value()))
        if cursor.take("!=|<>|≠"):
            return self._set("not in", [self._value()], self._takes_or_missing())
        if cursor.take("==?"):
            return self._listed()
        if cursor.take_word("is") or cursor.sees(rf"(?:not|in|between){WORD_END}"):
            return self.after_is()
        if bound := self._bound_in_words():
            return bound
        raise cursor.expected("a comparison, such as > 40 or is yes")

    def after_is(self) -> Alternatives:
        """Read what follows "is", such as "not one of a, b" or "B or above"."""
        cursor = self._cursor
        is_trusted_number = self._vocabulary.trusts_text and self._column.kind is ColumnKind.NUMBER
        if is_trusted_number and not cursor.sees(rf"(?:missing(?! or)|known)(?={VALUE_END})"):
            # ruletree prints "is" with a value only for categories.
            self._vocabulary.take_as_categories(self._name)
        if cursor.take(rf"known(?={VALUE_END})"):
            return [(Condition(self._name, "is known"),)]
        if "nothing" not in self._column.codes and cursor.take(_NOTHING):
            return self._set("in", [], missing=False)
        if self._takes_keyword("missing or not"):
            return self._negated(missing_passes=True)
        if self._takes_keyword("not"):
            return self._negated(missing_passes=False)
        if self._takes_keyword("between|from"):
            low, high = self._range()
            return self.bounded((">=", low), ("<=", high))
        if self._takes_keyword("in|one of"):
            values, has_missing = self._list_in_any_brackets()
            return self._set("in", values, has_missing or self._takes_or_missing())
        if not self._sees_value() and (bound := self._bound_in_words()):
            return bound
        return self._listed()

    def _takes_or_missing(self) -> bool:
        """Read "or missing" if it comes next, and tell whether it did."""
        return self._cursor.take(rf"(?:,|,?\s*or{WORD_END})\s*{_MISSING}") is not None

    def bound_value(self, ending: str = VALUE_END) -> Label:
        """Read the value after <, > or the like. A column of date strings becomes a date column."""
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

    def _bound_in_words(self) -> Alternatives | None:
        if not self._column.is_categorical:
            for words, operator in WORDS_FOR_SIGNS.items():
                if self._cursor.take_word(words):
                    return self.bounded((operator, self.bound_value()))
        return None

    def bounded(self, *bounds: tuple[str, Label]) -> Alternatives:
        """Make an AND of (operator, value) bounds, and read any "or missing" after them."""
        missing = self._takes_or_missing()
        return [tuple(Condition(self._name, *bound, missing_passes=missing) for bound in bounds)]

    def _set(self, operator: str, values: list[Label], missing: bool) -> Alternatives:
        return [(Condition(self._name, operator, values, missing_passes=missing),)]

    def _negated(self, missing_passes: bool) -> Alternatives:
        """Read what follows "is not": a range, a list or one value."""
        cursor = self._cursor
        if self._takes_keyword("between|from"):
            low, high = self._range()
            missing = missing_passes or self._takes_or_missing()
            below = Condition(self._name, "<", low, missing_passes=missing)
            return [(below,), (Condition(self._name, ">", high),)]
        if self._takes_keyword("in|one of"):
            values, _ = self._list_in_any_brackets()  # A missing value fails anyway.
            return self._set("not in", values, missing_passes or self._takes_or_missing())
        values = [] if self._takes_missing() else [self._value()]
        end = cursor.next_word
        if self._takes_separator():
            raise cursor.error(
                '"is not a or b" can be read in two ways. Write "is not one of a, b", or "is '
                'missing or not a".',
                end,
            )
        return self._set("not in", values, missing_passes)

    def _range(self) -> tuple[Label, Label]:
        """Read "1 and 5" or "1 to 5", and return the inclusive lower and upper bound."""
        start = self._cursor.next_word
        low = self.bound_value(_RANGE_MIDDLE)
        self._cursor.expect(f"(?:and|to){WORD_END}", '"and" and the upper end')
        high = self.bound_value()
        if self._rank(low) > self._rank(high):
            # A rule that was made in Python can print so.
            self._refuse_ambiguity("No value is in a range that starts at its upper end.", start)
        return low, high

    def _rank(self, value: Label) -> float:
        if self._column.has_categories:
            return self._column.codes[value]
        return days_of(value) if self._column.is_date else float(value)

    def _listed(self) -> Alternatives:
        """Read one value or several, or one that is followed by "or above" or "or below"."""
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
                return self.bounded((">=" if side[1].lower() in ("above", "more") else "<=", value))
        return self._set("in", *self._list(in_brackets=False))

    def _list_in_any_brackets(self) -> tuple[list[Label], bool]:
        cursor = self._cursor
        opening = None if self._sees_value() else cursor.take(r"[(\[{]")
        values, has_missing = self._list(in_brackets=opening is not None)
        if opening:
            cursor.expect(_CLOSING[opening[0]], "a comma or a closing bracket")
        if opening and opening[0] == "[" and len(values) == 2 and not self._column.is_categorical:
            raise cursor.error(
                'This could be a range or two values. Write "between … and …", or "in (…, …)".',
                opening.start(),
            )
        return values, has_missing

    def _list(self, in_brackets: bool) -> tuple[list[Label], bool]:
        """Read a list of values, and tell whether "missing" is among them."""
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
        """Read a comma or an "or" that comes before another value, and not another condition."""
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
        """Tell whether the next words are meant as a value, and start no other condition."""
        cursor = self._cursor
        if cursor.is_at_end or cursor.sees(rf"\(|(?:and|then){WORD_END}(?!{VALUE_END})"):
            return False
        with cursor.looking_ahead():
            starts_condition = self._vocabulary.take_column(cursor) and cursor.touches(OPERATOR)
        with cursor.looking_ahead():
            if cursor.take_quoted() is None:
                cursor.take_until(f"{VALUE_END}|{OPERATOR}")
            return cursor.touches(VALUE_END) and not starts_condition

    def _takes_keyword(self, words: str) -> bool:
        """Read a keyword such as "not", unless it only begins a category, as in "not working"."""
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
        """Tell whether the value or range that a keyword needs comes next."""
        cursor = self._cursor
        if keyword == "in":
            return not cursor.touches(VALUE_END) and self._sees_value()
        if keyword not in ("between", "from"):
            return bool(cursor.sees(f"{_MISSING}|one of ")) or self._sees_value()
        with cursor.looking_ahead():
            low = self._vocabulary.labels(self._name).take(cursor, _RANGE_MIDDLE)
            is_range = low is not None and bool(cursor.take_word("and|to")) and self._sees_value()
        return is_range and self._column.is_ordered

    def _sees_value(self) -> bool:
        if self._column.has_categories:
            return self._vocabulary.labels(self._name).sees(self._cursor)
        return bool(self._cursor.sees(rf"(?:{DATE}|['\"]{DATE}['\"]|{NUMBER})(?={VALUE_END})"))

    def _value(self, ending: str = VALUE_END, *, in_list: bool = False) -> Label:
        cursor = self._cursor
        means_missing = cursor.sees(_OTHER_WORDS_FOR_MISSING) and not self._sees_value()
        if means_missing and not self._vocabulary.trusts_text:
            raise cursor.error('For a missing value, write "is missing".')
        if self._column.is_date:
            return cursor.take_date()
        if not self._column.has_categories:
            if not self._vocabulary.trusts_text:
                cursor.refuse_ambiguous_number(lambda: self._vocabulary.numbers_in(self._name))
            return cursor.take_number(in_list=in_list)
        start = cursor.at
        category = self._vocabulary.take_category(cursor, self._name, ending)
        self._vocabulary.refuse_other_reading(cursor, self._name, start)
        return category

    def _refuse_ambiguity(self, message: str, at: int) -> None:
        """Raise an error for ambiguous wording, unless ruletree itself printed the text."""
        if not self._vocabulary.was_printed:
            raise self._cursor.error(message, at)


def check_growth(n_alternatives: int, n_conditions: int = 0) -> None:
    """Raise an error if a text has grown past the limits on alternatives or conditions."""
    if n_alternatives > MAX_ALTERNATIVES:
        raise RuletreeError(
            f"The ORs of this rule make more rules than the limit of {MAX_ALTERNATIVES:,}."
        )
    if n_conditions > MAX_WRITTEN_CONDITIONS:
        raise RuletreeError(
            f"The rules have more conditions than the limit of {MAX_WRITTEN_CONDITIONS:,}."
        )


def all_of(parts: Sequence[Alternatives]) -> Alternatives:
    """Join alternatives by AND and multiply out: (a OR b) AND c is (a AND c) OR (b AND c)."""
    n_alternatives = prod(map(len, parts))
    check_growth(n_alternatives)
    n_conditions = sum(sum(map(len, part)) * n_alternatives // len(part) for part in parts)
    check_growth(n_alternatives, n_conditions)
    return [tuple(chain.from_iterable(chosen)) for chosen in product(*parts)]


def resolved(condition: Condition, column: Column) -> Alternatives:
    """Rewrite a condition for its column's type. On numbers, "is not 3" becomes "< 3" or "> 3"."""
    if column.has_categories or condition.scale not in ("set", "order"):
        return [(condition.suited_to(Schema((column,), named=True)),)]

    def threshold(value: object) -> float:
        if column.is_date:
            return days_of(value)
        number = int(value) if isinstance(value, bool) else value
        return finite_number(number, f"Column {column.name!r} holds numbers, so a value for it")

    def bound(operator: str, at: float, missing_passes: bool = False) -> Condition:
        return bound_condition(column, operator, at, missing_passes)

    missing = condition.missing_passes
    if condition.scale == "order":
        return [(bound(condition.operator, threshold(condition.operand), missing),)]
    values = sorted(set(map(threshold, condition.operand)))
    check_growth(len(values))
    is_missing, is_known = ((Condition(column.name, test),) for test in ("is missing", "is known"))
    # Only the first alternative takes the missing values, so that no two overlap.
    if condition.operator != "not in":
        if not values:
            return [is_missing if missing else is_missing + is_known]
        first = (bound(">=", values[0], missing), bound("<=", values[0], missing))
        return [first, *((bound(">=", value), bound("<=", value)) for value in values[1:])]
    if not values:
        return [is_known, is_missing] if missing else [is_known]
    between = [(bound(">", low), bound("<", high)) for low, high in pairwise(values)]
    return [(bound("<", values[0], missing),), *between, (bound(">", values[-1]),)]


def counted_once(alternatives: Alternatives, schema: Schema) -> list[tuple[Conjunction, int]]:
    """Rewrite an OR as (conjunction, ±1) pairs, so that a scorecard gives its points only once.

    "a OR b" becomes a, and b AND NOT a. Where NOT a cannot be written, as for an "is not"
    condition, it becomes a and b with +1, and a AND b with -1.
    """
    if len(alternatives) == 1:
        return [(alternatives[0], 1)]
    ordered = sorted(alternatives, key=lambda each: any(c.operator == "not in" for c in each))
    boxes = [narrowed({}, schema, *conjunction) for conjunction in ordered]
    result: list[tuple[Conjunction, int]] = []
    for index, (conjunction, box) in enumerate(zip(ordered, boxes, strict=True)):
        pieces = [(box, 1)]
        for earlier, earlier_box in zip(ordered[:index], boxes, strict=False):
            pieces = [
                (rest, sign * rest_sign)
                for piece, sign in pieces
                for rest, rest_sign in _without(piece, earlier, earlier_box, schema)
            ]
            check_growth(len(result) + len(pieces))
        for piece, sign in pieces:
            result.append((conjunction if piece is box else box_conditions(piece, schema), sign))
    return result


def _without(
    box: Box, conjunction: Conjunction, other: Box, schema: Schema
) -> list[tuple[Box, int]]:
    """Subtract a conjunction, whose box is `other`, from `box`. Return (box, ±1) pairs."""
    if any((box.get(name, region) & region).is_empty for name, region in other.items()):
        return [(box, 1)]
    pieces = []
    inside = box
    for condition in conjunction:
        column = schema[condition.column]
        whole = Region(categories=frozenset(column.codes)) if column.has_categories else Region()
        outside = inside.get(column.name, whole).without(Region.of(condition, column))
        if outside is None:
            return [(box, 1), (narrowed(box, schema, *conjunction), -1)]
        if not outside.is_empty:
            pieces.append((inside | {column.name: outside}, 1))
        inside = narrowed(inside, schema, condition)
    return pieces
