"""Checking a rule's training counts, and detecting counts that belong to another rule.

A rule's counts are of the rows that pass its conditions and no earlier rule's. So its fingerprint
is a hash of all those conditions, of its own prediction and of the figures themselves. Evidence
gets the fingerprint when it first joins a model, and keeps it in a model file. If it later turns
up beside a rule with another fingerprint, it is dropped.

The hash is part of the file format: a change to it would drop the figures of every saved model.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from math import inf, isclose, isfinite

from ruletree._base.errors import RuletreeError
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.outcomes.follow_up.curves import Curve
from ruletree.outcomes.outcome import Outcome

FINGERPRINT_LENGTH = 16  # Enough to detect an edit. It does not prevent forgery.
SAVED_COMPARISONS = {
    (False, "<="): "at_most",
    (False, ">"): "above",
    (False, "<"): "below",
    (False, ">="): "at_least",
    (True, "<="): "at_or_below",
    (True, ">="): "at_or_above",
}
"""What a file calls a comparison, by whether it is of ordered categories and by its operator."""
_NO_FIGURES = Evidence()
_ROUNDING = 1e-5  # By which a sum of counts or of probabilities may be off.
_TEST_NAMES = ("chi_square", "yates", "fisher", "welch", "log_rank")


def saved_name(condition: Condition) -> str:
    """Return what model files and fingerprints call this kind of test, such as "at_most"."""
    if condition.is_set:
        return "one_of" if condition.is_one_of else "not_one_of"
    return SAVED_COMPARISONS.get((condition.scale == "order", condition.operator), "presence")


def with_valid_evidence(rules: Sequence[Rule], schema: Schema, target: Outcome) -> list[Rule]:
    """Return the rules with their evidence fingerprinted, or dropped if it is another rule's."""
    result = []
    for rule, fingerprint in zip(rules, _fingerprints(rules, schema, target), strict=True):
        evidence = rule.evidence
        lacks_counts = bool(target.classes) and evidence == _NO_FIGURES
        if lacks_counts or evidence.fingerprint not in (None, fingerprint):
            rule = Rule(rule.conditions, rule.prediction)
        elif evidence.fingerprint is None and (evidence.counted or evidence.probabilities):
            rule = rule.with_checked(evidence=evidence.tied_to(fingerprint))
        result.append(rule)
    return result


def rule_fingerprint(rule: Rule, schema: Schema, target: Outcome) -> str:
    """Hash one rule's conditions and prediction, without its counts or any earlier rule."""
    return next(_fingerprints([Rule(rule.conditions, rule.prediction)], schema, target))


def _fingerprints(rules: Sequence[Rule], schema: Schema, target: Outcome) -> Iterator[str]:
    def condition_text(condition: Condition) -> str:
        """Write a condition by position and codes, so that renaming a column is no edit."""
        operand, codes = condition.operand, schema[condition.column].codes
        if condition.scale == "order":
            operand = codes[operand]
        elif condition.is_set:
            operand = sorted(codes[category] for category in operand)
        position = schema.positions[condition.column]
        return f"{position} {saved_name(condition)} {operand} {condition.missing_passes}"

    # A tree's rules share their conditions, and an object's id is far quicker to hash than it is.
    distinct = {id(condition): condition for rule in rules for condition in rule.conditions}
    texts = {key: condition_text(condition) for key, condition in distinct.items()}
    conditions_so_far = sha256(ascii(target.classes).encode())
    for rule in rules:
        own_texts = sorted([texts[id(condition)] for condition in rule.conditions])
        conditions_so_far.update(str(own_texts).encode())
        evidence = rule.evidence
        figures = (evidence.weight, evidence.counts, evidence.probabilities, evidence.spread)
        digest = conditions_so_far.copy()
        digest.update(ascii((rule.prediction, *figures, *evidence.curve)).encode())
        yield digest.hexdigest()[:FINGERPRINT_LENGTH]


def check_rule_evidence(evidence: Evidence, schema: Schema, target: Outcome) -> None:
    """Raise an error if a rule's counts, probabilities or tests are impossible for this model."""
    _check_counts(evidence, len(target.classes))
    _check_probabilities(evidence.probabilities, len(target.classes))
    if evidence.curve:
        Curve.check(evidence.curve)
    for test in evidence.tests:
        _check_test(test, schema, target)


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
