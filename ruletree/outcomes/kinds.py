"""Choosing the kind of outcome that a model file, another library's model or a text describes."""

from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.wording import Label
from ruletree.outcomes.classes.outcome import MAX_NUMBERED_CLASSES, Classes
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome


def outcome_of(name: str | None, classes: tuple[Label, ...] = (), **fields: Any) -> Outcome:
    """Make a `Classes`, or a `Number` if there are no classes. A name of None gets the default."""
    kind = Classes if classes else Number
    return kind(kind.default_name if name is None else name, classes, **fields)


def are_amounts(labels: pd.Series) -> bool:
    """Guess whether `y` is for regression: it has fractions, or many distinct integers."""
    if labels.dtype.kind not in "iuf":
        return False
    return labels.nunique() > MAX_NUMBERED_CLASSES or bool(np.any(labels % 1 != 0))
