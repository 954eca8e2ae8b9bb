"""Settling a claim on linear models by integer programming.

A slope has no bins that stand for all its values. So here a column of numbers is one unknown
number, with a Boolean for its being missing, and each category has a Boolean. Every score is linear
in these, and so a counterexample is a solution of a few inequalities. A strict one is asked to hold
by a margin, which the solver makes as large as it can.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations, product
from typing import NamedTuple, cast

import numpy as np

from ruletree.columns.rows import Rows
from ruletree.model.sums.linear import LinearModel
from ruletree.proofs.assumptions import Assumptions
from ruletree.proofs.integer_programs import MAGNIFICATION, TOLERANCE, minimise
from ruletree.proofs.questions import Implication, Question, Variation
from ruletree.proofs.refuting import Answer, RealRows, Refutation, Refuter
from ruletree.proofs.search import Budget, OutOfBudgetError
from ruletree.proofs.space import PartBox, bits_of, flags_of, within
from ruletree.proofs.sums.lowering import Lead, LeafSum

_LEAST_MARGIN = 30 * TOLERANCE
_TRIED_VALUES = 9
_TRIED_ROWS = 2000


class _Side(NamedTuple):
    """One of the predictions that a claim is about: a model's, for the first or the second row."""

    model: LinearModel
    axes: dict[str, int]


Demand = tuple[Sequence[float], Lead]
"""A `Lead` on the sum of the sides' scores, each times its factor."""


class _Program:
    """An integer program that makes a margin, its last unknown, as large as it can."""

    def __init__(self, n_unknowns: int) -> None:
        self._size = size = n_unknowns + 1
        self._lows, self._highs = np.zeros(size), np.ones(size)
        self._is_whole = np.arange(size) < n_unknowns
        self.units = np.ones(size)
        """How much of each unknown the solver counts as 1, since it drops tiny factors."""
        self._lows[-1], self.units[-1] = _LEAST_MARGIN, 1 / MAGNIFICATION
        self._largest = np.zeros(size)
        self._lines: list[tuple[np.ndarray, float, float]] = [(np.zeros(size), 0.0, 0.0)]

    def _require(self, factors: dict[int, float], low: float, high: float = np.inf) -> None:
        line = np.bincount(list(factors), list(factors.values()), self._size)
        self._lines.append((line, low, high))

    def demand(self, gains: np.ndarray, least: float, is_strict: bool) -> None:
        line = np.append(gains, -1.0 * is_strict) * MAGNIFICATION
        self._largest = np.maximum(self._largest, np.abs(line))
        self._lines.append((line, least * MAGNIFICATION, np.inf))

    def one_of(self, start: int, is_allowed: np.ndarray) -> None:
        self._highs[start : start + len(is_allowed)] = is_allowed
        self._require(dict.fromkeys(range(start, start + len(is_allowed)), 1.0), 1, 1)

    def number(
        self, at: int, ends: tuple[float, float], may_be_known: bool, may_lack: bool, is_whole: bool
    ) -> None:
        """Make the unknown `at` a number, and the next one its being missing. Demands go first."""
        self._lows[at : at + 2] = -np.inf, not may_be_known
        self._highs[at : at + 2] = np.inf, may_lack
        self._is_whole[at] = is_whole and not 0 < self._largest[at] < 1e-4
        unit = self.units[at] = 1 if self._is_whole[at] else 1 / (self._largest[at] or 1)
        for sign, end in zip((1, -1), ends, strict=True):
            if np.isfinite(end):  # Where the value is missing, this holds the number at 0.
                least = (np.ceil(sign * end) if is_whole else sign * end) / unit
                self._require({at: sign / unit, at + 1: least}, least)

    def in_order(self, first: int, second: int, ranks: Iterable[int]) -> None:
        """Require that the value whose unknowns start at `first` is not above the other."""
        factors = dict(enumerate(rank / self.units[first] for rank in ranks))
        lower = {first + at: -factor for at, factor in factors.items()}
        self._require(lower | {second + at: factor for at, factor in factors.items()}, 0)

    def solve(self, budget: Budget) -> np.ndarray | None:
        """Return the unknowns, or None if there is no solution."""
        budget.spend()
        matrix, least, most = map(np.array, zip(*self._lines, strict=True))
        # The margin must exceed what a whole number that is a little off could add.
        self._lows[-1] *= max(1, self._largest[self._is_whole].max(initial=0) / MAGNIFICATION)
        found, is_complete = minimise(
            -1.0 * (np.arange(self._size) == self._size - 1),
            self._is_whole,
            (self._lows / self.units, self._highs / self.units),
            [(matrix * self.units, least, most)],
            gap=0.5,  # Any fair margin will do.
            seconds=budget.seconds_left,
        )
        if found is None and not is_complete:
            raise OutOfBudgetError
        return None if found is None else found * self.units


def refuter_for(
    question: Question, real: RealRows | None, assumptions: Assumptions, budget: Budget
) -> Refuter:
    """Return the search that suits the question's models, which are all linear or none."""
    is_linear = isinstance(question.models[0], LinearModel)
    return (LinearRefuter if is_linear else Refuter)(question, real, assumptions, budget)


class LinearRefuter(Refuter):
    """The search for a counterexample, which here is a value for each axis and not a bin."""

    def settle(self) -> Answer:
        if self.sample.real is not None and (found := self._among_real_rows()):
            return Answer(False, found)
        whole = [at for at in self.sample.whole_axes if self._is_number[at]]
        problems = list(product(self._boxes, self._ways()))
        is_a_tie = rests_on_whole = False
        try:
            for box, demands in problems:
                if self._solve(box, demands, ()) is None:
                    continue
                for is_ordinary, is_roomy in (True, True), (False, True), (False, False):
                    values = self._solve(box, demands, whole, is_ordinary, is_roomy)
                    if values is not None and self._refute(values[None])[0]:
                        return Answer(False, self._near_a_real_row(values))
                is_a_tie |= values is not None
                rests_on_whole = True
        except OutOfBudgetError:
            return Answer(None, is_out_of_budget=True)
        if is_a_tie:
            return Answer(None, is_a_tie=True)
        names = dict.fromkeys(self._space.axes[at].column.name for at in whole)
        return Answer(True, whole_columns=tuple(names) * rests_on_whole)

    @cached_property
    def _sides(self) -> list[_Side]:
        question, index = self._question, dict(self._space.index)
        sides = [_Side(cast(LinearModel, model), index) for model in question.models]
        if question.varied_axis is not None:
            twin = {self._space.axes[-1].column.name: len(self._space.axes) - 1}
            sides.append(_Side(sides[0].model, index | twin))
        return sides

    @cached_property
    def _is_number(self) -> list[bool]:
        return [not axis.column.has_categories for axis in self._space.axes]

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each axis's unknowns start. A number has two: its value, and being missing."""
        sizes = zip(self._space.axes, self._is_number, strict=True)
        return np.cumsum([0, *(2 if is_number else len(axis.values) for axis, is_number in sizes)])

    @cached_property
    def _amounts(self) -> np.ndarray:
        """What each unknown adds, by side and then by score. NaN if the model refuses it."""
        n_scores = max(model.link.n_scores for model, _ in self._sides)
        amounts = np.zeros((len(self._sides), self._starts[-1], n_scores))
        for own, (model, axes) in zip(amounts, self._sides, strict=True):
            for position, term in model.terms.items():
                column = model.schema.columns[position]
                at = axes[column.name]
                cells = self._space.axes[at].values_for(column)
                added = term.amounts if term.is_slope else term.values(cells)
                own[self._starts[at] : self._starts[at + 1], : added.shape[1]] = added
        return amounts

    @cached_property
    def _boxes(self) -> list[PartBox]:
        """The allowed rows that match the claim's IF, without the values that a model refuses."""
        is_taken, masks = ~np.isnan(self._amounts).any(axis=(0, 2)), {}
        for at, axis in enumerate(self._space.axes):
            own = is_taken[self._starts[at] : self._starts[at + 1]]
            masks[at] = (
                axis.known | axis.missing * int(own[1]) if self._is_number[at] else bits_of(own)
            )
        if isinstance(question := self._question, Variation) and question.is_ordinal:
            masks |= dict.fromkeys(
                [question.varied_axis, len(masks) - 1], self._space.axes[-1].known
            )
        boxes = (within(within(self._domain, masks), own) for own in question.premises)
        return [box for box in boxes if all(box)]

    def _refuting(self, *predictions: np.ndarray) -> np.ndarray:
        """Tell which of the sides' predictions go against the claim."""
        if isinstance(question := self._question, Implication):
            return question.is_contrary(*predictions)
        first, second = (own.astype(object) for own in predictions)
        is_variation = isinstance(question, Variation)
        return (
            cast(Variation, question).is_refuting(first, second)
            if is_variation
            else first != second
        )

    def _ways(self) -> Iterator[list[Demand]]:
        """Yield sets of demands, one of which every counterexample meets."""
        question, models, up = self._question, [own.model for own in self._sides], np.ones(1)
        if all(model.target.classes for model in models):
            for labels in product(*(model.target.classes for model in models)):
                if self._refuting(*(np.array([label]) for label in labels))[0]:
                    yield [own for pair in enumerate(labels) for own in self._deciding(*pair)]
        elif isinstance(question, Implication):
            for own in question.conclusion:
                score = models[0].link.score_of(own.threshold)
                is_strict = bool(own.passes(np.array([own.threshold]), models[0].target.column)[0])
                yield [((1,), Lead(-own.direction * up, -own.direction * score, is_strict))]
        else:
            if len({model.link.function for model in models}) > 1:
                yield []
            for first, second in permutations([0.0, 1.0]):
                if self._refuting(np.array([first]), np.array([second]))[0]:
                    yield [((first - second, second - first), Lead(up, 0.0, True))]

    def _deciding(self, side: int, label: object) -> Iterator[Demand]:
        model, cut_off = self._sides[side].model, self._question.cut_off
        own, code = LeafSum.of(model, self._space, cut_off), model.target.classes.index(label)
        for rival in set(range(len(own.labels))) - {code}:
            weights, least, is_strict = own.lead(code, rival)
            if cut_off is None and abs(least) < _LEAST_MARGIN:  # "≥ 5e-324" is "> 0".
                least, is_strict = 0.0, least > 0 or (least == 0 and is_strict)
            yield np.eye(len(self._sides))[side].tolist(), Lead(weights, least, is_strict)

    def _inequality(self, demand: Demand) -> tuple[np.ndarray, float]:
        """Return a demand as each unknown's factor, and the least that their sum may be."""
        factors, (weights, least, _) = demand
        gains, sizes = np.zeros(self._starts[-1]), []
        for factor, (model, _), amounts in zip(factors, self._sides, self._amounts, strict=True):
            if factor:
                own = np.nan_to_num(amounts[:, : len(weights)]) @ weights
                gains += factor * own
                least -= factor * weights @ model.link.base_values
                sizes += [*np.abs(own), *np.abs(model.link.base_values)]
        size = 1.0 if self._sides[0].model.target.classes else max(sizes) or 1.0
        return gains / size, float(np.clip(least / size, -1e15, 1e15))

    def _solve(
        self,
        box: PartBox,
        demands: list[Demand],
        whole: Collection[int],
        is_ordinary: bool = False,
        is_roomy: bool = False,
    ) -> np.ndarray | None:
        """Find a value for each axis that meets the demands. `is_roomy` makes them all strict."""
        program = _Program(self._starts[-1])
        for demand in demands:
            program.demand(*self._inequality(demand), is_roomy or demand[1].is_strict)
        for at, (axis, start) in enumerate(zip(self._space.axes, self._starts, strict=False)):
            parts = box[at] & axis.known if is_ordinary and box[at] & axis.known else box[at]
            is_allowed = flags_of(parts, len(axis.values))
            if self._is_number[at]:
                ends = self._ends(at, is_allowed[:-1], is_ordinary)
                program.number(start, ends, bool(parts & axis.known), is_allowed[-1], at in whole)
            else:
                program.one_of(start, is_allowed)
        if isinstance(question := self._question, Variation) and question.is_ordinal:
            ranks = [1] if self._is_number[-1] else range(self._space.axes[-1].n_known)
            program.in_order(self._starts[question.varied_axis], self._starts[-2], ranks)
        if (unknowns := program.solve(self._budget)) is None:
            return None
        values = np.full(len(box), np.nan)
        for at, axis in enumerate(self._space.axes):
            own = unknowns[self._starts[at] : self._starts[at + 1]]
            if not self._is_number[at]:
                values[at] = axis.values[own.argmax()]
            elif own[1] < 0.5:
                ends = self._ends(at, flags_of(box[at], axis.n_known), False)
                values[at] = np.clip(np.rint(own[0]) if at in whole else own[0], *ends) + 0
            elif abs(own[0] / program.units[self._starts[at]]) > 1e-6:
                # It is missing, yet no bound held its number at 0. So try both cases in turn.
                cases = filter(all, (within(box, {at: own}) for own in (axis.known, axis.missing)))
                found = (self._solve(case, demands, whole, is_ordinary, is_roomy) for case in cases)
                return next((one for one in found if one is not None), None)
        return values

    def _ends(self, at: int, is_allowed: np.ndarray, is_ordinary: bool) -> tuple[float, float]:
        """Return the least and the greatest number in some bins, which have no gap between them."""
        axis, seen = self._space.axes[at], self.sample.columns[at]
        if not is_allowed.any():
            return 0.0, 0.0
        low, high = axis.lows[is_allowed].min(), axis.highs[is_allowed].max()
        seen = seen[np.isfinite(seen)]
        usual = (seen.min(), seen.max()) if len(seen) else (0.0, np.inf)
        if is_ordinary and usual[0] <= high and low <= usual[1]:
            low, high = max(low, usual[0]), min(high, usual[1])
        return -np.inf if low < -1e300 else low, np.inf if high > 1e300 else high

    def _refute(self, values: np.ndarray) -> np.ndarray:
        """Tell whether the real models make each row of values a counterexample."""
        space = self._space
        points = np.empty(values.shape, np.intp)
        for at, axis in enumerate(space.axes):
            points[:, at] = axis.parts_of(values[:, at])
        refutes = np.zeros(len(values), bool)
        for box in self._boxes:
            refutes |= space.holds(box, points)
        if isinstance(self._question, Variation) and self._question.is_ordinal:
            refutes &= values[:, self._question.varied_axis] < values[:, -1]
        predictions = []
        for model, axes in self._sides:
            cells = np.zeros((refutes.sum(), len(model.schema.columns)))
            for position, term in model.terms.items():
                at = axes[(column := model.schema.columns[position]).name]
                codes = space.axes[at].values_for(column)[points[refutes, at]]
                cells[:, position] = values[refutes, at] if term.is_slope else codes
            predictions.append(self._question.decide(model, Rows(cells)))
        refutes[refutes] = self._refuting(*predictions)
        return refutes

    @cached_property
    def _real_values(self) -> np.ndarray:
        n_rows = len(self.sample.points)
        return np.reshape(self.sample.columns, (len(self._space.axes), n_rows)).T

    def _among_real_rows(self) -> Refutation | None:
        """Try the real rows, and for a pair each of them with some other real values."""
        values, rows = self._real_values, np.arange(len(self._real_values))
        if (varied := self._question.varied_axis) is not None:
            seen = np.unique(values[np.isfinite(values[:, varied]), varied])
            tried = seen[:: len(seen) // _TRIED_VALUES + 1]
            rows = rows[:: len(rows) // _TRIED_ROWS + 1].repeat(len(tried))
            values = values[rows]
            values[:, -1] = np.resize(tried, len(rows))
        found = np.flatnonzero(self._refute(values))
        if not len(found):
            return None
        best = found[np.isnan(values[found]).sum(axis=1).argmin()]
        return self._described(values[best], int(rows[best]))

    def _near_a_real_row(self, values: np.ndarray) -> Refutation:
        """Put back the nearest real row's values, or else round ones, while it still refutes."""
        real, row = self._real_values, None
        if len(real):
            spreads = np.nan_to_num(np.fmax.reduce(real) - np.fmin.reduce(real))
            gaps = np.nan_to_num(np.abs(real - values) / np.where(spreads > 0, spreads, 1), nan=1)
            row = int(gaps.sum(axis=1).argmin())
        for at, value in enumerate(values.tolist()):
            options = [0.0 if row is None else real[row, at]]
            if self._is_number[at]:
                options += [float(round(value, places)) for places in range(8)]
            trials = np.tile(values, (len(options), 1))
            trials[:, at] = options
            values = next(iter(trials[self._refute(trials)]), values)
        return self._described(values, row)

    def _described(self, values: np.ndarray, row: int | None) -> Refutation:
        found = self._frame_of(values.tolist(), row)
        if self.sample.real is None or row is None:
            return found
        real, index, varied = self._real_values, self._space.index, self._question.varied_axis
        is_same = (values == real[row]) | (np.isnan(values) & np.isnan(real[row]))
        is_beyond = (values < np.fmin.reduce(real)) | (values > np.fmax.reduce(real))
        changed = tuple(name for name, at in index.items() if not (is_same[at] or at == varied))
        beyond = (
            self._space.axes[at].column.name for at in np.flatnonzero(is_beyond & self._is_number)
        )
        near = self.sample.real.labels[row]
        return replace(found, near=near, changed=changed[::-1], unusual=(*dict.fromkeys(beyond),))
