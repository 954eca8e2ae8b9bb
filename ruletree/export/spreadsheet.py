"""Writing CSV in which the user's text stays text."""

import re
from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruletree.columns.texts import has_only, matches, texts_array
from ruletree.data.reading.arrays import joined

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]\s?[$€£¥]?[\d.,' \u00a0\u202f]*([eE][+-]?\d+)?\s?[%$€£¥]?\s*")
_HARMLESS = bytes(range(256)).translate(None, b'=+-@\t\r\n",')
"""The bytes that never call for an apostrophe or for quotes."""


def _escaped(value: object) -> object:
    """A spreadsheet shows a cell that starts with an apostrophe as text."""
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def to_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """CSV text in which no cell is one that a spreadsheet would run as a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            cells = frame.iloc[:, position]
            changes = {
                value: new for value in cells.unique() if (new := _escaped(value)) is not value
            }
            if changes:
                safe.isetitem(position, cells.astype(object).map(changes).fillna(cells))
    names = [_escaped(name) for name in frame.columns]
    # With this line end, a lone carriage return or line feed in a cell gets quoted.
    return safe.to_csv(index=False, header=names if header else False, lineterminator="\r\n")


def arrow_csv(columns: Mapping[str, pa.Array], *, header: bool) -> bytes:
    """The same, in UTF-8, from columns of text and at Arrow's speed."""
    *first, last = map(_as_cells, columns.values())
    rows = pc.binary_join_element_wise(*first, pc.binary_join_element_wise(last, "\r\n", ""), ",")
    names = ",".join(_as_cells(texts_array(columns)).to_pylist()) + "\r\n" if header else ""
    return names.encode() + joined(rows).to_pybytes()


def _as_cells(texts: pa.Array) -> pa.Array:
    if has_only(texts, _HARMLESS):
        return texts
    # Only what starts with a sign, and is no plain number, is looked at one by one.
    is_doubtful = matches(texts, r"^[\t\r]|^[\p{Z}\p{Cc}]*[=+\-@]") & ~matches(texts, r"^-[0-9.]*$")
    if is_doubtful.any():
        escaped = [str(_escaped(text)) for text in texts.filter(is_doubtful).to_pylist()]
        texts = pc.replace_with_mask(texts, pa.array(is_doubtful), texts_array(escaped))
    if has_only(texts, _HARMLESS + b"=+-@\t"):
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(matches(texts, '[",\r\n]'), quoted, texts)
