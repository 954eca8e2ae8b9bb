"""Decoding Universal Binary JSON (draft 12), as far as XGBoost writes it.

No library reads those files reliably. bjdata swaps the bytes of their arrays, and both it and
py-ubjson, where that was installed without a C compiler, lose their place after an empty list.
"""

from typing import Any

import numpy as np

from ruletree.importers.ensembles.foreign import require

_NUMBERS = {
    b"i": ">i1",
    b"U": ">u1",
    b"I": ">i2",
    b"l": ">i4",
    b"L": ">i8",
    b"d": ">f4",
    b"D": ">f8",
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def decode_ubjson(content: bytes) -> Any:
    """The dicts, lists, texts and numbers that the same model's JSON would give."""
    position = 0

    def take(n_bytes: int) -> bytes:
        nonlocal position
        require(0 <= n_bytes <= len(content) - position, "it is cut short")
        position += n_bytes
        return content[position - n_bytes : position]

    def skips(marker: bytes) -> bool:
        return content.startswith(marker, position) and bool(take(1))

    def numbers(marker: bytes, count: int) -> list[Any]:
        require(marker in _NUMBERS, f"byte {position:,} is of no known type")
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(take(count * dtype.itemsize), dtype).tolist()

    def length() -> int:
        (count,) = numbers(take(1), 1)
        require(isinstance(count, int), "a length is not a whole number")
        return count

    def value() -> Any:
        marker = take(1)
        if marker == b"{":
            members = {}
            while not skips(b"}"):
                key = take(length()).decode()
                members[key] = value()
            return members
        if marker == b"[":
            shared_type = take(1) if skips(b"$") else None
            require(skips(b"#"), "a list has no length")
            count = length()
            return numbers(shared_type, count) if shared_type else [value() for _ in range(count)]
        if marker == b"S":
            return take(length()).decode()
        return _CONSTANTS[marker] if marker in _CONSTANTS else numbers(marker, 1)[0]

    return value()
