"""Cut-offs that find a given share of the positive class, or flag at most a share of the rows."""

from typing import NamedTuple, TypeVar

import numpy as np

from ruletree._base.intervals import Estimate
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.constraints import Found, cross_validated_sensitivity
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, learn_rules
from ruletree.learn.scorecards.single_cuts import Decision, best_single_cuts

_N_FOLDS = 5
_TOLERANCE = 1e-9
_Rows = TypeVar("_Rows", float, np.ndarray)


class FlagLimit(NamedTuple):
    """`max_flagged`, of a population with this `prevalence`, or else of the training rows."""

    share: float | None = None
    prevalence: float | None = None


class Screening(NamedTuple):
    """The outcome of asking for a sensitivity."""

    decision: Decision
    sensitivity: Estimate
    """Cross-validated."""
    training_sensitivity: float
    training_specificity: float
    flagged_share: float
    is_reached: bool

    def in_words(self) -> list[str]:
        """What can be had, for the warning about a target that is out of reach."""
        if not self.decision.scored.rules:
            return ["no rules and flags nobody, as no condition proved better than chance"]
        phrases = [
            f"a training sensitivity of {self.training_sensitivity:.1%}",
            f"a training specificity of {self.training_specificity:.1%}",
            f"{self.flagged_share:.1%} of rows flagged",
        ]
        if np.isnan(self.sensitivity.value):
            return ["too few events to cross-validate", *phrases]
        return [f"a cross-validated sensitivity of {self.sensitivity.value:.1%}", *phrases]


class Ladder:
    """The decisions that a card offers on its training rows, from flagging nobody upwards."""

    def __init__(
        self, scored: ScoredRules, training: LabelledRows, positive: int, limit: FlagLimit
    ) -> None:
        order = training.order
        totals, places = np.unique(scored.totals(training)[order], return_inverse=True)
        is_event = training.y[order] == positive
        found = np.cumsum(np.bincount(places, training.weights[order] * is_event)[::-1])
        false_alarms = np.cumsum(np.bincount(places, training.weights[order] * ~is_event)[::-1])
        self.n_events = float(found[-1])
        self.n_others = float(false_alarms[-1])
        self._limit = limit
        nobody = Decision(scored, sum(max(points, 0) for points in scored.points) + 1, 0.0, 0.0)
        self.steps = [nobody]
        for at in np.flatnonzero(self.may_flag(found, false_alarms)):
            self.steps.append(Decision(scored, int(totals[::-1][at]), found[at], false_alarms[at]))

    def flagged_share(self, found: _Rows, false_alarms: _Rows) -> _Rows:
        prevalence = self._limit.prevalence or self.n_events / (self.n_events + self.n_others)
        return prevalence * found / self.n_events + (1 - prevalence) * false_alarms / self.n_others

    def may_flag(self, found: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        return self.flagged_share(found, false_alarms) <= (self._limit.share or 1) + _TOLERANCE

    def challenge(self, cuts: list[Decision]) -> None:
        """Let single cuts take the steps that they beat, and go on where the card gives out.

        The `cuts` are in rising order of sensitivity. Flagging everyone is no longer a step.
        """
        steps = self.steps[:1]
        for step in self.steps[1:]:
            if self.flagged_share(step.found, step.false_alarms) < 1 - _TOLERANCE:
                rival = next((cut for cut in cuts if cut.found >= step.found - _TOLERANCE), step)
                steps.append(rival if rival.false_alarms < step.false_alarms - _TOLERANCE else step)
        most = max(step.found for step in steps)
        self.steps = steps + [cut for cut in cuts if cut.found > most + _TOLERANCE]

    def first_finding(self, share: float) -> Decision:
        """The most specific step with this training sensitivity, or else the most sensitive."""
        needed = min(share * self.n_events, max(step.found for step in self.steps))
        return next(step for step in self.steps if step.found >= needed - _TOLERANCE)


def screen(
    training: LabelledRows,
    settings: CardSettings,
    min_sensitivity: float,
    limit: FlagLimit,
    random: np.random.Generator,
) -> Screening:
    """The most specific decision whose cross-validated sensitivity reaches the target.

    Each fold's card has its own scale of points, so what carries over is the sensitivity to ask
    for on the training rows. It starts at the target, and rises until the held-out rows reach it.
    """
    event_rows = training.order[training.y[training.order] == settings.positive]
    events = training.take(event_rows)
    folds = []
    for shares in StratifiedSampler(training).folds(random, _N_FOLDS):
        rest = training.part(1 - shares)
        held_out = events.part(shares[event_rows])
        if len(held_out) and len(np.unique(rest.y)) == 2:
            folds.append((_screening_ladder(rest, settings, limit), held_out))

    def found_by(step: Decision, rows: LabelledRows) -> Found:
        return Found(rows, step.scored.totals(rows) >= step.cut_off)

    ladder = _screening_ladder(training, settings, limit)
    ladders = [ladder, *(fold_ladder for fold_ladder, _ in folds)]
    levels = {step.found / each.n_events for each in ladders for step in each.steps}
    for level in sorted({min_sensitivity, *(at for at in levels if at > min_sensitivity)}):
        decision = ladder.first_finding(level)
        by_fold = [found_by(each.first_finding(level), held_out) for each, held_out in folds]
        sensitivity = cross_validated_sensitivity(by_fold, found_by(decision, events))
        in_training = decision.found / ladder.n_events
        is_reached = all(
            at >= min_sensitivity - _TOLERANCE for at in (sensitivity.value, in_training)
        )
        if is_reached:
            break
    specificity = 1 - decision.false_alarms / ladder.n_others
    flagged_share = ladder.flagged_share(decision.found, decision.false_alarms)
    return Screening(decision, sensitivity, in_training, specificity, flagged_share, is_reached)


def _screening_ladder(training: LabelledRows, settings: CardSettings, limit: FlagLimit) -> Ladder:
    scored = learn_rules(training, settings)
    ladder = Ladder(scored, training, settings.positive, limit)
    # Without any signal, the best single cut is only the luckiest.
    ladder.challenge(best_single_cuts(training, settings, ladder.may_flag) if scored.rules else [])
    return ladder
