"""The kinds of test in scikit-learn's trees, beyond a threshold."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import BaseDecisionTree

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.importers.sklearn_inputs import Values
from ruletree.importers.split_probe import SplitProbe, quietly

_KNOWN_NODE_FIELDS = {
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
    "left_cat_bitset",
    "split_kind",
}


def categorical_features(estimator: BaseDecisionTree) -> dict[int, np.ndarray]:
    """By feature, the categories of a tree with `categorical_features` (scikit-learn 1.10)."""
    flags = getattr(estimator, "is_categorical_", None)
    if flags is None:
        return {}
    encoder = getattr(estimator, "_categorical_encoder", None)  # Nothing public has them.
    if encoder is None:
        raise RuletreeError(
            "This tree has categorical_features, but does not hold their categories, as happens "
            "inside a forest. extract_rules can imitate the whole model instead."
        )
    return dict(zip(np.flatnonzero(flags).tolist(), encoder.categories_, strict=True))


def check_nodes_are_known(estimator: BaseDecisionTree) -> None:
    """A later scikit-learn may add a kind of test, which must not be read as a threshold."""
    fields = estimator.tree_.__getstate__()["nodes"].dtype.names
    if unknown := [name for name in fields if name not in _KNOWN_NODE_FIELDS]:
        raise RuletreeError(
            f"This tree's nodes have {unknown[0]!r}, which ruletree does not know. Upgrade "
            "ruletree, or imitate the tree with extract_rules."
        )


@dataclass(frozen=True, eq=False)
class TreeProbe(SplitProbe):
    """For one tree, which may have `categorical_features`."""

    estimator: BaseDecisionTree

    def sides(self, source: int, values: Values, nodes: np.ndarray) -> np.ndarray:
        categorical = list(categorical_features(self.estimator))
        is_subset_test = np.isin(self.splits.features[nodes], categorical)
        is_left = np.empty((len(values), len(nodes)), bool)
        is_left[:, ~is_subset_test] = super().sides(source, values, nodes[~is_subset_test])
        if is_subset_test.any():
            for batch in self._batches(len(values)):
                features = self._features(source, values[batch])
                is_left[batch, is_subset_test] = self._in_subsets(features, nodes[is_subset_test])
        return is_left

    def _in_subsets(self, features: Table, nodes: np.ndarray) -> np.ndarray:
        """Each node is copied into a tree of its own, so that scikit-learn applies its test."""
        encode = self.estimator._validate_X_predict  # noqa: SLF001  Nothing public gives the codes.
        encoded = quietly(encode, features, True)
        make_tree, arguments, state = self.estimator.tree_.__reduce__()
        leaf = np.argmin(state["nodes"]["left_child"])
        is_left = []
        for node in nodes:
            records = state["nodes"][[node, leaf, leaf]]
            records["left_child"][0] = 1
            records["right_child"][0] = 2
            values = state["values"][[node, leaf, leaf]]
            stump = make_tree(*arguments)
            stump.__setstate__(state | {"node_count": 3, "nodes": records, "values": values})
            is_left.append(stump.apply(encoded) == 1)
        return np.column_stack(is_left)
