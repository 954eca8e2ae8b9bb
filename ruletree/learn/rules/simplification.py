"""The classic simplification of a tree's rules, and its form for a list whose order matters."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FRACTION, check_option, one_of
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.data.training import match_training
from ruletree.learn.rules.condition_tests import drop_weak_conditions, final_tests
from ruletree.learn.rules.counting import as_given, class_counts, counted_rule_set, decided_rows
from ruletree.learn.rules.coverage import ConditionIds, Coverage, row_positions
from ruletree.learn.rules.extraction import to_rules
from ruletree.model.core.predictor import OwnModel
from ruletree.model.core.region import merge_conditions
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet

CLASS_TESTS = one_of("auto", "chi_square", "yates", "fisher")
NUMBER_TESTS = one_of("auto", "welch")
_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class _ScoredRule:
    """A rule, the positions of all the rows that it matches, and what it loses on each."""

    rule: Rule
    rows: np.ndarray
    losses: np.ndarray
    laplace_error: float


class _PrunedList(NamedTuple):
    rules: list[Rule]
    default: Rule
    loss: float

    @property
    def n_conditions(self) -> int:
        return sum(len(rule.conditions) for rule in self.rules)


def simplify(
    rules: OwnModel,
    X: Table,
    y: ArrayLike,
    *,
    alpha: float = 0.05,
    test: str = "auto",
    sample_weight: ArrayLike | None = None,
) -> RuleSet:
    """Drop the conditions that the target is independent of, and then the unnecessary rules.

    Each condition is tested on the rows that pass the rule's other conditions. The weakest goes,
    and the rest are tested again. The rules are then ordered by precision, and one is removed if
    the list makes no more training errors without it.

    Written rules, and any where a row matches several, keep their order. Each is then tested on
    the rows that reach it, and keeps its conditions if without them it would take rows from later
    rules and do worse on those. Written rules also keep what they predict and their default, and
    a warning says how many of the rows are now decided otherwise.

    Args:
        rules: A `RuleSet`, or a model that `to_rules` takes.
        X: The training rows.
        y: Their targets.
        alpha: A condition stays if its p-value is below this.
        test: "chi_square", "yates" or "fisher". "auto" takes them in that order as the smallest
            expected count falls to 10 and below 5. A numeric target gets "welch".
        sample_weight: Whole ones count as that many rows. Others are sampling weights, of any
            scale, and count as their effective number of rows.

    Returns:
        The shorter rule set, counted on these rows. Each rule's `evidence.tests` says why its
        conditions stayed or went.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> shorter = rt.simplify(rt.TreeClassifier().fit(X, y), X, y)
        >>> [str(rule) for rule in shorter], shorter.default
        (['IF age > 50 THEN yes'], 'no')

    References:
        J. R. Quinlan, "Generating production rules from decision trees", IJCAI, 1987.
    """
    given = to_rules(rules)
    target = given.target
    if target.imitates:
        raise RuletreeError(
            "These rules imitate a model, and are simplified already. For fewer, give "
            "extract_rules a lower max_rules."
        )
    check_option("alpha", alpha, FRACTION)
    check_option("test", test, CLASS_TESTS if target.classes else NUMBER_TESTS)
    training = match_training(
        X, y, sample_weight, given.schema, target, given.used_columns, given.is_not_columns
    )
    seen = given.with_training_hash(training.rows, training.y)
    coverage = Coverage(replace(training, schema=seen.schema))
    if target.written or _has_overlap(given, coverage):
        in_order = _shortened_in_order(given, coverage, alpha, test)
        pruned = _without_unnecessary(coverage, in_order, Rule((), given.default))
        shorter = counted_rule_set(
            coverage, pruned.rules, pruned.default, keeps_numbers=target.written
        )
        if target.written:
            _warn_of_changed_decisions(given, shorter, coverage)
        return shorter
    shortened = _shortened_rules(given, coverage, alpha, test)
    ordered = sorted(shortened, key=lambda scored: round(scored.laplace_error, 12))

    # Which rules are unnecessary depends on the default, so each class gets its turn as that.
    lists = [
        _without_unnecessary(coverage, ordered, Rule((), default))
        for default in target.classes or [coverage.target_mean]
    ]
    best = min(lists, key=lambda pruned: (round(pruned.loss, 9), pruned.n_conditions))
    return counted_rule_set(coverage, best.rules, best.default)


def _warn_of_changed_decisions(given: RuleSet, shorter: RuleSet, coverage: Coverage) -> None:
    """A policy may hold a rule for a reason that the outcomes do not show."""
    before, after = (_decisions(rules, coverage) for rules in (given, shorter))
    if n_changed := int(np.sum(before != after)):
        warn(
            f"The shorter rules decide {n_changed:,} of {plural(len(before), 'row')} otherwise. "
            "compare shows which, and check_rules what can go with no decision changed."
        )


def _decisions(rules: RuleSet, coverage: Coverage) -> np.ndarray:
    decisions = np.empty(len(coverage.order), object)
    decided = decided_rows(coverage, [coverage.ids(rule.conditions) for rule in rules])
    for rule, rows in zip(rules.with_default, decided, strict=True):
        decisions[rows] = rule.prediction
    return decisions


def _shortened_rules(
    given: RuleSet, coverage: Coverage, alpha: float, test: str
) -> list[_ScoredRule]:
    """Each rule without its weak conditions, but for those that repeat or match no row.

    One that every possible row matches is left out too, as each class is tried as the default.
    """
    target = given.target
    labels = [target.code(rule.prediction) if target.classes else 0 for rule in given]
    ids = [coverage.ids(merge_conditions(rule.conditions, given.schema)) for rule in given]
    simplified = drop_weak_conditions(coverage, ids, labels, alpha, test)

    distinct: dict[tuple[frozenset[int], int], _ScoredRule] = {}
    for index, (rule, kept) in enumerate(zip(given, simplified.kept_conditions(), strict=True)):
        key = (frozenset(kept), labels[index])
        rows = row_positions(coverage.matching(kept))
        if key in distinct or not kept or not len(rows):
            continue
        dropped_earlier = tuple(result for result in rule.evidence.tests if not result.kept)
        evidence = replace(rule.evidence, tests=dropped_earlier + simplified.tests(index))
        shorter = Rule(coverage.conditions_of(kept), rule.prediction, evidence=evidence)
        distinct[key] = _scored(coverage, shorter, rows)
    return list(distinct.values())


def _has_overlap(given: RuleSet, coverage: Coverage) -> bool:
    """Whether any row matches two rules, which no row does of a tree's."""
    ids = [coverage.ids(rule.conditions) for rule in given]
    unmatched = coverage.all_rows
    for matching in map(coverage.matching, ids):
        if np.any(matching & ~unmatched):
            return True
        unmatched = unmatched & ~matching
    return False


def _shortened_in_order(
    given: RuleSet, coverage: Coverage, alpha: float, test: str
) -> list[_ScoredRule]:
    """As `_shortened_rules`, for rules of which the first that matches decides."""
    target = given.target
    ids = [coverage.ids(merge_conditions(rule.conditions, given.schema)) for rule in given]
    n_rows = len(coverage.order)
    is_taken = np.zeros(n_rows, bool)  # By a rule of the given list,
    given_losses = np.zeros(n_rows)  # which loses this much on it.
    for rule, rows in zip(given, decided_rows(coverage, ids), strict=False):
        if len(rows):
            is_taken[rows] = True
            given_losses[rows] = _scored(coverage, rule, rows).losses

    shortened = []
    reaching = coverage.all_rows
    for rule, whole in zip(given, ids, strict=True):
        if not whole or not np.any(coverage.matching(whole) & reaching):
            continue
        label = target.code(rule.prediction) if target.classes else 0
        simplified = drop_weak_conditions(coverage, [whole], [label], alpha, test, among=reaching)
        kept: ConditionIds = simplified.kept_conditions()[0]
        tests = [replace(each, rows="rows that reach the rule") for each in simplified.tests(0)]
        wider = _scored(coverage, rule, row_positions(coverage.matching(kept) & reaching))
        own_rows = row_positions(coverage.matching(whole))
        is_gained = is_taken[wider.rows] & ~np.isin(wider.rows, own_rows)
        if (wider.losses - given_losses[wider.rows])[is_gained].sum() > _TOLERANCE:
            kept = whole
            tests = final_tests(coverage, whole, label, alpha, test, reaching)
        evidence = Evidence(node=rule.evidence.node, tests=tuple(tests))
        shorter = as_given(Rule(coverage.conditions_of(kept), rule.prediction, evidence=evidence))
        matching = coverage.matching(kept)
        decided = row_positions(matching & reaching)
        shortened.append(_scored(coverage, shorter, row_positions(matching), decided))
        reaching = reaching & ~matching
    return shortened


def _scored(
    coverage: Coverage, rule: Rule, rows: np.ndarray, decided: np.ndarray | None = None
) -> _ScoredRule:
    """A learnt number is the mean of the rows that it decides, by default all that it matches."""
    target = coverage.training.target
    weights = coverage.targets.weights[rows]
    if target.classes:
        is_wrong = coverage.targets.labels[rows] != target.code(rule.prediction)
        losses = np.where(is_wrong, weights, 0.0)
    elif target.written:
        stated = (float(rule.prediction) - coverage.target_mean) / coverage.target_scale
        losses = weights * (coverage.targets.values[rows] - stated) ** 2
    else:
        own = rows if decided is None else decided
        mean = np.average(coverage.targets.values[own], weights=coverage.targets.weights[own])
        losses = weights * (coverage.targets.values[rows] - mean) ** 2
    return _ScoredRule(rule, rows, losses, laplace_error=(losses.sum() + 1) / (weights.sum() + 2))


def _without_unnecessary(
    coverage: Coverage, ordered: list[_ScoredRule], default: Rule
) -> _PrunedList:
    """Remove the rules that save no loss. A learnt default follows the rows that are left."""
    n_rows = len(coverage.order)
    default_losses = _scored(coverage, default, np.arange(n_rows)).losses
    while True:
        deciders = np.full(n_rows, len(ordered))
        for index in reversed(range(len(ordered))):
            deciders[ordered[index].rows] = index
        # Going up the list, `losses` is what each row would lose if it got past this rule.
        losses = default_losses.copy()
        kept = []
        for index, scored in reversed(list(enumerate(ordered))):
            saved = losses[scored.rows] - scored.losses
            if saved[deciders[scored.rows] == index].sum() > _TOLERANCE:
                losses[scored.rows] = scored.losses
                kept.append(scored)
        if len(kept) == len(ordered):
            break
        ordered = kept[::-1]

    target = coverage.training.target
    if (classes := target.classes) and not target.written:
        counts = class_counts(coverage, np.flatnonzero(deciders == len(ordered)))
        if counts.max() > counts[classes.index(default.prediction)] + _TOLERANCE:
            return _without_unnecessary(coverage, ordered, Rule((), classes[counts.argmax()]))
    return _PrunedList([scored.rule for scored in ordered], default, float(losses.sum()))
