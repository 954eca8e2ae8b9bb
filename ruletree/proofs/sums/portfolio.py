"""A portfolio of searches for many subproblems, an answer to any one of which will do."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import PartBox, Space, flags_of
from ruletree.proofs.sums.branching import WORK_PER_STEP, BranchAndBound, IsAnswer, Neighbourhood
from ruletree.proofs.sums.leaves import Problem
from ruletree.proofs.sums.local_search import local_search
from ruletree.proofs.sums.solver import has_solver, solve

_FIRST_PASSES = 40  # Over all leaves: enough to go down to a point, and to try a few beside it.
_GROWTH = 8
_ROUNDS_BEFORE_SOLVER = 4
STEPS_BEFORE_SOLVER = 40_000
"""A number of steps of a `Budget` within which no subproblem is handed to the solver."""


class Subproblem(NamedTuple):
    """A box to search, and functions that make its problems only when they are needed."""

    box: PartBox
    problem: Callable[[], Problem]
    relaxation: Callable[[], Problem | None] | None = None
    """A problem that asks less, and so may be quicker to refute, or None if it plainly fails."""


def find_answer(
    subproblems: Iterable[Subproblem], space: Space, is_answer: IsAnswer, budget: Budget
) -> np.ndarray | None:
    """Find a point that answers one of the subproblems. None proves that there is none.

    Each round gives every open subproblem more work, so that a hard one cannot hide an easy answer.
    """
    waiting = deque((subproblem, 0) for subproblem in subproblems if all(subproblem.box))
    while waiting:
        subproblem, round_number = waiting.popleft()
        try:
            if (point := _answer(subproblem, space, is_answer, budget, round_number)) is not None:
                return point
        except OutOfBudgetError:
            if budget.is_used_up:
                raise
            waiting.append((subproblem, round_number + 1))
    return None


def _answer(
    subproblem: Subproblem, space: Space, is_answer: IsAnswer, budget: Budget, round_number: int
) -> np.ndarray | None:
    """Try in turn the relaxation, branch and bound, and local search, or late on the solver."""
    budget.spend()
    relaxed = subproblem.problem() if subproblem.relaxation is None else subproblem.relaxation()
    if relaxed is None:
        return None
    neighbourhood = _neighbourhood(space, subproblem.box, round_number)

    def share(problem: Problem) -> Budget:
        work = _FIRST_PASSES * (problem.leaves.n_leaves + 2000) * _GROWTH**round_number
        return budget.with_steps(work / WORK_PER_STEP)

    problem, start = relaxed, neighbourhood.start
    if subproblem.relaxation is not None:
        with suppress(OutOfBudgetError):
            found = BranchAndBound(relaxed, neighbourhood).nearer_point(
                lambda _: True, share(relaxed)
            )
            if found is None:
                return None
            start = found
        problem = subproblem.problem()
    if round_number >= _ROUNDS_BEFORE_SOLVER and round_number % 2 == 0 and has_solver():
        return solve(problem, neighbourhood, is_answer, share(problem))
    try:
        return BranchAndBound(problem, neighbourhood).nearer_point(is_answer, share(problem))
    except OutOfBudgetError:
        point = local_search(problem, neighbourhood, start, is_answer, share(problem))
        if point is None:
            raise
        return point


def _neighbourhood(space: Space, box: PartBox, round_number: int) -> Neighbourhood:
    """Start in each axis's middle part, as thresholds crowd where rows do, or later at random."""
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
    return Neighbourhood(np.array(start, np.int64), np.concatenate([np.empty(0), *distances]))
