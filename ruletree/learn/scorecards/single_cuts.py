"""The best that one condition can do, which a card must match when it is asked for sensitivity."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ruletree.columns.column import Column
from ruletree.data.training import LabelledRows
from ruletree.learn.scorecards.bins import round_threshold
from ruletree.learn.scorecards.candidates import MAX_SET_SIZE
from ruletree.learn.scorecards.design import usable_columns
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules
from ruletree.model.core.condition import Condition, cut_condition

_MAX_CATEGORIES = 60


class Decision(NamedTuple):
    """A card with its cut-off, and the training rows of each class that it flags."""

    scored: ScoredRules
    cut_off: int
    found: float
    false_alarms: float


class _Family(NamedTuple):
    """Conditions of one kind on one column."""

    passing: np.ndarray
    """For each, the events and the other rows that pass."""
    condition_at: Callable[[int], Condition]
    points: int
    """1 to flag the rows that pass, and -1 to flag the others."""


def best_single_cuts(
    training: LabelledRows,
    settings: CardSettings,
    may_flag: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> list[Decision]:
    """The cards of one condition that no other beats in both sensitivity and specificity.

    `may_flag` says whether so many events, and so many other rows, may be flagged.
    """
    order = training.order
    is_event = training.y[order] == settings.positive
    tallies = np.column_stack([is_event, ~is_event]) * training.weights[order, None]
    whole = tallies.sum(axis=0)
    kept: list[tuple[_Family, int, np.ndarray]] = []
    for position in usable_columns(training, settings.min_support):
        column = training.schema.columns[position]
        values = training.rows.column(position)[order]
        for family in _families(column, values, tallies, settings.signs.get(column.name, 0)):
            flagged = family.passing if family.points > 0 else whole - family.passing
            n_rows = flagged.sum(axis=1)
            smaller_side = np.minimum(n_rows, whole.sum() - n_rows)
            allowed = np.flatnonzero((smaller_side >= settings.min_support) & may_flag(*flagged.T))
            kept += [(family, at, flagged[at]) for at in allowed[_unbeaten(flagged[allowed])]]
        kept = [kept[at] for at in _unbeaten(np.reshape([entry[2] for entry in kept], (-1, 2)))]
    decisions = []
    for family, index, (found, false_alarms) in kept:
        scored = ScoredRules(((family.condition_at(index),),), (family.points,))
        decisions.append(Decision(scored, max(family.points, 0), found, false_alarms))
    return decisions


def _unbeaten(flagged: np.ndarray) -> np.ndarray:
    """The positions on the Pareto front of events and false alarms, from the fewest of both."""
    order = np.lexsort((-flagged[:, 0], flagged[:, 1]))
    found = flagged[order, 0]
    most_before = np.maximum.accumulate(np.append(0, found))[:-1]
    return order[found > most_before]


def _families(
    column: Column, values: np.ndarray, tallies: np.ndarray, direction: int
) -> Iterator[_Family]:
    is_known = ~np.isnan(values)
    distinct, places = np.unique(values[is_known], return_inverse=True)
    by_value = np.zeros((len(distinct), 2))
    np.add.at(by_value, places, tallies[is_known])
    missing = tallies[~is_known].sum(axis=0)
    for points in (1, -1):
        if column.is_categorical:
            yield from _sets(column, distinct, by_value, points)
        else:
            yield from _cuts(column, distinct, by_value, points, direction)
        yield _Family(missing[None], lambda _: Condition(column.name, "is missing"), points)


def _cuts(
    column: Column, distinct: np.ndarray, by_value: np.ndarray, points: int, direction: int
) -> Iterator[_Family]:
    """With -1 point, the rows that are flagged include those with a missing value."""
    below = np.cumsum(by_value, axis=0)[:-1]
    for above in (True, False):
        high_is_risky = above == (points > 0)
        if direction and high_is_risky != (direction > 0):
            continue

        def condition_at(index: int, above: bool = above) -> Condition:
            threshold = round_threshold(distinct[index], distinct[index + 1])
            return cut_condition(column, threshold, above=above)

        yield _Family(by_value.sum(axis=0) - below if above else below, condition_at, points)


def _sets(
    column: Column, distinct: np.ndarray, by_value: np.ndarray, points: int
) -> Iterator[_Family]:
    common = np.sort(np.argsort(-by_value.sum(axis=1), kind="stable")[:_MAX_CATEGORIES])
    for size in range(1, min(MAX_SET_SIZE, len(common)) + 1):
        sets = np.array(list(combinations(common.tolist(), size)))

        def condition_at(index: int, sets: np.ndarray = sets) -> Condition:
            codes = distinct[sets[index]].astype(int)
            return Condition(column.name, "in", tuple(column.categories[code] for code in codes))

        yield _Family(by_value[sets].sum(axis=1), condition_at, points)
