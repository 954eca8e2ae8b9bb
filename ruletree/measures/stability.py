"""`stability`: how often each rule comes back when the model is fitted to other rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from ruletree._base.errors import RuletreeError
from ruletree._base.options import FRACTION, PROPER_FRACTION, check_option, integer_from
from ruletree._base.tables import Table
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import match_training
from ruletree.learn.coverage import count_rows, to_bitset
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.predictor import Predictor, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card

MIN_OVERLAP = 0.75


def stability(
    model: BaseEstimator,
    X: Table,
    y: ArrayLike,
    *,
    n_resamples: int = 20,
    sample_size: float = 0.8,
    min_overlap: float = MIN_OVERLAP,
    random_state: int = 0,
) -> pd.DataFrame:
    """Refit a model on subsamples, and count how often each rule, or one much like it, recurs.

    The overlap of two rules with the same prediction is the Jaccard index of the rows that they
    match or of the rows that they decide, whichever is higher.

    Args:
        model: A fitted rule, tree or scorecard estimator. Its parameters are used for the refits.
        X: Its training rows.
        y: Their targets.
        n_resamples: The number of refits.
        sample_size: The share of the rows that each refit draws, without replacement.
        min_overlap: The overlap from which a rule counts as having come back.
        random_state: Seeds the samples.

    Returns:
        A line for each rule, with `recurrence` and the mean of its best `overlap` in each refit.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> model = rt.TreeClassifier().fit(X, y)
        >>> rt.stability(model, X, y, n_resamples=5)[["conditions", "recurrence"]]
                    conditions  recurrence
        0  age ≤ 50 or missing         1.0
        1             age > 50         1.0
    """
    check_option("n_resamples", n_resamples, integer_from(1))
    check_option("sample_size", sample_size, PROPER_FRACTION)
    check_option("min_overlap", min_overlap, FRACTION)
    if not isinstance(model, BaseEstimator):
        raise RuletreeError(
            "stability fits the model again, so it needs the estimator and not its rules."
        )
    fitted = predictor_of(model)
    original = RuleRows.of(fitted, X)
    if original is None:
        raise RuletreeError(
            f"stability takes rules, a tree or a scorecard, and {fitted.description} is neither."
        )
    random = np.random.default_rng(random_state)
    sampler = StratifiedSampler(match_training(X, y, None, fitted.schema, fitted.target))
    overlaps = []
    for _ in range(n_resamples):
        shares = sampler.sample(random, sample_size)
        with warnings.catch_warnings(action="ignore"):  # The first fit has already warned.
            refitted = RuleRows.of(predictor_of(clone(model).fit(X, y, sample_weight=shares)), X)
        assert refitted is not None
        overlaps.append(original.best_overlaps(refitted))
    return original.recurrence_table(overlaps, min_overlap)


@dataclass(frozen=True, eq=False)
class RuleRows:
    """A model's rules with bitsets of the rows they match and decide, to compare two models."""

    rules: Sequence[Rule]
    leanings: np.ndarray
    """The outcome that each bitset's rule favours. Only rules that favour the same are compared."""
    matched: np.ndarray
    decided: np.ndarray

    @staticmethod
    def of(model: Predictor | None, X: Table) -> "RuleRows | None":
        """Find the rows of each rule in a table. None for a model without rules."""
        if not isinstance(model, DecidedByOneRule | Card):
            return None
        rows = model.schema.encode(X, model.used_columns, warns=False)
        matched = [to_bitset(rule.matches(rows, model.schema)) for rule in model.listed_rules]
        if isinstance(model, Card):
            # The opposites count too: points for some rows do what points against the others would.
            everyone = to_bitset(np.ones(len(rows), bool))
            sets = np.array([*matched, *(everyone & ~bitset for bitset in matched)])
            raises_risk = np.array(model.points) > 0
            return RuleRows(model.rules, np.append(raises_risk, ~raises_risk), sets, sets)
        rules = model.as_rules()
        deciding_rules = rules.deciding_rules(rows)
        decided = [to_bitset(deciding_rules == index) for index in range(len(matched))]
        matched[-1] = decided[-1]  # The default counts too: it may be another model's rule.
        target = model.target
        leanings = [target.output_index(rule.prediction) for rule in rules.with_default]
        names = np.array([*target.classes, None], object)  # A fold's codes may differ.
        return RuleRows(rules.rules, names[leanings], np.array(matched), np.array(decided))

    def best_overlaps(self, other: "RuleRows") -> np.ndarray:
        """Return each rule's best Jaccard index with a rule of `other` for the same outcome."""
        best = np.zeros(len(self.rules))
        for index in range(len(best) if len(other.matched) else 0):
            overlaps = np.maximum(
                _jaccard(self.matched[index], other.matched),
                _jaccard(self.decided[index], other.decided),
            )
            best[index] = overlaps[other.leanings == self.leanings[index]].max(initial=0)
        return best

    def recurrence_table(
        self, overlaps: Sequence[np.ndarray], min_overlap: float = MIN_OVERLAP
    ) -> pd.DataFrame:
        """Tabulate how often each rule recurs, from its `best_overlaps` with each other model."""
        return pd.DataFrame(
            {
                "rule": np.arange(1, len(self.rules) + 1).astype(str),
                "conditions": [conjunction_text(rule.conditions) for rule in self.rules],
                "prediction": [rule.prediction for rule in self.rules],
                "recurrence": np.mean(np.array(overlaps) >= min_overlap, axis=0),
                "overlap": np.mean(overlaps, axis=0),
            }
        )


def _jaccard(bitset: np.ndarray, others: np.ndarray) -> np.ndarray:
    return count_rows(bitset & others) / np.maximum(count_rows(bitset | others), 1)
