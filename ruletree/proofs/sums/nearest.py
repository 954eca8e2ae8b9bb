"""The answer that changes the fewest axes, and then moves least."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ruletree.importers.sklearn_private import Search
from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.sums.branching import IsAnswer
from ruletree.proofs.sums.leaves import Problem
from ruletree.proofs.sums.search import Surroundings


@dataclass(frozen=True, eq=False)
class Nearest:
    point: np.ndarray | None
    is_proved: bool
    """That no answer is nearer, or that there is none. Otherwise the budget ran out."""


class NearestSearch:
    """An answer may solve any one of the problems, which have the same axes."""

    def __init__(
        self, problems: Sequence[Problem], surroundings: Surroundings, is_answer: IsAnswer
    ) -> None:
        self._problems = problems
        self._surroundings = surroundings
        self._is_answer = is_answer
        self._ruled_out: list[np.ndarray] = []
        self._fewest = 1  # No answer that is still allowed changes fewer axes.
        self._best: np.ndarray | None = None

    def next(self, budget: Budget) -> Nearest:
        """After the first, each answer leaves out some axis of every earlier one."""
        self._best = None
        try:
            self._prove_nearest(budget)
        except OutOfBudgetError:
            return Nearest(self._best, is_proved=False)
        if self._best is not None:
            self._rule_out(self._best)
        return Nearest(self._best, is_proved=True)

    def _prove_nearest(self, budget: Budget) -> None:
        is_worth_a_look = True
        n_axes = len(self._surroundings.start)
        while self._fewest <= n_axes:
            if self._find_nearest_within(self._fewest, budget):
                return
            self._fewest += 1
            # Most rows need a change or two. For the rest, see whether any answer exists at all.
            if self._fewest > 2 and is_worth_a_look:
                is_worth_a_look = False
                with suppress(OutOfBudgetError):
                    if not self._find_any(budget.with_steps(budget.steps_left / 4)):
                        return

    def _find_nearest_within(self, max_changes: int, budget: Budget) -> bool:
        distance = np.inf
        for problem in self._problems:
            search = self._search(problem, max_changes)
            search.distance = distance
            while (point := search.nearer_point(self._is_answer, budget)) is not None:
                self._best = point
            distance = search.distance
        return distance < np.inf

    def _find_any(self, budget: Budget) -> bool:
        for problem in self._problems:
            point = self._search(problem, None).nearer_point(self._is_answer, budget)
            if point is not None:
                self._best = without_needless_changes(
                    point, self._surroundings.start, self._is_answer
                )
                return True
        return False

    def _search(self, problem: Problem, max_changes: int | None) -> Search:
        ruled_out = self._ruled_out
        return Search(problem, self._surroundings, max_changes=max_changes, ruled_out=ruled_out)

    def _rule_out(self, point: np.ndarray) -> None:
        start = self._surroundings.start
        is_changed = point != start
        if is_changed.sum() > 1:
            self._ruled_out.append(is_changed)
            return
        # Closing the axis says the same, and lets the search drop its leaves at once.
        axis = int(is_changed.argmax())
        part_starts = self._problems[0].leaves.tests.part_starts
        distances = self._surroundings.distances.copy()
        distances[part_starts[axis] : part_starts[axis + 1]] = np.inf
        distances[part_starts[axis] + start[axis]] = 0
        self._surroundings = Surroundings(start, distances)


def without_needless_changes(
    point: np.ndarray, start: np.ndarray, is_answer: IsAnswer
) -> np.ndarray:
    """An answer, with each axis in turn put back to its start if it then still is one."""
    for axis in np.flatnonzero(point != start):
        undone = point.copy()
        undone[axis] = start[axis]
        if is_answer(undone):
            point = undone
    return point
