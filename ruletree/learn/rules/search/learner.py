"""From training rows to a short rule set, by a search among candidate rules.

1. `candidates.py` grows trees, and simplifies the path to each node into a candidate rule.
2. `noise_check.py` discards them all if none is better than noise would give.
3. `synthetic_rows.py` adds rows that a forest has labelled, to steady the search.
4. `local_search.py` finds a list of low cost: its loss, plus a price for each condition. It does
   so at one price after another, from high to low. `list_loss.py` computes the losses,
   `lengths.py` says what a rule is charged for, and `moves.py` offers the changes to try.
5. `pricing.py` says at which price to stop, unless the user has given one.
6. `finishing.py` counts and tests that list on the real rows, and makes the `RuleSet`.

Steps 1 to 3 are done once, when a `SearchLearner` is made.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ruletree._base.threads import thread_map
from ruletree.data.sampling import sample_at_most
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.candidates import Candidate, candidates_from, grow_trees
from ruletree.learn.rules.coverage import Coverage
from ruletree.learn.rules.finishing import SelectedRule, build_rule_set
from ruletree.learn.rules.list_constraints import BEST_CLASS
from ruletree.learn.rules.pricing import (
    MIN_PRICE,
    auto_price_in_errors,
    auto_price_in_squares,
    auto_support,
    falling_prices,
)
from ruletree.learn.rules.search.lengths import ConditionLengths
from ruletree.learn.rules.search.list_loss import NO_CONDITION, ScoringRows, assign_rows
from ruletree.learn.rules.search.local_search import LocalSearch, RuleList
from ruletree.learn.rules.search.moves import MoveGenerator, add_shorter_sets, add_without_missing
from ruletree.learn.rules.search.noise_check import beats_chance
from ruletree.learn.rules.search.synthetic_rows import make_synthetic_rows
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.rules.rule_set import RuleSet

MAX_SEARCH_ROWS = 40_000
"""Of a larger table, the search sees a sample."""
_MAX_ROWS_PER_TREE = 8000


class SearchLearner:
    """The candidates of one table, from which lists can be chosen for any class weights.

    With `guided=False` no synthetic rows are added.
    """

    def __init__(
        self,
        training: LabelledRows,
        settings: SearchSettings,
        random: np.random.Generator,
        n_threads: int,
        *,
        guided: bool = True,
    ) -> None:
        self._training = training
        self._settings = settings
        self._n_threads = n_threads
        self._sample = sample_at_most(training, MAX_SEARCH_ROWS, random)
        self._sampled_share = min(1.0, MAX_SEARCH_ROWS / len(training))
        self._coverage = Coverage(self._sample)
        self._candidates = self._find_candidates(random)
        self._synthetic_rows = None
        if guided and self._candidates:
            self._synthetic_rows = make_synthetic_rows(self._sample, random, n_threads)

    def rules(self, class_weights: np.ndarray | None = None) -> RuleSet:
        """The rule set at the price that was asked for, or at the one that the rows call for."""
        if class_weights is None:
            class_weights = self._training.class_weights
        lists = self._lists_by_price(class_weights)
        chosen = next(rule_list for rule_list, is_chosen in lists if is_chosen)
        return self._rule_set(chosen, class_weights)

    def path(self) -> Iterator[tuple[RuleSet, bool]]:
        """The rule set at each price, well past the one that `rules` gives, which is marked."""
        class_weights = self._training.class_weights
        max_conditions = np.inf
        for rule_list, is_chosen in self._lists_by_price(class_weights):
            rules = self._rule_set(rule_list, class_weights)
            yield rules, is_chosen
            if is_chosen:
                max_conditions = 4 * rules.n_conditions + 20
            if rules.n_conditions > max_conditions:
                return

    def _find_candidates(self, random: np.random.Generator) -> list[Candidate]:
        trees = grow_trees(
            self._sample,
            self._settings,
            random,
            self._n_threads,
            criterion="gain_ratio" if self._sample.target.classes else "squared_error",
            min_samples_leaf=max(2, len(self._sample) / 2000),
            max_rows=_MAX_ROWS_PER_TREE,
        )
        candidates = candidates_from(trees, self._coverage, self._settings, self._n_threads)
        if self._price_is_auto and not beats_chance(candidates, self._coverage):
            return []
        if self._settings.prices_values:
            add_shorter_sets(self._coverage)
            add_without_missing(self._coverage)
        return candidates

    @cached_property
    def _lengths(self) -> ConditionLengths:
        return ConditionLengths.of(self._coverage, self._settings.prices_values)

    @property
    def _price_is_auto(self) -> bool:
        return self._settings.condition_price == "auto"

    @property
    def _lowest_price(self) -> float:
        """In errors on the sample."""
        if self._price_is_auto:
            return MIN_PRICE
        return float(self._settings.condition_price) * self._sampled_share

    @property
    def _defaults(self) -> tuple[int, ...]:
        """The classes of the default, each of which gets a search."""
        required = self._settings.constraints.default_class(self._training)
        if required == BEST_CLASS and len(self._training.target.classes) == 2:
            return (0, 1)  # Either class may be the one that is shorter to describe.
        return (required,)

    def _lists_by_price(self, class_weights: np.ndarray) -> Iterator[tuple[RuleList, bool]]:
        """The empty list and then the best at each price, with whether it is the chosen one."""
        sample = self._sample
        if sample.target.classes:  # Prices count errors, so a row must cost 1 on average.
            mean_cost = np.average(class_weights[sample.y], weights=sample.weights)
            sample = replace(sample, class_weights=class_weights / mean_cost)
        constraints = self._settings.constraints
        real_rows = ScoringRows.of(self._coverage, sample.costs, sample.weights, constraints)
        search = self._local_search(sample, real_rows)
        empty = search.empty_list()
        yield empty, False

        prices = falling_prices(empty.assignment.loss, self._lowest_price)
        min_support_after = partial(self._min_support_after, sample, real_rows)
        runs = [
            search.with_default(default).lists_at(prices, min_support_after)
            for default in self._defaults
        ]
        has_chosen = False
        for price in prices:
            results = thread_map(next, runs, self._n_threads)
            best = min(results, key=lambda result: round(result.cost, 7)).rule_list
            is_chosen = not has_chosen and price <= self._stopping_price(sample, real_rows, best)
            yield best, is_chosen
            if is_chosen:
                has_chosen = True

    def _min_support_after(
        self, sample: LabelledRows, real_rows: ScoringRows, rule_list: RuleList
    ) -> np.ndarray:
        """By class, the sampled rows that a rule must decide at the price after this list's."""
        constraints = self._settings.constraints
        size = real_rows.targets.tally_size
        if not (constraints.has_auto_support and self._price_is_auto):
            return np.full(size, constraints.min_support * self._sampled_share)
        errors = _errors_by_class(real_rows, rule_list.rules, sample.class_weights)
        return auto_support(errors, np.bincount(sample.y, sample.weights, size))

    def _stopping_price(
        self, sample: LabelledRows, real_rows: ScoringRows, rule_list: RuleList
    ) -> float:
        """The price at which this list is detailed enough. More errors mean more noise to fit."""
        if not self._price_is_auto:
            return self._lowest_price
        if sample.target.classes:
            errors = _errors_by_class(real_rows, rule_list.rules, sample.class_weights)
            n_conditions = int(np.count_nonzero(rule_list.rules != NO_CONDITION))
            price = auto_price_in_errors(errors, sample.class_weights, n_conditions)
        else:
            loss = assign_rows(real_rows, rule_list.rules).loss
            price = auto_price_in_squares(loss, sample.weights.sum())
        return max(self._lowest_price, price)

    def _local_search(self, sample: LabelledRows, real_rows: ScoringRows) -> LocalSearch:
        constraints = self._settings.constraints
        if self._synthetic_rows is None:
            coverage = self._coverage
            rows = real_rows
        else:
            coverage = Coverage(self._synthetic_rows.added_to(sample))
            coverage.ids(self._coverage.conditions)  # So that each condition keeps its id.
            n_synthetic = len(coverage.training) - len(sample)
            real_weights = np.append(sample.weights, np.zeros(n_synthetic))
            rows = ScoringRows.of(coverage, coverage.training.weights, real_weights, constraints)
        neighbourhood = MoveGenerator(
            self._candidates, coverage, self._settings.max_rule_length, self._lengths
        )
        return LocalSearch(rows, neighbourhood, self._settings.max_rules, sample.weights.sum())

    @cached_property
    def _full_coverage(self) -> Coverage:
        return Coverage(self._training)

    def _rule_set(self, rule_list: RuleList, class_weights: np.ndarray) -> RuleSet:
        tested_on = "all rows" if self._sampled_share == 1 else "sampled rows"
        constraints = self._settings.constraints
        selected = []
        for rule, origin in zip(rule_list.rules, rule_list.origins, strict=True):
            conditions = self._coverage.conditions_of(rule[rule != NO_CONDITION])
            candidate = self._candidates[origin]
            code = constraints.class_of(conditions)
            selected.append(
                SelectedRule(conditions, candidate.node, candidate.tests, tested_on, code)
            )
        return build_rule_set(
            selected,
            self._full_coverage,
            class_weights,
            self._settings,
            default_class=constraints.default_class(self._training),
            min_support=np.maximum(rule_list.min_support, constraints.min_support),
        )


def _errors_by_class(rows: ScoringRows, rules: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """The real rows that a list gets wrong. Those of a class without weight do not count."""
    assignment = assign_rows(rows, rules)
    costs = assignment.tallies
    predicted = np.where(assignment.labels == BEST_CLASS, costs.argmax(axis=1), assignment.labels)
    is_wrong = predicted[:, None] != np.arange(len(class_weights))
    return costs.sum(axis=0, where=is_wrong) / np.where(class_weights > 0, class_weights, 1)
