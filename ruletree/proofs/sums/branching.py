"""A complete branch-and-bound search for a row whose leaves meet some inequalities.

An "axis" is a column, a "part" is one of its bins, and a "point" is a row as bin indexes.
A step of the search has a box of open bins, and in it the point that is nearest to the start. It
drops the leaves that no point of the box can reach, or none within the limits on changed axes and
on distance. If even the best leaf of each tree is not enough, the box holds no answer. If the
point's own leaves are enough, it is one. Otherwise the step takes a leaf that is better than the
point's, and a test of it that the point fails, and tries the box with that test passed and then
with it failed. So the two halves hold every point, and none is lost.

Say that one tree gives 3 if debt ≤ 5, another gives 2 if age > 40, and the sum must reach 4. From
debt = 9 and age = 30, the point has 0 and the bound is 5, so the box is split by "debt ≤ 5". In the
first half the point moves to debt = 5 and has 3, and one more split finds debt = 5, age = 41. In
the second half the bound is 2, so it is dropped without a look at age.

All state is in arrays, so the compiled part can stop after any step and go on later.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree.proofs.search import Budget
from ruletree.proofs.sums.leaves import NO_MASK, Leaves, Problem, passes

WORK_PER_STEP = 2000
"""The number of leaves that are looked at for one step of a `Budget`."""
_WORK_AT_ONCE = 1_000_000  # Then the clock and Ctrl-C get their turn.
FOUND, EXHAUSTED, PAUSED = range(3)
OPEN = 0
NEVER_OPEN = -1
_LEAVES_START = -1  # In place of a test: split by whether the column differs from the start.
_PRUNED, _MET, _SPLIT = range(3)
_WORK_OF_A_STEP = 100

FRAME = np.dtype(
    [
        ("n_alive", np.int64),  # The first so many of `State.alive` are this step's leaves.
        ("axis", np.int64),  # This and the rest say how the step splits its box.
        ("test", np.int64),
        ("is_second_half", np.int64),
    ]
)
PROGRESS = np.dtype([("depth", np.int64), ("work", np.int64), ("distance", np.float64)])
TEST_STATE = np.dtype(
    [
        ("extra_distance", np.float64),  # To pass it. Inf if no open bin does.
        ("is_failed", np.int32),  # By the point.
        ("is_new_change", np.int32),  # It is failed, on an axis that is still at its start.
    ]
)

IsAnswer = Callable[[np.ndarray], bool]
"""A check of a row by the real model, since inequalities with rounding slack let more through."""


class Neighbourhood(NamedTuple):
    """The row from which a search starts, as bin indexes, and the cost of moving to each bin."""

    start: np.ndarray
    distances: np.ndarray
    """The distance of every bin of every column: 0 at the start, and inf if it is not allowed.

    Along a column's intervals, the finite distances must fall and then rise.
    """


class Task(NamedTuple):
    """The arrays that one search reads and never changes."""

    leaves: Leaves
    gains: np.ndarray
    """The gain of each leaf in each inequality."""
    leasts: np.ndarray
    start: np.ndarray
    distances: np.ndarray
    ruled_out: np.ndarray
    """A row of flags for each set of columns that must not all change."""
    tests_by_axis: np.ndarray
    axis_starts: np.ndarray
    """The start of each column's tests in `tests_by_axis`."""


class State(NamedTuple):
    """The arrays that let a search pause and resume. `frames` is its stack, one for each depth."""

    progress: np.ndarray
    frames: np.ndarray
    settled: np.ndarray
    """The gains of the trees that have only one leaf left, by frame and inequality."""
    closed_by: np.ndarray
    """The state of each bin: OPEN, NEVER_OPEN, or 1 + the depth of the frame that excluded it."""
    point: np.ndarray
    tests: np.ndarray
    alive: np.ndarray
    # The rest is scratch space.
    n_new_changes: np.ndarray
    n_failed: np.ndarray
    n_in_tree: np.ndarray
    own_leaf: np.ndarray
    best: np.ndarray
    totals: np.ndarray
    shares: np.ndarray
    promises: np.ndarray
    nearest: np.ndarray


class BranchAndBound:
    """A resumable search for rows that meet a `Problem`, each nearer to the start than the last.

    Its `distance` is that of the last point that it found.
    """

    def __init__(
        self,
        problem: Problem,
        neighbourhood: Neighbourhood,
        *,
        max_changes: int | None = None,
        ruled_out: Sequence[np.ndarray] = (),
    ) -> None:
        """Prepare a search. Each item of `ruled_out` flags columns that must not all change."""
        leaves = problem.leaves
        n_axes = len(neighbourhood.start)
        by_axis = np.argsort(leaves.tests.axes, kind="stable")
        self._task = Task(
            leaves,
            *problem.arrays(),
            neighbourhood.start.astype(np.int64),
            neighbourhood.distances,
            np.array(ruled_out, bool).reshape(len(ruled_out), n_axes),
            by_axis,
            np.searchsorted(leaves.tests.axes[by_axis], np.arange(n_axes + 1)),
        )
        self._state = _first_state(self._task, is_limited=max_changes is not None)
        self._max_changes = n_axes if max_changes is None else max_changes
        self.distance = inf

    def nearer_point(self, is_answer: IsAnswer, budget: Budget) -> np.ndarray | None:
        """Find an answer that is nearer than the last one. None proves that there is none."""
        progress = self._state.progress[0]
        skips_point = False
        while True:
            before = int(progress["work"])
            max_work = before + int(min(_WORK_AT_ONCE, WORK_PER_STEP * budget.steps_left + 1))
            limits = self._max_changes, self.distance, max_work
            outcome = advance(self._task, self._state, *limits, skips_point)
            steps = (progress["work"] - before) / WORK_PER_STEP
            skips_point = outcome == FOUND
            if outcome == EXHAUSTED:
                budget.note(steps)
                return None
            if skips_point and is_answer(self._state.point):
                budget.note(steps + 1)
                self.distance = float(progress["distance"])
                return self._state.point.copy()
            budget.spend(steps + 1)


def _first_state(task: Task, *, is_limited: bool) -> State:
    leaves = task.leaves
    n_axes = len(task.start)
    n_inequalities = len(task.leasts)
    max_depth = len(task.distances) + 2  # Each split closes a part.
    frames = np.zeros(max_depth, FRAME)
    frames["n_alive"][0] = leaves.n_leaves
    is_allowed = np.isfinite(task.distances)
    return State(
        progress=np.zeros(1, PROGRESS),
        frames=frames,
        settled=np.zeros((max_depth, n_inequalities)),
        closed_by=np.where(is_allowed, OPEN, NEVER_OPEN),
        point=task.start.copy(),
        tests=np.zeros(len(leaves.tests.axes), TEST_STATE),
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


@compiled
def advance(
    task: Task,
    state: State,
    max_changes: int,
    max_distance: float,
    max_work: int,
    skips_point: bool,
) -> int:
    """Run the search, updating `state` in place, and return FOUND, EXHAUSTED or PAUSED.

    FOUND means that `state.point` meets the inequalities and is nearer than `max_distance`. Pass
    `skips_point` to resume if the real model rejected that point.
    """
    progress = state.progress[0]
    if progress["work"] == 0:
        for axis in range(len(task.start)):
            _refresh(task, state, axis)
    while progress["work"] < max_work:
        depth = progress["depth"]
        progress["work"] += _WORK_OF_A_STEP + state.frames[depth]["n_alive"]
        verdict = _examine(task, state, depth, max_changes, max_distance, skips_point)
        skips_point = False
        if verdict == _MET:
            return FOUND
        if verdict == _SPLIT:
            state.frames[depth]["is_second_half"] = 0
        else:  # Go back to the deepest split whose second half is still to be tried.
            depth -= 1
            while depth >= 0 and state.frames[depth]["is_second_half"]:
                _reopen(task, state, depth)
                _refresh(task, state, state.frames[depth]["axis"])
                depth -= 1
            if depth < 0:
                return EXHAUSTED
            _reopen(task, state, depth)
            state.frames[depth]["is_second_half"] = 1
        _close_other_half(task, state, depth)
        _refresh(task, state, state.frames[depth]["axis"])
        progress["depth"] = depth + 1
    return PAUSED


@inner
def _reopen(task: Task, state: State, depth: int) -> None:
    axis = state.frames[depth]["axis"]
    part_starts = task.leaves.tests.part_starts
    for place in range(part_starts[axis], part_starts[axis + 1]):
        if state.closed_by[place] == depth + 1:
            state.closed_by[place] = OPEN


@inner
def _close_other_half(task: Task, state: State, depth: int) -> None:
    """Exclude the bins of the split column that lie outside the branch that is tried next."""
    frame = state.frames[depth]
    tests = task.leaves.tests
    offset = tests.part_starts[frame["axis"]]
    for part in range(tests.part_starts[frame["axis"] + 1] - offset):
        if state.closed_by[offset + part] != OPEN:
            continue
        if frame["test"] == _LEAVES_START:
            is_in_first_half = part != task.start[frame["axis"]]
        else:
            is_in_first_half = passes(tests, frame["test"], part)
        if is_in_first_half == frame["is_second_half"]:
            state.closed_by[offset + part] = depth + 1


@inner
def _refresh(task: Task, state: State, axis: int) -> None:
    """Move the point to a column's nearest open bin, and update the state of the column's tests."""
    tests = task.leaves.tests
    offset = tests.part_starts[axis]
    n_parts = tests.part_starts[axis + 1] - offset
    n_known = tests.n_known[axis]
    own, below, above = state.nearest[0], state.nearest[1], state.nearest[2]
    point = task.start[axis]
    lowest = 0
    for part in range(n_parts):
        is_open = state.closed_by[offset + part] == OPEN
        own[part] = task.distances[offset + part] if is_open else np.inf
    for part in range(n_parts):
        if own[part] < own[point]:
            point = part
        if part < n_known and own[part] < own[lowest]:
            lowest = part
    state.point[axis] = point
    # Distances rise away from `lowest`, so a range's best open bin is the one closest to it.
    found = -1
    for part in range(n_known):
        found = part if own[part] < np.inf else found
        below[part] = found
    found = n_known
    for part in range(n_known - 1, -1, -1):
        found = part if own[part] < np.inf else found
        above[part] = found

    for test in task.tests_by_axis[task.axis_starts[axis] : task.axis_starts[axis + 1]]:
        least = np.inf
        first, last = tests.firsts[test], tests.lasts[test]
        if tests.mask_starts[test] != NO_MASK:
            for part in range(n_parts):
                if tests.masks[tests.mask_starts[test] + part]:
                    least = min(least, own[part])
        elif first <= last:
            part = int(below[last] if last < lowest else above[max(first, lowest)])
            if first <= part <= last:
                least = own[part]
        if tests.takes_missing[test]:
            least = min(least, own[n_known])
        is_failed = not passes(tests, test, point)
        state.tests[test]["extra_distance"] = least - own[point]
        state.tests[test]["is_failed"] = is_failed
        state.tests[test]["is_new_change"] = is_failed and point == task.start[axis]


@inner
def _examine(
    task: Task, state: State, depth: int, max_changes: int, max_distance: float, skips_point: bool
) -> int:
    """Return _PRUNED, _MET or _SPLIT for the current box. A split is written to its frame."""
    n_changed = 0
    n_open_axes = 0
    distance = 0.0
    for axis, part in enumerate(state.point):
        distance += task.distances[task.leaves.tests.part_starts[axis] + part]
        if part != task.start[axis]:
            n_changed += 1
        else:
            n_open_axes += 1
    if n_changed > max_changes or distance >= max_distance or _is_ruled_out(task, state):
        return _PRUNED
    state.progress[0]["distance"] = distance
    changes_left = max_changes - n_changed
    n_alive = _keep_reachable(task, state, depth, changes_left, max_distance - distance)
    n_alive = _add_up_trees(task, state, depth, n_alive)

    unmet = -1
    for inequality in range(len(task.leasts) - 1, -1, -1):
        at_point, at_best = state.totals[0, inequality], state.totals[1, inequality]
        if at_best < task.leasts[inequality]:
            return _PRUNED
        if at_point < task.leasts[inequality]:
            unmet = inequality
    if unmet < 0 and not skips_point:
        return _MET
    frame = state.frames[depth]
    if unmet >= 0 and 0 < changes_left < n_open_axes:
        at_best, axis = _bound_by_changes(task, state, n_alive, unmet, changes_left)
        if state.settled[depth + 1, unmet] + at_best < task.leasts[unmet]:
            return _PRUNED
        if axis >= 0:
            frame["axis"] = axis
            frame["test"] = _LEAVES_START
            return _SPLIT
    frame["test"] = _test_to_split_by(task, state, n_alive, max(unmet, 0))
    if frame["test"] < 0:
        return _PRUNED
    frame["axis"] = task.leaves.tests.axes[frame["test"]]
    return _SPLIT


@inner
def _is_ruled_out(task: Task, state: State) -> bool:
    for line in range(len(task.ruled_out)):
        have_all_changed = True
        for axis in range(len(task.start)):
            if task.ruled_out[line, axis] and state.point[axis] == task.start[axis]:
                have_all_changed = False
        if have_all_changed:
            return True
    return False


@inner
def _keep_reachable(
    task: Task, state: State, depth: int, changes_left: int, distance_left: float
) -> int:
    """Move the leaves that are still in reach to the front of `alive`, and return their number.

    Each tree's best gains, and the point's own leaf in it, are noted on the way.
    """
    leaves, alive = task.leaves, state.alive
    n_inequalities = len(task.leasts)
    n_alive = state.frames[depth]["n_alive"]
    place = 0
    while place < n_alive:
        leaf = alive[place]
        extra_distance = 0.0
        n_failed = 0
        n_new_changes = 0
        for entry in range(leaves.starts[leaf], leaves.starts[leaf + 1]):
            test = state.tests[np.uint32(leaves.entries[np.uint64(entry)])]
            extra_distance += test["extra_distance"]
            n_failed += test["is_failed"]
            n_new_changes += test["is_new_change"]
        if extra_distance >= distance_left or n_new_changes > changes_left:
            n_alive -= 1
            alive[place], alive[n_alive] = alive[n_alive], leaf
            continue
        place += 1
        state.n_failed[leaf] = n_failed
        state.n_new_changes[leaf] = n_new_changes
        tree = leaves.trees[leaf]
        if n_failed == 0:
            state.own_leaf[tree] = leaf
        for inequality in range(n_inequalities):
            gain = task.gains[leaf, inequality]
            if state.n_in_tree[tree] == 0 or gain > state.best[tree, inequality]:
                state.best[tree, inequality] = gain
        state.n_in_tree[tree] += 1
    return n_alive


@inner
def _add_up_trees(task: Task, state: State, depth: int, n_alive: int) -> int:
    """Put each inequality's sum at the point, and at each tree's best leaf, into `totals`.

    A tree with one leaf left is settled: its gain is kept with the next frame, and no deeper step
    looks at it. That frame gets the other leaves, whose number is returned.
    """
    leaves, alive = task.leaves, state.alive
    n_inequalities = len(task.leasts)
    for inequality in range(n_inequalities):
        settled = state.settled[depth, inequality]
        state.settled[depth + 1, inequality] = settled
        state.totals[0, inequality] = state.totals[1, inequality] = settled
    place = 0
    while place < n_alive:
        leaf = alive[place]
        tree = leaves.trees[leaf]
        place += 1
        if state.n_failed[leaf] > 0:
            continue
        is_settled = state.n_in_tree[tree] == 1
        state.n_in_tree[tree] = 0
        for inequality in range(n_inequalities):
            state.totals[0, inequality] += task.gains[leaf, inequality]
            state.totals[1, inequality] += state.best[tree, inequality]
            if is_settled:
                state.settled[depth + 1, inequality] += task.gains[leaf, inequality]
        if is_settled:
            place -= 1
            n_alive -= 1
            alive[place], alive[n_alive] = alive[n_alive], leaf
    state.frames[depth + 1]["n_alive"] = n_alive
    return n_alive


@inner
def _bound_by_changes(
    task: Task, state: State, n_alive: int, inequality: int, changes_left: int
) -> tuple[float, int]:
    """Bound the unsettled trees' sum if only `changes_left` more columns may change.

    Return also the most promising column, or -1. What a leaf gives beyond its tree's best without
    new changes is shared among the columns that it needs changed. A column promises its largest
    share in each tree, and only the best columns count. So a leaf that adds 6 but needs new values
    of age and debt promises 3 for each, and the bound is never too low.
    """
    leaves, alive = task.leaves, state.alive[:n_alive]
    unchanged = state.best[:, inequality]
    for leaf in alive:
        if state.n_failed[leaf] == 0:
            unchanged[leaves.trees[leaf]] = task.gains[leaf, inequality]
    for leaf in alive:
        if state.n_new_changes[leaf] == 0:
            tree = leaves.trees[leaf]
            unchanged[tree] = max(unchanged[tree], task.gains[leaf, inequality])
    state.promises[:] = 0
    total = 0.0
    for leaf in alive:
        tree = leaves.trees[leaf]
        if state.n_failed[leaf] == 0:
            total += unchanged[tree]
        if task.gains[leaf, inequality] <= unchanged[tree]:
            continue
        share = (task.gains[leaf, inequality] - unchanged[tree]) / state.n_new_changes[leaf]
        for test in leaves.entries[leaves.starts[leaf] : leaves.starts[leaf + 1]]:
            axis = leaves.tests.axes[test]
            if state.tests[test]["is_new_change"] and share > state.shares[tree, axis]:
                state.promises[axis] += share - state.shares[tree, axis]
                state.shares[tree, axis] = share
    for leaf in alive:
        if state.n_failed[leaf] == 0:
            state.shares[leaves.trees[leaf]] = 0
    likeliest = -1
    for _ in range(changes_left):
        axis = int(state.promises.argmax())
        if likeliest < 0 and state.promises[axis] > 0:
            likeliest = axis
        total += state.promises[axis] * (1 + 1e-9)  # The shares were rounded.
        state.promises[axis] = 0
    return total, likeliest


@inner
def _test_to_split_by(task: Task, state: State, n_alive: int, inequality: int) -> int:
    """Return the costliest failed test of the leaf with the most gain per failed test, or -1."""
    leaves = task.leaves
    chosen = -1
    most = -np.inf
    for leaf in state.alive[:n_alive]:
        if state.n_failed[leaf] > 0:
            own = state.own_leaf[leaves.trees[leaf]]
            gain = task.gains[leaf, inequality] - task.gains[own, inequality]
            if gain / state.n_failed[leaf] > most:
                most = gain / state.n_failed[leaf]
                chosen = leaf
    if chosen < 0:
        return -1
    farthest = -1
    most = -np.inf
    for test in leaves.entries[leaves.starts[chosen] : leaves.starts[chosen + 1]]:
        if state.tests[test]["is_failed"] and state.tests[test]["extra_distance"] > most:
            most = state.tests[test]["extra_distance"]
            farthest = test
    return farthest


def without_needless_changes(
    point: np.ndarray, start: np.ndarray, is_answer: IsAnswer
) -> np.ndarray:
    """Return `point` with each column in turn reset to `start`, where `is_answer` still holds."""
    for axis in np.flatnonzero(point != start):
        undone = point.copy()
        undone[axis] = start[axis]
        if is_answer(undone):
            point = undone
    return point
