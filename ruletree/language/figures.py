"""Giving a model the figures that were printed with it, if its text is unchanged.

The printed check has two halves: a hash of the rules, and a hash of their figures. Both are taken
again from the model that was read, so comments and spacing make no difference.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree.language.draft import Draft
from ruletree.language.outcomes import Consequent
from ruletree.language.printed import Printed, count_of
from ruletree.learn.rules.counting import smoothed_probabilities
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet, figures_hash, rules_hash
from ruletree.model.sums.scorecard import Scorecard, card_figures_hash, card_hash
from ruletree.model.sums.totals import TotalCounts
from ruletree.outcomes.outcome import Outcome


def is_unchanged(model: RuleSet | Scorecard, printed: Printed) -> bool:
    own_hash = rules_hash(model) if isinstance(model, RuleSet) else card_hash(model)
    return own_hash == printed.rules_hash


def has_figures(draft: Draft) -> bool:
    printed = draft.printed
    counts = [outcome.evidence for outcome in draft.outcomes] + list(printed.total_lines)
    return printed.curve is not None or any(match and match["rows"] for match in counts)


def with_printed_figures(model: RuleSet | Scorecard, draft: Draft) -> RuleSet | Scorecard | None:
    """None unless the check shows that they are the model's own."""
    if is_unchanged(model, draft.printed):
        with suppress(RuletreeError):  # Edited figures need not even add up.
            if isinstance(model, RuleSet):
                return _counted_rules(model, draft)
            return _counted_card(model, draft.printed)
    return None


def _counted_rules(model: RuleSet, draft: Draft) -> RuleSet | None:
    pairs = zip(model.with_default, draft.outcomes, strict=True)
    evidence = [_evidence(rule, outcome, model) for rule, outcome in pairs]
    if len(draft.printed.class_counts) == len(evidence):
        by_rule = zip(evidence, draft.printed.class_counts, strict=True)
        evidence = [replace(each, counts=counts) for each, counts in by_rule]
    if {len(each.counts) for each in evidence} != {len(model.target.classes)}:
        return None
    totals = np.sum([each.counts for each in evidence], axis=0)
    if 0 < totals.sum() < np.inf:
        evidence = [_with_probabilities(each, totals) for each in evidence]
    *rules, default = (
        replace(rule, evidence=each)
        for rule, each in zip(model.with_default, evidence, strict=True)
    )
    nouns = {outcome.evidence["noun"] for outcome in draft.outcomes if outcome.evidence}
    target = _counted_in(model.target, " ".join(filter(None, nouns)))
    counted = RuleSet(tuple(rules), default, model.schema, target)
    return counted if figures_hash(counted) == draft.printed.figures_hash else None


def _counted_in(target: Outcome, wording: str) -> Outcome:
    """With the kind of weights that the printed counts name."""
    is_effective = "effective training" in wording
    weighted = is_effective or "weighted training" in wording
    return replace(target, weighted=weighted, has_sampling_weights=is_effective)


def _evidence(rule: Rule, outcome: Consequent, model: RuleSet) -> Evidence:
    """With more than two classes, the counts come from a note."""
    figures = outcome.evidence.groupdict() if outcome.evidence else {}
    rows, right = (count_of(figures.get(name) or "0") for name in ("rows", "right"))
    classes = model.target.classes
    if not classes:
        spread = figures.get("spread")
        return Evidence(rows, spread=count_of(spread) if spread else None)
    counts = [right if label == rule.prediction else rows - right for label in classes]
    return Evidence(rows, tuple(counts))


def _with_probabilities(evidence: Evidence, totals: np.ndarray) -> Evidence:
    probabilities = smoothed_probabilities(np.array(evidence.counts), totals)
    weight = sum(evidence.counts)  # Which a note gives more exactly than the rule's own line.
    return replace(evidence, weight=weight, probabilities=tuple(probabilities))


def _counted_card(card: Scorecard, printed: Printed) -> Scorecard | None:
    if printed.curve is not None and not card.stated_risks:
        card = replace(card, intercept=printed.curve[0], slope=printed.curve[1])
    table = [printed.table_header, *(line[0] for line in printed.total_lines)]
    if card_figures_hash(card, table) != printed.figures_hash:
        return None
    reached = [line for line in printed.total_lines if count_of(line["rows"] or "0") > 0]
    if not reached or any(line["high"] for line in reached):  # No one total has those rows.
        return card
    counts = TotalCounts(
        tuple(int(line["low"]) for line in reached),
        tuple(count_of(line["rows"]) for line in reached),
        tuple(count_of(line["events"]) for line in reached),
    )
    target = _counted_in(card.target, printed.table_header.lower())
    return replace(card, target=target, counts=counts)
