"""From a draft to a model that has no figures yet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ruletree._base.wording import Label, rounded_text
from ruletree.language.draft import Draft
from ruletree.language.targets import prediction_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.bands import Line
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.outcome import Outcome

_DIGITS = range(4, 18)


def built_rules(draft: Draft, target: Outcome) -> RuleSet:
    predictions = [prediction_of(outcome, target, draft) for outcome in draft.outcomes]
    if not target.classes:
        shown = list(map(float, predictions))
        predictions = [*_unrounded(shown, draft)]
        target = replace(target, digits=_digits(predictions, shown))
    rules = [
        Rule(rule.conditions, label) for rule, label in zip(draft.rules, predictions, strict=False)
    ]
    return RuleSet(tuple(rules), Rule((), predictions[-1]), draft.schema, target)


def _unrounded(shown: Sequence[float], draft: Draft) -> list[float]:
    """Each number as the note gives it in full, if it is still that number rounded."""
    exact = draft.printed.unrounded
    numbers = [*(rule.number or 0 for rule in draft.rules), len(exact)]
    result = []
    for value, number, outcome in zip(shown, numbers, draft.outcomes, strict=True):
        full = exact[number - 1] if outcome.is_number and 0 < number <= len(exact) else value
        is_same = any(float(rounded_text(full, digits)) == value for digits in _DIGITS)
        result.append(full if is_same else value)
    return result


def _digits(predictions: Sequence[Label], shown: Sequence[float]) -> int:
    """The fewest with which the numbers print as they were typed."""
    for digits in _DIGITS:
        if [float(rounded_text(float(number), digits)) for number in predictions] == shown:
            return digits
    return _DIGITS[-1]


def built_card(draft: Draft, target: Outcome) -> Scorecard:
    assert draft.cut_off is not None
    if draft.positive is None and set(target.classes) != {0, 1}:
        raise draft.error('The cut-off must say what it gives, as in "CUT-OFF 3 gives bad".')
    if len(target.classes) == 1 and draft.default is None:
        raise draft.error('A scorecard needs its other class too, as in "OTHERWISE good".')
    positive = 1 if draft.positive is None else prediction_of(draft.positive, target, draft)
    if draft.default is not None and prediction_of(draft.default, target, draft) == positive:
        raise draft.error("Both sides of the cut-off give the same class.", draft.default.at)
    lines = _scoring_lines(draft.lines)
    card = Scorecard(
        tuple(Rule(line.conditions, positive) for line in lines),
        tuple(line.points for line in lines),
        draft.schema,
        target,
        pos_label=positive,
        cut_off=draft.cut_off,
        stated_risks=tuple(draft.stated_risks),
        prevalence=draft.printed.prevalence,
    )
    for lower, upper in pairwise(card.stated_risks):
        if upper.risk < lower.risk:
            draft.doubts.append(
                f"The stated risk falls from a total of {lower.totals_text} to one of "
                f"{upper.totals_text}. Check it against its source."
            )
    return card


def _scoring_lines(lines: Sequence[Line]) -> list[Line]:
    """Those with points. A column needs two rules to print as bands, so one of 0 may stay."""

    def columns(line: Line) -> frozenset[str]:
        return frozenset(condition.column for condition in line.conditions)

    n_kept = Counter(columns(line) for line in lines if line.points)
    kept = []
    for line in lines:
        if not line.points:
            if n_kept[columns(line)] >= 2:
                continue
            n_kept[columns(line)] += 1
        kept.append(line)
    return kept
