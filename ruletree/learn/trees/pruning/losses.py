"""What each node would lose as a leaf, on the training rows and on validation rows."""

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.draft import Draft, parents_of
from ruletree.learn.trees.node_sums import sums_by_node


class Losses:
    """The weight that is misclassified, or the weighted squared error."""

    def on_training(self, draft: Draft, training: LabelledRows) -> np.ndarray:
        weights = draft.nodes["weight"]
        if training.target.classes:
            return weights - draft.stats.max(axis=1)
        return weights * draft.stats[:, 1]

    def on_validation(
        self, draft: Draft, validation: LabelledRows, costs: np.ndarray
    ) -> np.ndarray:
        """`costs` has the weight of each row, which is 0 for one that is not held out."""
        nodes = np.arange(len(draft.nodes))
        # A leaf that no training row reached predicts as its parent does.
        stats = draft.stats[np.where(draft.nodes["weight"] > 0, nodes, parents_of(draft))]
        sums = sums_by_node(draft.nodes, draft.routes, validation, costs, origin=stats[0, 0])
        if validation.target.classes:
            return sums.sum(axis=1) - sums[nodes, stats.argmax(axis=1)]
        means = stats[:, 0] - stats[0, 0]
        return sums[:, 2] - 2 * means * sums[:, 1] + means**2 * sums[:, 0]
