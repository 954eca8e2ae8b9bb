"""Covering the rows on which two forms differ with boxes that are as wide as can be.

One such row is widened, a column at a time, for as long as every row inside still gets the same
two predictions. Then the search looks for a differing row outside all boxes so far.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ruletree._base.wording import Label
from ruletree.proofs.forms import Form, joint_goals
from ruletree.proofs.rule_goals import NoneMatches, RuleIndex
from ruletree.proofs.search import Budget, Goal, find_box
from ruletree.proofs.space import Axis, Masks, PartBox, Space, members, within


class Patch(NamedTuple):
    """A box in which every row moves from the `old` prediction to the `new` one."""

    masks: Masks
    old: Label
    new: Label


@dataclass(frozen=True, eq=False)
class Covering:
    space: Space
    forms: tuple[Form, Form]
    domain: PartBox
    budget: Budget

    def patches(self, differing: np.ndarray) -> Iterator[Patch]:
        """They may overlap. The first are around these points, on which the forms differ."""
        cases = joint_goals(*self.forms, operator.ne)
        found: list[Masks] = []
        while True:
            point = differing[0].tolist() if len(differing) else self._point_outside(found, cases)
            if point is None:
                return
            patch = self._around(point)
            yield patch
            found.append(patch.masks)
            differing = differing[~self.space.holds(within(self.domain, patch.masks), differing)]

    def without_covered(self, patches: Sequence[Patch]) -> list[Patch]:
        """A later patch, or several, may have covered an earlier one."""
        index = RuleIndex([patch.masks for patch in patches])
        kept = index.all
        for at, patch in enumerate(patches):
            others = NoneMatches(index, kept & ~(1 << at))
            if find_box(within(self.domain, patch.masks), [others], self.budget) is None:
                kept = others.rules
        return [patches[at] for at in members(kept)]

    def _point_outside(
        self, found: Sequence[Masks], cases: Sequence[Sequence[Goal]]
    ) -> list[int] | None:
        index = RuleIndex(found)
        for goals in cases:
            box = find_box(self.domain, [*goals, NoneMatches(index, index.all)], self.budget)
            if box is not None:
                return [next(members(parts)) for parts in box]
        return None

    def _around(self, point: Sequence[int]) -> Patch:
        domain = self.domain
        box = [1 << part for part in point]
        old, new = (form.prediction_at(tuple(box)) for form in self.forms)
        exits = [
            form.giving(others)
            for form, own in zip(self.forms, (old, new), strict=True)
            if (others := [other for other in form.predictions if other != own])
        ]

        def exit_from(parts: Sequence[int]) -> PartBox | None:
            boxes = (find_box(tuple(parts), [goal], self.budget) for goal in exits)
            return next((found for found in boxes if found is not None), None)

        def free(group: Sequence[int]) -> list[int]:
            """Let go of the axes that can go, and return the rest. Most go in large groups."""
            wider = [domain[at] if at in group else parts for at, parts in enumerate(box)]
            if exit_from(wider) is None:
                box[:] = wider
                return []
            middle = len(group) // 2
            return free(group[:middle]) + free(group[middle:]) if middle else list(group)

        masks = {}
        for at in free(range(len(box))):
            box[at] = domain[at]
            while found := exit_from(box):
                box[at] &= ~found[at]
            masks[at] = _sayable(self.space.axes[at], box[at], domain[at], point[at])
            box[at] &= masks[at]
        return Patch(masks, old, new)


def _sayable(axis: Axis, parts: int, allowed: int, own: int) -> int:
    """As many of the parts as one range can hold. It may run over parts that cannot occur."""
    if axis.column.has_categories:
        return parts
    runs = []
    is_harmless = parts | ~allowed
    for harmless, run in groupby(range(axis.n_known), lambda part: is_harmless >> part & 1):
        if harmless and parts & (bits := sum(1 << part for part in run)):
            runs.append(bits)
    best = max(runs, key=lambda run: (run >> own & 1, run.bit_count()), default=0)
    return best | parts & axis.missing
