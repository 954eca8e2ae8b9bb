"""The smallest changes that take a row to a favourable rule, by branch and bound.

A state aims at one favourable rule and holds, as bits, the values still open to each variable. Its
best row takes the nearest open value everywhere. If an earlier adverse rule matches that row, the
state splits into one for each way of failing that rule. Costs only rise, so the first row that
survives is the smallest.
"""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from ruletree.columns.schema import Schema
from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.variables import MAX_CHANGES, Change, Picks, Variable, as_change
from ruletree.model.core.region import Cut
from ruletree.model.core.rule import Rule

_MAX_STATES = 50_000
_MAX_STATES_FOR_ALTERNATIVES = 2000

Masks = dict[int, int]
"""By a variable's index, a bit for each of its options. A variable that is absent is free."""


class _State(NamedTuple):
    """States are taken in the order of these fields."""

    n_changed: int
    distance: float
    arrival: int
    goal: int
    """The index of the favourable rule."""
    masks: Masks


def exact_changes(
    model: AuditedModel, limits: ChangeLimits, row: np.ndarray
) -> list[Change] | None:
    """Up to three, smallest first. Empty if none exists, and None if the search ran too long."""
    assert model.rules is not None
    variables = rule_variables(model.rules, model.schema, limits, row)
    rule_masks = passing_options(model.rules.with_default, model.schema, variables)
    adverse_rules = np.flatnonzero(model.is_adverse_rule[:-1]).tolist()
    waiting: list[_State] = []
    arrivals = count()

    def add_state(goal: int, masks: Masks) -> None:
        if all(masks.values()):
            picks = _nearest_options(masks)
            distance = sum(variables[index].distances[pick] for index, pick in picks.items())
            heappush(waiting, _State(len(picks), distance, next(arrivals), goal, masks))

    for goal in np.flatnonzero(~model.is_adverse_rule).tolist():
        add_state(goal, rule_masks[goal])
    found: list[Picks] = []
    budget = _MAX_STATES
    while waiting and budget and len(found) < MAX_CHANGES:
        budget -= 1
        state = heappop(waiting)
        picks = _nearest_options(state.masks)
        if any(earlier.keys() <= picks.keys() for earlier in found):
            continue
        earlier = (rule_masks[index] for index in adverse_rules if index < state.goal)
        blocking = next((masks for masks in earlier if _matches(masks, picks)), None)
        if blocking is None:
            found.append(picks)
            budget = min(budget, _MAX_STATES_FOR_ALTERNATIVES)
            continue
        masks = state.masks
        for index, passing in blocking.items():
            still_open = masks.get(index, (1 << len(variables[index].options)) - 1)
            add_state(state.goal, masks | {index: still_open & ~passing})
            masks = masks | {index: still_open & passing}  # So the branches share no rows.
    if waiting and not found:
        return None
    return [as_change(picks, variables) for picks in found]


def _nearest_options(masks: Masks) -> Picks:
    """For each variable that cannot keep its own value, the lowest bit that is set."""
    return {index: (mask & -mask).bit_length() - 1 for index, mask in masks.items() if not mask & 1}


def _matches(rule_masks: Masks, picks: Picks) -> bool:
    return all(mask >> picks.get(index, 0) & 1 for index, mask in rule_masks.items())


def rule_variables(
    rules: Sequence[Rule], schema: Schema, limits: ChangeLimits, row: np.ndarray
) -> list[Variable]:
    """What can change in the columns that the rules test, with an option beside each cut."""
    cuts = defaultdict(set)
    for rule in rules:
        for condition in rule.conditions:
            if condition.is_bound:
                cuts[schema.positions[condition.column]].add(Cut.of(condition))

    def numbers(position: int) -> np.ndarray:
        thresholds = {cut.threshold for cut in cuts[position]}
        for lower, upper in pairwise(sorted(cuts[position])):
            if lower.is_above and not upper.is_above:  # Neither threshold lies between these two.
                thresholds.add(lower.threshold / 2 + upper.threshold / 2)
        return limits.numbers_around(position, thresholds, row[position])

    tested = {schema.positions[c.column] for rule in rules for c in rule.conditions}
    return limits.variables(row, sorted(tested), numbers)


def passing_options(
    rules: Sequence[Rule], schema: Schema, variables: list[Variable]
) -> list[Masks]:
    """For each rule, the options that pass its conditions."""
    variable_of = {}
    options_of = {}
    for index, variable in enumerate(variables):
        for position, values in zip(variable.positions, variable.options.T, strict=True):
            variable_of[schema.columns[position].name] = index
            options_of[schema.columns[position].name] = values
    passing = {}
    for condition in {condition for rule in rules for condition in rule.conditions}:
        passes = condition.passes(options_of[condition.column], schema[condition.column])
        bits = np.packbits(passes, bitorder="little")
        passing[condition] = int.from_bytes(bits.tobytes(), "little")
    rule_masks = []
    for rule in rules:
        masks: Masks = {}
        for condition in rule.conditions:
            index = variable_of[condition.column]
            masks[index] = masks.get(index, -1) & passing[condition]  # -1 has every bit.
        rule_masks.append(masks)
    return rule_masks
