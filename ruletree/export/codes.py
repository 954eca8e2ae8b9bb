"""The codes that a table may hold in place of a column's categories, for SQL and PMML."""

from contextlib import suppress
from math import isfinite

from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.columns.description import code_key


def meanings_of(column: Column) -> dict[str, Label | None]:
    """By code, its category, or None for a missing value. Empty for an ordinary column."""
    meanings = dict(column.recoded)
    if any(meaning is not None for meaning in meanings.values()):
        # A code without a label became a category itself, as text.
        unlabelled = (own for own in column.categories if code_number(str(own)) is not None)
        meanings |= {code_key(own): own for own in unlabelled}
    return meanings


def code_number(code: str) -> float | None:
    """The number that a code spells, if any."""
    with suppress(ValueError):
        return float(code) if isfinite(float(code)) else None
    return None
