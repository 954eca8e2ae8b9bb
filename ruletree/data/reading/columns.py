"""A column of a file as its distinct texts, and which of them stand for a missing value."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruletree._base.wording import MISSING_WORDS
from ruletree.columns.description import Description
from ruletree.data.reading.arrays import has_only, is_in, joined, matches, texts_array
from ruletree.data.reading.cells import Block, distinct_cells, float_type
from ruletree.data.reading.numbers import (
    UNIT,
    code_values,
    in_ascii_digits,
    parse_numbers,
    plain_numbers,
)

BEYOND_LIMIT = r"^(?:[<>]=?|[≤≥]) ?"
"""How a laboratory starts a value that lies beyond what it can measure."""
_NOT_DIGITS = bytes(range(256)).translate(None, b"0123456789")


def spelling_key(text: str) -> str:
    """What texts that differ only in case, spacing, width or a final period have in common."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold().removesuffix(".")


@dataclass(frozen=True, eq=False)
class TextColumn:
    name: str
    texts: pa.Array
    """Without outer spaces, and without those that stand for a missing value."""
    is_stored: np.ndarray
    """For each text, as in `DistinctCells`."""
    inverse: np.ndarray
    """For each row the position of its text, or -1 if it is missing."""
    block: Block
    description: Description
    is_labelled: bool = False
    """Whether the texts are the labels of the file's codes."""

    @staticmethod
    def of(
        block: Block, name: str, description: Description, na_values: Collection[str]
    ) -> "TextColumn":
        texts, is_stored, inverse = distinct_cells(block.cells[name])
        texts = pc.utf8_trim_whitespace(texts)
        column = TextColumn(name, texts, is_stored, inverse, block, description)
        return column.without(is_in(texts, {"", *na_values, *description.missing_codes}))

    def without(self, is_missing: np.ndarray) -> "TextColumn":
        """With these texts as missing values."""
        if not is_missing.any():
            return self
        is_kept = ~is_missing
        new_positions = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, np.int32(-1))
        return replace(
            self,
            texts=self.texts.filter(is_kept),
            is_stored=self.is_stored[is_kept],
            inverse=self.by_row(new_positions, -1),
        )

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        """The number of each text, if all are written as a program would."""
        return plain_numbers(self.texts, ".")

    @property
    def measured(self) -> "TextColumn":
        """The column if it holds numbers or dates, where words such as NA are missing too."""
        return self._measured or self

    @property
    def categorical(self) -> "TextColumn":
        """The column if it holds categories, where the missing code 9 is also 9.0 or 09."""
        return self._categorical or self

    # These two are None in place of the column itself. One that kept a reference to itself would
    # hold its block of the file in memory until the garbage collector came by.

    @cached_property
    def _measured(self) -> "TextColumn | None":
        if self.plain_numbers is not None:
            return None
        present = self.without(is_in(pc.utf8_lower(self.texts), MISSING_WORDS))
        is_ascii = has_only(present.texts, bytes(range(128)))
        if is_ascii or not matches(present.texts, r"[^\P{Nd}0-9]").any():
            return None if present is self else present
        return replace(present, texts=texts_array(list(map(in_ascii_digits, present.listed))))

    @cached_property
    def _categorical(self) -> "TextColumn | None":
        if not self.description.missing_codes:
            return None
        codes = code_values(self.description.missing_codes)
        by_point, by_comma = (np.isin(parse_numbers(self.texts, mark), codes) for mark in ".,")
        is_code = by_point | by_comma
        return self.without(is_code) if is_code.any() else None

    @cached_property
    def number_texts(self) -> pa.Array:
        """The texts, less the sign of a detection limit if the user has said how to read those."""
        if self.description.detection_limit is None:
            return self.texts
        return pc.replace_substring_regex(self.texts, BEYOND_LIMIT, "")

    @property
    def written(self) -> pa.Array:
        """Of those, the ones that follow the file's conventions."""
        texts = self.number_texts
        return texts.filter(~self.is_stored) if self.is_stored.any() else texts

    @cached_property
    def listed(self) -> list[str]:
        return self.texts.to_pylist()

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that have each text."""
        return np.bincount(self.inverse + 1, minlength=len(self.texts) + 1)[1:]

    @cached_property
    def n_missing(self) -> int:
        return int(np.count_nonzero(self.inverse < 0))

    @property
    def float_type(self) -> type[np.floating]:
        return float_type(self.block.cells[self.name].type)

    @property
    def has_digits(self) -> bool:
        return not has_only(self.texts, _NOT_DIGITS)

    def by_row(self, values: np.ndarray, missing: object) -> np.ndarray:
        """From a value for each text to a value for each row."""
        return np.append(values, np.array([missing], values.dtype)).take(self.inverse)

    def example(self, position: int | np.integer) -> str:
        """One of the texts and its first line, for a message."""
        line = self.block.lines[np.argmax(self.inverse == position)]
        return f"{self.texts[position].as_py()!r} on line {line}"

    @cached_property
    def units(self) -> list[str]:
        """The currencies and percent signs that are found in it."""
        if has_only(self.texts, b"0123456789.,-"):
            return []
        return sorted(set(UNIT.findall(joined(self.texts).to_pybytes().decode())))
