"""What a `RuleSet` demands of its rules, so that any one can be explained, exported and saved."""

from collections.abc import Sequence
from functools import cache
from math import inf, isclose, isfinite

from ruletree._base.errors import RuletreeError
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.outcomes.outcome import Outcome

_ROUNDING = 1e-5  # By which a sum of counts or of probabilities may be off.
_TEST_NAMES = ("chi_square", "yates", "fisher", "welch")


def suited_rules(rules: Sequence[Rule], schema: Schema, target: Outcome) -> list[Rule]:
    """The rules, of which the last is the default, in terms of these columns and classes."""

    @cache  # A tree's rules repeat their conditions.
    def suited(condition: Condition) -> Condition:
        return condition.suited_to(schema)

    result = []
    for index, rule in enumerate(rules):
        try:
            _check_place(rule, is_default=index == len(rules) - 1)
            conditions = tuple(map(suited, rule.conditions))
            prediction = target.checked(rule.prediction)
        except RuletreeError as error:
            raise _naming_the_rule(error, index, len(rules)) from None
        result.append(rule.with_checked(conditions=conditions, prediction=prediction))
    return result


def check_evidence(rules: Sequence[Rule], schema: Schema, target: Outcome) -> None:
    """Refuse figures that could not have been counted for these rules."""
    for index, rule in enumerate(rules):
        try:
            check_rule_evidence(rule.evidence, schema, target)
        except RuletreeError as error:
            raise _naming_the_rule(error, index, len(rules)) from None


def check_rule_evidence(evidence: Evidence, schema: Schema, target: Outcome) -> None:
    """The same for one rule."""
    _check_counts(evidence, len(target.classes))
    _check_probabilities(evidence.probabilities, len(target.classes))
    for test in evidence.tests:
        _check_test(test, schema, target)


def _naming_the_rule(error: RuletreeError, index: int, n_rules: int) -> RuletreeError:
    name = "The default" if index == n_rules - 1 else f"Rule {index + 1}"
    return RuletreeError(f"{name}: {error}")


def _check_place(rule: object, is_default: bool) -> None:
    if not isinstance(rule, Rule):
        raise RuletreeError(f"Expected a Rule, not {type(rule).__name__}.")
    if is_default and rule.conditions:
        raise RuletreeError("It decides every row that is left, so it cannot have conditions.")
    if not is_default and not rule.conditions:
        raise RuletreeError("It has no conditions, so no later rule could decide a row.")


def _check_counts(evidence: Evidence, n_classes: int) -> None:
    amounts = (evidence.weight, *evidence.counts, evidence.spread or 0.0)
    if not all(0 <= amount < inf for amount in amounts):
        raise RuletreeError("Its counts and its spread must be finite, and not negative.")
    if not evidence.counted:
        if any(amounts) or evidence.tests:
            raise RuletreeError("It has counts or tests, but says that it was not counted.")
    elif len(evidence.counts) != n_classes:
        raise RuletreeError(f"It has {len(evidence.counts)} counts for {n_classes} classes.")
    elif n_classes and not isclose(sum(evidence.counts), evidence.weight, rel_tol=_ROUNDING):
        raise RuletreeError("Its counts by class do not add up to its weight.")
    if evidence.node is not None and not 0 <= evidence.node < 2**31:
        raise RuletreeError(f"No tree has a node {evidence.node}.")


def _check_probabilities(probabilities: tuple[float, ...], n_classes: int) -> None:
    if not probabilities:
        return
    if len(probabilities) != n_classes:
        raise RuletreeError(f"It has {len(probabilities)} probabilities for {n_classes} classes.")
    are_shares = all(0 <= probability <= 1 for probability in probabilities)
    if not (are_shares and isclose(sum(probabilities), 1, rel_tol=_ROUNDING)):
        raise RuletreeError("Its probabilities must be from 0 to 1, and add up to 1.")


def _check_test(test: ConditionTest, schema: Schema, target: Outcome) -> None:
    test.condition.suited_to(schema)
    n_cells = len(target.test_cells)
    if [len(line) for line in test.table] != [n_cells, n_cells]:
        raise RuletreeError(f"A test's table must have two lines of {n_cells} numbers.")
    if test.test not in _TEST_NAMES:
        raise RuletreeError(f"There is no test {test.test!r}.")
    figures = (*test.table[0], *test.table[1], test.statistic or 0.0)
    if not (all(map(isfinite, figures)) and 0 <= test.p_value <= 1):
        raise RuletreeError("A test's figures must be finite, and its p-value from 0 to 1.")
