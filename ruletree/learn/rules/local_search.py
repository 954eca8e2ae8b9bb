"""Choosing and ordering rules to minimise the training loss plus a penalty on their length.

A rule is a line of condition ids here, as in `list_loss`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations

import numpy as np

from ruletree.learn.coverage import ConditionIds, Coverage, count_rows
from ruletree.learn.rules.list_loss import (
    NO_CONDITION,
    Assignment,
    ConditionLengths,
    ScoringRows,
    assign_rows,
    best_insertions,
    rule_lengths,
    says_or_missing,
)

_SHORTLIST_SIZE = 40
_N_RESTARTS = 3
_SHARE_REMOVED_AT_RESTART = 0.35
# Large tables and long lists gain little from a thorough search, and it takes long there.
_SMALL_TABLE = 2500
_LARGE_TABLE = 10_000
_LONG_LIST = 40
_TOLERANCE = 1e-7

_SAMPLE = slice(128)  # The words of a bitset by which rules are compared: 8,192 random rows.
_N_SIMILAR_CANDIDATES = 60
_N_SIMILAR_CONDITIONS = 40
_N_SHORTER_SETS = 10
_CLEARLY_SHORTER = 0.25
_SMALL_SET = 4


@dataclass(frozen=True, eq=False)
class ListState:
    """An ordered list of rules during the search."""

    rules: np.ndarray
    """A row of condition ids for each rule, padded with `NO_CONDITION`."""
    origins: np.ndarray
    """For each rule, the index of the candidate that it is or was made from."""
    assignment: Assignment
    min_support: np.ndarray
    """For each class, the minimum rows per rule that was in force when the loss was computed."""
    length: float
    """The list's length in conditions, with surcharges. Its penalty is the price times this."""
    scanned: list[np.ndarray] = field(default_factory=list)
    """Once it is known, the loss with each candidate inserted. That is the same at every price."""

    def cost(self, price: float) -> float:
        return self.assignment.loss + price * self.length

    def or_cheaper(self, other: "ListState", price: float) -> "ListState":
        return other if other.cost(price) < self.cost(price) - _TOLERANCE else self


@dataclass(frozen=True, eq=False)
class LocalSearch:
    """Iterated local search over lists of rules."""

    rows: ScoringRows
    neighbourhood: "Neighbourhood"
    max_rules: int | None
    n_real_rows: float

    def empty_list(self) -> ListState:
        return self._state(self.neighbourhood.candidates[:0], np.arange(0))

    def lists_at(
        self,
        prices: Iterable[float],
        default_class: int,
        min_support_after: Callable[[ListState], np.ndarray],
    ) -> Iterator[ListState]:
        """Yield the best list found with this default at each of some falling prices.

        Each grows from the one before, so the rules that matter most are settled first.
        """
        best = self.empty_list()
        random = np.random.default_rng(0)
        for price in prices:
            min_support = min_support_after(best)
            rows = self.rows._replace(default_class=default_class, min_support=min_support)
            best = replace(self, rows=rows).improve(best, price, random)
            yield best

    def improve(self, start: ListState, price: float, random: np.random.Generator) -> ListState:
        """Return the best list found by local search from `start`, at this price per condition.

        No single move may help where a few rules stand in the way of better ones. So on a small
        table the search also restarts with some rules removed at random, and keeps the better list.
        """
        settled: set[bytes] = set()
        if not (start.scanned and np.array_equal(start.min_support, self.rows.min_support)):
            start = self._state(start.rules, start.origins)
        best = self._local_optimum(start, price, settled)
        if self.n_real_rows <= _SMALL_TABLE and 1 < len(best.rules) <= _LONG_LIST:
            for _ in range(_N_RESTARTS):
                stays = random.random(len(best.rules)) > _SHARE_REMOVED_AT_RESTART
                start = self._state(best.rules[stays], best.origins[stays])
                best = best.or_cheaper(self._local_optimum(start, price, settled), price)
        return best

    def _local_optimum(self, current: ListState, price: float, settled: set[bytes]) -> ListState:
        """Add, remove, move, exchange and edit rules until no such move lowers the cost.

        `settled` has the lists from which this was done before, at the same price.
        """
        candidates = self.neighbourhood.candidates
        last_cost = np.inf
        while len(candidates) and current.cost(price) < last_cost - _TOLERANCE:
            if current.rules.tobytes() in settled:
                break
            settled.add(current.rules.tobytes())
            last_cost = current.cost(price)
            # Trying every candidate is the slow step, so one shortlist serves for many moves.
            if not current.scanned:
                current.scanned.append(
                    best_insertions(self.rows, current.assignment, candidates)[0]
                )
            costs = current.scanned[0] + price * self.neighbourhood.candidate_lengths
            ranking = np.argsort(costs.round(7), kind="stable")
            shortlist = np.sort(ranking[: _SHORTLIST_SIZE + 2 * len(current.rules)])
            while self.max_rules is None or len(current.rules) < self.max_rules:
                longer = self._with_best_of(current, candidates[shortlist], shortlist, price)
                if longer is current:
                    break
                current = longer
            for position in reversed(range(len(current.rules))):
                current = self._revise(current, position, ranking[:_SHORTLIST_SIZE], price)
            if self.n_real_rows > _LARGE_TABLE and len(current.rules) > _LONG_LIST / 2:
                break
        return current

    def _with_best_of(
        self,
        current: ListState,
        new_rules: np.ndarray,
        origins: np.ndarray,
        price: float,
        cost_to_beat: float = np.inf,
    ) -> ListState:
        """Return the list with the best new rule, if that beats its cost and `cost_to_beat`."""
        losses, positions = best_insertions(self.rows, current.assignment, new_rules)
        costs = losses + price * rule_lengths(new_rules, self.neighbourhood.lengths)
        best = int(np.argmax(costs <= costs.min() + _TOLERANCE))  # The first of the cheapest.
        change = costs[best] - current.assignment.loss
        needed_change = min(0.0, cost_to_beat - current.cost(price))
        if change > needed_change - _TOLERANCE:
            return current
        at = positions[best]
        rules = np.concatenate([current.rules[:at], new_rules[best : best + 1], current.rules[at:]])
        return self._state(rules, np.insert(current.origins, at, origins[best]))

    def _revise(
        self, current: ListState, position: int, shortlist: np.ndarray, price: float
    ) -> ListState:
        """Keep, remove, move or replace the rule at one position, whichever is cheapest."""
        similar, edits = self.neighbourhood.replacements(tuple(current.rules[position].tolist()))
        candidates = np.union1d(similar, shortlist)
        new_rules = np.concatenate([self.neighbourhood.candidates[candidates], edits])
        origins = np.append(candidates, np.full(len(edits), current.origins[position]))
        stays = np.arange(len(current.rules)) != position
        without = self._state(current.rules[stays], current.origins[stays])
        revised = self._with_best_of(without, new_rules, origins, price, current.cost(price))
        return current.or_cheaper(revised, price)

    def _state(self, rules: np.ndarray, origins: np.ndarray) -> ListState:
        length = rule_lengths(rules, self.neighbourhood.lengths).sum()
        return ListState(
            rules, origins, assign_rows(self.rows, rules), self.rows.min_support, length
        )


class Neighbourhood:
    """The candidates, and the rules that the search may try in place of one that it has.

    Each is listed beside those that match nearly the same rows, which `best_insertions` tries
    fastest.
    """

    def __init__(
        self,
        candidates: Sequence[ConditionIds],
        coverage: Coverage,
        max_length: int | None,
        lengths: ConditionLengths,
    ) -> None:
        # Even the longest candidate gets room for one more condition.
        width = max(map(len, candidates), default=0) + 1
        if max_length is not None:
            width = min(width, max_length)
        self.candidates = np.full((len(candidates), width), NO_CONDITION)
        self._matches = np.empty((len(candidates), len(coverage.all_rows[_SAMPLE])), np.uint64)
        for index, candidate in enumerate(candidates):
            self.candidates[index, : len(candidate)] = candidate
            self._matches[index] = coverage.matching(candidate)[_SAMPLE]
        self._supports = count_rows(self._matches)
        self._coverage = coverage
        self.lengths, self.candidate_lengths = lengths, rule_lengths(self.candidates, lengths)
        self._n_passing = count_rows(coverage.bitsets)
        # Conditions of one kind have the same column, and the same operator or else are sets.
        kinds: dict[tuple[str, str], int] = {}
        keys = [(c.column, c.operator if c.direction else c.scale) for c in coverage.conditions]
        self._kinds = np.array([kinds.setdefault(key, len(kinds)) for key in keys])
        self.replacements = cache(self._find_replacements)
        self._similar_conditions = cache(self._find_similar_conditions)

    def _find_replacements(self, rule: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the indexes of candidates that match similar rows to `rule`, and edits of `rule`.

        The first edit is the rule itself. Each other drops a condition, exchanges it for a similar
        one, or adds one from those candidates.
        """
        conditions = [condition for condition in rule if condition != NO_CONDITION]
        similar = self._similar_candidates(conditions)
        edits = [np.array([rule])]
        for slot, condition in enumerate(rule):
            if condition != NO_CONDITION:
                options = self._similar_conditions(condition)
                if len(conditions) > 1:
                    options = np.append(options, NO_CONDITION)
            elif slot == rule.index(NO_CONDITION):  # The first free slot.
                options = np.setdiff1d(self.candidates[similar], rule)
                options = options[np.lexsort((-self._n_passing[options], self._kinds[options]))]
            else:
                continue
            edited = np.tile(rule, (len(options), 1))
            edited[:, slot] = options
            edits.append(edited)
        return similar, np.concatenate(edits)

    def _similar_candidates(self, conditions: list[int]) -> np.ndarray:
        """Find the candidates nearest to a rule, by the Jaccard index of the rows they match."""
        matches = self._coverage.matching(conditions)[_SAMPLE]
        both = count_rows(self._matches & matches)
        either = self._supports + count_rows(matches) - both
        return np.argsort(-(both / (either + 1)), kind="stable")[:_N_SIMILAR_CANDIDATES]

    def _find_similar_conditions(self, condition: int) -> np.ndarray:
        """Find the conditions of the same kind that differ from this one on the fewest rows.

        The nearest of the shorter sets are among them, however far those are.
        """
        bitsets = self._coverage.bitsets
        same_kind = np.flatnonzero(self._kinds == self._kinds[condition])
        n_differing = count_rows(bitsets[same_kind] ^ bitsets[condition])
        ranked = same_kind[np.argsort(n_differing, kind="stable")]
        nearest, others = np.split(ranked, [_N_SIMILAR_CONDITIONS])
        lengths = self.lengths.lengths
        shorter = others[lengths[others] < lengths[condition] - _CLEARLY_SHORTER]
        is_narrower = self._n_passing[nearest] < self._n_passing[condition]
        return np.append(nearest[np.argsort(is_narrower, kind="stable")], shorter[:_N_SHORTER_SETS])


def add_shorter_conditions(coverage: Coverage) -> None:
    """Add shorter forms of its conditions to `coverage`, for the local search to try.

    They are a set's categories alone, its commonest few, a small set less any one, and any
    condition less its "or missing".
    """
    schema = coverage.training.schema

    @cache
    def n_rows_by_code(name: str) -> np.ndarray:
        values = coverage.column(name)
        known = ~np.isnan(values)
        weights = coverage.weights[known]
        return np.bincount(values[known].astype(int), weights, len(schema[name].categories))

    seen = set()
    for condition in list(coverage.conditions):
        if not condition.is_set or condition.n_values == 1:
            continue
        column = schema[condition.column]
        codes = [column.codes[category] for category in condition.operand]
        codes.sort(key=n_rows_by_code(column.name).__getitem__, reverse=True)
        parts = [[code] for code in codes[:_N_SIMILAR_CONDITIONS]]
        parts += [codes[:size] for size in range(2, min(len(codes), _SMALL_SET))]
        if len(codes) <= _SMALL_SET:
            parts += map(list, combinations(codes, len(codes) - 1))
        for part in map(sorted, parts):
            key = (column.name, condition.operator, condition.missing_passes, *part)
            if key not in seen:  # Most are, and making a condition takes longer.
                seen.add(key)
                categories = tuple(column.categories[code] for code in part)
                coverage.ids([condition.replaced(operand=categories)])
    with_missing = filter(says_or_missing, coverage.conditions)
    coverage.ids([condition.replaced(missing_passes=False) for condition in with_missing])
