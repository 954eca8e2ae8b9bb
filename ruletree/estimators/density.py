"""A density tree as a scikit-learn estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from ruletree._base.options import one_of
from ruletree._base.tables import Table, as_table
from ruletree.estimators.tree_base import TREE_OPTIONS, TreeEstimator
from ruletree.learn.trees.density import DensityLosses, DensityTraining
from ruletree.learn.trees.thresholds import place_thresholds


class TreeDensity(DensityMixin, TreeEstimator):
    """A density that is constant on the boxes of a tree, so that `to_rules` can list them.

    It is 0 outside a box slightly larger than the data. A category counts as a width of 1. Rows
    may not have missing values. Parameters and attributes are those of `TreeClassifier` where they
    apply. `pruning` is "cost_complexity" or None, and the error is minus the mean log density.

    Examples:
        >>> import ruletree as rt
        >>> model = rt.TreeDensity(pruning=None).fit({"age": [*range(20, 30), *range(30, 90, 10)]})
        >>> young, old = model.score_samples({"age": [25, 65]})
        >>> bool(young > old)
        True

    References:
        Ram, P. and Gray, A. G. (2011). Density estimation trees. Proceedings of KDD, 627-635. This
        tree is grown and pruned on the likelihood, where theirs uses the integrated squared error.
    """

    criterion = "density"
    _options: ClassVar = TREE_OPTIONS | {"pruning": one_of("cost_complexity", None)}

    def __init__(
        self,
        *,
        pruning: str | None = "cost_complexity",
        ccp_alpha: float | str = "cv",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 5,
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.pruning = pruning
        self.ccp_alpha = ccp_alpha
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Grow and prune the tree. `y` is ignored."""
        table = as_table(X)
        training = DensityTraining(self._training(table, np.zeros(table.shape[0]), sample_weight))
        grower = self._grower(training.as_numbers, training.extents)
        pruned = self._grow_and_prune(grower, DensityLosses(training.extents))
        place_thresholds(pruned.draft, pruned.instances, grower.cells, "central")
        self._set_fitted(training.tree(pruned.draft))
        return self._set_path(pruned)

    def score_samples(self, X: Table) -> np.ndarray:
        """The natural log of the density at each row."""
        return self._predictor().log_densities(self._rows(X))

    def score(self, X: Table, y: None = None) -> float:
        """The log-likelihood of all the rows."""
        return float(self.score_samples(X).sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = False
        return tags
