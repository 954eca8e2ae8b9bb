"""Choosing the kind of outcome that a model file, another library's model or a text describes."""

from typing import Any

from ruletree._base.wording import Label
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome


def outcome_of(name: str, classes: tuple[Label, ...] = (), **fields: Any) -> Outcome:
    """Make the outcome with these classes, or a number if there are none."""
    return (Classes if classes else Number)(name, classes, **fields)
