"""Proving that two models agree on every row, or listing where they differ as short rules.

One row on which they differ is widened, a column at a time, for as long as every row inside still
gets the same two predictions. Then the search looks for a differing row outside all regions so far.

A scorecard reaches a total in too many ways to list. So where the regions would be long, its total
becomes one more column: "IF old total = 4 AND age ≤ 30 THEN good → bad".
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd

from ruletree._base.tables import Table
from ruletree._base.wording import Label, join_words, label_text, one_line
from ruletree.columns.column import Column
from ruletree.columns.description import ANY_UNIT
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjuncts, phrases
from ruletree.model.core.form import Form
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, Region
from ruletree.model.sums.card_tables import possible_totals
from ruletree.proofs.assumptions import Assumptions
from ruletree.proofs.goals import ModelGoals, NoneMatches, RuleIndex, SumGoals, TotalReaches
from ruletree.proofs.linear import refuter_for
from ruletree.proofs.questions import Equivalence
from ruletree.proofs.refuting import RealRows
from ruletree.proofs.search import Budget, OutOfBudgetError, find_box
from ruletree.proofs.space import Axis, Masks, PartBox, Space, joint_schema, members, within

_STEPS_FOR_A_REGION = 2000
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
        old_total: The least and greatest total of the old scorecard, if the region is defined
            by that total. An open end is infinite.
        new_total: The range of the new model's total, if only that model is a scorecard.
        old: The old model's prediction.
        new: The new model's prediction.
        n_rows: How many of the given rows are in this region and no earlier one, or None
            without rows.
    """

    conditions: tuple[Condition, ...]
    known_only: tuple[str, ...]
    old: Label
    new: Label
    n_rows: int | None = None
    old_total: tuple[float, float] | None = None
    new_total: tuple[float, float] | None = None

    def phrases(self) -> list[str]:
        """Write the region as a phrase for each column, such as "age ≤ 30"."""
        totals = {"old total": self.old_total, "new total": self.new_total}
        texts = [_total_text(name, *ends) for name, ends in totals.items() if ends]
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


@dataclass(frozen=True, eq=False)
class Agreement:
    """Whether two models agree on every row (`equivalent`, None if unknown), and where not."""

    equivalent: bool | None
    counterexample: pd.DataFrame | None = None
    explanation: tuple[str, ...] = ()
    """The counterexample in sentences, or why the answer is unknown."""
    differences: tuple[Difference, ...] | None = None
    all_differences_listed: bool = False
    assumptions: tuple[str, ...] = ()
    region_notes: tuple[str, ...] = ()
    """Caveats on `differences`, such as which rows no region covers."""
    schema: Schema | None = None
    """The columns that the differences' conditions test."""


def joint_columns(old: Form, new: Form) -> Schema:
    """Return a schema with the columns and categories of both models."""
    schema = joint_schema([old.schema, new.schema], [old.needed_columns, new.needed_columns])
    # Each model checks a table's units itself, and an imported one knows none.
    columns = tuple(
        replace(column, description=column.description.replaced(written_unit=ANY_UNIT))
        for column in schema.columns
    )
    return replace(schema, columns=columns)


def agreement_of(
    old: Form,
    new: Form,
    X: Table | None,
    assumptions: Assumptions,
    budget: Budget,
    max_differences: int,
) -> Agreement:
    """Prove that two models agree, or list the regions where they differ (not for ensembles).

    The `assumptions` are on the models' `joint_columns`.
    """
    schema = joint_columns(old, new)
    space = Space.of(schema, [old, new], assumptions.conditions)
    question = Equivalence(old, new, space)
    refuter = refuter_for(question, RealRows.of(X, schema, [old, new]), assumptions, budget)
    answer = refuter.settle()
    texts = assumptions.texts(answer.whole_columns)
    if answer.holds and not question.is_on_leaves:
        return Agreement(True, differences=(), all_differences_listed=True, assumptions=texts)
    if (refutation := answer.refutation) is None:
        why = () if answer.holds else (answer.why_unknown(question),)
        return Agreement(answer.holds, None, why, assumptions=texts)

    columns = [axis.column for axis in space.axes]
    row = f"A row with {refutation.values_text(columns)}" if columns else "Every row"
    (before,), (after,) = map(refutation.outcome_texts, (old, new))
    sentence = f"{row} gets {before} from the old model, and {after} from the new one."
    explanation = sentence, *refutation.origin_texts()
    if question.is_on_leaves:
        return Agreement(False, refutation.frame, explanation, assumptions=texts)

    domain = question.unblended(refuter.whole_domain)
    blends = domain != refuter.whole_domain
    points = refuter.sample.points
    differing = points[question.refuting_within(domain, points)]
    share = budget.with_steps(_STEPS_FOR_A_REGION * (max_differences + len(space.axes) + 100))
    covering = _Covering(space, question.sides, domain, differing, share)
    found, is_complete = _find_differences(covering, max_differences)
    return Agreement(
        False,
        refutation.frame,
        explanation,
        tuple(replace(one, n_rows=None) if X is None else one for one in found),
        is_complete and not blends,
        assumptions.texts(refuter.whole_columns),
        ("Rows on which a tree blends its leaves are in no region.",) if blends else (),
        schema,
    )


def _find_differences(covering: "_Covering", limit: int) -> tuple[list[Difference], bool]:
    """Return up to `limit` regions where the models differ, and whether the list is complete."""
    card = next((side for side in covering.sides if isinstance(side, SumGoals)), None)
    if (
        card is None
        or any(card.model.link.base_values)
        or card.model.addends != card.model.point_addends
    ):
        return covering.listed(limit)
    if len(totals := possible_totals(card.model)) > _MAX_TOTALS:
        return covering.listed(limit)
    found, is_complete = covering.listed(limit, _MAX_COLUMNS_WITHOUT_TOTAL, 0)
    return (found, True) if is_complete else _CoveringByTotal(covering, card, totals).listed(limit)


class _Patch(NamedTuple):
    """A box in which every row moves from the `old` prediction to the `new` one."""

    masks: Masks
    old: Label
    new: Label


@dataclass(eq=False)
class _Covering:
    """A greedy cover of the rows on which two models differ, by boxes as wide as can be."""

    space: Space
    sides: Sequence[ModelGoals]
    domain: PartBox
    differing: np.ndarray
    """The real rows, as bin indexes, on which the models differ. They are covered first."""
    budget: Budget

    def listed(
        self, limit: int, long_length: int = _LONG_REGION, max_long: int = _MAX_LONG_REGIONS
    ) -> tuple[list[Difference], bool]:
        """Return up to `limit` regions, few of them long, and whether the list is complete."""
        found: list[tuple[Masks, Difference]] = []
        is_complete = False
        with suppress(OutOfBudgetError):
            for patch in self._patches():
                if (difference := self.described(patch)) is None:
                    continue
                lengths = [len(patch.masks), *(len(masks) for masks, _ in found)]
                if len(found) == limit or sum(n > long_length for n in lengths) > max_long:
                    break
                found.append((patch.masks, difference))
            else:
                is_complete = True
            # A later region, or several together, may have covered an earlier one.
            index = RuleIndex([masks for masks, _ in found])
            kept = index.all
            for at, masks in enumerate(index.rules):
                others = NoneMatches(index, kept & ~(1 << at))
                if find_box(within(self.domain, masks), [others], self.budget) is None:
                    kept = others.rules
            found = [found[at] for at in members(kept)]
        return self._counted(found), is_complete

    def _counted(self, found: list[tuple[Masks, Difference]]) -> list[Difference]:
        """Order the regions by the rows that each adds to those before it, and count them."""
        left = {
            at: self.space.holds(within(self.domain, masks), self.differing)
            for at, (masks, _) in enumerate(found)
        }
        counted = []
        while left:
            best = max(left, key=lambda at: (left[at].sum(), -len(found[at][1].conditions)))
            is_inside = left.pop(best)
            counted.append(replace(found[best][1], n_rows=int(is_inside.sum())))
            left = {at: rows & ~is_inside for at, rows in left.items()}
        return counted

    def _patches(self) -> Iterator[_Patch]:
        """Yield boxes, which may overlap, until they hold every row on which the models differ."""
        ways = self.sides[0].beside(self.sides[1], operator.ne)
        found: list[Masks] = []
        differing = self.differing
        while True:
            if len(differing):
                point = differing[0].tolist()
            else:
                index = RuleIndex(found)
                outside = NoneMatches(index, index.all)
                boxes = (find_box(self.domain, [*goals, outside], self.budget) for goals in ways)
                if (box := next((box for box in boxes if box is not None), None)) is None:
                    return
                point = [next(members(parts)) for parts in box]
            yield (patch := self._around(point))
            found.append(patch.masks)
            differing = differing[~self.space.holds(within(self.domain, patch.masks), differing)]

    def _around(self, point: Sequence[int]) -> _Patch:
        """Widen one row, given as bin indexes, into a box in which neither prediction changes."""
        domain = self.domain
        box = [1 << part for part in point]
        old, new = (side.prediction_at(tuple(box)) for side in self.sides)
        exits = [
            side.giving(others)
            for side, own in zip(self.sides, (old, new), strict=True)
            if (others := [other for other in side.predictions if other != own])
        ]

        def exit_from(parts: Sequence[int]) -> PartBox | None:
            """Find rows of a box on which either model's prediction changes, or return None."""
            boxes = (find_box(tuple(parts), [goal], self.budget) for goal in exits)
            return next((found for found in boxes if found is not None), None)

        def free(group: Sequence[int]) -> list[int]:
            """Lift the limits on the columns that need none, by bisection, and return the rest."""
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
        return _Patch(masks, old, new)

    def described(self, patch: _Patch) -> Difference | None:
        """Return a box as a `Difference` with conditions, or None if the box holds no row."""
        conditions: list[Condition] = []
        known_only = []
        for at, parts in patch.masks.items():
            axis = self.space.axes[at]
            column, cuts = axis.column, axis.cuts
            known = list(members(parts & axis.known))
            has_missing = bool(parts & axis.missing)
            if not column.has_categories:
                ends = (cuts[known[0]], cuts[known[-1] + 1]) if known else (HIGHEST, LOWEST)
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


class _CoveringByTotal(_Covering):
    """A `_Covering` that treats a scorecard's total as one more, independent column."""

    def __init__(self, plain: _Covering, card: SumGoals, totals: list[int]) -> None:
        self._plain, self._card, self._totals = plain, card, totals
        axis = Axis(Column("total"), (LOWEST, *map(Cut, totals[:-1]), HIGHEST))
        # A side's total is that column, plus its terms, minus `card`'s. Equal terms cancel.
        on_axis = [({len(plain.domain): 1 << part}, total) for part, total in enumerate(totals)]
        sides = [
            SumGoals(side.model, [*on_axis, *side.flags.total.terms, *card.clears.total.terms])
            if isinstance(side, SumGoals)
            else side
            for side in plain.sides
        ]
        real_totals = card.model.scores(plain.space.rows_for(plain.differing, card.model.schema))
        points = np.hstack([plain.differing, np.searchsorted(totals, real_totals)])
        space = replace(plain.space, axes=(*plain.space.axes, axis))
        super().__init__(space, sides, (*plain.domain, axis.known), points, plain.budget)

    def described(self, patch: _Patch) -> Difference | None:
        card, totals, at = self._card, self._totals, len(self._plain.domain)
        parts = list(members(patch.masks.get(at, self.domain[at])))
        low, high = totals[parts[0]], totals[parts[-1]]
        masks = {other: mask for other, mask in patch.masks.items() if other != at}
        goals = TotalReaches(card.flags.total, low), TotalReaches(card.clears.total, -high)
        if find_box(within(self._plain.domain, masks), goals, self.budget) is None:
            return None
        difference = super().described(patch._replace(masks=masks))
        if difference is None or at not in patch.masks:
            return difference
        ends = (low if low > totals[0] else -inf, high if high < totals[-1] else inf)
        if card is self._plain.sides[0]:
            return replace(difference, old_total=ends)
        return replace(difference, new_total=ends)


def _sayable(axis: Axis, parts: int, allowed: int, own: int) -> int:
    """Narrow a set of numeric bins to one interval, around the bin `own` if that is not missing.

    One interval can be written as a condition. It may span bins that are not `allowed`, since no
    row lies in those.
    """
    if axis.column.has_categories:
        return parts
    runs = []
    is_harmless = parts | ~allowed
    for harmless, run in groupby(range(axis.n_known), lambda part: is_harmless >> part & 1):
        if harmless and parts & (bits := sum(1 << part for part in run)):
            runs.append(bits)
    best = max(runs, key=lambda run: (run >> own & 1, run.bit_count()), default=0)
    return best | parts & axis.missing
