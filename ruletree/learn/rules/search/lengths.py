"""The length that a rule is charged for, in conditions."""

from math import comb, log
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled
from ruletree.columns.column import Column
from ruletree.learn.rules.coverage import Coverage, count_rows
from ruletree.learn.rules.pricing import RULE_OVERHEAD
from ruletree.learn.rules.search.list_loss import NO_CONDITION
from ruletree.model.core.condition import Condition

_TIE_BREAK = 1e-4
_PER_EXTRA_CATEGORY = 0.5
_FOR_OR_MISSING = 0.25
_LOG_WAYS_OF_A_CUT = 4.0  # About 30 distinct places, and two sides.
_LOG_WAYS_PER_CONDITION = 6.0  # With the choice of its column.
_NARROW_BAND = 0.15  # As a share of the rows.
_NOT_A_BOUND = -1


class ConditionLengths(NamedTuple):
    """For each condition id, what `rule_lengths` needs."""

    lengths: np.ndarray
    bounded_columns: np.ndarray  # The position of the column, for a bound.
    shares: np.ndarray  # Of the rows that have a value, those that pass a bound.

    @staticmethod
    def of(coverage: Coverage, prices_values: bool) -> "ConditionLengths":
        """Without `prices_values`, a long set or a narrow band costs no more than another."""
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
    """Whether it passes missing values beside others."""
    return condition.missing_passes and condition.operator != "is missing"


def _plain_length(condition: Condition) -> float:
    """One, give or take a little, so that of two equal conditions the easier to read wins."""
    if condition.scale == "presence":
        return 1 - _TIE_BREAK * (2 if condition.missing_passes else 1)
    n_options = len(condition.categories or ())
    if condition.missing_passes:
        n_options += 1
    return 1 + _TIE_BREAK * n_options


def _set_surcharge(condition: Condition, column: Column) -> float:
    """For the categories to read, and for the sets of that size from which chance could pick."""
    log_ways = log(comb(len(column.categories), len(condition.operand)))
    for_choice = max(0.0, log_ways - _LOG_WAYS_OF_A_CUT) / _LOG_WAYS_PER_CONDITION
    return _PER_EXTRA_CATEGORY * (condition.n_values - 1) + for_choice


@compiled
def rule_lengths(rules: np.ndarray, conditions: ConditionLengths) -> np.ndarray:
    """A narrow band costs a condition more for each halving, which doubles the places for it.

    Bounds that pass 60% and 41% of the rows from opposite sides leave a band of 1%.
    """
    lengths, bounded_columns, shares = conditions
    totals = np.full(len(rules), RULE_OVERHEAD)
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
    return totals
