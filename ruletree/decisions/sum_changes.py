"""The smallest changes that reverse the decision of a sum.

This puts what may change in the terms of logic/sums, whose search does the rest: each variable is
an axis, and each of its options stands for the part that it lies in.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.variables import MAX_CHANGES, Change, Variable, as_change
from ruletree.proofs.search import Budget
from ruletree.proofs.sums.leaves import Problem
from ruletree.proofs.sums.nearest import NearestSearch
from ruletree.proofs.sums.search import Surroundings

STEPS_FOR_THE_FIRST = 500_000
_STEPS_FOR_AN_ALTERNATIVE = 3000


class SumChanges(NamedTuple):
    changes: list[Change]
    is_proved: bool
    """That the first is the smallest, or that there is none. Otherwise the budget ran out."""


def sum_changes(model: AuditedModel, limits: ChangeLimits, row: np.ndarray) -> SumChanges:
    """Up to three, smallest first. Each later one does without some column of each earlier."""
    options = _Options(model, limits, row)
    assert model.as_sum is not None
    problems = [Problem(options.leaves, way) for way in model.as_sum.favourable_ways]
    search = NearestSearch(problems, options.surroundings(), options.is_favourable)
    found = [search.next(Budget(steps=STEPS_FOR_THE_FIRST))]
    while len(found) < MAX_CHANGES and found[-1].point is not None and found[-1].is_proved:
        found.append(search.next(Budget(steps=_STEPS_FOR_AN_ALTERNATIVE)))
    changes = [options.change(one.point) for one in found if one.point is not None]
    return SumChanges(changes, found[0].is_proved)


class _Options:
    """One-hot columns move together, on an axis of their own after those of the sum."""

    def __init__(self, model: AuditedModel, limits: ChangeLimits, row: np.ndarray) -> None:
        assert model.as_sum is not None
        self._sum = own = model.as_sum
        self._axis_of = {at: axis for axis, at in enumerate(own.positions_in(model.schema))}
        self._recoders = own.recoders(model.schema)

        def numbers(position: int) -> np.ndarray:
            return limits.numbers_in_parts(position, own.space.axes[self._axis_of[position]])

        self._variables = limits.variables(row, sorted(self._axis_of), numbers)
        self.leaves = own.form.leaves
        self._n_plain_axes = len(own.space.axes)
        self._start = [0] * self._n_plain_axes
        self._joint: list[tuple[list[int], np.ndarray]] = []
        """For each added axis, the axes that it moves, and their parts at each of its own."""
        self._parts: list[tuple[int, np.ndarray]] = []
        """For each variable its axis, and the part of each option."""
        for variable in self._variables:
            axes, points = self._points(variable)
            for axis, part in zip(axes, points[0].tolist(), strict=True):
                self._start[axis] = part
            if len(variable.positions) == 1:
                self._parts.append((axes[0], points[:, 0]))
                continue
            self._parts.append((len(self._start), np.arange(len(points))))
            self._start.append(0)
            self._joint.append((axes, points))
            self.leaves = self.leaves.with_joint_axis(axes, points)

    def _points(self, variable: Variable) -> tuple[list[int], np.ndarray]:
        """The axes of its columns that the sum tests, and each option's parts on those."""
        axes, parts = [], []
        for position, values in zip(variable.positions, variable.options.T, strict=True):
            if (axis := self._axis_of.get(position)) is not None:
                axes.append(axis)
                parts.append(self._sum.space.axes[axis].parts_of(self._recoders[axis](values)))
        return axes, np.column_stack(parts)

    def surroundings(self) -> Surroundings:
        part_starts = self.leaves.tests.part_starts
        start = np.array(self._start, np.int64)
        distances = np.full(part_starts[-1], np.inf)
        for variable, (axis, parts) in zip(self._variables, self._parts, strict=True):
            np.minimum.at(distances, part_starts[axis] + parts, variable.distances)
        distances[part_starts[:-1] + start] = 0
        return Surroundings(start, distances)

    def is_favourable(self, point: np.ndarray) -> bool:
        plain = point[: self._n_plain_axes].copy()
        for part, (axes, points) in zip(point[self._n_plain_axes :], self._joint, strict=True):
            plain[axes] = points[part]
        return not self._sum.is_adverse_at(plain)

    def change(self, point: Sequence[int] | np.ndarray) -> Change:
        # Options come nearest first, so the first in a part is the one whose distance it has.
        picks = {
            index: int(np.argmax(parts == point[axis]))
            for index, (axis, parts) in enumerate(self._parts)
            if point[axis] != self._start[axis]
        }
        return as_change(picks, self._variables)
