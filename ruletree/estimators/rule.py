"""Rule sets as scikit-learn estimators."""

from typing import Any, ClassVar, Self

from ruletree.estimators.base import Classifier
from ruletree.model.options import FRACTION, NOTHING, whole_from
from ruletree.model.rule_set import RuleSet
from ruletree.model.tables import Table
from ruletree.model.threads import count_threads
from ruletree.rules.search import Wishes, learn_rules
from ruletree.rules.simplification import CLASS_TESTS


class RuleClassifier(Classifier):
    """A short ordered list of rules, chosen from the simplified paths of C4.5 trees."""

    rules_: RuleSet
    _model_attribute = "rules_"
    _options: ClassVar = {
        "alpha": FRACTION,
        "test": CLASS_TESTS,
        "n_estimators": whole_from(1),
        "max_rules": NOTHING | whole_from(0),
    }

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        test: str = "auto",
        n_estimators: int = 8,
        max_rules: int | None = None,
        categorical_features: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.test = test
        self.n_estimators = n_estimators
        self.max_rules = max_rules
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Table, y: Any, sample_weight: Any = None, *, feature_names: Any = None
    ) -> Self:
        training = self._training(X, y, sample_weight, feature_names)
        wishes = Wishes(
            alpha=self.alpha,
            test=self.test,
            n_estimators=self.n_estimators,
            max_rules=self.max_rules,
        )
        return self._adopt(
            learn_rules(training, wishes, self._random(), count_threads(self.n_jobs))
        )


class RuleRegressor(RuleClassifier):
    pass
