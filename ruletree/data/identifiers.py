"""Telling the columns that identify a row or a person from those that describe one."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ruletree.model.schema import Column

_PERSON = (
    "p|pt|pat|patient|s|sub|subj|usubj|subject|participant|person|cust|customer|client|borrower"
    "|applicant|member|acct|account|user|emp|employee|hh|household"
)
_RECORD = "app|application|case|encounter|loan|order|policy|rec|record|row|sample|study|visit"
_ID_WORD = "id|uuid|guid|mrn|ssn"
_NUMBER_WORD = "key|no|nr|nbr|num|number|code|ref|#"
# These match names as `_words` gives them.
_PERSON_ID = re.compile(rf"({_PERSON}) ?id|({_PERSON})(?<=\w{{4}}) ?({_NUMBER_WORD})|mrn|ssn")
_ENTITY_NAME = re.compile(
    rf"(.* )?({_ID_WORD})|id .*|({_RECORD})id|({_PERSON})(?<=\w{{4}})|{_PERSON_ID.pattern}"
)
_ROW_NAME = re.compile(
    rf"(.* )?({_NUMBER_WORD})|({_RECORD}) ?({_NUMBER_WORD})?|seqn|index|obs|rownames|unnamed 0"
    "|column 1"
)
_MIN_ROWS = 20
_NEARLY_UNIQUE = 0.75
_MIN_PEOPLE = 4
MIN_IDS = 10
"""With fewer values, a column such as "region_id" is taken for a category."""


def _words(name: str) -> str:
    """For "PatientID", "patient_id" and "Patient ID.", the same "patient id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_an_entity(name: str) -> bool:
    """Whether a column's name, such as "patient_id", says that it tells people or things apart."""
    return bool(_ENTITY_NAME.fullmatch(_words(name)))


def _has_id_name(name: str) -> bool:
    """That, or a name such as "loan number", which marks an id only where few values repeat."""
    return names_an_entity(name) or bool(_ROW_NAME.fullmatch(_words(name)))


def is_identifier(name: str, values: pd.Series) -> bool:
    """Whether a column holds nearly unique text, or nearly unique whole numbers under an id's name.

    Other whole numbers that never repeat may be years or doses.
    """
    if values.dtype.kind in "iuf":
        return _has_id_name(name) and _are_whole(values) and _is_nearly_unique(values)
    is_text = values.dtype.kind == "O" and not isinstance(values.dtype, pd.CategoricalDtype)
    return is_text and _is_nearly_unique(values)


def is_id(column: Column, values: np.ndarray) -> bool:
    """`is_identifier` for encoded values, unless the user has declared the column an input."""
    if column.is_date or column.is_ordered or column.is_declared_input:
        return False
    if column.is_categorical:
        return len(column.categories) >= _MIN_ROWS and _is_nearly_unique(pd.Series(values))
    return is_identifier(column.name, pd.Series(values))


def is_id_like(column: Column, values: np.ndarray) -> bool:
    """Whether it is an id, or counts up as one does."""
    if len(values) < _MIN_ROWS or column.is_date or column.has_categories:
        return is_id(column, values)
    if not np.isfinite(values[:100]).all() or np.any(values[:100] % 1 != 0):
        return is_id(column, values)
    is_counter = len(values) - 1 <= np.ptp(values) < 1.5 * len(values)
    return is_id(column, values) or bool(is_counter and pd.Index(values).is_unique)


def repeating_id(columns: Mapping[str, pd.Series]) -> str | None:
    """The name of the column that ties several rows to one person or account, if any does.

    A person's id comes before any other, and then the one with the most values.
    """
    found = []
    for name, given in columns.items():
        if not names_an_entity(name) or given.dtype.kind in "Mb":
            continue
        values = given.dropna()
        values = values[values != ""]
        is_person = bool(_PERSON_ID.fullmatch(_words(name)))
        n_ids = values.nunique()
        is_measured = values.dtype.kind == "f" and not _are_whole(values)
        if (_MIN_PEOPLE if is_person else MIN_IDS) <= n_ids < len(values) and not is_measured:
            found.append((is_person, n_ids, name))
    return max(found)[-1] if found else None


def _are_whole(numbers: pd.Series) -> bool:
    return bool((numbers.dropna() % 1 == 0).all())


def _is_nearly_unique(values: pd.Series) -> bool:
    return bool(values.nunique() >= max(_MIN_ROWS, _NEARLY_UNIQUE * values.count()))
