"""A place in a text, from which words are read and at which mistakes are reported."""

import re
from functools import cache

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_TEXT_LENGTH
from ruletree._base.wording import one_line

WORD_END = r"(?![\w/-])"
COMMENT = r"(?:^#|(?<=\s)#(?!\d)|(?<!\S)//)"
"""It starts a word, and "unit #3" has none."""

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
    """In any letter case. A space stands for any spaces within a line."""
    return re.compile(pattern.replace(" ", r"[^\S\n]++"), re.IGNORECASE | re.MULTILINE)


class Cursor:
    """Each method that reads something moves past it, and stays put if it is not there."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_TEXT_LENGTH:
            raise RuletreeError(
                f"The text has {len(text):,} characters, past the limit of {MAX_TEXT_LENGTH:,}."
            )
        self.text = _LINE_BREAK.sub("\n", text.removeprefix("\ufeff"))
        self.at = 0

    @property
    def next_word(self) -> int:
        """The place after any spaces, line breaks and comments."""
        return self._end_of(_GAP)

    @property
    def next_in_line(self) -> int:
        """The place after any spaces, where a name or a category may start with "#"."""
        return self._end_of(_SPACES)

    @property
    def is_at_end(self) -> bool:
        return self.next_word == len(self.text)

    def _end_of(self, pattern: re.Pattern[str]) -> int:
        match = pattern.match(self.text, self.at)
        assert match is not None
        return match.end()

    def sees(self, pattern: str) -> re.Match[str] | None:
        return compiled(pattern).match(self.text, self.next_word)

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := self.sees(pattern):
            self.at = match.end()
        return match

    def take_word(self, words: str) -> re.Match[str] | None:
        return self.take(f"(?:{words}){WORD_END}")

    def touches(self, pattern: str) -> bool:
        """Whether this comes straight after what was read last."""
        return compiled(pattern).match(self.text, self.at) is not None

    def take_quoted(self) -> str | None:
        """What stands between straight or curly quotes. A straight one inside is doubled."""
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
        """At least one character, and then all before the `ending` or the end of the line."""
        start = self.next_word
        match = compiled(f"{ending}|$").search(self.text, start + 1)
        self.at = match.start() if match else start
        return self.text[start : self.at].rstrip()

    def expected(self, what: str) -> RuletreeError:
        found = self.sees(r"\S{1,30}")
        if found is None:
            return self.error(f"Expected {what}, but the text ends.", self.at)
        return self.error(f"Expected {what}, but found {found[0]!r}.")

    def error(self, message: object, at: int | None = None) -> RuletreeError:
        """With the line and a mark under the place, by default that of the next word."""
        at = self.next_word if at is None else at
        start = self.text.rfind("\n", 0, at) + 1
        before = one_line(self.text[max(start, at - _SHOWN_AROUND) : at].replace("\t", " "))
        after = one_line(self.text[at : at + _SHOWN_AROUND].partition("\n")[0].replace("\t", " "))
        return RuletreeError(
            f"Line {self.line_of(at)}, column {at - start + 1}: {message}\n"
            f"  {before}{after}\n  {' ' * len(before)}^"
        )

    def line_of(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1
