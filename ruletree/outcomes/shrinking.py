"""Hierarchical shrinkage: pulling each node's outputs towards those of the node above it.

A search picks the splits that look best, so a leaf's own rows overstate how it differs from its
parent. A node keeps a share of its own outputs, which grows with the likelihood-ratio statistic
G² of its rows against the parent's others. With half of it kept at G² = 20:

    node                   own risk     G²    share    shrunk risk
    root                        30%                            30%
    300 of its rows             55%    125     0.91            53%
    3 of those 300               0%      5     0.15            45%

A rule list is a tree too: each rule parts its own rows from those of all the rules below it. The
idea is that of Agarwal and others, "Hierarchical shrinkage", ICML, 2022.
"""

import numpy as np

# The statistic at which a node keeps half of its own outputs, in a table that is mostly noise.
OF_A_TREE = 16.5
OF_A_LIST = 26.0  # Its search tries far more for each rule.
OF_A_GUIDED_TREE = 6.0  # A smooth model chose its splits, and so luck had less of a say.
OF_NO_SEARCH = 2.0

_STEEPNESS = 1.25
_DEVIANCE_PER_LEAF = 20.0  # What a leaf may have explained by luck.
_DEPTH_POWER = 0.07  # A tree has more small nodes than large ones, and so more luck among them.


def shrunk_down(
    parents: np.ndarray,
    sizes: np.ndarray,
    outputs: np.ndarray,
    statistics: np.ndarray,
    deviances: np.ndarray,
    halfway: float,
) -> np.ndarray:
    """Return each node's outputs, shrunk towards its parent's shrunk outputs.

    Args:
        parents: Each node's parent. Nodes are in level order, and the root is its own parent.
        sizes: Each node's number of rows.
        outputs: What each node's own rows would predict.
        statistics: For each node, G² against the rest of its parent's rows.
        deviances: Each node's deviance. Where the leaves have little of it left, the table has
            little noise, and less is shrunk.
        halfway: One of this module's constants.
    """
    is_leaf = np.bincount(parents[1:], minlength=len(parents)) == 0
    left = deviances[is_leaf].sum() + _DEVIANCE_PER_LEAF * is_leaf.sum()
    noise = min(1.0, left / max(deviances[0], 1e-9))
    luck = halfway * np.sqrt(noise) * (sizes[0] / np.maximum(sizes[parents], 1e-9)) ** _DEPTH_POWER
    strengths = (np.maximum(statistics, 0) / luck) ** _STEEPNESS
    shares = (strengths / (1 + strengths))[:, None]
    shrunk, start = outputs.copy(), 1
    while start < len(parents):
        level = slice(start, int(np.searchsorted(parents, start)))
        above = shrunk[parents[level]]
        shrunk[level] = above + shares[level] * (outputs[level] - above)
        start = level.stop
    return shrunk


def list_as_tree(n_rules: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `parents` of a list's tree, and the node of each rule and then of the default.

    The root has all rows. Node 2i + 1 has those of rule i, and node 2i + 2 those that it leaves.
    """
    parents = np.append(0, 2 * np.repeat(np.arange(n_rules), 2))
    return parents, np.append(2 * np.arange(n_rules) + 1, 2 * n_rules)
