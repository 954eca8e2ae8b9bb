"""Dates as people write them. A time of day beside a date is left out."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = (
    r"(?:(?:T|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|[+-]\d\d:?(?:\d\d)?))?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d{4}|\d\d)",
        r"(?P<first>\d\d?)-(?P<second>\d\d?)-(?P<year>\d{4})",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]?{_NAME},?[ -]?(?P<year>\d{{4}}|\d\d)",
        rf"(?:[a-z]+day, )?{_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]


def _date(text: str, order: str) -> date | None:
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        parts["day"], parts["month"] = (match["first"], match["second"])[
            :: 1 if order == "dmy" else -1
        ]
    month = _MONTHS.index(match["name"].lower()) + 1 if "name" in parts else int(parts["month"])
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX reads it.
    try:
        return date(year, month, int(parts["day"]))
    except ValueError:
        return None


def parse_dates(texts: Sequence[str], order: str) -> np.ndarray:
    """The day of each text, or NaT. `order` says whether 01/02/2024 is "dmy" or "mdy"."""
    return np.array([_date(text, order) for text in texts], "datetime64[D]")


def is_date(text: str) -> bool:
    return any(form.fullmatch(text) for form in _FORMS)


def order_evidence(texts: Sequence[str]) -> tuple[str | None, str | None]:
    """The order that the texts prove, if any, or else one that could be read either way."""
    some = [text for text in texts if re.match(r"\d\d?[/-]\d", text)]
    day_first, month_first = parse_dates(some, "dmy"), parse_dates(some, "mdy")
    lead = np.isnat(month_first).sum() - np.isnat(day_first).sum()
    if lead:
        return "dmy" if lead > 0 else "mdy", None
    differs = (day_first != month_first) & ~np.isnat(day_first)
    return None, some[differs.argmax()] if differs.any() else None
