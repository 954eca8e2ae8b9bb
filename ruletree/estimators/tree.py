"""Single trees as scikit-learn estimators."""

from typing import Any, ClassVar, Self

from ruletree.estimators.base import Classifier
from ruletree.model.options import NOTHING, POSITIVE, number, one_of, whole_from
from ruletree.model.tables import Table
from ruletree.model.threads import count_threads
from ruletree.model.tree import Tree
from ruletree.trees.learner import learn_tree
from ruletree.trees.settings import Growth


class TreeClassifier(Classifier):
    """A C4.5 decision tree."""

    tree_: Tree
    _model_attribute = "tree_"
    _options: ClassVar = {
        "criterion": one_of("gain_ratio", "gain", "gini", "error"),
        "categorical_splits": one_of("multiway", "binary"),
        "pruning": one_of("pessimistic", None),
        "threshold": one_of("round", "midpoint"),
        "missing": one_of("fractional", "branch"),
        "confidence": number("a number above 0 and at most 0.5", lambda value: 0 < value <= 0.5),
        "max_depth": NOTHING | whole_from(0),
        "min_samples_leaf": POSITIVE,
    }

    def __init__(
        self,
        *,
        criterion: str = "gain_ratio",
        pruning: str | None = "pessimistic",
        threshold: str = "round",
        categorical_splits: str = "multiway",
        missing: str = "fractional",
        confidence: float = 0.25,
        max_depth: int | None = None,
        min_samples_leaf: float = 2,
        categorical_features: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.pruning = pruning
        self.threshold = threshold
        self.categorical_splits = categorical_splits
        self.missing = missing
        self.confidence = confidence
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        training = self._training(X, y, sample_weight)
        growth = Growth(
            criterion=self.criterion,
            categorical_splits=self.categorical_splits,
            missing=self.missing,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
        )
        n_threads = count_threads(self.n_jobs)
        return self._adopt(
            learn_tree(training, growth, self.pruning, self.confidence, self.threshold, n_threads)
        )
