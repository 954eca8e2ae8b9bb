"""From the list that a learner selected to a `RuleSet`, with predictions, counts and tests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ruletree.learn.condition_tests import final_tests
from ruletree.learn.coverage import ConditionIds, Coverage, row_positions
from ruletree.learn.rules.settings import BEST_CLASS, NO_CLASS, SearchSettings
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import merge_conditions
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.outcomes.shrinking import OF_A_LIST, OF_NO_SEARCH, list_as_tree


class SelectedRule(NamedTuple):
    """A rule that a learner has put in its list."""

    conditions: Sequence[Condition]
    class_code: int
    """The class code that the constraints require, or BEST_CLASS (any) or NO_CLASS (none)."""
    node: int | None = None
    """The tree node whose path the rule came from."""
    tests: Sequence[ConditionTest] = ()
    """The significance tests that kept or dropped each condition of that path."""


def build_rule_set(
    selected: Sequence[SelectedRule],
    coverage: Coverage,
    class_weights: np.ndarray,
    settings: SearchSettings,
    *,
    default_class: int,
    min_support: np.ndarray | float,
) -> RuleSet:
    """Build a `RuleSet` on all rows, dropping forbidden, redundant and too rarely used rules.

    `min_support` may differ by class.
    """
    schema = coverage.training.schema
    selected = [rule for rule in selected if rule.class_code != NO_CLASS]
    rules = [coverage.ids(merge_conditions(rule.conditions, schema)) for rule in selected]
    needed = np.broadcast_to(min_support, coverage.targets.tally_size) - 1e-7
    while True:
        decided = coverage.rows_by_rule(rules)
        codes = best_classes(selected, default_class, decided, coverage, class_weights)
        # Without the first rule that decides too few rows, a later one may have enough.
        unsupported = (
            index
            for index, rows in enumerate(decided[:-1])
            if coverage.weights[rows].sum() < needed[codes[index]]
        )
        unwanted = next(chain(_redundant_rules(rules, decided, codes, coverage), unsupported), None)
        if unwanted is None:
            break
        del rules[unwanted], selected[unwanted]

    # A number is filled in when the rule's rows are counted.
    predictions = [0.0 if coverage.is_numeric else coverage.target.classes[code] for code in codes]
    test = partial(final_tests, coverage, alpha=settings.alpha, test=settings.test)
    finished = []
    for index, (origin, reaching) in enumerate(
        zip(selected, coverage.reaching(rules), strict=False)
    ):
        conditions = coverage.conditions_of(rules[index])
        dropped = [
            replace(each, kept=False, reason="replaced") if each.kept else each
            for each in origin.tests
            if each.condition not in conditions
        ]
        kept = test(rules[index], codes[index], reaching, was_searched=True)
        evidence = Evidence(node=origin.node, tests=(*dropped, *kept))
        finished.append(Rule(conditions, predictions[index], evidence=evidence))
    return counted_rule_set(coverage, finished, Rule((), predictions[-1]))


def counted_rule_set(
    coverage: Coverage,
    rules: Sequence[Rule],
    default: Rule,
    *,
    keeps_numbers: bool = False,
    was_searched: bool = True,
) -> RuleSet:
    """Return a `RuleSet` with each rule's evidence counted on the rows that it is first to match.

    Probabilities are shrunk, and by much less for rules that no search chose. In regression a rule
    then predicts the shrunk mean of its rows, unless `keeps_numbers` is set.
    """
    target, listed = coverage.target, [*rules, default]
    decided = coverage.rows_by_rule([coverage.ids(rule.conditions) for rule in rules])
    parents, nodes = list_as_tree(len(rules))
    rows_at = [np.arange(len(coverage.order))]
    for rows in decided[:-1]:
        rows_at += [rows, np.setdiff1d(rows_at[-1], rows, assume_unique=True)]
    sizes = np.array([coverage.weights[rows].sum() for rows in rows_at])
    stats = np.array([coverage.stats(rows) for rows in rows_at])
    likeliest = np.full(len(parents), -1)
    if not coverage.is_numeric and np.ptp(coverage.training.class_weights) == 0:
        codes = np.array([target.code(rule.prediction) for rule in listed])
        if np.all(stats[nodes, codes] == stats[nodes].max(axis=1)):  # Else costs have decided.
            likeliest[nodes] = np.where(sizes[nodes] > 0, codes, -1)
    halfway = OF_A_LIST if was_searched else OF_NO_SEARCH
    outputs = target.shrunk_outputs(parents, sizes, stats, halfway, likeliest)
    counted = []
    for rule, node in zip(listed, nodes, strict=True):
        summary = target.summary_of_stats(sizes[node], stats[node], outputs[node])
        evidence = replace(rule.evidence, **vars(summary), counted=True)
        takes_mean = coverage.is_numeric and sizes[node] and not keeps_numbers
        prediction = outputs[node, 0] if takes_mean else rule.prediction
        counted.append(Rule(rule.conditions, prediction, evidence=evidence))
    target = replace(target, is_shrunk=True)
    return RuleSet(tuple(counted[:-1]), counted[-1], coverage.training.schema, target)


def best_classes(
    selected: Sequence[SelectedRule],
    default_class: int,
    decided: Sequence[np.ndarray],
    coverage: Coverage,
    class_weights: np.ndarray,
) -> list[int]:
    """Return the class code that each rule predicts, and last the default's (all 0 in regression).

    That is the class that the constraints require, if any. Otherwise it is the class with the
    highest smoothed probability times class weight among the rule's rows in `decided`.
    """
    if coverage.is_numeric:
        return [0] * len(decided)
    required = [*(rule.class_code for rule in selected), default_class]
    outputs = [
        coverage.target.smoothed_output(coverage.stats(r), coverage.all_stats) for r in decided
    ]
    cheapest = np.argmax(outputs * class_weights, axis=1)
    return np.where(np.equal(required, BEST_CLASS), cheapest, required).tolist()


def _redundant_rules(
    rules: Sequence[ConditionIds],
    decided: Sequence[np.ndarray],
    codes: Sequence[int],
    coverage: Coverage,
) -> Iterator[int]:
    """Yield, last first, the index of each rule whose removal changes no training prediction."""
    fallback = np.full(len(coverage.order), codes[-1])  # Each row's class from the rules below.
    for index in reversed(range(len(rules))):
        rows = decided[index]
        if not len(rows) or (not coverage.is_numeric and np.all(fallback[rows] == codes[index])):
            yield index
        fallback[row_positions(coverage.matching(rules[index]))] = codes[index]
