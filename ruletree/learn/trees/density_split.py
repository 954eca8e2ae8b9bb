"""The cut of one column that makes a node's rows likeliest under a piecewise-constant density."""

import numpy as np

from ruletree._base.compiled import inner
from ruletree.columns.rows import Cells, cell
from ruletree.learn.trees.numeric_split import midpoint
from ruletree.learn.trees.settings import SplitSettings
from ruletree.learn.trees.tallies import WEIGHT_TOLERANCE


@inner
def find_density_split(
    split: np.void,
    entries: np.ndarray,
    instances: np.ndarray,
    total: float,
    extent: np.ndarray,
    cells: Cells,
    settings: SplitSettings,
) -> None:
    """`extent` holds the node's bounds in the column. The gain is in nats for each row."""
    best = settings.tolerance
    least = settings.min_leaf - WEIGHT_TOLERANCE
    left_weight = previous = 0.0
    for position in range(len(entries)):
        instance = instances[entries[position]["instance"]]
        value = cell(cells, instance["row"], split["column"])
        if value != previous and min(left_weight, total - left_weight) >= least:
            cut = midpoint(previous, value)
            mass = left_weight / total
            width = (cut - extent[0]) / (extent[1] - extent[0])
            gain = mass * np.log(mass / width) + (1 - mass) * np.log((1 - mass) / (1 - width))
            if best + settings.tolerance < gain < np.inf:
                best = split["gain"] = split["score"] = gain
                split["n_children"] = 2
                split["threshold"] = cut
        left_weight += instance["weight"]
        previous = value
