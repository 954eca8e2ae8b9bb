"""Claims about every row, each as a search for a counterexample.

There are two engines. Rule lists, trees and scorecards become goals for `find_box`, which gives a
box of counterexamples. Any other sum, such as a booster, becomes inequalities on its leaves for
`find_answer`, which gives one. The real models' own predictions confirm what either finds.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise, permutations, product
from typing import cast

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree.columns.rows import Rows
from ruletree.language.claims import Claim
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import Predictor, is_own, predictor_of
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.sum import Sum
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.goals import ModelGoals, Relation, goals_of
from ruletree.proofs.search import Budget, Goal, find_box
from ruletree.proofs.space import (
    Masks,
    PartBox,
    Space,
    bits_of,
    members,
    needs_leaves,
    point_box,
    within,
)
from ruletree.proofs.sums.leaves import Inequality, Leaves, Problem
from ruletree.proofs.sums.lowering import LeafSum, lower
from ruletree.proofs.sums.pairing import CutPairings, Pairing
from ruletree.proofs.sums.portfolio import Subproblem, find_answer

_MAX_TRIED_ROWS = 20_000
_MAX_SCORED_ROWS = 1500


def is_provable(model: Predictor | None) -> bool:
    """Return whether claims can be proved of a model: a list, tree or sum, but no density."""
    return isinstance(model, DecidedByOneRule | Sum) and not model.is_density


def provable_of(model: object, function: str) -> Form:
    """Return a model's rule list, tree or sum, or raise an error on what `function` takes."""
    predictor = predictor_of(model) if is_own(model) else None
    if not (isinstance(predictor, Form) and is_provable(predictor)):
        found = type(model).__name__ if predictor is None else predictor.description
        raise RuletreeError(
            f"{function} takes a rule list, a decision tree or a scorecard, or a model that "
            f"import_model takes, not {found}. from_sklearn imports scikit-learn's trees, and "
            "extract_rules imitates any model."
        )
    return predictor


class Question(ABC):
    """A claim about some models, with the `Space` of rows to search for a counterexample."""

    space: Space
    models: Sequence[Form]
    premises: Sequence[Masks] = ({},)
    """The claim's IF side, as alternatives. A counterexample must match one of them."""
    varied_axis: int | None = None
    """For a claim on pairs of rows, the column that differs. The last axis is its second value."""
    cut_off: CutOff | None = None
    """A probability threshold that decides in place of the model. Only for sums of trees."""

    @abstractmethod
    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        """Return whether the real models make each point (bin indexes) a counterexample."""

    @cached_property
    @abstractmethod
    def _goals(self) -> Sequence[Sequence[Goal]]:
        """Alternative sets of search goals. Every counterexample meets all the goals of one set."""

    @abstractmethod
    def _subproblems(self, boxes: list[PartBox]) -> Iterator[Subproblem]:
        """Yield searches among leaves that together cover every counterexample in these boxes."""

    def _boxes(self, domain: PartBox) -> Iterable[PartBox]:
        """Return the boxes within `domain` in which a counterexample may lie."""
        return (within(domain, premise) for premise in self.premises)

    @cached_property
    def is_on_leaves(self) -> bool:
        """Whether a model is a sum such as a booster, and so needs the slower search of leaves."""
        return any(map(needs_leaves, self.models))

    @cached_property
    def _sum(self) -> LeafSum:
        return LeafSum.of(cast(Sum, self.models[0]), self.space, self.cut_off)

    def find(self, domain: PartBox, budget: Budget) -> PartBox | None:
        """Find a box of counterexamples in `unblended(domain)`. None proves that there is none."""
        boxes = list(self._boxes(self.unblended(domain)))
        if self.is_on_leaves:
            point = find_answer(self._subproblems(boxes), self.space, self.is_refuted_at, budget)
            return None if point is None else point_box(point)
        found = (find_box(box, goals, budget) for box, goals in product(boxes, self._goals))
        return next((box for box in found if box is not None), None)

    def is_refuted_at(self, point: np.ndarray) -> bool:
        return bool(self.refuted_by(point[None])[0])

    def refuting_within(self, domain: PartBox, points: np.ndarray) -> np.ndarray:
        """Return the positions of the points that lie in a domain and refute the claim."""
        inside = np.flatnonzero(self.space.holds(domain, points))
        return inside[self.refuted_by(points[inside])] if len(inside) else inside

    def real_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points to try before any search, and the real row that each is made from."""
        return points, np.arange(len(points))

    def unblended(self, domain: PartBox) -> PartBox:
        """Narrow `domain` to the rows for which no tree blends leaves over a missing value."""
        for model in self.models:
            tested = {column.name: column for column in model.needed_columns if model.blends}
            for at, axis in enumerate(self.space.axes):
                if axis.column.name in tested:
                    values = axis.values_for(tested[axis.column.name])
                    domain = within(domain, {at: bits_of(~np.isnan(values))})
        return domain

    def decide(self, model: Form, rows: Rows) -> np.ndarray:
        """Return a model's predictions, or the decisions of the question's cut-off."""
        if self.cut_off is None:
            return model.predict_rows(rows)
        return model.target.decode(self.cut_off.decide(model.outputs(rows)))

    def _predictions(self, model: Form, points: np.ndarray) -> np.ndarray:
        return self.decide(model, self.space.rows_for(points, model.schema))


class Implication(Question):
    """An IF-THEN claim: every row that matches the IF gets a prediction that fits the THEN."""

    def __init__(self, model: Form, claim: Claim, space: Space) -> None:
        self.space = space
        self.models = [model]
        self.premises = space.masks(claim.premises, model.schema)
        self.conclusion = claim.conclusion

    def is_contrary(self, predictions: np.ndarray) -> np.ndarray:
        target = self.models[0].target
        values = target.codes(predictions).astype(float)
        return ~np.all([own.passes(values, target.column) for own in self.conclusion], axis=0)

    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        boxes = self._boxes(self.space.everything)
        matches = np.any([self.space.holds(box, points) for box in boxes], axis=0)
        return matches & self.is_contrary(self._predictions(self.models[0], points))

    @cached_property
    def _goals(self) -> Sequence[Sequence[Goal]]:
        own = goals_of(self.models[0], self.space)
        predictions = np.array(own.predictions, object)
        contrary = predictions[self.is_contrary(predictions)].tolist()
        return [[own.giving(contrary)]] if contrary else []

    def _subproblems(self, boxes: list[PartBox]) -> Iterator[Subproblem]:
        for box, inequalities in product(boxes, self._sum.ways_to_fail(self.conclusion)):
            yield Subproblem(box, partial(Problem, self._sum.leaves, inequalities))


class Equivalence(Question):
    """The claim that two models give every row the same prediction."""

    def __init__(self, old: Form, new: Form, space: Space) -> None:
        self.space = space
        self.models = [old, new]

    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        old, new = (self._predictions(model, points).astype(object) for model in self.models)
        return old != new

    @cached_property
    def sides(self) -> tuple[ModelGoals, ModelGoals]:
        """The goals of the old model and of the new one."""
        return goals_of(self.models[0], self.space), goals_of(self.models[1], self.space)

    @cached_property
    def _goals(self) -> Sequence[Sequence[Goal]]:
        return self.sides[0].beside(self.sides[1], operator.ne)

    def _subproblems(self, boxes: list[PartBox]) -> Iterator[Subproblem]:
        (box,) = boxes
        old, new = (lower(model, self.space) for model in self.models)
        are_alike = all(map(needs_leaves, self.models))
        if are_alike and (pairs := Pairing.of(cast(LeafSum, old), cast(LeafSum, new))):
            for turn in permutations(range(len(pairs.old.labels)), 2):
                yield Subproblem(box, partial(pairs.problem, turn), partial(pairs.relaxation, turn))
            return
        leaves = old.leaves.followed_by(new.leaves)
        label_pairs = list(product(*(model.target.classes for model in self.models)))
        if not label_pairs:  # Numbers that are made in different ways differ nearly everywhere.
            yield Subproblem(box, partial(Problem, leaves, []))
        for before, after in label_pairs:
            for ways in product(old.ways_to(before), new.ways_to(after)) if before != after else ():
                yield Subproblem(box, partial(_side_by_side, leaves, old.leaves.n_leaves, *ways))


def _side_by_side(
    leaves: Leaves, n_old: int, old: list[Inequality], new: list[Inequality]
) -> Problem:
    """Make one problem of two models' inequalities, with those of the smaller model first.

    `leaves` has the old model's `n_old` leaves and then the new one's, so gains are padded with 0.
    """
    n_new = leaves.n_leaves - n_old
    before = [Inequality(np.pad(gains, (0, n_new)), least) for gains, least in old]
    after = [Inequality(np.pad(gains, (n_old, 0)), least) for gains, least in new]
    return Problem(leaves, before + after if n_old < n_new else after + before)


class Variation(Question):
    """The claim that changing only one column never changes the prediction in a given way.

    `is_refuting` gets the predictions at an earlier bin of the column and at a later one. Trying
    adjacent bins is enough: a change between any two bins shows between some adjacent ones.
    """

    varied_axis: int

    def __init__(
        self, model: Form, name: str, space: Space, is_refuting: Relation, *, is_ordinal: bool
    ) -> None:
        self.space = space.with_twin(name)
        self.models = [model]
        self.varied_axis = space.index[name]
        self.is_refuting = is_refuting
        self.is_ordinal = is_ordinal
        axis = self.space.axes[-1]
        # A missing value has no place in an order.
        self._n_compared = axis.n_known if is_ordinal else len(axis.values)

    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        pair = np.sort(points[:, [self.varied_axis, -1]], axis=1)
        predictions = []
        for parts in pair.T:
            moved = points.copy()
            moved[:, self.varied_axis] = parts
            predictions.append(self._predictions(self.models[0], moved))
        return (pair[:, 1] < self._n_compared) & self.is_refuting(*predictions)

    def real_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pair some real rows with each bin of the varied column. Return also each pair's row."""
        n_parts = len(self.space.axes[-1].values)
        if self.is_on_leaves:  # Scoring is costly, so take the few that are nearest to a decision.
            rows = np.arange(0, len(points), 1 + len(points) // _MAX_SCORED_ROWS)
            margins = self._sum.margins(self.space.rows_for(points[rows], self.models[0].schema))
            rows = rows[np.argsort(margins, kind="stable")]
            rows = rows[: 1 + _MAX_SCORED_ROWS // n_parts]
        else:
            rows = np.arange(0, len(points), 1 + len(points) * n_parts // _MAX_TRIED_ROWS)
        pairs = points[rows].repeat(n_parts, axis=0)
        pairs[:, -1] = np.tile(np.arange(n_parts), len(rows))
        return pairs, rows.repeat(n_parts)

    def _boxes(self, domain: PartBox) -> Iterable[PartBox]:
        return neighbouring_pairs(domain, self.varied_axis, self._n_compared)

    @cached_property
    def _goals(self) -> Sequence[Sequence[Goal]]:
        later = goals_of(self.models[0], self.space, twin_of=self.varied_axis)
        return goals_of(self.models[0], self.space).beside(later, self.is_refuting)

    def _subproblems(self, boxes: list[PartBox]) -> Iterator[Subproblem]:
        pairings, labels = CutPairings(self._sum, self.varied_axis), self._sum.labels
        turns = [
            (before, after)
            for before, after in permutations(range(len(labels)), 2)
            if self.is_refuting(labels[before], labels[after])
        ]
        # A threshold that many leaves test is the likeliest to change a decision.
        for box, turn in product(sorted(boxes, key=pairings.n_leaves_at_cut, reverse=True), turns):
            relaxation = partial(pairings.relaxation, box, turn)
            yield Subproblem(box, partial(pairings.problem, box, turn), relaxation)


def neighbouring_pairs(domain: PartBox, at: int, n_compared: int) -> Iterator[PartBox]:
    """Yield a box for each two adjacent bins of column `at`, among its first `n_compared`.

    The box has the earlier bin on axis `at`, and the later one on the last axis.
    """
    twin = len(domain) - 1
    parts = members(domain[at] & domain[twin])
    for earlier, later in pairwise(part for part in parts if part < n_compared):
        yield within(domain, {at: 1 << earlier, twin: 1 << later})
