"""Whether a rule, or one with nearly the same rows, is also in a model of other rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree._base.tables import Table
from ruletree.learn.rules.coverage import count_rows, to_bitset
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.scorecard import Scorecard

MIN_OVERLAP = 0.75


@dataclass(frozen=True, eq=False)
class RuleRows:
    """A model's rules, and the bitsets of rows that another model's rules are compared with."""

    rules: Sequence[Rule]
    predictions: np.ndarray | None
    """The class of each bitset. None where a number is predicted."""
    matched: np.ndarray
    decided: np.ndarray

    @staticmethod
    def of(model: Predictor | None, X: Table) -> "RuleRows | None":
        """None for a model without rules."""
        if isinstance(model, Scorecard):
            return _card_rows(model, X)
        return _list_rows(model, X) if isinstance(model, DecidedByOneRule) else None


def _list_rows(model: DecidedByOneRule, X: Table) -> RuleRows:
    """The default counts too: one model's rule may be another's default."""
    rules = model.as_rules()
    rows = rules.schema.encode(X, rules.used_columns, warns=False)
    deciding_rules = rules.deciding_rules(rows)
    decided = [to_bitset(deciding_rules == index) for index in range(len(rules) + 1)]
    matched = [*(to_bitset(rule.matches(rows, rules.schema)) for rule in rules), decided[-1]]
    predictions = rules.rule_predictions if rules.target.classes else None
    return RuleRows(rules.rules, predictions, np.array(matched), np.array(decided))


def _card_rows(card: Scorecard, X: Table) -> RuleRows:
    """The opposites count too: points for some rows do what points against the others would."""
    rows = card.schema.encode(X, card.used_columns, warns=False)
    matches = [rule.matches(rows, card.schema) for rule in card.rules]
    bitsets = np.array([to_bitset(each) for each in (*matches, *(~each for each in matches))])
    raises_risk = np.array(card.points) > 0
    return RuleRows(card.rules, np.append(raises_risk, ~raises_risk), bitsets, bitsets)


def best_overlaps(original: RuleRows, other: RuleRows) -> np.ndarray:
    """For each original rule, its greatest overlap with another that predicts the same."""
    best = np.zeros(len(original.rules))
    for index in range(len(best) if len(other.matched) else 0):
        overlaps = np.maximum(
            _jaccard(original.matched[index], other.matched),
            _jaccard(original.decided[index], other.decided),
        )
        if original.predictions is not None:
            overlaps = overlaps[other.predictions == original.predictions[index]]
        best[index] = overlaps.max(initial=0)
    return best


def recurrence_table(
    original: RuleRows, overlaps: Sequence[np.ndarray], min_overlap: float = MIN_OVERLAP
) -> pd.DataFrame:
    """From the `best_overlaps` with each of the other models."""
    rules = original.rules
    return pd.DataFrame(
        {
            "rule": np.arange(1, len(rules) + 1).astype(str),
            "conditions": [conjunction_text(rule.conditions) for rule in rules],
            "prediction": [rule.prediction for rule in rules],
            "recurrence": np.mean(np.array(overlaps) >= min_overlap, axis=0),
            "overlap": np.mean(overlaps, axis=0),
        }
    )


def _jaccard(bitset: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of the others, the rows in both as a share of the rows in either."""
    return count_rows(bitset & others) / np.maximum(count_rows(bitset | others), 1)
