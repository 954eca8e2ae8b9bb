"""The one error and the one warning that ruletree raises for a user's input."""

import contextlib
import difflib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

# A cached property or a context manager puts a frame of its module between two of ours.
_OWN_FILES = (str(Path(__file__).parents[1]), functools.__file__, contextlib.__file__)
_MAX_NAMES_LISTED = 25


class RuletreeError(ValueError):
    """Bad input. The message names the cause. It is a `ValueError`, as scikit-learn expects.

    Examples:
        >>> import ruletree as rt
        >>> try:
        ...     rt.TreeClassifier().fit({"age": [20, 60]}, ["no"])
        ... except rt.RuletreeError as error:
        ...     print(error)
        X has 2 rows, but y has 1.
    """


class CellTypeError(RuletreeError, TypeError):
    """The error for a cell that holds a list or the like. scikit-learn expects a `TypeError`."""


class RuletreeWarning(UserWarning):
    """Something in the input or the result that deserves a look.

    Examples:
        >>> import warnings
        >>> import ruletree as rt
        >>> X = {"smoker": ["no", "no", "yes", "yes"]}
        >>> model = rt.TreeClassifier().fit(X, ["low", "low", "high", "high"])
        >>> with warnings.catch_warnings(action="error", category=rt.RuletreeWarning):
        ...     model.predict({"smoker": "former"})
        Traceback (most recent call last):
        ruletree._base.errors.RuletreeWarning: Column 'smoker' has unknown values, which count
        as missing: 'former' in 1 row.
    """


def warn(message: str) -> None:
    """Give a `RuletreeWarning` that points at the first calling line outside this package."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_OWN_FILES):
        frame = frame.f_back
        level += 1
    warnings.warn(message, RuletreeWarning, stacklevel=level)


def quietly(function: Callable[..., Any], *arguments: object, **keywords: object) -> Any:
    """Call a function with all warnings suppressed, as for rows that ruletree made up."""
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **keywords)


def close_matches(wanted: object, known: Iterable[object]) -> list[object]:
    """Return the known values that are spelled most like `wanted`, best first."""
    by_spelling = {str(value).strip().casefold(): value for value in known}
    found = difflib.get_close_matches(str(wanted).strip().casefold(), by_spelling)
    return [by_spelling[spelling] for spelling in found]


def unknown_name_error(what: str, wanted: object, known: Iterable[object]) -> RuletreeError:
    """Make the error for a column or class that does not exist, with what may have been meant."""
    names = list(known)
    if matches := close_matches(wanted, names):
        hint = f"Close matches: {', '.join(map(repr, matches))}."
    else:
        ending = ", …" if len(names) > _MAX_NAMES_LISTED else "."
        hint = f"Found: {', '.join(map(repr, names[:_MAX_NAMES_LISTED]))}{ending}"
    return RuletreeError(f"There is no {what} {wanted!r}. {hint}")
