"""Dropping the conditions of a rule that its target does not depend on, and recording why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ruletree._base.compiled import any_int, compiled, inner
from ruletree._base.threads import thread_map
from ruletree.learn.rules.coverage import ConditionIds, Coverage, RowTargets, tally_rows
from ruletree.learn.rules.independence import TESTS, WELCH, two_by_two, welch
from ruletree.model.core.rule import ConditionTest

REASONS = ("significant", "last condition", "independent", "lowers precision", "rule too long")
SIGNIFICANT, LAST_CONDITION, INDEPENDENT, LOWERS_PRECISION, TOO_LONG = range(5)
_RULES_PER_TASK = 200
_DROP_NONE = -1  # In place of a greatest length: test each condition once, and keep them all.

# A `ConditionTest` in the form that compiled code fills in.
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


@inner
def _to_effective_rows(tallies: np.ndarray, squares: np.ndarray, test: int) -> None:
    """What `effective_table` does, in place. A number's tallies are all divided alike."""
    n_slots = tallies.shape[1]
    for side in range(2):  # From the squares to their `row_weights`.
        heaviest = 1e-6
        for slot in range(n_slots):
            is_filled = tallies[side, slot] > 1e-6 and not (test == WELCH and slot == 1)
            squares[side, slot] = squares[side, slot] / tallies[side, slot] if is_filled else 0.0
            heaviest = max(heaviest, squares[side, slot])
        for slot in range(n_slots):
            if test == WELCH or squares[side, slot] == 0:
                squares[side, slot] = heaviest
    for side in range(2):
        for slot in range(n_slots):
            tallies[side, slot] /= max(squares[0, slot], squares[1, slot])


@inner
def _test_condition(
    result: np.void, tallies: np.ndarray, label: int, alpha: float, test: int
) -> float:
    """Fill in the result from the tallies of the rows that pass and of those that fail.

    Returns the condition's weakness: its p-value, or over 1 if it lowers the rule's precision.
    """
    table = result["table"]
    lowers_precision = False
    if test == WELCH:
        for slot in range(3):
            table[slot] = tallies[0, slot]
            table[3 + slot] = tallies[1, slot]
        result["test"] = WELCH
        result["statistic"], result["p_value"] = welch(tallies[0], tallies[1])
    else:
        #          the rule's class   other classes
        # passes          a                 b
        # fails           c                 d
        a = tallies[0, label]
        c = tallies[1, label]
        b = d = 0.0
        for other in range(tallies.shape[1]):
            if other != label:
                b += tallies[0, other]
                d += tallies[1, other]
        table[0], table[1] = a, b
        table[3], table[4] = c, d
        result["test"], result["statistic"], result["p_value"] = two_by_two(a, b, c, d, test)
        lowers_precision = a * d < b * c * (1 - 1e-12)
    if lowers_precision:
        result["reason"] = LOWERS_PRECISION
        return 2 - result["p_value"]
    result["reason"] = SIGNIFICANT if result["p_value"] < alpha else INDEPENDENT
    return result["p_value"]


@compiled
def _drop_conditions(
    results: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    bitsets: np.ndarray,
    among: np.ndarray,
    targets: RowTargets,
    squared: RowTargets,
    alpha: float,
    test: int,
    max_length: int,
) -> np.ndarray:
    """Test the conditions `results[starts[i]:starts[i + 1]]` of each rule i.

    Those that are dropped move to the front, in order. Returns where each rule's kept ones start.
    For a rule A, B, C, with a bar at that start:

        | A B C    The p-values are 0.01, 0.30 and 0.60, so C goes.
        C | A B    Tested again without C, they are 0.01 and 0.02, so both stay.
    """
    first_kept = starts[:-1].copy()
    tallies = np.empty((2, targets.tally_size))
    squares = np.empty((2, targets.tally_size))
    pass_all = among.copy()  # The rows that pass every kept condition,
    fail_one = among.copy()  # those that fail exactly one,
    fail_this = among.copy()  # and those that fail only the one under test.
    dropped = np.empty(1, TEST_RESULT)
    for rule in range(len(labels)):
        end = starts[rule + 1]
        while first_kept[rule] < end:
            first = first_kept[rule]
            for word in range(len(among)):
                pass_all[word] = among[word]
                fail_one[word] = 0
            for at in range(first, end):
                passes = bitsets[results[at]["condition"]]
                for word in range(len(among)):
                    fail_first_here = pass_all[word] & ~passes[word]
                    fail_one[word] = (fail_one[word] & passes[word]) | fail_first_here
                    pass_all[word] &= passes[word]
            tally_rows(tallies, any_int(0), pass_all, targets)

            weakest = first
            max_weakness = -1.0
            for at in range(first, end):
                passes = bitsets[results[at]["condition"]]
                for word in range(len(among)):
                    fail_this[word] = fail_one[word] & ~passes[word]
                tally_rows(tallies, any_int(1), fail_this, targets)
                if len(squared.weights):
                    tally_rows(tallies, any_int(0), pass_all, targets)
                    tally_rows(squares, any_int(0), pass_all, squared)
                    tally_rows(squares, any_int(1), fail_this, squared)
                    _to_effective_rows(tallies, squares, test)
                weakness = _test_condition(results[at], tallies, labels[rule], alpha, test)
                if weakness > max_weakness * (1 + 1e-9):
                    weakest = at
                    max_weakness = weakness

            if max_length == _DROP_NONE:
                break
            if results[weakest]["reason"] == SIGNIFICANT:
                if end - first <= max_length:
                    break
                results[weakest]["reason"] = TOO_LONG
            if end - first == 1:
                results[first]["reason"] = LAST_CONDITION
                break
            dropped[0] = results[weakest]
            for at in range(weakest, first, -1):
                results[at] = results[at - 1]
            results[first] = dropped[0]
            first_kept[rule] += 1
    return first_kept


@dataclass(frozen=True)
class SimplifiedRules:
    """Rules after their conditions were tested, as `_drop_conditions` leaves them."""

    _coverage: Coverage
    _results: np.ndarray
    _starts: np.ndarray
    _first_kept: np.ndarray

    def kept_conditions(self) -> list[tuple[int, ...]]:
        """For each rule, the ids of the conditions that it still has."""
        ids = self._results["condition"].tolist()
        spans = zip(self._first_kept.tolist(), self._starts[1:].tolist(), strict=True)
        return [tuple(ids[start:end]) for start, end in spans]

    def tests(self, rule: int) -> tuple[ConditionTest, ...]:
        """One rule's tests: of the dropped conditions in order, and then of the kept ones."""
        return tuple(
            ConditionTest(
                self._coverage.conditions[result["condition"]],
                (self._table_line(result["table"][:3]), self._table_line(result["table"][3:])),
                TESTS[result["test"]],
                None if np.isnan(result["statistic"]) else float(result["statistic"]),
                float(result["p_value"]),
                kept=result["reason"] in (SIGNIFICANT, LAST_CONDITION),
                reason=REASONS[result["reason"]],
            )
            for result in self._results[self._starts[rule] : self._starts[rule + 1]]
        )

    def _table_line(self, slots: np.ndarray) -> tuple[float, ...]:
        """The two counts, or the rows, mean and standard deviation in the target's own units."""
        coverage = self._coverage
        if coverage.training.target.classes:
            return tuple(slots[:2].tolist())
        weight, total, squares = slots.tolist()
        if weight == 0:
            return (0.0, 0.0, 0.0)
        mean = coverage.target_mean + coverage.target_scale * total / weight
        variance = max(squares - total**2 / weight, 0) / (weight - 1) if weight > 1 else 0.0
        return (weight, mean, coverage.target_scale * variance**0.5)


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
) -> SimplifiedRules:
    """Drop each rule's weakest condition, again and again, until the rest are significant.

    `labels` are the rules' class codes. `among` is the bitset of the rows to test on, by default
    all. A rule that is longer than `max_length` loses significant conditions too.
    """
    starts = np.cumsum([0, *map(len, rules)])
    results = np.zeros(starts[-1], TEST_RESULT)
    results["condition"] = [condition for rule in rules for condition in rule]
    bitsets = coverage.bitsets  # Reading this computes the new ones, which no two threads may do.

    def drop_from(first: int) -> np.ndarray:
        return _drop_conditions(
            results,
            starts[first : first + _RULES_PER_TASK + 1],
            np.array(labels[first : first + _RULES_PER_TASK], np.int64),
            bitsets,
            coverage.all_rows if among is None else among,
            coverage.targets,
            coverage.squared_targets,
            float(alpha),
            TESTS.index(test) if coverage.training.target.classes else WELCH,
            int(max_length or len(results)),
        )

    firsts = range(0, max(len(rules), 1), _RULES_PER_TASK)
    first_kept = np.concatenate(thread_map(drop_from, firsts, n_threads))
    return SimplifiedRules(coverage, results, starts, first_kept)


def final_tests(
    coverage: Coverage,
    rule: ConditionIds,
    label: int,
    alpha: float,
    test: str,
    reaching: np.ndarray,
) -> list[ConditionTest]:
    """The tests of a rule in a finished list, on the rows `reaching` it. Nothing is dropped."""
    tested = drop_weak_conditions(
        coverage, [rule], [label], alpha, test, among=reaching, max_length=_DROP_NONE
    )
    return [
        replace(
            result,
            kept=True,
            reason=result.reason if result.kept else "chosen by the search",
            rows="rows that reach the rule",
        )
        for result in tested.tests(0)
    ]
