"""How numbers, names and categories are written in plain text."""

import re
from collections.abc import Iterable, Sequence
from math import floor, inf, log10

import numpy as np

Label = str | bool | int | float
"""A class label or a category."""

BOOLEAN_WORDS = {"true": True, "false": False}
"""The words by which files write Booleans, in lower case."""

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "none", "missing"}
    | {"?", ".", "-", "--", "–", "—"}
)
"""The words that stand for a missing number, date or Boolean, in lower case."""

_CHARACTER_WIDTH = 0.56  # Of the font's size, on average. It is generous for Helvetica.
# These two stay patterns until they are used, since compiling their ranges would slow start-up.
_WIDE = "[\u2e80-\u9fff\uac00-\ud7a3\uff00-\uff60]"  # Chinese, Japanese and Korean.
# What stays on one line: a Chinese or Japanese character, or a word with any sign before it.
_UNBROKEN = r"\s*(?:[\u2e80-\u9fff]|(?:[<>=≤≥] )?[^\s\u2e80-\u9fff]{1,60})"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_ESCAPE = r"[nrt]|x[0189][0-9a-f]|x7f|u202[89]|ufff[ef]"  # What `one_line` puts after a backslash.
_FALSE_ESCAPE = re.compile(rf"(?<!\\)\\+(?={_ESCAPE}|{_CONTROL.pattern})")
_MISLEADING_NAME = re.compile(r"""^$|^[\s("'`“”„‘’«]|\s$|\s([<>=≤≥]|is)(\s|$)|, from low to high""")
_BARE_WORD = re.compile(r"[^\W\d][\w/-]*")
_RESERVED = {"and", "false", "is", "known", "missing", "not", "or", "true", "unknown"}


def exact_text(number: float) -> str:
    """Write the shortest decimal that reads back as exactly this float."""
    if number == 0 or 1e-7 <= abs(number) < 1e16:
        return np.format_float_positional(number + 0.0, trim="-")
    return repr(float(number))


def date_text(days: float) -> str:
    """Write the date that is this many whole days from the start of 1970."""
    return str(np.datetime64(int(np.floor(np.clip(days, -1e9, 1e9))), "D"))


def rounded_text(number: float, digits: int = 4) -> str:
    """Write a number to `digits` significant digits, or all its whole digits: 12345.6 is 12346."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return exact_text(float(f"{number:.0f}"))
    return exact_text(float(f"{number:.{digits}g}"))


def rounded_like(number: float, scale: float) -> str:
    """Write a number as finely as shows three digits of `scale`: 234827 like 31098 is 234800."""
    return (
        exact_text(round(number, 2 - floor(log10(abs(scale)))))
        if 0 < abs(scale) < inf
        else rounded_text(number)
    )


def grouped(number: str) -> str:
    """Put separators into a written number of five whole digits or more, so not into a year."""
    return re.sub(r"^(-?)(\d{5,})", lambda match: f"{match[1]}{int(match[2]):,}", number)


def probability_text(probability: float) -> str:
    """Write a probability to two decimals, without rounding it to a certainty."""
    if 0 < probability < 0.005 or 0.995 <= probability < 1:
        return "under 0.01" if probability < 0.5 else "over 0.99"
    return f"{probability:.2f}"


def risk_percent(risk: float) -> str:
    """Write a fitted risk as a percentage, but never as 0% or 100%."""
    return "<0.1%" if risk < 0.0005 else ">99.9%" if risk >= 0.9995 else f"{risk:.1%}"


def text_beside(number: float, cut_off: float, places: int) -> str:
    """Write a number to `places` decimals, or to more if rounding would cross the cut-off."""
    while (round(number, places) >= cut_off) != (number >= cut_off):
        places += 1
    return f"{number:.{places}f}"


def count_text(weight: float) -> str:
    """Write a count of rows, which shared or weighted rows can make fractional."""
    return f"{weight:,.1f}".removesuffix(".0") if weight >= 1 else f"{weight:.2g}"


def plural(count: float, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "2.5 rows"."""
    text = count_text(count)
    return f"1 {noun}" if text == "1" else f"{text} {noun}s"


def one_line(text: str) -> str:
    """Escape line breaks and other control characters, so that a user's text stays on one line."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def label_text(value: Label) -> str:
    """Write a category or class, in quotes unless it is a number or one plain word."""
    if not isinstance(value, str):
        return exact_text(value) if isinstance(value, float) else str(value)
    if _BARE_WORD.fullmatch(value) and value.casefold() not in _RESERVED:
        return value
    return _quoted(value)


def name_text(name: str) -> str:
    """Write a column's name, quoted if it could be misread in a rule, as "a > b" could."""
    if _MISLEADING_NAME.search(name) or _FALSE_ESCAPE.search(name):
        return _quoted(name)
    return one_line(name)


def _quoted(text: str) -> str:
    """Put a text in quotes, doubling an inner quote and a backslash that reads as an escape."""
    quote = "'" if '"' in text and "'" not in text else '"'
    escaped = one_line(_FALSE_ESCAPE.sub(r"\g<0>\g<0>", text))
    return quote + escaped.replace(quote, quote * 2) + quote


def unescaped(text: str) -> str:
    """Undo the escaping of control characters and backslashes in a printed name or label."""

    def restored(match: re.Match[str]) -> str:
        backslashes, escape = match.groups()
        n_kept, is_escape = divmod(len(backslashes), 2)
        ending = f"\\{escape}".encode().decode("unicode_escape") if is_escape else escape
        return "\\" * n_kept + ending

    return re.sub(rf"(?<!\\)(\\+)({_ESCAPE})", restored, text)


def join_words(items: Iterable[str], conjunction: str) -> str:
    """Join items as a sentence lists them, such as "a, b or c"."""
    *first, last = items
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def aligned_lines(rows: Sequence[Sequence[str]], left: Iterable[int] = (0,)) -> list[str]:
    """Lay out a table as lines of text. Columns are aligned right, except those in `left`."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    left_aligned = set(left)
    lines = []
    for row in rows:
        padded = [
            cell.ljust(widths[index]) if index in left_aligned else cell.rjust(widths[index])
            for index, cell in enumerate(row)
        ]
        lines.append("  ".join(padded).rstrip())
    return lines


def _n_cells(text: str) -> int:
    """Return a text's display width in characters. A Chinese, Japanese or Korean one counts 2."""
    return len(text) + (0 if text.isascii() else len(re.findall(_WIDE, text)))


def text_width(text: str, size: float) -> int:
    """Estimate the width of a line of text, in the unit of its font's size."""
    return round(_n_cells(text) * size * _CHARACTER_WIDTH)


def characters_in(width: float, size: float) -> int:
    """Estimate how many characters of this size fit in a width."""
    return int(width / (size * _CHARACTER_WIDTH))


def text_lines(text: str, characters: int) -> list[str]:
    """Break a text into lines of at most so many characters. A longer word stays whole."""
    lines = [""]
    for piece in re.findall(_UNBROKEN, one_line(text)):
        if lines[-1] and _n_cells(lines[-1] + piece) > characters:
            lines.append(piece.lstrip())
        else:
            lines[-1] += piece
    return lines
