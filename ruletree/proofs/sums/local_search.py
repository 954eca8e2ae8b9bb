"""Local search for an answer, by coordinate descent with random jumps. It proves nothing.

Where a cut moves the score only a little, an answer must lie within that little of the cut-off.
Branch and bound is slow to hit so narrow a band, whereas these moves can stay close to it.
"""

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree.proofs.search import Budget
from ruletree.proofs.sums.branching import WORK_PER_STEP, IsAnswer, Neighbourhood
from ruletree.proofs.sums.leaves import Leaves, Problem, passes

_MOVES_AT_ONCE = 50
_SHARE_OF_JUMPS = 0.1


def local_search(
    problem: Problem,
    neighbourhood: Neighbourhood,
    start: np.ndarray,
    is_answer: IsAnswer,
    budget: Budget,
) -> np.ndarray | None:
    """Move from `start` until an answer is found, or return None once the budget is used up."""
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
    """On each axis in turn, go to the part that falls least short. Stop where none falls short.

    In a band the first sum is the band's width, so no move lowers it, and a jump heeds only that.
    The `draws` break ties.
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
    """Add up each inequality at each part of an axis, with the point's parts on the other axes."""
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
