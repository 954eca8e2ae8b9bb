"""Decision trees, density trees and random forests as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin, clone
from sklearn.utils import Bunch, Tags

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import (
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    PROPER_FRACTION,
    UNSET,
    integer_from,
    number_where,
    one_of,
)
from ruletree._base.tables import Table, as_table
from ruletree._base.threads import count_threads
from ruletree.data.training import LabelledRows, match_training
from ruletree.estimators.base import Classifier, Estimator, Regressor, Survival
from ruletree.learn.scorecards.survival import smoothed_log_hazards
from ruletree.learn.trees.bagging import grow_forest
from ruletree.learn.trees.class_weights import with_scaled_class_weights
from ruletree.learn.trees.density import DensityLosses, DensityTraining
from ruletree.learn.trees.draft import draft_to_tree, with_shrunk_outputs
from ruletree.learn.trees.grower import Grower, GrowthSettings
from ruletree.learn.trees.importances import importances
from ruletree.learn.trees.pruning import (
    PRUNING_METHODS,
    Losses,
    PrunedTree,
    PruningSettings,
    PruningTask,
    grow_and_prune,
)
from ruletree.learn.trees.survival import as_numbers, survival_tree
from ruletree.learn.trees.tallies import CLASS_CRITERIA
from ruletree.learn.trees.thresholds import place_thresholds
from ruletree.model.trees.forest import Forest
from ruletree.model.trees.tree import Tree

_TREE_OPTIONS = {
    "criterion": one_of(*CLASS_CRITERIA),
    "pruning": one_of(*PRUNING_METHODS, None),
    "threshold": one_of("round", "midpoint"),
    "categorical_splits": one_of("multiway", "binary"),
    "missing": one_of("fractional", "branch"),
    "confidence": number_where("a number above 0 and at most 0.5", lambda value: 0 < value <= 0.5),
    "alpha": FRACTION,
    "ccp_alpha": one_of("cv") | NOT_NEGATIVE,
    "validation_fraction": PROPER_FRACTION,
    "max_depth": UNSET | integer_from(0),
    "max_leaf_nodes": UNSET | integer_from(1),
    "min_samples_leaf": POSITIVE,
    "min_impurity_decrease": NOT_NEGATIVE,
}
_VALIDATED_PRUNING = [name for name, method in PRUNING_METHODS.items() if method.uses_validation]
_METHOD_OF_PARAMETER = {
    method.parameter: name for name, method in PRUNING_METHODS.items() if method.parameter
}
_KEPT_SPLITS = 5


class TreeEstimator(Estimator):
    """An estimator that grows one tree and prunes it."""

    tree_: Tree
    pruning_path_: pd.DataFrame
    ccp_alpha_: float
    _model_attribute = "tree_"
    _figures = ("pruning_path_", "ccp_alpha_")
    _options: ClassVar = _TREE_OPTIONS

    def _grower(self, training: LabelledRows, extents: np.ndarray | None = None) -> Grower:
        least = self.min_samples_leaf
        if least == "auto":
            most = 30 if self._is_validated else 2
            least = np.clip(round(training.weights.sum() ** 0.5 / 2.5), 2, most)
        growth = self._settings(GrowthSettings, n_kept_splits=_KEPT_SPLITS, min_samples_leaf=least)
        return Grower(training, growth, extents)

    @property
    def _is_validated(self) -> bool:
        """Whether held-out rows choose the tree's size, and not the user."""
        is_given = self.pruning == "cost_complexity" and self.ccp_alpha != "cv"
        return self.pruning is not None and not is_given

    def _grow_and_prune(
        self, grower: Grower, losses: Losses, validation: LabelledRows | None = None, **others: Any
    ) -> PrunedTree:
        for name, method in _METHOD_OF_PARAMETER.items():
            if hasattr(self, name):
                self._warn_if_ignored(self.pruning == method, name, f'with pruning="{method}"')
        settings = self._settings(PruningSettings, **others)
        n_threads = count_threads(self.n_jobs)
        task = PruningTask(grower, settings, losses, validation, self._random(), n_threads)
        return grow_and_prune(task)

    def _set_path(self, pruned: PrunedTree) -> Self:
        if pruned.path is not None:
            self.pruning_path_ = pruned.path
        if pruned.ccp_alpha is not None:
            self.ccp_alpha_ = pruned.ccp_alpha
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the total decrease in impurity over the tree's splits."""
        return importances(self._predictor(), self.criterion)


class SupervisedTree(TreeEstimator):
    """A tree that predicts a target."""

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Table = None,
        y_val: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Grow and prune the tree.

        Args:
            X: A pandas, polars or Arrow table, an array, or a sparse matrix.
            y: The target.
            sample_weight: Integers count as that many rows. Others are sampling weights, of any
                scale, and count as their effective number of rows.
            X_val: Validation rows, for reduced-error or cost-complexity pruning. Without them, the
                first sets rows aside and the second cross-validates.
            y_val: Their target.
            feature_names: Names for the columns of an array or a sparse matrix.
        """
        training = with_scaled_class_weights(self._training(X, y, sample_weight, feature_names))
        validation = self._validation(X_val, y_val, training)
        grower = self._grower(training)
        pruned = self._grow_and_prune(grower, Losses(), validation)
        if grower.root_was_too_wide:  # The tree would be one leaf.
            grower = Grower(training, replace(grower.growth, categorical_splits="binary"))
            pruned = self._grow_and_prune(grower, Losses(), validation)
        place_thresholds(pruned.draft, pruned.instances, grower.cells, self.threshold)
        tree = draft_to_tree(pruned.draft, training)
        is_shrunk = training.target.has_probabilities or self._is_validated
        self._set_learnt(with_shrunk_outputs(tree) if is_shrunk else tree, training)
        return self._set_path(pruned)

    def _validation(
        self, X_val: Table, y_val: ArrayLike | None, training: LabelledRows
    ) -> LabelledRows | None:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise RuletreeError("X_val and y_val must be given together.")
        if self.pruning not in _VALIDATED_PRUNING:
            methods = " or ".join(f'"{name}"' for name in _VALIDATED_PRUNING)
            warn(f"X_val and y_val apply only with pruning={methods}, so they are ignored.")
            return None
        if self.pruning == "reduced_error":
            self._warn_if_ignored(False, "validation_fraction", "without X_val")
        validation = match_training(X_val, y_val, None, training.schema, training.target)
        return replace(validation, class_weights=training.class_weights)

    def cost_complexity_pruning_path(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Return scikit-learn's `ccp_alphas`, and as `impurities` each subtree's training error."""
        defaults = type(self)().get_params()
        pruning_defaults = {name: defaults[name] for name in defaults.keys() & _METHOD_OF_PARAMETER}
        estimator = clone(self).set_params(**pruning_defaults)
        estimator.set_params(pruning="cost_complexity", ccp_alpha=0.0)
        path = estimator.fit(X, y, sample_weight).pruning_path_
        return Bunch(
            ccp_alphas=path["ccp_alpha"].to_numpy(), impurities=path["training_error"].to_numpy()
        )


class TreeClassifier(SupervisedTree, Classifier):
    """A decision tree on numbers, categories and missing values.

    With `missing="fractional"` it is C4.5. The defaults differ from C4.5 only in that option.
    A leaf's probabilities are its rows' shares, shrunk towards those of the nodes above it.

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
        min_samples_leaf: A split needs at least two branches with this many rows.
        min_impurity_decrease: The least gain of a split, times its node's share of the rows.
        categorical_features: Columns of numbers that are really categories: names, positions or
            flags. Text, booleans and pandas categoricals always are.
        class_weight: What an error on a row of each class costs, or "balanced". It changes the
            splits and the predictions. Probabilities, counts and minimum sizes stay in real rows.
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
        self._keep_parameters(locals())


class TreeRegressor(SupervisedTree, Regressor):
    """A tree whose leaves predict a mean, grown and pruned on squared error.

    Parameters and attributes are those of `TreeClassifier` where they apply. `pruning` is
    "cost_complexity", "reduced_error" or None, and `ccp_alpha` is in mean squared error.

    A leaf's mean is shrunk towards those above it, and `min_samples_leaf="auto"` is 0.4 times the
    root of the number of rows, from 2 to 30. With `pruning=None` or a number for `ccp_alpha` it is
    CART's own tree instead, with plain means and leaves of 2 rows or more.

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

    _options: ClassVar = _TREE_OPTIONS | {
        "criterion": one_of("squared_error"),
        "pruning": one_of(*_VALIDATED_PRUNING, None),
        "min_samples_leaf": one_of("auto") | POSITIVE,
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        pruning: str | None = "cost_complexity",
        threshold: str = "round",
        categorical_splits: str = "binary",
        missing: str = "branch",
        ccp_alpha: float | str = "cv",
        validation_fraction: float = 0.25,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float | str = "auto",
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class TreeSurvival(TreeEstimator, Survival):
    """A tree whose leaves give the risk of an event by a horizon, beside their own survival curves.

    `y` and `horizon` are as for `ScorecardSurvival`, and other parameters as for `TreeRegressor`.
    A leaf's risk assumes proportional hazards, and is shrunk towards those above it.

    Args:
        ccp_alpha: The price of a leaf, in mean squared log hazard. "auto" is one over the number of
            events, which asks of a split a chi-square of 1 beyond what chance gives. A table that
            could be noise gets no split.

    Attributes:
        tree_: The fitted `Tree`.
        horizon_: The horizon.

    Examples:
        >>> import ruletree as rt
        >>> X = {"stage": [1, 2] * 30}
        >>> y = {"event": [False, True] * 30, "time": [9, 1, 8, 2, 7, 3] * 10}
        >>> tree = rt.TreeSurvival(horizon=5).fit(X, y)
        >>> rt.to_frame(tree)[["conditions", "training_events", "kaplan_meier"]].head(2)
                     conditions  training_events  kaplan_meier
        0  stage ≤ 1 or missing              0.0           0.0
        1             stage > 1             30.0           1.0

    References:
        Therneau, T. M., Grambsch, P. M. and Fleming, T. R. (1990). Martingale-based residuals for
        survival models. Biometrika, 77, 147-160.
    """

    criterion, random_state, n_jobs = "squared_error", 0, None
    _options: ClassVar = _TREE_OPTIONS | {
        "pruning": one_of("cost_complexity", None),
        "ccp_alpha": one_of("auto") | NOT_NEGATIVE,
    }

    def __init__(
        self,
        *,
        horizon: float | None = None,
        pruning: str | None = "cost_complexity",
        threshold: str = "round",
        categorical_splits: str = "binary",
        ccp_alpha: float | str = "auto",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = 8,
        min_samples_leaf: float = 12,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, training: LabelledRows) -> Self:
        numbers = as_numbers(training, smoothed_log_hazards(training))
        grower, alpha = self._grower(numbers), self.ccp_alpha
        if alpha == "auto":
            alpha = 1 / training.weights[training.y >= 0].sum()
        pruned = self._grow_and_prune(grower, Losses(), ccp_alpha=alpha)
        place_thresholds(pruned.draft, pruned.instances, grower.cells, self.threshold)
        self._set_learnt(survival_tree(pruned.draft, numbers, training), training)
        return self._set_path(pruned)


class TreeDensity(DensityMixin, TreeEstimator):
    """A density estimate that is constant within each leaf of a tree. `to_rules` lists the leaves.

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
    _options: ClassVar = _TREE_OPTIONS | {"pruning": one_of("cost_complexity", None)}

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
        self._keep_parameters(locals())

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
        """Return the natural log of the density at each row."""
        return self._predictor().log_densities(self._rows(X))

    def score(self, X: Table, y: None = None) -> float:
        """Return the log-likelihood of all the rows."""
        return float(self.score_samples(X).sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = False
        return tags


class ForestClassifier(Classifier):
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
    _options: ClassVar = _TREE_OPTIONS | {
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
        self._keep_parameters(locals())

    def _fit(self, training: LabelledRows) -> Self:
        training = with_scaled_class_weights(training)
        n_drawn = self._columns_drawn(len(training.schema.columns))
        growth = self._settings(GrowthSettings, max_features=n_drawn)
        n_threads = count_threads(self.n_jobs)
        forest, accuracy = grow_forest(
            training, growth, self.n_estimators, self._random(), n_threads, may_sort_at_nodes=True
        )
        self._set_learnt(forest, training)
        self.oob_score_ = accuracy
        return self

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
        """Each column's share of the decrease in impurity, averaged over the trees."""
        trees = self._predictor().trees
        totals = np.sum([importances(tree, self.criterion) for tree in trees], axis=0)
        return totals / (totals.sum() or 1)
