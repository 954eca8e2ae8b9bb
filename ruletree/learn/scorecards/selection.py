"""Choosing the rules and integer points that best fit the scores of a smooth model, the teacher.

Nearness is ridge regression. So the gain from any rule, with all coefficients fitted again,
follows from a small matrix of inner products, and trying an exchange never touches the rows.

The gain is (the rule's product with the residual)² / (the part of its own square that the chosen
rules do not explain). Say "age > 60" has a square of 10, and a product of 6 with the teacher: alone
it gains 3.6. With "age > 50" chosen, which explains 8 of that square and leaves it a product of 1,
it gains only 1² / 2 = 0.5. That is how near twins stay off the card.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from math import sqrt
from typing import NamedTuple

import numpy as np

from ruletree.learn.additive.families import GAUSSIAN
from ruletree.learn.additive.smoothing import AdditiveModel
from ruletree.learn.scorecards.candidates import Candidates, SignedRule
from ruletree.learn.scorecards.refitting import MAX_RULE_POINTS

_MAX_RULES_PER_COLUMN = 6  # More bands than seven are finer than anyone reads.
_RIDGE = 0.22  # Times the root of the information in the rows.
_MAX_RIDGE = 15.0
_PRICE = 0.02  # What a condition must gain, as a chi-square.
_CATEGORY_PRICE = 0.4  # And each further category in a set, so that none is there by chance.
_MAX_PASSES = 4
_N_PAIRS_TRIED = 4
_ROUNDING_LOSS = 0.01  # Smaller points are worth this share of what the card misses anyway.
_IDLE_SHARE = 0.2
_TOLERANCE = 1e-7
_JITTER = 1e-11  # So that rules which add up to another still have an inverse.

Pull = np.ndarray | float
"""For each row, a cost in log likelihood for each unit of its score. They add up to 0."""


class _Fit(NamedTuple):
    """The least-squares fit of some rules, which are positions in the pool."""

    chosen: list[int]
    coefficients: np.ndarray
    value: float
    """The explained sum of squares, less a penalty for each condition."""
    gains: np.ndarray
    """How much each rule of the pool would add to the explained squares, or 0 if wrongly signed."""
    losses: np.ndarray
    """How much the explained sum of squares would fall without each chosen rule."""


class Selection:
    """Forward selection with exchanges, in a pool of rules.

    Each rule is multiplied by its sign, so every coefficient must be positive. The arguments are,
    for each rule, its price, its inner product with the teacher and its square. `products` gives
    the inner products of some rules with every rule.
    """

    def __init__(
        self,
        pool: Sequence[SignedRule],
        prices: np.ndarray,
        with_teacher: np.ndarray,
        squares: np.ndarray,
        products: Callable[[list[int]], np.ndarray],
    ) -> None:
        self._pool, self._prices, self._with_teacher = pool, prices, with_teacher
        self._squares, self._products = squares, products
        self._sizes = np.array([len(rule.conditions) for rule in pool])
        self._fits: dict[tuple[int, ...], _Fit] = {}

    def best_rules(self, max_conditions: int, start: Sequence[SignedRule]) -> list[SignedRule]:
        """Add rules to `start` while there is room, and then exchange them while that helps."""
        best = self._fill([self._pool.index(rule) for rule in start], max_conditions)
        for _ in range(_MAX_PASSES):
            before = best
            for dropped in before.chosen:
                if dropped in best.chosen:
                    rest = [rule for rule in best.chosen if rule != dropped]
                    best = _better(best, self._fill(rest, max_conditions, banned=dropped))
            # A pair needs the room of two conditions, which no single exchange makes.
            pair_gains = np.where(self._sizes == 2, best.gains, 0)
            for pair in np.argsort(-pair_gains.round(6), kind="stable")[:_N_PAIRS_TRIED].tolist():
                if pair_gains[pair] > 0 and pair not in best.chosen and max_conditions >= 2:
                    best = _better(best, self._make_room(best.chosen, pair, max_conditions))
            if best is before:
                break
        return [self._pool[rule] for rule in best.chosen]

    def _fit(self, chosen: list[int]) -> _Fit:
        if known := self._fits.get(tuple(chosen)):
            return known
        products = self._products(chosen)
        inverse = np.linalg.inv(products[:, chosen] + np.diag(_JITTER * self._squares[chosen]))
        coefficients = inverse @ self._with_teacher[chosen]
        value = coefficients @ self._with_teacher[chosen] - self._prices[chosen].sum()
        with_residual = self._with_teacher - coefficients @ products
        unexplained = self._squares - np.sum(inverse @ products * products, axis=0)
        floor = _TOLERANCE * self._squares + 0.01
        gains = np.maximum(with_residual, 0) ** 2 / np.maximum(unexplained, floor)
        gains[chosen] = 0
        fit = _Fit(chosen, coefficients, value, gains, coefficients**2 / inverse.diagonal())
        return self._fits.setdefault(tuple(chosen), fit)

    def _fill(self, chosen: list[int], max_conditions: int, banned: int | None = None) -> _Fit:
        """Add rules greedily up to `max_conditions`, dropping any whose coefficient is not > 0."""
        is_open = np.ones(len(self._pool), bool)
        if banned is not None:
            is_open[banned] = False
        while True:
            fit = self._fit(chosen)
            if np.any(fit.coefficients <= 0):
                wrong = chosen[np.argmin(fit.coefficients)]
                is_open[wrong] = False
                chosen = [rule for rule in chosen if rule != wrong]
                continue
            has_room = self._sizes <= max_conditions - self._sizes[chosen].sum()
            has_room &= ~self._is_crowded(chosen)
            worth = np.where(is_open & has_room, (fit.gains - self._prices) / self._sizes, 0)
            if worth.max() <= 0:
                return fit
            # The first of equals, so that rounding never decides between twin columns.
            chosen = [*chosen, int(np.argmax(worth >= worth.max() * (1 - _TOLERANCE)))]

    def _make_room(self, chosen: list[int], pair: int, max_conditions: int) -> _Fit:
        """Add a two-condition rule, drop the least useful others to fit the limit, and refit."""
        chosen = [*chosen, pair]
        while self._sizes[chosen].sum() > max_conditions:
            losses = self._fit(chosen).losses / self._sizes[chosen]
            idlest = chosen[np.argmin(losses[:-1])]
            chosen = [rule for rule in chosen if rule != idlest]
        return self._fill(chosen, max_conditions)

    def _is_crowded(self, chosen: list[int]) -> np.ndarray:
        """Return a mask of the rules that may not join these."""
        return np.zeros(len(self._pool), bool)


class ForwardSelection(Selection):
    """The selection of rules that earn whole points, which follow a teacher's scores."""

    def __init__(
        self,
        candidates: Candidates,
        pool: Sequence[SignedRule],
        teacher: AdditiveModel,
        pull: Pull = 0.0,
    ) -> None:
        table = candidates.table
        self._candidates = candidates
        self._signs = np.array([rule.sign for rule in pool])
        self._sizes = np.array([len(rule.conditions) for rule in pool])
        n_values = [
            sum(candidates.conditions[at].condition.n_values for at in rule.conditions)
            for rule in pool
        ]
        prices = _PRICE * self._sizes + _CATEGORY_PRICE * (n_values - self._sizes)
        self._firsts = np.array([rule.conditions[0] for rule in pool])
        self._columns = np.where(self._sizes == 1, candidates.column_of[self._firsts], -1)
        n_bins = [np.count_nonzero(binned.weights) for binned in table.columns]
        self._most_rules = np.minimum(np.subtract(n_bins, 1), _MAX_RULES_PER_COLUMN)
        pairs = [candidates.feature(rule.conditions) for rule in pool if len(rule.conditions) == 2]
        self._pairs = np.reshape(pairs, (len(pairs), len(table.y)))
        # An error matters less where the risk is near 0 or 1. The log loss would weigh it by the
        # variance; the root keeps the order among low risks from being neglected.
        variances = table.family.variance(table.family.mean(teacher.scores))
        weights = table.weights * np.sqrt(variances)
        self._weights = weights * (table.weights @ variances) / weights.sum() / teacher.dispersion
        self._totals = self._sums(self._weights)
        centred = teacher.scores - np.average(teacher.scores, weights=self._weights)
        self._scores = teacher.scores - pull / self._weights
        with_teacher = self._sums(self._weights * centred - pull)
        # The rules' errors are noise too, which a few rows can fit by chance. A strong teacher
        # leaves room for large points.
        information = self._weights.sum()
        self._whole = self._weights @ centred**2
        spread = self._whole / information
        self._ridge = min(_RIDGE * sqrt(information), _MAX_RIDGE / max(spread, 1e-9))
        squares = np.abs(self._sums(self._weights, power=2))
        squares += self._ridge - self._totals**2 / information
        super().__init__(pool, prices, with_teacher, squares, self._centred_products)
        self._known_products: dict[int, np.ndarray] = {}

    def without_idle(self, rules: Sequence[SignedRule]) -> list[SignedRule]:
        """Drop the rules that only make up for what the penalty took from the others."""
        features = [rule.sign * self._candidates.feature(rule.conditions) for rule in rules]
        matrix = np.column_stack([np.ones(len(self._weights)), *features])
        unpenalised = GAUSSIAN.regression(matrix, self._scores, self._weights, 1e-3)[1:]
        penalised = self._fit([self._pool.index(rule) for rule in rules]).coefficients
        return list(compress(rules, unpenalised > _IDLE_SHARE * penalised))

    def whole_points(self, rules: Sequence[SignedRule]) -> list[int]:
        """Return the smallest integer points that fit nearly as well as any. Some may be 0."""
        chosen = [self._pool.index(rule) for rule in rules]
        products = self._products(chosen)[:, chosen]
        with_teacher = self._with_teacher[chosen]
        coefficients = self._fit(chosen).coefficients
        largest = np.arange(10, 10 * MAX_RULE_POINTS + 5) / 10
        trials = np.rint(np.outer(largest, coefficients / coefficients.max()))
        explained = (trials @ with_teacher) ** 2 / np.sum(trials @ products * trials, axis=1)
        smallest = np.argmax(
            explained.max() - explained <= _ROUNDING_LOSS * (self._whole - explained)
        )
        return (trials[smallest] * self._signs[chosen]).astype(int).tolist()

    def _sums(self, values: np.ndarray, power: int = 1) -> np.ndarray:
        sums = self._candidates.sums(values, power)[self._firsts]
        sums[self._sizes == 2] = self._pairs @ values
        return sums * self._signs

    def _centred_products(self, chosen: Sequence[int]) -> np.ndarray:
        """Return the centred inner products of these rules with every rule of the pool."""
        for rule in set(chosen) - self._known_products.keys():
            conditions, sign = self._pool[rule]
            products = self._sums(sign * self._weights * self._candidates.feature(conditions))
            products -= self._totals * self._totals[rule] / self._weights.sum()
            # Near twins share their penalty, or a step would be spread into a ramp or over copies.
            spreads = np.maximum(self._squares - self._ridge, 1e-9)
            likeness = (products**2 / (spreads * spreads[rule])) ** 2
            products += self._ridge * likeness
            products[rule] = self._squares[rule]
            self._known_products[rule] = products
        rows = [self._known_products[rule] for rule in chosen]
        return np.reshape(rows, (len(chosen), len(self._pool)))

    def _is_crowded(self, chosen: list[int]) -> np.ndarray:
        columns, n_rules = np.unique(self._columns[chosen], return_counts=True)
        is_full = (columns >= 0) & (n_rules >= self._most_rules[columns])
        return np.isin(self._columns, columns[is_full])


def _better(old: _Fit, new: _Fit) -> _Fit:
    return new if new.value > old.value + _TOLERANCE * (abs(old.value) + 1) else old
