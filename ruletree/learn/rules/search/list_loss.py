"""What an ordered list of rules loses on the training rows, and what one more rule would save.

Each rule predicts what is best for the rows that it decides, so a list's loss follows from one
tally for each rule and one for the default. Here a list is a matrix with a line of condition ids
for each rule, padded with `NO_CONDITION`.

Constraints are part of the loss. A rule that breaks one counts as wrong on all the rows that it
decides, so a list is better without it.
"""

from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import any_int, compiled, inlined
from ruletree.learn.rules.coverage import Coverage, RowTargets, add_row, lowest_bit
from ruletree.learn.rules.list_constraints import BEST_CLASS, NO_CLASS, ListConstraints

NO_CONDITION = -1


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
        """The rows of a coverage, with no minimum support. The arrays are in the table's order."""
        classes = [constraints.class_of([condition]) for condition in coverage.conditions]
        return ScoringRows(
            coverage.bitsets,
            coverage.all_rows,
            coverage.targets._replace(weights=costs[coverage.order]),
            real_rows[coverage.order],
            np.array(classes, np.int64),
            np.zeros(coverage.targets.tally_size),
        )


class Assignment(NamedTuple):
    """How a list shares the rows among its rules, and its loss on them."""

    loss: float
    row_slots: np.ndarray  # For each row, where its weight is in the flattened tallies.
    tallies: np.ndarray  # For each rule, and last the default.
    supports: np.ndarray  # Likewise, the real rows that it decides,
    labels: np.ndarray  # the class that it must give,
    losses: np.ndarray  # and its part of the loss.


@inlined
def _required_class(rules: np.ndarray, rule: int, condition_classes: np.ndarray) -> int:
    """The class that all of a rule's conditions allow."""
    label = BEST_CLASS
    for slot in range(rules.shape[1]):
        if rules[rule, slot] != NO_CONDITION:
            required = condition_classes[rules[rule, slot]]
            if label == BEST_CLASS:
                label = required
            elif required not in (BEST_CLASS, label):
                return NO_CLASS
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
    """The squared error about the mean, or the weight outside the class that is predicted."""
    if is_numeric:
        weight = tallies[which, 0]
        return tallies[which, 2] - tallies[which, 1] ** 2 / weight if weight > 1e-9 else 0.0
    total = largest = 0.0
    best = 0
    for slot in range(tallies.shape[1]):
        total += tallies[which, slot]
        if tallies[which, slot] > largest:
            largest = tallies[which, slot]
            best = slot
    predicted = best if label == BEST_CLASS else label
    if predicted == NO_CLASS or support < min_support[predicted] - 1e-7:
        return total
    return total - tallies[which, predicted]


@inlined
def _match(
    matches: np.ndarray, among: np.ndarray, rules: np.ndarray, rule: int, bitsets: np.ndarray
) -> None:
    """Set `matches` to the rows `among` that match a rule. Past the last rule is the default."""
    for index in range(len(matches)):
        matches[index] = among[index]
    n_slots = rules.shape[1] if rule < len(rules) else 0
    for slot in range(n_slots):
        if rules[rule, slot] != NO_CONDITION:
            condition = np.uint64(rules[rule, slot])
            for index in range(len(matches)):
                matches[index] &= bitsets[condition, index]


@compiled
def assign_rows(rows: ScoringRows, rules: np.ndarray) -> Assignment:
    """Give each row to the first rule that matches it."""
    targets = rows.targets
    is_numeric = len(targets.values) > 0
    undecided = rows.all_rows.copy()
    matches = rows.all_rows.copy()
    row_slots = np.empty(len(targets.weights), np.uint32)
    tallies = np.zeros((len(rules) + 1, targets.tally_size))
    supports = np.zeros(len(rules) + 1)
    labels = np.empty(len(rules) + 1, np.int64)
    losses = np.zeros(len(rules) + 1)
    loss = 0.0
    for position in range(len(rules) + 1):
        _match(matches, undecided, rules, position, rows.bitsets)
        for index in range(len(undecided)):
            word = matches[index]
            undecided[index] ^= word
            while word:
                row = 64 * index + lowest_bit(word)
                slot = 0 if is_numeric else np.int64(targets.labels[np.uint64(row)])
                row_slots[np.uint64(row)] = position * targets.tally_size + slot
                add_row(tallies, position, row, targets)
                supports[position] += rows.real_rows[np.uint64(row)]
                word &= word - np.uint64(1)
        if position < len(rules):
            labels[position] = _required_class(rules, position, rows.condition_classes)
        else:
            labels[position] = rows.default_class
            supports[position] = np.inf  # The default needs none.
        losses[position] = _loss(
            tallies, position, is_numeric, labels[position], supports[position], rows.min_support
        )
        loss += losses[position]
    return Assignment(loss, row_slots, tallies, supports, labels, losses)


_NEW_RULE = 0
_OLD_RULE = 1


@compiled
def best_insertions(
    rows: ScoringRows, assignment: Assignment, new_rules: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each new rule, the least loss of the list with it, and the position that gives it.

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
    targets = rows.targets
    weights = targets.weights
    values = targets.values
    is_numeric = len(values) > 0
    real_rows = rows.real_rows
    min_support = rows.min_support
    loss, row_slots, tallies, supports, labels, old_losses = assignment
    matches = rows.all_rows.copy()
    taken = np.zeros(tallies.size)  # The part of each tally that the new rule matches.
    taken_rows = np.zeros(tallies.size)  # The same in real rows.
    changed = np.zeros((2, targets.tally_size))  # The new rule's tally, and what an old one keeps.
    losses = np.empty(len(new_rules))
    positions = np.zeros(len(new_rules), np.int64)
    for rule in range(len(new_rules)):
        _match(matches, rows.all_rows, new_rules, rule, rows.bitsets)
        for index in range(len(matches)):
            word = matches[index]
            while word:
                row = np.uint64(64 * index + lowest_bit(word))
                taken[row_slots[row]] += weights[row]
                taken_rows[row_slots[row]] += real_rows[row]
                if is_numeric:
                    taken[row_slots[row] + 1] += weights[row] * values[row]
                    taken[row_slots[row] + 2] += weights[row] * values[row] ** 2
                word &= word - np.uint64(1)

        losses[rule] = np.inf
        loss_of_old_rules = loss
        label = _required_class(new_rules, rule, rows.condition_classes)
        support = 0.0
        for slot in range(targets.tally_size):
            changed[_NEW_RULE, slot] = 0.0
        for position in range(len(tallies) - 1, -1, -1):
            start = position * targets.tally_size
            loses_rows = False
            for slot in range(targets.tally_size):  # Without a branch, as this loop is hot.
                at = np.uint64(start + slot)
                loses_rows |= taken[at] + taken_rows[at] != 0
            if not loses_rows:
                continue
            lost_rows = 0.0
            for slot in range(targets.tally_size):
                changed[_NEW_RULE, slot] += taken[start + slot]
                changed[_OLD_RULE, slot] = tallies[position, slot] - taken[start + slot]
                lost_rows += taken_rows[start + slot]
                taken[start + slot] = 0.0
                taken_rows[start + slot] = 0.0
            support += lost_rows
            kept_rows = supports[position] - lost_rows
            after = _loss(
                changed, any_int(_OLD_RULE), is_numeric, labels[position], kept_rows, min_support
            )
            loss_of_old_rules += after - old_losses[position]
            loss_of_new_rule = _loss(
                changed, any_int(_NEW_RULE), is_numeric, label, support, min_support
            )
            total = loss_of_old_rules + loss_of_new_rule
            if total < losses[rule] - 1e-7:
                losses[rule] = total
                positions[rule] = position
    return losses, positions
