"""The values that options allow, and the one error for a value that is not allowed."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import join_words


@dataclass(frozen=True)
class Constraint:
    """The values that an option may have. `a | b` allows those of either."""

    descriptions: tuple[str, ...]
    """A phrase for each kind of allowed value, such as "a positive number", for error messages."""
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(
            self.descriptions + other.descriptions,
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*choices: str | None) -> Constraint:
    """Allow these texts, and None if it is among them."""
    return Constraint(
        tuple(map(repr, choices)), lambda value: isinstance(value, str | None) and value in choices
    )


def number_where(description: str, accepts: Callable[[Any], bool], kind: type = Real) -> Constraint:
    """Allow the numbers of a kind that pass a test. A Boolean does not count as a number."""
    return Constraint(
        (description,),
        lambda value: isinstance(value, kind) and not isinstance(value, bool) and accepts(value),
    )


def integer_from(least: int) -> Constraint:
    """Allow the whole numbers from `least` up."""
    return number_where(
        f"a whole number of at least {least}", lambda value: value >= least, Integral
    )


UNSET = one_of(None)
FLAG = Constraint(("True", "False"), lambda value: isinstance(value, bool | np.bool_))
FRACTION = number_where("a number above 0 and at most 1", lambda value: 0 < value <= 1)
PROPER_FRACTION = number_where("a number between 0 and 1", lambda value: 0 < value < 1)
POSITIVE = number_where("a positive number", lambda value: 0 < value < inf)
NOT_NEGATIVE = number_where("a number of at least 0", lambda value: 0 <= value < inf)


def check_option(name: str, value: object, allowed: Constraint) -> None:
    """Refuse a value that the constraint does not allow, with an error that lists what it does."""
    if not allowed.accepts(value):
        raise RuletreeError(
            f"{name} must be {join_words(allowed.descriptions, 'or')}, not {value!r}."
        )
