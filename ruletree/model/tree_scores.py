"""Why a tree has the splits that it has, and how much each column contributes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import entr

from ruletree.model.errors import RuletreeError
from ruletree.model.routing import NONE
from ruletree.model.wording import one_line

if TYPE_CHECKING:
    from ruletree.model.tree import Tree


def split_table(tree: "Tree", node: int) -> pd.DataFrame:
    if not 0 <= node < tree.n_nodes:
        raise RuletreeError(
            f"There is no node {node}: the tree has {tree.n_nodes}, counted from 0."
        )
    box = next(visit.box for visit in tree._walk(tree._depths[node]) if visit.node == node)
    lines = []
    for rank, split in enumerate(split for split in tree._splits[node] if split["column"] != NONE):
        column = tree.schema.columns[split["column"]]
        if column.categories is not None and split["route_start"] == NONE:
            test = f"a branch for each value of {one_line(column.name)}"
        else:
            if rank:  # No row ever meets a runner-up's cut, so it was not rounded.
                split = split.copy()
                split["threshold"] = float(f"{split['threshold']:.15g}")
            test = " | ".join(map(str, tree._conditions(split, box)))
        impurity, gain, score = split.item()[-3:]
        lines.append((column.name, rank == 0, impurity, impurity - gain, gain, score, test))
    return pd.DataFrame(
        lines,
        columns=["column", "chosen", "impurity_before", "impurity_after", "gain", "score", "split"],
    )


def importances(tree: "Tree", criterion: str) -> np.ndarray:
    """Each column's share of the weighted fall in impurity over the tree's splits."""
    if criterion == "density":
        impurities = -tree._stats[:, 0]
    elif criterion == "squared_error":
        impurities = tree._stats[:, 1]
    elif criterion == "gini":
        impurities = 1 - np.sum(tree._node_outputs**2, axis=1)
    elif criterion == "error":
        impurities = 1 - tree._node_outputs.max(axis=1)
    else:
        impurities = entr(tree._node_outputs).sum(axis=1)
    losses, columns = tree._nodes["weight"] * impurities, tree._nodes["column"]
    falls = np.maximum(losses - np.bincount(tree._parents[1:], losses[1:], tree.n_nodes), 0)
    totals = np.bincount(columns[columns != NONE], falls[columns != NONE], len(tree.schema.columns))
    return totals / (totals.sum() or 1)
