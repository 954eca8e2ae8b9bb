"""Cells that were read otherwise when a model was fitted. It must not get them unawares."""

from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any

from ruletree._base.errors import RuletreeError
from ruletree.columns.description import DESCRIPTIONS, UNDESCRIBED, decoded_descriptions

if TYPE_CHECKING:
    from ruletree.columns.schema import Column

CORRECTIONS = "ruletree_corrections"
"""The key in a frame's `attrs` under which the reader names, by column, the one that it made."""
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


class Correction(Enum):
    """Each value finishes the sentence "The release that fitted this model read …"."""

    PERCENT = "this column's format of percentages on another scale, 100 times off"
    MERGED = "its merged cells as missing"
    DECIMAL = "its stored decimals, such as 1.250, as thousands"
    ERROR = "a spreadsheet's errors, such as #N/A, as categories"


def refuse_misread(
    columns: Collection["Column"], attrs: Mapping[str, Any], is_foreign: bool
) -> None:
    """Refuse a frame from `read_table`, by its `attrs`, whose file contradicts the model's.

    Of a model that `is_foreign` it is not known whether it learnt from plain numbers.
    """
    refuse_corrected(columns, attrs.get(CORRECTIONS, {}))
    described = decoded_descriptions(attrs.get(DESCRIPTIONS, "{}"))
    for column in (own for own in columns if not own.is_from_earlier_release):
        kept, read = column.description, described.get(column.name, UNDESCRIBED)
        example = f"{read.written_unit} beside its numbers in this file"
        if kept.written_unit or not is_foreign:
            kept.check_unit(column.name, read.written_unit, example)
        for keyword in ("decimal", "dates") if read.is_guessed else ():
            if (own := getattr(kept, keyword)) not in (None, getattr(read, keyword)):
                raise RuletreeError(
                    f"Column {column.name!r} can be read in two ways, and was not read as when the "
                    f"model was fitted. Give read_table {keyword}={own!r}, or the other if that is "
                    "right for this file."
                )


def refuse_corrected(columns: Iterable["Column"], corrections: Mapping[str, str]) -> None:
    """`corrections` has the name of a `Correction` for some of the table's columns."""
    for column in columns:
        correction = Correction.__members__.get(corrections.get(column.name.strip(), ""))
        if correction is None or not column.is_from_first_release:
            continue
        if correction is Correction.ERROR and column.codes.keys().isdisjoint(SPREADSHEET_ERRORS):
            continue  # An unknown category counted as missing then too.
        raise RuletreeError(
            f"Column {column.name!r} is now read otherwise: the release that fitted this model "
            f"read {correction.value}. Fit it again, or give the values in a CSV file as the model "
            "knows them."
        )
