"""Search goals for `find_box` that say "this model gives the row this prediction".

A set of rules is an integer with a bit for each, so one pass over the columns checks all rules.
"""

import operator
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, gcd
from operator import xor
from typing import Any, cast

from ruletree._base.wording import Label
from ruletree.model.core.form import Form
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.sum import Sum
from ruletree.proofs.search import Branch, Choice, Goal, Settled, Urgency
from ruletree.proofs.space import Masks, PartBox, Space, members, within

Relation = Callable[[Any, Any], Any]
"""A test of whether two predictions refute a claim. It takes labels, or arrays of them."""
RuleTerm = tuple[Masks, int]
"""A scorecard rule: the bins that pass its conditions, and its points."""
_Reach = tuple[int, int, list[int]]
"""The fewest and most points that a column can add, and its bins grouped by points, most first."""


class _AxisIndex(dict[int, tuple[int, int]]):
    """For each set of a column's bins, the rules that all of them fail, and those that some do.

    The answers come from a segment tree over the bins, so they take no step for each rule.
    """

    def __init__(self, rules_by_mask: Mapping[int, int]) -> None:
        self._size = max(rules_by_mask).bit_length() + 1  # The last stands for all higher bins too.
        self._tested = sum(rules_by_mask.values())
        changes = [self._tested, *[0] * self._size]
        for mask, rules in rules_by_mask.items():
            for edge in members(mask ^ mask << 1):
                changes[edge] ^= rules
        self._by_all = [0] * self._size + [*accumulate(changes[:-1], xor)]
        self._by_some = self._by_all.copy()
        for node in range(self._size - 1, 0, -1):
            self._by_all[node] = self._by_all[2 * node] & self._by_all[2 * node + 1]
            self._by_some[node] = self._by_some[2 * node] | self._by_some[2 * node + 1]

    def __missing__(self, parts: int) -> tuple[int, int]:
        by_all, by_some, size = self._tested, 0, self._size
        edges = members(parts ^ parts << 1)
        for start, stop in zip(edges, edges, strict=True):  # Each run of bins.
            start, stop = size + min(start, size - 1), size + min(stop, size)
            while start < stop:
                for node in (start,) * (start & 1) + (stop - 1,) * (stop & 1):
                    by_all, by_some = by_all & self._by_all[node], by_some | self._by_some[node]
                start, stop = (start + 1) // 2, stop // 2
        return self.setdefault(parts, (by_all, by_some))


class RuleIndex:
    """Rules indexed by column, to find quickly which of them the rows of a box can match."""

    def __init__(self, rules: Sequence[Masks]) -> None:
        self.rules = rules
        self.all = (1 << len(rules)) - 1
        by_mask: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for position, masks in enumerate(rules):
            for axis, mask in masks.items():
                by_mask[axis][mask] |= 1 << position
        self._axes = [(axis, _AxisIndex(own)) for axis, own in by_mask.items()]

    def standing(self, box: PartBox) -> tuple[int, int, int]:
        """Return three bit sets of rules for a box of rows.

        They are the rules that some row matches, those with at least one open test, and those with
        at least two. A test is open if some row of the box fails it.
        """
        failed = with_one_open = with_two_open = 0
        for axis, index in self._axes:
            failed_here, open_here = index[box[axis]]
            failed |= failed_here
            with_two_open |= with_one_open & open_here
            with_one_open |= open_here
        return self.all & ~failed, with_one_open, with_two_open


@dataclass(frozen=True, eq=False)
class NoneMatches(Goal):
    """The goal that a row matches none of `rules`, a bit set of positions in `index`."""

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
        # A rule with one open test can be failed in only one way, so that costs no branching.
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
    """The goal that the first of the `listed` rules that a row matches is a `wanted` one.

    Every row must match some listed rule. There is a branch for each wanted rule, in which the row
    matches that rule and none of the unwanted ones before it.
    """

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


class Total:
    """A sum of rules' points. One-column rules are added up by bin, which gives exact bounds."""

    def __init__(self, terms: Iterable[RuleTerm]) -> None:
        merged: Counter[tuple[tuple[int, int], ...]] = Counter()
        for masks, points in terms:  # In a difference of two totals, equal terms cancel.
            merged[tuple(sorted(masks.items()))] += points
        self.terms: list[RuleTerm] = [
            (dict(key), points) for key, points in merged.items() if points
        ]
        self.unit = gcd(*(points for _, points in self.terms)) or 1
        """The number that every total is a multiple of."""
        self._points_by_part: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self.joint_terms = [term for term in self.terms if len(term[0]) > 1]
        for masks, points in self.terms:
            if len(masks) == 1:
                ((axis, mask),) = masks.items()
                self._points_by_part[axis].update(dict.fromkeys(members(mask), points))
        self.joint_index = RuleIndex([masks for masks, _ in self.joint_terms])
        self._known: dict[int, dict[int, _Reach]] = {axis: {} for axis in self._points_by_part}

    def reaches(self, box: PartBox) -> Iterator[tuple[int, _Reach]]:
        """Yield each column with one-column rules, and the points that it can add in the box."""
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
        return falling[-1], falling[0], [by_points[points] for points in falling]


@dataclass(frozen=True, eq=False)
class TotalReaches(Goal):
    """The goal that a row's total is at least `least`, which is settled by branch and bound.

    If age can add 0 to 3 points within a box and debt 1 to 2, the total lies from 1 to 5. So a
    least total of 6 is impossible there, and one of 1 is met. For 4, the box is split where the
    points swing most, which is by age, and its best bins are tried first.
    """

    total: Total
    least: int
    urgency: Urgency = Urgency.TOTAL

    def examine(self, box: PartBox) -> Settled | Choice:
        lowest = highest = widest_swing = 0
        open_axes = {}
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
        branches = ((within(box, {split[0]: parts}), self) for parts in split[1])
        return Choice(self.urgency, branches, residue)

    def plus(self, other: "TotalReaches") -> "TotalReaches":
        """Add two goals' inequalities, which gives a goal that holds wherever both do.

        Where one scorecard must predict positive and a similar one negative, nearly all terms
        cancel. So the sum shows at once what separate bounds would show only after every column is
        set.
        """
        goals = self, other  # Each is divided by its unit, and its least total then rounded up.
        terms = [(masks, n // goal.total.unit) for goal in goals for masks, n in goal.total.terms]
        least = sum(-(-goal.least // goal.total.unit) for goal in goals)
        return TotalReaches(Total(terms), least, Urgency.DIFFERENCE_OF_TOTALS)


class ModelGoals(ABC):
    """A model's predictions as search goals. They do not cover rows where a tree blends leaves."""

    predictions: Sequence[Label]
    """The distinct predictions that the model may give."""

    @abstractmethod
    def giving(self, predictions: Collection[Label]) -> Goal:
        """Return the goal that a row gets one of `predictions`, a subset of the model's."""

    def prediction_at(self, point: PartBox) -> Label:
        """Return the prediction for a box that allows just one bin in each column."""
        *others, last = self.predictions
        is_given = (label for label in others if self.giving([label]).examine(point) is Settled.MET)
        return next(is_given, last)

    def beside(self, other: "ModelGoals", is_sought: Relation) -> list[tuple[Goal, ...]]:
        """Return alternative sets of goals for rows whose two predictions pass `is_sought`."""
        ways: list[tuple[Goal, ...]] = []
        for own in self.predictions:
            if others := [label for label in other.predictions if is_sought(own, label)]:
                first, second = self.giving([own]), other.giving(others)
                if isinstance(first, TotalReaches) and isinstance(second, TotalReaches):
                    ways.append((first.plus(second), first, second))
                else:
                    ways.append((first, second))
        return ways

    def moving(self, higher: Any, sign: int, pos_label: Label | None) -> list[tuple[Goal, ...]]:
        """Return alternative sets of goals for a higher value to raise (+1) or lower the output.

        `higher` has the same model's goals for the row with the higher value.
        """
        return self.beside(higher, going_against(-sign, pos_label))


class ListGoals(ModelGoals):
    """The goals of rules whose first match decides, or of a tree's rules, which are disjoint."""

    def __init__(self, model: DecidedByOneRule, rules: Sequence[Masks]) -> None:
        self._are_disjoint = model.has_disjoint_rules
        if self._are_disjoint and len(rules) > 1:
            rules = rules[:-1]  # No row reaches a tree's default.
        self._index = RuleIndex(rules)
        self._rules_giving: defaultdict[Label, int] = defaultdict(int)
        for position, rule in enumerate(model.listed_rules[: len(rules)]):
            self._rules_giving[rule.prediction] |= 1 << position
        self.predictions = list(self._rules_giving)

    def giving(self, predictions: Collection[Label]) -> Goal:
        wanted = sum(self._rules_giving[prediction] for prediction in predictions)
        return FirstMatchIs(self._index, self._index.all, wanted, self._are_disjoint)


class SumGoals(ModelGoals):
    """The goals of a scorecard. `flags` is for the positive class, and `clears` for the other."""

    def __init__(self, model: Sum, terms: Sequence[RuleTerm]) -> None:
        self.model = model
        self.predictions = model.target.classes[:: -1 if model.positive_code else 1]
        cut_off = ceil(model.link.cut_off - model.link.base_values[0])
        self.flags = TotalReaches(Total(terms), cut_off)
        self.clears = TotalReaches(Total((masks, -points) for masks, points in terms), 1 - cut_off)

    def giving(self, predictions: Collection[Label]) -> Goal:
        if len(predictions) == len(self.predictions):
            return TotalReaches(Total(()), 0)
        return self.flags if self.predictions[0] in predictions else self.clears

    def moving(self, higher: Any, sign: int, pos_label: Label | None) -> list[tuple[Goal, ...]]:
        """Return the goal that a higher value moves the total, even if the decision stays."""
        adds_points = (sign > 0) == (pos_label == self.predictions[0])
        more, less = (higher, self) if adds_points else (self, higher)
        return [(TotalReaches(Total([*more.flags.total.terms, *less.clears.total.terms]), 1),)]


def goals_of(model: Form, space: Space, twin_of: int | None = None) -> ModelGoals:
    """Return a model's search goals. The column at `twin_of` is read from the space's last axis."""
    masks = space.masks((rule.conditions for rule in model.all_rules), model.schema)
    if twin_of is not None:
        moved = {twin_of: len(space.axes) - 1}
        masks = [{moved.get(axis, axis): mask for axis, mask in own.items()} for own in masks]
    if not isinstance(model, Sum):
        return ListGoals(cast(DecidedByOneRule, model), masks)
    return SumGoals(model, [(own, a.value) for own, a in zip(masks, model.addends, strict=True)])


def going_against(sign: int, pos_label: Label | None) -> Relation:
    """Return a test of whether two predictions break a rising (+1) or falling (-1) trend.

    The test takes the predictions at a lower value and at a higher one. Among classes, `pos_label`
    is above the others. Without one, predictions are numbers.
    """

    def rank(prediction: Any) -> Any:
        return prediction if pos_label is None else prediction == pos_label

    is_against = operator.gt if sign > 0 else operator.lt
    return lambda at_lower, at_higher: is_against(rank(at_lower), rank(at_higher))
