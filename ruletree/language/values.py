"""Numbers and dates as people type them. What could mean two things is refused."""

import re
from collections.abc import Callable
from decimal import Decimal
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import BOOLEAN_WORDS, Label
from ruletree.language.cursor import Cursor

SIGN = "[-+−–]"
NUMBER = rf"{SIGN}?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e{SIGN}?[0-9]{{1,4}})?"
WHOLE = rf"{SIGN}?[0-9]{{1,15}}(?![0-9])"
DATE = r"-?[0-9]{3,7}-[0-9]{2}-[0-9]{2}"
_GROUPED = rf"{SIGN}?[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+(?:\.[0-9]+)?(?![0-9]|,[0-9])"
_THREE_DIGITS_APART = rf"{SIGN}?([1-9][0-9]{{0,2}})([.,])([0-9]{{3}})(?![0-9e]|[.,][0-9])"
_PLAIN = str.maketrans({"−": "-", "–": "-", ",": None})


def plain_number(text: str) -> str:
    """As Python writes it."""
    return text.translate(_PLAIN)


def share_of(percentage: str) -> float:
    """Exactly, so that 0.7% is the float 0.007."""
    return float(Decimal(plain_number(percentage)).scaleb(-2))


def take_number(cursor: Cursor, *, in_list: bool = False) -> float:
    """Commas may part thousands, except `in_list`, where they part numbers."""
    start = cursor.next_word
    grouped = cursor.take(_GROUPED)
    match = grouped or cursor.take(NUMBER)
    if match is None:
        raise cursor.expected("a number")
    typed = match[0]
    if grouped and in_list:
        raise cursor.error(
            f"{typed} could be one number or several. Leave out the comma, or put a space after "
            "it.",
            start,
        )
    if cursor.touches(r",[0-9]") and not in_list:
        raise cursor.error("Write decimals with a point, as in 0.4, and not with a comma.", start)
    if cursor.touches(r"[^\S\n]*%"):
        raise cursor.error(
            f"Write {share_of(typed):g} or {typed} in place of {typed}%, as the column holds it.",
            start,
        )
    if cursor.touches(r"[\w/'’:-]|\.\S"):
        raise cursor.error("Expected a plain number, such as 1500 or 0.4, without a unit.", start)
    number = float(plain_number(typed))
    if not isfinite(number):
        raise cursor.error("This number is too large.", start)
    return number


def refuse_ambiguous_number(cursor: Cursor, real_values: Callable[[], ArrayLike]) -> None:
    """Raise an error if the point of a 30.000 may part thousands, or the comma of a 1,500 not.

    `real_values` gives those that the number is to be set against, if any are known.
    """
    typed = cursor.sees(_THREE_DIGITS_APART)
    if typed is None:
        return
    whole, mark, rest = typed.groups()
    sizes = np.abs(np.asarray(real_values(), float))
    is_within_reach = sizes.size and int(whole + rest) <= 10 * sizes.max()
    if mark == ",":
        may_be_decimal = sizes.size and int(whole) <= sizes.max() < 1000
        is_ambiguous = may_be_decimal and rest != "000" and not is_within_reach
    else:  # No decimal needs a last 0.
        may_be_thousands = not sizes.size or sizes.max() >= 1000
        is_ambiguous = may_be_thousands and (rest.endswith("0") or is_within_reach)
    if is_ambiguous:
        decimal = f"{whole}.{rest}0" if rest[-1] != "0" else f"{float(f'{whole}.{rest}'):g}"
        raise cursor.error(
            f"{typed[0]} could be {whole}{rest} or {decimal}. Write one of those.", typed.start()
        )


def take_date(cursor: Cursor) -> str:
    start = cursor.next_word
    text = cursor.take_quoted()
    if text is None:
        match = cursor.take(r"[\w/:-]+(?:\.[0-9]+)*")
        text = match[0] if match else ""
    try:
        days_of(text)
    except RuletreeError as error:
        raise cursor.error(error, start) from None
    return text


def days_of(date: object) -> float:
    """From the start of 1970."""
    if not (isinstance(date, str) and re.fullmatch(DATE, date)):
        raise RuletreeError(f"Expected a date as year-month-day, such as 2024-01-31, not {date!r}.")
    try:
        return float(np.datetime64(date, "D").astype(np.int64))
    except ValueError:
        raise RuletreeError(f"There is no date {date}.") from None


def bare_label(text: str) -> Label:
    """What a category or class is if it has no quotes. 007 is a code, and so text."""
    if text.lower() in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[text.lower()]
    if not re.fullmatch(rf"(?i)(?!0[0-9]){NUMBER}", text) or not isfinite(
        float(plain_number(text))
    ):
        return text
    is_whole = re.fullmatch(rf"{SIGN}?[0-9]{{1,400}}", text)
    return int(plain_number(text)) if is_whole else float(plain_number(text))
