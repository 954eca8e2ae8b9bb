"""Conditions and value codes, restated for exported code, which has no schema to consult."""

from contextlib import suppress
from math import floor, isfinite

from ruletree._base.wording import Label, date_text
from ruletree.columns.column import Column
from ruletree.columns.description import code_key
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import Region


def spelled_out(condition: Condition, column: Column) -> Condition:
    """Return an equivalent condition, simple enough to translate directly into SQL, PMML or code.

    That is a comparison with a number or a whole day, "is known", "is missing", or for categories,
    ordered or not, the "in" or "not in" of `category_test`. A missing value passes exactly if
    `missing_passes` says so, and an unseen category exactly if the operator is "not in".
    """
    if column.has_categories:
        return category_test(Region.of(condition, column), column)
    if condition.scale != "date" or condition.threshold.is_integer():
        return condition
    operator = ">" if condition.direction > 0 else "<="
    return condition.replaced(operator=operator, operand=float(floor(condition.threshold)))


def category_test(region: Region, column: Column) -> Condition:
    """Return an "in" condition for a region's categories, or a "not in" if unseen ones pass.

    Of the known categories a, b and c, "a, missing or unknown" becomes "missing or not b, c". So
    the program that runs the test needs no list of the known ones.
    """
    inside = region.categories or frozenset()
    listed = column.codes.keys() - inside if region.has_unknown else inside
    operand = tuple(sorted(listed, key=column.codes.__getitem__))
    operator = "not in" if region.has_unknown else "in"
    return Condition.of_fields(column.name, operator, operand, "set", region.missing)


def date_number(days: float) -> int:
    """Write a date as a number, such as 20240131, for a format that cannot compare dates."""
    year, month, day = date_text(days).rsplit("-", 2)
    return int(year) * 10_000 + int(month) * 100 + int(day)


def code_meanings(column: Column) -> dict[str, Label | None]:
    """Map each code that may stand in a column's cells to its category, or to None for missing."""
    meanings = dict(column.recoded)
    if any(meaning is not None for meaning in meanings.values()):
        # A code without a label became a category itself, as text.
        unlabelled = (own for own in column.categories if code_number(str(own)) is not None)
        meanings |= {code_key(own): own for own in unlabelled}
    return meanings


def code_number(code: str) -> float | None:
    """Parse a code such as "7" as a finite number, or return None."""
    with suppress(ValueError):
        return float(code) if isfinite(float(code)) else None
    return None
