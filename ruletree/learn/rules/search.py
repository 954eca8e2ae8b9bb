"""From training rows to a short rule list, by a search among candidate rules.

1. `candidates` grows trees, and simplifies the path to each node into a candidate rule. If none is
   better than noise would give, there are no rules.
2. Synthetic rows that a forest has labelled are added, to steady the search.
3. `local_search` finds a list of low cost: its loss, plus a price for each condition. It does so
   at one price after another, from high to low.
4. Unless the user has given a price, the search stops at the one that chance alone could pay.
5. `finishing` counts and tests that list on the real rows, and makes the `RuleSet`.

Steps 1 and 2 are done once, when a `SearchLearner` is made.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import log, sqrt

import numpy as np
from scipy import sparse

from ruletree._base.threads import thread_map
from ruletree.columns.rows import Rows
from ruletree.data.sampling import nearby_rows, sample_at_most
from ruletree.data.training import LabelledRows
from ruletree.learn.coverage import Coverage
from ruletree.learn.rules.candidates import beats_chance, find_candidates, grow_trees, in_tour_order
from ruletree.learn.rules.finishing import SelectedRule, build_rule_set
from ruletree.learn.rules.list_loss import NO_CONDITION, ConditionLengths, ScoringRows, assign_rows
from ruletree.learn.rules.local_search import (
    ListState,
    LocalSearch,
    Neighbourhood,
    add_shorter_conditions,
)
from ruletree.learn.rules.settings import BEST_CLASS, SearchSettings, falling_prices
from ruletree.learn.trees.bagging import grow_forest
from ruletree.learn.trees.grower import GrowthSettings
from ruletree.model.rules.rule_set import RuleSet

MAX_SEARCH_ROWS = 40_000
"""The most rows that the search sees. Of a larger table it takes a sample."""
_MAX_ROWS_PER_TREE = 8000
_LEAVES_PER_CLASS = 32, 128
_ROWS_PER_LEAF = 40
_LEAVES_FOR_A_NUMBER = 64

_MAX_RULES_TO_RACE = 7  # In a longer list, which class is the default matters little.
_MIN_PRICE = 0.35
_PRICE_OF_NOISE = 1.57
_MIN_VARIANCE_SHARE = 0.002
_MAX_AUTO_SUPPORT = 15
_SUPPORT_OF_NOISE = 1.5

_N_LABELLING_TREES = 50
_N_SYNTHETIC_ROWS = 4000
_EXTRA_WEIGHT = 400  # Unanimous votes together weigh as much as the real rows, and this much more.
_MAX_ROWS_TO_GUIDE = 10_000  # Beyond this the real rows need no help.
_MAX_COLUMNS_TO_GUIDE = 1000


class SearchLearner:
    """Finds a table's candidate rules once, and selects lists from them for any class weights.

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
        self._price_is_auto = settings.condition_price == "auto"
        self._sample = sample = sample_at_most(training, MAX_SEARCH_ROWS, random)
        self._sampled_share = min(1.0, MAX_SEARCH_ROWS / len(training))
        self._coverage = coverage = Coverage(sample)
        self._full_coverage = Coverage(training)
        trees = grow_trees(
            sample,
            settings,
            random,
            n_threads,
            criterion=sample.target.split_criterion,
            min_samples_leaf=max(2 if sample.target.classes else 5, len(sample) / 2000),
            max_rows=_MAX_ROWS_PER_TREE,
            max_leaves=_useful_leaves(sample) if self._price_is_auto else None,
        )
        self._candidates = in_tour_order(
            find_candidates(trees, coverage, settings, n_threads), coverage
        )
        if self._price_is_auto and not beats_chance(self._candidate_ids, coverage):
            self._candidates = []
        elif settings.prices_values:
            add_shorter_conditions(coverage)
        self._lengths = ConditionLengths.of(coverage, settings.prices_values)
        is_guided = guided and self._candidates
        self._synthetic = _make_synthetic_rows(sample, random, n_threads) if is_guided else None

    @property
    def _candidate_ids(self) -> list[tuple[int, ...]]:
        return [candidate.tested.kept for candidate in self._candidates]

    def rules(self, class_weights: np.ndarray | None = None) -> RuleSet:
        """Learn the list at `condition_price`, which for "auto" is set by the noise in the data."""
        if class_weights is None:
            class_weights = self._training.class_weights
        chosen = next(
            state for state, is_chosen in self._lists_by_price(class_weights) if is_chosen
        )
        return self._rule_set(chosen, class_weights)

    def path(self) -> Iterator[tuple[RuleSet, bool]]:
        """Yield the list at each falling condition price, and whether `rules` returns that list."""
        class_weights = self._training.class_weights
        max_conditions = np.inf
        for state, is_chosen in self._lists_by_price(class_weights):
            rules = self._rule_set(state, class_weights)
            yield rules, is_chosen
            if is_chosen:
                max_conditions = 4 * rules.n_conditions + 20
            if rules.n_conditions > max_conditions:
                return

    def _lists_by_price(self, class_weights: np.ndarray) -> Iterator[tuple[ListState, bool]]:
        """Yield the empty list, then the best at each price, each with whether it is selected."""
        sample, settings = self._sample, self._settings
        if len(class_weights):  # Prices count errors, so a row must cost 1 on average.
            mean_cost = np.average(class_weights[sample.y], weights=sample.weights)
            sample = replace(sample, class_weights=class_weights / mean_cost)
        real_rows = ScoringRows.of(
            self._coverage, sample.costs, sample.weights, settings.constraints
        )
        search = self._local_search(sample, real_rows)
        empty = search.empty_list()
        yield empty, False

        is_auto = self._price_is_auto
        lowest = _MIN_PRICE if is_auto else float(settings.condition_price) * self._sampled_share
        prices = falling_prices(empty.assignment.loss, lowest)
        defaults = [settings.constraints.default_class(self._training)]
        if defaults == [BEST_CLASS] and len(class_weights) == 2:
            defaults = [0, 1]  # Either class may be the one that is shorter to describe.
        min_support_after = partial(self._min_support_after, sample, real_rows)
        runs = [search.lists_at(prices, default, min_support_after) for default in defaults]
        has_chosen = False
        for price in prices:
            states = thread_map(next, runs, self._n_threads)
            leader = np.argmin([round(state.cost(price), 7) for state in states])
            best = states[leader]
            if len(best.rules) > _MAX_RULES_TO_RACE:
                runs = [runs[leader]]
            is_chosen = not has_chosen and (
                price <= lowest or (is_auto and price <= _price_of_noise(sample, real_rows, best))
            )
            yield best, is_chosen
            has_chosen |= is_chosen

    def _min_support_after(
        self, sample: LabelledRows, real_rows: ScoringRows, state: ListState
    ) -> np.ndarray:
        """Return, by class, the sampled rows that a rule must decide at the next price.

        By default that follows the list's errors: among few of those, a few rows prove a rule.
        """
        constraints = self._settings.constraints
        size = real_rows.targets.tally_size
        if not (constraints.has_auto_support and self._price_is_auto):
            return np.full(size, constraints.min_support * self._sampled_share)
        if not sample.target.classes:  # A standardised squared error of 1 counts as one error.
            loss = assign_rows(real_rows, state.rules).loss
            return np.full(size, min(_SUPPORT_OF_NOISE * sqrt(max(loss, 0)), _MAX_AUTO_SUPPORT))
        n_errors = _errors_by_class(real_rows, state.rules, sample.class_weights).sum()
        needed = min(_SUPPORT_OF_NOISE * sqrt(n_errors), _MAX_AUTO_SUPPORT)
        return np.minimum(np.bincount(sample.y, sample.weights, size), needed)

    def _local_search(self, sample: LabelledRows, real_rows: ScoringRows) -> LocalSearch:
        settings = self._settings
        coverage, rows = self._coverage, real_rows
        if self._synthetic is not None:
            coverage = Coverage(_with_synthetic_rows(sample, *self._synthetic))
            coverage.ids(self._coverage.conditions)  # So that each condition keeps its id.
            real = np.append(sample.weights, np.zeros(len(coverage.training) - len(sample)))
            rows = ScoringRows.of(coverage, coverage.training.weights, real, settings.constraints)
        moves = Neighbourhood(
            self._candidate_ids, coverage, settings.max_rule_length, self._lengths
        )
        return LocalSearch(rows, moves, settings.max_rules, sample.weights.sum())

    def _rule_set(self, state: ListState, class_weights: np.ndarray) -> RuleSet:
        tested_on = "all rows" if self._sampled_share == 1 else "sampled rows"
        constraints = self._settings.constraints
        selected = []
        for rule, origin in zip(state.rules, state.origins, strict=True):
            conditions = self._coverage.conditions_of(rule[rule != NO_CONDITION])
            node, tested = self._candidates[origin]
            code = constraints.class_of(conditions)
            selected.append(SelectedRule(conditions, code, node, tested.record(tested_on)))
        return build_rule_set(
            selected,
            self._full_coverage,
            class_weights,
            self._settings,
            default_class=constraints.default_class(self._training),
            min_support=np.maximum(state.min_support, constraints.min_support),
        )


def _useful_leaves(sample: LabelledRows) -> int:
    """Return the size of a tree beyond which its splits are too weak to pay the default price."""
    if not sample.target.classes:
        return _LEAVES_FOR_A_NUMBER
    per_class = np.clip(sample.weights.sum() / _ROWS_PER_LEAF, *_LEAVES_PER_CLASS)
    return int(per_class) * len(sample.target.classes)


def _price_of_noise(sample: LabelledRows, rows: ScoringRows, state: ListState) -> float:
    """Estimate the loss that one more condition in this list could save by chance.

    Where each condition has e errors around it, that is about √e of them. An error that weighs 10
    adds to chance what 100 plain ones would. A list that has found many real conditions is likelier
    to find one more, so its price falls a little faster. For a standardised number it is the BIC's
    penalty, once for the cut and once for the mean.
    """
    if sample.target.classes:
        errors = _errors_by_class(rows, state.rules, sample.class_weights)
        n_conditions = np.count_nonzero(state.rules != NO_CONDITION)
        return _PRICE_OF_NOISE * sqrt(errors @ sample.class_weights**2) / (n_conditions + 3) ** 0.75
    loss, n_rows = assign_rows(rows, state.rules).loss, sample.weights.sum()
    return max(2 * log(n_rows + 1) * loss / n_rows, _MIN_VARIANCE_SHARE * n_rows)


def _errors_by_class(rows: ScoringRows, rules: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Count a list's errors on the real rows, by true class. A class of weight 0 has none."""
    _, _, costs, shares = assign_rows(rows, rules)
    predicted = np.where(shares["label"] == BEST_CLASS, costs.argmax(axis=1), shares["label"])
    is_wrong = predicted[:, None] != np.arange(len(class_weights))
    return costs.sum(axis=0, where=is_wrong) / np.where(class_weights > 0, class_weights, 1)


def _make_synthetic_rows(
    training: LabelledRows, random: np.random.Generator, n_threads: int
) -> tuple[Rows, np.ndarray] | None:
    """Make rows near the training rows, with each class's probability by a forest.

    Many lists make the same training errors. The one that also agrees with a forest between the
    rows tends to generalise best. These rows only guide the search: no count or test includes them.
    Returns None for a table where they would not help, or would take too long.
    """
    n_classes, n_columns = len(training.target.classes), len(training.schema.columns)
    is_large = n_columns > _MAX_COLUMNS_TO_GUIDE or training.weights.sum() > _MAX_ROWS_TO_GUIDE
    if n_classes < 2 or is_large:
        return None
    growth = GrowthSettings(
        criterion="gini",
        categorical_splits="binary",
        min_samples_leaf=1,
        max_features=max(1, int(np.sqrt(n_columns))),
    )
    unweighted = replace(training, class_weights=np.ones(n_classes))
    forest, _ = grow_forest(
        unweighted, growth, _N_LABELLING_TREES, random, n_threads, is_scored=False
    )
    real = training.take(training.order)
    rows = Rows(
        nearby_rows(
            real.rows.values, real.weights, real.y, _N_SYNTHETIC_ROWS, random, real.column_ranks
        )
    )
    # Leaves' shares and not their votes, or no rare class would ever get one where rows are alike.
    return rows, np.mean([tree.outputs(rows) for tree in forest.trees], axis=0)


def _with_synthetic_rows(training: LabelledRows, rows: Rows, votes: np.ndarray) -> LabelledRows:
    """Join real and synthetic rows, with their costs as weights. A clearer vote weighs more."""
    weighted_votes = votes * training.class_weights
    ranked = np.sort(weighted_votes)
    margins = ranked[:, -1] - ranked[:, -2]
    has_winner = margins > 0
    total = training.weights.sum() + _EXTRA_WEIGHT
    parts = [training.rows.values, rows.values[has_winner]]
    return replace(
        training,
        rows=Rows(sparse.vstack(parts) if training.rows.is_sparse else np.vstack(parts)),
        y=np.append(training.y, weighted_votes.argmax(axis=1)[has_winner]),
        weights=np.append(training.costs, margins[has_winner] * total / _N_SYNTHETIC_ROWS),
        class_weights=np.ones(len(training.class_weights)),
    )
