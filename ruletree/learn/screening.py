"""Code that rule lists and scorecards share for `min_sensitivity` and `max_flagged`.

Both must do at least as well as the best single condition, and both report a cross-validated
sensitivity. A model *flags* the rows that it gives the positive class.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import combinations, product
from math import isnan, sqrt
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ruletree._base.intervals import Estimate, Z, proportion
from ruletree._base.wording import Label, join_words
from ruletree.columns.column import Column
from ruletree.data.per_row import design_effects
from ruletree.data.training import LabelledRows
from ruletree.model.core.condition import Condition, cut_condition

N_FOLDS = 5
TOLERANCE = 1e-9
MAX_SET_SIZE = 3
"""The most categories that one condition of a scorecard lists."""
MAX_CATEGORIES = 60
"""How many of a column's commonest categories a scorecard can name."""
_SELECTION_EFFECT = 1.5  # The rows of a sensitivity also chose the model. Set by simulation.

Model = TypeVar("Model")

SINGLE_CUT = np.dtype(
    [
        ("found", float),  # The weight of the positive rows that it flags,
        ("false_alarms", float),  # and of the others.
        ("column", int),
        # The values on both sides of a threshold, or a set's codes, padded with NaN. If all are
        # NaN, every known value is inside, so the cut only tests for a missing one.
        ("values", float, MAX_SET_SIZE),
        ("flags_inside", bool),  # Whether it flags what is above or listed, or else the rest.
        ("flags_missing", bool),
    ]
)
"""A classifier of one condition (a "cut"), with its weighted true and false positives."""


class Screened(NamedTuple, Generic[Model]):
    """A model fitted to reach `min_sensitivity`, with the sensitivity that it achieved."""

    model: Model
    sensitivity: Estimate
    """The cross-validated sensitivity, with its interval."""
    failure: str | None
    """The warning for the user, if the target was not met."""


def best_cuts_by_column(
    training: LabelledRows,
    positive: int,
    columns: Iterable[int],
    signs: Mapping[str, int],
    is_allowed: Callable[[np.ndarray, np.ndarray], np.ndarray],
    *,
    for_card: bool = False,
) -> list[np.ndarray]:
    """Return, for each column, its Pareto-optimal one-condition classifiers as SINGLE_CUT.

    `is_allowed` says whether so many positive rows, and so many others, may be flagged. A list's
    cut names one category. A card's may name several, but missing values never go with those.
    """
    order = training.order
    is_positive = training.y[order] == positive
    weights = training.weights[order] * np.array([is_positive, ~is_positive])
    by_column = []
    for position in columns:
        column = training.schema.columns[position]
        values = training.rows.column(position)[order]
        is_known = ~np.isnan(values)
        distinct, ranks = np.unique(values[is_known], return_inverse=True)
        by_value = np.array([np.bincount(ranks, each[is_known]) for each in weights], float)
        missing = weights[:, ~is_known].sum(axis=1, keepdims=True)
        inside, edges = _parts(distinct, by_value, column.is_categorical, for_card)
        variants = [np.empty(0, SINGLE_CUT)]
        for flags_missing, flags_inside in product(
            [False, True][: 1 + missing.any()], [True, False]
        ):
            if (
                for_card
                and column.is_categorical
                and missing.any()
                and flags_inside == flags_missing
            ):
                continue
            flagged = (inside if flags_inside else inside[:, :1] - inside) + missing * flags_missing
            if signs.get(column.name) == (-1 if flags_inside else 1):  # It flags the safe side.
                flagged = flagged[:, :1]  # The test for a missing value has no side.
            allowed = np.flatnonzero(is_allowed(*flagged))
            best = allowed[_pareto_front(*flagged[:, allowed])]
            cuts = np.zeros(len(best), SINGLE_CUT)
            cuts["found"], cuts["false_alarms"] = flagged[:, best]
            cuts["column"], cuts["values"] = position, edges[best]
            cuts["flags_inside"], cuts["flags_missing"] = flags_inside, flags_missing
            variants.append(cuts)
        by_column.append(unbeaten(variants))
    return by_column


def _parts(
    distinct: np.ndarray, by_value: np.ndarray, is_categorical: bool, for_card: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights by class inside each cut of a column, and its `values` in SINGLE_CUT.

    The first cut has every known value inside.
    """
    inside = [by_value.sum(axis=1, keepdims=True)]
    edges = [np.empty((1, 0))]
    if is_categorical:
        commonest = np.argsort(-by_value.sum(axis=0), kind="stable")
        named = np.sort(commonest[: MAX_CATEGORIES if for_card else None]).tolist()
        for size in range(1, min(MAX_SET_SIZE if for_card else 1, len(named)) + 1):
            sets = np.array(list(combinations(named, size)))
            inside.append(by_value[:, sets].sum(axis=2))
            edges.append(distinct[sets])
    else:
        inside.append(np.cumsum(by_value[:, :0:-1], axis=1)[:, ::-1])
        edges.append(np.column_stack([distinct[:-1], distinct[1:]]))
    padded = [np.hstack([e, np.full((len(e), MAX_SET_SIZE - e.shape[1]), np.nan)]) for e in edges]
    return np.hstack(inside), np.vstack(padded)


def unbeaten(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Join arrays of cuts, and return the Pareto-optimal cuts in order of rising sensitivity."""
    cuts = np.concatenate([np.empty(0, SINGLE_CUT), *parts])
    return cuts[_pareto_front(cuts["found"], cuts["false_alarms"])]


def _pareto_front(found: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """Return the indexes with the most true positives for their false ones. The first wins ties."""
    order = np.lexsort((-found, false_alarms))
    most_before = np.maximum.accumulate(np.append(0, found[order]))[:-1]
    return order[found[order] > most_before]


def condition_of_cut(
    cut: np.void,
    column: Column,
    threshold_between: Callable[[float, float], float],
    *,
    inside: bool,
    missing_passes: bool = False,
) -> Condition:
    """Return a cut's condition: above its threshold or in its set, or the opposite, by `inside`."""
    values = cut["values"][~np.isnan(cut["values"])].tolist()
    if not values:
        return Condition(column.name, "is known" if inside else "is missing")
    if not column.is_categorical:
        threshold = threshold_between(*values)
        return cut_condition(column, threshold, above=inside, missing_passes=missing_passes)
    listed = [name for code, name in enumerate(column.categories) if (code in values) == inside]
    return Condition(column.name, "in", listed, missing_passes=missing_passes)


Found = tuple[LabelledRows, np.ndarray]
"""Rows of the positive class, and a mask of those that a model predicts as positive."""


def cross_validated_sensitivity(held_out: Iterable[Found], in_training: Found) -> Estimate:
    """Estimate the sensitivity of the folds' models, with an interval that holds for the final one.

    That model may flag many more rows than they did, so the interval spans its training one too.
    """
    of_folds, of_final = _sensitivity(held_out), _sensitivity([in_training])
    if isnan(of_folds.value):
        return of_folds
    low, high = min(of_folds.low, of_final.low), max(of_folds.high, of_final.high)
    return Estimate(of_folds.value, low, high)


def _sensitivity(parts: Iterable[Found]) -> Estimate:
    """Estimate a sensitivity with Wilson's interval, on the effective number of its rows."""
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
    """Return the warning that `min_sensitivity` was missed. `reached` lists what was achieved."""
    if max_flagged is None:
        limit = "without flagging every row"
    else:
        limit = f"with at most {max_flagged:.1%} of rows flagged"
    return (
        f"The target of {min_sensitivity:.1%} sensitivity for {label!r} cannot be met {limit}. "
        f"This model has {join_words(reached, 'and')}."
    )
