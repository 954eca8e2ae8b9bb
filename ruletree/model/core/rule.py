"""A rule, and what the training rows say about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import index
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label, label_text
from ruletree.columns.column import plain_label
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.upward import PickledByStorage
from ruletree.outcomes.outcome import Summary


@dataclass(frozen=True)
class ConditionTest(PickledByStorage):
    """The significance test of one condition, made when its rule was simplified.

    The training rows also chose the condition, so the p-value is a record and not evidence.

    Attributes:
        condition: The condition that was tested.
        table: Of the rows that pass the rule's other conditions, those that pass this one and
            those that fail it. Each is (the rule's class, other classes), or for a numeric
            target (rows, mean, standard deviation), or for times (rows, events, expected events).
        test: "chi_square", "yates", "fisher", "welch" or "log_rank".
        statistic: Chi-square or Welch's t. None for Fisher's test.
        p_value: Two-sided.
        kept: Whether the rule still has the condition.
        reason: "significant", "independent", "lowers precision", "last condition", or from
            the rule estimators "rule too long", "replaced" and "chosen by the search". After
            `recount`, a condition that is not significant stays "as given".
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

    def __post_init__(self) -> None:
        try:
            vars(self).update(  # As Python's own types, which can be saved.
                table=tuple(tuple(map(float, line)) for line in self.table),
                statistic=None if self.statistic is None else float(self.statistic),
                p_value=float(self.p_value),
                kept=bool(self.kept),
            )
        except (TypeError, ValueError) as error:
            raise RuletreeError(f"A test's figures must be numbers: {error}.") from None


@dataclass(frozen=True)
class Evidence(Summary, PickledByStorage):
    """What the training rows say about a rule. It takes no part in the rule's equality.

    Attributes:
        weight: The training rows that the rule decides, that is, that no earlier rule matches.
        counts: Those rows by class. Empty for a numeric target.
        probabilities: What `predict_proba` gives for a row that the rule decides.
        spread: For a numeric target, its standard deviation over those rows.
        curve: For follow-up times, those rows' Kaplan–Meier curve. Each point is the time, the
            share without the event, Greenwood's sum, the rows at risk and the events so far.
        node: The tree node whose path the rule came from.
        tests: The record of simplification: dropped conditions in order, then the kept ones.
        counted: False for a rule that was made by hand, or has changed since it was counted. It
            then has no counts. Where it has no probabilities either, `predict_proba` gives 1 for
            its class.
    """

    node: int | None = None
    tests: tuple[ConditionTest, ...] = ()
    counted: bool = field(default=True, kw_only=True)
    fingerprint: str | None = field(default=None, init=False, compare=False, repr=False)
    """A hash of the rule that these counts belong to. `dataclasses.replace` clears it."""

    def __post_init__(self) -> None:
        try:
            vars(self).update(  # As Python's own types, which can be saved.
                weight=float(self.weight),
                counts=tuple(map(float, self.counts)),
                probabilities=tuple(map(float, self.probabilities)),
                spread=None if self.spread is None else float(self.spread),
                curve=tuple(tuple(map(float, point)) for point in self.curve),
                node=None if self.node is None else index(self.node),
                tests=tuple(self.tests),
                counted=bool(self.counted),
            )
        except (TypeError, ValueError) as error:
            raise RuletreeError(f"A rule's evidence must be numbers: {error}.") from None

    def tied_to(self, fingerprint: str) -> "Evidence":
        """Return a copy that is valid only for the rule with this fingerprint (hash)."""
        tied = object.__new__(Evidence)
        vars(tied).update(vars(self), fingerprint=fingerprint)
        return tied


@dataclass(frozen=True)
class Rule(PickledByStorage):
    """IF every condition passes THEN the prediction.

    Attributes:
        conditions: In a learnt rule, at most two bounds or one set for each column.
        prediction: A class or a number.
        evidence: Training counts, and the record of simplification.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> rule = rt.to_rules(rt.TreeClassifier().fit(X, y))[1]
        >>> print(rule)
        IF age > 40 THEN yes
        >>> rule.evidence.counts
        (0.0, 2.0)
    """

    conditions: tuple[Condition, ...]
    prediction: Label
    evidence: Evidence = field(
        default=Evidence(counted=False), compare=False, repr=False, kw_only=True
    )

    def __post_init__(self) -> None:
        conditions = self.conditions
        if type(conditions) is not tuple:
            if isinstance(conditions, str) or not isinstance(conditions, Iterable):
                raise RuletreeError(f"A rule needs a list of conditions, not {conditions!r}.")
            conditions = tuple(conditions)
        for kind in set(map(type, conditions)) - {Condition}:
            raise RuletreeError(f"A rule is made of Conditions, not of {kind.__name__}.")
        if not isinstance(self.evidence, Evidence):
            raise RuletreeError(f"A rule's evidence cannot be a {type(self.evidence).__name__}.")
        prediction = plain_label(self.prediction, "A rule's prediction")
        vars(self).update(conditions=conditions, prediction=prediction)

    def with_checked(self, **fields: object) -> "Rule":
        """Return a copy with some fields changed. For speed, the new values are not checked."""
        changed = object.__new__(Rule)
        vars(changed).update(vars(self), **fields)
        return changed

    def within(self, schema: Schema) -> "Rule":
        """Return the rule without its `evidence.tests` on columns that the schema has dropped."""
        tests = [
            test for test in self.evidence.tests if not schema[test.condition.column].is_dropped
        ]
        return self.with_checked(evidence=replace(self.evidence, tests=tuple(tests)))

    def matches(self, rows: Rows, schema: Schema) -> np.ndarray:
        """Return a mask of the encoded rows that pass every condition."""
        matches = np.ones(len(rows), bool)
        for condition in self.conditions:
            position = schema.positions[condition.column]
            matches &= condition.passes(rows.column(position), schema.columns[position])
        return matches

    def renamed(self, labels: ColumnLabels) -> "Rule":
        """Return a copy with display labels for its columns, categories and class."""
        conditions = tuple(condition.renamed(labels) for condition in self.conditions)
        tests = tuple(
            replace(test, condition=test.condition.renamed(labels)) for test in self.evidence.tests
        )
        evidence = replace(self.evidence, tests=tests)
        return Rule(conditions, labels.outcome(self.prediction), evidence=evidence)

    def __str__(self) -> str:
        outcome = label_text(self.prediction)
        if not self.conditions:
            return outcome
        return f"IF {conjunction_text(self.conditions)} THEN {outcome}"


class Addend(NamedTuple):
    """A scorecard's rule, and the points that it adds for a row that matches it."""

    rule: Rule
    value: Any
