"""A text file as UTF-8, a piece at a time, and its lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_LINE_LENGTH

PIECE_LENGTH = 2_000_000


class _BorrowedText(io.TextIOWrapper):
    def close(self) -> None:
        """Leave the file, which may be standard input, to whoever opened it."""


def utf8_pieces(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    """Each ends with a line's end, unless that line is past the limit."""
    try:
        text = _BorrowedText(file, encoding, newline="")
        mark = "\ufeff"
        while piece := text.read(PIECE_LENGTH) + (end := text.readline(MAX_LINE_LENGTH + 1)):
            if "\0" in piece:  # As in UTF-16 that is read as UTF-8.
                raise UnicodeError
            if not piece.endswith(("\r", "\n")) and len(end) <= MAX_LINE_LENGTH:
                piece += "\n"
            yield piece.removeprefix(mark).encode()
            mark = ""
    except UnicodeError:
        raise RuletreeError(
            f"This is not {encoding} text. Name its encoding with --encoding, such as cp1252 for "
            "Windows or utf-16. If it is a binary file, save it as CSV, or give it its format's "
            "ending: .xlsx, .xls, .parquet, .sav, .dta, .sas7bdat, .xpt or .gz."
        ) from None
    except LookupError:
        raise RuletreeError(f"--encoding: there is no text encoding {encoding!r}.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RuletreeError(f"This cannot be unpacked as gzip: {error}.") from None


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
