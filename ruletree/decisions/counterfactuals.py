"""Counterfactuals: the smallest changes to a row that reverse its adverse decision.

Changes are ranked by how many variables (columns or one-hot groups) they alter, then by distance.
Each alternative leaves out some variable of each earlier change. The search is exact for rule
lists, trees and sums, and a beam search for other models.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial, reduce
from heapq import heappop, heappush
from itertools import count
from typing import Literal

import numpy as np

from ruletree.decisions.audited_model import AuditedForm, AuditedModel, AuditedSum, blocks
from ruletree.decisions.change_limits import ChangeLimits, Variable
from ruletree.decisions.linear_changes import Change, LinearSearch
from ruletree.model.sums.linear import LinearModel
from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import Masks, bits_of, flags_of, members
from ruletree.proofs.sums.branching import BranchAndBound, Neighbourhood, without_needless_changes
from ruletree.proofs.sums.leaves import Problem

MAX_CHANGES = 3
_STEPS_FOR_THE_FIRST = 500_000
_STEPS_FOR_AN_ALTERNATIVE = 3000
_STATES_FOR_THE_FIRST = 50_000
_STATES_FOR_ALTERNATIVES = 2000
_BEAM_WIDTH = 8
_MAX_VARIABLES = 8
_NUMBERS_TRIED = 12
_CATEGORIES_TRIED = 200
_VALUES_REFINED = 64
_TRIALS_IF_RANDOM = 50
"""A change must work every time for a model whose answers are partly random."""

Picks = dict[int, int]
"""A change to a row, as {index of a `Variable`: index of its chosen option}."""


@dataclass(frozen=True)
class Counterfactuals:
    """Up to three changes that reverse a decision, smallest first, and how they were found."""

    changes: list[Change]
    status: Literal["exact", "searched", "none exists", "none found", "not needed"]


def find_counterfactuals(
    model: AuditedModel, limits: ChangeLimits, row: np.ndarray, *, is_repeatable: bool
) -> Counterfactuals:
    """Find changes that reverse a row's adverse decision, each scored by the real model."""
    candidates, is_proved = _exact_changes(model, limits, row)
    if is_proved and not candidates:
        return Counterfactuals([], "none exists")
    changes = _confirmed(model, row, candidates, is_repeatable)
    if is_proved and changes[:1] == candidates[:1]:
        return Counterfactuals(changes, "exact")
    if not is_proved or not changes:
        changes += _confirmed(model, row, _BeamSearch(model, limits, row).run(), is_repeatable)
    if candidates:  # The best that each of the two searches found.
        distinct = [change for at, change in enumerate(changes) if change not in changes[:at]]
        changes = sorted(distinct, key=len)[:MAX_CHANGES]
    return Counterfactuals(changes, "searched" if changes else "none found")


def _exact_changes(
    model: AuditedModel, limits: ChangeLimits, row: np.ndarray
) -> tuple[list[Change], bool]:
    """Search exactly, if the model allows. Return the changes, and whether they are proved.

    Proved means that the first is the smallest, or for an empty list that no change exists.
    """
    as_sum, as_list = model.as_sum, model.as_list
    # A cut-off among more than two classes is no inequality on the leaves.
    if as_sum and (model.policy.cut_off is None or len(as_sum.model.target.classes) == 2):
        if isinstance(as_sum.model, LinearModel):
            return LinearSearch(as_sum, model, limits, row).run(MAX_CHANGES)
        options = _Options(as_sum, model, limits, row)
        found, is_proved = _SumSearch(as_sum, options).run()
    elif as_list and not (as_list.model.blends and np.isnan(row[model.inputs]).any()):
        options = _Options(as_list, model, limits, row)
        found, is_proved = _search_rules(as_list.rule_masks, model.is_adverse_rule, options)
    else:
        return [], False
    return [_as_change(picks, options.variables) for picks in found], is_proved


def _confirmed(
    model: AuditedModel, row: np.ndarray, candidates: list[Change], is_repeatable: bool
) -> list[Change]:
    """Keep the changes that the real model decides favourably, each time that it is asked."""
    changes = [change for change in candidates if change]
    for _ in range(1 if is_repeatable else _TRIALS_IF_RANDOM):
        if changes:
            is_adverse = _ask_about(model.is_adverse, row, changes)
            changes = [changes[index] for index in np.flatnonzero(~is_adverse)]
    return changes


def _ask_about(
    ask: Callable[[np.ndarray], np.ndarray], row: np.ndarray, changes: list[Change]
) -> np.ndarray:
    """Call `ask` on a copy of the row for each change, in blocks so that memory stays bounded."""
    answers = []
    for block in blocks(len(changes), len(row)):
        rows = np.tile(row, (len(changes[block]), 1))
        for index, change in enumerate(changes[block]):
            rows[index, list(change)] = list(change.values())
        answers.append(ask(rows))
    return np.concatenate(answers)


def _as_change(picks: Picks, variables: Sequence[Variable]) -> Change:
    change = {}
    for index, option in picks.items():
        variable = variables[index]
        own = variable.options[0].tolist()
        new = variable.options[option].tolist()
        for position, before, after in zip(variable.positions, own, new, strict=True):
            if after != before:
                change[position] = after
    return dict(sorted(change.items()))


class _Options:
    """The values that each variable of a row may take, and the model's bin for each value."""

    def __init__(
        self, form: AuditedForm, model: AuditedModel, limits: ChangeLimits, row: np.ndarray
    ) -> None:
        axis_of = {position: at for at, position in enumerate(form.positions_in(model.schema))}

        def numbers(position: int) -> np.ndarray:
            axis, is_sum = form.space.axes[axis_of[position]], form is model.as_sum
            return limits.columns[position].numbers_in_parts(axis, skips_long_thresholds=is_sum)

        self.variables = limits.variables(row, sorted(axis_of), numbers)
        self.parts: list[dict[int, np.ndarray]] = [
            {
                axis_of[at]: form.parts_on(axis_of[at], values, model.schema.columns[at])
                for at, values in zip(variable.positions, variable.options.T, strict=True)
                if at in axis_of
            }
            for variable in self.variables
        ]
        """For each variable, by column (axis), the bin index of each of its options."""

    def passing(self, rules: Sequence[Masks]) -> list[dict[int, int]]:
        """Return for each rule, by variable, a bit for each option that passes it."""
        variable_of = {axis: at for at, parts in enumerate(self.parts) for axis in parts}

        @cache  # A tree's rules repeat their tests.
        def options_in(axis: int, mask: int) -> int:
            parts = self.parts[variable_of[axis]][axis]
            return bits_of(flags_of(mask, int(parts.max()) + 1)[parts])

        result: list[dict[int, int]] = [{} for _ in rules]
        for masks, own in zip(rules, result, strict=True):
            for axis, mask in masks.items():
                at = variable_of[axis]
                own[at] = own.get(at, -1) & options_in(axis, mask)  # -1 has every bit.
        return result


def _search_rules(
    rule_masks: Sequence[Masks], is_adverse: np.ndarray, options: _Options
) -> tuple[list[Picks], bool]:
    """Find by best-first search the nearest rows whose first matching rule is a favourable one.

    A state aims at one favourable rule and holds, as bits, the options still open to each variable.
    Its best row takes the nearest open option everywhere. If an earlier adverse rule "a AND b"
    matches that row, the state splits into "not a" and "a, not b". Costs only rise, so the first
    row that survives is the smallest.
    """
    rules = options.passing(rule_masks)
    adverse = np.flatnonzero(is_adverse[:-1]).tolist()
    waiting: list[tuple[tuple[int, float], int, int, Picks, dict[int, int]]] = []
    arrivals = count()

    def add_state(goal: int, masks: dict[int, int]) -> None:
        if all(masks.values()):
            picks = {at: next(members(mask)) for at, mask in masks.items() if not mask & 1}
            heappush(waiting, (_size(picks, options.variables), next(arrivals), goal, picks, masks))

    for goal in np.flatnonzero(~is_adverse).tolist():
        add_state(goal, rules[goal])
    found: list[Picks] = []
    n_left = _STATES_FOR_THE_FIRST
    while waiting and n_left and len(found) < MAX_CHANGES:
        n_left -= 1
        *_, goal, picks, masks = heappop(waiting)
        if any(earlier.keys() <= picks.keys() for earlier in found):
            continue
        for rule in (rules[index] for index in adverse if index < goal):
            if all(mask >> picks.get(at, 0) & 1 for at, mask in rule.items()):
                for at, passing in rule.items():
                    still_open = masks.get(at, (1 << len(options.variables[at].options)) - 1)
                    add_state(goal, masks | {at: still_open & ~passing})
                    masks = masks | {at: still_open & passing}  # So branches share no rows.
                break
        else:
            found.append(picks)
            n_left = min(n_left, _STATES_FOR_ALTERNATIVES)
    return found, bool(found) or not waiting


class _SumSearch:
    """Branch and bound for a sum's counterfactuals, allowing one changed variable, then two, etc.

    A group of one-hot columns is searched as one extra column, after the model's own.
    """

    def __init__(self, own: AuditedSum, options: _Options) -> None:
        self._sum, self._parts = own, options.parts
        self._ruled_out: list[np.ndarray] = []
        self._fewest = 1  # No answer that is still allowed changes fewer axes.
        leaves = own.lowered.leaves
        start = [0] * len(own.space.axes)
        self._axes: list[tuple[int, np.ndarray]] = []  # Each variable's axis and options' bins.
        for variable, by_axis in zip(options.variables, options.parts, strict=True):
            for axis, parts in by_axis.items():
                start[axis] = parts[0]
            if len(variable.positions) == 1:
                self._axes += by_axis.items()
                continue
            self._axes.append((len(start), np.arange(len(variable.options))))
            start.append(0)
            leaves = leaves.with_joint_axis([*by_axis], np.column_stack([*by_axis.values()]))
        self._problems = [Problem(leaves, way) for way in own.favourable_ways]
        self._start = np.array(start, np.int64)
        self._offsets = leaves.tests.part_starts
        self._distances = np.full(self._offsets[-1], np.inf)
        for variable, (axis, parts) in zip(options.variables, self._axes, strict=True):
            np.minimum.at(self._distances, self._offsets[axis] + parts, variable.distances)
        self._distances[self._offsets[:-1] + self._start] = 0

    def run(self) -> tuple[list[Picks], bool]:
        """Return the changes, and whether the first is proved the smallest or none to exist."""
        found: list[Picks] = []
        for steps in _STEPS_FOR_THE_FIRST, *[_STEPS_FOR_AN_ALTERNATIVE] * (MAX_CHANGES - 1):
            self._best: np.ndarray | None = None
            try:
                self._find_nearest(Budget(steps=steps))
            except OutOfBudgetError:
                unproved: list[Picks] = [] if self._best is None else [self._picks(self._best)]
                return found + unproved, bool(found)
            if self._best is None:
                break
            found.append(self._picks(self._best))
            self._rule_out(self._best)
        return found, True

    def _picks(self, point: np.ndarray) -> Picks:
        # Options come nearest first, so the first in a bin is the one that set its distance.
        return {
            index: int(np.argmax(parts == point[axis]))
            for index, (axis, parts) in enumerate(self._axes)
            if point[axis] != self._start[axis]
        }

    def _is_favourable(self, point: np.ndarray) -> bool:
        plain = self._start[: len(self._sum.space.axes)].copy()
        for index, option in self._picks(point).items():
            for axis, parts in self._parts[index].items():
                plain[axis] = parts[option]
        return not self._sum.is_adverse_at(plain)

    def _searches(self, limit: int | None) -> Iterator[BranchAndBound]:
        """Yield a search for each way to be decided favourably, in at most `limit` changes."""
        around = Neighbourhood(self._start, self._distances)
        for problem in self._problems:
            yield BranchAndBound(problem, around, max_changes=limit, ruled_out=self._ruled_out)

    def _find_nearest(self, budget: Budget) -> None:
        """Keep the nearest answer so far as `_best`, until the budget ends or none is nearer."""
        is_worth_a_look = True
        while self._fewest <= len(self._start):
            distance = np.inf
            for search in self._searches(self._fewest):
                search.distance = distance
                while (point := search.nearer_point(self._is_favourable, budget)) is not None:
                    self._best, distance = point, search.distance
            if distance < np.inf:
                return
            self._fewest += 1
            # Most rows need a change or two. For the rest, see whether any answer exists at all.
            if self._fewest > 2 and is_worth_a_look:
                is_worth_a_look = False
                share = budget.with_steps(budget.steps_left / 4)
                points = (
                    own.nearer_point(self._is_favourable, share) for own in self._searches(None)
                )
                with suppress(OutOfBudgetError):
                    if (point := next((one for one in points if one is not None), None)) is None:
                        return
                    self._best = without_needless_changes(point, self._start, self._is_favourable)

    def _rule_out(self, point: np.ndarray) -> None:
        """Forbid later answers to change all the columns that `point` changes."""
        is_changed = point != self._start
        if is_changed.sum() > 1:
            self._ruled_out.append(is_changed)
            return
        # Closing the axis says the same, and lets the search drop its leaves at once.
        axis = int(is_changed.argmax())
        self._distances[self._offsets[axis] : self._offsets[axis + 1]] = np.inf
        self._distances[self._offsets[axis] + self._start[axis]] = 0


def _size(picks: Picks, variables: Sequence[Variable]) -> tuple[int, float]:
    """Return what changes are ranked by: the number of variables, and then their distance."""
    return len(picks), sum(variables[at].distances[option] for at, option in picks.items())


class _BeamSearch:
    """A beam search for counterfactuals over observed values, which needs only predictions."""

    def __init__(self, model: AuditedModel, limits: ChangeLimits, row: np.ndarray) -> None:
        self._model = model
        self._row = row
        self._variables = limits.variables(
            row, model.inputs, lambda at: limits.columns[at].observed_numbers()
        )

    def run(self) -> list[Change]:
        """Return counterfactuals. Each round adds a changed variable to the best trials."""
        moves = self._moves()
        size = partial(_size, variables=self._variables)
        beam: list[Picks] = [{}]
        for _ in range(_MAX_VARIABLES):
            trials = [
                picks | {variable: option}
                for picks in beam
                for variable, option in moves
                if variable not in picks
            ]
            if not trials:
                break
            if found := self._successful(trials):
                best = _in_other_variables(sorted(found, key=size), 2 * MAX_CHANGES)
                shrunk = sorted((reduce(self._shrunk_in, own, own) for own in best), key=size)
                return self._changes(_in_other_variables(shrunk, MAX_CHANGES))
            scores = _ask_about(self._model.adverse_score, self._row, self._changes(trials))
            ranked = [trials[index] for index in np.argsort(scores, kind="stable")]
            beam = _in_other_variables(ranked, _BEAM_WIDTH)
        return []

    def _changes(self, trials: list[Picks]) -> list[Change]:
        return [_as_change(picks, self._variables) for picks in trials]

    def _successful(self, trials: list[Picks]) -> list[Picks]:
        is_adverse = _ask_about(self._model.is_adverse, self._row, self._changes(trials))
        return [trials[index] for index in np.flatnonzero(~is_adverse)]

    def _moves(self) -> list[tuple[int, int]]:
        """List the single steps that the search is made of: a variable, and one of its options."""
        moves = []
        for index, variable in enumerate(self._variables):
            if variable.is_categorical:
                tried = np.arange(1, len(variable.options))[:_CATEGORIES_TRIED]
            else:
                tried = _evenly_spaced(1 + np.argsort(variable.options[1:, 0]), _NUMBERS_TRIED)
            moves += [(index, option) for option in tried.tolist()]
        return moves

    def _shrunk_in(self, picks: Picks, variable: int) -> Picks:
        """Return `picks` with one variable's change undone or reduced, if it still succeeds."""
        nearer = np.arange(1, picks[variable])
        without = {other: option for other, option in picks.items() if other != variable}
        for _ in range(2):  # Coarsely, and then between the last two coarse values.
            tried = _evenly_spaced(nearer, _VALUES_REFINED)
            trials = [without, *(without | {variable: option} for option in tried.tolist())]
            if found := self._successful(trials):
                picks = found[0]
            if variable not in picks or len(tried) == len(nearer):
                break
            end = int(np.searchsorted(nearer, picks[variable]))
            two_steps = 2 * len(nearer) // _VALUES_REFINED + 2
            nearer = nearer[max(0, end - two_steps) : end]
        return picks


def _evenly_spaced(values: np.ndarray, most: int) -> np.ndarray:
    positions = np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)
    return values[np.unique(positions)]


def _in_other_variables(trials: list[Picks], most: int) -> list[Picks]:
    """Keep the first `most` changes, skipping any that alters all variables of a kept one."""
    kept: list[Picks] = []
    for picks in trials:
        if len(kept) < most and not any(earlier.keys() <= picks.keys() for earlier in kept):
            kept.append(picks)
    return kept
