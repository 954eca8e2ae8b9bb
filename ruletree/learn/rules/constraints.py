"""The options that have a direction, which rule lists and scorecards share.

An estimator that misses its target warns with the text of `failed_target`, and keeps that text as
`failed_target_`, which is otherwise None.
"""

from collections.abc import Collection, Iterable, Mapping
from math import isnan, sqrt
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.intervals import Estimate, Z, proportion
from ruletree._base.options import UNSET, Constraint
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label, join_words
from ruletree.columns.schema import Schema
from ruletree.data.per_row import design_effects
from ruletree.data.training import LabelledRows
from ruletree.model.core.condition import Condition

MonotonicCst = Mapping[str, int] | Collection[int]
"""+1, -1 or 0 by column name, or for every column in order."""

_SELECTION_EFFECT = 1.5  # The rows of a sensitivity also chose the model. Set by simulation.

CLASS_OPTION = UNSET | Constraint(
    ("a class",), lambda value: isinstance(python_scalar(value), Label)
)
MONOTONIC_OPTION = UNSET | Constraint(
    ("a mapping of column to +1 or -1", "a list with one for each column"),
    lambda value: isinstance(value, Mapping | list | tuple) or np.ndim(value) == 1,
)


def class_code(training: LabelledRows, option: str, label: Label) -> int:
    """The code of the class that an option names."""
    classes = training.target.classes
    if label not in classes:
        raise RuletreeError(f"{option}: {unknown_name_error('class', label, classes)}")
    return classes.index(label)


def positive_code(training: LabelledRows, **directed: object) -> int:
    """The code of the target's positive class.

    `directed` holds the options that a wrong guess would reverse. If one is set, none is made.
    """
    target = training.target
    for option, value in directed.items():
        if value is not None and target.stated_pos_label() is None:
            raise RuletreeError(f"{option} needs pos_label, the class that it is about.")
    return target.classes.index(target.choose_pos_label())


def monotonic_signs(monotonic_cst: MonotonicCst | None, schema: Schema) -> dict[str, int]:
    """By name of each constrained column, +1 if a higher value is riskier, and -1 if safer."""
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


def may_favour(condition: Condition, signs: Mapping[str, int], *, positive: bool) -> bool:
    """Whether a rule for the positive class, or else for the other, may have this condition.

    The first may test a constrained column only from its risky side, and the second only from its
    safe side. A missing value has no place in the order, so either may pass it or test for it.
    """
    if condition.column not in signs:
        return True
    high_values_favour_it = (signs[condition.column] > 0) == positive
    if condition.operator in (">", ">="):
        return high_values_favour_it
    if condition.operator in ("<", "<="):
        return not high_values_favour_it
    return not condition.categories


class Found(NamedTuple):
    """Some rows of the positive class, and which of them a model flags."""

    events: LabelledRows
    is_found: np.ndarray


def cross_validated_sensitivity(held_out: Iterable[Found], in_training: Found) -> Estimate:
    """That of the folds' models, with an interval that holds for the final model.

    That model may flag many more rows than they did, so the interval spans its training one too.
    """
    of_folds, of_final = _sensitivity(held_out), _sensitivity([in_training])
    if isnan(of_folds.value):
        return of_folds
    low, high = min(of_folds.low, of_final.low), max(of_folds.high, of_final.high)
    return Estimate(of_folds.value, low, high)


def _sensitivity(parts: Iterable[Found]) -> Estimate:
    """With Wilson's interval, on the effective number of these rows."""
    sums, squares = np.zeros((2, 2))
    for events, is_found in parts:
        sums += np.bincount(is_found, events.weights, 2)
        squares += np.bincount(is_found, events.squared_weights, 2)
    if not sums.any():
        return Estimate()
    unit = squares.sum() / sums.sum()  # The weight of one effective row of this class.
    effect = _SELECTION_EFFECT * unit * design_effects(sums / unit, squares / unit**2)
    return proportion(sums[1], sums.sum(), Z * sqrt(effect))


def failed_target(
    label: Label, min_sensitivity: float, max_flagged: float | None, reached: list[str]
) -> str:
    """The warning for a sensitivity that is out of reach. `reached` says what can be had."""
    if max_flagged is None:
        limit = "without flagging every row"
    else:
        limit = f"with at most {max_flagged:.1%} of rows flagged"
    return (
        f"The target of {min_sensitivity:.1%} sensitivity for {label!r} cannot be met {limit}. "
        f"This model has {join_words(reached, 'and')}."
    )
