"""Choosing the rules and integer points that best fit the log odds of the `teacher` model.

Nearness is weighted least squares. So the gain from any rule, with all coefficients fitted again,
follows from a small matrix of inner products, and trying an exchange never touches the rows.

The gain is (the rule's product with the residual)² / (the part of its own square that the chosen
rules do not explain). Say "age > 60" has a square of 10, and a product of 6 with the teacher: alone
it gains 3.6. With "age > 50" chosen, which explains 8 of that square and leaves it a product of 1,
it gains only 1² / 2 = 0.5. That is how near twins stay off the card.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ruletree.learn.scorecards.candidates import BinnedTable, SignedRule

MAX_RULE_POINTS = 9
_MAX_RULES_PER_COLUMN = 6  # More bands than seven are finer than anyone reads.
_RIDGE = 0.02  # The teacher is smooth already. This only keeps the inverse finite.
_PRICE = 0.07  # What a condition must gain, as a chi-square.
_MAX_PASSES = 4
_N_PAIRS_TRIED = 4
_ROUNDING_LOSS = 0.001  # Smaller points are worth this share of the fit.
_TOLERANCE = 1e-7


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


class ForwardSelection:
    """Forward selection with exchanges, in a pool of rules.

    Each rule is multiplied by its sign, so every coefficient must be positive.
    """

    def __init__(
        self, table: BinnedTable, pool: Sequence[SignedRule], log_odds: np.ndarray
    ) -> None:
        self._table = table
        self._pool = pool
        self._signs = np.array([rule.sign for rule in pool])
        self._sizes = np.array([len(rule.conditions) for rule in pool])
        self._firsts = np.array([rule.conditions[0] for rule in pool])
        self._columns = np.where(self._sizes == 1, table.column_of[self._firsts], -1)
        self._pairs = table.indicators([rule for rule in pool if len(rule.conditions) == 2])
        # An error matters less where the risk is near 0 or 1. The log loss would weigh it by the
        # variance; the root keeps the order among low risks from being neglected.
        variances = np.maximum(expit(log_odds) * expit(-log_odds), 1e-12)
        weights = table.weights * np.sqrt(variances)
        self._weights = weights * np.sum(table.weights * variances) / weights.sum()
        self._totals = self._sums(self._weights)
        centred = log_odds - np.average(log_odds, weights=self._weights)
        self._with_teacher = self._sums(self._weights * centred)
        self._squares = np.abs(self._totals) - self._totals**2 / self._weights.sum() + _RIDGE
        self._known_products: dict[int, np.ndarray] = {}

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

    def whole_points(self, rules: Sequence[SignedRule]) -> list[int]:
        """Return the smallest integer points that fit nearly as well as any. Some may be 0."""
        chosen = [self._pool.index(rule) for rule in rules]
        products = self._products(chosen)[:, chosen]
        with_teacher = self._with_teacher[chosen]
        coefficients = self._fit(chosen).coefficients
        largest = np.arange(10, 10 * MAX_RULE_POINTS + 5) / 10
        trials = np.rint(np.outer(largest, coefficients / coefficients.max()))
        explained = (trials @ with_teacher) ** 2 / np.sum(trials @ products * trials, axis=1)
        smallest = np.argmax(explained >= (1 - _ROUNDING_LOSS) * explained.max())
        return (trials[smallest] * self._signs[chosen]).astype(int).tolist()

    def _sums(self, values: np.ndarray) -> np.ndarray:
        sums = self._table.sums(values)[self._firsts]
        sums[self._sizes == 2] = self._pairs @ values
        return sums * self._signs

    def _products(self, chosen: Sequence[int]) -> np.ndarray:
        """Return the centred inner products of these rules with every rule of the pool."""
        for rule in set(chosen) - self._known_products.keys():
            conditions, sign = self._pool[rule]
            products = self._sums(sign * self._weights * self._table.matches(conditions))
            products -= self._totals * self._totals[rule] / self._weights.sum()
            products[rule] = self._squares[rule]
            self._known_products[rule] = products
        rows = [self._known_products[rule] for rule in chosen]
        return np.reshape(rows, (len(chosen), len(self._pool)))

    def _fit(self, chosen: list[int]) -> _Fit:
        products = self._products(chosen)
        inverse = np.linalg.pinv(products[:, chosen], hermitian=True)
        coefficients = inverse @ self._with_teacher[chosen]
        value = coefficients @ self._with_teacher[chosen] - _PRICE * self._sizes[chosen].sum()
        with_residual = self._with_teacher - coefficients @ products
        unexplained = self._squares - np.sum(inverse @ products * products, axis=0)
        floor = _RIDGE + _TOLERANCE * self._squares
        gains = np.maximum(with_residual, 0) ** 2 / np.maximum(unexplained, floor)
        gains[chosen] = 0
        return _Fit(chosen, coefficients, value, gains, coefficients**2 / np.diag(inverse))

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
            columns, n_rules = np.unique(self._columns[chosen], return_counts=True)
            is_full = (columns >= 0) & (n_rules >= _MAX_RULES_PER_COLUMN)
            has_room &= ~np.isin(self._columns, columns[is_full])
            worth = np.where(is_open & has_room, fit.gains / self._sizes, 0)
            if worth.max() <= _PRICE:
                return fit
            # The first of equals, so that rounding never decides between twin columns.
            chosen = [*chosen, int(np.argmax(worth >= worth.max() * (1 - _TOLERANCE)))]

    def _make_room(self, chosen: list[int], pair: int, max_conditions: int) -> _Fit:
        """Add a two-condition rule, drop the least useful others to fit the limit, and refit."""
        chosen = [*chosen, pair]
        while self._sizes[chosen].sum() > max_conditions:
            losses = self._fit(chosen).losses / self._sizes[chosen]
            del chosen[np.argmin(losses[:-1])]
        return self._fill(chosen, max_conditions)


def _better(old: _Fit, new: _Fit) -> _Fit:
    return new if new.value > old.value + _TOLERANCE * (abs(old.value) + 1) else old
