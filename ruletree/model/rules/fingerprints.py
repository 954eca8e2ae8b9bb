"""Tying each rule's figures to the rule that they were counted for.

A rule's counts are of the rows that pass its conditions and no earlier rule's. So its fingerprint
is a hash of all those conditions, of its own prediction and of the figures themselves. Evidence
gets the fingerprint when it first joins a `RuleSet`, and keeps it in a model file. If it later
turns up beside a rule with another fingerprint, it is dropped.

The hash is part of the file format: a change to it would drop the figures of every saved model.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256

from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import Evidence, Rule
from ruletree.outcomes.outcome import Outcome

FINGERPRINT_LENGTH = 16  # It catches an edit, and is no signature.
SAVED_COMPARISONS = {
    (False, "<="): "at_most",
    (False, ">"): "above",
    (False, "<"): "below",
    (False, ">="): "at_least",
    (True, "<="): "at_or_below",
    (True, ">="): "at_or_above",
}
"""By whether the column has ordered categories, and by the operator."""
_BLANK = Evidence()  # What the first release gave a hand-made rule.


def saved_name(condition: Condition) -> str:
    """Return what model files and fingerprints call this kind of test, such as "at_most"."""
    if condition.is_set:
        return "one_of" if condition.is_one_of else "not_one_of"
    return SAVED_COMPARISONS.get((condition.scale == "order", condition.operator), "presence")


def with_valid_evidence(rules: Sequence[Rule], schema: Schema, target: Outcome) -> list[Rule]:
    """The rules, each with evidence that is tied to it, or else with none."""
    result = []
    for rule, fingerprint in zip(rules, _fingerprints(rules, schema, target), strict=True):
        evidence = rule.evidence
        if target.classes and evidence == _BLANK:
            rule = Rule(rule.conditions, rule.prediction)
        elif evidence.fingerprint is None and (evidence.counted or evidence.probabilities):
            rule = rule.with_checked(evidence=evidence.tied_to(fingerprint))
        elif evidence.fingerprint not in (None, fingerprint):
            rule = Rule(rule.conditions, rule.prediction)
        result.append(rule)
    return result


def rule_fingerprint(rule: Rule, schema: Schema, target: Outcome) -> str:
    """A hash of one rule's conditions and prediction alone."""
    return next(_fingerprints([Rule(rule.conditions, rule.prediction)], schema, target))


def _fingerprints(rules: Sequence[Rule], schema: Schema, target: Outcome) -> Iterator[str]:
    def condition_text(condition: Condition) -> str:
        """By position and by codes, so that giving a column another name is no edit."""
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
        digest.update(ascii((rule.prediction, *figures)).encode())
        yield digest.hexdigest()[:FINGERPRINT_LENGTH]
