"""Giving an ordered list of rules its evidence: the training rows that each one decides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ruletree.model.rule import Rule
from ruletree.model.rule_set import RuleSet
from ruletree.rules.coverage import Coverage


def decided_rows(coverage: Coverage, rules: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """The rows that each rule is the first to match, and last those left to the default."""
    decided, left = [], coverage.all_rows
    for conditions in rules:
        matching = coverage.matching(conditions)
        decided.append(coverage.positions(matching & left))
        left = left & ~matching
    return [*decided, coverage.positions(left)]


def class_counts(coverage: Coverage, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    ledger = coverage.ledger
    return np.bincount(ledger.labels[rows], ledger.weights[rows], ledger.n_slots).astype(float)


def smoothed(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Probabilities, as if one more row, shared as the classes are in all rows, had been seen."""
    return (counts + totals / totals.sum()) / (counts.sum() + 1)


def counted(coverage: Coverage, rules: Sequence[Rule]) -> RuleSet:
    """The rule set, where the last of `rules` is the default. Numbers become the rows' means."""
    training, result = coverage.training, []
    totals = class_counts(coverage) if training.target.classes else np.empty(0)
    decided = decided_rows(coverage, [coverage.ids(rule.conditions) for rule in rules[:-1]])
    for rule, rows in zip(rules, decided, strict=True):
        weights = coverage.ledger.weights[rows]
        evidence = replace(rule.evidence, weight=float(weights.sum()))
        if training.target.classes:
            counts = class_counts(coverage, rows)
            probabilities = tuple(smoothed(counts, totals).tolist())
            evidence = replace(evidence, counts=tuple(counts.tolist()), probabilities=probabilities)
        elif len(rows):
            y = training.y[coverage.order[rows]]
            mean = float(y[0] + np.average(y - y[0], weights=weights))
            spread = float(np.sqrt(np.average((y - mean) ** 2, weights=weights)))
            rule, evidence = replace(rule, prediction=mean), replace(evidence, spread=spread)
        result.append(replace(rule, evidence=evidence))
    return RuleSet(tuple(result[:-1]), result[-1], training.schema, training.target)
