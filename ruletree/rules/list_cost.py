"""What an ordered list of rules loses on the training rows, and what one more rule would save.

Each rule predicts what is best for the rows that it decides, so a list's loss follows from one
tally for each rule and one for the default.
"""

from typing import NamedTuple

import numpy as np

from ruletree.model.compiled import compiled, inlined
from ruletree.rules.coverage import Ledger, add_row, lowest_bit


class Pool(NamedTuple):
    """The candidate rules, and the rows that they are judged on."""

    bits: np.ndarray  # For each candidate, the rows that it matches.
    all_rows: np.ndarray
    ledger: Ledger


@inlined
def _loss(tallies: np.ndarray, which: int, is_numeric: bool) -> float:
    """The squared error about the mean, or the weight outside the heaviest class."""
    if is_numeric:
        weight = tallies[which, 0]
        return tallies[which, 2] - tallies[which, 1] ** 2 / weight if weight > 1e-9 else 0.0
    total = most = 0.0
    for slot in range(tallies.shape[1]):
        total, most = total + tallies[which, slot], max(most, tallies[which, slot])
    return total - most


@compiled
def assign(pool: Pool, chosen: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss of the list, the position in it that decides each row, and each position's tally."""
    ledger, left, loss = pool.ledger, pool.all_rows.copy(), 0.0
    deciders = np.empty(len(ledger.weights), np.uint32)
    tallies = np.zeros((len(chosen) + 1, ledger.n_slots))
    for position in range(len(chosen) + 1):
        matches = pool.bits[chosen[position]] if position < len(chosen) else pool.all_rows
        for index in range(len(left)):
            word = left[index] & matches[index]
            left[index] ^= word
            while word:
                row = 64 * index + lowest_bit(word)
                deciders[row] = position
                add_row(tallies, position, row, ledger)
                word &= word - np.uint64(1)
        loss += _loss(tallies, position, len(ledger.values) > 0)
    return loss, deciders, tallies


@compiled
def insertions(pool: Pool, chosen: np.ndarray, tried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each tried candidate, the least loss of the list with it, and the position giving that.

    Put at position p, a candidate takes its rows from every rule at p or later. So one pass over
    its rows, tallied by the rule that decides them now, prices all positions at once.
    """
    ledger, is_numeric, n_positions = pool.ledger, len(pool.ledger.values) > 0, len(chosen) + 1
    loss, deciders, tallies = assign(pool, chosen)
    parts, scratch = np.zeros((n_positions, ledger.n_slots)), np.zeros((2, ledger.n_slots))
    losses, positions = np.full(len(tried), np.inf), np.zeros(len(tried), np.int64)
    for which, candidate in enumerate(tried):
        for index in range(len(pool.all_rows)):
            word = pool.bits[candidate, index]
            while word:
                row = 64 * index + lowest_bit(word)
                add_row(parts, deciders[np.uint64(row)], row, ledger)
                word &= word - np.uint64(1)
        others = loss
        for slot in range(ledger.n_slots):
            scratch[0, slot] = 0.0
        for position in range(n_positions - 1, -1, -1):
            for slot in range(ledger.n_slots):
                scratch[0, slot] += parts[position, slot]
                scratch[1, slot] = tallies[position, slot] - parts[position, slot]
                parts[position, slot] = 0.0
            others += _loss(scratch, 1, is_numeric) - _loss(tallies, position, is_numeric)
            total = others + _loss(scratch, 0, is_numeric)
            if total < losses[which] - 1e-9:
                losses[which], positions[which] = total, position
    return losses, positions
