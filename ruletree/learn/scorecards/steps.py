"""The single steps of choosing a card's cut-off, for a caller that joins them itself."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from ruletree.learn.scorecards import cut_offs, fitting
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules


def FlagLimit(share, prevalence):
    return {"max_flagged": share, "prevalence": prevalence}


def Ladder(scored, training, positive, limit):
    return cut_offs._Ladder(scored, training, CardSettings(positive, 0, 0, **limit))  # noqa: SLF001


def screen(training, settings, target, limit, random):
    card, sensitivity, failure = cut_offs.scorecard_for_sensitivity(
        training, replace(settings, **limit), target, random
    )
    scored = ScoredRules(tuple(rule.conditions for rule in card.rules), card.points)
    return SimpleNamespace(
        decision=(scored, card.cut_off, 0, 0),
        sensitivity=sensitivity,
        is_reached=not failure,
        in_words=lambda: [failure.partition("This model has ")[2][:-1]],
    )


def cut_off_at_risk(scored, curve, risk):
    totals = np.arange(
        sum(min(p, 0) for p in scored.points), sum(max(p, 0) for p in scored.points) + 1
    )
    return int(totals[0] + np.count_nonzero(expit(curve.intercept + curve.slope * totals) < risk))


def build_scorecard(scored, training, positive, curve, cut_off, prevalence):
    fields = {"cut_off": cut_off, "prevalence": prevalence, **curve._asdict()}
    label = training.target.classes[positive]
    return fitting.counted_scorecard(training, *scored, pos_label=label, **fields)
