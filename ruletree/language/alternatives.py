"""Conditions with OR, as the plain conjunctions that models are made of."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise, product
from math import prod

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_ALTERNATIVES, MAX_WRITTEN_CONDITIONS
from ruletree.columns.column import Column, finite_number
from ruletree.columns.schema import Schema
from ruletree.language.values import days_of
from ruletree.model.core.condition import Condition, bound_condition
from ruletree.model.core.region import Box, Region, box_conditions, narrowed

Conjunction = tuple[Condition, ...]
Alternatives = list[Conjunction]
"""A row passes if it passes every condition of any one of them."""


def check_growth(n_alternatives: int, n_conditions: int = 0) -> None:
    if n_alternatives > MAX_ALTERNATIVES:
        raise RuletreeError(
            f"The ORs of this rule make more rules than the limit of {MAX_ALTERNATIVES:,}."
        )
    if n_conditions > MAX_WRITTEN_CONDITIONS:
        raise RuletreeError(
            f"The rules have more conditions than the limit of {MAX_WRITTEN_CONDITIONS:,}."
        )


def all_of(parts: Sequence[Alternatives]) -> Alternatives:
    """For example, (a OR b) AND c is (a AND c) OR (b AND c)."""
    n_alternatives = prod(map(len, parts))
    check_growth(n_alternatives)
    n_conditions = sum(sum(map(len, part)) * n_alternatives // len(part) for part in parts)
    check_growth(n_alternatives, n_conditions)
    return [tuple(chain.from_iterable(chosen)) for chosen in product(*parts)]


def resolved_conjunction(conditions: Iterable[Condition], schema: Schema) -> Alternatives:
    """For conditions that were built in Python."""
    parts = []
    for condition in conditions:
        if condition.column not in schema.positions:
            raise unknown_name_error("column", condition.column, schema.positions)
        parts.append(resolved(condition, schema[condition.column]))
    return all_of(parts)


def resolved(condition: Condition, column: Column) -> Alternatives:
    """The condition in its column's terms. On numbers and dates, values become bounds."""
    if column.has_categories or condition.scale not in ("set", "order"):
        return [(condition.suited_to(Schema((column,), named=True)),)]

    def threshold(value: object) -> float:
        if column.is_date:
            return days_of(value)
        number = int(value) if isinstance(value, bool) else value
        return finite_number(number, f"Column {column.name!r} holds numbers, so a value for it")

    def bound(operator: str, at: float, missing_passes: bool = False) -> Condition:
        return bound_condition(column, operator, at, missing_passes)

    missing = condition.missing_passes
    if condition.scale == "order":
        return [(bound(condition.operator, threshold(condition.operand), missing),)]
    values = sorted(set(map(threshold, condition.operand)))
    check_growth(len(values))
    is_missing = (Condition(column.name, "is missing"),)
    # Only the first alternative takes the missing values, so that no two overlap.
    if condition.operator != "not in":
        if not values:
            return [is_missing if missing else (*is_missing, Condition(column.name, "is known"))]
        first = (bound(">=", values[0], missing), bound("<=", values[0], missing))
        return [first, *((bound(">=", value), bound("<=", value)) for value in values[1:])]
    if not values:
        return (
            [(Condition(column.name, "is known"),), is_missing]
            if missing
            else [(Condition(column.name, "is known"),)]
        )
    between = [(bound(">", low), bound("<", high)) for low, high in pairwise(values)]
    return [(bound("<", values[0], missing),), *between, (bound(">", values[-1]),)]


def counted_once(alternatives: Alternatives, schema: Schema) -> list[tuple[Conjunction, int]]:
    """Conjunctions with signs, which add up to 1 for a row that passes any alternative.

    Each alternative keeps the rows that no earlier one has: a OR b is a, and b AND NOT a. The
    opposite of "is not" is no condition, so there the rows in both are taken off again, with -1.
    """
    if len(alternatives) == 1:
        return [(alternatives[0], 1)]
    ordered = sorted(alternatives, key=lambda each: any(c.operator == "not in" for c in each))
    boxes = [narrowed({}, schema, *conjunction) for conjunction in ordered]
    result: list[tuple[Conjunction, int]] = []
    for index, (conjunction, box) in enumerate(zip(ordered, boxes, strict=True)):
        pieces = [(box, 1)]
        for earlier, earlier_box in zip(ordered[:index], boxes, strict=False):
            pieces = [
                (rest, sign * rest_sign)
                for piece, sign in pieces
                for rest, rest_sign in _without(piece, earlier, earlier_box, schema)
            ]
            check_growth(len(result) + len(pieces))
        for piece, sign in pieces:
            result.append((conjunction if piece is box else box_conditions(piece, schema), sign))
    return result


def _without(
    box: Box, conjunction: Conjunction, other: Box, schema: Schema
) -> list[tuple[Box, int]]:
    """The box less the rows of the conjunction, whose own box is `other`."""
    if any((box.get(name, region) & region).is_empty for name, region in other.items()):
        return [(box, 1)]
    pieces = []
    inside = box
    for condition in conjunction:
        column = schema[condition.column]
        whole = Region(categories=frozenset(column.codes)) if column.has_categories else Region()
        outside = inside.get(column.name, whole).without(Region.of(condition, column))
        if outside is None:
            return [(box, 1), (narrowed(box, schema, *conjunction), -1)]
        if not outside.is_empty:
            pieces.append((inside | {column.name: outside}, 1))
        inside = narrowed(inside, schema, condition)
    return pieces
