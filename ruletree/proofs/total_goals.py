"""Goals about a total of whole points, settled by branch and bound."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from ruletree.proofs.rule_goals import RuleIndex
from ruletree.proofs.search import Branch, Choice, Goal, Settled, Urgency
from ruletree.proofs.space import Masks, PartBox, members, within

Term = tuple[Masks, int]
"""A conjunction and its points."""


class _Reach(NamedTuple):
    """What the terms on one axis alone can add, within some of its parts."""

    least: int
    most: int
    parts_by_points: list[int]
    """The parts that add the same, from the highest points down."""


class Total:
    """A sum of terms. Those on one axis are added up by part, which makes their bounds exact."""

    def __init__(self, terms: Iterable[Term]) -> None:
        merged: Counter[tuple[tuple[int, int], ...]] = Counter()
        for masks, points in terms:  # In a difference of two totals, equal terms cancel.
            merged[tuple(sorted(masks.items()))] += points
        self.terms: list[Term] = [(dict(key), points) for key, points in merged.items() if points]
        self.unit = gcd(*(points for _, points in self.terms)) or 1
        """Every total is a multiple of this."""
        self._points_by_part: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self.joint_terms = [term for term in self.terms if len(term[0]) > 1]
        for masks, points in self.terms:
            if len(masks) == 1:
                ((axis, mask),) = masks.items()
                self._points_by_part[axis].update(dict.fromkeys(members(mask), points))
        self.joint_index = RuleIndex([masks for masks, _ in self.joint_terms])
        self._known: dict[int, dict[int, _Reach]] = {axis: {} for axis in self._points_by_part}

    def in_units(self) -> list[Term]:
        """The terms with their points divided by the unit."""
        return [(masks, points // self.unit) for masks, points in self.terms]

    def reaches(self, box: PartBox) -> Iterator[tuple[int, _Reach]]:
        for axis, known in self._known.items():
            parts = box[axis]
            if parts not in known:
                known[parts] = self._reach(axis, parts)
            yield axis, known[parts]

    def _reach(self, axis: int, parts: int) -> _Reach:
        by_points: defaultdict[int, int] = defaultdict(int)
        for part in members(parts):
            by_points[self._points_by_part[axis][part]] |= 1 << part
        falling = sorted(by_points, reverse=True)
        return _Reach(falling[-1], falling[0], [by_points[points] for points in falling])


@dataclass(frozen=True, eq=False)
class TotalReaches(Goal):
    """A row's total is at least so much."""

    total: Total
    least: int
    urgency: Urgency = Urgency.TOTAL

    def examine(self, box: PartBox) -> Settled | Choice:
        lowest = 0
        highest = 0
        open_axes = {}
        widest_swing = 0
        split: tuple[int, list[int]] = (0, [])
        for axis, (least, most, parts_by_points) in self.total.reaches(box):
            lowest += least
            highest += most
            if least < most:
                open_axes[axis] = box[axis]
                if most - least > widest_swing:
                    widest_swing = most - least
                    split = axis, parts_by_points

        possible, with_one_open, _ = self.total.joint_index.standing(box)
        for position in members(possible):
            masks, points = self.total.joint_terms[position]
            if not with_one_open >> position & 1:
                lowest += points
                highest += points
                continue
            lowest += min(points, 0)
            highest += max(points, 0)
            tested = [axis for axis, mask in masks.items() if box[axis] & ~mask]
            open_axes.update({axis: box[axis] for axis in tested})
            if abs(points) > widest_swing:
                widest_swing = abs(points)
                sides = [masks[tested[0]], ~masks[tested[0]]]
                split = tested[0], sides if points > 0 else sides[::-1]

        if highest < self.least:
            return Settled.IMPOSSIBLE
        if lowest >= self.least:
            return Settled.MET
        residue = (self, highest, possible & with_one_open, *open_axes.items())
        return Choice(self.urgency, self._branches(box, *split), residue)

    def _branches(self, box: PartBox, axis: int, sides: list[int]) -> Iterator[Branch]:
        for parts in sides:
            yield within(box, {axis: parts}), self

    def beside(self, other: "TotalReaches") -> "TotalReaches":
        """What follows from both goals: their sum.

        Where one card must flag a row and a like one must not, nearly all their terms cancel. So
        the sum shows at once what the bounds of each would show only after every column is set.
        """
        terms = [*self.total.in_units(), *other.total.in_units()]
        least = sum(-(-goal.least // goal.total.unit) for goal in (self, other))  # Rounded up.
        return TotalReaches(Total(terms), least, Urgency.DIFFERENCE_OF_TOTALS)
