"""What a pruning method is given, and what it returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.class_weights import class_counts
from ruletree.learn.trees.draft import Draft
from ruletree.learn.trees.grower import Grower
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.pruning.losses import Losses
from ruletree.learn.trees.settings import PruningSettings


@dataclass(frozen=True, eq=False)
class PruningTask:
    """A method grows the tree itself, since it may set rows aside or grow several trees."""

    grower: Grower
    settings: PruningSettings
    losses: Losses
    validation: LabelledRows | None
    """The user's own validation rows, if any."""
    random: np.random.Generator
    n_threads: int

    @property
    def training(self) -> LabelledRows:
        return self.grower.training

    def grow(self, rows: SortedRows) -> Draft:
        """The unpruned tree. The entries of `rows` are used up."""
        return self.grower.grow(rows, n_threads=self.n_threads)

    def in_rows(self, draft: Draft) -> Draft:
        """With rows in place of costs, for a method that weighs evidence."""
        if not len(self.grower.rows_per_cost):
            return draft
        counts = class_counts(draft.stats, self.training)
        nodes = draft.nodes.copy()
        nodes["weight"] = counts.sum(axis=1)
        return draft._replace(nodes=nodes, stats=counts)


@dataclass(frozen=True, eq=False)
class PrunedTree:
    draft: Draft
    instances: np.ndarray
    """The rows that it grew on."""
    path: pd.DataFrame | None = None
    """The estimator's `pruning_path_`, if the method has one."""
    ccp_alpha: float | None = None
