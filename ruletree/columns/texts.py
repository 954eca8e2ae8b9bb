"""Arrow arrays of text, and the numbers and dates that people write in them.

Numbers are such as 1,200.50, 1.200,50, $12, 12% and (12). A date's time of day is left out.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def texts_array(texts: Collection[str]) -> pa.Array:
    return pa.array(list(texts), pa.string())


def to_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def joined_bytes(texts: pa.Array) -> pa.Buffer:
    """Return the bytes of all the texts, one after another, without a copy."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return pa.py_buffer(b"")
    starts = memoryview(offsets).cast("B")[4 * texts.offset :][: 4 * len(texts) + 4].cast("i")
    return data.slice(starts[0], starts[-1] - starts[0])


def has_only(texts: pa.Array, characters: bytes) -> bool:
    """Tell whether the texts have only these characters, far more quickly than a pattern can."""
    return not joined_bytes(texts).to_pybytes().translate(None, characters)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Tell for each text whether the regular expression is found in it."""
    return to_numpy(pc.match_substring_regex(texts, pattern))


def is_in(texts: pa.Array, wanted: Collection[str]) -> np.ndarray:
    return to_numpy(pc.is_in(texts, texts_array(wanted)))


# Numbers.

_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN"
UNIT = re.compile(rf"{_CURRENCY}|%")
_SIGNS = {"USD": "$", "CAD": "$", "AUD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
_SPACE = "\\s\u00a0\u2000-\u200a\u202f\u205f\u3000"  # To Arrow, \s is only the ASCII ones.
_OTHER_SIGNS = str.maketrans("٫٬．，－％／：", ".,.,-%/:")
_EVIDENCE_BATCH = 500
_DECIMAL_POINT = r"^-?0?\.|\.(\d\d?|\d{4,})$"


class FormatClues(NamedTuple):
    """Evidence from a column's texts of its decimal mark, or of its order of day and month."""

    proved: str | None = None
    ambiguous: str | None = None
    """If the texts prove no format, an example of one that can be read two ways, like 1.250."""


def _pattern(mark: str, grouping: str) -> str:
    """Write the pattern of a number with these decimal and thousands marks, for re and Arrow."""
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
_compiled = cache(re.compile)  # On first use, so that importing this module stays quick.


def plain_numbers(texts: pa.Array, mark: str) -> np.ndarray | None:
    """Parse texts that are all bare numbers, such as -1.5e3. Return None if any is not."""
    if not has_only(texts, f"-+0123456789eE{mark}".encode()):
        return None
    with suppress(pa.ArrowInvalid):  # The date 2024-01-31 has only the characters of a number.
        with_point = texts if mark == "." else pc.replace_substring(texts, mark, ".")
        return np.array(with_point.cast(pa.float64()))
    return None


def parse_numbers(texts: pa.Array, mark: str) -> np.ndarray:
    """Parse each text as a number with this decimal mark, giving NaN where that fails."""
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


def unit_key(unit: str) -> str:
    """Return the one spelling that stands for a currency, such as € for EUR."""
    return "$" if unit.endswith("$") else _SIGNS.get(unit, unicodedata.normalize("NFKC", unit))


def is_number(text: str) -> bool:
    return any(_compiled(pattern).match(text) for pattern in _PATTERNS.values())


def code_values(codes: Collection[str]) -> np.ndarray:
    """Return the values of those missing codes that are numbers, with either decimal mark."""
    if not codes:
        return np.empty(0)
    by_point, by_comma = (parse_numbers(texts_array(codes), mark) for mark in ".,")
    values = np.where(np.isnan(by_point), by_comma, by_point)
    return values[np.isfinite(values)]


def in_ascii_digits(text: str) -> str:
    """Rewrite the digits and signs of other scripts, so that ١٢٫٥ and １２．５ become 12.5."""
    digits = (str(unicodedata.decimal(character, character)) for character in text)
    return "".join(digits).translate(_OTHER_SIGNS)


def _compared(texts: pa.Array, readings: Mapping[str, np.ndarray]) -> FormatClues:
    """Given the texts as parsed in two formats, take the one that parses more as proved."""
    (one, by_one), (other, by_other) = readings.items()
    if lead := np.isfinite(by_one).sum() - np.isfinite(by_other).sum():
        return FormatClues(proved=one if lead > 0 else other)
    differs = np.isfinite(by_one) & (by_one != by_other)
    return FormatClues(ambiguous=texts[differs.argmax()].as_py() if differs.any() else None)


def shows_point(texts: pa.Array) -> bool:
    """Tell whether one of the first texts has a point that cannot mark thousands."""
    first = range(min(len(texts), 20))
    return any(_compiled(_DECIMAL_POINT).search(texts[at].as_py()) for at in first)


def decimal_evidence(texts: pa.Array) -> FormatClues:
    """Return clues to the decimal mark: whether "." or "," parses more of the texts."""
    if has_only(texts, b"-0123456789"):
        return FormatClues()
    ambiguous = None
    start = 0
    while start < len(texts):  # The first few nearly always settle it.
        batch = texts[start : 4 * start + _EVIDENCE_BATCH]
        start += len(batch)
        # Arrow compiles a pattern at every call, which a wide file would feel.
        if shows_point(batch) and plain_numbers(batch, ".") is not None:
            return FormatClues(proved=".")
        clues = _compared(batch, {mark: parse_numbers(batch, mark) for mark in ".,"})
        if clues.proved:
            return clues
        ambiguous = ambiguous or clues.ambiguous
    return FormatClues(ambiguous=ambiguous)


# Dates.

POSIX_LATEST_YEAR = 2068
"""The default last year that two digits can stand for: 68 is 2068, and 69 is 1969."""

# In English, German, French, Spanish, Italian, Dutch, Portuguese and the Nordic languages.
_MONTH_NAMES = (
    "jan january januar jänner janv janvier enero gennaio januari janeiro",
    "feb february febr februar févr février febrero febbraio februari fevereiro",
    "mar march mär märz mrz mars marzo maart março marts",
    "apr april avr avril abr abril aprile",
    "may mai mayo maggio mei maio maj",
    "jun june juni juin junio giugno junho",
    "jul july juli juil juillet julio luglio julho",
    "aug august août agosto augustus augusti",
    "sep sept september septembre septiembre settembre setembro",
    "oct october okt oktober octobre octubre ottobre outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro desember",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH_NAME = r"(?P<name>[^\W\d]{3,10})\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?))?"
_TIME = rf"(?i)(?:T|,? ){_CLOCK}$"
_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
    r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d{4}|\d\d)",
    r"(?P<first>\d\d?)-(?P<second>\d\d?)-(?P<year>\d{4})",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]?{_MONTH_NAME},?[ -]?(?P<year>\d{{4}}|\d\d)",
    rf"(?:[a-z]+day, )?{_MONTH_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
)


def _parts(text: str) -> dict[str, str] | None:
    """Split a date's text into named fields such as year, month and day, or return None."""
    match = next(filter(None, (_compiled(form, re.I).fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "name" not in parts:
        return parts
    month = _MONTHS.get(parts["name"].lower())
    return None if month is None else parts | {"month": str(month)}


def _parse_date(text: str, order: str, latest_year: int) -> date | None:
    parts = _parts(text)
    if parts is None:
        return None
    if "first" in parts:
        first, second = ("day", "month") if order == "dmy" else ("month", "day")
        parts |= {first: parts["first"], second: parts["second"]}
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = latest_year - (latest_year - year) % 100
    try:
        return date(year, int(parts["month"]), int(parts["day"]))
    except ValueError:
        return None


def parse_dates(texts: pa.Array, order: str, latest_year: int = POSIX_LATEST_YEAR) -> np.ndarray:
    """Parse each text as a day, or as NaT. `order` says whether 01/02/2024 is "dmy" or "mdy"."""
    days = pc.replace_substring_regex(texts, _TIME, "").dictionary_encode()
    dates = [_parse_date(text, order, latest_year) for text in days.dictionary.to_pylist()]
    return np.array(dates, "datetime64[D]")[to_numpy(days.indices)]


def with_time_of_day(days: pd.Series, texts: pd.Series) -> pd.Series:
    """Return the dates with the time of day and time zone from their original `texts` added."""
    times = texts.str.strip().str.extract(f"(?i)[T ]({_CLOCK})$")[0].where(days.notna())
    if times.isna().all():
        return days
    written = days.dt.strftime("%Y-%m-%d") + " " + times.fillna("00:00")
    moments = {}
    for text in written.dropna().unique():
        moment = pd.to_datetime(text, errors="coerce", format="mixed")
        # With an impossible time, such as 25:00, only the date is kept.
        moments[text] = pd.Timestamp(text.partition(" ")[0]) if moment is pd.NaT else moment
    return written.astype(object).map(moments, na_action="ignore").infer_objects()


def is_date(text: str) -> bool:
    return _parts(re.sub(_TIME, "", text)) is not None


@lru_cache(maxsize=10_000)  # A file's first rows are asked about several times.
def is_number_or_date(text: str) -> bool:
    return is_number(text) or is_date(text)


def is_half_swapped(texts: pa.Array, days: np.ndarray) -> bool:
    """Tell whether a spreadsheet has swapped day and month wherever it could.

    Set to month first, it stores 02/01/2024 as 2024-02-01, but has to leave 13/01/2024 as text.
    So the stored dates all have a day up to 12, and the others all a later one.
    """
    is_stored = matches(texts, r"^\d{4}-")
    if is_stored.all() or not is_stored.any():
        return False
    dates = pd.DatetimeIndex(days)
    is_left = matches(texts, r"^\d\d?[-/.]\d") & (dates.day > 12)
    is_taken = is_stored & (dates.day <= 12)
    return bool(np.all(is_left | is_taken) and np.any(is_taken & (dates.day != dates.month)))


def order_evidence(texts: pa.Array) -> FormatClues:
    """Return clues to the date order: whether "dmy" or "mdy" parses more of the texts."""
    texts = texts.filter(matches(texts, r"^\d\d?[/-]\d"))
    return _compared(texts, {order: parse_dates(texts, order) for order in ("dmy", "mdy")})
