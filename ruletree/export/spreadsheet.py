"""Writing CSV in which no cell can be run as a formula by a spreadsheet.

Arrow joins the cells, but not by its own CSV writer, which would put every text in quotes.
"""

import re
from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruletree.columns.texts import has_only, joined_bytes, matches, texts_array

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]\s?[$€£¥]?[\d.,' \u00a0\u202f]*([eE][+-]?\d+)?\s?[%$€£¥]?\s*")
_HARMLESS = bytes(range(256)).translate(None, b'=+-@\t\r\n",')
"""The bytes that never call for an apostrophe or for quotes."""


def to_csv(frame: pd.DataFrame) -> str:
    """Write a table as CSV text, in which no cell is a formula to a spreadsheet."""
    columns = {
        str(name): texts_array(cells.astype(str).where(cells.notna(), "").tolist())
        for name, cells in frame.items()
    }
    return arrow_csv(columns, header=True).decode()


def arrow_csv(columns: Mapping[str, pa.Array], *, header: bool) -> bytes:
    """Write columns of text as CSV in UTF-8, in which no cell is a formula to a spreadsheet."""
    *first, last = map(_as_cells, columns.values())
    if not first:  # A reader would skip an empty line.
        last = pc.if_else(pc.equal(last, ""), '""', last)
    rows = pc.binary_join_element_wise(*first, pc.binary_join_element_wise(last, "\r\n", ""), ",")
    names = ",".join(_as_cells(texts_array(columns)).to_pylist()) + "\r\n" if header else ""
    return names.encode() + joined_bytes(rows).to_pybytes()


def _as_cells(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each formula, and quotes around each text that needs them."""
    if has_only(texts, _HARMLESS):
        return texts
    # Only what starts with a sign, and is no plain number, is looked at one by one.
    has_sign = matches(texts, r"^[\t\r]|^[\p{Z}\p{Cc}]*[=+\-@]")
    is_doubtful = has_sign & ~matches(texts, r"^-([0-9.]*|inf)$")
    if is_doubtful.any():
        escaped = [
            f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
            for text in texts.filter(is_doubtful).to_pylist()
        ]
        texts = pc.replace_with_mask(texts, pa.array(is_doubtful), texts_array(escaped))
    if has_only(texts, _HARMLESS + b"=+-@\t"):
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(matches(texts, '[",\r\n]'), quoted, texts)
