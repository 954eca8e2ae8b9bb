"""Detecting id columns, which identify a row or a person and should not be learnt from."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ruletree.columns.column import Column

_PERSON = "patient|subject|participant|person|customer|client|borrower|applicant"
_HOLDER = f"{_PERSON}|member|account|acct|user|employee|household|cust|subj"
_RECORD = (
    "app|application|case|claim|contract|encounter|file|invoice|loan|order|policy|rec|record|row"
    "|sample|serial|study|visit"
)
_ID_WORD = "id|uuid|guid|mrn|ssn"
_SHORT_NUMBER_WORD = "key|no|nr|nbr|ref|#"
_NUMBER_WORD = f"{_SHORT_NUMBER_WORD}|num|number|code"
# The next three patterns match names as `_words` gives them.
_PERSON_ID = re.compile(
    rf"({_HOLDER}|p|pt|pat|s|sub|usubj|emp|hh) ?id|({_HOLDER}) ?({_NUMBER_WORD}|name)|{_ID_WORD}"
    r"|(.* )?e ?mail( address)?"
)
_ENTITY_NAME = re.compile(rf"{_PERSON_ID.pattern}|.* ({_ID_WORD})|id .*|({_RECORD})id|{_PERSON}")
_ROW_NAME = re.compile(
    rf"(.* )?({_SHORT_NUMBER_WORD})|({_RECORD})? ?({_NUMBER_WORD})|(tele|mobile )?phone( number)?"
    "|seqn|index|row|obs|rownames|unnamed 0|column 1"
)
_MIN_ROWS = 20
_NEARLY_UNIQUE = 0.75
_MIN_PEOPLE = 4
MIN_IDS = 10
"""The fewest distinct values for a repeating column, such as "region_id", to count as ids."""
_MIN_OTHER_IDS = 20  # With fewer values, a column such as "branch_id" is a category.


def _words(name: str) -> str:
    """Split a name into lower-case words: "PatientID" and "patient_id" both give "patient id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_an_entity(name: str) -> bool:
    """Tell whether a column's name, such as "patient_id", says that it identifies something."""
    return bool(_ENTITY_NAME.fullmatch(_words(name)))


def _has_id_name(name: str) -> bool:
    """Tell whether a column's name suggests an id, as "patient_id" and "loan number" do."""
    return names_an_entity(name) or bool(_ROW_NAME.fullmatch(_words(name)))


def is_identifier(name: str, values: pd.Series) -> bool:
    """Tell whether a column is an id: nearly unique text, or nearly unique whole numbers.

    Numbers also need a name such as "loan_id", since they might otherwise be years or doses.
    """
    if values.dtype.kind in "iuf":
        return _has_id_name(name) and _are_whole(values) and _is_nearly_unique(values)
    return _is_text(values) and _is_nearly_unique(values)


def is_id(column: Column, values: np.ndarray) -> bool:
    """Tell whether an encoded column is an identifier that the user has not declared an input."""
    if column.is_date or column.is_ordered or column.is_declared_input:
        return False
    if column.is_categorical:
        return len(column.categories) >= _MIN_ROWS and _is_nearly_unique(pd.Series(values))
    return is_identifier(column.name, pd.Series(values))


def is_id_like(column: Column, values: np.ndarray) -> bool:
    """Tell whether an encoded column is an id, or unique near-consecutive numbers like 1, 2, 3."""
    if is_id(column, values):
        return True
    if len(values) < _MIN_ROWS or column.is_date or column.has_categories:
        return False
    starts_whole = np.isfinite(values[:100]).all() and np.all(values[:100] % 1 == 0)
    is_counter = starts_whole and len(values) - 1 <= np.ptp(values) < 1.5 * len(values)
    return bool(is_counter and pd.Index(values).is_unique)


def repeating_id(columns: Mapping[str, pd.Series], ignored: Collection[str] = ()) -> str | None:
    """Return the name of the id column that groups rows by person or account, or None.

    Ids of people are preferred, and among them the one with the fewest distinct values (customers
    before accounts). Otherwise it is the id with the most distinct values that is not `ignored`.
    """
    people, others = [], []
    for name, given in columns.items():
        if not names_an_entity(name) or given.dtype.kind in "Mb":
            continue
        values = given.dropna()
        values = values[values != ""]
        n_ids = values.nunique()
        if n_ids == len(values) or (values.dtype.kind == "f" and not _are_whole(values)):
            continue
        if _PERSON_ID.fullmatch(_words(name)) and n_ids >= _MIN_PEOPLE:
            # Two people can have one name.
            people.append((_words(name).endswith("name"), n_ids, name))
        elif re.fullmatch(_PERSON, _words(name)) and n_ids >= MIN_IDS:
            people.append((False, n_ids, name))
        elif n_ids >= _MIN_OTHER_IDS and name not in ignored:
            others.append((n_ids, name))
    return min(people)[-1] if people else max(others)[-1] if others else None


def identifies_people(name: str, values: pd.Series, ids: pd.Series) -> bool:
    """Tell whether a repeating column is another id of the people in `ids`, such as a name."""
    if _PERSON_ID.fullmatch(_words(name)):
        return repeating_id({name: values}) is not None
    by_id = values.groupby(ids.to_numpy())
    is_candidate = _is_text(values) or (_has_id_name(name) and values.dtype.kind in "iuf")
    if not is_candidate or by_id.ngroups < MIN_IDS or by_id.nunique().max() > 1:
        return False
    return bool(values.nunique() >= max(MIN_IDS, _NEARLY_UNIQUE * by_id.first().count()))


def _is_text(values: pd.Series) -> bool:
    return values.dtype.kind == "O" and not isinstance(values.dtype, pd.CategoricalDtype)


def _are_whole(numbers: pd.Series) -> bool:
    return bool((numbers.dropna() % 1 == 0).all())


def _is_nearly_unique(values: pd.Series) -> bool:
    return bool(values.nunique() >= max(_MIN_ROWS, _NEARLY_UNIQUE * values.count()))
