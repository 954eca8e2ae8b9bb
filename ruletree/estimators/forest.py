"""A random forest as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.options import FRACTION, integer_from, one_of
from ruletree._base.tables import Table
from ruletree._base.threads import count_threads
from ruletree.estimators.base import Classifier
from ruletree.estimators.tree_base import TREE_OPTIONS, ClassWeightedTrees
from ruletree.learn.trees.bagging import grow_forest
from ruletree.learn.trees.class_weights import with_scaled_class_weights
from ruletree.learn.trees.importances import importances
from ruletree.learn.trees.settings import GrowthSettings
from ruletree.model.trees.forest import Forest
from ruletree.model.trees.tree import Tree


class ForestClassifier(Classifier, ClassWeightedTrees):
    """The majority vote of unpruned trees, each grown on a bootstrap sample.

    Parameters that are not listed here are those of `TreeClassifier`.

    Args:
        n_estimators: The number of trees.
        max_features: The columns that are drawn at each node: "sqrt", "log2", a number, a share,
            or None for all. More are drawn if none of them can split.

    Attributes:
        forest_: The fitted model. Its `trees` can be printed, drawn and turned into rules.
        oob_score_: The accuracy of each row's vote among the trees that did not see it.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 22, 25, 28, 60, 65, 70, 75]}, ["no"] * 4 + ["yes"] * 4
        >>> forest = rt.ForestClassifier(5).fit(X, y)
        >>> forest.explain({"age": 72})[0].votes
        {'no': 0, 'yes': 5}

    References:
        Breiman, L. (2001). Random forests. Machine Learning, 45, 5-32.
    """

    forest_: Forest
    oob_score_: float
    _model_attribute = "forest_"
    _figures = ("oob_score_",)
    _options: ClassVar = TREE_OPTIONS | {
        "n_estimators": integer_from(1),
        "max_features": one_of("sqrt", "log2", None) | integer_from(1) | FRACTION,
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: float | str | None = "sqrt",
        criterion: str = "gini",
        categorical_splits: str = "binary",
        missing: str = "branch",
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        categorical_features: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.criterion = criterion
        self.categorical_splits = categorical_splits
        self.missing = missing
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Grow the trees. `feature_names` names the columns of an array or a sparse matrix."""
        training = with_scaled_class_weights(self._training(X, y, sample_weight, feature_names))
        growth = GrowthSettings(
            criterion=self.criterion,
            categorical_splits=self.categorical_splits,
            missing=self.missing,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self._columns_drawn(len(training.schema.columns)),
        )
        forest, accuracy = grow_forest(
            training,
            growth,
            self.n_estimators,
            self._random(),
            count_threads(self.n_jobs),
            may_sort_at_nodes=True,
        )
        self._set_learnt(forest, training)
        self.oob_score_ = accuracy
        return self

    def _first_tree(self) -> Tree:
        return self.forest_.trees[0]

    def _columns_drawn(self, n_columns: int) -> int:
        wanted = self.max_features
        if wanted is None:
            return n_columns
        if isinstance(wanted, str):
            return max(1, int(np.sqrt(n_columns) if wanted == "sqrt" else np.log2(n_columns)))
        if isinstance(wanted, Integral):
            return int(wanted)
        return max(1, int(wanted * n_columns))

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the trees' importances."""
        trees = self._predictor().trees
        totals = np.sum([importances(tree, self.criterion) for tree in trees], axis=0)
        return totals / (totals.sum() or 1)
