"""Giving an ordered list of rules its evidence: the training rows that each one decides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ruletree.learn.rules.coverage import ConditionIds, Coverage, row_positions
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet

ALPHA = 0.05
"""The level of the tests that are only a record, and drop nothing."""


def decided_rows(coverage: Coverage, rules: Sequence[ConditionIds]) -> list[np.ndarray]:
    """The positions of the rows that each rule is the first to match, and last of the rest."""
    decided = []
    undecided = coverage.all_rows
    for rule in rules:
        matching = coverage.matching(rule)
        decided.append(row_positions(matching & undecided))
        undecided = undecided & ~matching
    return [*decided, row_positions(undecided)]


def class_counts(coverage: Coverage, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The weight of each class in the rows at these positions, by default all."""
    targets = coverage.targets
    counts = np.bincount(targets.labels[rows], targets.weights[rows], targets.tally_size)
    return counts.astype(float)


def smoothed_probabilities(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """As if one more row had been seen, shared among the classes as `totals` are."""
    return (counts + totals / totals.sum()) / (counts.sum() + 1)


def counted_rule_set(
    coverage: Coverage, rules: Sequence[Rule], default: Rule, *, keeps_numbers: bool = False
) -> RuleSet:
    """The rules with their counts on these rows. By default a number becomes its rows' mean."""
    training = coverage.training
    decided = decided_rows(coverage, [coverage.ids(rule.conditions) for rule in rules])
    pairs = zip([*rules, default], decided, strict=True)
    if training.target.classes:
        totals = class_counts(coverage)
        counted = [_with_counts(rule, rows, coverage, totals) for rule, rows in pairs]
    else:
        counted = [_with_spread(rule, rows, coverage, keeps_numbers) for rule, rows in pairs]
    return RuleSet(tuple(counted[:-1]), counted[-1], training.schema, training.target)


def as_given(rule: Rule) -> Rule:
    """With its tests worded for a rule that no search chose on these rows."""
    tests = tuple(
        replace(test, reason="as given") if test.reason == "chosen by the search" else test
        for test in rule.evidence.tests
    )
    return replace(rule, evidence=replace(rule.evidence, tests=tests))


def _with_counts(rule: Rule, rows: np.ndarray, coverage: Coverage, totals: np.ndarray) -> Rule:
    counts = class_counts(coverage, rows)
    evidence = replace(
        rule.evidence,
        weight=float(coverage.targets.weights[rows].sum()),
        counted=True,
        counts=tuple(counts.tolist()),
        probabilities=tuple(smoothed_probabilities(counts, totals).tolist()),
    )
    return replace(rule, evidence=evidence)


def _with_spread(rule: Rule, rows: np.ndarray, coverage: Coverage, keeps_number: bool) -> Rule:
    weights = coverage.targets.weights[rows]
    evidence = replace(rule.evidence, weight=float(weights.sum()), spread=None, counted=True)
    if not len(rows):
        return replace(rule, evidence=evidence)
    y = coverage.training.y[coverage.order[rows]]
    mean = float(y[0] + np.average(y - y[0], weights=weights))  # Exact where all are equal.
    spread = float(np.sqrt(np.average((y - mean) ** 2, weights=weights)))
    number = rule.prediction if keeps_number else mean
    return replace(rule, prediction=number, evidence=replace(evidence, spread=spread))
