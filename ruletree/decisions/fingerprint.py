"""The hashes that tie an audit to its rows, whichever file or frame those come from."""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from ruletree._base.output import sha256
from ruletree._base.series import fit_floats, plain_series
from ruletree._base.tables import Table, as_table, column_at, names_or_defaults, python_scalar
from ruletree._base.wording import exact_text

_MISSING = 2**64 - 1
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+][0-9]+)?|-?inf")
"""A number as programs write it. Codes such as 007 and 1E5 stay text."""
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")


def _hash_of_text(text: str) -> int:
    return int(sha256(text.encode(errors="replace"))[:16], 16)


def _hashes_of_numbers(numbers: np.ndarray) -> np.ndarray:
    bits = (numbers + 0.0).view(np.uint64)  # Adding zero makes -0 into 0.
    return np.where(np.isnan(numbers), np.uint64(_MISSING), bits).astype("<u8")


def _hash_of_number(number: float) -> int:
    return int(np.float64(number + 0.0).view(np.uint64))


def _cell_hashes_1(column: pd.Series, is_categorical: bool) -> np.ndarray:
    """Hash cells as audits of format 1 did, ignoring a number's spelling and the time of day."""
    if column.dtype.kind in "iuf":
        return _hashes_of_numbers(column.to_numpy(np.float64, na_value=np.nan))
    positions, distinct = pd.factorize(column)
    return np.array([*map(_cell_hash_1, distinct), _MISSING], "<u8")[positions]


def _cell_hash_1(value: object) -> int:
    if isinstance(value, pd.Timestamp):
        value = value.date()
    text = str(python_scalar(value)).strip()
    if not text:
        return _MISSING
    try:
        return _hash_of_number(float(text))
    except ValueError:
        return _hash_of_text(text)


def cell_hashes(column: pd.Series, is_categorical: bool) -> np.ndarray:
    """Hash each cell to 64 bits, so that 1, 1.0 and the "1" of a CSV file hash the same."""
    column = plain_series(column)
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind == "f" or fit_floats(numbers):
            return _hashes_of_numbers(numbers)
    positions, distinct = pd.factorize(column)
    hashes = [_cell_hash(python_scalar(value), is_categorical) for value in distinct]
    return np.array([*hashes, _MISSING], "<u8")[positions]


def _cell_hash(value: object, is_categorical: bool) -> int:
    """Hash one value. As categories, "a " and "a" differ, and so do "1.10" and "1.1"."""
    text = str(value) if is_categorical else str(value).strip()
    if not text and not is_categorical:
        return _MISSING
    if _NUMBER.fullmatch(text):
        number = float(text)
        is_rounded = text.lstrip("-").isdigit() and Decimal(text) != Decimal(number)
        is_plain = text in (repr(number), exact_text(number), f"{number:.0f}")
        if not is_rounded and (is_plain or not is_categorical):
            return _hash_of_number(number)
    if _TIMESTAMP.fullmatch(text) and not is_categorical:
        moment = pd.to_datetime(text, errors="coerce", format="ISO8601")
        if moment is not pd.NaT:  # Midnight without a time zone is its day.
            text = moment.isoformat().removesuffix("T00:00:00")
    return _hash_of_text(text)


CELL_HASHES: Mapping[int, Callable[[pd.Series, bool], np.ndarray]] = {
    1: _cell_hashes_1,
    2: cell_hashes,
}
"""The function that hashes cells, by format version. A released one must never change."""
ROW_HASH_VERSION = max(CELL_HASHES)


@dataclass(frozen=True)
class RowHasher:
    """A hasher of tables by one version of `CELL_HASHES`, told which columns are categorical."""

    version: int
    categorical: Collection[str]

    def columns(self, X: Table) -> dict[str, np.ndarray]:
        table = as_table(X)
        return {
            name: CELL_HASHES[self.version](column_at(table, position), name in self.categorical)
            for position, name in enumerate(names_or_defaults(table))
        }

    def outcomes(self, outcomes: pd.Series) -> np.ndarray:
        return CELL_HASHES[self.version](outcomes, True)

    def table_sha256(self, X: Table) -> str:
        hashes = self.columns(X)
        return sha256(b"".join(hashes[name].tobytes() for name in sorted(hashes)))


def row_checksums(columns: list[np.ndarray]) -> list[str]:
    """Hash each row to four hex digits: enough to spot a changed row, too few to reveal it."""
    rows = np.column_stack(columns).view(f"V{8 * len(columns)}").ravel().tolist()
    return ["#" + hashlib.sha256(row).hexdigest()[:4] for row in rows]


@dataclass(frozen=True, kw_only=True)
class Fingerprint:
    """The SHA-256 of each column, of the target and of the training rows."""

    columns: dict[str, str]
    target: str
    training: str | None
    row_checksums: list[str]

    @staticmethod
    def of(
        X: Table, outcomes: pd.Series, train: Table, categorical: Collection[str]
    ) -> "Fingerprint":
        hasher = RowHasher(ROW_HASH_VERSION, categorical)
        columns = hasher.columns(X)
        target = hasher.outcomes(outcomes)
        return Fingerprint(
            columns={name: sha256(cells.tobytes()) for name, cells in columns.items()},
            target=sha256(target.tobytes()),
            training=None if train is None else hasher.table_sha256(train),
            row_checksums=row_checksums([*columns.values(), target]),
        )
