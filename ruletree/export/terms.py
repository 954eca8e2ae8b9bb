"""When an ordered list gives each prediction, said without order: boxes, less their exceptions.

For example, "IF a > 1 AND b > 1 THEN x; IF a > 0 THEN y" predicts y in one term: the box a > 0,
less the exception (a > 1 AND b > 1). A prediction is made where any of its terms holds.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.export.box_index import BoxIndex, first_boxes, positions
from ruletree.learn.rules.extraction import warn_if_blending
from ruletree.model.core.predictor import OwnModel
from ruletree.model.core.region import Box, Region, narrowed
from ruletree.model.rules.rule_set import RuleSet, readable_of

# Terms that can be merged are near each other in a tree's order, so large trees stay quick.
_MERGE_WINDOW = 100
_MANY_CATEGORIES = 50


@dataclass(frozen=True)
class Term:
    """The rows that are in `box` and in none of the exceptions."""

    box: Box
    exceptions: tuple[Box, ...] = ()


def rules_and_terms(model: OwnModel) -> tuple[RuleSet, dict[Label, list[Term]]]:
    """The model as rules, and for each prediction one term for each rule that makes it."""
    readable = readable_of(model)
    warn_if_blending(readable, "logic")
    rules = readable.as_rules()
    boxes = [narrowed({}, rules.schema, *rule.conditions) for rule in rules.with_default]
    box_index = BoxIndex(boxes)

    def less_earlier_rules(index: int, prediction: Label) -> Term:
        earlier = positions(box_index.candidates(boxes[index]) & first_boxes(index))
        # An earlier rule with the same prediction takes nothing away.
        rivals = (boxes[other] for other in earlier if rules[other].prediction != prediction)
        return Term(boxes[index], tuple(box for box in rivals if _overlap(box, boxes[index])))

    terms: dict[Label, list[Term]] = {label: [] for label in rules.target.classes}
    for index, rule in enumerate(rules):
        if readable.has_disjoint_rules:
            term = Term(boxes[index])
        else:
            term = less_earlier_rules(index, rule.prediction)
        terms.setdefault(rule.prediction, []).append(term)
    # Most trees leave no row to the default.
    rules_cover_all = readable.has_disjoint_rules and len(rules) > 0 and readable.caveat is None
    if not rules_cover_all:
        terms.setdefault(rules.default, []).append(less_earlier_rules(len(rules), rules.default))
    return rules, terms


def simplified_terms(terms: Mapping[Label, list[Term]], schema: Schema) -> dict[Label, list[Term]]:
    """The same rows for each prediction, in fewer and shorter terms."""
    # For each column, the region that holds all its values.
    domains = {
        column.name: Region(categories=frozenset(column.codes) if column.has_categories else None)
        for column in schema.columns
    }
    return {prediction: _simplified(its_terms, domains) for prediction, its_terms in terms.items()}


def _simplified(terms: list[Term], domains: Box) -> list[Term]:
    """Shorten each term, and merge it with as many earlier ones as it can be."""
    terms = [short for term in terms if (short := _shortened(term, domains)) is not None]
    for name in dict.fromkeys(name for term in terms for name in term.box):
        if len(domains[name].categories or ()) > _MANY_CATEGORIES:
            terms = _pooled(terms, name, domains)
    result: list[Term] = []
    for term in terms:
        index = len(result) - 1
        while index >= max(0, len(result) - _MERGE_WINDOW):
            if merged := _merged(result[index], term, domains):
                del result[index]
                term = merged
                index = len(result)  # The wider term may merge with one that was passed over.
            index -= 1
        result.append(term)
    return result


def _pooled(terms: list[Term], name: str, domains: Box) -> list[Term]:
    """Merge at once all terms that differ only in their categories of one column.

    Merging them two at a time would copy the growing set of categories for each.
    """
    groups: dict[object, list[Term]] = {}
    for term in terms:
        other_tests = frozenset(item for item in term.box.items() if item[0] != name)
        exceptions = tuple(frozenset(exception.items()) for exception in term.exceptions)
        groups.setdefault((other_tests, exceptions), []).append(term)
    pooled = []
    for group in groups.values():
        if untested := [term for term in group if name not in term.box]:
            pooled.append(untested[0])
        else:
            region = _union(term.box[name] for term in group)
            pooled.append(_widened(group[0], name, region, domains))
    return pooled


def _shortened(term: Term, domains: Box) -> Term | None:
    """The same rows, with exceptions shortened or folded into the box. None if no row is left.

    For example, the box a > 5 with the exception (a > 2 AND b > 1): the box implies a > 2, so
    the exception is just b > 1. That tests one column, so it folds into the box as b ≤ 1.
    """
    box = term.box
    exceptions = list(term.exceptions)
    while True:
        exceptions = [_not_implied(other, box) for other in exceptions if _overlap(other, box)]
        if {} in exceptions:
            return None
        smaller = _folded(box, exceptions, domains)
        if smaller == box:
            return Term(box, _widest(exceptions))
        if any(region.is_empty for region in smaller.values()):
            return None
        box = smaller


def _not_implied(exception: Box, box: Box) -> Box:
    """The exception without the tests that every row in the box passes."""
    return {name: region for name, region in exception.items() if not _within(box, {name: region})}


def _folded(box: Box, exceptions: list[Box], domains: Box) -> Box:
    """The box less the exceptions that test one column, where what is left is still a box."""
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
    """The boxes that lie within no other. Of equal ones, the first."""
    box_index = BoxIndex(boxes)

    def is_covered(position: int, box: Box) -> bool:
        return any(
            _within(box, boxes[other]) and (other < position or box != boxes[other])
            for other in positions(box_index.candidates(box))
        )

    return tuple(box for position, box in enumerate(boxes) if not is_covered(position, box))


def _merged(first: Term, second: Term, domains: Box) -> Term | None:
    """One term for the rows of both, if one contains the other or they differ in one column."""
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


def _widened(term: Term, name: str, region: Region, domains: Box) -> Term:
    """With this region for one column, which is not tested if every value passes."""
    box = term.box | {name: region}
    if region == domains[name]:
        del box[name]
    return Term(box, term.exceptions)


def _union(regions: Iterable[Region]) -> Region:
    """Of the regions of one categorical column."""
    categories: set[Label] = set()
    missing = False
    unknown = False
    for region in regions:
        categories.update(region.categories or ())
        missing = missing or region.missing
        unknown = unknown or region.has_unknown
    return Region.of_categories(categories, missing, unknown)


def _contains(wide: Term, narrow: Term) -> bool:
    return _within(narrow.box, wide.box) and all(
        not _overlap(exception, narrow.box) or exception in narrow.exceptions
        for exception in wide.exceptions
    )


def _overlap(first: Box, second: Box) -> bool:
    return not any((first[name] & second[name]).is_empty for name in first.keys() & second.keys())


def _within(inner: Box, outer: Box) -> bool:
    return all(name in inner and inner[name] <= region for name, region in outer.items())
