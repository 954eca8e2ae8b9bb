"""Solving inequalities on an ensemble's leaves with OR-Tools' CP-SAT solver."""

from collections import defaultdict
from importlib.metadata import version
from importlib.util import find_spec
from itertools import pairwise
from math import ceil, isfinite
from typing import Any

import numpy as np

from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.sums.branching import IsAnswer, Neighbourhood
from ruletree.proofs.sums.leaves import Leaves, Problem

SOLVER_ADVICE = 'The solver extra may settle it: pip install "ruletree[solver]".'

_STEPS_PER_SOLVER_SECOND = 40_000  # CP-SAT counts its work in seconds of a notional machine.
_LARGEST_GAIN_BITS = 30


def has_solver() -> bool:
    try:
        return find_spec("ortools.sat.python.cp_model") is not None
    except (ImportError, ValueError):
        return False


def solver_version() -> str:
    return version("ortools") if has_solver() else "absent"


def solve(
    problem: Problem, neighbourhood: Neighbourhood, is_answer: IsAnswer, budget: Budget
) -> np.ndarray | None:
    """Find an allowed row that meets `problem` and `is_answer`. None proves that none exists."""
    from ortools.sat.python import cp_model

    encoding = _Encoding(cp_model.CpModel(), problem.leaves, np.isfinite(neighbourhood.distances))
    for gains, least in problem.inequalities:
        # CP-SAT takes whole numbers. Each gain is rounded up, so no true answer is lost.
        scale = 2.0 ** (_LARGEST_GAIN_BITS - np.frexp(np.abs(gains).max(initial=0))[1])
        whole = np.ceil(gains * scale).astype(np.int64).tolist()
        total = cp_model.LinearExpr.weighted_sum(encoding.reaches_leaf, whole)
        encoding.model.add(total >= ceil(np.clip(least * scale, -(2.0**60), 2.0**60)))
    while True:
        budget.spend()
        solver = cp_model.CpSolver()
        solver.parameters.num_workers = 1  # With more, its answer would depend on their timing.
        solver.parameters.catch_sigint_signal = False
        solver.parameters.max_time_in_seconds = budget.seconds_left
        if isfinite(budget.steps_left):
            solver.parameters.max_deterministic_time = budget.steps_left / _STEPS_PER_SOLVER_SECOND
        status = solver.solve(encoding.model)
        budget.note(solver.response_proto.deterministic_time * _STEPS_PER_SOLVER_SECOND)
        if status == cp_model.INFEASIBLE:
            return None
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            raise OutOfBudgetError
        point = encoding.point(solver)
        if is_answer(point):
            return point
        reached = [flag for flag in encoding.reaches_leaf if solver.value(flag)]
        encoding.model.add_bool_or([~flag for flag in reached])


class _Encoding:
    """A CP-SAT model with a Boolean "the value is in this bin or later", and one for each leaf."""

    def __init__(self, model: Any, leaves: Leaves, is_allowed: np.ndarray) -> None:
        self.model = model
        self._tests = tests = leaves.tests
        self._from_part = [
            self._axis(is_allowed[start:end]) for start, end in pairwise(tests.part_starts)
        ]
        passed = {test: self._passed(test) for test in np.unique(leaves.entries).tolist()}
        self.reaches_leaf = [model.new_bool_var("") for _ in range(leaves.n_leaves)]
        by_tree = defaultdict(list)
        for leaf, flag in enumerate(self.reaches_leaf):
            by_tree[leaves.trees[leaf]].append(flag)
            own = leaves.entries[leaves.starts[leaf] : leaves.starts[leaf + 1]].tolist()
            model.add_bool_and([passed[test] for test in own]).only_enforce_if(flag)
            model.add_bool_or([flag, *(~passed[test] for test in own)])
        for flags in by_tree.values():
            model.add_exactly_one(flags)

    def _axis(self, is_allowed: np.ndarray) -> list[Any]:
        flags = [self.model.new_bool_var("") for _ in range(len(is_allowed) + 1)]
        self.model.add_bool_and([flags[0], ~flags[-1]])
        for part, allowed in enumerate(is_allowed):
            self.model.add_implication(flags[part + 1], flags[part])
            if not allowed:
                self.model.add_implication(flags[part], flags[part + 1])
        return flags

    def _passed(self, test: int) -> Any:
        """Make a Boolean variable that is true exactly when the row passes a split test."""
        from_part = self._from_part[self._tests.axes[test]]
        n_parts = len(from_part) - 1
        (passing,) = self._tests.passing(np.array([test]), np.arange(n_parts))
        flag = self.model.new_bool_var("")
        edges = [0, *(np.flatnonzero(np.diff(passing)) + 1).tolist(), n_parts]
        for start, end in pairwise(edges):
            outcome = flag if passing[start] else ~flag
            self.model.add_bool_or([~from_part[start], from_part[end], outcome])
        return flag

    def point(self, solver: Any) -> np.ndarray:
        return np.array([sum(map(solver.value, flags)) - 1 for flags in self._from_part], np.int64)
