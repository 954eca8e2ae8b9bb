"""A rule list or a tree as one unordered formula per prediction, in disjunctive normal form.

A prediction is made where any of its implicants holds. An implicant is a box (an AND of tests) less
some exceptions. "IF a > 1 AND b > 1 THEN x; IF a > 0 THEN y" predicts y in the box a > 0,
less the exception (a > 1 AND b > 1).
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import or_

from ruletree._base.wording import Label
from ruletree.learn.rules.simplification import warn_if_blending
from ruletree.model.core.region import Box, Cut, Region, narrowed
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.proofs.space import members

# Implicants that can be merged are near each other in a tree's order, so large trees stay quick.
_MERGE_WINDOW = 100
_MANY_CATEGORIES = 50


@dataclass(frozen=True)
class Implicant:
    """The rows that are in `box` and in none of the exceptions. All get the same prediction."""

    box: Box
    exceptions: tuple[Box, ...] = ()


class NormalForm:
    """A rule list or tree as an OR of `Implicant`s (sufficient conditions) for each prediction."""

    def __init__(self, model: DecidedByOneRule) -> None:
        warn_if_blending(model, "logic")
        self._model = model
        self.rules = model.as_rules()

    @cached_property
    def by_rule(self) -> dict[Label, list[Implicant]]:
        """The implicants of each prediction, with one for each rule that makes it."""
        rules, are_disjoint = self.rules.listed_rules, self._model.has_disjoint_rules
        boxes = [narrowed({}, self.rules.schema, *rule.conditions) for rule in rules]
        box_index = _BoxIndex(boxes)
        # Most trees leave no row to the default.
        skips_default = are_disjoint and len(rules) > 1 and self._model.caveat is None
        implicants: dict[Label, list[Implicant]] = {
            label: [] for label in self.rules.target.classes
        }
        for index, rule in enumerate(rules[:-1] if skips_default else rules):
            box, prediction = boxes[index], rule.prediction
            is_leaf = are_disjoint and index < len(self.rules)
            earlier = () if is_leaf else members(box_index.candidates(box) & (1 << index) - 1)
            # An earlier rule with the same prediction takes nothing away.
            rivals = (boxes[other] for other in earlier if rules[other].prediction != prediction)
            exceptions = tuple(rival for rival in rivals if _overlap(rival, box))
            implicants.setdefault(prediction, []).append(Implicant(box, exceptions))
        return implicants

    @cached_property
    def simplified(self) -> dict[Label, list[Implicant]]:
        """The implicants of each prediction, merged and shortened without changing their rows."""
        domains = {  # For each column, the region that holds all its values.
            own.name: Region(categories=frozenset(own.codes) if own.has_categories else None)
            for own in self.rules.schema.columns
        }
        return {label: _simplified(own, domains) for label, own in self.by_rule.items()}


class _BoxIndex:
    """An index of boxes by the values that they allow, to find quickly which may overlap a box.

    A set of boxes is an integer, with a bit for each. For example, of the boxes (c is a), (c is b)
    and (x > 1), the set 0b011 tests c, and 0b001 allows a. So the box (c is a) can overlap only
    0b001 and what does not test c, which is 0b101.
    """

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._all = (1 << len(boxes)) - 1
        self._testing: defaultdict[str, int] = defaultdict(int)
        self._allowing: defaultdict[tuple[str, Label | None], int] = defaultdict(int)
        ranges: defaultdict[str, list[tuple[Region, int]]] = defaultdict(list)
        for position, box in enumerate(boxes):
            for name, region in box.items():
                self._testing[name] |= 1 << position
                for value in _listed_values(region):
                    self._allowing[name, value] |= 1 << position
                ranges[name].append((region, 1 << position))
        self._starts, self._ends = {}, {}
        for name, own in ranges.items():
            self._starts[name] = _running_sets([(region.lower, bit) for region, bit in own])
            self._ends[name] = _running_sets([(region.upper, bit) for region, bit in own])

    def candidates(self, box: Box) -> int:
        """Return a set of boxes that has all those which overlap `box`."""
        found = self._all
        for name in box.keys() & self._testing.keys():
            region, compatible = box[name], ~self._testing[name]
            for value in _listed_values(region):
                compatible |= self._allowing[name, value]
            if region.categories is None:
                (starts, started), (ends, ended) = self._starts[name], self._ends[name]
                start_in_time = started[bisect_left(starts, region.upper)]
                compatible |= start_in_time & ~ended[bisect_left(ends, region.lower)]
            found &= compatible
        return found

    def candidates_around(self, box: Box) -> int:
        """Return a set of boxes that has all those which contain `box`."""
        found = self.candidates(box)
        for name in self._testing.keys() - box.keys():
            found &= ~self._testing[name]
        return found


def _listed_values(region: Region) -> list[Label | None]:
    """List a region's categories, with None for missing and unknown values."""
    return [*(region.categories or ()), *[None] * region.has_unknown]


def _running_sets(bits: list[tuple[Cut, int]]) -> tuple[list[Cut], list[int]]:
    """Sort boxes' cuts, and return them with the set of the boxes that come before each place."""
    bits = sorted(bits)
    return [cut for cut, _ in bits], [*accumulate((bit for _, bit in bits), or_, initial=0)]


def _simplified(implicants: list[Implicant], domains: Box) -> list[Implicant]:
    """Shorten each implicant, and merge it with as many earlier ones as it can be.

    As in the method of Quine and McCluskey, two that differ in one column become one, which may
    merge again: (a ≤ 1, b ≤ 1) and (a ≤ 1, b > 1) give (a ≤ 1), and with (1 < a ≤ 2) then (a ≤ 2).
    """
    implicants = list(filter(None, (_shortened(own, domains) for own in implicants)))
    for name in dict.fromkeys(name for implicant in implicants for name in implicant.box):
        if len(domains[name].categories or ()) > _MANY_CATEGORIES:
            implicants = _pooled(implicants, name, domains)
    result: list[Implicant] = []
    for implicant in implicants:
        index = len(result) - 1
        while index >= max(0, len(result) - _MERGE_WINDOW):
            if merged := _merged(result[index], implicant, domains):
                del result[index]
                implicant = merged
                index = len(result)  # The wider implicant may merge with one that was passed over.
            index -= 1
        result.append(implicant)
    return result


def _pooled(implicants: list[Implicant], name: str, domains: Box) -> list[Implicant]:
    """Merge at once all implicants that differ only in their categories of one column.

    Merging them two at a time would copy the growing set of categories for each.
    """
    groups: dict[object, list[Implicant]] = {}
    for implicant in implicants:
        other_tests = frozenset(item for item in implicant.box.items() if item[0] != name)
        exceptions = tuple(frozenset(exception.items()) for exception in implicant.exceptions)
        groups.setdefault((other_tests, exceptions), []).append(implicant)
    pooled = []
    for group in groups.values():
        if untested := [implicant for implicant in group if name not in implicant.box]:
            pooled.append(untested[0])
        else:
            region = _union([implicant.box[name] for implicant in group])
            pooled.append(_widened(group[0], name, region, domains))
    return pooled


def _shortened(implicant: Implicant, domains: Box) -> Implicant | None:
    """Shorten the exceptions, or fold them into the box. Return None if no row is left.

    For example, the box a > 5 with the exception (a > 2 AND b > 1): the box implies a > 2, so
    the exception is just b > 1. That tests one column, so it folds into the box as b ≤ 1.
    """
    box = implicant.box
    exceptions = list(implicant.exceptions)
    while True:
        exceptions = [_not_implied(other, box) for other in exceptions if _overlap(other, box)]
        if {} in exceptions:
            return None
        smaller = _folded(box, exceptions, domains)
        if smaller == box:
            return Implicant(box, _widest(exceptions))
        if any(region.is_empty for region in smaller.values()):
            return None
        box = smaller


def _not_implied(exception: Box, box: Box) -> Box:
    """Return the exception without the tests that every row in the box passes anyway."""
    return {name: region for name, region in exception.items() if not _within(box, {name: region})}


def _folded(box: Box, exceptions: list[Box], domains: Box) -> Box:
    """Return the box minus each exception that tests one column, if the result is still a box."""
    regions_by_column: dict[str, list[Region]] = {}
    for exception in exceptions:
        if len(exception) == 1:
            ((name, region),) = exception.items()
            regions_by_column.setdefault(name, []).append(region)
    box = dict(box)
    for name, regions in regions_by_column.items():
        if domains[name].categories is not None:
            union = _union(regions)
            if box.get(name, domains[name]).without(union) is not None:  # It is quicker at once.
                regions = [union]
        for region in regions:
            remainder = box.get(name, domains[name]).without(region)
            if remainder is not None:
                box[name] = remainder
    return box


def _widest(boxes: list[Box]) -> tuple[Box, ...]:
    """Keep the boxes that lie within no other, and of equal ones the first."""
    box_index = _BoxIndex(boxes)

    def is_covered(position: int, box: Box) -> bool:
        return any(
            _within(box, boxes[other]) and (other < position or box != boxes[other])
            for other in members(box_index.candidates_around(box))
        )

    return tuple(box for position, box in enumerate(boxes) if not is_covered(position, box))


def _merged(first: Implicant, second: Implicant, domains: Box) -> Implicant | None:
    """Join two implicants, if one contains the other or they differ in only one column."""
    if _contains(first, second):
        return first
    if _contains(second, first):
        return second
    if first.exceptions != second.exceptions or first.box.keys() != second.box.keys():
        return None
    differing = [name for name in first.box if first.box[name] != second.box[name]]
    if len(differing) > 1:
        return None
    (name,) = differing
    union = first.box[name].union(second.box[name])
    return None if union is None else _widened(first, name, union, domains)


def _widened(implicant: Implicant, name: str, region: Region, domains: Box) -> Implicant:
    """Return the implicant with `region` for one column, or no test of it if all values pass."""
    box = implicant.box | {name: region}
    if region == domains[name]:
        del box[name]
    return Implicant(box, implicant.exceptions)


def _union(regions: Sequence[Region]) -> Region:
    """Join the regions of one column of categories."""
    categories = (category for region in regions for category in region.categories or ())
    missing = any(region.missing for region in regions)
    return Region.of_categories(categories, missing, any(own.has_unknown for own in regions))


def _contains(wide: Implicant, narrow: Implicant) -> bool:
    return _within(narrow.box, wide.box) and all(
        not _overlap(exception, narrow.box) or exception in narrow.exceptions
        for exception in wide.exceptions
    )


def _overlap(first: Box, second: Box) -> bool:
    return not any((first[name] & second[name]).is_empty for name in first.keys() & second.keys())


def _within(inner: Box, outer: Box) -> bool:
    return all(name in inner and inner[name] <= region for name, region in outer.items())
