"""The choice between the two ways to learn a rule list, and the table of lists by size."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np
import pandas as pd

from ruletree._base.intervals import estimate_columns, mean_error, proportion
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.covering import SequentialLearner
from ruletree.learn.rules.search import MAX_SEARCH_ROWS, SearchLearner
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.rules.rule_set import RuleSet


class RuleLearner(Protocol):
    """A rule-list learner prepared on one table, reusable for any class weights or size penalty."""

    def rules(self, class_weights: np.ndarray | None = None) -> RuleSet:
        """Learn the list for these class weights, by default those of the training rows."""

    def path(self) -> Iterator[tuple[RuleSet, bool]]:
        """Yield the list at each falling condition price, and whether `rules` returns that list."""


def learner_for(
    training: LabelledRows, settings: SearchSettings, random: np.random.Generator, n_threads: int
) -> RuleLearner:
    """Return a `SearchLearner`, or a `SequentialLearner` for a large table and a low price."""
    price = settings.condition_price
    rows_per_sampled_row = len(training) / MAX_SEARCH_ROWS
    sample_is_too_coarse = not isinstance(price, str) and rows_per_sampled_row > max(price, 1)
    if sample_is_too_coarse and settings.max_rules is None and training.target.classes:
        return SequentialLearner(training, settings, random, n_threads)
    return SearchLearner(training, settings, random, n_threads)


def path_table(
    path: Iterable[tuple[RuleSet, bool]], training: LabelledRows, test: LabelledRows | None
) -> pd.DataFrame:
    """Return a table of a learner's lists and their errors, a row per number of conditions."""
    lines = {}
    # Of two lists of one size the chosen one stays, or else the one at the lower price.
    for rules, is_chosen in sorted(path, key=lambda step: step[1]):
        line = {
            "n_conditions": rules.n_conditions,
            "n_rules": len(rules),
            "training_error": np.average(list_losses(rules, training), weights=training.weights),
        }
        if test is not None:
            errors = list_losses(rules, test)
            if rules.target.classes:
                error = proportion(errors.sum(), len(errors))
            else:
                error = mean_error(np.sqrt(errors), power=2)
            line |= estimate_columns({"test_error": error})
        lines[rules.n_conditions] = line | {"chosen": is_chosen, "rules": rules}
    return pd.DataFrame([lines[size] for size in sorted(lines)])


def list_losses(rules: RuleSet, labelled: LabelledRows) -> np.ndarray:
    """Return a list's loss on each row: 1 for a wrong class, or the squared error."""
    predicted = rules.target.codes(rules.predict_rows(labelled.rows))
    return rules.target.row_losses(labelled.y, predicted)
