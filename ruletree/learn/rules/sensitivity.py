"""Learning rule lists that meet `min_sensitivity` on held-out rows, or `max_flagged`.

Two methods compete, each with a dial. One weighs the class more and more, and the other takes the
best single cut at a higher and higher training sensitivity.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ruletree._base.intervals import Estimate
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.coverage import Coverage
from ruletree.learn.rules.candidates import from_shorter_side
from ruletree.learn.rules.finishing import SelectedRule, build_rule_set
from ruletree.learn.rules.learners import RuleLearner, list_losses
from ruletree.learn.rules.settings import SearchSettings, commonest_except
from ruletree.learn.screening import (
    N_FOLDS,
    TOLERANCE,
    Found,
    Screened,
    best_cuts_by_column,
    condition_of_cut,
    cross_validated_sensitivity,
    failed_target,
    unbeaten,
)
from ruletree.learn.trees.thresholds import roundest
from ruletree.model.rules.rule_set import RuleSet

_MAX_DOUBLINGS = 20
_N_BISECTIONS = 2
_N_BISECTIONS_FOR_CAP = 4
_MAX_CUTS_TRIED = 20


class FlagCounts(NamedTuple):
    """A list's weighted true positives (`found`), false positives, and the two class totals."""

    found: float
    positives: float
    false_alarms: float
    negatives: float

    @staticmethod
    def of(rules: RuleSet, labelled: LabelledRows, positive: int) -> "FlagCounts":
        is_flagged = rules.predict_rows(labelled.rows) == labelled.target.classes[positive]
        is_positive = labelled.y == positive
        groups = (is_flagged & is_positive, is_positive, is_flagged & ~is_positive, ~is_positive)
        return FlagCounts(*(float(labelled.weights[group].sum()) for group in groups))

    @property
    def sensitivity(self) -> float:
        return self.found / self.positives if self.positives else 0.0

    @property
    def specificity(self) -> float:
        return 1 - self.false_alarms / self.negatives if self.negatives else 0.0

    @property
    def share(self) -> float:
        """The share of all rows that are flagged."""
        return (self.found + self.false_alarms) / (self.positives + self.negatives)


class Flagger:
    """Makes rule lists for one table, by upweighting the positive class or from one condition.

    Attributes:
        cuts: The unbeaten single cuts that obey the constraints, from the least sensitive.
        strongest_cuts: Those of the one column that has the most area under its ROC curve.
    """

    def __init__(
        self,
        training: LabelledRows,
        learner: RuleLearner,
        settings: SearchSettings,
        max_flagged: float | None,
    ) -> None:
        self.training = training
        self.learner = learner
        self.positive = positive = settings.constraints.positive
        self._settings = settings
        self._max_flagged = max_flagged or 1.0
        self._coverage = Coverage(training)
        self._total = self._coverage.all_stats.sum()
        self.n_positive = self._coverage.all_stats[positive]
        self._n_negative = self._total - self.n_positive
        has_cuts = len(training.target.classes) == 2 and settings.max_rules != 0
        columns = training.column_order(settings.left_out).tolist() if has_cuts else []
        signs = settings.constraints.signs
        by_column = best_cuts_by_column(training, positive, columns, signs, self._is_allowed)
        self.cuts = unbeaten(by_column)
        self.strongest_cuts = max(by_column, key=self._area, default=self.cuts)

    def _is_allowed(self, found: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        """Return a mask of the cuts that are non-trivial and obey `max_flagged` and constraints."""
        slack, flagged = TOLERANCE * self._total, found + false_alarms
        is_useful = (found > slack) & (false_alarms < self._n_negative - slack)
        has_rule = self._may_be_rule(flagged, self.positive)
        has_rule |= self._may_be_rule(self._total - flagged, 1 - self.positive)
        return is_useful & has_rule & (flagged <= self._max_flagged * self._total + slack)

    def _may_be_rule(self, n_rows: np.ndarray, code: int) -> np.ndarray:
        constraints = self._settings.constraints
        is_supported = n_rows >= constraints.min_support - TOLERANCE * self._total
        return is_supported & (constraints.rules_for in (None, code))

    def _area(self, cuts: np.ndarray) -> float:
        return float(np.diff(cuts["found"], prepend=0) @ (self._n_negative - cuts["false_alarms"]))

    def cuts_from(self, sensitivity: float, cuts: np.ndarray) -> np.ndarray:
        """Return the cuts that have at least this training sensitivity, the most specific first."""
        return cuts[np.searchsorted(cuts["found"] / self.n_positive, sensitivity - TOLERANCE) :]

    def count_flags(self, rules: RuleSet) -> FlagCounts:
        return FlagCounts.of(rules, self.training, self.positive)

    def flags_too_many(self, flags: FlagCounts) -> bool:
        return flags.share > self._max_flagged + TOLERANCE

    def weighted(self, doublings: float) -> RuleSet:
        """Learn a list with the positive class's weight multiplied by `2**doublings`."""
        class_weights = self.training.class_weights.copy()
        class_weights[self.positive] = (class_weights[self.positive] or 1) * 2**doublings
        return self.learner.rules(class_weights)

    def cut(self, sensitivity: float, on_strongest_column: bool = False) -> RuleSet:
        """Make a list of the most specific cut with this sensitivity, or else the most sensitive.

        If no cut is allowed, the list flags no row.
        """
        cuts = self.strongest_cuts if on_strongest_column else self.cuts
        selected, default = [], commonest_except(self.training, self.positive)
        if len(cuts):
            selected = [self._rule_of(next(iter(self.cuts_from(sensitivity, cuts)), cuts[-1]))]
            default = 1 - selected[0].class_code
        return build_rule_set(
            selected,
            self._coverage,
            self.training.class_weights,
            self._settings,
            default_class=default,
            min_support=0,  # The cuts have enough.
        )

    def _rule_of(self, cut: np.void) -> SelectedRule:
        """Make a rule for the rows that a cut flags if that is allowed, and else for the others."""
        flags = bool(self._may_be_rule(cut["found"] + cut["false_alarms"], self.positive))
        column = self.training.schema.columns[cut["column"]]
        has_missing = np.isnan(self.training.rows.column(cut["column"])).any()
        condition = condition_of_cut(
            cut,
            column,
            min if column.is_ordered or column.is_date else roundest,
            inside=bool(cut["flags_inside"] == flags),
            missing_passes=bool(has_missing and cut["flags_missing"] == flags),
        )
        code = self.positive if flags else 1 - self.positive
        return SelectedRule([from_shorter_side(condition, column)], code)

    def or_better_cut(self, rules: RuleSet) -> RuleSet:
        """Return the rules, unless a cut is more specific at their sensitivity or a higher one."""
        flags = self.count_flags(rules)
        false_alarms = self.cuts_from(flags.sensitivity, self.cuts)["false_alarms"][:1]
        is_beaten = np.any(1 - false_alarms / self._n_negative > flags.specificity + TOLERANCE)
        return self.cut(flags.sensitivity) if is_beaten else rules


def _bisect_weight(is_enough: Callable[[float], bool], n_bisections: int) -> None:
    """Call `is_enough` on log2 class weights that approach the smallest for which it is true.

    It steps up or down from 0 until the answer changes, and then bisects the last step. The answers
    need not be in order, so the caller chooses among all that it was asked about.
    """
    first_answer = is_enough(0)
    step = -1 if first_answer else 1
    for doublings in range(step, step * _MAX_DOUBLINGS, step):
        if is_enough(doublings) != first_answer:
            low, high = sorted([float(doublings), float(doublings - step)])
            break
    else:
        return
    for _ in range(n_bisections):
        middle = (low + high) / 2
        if is_enough(middle):
            high = middle
        else:
            low = middle


def rules_within_cap(
    training: LabelledRows, learner: RuleLearner, settings: SearchSettings, max_flagged: float
) -> RuleSet:
    """Learn a list that flags at most `max_flagged` of the rows, at the least error cost found."""
    rules = learner.rules()
    if (
        FlagCounts.of(rules, training, settings.constraints.positive).share
        <= max_flagged + TOLERANCE
    ):
        return rules
    flagger = Flagger(training, learner, settings, max_flagged)
    allowed = []

    def flags_too_many(doublings: float) -> bool:
        lighter = flagger.weighted(doublings) if doublings else rules
        if flagger.flags_too_many(flagger.count_flags(lighter)):
            return True
        allowed.append(lighter)
        return False

    def cost(rules: RuleSet) -> float:
        return round(float(training.costs[list_losses(rules, training) > 0].sum()), 7)

    _bisect_weight(flags_too_many, _N_BISECTIONS_FOR_CAP)
    if len(rules) or not allowed:  # Where the learner saw only noise, a cut would be noise too.
        allowed.insert(0, flagger.cut(sensitivity=1))
    return min(allowed, key=cost)


_Folds = list[tuple[Flagger, LabelledRows]]
"""For each fold, a `Flagger` of its training rows, and its held-out rows."""


class _Attempt:
    """A list learnt on all rows by one method and setting, with its cross-validated results."""

    def __init__(
        self, rules: RuleSet, method: Callable[[Flagger], RuleSet], final: Flagger, folds: _Folds
    ) -> None:
        self.rules = rules
        self.flags = final.count_flags(rules)
        self.tells_rows_apart = 0 < self.flags.share < 1 - TOLERANCE
        self._method, self._final, self._folds = method, final, folds

    @cached_property
    def _by_fold(self) -> list[tuple[RuleSet, LabelledRows]]:
        """Each fold's list and held-out rows. Lazy, since fitting is slow and often not needed."""
        return [(self._method(flagger), held_out) for flagger, held_out in self._folds]

    @cached_property
    def held_out(self) -> FlagCounts:
        by_fold = [FlagCounts.of(*fold, self._final.positive) for fold in self._by_fold]
        return FlagCounts(*np.reshape(by_fold, (-1, 4)).sum(axis=0).tolist())

    @cached_property
    def sensitivity(self) -> Estimate:
        """The cross-validated sensitivity. It is NaN for a class of one row, which has no fold."""
        by_fold = [self._found(*fold) for fold in self._by_fold]
        return cross_validated_sensitivity(by_fold, self._found(self.rules, self._final.training))

    def _found(self, rules: RuleSet, rows: LabelledRows) -> Found:
        events = rows.take(np.flatnonzero(rows.y == self._final.positive))
        return events, list_losses(rules, events) == 0

    def reaches(self, target: float) -> bool:
        """Say whether training and held-out sensitivity reach `target`, not flagging all rows."""
        if not self.tells_rows_apart or self.flags.sensitivity < target - TOLERANCE:
            return False
        return not self.sensitivity.value < target - TOLERANCE

    def figures(self) -> list[str]:
        """Return phrases with the sensitivity and specificity, for a missed target's warning."""
        flags = self.held_out if self._folds else self.flags
        source = "cross-validated" if self._folds else "training"
        return [
            f"a {source} sensitivity of {flags.sensitivity:.1%}",
            f"specificity of {flags.specificity:.1%}, with {self.flags.share:.1%} of the training "
            "rows flagged",
        ]


def rules_for_sensitivity(
    training: LabelledRows,
    settings: SearchSettings,
    min_sensitivity: float,
    max_flagged: float | None,
    make_learner: Callable[[LabelledRows], RuleLearner],
    random: np.random.Generator,
) -> Screened[RuleSet]:
    """Find the list that reaches the target and is the most specific in cross-validation.

    If none reaches it, the result is the most sensitive that was found within `max_flagged`.
    """
    positive = settings.constraints.positive
    label = training.target.classes[positive]
    totals = np.bincount(training.y, training.weights)

    def flagger(rows: LabelledRows) -> Flagger:
        # Trees that weigh the classes alike also offer rules for where a rare one is common.
        balanced = replace(rows, class_weights=totals.sum() / (len(totals) * totals))
        return Flagger(rows, make_learner(balanced), settings, max_flagged)

    folds = []
    for shares in StratifiedSampler(training).folds(random, N_FOLDS):
        held_out = shares[training.y == positive]
        if held_out.any() and (held_out < 1).any():  # Both sides have some of the class.
            folds.append((flagger(training.part(1 - shares)), training.part(shares)))
    final = flagger(training)
    # The cuts come first, so that they win a tie.
    methods = [attempt(final, folds, min_sensitivity) for attempt in (_try_cuts, _try_weights)]

    reaching = [one for attempts in methods for one in attempts if one.reaches(min_sensitivity)]
    if not reaching:
        best = _most_sensitive(methods)
        failure = failed_target(label, min_sensitivity, max_flagged, best.figures())
        return Screened(best.rules, best.sensitivity, failure)
    best = max(reaching, key=lambda attempt: attempt.held_out.specificity)
    could_be_chance = best.sensitivity.low <= 1 - best.held_out.specificity
    if could_be_chance and not len(final.learner.rules()):  # Nor does the search see a signal.
        failure = (
            f"The target of {min_sensitivity:.1%} sensitivity for {label!r} cannot be met with "
            f"rules that are clearly better than flagging rows at random. This model has "
            f"{' and '.join(best.figures())}."
        )
        return Screened(best.rules, best.sensitivity, failure)
    return Screened(best.rules, best.sensitivity, None)


def _most_sensitive(methods: list[list[_Attempt]]) -> _Attempt:
    """Return the attempt with the best held-out sensitivity, of each method's best in training."""

    def rank(attempt: _Attempt, flags: FlagCounts) -> tuple[bool, float, float]:
        return attempt.tells_rows_apart, flags.sensitivity, flags.specificity

    finalists = [
        max(attempts, key=lambda attempt: rank(attempt, attempt.flags))
        for attempts in methods
        if attempts
    ]
    return max(finalists, key=lambda attempt: rank(attempt, attempt.held_out))


def _try_cuts(final: Flagger, folds: _Folds, target: float) -> list[_Attempt]:
    """Try ever more sensitive cuts, up to the first that reaches the target."""
    levels = final.cuts_from(target, final.cuts)["found"] / final.n_positive
    if len(levels) > _MAX_CUTS_TRIED:
        levels = levels[np.linspace(0, len(levels) - 1, _MAX_CUTS_TRIED).astype(int)]
    attempts = []
    for level in levels.tolist() or [target]:
        rules = final.cut(level)
        # At a high sensitivity a few rows decide which column's cut is best. Taking each fold's
        # strongest column is steadier, where that method gives these rules too.
        is_on_strongest = rules == final.cut(level, on_strongest_column=True)
        method = partial(Flagger.cut, sensitivity=level, on_strongest_column=is_on_strongest)
        attempts.append(_Attempt(rules, method, final, folds))
        if attempts[-1].reaches(target):
            break
    return attempts


def _try_weights(final: Flagger, folds: _Folds, target: float) -> list[_Attempt]:
    """Try class weights near the least that reaches `target`. Keep lists within `max_flagged`."""
    attempts = []

    def is_enough(doublings: float) -> bool:
        def method(flagger: Flagger) -> RuleSet:
            return flagger.or_better_cut(flagger.weighted(doublings))

        rules = final.weighted(doublings)
        flags = final.count_flags(rules)
        if final.flags_too_many(flags):
            return True
        attempts.append(_Attempt(final.or_better_cut(rules), method, final, folds))
        return flags.share >= 1 - TOLERANCE or attempts[-1].reaches(target)

    _bisect_weight(is_enough, _N_BISECTIONS)
    return attempts
