"""A text file as UTF-8, a piece at a time, and its lines."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO

import numpy as np

from ruletree._base.errors import RuletreeError

PIECE_LENGTH = 2_000_000


def utf8_pieces(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    """The last ends with a line's end, and none ends between a carriage return and a line feed."""
    start = b""
    try:
        "text".encode(encoding)  # Which refuses a codec such as "hex".
        start = file.read(PIECE_LENGTH)
        texts = codecs.iterdecode(
            chain([start], iter(lambda: file.read(PIECE_LENGTH), b"")), encoding
        )
        piece = next(texts, "").removeprefix("\ufeff")
        for following in chain(texts, [None]):
            if "\0" in piece:  # As in UTF-16 that is read as UTF-8.
                raise UnicodeError
            is_cut = piece.endswith("\r") and (following or "").startswith("\n")
            if is_cut or (following is None and not piece.endswith("\n")):
                piece += "\n"
            yield piece.encode()
            piece = (following or "").removeprefix("\n" if is_cut else "")
    except UnicodeError:
        raise _not_text_error(start[:1024], encoding) from None
    except LookupError:
        raise RuletreeError(f"--encoding: there is no text encoding {encoding!r}.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RuletreeError(f"This cannot be unpacked as gzip: {error}.") from None


def _not_text_error(start: bytes, encoding: str) -> RuletreeError:
    has_control_bytes = re.search(rb"[\x01-\x08\x0e-\x19]|\x00{4}", start)
    if has_control_bytes and not start.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE)):
        return RuletreeError(
            "This is a binary file, and not text. If it is a table, save it as CSV, or give it "
            "its format's ending: .xlsx, .xls, .parquet, .sav, .dta, .sas7bdat, .xpt or .gz."
        )
    return RuletreeError(
        f"This is not {encoding} text. Name its encoding with --encoding, such as "
        "--encoding cp1252 for Windows or --encoding utf-16."
    )


def line_ends(text: bytes) -> np.ndarray:
    """The position after each line, whichever way it ends."""
    characters = np.frombuffer(text, np.uint8)
    is_end = characters == ord("\n")
    if b"\r" in text:
        is_end |= (characters == ord("\r")) & ~np.append(is_end[1:], False)
    return np.flatnonzero(is_end) + 1


def has_space_after(text: bytes, signs: str) -> bool:
    """Whether a space starts the text, or follows one of these ASCII signs."""
    if b" " not in text:
        return False
    characters = np.frombuffer(text, np.uint8)
    before_spaces = characters[:-1][characters[1:] == ord(" ")].tobytes()
    return text.startswith(b" ") or any(sign in before_spaces for sign in signs.encode())
