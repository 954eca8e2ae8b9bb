"""What written rules predict: from the outcomes if they are given, and else from the text."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label, label_text
from ruletree.columns.column import Column, ColumnKind, sorted_labels
from ruletree.columns.description import UNDESCRIBED, attached_descriptions
from ruletree.language.draft import Draft
from ruletree.language.outcomes import Consequent
from ruletree.outcomes.classes.outcome import MAX_NUMBERED_CLASSES, learn_classes
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome


def holds_numbers(y: pd.Series) -> bool:
    return y.dtype.kind in "iuf"


def target_of(draft: Draft, y: pd.Series | None, predicts_numbers: bool | None) -> Outcome:
    if predicts_numbers is None:
        predicts_numbers = _predicts_numbers(draft, y)
    name = draft.target_name or ("target" if predicts_numbers else "class")
    classes: tuple[Label, ...] = ()
    if not predicts_numbers:
        classes = _named_classes(draft, name) if y is None else learn_classes(y, name)
    imitates = draft.printed.imitated if y is None else None
    description = attached_descriptions(y).get(name, UNDESCRIBED)
    return outcome_of(name, classes, imitates=imitates, written=True, description=description)


def _predicts_numbers(draft: Draft, y: pd.Series | None) -> bool:
    if draft.is_card or (y is not None and not holds_numbers(y)):
        return False
    if any(outcome.is_number for outcome in draft.outcomes):
        return True
    if draft.printed.has_heading or draft.printed.classes:
        return False
    if y is not None:
        return y.nunique() > MAX_NUMBERED_CLASSES or bool(np.any(y % 1 != 0))
    values = [outcome.value for outcome in draft.outcomes]
    if any(isinstance(value, str | bool) for value in values):
        return False
    return any(isinstance(value, float) and not value.is_integer() for value in values)


def _named_classes(draft: Draft, name: str) -> tuple[Label, ...]:
    named: Sequence[Label] = draft.printed.classes or [each.value for each in draft.outcomes]
    if draft.is_card and all(not isinstance(label, str) and label in (0, 1) for label in named):
        kind = type(named[0]) if named else int
        return (kind(0), kind(1))
    if any(isinstance(label, str) for label in named):
        named = [label if isinstance(label, str) else label_text(label) for label in named]
        if not draft.printed.classes:
            _refuse_two_spellings(map(str, named))
    return learn_classes(pd.Series(sorted_labels(named, name), dtype=object), name)


def _refuse_two_spellings(classes: Iterable[str]) -> None:
    """Without outcomes, nothing can tell whether "Bad" is a slip for "bad"."""
    first_spellings: dict[str, str] = {}
    for label in classes:
        if (first := first_spellings.setdefault(label.casefold(), label)) != label:
            raise RuletreeError(
                f"{first!r} and {label!r} could be one class or two. Spell them alike, or give y."
            )


def prediction_of(outcome: Consequent, target: Outcome, draft: Draft) -> Label:
    """As the target has it."""
    value = outcome.value
    if not target.classes:
        if isinstance(value, str | bool):
            message = f"{target.name!r} is a number, so it cannot be {value!r}."
            raise draft.error(message, outcome.at)
        return float(value)
    column = Column(target.name, ColumnKind.CATEGORY, target.classes)
    code = column.codes.get(value, column.code_in_other_type(value))
    if code is None:
        message = str(unknown_name_error("class", value, target.classes))
        if not any(isinstance(label, str | bool) for label in (value, *target.classes)):
            message += f' To predict a number, write "≈ {label_text(value)}".'
        raise draft.error(message, outcome.at)
    return target.classes[code]
