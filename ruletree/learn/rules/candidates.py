"""The rules that a search chooses from: the simplified paths to the nodes of several trees."""

from dataclasses import dataclass, replace
from math import isclose

import numpy as np

from ruletree._base.threads import thread_map
from ruletree.columns.column import Column
from ruletree.data.sampling import StratifiedSampler
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.condition_tests import SimplifiedRules, drop_weak_conditions
from ruletree.learn.rules.coverage import Coverage
from ruletree.learn.rules.list_constraints import ListConstraints
from ruletree.learn.rules.settings import SearchSettings
from ruletree.learn.trees.draft import draft_to_tree
from ruletree.learn.trees.grower import Grower, GrowthSettings
from ruletree.learn.trees.sorting import presort, reweighted
from ruletree.learn.trees.thresholds import place_thresholds
from ruletree.model.core.condition import Condition
from ruletree.model.core.region import Box, box_conditions
from ruletree.model.core.rule import ConditionTest
from ruletree.model.trees.tree import Tree

# What each tree but the first sees.
_ROW_SHARE = 0.8
_COLUMN_SHARE = 0.7


@dataclass(frozen=True)
class Candidate:
    """The path to a tree's `node`, simplified."""

    conditions: tuple[int, ...]
    """Ids in the coverage."""
    node: int
    _batch: SimplifiedRules
    _position_in_batch: int

    @property
    def tests(self) -> tuple[ConditionTest, ...]:
        """How the path was simplified. Made on demand, as few candidates are ever selected."""
        return self._batch.tests(self._position_in_batch)


def grow_trees(
    training: LabelledRows,
    settings: SearchSettings,
    random: np.random.Generator,
    n_threads: int,
    *,
    criterion: str,
    min_samples_leaf: float,
    max_rows: int,
) -> list[Tree]:
    """Unpruned trees: the first on all rows and columns, the others on samples of both.

    No tree sees more than `max_rows` rows.
    """
    training = _with_mean_cost_of_one(training)
    columns = training.column_order(settings.left_out)
    rows = presort(training, n_threads, columns)
    sampler = StratifiedSampler(training)
    growth = GrowthSettings(
        criterion=criterion, categorical_splits="binary", min_samples_leaf=min_samples_leaf
    )
    n_sampled_columns = max(1, round(_COLUMN_SHARE * len(rows.columns)))
    on_all_columns = Grower(training, growth)
    on_sampled_columns = Grower(training, replace(growth, max_features=n_sampled_columns))

    def grow(job: tuple[int, np.random.Generator]) -> Tree:
        index, random = job
        grower = on_all_columns if index == 0 else on_sampled_columns
        row_share = 1.0 if index == 0 else _ROW_SHARE
        row_share = min(row_share, max_rows / len(training))
        shares = sampler.sample(random, row_share)[rows.instances["row"]]
        sample = reweighted(rows, shares if shares.any() else np.ones(len(shares)))
        draft = grower.grow(sample, seed=int(random.integers(1, 2**31 - 1)))
        place_thresholds(draft, sample.instances, on_all_columns.cells, "round")
        return draft_to_tree(draft, training)

    return thread_map(grow, enumerate(random.spawn(settings.n_estimators)), n_threads)


def _with_mean_cost_of_one(training: LabelledRows) -> LabelledRows:
    """So that only the ratios of class weights matter, and not how many rows they resemble."""
    mean_cost = training.costs.sum() / training.weights.sum()
    if mean_cost == 0 or isclose(mean_cost, 1):
        return training
    return replace(training, class_weights=training.class_weights / mean_cost)


def path_ids(
    box: Box, coverage: Coverage, columns_with_missing: set[str], may_say_is_not: bool
) -> tuple[int, ...]:
    """The condition ids of a path.

    A column that had no missing value in training gets no "or missing", which would lack evidence.
    """
    box = {
        name: region if name in columns_with_missing else replace(region, missing=False)
        for name, region in box.items()
    }
    schema = coverage.training.schema
    conditions = box_conditions(box, schema)
    if may_say_is_not:
        conditions = tuple(from_shorter_side(c, schema[c.column]) for c in conditions)
    return tuple(coverage.ids(conditions))


def from_shorter_side(condition: Condition, column: Column) -> Condition:
    """A set of most of the categories as "is not" the others. It passes the same training rows."""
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
    """The path without the conditions that a rule for this class may not have."""
    if not constraints.signs:
        return path
    return tuple(step for step in path if constraints.allows(coverage.conditions[step], code))


def candidates_from(
    trees: list[Tree], coverage: Coverage, settings: SearchSettings, n_threads: int = 1
) -> list[Candidate]:
    """The distinct rules that are left when the path to every node is simplified."""
    nodes: dict[tuple[tuple[int, ...], int], int] = {}  # By path and class.
    columns_with_missing = coverage.training.columns_with_missing
    constraints = settings.constraints
    for tree in trees:
        labels = tree.node_outputs.argmax(axis=1).tolist()
        for visit in tree.walk():
            label = labels[visit.node] if constraints.rules_for is None else constraints.rules_for
            path = path_ids(visit.box, coverage, columns_with_missing, settings.prices_values)
            if path := allowed_ids(path, label, coverage, constraints):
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
    rules = simplified.kept_conditions()
    distinct: dict[frozenset[int], Candidate] = {}
    for position, (rule, node) in enumerate(zip(rules, nodes.values(), strict=True)):
        distinct.setdefault(frozenset(rule), Candidate(rule, node, simplified, position))
    return list(distinct.values())
