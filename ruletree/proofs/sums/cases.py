"""Settling many problems at once, any one of whose answers will do."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np

from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import PartBox, Space, flags_of
from ruletree.proofs.sums.search import WORK_PER_STEP, IsAnswer, Problem, Search, Surroundings
from ruletree.proofs.sums.solver import has_solver, solve
from ruletree.proofs.sums.wandering import wander

_FIRST_PASSES = 40  # Over all leaves: enough to go down to a point, and to try a few beside it.
_GROWTH = 8
_ROUNDS_BEFORE_SOLVER = 4
STEPS_BEFORE_SOLVER = 40_000
"""Within so many steps of a `Budget`, no case gets through those rounds."""


class Case(NamedTuple):
    """Its problems are made only when they are needed."""

    box: PartBox
    problem: Callable[[], Problem]
    relaxation: Callable[[], Problem | None] | None = None
    """One that asks less, and so may be quicker to refute. It gives None if it plainly fails."""


def find_answer(
    cases: Sequence[Case], space: Space, is_answer: IsAnswer, budget: Budget
) -> np.ndarray | None:
    """A point that answers one of the cases. None proves that there is none.

    Each round gives every open case more work, so that a hard one cannot hide an easy answer.
    """
    open_cases = [case for case in cases if all(case.box)]
    for round_number in count():
        waiting, open_cases = open_cases, []
        for case in waiting:
            try:
                point = _answer_to(case, space, is_answer, budget, round_number)
            except OutOfBudgetError:
                if budget.is_used_up:
                    raise
                open_cases.append(case)
                continue
            if point is not None:
                return point
        if not open_cases:
            break
    return None


def _answer_to(
    case: Case, space: Space, is_answer: IsAnswer, budget: Budget, round_number: int
) -> np.ndarray | None:
    budget.spend()
    relaxed = case.problem() if case.relaxation is None else case.relaxation()
    if relaxed is None:
        return None
    surroundings = _surroundings(space, case.box, round_number)

    def share(problem: Problem) -> Budget:
        work = _FIRST_PASSES * (problem.leaves.n_leaves + 2000) * _GROWTH**round_number
        return budget.with_steps(work / WORK_PER_STEP)

    problem, start = relaxed, surroundings.start
    if case.relaxation is not None:
        with suppress(OutOfBudgetError):
            found = Search(relaxed, surroundings).nearer_point(lambda _: True, share(relaxed))
            if found is None:
                return None
            start = found
        problem = case.problem()
    if round_number >= _ROUNDS_BEFORE_SOLVER and round_number % 2 == 0 and has_solver():
        return solve(problem, surroundings, is_answer, share(problem))
    try:
        return Search(problem, surroundings).nearer_point(is_answer, share(problem))
    except OutOfBudgetError:
        point = wander(problem, surroundings, start, is_answer, share(problem))
        if point is None:
            raise
        return point


def _surroundings(space: Space, box: PartBox, round_number: int) -> Surroundings:
    """Thresholds crowd where rows do, so the middle part is a typical one. Later rounds vary it."""
    random = np.random.default_rng(round_number)
    start, distances = [], []
    for axis, parts in zip(space.axes, box, strict=True):
        is_allowed = flags_of(parts, len(axis.values))
        allowed = np.flatnonzero(is_allowed)
        known = allowed[allowed < axis.n_known]
        options = known if len(known) else allowed
        start.append(random.choice(options) if round_number else options[len(options) // 2])
        own = np.abs(np.arange(len(is_allowed)) - start[-1]) / len(is_allowed)
        own[axis.n_known :] += own[axis.n_known :] > 0
        distances.append(np.where(is_allowed, own, np.inf))
    return Surroundings(np.array(start, np.int64), np.concatenate([np.empty(0), *distances]))
