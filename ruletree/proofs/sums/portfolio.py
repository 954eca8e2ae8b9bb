"""Several search methods, tried in turn to find a row that solves any one of many subproblems.

Branch and bound comes first, and can prove that there is none. But where a split barely moves the
score, an answer must lie very close to the cut-off, and it is slow to hit so narrow a band. So a
local search follows, which proves nothing but can stay close to the band. The hardest subproblems
go to the CP-SAT solver, if that is installed.
"""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import PartBox, Space, flags_of
from ruletree.proofs.sums.branching import WORK_PER_STEP, BranchAndBound, IsAnswer, Neighbourhood
from ruletree.proofs.sums.leaves import Leaves, Problem, passes
from ruletree.proofs.sums.solver import has_solver, solve

_MOVES_AT_ONCE = 50
_SHARE_OF_JUMPS = 0.1
_FIRST_PASSES = 40  # Over all leaves: enough to go down to a point, and to try a few beside it.
_GROWTH = 8
_ROUNDS_BEFORE_SOLVER = 4
STEPS_BEFORE_SOLVER = 40_000
"""A number of steps of a `Budget` within which no subproblem is handed to the solver."""


class Subproblem(NamedTuple):
    """A box of rows to search, and functions that build its inequalities when they are needed."""

    box: PartBox
    problem: Callable[[], Problem]
    relaxation: Callable[[], Problem | None] | None = None
    """Builds a weaker problem that is quicker to rule out, or None if it is plainly infeasible."""


def find_answer(
    subproblems: Iterable[Subproblem], space: Space, is_answer: IsAnswer, budget: Budget
) -> np.ndarray | None:
    """Find a row, as bin indexes, that solves any subproblem. None proves that there is none.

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
    """Try the relaxation, then branch and bound and local search, or in late rounds CP-SAT."""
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
        point = _local_search(problem, neighbourhood, start, is_answer, share(problem))
        if point is None:
            raise
        return point


def _neighbourhood(space: Space, box: PartBox, round_number: int) -> Neighbourhood:
    """Return a start in the box (middle bins in round 0, then random), and each bin's distance."""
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


def _local_search(
    problem: Problem,
    neighbourhood: Neighbourhood,
    start: np.ndarray,
    is_answer: IsAnswer,
    budget: Budget,
) -> np.ndarray | None:
    """Change one column at a time, with random jumps, until an answer or the budget's end."""
    leaves = problem.leaves
    is_allowed = np.isfinite(neighbourhood.distances)
    free_axes = np.flatnonzero(np.add.reduceat(is_allowed, leaves.tests.part_starts[:-1]) > 1)
    if not len(free_axes) or not problem.inequalities:
        return None
    gains, leasts = problem.arrays()
    random = np.random.RandomState(start)
    point = start.copy()
    while not budget.is_used_up:
        axes = random.choice(free_axes, _MOVES_AT_ONCE)
        is_jump = random.random_sample(_MOVES_AT_ONCE) < _SHARE_OF_JUMPS
        draws = random.random_sample(len(is_allowed))
        is_met = _move(
            leaves, gains, leasts, problem.is_band, is_allowed, axes, is_jump, draws, point
        )
        budget.note(2 * _MOVES_AT_ONCE * leaves.n_leaves / WORK_PER_STEP + 1)
        if is_met and is_answer(point):
            return point
    return None


@compiled
def _move(
    leaves: Leaves,
    gains: np.ndarray,
    leasts: np.ndarray,
    is_band: bool,
    is_allowed: np.ndarray,
    axes: np.ndarray,
    is_jump: np.ndarray,
    draws: np.ndarray,
    point: np.ndarray,
) -> bool:
    """Move `point` in place, a column at a time, to the bin that misses the inequalities least.

    Return True once all are met. With `is_band`, no move lowers the first sum, which is the band's
    width, and a jump heeds only that sum. The random `draws` break ties.
    """
    part_starts = leaves.tests.part_starts
    totals = np.empty((len(is_allowed), len(leasts)))
    is_passed = np.empty(len(leaves.tests.axes), np.bool_)
    for move, axis in enumerate(axes):
        offset = part_starts[axis]
        by_part = totals[: part_starts[axis + 1] - offset]
        _add_along(leaves, gains, point, axis, is_passed, by_part)
        enough = max(by_part[point[axis], 0], leasts[0]) if is_band else -np.inf
        best = (np.inf, np.inf, np.inf)
        for part in range(len(by_part)):
            if not is_allowed[offset + part]:
                continue
            shortfall = 0.0
            for inequality, least in enumerate(leasts):
                shortfall += max(0.0, least - by_part[part, inequality])
            if shortfall == 0:
                point[axis] = part
                return True
            rank = (
                -min(by_part[part, 0], enough),
                0.0 if is_jump[move] else shortfall,
                draws[offset + part],
            )
            if rank < best:
                best = rank
                point[axis] = part
    return False


@inner
def _add_along(
    leaves: Leaves,
    gains: np.ndarray,
    point: np.ndarray,
    axis: int,
    is_passed: np.ndarray,
    by_part: np.ndarray,
) -> None:
    """Fill `by_part` with each inequality's sum as one column of `point` takes each of its bins."""
    tests = leaves.tests
    for test, own_axis in enumerate(tests.axes):
        is_passed[test] = own_axis == axis or passes(tests, test, point[own_axis])
    by_part[:] = 0
    for leaf in range(len(gains)):
        own_tests = leaves.entries[leaves.starts[leaf] : leaves.starts[leaf + 1]]
        is_in_reach = True
        for test in own_tests:
            is_in_reach &= is_passed[test]
        for part in range(len(by_part) if is_in_reach else 0):
            is_reached = True
            for test in own_tests:
                if tests.axes[test] == axis and not passes(tests, test, part):
                    is_reached = False
            for inequality in range(gains.shape[1] if is_reached else 0):
                by_part[part, inequality] += gains[leaf, inequality]
