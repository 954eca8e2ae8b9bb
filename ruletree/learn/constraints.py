"""Reading options that depend on which class is positive, such as `monotonic_cst`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import UNSET, Constraint
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.data.training import LabelledRows

MonotonicCst = Mapping[str, int] | Collection[int]
"""+1, -1 or 0 by column name, or for every column in order."""

CLASS_OPTION = UNSET | Constraint(
    ("a class",), lambda value: isinstance(python_scalar(value), Label)
)
MONOTONIC_OPTION = UNSET | Constraint(
    ("a mapping of column to +1 or -1", "a list with one for each column"),
    lambda value: isinstance(value, Mapping | list | tuple) or np.ndim(value) == 1,
)


def class_code(training: LabelledRows, option: str, label: Label) -> int:
    """Return the code of the class that an option names."""
    classes = training.target.classes
    if label not in classes:
        raise RuletreeError(f"{option}: {unknown_name_error('class', label, classes)}")
    return classes.index(label)


def positive_code(training: LabelledRows, **directed: object) -> int:
    """Return the code of the outcome's positive class.

    `directed` holds the options that a wrong guess would reverse. If one is set, none is made.
    """
    target = training.target
    for option, value in directed.items():
        if value is not None and target.stated_pos_label() is None:
            raise RuletreeError(f"{option} needs pos_label, the class that it is about.")
    return target.classes.index(target.choose_pos_label())


def monotonic_signs(monotonic_cst: MonotonicCst | None, schema: Schema) -> dict[str, int]:
    """Return, by constrained column, +1 if a higher value is riskier, and -1 if it is safer."""
    if monotonic_cst is None:
        return {}
    given: Mapping[Any, Any]
    if isinstance(monotonic_cst, Mapping):
        given = monotonic_cst
    elif len(monotonic_cst) == len(schema.columns):
        given = dict(zip(schema.positions, monotonic_cst, strict=True))
    else:
        raise RuletreeError(
            f"monotonic_cst has {len(monotonic_cst)} values, but X has {len(schema.columns)} "
            "columns."
        )
    signs = {}
    for name, value in given.items():
        if name not in schema.positions:
            error = unknown_name_error("column", name, schema.positions)
            raise RuletreeError(f"monotonic_cst: {error}")
        sign = python_scalar(value)
        if type(sign) not in (int, float) or sign not in (-1, 0, 1):
            raise RuletreeError(f"monotonic_cst for {name!r} must be +1, -1 or 0, not {value!r}.")
        if sign == 0:
            continue
        if schema[name].is_categorical:
            raise RuletreeError(
                f"monotonic_cst: the categories of {name!r} have no order. Give them one, with an "
                "ordered pandas categorical or --ordered."
            )
        signs[name] = int(sign)
    return signs
