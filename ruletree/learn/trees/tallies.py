"""The sums over a group of rows that the split search works with, and the criteria that score them.

A *tally* has the weight of each class, and then the total weight. Three rows of the first class and
one of the second give [3, 1, 4]. In regression it has the weighted sum of the standardised outcome,
and the total weight. Under class weights these are costs: see `class_weights`.

A new criterion for classes needs only this file: its name, its constant and its formula in
`inlined_purity`. A new kind of outcome also needs its stats in `growing_loop._start_leaf`.
"""

import numpy as np

from ruletree._base.compiled import inlined, inner

CLASS_CRITERIA = ("gain_ratio", "gain", "gini", "error")
CRITERIA = (*CLASS_CRITERIA, "squared_error", "density")
GAIN_RATIO, GAIN, GINI, ERROR, SQUARED_ERROR, DENSITY = range(len(CRITERIA))

WEIGHT_TOLERANCE = 1e-6
"""The difference below which two weights are equal."""

# Each tally is one line of a thread's `tallies` matrix. These constants are the lines' indices.
EMPTY = 0  # No rows.
TOTAL = 1  # All the rows at the node.
LISTED = 2  # The rows with a value in the column being searched.
UNLISTED = 3  # The others: its missing values, or the zeros of a sparse matrix.
LEFT = 4  # The two sides of the split that is being scored.
RIGHT = 5
ROWS_PER_COST = 6  # Not a tally: 1 / the weight of each class.
FIRST_GROUP = 7  # From here on, the rows of each category.

SPLIT_SETTINGS = np.dtype(
    (
        np.record,
        [
            ("criterion", np.int64),  # A position in CRITERIA.
            ("tolerance", np.float64),  # Gains closer than this are equal.
            ("total_weight", np.float64),
            ("min_leaf", np.float64),  # In rows.
            ("min_decrease", np.float64),
            ("many_categories", np.float64),  # A column with so many is not in C4.5's average gain.
            ("max_depth", np.int64),
            ("max_features", np.int64),
            ("has_costs", np.bool_),  # Whether there are class weights.
            ("binary_categories", np.bool_),
            ("missing_takes_a_branch", np.bool_),
            ("sparse", np.bool_),
        ],
    )
)
"""`GrowthSettings` for one set of rows, as a record that compiled code passes as one pointer."""

_MAX_TABLE_SIZE = 1 << 22


def make_xlogx_table(total_weight: float) -> np.ndarray:
    """Tabulate n log2(n) for whole numbers up to the weight, as a look-up beats a logarithm."""
    counts = np.arange(min(int(total_weight), _MAX_TABLE_SIZE) + 1)
    return counts * np.log2(np.maximum(counts, 1))


@inner
def xlogx(weight: float, log_table: np.ndarray) -> float:
    """Return the weight times its log2. `log_table` comes from `make_xlogx_table`."""
    if weight <= 0:
        return 0.0
    count = np.uint32(weight if weight < len(log_table) else 0.0)
    return log_table[count] if count == weight else weight * np.log2(weight)


@inner
def set_sum(tallies: np.ndarray, result: int, first: int, second: int, sign: float) -> None:
    """Set `tallies[result]` to `tallies[first] + sign * tallies[second]`."""
    for slot in range(tallies.shape[1]):
        tallies[result, slot] = tallies[first, slot] + sign * tallies[second, slot]


@inner
def rows_in(tallies: np.ndarray, which: int, settings: np.record) -> float:
    """Return the number of rows in a tally, which is its weight unless there are class weights."""
    if not settings.has_costs:
        return tallies[which, -1]
    n_rows = 0.0
    for label in range(tallies.shape[1] - 1):
        n_rows += tallies[which, label] * tallies[ROWS_PER_COST, label]
    return n_rows


@inlined
def inlined_purity(tallies: np.ndarray, which: int, criterion: int, log_table: np.ndarray) -> float:
    """Return a tally's weight times (1 - its impurity), or for entropy its weight times -entropy.

    The gain of a split is the purity of its branches less that of the node, per unit of weight.
    For the tally [3, 1, 4], Gini's purity is (3² + 1²) / 4 = 2.5, which is 4 × (1 - 0.375).
    """
    line, n_labels = np.uint64(which), tallies.shape[1] - 1
    weight = tallies[line, np.uint64(n_labels)]
    result = 0.0
    for label in range(n_labels):
        amount = tallies[line, label]
        if criterion <= GAIN:
            result += xlogx(amount, log_table)
        elif criterion != ERROR:  # Gini, and the squared error of a standardised outcome.
            result += amount * amount
        elif amount > result:
            result = amount
    if criterion <= GAIN:
        return result - xlogx(weight, log_table)
    if criterion == ERROR:
        return result
    return result / weight if weight > 0 else 0.0


@inner
def purity(tallies: np.ndarray, which: int, criterion: int, log_table: np.ndarray) -> float:
    """Call `inlined_purity` outside the hottest loop, where a copy would only slow the compiler."""
    return inlined_purity(tallies, which, criterion, log_table)


@inner
def impurity(tallies: np.ndarray, which: int, criterion: int, log_table: np.ndarray) -> float:
    """Return a tally's entropy in bits, Gini impurity, error rate or standardised variance."""
    when_pure = 0.0 if criterion <= GAIN else 1.0
    return when_pure - purity(tallies, which, criterion, log_table) / tallies[which, -1]


@inner
def two_way_purity(
    tallies: np.ndarray, part: int, whole: int, settings: np.record, log_table: np.ndarray
) -> float:
    """Return the purity of tally `part` plus the rest of `whole`; -inf if one is too small."""
    set_sum(tallies, RIGHT, whole, part, -1.0)
    least = settings.min_leaf - WEIGHT_TOLERANCE
    if rows_in(tallies, part, settings) < least or rows_in(tallies, RIGHT, settings) < least:
        return -np.inf
    criterion = settings.criterion
    return purity(tallies, part, criterion, log_table) + purity(
        tallies, RIGHT, criterion, log_table
    )


@inner
def two_way_information(left: float, divided: float, total: float, log_table: np.ndarray) -> float:
    """Return C4.5's split information: the entropy of left, divided - left and total - divided."""
    branches = xlogx(left, log_table) + xlogx(divided - left, log_table)
    branches += xlogx(total - divided, log_table)
    return (xlogx(total, log_table) - branches) / total


@inner
def set_score(split: np.void, gain: float, information: float, settings: np.record) -> None:
    """Give `split` two branches, its gain and its score: for gain ratio, gain / `information`."""
    split["n_children"] = 2
    split["gain"] = split["score"] = 0.0 if gain < 0 else gain
    if settings.criterion == GAIN_RATIO:
        split["score"] /= information
