"""A rule set as plain text."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

from ruletree._base.wording import (
    exact_text,
    join_words,
    label_text,
    name_text,
    one_line,
    plural,
)
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import (
    Condition,
    conjunction_text,
    phrases,
)
from ruletree.model.core.rule import Rule
from ruletree.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from ruletree.model.rules.rule_set import RuleSet

MISSING_NOTE = 'A missing or unknown value fails a condition unless the condition says "missing".'
IS_NOT_NOTE = 'But "is not" passes every value that it does not list, even an unknown one.'
NO_PROBABILITIES_NOTE = (
    "A rule that was not counted on any rows has no probabilities, so its class is given 1. That "
    "is not a measured risk."
)
_MAX_COUNTED_CLASSES = 10  # With more, each rule's rows by class would swamp the text.


def rule_set_heading(rules: "RuleSet") -> str:
    name = name_text(rules.target.name)
    imitated = rules.target.imitates
    notice = f"An imitation of {one_line(imitated)}, not the model itself. " if imitated else ""
    if not rules:
        return f"{notice}No rules for {name}: the default decides every row."
    return (
        f"{notice}{plural(len(rules), 'rule')} for {name}, with "
        f"{plural(rules.n_conditions, 'condition')}. "
        "The first rule that matches decides."
    )


def rule_set_notes(rules: "RuleSet", derived: Iterable[Condition] = ()) -> list[str]:
    """What a reader needs in order to apply the rules, and any conditions derived from them."""
    conditions = [*(condition for rule in rules for condition in rule.conditions), *derived]
    return condition_notes(conditions, rules.schema)


def condition_notes(conditions: Sequence[Condition], schema: Schema) -> list[str]:
    """What these conditions do with missing and unknown values, and what is known."""
    notes = [MISSING_NOTE] if conditions else []
    if any(condition.operator == "not in" for condition in conditions):
        notes.append(IS_NOT_NOTE)
    return notes + known_value_notes(conditions, schema)


def known_value_notes(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """The reader needs the order of an ordered column, and what is known where "unknown" passes."""
    names = dict.fromkeys(
        c.column
        for c in conditions
        if schema[c.column].is_ordered or (c.is_one_of and c.missing_passes)
    )
    notes = []
    for name in names:
        column = schema[name]
        order = ", from low to high" if column.is_ordered else ""
        listed = ", ".join(map(label_text, column.categories))
        notes.append(f"Known values of {name_text(name)}{order}: {listed}.")
    return notes


def evidence_text(rule: Rule, target: Outcome) -> str:
    """For example "right on 40 of 50 training rows"."""
    evidence = rule.evidence
    if not evidence.counted:
        return "not counted"
    if evidence.weight == 0:
        return "no training rows"
    return target.summary_text(rule.prediction, evidence)


def unused_classes_note(rules: "RuleSet", has_sensitivity_target: bool) -> str | None:
    """A warning about the classes that no rule predicts, if there are any."""
    predicted = [rule.prediction for rule in rules.with_default]
    unused = [repr(label) for label in rules.target.classes if label not in predicted]
    if not unused:
        return None
    if len(unused) > 6:
        unused = [*unused[:5], f"{len(unused) - 5} others"]
    if rules.target.written:
        advice = "add a rule"
    elif has_sensitivity_target:
        advice = "lower the sensitivity"
    else:
        advice = "weigh the classes or set a sensitivity"
    return f"The rules never predict {join_words(unused, 'or')}. If that matters, {advice}."


def outcome_text(rule: Rule, target: Outcome) -> str:
    """The prediction, and its evidence in brackets."""
    return f"{target.prediction_text(rule.prediction)}  ({evidence_text(rule, target)})"


def short_hash(texts: Iterable[str]) -> str:
    """It catches an edit, and is no signature."""
    return sha256(ascii(list(texts)).encode()).hexdigest()[:6]


def check_note(rules_hash: str, figures_hash: str) -> str:
    """By this `parse_rules` knows whether a text's figures are still those of its rules."""
    return f"Check {rules_hash}-{figures_hash} ties the figures to these rules."


def rules_hash(rules: "RuleSet") -> str:
    """Of what the printed rules say, without their figures."""
    conditions = [conjunction_text(rule.conditions) for rule in rules]
    predictions = [label_text(rule.prediction) for rule in rules.with_default]
    return short_hash([*conditions, *predictions, *rule_set_notes(rules)])


def figures_hash(rules: "RuleSet") -> str:
    """Of the printed figures."""
    figures = [evidence_text(rule, rules.target) for rule in rules.with_default]
    return short_hash([*figures, *map(label_text, rules.target.classes), *_class_counts(rules)])


def _class_counts(rules: "RuleSet") -> list[str]:
    """For example "40/7/3" for each rule. With two classes, its own figures say as much."""
    if not (rules.is_counted and 2 < len(rules.target.classes) <= _MAX_COUNTED_CLASSES):
        return []
    return ["/".join(map(exact_text, rule.evidence.counts)) for rule in rules.with_default]


def _notes_for_reading_back(rules: "RuleSet") -> list[str]:
    """What `parse_rules` needs in order to give this model, and the rules alone do not say."""
    target = rules.target
    predictions = [rule.prediction for rule in rules.with_default]
    counts = _class_counts(rules)
    notes = target.notes_for_reading_back(predictions, bool(counts))
    if counts:
        notes.append(f"Each rule's rows by class: {', '.join(counts)}.")
    if rules.is_counted:
        notes.append(check_note(rules_hash(rules), figures_hash(rules)))
    return notes


def rule_set_text(rules: "RuleSet") -> str:
    blocks = [rule_set_heading(rules)]
    width = len(str(len(rules)))
    margin = " " * (width + 2)
    for number, rule in enumerate(rules, 1):
        conditions = f"\n{margin}AND  ".join(text for text, _ in phrases(rule.conditions))
        outcome = outcome_text(rule, rules.target)
        blocks.append(f"{number:>{width}}. IF   {conditions}\n{margin}THEN {outcome}")
    blocks.append(f"OTHERWISE {outcome_text(rules.default_rule, rules.target)}")
    if notes := rule_set_notes(rules) + _notes_for_reading_back(rules):
        blocks.append("\n".join(notes))
    if rules.fidelity:
        blocks.append(str(rules.fidelity))
    return "\n\n".join(blocks)
