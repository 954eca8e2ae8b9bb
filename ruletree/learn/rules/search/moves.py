"""The rules that a search may try in place of one that it has."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ruletree.learn.rules.candidates import Candidate
from ruletree.learn.rules.coverage import Coverage, count_rows
from ruletree.learn.rules.search.lengths import ConditionLengths, rule_lengths, says_or_missing
from ruletree.learn.rules.search.list_loss import NO_CONDITION

_N_SIMILAR_CANDIDATES = 60
_N_SIMILAR_CONDITIONS = 40
_N_SHORTER_SETS = 10
_CLEARLY_SHORTER = 0.25
_SMALL_SET = 4


class Replacements(NamedTuple):
    """What may replace one rule."""

    similar_candidates: np.ndarray  # The indexes of those that match nearly the same rows.
    edits: np.ndarray  # The rule itself, and then the rule with one condition changed.


def add_shorter_sets(coverage: Coverage) -> None:
    """Give ids to parts of each set of categories, so that an edit can shorten it.

    The parts are each category alone, the commonest few, and a small set less any one.
    """
    schema = coverage.training.schema

    @cache
    def n_rows_by_code(name: str) -> np.ndarray:
        values = coverage.column(name)
        known = ~np.isnan(values)
        weights = coverage.targets.weights[known]
        return np.bincount(values[known].astype(int), weights, len(schema[name].categories))

    seen = set()
    for condition in list(coverage.conditions):
        if not condition.is_set or condition.n_values == 1:
            continue
        column = schema[condition.column]
        codes = [column.codes[category] for category in condition.operand]
        codes.sort(key=n_rows_by_code(column.name).__getitem__, reverse=True)
        parts = [[code] for code in codes[:_N_SIMILAR_CONDITIONS]]
        parts += [codes[:size] for size in range(2, min(len(codes), _SMALL_SET))]
        if len(codes) <= _SMALL_SET:
            parts += map(list, combinations(codes, len(codes) - 1))
        for part in map(sorted, parts):
            key = (column.name, condition.operator, condition.missing_passes, *part)
            if key not in seen:  # Most are, and making a condition takes longer.
                seen.add(key)
                categories = tuple(column.categories[code] for code in part)
                coverage.ids([condition.replaced(operand=categories)])


def add_without_missing(coverage: Coverage) -> None:
    """Give an id to each condition less its "or missing", so that an edit can drop that."""
    with_missing = filter(says_or_missing, coverage.conditions)
    coverage.ids([condition.replaced(missing_passes=False) for condition in with_missing])


class MoveGenerator:
    """The candidates, and the `Replacements` of any rule.

    A rule is a line of condition ids, as in `list_loss`.
    """

    def __init__(
        self,
        candidates: Sequence[Candidate],
        coverage: Coverage,
        max_length: int | None,
        lengths: ConditionLengths,
    ) -> None:
        # Even the longest candidate gets room for one more condition.
        width = max((len(candidate.conditions) for candidate in candidates), default=0) + 1
        if max_length is not None:
            width = min(width, max_length)
        self.candidates = np.full((len(candidates), width), NO_CONDITION)
        self._matches = np.empty((len(candidates), len(coverage.all_rows)), np.uint64)
        for index, candidate in enumerate(candidates):
            self.candidates[index, : len(candidate.conditions)] = candidate.conditions
            self._matches[index] = coverage.matching(candidate.conditions)
        self._supports = count_rows(self._matches)
        self._coverage = coverage
        self._lengths = lengths
        # Conditions of one kind have the same column, and the same operator or else are sets.
        kinds: dict[tuple[str, str], int] = {}
        keys = [(c.column, c.operator if c.direction else c.scale) for c in coverage.conditions]
        self._kinds = np.array([kinds.setdefault(key, len(kinds)) for key in keys])
        self.of = cache(self._neighbours)
        self._similar_conditions = cache(self._find_similar_conditions)

    def lengths(self, rules: np.ndarray) -> np.ndarray:
        """For each rule, the number of conditions that it is charged for."""
        return rule_lengths(rules, self._lengths)

    def _neighbours(self, rule: tuple[int, ...]) -> Replacements:
        """An edit drops a condition, exchanges it for a similar one, or adds one.

        Those that may be added come from the similar candidates.
        """
        conditions = [condition for condition in rule if condition != NO_CONDITION]
        similar = self._similar_candidates(conditions)
        edits = [np.array([rule])]
        for slot, condition in enumerate(rule):
            if condition != NO_CONDITION:
                options = self._similar_conditions(condition)
                if len(conditions) > 1:
                    options = np.append(options, NO_CONDITION)
            elif slot == rule.index(NO_CONDITION):  # The first free slot.
                options = np.setdiff1d(self.candidates[similar], rule)
            else:
                continue
            edited = np.tile(rule, (len(options), 1))
            edited[:, slot] = options
            edits.append(edited)
        return Replacements(similar, np.concatenate(edits))

    def _similar_candidates(self, conditions: list[int]) -> np.ndarray:
        """By the Jaccard index of the rows that they match."""
        matches = self._coverage.matching(conditions)
        both = count_rows(self._matches & matches)
        either = self._supports + count_rows(matches) - both
        overlaps = both / (either + 1)
        return np.argsort(-overlaps, kind="stable")[:_N_SIMILAR_CANDIDATES]

    def _find_similar_conditions(self, condition: int) -> np.ndarray:
        """The conditions of the same kind that differ from this one on the fewest rows.

        The nearest of the shorter sets are among them, however far those are.
        """
        bitsets = self._coverage.bitsets
        same_kind = np.flatnonzero(self._kinds == self._kinds[condition])
        n_differing = count_rows(bitsets[same_kind] ^ bitsets[condition])
        ranked = same_kind[np.argsort(n_differing, kind="stable")]
        nearest, others = np.split(ranked, [_N_SIMILAR_CONDITIONS])
        lengths = self._lengths.lengths
        shorter = others[lengths[others] < lengths[condition] - _CLEARLY_SHORTER]
        return np.append(nearest, shorter[:_N_SHORTER_SETS])
