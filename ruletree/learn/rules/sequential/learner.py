"""Rule sets from a large table, at a price too low for a sample of it to tell apart."""

from collections.abc import Iterator

import numpy as np

from ruletree.data.sampling import sample_at_most
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.counting import decided_rows
from ruletree.learn.rules.coverage import Coverage, row_positions
from ruletree.learn.rules.finishing import best_classes, build_rule_set
from ruletree.learn.rules.pricing import RULE_OVERHEAD, falling_prices
from ruletree.learn.rules.sequential.covering import cover
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.rules.rule_set import RuleSet

_MAX_ROWS = 400_000


class SequentialLearner:
    """One covering of the rows, from which the rules that do not pay their price are removed."""

    def __init__(
        self,
        training: LabelledRows,
        settings: SearchSettings,
        random: np.random.Generator,
        n_threads: int,
    ) -> None:
        self._settings = settings
        self._price = float(settings.condition_price)
        sample = sample_at_most(training, _MAX_ROWS, random)
        self._selected = cover(sample, settings, random, n_threads)
        self._coverage = Coverage(training)
        self._rules = [self._coverage.ids(rule.conditions) for rule in self._selected]

    def rules(self, class_weights: np.ndarray | None = None) -> RuleSet:
        """The rule set at the price that was asked for."""
        if class_weights is None:
            class_weights = self._coverage.training.class_weights
        return self._pruned(self._price, class_weights)

    def path(self) -> Iterator[tuple[RuleSet, bool]]:
        """The rule set at each price, down to the one that `rules` gives, which is marked."""
        training = self._coverage.training
        for price in falling_prices(training.weights.sum(), self._price):
            yield self._pruned(price, training.class_weights), price == self._price

    def _pruned(self, price: float, class_weights: np.ndarray) -> RuleSet:
        """From last to first, remove each rule that saves fewer errors than its price."""
        coverage = self._coverage
        targets = coverage.targets
        costs = targets.weights * class_weights[targets.labels]
        costs *= targets.weights.sum() / costs.sum()  # Prices count errors of average cost.
        decided = decided_rows(coverage, self._rules)
        constraints = self._settings.constraints
        default_class = constraints.default_class(coverage.training)
        required = [*(rule.class_code for rule in self._selected), default_class]
        codes = best_classes(decided, required, coverage, class_weights)
        # The class that each row would get from the rules that were kept below this one.
        fallback = np.full(len(costs), codes[-1])
        kept = []
        for index, rule in reversed(list(enumerate(self._rules))):
            rows = decided[index]
            right_with = targets.labels[rows] == codes[index]
            right_without = targets.labels[rows] == fallback[rows]
            saved = costs[rows] @ np.subtract(right_with, right_without, dtype=float)
            if saved > price * (len(rule) + RULE_OVERHEAD):
                kept.append(self._selected[index])
                fallback[row_positions(coverage.matching(rule))] = codes[index]
        return build_rule_set(
            kept[::-1],
            coverage,
            class_weights,
            self._settings,
            default_class=default_class,
            min_support=constraints.min_support,
        )
