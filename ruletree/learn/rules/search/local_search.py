"""Choosing and ordering rules for the least cost: the training loss plus a price for length."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ruletree.learn.rules.search.list_loss import (
    Assignment,
    ScoringRows,
    assign_rows,
    best_insertions,
)
from ruletree.learn.rules.search.moves import MoveGenerator

_SHORTLIST_SIZE = 40
_N_RESTARTS = 3
_SHARE_REMOVED_AT_RESTART = 0.35
# Large tables and long lists gain little from a thorough search, and it takes long there.
_SMALL_TABLE = 2500
_LARGE_TABLE = 10_000
_LONG_LIST = 40
_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class RuleList:
    """An ordered list of rules during the search."""

    rules: np.ndarray
    """A line of condition ids for each rule."""
    origins: np.ndarray
    """For each rule, the index of the candidate that it is or was made from."""
    assignment: Assignment
    min_support: np.ndarray
    """By class, what the assignment demanded."""


class SearchResult(NamedTuple):
    rule_list: RuleList
    cost: float


@dataclass(frozen=True, eq=False)
class LocalSearch:
    """Iterated local search over lists of rules."""

    rows: ScoringRows
    neighbourhood: MoveGenerator
    max_rules: int | None
    n_real_rows: float

    def with_default(self, default_class: int) -> "LocalSearch":
        """The search for lists whose default predicts the class with this code."""
        return replace(self, rows=self.rows._replace(default_class=default_class))

    def empty_list(self) -> RuleList:
        return self._rule_list(self.neighbourhood.candidates[:0], np.arange(0))

    def lists_at(
        self, prices: Iterable[float], min_support_after: Callable[[RuleList], np.ndarray]
    ) -> Iterator[SearchResult]:
        """The best list found at each of some falling prices.

        Each grows from the one before, so the rules that matter most are settled first.
        """
        best = self.empty_list()
        random = np.random.default_rng(0)
        for price in prices:
            search = replace(self, rows=self.rows._replace(min_support=min_support_after(best)))
            best = search.improved(best, price, random)
            yield SearchResult(best, self._cost(best, price))

    def improved(self, start: RuleList, price: float, random: np.random.Generator) -> RuleList:
        """The best list found at one price, from a list that another search may have scored."""
        best = self._local_optimum(self._rule_list(start.rules, start.origins), price)
        if self.n_real_rows <= _SMALL_TABLE and 1 < len(best.rules) <= _LONG_LIST:
            for _ in range(_N_RESTARTS):
                best = self._restarted(best, price, random)
        return best

    def _restarted(self, current: RuleList, price: float, random: np.random.Generator) -> RuleList:
        """Remove some rules at random and search on, then keep the better list.

        No single move may help where a few rules stand in the way of better ones.
        """
        stays = random.random(len(current.rules)) > _SHARE_REMOVED_AT_RESTART
        other = self._local_optimum(self._subset(current, stays), price)
        return self._cheaper(current, other, price)

    def _local_optimum(self, current: RuleList, price: float) -> RuleList:
        """Add, remove, move, exchange and edit rules until no such move lowers the cost."""
        candidates = self.neighbourhood.candidates
        last_cost = np.inf
        while len(candidates) and self._cost(current, price) < last_cost - _TOLERANCE:
            last_cost = self._cost(current, price)
            # Trying every candidate is the slow step, so one shortlist serves for many moves.
            shortlist = self._shortlist(current, price)
            while self.max_rules is None or len(current.rules) < self.max_rules:
                longer = self._with_best_of(current, candidates[shortlist], shortlist, price)
                if longer is current:
                    break
                current = longer
            for position in reversed(range(len(current.rules))):
                current = self._revised(current, position, shortlist[:_SHORTLIST_SIZE], price)
            if self.n_real_rows > _LARGE_TABLE and len(current.rules) > _LONG_LIST / 2:
                break
        return current

    def _shortlist(self, current: RuleList, price: float) -> np.ndarray:
        """The indexes of the candidates that it would cost least to add."""
        candidates = self.neighbourhood.candidates
        losses, _ = best_insertions(self.rows, current.assignment, candidates)
        costs = losses + price * self.neighbourhood.lengths(candidates)
        ranking = np.argsort(costs.round(7), kind="stable")
        return ranking[: _SHORTLIST_SIZE + 2 * len(current.rules)]

    def _with_best_of(
        self,
        current: RuleList,
        new_rules: np.ndarray,
        origins: np.ndarray,
        price: float,
        cost_to_beat: float = np.inf,
    ) -> RuleList:
        """The list with the best of the new rules in its best place.

        It is the list itself, unless that would cost less than both the list and `cost_to_beat`.
        """
        losses, positions = best_insertions(self.rows, current.assignment, new_rules)
        costs = losses + price * self.neighbourhood.lengths(new_rules)
        best = int(np.argmax(costs <= costs.min() + _TOLERANCE))  # The first of the cheapest.
        change = costs[best] - current.assignment.loss
        needed_change = min(0.0, cost_to_beat - self._cost(current, price))
        if change > needed_change - _TOLERANCE:
            return current
        at = positions[best]
        rules = np.concatenate([current.rules[:at], new_rules[best : best + 1], current.rules[at:]])
        return self._rule_list(rules, np.insert(current.origins, at, origins[best]))

    def _revised(
        self, current: RuleList, position: int, shortlist: np.ndarray, price: float
    ) -> RuleList:
        """The best of keeping, removing, moving and replacing one rule."""
        neighbours = self.neighbourhood.of(tuple(current.rules[position].tolist()))
        candidates = np.append(neighbours.similar_candidates, shortlist)
        new_rules = np.concatenate([self.neighbourhood.candidates[candidates], neighbours.edits])
        origins = np.append(candidates, np.full(len(neighbours.edits), current.origins[position]))
        without = self._subset(current, np.arange(len(current.rules)) != position)
        revised = self._with_best_of(without, new_rules, origins, price, self._cost(current, price))
        return self._cheaper(current, revised, price)

    def _rule_list(self, rules: np.ndarray, origins: np.ndarray) -> RuleList:
        return RuleList(rules, origins, assign_rows(self.rows, rules), self.rows.min_support)

    def _subset(self, current: RuleList, stays: np.ndarray) -> RuleList:
        return self._rule_list(current.rules[stays], current.origins[stays])

    def _cost(self, rule_list: RuleList, price: float) -> float:
        length = self.neighbourhood.lengths(rule_list.rules).sum()
        return rule_list.assignment.loss + price * length

    def _cheaper(self, current: RuleList, other: RuleList, price: float) -> RuleList:
        """The other list if it costs less, and else the current one."""
        if self._cost(other, price) < self._cost(current, price) - _TOLERANCE:
            return other
        return current
