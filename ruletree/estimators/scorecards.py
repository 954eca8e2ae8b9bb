"""Scorecards for classes, numbers and follow-up times as scikit-learn estimators."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import (
    PROPER_FRACTION,
    UNSET,
    integer_from,
    one_of,
)
from ruletree._base.tables import Table
from ruletree._base.wording import Label, label_text
from ruletree.data.training import LabelledRows
from ruletree.estimators.base import Regressor, Supervised, Survival
from ruletree.estimators.rules import SCREENING_OPTIONS, ScreeningClassifier
from ruletree.learn.constraints import (
    MONOTONIC_OPTION,
    MonotonicCst,
    monotonic_signs,
    positive_code,
)
from ruletree.learn.scorecards.amounts import learn_number_card
from ruletree.learn.scorecards.cut_offs import learn_scorecard, scorecard_for_sensitivity
from ruletree.learn.scorecards.fitting import default_min_support, event_rate
from ruletree.learn.scorecards.given import CUTS_OPTION, INCLUDE_OPTION, Cuts, given_parts
from ruletree.learn.scorecards.learner import CardSettings
from ruletree.learn.scorecards.scaling import SCALING_OPTION, Scale
from ruletree.learn.scorecards.survival import learn_survival_card
from ruletree.model.sums.card import EMPTY_NOTE, Card
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.survival_card import SurvivalScorecard

_CARD_OPTIONS = {
    "max_conditions": integer_from(0),
    "monotonic_cst": MONOTONIC_OPTION,
    "min_support": UNSET | integer_from(1),
    "cuts": CUTS_OPTION,
    "include": INCLUDE_OPTION,
    "missing": one_of("average", "worst"),
}


class CardEstimator(Supervised):
    """An estimator that learns a scorecard."""

    max_conditions: int
    min_support: int | None
    monotonic_cst: MonotonicCst | None
    cuts: Cuts | None
    include: Iterable[str] | None
    _model_attribute = "scorecard_"
    _options: ClassVar = _CARD_OPTIONS

    def _card_settings(self, training: LabelledRows, **others: Any) -> CardSettings:
        min_support = self.min_support or default_min_support(training)
        signs = monotonic_signs(self.monotonic_cst, training.schema)
        given, included = given_parts(self.cuts, self.include, training, self.max_conditions)
        others |= {"signs": signs, "given": given, "included": included}
        return self._settings(CardSettings, min_support=min_support, **others)

    def _set_card(self, card: Card, training: LabelledRows) -> Self:
        if self.max_conditions and not card.n_conditions:
            warn(EMPTY_NOTE)
        return self._set_learnt(card, training)


class ScorecardClassifier(CardEstimator, ScreeningClassifier):
    """A few rules with integer points, whose total gives the risk of one of two classes.

    The cut-off on the total comes from the first of these that is set: `min_sensitivity`,
    `threshold`, `class_weight` and `max_flagged`. With none, the likelier class is predicted.

    Args:
        max_conditions: At most this many conditions in all. A rule has one or two, and a set names
            at most three categories.
        monotonic_cst: By column name, or for every column in order: +1 if a higher value must never
            lower the total, -1 if it must never raise it, and 0 for no constraint.
        cuts: By column, your own bands, which are then the only ones: the upper end of each but the
            last, or for categories a list of groups. Each cut, and each group but one, counts as a
            condition. Two bands may get the same points.
        include: Columns that are on the card whatever the search finds, as those of `cuts` are.
        knockouts: Written rules that give `pos_label`, such as "IF bankruptcies > 0 THEN bad". They
            decide first, and the card is learnt on the rows that they leave.
        scaling: A score, the odds against `pos_label` at that score, and the points that double
            those, such as (600, 50, 20). The total then has a base, and a higher one is safer.
        pos_label: The class whose risk the points raise. By default 1 or True, or else the rarer
            class. An option with a direction needs it, unless the classes are 0 and 1 or Booleans.
        min_support: Each rule matches at least this many training rows, and fails as many. By
            default it is 15, and fewer for a small table or class.
        threshold: Predict `pos_label` where the risk is at least this.
        min_sensitivity: The share of `pos_label` to find, in five-fold cross-validation. If a
            single threshold does that with higher training specificity, it becomes the scorecard.
        max_flagged: Predict `pos_label` for at most this share of the training rows.
        prevalence: The true share of `pos_label`, where the rows were sampled by outcome. It
            corrects the risks, and the share that `max_flagged` limits.
        missing: The points of a missing or unknown value: the "average" of its column's, or the
            "worst" of them. A column that training often lacked gets the average in either case,
            and a rule of its own if the rows without a value clearly differ.
        categorical_features: Columns of numbers that are really categories: names, positions or
            flags.
        class_weight: What an error on each class costs: a mapping, or "balanced". It moves the
            cut-off, and leaves the points and the risks as they are.
        random_state: Seeds the folds of `min_sensitivity`.

    Attributes:
        scorecard_: The fitted `Scorecard`.
        failed_target_: The warning's text if `min_sensitivity` was out of reach, and else None.
        sensitivity_: With `min_sensitivity`, the cross-validated sensitivity. It chose the cut-off,
            so it is a little optimistic. `sensitivity_low_` and `sensitivity_high_` are a 95%
            interval for the fitted model's sensitivity on new rows.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> card = rt.ScorecardClassifier().fit(X, y).scorecard_
        >>> [str(rule) for rule in card.rules], card.points, card.cut_off
        (['IF age > 50 THEN yes'], (1,), 1)
        >>> card.total({"age": [30, 65]}).tolist()
        [0, 1]

    References:
        L. M. Sullivan, J. M. Massaro and R. B. D'Agostino, "Presentation of multivariate data for
        clinical use: the Framingham Study risk score functions", Statistics in Medicine 23, 2004,
        for the form of model.

        D. Paul, E. Bair, T. Hastie and R. Tibshirani, "'Preconditioning' for feature selection and
        regression in high-dimensional problems", Annals of Statistics 36, 2008, for choosing terms
        by a smoother model's answers. The search is ruletree's own.
    """

    scorecard_: Scorecard
    _options: ClassVar = (
        SCREENING_OPTIONS
        | _CARD_OPTIONS
        | {
            "threshold": UNSET | PROPER_FRACTION,
            "scaling": SCALING_OPTION,
            "prevalence": UNSET | PROPER_FRACTION,
        }
    )

    def __init__(
        self,
        *,
        max_conditions: int = 12,
        monotonic_cst: MonotonicCst | None = None,
        cuts: Cuts | None = None,
        include: Iterable[str] | None = None,
        knockouts: str | None = None,
        scaling: tuple[float, float, float] | None = None,
        pos_label: Label | None = None,
        min_support: int | None = None,
        threshold: float | None = None,
        min_sensitivity: float | None = None,
        max_flagged: float | None = None,
        prevalence: float | None = None,
        missing: str = "average",
        categorical_features: Iterable[str | int] | None = None,
        class_weight: Mapping[Label, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, training: LabelledRows) -> Self:
        _check_two_classes(training)
        settings = self._card_settings(training)
        has_no_target = self.min_sensitivity is None
        self._warn_if_ignored(has_no_target, "threshold", "without min_sensitivity")
        self._warn_if_ignored(
            has_no_target and self.threshold is None,
            "class_weight",
            "without threshold and min_sensitivity",
        )
        knockouts, positive = self._knockouts(training), settings.positive
        for rule in knockouts.rules:
            if training.target.code(rule.prediction) != positive:
                label = label_text(training.target.classes[positive])
                raise RuletreeError(f"knockouts: On a scorecard, all must give one class, {label}.")
        knockouts.check_directions(settings.signs, positive)
        rest = knockouts.rest
        settings = replace(
            settings,
            max_flagged=knockouts.rest_cap(self.max_flagged, positive, self.prevalence),
            prevalence=knockouts.rest_prevalence(self.prevalence, positive),
        )
        if self.min_sensitivity is None:
            card = learn_scorecard(rest, settings, self._least_risk(training, positive))
            return self._set_card(knockouts.before_card(card, self.prevalence), training)
        share = knockouts.rest_sensitivity(self.min_sensitivity, positive)
        result = scorecard_for_sensitivity(rest, settings, share, self._random())
        self._set_learnt(knockouts.before_card(result.model, self.prevalence), training)
        sensitivity = knockouts.whole_sensitivity(result.sensitivity, positive)
        self._set_sensitivity(sensitivity, result.failure)
        if result.failure:
            warn(result.failure)
        return self

    def _card_settings(self, training: LabelledRows, **others: Any) -> CardSettings:
        knockouts = self._knockouts(training)
        if knockouts.rules and self.pos_label is None:  # They say which class is the risk.
            target = replace(training.target, pos_label=knockouts.rules[0].prediction)
            training = replace(training, target=target)
        positive = positive_code(
            training,
            scaling=self.scaling,
            monotonic_cst=self.monotonic_cst,
            threshold=self.threshold,
            min_sensitivity=self.min_sensitivity,
            max_flagged=self.max_flagged,
            prevalence=self.prevalence,
            missing=None if self.missing == "average" else self.missing,
        )
        return super()._card_settings(
            knockouts.rest, positive=positive, scale=Scale.of(self.scaling)
        )

    def _least_risk(self, training: LabelledRows, positive: int) -> float:
        """Return the lowest risk that predicts `pos_label`. `max_flagged` may raise it."""
        if self.threshold is not None:
            return self.threshold
        if self.class_weight == "balanced":
            even = self.prevalence or event_rate(training, positive)
        elif self.class_weight is None and self.max_flagged is not None:
            return 0.0
        else:
            even = training.class_weights[1 - positive] / training.class_weights.sum()
        # Where both decisions cost the same, the first class wins, as in `argmax`.
        return even * (1 + 1e-12) if positive == 1 else even * (1 - 1e-12)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _check_two_classes(training: LabelledRows) -> None:
    name = training.target.name
    classes = training.target.classes
    if len(classes) == 1:
        raise RuletreeError(
            f"A scorecard needs two classes, but {name!r} has only one class, {classes[0]!r}."
        )
    if len(classes) > 2:
        raise RuletreeError(
            f"Only binary classification is supported. A scorecard gives the risk of one class "
            f"against another, but {name!r} has {len(classes)} classes. Merge them into two, or "
            "use a rule list."
        )


class ScorecardRegressor(CardEstimator, Regressor):
    """A base value and a few lines with round amounts, which add up to the predicted number.

    A line adds its amount if a condition holds, or for each unit of a column between two bounds. It
    may join two of these. Parameters that are not listed here are those of `ScorecardClassifier`.

    Args:
        max_conditions: At most this many bounds, sets and slopes in all. A slope's own bounds are
            not counted.
        monotonic_cst: By column, +1 if a higher value must never lower the prediction, and -1 if it
            must never raise it.

    Attributes:
        scorecard_: The fitted card, with its `base_value`, `slopes`, `rules` and their `points`.

    Examples:
        >>> import ruletree as rt
        >>> X = {"area": list(range(50, 151))}
        >>> model = rt.ScorecardRegressor().fit(X, [20_000 + 3000 * area for area in X["area"]])
        >>> (line,) = model.scorecard_.slopes
        >>> model.scorecard_.base_value, line.points, line.text
        (170000.0, 3000.0, 'for each unit of area from 50 to 150')

    References:
        J. H. Friedman, "Multivariate adaptive regression splines", Annals of Statistics 19, 1991,
        for products of slopes. The search is ruletree's own.
    """

    scorecard_: NumberScorecard

    def __init__(
        self,
        *,
        max_conditions: int = 12,
        monotonic_cst: MonotonicCst | None = None,
        cuts: Cuts | None = None,
        include: Iterable[str] | None = None,
        min_support: int | None = None,
        categorical_features: Iterable[str | int] | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, training: LabelledRows) -> Self:
        return self._set_card(learn_number_card(training, self._card_settings(training)), training)

    def prediction_interval(self, X: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return for each row the low and the high end of where 95% of new outcomes lie."""
        return self._predictor().interval_at(self.predict(X))


class ScorecardSurvival(CardEstimator, Survival):
    """A few rules with integer points, whose total gives the risk of an event by a horizon.

    `y` has the columns "event" and "time", or is scikit-survival's array. The card assumes
    proportional hazards. Parameters that are not listed here are those of `ScorecardClassifier`.

    Args:
        horizon: The time by which `predict` gives the risk, in the unit of `y`. By default a round
            time that a quarter to a half of the rows reach.

    Attributes:
        scorecard_: The fitted card.
        horizon_: The horizon.

    Examples:
        >>> import ruletree as rt
        >>> X = {"stage": [1, 2] * 30}
        >>> y = {"event": [False, True] * 30, "time": [9, 1, 8, 2, 7, 3] * 10}
        >>> model = rt.ScorecardSurvival(horizon=5).fit(X, y)
        >>> low, high = model.predict({"stage": [1, 2]})
        >>> bool(low < 0.2 and high > 0.8)
        True

    References:
        D. R. Cox, "Regression models and life-tables", Journal of the Royal Statistical Society B
        34, 1972.
    """

    scorecard_: SurvivalScorecard

    def __init__(
        self,
        *,
        max_conditions: int = 12,
        horizon: float | None = None,
        monotonic_cst: MonotonicCst | None = None,
        cuts: Cuts | None = None,
        include: Iterable[str] | None = None,
        min_support: int | None = None,
        missing: str = "average",
        categorical_features: Iterable[str | int] | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, training: LabelledRows) -> Self:
        return self._set_card(
            learn_survival_card(training, self._card_settings(training)), training
        )


def card_settings(estimator: ScorecardClassifier, training: LabelledRows) -> CardSettings:
    """Return the settings with which the estimator learns a card from these rows."""
    return estimator._card_settings(training)  # noqa: SLF001
