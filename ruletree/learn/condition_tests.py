"""Testing whether the outcome depends on each condition of a rule, and dropping the weak ones.

The tests are written out here because a compiled loop calls them, and cannot call SciPy. Only the
log-rank test, which needs the rows' order in time, has a loop in Python.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import erfc, exp, log, sqrt
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, for_steps, inner, lgamma, trailing_zeros
from ruletree._base.threads import thread_map
from ruletree.learn.coverage import ConditionIds, Coverage, RowTargets, add_row, row_positions
from ruletree.model.core.rule import ConditionTest
from ruletree.outcomes.follow_up.curves import log_rank
from ruletree.outcomes.follow_up.outcome import FollowUp

ALPHA = 0.05
"""The significance level of tests that are only reported, and drop no condition."""

TESTS = ("auto", "chi_square", "yates", "fisher", "welch", "log_rank")
AUTO, CHI_SQUARE, YATES, FISHER, WELCH, LOG_RANK = range(len(TESTS))
REASONS = ("significant", "last condition", "independent", "lowers precision", "rule too long")
SIGNIFICANT, LAST_CONDITION, INDEPENDENT, LOWERS_PRECISION, TOO_LONG = range(len(REASONS))
_RULES_PER_TASK = 200
_DROP_NONE = -1  # In place of a greatest length: test each condition once, and keep them all.

TEST_RESULT = np.dtype(
    [
        ("condition", np.int64),
        ("table", np.float64, (6,)),  # Three slots for the rows that pass, three for the others.
        ("test", np.int64),
        ("statistic", np.float64),
        ("p_value", np.float64),
        ("reason", np.int64),
    ]
)
"""A `ConditionTest` in the form that compiled code fills in."""


class SimplifiedRule(NamedTuple):
    """A rule after its conditions were tested. `results` lists the dropped conditions first."""

    coverage: Coverage
    results: np.ndarray
    kept: tuple[int, ...]
    """The ids of the conditions that were not dropped."""

    def record(self, rows: str = "all rows") -> list[ConditionTest]:
        """Return a `ConditionTest` for each condition. `rows` describes the rows tested on."""
        return [
            ConditionTest(
                self.coverage.conditions[result["condition"]],
                (self._table_line(result["table"][:3]), self._table_line(result["table"][3:])),
                TESTS[result["test"]],
                None if np.isnan(result["statistic"]) else result["statistic"],
                result["p_value"],
                kept=result["reason"] in (SIGNIFICANT, LAST_CONDITION),
                reason=REASONS[result["reason"]],
                rows=rows,
            )
            for result in self.results
        ]

    def _table_line(self, slots: np.ndarray) -> tuple[float, ...]:
        """Return a row of a test's table: two counts, or a count, mean and standard deviation."""
        coverage = self.coverage
        if not coverage.is_numeric:
            return tuple(slots[:2].tolist())
        if isinstance(coverage.target, FollowUp):
            return tuple(slots.tolist())
        weight, total, squares = slots.tolist()
        if weight == 0:
            return (0.0, 0.0, 0.0)
        mean = coverage.mean + coverage.scale * total / weight
        variance = max(squares - total**2 / weight, 0) / (weight - 1) if weight > 1 else 0.0
        return (weight, mean, coverage.scale * variance**0.5)


def drop_weak_conditions(
    coverage: Coverage,
    rules: Sequence[ConditionIds],
    labels: Sequence[int],
    alpha: float,
    test: str,
    *,
    among: np.ndarray | None = None,
    max_length: int | None = None,
    n_threads: int = 1,
) -> list[SimplifiedRule]:
    """Drop each rule's weakest condition, again and again, until the rest are significant.

    `labels` are the rules' class codes. `among` is the bitset of the rows to test on, by default
    all. A rule that is longer than `max_length` loses significant conditions too.
    """
    among = coverage.all_rows if among is None else among
    if isinstance(coverage.target, FollowUp):
        return [
            _by_log_rank(coverage, rule, alpha, among, max_length != _DROP_NONE) for rule in rules
        ]
    starts = np.cumsum([0, *map(len, rules)])
    first_kept = starts[:-1].copy()
    results = np.zeros(starts[-1], TEST_RESULT)
    results["condition"] = [condition for rule in rules for condition in rule]
    bitsets = coverage.bitsets  # Reading this computes the new ones, which no two threads may do.
    test_code = WELCH if coverage.is_numeric else TESTS.index(test)
    options = float(alpha), test_code, int(max_length or len(results))
    is_numeric = coverage.is_numeric or None  # For None, numba leaves out Welch's test.
    drop = for_steps(_drop_conditions, len(results) * (len(coverage.order) // 8 + 5))

    def drop_from(first: int) -> None:
        task = slice(first, first + _RULES_PER_TASK)
        spans = first_kept[task], starts[1:][task], np.array(labels[task], np.int64)
        tallies = np.empty((4, coverage.targets.tally_size))
        scratch = tallies, np.empty((3, len(among)), np.uint64), np.empty(1, TEST_RESULT)
        targets, squared = coverage.targets, coverage.squared_targets
        drop(results, spans, bitsets, among, targets, squared, is_numeric, options, scratch)

    thread_map(drop_from, range(0, len(rules), _RULES_PER_TASK), n_threads)
    ids = results["condition"].tolist()
    spans = zip(starts[:-1].tolist(), first_kept.tolist(), starts[1:].tolist(), strict=True)
    return [
        SimplifiedRule(coverage, results[start:end], tuple(ids[kept:end]))
        for start, kept, end in spans
    ]


def _by_log_rank(
    coverage: Coverage, rule: ConditionIds, alpha: float, among: np.ndarray, drops: bool
) -> SimplifiedRule:
    """Do what `_drop_conditions` does for one rule, with the log-rank test."""

    def tested(condition: int, others: list[int]) -> np.void:
        rows = row_positions(coverage.matching(others) & among)
        passes = np.isin(rows, row_positions(coverage.bitsets[condition]))
        weights = coverage.weights[rows]
        statistic, table = log_rank(coverage.y[rows], weights, passes)
        if coverage.target.has_sampling_weights and len(rows):
            statistic /= weights @ weights / weights.sum()
        p_value = erfc(sqrt(statistic / 2))
        reason = SIGNIFICANT if p_value < alpha else INDEPENDENT
        result = condition, table.ravel(), LOG_RANK, statistic, p_value, reason
        return np.array([result], TEST_RESULT)[0]

    kept, dropped = list(rule), []
    while True:
        results = [tested(own, kept[:at] + kept[at + 1 :]) for at, own in enumerate(kept)]
        weakest = max(range(len(kept)), key=lambda at: results[at]["p_value"], default=None)
        if weakest is None or not drops or results[weakest]["reason"] == SIGNIFICANT:
            break
        if len(kept) == 1:
            results[0]["reason"] = LAST_CONDITION
            break
        dropped.append(results[weakest])
        del kept[weakest]
    return SimplifiedRule(coverage, np.array([*dropped, *results], TEST_RESULT), tuple(kept))


def final_tests(
    coverage: Coverage,
    rule: ConditionIds,
    label: int,
    reaching: np.ndarray | None,
    *,
    alpha: float = ALPHA,
    test: str = "auto",
    was_searched: bool = False,
) -> list[ConditionTest]:
    """Return a significance test of each condition of a finished rule. None is dropped.

    `reaching` is the bitset of the rows that reach it in a list, or None on a scorecard.
    `was_searched` says whether a search chose the rule on these rows.
    """
    (tested,) = drop_weak_conditions(
        coverage, [rule], [label], alpha, test, among=reaching, max_length=_DROP_NONE
    )
    reason = "chosen by the search" if was_searched else "as given"
    results = tested.record("all rows" if reaching is None else "rows that reach the rule")
    return [each if each.kept else replace(each, kept=True, reason=reason) for each in results]


@compiled
def _drop_conditions(
    results: np.ndarray,
    spans: tuple[np.ndarray, ...],
    bitsets: np.ndarray,
    among: np.ndarray,
    targets: RowTargets,
    squared: RowTargets | None,
    is_numeric: bool | None,
    options: tuple[float, int, int],
    scratch: tuple[np.ndarray, ...],
) -> None:
    """Test the conditions `results[first_kept[i]:ends[i]]` of each rule i.

    Those that are dropped move to the front, in order, and `first_kept` moves past them. For a rule
    A, B, C, with a bar at that place:

        | A B C    The p-values are 0.01, 0.30 and 0.60, so C goes.
        C | A B    Tested again without C, they are 0.01 and 0.02, so both stay.

    A condition is tested on the rows that pass all the others. Those that fail it are among the
    rows that fail exactly one, so one pass over the bitsets serves all the rule's conditions.
    """
    first_kept, ends, labels = spans
    alpha, test, max_length = options
    tallies, words, dropped = scratch
    pass_all, fail_one, fail_this = words[0], words[1], words[2]
    for rule in range(len(labels)):
        end = ends[rule]
        while first_kept[rule] < end:
            first = first_kept[rule]
            for word in range(len(among)):
                pass_all[word], fail_one[word] = among[word], 0
            for at in range(first, end):
                passes = bitsets[results[at]["condition"]]
                for word in range(len(among)):
                    fail_first_here = pass_all[word] & ~passes[word]
                    fail_one[word] = (fail_one[word] & passes[word]) | fail_first_here
                    pass_all[word] &= passes[word]
            _tally_rows(tallies, 0, pass_all, targets)

            weakest, max_weakness = first, -1.0
            for at in range(first, end):
                passes = bitsets[results[at]["condition"]]
                for word in range(len(among)):
                    fail_this[word] = fail_one[word] & ~passes[word]
                _tally_rows(tallies, 1, fail_this, targets)
                if squared is not None:
                    _tally_rows(tallies, 0, pass_all, targets)
                    _tally_rows(tallies, 2, pass_all, squared)
                    _tally_rows(tallies, 3, fail_this, squared)
                    _to_effective_rows(tallies[:2], tallies[2:], test)
                weakness = _test_condition(
                    results[at], tallies, labels[rule], alpha, test, is_numeric
                )
                if weakness > max_weakness * (1 + 1e-9):
                    weakest, max_weakness = at, weakness

            is_significant = results[weakest]["reason"] == SIGNIFICANT
            if max_length == _DROP_NONE or (is_significant and end - first <= max_length):
                break
            if end - first == 1:
                results[first]["reason"] = LAST_CONDITION
                break
            if is_significant:
                results[weakest]["reason"] = TOO_LONG
            dropped[0] = results[weakest]
            for at in range(weakest, first, -1):
                results[at] = results[at - 1]
            results[first] = dropped[0]
            first_kept[rule] += 1


@inner
def _tally_rows(tallies: np.ndarray, which: int, bitset: np.ndarray, targets: RowTargets) -> None:
    """Set `tallies[which]` to the tally of the rows in the bitset."""
    for slot in range(targets.tally_size):
        tallies[which, slot] = 0.0
    first = second = 0.0  # Two classes are summed in registers, which is twice as fast.
    for index in range(len(bitset)):
        word = bitset[index]
        while word:
            row = 64 * index + trailing_zeros(word)
            if targets.tally_size == 2:
                label, weight = targets.labels[np.uint64(row)], targets.weights[np.uint64(row)]
                first += weight * (1.0 - label)
                second += weight * label
            else:
                add_row(tallies, which, row, targets)
            word &= word - np.uint64(1)  # Clears the lowest set bit.
    if targets.tally_size == 2:
        tallies[which, 0], tallies[which, 1] = first, second


@inner
def _to_effective_rows(tallies: np.ndarray, squares: np.ndarray, test: int) -> None:
    """Scale two tallies, in place, to effective sample sizes, as `effective_table` does."""
    n_slots = tallies.shape[1]
    for side in range(2):  # From the squares to their `row_weights`.
        heaviest = 1e-6
        for slot in range(n_slots):
            is_filled = tallies[side, slot] > 1e-6 and not (test == WELCH and slot == 1)
            squares[side, slot] = squares[side, slot] / tallies[side, slot] if is_filled else 0.0
            heaviest = max(heaviest, squares[side, slot])
        for slot in range(n_slots):
            if test == WELCH or squares[side, slot] == 0:  # A number's slots are divided alike.
                squares[side, slot] = heaviest
    for side in range(2):
        for slot in range(n_slots):
            tallies[side, slot] /= max(squares[0, slot], squares[1, slot])


@inner
def _test_condition(
    result: np.void,
    tallies: np.ndarray,
    label: int,
    alpha: float,
    test: int,
    is_numeric: bool | None,
) -> float:
    """Fill in the result from the tallies of the rows that pass and of those that fail.

    Returns the condition's weakness: its p-value, or over 1 if it lowers the rule's precision.
    """
    table = result["table"]
    if is_numeric is not None:
        for slot in range(3):
            table[slot], table[3 + slot] = tallies[0, slot], tallies[1, slot]
        result["test"] = WELCH
        result["statistic"], result["p_value"] = welch(tallies[0], tallies[1])
    else:
        #          the rule's class   other classes
        # passes          a                 b
        # fails           c                 d
        a, c = tallies[0, label], tallies[1, label]
        b = d = 0.0
        for other in range(tallies.shape[1]):
            if other != label:
                b += tallies[0, other]
                d += tallies[1, other]
        table[0], table[1], table[3], table[4] = a, b, c, d
        result["test"], result["statistic"], result["p_value"] = two_by_two(a, b, c, d, test)
        if a * d < b * c * (1 - 1e-12):
            result["reason"] = LOWERS_PRECISION
            return 2 - result["p_value"]
    result["reason"] = SIGNIFICANT if result["p_value"] < alpha else INDEPENDENT
    return result["p_value"]


@inner
def _fisher(a: float, b: float, c: float, d: float) -> float:
    """Return the p-value of Fisher's exact test: the chance of a table no likelier than this."""
    margins = lgamma(a + b + 1) + lgamma(c + d + 1) + lgamma(a + c + 1) + lgamma(b + d + 1)
    constant = margins - lgamma(a + b + c + d + 1)
    # A table's log probability is that constant, less the log factorials of its cells.
    observed = -(lgamma(a + 1) + lgamma(b + 1) + lgamma(c + 1) + lgamma(d + 1))
    p_value = 0.0
    for corner in range(np.int64(max(0.0, a - d)), np.int64(a + min(b, c)) + 1):
        shift = corner - a
        top = lgamma(corner + 1.0) + lgamma(b - shift + 1)
        weight = -(top + lgamma(c - shift + 1) + lgamma(d + shift + 1))
        if weight <= observed + 1e-7:
            p_value += exp(constant + weight)
    return min(p_value, 1.0)


@inner
def two_by_two(a: float, b: float, c: float, d: float, test: int) -> tuple[int, float, float]:
    """Test [[a, b], [c, d]]. Returns the test used, its statistic (NaN for Fisher's) and p."""
    total = a + b + c + d
    if test == AUTO:
        least_expected = min(a + b, c + d) * min(a + c, b + d) / total if total > 0 else 0.0
        test = CHI_SQUARE if least_expected > 10 else YATES if least_expected >= 5 else FISHER
    if test == FISHER:
        return test, np.nan, _fisher(np.rint(a), np.rint(b), np.rint(c), np.rint(d))
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    if margins <= 0:
        return test, 0.0, 1.0
    difference = abs(a * d - b * c)
    if test == YATES:
        difference = max(0.0, difference - total / 2)
    statistic = total * difference * difference / margins
    return test, statistic, erfc(sqrt(statistic / 2))


@inner
def _incomplete_beta(a: float, b: float, x: float) -> float:
    """Sum the regularised incomplete beta function's continued fraction (DLMF 8.17.22)."""
    mirrored = x > (a + 1) / (a + b + 2)  # There the fraction converges slowly.
    if mirrored:
        a, b = b, a
        x = 1 - x
    result = 0.0
    if x > 0:
        tail = 1.0
        for m in range(200, 0, -1):
            odd = -(a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1))
            even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
            tail = 1 + odd / (1 + even / tail)
        front = a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b)
        result = exp(front) / (a * tail)
    return 1 - result if mirrored else result


@inner
def welch(passing: np.ndarray, failing: np.ndarray) -> tuple[float, float]:
    """Return Welch's t and its p-value, from two tallies of a standardised number."""
    n, m = passing[0], failing[0]
    if n < 2 or m < 2:
        return 0.0, 1.0
    difference = passing[1] / n - failing[1] / m
    # The squared standard error of each mean.
    first = max(passing[2] - np.square(passing[1]) / n, 0.0) / (n - 1) / n
    second = max(failing[2] - np.square(failing[1]) / m, 0.0) / (m - 1) / m
    if first + second < 1e-14 / min(n, m):  # Both groups are constant, but for rounding.
        return (0.0, 1.0) if abs(difference) < 1e-7 else (np.nan, 0.0)
    t = difference / sqrt(first + second)
    dof = np.square(first + second) / (first * first / (n - 1) + second * second / (m - 1))
    return t, _incomplete_beta(dof / 2, 0.5, dof / (dof + t * t))
