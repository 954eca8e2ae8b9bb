"""Exact Shapley values of a tree ensemble or scorecard, against any number of reference rows.

Shapley values add up over the leaves, and a leaf cares only which of its tests a row fails. So the
references are counted by that pattern, and so are the rows. The work is rows + references, plus
the pairs of distinct patterns, and nothing is kept from one leaf to the next.

Turn a reference into the row, one column at a time, in a random order. The leaf is reached on the
way only if no test is failed by both. Say that the reference fails g tests, which are gained, and
the row fails l, which are lost. A gained column brings the row into the leaf if it comes after the
other gained ones and before every lost one, which has the chance (g - 1)! l! / (g + l)!, or
beta(g, l + 1). A lost column is the mirror image.

Take the leaf "age > 40 AND debt > 5", worth 6, and a row that reaches it. Against a reference that
fails both tests, g = 2 and l = 0, so each column gets 6 × beta(2, 1) = 3. Against one that fails
only the first, age gets all 6. These are the interventional Shapley values of TreeSHAP.
"""

import numpy as np
from scipy.special import beta

from ruletree._base.compiled import compiled, inlined, inner, trailing_zeros
from ruletree._base.threads import count_threads, thread_map
from ruletree.proofs.sums.leaves import NO_MASK, Leaves

MAX_TESTS_OF_A_LEAF = 63
"""The most tests that a leaf may have, since a row's failed tests are the bits of one int64."""
_ROWS_AT_ONCE = 20_000
_EMPTY = -1

_SIZES = np.arange(MAX_TESTS_OF_A_LEAF + 1)
_CHANCES = np.vstack([0 * _SIZES, beta(_SIZES[1:, None], _SIZES + 1)])  # By g and l.


def shapley_values(
    leaves: Leaves, gains: np.ndarray, points: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """Return each column's Shapley value for each row of `points`, against the `references`.

    Rows are given as bin indexes, and `gains` has the leaves' values. A row's result depends
    neither on the other rows nor on threads.
    """
    # Narrow integers, where they suffice, let SIMD test four times as many rows at once.
    has_few_tests = np.diff(leaves.starts).max(initial=0) < 16
    kind = np.int16 if has_few_tests and leaves.tests.n_known.max(initial=0) < 32_000 else np.int64
    by_axis = np.ascontiguousarray(references.T, kind)

    n_threads = count_threads(None)
    # Each block goes through all the references, so there are as few as the threads allow.
    size = max(_ROWS_AT_ONCE, min(len(references), -(-len(points) // n_threads)))

    def of_block(start: int) -> np.ndarray:
        block = np.ascontiguousarray(points[start : start + size].T, kind)
        return _shapley_values(leaves, gains, block, by_axis, _CHANCES).T

    blocks = thread_map(of_block, range(0, len(points), size), n_threads)
    return np.vstack([np.empty((0, points.shape[1])), *blocks])


@compiled
def _shapley_values(
    leaves: Leaves,
    gains: np.ndarray,
    points: np.ndarray,
    references: np.ndarray,
    chances: np.ndarray,
) -> np.ndarray:
    """Add up the Shapley values leaf by leaf. The rows and the result are columns by rows."""
    n_axes, n_rows = points.shape
    n_references = references.shape[1]
    n_most = max(n_rows, n_references)
    n_slots = 2
    while n_slots < 2 * n_most:
        n_slots *= 2
    slots = np.full(n_slots, _EMPTY, np.int32)
    failed = np.empty(n_most, points.dtype)
    places = np.empty(n_most, np.uint32)
    row_patterns = np.empty(n_rows, np.int64)
    patterns = np.empty(n_references, np.int64)
    counts = np.empty(n_references, np.int64)
    n_failed = np.empty(n_references, np.int64)
    passing = np.empty((MAX_TESTS_OF_A_LEAF + 1, n_references // 64 + 1), np.int64)
    values = np.empty(MAX_TESTS_OF_A_LEAF)
    by_pattern = np.empty((MAX_TESTS_OF_A_LEAF, n_rows))
    result = np.zeros((n_axes, n_rows))

    for leaf in range(len(gains)):
        tests = leaves.entries[leaves.starts[leaf] : leaves.starts[leaf + 1]]
        if gains[leaf] == 0:
            continue
        _find_failed(leaves, tests, references, failed[:n_references])
        n_patterns = _number_patterns(failed[:n_references], slots, patterns, places)
        counts[:n_patterns] = 0
        for reference in range(n_references):
            counts[places[reference]] += 1
        _index_patterns(patterns[:n_patterns], len(tests), n_failed, passing)

        _find_failed(leaves, tests, points, failed[:n_rows])
        n_row_patterns = _number_patterns(failed[:n_rows], slots, row_patterns, places)
        worth, own = gains[leaf] / n_references, values[: len(tests)]
        for place in range(n_row_patterns):
            lost = row_patterns[place]
            _against_references(
                lost, patterns[:n_patterns], counts, n_failed, passing, chances, own
            )
            for bit in range(len(tests)):
                by_pattern[bit, place] = worth * own[bit]
        for bit, test in enumerate(tests):
            sums, amounts = result[leaves.tests.axes[test]], by_pattern[bit]
            for row in range(n_rows):
                sums[row] += amounts[places[row]]
    return result


@inner
def _find_failed(leaves: Leaves, tests: np.ndarray, points: np.ndarray, failed: np.ndarray) -> None:
    """Fill `failed` with a bit set for each row, of the `tests` that the row fails."""
    table, narrow = leaves.tests, failed.dtype.type
    failed[:] = 0
    for bit, test in enumerate(tests):
        parts = points[table.axes[test]]
        flag = narrow(1 << bit)
        if table.mask_starts[test] != NO_MASK:
            mask = table.masks[table.mask_starts[test] :]
            for row in range(len(failed)):
                failed[row] |= flag * (1 - mask[np.uint32(parts[row])])
            continue
        first, last = narrow(table.firsts[test]), narrow(table.lasts[test])
        missing = narrow(table.n_known[table.axes[test]] if table.takes_missing[test] else -1)
        for row in range(len(failed)):  # Without branches, so that it runs as SIMD.
            part = parts[row]
            failed[row] |= 0 if ((first <= part) & (part <= last)) | (part == missing) else flag


@inlined
def _first_slot(pattern: int, slots: np.ndarray) -> np.uint64:
    return np.uint64((pattern * 0x2545_F491_4F6C_DD1D >> 32) & (len(slots) - 1))


@inner
def _number_patterns(
    failed: np.ndarray, slots: np.ndarray, distinct: np.ndarray, places: np.ndarray
) -> int:
    """Fill `distinct` with the unique values of `failed`, and return how many there are.

    `places` gets each row's index in `distinct`. `slots` is a scratch hash table.
    """
    n_distinct = 0
    for row, pattern in enumerate(failed):
        slot = _first_slot(pattern, slots)
        while slots[slot] != _EMPTY and distinct[np.uint32(slots[slot])] != pattern:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        if slots[slot] == _EMPTY:
            slots[slot] = n_distinct
            distinct[n_distinct] = pattern
            n_distinct += 1
        places[row] = slots[slot]
    for place in range(n_distinct):  # Empty the hash table for the next call.
        slot = _first_slot(distinct[place], slots)
        while slots[slot] != place:
            slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
        slots[slot] = _EMPTY
    return n_distinct


@inner
def _index_patterns(
    patterns: np.ndarray, n_tests: int, n_failed: np.ndarray, passing: np.ndarray
) -> None:
    """Fill `n_failed` for each pattern of failed tests, and `passing` for each test.

    `passing[test]` is a bit set of the patterns that pass the test. `passing[n_tests]` has all.
    """
    passing[: n_tests + 1, : len(patterns) // 64 + 1] = 0
    for place, pattern in enumerate(patterns):
        n_failed[place] = 0
        for bit in range(n_tests + 1):
            fails = pattern >> bit & 1
            n_failed[place] += fails
            passing[bit, place >> 6] |= (1 - fails) << (place & 63)


@inner
def _against_references(
    lost: int,
    patterns: np.ndarray,
    counts: np.ndarray,
    n_failed: np.ndarray,
    passing: np.ndarray,
    chances: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill `values` with each test's Shapley weight, for a row that fails the tests in `lost`.

    Weights are summed over the references that pass all of `lost`.
    """
    n_tests = len(values)
    n_lost = 0
    for bit in range(n_tests):
        n_lost += lost >> bit & 1
        values[bit] = 0
    loss = 0.0
    for word in range(len(patterns) // 64 + 1):
        partners = passing[n_tests, word]
        rest = lost
        while rest:
            partners &= passing[trailing_zeros(rest), word]
            rest &= rest - 1
        while partners:
            place = 64 * word + trailing_zeros(partners)
            partners &= partners - 1
            loss += counts[place] * chances[n_lost, n_failed[place]]
            gain = counts[place] * chances[n_failed[place], n_lost]
            gained = patterns[place]
            while gained:
                values[trailing_zeros(gained)] += gain
                gained &= gained - 1
    while lost:
        values[trailing_zeros(lost)] = -loss
        lost &= lost - 1
