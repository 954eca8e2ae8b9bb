"""The numbers and labels that a model may hold, as Python's own types."""

from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from numbers import Real

import numpy as np

from ruletree._base.errors import CellTypeError, RuletreeError
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label


def finite_number(value: object, what: str) -> float:
    """The value as a float. `what` starts the sentence that refuses anything else."""
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            if isfinite(number := float(value)):
                return number + 0.0  # Which makes -0.0 plain 0.
    raise RuletreeError(f"{what} must be a finite number, not {value!r}.")


def plain_label(value: object, what: str) -> Label:
    """The value as Python's own text, number or Boolean. `what` is as for `finite_number`."""
    label = python_scalar(value)
    if not isinstance(label, Label) or (isinstance(label, float) and not isfinite(label)):
        raise RuletreeError(f"{what} must be a text, a finite number or a Boolean, not {value!r}.")
    return label


def sorted_labels(values: Iterable[object], name: str) -> list[Label]:
    """The distinct values as plain Python ones, numbers before text."""
    distinct = set()
    for value in map(python_scalar, values):
        if not isinstance(value, Label):
            raise CellTypeError(
                f"Column {name!r} holds a {type(value).__name__}, but each value of this "
                "argument must be a string, a number or a boolean."
            )
        if value in (np.inf, -np.inf):
            raise RuletreeError(
                f"Column {name!r} holds inf. Replace it with a number or a missing value."
            )
        distinct.add(value)
    return sorted(distinct, key=lambda value: (isinstance(value, str), value))
