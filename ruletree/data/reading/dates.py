"""Dates as people write them. A time of day beside a date is left out."""

import re
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruletree.data.reading.arrays import matches, to_numpy
from ruletree.data.reading.numbers import FormatClues

POSIX_LATEST_YEAR = 2068
"""So that 68 is 2068, and 69 is 1969."""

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


@cache
def _forms() -> list[re.Pattern[str]]:
    return [re.compile(form, re.IGNORECASE) for form in _FORMS]


def _parts(text: str) -> dict[str, str] | None:
    """Of a date without a time. A month's name becomes its number."""
    match = next(filter(None, (form.fullmatch(text) for form in _forms())), None)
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
    if "first" in parts and order == "dmy":
        parts.update(day=parts["first"], month=parts["second"])
    elif "first" in parts:
        parts.update(month=parts["first"], day=parts["second"])
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = latest_year - (latest_year - year) % 100
    try:
        return date(year, int(parts["month"]), int(parts["day"]))
    except ValueError:
        return None


def parse_dates(texts: pa.Array, order: str, latest_year: int = POSIX_LATEST_YEAR) -> np.ndarray:
    """The day of each text, or NaT. `order` says whether 01/02/2024 is "dmy" or "mdy"."""
    days = pc.replace_substring_regex(texts, _TIME, "").dictionary_encode()
    dates = [_parse_date(text, order, latest_year) for text in days.dictionary.to_pylist()]
    return np.array(dates, "datetime64[D]")[to_numpy(days.indices)]


def with_time_of_day(days: pd.Series, texts: pd.Series) -> pd.Series:
    """The days that were read from these texts, each with the time and zone that its text has."""
    times = texts.str.strip().str.extract(f"(?i)[T ]({_CLOCK})$")[0].where(days.notna())
    if times.isna().all():
        return days
    written = days.dt.strftime("%Y-%m-%d") + " " + times.fillna("00:00")
    moments = {text: _timestamp(text) for text in written.dropna().unique()}
    return written.astype(object).map(moments, na_action="ignore").infer_objects()


def _timestamp(text: str) -> pd.Timestamp:
    """An impossible time, such as 25:00, leaves its day."""
    moment = pd.to_datetime(text, errors="coerce", format="mixed")
    return pd.Timestamp(text.partition(" ")[0]) if moment is pd.NaT else moment


def is_date(text: str) -> bool:
    return _parts(re.sub(_TIME, "", text)) is not None


def is_half_swapped(texts: pa.Array, days: np.ndarray) -> bool:
    """Whether a spreadsheet took all it could for dates in its own order, and left the rest."""
    is_stored = matches(texts, r"^\d{4}-")
    if is_stored.all() or not is_stored.any():
        return False
    dates = pd.DatetimeIndex(days)
    is_left = matches(texts, r"^\d\d?[-/.]\d") & (dates.day > 12)
    is_taken = is_stored & (dates.day <= 12)
    return bool(np.all(is_left | is_taken) and np.any(is_taken & (dates.day != dates.month)))


def order_evidence(texts: pa.Array) -> FormatClues:
    """Which order, "dmy" or "mdy", makes dates of more of the texts."""
    candidates = texts.filter(matches(texts, r"^\d\d?[/-]\d"))
    if not len(candidates):
        return FormatClues()
    day_first = parse_dates(candidates, "dmy")
    month_first = parse_dates(candidates, "mdy")
    lead = np.isnat(month_first).sum() - np.isnat(day_first).sum()
    if lead:
        return FormatClues(proved="dmy" if lead > 0 else "mdy")
    differs = (day_first != month_first) & ~np.isnat(day_first)
    return FormatClues(ambiguous=candidates[differs.argmax()].as_py() if differs.any() else None)
