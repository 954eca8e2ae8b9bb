"""Rule lists as scikit-learn estimators."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.intervals import Estimate
from ruletree._base.options import (
    FRACTION,
    POSITIVE,
    UNSET,
    Constraint,
    integer_from,
    one_of,
)
from ruletree._base.tables import Table
from ruletree._base.threads import count_threads
from ruletree._base.wording import Label
from ruletree.data.training import LabelledRows, match_training
from ruletree.estimators.base import Classifier, Regressor, Supervised
from ruletree.language.knockouts import parse_knockouts
from ruletree.learn.constraints import (
    CLASS_OPTION,
    MONOTONIC_OPTION,
    MonotonicCst,
    class_code,
    monotonic_signs,
    positive_code,
)
from ruletree.learn.knockouts import Knockouts
from ruletree.learn.rules.learners import RuleLearner, learner_for, path_table
from ruletree.learn.rules.sensitivity import rules_for_sensitivity, rules_within_cap
from ruletree.learn.rules.settings import ListConstraints, SearchSettings
from ruletree.learn.rules.simplification import CLASS_TESTS, NUMBER_TESTS
from ruletree.model.rules.rule_set import RuleSet, unused_classes_note

_RULE_OPTIONS = {
    "alpha": FRACTION,
    "n_estimators": integer_from(1),
    "max_rules": UNSET | integer_from(0),
    "max_rule_length": UNSET | integer_from(1),
    "condition_price": one_of("auto") | POSITIVE,
    "min_support": UNSET | integer_from(1),
}

SCREENING_OPTIONS = {
    "knockouts": UNSET | Constraint(("a text of rules",), lambda value: isinstance(value, str)),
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
    knockouts: str | None
    _figures = ("sensitivity_", "sensitivity_low_", "sensitivity_high_", "failed_target_")

    def _knockouts(self, training: LabelledRows) -> Knockouts:
        return Knockouts(
            parse_knockouts(self.knockouts, training.schema, training.target), training
        )

    def _set_sensitivity(self, sensitivity: Estimate, failure: str | None) -> None:
        self.sensitivity_ = sensitivity.value
        self.sensitivity_low_ = sensitivity.low
        self.sensitivity_high_ = sensitivity.high
        self.failed_target_ = failure


class RuleEstimator(Supervised):
    """An estimator that learns an ordered list of rules."""

    rules_: RuleSet
    min_support: int | None
    _model_attribute = "rules_"

    def _fit(self, training: LabelledRows) -> Self:
        return self._set_learnt(self._learner(training).rules(), training)

    def _search_settings(self, training: LabelledRows) -> SearchSettings:
        least = self.min_support
        constraints = ListConstraints(min_support=least or 0, has_auto_support=least is None)
        return self._settings(SearchSettings, constraints=constraints)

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
        if getattr(self, "knockouts", None) is not None:
            raise RuletreeError("size_path takes no knockouts. Give it the rows that they leave.")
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
        knockouts: Written rules without a default, such as "IF age < 18 THEN bad", which come
            first. The others are learnt on the rows left, and only those count in `max_rules`.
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
        _RULE_OPTIONS | SCREENING_OPTIONS | {"test": CLASS_TESTS, "rules_for": CLASS_OPTION}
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
        knockouts: str | None = None,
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
        knockouts, target, result = self._knockouts(training), self.min_sensitivity, None
        rest, positive = knockouts.rest, settings.constraints.positive
        knockouts.check_directions(settings.constraints.signs, positive)
        cap = knockouts.rest_cap(self.max_flagged, positive)
        if target is not None:
            share, random = knockouts.rest_sensitivity(target, positive), self._random()
            result = rules_for_sensitivity(rest, settings, share, cap, self._learner, random)
            rules = result.model
        elif cap is not None:
            rules = rules_within_cap(rest, self._learner(rest), settings, cap)
        else:
            rules = self._learner(rest).rules()
        self._set_learnt(knockouts.before_list(rules), training)
        if result is not None:
            sensitivity = knockouts.whole_sensitivity(result.sensitivity, positive)
            self._set_sensitivity(sensitivity, result.failure)
        if note := self.failed_target_ or unused_classes_note(self.rules_, target is not None):
            warn(note)
        return self


class RuleRegressor(Regressor, RuleEstimator):
    """A short ordered list of rules, each of which gives a shrunk mean and its spread.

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
        min_support: int | None = None,
        categorical_features: Iterable[str | int] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
