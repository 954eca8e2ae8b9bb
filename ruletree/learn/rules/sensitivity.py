"""The most specific rules that find enough of one class on held-out rows.

Two methods compete, each with a dial. One weighs the class more and more, and the other takes the
best single cut at a higher and higher training sensitivity. Each setting is cross-validated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ruletree._base.intervals import Estimate
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.constraints import Found, cross_validated_sensitivity, failed_target
from ruletree.learn.rules.flagging import TOLERANCE, Flagger, Flags, close_in
from ruletree.learn.rules.learners import RuleLearner
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.rules.rule_set import RuleSet

_N_FOLDS = 5
_N_BISECTIONS = 2
_MAX_CUTS_TRIED = 20


class RulesForSensitivity(NamedTuple):
    rules: RuleSet
    sensitivity: Estimate  # Cross-validated.
    failure: str | None  # The warning, if the target was not met.


class _Fold(NamedTuple):
    flagger: Flagger
    held_out: LabelledRows


@dataclass(frozen=True, eq=False)
class _Attempt:
    """What one method at one setting gives on all rows, and how it does in the folds."""

    rules: RuleSet
    flags: Flags
    method: Callable[[Flagger], RuleSet]
    training: LabelledRows
    folds: list[_Fold]
    positive: int

    @cached_property
    def _by_fold(self) -> list[tuple[RuleSet, LabelledRows]]:
        """The slow part, which an attempt that fails on the training rows never needs."""
        return [(self.method(fold.flagger), fold.held_out) for fold in self.folds]

    @cached_property
    def held_out(self) -> Flags:
        by_fold = [Flags.of(rules, rows, self.positive) for rules, rows in self._by_fold]
        return Flags(*np.reshape(by_fold, (-1, len(Flags._fields))).sum(axis=0).tolist())

    @cached_property
    def sensitivity(self) -> Estimate:
        """Cross-validated. It is NaN for a class of one row, which leaves no fold."""
        by_fold = [self._found(rules, rows) for rules, rows in self._by_fold]
        return cross_validated_sensitivity(by_fold, self._found(self.rules, self.training))

    def _found(self, rules: RuleSet, rows: LabelledRows) -> Found:
        events = rows.take(np.flatnonzero(rows.y == self.positive))
        return Found(events, rules.target.codes(rules.predict_rows(events.rows)) == self.positive)

    @property
    def tells_rows_apart(self) -> bool:
        return 0 < self.flags.share < 1 - TOLERANCE

    def reaches(self, target: float) -> bool:
        """Both on the training rows and in cross-validation, without flagging every row."""
        if not self.tells_rows_apart or self.flags.sensitivity < target - TOLERANCE:
            return False
        return not self.sensitivity.value < target - TOLERANCE


class _Search:
    def __init__(
        self, final: Flagger, folds: list[_Fold], positive: int, min_sensitivity: float
    ) -> None:
        self._final = final
        self._folds = folds
        self._positive = positive
        self._target = min_sensitivity

    def cuts(self) -> list[_Attempt]:
        """Ever more sensitive cuts, up to the first that reaches the target."""
        cuts = self._final.cuts
        levels = cuts.sensitivities[cuts.first_reaching(self._target) :]
        if len(levels) > _MAX_CUTS_TRIED:
            levels = levels[np.linspace(0, len(levels) - 1, _MAX_CUTS_TRIED).astype(int)]
        attempts = []
        for level in levels.tolist() or [self._target]:
            rules = self._final.cut(level)
            # At a high sensitivity a few rows decide which column's cut is best. Taking each
            # fold's strongest column is steadier, where that method gives these rules too.
            is_on_strongest = rules == self._final.cut(level, on_strongest_column=True)
            method = partial(Flagger.cut, sensitivity=level, on_strongest_column=is_on_strongest)
            attempts.append(self._attempt(rules, method))
            if attempts[-1].reaches(self._target):
                break
        return attempts

    def lists(self) -> list[_Attempt]:
        """The lists that flag few enough, at weights around the least that reaches the target."""
        attempts = []

        def is_enough(doublings: float) -> bool:
            final = self._final
            rules = final.weighted(doublings)
            flags = final.flags(rules)
            if final.flags_too_many(flags):
                return True
            attempt = self._attempt(
                final.or_better_cut(rules),
                lambda flagger: flagger.or_better_cut(flagger.weighted(doublings)),
            )
            attempts.append(attempt)
            return flags.share >= 1 - TOLERANCE or attempt.reaches(self._target)

        close_in(is_enough, _N_BISECTIONS)
        return attempts

    def _attempt(self, rules: RuleSet, method: Callable[[Flagger], RuleSet]) -> _Attempt:
        final = self._final
        return _Attempt(
            rules, final.flags(rules), method, final.training, self._folds, self._positive
        )


def rules_for_sensitivity(
    training: LabelledRows,
    settings: SearchSettings,
    min_sensitivity: float,
    max_flagged: float | None,
    make_learner: Callable[[LabelledRows], RuleLearner],
    random: np.random.Generator,
) -> RulesForSensitivity:
    """Of the rules that reach the target, the most specific in cross-validation.

    If none does, they are the most sensitive that were found within `max_flagged`.
    """
    positive = settings.constraints.positive
    label = training.target.classes[positive]
    totals = np.bincount(training.y, training.weights)

    def flagger(rows: LabelledRows) -> Flagger:
        # Trees that weigh the classes alike also offer rules for where a rare one is common.
        balanced = replace(rows, class_weights=totals.sum() / (len(totals) * totals))
        return Flagger(rows, make_learner(balanced), settings, max_flagged)

    folds = []
    for shares in StratifiedSampler(training).folds(random, _N_FOLDS):
        held_out = shares[training.y == positive]
        if held_out.any() and (held_out < 1).any():  # Both sides have some of the class.
            folds.append(_Fold(flagger(training.part(1 - shares)), training.part(shares)))
    final = flagger(training)
    search = _Search(final, folds, positive, min_sensitivity)
    methods = [search.cuts(), search.lists()]  # So that a cut wins a tie.

    reaching = [one for attempts in methods for one in attempts if one.reaches(min_sensitivity)]
    if not reaching:
        best = _most_sensitive(methods)
        failure = failed_target(label, min_sensitivity, max_flagged, _figures(best))
        return RulesForSensitivity(best.rules, best.sensitivity, failure)
    best = max(reaching, key=lambda attempt: attempt.held_out.specificity)
    could_be_chance = best.sensitivity.low <= 1 - best.held_out.specificity
    if could_be_chance and not len(final.learner.rules()):  # Nor does the search see a signal.
        failure = (
            f"The target of {min_sensitivity:.1%} sensitivity for {label!r} cannot be met with "
            f"rules that are clearly better than flagging rows at random. This model has "
            f"{' and '.join(_figures(best))}."
        )
        return RulesForSensitivity(best.rules, best.sensitivity, failure)
    return RulesForSensitivity(best.rules, best.sensitivity, None)


def _most_sensitive(methods: list[list[_Attempt]]) -> _Attempt:
    """Each method's best on the training rows is cross-validated. Flagging every row comes last."""

    def rank(attempt: _Attempt, flags: Flags) -> tuple[bool, float, float]:
        return attempt.tells_rows_apart, flags.sensitivity, flags.specificity

    finalists = [
        max(attempts, key=lambda attempt: rank(attempt, attempt.flags))
        for attempts in methods
        if attempts
    ]
    return max(finalists, key=lambda attempt: rank(attempt, attempt.held_out))


def _figures(attempt: _Attempt) -> list[str]:
    flags = attempt.held_out if attempt.folds else attempt.flags
    source = "cross-validated" if attempt.folds else "training"
    return [
        f"a {source} sensitivity of {flags.sensitivity:.1%}",
        f"specificity of {flags.specificity:.1%}, with {attempt.flags.share:.1%} of the training "
        "rows flagged",
    ]
