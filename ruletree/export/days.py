"""Bounds on dates, for a format that has no dates of its own to compare."""

from math import floor

from ruletree._base.wording import date_text
from ruletree.model.core.condition import Condition


def on_whole_day(bound: Condition) -> Condition:
    """The same test of a date, with a threshold that is not part of the way through a day."""
    if bound.scale != "date" or bound.threshold.is_integer():
        return bound
    operator = ">" if bound.direction > 0 else "<="
    return bound.replaced(operator=operator, operand=float(floor(bound.threshold)))


def date_number(days: float) -> int:
    """For example 20240131 for 2024-01-31. These numbers are in the order of their dates."""
    year, month, day = date_text(days).rsplit("-", 2)
    return int(year) * 10_000 + int(month) * 100 + int(day)
