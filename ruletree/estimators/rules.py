"""Rule lists and scorecards as scikit-learn estimators."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.intervals import Estimate
from ruletree._base.options import (
    FRACTION,
    POSITIVE,
    PROPER_FRACTION,
    UNSET,
    integer_from,
    one_of,
)
from ruletree._base.tables import Table
from ruletree._base.threads import count_threads
from ruletree._base.wording import Label
from ruletree.data.training import LabelledRows, match_training
from ruletree.estimators.base import Classifier, Regressor, Supervised
from ruletree.learn.constraints import (
    CLASS_OPTION,
    MONOTONIC_OPTION,
    MonotonicCst,
    class_code,
    monotonic_signs,
    positive_code,
)
from ruletree.learn.rules.learners import RuleLearner, learner_for, path_table
from ruletree.learn.rules.sensitivity import rules_for_sensitivity, rules_within_cap
from ruletree.learn.rules.settings import ListConstraints, SearchSettings
from ruletree.learn.rules.simplification import CLASS_TESTS, NUMBER_TESTS
from ruletree.learn.scorecards.cut_offs import learn_scorecard, scorecard_for_sensitivity
from ruletree.learn.scorecards.fitting import default_min_support, event_rate
from ruletree.learn.scorecards.learner import CardSettings
from ruletree.model.rules.rule_set import RuleSet, unused_classes_note
from ruletree.model.sums.scorecard import EMPTY_NOTE, Scorecard

_RULE_OPTIONS = {
    "alpha": FRACTION,
    "n_estimators": integer_from(1),
    "max_rules": UNSET | integer_from(0),
    "max_rule_length": UNSET | integer_from(1),
    "condition_price": one_of("auto") | POSITIVE,
}

_SCREENING_OPTIONS = {
    "min_sensitivity": UNSET | FRACTION,
    "max_flagged": UNSET | FRACTION,
    "pos_label": CLASS_OPTION,
    "monotonic_cst": MONOTONIC_OPTION,
    "min_support": UNSET | integer_from(1),
}


class ScreeningClassifier(Classifier):
    """A classifier that can be fitted to reach a target sensitivity (recall) for one class."""

    sensitivity_: float
    sensitivity_low_: float
    sensitivity_high_: float
    failed_target_: str | None = None
    _figures = ("sensitivity_", "sensitivity_low_", "sensitivity_high_", "failed_target_")

    def _set_sensitivity(self, sensitivity: Estimate, failure: str | None) -> None:
        self.sensitivity_ = sensitivity.value
        self.sensitivity_low_ = sensitivity.low
        self.sensitivity_high_ = sensitivity.high
        self.failed_target_ = failure


class RuleEstimator(Supervised):
    """An estimator that learns an ordered list of rules."""

    rules_: RuleSet
    _model_attribute = "rules_"

    def _fit(self, training: LabelledRows) -> Self:
        return self._set_learnt(self._learner(training).rules(), training)

    def _search_settings(self, training: LabelledRows) -> SearchSettings:
        return self._settings(SearchSettings)

    def _learner(self, training: LabelledRows) -> RuleLearner:
        settings = self._search_settings(training)
        return learner_for(training, settings, self._random(), count_threads(self.n_jobs))

    def size_path(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_test: Table = None,
        y_test: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Learn rule lists of growing size, and return their errors. No call of `fit` is needed.

        Args:
            X: The training rows.
            y: Their targets.
            sample_weight: As for `fit`.
            X_test: Held-out rows, which add `test_error` with its interval.
            y_test: Their targets.

        Returns:
            A line for each size: `n_conditions`, `n_rules`, the error rate or the mean squared
            error, the `RuleSet` in `rules`, and whether it is the one `chosen` by `fit`.
        """
        for option in ("min_sensitivity", "max_flagged"):
            if getattr(self, option, None) is not None:
                warn(f"{option} applies only to fit, so it is ignored. Set class_weight instead.")
        training = self._training(X, y, sample_weight)
        if (X_test is None) != (y_test is None):
            raise RuletreeError("X_test and y_test must be given together.")
        test = None
        if y_test is not None:
            test = match_training(X_test, y_test, None, training.schema, training.target)
        return path_table(self._learner(training).path(), training, test)


class RuleClassifier(ScreeningClassifier, RuleEstimator):
    """A short ordered list of rules, chosen from the simplified paths of C4.5 trees.

    Args:
        alpha: A condition of a path stays if its p-value is below this.
        test: "chi_square", "yates", "fisher", or "auto" to choose by the smallest expected count.
        n_estimators: The number of trees whose paths are candidates.
        max_rules: At most this many rules, and the default.
        max_rule_length: At most this many conditions in a rule.
        condition_price: The training errors that a condition must save. "auto" sets it by how noisy
            the table proves to be. Lower it for longer rule sets. On a large table, 1 gives
            hundreds of rules by a faster method.
        min_sensitivity: The share of `pos_label` to find. The result is the most specific of
            the lists and single thresholds that find that share in five-fold cross-validation.
        max_flagged: At most this share of the training rows gets `pos_label`.
        pos_label: The class that `min_sensitivity`, `max_flagged` and `monotonic_cst` are about,
            and that `evaluate` counts. They need it, unless the classes are 0 and 1 or Booleans.
        monotonic_cst: By column, +1 if a higher value may never turn `pos_label` into the other
            class, and -1 if a lower one may not. It binds the decision, not the probabilities.
        min_support: Each rule decides at least this many training rows, whatever the class weights.
            By default up to 15, by how noisy the table is, unless `condition_price` is given.
        rules_for: Every rule gives this class, and the default gives another.
        categorical_features: Columns of numbers that are really categories: names, positions or
            flags.
        class_weight: What an error on each class costs: a mapping, or "balanced".
        random_state: Seeds the samples that the trees grow on.
        n_jobs: Threads, by default every core. The result does not depend on it.

    Attributes:
        rules_: The fitted `RuleSet`.
        sensitivity_: With `min_sensitivity`, the cross-validated sensitivity. It chose the rules,
            so it is a little optimistic. `sensitivity_low_` and `sensitivity_high_` are a 95%
            interval for the fitted model's sensitivity on new rows.
        failed_target_: None, or the warning that `min_sensitivity` could not be met: not within
            `max_flagged`, or only by flagging every row or no better than at random.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> model = rt.RuleClassifier().fit(X, y)
        >>> [str(rule) for rule in model.rules_], model.rules_.default
        (['IF age > 50 THEN yes'], 'no')
        >>> model.predict({"age": [30, 65]}).tolist()
        ['no', 'yes']

    References:
        R. L. Rivest, "Learning decision lists", Machine Learning 2, 1987, for the form of model.

        J. R. Quinlan, "Generating production rules from decision trees", IJCAI, 1987, for the
        candidates. The search among them is ruletree's own.
    """

    _options: ClassVar = (
        _RULE_OPTIONS | _SCREENING_OPTIONS | {"test": CLASS_TESTS, "rules_for": CLASS_OPTION}
    )

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        test: str = "auto",
        n_estimators: int = 8,
        max_rules: int | None = None,
        max_rule_length: int | None = None,
        condition_price: float | str = "auto",
        min_sensitivity: float | None = None,
        max_flagged: float | None = None,
        pos_label: Label | None = None,
        monotonic_cst: MonotonicCst | None = None,
        min_support: int | None = None,
        rules_for: Label | None = None,
        categorical_features: Iterable[str | int] | None = None,
        class_weight: Mapping[Label, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _search_settings(self, training: LabelledRows) -> SearchSettings:
        signs = monotonic_signs(self.monotonic_cst, training.schema)
        n_classes = len(training.target.classes)
        if signs and n_classes != 2:
            raise RuletreeError(f"monotonic_cst needs two classes, but y has {n_classes}.")
        positive = positive_code(
            training,
            monotonic_cst=signs or None,
            min_sensitivity=self.min_sensitivity,
            max_flagged=self.max_flagged,
        )
        rules_for = None
        if self.rules_for is not None:
            rules_for = class_code(training, "rules_for", self.rules_for)
        constraints = ListConstraints(
            positive=positive,
            signs=signs,
            rules_for=rules_for,
            min_support=self.min_support or 0,
            has_auto_support=self.min_support is None,
        )
        return self._settings(SearchSettings, prices_values=True, constraints=constraints)

    def _fit(self, training: LabelledRows) -> Self:
        settings = self._search_settings(training)
        target, cap = self.min_sensitivity, self.max_flagged
        if target is not None:
            random = self._random()
            result = rules_for_sensitivity(training, settings, target, cap, self._learner, random)
            self._set_learnt(result.model, training)
            self._set_sensitivity(result.sensitivity, result.failure)
        elif cap is not None:
            rules = rules_within_cap(training, self._learner(training), settings, cap)
            self._set_learnt(rules, training)
        else:
            super()._fit(training)
        if note := self.failed_target_ or unused_classes_note(self.rules_, target is not None):
            warn(note)
        return self


class RuleRegressor(Regressor, RuleEstimator):
    """A short ordered list of rules, each of which gives a mean and its spread.

    Parameters are those of `RuleClassifier` where they apply, with these differences.

    Args:
        test: "welch", which "auto" also means.
        condition_price: The squared error that a condition must save, in variances of the target.

    Attributes:
        rules_: The fitted `RuleSet`.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, [100.0, 100.0, 250.0] * 10
        >>> model = rt.RuleRegressor().fit(X, y)
        >>> model.predict({"age": [30, 65]}).tolist()
        [100.0, 250.0]

    References:
        Those of `RuleClassifier`.
    """

    _options: ClassVar = _RULE_OPTIONS | {"test": NUMBER_TESTS}

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        test: str = "auto",
        n_estimators: int = 8,
        max_rules: int | None = None,
        max_rule_length: int | None = None,
        condition_price: float | str = "auto",
        categorical_features: Iterable[str | int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ScorecardClassifier(ScreeningClassifier):
    """A few rules with integer points, whose total gives the risk of one of two classes.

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
    _model_attribute = "scorecard_"
    _options: ClassVar = _SCREENING_OPTIONS | {
        "max_conditions": integer_from(0),
        "threshold": UNSET | PROPER_FRACTION,
        "prevalence": UNSET | PROPER_FRACTION,
        "missing": one_of("average", "worst"),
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
        if self.min_sensitivity is None:
            least_risk = self._least_risk(training, settings.positive)
            self._set_learnt(learn_scorecard(training, settings, least_risk), training)
            if self.max_conditions and not self.scorecard_.rules:
                warn(EMPTY_NOTE)
            return self
        result = scorecard_for_sensitivity(training, settings, self.min_sensitivity, self._random())
        self._set_learnt(result.model, training)
        self._set_sensitivity(result.sensitivity, result.failure)
        if result.failure:
            warn(result.failure)
        return self

    def _card_settings(self, training: LabelledRows) -> CardSettings:
        positive = positive_code(
            training,
            monotonic_cst=self.monotonic_cst,
            threshold=self.threshold,
            min_sensitivity=self.min_sensitivity,
            max_flagged=self.max_flagged,
            prevalence=self.prevalence,
            missing=None if self.missing == "average" else self.missing,
        )
        min_support = self.min_support or default_min_support(training)
        signs = monotonic_signs(self.monotonic_cst, training.schema)
        return self._settings(CardSettings, positive=positive, min_support=min_support, signs=signs)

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
