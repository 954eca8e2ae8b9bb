"""Learning a scorecard and its cut-off, for a risk level, `max_flagged` or `min_sensitivity`."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ruletree._base.intervals import Estimate
from ruletree.columns.schema import Schema
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import round_threshold, usable_columns
from ruletree.learn.scorecards.fitting import curve_for, finished_card, sum_by_total
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, learn_rules
from ruletree.learn.screening import (
    MAX_SET_SIZE,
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
from ruletree.model.core.condition import Condition
from ruletree.model.sums.scorecard import Scorecard


class _Step(NamedTuple):
    """A scorecard at one cut-off, with its weighted true and false positives in training."""

    scored: ScoredRules
    cut_off: int
    found: float
    false_alarms: float

    def found_among(self, events: LabelledRows) -> Found:
        return events, self.scored.totals(events) >= self.cut_off


def learn_scorecard(training: LabelledRows, settings: CardSettings, least_risk: float) -> Scorecard:
    """Learn a card that flags totals with a risk of at least `least_risk`, within `max_flagged`."""
    scored = learn_rules(training, settings)
    curve = curve_for(scored, training, settings)
    lowest, highest = scored.bounds
    risks = expit(curve.intercept + curve.slope * np.arange(lowest, highest + 1))
    cut_off = lowest + int(np.count_nonzero(risks < least_risk))
    if settings.max_flagged is not None:
        cut_off = max(cut_off, _Ladder(scored, training, settings).steps[-1].cut_off)
    return finished_card(training, settings, scored, cut_off)


def scorecard_for_sensitivity(
    training: LabelledRows,
    settings: CardSettings,
    min_sensitivity: float,
    random: np.random.Generator,
) -> Screened[Scorecard]:
    """Learn the most specific card whose cross-validated sensitivity reaches the target.

    Each fold's card has its own scale of points, so what carries over is the sensitivity to ask
    for on the training rows. It starts at the target, and rises until the held-out rows reach it.
    """
    event_rows = training.order[training.y[training.order] == settings.positive]
    events = training.take(event_rows)
    folds = []
    for shares in StratifiedSampler(training).folds(random, N_FOLDS):
        rest, held_out = training.part(1 - shares), events.part(shares[event_rows])
        if len(held_out) and len(np.unique(rest.y)) == 2:
            folds.append((_ladder_with_cuts(rest, settings), held_out))

    ladder = _ladder_with_cuts(training, settings)
    ladders = [ladder, *(fold_ladder for fold_ladder, _ in folds)]
    levels = {step.found / each.n_events for each in ladders for step in each.steps}
    failure = None
    for level in sorted({min_sensitivity, *(at for at in levels if at > min_sensitivity)}):
        step = ladder.first_finding(level)
        by_fold = [each.first_finding(level).found_among(held_out) for each, held_out in folds]
        sensitivity = cross_validated_sensitivity(by_fold, step.found_among(events))
        reached = sensitivity.value, step.found / ladder.n_events
        if all(at >= min_sensitivity - TOLERANCE for at in reached):
            break
    else:
        label = training.target.classes[settings.positive]
        figures = ladder.figures(step, sensitivity)
        failure = failed_target(label, min_sensitivity, settings.max_flagged, figures)
    return Screened(
        finished_card(training, settings, step.scored, step.cut_off), sensitivity, failure
    )


class _Ladder:
    """A card's possible cut-offs (`steps`), from flagging no training row to flagging the most."""

    def __init__(self, scored: ScoredRules, training: LabelledRows, settings: CardSettings) -> None:
        is_event = training.y == settings.positive
        by_class = training.weights * is_event, training.weights * ~is_event
        totals, events, others = sum_by_total(scored.totals(training), training, *by_class)
        found, false_alarms = np.cumsum(events[::-1]), np.cumsum(others[::-1])
        self.n_events, self.n_others = float(found[-1]), float(false_alarms[-1])
        self._settings = settings
        self.steps = [_Step(scored, scored.bounds[1] + 1, 0.0, 0.0)]
        for at in np.flatnonzero(self.may_flag(found, false_alarms)):
            self.steps.append(_Step(scored, int(totals[::-1][at]), found[at], false_alarms[at]))

    def flagged_share(self, found: Any, false_alarms: Any) -> Any:
        prevalence = self._settings.prevalence or self.n_events / (self.n_events + self.n_others)
        return prevalence * found / self.n_events + (1 - prevalence) * false_alarms / self.n_others

    def may_flag(self, found: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        return (
            self.flagged_share(found, false_alarms) <= (self._settings.max_flagged or 1) + TOLERANCE
        )

    def challenge(self, cuts: list[_Step]) -> None:
        """Replace each step that a one-condition card beats, and append more sensitive such cards.

        The `cuts` are in rising order of sensitivity. Flagging everyone is no longer a step.
        """
        steps = self.steps[:1]
        for step in self.steps[1:]:
            if self.flagged_share(step.found, step.false_alarms) < 1 - TOLERANCE:
                rival = next((cut for cut in cuts if cut.found >= step.found - TOLERANCE), step)
                steps.append(rival if rival.false_alarms < step.false_alarms - TOLERANCE else step)
        most = max(step.found for step in steps)
        self.steps = steps + [cut for cut in cuts if cut.found > most + TOLERANCE]

    def first_finding(self, share: float) -> _Step:
        """Return the most specific step with sensitivity `share`, or else the most sensitive."""
        needed = min(share * self.n_events, max(step.found for step in self.steps))
        return next(step for step in self.steps if step.found >= needed - TOLERANCE)

    def figures(self, step: _Step, sensitivity: Estimate) -> list[str]:
        """Return phrases on a step's sensitivity and specificity, for a missed-target warning."""
        if not step.scored.rules:
            return ["no rules and flags nobody, as no condition proved better than chance"]
        held_out = f"a cross-validated sensitivity of {sensitivity.value:.1%}"
        return [
            "too few events to cross-validate" if np.isnan(sensitivity.value) else held_out,
            f"a training sensitivity of {step.found / self.n_events:.1%}",
            f"a training specificity of {1 - step.false_alarms / self.n_others:.1%}",
            f"{self.flagged_share(step.found, step.false_alarms):.1%} of rows flagged",
        ]


def _ladder_with_cuts(training: LabelledRows, settings: CardSettings) -> _Ladder:
    """Learn a card and return its cut-offs, with one-condition cards wherever those do better."""
    scored = learn_rules(training, settings)
    ladder = _Ladder(scored, training, settings)

    def is_allowed(found: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        flagged = found + false_alarms
        smaller_side = np.minimum(flagged, ladder.n_events + ladder.n_others - flagged)
        return (smaller_side >= settings.min_support) & ladder.may_flag(found, false_alarms)

    # Without any signal, the best single cut is only the luckiest.
    is_open = scored.rules and not (settings.given or settings.included or settings.scale)
    columns = usable_columns(training, settings.min_support) if is_open else []
    by_column = best_cuts_by_column(
        training, settings.positive, columns, settings.signs, is_allowed, for_card=True
    )
    ladder.challenge([_step_of(cut, training.schema) for cut in unbeaten(by_column)])
    return ladder


def _step_of(cut: np.void, schema: Schema) -> _Step:
    """Make a one-condition card. With -1 point it flags rows that fail, missing values included."""
    column = schema.columns[cut["column"]]
    flags_inside = bool(cut["flags_inside"])
    flags_passing = flags_inside if column.is_categorical else not cut["flags_missing"]
    if np.isnan(cut["values"][0]):  # It only tells missing values from known ones.
        condition, flags_passing = Condition(column.name, "is missing"), not flags_inside
        if flags_inside and column.is_categorical and len(column.categories) <= MAX_SET_SIZE:
            condition, flags_passing = Condition(column.name, "in", column.categories), True
    else:
        condition = condition_of_cut(
            cut, column, round_threshold, inside=flags_inside == flags_passing
        )
    scored = ScoredRules(((condition,),), (1 if flags_passing else -1,))
    return _Step(scored, int(flags_passing), cut["found"], cut["false_alarms"])
