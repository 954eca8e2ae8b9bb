"""The claims of questions.py for an ensemble, each as inequalities on the leaves of its trees."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import permutations, product

import numpy as np

from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.ensemble import Ensemble
from ruletree.proofs.forms import Provable
from ruletree.proofs.questions import (
    Equivalence,
    Implication,
    Question,
    Relation,
    Variation,
    neighbouring_pairs,
)
from ruletree.proofs.search import Budget
from ruletree.proofs.space import PartBox, Space, within
from ruletree.proofs.sums.cases import Case, find_answer
from ruletree.proofs.sums.forms import Inequality, SumForm, rule_leaves
from ruletree.proofs.sums.leaves import Leaves
from ruletree.proofs.sums.pairing import Pairing, meeting_leaves, padded
from ruletree.proofs.sums.search import Problem

_MAX_SCORED_ROWS = 1500
_MAX_PAIRS_PER_LEAF = 4  # With more, two ensembles have too little in common to be paired.


class EnsembleQuestion(Question):
    finds_single_points = True
    threshold: tuple[int, float] | None = None
    """As in `SumForm`."""

    def decide(self, model: Provable, rows: Rows) -> np.ndarray:
        if self.threshold is None:
            return super().decide(model, rows)
        positive, probability = self.threshold
        is_positive = model.outputs(rows)[:, positive] >= probability
        return model.target.class_array[np.where(is_positive, positive, 1 - positive)]

    @abstractmethod
    def _sum_cases(self, domain: PartBox) -> Iterator[Case]:
        """Between them they hold every refutation."""

    def find(self, domain: PartBox, budget: Budget) -> PartBox | None:
        cases = list(self._sum_cases(self.unblended(domain)))
        point = find_answer(cases, self.space, self.is_refuted_at, budget)
        return None if point is None else tuple(1 << part for part in point.tolist())

    @cached_property
    def _sum(self) -> SumForm:
        model = self.models[0]
        assert isinstance(model, Ensemble)
        return replace(SumForm.of(model, self.space), threshold=self.threshold)


def _case(box: PartBox, leaves: Leaves, inequalities: Sequence[Inequality]) -> Case:
    return Case(box, partial(Problem, leaves, inequalities))


class EnsembleImplication(EnsembleQuestion, Implication):
    def _sum_cases(self, domain: PartBox) -> Iterator[Case]:
        for premise, inequalities in product(self.premises, self._contrary_ways()):
            yield _case(within(domain, premise), self._sum.leaves, inequalities)

    def _contrary_ways(self) -> Iterator[list[Inequality]]:
        form = self._sum
        target = self.models[0].target
        if target.classes:
            contrary = np.flatnonzero(self._is_contrary(target.class_array))
            yield from map(form.decides, contrary.tolist())
            return
        for condition in self._claim.conclusion:
            if not condition.is_bound:
                yield []
                continue
            sign = -1.0 * condition.direction
            # The link rounds too, so the threshold gives way a little.
            threshold = condition.threshold - sign * 1e-12 * abs(condition.threshold)
            yield [form.reaches(np.array([sign]), sign * form.link.score_of(threshold))]


def _turns(is_refuting: Relation, classes: Sequence[Label]) -> list[tuple[int, int]]:
    """The class codes from and to which a change refutes a claim. Numbers fall from 1 to 0."""
    labels = classes or (0.0, 1.0)
    pairs = permutations(range(len(labels)), 2)
    return [
        (first, second) for first, second in pairs if is_refuting(labels[first], labels[second])
    ]


def _turning(
    old: SumForm, new: SumForm, pairing: Pairing, turn: tuple[int, int], *, has_classes: bool
) -> Problem:
    """What holds where the paired sums go from one class to another, or a number falls or rises.

    The first two are zero in each tree in which nothing changes.
    """
    before, after = turn
    weights = new.weights(after, before)
    # Rounding keeps order. So if no term moves towards the new class, the rounded sum does not.
    moves = (new.values[pairing.seconds] - old.values[pairing.firsts]) * weights
    base_moves = np.subtract(new.link.base_values, old.link.base_values) * weights
    some_term_moves = Inequality(np.any(moves > 0, axis=1) * 1.0, 0 if any(base_moves > 0) else 1)
    if not has_classes:
        rise = pairing.of_both(old.reaches(-weights, 0.0), new.reaches(weights, 0.0))
        return Problem(pairing.leaves, [rise, some_term_moves])
    rise = pairing.of_both(old.beats(before, after), new.beats(after, before))
    decisions = [
        *map(pairing.of_first, old.decides(before)),
        *map(pairing.of_second, new.decides(after)),
    ]
    return Problem(pairing.leaves, [rise, some_term_moves, *decisions], is_band=True)


def _apart(turning: Problem) -> Problem:
    """Only that the sums move apart, wherever the cut-off lies."""
    return Problem(turning.leaves, turning.inequalities[:2])


class EnsembleVariation(EnsembleQuestion, Variation):
    """Between two neighbouring parts, only the trees that have that cut differ.

    A pair of rows shares every other tree. So it is first asked whether those few can move the
    score the wrong way at all, and only then whether that can happen at the cut-off.
    """

    def _sum_cases(self, domain: PartBox) -> Iterator[Case]:
        turns = _turns(self._is_refuting, self.models[0].target.classes)
        boxes = neighbouring_pairs(domain, self._at, self._n_compared)
        # A cut that many leaves hang on is the likeliest to turn a decision.
        for box in sorted(boxes, key=self._n_leaves_at_cut, reverse=True):
            for turn in turns:
                yield Case(
                    box, partial(self._problem, box, turn), partial(self._relaxed, box, turn)
                )

    def rows_to_vary(self, points: np.ndarray) -> np.ndarray:
        """Scoring is costly, so they are fewer: those that are nearest to another decision."""
        (model,) = self.models
        rows = np.arange(0, len(points), 1 + len(points) // _MAX_SCORED_ROWS)
        if model.target.classes:
            outputs = model.outputs(self.space.rows_for(points[rows], model.schema))
            margins = outputs.max(axis=1)
            if self.threshold is not None:
                margins = np.abs(outputs[:, self.threshold[0]] - self.threshold[1])
            rows = rows[np.argsort(margins, kind="stable")]
        return rows[: 1 + _MAX_SCORED_ROWS // len(self.space.axes[-1].values)]

    @cached_property
    def _other_axes(self) -> Leaves:
        return self._sum.leaves.without([self._at])

    @cached_property
    def _tests(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The leaves that test the column, the distinct tests, and each leaf's among those."""
        leaves, tests = self._sum.leaves.tests_on(self._at)
        return leaves, *np.unique(tests, return_inverse=True)

    def _passing(self, box: PartBox) -> np.ndarray:
        """For each distinct test, whether it passes the box's earlier part, and its later."""
        parts = np.array([box[self._at].bit_length() - 1, box[-1].bit_length() - 1])
        return self._sum.leaves.tests.passing(self._tests[1], parts)

    def _n_leaves_at_cut(self, box: PartBox) -> int:
        earlier, later = self._passing(box).T
        return int(np.count_nonzero((earlier != later)[self._tests[2]]))

    def _pairs(self, box: PartBox) -> tuple[np.ndarray, np.ndarray]:
        """The leaves that a row can leave at the cut, each with one that it then enters."""
        testing, _, places = self._tests
        earlier, later = self._passing(box)[places].T
        leaves = self._other_axes
        pairs = meeting_leaves(leaves, testing[earlier & ~later], leaves, testing[later & ~earlier])
        assert pairs is not None
        return pairs

    def _problem(
        self, box: PartBox, turn: tuple[int, int], trees: np.ndarray | None = None
    ) -> Problem:
        """On these trees, or on all."""
        leaves = self._other_axes
        testing, _, places = self._tests
        is_shared = (
            np.ones(leaves.n_leaves, bool) if trees is None else np.isin(leaves.trees, trees)
        )
        is_shared[testing[~np.all(self._passing(box)[places], axis=1)]] = False
        pairing = Pairing.within(leaves, self._pairs(box), np.flatnonzero(is_shared))
        has_classes = bool(self.models[0].target.classes)
        return _turning(self._sum, self._sum, pairing, turn, has_classes=has_classes)

    def _relaxed(self, box: PartBox, turn: tuple[int, int]) -> Problem | None:
        form = self._sum
        left, entered = self._pairs(box)
        moves = (form.values[entered] - form.values[left]) * form.weights(turn[1], turn[0])
        if not np.any(moves > 0):  # Each tree is monotone here.
            return None
        return _apart(self._problem(box, turn, form.leaves.trees[left]))


class EnsembleEquivalence(EnsembleQuestion, Equivalence):
    """At least one of the two models is an ensemble."""

    def _sum_cases(self, domain: PartBox) -> Iterator[Case]:
        old, new = (_Side(model, self.space) for model in self.models)
        classes = self.models[0].target.classes
        if (paired := self._paired(old, new)) is not None:
            for turn in permutations(range(len(classes) or 2), 2):
                turning = partial(_turning, *paired, turn, has_classes=bool(classes))
                yield Case(domain, turning, partial(_apart, turning()))
            return
        leaves = old.leaves.followed_by(new.leaves)
        if not classes:  # Numbers that are made in different ways differ nearly everywhere.
            yield _case(domain, leaves, [])
        sizes = old.leaves.n_leaves, new.leaves.n_leaves
        for before, after in product(classes, self.models[1].target.classes):
            if before == after:
                continue
            for first, second in product(old.ways_to(before), new.ways_to(after)):
                yield Case(domain, partial(_side_by_side, leaves, sizes, first, second))

    def _paired(self, old: "_Side", new: "_Side") -> tuple[SumForm, SumForm, Pairing] | None:
        """If they have one link and much in common, as after an edit or more rounds."""
        if not (isinstance(old.model, Ensemble) and isinstance(new.model, Ensemble)):
            return None
        if old.model.target.classes != new.model.target.classes:
            return None
        if not old.model.link.has_same_shape_as(new.model.link):
            return None
        n_trees = max(old.leaves.n_trees, new.leaves.n_trees)
        forms = padded(old.form, n_trees), padded(new.form, n_trees)
        max_pairs = _MAX_PAIRS_PER_LEAF * (old.leaves.n_leaves + new.leaves.n_leaves)
        pairing = Pairing.of(forms[0].leaves, forms[1].leaves, max_pairs)
        return None if pairing is None else (*forms, pairing)


def _side_by_side(
    leaves: Leaves, sizes: tuple[int, int], first: list[Inequality], second: list[Inequality]
) -> Problem:
    """`leaves` are those of two models, one after the other, and each has its inequalities."""
    before = [Inequality(np.pad(gains, (0, sizes[1])), least) for gains, least in first]
    after = [Inequality(np.pad(gains, (sizes[0], 0)), least) for gains, least in second]
    return Problem(leaves, before + after if sizes[0] < sizes[1] else after + before)


class _Side:
    """Any provable model as leaves. A list or a tree has a small tree for each rule."""

    def __init__(self, model: Provable, space: Space) -> None:
        self.model = model
        if isinstance(model, DecidedByOneRule):
            self._rules = model.as_rules().with_default
            masks = space.masks((rule.conditions for rule in self._rules), model.schema)
            self.leaves, self._matches = rule_leaves(masks, space)
        else:
            self.form = SumForm.of(model, space)
            self.leaves = self.form.leaves

    def ways_to(self, label: Label) -> Iterator[list[Inequality]]:
        """Sets of inequalities, one of which holds wherever the model decides this class."""
        if not isinstance(self.model, DecidedByOneRule):
            yield self.form.decides(self.model.target.code(label))
            return
        gains = np.zeros(self.leaves.n_leaves)
        for rule, leaf in zip(self._rules, self._matches, strict=True):
            if rule.prediction != label:
                gains[leaf] = -1
                continue
            # This rule matches, and no earlier one for another class does.
            own = gains.copy()
            own[leaf] = 1
            yield [Inequality(own, 1)]
