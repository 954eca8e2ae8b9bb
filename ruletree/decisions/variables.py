"""What a suggested change is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MAX_CHANGES = 3

Change = dict[int, float]
"""By a column's position, its new encoded value."""
Picks = dict[int, int]
"""By a variable's index, the index of its new option."""


@dataclass(frozen=True, eq=False)
class Variable:
    """One thing about a row that can change: a column, or one-hot columns that move together."""

    positions: list[int]
    options: np.ndarray
    """A line of values in those columns for each option: the row's own, then the nearest first."""
    distances: list[float]
    """Of each option from the row's own."""
    is_categorical: bool


def as_change(picks: Picks, variables: Sequence[Variable]) -> Change:
    change = {}
    for index, option in picks.items():
        variable = variables[index]
        own = variable.options[0].tolist()
        new = variable.options[option].tolist()
        for position, before, after in zip(variable.positions, own, new, strict=True):
            if after != before:
                change[position] = after
    return dict(sorted(change.items()))
