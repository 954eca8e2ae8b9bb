"""How a tree is grown and pruned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, kw_only=True)
class GrowthSettings:
    """The fields that `TreeClassifier` or `ForestClassifier` also has mean the same there."""

    criterion: str = "gain_ratio"
    categorical_splits: str = "multiway"
    missing: str = "branch"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: float = 2
    min_impurity_decrease: float = 0.0
    max_features: int | None = None
    n_kept_splits: int = 0
    """How many of its best splits each node records, the chosen one included."""


@dataclass(frozen=True, kw_only=True)
class PruningSettings:
    """The fields mean what they do in `TreeClassifier`."""

    pruning: str | None = "pessimistic"
    confidence: float = 0.25
    alpha: float = 0.05
    ccp_alpha: float | str = "cv"
    validation_fraction: float = 0.25


class SplitSettings(NamedTuple):
    """`GrowthSettings` for one set of rows, in the form that compiled code reads."""

    criterion: int  # A position in CRITERIA.
    tolerance: float  # Gains closer than this are equal.
    n_labels: int  # The classes, or 1 for a numeric target.
    total_weight: float
    rows_per_cost: np.ndarray  # See class_weights.py.
    min_leaf: float  # In rows.
    min_decrease: float
    max_depth: int
    max_features: int
    binary_categories: bool
    missing_takes_a_branch: bool
    sparse: bool
    many_categories: float  # A column with this many stays out of C4.5's average gain.
    n_kept_splits: int
