"""Scoring a split, in the ways that numeric and categorical columns share."""

import numpy as np

from ruletree._base.compiled import inlined, inner
from ruletree.learn.trees.class_weights import count_rows
from ruletree.learn.trees.criteria import GAIN_RATIO, purity, xlogx
from ruletree.learn.trees.settings import SplitSettings
from ruletree.learn.trees.tallies import LISTED, TOTAL, UNLISTED, WEIGHT_TOLERANCE


@inlined
def rows_in(tally: np.ndarray, settings: SplitSettings) -> float:
    return count_rows(tally, tally[len(tally) - 1], settings.rows_per_cost)


@inlined
def cost_per_row(tally: np.ndarray, settings: SplitSettings) -> float:
    """What turns a penalty in bits into the units of `purity`. It is 1 without class weights."""
    return tally[-1] / rows_in(tally, settings)


@inlined
def can_be_leaf(tally: np.ndarray, settings: SplitSettings) -> bool:
    """Whether these rows are enough for `min_samples_leaf`."""
    return rows_in(tally, settings) >= settings.min_leaf - WEIGHT_TOLERANCE


@inlined
def set_score(split: np.void, gain: float, information: float, settings: SplitSettings) -> None:
    """Mark a split as valid, with two branches. `information` is the entropy of their sizes."""
    split["n_children"] = 2
    split["gain"] = max(gain, 0.0)
    if settings.criterion == GAIN_RATIO:
        split["score"] = split["gain"] / information
    else:
        split["score"] = split["gain"]


@inlined
def two_way_information(left: float, divided: float, total: float, log_table: np.ndarray) -> float:
    """The entropy of two branches' weights. The rows outside `divided` count as one more branch."""
    branches = xlogx(left, log_table) + xlogx(divided - left, log_table)
    branches += xlogx(total - divided, log_table)
    return (xlogx(total, log_table) - branches) / total


@inner
def try_missing_test(
    split: np.void, tallies: np.ndarray, settings: SplitSettings, log_table: np.ndarray
) -> bool:
    """Replace `split` by the test "is missing", if that is valid and no worse. Says if it did."""
    known = tallies[LISTED]
    missing = tallies[UNLISTED]
    if not (can_be_leaf(known, settings) and can_be_leaf(missing, settings)):
        return False
    criterion = settings.criterion
    total = tallies[TOTAL, -1]
    sides = purity(known, criterion, log_table) + purity(missing, criterion, log_table)
    gain = (sides - purity(tallies[TOTAL], criterion, log_table)) / total
    if split["n_children"] > 0 and gain < split["gain"] - settings.tolerance:
        return False
    if criterion == GAIN_RATIO and gain <= settings.tolerance:
        return False
    set_score(split, gain, two_way_information(known[-1], total, total, log_table), settings)
    split["threshold"] = np.inf
    split["missing_branch"] = 1
    return True
