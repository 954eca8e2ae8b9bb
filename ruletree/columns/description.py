"""A column's metadata: its label, unit, valid range, missing codes and format in a file."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from math import inf
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import date_text, exact_text, plural

DESCRIPTIONS = "ruletree_descriptions"
"""The key in a frame's `attrs` under which `read_table` stores the columns' descriptions.

They are JSON text, since pandas copies `attrs` at every step and writes them to Parquet.
"""
MISSING_TEXTS = "ruletree_gap_texts"
"""The key in a frame's `attrs` for the texts that mean a missing value in any column."""
NO_UNIT = "nothing"
ANY_UNIT = "% or nothing"
"""The `written_unit` of a column in which the user said that 12 and 12% mean the same."""


class Description(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A column's label, unit, codes and file format. Its fields are keys of a model file."""

    label: str = ""
    unit: str = ""
    value_labels: tuple[tuple[str, str], ...] = ()
    """Pairs of a code, normalised by `code_key`, and its label, such as ("1", "yes")."""
    low: float | None = None
    """The smallest valid value, encoded. `high` is the largest."""
    high: float | None = None
    missing_codes: tuple[str, ...] = ()
    """The texts that stand for a missing value. A number matches however it is written."""
    detection_limit: Literal["half", "limit"] | None = None
    """How to read a value such as <0.5: as "half" the limit (0.25), or as the "limit" (0.5)."""
    latest_year: Annotated[int, msgspec.Meta(ge=100, le=9999)] | None = None
    """The latest year that a two-digit year can mean. With 2024, 65 is 1965."""
    written_unit: str = ""
    """The sign beside the file's numbers: "%", a currency, `ANY_UNIT`, or `NO_UNIT` (not saved)."""
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    is_guessed: bool = False
    """Whether `decimal` or `dates` was guessed, not shown by its cells or given. Not saved."""
    keep_case: bool | None = None
    """Whether spellings such as Aa and aa were kept apart (True) or merged. None if none arose."""
    special_cells: str = ""
    """Cells that the first release read differently, such as "merged cells". Not saved."""

    def replaced(self, **changes: object) -> "Description":
        return msgspec.structs.replace(self, **changes)

    def updated(self, other: "Description") -> "Description":
        """Return a copy updated with each field of `other` that is not None or empty."""
        given = msgspec.structs.asdict(other).items()
        return self.replaced(**{name: own for name, own in given if own not in (None, "", ())})

    def check_unit(self, name: str, unit: str, example: str) -> None:
        """Raise if a new table's `unit`, such as % or €, conflicts with the training data's."""
        kept = self.written_unit or NO_UNIT
        units = {kept, unit}
        if len(units) == 1 or units & {"", ANY_UNIT} or (NO_UNIT in units and "%" not in units):
            return
        advice = "Convert the amounts."
        if "%" in units:
            advice = f"Write them alike, or if 12 and 12% mean the same, add --percent {name!r}."
        raise RuletreeError(
            f"Column {name!r} has {example}, but the model was fitted with {kept} "
            f"beside its numbers. {advice}"
        )

    def label_of(self, value: object) -> str | None:
        """Return the label of a code, or None if it has none."""
        return dict(self.value_labels).get(code_key(value)) if self.value_labels else None

    @property
    def has_range(self) -> bool:
        return self.low is not None or self.high is not None

    def invalid_text(self, name: str, example: str, n_rows: int, *, is_date: bool) -> str:
        """Word the warning that `n_rows` values lie outside the valid range."""
        text_of = date_text if is_date else exact_text
        ends = {"from": self.low, "up to": self.high}
        valid = " ".join(f"{word} {text_of(end)}" for word, end in ends.items() if end is not None)
        others = f", as in {plural(n_rows - 1, 'more row')}" if n_rows > 1 else ""
        return f"Column {name!r} has {example}, outside its valid range ({valid}){others}."

    def is_invalid(self, values: np.ndarray) -> np.ndarray:
        """Tell for each encoded value whether it lies outside the valid range."""
        low = -inf if self.low is None else self.low
        high = inf if self.high is None else self.high
        return (values < low) | (values > high)


UNDESCRIBED = Description()


def code_key(code: object) -> str:
    """Return one spelling for all ways of writing a code, such as "1" for 1, 1.0 and "01"."""
    text = str(code)
    with suppress(ValueError):
        if abs(float(text)) < 1e15:
            return exact_text(float(text))
    return text


def attach_descriptions(table: Any, descriptions: Mapping[str, Description]) -> None:
    """Put the columns' descriptions into the `attrs` of a pandas frame or Series."""
    if given := {name: own for name, own in descriptions.items() if own != UNDESCRIBED}:
        table.attrs[DESCRIPTIONS] = msgspec.json.encode(given).decode()


def attached_descriptions(table: object) -> dict[str, Description]:
    """Return the column descriptions in `table.attrs`, with unsaved details cleared."""
    return {
        name: own.replaced(
            written_unit=own.written_unit.removeprefix(NO_UNIT), is_guessed=False, special_cells=""
        )
        for name, own in descriptions_as_read(table).items()
    }


def descriptions_as_read(table: object) -> Mapping[str, Description]:
    """Return the column descriptions in `table.attrs`, by name, as the file reader left them."""
    return _decoded(getattr(table, "attrs", {}).get(DESCRIPTIONS, "{}"))


@lru_cache(maxsize=4)  # A frame's rows may be predicted one at a time.
def _decoded(text: str) -> Mapping[str, Description]:
    return msgspec.json.decode(text, type=dict[str, Description])
