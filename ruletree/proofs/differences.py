"""The regions where two models differ, as short rules.

A scorecard reaches a total in too many ways to list. So where the regions would be long, its total
becomes one more column: "IF old total = 4 AND age ≤ 30 THEN good → bad".
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from ruletree._base.wording import Label, join_words, label_text, one_line
from ruletree.columns.column import Column
from ruletree.model.core.condition import (
    Condition,
    conjuncts,
    phrases,
)
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, Region
from ruletree.model.sums.bands import possible_totals
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.covering import Covering, Patch
from ruletree.proofs.forms import CardForm
from ruletree.proofs.questions import Equivalence
from ruletree.proofs.search import Budget, OutOfBudgetError, find_box
from ruletree.proofs.space import Axis, PartBox, members, within
from ruletree.proofs.total_goals import Term, TotalReaches

_MAX_COLUMNS_WITHOUT_TOTAL = 4
_MAX_TOTALS = 500
_LONG_REGION = 8  # In columns. Nobody reads many of these, and they are slow to find.
_MAX_LONG_REGIONS = 5


@dataclass(frozen=True, repr=False)
class Difference:
    """A region in which every row gets `old` from one model, and `new` from the other.

    Attributes:
        conditions: A row is in the region if it passes them all.
        known_only: Rarely, columns in which the region has missing values but no unknown
            categories, which no condition can say.
        old_total: If the region is told by the old scorecard's total, its least and greatest
            value. An open end is infinite.
        new_total: The same, where only the new model is a scorecard.
        old: The old model's prediction.
        new: The new model's.
        n_rows: How many of the given rows are in the region, or None without rows.
    """

    conditions: tuple[Condition, ...]
    known_only: tuple[str, ...]
    old: Label
    new: Label
    n_rows: int | None = None
    old_total: tuple[float, float] | None = None
    new_total: tuple[float, float] | None = None

    def phrases(self) -> list[str]:
        """A text for each column."""
        texts = []
        if self.old_total is not None:
            texts.append(_total_text("old total", *self.old_total))
        if self.new_total is not None:
            texts.append(_total_text("new total", *self.new_total))
        texts += [text for text, name in phrases(self.conditions) if name not in self.known_only]
        for condition in self.conditions:
            if condition.is_one_of and condition.column in self.known_only:
                options = [*map(label_text, condition.operand), "missing"]
                texts.append(f"{one_line(condition.column)} is {join_words(options, 'or')}")
        return texts

    def __str__(self) -> str:
        texts = conjuncts(self.phrases())
        change = f"{label_text(self.old)} → {label_text(self.new)}"
        return f"IF {' AND '.join(texts)} THEN {change}" if texts else f"Every row: {change}"

    __repr__ = __str__


def _total_text(name: str, low: float, high: float) -> str:
    if low == high:
        return f"{name} = {low}"
    if high == inf:
        return f"{name} ≥ {low}"
    return f"{name} ≤ {high}" if low == -inf else f"{low} ≤ {name} ≤ {high}"


@dataclass(frozen=True)
class Differences:
    listed: tuple[Difference, ...]
    is_complete: bool
    """Whether the models agree on every other row of the domain."""


def find_differences(
    question: Equivalence, domain: PartBox, real: np.ndarray | None, limit: int, budget: Budget
) -> Differences:
    """Up to `limit` regions, first those with the most of the `real` points."""
    points = np.empty((0, len(domain)), np.intp) if real is None else real
    points = points[question.space.holds(domain, points)]
    differing = points[question.refuted_by(points)] if len(points) else points
    covering = Covering(question.space, question.forms, domain, budget)
    cards = [model for model in question.models if isinstance(model, Scorecard)]
    has_total = bool(cards) and len(possible_totals(cards[0])) <= _MAX_TOTALS
    if has_total:
        found = _listed(covering, differing, limit, _MAX_COLUMNS_WITHOUT_TOTAL, 0)
        if not found.is_complete:
            found = _by_total(question, cards[0], covering, differing, limit)
    else:
        found = _listed(covering, differing, limit, _LONG_REGION, _MAX_LONG_REGIONS)
    listed = sorted(found.listed, key=lambda one: (-(one.n_rows or 0), len(one.conditions)))
    if real is None:
        listed = [replace(difference, n_rows=None) for difference in listed]
    return Differences(tuple(listed), found.is_complete)


def _listed(
    covering: Covering,
    differing: np.ndarray,
    limit: int,
    long_length: int,
    max_long: int,
    describe: Callable[[Patch], Difference | None] | None = None,
) -> Differences:
    """`describe` gives None for a patch that holds no row."""
    axes = covering.space.axes
    described: dict[int, Difference] = {}  # By the id of a patch.
    patches: list[Patch] = []
    is_complete = False
    with suppress(OutOfBudgetError):
        for patch in covering.patches(differing):
            difference = describe(patch) if describe else _difference(patch, axes)
            if difference is None:
                continue
            n_long = sum(len(other.masks) > long_length for other in (*patches, patch))
            if len(patches) == limit or n_long > max_long:
                break
            is_inside = covering.space.holds(within(covering.domain, patch.masks), differing)
            described[id(patch)] = replace(difference, n_rows=int(is_inside.sum()))
            patches.append(patch)
        else:
            is_complete = True
        patches = covering.without_covered(patches)
    return Differences(tuple(described[id(patch)] for patch in patches), is_complete)


def _by_total(
    question: Equivalence, card: Scorecard, plain: Covering, differing: np.ndarray, limit: int
) -> Differences:
    """With the card's total on an axis of its own, as if the other columns left it free."""
    is_old = question.models[0] is card
    own = question.forms[0 if is_old else 1]
    assert isinstance(own, CardForm)
    totals = possible_totals(card)
    at = len(plain.domain)
    axis = Axis(Column("total"), (LOWEST, *map(Cut, totals[:-1]), HIGHEST))
    on_axis: list[Term] = [({at: 1 << part}, total) for part, total in enumerate(totals)]
    less_own = own.clears.total.terms
    # Another card's total is this one's, plus its own terms, less this one's. Equal terms cancel.
    old, new = (
        CardForm([*on_axis, *form.flags.total.terms, *less_own], model)
        if isinstance(form, CardForm) and isinstance(model, Scorecard)
        else form
        for form, model in zip(question.forms, question.models, strict=True)
    )

    def describe(patch: Patch) -> Difference | None:
        parts = list(members(patch.masks.get(at, axis.known)))
        low, high = totals[parts[0]], totals[parts[-1]]
        masks = {other: mask for other, mask in patch.masks.items() if other != at}
        goals = TotalReaches(own.flags.total, low), TotalReaches(own.clears.total, -high)
        if find_box(within(plain.domain, masks), goals, plain.budget) is None:
            return None
        difference = _difference(patch._replace(masks=masks), plain.space.axes)
        ends = None
        if at in patch.masks:
            ends = (low if low > totals[0] else -inf, high if high < totals[-1] else inf)
        return (
            replace(difference, old_total=ends) if is_old else replace(difference, new_total=ends)
        )

    real_totals = card.totals(plain.space.rows_for(differing, card.schema))
    points = np.column_stack([differing, np.searchsorted(totals, real_totals)])
    space = replace(plain.space, axes=(*plain.space.axes, axis))
    covering = Covering(space, (old, new), (*plain.domain, axis.known), plain.budget)
    return _listed(covering, points, limit, _LONG_REGION, _MAX_LONG_REGIONS, describe)


def _difference(patch: Patch, axes: Sequence[Axis]) -> Difference:
    conditions: list[Condition] = []
    known_only = []
    for at, parts in patch.masks.items():
        axis = axes[at]
        column = axis.column
        known = list(members(parts & axis.known))
        has_missing = bool(parts & axis.missing)
        if not column.has_categories:
            ends = (axis.cuts[known[0]], axis.cuts[known[-1] + 1]) if known else (HIGHEST, LOWEST)
            conditions += Region(*ends, missing=has_missing).conditions(column)
            continue
        categories = tuple(column.categories[code] for code in known)
        if has_missing and not parts & axis.unknown:
            known_only.append(column.name)
            conditions.append(Condition(column.name, "in", categories, missing_passes=True))
        else:
            values = Region.of_categories(categories, has_missing, bool(parts & axis.unknown))
            conditions += values.conditions(column, may_say_is_not=True)
    return Difference(tuple(conditions), tuple(known_only), patch.old, patch.new)
