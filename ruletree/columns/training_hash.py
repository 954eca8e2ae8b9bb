"""Recognising the table that a model was fitted on, without keeping anything of a single row."""

from collections.abc import Collection
from hashlib import sha256

import msgspec
import numpy as np

from ruletree.columns.rows import Rows

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TrainingHash(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One hash of a whole table in any order of its rows. It is part of the file format."""

    columns: tuple[int, ...]
    """The positions of the columns that it covers, beside the outcome."""
    digest: str

    @staticmethod
    def of(rows: Rows, y: np.ndarray, columns: Collection[int]) -> "TrainingHash":
        """`y` has class codes or numbers."""
        positions = tuple(sorted(columns))
        hashes = _mixed(np.ones(len(y), np.uint64), y)
        for position in positions:
            hashes = _mixed(hashes, rows.column(position))
        return TrainingHash(positions, sha256(str(hashes.sum()).encode()).hexdigest()[:16])


def _mixed(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    # Adding zero folds -0.0 into 0.0, and fmin gives every NaN one bit pattern.
    bits = np.fmin(values + 0.0, np.inf).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits += hashes
    bits *= _MULTIPLIER
    bits ^= bits >> np.uint64(29)
    return bits
