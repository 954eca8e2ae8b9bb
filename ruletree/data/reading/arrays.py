"""Short cuts for Arrow's arrays of text."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def texts_array(texts: Collection[str]) -> pa.Array:
    return pa.array(list(texts), pa.string())


def to_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def joined(texts: pa.Array) -> pa.Buffer:
    """The bytes of all the texts, one after another, without a copy."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return pa.py_buffer(b"")
    starts = np.frombuffer(offsets, np.int32)[texts.offset :]
    return data[int(starts[0]) : int(starts[len(texts)])]


def has_only(texts: pa.Array, characters: bytes) -> bool:
    """Whether no text has any other character. This is many times quicker than a pattern."""
    return not joined(texts).to_pybytes().translate(None, characters)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which of the texts the pattern is found in."""
    return to_numpy(pc.match_substring_regex(texts, pattern))


def is_in(texts: pa.Array, wanted: Collection[str]) -> np.ndarray:
    return to_numpy(pc.is_in(texts, texts_array(wanted)))
