"""Converting a tree to rules, and simplifying rules by Quinlan's method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FRACTION, check_option, one_of
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.columns.rows import Rows
from ruletree.data.training import match_training
from ruletree.learn.condition_tests import drop_weak_conditions, final_tests
from ruletree.learn.coverage import ConditionIds, Coverage, count_rows, row_positions
from ruletree.learn.rules.finishing import counted_rule_set
from ruletree.model.core.predictor import OwnModel, Predictor
from ruletree.model.core.region import merge_conditions
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet, readable_of
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.number.outcome import Number

CLASS_TESTS = one_of(*Classes.test_names)
NUMBER_TESTS = one_of(*Number.test_names)
_TOLERANCE = 1e-9


class _RuleLosses(NamedTuple):
    """A rule, the positions of all the rows that it matches, and its loss on each."""

    rule: Rule
    rows: np.ndarray
    losses: np.ndarray


class _PrunedList(NamedTuple):
    """A list without its unnecessary rules. `rank` is (loss, number of conditions); lower wins."""

    rules: list[Rule]
    default: Rule
    rank: tuple[float, int]


def to_rules(model: OwnModel) -> RuleSet:
    """Make a rule of each leaf of a tree, in reading order, with the bounds on a column merged.

    Args:
        model: A fitted tree estimator or a `Tree`. A rule model gives its own rules.

    Returns:
        The rules, which equal the tree on every row. With `missing="fractional"` they equal it
        only where the tested values are known, and a warning says so. Other rows then get the
        default, which is what the root predicts.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> [str(rule) for rule in rt.to_rules(tree)]
        ['IF age ≤ 40 or missing THEN no', 'IF age > 40 THEN yes']
    """
    readable = readable_of(model)
    warn_if_blending(readable, "rules")
    rules = readable.as_rules()
    rules.keep_lasting_faults(readable.lasting_faults)
    return rules


def warn_if_blending(model: Predictor, export: str) -> None:
    """Warn that an export, such as "SQL", differs from a tree with `missing="fractional"`."""
    if model.blends:
        warn(
            f"This tree shares a row with a missing or unknown value among its branches, which "
            f'{export} cannot do: such a row gets the default. Fit with missing="branch" for '
            "a tree that equals its rules and exports on every row."
        )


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
            expected count falls to 10 and below 5. A number gets "welch", and follow-up times
            get "log_rank".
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
    check_option("test", test, one_of(*target.test_names))
    training = match_training(
        X, y, sample_weight, given.schema, target, given.used_columns, given.is_not_columns
    )
    seen = given.with_training_hash(training.rows, training.y)
    coverage = Coverage(replace(training, schema=seen.schema))
    ids = [coverage.ids(merge_conditions(rule.conditions, given.schema)) for rule in given]
    decided = coverage.rows_by_rule(ids)
    n_matched = sum(count_rows(coverage.matching(rule)) for rule in ids)
    if target.written or n_matched > sum(map(len, decided[:-1])):  # Some row matches two rules.
        in_order = _shorten_in_order(given, ids, decided, coverage, alpha, test)
        rules_left, default, _ = _remove_unnecessary(coverage, in_order, Rule((), given.default))
        shorter = counted_rule_set(coverage, rules_left, default, keeps_numbers=target.written)
        if target.written:
            _warn_of_changed_decisions(given, shorter, training.rows)
        return shorter

    def laplace_error(each: _RuleLosses) -> float:
        return round((each.losses.sum() + 1) / (coverage.weights[each.rows].sum() + 2), 12)

    ordered = sorted(_shorten_each(given, ids, coverage, alpha, test), key=laplace_error)
    # Which rules are unnecessary depends on the default, so each class gets its turn as that.
    defaults = [Rule((), default) for default in target.classes or [coverage.output(slice(None))]]
    lists = [_remove_unnecessary(coverage, ordered, default) for default in defaults]
    best = min(lists, key=lambda pruned: pruned.rank)
    return counted_rule_set(coverage, best.rules, best.default)


def _warn_of_changed_decisions(given: RuleSet, shorter: RuleSet, rows: Rows) -> None:
    """Warn if simplifying changed predictions: a written rule may have reasons beyond the data."""
    if n_changed := int(np.sum(given.predict_rows(rows) != shorter.predict_rows(rows))):
        warn(
            f"The shorter rules decide {n_changed:,} of {plural(len(rows), 'row')} otherwise. "
            "compare shows which, and check_rules what can go with no decision changed."
        )


def _shorten_each(
    given: RuleSet, ids: list[list[int]], coverage: Coverage, alpha: float, test: str
) -> list[_RuleLosses]:
    """Drop the weak conditions of rules that do not overlap, such as a tree's.

    A rule that then repeats another or matches no row is left out. So is one without conditions,
    as each class is tried as the default.
    """
    labels = [given.target.output_index(rule.prediction) for rule in given]
    simplified = drop_weak_conditions(coverage, ids, labels, alpha, test)
    distinct: dict[tuple[frozenset[int], int], _RuleLosses] = {}
    for rule, label, tested in zip(given, labels, simplified, strict=True):
        key = (frozenset(tested.kept), label)
        rows = row_positions(coverage.matching(tested.kept))
        if key not in distinct and tested.kept and len(rows):
            dropped_earlier = [result for result in rule.evidence.tests if not result.kept]
            evidence = replace(rule.evidence, tests=(*dropped_earlier, *tested.record()))
            shorter = Rule(coverage.conditions_of(tested.kept), rule.prediction, evidence=evidence)
            distinct[key] = _RuleLosses(shorter, rows, _losses(coverage, shorter, rows))
    return list(distinct.values())


def _shorten_in_order(
    given: RuleSet,
    ids: list[list[int]],
    decided: list[np.ndarray],
    coverage: Coverage,
    alpha: float,
    test: str,
) -> list[_RuleLosses]:
    """Drop the weak conditions of a list in which the first match decides.

    A rule stays whole if, once shorter, it would do worse on the rows it takes from later ones.
    """
    given_losses = np.full(len(coverage.order), np.nan)  # NaN for the rows of the default.
    for rule, rows in zip(given, decided, strict=False):
        given_losses[rows] = _losses(coverage, rule, rows)

    shortened = []
    reaching = coverage.all_rows
    for rule, whole in zip(given, ids, strict=True):
        if not whole or not np.any(coverage.matching(whole) & reaching):
            continue
        label = given.target.output_index(rule.prediction)
        (tested,) = drop_weak_conditions(coverage, [whole], [label], alpha, test, among=reaching)
        kept: ConditionIds = tested.kept
        tests = tested.record("rows that reach the rule")
        wider = row_positions(coverage.matching(kept) & reaching)
        is_gained = ~np.isin(wider, row_positions(coverage.matching(whole)))
        if (
            np.nansum((_losses(coverage, rule, wider) - given_losses[wider])[is_gained])
            > _TOLERANCE
        ):
            kept, tests = (
                whole,
                final_tests(coverage, whole, label, reaching, alpha=alpha, test=test),
            )
        evidence = Evidence(node=rule.evidence.node, tests=tuple(tests))
        shorter = Rule(coverage.conditions_of(kept), rule.prediction, evidence=evidence)
        matching = coverage.matching(kept)
        rows, own = row_positions(matching), row_positions(matching & reaching)
        shortened.append(_RuleLosses(shorter, rows, _losses(coverage, shorter, rows, own)))
        reaching = reaching & ~matching
    return shortened


def _losses(
    coverage: Coverage, rule: Rule, rows: np.ndarray, decided: np.ndarray | None = None
) -> np.ndarray:
    """Return a rule's loss on each of these rows, with a number standardised.

    A learnt number is taken to be the mean of the rows that the rule decides, by default these.
    """
    target = coverage.target
    if coverage.is_numeric and not target.written:
        predicted = coverage.output(rows if decided is None else decided)
    else:
        predicted = float(rule.prediction) if coverage.is_numeric else target.code(rule.prediction)
    scale = 1.0 if isinstance(target, FollowUp) else coverage.scale**2
    return coverage.weights[rows] * (target.row_losses(coverage.y[rows], predicted) / scale)


def _remove_unnecessary(
    coverage: Coverage, ordered: list[_RuleLosses], default: Rule
) -> _PrunedList:
    """Remove the rules that do not lower the loss, and refit a learnt default class to the rest."""
    n_rows = len(coverage.order)
    default_losses = _losses(coverage, default, np.arange(n_rows))
    while True:
        deciders = np.full(n_rows, len(ordered))
        for index in reversed(range(len(ordered))):
            deciders[ordered[index].rows] = index
        # Going up the list, `losses` is what each row would lose if it got past this rule.
        losses = default_losses.copy()
        kept = []
        for index, each in reversed(list(enumerate(ordered))):
            if (losses[each.rows] - each.losses)[deciders[each.rows] == index].sum() > _TOLERANCE:
                losses[each.rows] = each.losses
                kept.append(each)
        if len(kept) == len(ordered):
            break
        ordered = kept[::-1]

    target = coverage.target
    if not coverage.is_numeric and not target.written:
        counts = coverage.stats(np.flatnonzero(deciders == len(ordered)))
        if counts.max() > counts[target.code(default.prediction)] + _TOLERANCE:
            return _remove_unnecessary(coverage, ordered, Rule((), target.classes[counts.argmax()]))
    rules = [each.rule for each in ordered]
    n_conditions = sum(len(rule.conditions) for rule in rules)
    return _PrunedList(rules, default, (round(float(losses.sum()), 9), n_conditions))
