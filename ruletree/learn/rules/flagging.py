"""Rule sets that flag more or less of the positive class, and the best one within `max_flagged`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.rules.coverage import Coverage
from ruletree.learn.rules.finishing import SelectedRule, build_rule_set
from ruletree.learn.rules.learners import RuleLearner
from ruletree.learn.rules.settings import SearchSettings
from ruletree.learn.rules.single_cuts import BestCuts
from ruletree.model.rules.rule_set import RuleSet

TOLERANCE = 1e-9
_MAX_DOUBLINGS = 20
_N_BISECTIONS_FOR_CAP = 4


class Flags(NamedTuple):
    """How much of the positive rows, and of the others, a rule set flags."""

    found: float
    positives: float
    false_alarms: float
    negatives: float

    @staticmethod
    def of(rules: RuleSet, labelled: LabelledRows, positive: int) -> "Flags":
        is_flagged = rules.predict_rows(labelled.rows) == labelled.target.classes[positive]
        is_positive = labelled.y == positive
        groups = (is_flagged & is_positive, is_positive, is_flagged & ~is_positive, ~is_positive)
        return Flags(*(float(labelled.weights[group].sum()) for group in groups))

    @property
    def sensitivity(self) -> float:
        return self.found / self.positives if self.positives else 0.0

    @property
    def specificity(self) -> float:
        return 1 - self.false_alarms / self.negatives if self.negatives else 0.0

    @property
    def share(self) -> float:
        """Of all rows, those that are flagged."""
        return (self.found + self.false_alarms) / (self.positives + self.negatives)


class Flagger:
    """Makes rule sets from one table in two ways: by weighing the class, and by a single cut."""

    def __init__(
        self,
        training: LabelledRows,
        learner: RuleLearner,
        settings: SearchSettings,
        max_flagged: float | None,
    ) -> None:
        self.training = training
        self.learner = learner
        self._settings = settings
        self._positive = settings.constraints.positive
        self._max_flagged = max_flagged or 1.0
        self._coverage = Coverage(training)
        self.cuts = BestCuts(training, settings, self._max_flagged)

    def flags(self, rules: RuleSet) -> Flags:
        """On the training rows."""
        return Flags.of(rules, self.training, self._positive)

    def flags_too_many(self, flags: Flags) -> bool:
        return flags.share > self._max_flagged + TOLERANCE

    def weighted(self, doublings: float) -> RuleSet:
        """The learner's rules, with the weight of the positive class doubled this often."""
        class_weights = self.training.class_weights.copy()
        class_weights[self._positive] = (class_weights[self._positive] or 1) * 2**doublings
        return self.learner.rules(class_weights)

    def cut(self, sensitivity: float, on_strongest_column: bool = False) -> RuleSet:
        """The most specific cut with this sensitivity, or else the most sensitive one.

        If no cut is allowed, the result flags no row.
        """
        cuts = self.cuts.on_strongest_column() if on_strongest_column else self.cuts
        if not len(cuts):
            training = self.training
            totals = np.bincount(training.y, training.weights, len(training.target.classes))
            totals[self._positive] = -1
            return self._rule_set([], default_class=int(totals.argmax()))
        index = min(cuts.first_reaching(sensitivity), len(cuts) - 1)
        condition, code = cuts.rule(index)
        rule = SelectedRule([condition], None, (), "all rows", code)
        return self._rule_set([rule], default_class=1 - code)

    def or_better_cut(self, rules: RuleSet) -> RuleSet:
        """The rules, unless a cut is more specific at their sensitivity or a higher one."""
        flags = self.flags(rules)
        index = self.cuts.first_reaching(flags.sensitivity)
        if (
            index < len(self.cuts)
            and self.cuts.specificities[index] > flags.specificity + TOLERANCE
        ):
            return self.cut(flags.sensitivity)
        return rules

    def _rule_set(self, selected: list[SelectedRule], default_class: int) -> RuleSet:
        class_weights = self.training.class_weights
        return build_rule_set(
            selected,
            self._coverage,
            class_weights,
            self._settings,
            default_class=default_class,
            min_support=0,  # The cuts have enough.
        )


def close_in(is_enough: Callable[[float], bool], n_bisections: int) -> None:
    """Ask about numbers of doublings ever nearer to the least that is enough.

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
    """The learner's rules, or if they flag too many, the cheapest found that flag few enough."""
    rules = learner.rules()
    if Flags.of(rules, training, settings.constraints.positive).share <= max_flagged + TOLERANCE:
        return rules
    flagger = Flagger(training, learner, settings, max_flagged)
    allowed = []

    def flags_too_many(doublings: float) -> bool:
        lighter = flagger.weighted(doublings) if doublings else rules
        if flagger.flags_too_many(flagger.flags(lighter)):
            return True
        allowed.append(lighter)
        return False

    def cost(rules: RuleSet) -> float:
        is_wrong = training.target.codes(rules.predict_rows(training.rows)) != training.y
        return round(float(training.costs[is_wrong].sum()), 7)

    close_in(flags_too_many, _N_BISECTIONS_FOR_CAP)
    if len(rules) or not allowed:  # Where the learner saw only noise, a cut would be noise too.
        allowed.insert(0, flagger.cut(sensitivity=1))
    return min(allowed, key=cost)
