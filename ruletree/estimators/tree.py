"""Classification and regression trees as scikit-learn estimators."""

from typing import Any, ClassVar

from ruletree._base.options import one_of
from ruletree.estimators.base import Classifier, Regressor
from ruletree.estimators.tree_base import (
    TREE_OPTIONS,
    VALIDATED_PRUNING,
    ClassWeightedTrees,
    SupervisedTree,
)
from ruletree.model.trees.tree import Tree


class TreeClassifier(Classifier, ClassWeightedTrees, SupervisedTree):
    """A decision tree on numbers, categories and missing values.

    It is C4.5 with `missing="fractional"`, and by default differs only in that.

    Args:
        criterion: "gain_ratio", "gain" (ID3's), "gini" or "error".
        pruning: "pessimistic" (C4.5's), "chi_square", "reduced_error", "cost_complexity", "mdl"
            or None.
        threshold: "round" takes the shortest number between two training values, and "midpoint"
            the middle. Both divide the training rows alike.
        categorical_splits: "multiway" gives each category a branch, and "binary" finds two subsets.
        missing: "branch" learns one way for rows with a missing value, and can split on "is
            missing", so that the tree's rules equal it everywhere. "fractional" shares such a row
            among the branches, as C4.5 does, which rules and exports cannot.
        confidence: For pessimistic pruning. Lower prunes more.
        alpha: The significance level of chi-square pruning.
        ccp_alpha: The price of a leaf in cost-complexity pruning, as a share of the rows
            misclassified, or "cv" for the one with the least five-fold error.
        validation_fraction: The share of rows that reduced-error pruning sets aside.
        max_depth: The most tests on a path.
        max_leaf_nodes: The most leaves. Splits are made in order of their total gain. If the first
            has too many branches, categories are split in two.
        min_samples_leaf: The rows that at least two branches of a split must have.
        min_impurity_decrease: The least gain of a split, times its node's share of the rows.
        categorical_features: Columns of numbers that are really categories: names, positions or
            flags. Text, booleans and pandas categoricals always are.
        class_weight: What an error on a row of each class costs, or "balanced". It changes the
            splits, the predictions and `predict_proba`. Counts and minimum sizes stay in rows.
        random_state: Seeds the folds and the rows that are set aside.
        n_jobs: The number of threads. By default, one for each core. The tree is the same for any.

    Attributes:
        tree_: The fitted `Tree`.
        pruning_path_: After cost-complexity or reduced-error pruning, the size and the errors of
            the best subtree at each `ccp_alpha`.
        ccp_alpha_: The value that cost-complexity pruning used.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> model = rt.TreeClassifier().fit(X, y)
        >>> model.predict({"age": [30, 65]}).tolist()
        ['no', 'yes']

    References:
        Quinlan, J. R. (1993). C4.5: Programs for Machine Learning. Morgan Kaufmann.

        Quinlan, J. R. (1996). Improved use of continuous attributes in C4.5. Journal of Artificial
        Intelligence Research, 4, 77-90.
    """

    def __init__(
        self,
        *,
        criterion: str = "gain_ratio",
        pruning: str | None = "pessimistic",
        threshold: str = "round",
        categorical_splits: str = "multiway",
        missing: str = "branch",
        confidence: float = 0.25,
        alpha: float = 0.05,
        ccp_alpha: float | str = "cv",
        validation_fraction: float = 0.25,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 2,
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.pruning = pruning
        self.threshold = threshold
        self.categorical_splits = categorical_splits
        self.missing = missing
        self.confidence = confidence
        self.alpha = alpha
        self.ccp_alpha = ccp_alpha
        self.validation_fraction = validation_fraction
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _first_tree(self) -> Tree:
        return self.tree_


class TreeRegressor(Regressor, SupervisedTree):
    """A tree whose leaves predict their rows' mean, grown and pruned on squared error.

    Parameters and attributes are those of `TreeClassifier` where they apply. `pruning` is
    "cost_complexity", "reduced_error" or None, and `ccp_alpha` is in mean squared error.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"rooms": [1, 2, 5, 6]}, [100, 120, 300, 320]
        >>> model = rt.TreeRegressor(pruning=None).fit(X, y)
        >>> model.predict({"rooms": [2, 5]}).tolist()
        [110.0, 310.0]

    References:
        Breiman, L., Friedman, J., Olshen, R. and Stone, C. (1984). Classification and Regression
        Trees. Wadsworth.
    """

    _options: ClassVar = TREE_OPTIONS | {
        "criterion": one_of("squared_error"),
        "pruning": one_of(*VALIDATED_PRUNING, None),
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        pruning: str | None = "cost_complexity",
        threshold: str = "round",
        categorical_splits: str = "multiway",
        missing: str = "branch",
        ccp_alpha: float | str = "cv",
        validation_fraction: float = 0.25,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 2,
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.pruning = pruning
        self.threshold = threshold
        self.categorical_splits = categorical_splits
        self.missing = missing
        self.ccp_alpha = ccp_alpha
        self.validation_fraction = validation_fraction
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.n_jobs = n_jobs
