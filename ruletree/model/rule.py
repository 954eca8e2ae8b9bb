"""A rule, and the evidence that sits beside it."""

from dataclasses import dataclass, field

import numpy as np

from ruletree.model.condition import Condition, conjunction
from ruletree.model.rows import Rows
from ruletree.model.schema import Schema
from ruletree.model.target import Target
from ruletree.model.wording import Label, amount, literal, plural, rounded


@dataclass(frozen=True)
class ConditionTest:
    """How one condition fared when its rule was simplified.

    The training rows also chose the condition, so the p-value is a record and not evidence.

    Attributes:
        condition: The condition that was tested.
        table: Of the rows that pass the rule's other conditions, those that pass this one and
            those that fail it. Each is (the rule's class, other classes), or for a numeric
            target (rows, mean, standard deviation).
        test: "chi_square", "yates", "fisher" or "welch".
        statistic: Chi-square or Welch's t. None for Fisher's test.
        p_value: Two-sided.
        kept: Whether the rule still has the condition.
        reason: "significant", "independent", "lowers precision", "last condition", or from
            the rule estimators "rule too long", "replaced" and "chosen by the search".
        rows: "all rows", "sampled rows" for a part of a large table, or "rows that reach the rule"
            for a test in the finished list.
    """

    condition: Condition
    table: tuple[tuple[float, ...], tuple[float, ...]]
    test: str
    statistic: float | None
    p_value: float
    kept: bool
    reason: str
    rows: str = "all rows"


@dataclass(frozen=True)
class Evidence:
    """What the training rows say about a rule. It takes no part in the rule's equality.

    Attributes:
        weight: The training rows that the rule decides, that is, that no earlier rule matches.
        counts: Those rows by class. Empty for a numeric target.
        probabilities: What `predict_proba` gives for a row that the rule decides.
        spread: For a numeric target, its standard deviation over those rows.
        node: The tree node whose path the rule came from.
        tests: The record of simplification: dropped conditions in order, then the kept ones.
    """

    weight: float = 0.0
    counts: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()
    spread: float | None = None
    node: int | None = None
    tests: tuple[ConditionTest, ...] = ()

    def _describe(self, prediction: Label, target: Target) -> str:
        """For example "right on 40 of 50 training rows"."""
        if self.weight == 0:
            return "no training rows"
        rows = plural(self.weight, target.unit)
        if target.classes:
            return (
                f"{'agrees' if target.imitates else 'right'} on "
                f"{amount(self.counts[target.code(prediction)])} of {rows}"
            )
        return rows if self.spread is None else f"standard deviation {rounded(self.spread)}, {rows}"


@dataclass(frozen=True)
class Rule:
    """IF every condition passes THEN the prediction.

    Attributes:
        conditions: At most one lower bound, one upper bound and one set for each column.
        prediction: A class or a number.
        evidence: Training counts, and the record of simplification.
    """

    conditions: tuple[Condition, ...]
    prediction: Label
    evidence: Evidence = field(default=Evidence(), compare=False, repr=False, kw_only=True)

    def _matches(self, rows: Rows, schema: Schema) -> np.ndarray:
        matches = np.ones(len(rows), bool)
        for condition in self.conditions:
            position = schema.positions[condition.column]
            matches &= condition._passes(rows.column(position), schema.columns[position])
        return matches

    def __str__(self) -> str:
        outcome = literal(self.prediction)
        return f"IF {conjunction(self.conditions)} THEN {outcome}" if self.conditions else outcome
