"""A complete search for a point at which a sum's leaves meet some inequalities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from ruletree.proofs.search import Budget
from ruletree.proofs.sums import branching
from ruletree.proofs.sums.forms import Inequality
from ruletree.proofs.sums.leaves import Leaves

WORK_PER_STEP = 2000
"""How many leaves are looked at for one step of a `Budget`."""
_WORK_AT_ONCE = 1_000_000  # Then the clock and Ctrl-C get their turn.

IsAnswer = Callable[[np.ndarray], bool]
"""The real model's word on a point. Inequalities allow for rounding, so they let through more."""


@dataclass(frozen=True, eq=False)
class Problem:
    """The first inequality is the one that is likeliest to fail."""

    leaves: Leaves
    inequalities: Sequence[Inequality]
    is_band: bool = False
    """Whether the first is how far apart two paired sums are, which the others put on either side
    of a cut-off."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Where a search starts, and where it may go."""

    start: np.ndarray
    """A part on each axis."""
    distances: np.ndarray
    """Of the parts of all axes: 0 at the start, and inf for one that is not allowed. Along an
    axis's known parts, the others fall and then rise."""


class Search:
    """It keeps its place, so it can be asked for ever nearer points.

    Attributes:
        distance: Of the last point that was found.
    """

    def __init__(
        self,
        problem: Problem,
        surroundings: Surroundings,
        *,
        max_changes: int | None = None,
        ruled_out: Sequence[np.ndarray] = (),
    ) -> None:
        """`ruled_out` has flags for sets of axes that must not all change."""
        leaves = problem.leaves
        n_axes = len(surroundings.start)
        inequalities = problem.inequalities or [Inequality(np.zeros(leaves.n_leaves), 0.0)]
        by_axis = np.argsort(leaves.tests.axes, kind="stable")
        self._task = branching.Task(
            leaves,
            np.column_stack([inequality.gains for inequality in inequalities]).astype(np.float64),
            np.array([inequality.least for inequality in inequalities], np.float64),
            surroundings.start.astype(np.int64),
            surroundings.distances,
            np.array(ruled_out, bool).reshape(len(ruled_out), n_axes),
            by_axis,
            np.searchsorted(leaves.tests.axes[by_axis], np.arange(n_axes + 1)),
        )
        self._state = _first_state(self._task, is_limited=max_changes is not None)
        self._max_changes = n_axes if max_changes is None else max_changes
        self.distance = inf

    def nearer_point(self, is_answer: IsAnswer, budget: Budget) -> np.ndarray | None:
        """An answer that is nearer than the last. None proves that there is none."""
        progress = self._state.progress[0]
        skips_point = False
        while True:
            before = int(progress["work"])
            max_work = before + int(min(_WORK_AT_ONCE, WORK_PER_STEP * budget.steps_left + 1))
            limits = self._max_changes, self.distance, max_work
            outcome = branching.advance(self._task, self._state, *limits, skips_point)
            skips_point = outcome == branching.FOUND
            if outcome == branching.EXHAUSTED:
                budget.note((progress["work"] - before) / WORK_PER_STEP)
                return None
            if skips_point and is_answer(self._state.point):
                budget.note((progress["work"] - before) / WORK_PER_STEP + 1)
                self.distance = float(progress["distance"])
                return self._state.point.copy()
            budget.spend((progress["work"] - before) / WORK_PER_STEP + 1)


def _first_state(task: branching.Task, *, is_limited: bool) -> branching.State:
    leaves = task.leaves
    n_axes = len(task.start)
    n_inequalities = len(task.leasts)
    max_depth = len(task.distances) + 2  # Each split closes a part.
    frames = np.zeros(max_depth, branching.FRAME)
    frames["n_alive"][0] = leaves.n_leaves
    is_allowed = np.isfinite(task.distances)
    return branching.State(
        progress=np.zeros(1, branching.PROGRESS),
        frames=frames,
        settled=np.zeros((max_depth, n_inequalities)),
        closed_by=np.where(is_allowed, branching.OPEN, branching.NEVER_OPEN),
        point=task.start.copy(),
        tests=np.zeros(len(leaves.tests.axes), branching.TEST_STATE),
        alive=np.arange(leaves.n_leaves, dtype=np.uint32),
        n_new_changes=np.zeros(leaves.n_leaves, np.int32),
        n_failed=np.zeros(leaves.n_leaves, np.int32),
        n_in_tree=np.zeros(leaves.n_trees, np.int64),
        own_leaf=np.zeros(leaves.n_trees, np.int64),
        best=np.zeros((leaves.n_trees, n_inequalities)),
        totals=np.zeros((2, n_inequalities)),
        shares=np.zeros((leaves.n_trees if is_limited else 0, n_axes)),
        promises=np.zeros(n_axes),
        nearest=np.zeros((3, np.diff(leaves.tests.part_starts).max(initial=0))),
    )
