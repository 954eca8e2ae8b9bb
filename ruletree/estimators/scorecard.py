"""The scorecard as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import FRACTION, PROPER_FRACTION, UNSET, integer_from
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.data.training import LabelledRows
from ruletree.estimators.base import Classifier
from ruletree.learn.rules.constraints import (
    CLASS_OPTION,
    MONOTONIC_OPTION,
    MonotonicCst,
    failed_target,
    monotonic_signs,
    positive_code,
)
from ruletree.learn.scorecards.cut_offs import FlagLimit, Ladder, screen
from ruletree.learn.scorecards.fitting import (
    build_scorecard,
    cut_off_at_risk,
    default_min_support,
    event_rate,
    fit_curve,
)
from ruletree.learn.scorecards.learner import CardSettings, learn_rules
from ruletree.model.sums.scorecard import Scorecard


class ScorecardClassifier(Classifier):
    """A few rules with whole points, whose total gives the risk of one of two classes.

    The cut-off on the total comes from the first of these that is set: `min_sensitivity`,
    `threshold`, `class_weight` and `max_flagged`. With none, the likelier class is predicted.

    Args:
        max_conditions: At most this many conditions in all. A rule has one or two, and a set names
            at most three categories.
        monotonic_cst: By column name, or for every column in order: +1 if a higher value must never
            lower the total, -1 if it must never raise it, and 0 for no constraint.
        pos_label: The class whose risk the points raise. By default 1 or True, or else the rarer
            class. An option with a direction needs it, unless the classes are 0 and 1 or Booleans.
        min_support: Each rule matches at least this many training rows, and fails as many. By
            default it is 15, and fewer for a small table or class.
        threshold: Predict `pos_label` from this risk on.
        min_sensitivity: The share of `pos_label` to find, in five-fold cross-validation. If a
            single cut does that more specifically on the training rows, it becomes the card.
        max_flagged: Predict `pos_label` for at most this share of the training rows.
        prevalence: The true share of `pos_label`, where the rows were sampled by outcome. It
            corrects the risks, and the share that `max_flagged` limits.
        categorical_features: Columns of numbers that are really categories: names, positions or
            flags.
        class_weight: What an error on each class costs: a mapping, or "balanced". It moves the
            cut-off, and leaves the points and the risks as they are.
        random_state: Seeds the folds of `min_sensitivity`.

    Attributes:
        scorecard_: The fitted `Scorecard`.
        failed_target_: The warning's text if `min_sensitivity` was out of reach, and else None.
        sensitivity_: With `min_sensitivity`, the cross-validated sensitivity. It chose the cut-off,
            so it flatters a little. `sensitivity_low_` and `sensitivity_high_` are a 95% interval
            for the fitted model's sensitivity on new rows.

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
    failed_target_: str | None = None
    sensitivity_: float
    sensitivity_low_: float
    sensitivity_high_: float
    _model_attribute = "scorecard_"
    _figures = ("sensitivity_", "sensitivity_low_", "sensitivity_high_", "failed_target_")
    _options: ClassVar = {
        "max_conditions": integer_from(0),
        "monotonic_cst": MONOTONIC_OPTION,
        "pos_label": CLASS_OPTION,
        "min_support": UNSET | integer_from(1),
        "threshold": UNSET | PROPER_FRACTION,
        "min_sensitivity": UNSET | FRACTION,
        "max_flagged": UNSET | FRACTION,
        "prevalence": UNSET | PROPER_FRACTION,
    }

    def __init__(
        self,
        *,
        max_conditions: int = 12,
        monotonic_cst: MonotonicCst | None = None,
        pos_label: Label | None = None,
        min_support: int | None = None,
        threshold: float | None = None,
        min_sensitivity: float | None = None,
        max_flagged: float | None = None,
        prevalence: float | None = None,
        categorical_features: Iterable[str | int] | None = None,
        class_weight: Mapping[Label, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.max_conditions = max_conditions
        self.monotonic_cst = monotonic_cst
        self.pos_label = pos_label
        self.min_support = min_support
        self.threshold = threshold
        self.min_sensitivity = min_sensitivity
        self.max_flagged = max_flagged
        self.prevalence = prevalence
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Learn the card. `feature_names` names the columns of an array or a sparse matrix."""
        training = self._training(X, y, sample_weight, feature_names)
        _check_two_classes(training)
        settings = self._settings(training)
        limit = FlagLimit(self.max_flagged, self.prevalence)
        has_no_target = self.min_sensitivity is None
        self._warn_if_ignored(has_no_target, "threshold", "without min_sensitivity")
        self._warn_if_ignored(
            has_no_target and self.threshold is None,
            "class_weight",
            "without threshold and min_sensitivity",
        )
        if self.min_sensitivity is not None:
            return self._fit_for_sensitivity(training, settings, self.min_sensitivity, limit)

        positive = settings.positive
        scored = learn_rules(training, settings)
        curve = fit_curve(scored, training, positive, self.prevalence)
        cut_off = cut_off_at_risk(scored, curve, self._least_risk(training, positive))
        if self.max_flagged is not None:
            cut_off = max(cut_off, Ladder(scored, training, positive, limit).steps[-1].cut_off)
        card = build_scorecard(scored, training, positive, curve, cut_off, self.prevalence)
        return self._set_learnt(card, training)

    def _settings(self, training: LabelledRows) -> CardSettings:
        positive = positive_code(
            training,
            monotonic_cst=self.monotonic_cst,
            threshold=self.threshold,
            min_sensitivity=self.min_sensitivity,
            max_flagged=self.max_flagged,
            prevalence=self.prevalence,
        )
        min_support = self.min_support or default_min_support(training)
        signs = monotonic_signs(self.monotonic_cst, training.schema)
        return CardSettings(positive, self.max_conditions, min_support, signs)

    def _least_risk(self, training: LabelledRows, positive: int) -> float:
        """The risk from which a row is flagged, if `max_flagged` leaves room."""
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

    def _fit_for_sensitivity(
        self, training: LabelledRows, settings: CardSettings, target: float, limit: FlagLimit
    ) -> Self:
        positive = settings.positive
        screening = screen(training, settings, target, limit, self._random())
        scored, cut_off, _, _ = screening.decision
        curve = fit_curve(scored, training, positive, self.prevalence)
        card = build_scorecard(scored, training, positive, curve, cut_off, self.prevalence)
        self._set_learnt(card, training)
        self.sensitivity_ = screening.sensitivity.value
        self.sensitivity_low_ = screening.sensitivity.low
        self.sensitivity_high_ = screening.sensitivity.high
        if not screening.is_reached:
            self.failed_target_ = failed_target(
                card.pos_label, target, self.max_flagged, screening.in_words()
            )
            warn(self.failed_target_)
        return self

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
