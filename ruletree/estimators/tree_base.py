"""What the estimators of one tree have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Bunch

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
from ruletree._base.tables import Table
from ruletree._base.threads import count_threads
from ruletree.columns.faults import KnownFault
from ruletree.data.training import LabelledRows, match_training
from ruletree.estimators.base import Estimator
from ruletree.learn.trees.class_weights import with_scaled_class_weights
from ruletree.learn.trees.criteria import CLASS_CRITERIA
from ruletree.learn.trees.draft import draft_to_tree
from ruletree.learn.trees.grower import Grower
from ruletree.learn.trees.importances import importances
from ruletree.learn.trees.pruning.losses import Losses
from ruletree.learn.trees.pruning.methods import PRUNING_METHODS, grow_and_prune
from ruletree.learn.trees.pruning.task import PrunedTree, PruningTask
from ruletree.learn.trees.settings import GrowthSettings, PruningSettings
from ruletree.learn.trees.thresholds import place_thresholds
from ruletree.model.trees.tree import Tree

TREE_OPTIONS = {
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
VALIDATED_PRUNING = [name for name, method in PRUNING_METHODS.items() if method.uses_validation]
_METHOD_OF_PARAMETER = {
    method.parameter: name for name, method in PRUNING_METHODS.items() if method.parameter
}
_KEPT_SPLITS = 5
_CLASS_WEIGHTS_AS_ROWS = KnownFault(
    "class weights counted as rows",
    "This model was fitted with class_weight by a release that counted those weights as rows. It "
    "predicts as it did, but its counts are not numbers of rows, and a leaf may have fewer rows "
    "than min_samples_leaf. Refit it.",
    changes_predictions=False,
)

Settings = TypeVar("Settings", GrowthSettings, PruningSettings)


class ClassWeightedTrees(Estimator):
    """An estimator of trees that takes `class_weight`, which the first release counted as rows."""

    @abstractmethod
    def _first_tree(self) -> Tree: ...

    def _first_release_faults(self) -> list[KnownFault]:
        tree = self._first_tree()
        # Since then, every weighted tree has counts.
        if self.class_weight is not None and tree.target.weighted and tree.counts is None:
            return [_CLASS_WEIGHTS_AS_ROWS]
        return []

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if self._model_attribute not in state:
            return
        model = self._predictor()
        for fault in self._first_release_faults():
            if fault not in model.lasting_faults:
                model.keep_lasting_faults([*model.lasting_faults, fault])
                warn(fault.warning)


class TreeEstimator(Estimator):
    """Grows one tree and prunes it."""

    tree_: Tree
    pruning_path_: pd.DataFrame
    ccp_alpha_: float
    _model_attribute = "tree_"
    _figures = ("pruning_path_", "ccp_alpha_")
    _options: ClassVar = TREE_OPTIONS

    def _settings(self, kind: type[Settings]) -> Settings:
        """Filled in from the parameters of the same names."""
        names = [field.name for field in fields(kind) if hasattr(self, field.name)]
        return kind(**{name: getattr(self, name) for name in names})

    def _grower(self, training: LabelledRows, extents: np.ndarray | None = None) -> Grower:
        growth = replace(self._settings(GrowthSettings), n_kept_splits=_KEPT_SPLITS)
        return Grower(training, growth, extents)

    def _grow_and_prune(
        self, grower: Grower, losses: Losses, validation: LabelledRows | None = None
    ) -> PrunedTree:
        for name, method in _METHOD_OF_PARAMETER.items():
            if hasattr(self, name):
                self._warn_if_ignored(self.pruning == method, name, f'with pruning="{method}"')
        settings = self._settings(PruningSettings)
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
        """Each column's share of the fall in impurity over the tree's splits."""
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
            sample_weight: Whole ones count as that many rows. Others are sampling weights, of any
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
        self._set_learnt(draft_to_tree(pruned.draft, training), training)
        return self._set_path(pruned)

    def _validation(
        self, X_val: Table, y_val: ArrayLike | None, training: LabelledRows
    ) -> LabelledRows | None:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise RuletreeError("X_val and y_val must be given together.")
        if self.pruning not in VALIDATED_PRUNING:
            methods = " or ".join(f'"{name}"' for name in VALIDATED_PRUNING)
            warn(f"X_val and y_val apply only with pruning={methods}, so they are ignored.")
            return None
        if self.pruning == "reduced_error":
            self._warn_if_ignored(False, "validation_fraction", "without X_val")
        validation = match_training(X_val, y_val, None, training.schema, training.target)
        return replace(validation, class_weights=training.class_weights)

    def cost_complexity_pruning_path(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """As in scikit-learn: `ccp_alphas`, and as `impurities` each subtree's training error."""
        defaults = type(self)().get_params()
        pruning_defaults = {name: defaults[name] for name in defaults.keys() & _METHOD_OF_PARAMETER}
        estimator = clone(self).set_params(**pruning_defaults)
        estimator.set_params(pruning="cost_complexity", ccp_alpha=0.0)
        path = estimator.fit(X, y, sample_weight).pruning_path_
        return Bunch(
            ccp_alphas=path["ccp_alpha"].to_numpy(), impurities=path["training_error"].to_numpy()
        )
