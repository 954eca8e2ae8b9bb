"""Checking the value of an option."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from ruletree.model.errors import RuletreeError
from ruletree.model.wording import series


@dataclass(frozen=True)
class Allowed:
    descriptions: tuple[str, ...]
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            self.descriptions + other.descriptions,
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*choices: str | None) -> Allowed:
    return Allowed(
        tuple(map(repr, choices)), lambda value: isinstance(value, str | None) and value in choices
    )


def number(description: str, accepts: Callable[[Any], bool], kind: type = Real) -> Allowed:
    return Allowed(
        (description,),
        lambda value: isinstance(value, kind) and not isinstance(value, bool) and accepts(value),
    )


def whole_from(least: int) -> Allowed:
    return number(f"a whole number of at least {least}", lambda value: value >= least, Integral)


NOTHING = one_of(None)
FLAG = Allowed(("True", "False"), lambda value: isinstance(value, bool | np.bool_))
FRACTION = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
PROPER_FRACTION = number("a number between 0 and 1", lambda value: 0 < value < 1)
POSITIVE = number("a positive number", lambda value: 0 < value < inf)
NOT_NEGATIVE = number("a number of at least 0", lambda value: 0 <= value < inf)


def check(name: str, value: Any, allowed: Allowed) -> None:
    if not allowed.accepts(value):
        raise RuletreeError(f"{name} must be {series(allowed.descriptions, 'or')}, not {value!r}.")
