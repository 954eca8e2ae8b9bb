"""What an ordered list of rules costs: its loss on the training rows, and its length.

Each rule predicts what is best for the rows that it decides, so a list's loss follows from one
tally for each rule and one for the default. Here a list is a matrix with a line of condition ids
for each rule, padded with `NO_CONDITION`.

Constraints are part of the loss. A rule that breaks one counts as wrong on all the rows that it
decides, so a list is better without it.
"""

from math import comb, log
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled, count_bits, inlined, inner, trailing_zeros
from ruletree.columns.column import Column
from ruletree.learn.coverage import Coverage, RowTargets, add_row, count_rows
from ruletree.learn.rules.settings import BEST_CLASS, NO_CLASS, RULE_OVERHEAD, ListConstraints
from ruletree.model.core.condition import Condition

NO_CONDITION = -1
_TIE_BREAK = 1e-4
_PER_EXTRA_CATEGORY = 0.5
_FOR_OR_MISSING = 0.25
_LOG_WAYS_OF_A_CUT = 4.0  # About 30 distinct places, and two sides.
_LOG_WAYS_PER_CONDITION = 6.0  # With the choice of its column.
_NARROW_BAND = 0.15  # As a share of the rows.
_NOT_A_BOUND = -1


class ScoringRows(NamedTuple):
    """The rows that a list's loss is summed over, in a form that compiled code takes."""

    bitsets: np.ndarray  # For each condition, the rows that pass it.
    all_rows: np.ndarray
    targets: RowTargets  # Its weights are the costs of errors.
    real_rows: np.ndarray  # How many each row stands for, which is none if it is synthetic.
    condition_classes: np.ndarray  # For each condition, the class that a rule with it must give.
    min_support: np.ndarray  # For each class, the real rows that a rule for it must decide.
    default_class: int = BEST_CLASS  # What the default predicts.

    @staticmethod
    def of(
        coverage: Coverage, costs: np.ndarray, real_rows: np.ndarray, constraints: ListConstraints
    ) -> "ScoringRows":
        """Build from `coverage`, with no minimum support. Give the arrays in table row order."""
        classes = [constraints.class_of([condition]) for condition in coverage.conditions]
        return ScoringRows(
            coverage.bitsets,
            coverage.all_rows,
            coverage.targets._replace(weights=costs[coverage.order]),
            real_rows[coverage.order],
            np.array(classes, np.int64),
            np.zeros(coverage.targets.tally_size),
        )


RULE_SHARE = np.dtype([("support", np.float64), ("label", np.int64), ("loss", np.float64)])
"""For one rule: how many real rows it decides, its required class, and its loss on its rows."""


class Assignment(NamedTuple):
    """Which rule of a list is the first to match each row, and the resulting loss."""

    loss: float
    row_slots: np.ndarray  # For each row, where its weight is in the flattened tallies.
    tallies: np.ndarray  # For each rule, and last the default, the tally of the rows it decides.
    shares: np.ndarray  # For each of those, a RULE_SHARE.


def assign_rows(rows: ScoringRows, rules: np.ndarray) -> Assignment:
    """Give each row to the first rule that matches it."""
    row_slots = np.empty(len(rows.real_rows), np.uint32)
    tallies = np.zeros((len(rules) + 1, rows.targets.tally_size))
    shares = np.zeros(len(rules) + 1, RULE_SHARE)
    undecided, matches = rows.all_rows.copy(), rows.all_rows.copy()
    loss = _assign_rows(rows, rules, row_slots, tallies, shares, undecided, matches)
    return Assignment(loss, row_slots, tallies, shares)


@compiled
def _assign_rows(
    rows: ScoringRows,
    rules: np.ndarray,
    row_slots: np.ndarray,
    tallies: np.ndarray,
    shares: np.ndarray,
    undecided: np.ndarray,
    matches: np.ndarray,
) -> float:
    targets = rows.targets
    is_numeric = len(targets.values) > 0
    loss = 0.0
    for position in range(len(rules) + 1):
        label = _match(matches, undecided, rules, position, rows.bitsets, rows.condition_classes)
        support = 0.0
        for index in range(len(undecided)):
            word = matches[index]
            undecided[index] ^= word
            while word:
                row = np.uint64(64 * index + trailing_zeros(word))
                row_slots[row] = position * targets.tally_size + targets.labels[row]
                add_row(tallies, position, row, targets)
                support += rows.real_rows[row]
                word &= word - np.uint64(1)
        if position == len(rules):
            label, support = rows.default_class, np.inf  # The default needs no support.
        share = shares[position]
        share["label"], share["support"] = label, support
        share["loss"] = _loss(tallies, position, is_numeric, label, support, rows.min_support)
        loss += share["loss"]
    return loss


def best_insertions(
    rows: ScoringRows, assignment: Assignment, new_rules: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the least loss of the list with each new rule, and the position that gives it.

    Put at position p, a rule takes its rows from every rule at p or later. So one pass over its
    rows, tallied by the rule that decides them now, gives the loss at every position. With tallies
    as (good, bad), for a list that now makes 1 + 4 = 5 errors:

                   decides    of which the new rule matches
        rule 0      (1, 9)    (1, 0)
        default    (20, 4)    (0, 3)

    Before the default, the new rule takes (0, 3) and leaves it (20, 1): 1 + 0 + 1 = 2 errors.
    Before rule 0, it takes (1, 3) and leaves that rule (0, 9): 1 + 0 + 1 = 2 errors again. Of equal
    positions the later one is taken, here 1.
    """
    losses, positions = np.full(len(new_rules), np.inf), np.zeros(len(new_rules), np.int64)
    taken, changed = np.zeros((2, assignment.tallies.size)), np.zeros((2, rows.targets.tally_size))
    matches = np.zeros((2, len(rows.all_rows)), np.uint64)
    _try_insertions(rows, assignment, new_rules, losses, positions, taken, changed, matches)
    return losses, positions


@compiled
def _try_insertions(
    rows: ScoringRows,
    assignment: Assignment,
    new_rules: np.ndarray,
    losses: np.ndarray,
    positions: np.ndarray,
    taken_parts: np.ndarray,
    changed: np.ndarray,
    bitsets: np.ndarray,
) -> None:
    """Do the work of `best_insertions`. `changed` holds the new rule's tally, and an old one's.

    Most rules match nearly the same rows as the one before, so only the difference is tallied.
    """
    matches, tallied = bitsets[0], bitsets[1]
    _, values, weights, tally_size = rows.targets
    is_numeric = len(values) > 0
    real_rows, min_support = rows.real_rows, rows.min_support
    loss, row_slots, tallies, shares = assignment
    # The part of each tally that the new rule matches, and the same in real rows.
    taken, taken_rows = taken_parts[0], taken_parts[1]
    for rule in range(len(new_rules)):
        label = _match(
            matches, rows.all_rows, new_rules, rule, rows.bitsets, rows.condition_classes
        )
        saving = 0
        for index in range(len(matches)):
            saving += count_bits(matches[index]) - count_bits(matches[index] ^ tallied[index])
        if saving <= 0:
            for index in range(len(matches)):
                tallied[index] = 0
            for slot in range(len(taken)):
                taken[slot] = taken_rows[slot] = 0.0
        for index in range(len(matches)):
            word = matches[index] ^ tallied[index]
            while word:
                bit = np.uint64(trailing_zeros(word))
                row = np.uint64(64 * index) + bit
                sign = 2.0 * (matches[index] >> bit & np.uint64(1)) - 1.0
                weight = sign * weights[row]
                taken[row_slots[row]] += weight
                taken_rows[row_slots[row]] += sign * real_rows[row]
                if is_numeric:
                    taken[row_slots[row] + 1] += weight * values[row]
                    taken[row_slots[row] + 2] += weight * (values[row] * values[row])
                word &= word - np.uint64(1)
            tallied[index] = matches[index]

        loss_of_old_rules, support = loss, 0.0
        for slot in range(tally_size):
            changed[0, slot] = 0.0
        for position in range(len(tallies) - 1, -1, -1):
            start = position * tally_size
            loses_rows = False
            for slot in range(tally_size):  # Without an `if`, as this loop is hot.
                at = np.uint64(start + slot)
                loses_rows |= taken[at] + taken_rows[at] > 1e-9
            if not loses_rows:
                continue
            lost_rows = 0.0
            for slot in range(tally_size):
                at = np.uint64(start + slot)
                changed[0, slot] += taken[at]
                changed[1, slot] = tallies[position, slot] - taken[at]
                lost_rows += taken_rows[at]
            support += lost_rows
            old = shares[position]
            after = _loss(
                changed, 1, is_numeric, old["label"], old["support"] - lost_rows, min_support
            )
            loss_of_old_rules += after - old["loss"]
            total = loss_of_old_rules + _loss(changed, 0, is_numeric, label, support, min_support)
            if total < losses[rule] - 1e-7:
                losses[rule], positions[rule] = total, position


@inner
def _match(
    matches: np.ndarray,
    among: np.ndarray,
    rules: np.ndarray,
    rule: int,
    bitsets: np.ndarray,
    condition_classes: np.ndarray,
) -> int:
    """Set `matches` to the rows `among` that match a rule, and return the class that it must give.

    Past the last rule comes the default, which matches them all.
    """
    for index in range(len(matches)):
        matches[index] = among[index]
    label = BEST_CLASS
    for slot in range(rules.shape[1] if rule < len(rules) else 0):
        if rules[rule, slot] != NO_CONDITION:
            condition = np.uint64(rules[rule, slot])
            for index in range(len(matches)):
                matches[index] &= bitsets[condition, index]
            required = condition_classes[condition]
            if label == BEST_CLASS:
                label = required
            elif required != BEST_CLASS:
                label = label if label == required else NO_CLASS
    return label


@inlined
def _loss(
    tallies: np.ndarray,
    which: int,
    is_numeric: bool,
    label: int,
    support: float,
    min_support: np.ndarray,
) -> float:
    """Return a tally's squared error about its mean, or its weight outside the predicted class."""
    if is_numeric:
        weight, summed = tallies[which, 0], tallies[which, 1]
        if support < min_support[0] - 1e-7:  # Too few rows get no more than the overall mean.
            return tallies[which, 2]
        return tallies[which, 2] - summed * summed / weight if weight > 1e-9 else 0.0
    total = largest = 0.0
    best = 0
    for slot in range(tallies.shape[1]):
        total += tallies[which, slot]
        if tallies[which, slot] > largest:
            largest, best = tallies[which, slot], slot
    predicted = best if label == BEST_CLASS else label
    if predicted == NO_CLASS or support < min_support[predicted] - 1e-7:
        return total
    return total - tallies[which, predicted]


class ConditionLengths(NamedTuple):
    """What each condition id adds to the length that a rule is charged for."""

    lengths: np.ndarray
    bounded_columns: np.ndarray  # The position of the column, for a bound.
    shares: np.ndarray  # Of the rows that have a value, those that pass a bound.

    @staticmethod
    def of(coverage: Coverage, prices_values: bool) -> "ConditionLengths":
        """Compute each length. `prices_values` adds to long category sets and narrow intervals."""
        schema = coverage.training.schema
        lengths = np.array([_plain_length(condition) for condition in coverage.conditions])
        bounded_columns = np.full(len(lengths), _NOT_A_BOUND)
        shares = np.zeros(len(lengths))
        if not prices_values:
            return ConditionLengths(lengths, bounded_columns, shares)
        n_passing = count_rows(coverage.bitsets)
        n_missing: dict[str, int] = {}
        for index, condition in enumerate(coverage.conditions):
            name = condition.column
            if says_or_missing(condition):
                lengths[index] += _FOR_OR_MISSING
            if condition.is_set:
                lengths[index] += _set_surcharge(condition, schema[name])
            elif condition.direction:
                if name not in n_missing:
                    n_missing[name] = int(np.isnan(coverage.column(name)).sum())
                n_known = n_passing[index] - (n_missing[name] if condition.missing_passes else 0)
                shares[index] = n_known / max(len(coverage.order) - n_missing[name], 1)
                bounded_columns[index] = schema.positions[name]
        return ConditionLengths(lengths, bounded_columns, shares)


def says_or_missing(condition: Condition) -> bool:
    """Say whether a condition ends in "or missing", as in "age > 40 or missing"."""
    return condition.missing_passes and condition.operator != "is missing"


def _plain_length(condition: Condition) -> float:
    """Return a condition's base length: 1, adjusted slightly so that simpler ones win ties."""
    if condition.scale == "presence":
        return 1 - _TIE_BREAK * (2 if condition.missing_passes else 1)
    return 1 + _TIE_BREAK * (len(condition.categories or ()) + condition.missing_passes)


def _set_surcharge(condition: Condition, column: Column) -> float:
    """Return a category set's extra length, for its size and the number of sets of that size."""
    log_ways = log(comb(len(column.categories), len(condition.operand)))
    for_choice = max(0.0, log_ways - _LOG_WAYS_OF_A_CUT) / _LOG_WAYS_PER_CONDITION
    return _PER_EXTRA_CATEGORY * (condition.n_values - 1) + for_choice


def rule_lengths(rules: np.ndarray, conditions: ConditionLengths) -> np.ndarray:
    """Return the length that each rule is charged for, in conditions.

    A narrow band costs a condition more for each halving, which doubles the places for it. Bounds
    that pass 60% and 41% of the rows from opposite sides leave a band of 1%.
    """
    totals = np.full(len(rules), RULE_OVERHEAD)
    _add_lengths(rules, *conditions, totals)
    return totals


@compiled
def _add_lengths(
    rules: np.ndarray,
    lengths: np.ndarray,
    bounded_columns: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
) -> None:
    for rule in range(len(rules)):
        for slot in range(rules.shape[1]):
            condition = rules[rule, slot]
            if condition == NO_CONDITION:
                continue
            totals[rule] += lengths[condition]
            if bounded_columns[condition] == _NOT_A_BOUND:
                continue
            for earlier in range(slot):
                other = rules[rule, earlier]
                if other != NO_CONDITION and bounded_columns[other] == bounded_columns[condition]:
                    # Two bounds from one side may be charged too, but one of them is needless.
                    band = max(shares[condition] + shares[other] - 1, 1e-6)
                    totals[rule] += max(0.0, np.log2(_NARROW_BAND / band))
