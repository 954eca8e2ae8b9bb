"""Choosing the few rules, and their whole points, that come nearest to the teacher's log odds.

Nearness is weighted least squares. So the gain from any rule, with all coefficients fitted again,
follows from a small matrix of inner products, and trying an exchange never touches the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ruletree.learn.scorecards.design import Design, Term

MAX_RULE_POINTS = 9
_MAX_RULES_PER_COLUMN = 6  # More bands than seven are finer than anyone reads.
_RIDGE = 0.02  # The teacher is smooth already. This only keeps the inverse finite.
_PRICE = 0.07  # What a condition must gain, as a chi-square.
_MAX_PASSES = 4
_N_PAIRS_TRIED = 4
_ROUNDING_LOSS = 0.001  # Smaller points are worth this share of the fit.
_TOLERANCE = 1e-7


class _Fit(NamedTuple):
    """The least-squares fit of some terms, which are positions in the pool."""

    chosen: list[int]
    coefficients: np.ndarray
    value: float
    """The squares that it explains, less the price of its conditions."""
    gains: np.ndarray
    """What each term of the pool would add, or 0 if its sign would be wrong."""
    losses: np.ndarray
    """What dropping each chosen term would cost."""


class Selection:
    """A search in a pool of terms. Each is multiplied by its sign, so coefficients are positive."""

    def __init__(self, design: Design, pool: Sequence[Term], log_odds: np.ndarray) -> None:
        self._design = design
        self._pool = pool
        self._signs = np.array([term.sign for term in pool])
        self._sizes = np.array([len(term.conditions) for term in pool])
        self._firsts = np.array([term.conditions[0] for term in pool])
        self._columns = np.where(self._sizes == 1, design.column_of[self._firsts], -1)
        self._pairs = design.indicators([term for term in pool if len(term.conditions) == 2])
        # An error matters less where the risk is near 0 or 1. The log loss would weigh it by the
        # variance; the root keeps the order among low risks from being neglected.
        variances = np.maximum(expit(log_odds) * expit(-log_odds), 1e-12)
        weights = design.weights * np.sqrt(variances)
        self._weights = weights * np.sum(design.weights * variances) / weights.sum()
        self._totals = self._sums(self._weights)
        centred = log_odds - np.average(log_odds, weights=self._weights)
        self._with_teacher = self._sums(self._weights * centred)
        self._squares = np.abs(self._totals) - self._totals**2 / self._weights.sum() + _RIDGE
        self._known_products: dict[int, np.ndarray] = {}

    def best_terms(self, max_conditions: int, start: Sequence[Term]) -> list[Term]:
        """Add terms to `start` while there is room, and then exchange them while that helps."""
        best = self._filled([self._pool.index(term) for term in start], max_conditions)
        for _ in range(_MAX_PASSES):
            before = best
            for dropped in before.chosen:
                if dropped in best.chosen:
                    rest = [term for term in best.chosen if term != dropped]
                    best = _better(best, self._filled(rest, max_conditions, banned=dropped))
            # A pair needs the room of two conditions, which no single exchange makes.
            pair_gains = np.where(self._sizes == 2, best.gains, 0)
            for pair in np.argsort(-pair_gains.round(6), kind="stable")[:_N_PAIRS_TRIED].tolist():
                if pair_gains[pair] > 0 and pair not in best.chosen and max_conditions >= 2:
                    best = _better(best, self._making_room(best.chosen, pair, max_conditions))
            if best is before:
                break
        return [self._pool[term] for term in best.chosen]

    def whole_points(self, terms: Sequence[Term]) -> list[int]:
        """The smallest points that fit about as well as any. Some may be 0."""
        chosen = [self._pool.index(term) for term in terms]
        products = self._products(chosen)[:, chosen]
        with_teacher = self._with_teacher[chosen]
        coefficients = self._fit(chosen).coefficients
        largest = np.arange(10, 10 * MAX_RULE_POINTS + 5) / 10
        trials = np.rint(np.outer(largest, coefficients / coefficients.max()))
        explained = (trials @ with_teacher) ** 2 / np.sum(trials @ products * trials, axis=1)
        smallest = np.argmax(explained >= (1 - _ROUNDING_LOSS) * explained.max())
        return (trials[smallest] * self._signs[chosen]).astype(int).tolist()

    def _sums(self, values: np.ndarray) -> np.ndarray:
        sums = self._design.sums(values)[self._firsts]
        sums[self._sizes == 2] = self._pairs @ values
        return sums * self._signs

    def _products(self, chosen: Sequence[int]) -> np.ndarray:
        """The inner products of these terms with all, after centring."""
        for term in set(chosen) - self._known_products.keys():
            conditions, sign = self._pool[term]
            products = self._sums(sign * self._weights * self._design.matches(conditions))
            products -= self._totals * self._totals[term] / self._weights.sum()
            products[term] = self._squares[term]
            self._known_products[term] = products
        rows = [self._known_products[term] for term in chosen]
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

    def _filled(self, chosen: list[int], max_conditions: int, banned: int | None = None) -> _Fit:
        """Forward selection. A term whose coefficient turns to the wrong sign leaves for good."""
        is_open = np.ones(len(self._pool), bool)
        if banned is not None:
            is_open[banned] = False
        while True:
            fit = self._fit(chosen)
            if np.any(fit.coefficients <= 0):
                wrong = chosen[np.argmin(fit.coefficients)]
                is_open[wrong] = False
                chosen = [term for term in chosen if term != wrong]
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

    def _making_room(self, chosen: list[int], pair: int, max_conditions: int) -> _Fit:
        """The fit with this pair, in place of the terms that are then missed least."""
        chosen = [*chosen, pair]
        while self._sizes[chosen].sum() > max_conditions:
            losses = self._fit(chosen).losses / self._sizes[chosen]
            del chosen[np.argmin(losses[:-1])]
        return self._filled(chosen, max_conditions)


def _better(old: _Fit, new: _Fit) -> _Fit:
    return new if new.value > old.value + _TOLERANCE * (abs(old.value) + 1) else old
