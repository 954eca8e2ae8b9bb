"""Rules that held on the training rows, and do not on others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from ruletree._base.intervals import rate
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.wording import plural, rounded_text
from ruletree.columns.rows import Rows, positions_by_code
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.regression import rule_mean
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.scorecard import Scorecard

_MIN_ROWS = 3
_LEVEL = 0.05
_LEVEL_OF_ALL_FALLS = 0.01
_LARGE_FALL = 0.2
_MAX_NAMED = 3


class Outcomes(NamedTuple):
    rows: Rows
    y: np.ndarray
    """Numbers, or class codes with -1 for a class that the model lacks."""
    design: SamplingDesign


class Failure(NamedTuple):
    rule: str
    n_rows: int
    held_out: float
    """The rows that it is right on, or their mean outcome."""
    expected: float
    """The share of its training rows that it is right on, or its prediction."""


@dataclass(frozen=True)
class FailingRules(CodedWarning):
    code = "failing_rules"
    failures: tuple[Failure, ...]
    has_classes: bool

    def text(self, labels: ColumnLabels) -> str:
        texts = [self._text(failure) for failure in self.failures[:_MAX_NAMED]]
        if n_more := len(self.failures) - len(texts):
            texts.append(f"The same goes for {plural(n_more, 'smaller rule')}.")
        return " ".join(texts)

    def _text(self, failure: Failure) -> str:
        name = "The default" if failure.rule == "default" else f"Rule {failure.rule}"
        if self.has_classes:
            return (
                f"{name} fails on held-out rows: it is right on {failure.held_out:,.0f} of "
                f"{failure.n_rows:,}, against {failure.expected:.0%} in training."
            )
        return (
            f"{name} fails on held-out rows: it predicts {rounded_text(failure.expected)}, and its "
            f"{failure.n_rows:,} have a mean of {rounded_text(failure.held_out)}."
        )


def failing_rules(
    model: DecidedByOneRule | Scorecard,
    training: Outcomes,
    held_out: Outcomes,
    *,
    is_weighted: bool,
) -> FailingRules | None:
    """Those that decide the most held-out rows come first."""
    if not model.used_columns:
        return None
    # A card's rule, or a weighted one, need only lean towards its class.
    only_leans = is_weighted or isinstance(model, Scorecard)
    rules = model.rules if isinstance(model, Scorecard) else model.as_rules().with_default
    names = range(1, len(rules) + 1) if isinstance(model, Scorecard) else model.rule_names
    shares = np.bincount(held_out.y + 1) / len(held_out.y) if model.target.classes else None
    overall_mean = training.y.mean()
    failures = []
    by_rule = zip(names, rules, _by_rule(model, training), _by_rule(model, held_out), strict=True)
    for name, rule, in_training, in_held_out in by_rule:
        before, after = training.y[in_training], held_out.y[in_held_out]
        if name == "blend" or len(after) < _MIN_ROWS or not len(before):
            continue
        if shares is None:
            if _misses(float(rule.prediction), held_out, in_held_out, overall_mean):
                failures.append(
                    Failure(str(name), len(after), after.mean(), float(rule.prediction))
                )
            continue
        code = model.target.code(rule.prediction)
        if only_leans:
            par = shares[code + 1 : code + 2].sum()
        else:
            par = np.bincount(after[after != code] + 1).max(initial=0) / len(after)
        designs = training.design[in_training], held_out.design[in_held_out]
        if _fails(before == code, after == code, designs, par, len(rules), only_leans):
            failures.append(
                Failure(str(name), len(after), np.sum(after == code), np.mean(before == code))
            )
    failures.sort(key=lambda failure: -failure.n_rows)
    return FailingRules(tuple(failures), shares is not None) if failures else None


def _by_rule(model: DecidedByOneRule | Scorecard, outcomes: Outcomes) -> Iterable[np.ndarray]:
    """The positions of each rule's rows."""
    if isinstance(model, Scorecard):
        return (np.flatnonzero(rule.matches(outcomes.rows, model.schema)) for rule in model.rules)
    return positions_by_code(model.deciding_rules(outcomes.rows), len(model.rule_names))


def _fails(
    was_right: np.ndarray,
    is_right: np.ndarray,
    designs: tuple[SamplingDesign, SamplingDesign],
    par: float,
    n_rules: int,
    only_leans: bool,
) -> bool:
    """`par` is the share that a useless rule would be right on."""
    now = rate(is_right, designs[1])
    is_useless = now.value < par
    has_fallen_far = was_right.mean() - now.value >= _LARGE_FALL
    if not (is_useless or has_fallen_far):
        return False
    if not only_leans and now.high < min(par, 0.5):  # As a written rule can be from the start.
        return True
    n_were_right, n_before = designs[0].counts(was_right)
    n_right, n_now = designs[1].counts(is_right)
    p_value = hypergeom.cdf(n_right, n_before + n_now, n_were_right + n_right, n_now)  # Fisher's.
    return bool(p_value < (_LEVEL if is_useless else _LEVEL_OF_ALL_FALLS / n_rules))


def _misses(
    prediction: float, held_out: Outcomes, decided: np.ndarray, overall_mean: float
) -> bool:
    """Whether it is clearly off, and further off than the mean of all rows would be."""
    actual = held_out.y[decided].mean()
    if abs(prediction - actual) <= abs(overall_mean - actual):
        return False
    found = rule_mean(held_out.y, decided, held_out.design)
    return prediction < found.low or prediction > found.high
