"""A place in a text, from which words, numbers and dates are read as people type them.

Ambiguous text raises an error that shows the line, with a caret under the place.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_TEXT_LENGTH
from ruletree._base.wording import BOOLEAN_WORDS, Label, one_line, unescaped

WORD_END = r"(?![\w/-])"
COMMENT = r"(?:^#|(?<=\s)#(?!\d)|(?<!\S)//)"
"""The start of a comment. It must start a word, and "unit #3" has none."""
SIGN = "[-+−–]"
NUMBER = rf"{SIGN}?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e{SIGN}?[0-9]{{1,4}})?"
WHOLE = rf"{SIGN}?[0-9]{{1,15}}(?![0-9])"
DATE = r"-?[0-9]{3,7}-[0-9]{2}-[0-9]{2}"

_GROUPED = rf"{SIGN}?[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+(?:\.[0-9]+)?(?![0-9]|,[0-9])"
_THREE_DIGITS_APART = rf"{SIGN}?([1-9][0-9]{{0,2}})([.,])([0-9]{{3}})(?![0-9e]|[.,][0-9])"
_PLAIN = str.maketrans({"−": "-", "–": "-", ",": None})
_LINE_BREAK = re.compile(r"\r\n|[\r\v\f\x85\u2028\u2029]")
_GAP = re.compile(rf"(?:\s+|{COMMENT}.*)*+", re.MULTILINE)
_SPACES = re.compile(r"[^\S\n]*")
_QUOTED = re.compile(
    r""""((?:[^"\n]|"")*+)"|'((?:[^'\n]|'')*+)'|`([^`\n]*)`|«([^»\n]*)»"""
    r"""|[“”„]([^“”"\n]*)[“”"]|[‘’]((?:[^’'\n]|[’'](?=\w))*+)[’']"""
)
_QUOTES = tuple("\"'`«“”„‘’")
_SHOWN_AROUND = 60  # Characters on each side of a mistake.


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile and cache a case-insensitive regex, in which " " matches a run of spaces or tabs."""
    return re.compile(pattern.replace(" ", r"[^\S\n]++"), re.IGNORECASE | re.MULTILINE)


class Cursor:
    """A position in a text. `take…` methods move past a match, and `sees` only looks ahead."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            raise RuletreeError(
                f"The text has {len(text):,} characters, past the limit of {MAX_TEXT_LENGTH:,}."
            )
        self.text = _LINE_BREAK.sub("\n", text.removeprefix("\ufeff"))
        self.at = 0

    @property
    def next_word(self) -> int:
        """The index of the next character that is no space, line break or comment."""
        return self._end_of(_GAP)

    @property
    def next_in_line(self) -> int:
        """The index after any spaces on this line. A "#" is not skipped, as it may start a name."""
        return self._end_of(_SPACES)

    @property
    def is_at_end(self) -> bool:
        return self.next_word == len(self.text)

    def _end_of(self, pattern: re.Pattern[str]) -> int:
        match = pattern.match(self.text, self.at)
        assert match is not None
        return match.end()

    @contextmanager
    def looking_ahead(self, start: int | None = None) -> Iterator[None]:
        """Move to `start`, if given, and restore the cursor's position when the block ends."""
        own = self.at
        self.at = own if start is None else start
        try:
            yield
        finally:
            self.at = own

    @contextmanager
    def reporting_at(self, at: int) -> Iterator[None]:
        """Add the line and column of index `at` to any `RuletreeError` that the block raises."""
        try:
            yield
        except RuletreeError as error:
            raise self.error(error, at) from None

    def sees(self, pattern: str) -> re.Match[str] | None:
        """Match a pattern at the next word, without moving."""
        return compiled(pattern).match(self.text, self.next_word)

    def take(self, pattern: str) -> re.Match[str] | None:
        """Match a pattern at the next word and move past it. Without a match, return None."""
        if match := self.sees(pattern):
            self.at = match.end()
        return match

    def take_word(self, words: str) -> re.Match[str] | None:
        """Read one of several whole words, given as in "and|to"."""
        return self.take(f"(?:{words}){WORD_END}")

    def touches(self, pattern: str) -> bool:
        """Tell whether a pattern matches right at the cursor, without skipping spaces."""
        return compiled(pattern).match(self.text, self.at) is not None

    def take_quoted(self) -> str | None:
        """Read a quoted text and return it unquoted, or return None if no quote comes next."""
        start = self.next_word
        if not self.text.startswith(_QUOTES, start):
            return None
        match = _QUOTED.match(self.text, start)
        if match is None:
            raise self.error("This quote is not closed on its line.")
        self.at = match.end()
        quote = self.text[start]
        inside = match[match.lastindex or 0]
        return inside.replace(quote * 2, quote) if quote in "\"'" else inside

    def take_until(self, ending: str) -> str:
        """Read at least one character, and all before the `ending` or the end of the line."""
        start = self.next_word
        match = compiled(f"{ending}|$").search(self.text, start + 1)
        self.at = match.start() if match else start
        return self.text[start : self.at].rstrip()

    def take_number(self, *, in_list: bool = False) -> float:
        """Read a number such as 1,500.5. `in_list`, a comma for thousands is an error."""
        start = self.next_word
        grouped = self.take(_GROUPED)
        typed = (grouped or self.expect(NUMBER, "a number"))[0]
        if grouped and in_list:
            advice = "Leave out the comma, or put a space after it."
            raise self.error(f"{typed} could be one number or several. {advice}", start)
        if self.touches(r",[0-9]") and not in_list:
            raise self.error("Write decimals with a point, as in 0.4, and not with a comma.", start)
        if self.touches(r"[^\S\n]*%"):
            either = f"{share_of(typed):g} or {typed}"
            raise self.error(f"Write {either} in place of {typed}%, as the column holds it.", start)
        if self.touches(r"[\w/'’:-]|\.\S"):
            raise self.error("Expected a plain number, such as 1500 or 0.4, without a unit.", start)
        if not isfinite(number := number_of(typed)):
            raise self.error("This number is too large.", start)
        return number

    def refuse_ambiguous_number(self, real_values: Callable[[], ArrayLike]) -> None:
        """Raise an error if 30.000 may mean thirty thousand, or 1,500 one and a half.

        `real_values` returns the data that the next number is compared with, which may be empty.
        """
        typed = self.sees(_THREE_DIGITS_APART)
        if typed is None:
            return
        whole, mark, rest = typed.groups()
        sizes = np.abs(np.asarray(real_values(), float))
        is_within_reach = sizes.size and int(whole + rest) <= 10 * sizes.max()
        if mark == ",":
            may_be_decimal = sizes.size and int(whole) <= sizes.max() < 1000
            is_ambiguous = may_be_decimal and rest != "000" and not is_within_reach
        else:  # A trailing 0, as in 1.500, suggests thousands.
            may_be_thousands = not sizes.size or sizes.max() >= 1000
            is_ambiguous = may_be_thousands and (rest.endswith("0") or is_within_reach)
        if is_ambiguous:
            decimal = f"{whole}.{rest}0" if rest[-1] != "0" else f"{float(f'{whole}.{rest}'):g}"
            raise self.error(
                f"{typed[0]} could be {whole}{rest} or {decimal}. Write one of those.",
                typed.start(),
            )

    def take_date(self) -> str:
        """Read a date, with or without quotes, and return its text."""
        start = self.next_word
        text = self.take_quoted()
        if text is None:
            match = self.take(r"[\w/:-]+(?:\.[0-9]+)*")
            text = match[0] if match else ""
        with self.reporting_at(start):
            days_of(text)
        return text

    def take_any_label(self, ending: str) -> Label:
        """Read a category or class, quoted or up to `ending`, without checking that it exists."""
        if (quoted := self.take_quoted()) is not None:
            return unescaped(quoted)
        if self.is_at_end:
            raise self.expected("a value")
        return bare_label(self.take_until(ending))

    def expect(self, pattern: str, what: str) -> re.Match[str]:
        """Read a pattern that must come next. `what` names it for the error."""
        if match := self.take(pattern):
            return match
        raise self.expected(what)

    def expected(self, what: str) -> RuletreeError:
        """Make the error "Expected `what`, but found …" at the next word."""
        found = self.sees(r"\S{1,30}")
        if found is None:
            return self.error(f"Expected {what}, but the text ends.", self.at)
        return self.error(f"Expected {what}, but found {found[0]!r}.")

    def error(self, message: object, at: int | None = None) -> RuletreeError:
        """Make an error that shows the line, with a mark at a place or else at the next word."""
        at = self.next_word if at is None else at
        start = self.text.rfind("\n", 0, at) + 1
        before = one_line(self.text[max(start, at - _SHOWN_AROUND) : at].replace("\t", " "))
        after = one_line(self.text[at : at + _SHOWN_AROUND].partition("\n")[0].replace("\t", " "))
        line = self.text.count("\n", 0, at) + 1
        return RuletreeError(
            f"Line {line}, column {at - start + 1}: {message}\n"
            f"  {before}{after}\n  {' ' * len(before)}^"
        )


def plain_number(text: str) -> str:
    """Rewrite a typed number as Python writes it, with a plain minus and no commas."""
    return text.translate(_PLAIN)


def number_of(text: str) -> float:
    """Return the value of a typed number."""
    return float(plain_number(text))


def share_of(percentage: str) -> float:
    """Convert a percentage to a fraction without float error: "0.7" gives exactly 0.007."""
    return float(Decimal(plain_number(percentage)).scaleb(-2))


def days_of(date: object) -> float:
    """Count the days from the start of 1970 to a date that is written as year-month-day."""
    if not (isinstance(date, str) and re.fullmatch(DATE, date)):
        raise RuletreeError(f"Expected a date as year-month-day, such as 2024-01-31, not {date!r}.")
    try:
        return float(np.datetime64(date, "D").astype(np.int64))
    except ValueError:
        raise RuletreeError(f"There is no date {date}.") from None


def bare_label(text: str) -> Label:
    """Read a category or class without quotes as a Boolean, a number or text. 007 stays text."""
    if text.lower() in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[text.lower()]
    if not re.fullmatch(rf"(?i)(?!0[0-9]){NUMBER}", text) or not isfinite(number_of(text)):
        return text
    is_whole = re.fullmatch(rf"{SIGN}?[0-9]{{1,400}}", text)
    return int(plain_number(text)) if is_whole else number_of(text)
