"""The rules that a search chooses from: the simplified paths to the nodes of several trees."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import starmap
from math import isclose, lgamma, log
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from ruletree._base.compiled import compiled, count_bits
from ruletree._base.threads import thread_map
from ruletree.columns.column import Column
from ruletree.data.per_row import design_effects, effective_table
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedRows
from ruletree.learn.additive.families import BINOMIAL
from ruletree.learn.additive.smoothing import global_p_value
from ruletree.learn.condition_tests import SimplifiedRule, drop_weak_conditions
from ruletree.learn.coverage import ConditionIds, Coverage
from ruletree.learn.rules.settings import ListConstraints, SearchSettings
from ruletree.learn.trees.draft import draft_to_tree
from ruletree.learn.trees.grower import Grower, GrowthSettings
from ruletree.learn.trees.sorting import presort, reweighted
from ruletree.learn.trees.thresholds import place_thresholds
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import Box, Region
from ruletree.model.trees.tree import Tree

# What each tree but the first sees.
_ROW_SHARE = 0.8
_COLUMN_SHARE = 0.7

_SIGNIFICANCE_LEVEL = 0.05
_TREND_LEVEL = 0.02
_MAX_TESTED_CLASSES = 10
_MIN_ROWS_TO_TEST = 50
_WORDS_COMPARED = 8  # Of a bitset. The rows' order is random, so these are a sample.
_DISTINCT_CUTS = 30  # Neighbouring cuts of a column are nearly the same test.


class CandidateRule(NamedTuple):
    """The path to a tree's node, without its weak conditions."""

    node: int
    tested: SimplifiedRule


def grow_trees(
    training: LabelledRows,
    settings: SearchSettings,
    random: np.random.Generator,
    n_threads: int,
    *,
    criterion: str,
    min_samples_leaf: float,
    max_rows: int,
    max_leaves: int | None = None,
) -> list[Tree]:
    """Grow trees: the first on all rows and columns, the others on samples of both.

    No tree sees more than `max_rows` rows. With `max_leaves`, each keeps its best splits.
    """
    # Only the ratios of class weights should matter, and not how many rows they resemble.
    mean_cost = training.costs.sum() / training.weights.sum()
    if mean_cost and not isclose(mean_cost, 1):
        training = replace(training, class_weights=training.class_weights / mean_cost)
    rows = presort(training, n_threads, training.column_order(settings.left_out))
    sampler = StratifiedSampler(training)
    growth = GrowthSettings(
        criterion=criterion,
        categorical_splits="binary",
        min_samples_leaf=min_samples_leaf,
        max_leaf_nodes=max_leaves,
        n_kept_splits=1 if max_leaves else 0,  # Their gains say which are best.
    )
    n_sampled_columns = max(1, round(_COLUMN_SHARE * len(rows.columns)))
    on_all_columns = Grower(training, growth)
    on_sampled_columns = Grower(training, replace(growth, max_features=n_sampled_columns))

    def grow(job: tuple[int, np.random.Generator]) -> Tree:
        index, random = job
        grower = on_all_columns if index == 0 else on_sampled_columns
        row_share = min(1.0 if index == 0 else _ROW_SHARE, max_rows / len(training))
        shares = sampler.sample(random, row_share)[rows.instances["row"]]
        sample = reweighted(rows, shares if shares.any() else np.ones(len(shares)))
        draft = grower.grow(sample, seed=int(random.integers(1, 2**31 - 1)))
        place_thresholds(draft, sample.instances, on_all_columns.cells, "round")
        return draft_to_tree(draft, training)

    return thread_map(grow, enumerate(random.spawn(settings.n_estimators)), n_threads)


class PathIds:
    """A function from the region of a tree's node to the ids of the conditions that describe it.

    A column that had no missing value in training gets no "or missing", which would lack evidence.
    """

    def __init__(self, coverage: Coverage, may_say_is_not: bool) -> None:
        self._coverage, self._may_say_is_not = coverage, may_say_is_not
        self._columns_with_missing = coverage.training.columns_with_missing
        self._of_column = cache(self._column_ids)  # A node shares all but one with its parent.

    def __call__(self, box: Box) -> tuple[int, ...]:
        return sum(starmap(self._of_column, box.items()), ())

    def _column_ids(self, name: str, region: Region) -> tuple[int, ...]:
        column = self._coverage.training.schema[name]
        if name not in self._columns_with_missing:
            region = replace(region, missing=False)
        conditions = region.conditions(column)
        if self._may_say_is_not:
            conditions = [from_shorter_side(own, column) for own in conditions]
        return tuple(self._coverage.ids(conditions))


def from_shorter_side(condition: Condition, column: Column) -> Condition:
    """Rewrite "in" most of a column's categories as "not in" the rest. Others are unchanged."""
    if not condition.is_one_of:
        return condition
    if not len(column.categories) / 2 < len(condition.operand) < len(column.categories):
        return condition
    listed = set(condition.operand)
    others = tuple(category for category in column.categories if category not in listed)
    return Condition(column.name, "not in", others, missing_passes=condition.missing_passes)


def allowed_ids(
    path: tuple[int, ...], code: int, coverage: Coverage, constraints: ListConstraints
) -> tuple[int, ...]:
    """Return a path's condition ids, less those that `monotonic_cst` forbids for class `code`."""
    if not constraints.signs:
        return path
    return tuple(step for step in path if constraints.allows(coverage.conditions[step], code))


def find_candidates(
    trees: list[Tree], coverage: Coverage, settings: SearchSettings, n_threads: int = 1
) -> list[CandidateRule]:
    """Simplify the path to every node, and return the distinct rules that are left."""
    nodes: dict[tuple[tuple[int, ...], int], int] = {}  # By path and class.
    path_ids = PathIds(coverage, settings.prices_values)
    constraints = settings.constraints
    for tree in trees:
        labels = tree.raw_outputs.argmax(axis=1).tolist()
        for visit in tree.walk():
            label = labels[visit.node] if constraints.rules_for is None else constraints.rules_for
            if path := allowed_ids(path_ids(visit.box), label, coverage, constraints):
                nodes.setdefault((path, label), visit.node)
    simplified = drop_weak_conditions(
        coverage,
        [path for path, _ in nodes],
        [label for _, label in nodes],
        settings.alpha,
        settings.test,
        max_length=settings.max_rule_length,
        n_threads=n_threads,
    )
    distinct: dict[frozenset[int], CandidateRule] = {}
    for node, tested in zip(nodes.values(), simplified, strict=True):
        distinct.setdefault(frozenset(tested.kept), CandidateRule(node, tested))
    return list(distinct.values())


def in_tour_order(candidates: list[CandidateRule], coverage: Coverage) -> list[CandidateRule]:
    """Order the candidates so that each matches nearly the same rows as the one before."""
    order = np.arange(len(candidates))
    samples = [coverage.matching(own.tested.kept)[:_WORDS_COMPARED] for own in candidates]
    _nearest_neighbour_tour(np.array(samples, np.uint64, ndmin=2), order)
    return [candidates[at] for at in order]


@compiled
def _nearest_neighbour_tour(bitsets: np.ndarray, order: np.ndarray) -> None:
    for step in range(1, len(order)):
        nearest, least = step, np.inf
        for at in range(step, len(order)):
            distance = 0
            for word in range(bitsets.shape[1]):
                distance += count_bits(bitsets[order[at], word] ^ bitsets[order[step - 1], word])
            if distance < least:
                nearest, least = at, distance
        order[step], order[nearest] = order[nearest], order[step]


def beats_chance(rules: Iterable[ConditionIds], coverage: Coverage) -> bool:
    """Say whether any rule is better than a search would find in pure noise.

    That is a likelihood-ratio test with Bonferroni's correction: the p-value is multiplied by the
    number of possible rules of that length. A table of a few dozen rows passes untested, because no
    rule could pass there. Evidence that is spread over many cuts and columns passes too.
    """
    schema = coverage.training.schema
    if coverage.training.copies.sum() < _MIN_ROWS_TO_TEST:
        return True
    whole = coverage.tally(coverage.all_rows)

    @cache
    def log_n_conditions(name: str) -> float:
        """Return the log of the number of possible conditions, were all columns like this one."""
        n_values = max(2, len(np.unique(coverage.column(name))))
        n_sides = 2 * min(n_values - 1, _DISTINCT_CUTS)
        return log(
            len(schema.columns) * (2**n_values - 2 if schema[name].is_categorical else n_sides)
        )

    for rule in sorted(rules, key=len):
        log_n_rules = -lgamma(len(rule) + 1)  # The order of the conditions does not matter.
        for condition in coverage.conditions_of(rule):
            log_n_rules += log_n_conditions(condition.column)
        statistic, degrees_of_freedom = _likelihood_ratio(coverage.matching(rule), whole, coverage)
        if statistic <= 2 * log_n_rules:  # Too small to pass, and SciPy's p-value is slow.
            continue
        if chi2.logsf(statistic, degrees_of_freedom) + log_n_rules < log(_SIGNIFICANCE_LEVEL):
            return True
    return _has_trend(coverage.training)


def _has_trend(training: LabelledRows) -> bool:
    """Say whether the columns together tell some class from the others, as a steady trend does."""
    codes = np.unique(training.y) if training.target.classes else np.empty(0)
    tested = codes[1:] if len(codes) == 2 else codes[:_MAX_TESTED_CLASSES]
    tables = (BinnedRows.of(training, 1.0 * (training.y == code), BINOMIAL) for code in tested)
    return any(global_p_value(table) * len(tested) < _TREND_LEVEL for table in tables)


def _likelihood_ratio(rows: np.ndarray, whole: np.ndarray, coverage: Coverage) -> tuple[float, int]:
    """Return the likelihood-ratio statistic of `rows` against the rest, and degrees of freedom."""
    inside = coverage.tally(rows)
    sides = np.array([inside, whole - inside])
    if squared := coverage.squared_targets:  # Count effective rows.
        bitsets = rows, coverage.all_rows & ~rows
        sides[1] = coverage.tally(bitsets[1])
        squares = np.array([coverage.tally(bitset, squared) for bitset in bitsets])
        if coverage.is_numeric:  # The middle slot has a sign, so it says nothing of the weights.
            sides /= design_effects(sides[:, ::2].ravel(), squares[:, ::2].ravel())
        else:
            sides = effective_table(sides, squares)
    tallies = np.vstack([sides, sides.sum(axis=0)])
    if coverage.is_numeric:
        weights, sums, squares = tallies.T
        errors = squares - sums**2 / np.maximum(weights, 1e-9) + 1e-9
        return weights[2] * log(errors[2] / max(errors[0] + errors[1], 1e-9)), 1
    counts = np.maximum(tallies, 0)
    sizes = counts.sum(axis=1)
    log_likelihoods = xlogy(counts, counts).sum(axis=1) - xlogy(sizes, sizes)
    return 2 * (log_likelihoods[0] + log_likelihoods[1] - log_likelihoods[2]), len(whole) - 1
