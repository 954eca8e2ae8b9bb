"""Goals about which rule of a list decides. A set of rules is an integer with a bit for each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ruletree.proofs.search import Branch, Choice, Goal, Settled, Urgency
from ruletree.proofs.space import Masks, PartBox, members, within


class Standing(NamedTuple):
    """How rules stand in a box. A test is open if some of its rows pass, and others fail."""

    possible: int
    """The rules that some row matches."""
    with_one_open: int
    """The rules with at least one test that not every row passes."""
    with_two_open: int


class RuleIndex:
    """Conjunctions, arranged so that one look at each axis tells how all of them stand."""

    def __init__(self, rules: Sequence[Masks]) -> None:
        self.rules = rules
        self.all = (1 << len(rules)) - 1
        self._by_mask: defaultdict[int, defaultdict[int, int]] = defaultdict(
            lambda: defaultdict(int)
        )
        for position, masks in enumerate(rules):
            for axis, mask in masks.items():
                self._by_mask[axis][mask] |= 1 << position
        self._known: dict[int, dict[int, tuple[int, int]]] = {axis: {} for axis in self._by_mask}

    def standing(self, box: PartBox) -> Standing:
        failed = 0
        with_one_open = 0
        with_two_open = 0
        for axis, known in self._known.items():
            parts = box[axis]
            if parts not in known:
                known[parts] = self._on_axis(axis, parts)
            failed_here, open_here = known[parts]
            failed |= failed_here
            with_two_open |= with_one_open & open_here
            with_one_open |= open_here
        return Standing(self.all & ~failed, with_one_open, with_two_open)

    def _on_axis(self, axis: int, parts: int) -> tuple[int, int]:
        """The rules that all these parts fail, and those that some of them fail."""
        failed_by_all = 0
        failed_by_some = 0
        for mask, rules in self._by_mask[axis].items():
            if not parts & mask:
                failed_by_all |= rules
            if parts & ~mask:
                failed_by_some |= rules
        return failed_by_all, failed_by_some


@dataclass(frozen=True, eq=False)
class NoneMatches(Goal):
    """A row fails each of these rules."""

    index: RuleIndex
    rules: int

    def examine(self, box: PartBox) -> Settled | Choice:
        if not self.rules:
            return Settled.MET
        possible, with_one_open, with_two_open = self.index.standing(box)
        threats = possible & self.rules
        if not threats:
            return Settled.MET
        if threats & ~with_one_open:
            return Settled.IMPOSSIBLE
        if forced := threats & ~with_two_open:
            return Choice(Urgency.FORCED, self._ways_to_fail(box, forced))
        return Choice(Urgency.FAILING_RULE, self._ways_to_fail(box, threats))

    def _ways_to_fail(self, box: PartBox, rules: int) -> Iterator[Branch]:
        for axis, mask in self.index.rules[next(members(rules))].items():
            if box[axis] & ~mask:
                yield within(box, {axis: ~mask}), self
                box = within(box, {axis: mask})  # So that the branches share no rows.


@dataclass(frozen=True, eq=False)
class FirstMatchIs(Goal):
    """The first of the `listed` rules that a row matches is a `wanted` one. Some rule matches."""

    index: RuleIndex
    listed: int
    wanted: int
    are_disjoint: bool = False

    def examine(self, box: PartBox) -> Settled | Choice:
        possible, with_one_open, _ = self.index.standing(box)
        possible &= self.listed
        if certain := possible & ~with_one_open:
            first_certain = certain & -certain
            possible &= 2 * first_certain - 1  # No row gets past it.
        if not possible & self.wanted:
            return Settled.IMPOSSIBLE
        if not possible & ~self.wanted:
            return Settled.MET
        return Choice(Urgency.DECIDING_RULE, self._deciders(box, possible))

    def _deciders(self, box: PartBox, possible: int) -> Iterator[Branch]:
        rivals = 0 if self.are_disjoint else possible & ~self.wanted
        for rule in members(possible & self.wanted):
            earlier = (1 << rule) - 1
            yield within(box, self.index.rules[rule]), NoneMatches(self.index, rivals & earlier)
