"""Comparing two classifiers at one risk, and by how well each ranks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.intervals import Estimate, Z, auc, auc_influences
from ruletree._base.wording import Label
from ruletree.importers.adapter import Adapter, Answers
from ruletree.importers.proving import Compared
from ruletree.language.knockouts import parse_knockouts
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet
from ruletree.model.sums.card_tables import possible_totals
from ruletree.model.sums.imported import ImportedModel
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.cut_off import CutOff

_LARGE_GAP = 0.05


class CutOffRange(NamedTuple):
    """Where a model's cut-off lies: from the highest risk that it clears to the lowest it flags."""

    cleared: float
    flagged: float

    @staticmethod
    def of(form: Form | None, answers: Answers | None, code: int) -> "CutOffRange | None":
        """Read it off a model's rules or totals, or else off its answers. None without risks."""
        if isinstance(form, ImportedModel) and form.link.decides_likeliest:
            return CutOffRange(0.5, 0.5)
        if isinstance(form, Scorecard | DecidedByOneRule) and not form.has_risks:
            return None
        if isinstance(form, Scorecard):
            totals = np.array(possible_totals(form))
            answers = Answers(form.target.codes(form.labels_of(totals)), form.outputs_of(totals))
        elif isinstance(form, DecidedByOneRule):
            rules = quietly(form.as_rules)
            answers = Answers(rules.target.codes(rules.rule_predictions), rules.rule_outputs)
        if answers is None or answers.probabilities is None:
            return None
        risks, is_flagged = answers.probabilities[:, code], answers.predictions == code
        return CutOffRange(risks[~is_flagged].max(initial=0), risks[is_flagged].min(initial=1))

    @property
    def is_chosen(self) -> bool:
        """Whether the model does otherwise than to give the likelier class."""
        return not self.cleared - 1e-6 <= 0.5 <= self.flagged + 1e-6

    @property
    def text(self) -> str:
        return f"{min(self.flagged, 0.5) if not self.is_chosen else self.flagged:.0%}"


def unlike_cut_offs_text(
    old: CutOffRange | None, new: CutOffRange | None, event: str
) -> str | None:
    """Say so if two models flag from clearly different risks on."""
    if old is None or new is None or max(min(old) - max(new), min(new) - max(old)) < _LARGE_GAP:
        return None
    advice = "Move a cut-off" if old.is_chosen and new.is_chosen else "Give a threshold"
    return (
        f"The old model gives {event} from a risk of about {old.text}, and the new one from about "
        f"{new.text}. So much of the difference may be in the cut-offs. {advice} to compare like "
        "with like."
    )


class _Thresholded:
    """Another library's classifier, which decides by a cut-off on its probabilities."""

    def __init__(self, adapter: Adapter, cut_off: CutOff) -> None:
        self._cut_off, self.classes_ = cut_off, adapter.target.class_array
        self.predict_proba = adapter.model.predict_proba
        self.__name__ = adapter.name
        if hasattr(adapter.model, "feature_names_in_"):
            self.feature_names_in_ = adapter.model.feature_names_in_

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self._cut_off.decide(self.predict_proba(X))]


def knockouts_of(model: object) -> Sequence[Rule]:
    """Return a card's knock-outs, or those that an estimator put at the start of its list."""
    form = predictor_of(model) if is_own(model) else None
    if isinstance(form, RuleSet) and form is not model:
        return quietly(parse_knockouts, getattr(model, "knockouts", None), form.schema, form.target)
    return form.knockouts if isinstance(form, Scorecard) else ()


def with_cut_off(
    form: Scorecard | DecidedByOneRule, cut_off: CutOff, n_fixed: int = 0
) -> Scorecard | RuleSet:
    """Return a card or a list that decides by its risks, but for a list's first `n_fixed` rules."""
    if isinstance(form, Scorecard):
        totals = np.array(possible_totals(form))
        is_high = cut_off.decide(form.outputs_of(totals)) == form.positive_code
        least = int(totals[is_high].min(initial=totals[-1] + 1))
        return replace(form, cut_off=least, counts=form.counts and replace(form.counts))
    listed = form.as_rules()
    labels = listed.target.decode(cut_off.decide(listed.rule_outputs)).tolist()
    labels[:n_fixed] = listed.rule_predictions[:n_fixed].tolist()
    *rules, default = (
        Rule(rule.conditions, label, evidence=replace(rule.evidence, tests=()))
        for rule, label in zip(listed.with_default, labels, strict=True)
    )
    return RuleSet(tuple(rules), default, listed.schema, listed.target)


def at_threshold(side: Compared, adapter: Adapter, event: Label, threshold: float) -> Compared:
    """Return a model that gives `event` from this risk on, and is exact if the given one is."""
    form = side.exact
    cut_off = CutOff((form or adapter).target.code(event), threshold)
    if isinstance(form, Scorecard | DecidedByOneRule) and not form.blends:
        form = with_cut_off(form, cut_off, len(knockouts_of(side.model)))
    elif isinstance(form, ImportedModel) and form.link.function == "logistic":
        least = form.link.score_of(threshold if cut_off.positive else 1 - threshold)
        form = replace(form, link=replace(form.link, cut_off=least))
    elif isinstance(form, ImportedModel) and form.link.function == "identity":
        form = replace(form, link=replace(form.link, vote_threshold=(cut_off.positive, threshold)))
    elif hasattr(adapter.model, "predict_proba"):
        return Compared(_Thresholded(adapter, cut_off))
    else:
        raise RuletreeError("threshold needs models with predict_proba.")
    return Compared(form, form)


class AucComparison(NamedTuple):
    """Two models' areas under the ROC curve on the same rows, and DeLong's paired test."""

    old: Estimate
    new: Estimate
    difference: Estimate
    p_value: float

    @staticmethod
    def of(is_event: np.ndarray, old: np.ndarray, new: np.ndarray) -> "AucComparison | None":
        if min(is_event.sum(), (~is_event).sum()) < 2:
            return None
        before, after = auc(is_event, old), auc(is_event, new)
        influences = auc_influences(is_event, new) - auc_influences(is_event, old)
        parts = influences[is_event], influences[~is_event]
        error = float(np.sqrt(sum(len(own) * own.var(ddof=1) for own in parts)))
        gain = after.value - before.value
        p_value = float(2 * ndtr(-abs(gain) / error)) if error else float(gain == 0)
        return AucComparison(
            before, after, Estimate(gain, gain - Z * error, gain + Z * error), p_value
        )

    def __str__(self) -> str:
        verdict = "Chance could explain that" if self.p_value >= 0.05 else "That is beyond chance"
        return (
            f"On the same rows the AUC goes from {self.old.value:.3f} to {self.new.value:.3f}, a "
            f"change of {self.difference.phrase('+z.3f')}. {verdict} (p = {self.p_value:.2g})."
        )
