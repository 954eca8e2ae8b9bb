"""Numbers as people write them: 1,200.50, 1.200,50, $12, 12%, (12)."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

GAPS = frozenset(
    [
        "",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "<na>",
        "nan",
        "nat",
        "null",
        "\\n",
        "none",
        "missing",
        "?",
        ".",
        "-",
        "--",
        "–",
        "—",
    ]
)
"""In lower case, what stands for a gap among numbers or dates."""

_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN"
UNIT = re.compile(rf"{_CURRENCY}|%")
_CODE = re.compile(r"^(?:0\d+|\d{17,})$", re.MULTILINE)  # As floats, these would lose digits.


class StoredNumber(str):
    """A cell that a workbook or Parquet holds as a number. Its decimal mark is always a point."""


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    groups = (
        rf"[1-9]\d{{0,2}}(?:[{grouping}'’\s]\d{{3}})+"
        rf"|[1-9]\d?(?:[{grouping}]\d\d)+[{grouping}]\d{{3}}"  # As in India: 12,34,567.
    )
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+−]?)\s?(?:(?:{_CURRENCY})\s*(?P<inner>[-−(]?))?"
        rf"(?P<whole>{groups}|[0-9]+|(?=[{mark}][0-9]))(?:[{mark}](?P<part>[0-9]*))?"
        rf"(?P<power>[eE][-+]?[0-9]+)?\s?(?:{_CURRENCY}|%)?(?P<close>\))?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {mark: re.compile(rf"[-+0-9eE{mark}\n]*") for mark in _PATTERNS}


def _number(text: str, mark: str) -> float:
    match = _PATTERNS[mark].fullmatch(text)
    if not match or bool(match["open"] or match["inner"] == "(") != bool(match["close"]):
        return np.nan
    is_negative = match["close"] or match["inner"] or match["sign"] in ("-", "−")
    whole = re.sub(r"\D", "", match["whole"])
    return float(f"{'-' if is_negative else ''}{whole}.{match['part'] or 0}{match['power'] or ''}")


def parse_numbers(texts: Sequence[str], mark: str) -> np.ndarray:
    """The value of each text with this decimal mark, or NaN."""
    joined = "\n".join(texts)
    if _PLAIN[mark].fullmatch(joined) and joined.count("\n") == len(texts) - 1:
        with suppress(ValueError):  # The date 2024-01-31 has only the characters of a number.
            return np.array(joined.replace(mark, ".").split("\n"), np.float64)
    return np.array([_number(text, mark) for text in texts], np.float64)


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def first_code(texts: Sequence[str]) -> str | None:
    """A text such as 007, which shows that a column of digits holds codes."""
    joined = "\n".join(texts)
    match = _CODE.search(joined)
    return match.group() if match and not re.search("[.,]", joined) else None


def decimal_evidence(texts: Sequence[str]) -> tuple[str | None, str | None]:
    """The decimal mark that the texts prove, if any, or else one that could be read either way."""
    marked = [t for t in texts if ("." in t or "," in t) and not isinstance(t, StoredNumber)]
    ambiguous = None
    for start in range(0, len(marked), 500):
        some = marked[start : start + 500]
        by_point, by_comma = parse_numbers(some, "."), parse_numbers(some, ",")
        lead = np.isfinite(by_point).sum() - np.isfinite(by_comma).sum()
        if lead:
            return "." if lead > 0 else ",", None
        if np.any(differs := np.abs(by_point - by_comma) > 0):
            ambiguous = ambiguous or some[differs.argmax()]
    return None, ambiguous
