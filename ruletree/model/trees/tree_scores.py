"""Why a tree has the splits that it has."""

from typing import TYPE_CHECKING

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import one_line
from ruletree.model.trees.routing import NONE

if TYPE_CHECKING:
    from ruletree.model.trees.tree import Tree

_COLUMNS = ["column", "chosen", "impurity_before", "impurity_after", "gain", "score", "split"]


def split_table(tree: "Tree", node: int) -> pd.DataFrame:
    """See `Tree.candidate_splits`."""
    if tree.is_edited:
        raise RuletreeError("This tree's file was edited, so its scores no longer hold.")
    if not 0 <= node < tree.n_nodes:
        raise RuletreeError(
            f"There is no node {node}: the tree has {tree.n_nodes}, counted from 0."
        )
    box = next(visit.box for visit in tree.walk(tree.depths[node]) if visit.node == node)
    lines = []
    splits = tree.splits[node]
    for rank, split in enumerate(splits[splits["column"] != NONE]):
        column = tree.schema.columns[split["column"]]
        if column.is_categorical and split["route_start"] == NONE:
            test = f"a branch for each value of {one_line(column.name)}"
        else:
            if rank > 0:  # No row ever meets a runner-up's cut, so it was not rounded.
                split = split.copy()
                split["threshold"] = float(f"{split['threshold']:.15g}")
            test = " | ".join(map(str, tree.branch_conditions(split, box)))
        impurity, gain, score = split[["impurity", "gain", "score"]].item()
        lines.append((column.name, rank == 0, impurity, impurity - gain, gain, score, test))
    return pd.DataFrame(lines, columns=_COLUMNS)
