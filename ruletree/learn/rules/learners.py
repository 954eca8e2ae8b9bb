"""The two ways to learn a rule set, and the choice between them."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.rules.search.learner import MAX_SEARCH_ROWS, SearchLearner
from ruletree.learn.rules.sequential.learner import SequentialLearner
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.rules.rule_set import RuleSet


class RuleLearner(Protocol):
    """Has done the work on one table that depends on neither the class weights nor the price."""

    def rules(self, class_weights: np.ndarray | None = None) -> RuleSet:
        """The rule set for these class weights, by default those of the training rows."""

    def path(self) -> Iterator[tuple[RuleSet, bool]]:
        """The rule set at each of some falling prices, and whether `rules` gives that one."""


def learner_for(
    training: LabelledRows, settings: SearchSettings, random: np.random.Generator, n_threads: int
) -> RuleLearner:
    """The search, unless the price is below what one error in its sample stands for."""
    price = settings.condition_price
    rows_per_sampled_row = len(training) / MAX_SEARCH_ROWS
    sample_is_too_coarse = not isinstance(price, str) and rows_per_sampled_row > max(price, 1)
    if sample_is_too_coarse and settings.max_rules is None and training.target.classes:
        return SequentialLearner(training, settings, random, n_threads)
    return SearchLearner(training, settings, random, n_threads)
