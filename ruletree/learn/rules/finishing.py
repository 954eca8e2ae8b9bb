"""From the list that a learner selected to a `RuleSet`, with predictions, counts and tests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ruletree.learn.rules.condition_tests import final_tests
from ruletree.learn.rules.counting import (
    class_counts,
    counted_rule_set,
    decided_rows,
    smoothed_probabilities,
)
from ruletree.learn.rules.coverage import ConditionIds, Coverage, row_positions
from ruletree.learn.rules.list_constraints import BEST_CLASS, NO_CLASS
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import merge_conditions
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet


class SelectedRule(NamedTuple):
    """A rule's conditions, the tree node that it came from, and how the path there was tested."""

    conditions: Sequence[Condition]
    node: int | None
    tests: Sequence[ConditionTest]
    tested_on: str  # As `ConditionTest.rows` says it.
    class_code: int = BEST_CLASS


def build_rule_set(
    selected: Sequence[SelectedRule],
    coverage: Coverage,
    class_weights: np.ndarray,
    settings: SearchSettings,
    *,
    default_class: int,
    min_support: np.ndarray | float,
) -> RuleSet:
    """Fit the rules to all rows of `coverage`, without those that are forbidden or needless.

    `min_support` may differ by class.
    """
    training = coverage.training
    selected = [rule for rule in selected if rule.class_code != NO_CLASS]
    rules = [coverage.ids(merge_conditions(rule.conditions, training.schema)) for rule in selected]
    while True:
        decided = decided_rows(coverage, rules)
        required = [*(rule.class_code for rule in selected), default_class]
        codes = best_classes(decided, required, coverage, class_weights)
        unwanted = _last_redundant_rule(rules, decided, codes, coverage)
        if unwanted is None:
            unwanted = _first_unsupported_rule(decided, codes, coverage, min_support)
        if unwanted is None:
            break
        del rules[unwanted], selected[unwanted]

    classes = training.target.classes
    # A number is filled in when the rule's rows are counted.
    predictions = [classes[code] if classes else 0.0 for code in codes]
    finished = []
    reaching = coverage.all_rows
    for index, (rule, origin) in enumerate(zip(rules, selected, strict=True)):
        conditions = coverage.conditions_of(rule)
        dropped = _tests_of_dropped(origin, conditions)
        kept = final_tests(coverage, rule, codes[index], settings.alpha, settings.test, reaching)
        evidence = Evidence(node=origin.node, tests=(*dropped, *kept))
        finished.append(Rule(conditions, predictions[index], evidence=evidence))
        reaching = reaching & ~coverage.matching(rule)
    return counted_rule_set(coverage, finished, default=Rule((), predictions[-1]))


def best_classes(
    groups: Sequence[np.ndarray],
    required: Sequence[int],
    coverage: Coverage,
    class_weights: np.ndarray,
) -> list[int]:
    """For each group of row positions, its required class or else the cheapest. 0 for a number."""
    if not coverage.training.target.classes:
        return [0] * len(groups)
    totals = class_counts(coverage)
    codes = []
    for rows, code in zip(groups, required, strict=True):
        probabilities = smoothed_probabilities(class_counts(coverage, rows), totals)
        cheapest = int(np.argmax(probabilities * class_weights))
        codes.append(cheapest if code == BEST_CLASS else code)
    return codes


def _tests_of_dropped(origin: SelectedRule, kept: Sequence[Condition]) -> list[ConditionTest]:
    """The tests of the path's conditions that the rule no longer has."""
    return [
        replace(
            test, kept=False, reason="replaced" if test.kept else test.reason, rows=origin.tested_on
        )
        for test in origin.tests
        if test.condition not in kept
    ]


def _first_unsupported_rule(
    decided: Sequence[np.ndarray],
    codes: Sequence[int],
    coverage: Coverage,
    min_support: np.ndarray | float,
) -> int | None:
    """The first rule that decides too few rows. Without it, a later one may have enough."""
    by_class = np.broadcast_to(min_support, coverage.targets.tally_size)
    for index, rows in enumerate(decided[:-1]):
        if coverage.targets.weights[rows].sum() < by_class[codes[index]] - 1e-7:
            return index
    return None


def _last_redundant_rule(
    rules: Sequence[ConditionIds],
    decided: Sequence[np.ndarray],
    codes: Sequence[int],
    coverage: Coverage,
) -> int | None:
    """The last rule without which every training row would get the same prediction."""
    # Going up the list: the class that each row would get from the rules below.
    fallback = np.full(len(coverage.order), codes[-1])
    for index in reversed(range(len(rules))):
        rows = decided[index]
        if not len(rows):
            return index
        if coverage.training.target.classes and np.all(fallback[rows] == codes[index]):
            return index
        fallback[row_positions(coverage.matching(rules[index]))] = codes[index]
    return None
