"""Claims about every row, each as a search for the rows that would refute it."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.language.claims import Claim, target_column
from ruletree.proofs.forms import Form, Provable, blends, form_of, joint_goals
from ruletree.proofs.search import Budget, Goal, find_box
from ruletree.proofs.space import Masks, PartBox, Space, bits_of, members, within

_MAX_TRIED_ROWS = 20_000

Relation = Callable[[Any, Any], Any]
"""Whether two predictions refute a claim. It takes labels, or arrays of them."""


class Question(ABC):
    """A claim about some models, in a space that is fine enough for it."""

    space: Space
    models: Sequence[Provable]
    premises: Sequence[Masks] = ({},)
    """A refutation lies in one of these."""
    varied_axis: int | None = None
    """For a claim about pairs of rows, the axis whose twin is the space's last."""
    finds_single_points: ClassVar[bool] = False
    """Whether `find` is costly, and its box has one part on each axis."""

    @abstractmethod
    def _cases(self, domain: PartBox) -> Iterator[tuple[PartBox, Iterable[Goal]]]:
        """Searches that between them find every refutation."""

    @abstractmethod
    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        """Which points refute the claim, by the real models' own predictions."""

    def is_refuted_at(self, point: np.ndarray) -> bool:
        return bool(self.refuted_by(point[None])[0])

    def rows_to_vary(self, points: np.ndarray) -> np.ndarray:
        """For a claim about pairs, which of these real rows to try with every other value."""
        n_tries = len(points) * len(self.space.axes[-1].values)
        return np.arange(0, len(points), 1 + n_tries // _MAX_TRIED_ROWS)

    def find(self, domain: PartBox, budget: Budget) -> PartBox | None:
        """A box of refutations among the rows that no tree blends."""
        for start, goals in self._cases(self.unblended(domain)):
            if (box := find_box(start, goals, budget)) is not None:
                return box
        return None

    def may_blend_in(self, domain: PartBox) -> bool:
        """Whether `find` leaves out some of its rows."""
        return self.unblended(domain) != domain

    def unblended(self, domain: PartBox) -> PartBox:
        """The rows that have a known value in each column that a blending tree tests."""
        for model in filter(blends, self.models):
            tested = {column.name: column for column in model.needed_columns}
            for at, axis in enumerate(self.space.axes):
                if axis.column.name in tested:
                    values = axis.values_for(tested[axis.column.name])
                    domain = within(domain, {at: bits_of(~np.isnan(values))})
        return domain

    def _predictions(self, model: Provable, points: np.ndarray) -> np.ndarray:
        return self.decide(model, self.space.rows_for(points, model.schema))

    def decide(self, model: Provable, rows: Rows) -> np.ndarray:
        return model.predict_rows(rows)


class Implication(Question):
    """Every row that matches a premise gets a prediction that passes the conclusion."""

    def __init__(self, model: Provable, claim: Claim, space: Space) -> None:
        self.space = space
        self.models = [model]
        self.premises = space.masks(claim.premises, model.schema)
        self._claim = claim

    @cached_property
    def _form(self) -> Form:
        return form_of(self.models[0], self.space)

    def _is_contrary(self, predictions: np.ndarray) -> np.ndarray:
        target = self.models[0].target
        values = (target.codes(predictions) if target.classes else predictions).astype(float)
        column = target_column(target)
        passes = [condition.passes(values, column) for condition in self._claim.conclusion]
        return ~np.all(passes, axis=0)

    def _cases(self, domain: PartBox) -> Iterator[tuple[PartBox, Iterable[Goal]]]:
        predictions = np.array(self._form.predictions, object)
        if contrary := predictions[self._is_contrary(predictions)].tolist():
            for premise in self.premises:
                yield within(domain, premise), [self._form.giving(contrary)]

    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        boxes = (within(self.space.everything, premise) for premise in self.premises)
        matches = np.any([self.space.holds(box, points) for box in boxes], axis=0)
        return matches & self._is_contrary(self._predictions(self.models[0], points))


class Equivalence(Question):
    """Two models give every row the same prediction."""

    def __init__(self, old: Provable, new: Provable, space: Space) -> None:
        self.space = space
        self.models = [old, new]

    @cached_property
    def forms(self) -> tuple[Form, Form]:
        return form_of(self.models[0], self.space), form_of(self.models[1], self.space)

    @cached_property
    def _goals(self) -> list[tuple[Goal, ...]]:
        return joint_goals(*self.forms, operator.ne)

    def _cases(self, domain: PartBox) -> Iterator[tuple[PartBox, Iterable[Goal]]]:
        return ((domain, goals) for goals in self._goals)

    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        old, new = (self._predictions(model, points).astype(object) for model in self.models)
        return old != new


class Variation(Question):
    """Changing one column alone never changes the prediction in some way.

    `is_refuting` is asked about the predictions at an earlier part of the column and at a later
    one. It is enough to try neighbours: a change between two parts shows between some neighbours.
    """

    def __init__(
        self, model: Provable, name: str, space: Space, is_refuting: Relation, *, is_ordinal: bool
    ) -> None:
        self.space = space.with_twin(name)
        self.models = [model]
        self.varied_axis = self._at = space.index[name]
        self._is_refuting = is_refuting
        axis = space.axes[self._at]
        # A missing value has no place in an order.
        self._n_compared = axis.n_known if is_ordinal else len(axis.values)

    @cached_property
    def _goals(self) -> list[tuple[Goal, ...]]:
        (model,) = self.models
        name = self.space.axes[self._at].column.name
        forms = form_of(model, self.space), form_of(model, self.space, twin_of=name)
        return joint_goals(*forms, self._is_refuting)

    def _cases(self, domain: PartBox) -> Iterator[tuple[PartBox, Iterable[Goal]]]:
        for start in neighbouring_pairs(domain, self._at, self._n_compared):
            for goals in self._goals:
                yield start, goals

    def refuted_by(self, points: np.ndarray) -> np.ndarray:
        pair = np.sort(points[:, [self._at, -1]], axis=1)
        predictions = []
        for parts in pair.T:
            moved = points.copy()
            moved[:, self._at] = parts
            predictions.append(self._predictions(self.models[0], moved))
        return (pair[:, 1] < self._n_compared) & self._is_refuting(*predictions)


def neighbouring_pairs(domain: PartBox, at: int, n_compared: int) -> Iterator[PartBox]:
    """The domain with one part on an axis, and the next on its twin, among the first so many."""
    twin = len(domain) - 1
    parts = members(domain[at] & domain[twin])
    for earlier, later in pairwise(part for part in parts if part < n_compared):
        yield within(domain, {at: 1 << earlier, twin: 1 << later})


def going_against(sign: int, pos_label: Label | None) -> Relation:
    """What refutes that a higher value never lowers (+1) or never raises (-1) the prediction.

    Among classes, `pos_label` is above the others. Without one, predictions are numbers.
    """

    def rank(prediction: Any) -> Any:
        return prediction if pos_label is None else prediction == pos_label

    is_against = operator.gt if sign > 0 else operator.lt
    return lambda at_lower, at_higher: is_against(rank(at_lower), rank(at_higher))
