"""Choosing and ordering rules, for the fewest training errors plus a price for their length."""

from dataclasses import dataclass

import numpy as np

from ruletree.data.training import Training
from ruletree.model.condition import Condition, OneOf, Presence
from ruletree.model.rule import Evidence, Rule
from ruletree.model.rule_set import RuleSet
from ruletree.rules.candidates import candidates_from, grow_trees
from ruletree.rules.counting import class_counts, counted, decided_rows, smoothed
from ruletree.rules.coverage import Coverage
from ruletree.rules.list_cost import Pool, assign, insertions


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The fields mean what they do in `RuleClassifier`."""

    alpha: float
    test: str
    n_estimators: int
    max_rules: int | None


def learn_rules(
    training: Training, wishes: Wishes, random: np.random.Generator, n_threads: int
) -> RuleSet:
    coverage = Coverage(training)
    trees = grow_trees(training, wishes.n_estimators, random, n_threads)
    candidates = candidates_from(trees, coverage, wishes.alpha, wishes.test)
    bits = np.array([coverage.matching(c.conditions) for c in candidates], np.uint64)
    ledger = coverage.ledger._replace(weights=training.costs[coverage.order])
    pool = Pool(bits.reshape(-1, len(coverage.all_rows)), coverage.all_rows, ledger)
    prices = np.array(
        [0.5 + sum(_length(coverage.conditions[i]) for i in c.conditions) for c in candidates]
    )
    limit = len(candidates) if wishes.max_rules is None else wishes.max_rules
    chosen = [candidates[index] for index in _descend(pool, prices, limit)]

    totals, rules = class_counts(coverage), []
    decided = decided_rows(coverage, [candidate.conditions for candidate in chosen])
    for candidate, rows in zip([*chosen, None], decided, strict=True):
        worth = smoothed(class_counts(coverage, rows), totals) * training.class_weights
        label = training.target.classes[worth.argmax()]
        if candidate is None:
            rules.append(Rule((), label))
            continue
        evidence = Evidence(node=candidate.node, tests=candidate.trimmed.record(candidate.index))
        conditions = tuple(coverage.conditions[index] for index in candidate.conditions)
        rules.append(Rule(conditions, label, evidence=evidence))
    return counted(coverage, rules)


def _length(condition: Condition) -> float:
    """One, and a little for what makes a condition harder to read, to settle ties."""
    if isinstance(condition, OneOf):
        return 1 + 1e-4 * len(condition.categories)
    return 1 + 1e-4 * (condition.missing_passes != isinstance(condition, Presence))


def _descend(pool: Pool, prices: np.ndarray, limit: int) -> np.ndarray:
    """Add, remove and exchange rules until no such move lowers the cost."""
    everyone = np.arange(len(prices))

    def cost(chosen: np.ndarray) -> float:
        return assign(pool, chosen)[0] + prices[chosen].sum()

    def with_best_addition(chosen: np.ndarray) -> np.ndarray:
        if len(chosen) >= limit:
            return chosen
        losses, positions = insertions(pool, chosen, everyone)
        best = (losses + prices).round(9).argmin()
        return min(
            chosen, np.insert(chosen, positions[best], best), key=lambda c: round(cost(c), 9)
        )

    chosen, before = everyone[:0], np.inf
    while cost(chosen) < before - 1e-9:
        before = cost(chosen)
        while len(longer := with_best_addition(chosen)) > len(chosen):
            chosen = longer
        for candidate in chosen:
            exchanged = with_best_addition(chosen[chosen != candidate])
            if cost(exchanged) < cost(chosen) - 1e-9:
                chosen = exchanged
    return chosen
