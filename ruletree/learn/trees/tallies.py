"""Tallies: the sums over a group of rows that the split search works with.

A tally has one slot for each class, with that class's weight, and then the total weight. Three rows
of the first class and one of the second give [3, 1, 4]. For a numeric target it has two slots: the
weighted sum of the standardised target, and the total weight. Under class weights these are costs:
see class_weights.py.
"""

import numpy as np

from ruletree._base.compiled import inlined

WEIGHT_TOLERANCE = 1e-6
"""Weights that are closer than this are equal."""

# A thread works in an array of five tallies. A sorted column lists neither missing values nor the
# zeros of a sparse matrix.
TOTAL = 0  # All the rows at the node.
LISTED = 1  # Those that the column at hand lists.
UNLISTED = 2  # The others.
LEFT = 3  # The two sides of the split that is being scored.
RIGHT = 4
N_TALLIES = 5


@inlined
def clear(tally: np.ndarray) -> None:
    for slot in range(len(tally)):
        tally[slot] = 0.0


@inlined
def add_tally(result: np.ndarray, part: np.ndarray, factor: float) -> None:
    for slot in range(len(result)):
        result[slot] += factor * part[slot]


@inlined
def set_difference(result: np.ndarray, whole: np.ndarray, part: np.ndarray) -> None:
    for slot in range(len(result)):
        result[slot] = whole[slot] - part[slot]
