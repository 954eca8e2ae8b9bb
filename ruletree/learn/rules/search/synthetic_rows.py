"""Synthetic rows near the training rows, labelled by a forest, which steady the choice of rules.

Many lists make the same training errors. The one that also agrees with a forest between the rows
tends to generalise best. These rows only guide the search: no count or test includes them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ruletree.columns.rows import Rows
from ruletree.data.sampling import nearby_rows
from ruletree.data.training import LabelledRows
from ruletree.learn.trees.bagging import grow_forest
from ruletree.learn.trees.grower import GrowthSettings

_N_TREES = 50
_N_ROWS = 4000
_EXTRA_WEIGHT = 400  # Unanimous votes together weigh as much as the real rows, and this much more.
_MAX_REAL_ROWS = 10_000  # Beyond this the real rows need no help.
_MAX_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class SyntheticRows:
    rows: Rows
    votes: np.ndarray
    """For each row, each class's share of the trees."""

    def added_to(self, training: LabelledRows) -> LabelledRows:
        """The real rows and these, with their costs as weights. A clearer vote weighs more."""
        weighted_votes = self.votes * training.class_weights
        ranked = np.sort(weighted_votes)
        margins = ranked[:, -1] - ranked[:, -2]
        has_winner = margins > 0
        total = training.weights.sum() + _EXTRA_WEIGHT
        parts = [training.rows.values, self.rows.values[has_winner]]
        return replace(
            training,
            rows=Rows(sparse.vstack(parts) if training.rows.is_sparse else np.vstack(parts)),
            y=np.append(training.y, weighted_votes.argmax(axis=1)[has_winner]),
            weights=np.append(training.costs, margins[has_winner] * total / _N_ROWS),
            class_weights=np.ones(len(training.class_weights)),
        )


def make_synthetic_rows(
    training: LabelledRows, random: np.random.Generator, n_threads: int
) -> SyntheticRows | None:
    """None for a table where they would not help, or would take too long."""
    if (
        len(training.target.classes) < 2
        or len(training.schema.columns) > _MAX_COLUMNS
        or training.weights.sum() > _MAX_REAL_ROWS
    ):
        return None
    growth = GrowthSettings(
        criterion="gini",
        categorical_splits="binary",
        min_samples_leaf=1,
        max_features=max(1, int(np.sqrt(len(training.schema.columns)))),
    )
    unweighted = replace(training, class_weights=np.ones(len(training.class_weights)))
    forest, _ = grow_forest(unweighted, growth, _N_TREES, random, n_threads)
    real = training.take(training.order)
    rows = Rows(
        nearby_rows(real.rows.values, real.weights, real.y, _N_ROWS, random, real.column_ranks)
    )
    return SyntheticRows(rows, forest.outputs(rows))
