"""Numbers as people write them: 1,200.50, 1.200,50, $12, 12%, (12)."""

import re
import unicodedata
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruletree.data.reading.arrays import has_only, matches, texts_array, to_numpy

_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN"
UNIT = re.compile(rf"{_CURRENCY}|%")
_SIGNS = {"USD": "$", "CAD": "$", "AUD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_SPACE = "\\s\u00a0\u2000-\u200a\u202f\u205f\u3000"  # To Arrow, \s is only the ASCII ones.
_OTHER_SIGNS = str.maketrans("٫٬．，－％／：", ".,.,-%/:")
_EVIDENCE_BATCH = 500


class FormatClues(NamedTuple):
    """What a column's texts show of a convention: the decimal mark, or the order in a date."""

    proved: str | None = None
    ambiguous: str | None = None
    """If nothing is proved, a text whose value depends on the convention."""


def _pattern(mark: str, grouping: str) -> str:
    """A number with this decimal mark and this sign between thousands, for Python and Arrow."""
    groups = (
        rf"[1-9]\d{{0,2}}(?:[{grouping}'’{_SPACE}]\d{{3}})+"
        rf"|[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"  # As in India: 12,34,567.
    )
    return (
        rf"^(?P<open>\(?)(?P<sign>[-+−]?)[{_SPACE}]?"  # An accountant writes -12 as (12).
        rf"(?:(?:{_CURRENCY})[{_SPACE}]*(?P<inner_sign>[-−(]?))?"
        rf"(?P<digits>(?:{groups}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(?P<exponent>[eE][-+]?[0-9]+)?"
        rf"[{_SPACE}]?(?:{_CURRENCY}|%)?(?P<close>\)?)$"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def plain_numbers(texts: pa.Array, mark: str) -> np.ndarray | None:
    """The values, if all are written as a program would, as in most columns."""
    if not has_only(texts, f"-+0123456789eE{mark}".encode()):
        return None
    with suppress(pa.ArrowInvalid):  # The date 2024-01-31 has only the characters of a number.
        with_point = texts if mark == "." else pc.replace_substring(texts, mark, ".")
        return np.array(with_point.cast(pa.float64()))
    return None


def parse_numbers(texts: pa.Array, mark: str) -> np.ndarray:
    """The value of each text with this decimal mark, or NaN."""
    if (numbers := plain_numbers(texts, mark)) is not None:
        return numbers
    found = pc.extract_regex(texts, _PATTERNS[mark])
    parts = dict(zip([field.name for field in found.type], found.flatten(), strict=True))

    def has(part: str, pattern: str = ".") -> np.ndarray:
        return matches(parts[part].fill_null(""), pattern)

    ungrouped = pc.replace_substring_regex(parts["digits"], f"[^0-9{mark}]", "")
    with_point = pc.replace_substring(ungrouped, mark, ".")
    plain = pc.binary_join_element_wise(with_point, parts["exponent"], "")
    sizes = to_numpy(plain.cast(pa.float64()))
    opens_bracket = has("open") | has("inner_sign", r"\(")
    is_negative = opens_bracket | has("inner_sign") | has("sign", "[-−]")
    return np.where(opens_bracket == has("close"), np.where(is_negative, -sizes, sizes), np.nan)


@cache
def _compiled_patterns() -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in _PATTERNS.values()]


def unit_key(unit: str) -> str:
    """What the ways of writing one currency have in common."""
    return "$" if unit.endswith("$") else _SIGNS.get(unit, unicodedata.normalize("NFKC", unit))


def is_number(text: str) -> bool:
    return any(pattern.match(text) for pattern in _compiled_patterns())


def in_ascii_digits(text: str) -> str:
    """With the digits and signs of other scripts, such as ١٢٫٥ or １２．５, as 12.5."""
    digits = (str(unicodedata.decimal(character, character)) for character in text)
    return "".join(digits).translate(_OTHER_SIGNS)


def decimal_evidence(texts: pa.Array) -> FormatClues:
    """Which decimal mark, "." or ",", makes numbers of more of the texts."""
    if has_only(texts, b"-0123456789"):
        return FormatClues()
    ambiguous = None
    start = 0
    while start < len(texts):  # The first few nearly always settle it.
        batch = texts[start : 4 * start + _EVIDENCE_BATCH]
        start += len(batch)
        by_point = parse_numbers(batch, ".")
        by_comma = parse_numbers(batch, ",")
        lead = np.isfinite(by_point).sum() - np.isfinite(by_comma).sum()
        if lead:
            return FormatClues(proved="." if lead > 0 else ",")
        differs = np.abs(np.nan_to_num(by_point / 2) - np.nan_to_num(by_comma / 2)) > 0
        if ambiguous is None and differs.any():
            ambiguous = batch[differs.argmax()].as_py()
    return FormatClues(ambiguous=ambiguous)


def code_values(codes: tuple[str, ...]) -> np.ndarray:
    """The values of those missing codes that are numbers."""
    plain = parse_numbers(texts_array(codes), ".")
    values = np.where(np.isnan(plain), parse_numbers(texts_array(codes), ","), plain)
    return values[np.isfinite(values)]
