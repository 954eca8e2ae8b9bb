"""A rule set in a model file."""

from typing import Literal, Self

import numpy as np

from ruletree._base.errors import warn
from ruletree._base.wording import Label, join_words
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import COMPARISONS, Condition, bound_condition
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.model.rules.evidence import SAVED_COMPARISONS, saved_name
from ruletree.model.rules.rule_set import RuleSet
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.saved_columns import Index, SavedObject, Share, require

MATCHES_NO_RULE = ""
"""A fingerprint that matches no rule, given to counts without one so that they are dropped."""
_OPERATORS = {name: operator for (_, operator), name in SAVED_COMPARISONS.items()}
_OPERATORS |= {"one_of": "in", "not_one_of": "not in"}


class SavedCondition(SavedObject):
    """A saved condition. At most one operator field is set; none means "is missing" or "known"."""

    column: str
    at_most: float | None = None
    above: float | None = None
    below: float | None = None
    at_least: float | None = None
    one_of: tuple[Label, ...] | None = None
    not_one_of: tuple[Label, ...] | None = None
    at_or_below: Label | None = None
    at_or_above: Label | None = None
    missing_passes: bool = False

    @staticmethod
    def of(condition: Condition) -> "SavedCondition":
        saved = SavedCondition(condition.column, missing_passes=condition.missing_passes)
        if condition.scale != "presence":
            setattr(saved, saved_name(condition), condition.operand)
        return saved

    def restored(self, schema: Schema) -> Condition:
        names = [name for name in _OPERATORS if getattr(self, name) is not None]
        require(len(names) <= 1, "a condition has two tests")
        column, missing_passes = self.column, self.missing_passes
        if not names:
            return Condition(column, "is missing" if missing_passes else "is known")
        operator, operand = _OPERATORS[names[0]], getattr(self, names[0])
        if names[0].startswith("at_or_"):
            return Condition.of_fields(column, operator, operand, "order", missing_passes)
        if operator in COMPARISONS and column in schema.positions:
            return bound_condition(schema[column], operator, operand, missing_passes)
        return Condition(column, operator, operand, missing_passes=missing_passes)


class SavedTest(SavedObject):
    """The record of one `ConditionTest` from a rule's simplification."""

    condition: SavedCondition
    table: tuple[tuple[float, ...], tuple[float, ...]]
    test: Literal["chi_square", "yates", "fisher", "welch", "log_rank"]
    statistic: float | None
    p_value: Share
    kept: bool
    reason: str
    rows: str

    def restored(self, schema: Schema) -> ConditionTest:
        condition = self.condition.restored(schema).suited_to(schema)
        return ConditionTest(**self.as_keywords(condition=condition))


class SavedRule(SavedObject):
    """A rule and its evidence, side by side. A rule without a `weight` was not counted."""

    conditions: list[SavedCondition]
    prediction: Label
    weight: float | None = None
    counts: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()
    spread: float | None = None
    curve: tuple[tuple[float, ...], ...] = ()
    node: Index | None = None
    tests: tuple[SavedTest, ...] = ()
    fingerprint: str | None = None

    @classmethod
    def of(cls, rule: Rule) -> Self:
        evidence = rule.evidence
        return cls.copied_from(
            evidence,
            conditions=[SavedCondition.of(condition) for condition in rule.conditions],
            prediction=rule.prediction,
            weight=evidence.weight if evidence.counted else None,
            tests=tuple(
                SavedTest.copied_from(test, condition=SavedCondition.of(test.condition))
                for test in evidence.tests
            ),
        )

    @property
    def has_figures(self) -> bool:
        return self.weight is not None or bool(self.counts or self.probabilities)

    def restored(self, schema: Schema, needs_fingerprint: bool) -> Rule:
        conditions = tuple(condition.restored(schema) for condition in self.conditions)
        tests = tuple(test.restored(schema) for test in self.tests)
        figures = self.weight or 0.0, self.counts, self.probabilities, self.spread
        evidence = Evidence(
            *figures, self.node, tests, counted=self.weight is not None, curve=self.curve
        )
        if needs_fingerprint and self.has_figures:
            evidence = evidence.tied_to(self.fingerprint or MATCHES_NO_RULE)
        return Rule(conditions, self.prediction, evidence=evidence)


class SavedRuleSet(SavedObject, tag="rules"):
    rules: list[SavedRule]
    default: SavedRule
    fidelity: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def of(cls, rules: RuleSet) -> Self:
        *listed, default = map(SavedRule.of, rules.with_default)
        return cls(listed, default, rules.fidelity_tallies)

    def restored(self, schema: Schema, target: Outcome) -> RuleSet:
        """Make the `RuleSet`, and warn if it drops the training counts of edited rules."""
        records = [*self.rules, self.default]
        has_fingerprints = any(record.fingerprint for record in records)  # Format 1 has none.
        *rules, default = (record.restored(schema, has_fingerprints) for record in records)
        rule_set = RuleSet(tuple(rules), default, schema, target, fidelity_tallies=self.fidelity)
        if rule_set.fidelity_tallies:
            self._check_fidelity(len(target.classes))
        restored = zip(rule_set.rule_names, records, rule_set.with_default, strict=True)
        edited = [
            name
            for name, record, rule in restored
            if record.has_figures and rule.evidence.fingerprint is None
        ]
        if edited and has_fingerprints:
            _warn_of_edit(edited)
        return rule_set

    def _check_fidelity(self, n_classes: int) -> None:
        widths = [len(tally) for tally in self.fidelity]
        require(
            widths == [n_classes or 3] * (len(self.rules) + 1),
            "its fidelity does not match its rules",
        )
        counts = np.array(self.fidelity)[:, : n_classes or 1]
        require(counts.min() >= 0 and 1 <= counts.sum() < 2**53, "its fidelity has no rows")


def _warn_of_edit(rule_names: list[str]) -> None:
    names = ["the default" if name == "default" else f"rule {name}" for name in rule_names]
    if len(names) > 4:
        names = [*names[:3], f"{len(names) - 3:,} more"]
    warn(
        "This model's file was edited after it was saved. The rules decide as they now read, but "
        f"the training figures of {join_words(names, 'and')} no longer hold, and were dropped. "
        "Measure the rules again, with evaluate or report."
    )
