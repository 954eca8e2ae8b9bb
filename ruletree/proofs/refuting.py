"""Settling a question, and choosing the refutation that a reader will believe."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree._base.wording import Label
from ruletree.proofs.questions import Question
from ruletree.proofs.sample import Sample
from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import PartBox, Space, members, within
from ruletree.proofs.sums.nearest import without_needless_changes

_N_RANDOM_ROWS = 5000
_STEPS_FOR_A_PREFERENCE = 2000


@dataclass(frozen=True, eq=False)
class Refutation:
    frame: pd.DataFrame
    """One row, or a pair that differs in one column."""
    predictions: list[Label]
    """What the first model, or the question's cut-off, decides for each of those rows."""
    near: object
    """The label of the real row that it was made from, if any."""
    changed: tuple[str, ...]
    """The columns in which it differs from that row, but for the one that a pair varies."""
    unusual: tuple[str, ...] = ()
    """The columns in which it lies beyond all real rows."""


@dataclass(frozen=True, eq=False)
class Answer:
    holds: bool | None
    refutation: Refutation | None = None
    is_out_of_time: bool = False
    whole_columns: tuple[str, ...] = ()
    """Where the claim holds only if these hold whole numbers, as they do in the real rows."""


def settle(question: Question, sample: Sample, domain: PartBox, budget: Budget) -> Answer:
    """For every row of the domain. Real rows are tried first, as they are the most telling."""
    whole_domain = within(domain, sample.whole_axes)
    if found := _among(question, sample, whole_domain, _real_points(question, sample)):
        return Answer(False, found)
    try:
        box = question.find(domain, budget)
        needs_whole = False
        if box is not None and not all(box := within(box, sample.whole_axes)):
            box = question.find(whole_domain, budget)
            needs_whole = True
    except OutOfBudgetError:
        return Answer(None, is_out_of_time=True)
    if box is not None:
        return Answer(False, _believable(question, sample, whole_domain, box, budget))
    if question.may_blend_in(domain):
        found = _among(question, sample, whole_domain, _random_points(question, whole_domain))
        return Answer(False, found) if found else Answer(None)
    if not needs_whole:
        return Answer(True)
    return Answer(True, whole_columns=narrowed_columns(question.space, domain, whole_domain))


def narrowed_columns(space: Space, wide: PartBox, narrow: PartBox) -> tuple[str, ...]:
    axes = zip(space.axes, wide, narrow, strict=True)
    return tuple(dict.fromkeys(axis.column.name for axis, before, after in axes if before != after))


Candidates = tuple[np.ndarray, np.ndarray | None]
"""Points, and the real row that each is made from."""


def _real_points(question: Question, sample: Sample) -> Candidates:
    """The real rows. For a claim about pairs, some of them beside each other value."""
    rows = np.arange(len(sample.points))
    if question.varied_axis is None:
        return sample.points, rows
    n_parts = len(question.space.axes[-1].values)
    spread = question.rows_to_vary(sample.points)
    points = sample.points[spread].repeat(n_parts, axis=0)
    points[:, -1] = np.tile(np.arange(n_parts), len(spread))
    return points, spread.repeat(n_parts)


def _random_points(question: Question, domain: PartBox) -> Candidates:
    """Rows with missing values, which only the real model can decide."""
    random = np.random.default_rng(0)
    boxes = [box for premise in question.premises if all(box := within(domain, premise))]
    size = _N_RANDOM_ROWS // max(len(boxes), 1) + 1
    points = np.zeros((len(boxes), size, len(domain)), np.intp)
    for box, its_points in zip(boxes, points, strict=True):
        missing_shares = random.random(size) ** 2  # Most rows lack a few values, and some many.
        for at, axis in enumerate(question.space.axes):
            its_points[:, at] = random.choice(list(members(box[at])), size)
            if box[at] & axis.missing:
                its_points[random.random(size) < missing_shares, at] = axis.n_known
    return points.reshape(-1, len(domain)), None


def _among(
    question: Question, sample: Sample, domain: PartBox, candidates: Candidates
) -> Refutation | None:
    """The candidate that refutes the claim with the fewest missing values, and the least change."""
    points, rows = candidates
    refuting = np.flatnonzero(question.space.holds(domain, points))
    if len(refuting):
        refuting = refuting[question.refuted_by(points[refuting])]
    if not len(refuting):
        return None
    n_known = [axis.n_known for axis in question.space.axes]
    n_missing = np.sum(points[refuting] >= n_known, axis=1)
    change = np.zeros(len(refuting))
    if question.varied_axis is not None:
        change = np.abs(points[refuting, question.varied_axis] - points[refuting, -1])
    best = refuting[np.lexsort((change, n_missing))[0]]
    box = tuple(1 << int(part) for part in points[best])
    row = sample.nearest_row(box) if rows is None else int(rows[best])
    return _refutation(question, sample, box, row)


def _believable(
    question: Question, sample: Sample, domain: PartBox, box: PartBox, budget: Budget
) -> Refutation:
    """Keep to ordinary values, and then to those of the nearest real row, where that can be."""

    def prefer(preferences: Iterable[tuple[int, int]]) -> None:
        nonlocal domain, box
        for at, parts in preferences:
            narrower = within(domain, {at: parts})
            found: PartBox | None = within(box, {at: parts})
            if not box[at] & parts:
                found = None
                with suppress(OutOfBudgetError):
                    found = question.find(narrower, budget.with_steps(_STEPS_FOR_A_PREFERENCE))
            if found is not None:
                domain = narrower
                box = found

    if question.finds_single_points:
        return _believable_point(question, sample, domain, box, budget)
    prefer(sample.preferences())
    row = sample.nearest_row(box)
    if row is not None:
        own = ((at, 1 << int(sample.points[row, at])) for at in question.space.index.values())
        prefer((at, part) for at, part in own if at != question.varied_axis)
    return _refutation(question, sample, box, row)


def _believable_point(
    question: Question, sample: Sample, domain: PartBox, box: PartBox, budget: Budget
) -> Refutation:
    """The same with one more search at most, and then by putting back one value at a time."""
    ordinary = domain
    for at, parts in sample.preferences():
        if ordinary[at] & parts:
            ordinary = within(ordinary, {at: parts})
    if not all(own & parts for own, parts in zip(box, ordinary, strict=True)):
        with suppress(OutOfBudgetError):
            box = question.find(ordinary, budget.with_steps(_STEPS_FOR_A_PREFERENCE)) or box
    row = sample.nearest_row(box)
    if row is None:
        return _refutation(question, sample, box, row)
    point = np.array([parts.bit_length() - 1 for parts in box])
    start = point.copy()
    for at in question.space.index.values():
        if at != question.varied_axis and domain[at] >> int(sample.points[row, at]) & 1:
            start[at] = sample.points[row, at]
    point = without_needless_changes(point, start, question.is_refuted_at)
    return _refutation(question, sample, tuple(1 << part for part in point.tolist()), row)


def _refutation(question: Question, sample: Sample, box: PartBox, row: int | None) -> Refutation:
    values = sample.values_in(box, row)
    rows = [values]
    if (varied := question.varied_axis) is not None:
        rows.append(values.copy())
        rows[1][varied] = values[-1]
        rows.sort(key=lambda values: np.nan_to_num(values[varied], nan=np.inf))
    space = question.space
    point = [
        axis.parts_of(np.array([value])) for axis, value in zip(space.axes, values, strict=True)
    ]
    assert question.refuted_by(np.array(point, np.intp).reshape(1, -1))[0], "The model disagrees."
    frame, model = sample.frame(rows, row), question.models[0]
    decided = question.decide(model, model.schema.encode(frame, model.used_columns, warns=False))
    if sample.real is None or row is None:
        return Refutation(frame, decided.tolist(), None, ())
    own = sample.points[row]
    changed = {name for name, at in space.index.items() if point[at][0] != own[at]}
    changed.update(space.schema.columns[position].name for position in sample.filled_in(row))
    if varied is not None:
        changed.discard(space.axes[varied].column.name)
    in_order = tuple(sorted(changed, key=space.schema.positions.__getitem__))
    beyond = (
        at for at, parts in enumerate(point) if not sample.ordinary_parts(at) >> int(parts[0]) & 1
    )
    unusual = tuple(dict.fromkeys(space.axes[at].column.name for at in beyond))
    return Refutation(frame, decided.tolist(), sample.real.labels[row], in_order, unusual)
