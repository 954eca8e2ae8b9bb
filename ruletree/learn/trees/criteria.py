"""The split criteria: how mixed a group of rows is.

A new criterion for classes needs only this file: its name in `CLASS_CRITERIA`, a constant for its
code, and its formula in `purity`. The estimators' options and importances follow from those.
"""

import numpy as np

from ruletree._base.compiled import inlined

CLASS_CRITERIA = ("gain_ratio", "gain", "gini", "error")
CRITERIA = (*CLASS_CRITERIA, "squared_error", "density")

# Compiled code knows a criterion by its position.
GAIN_RATIO = CRITERIA.index("gain_ratio")
GAIN = CRITERIA.index("gain")
GINI = CRITERIA.index("gini")
ERROR = CRITERIA.index("error")
SQUARED_ERROR = CRITERIA.index("squared_error")
DENSITY = CRITERIA.index("density")

_MAX_TABLE_SIZE = 1 << 22


def make_xlogx_table(total_weight: float) -> np.ndarray:
    """n log2(n) for the whole numbers up to the weight, since a look-up beats a logarithm."""
    counts = np.arange(min(int(total_weight), _MAX_TABLE_SIZE) + 1)
    return counts * np.log2(np.maximum(counts, 1))


@inlined
def xlogx(weight: float, log_table: np.ndarray) -> float:
    """The weight times its log2. `log_table` comes from `make_xlogx_table`."""
    if weight <= 0:
        return 0.0
    count = np.uint32(min(weight, len(log_table) - 1))
    return log_table[count] if count == weight else weight * np.log2(weight)


@inlined
def uses_entropy(criterion: int) -> bool:
    return criterion in (GAIN_RATIO, GAIN)


@inlined
def purity(tally: np.ndarray, criterion: int, log_table: np.ndarray) -> float:
    """The rows' weight times (1 - their impurity), or for entropy their weight times -entropy.

    The gain of a split is the purity of its branches less that of the node, per unit of weight.
    For the tally [3, 1, 4], Gini's purity is (3² + 1²) / 4 = 2.5, which is 4 × (1 - 0.375).
    """
    n_labels = len(tally) - 1
    weight = tally[n_labels]
    result = 0.0
    if uses_entropy(criterion):
        for label in range(n_labels):
            result += xlogx(tally[label], log_table)
        return result - xlogx(weight, log_table)
    if criterion == ERROR:
        for label in range(n_labels):
            result = max(result, tally[label])
        return result
    # Gini, and the squared error of a standardised target.
    for label in range(n_labels):
        result += tally[label] * tally[label]
    return result / weight if weight > 0 else 0.0


@inlined
def impurity(tally: np.ndarray, criterion: int, log_table: np.ndarray) -> float:
    """Entropy in bits, Gini impurity, the error rate, or the standardised variance."""
    when_pure = 0.0 if uses_entropy(criterion) else 1.0
    return when_pure - purity(tally, criterion, log_table) / tally[-1]
