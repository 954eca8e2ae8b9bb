"""A long list from a large table: take the most precise rule, set its rows aside, and go on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ruletree._base.compiled import compiled
from ruletree._base.threads import thread_map
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.candidates import allowed_ids, grow_trees, path_ids
from ruletree.learn.rules.condition_tests import drop_weak_conditions
from ruletree.learn.rules.coverage import Coverage, RowTargets, add_row, row_positions
from ruletree.learn.rules.finishing import SelectedRule
from ruletree.learn.rules.list_constraints import ListConstraints
from ruletree.learn.rules.settings import SearchSettings
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree

_MAX_ROWS_PER_TREE = 20_000
_N_NODES_TRIED = 16
_MAX_SHARE_PER_ROUND = 0.3  # Once this share of the rows is covered, new trees are grown.
_MIN_SHARE_PER_ROUND = 0.03  # A round that covers less is the last.
_Z = 4.0  # So high because the best of many thousand nodes is taken.


def cover(
    training: LabelledRows, settings: SearchSettings, random: np.random.Generator, n_threads: int
) -> list[SelectedRule]:
    """Rules in order. Each round takes some from trees grown on the rows that no rule has yet."""
    selected: list[SelectedRule] = []
    # The best of all columns is tested, and so many rows would let chance pass at plain `alpha`.
    settings = replace(
        settings,
        alpha=settings.alpha / len(training.schema.columns),
        left_out=settings.left_out.union(training.id_columns),
    )
    columns_with_missing = training.columns_with_missing
    while True:
        trees = grow_trees(
            training,
            settings,
            random,
            n_threads,
            criterion="gain",
            min_samples_leaf=10,
            max_rows=_MAX_ROWS_PER_TREE,
        )
        current = _Round(Coverage(training), trees, columns_with_missing, n_threads)
        while current.covered_share < _MAX_SHARE_PER_ROUND:
            rule = current.take_best_rule(settings)
            if rule is None:
                break
            selected.append(rule)
        if not _MIN_SHARE_PER_ROUND < current.covered_share < 1 - 1e-9:
            return selected
        training = current.uncovered_rows()


def _precision_bounds(
    tallies: np.ndarray, class_weights: np.ndarray, codes: np.ndarray | int | None = None
) -> np.ndarray:
    """Wilson's lower bound on the share of a class in each tally, by default the weightiest.

    Class weights change that share, but add no rows: the sample size is Kish's effective one, which
    is never more than the real rows.
    """
    counts = tallies.T.copy()  # NumPy reduces a short last axis slowly.

    def of_class(by_class: np.ndarray) -> np.ndarray:
        return by_class.max(axis=0) if codes is None else by_class[codes, np.arange(len(tallies))]

    if np.all(class_weights == class_weights[0]):
        hits = of_class(counts)
        total = np.maximum(counts.sum(axis=0), 1e-9)
    else:
        costs = counts * class_weights[:, None]
        total_cost = np.maximum(costs.sum(axis=0), 1e-9)
        squared_weights = (costs * class_weights[:, None]).sum(axis=0)
        total = np.maximum(total_cost**2 / np.maximum(squared_weights, 1e-9), 1e-9)
        hits = total * of_class(costs) / total_cost
    spread = np.sqrt(np.maximum(hits * (total - hits), 0) / total + _Z**2 / 4)
    return (hits + _Z**2 / 2 - _Z * spread) / (total + _Z**2)


@compiled
def _tally_paths(
    tallies: np.ndarray,
    parents: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    targets: RowTargets,
) -> None:
    """Add each of `rows` to the nodes from its leaf up to the root."""
    for row in rows:
        node = leaves[row]
        while node != NONE:
            add_row(tallies, node, row, targets)
            node = parents[node]


class _NodePath(NamedTuple):
    node: int
    conditions: tuple[int, ...]
    label: int


class _Round:
    """Some trees, and at each of their nodes the tally of the rows that are not yet covered.

    The tallies of all the trees are in one array, so that the best nodes are found at once.
    """

    def __init__(
        self, coverage: Coverage, trees: list[Tree], columns_with_missing: set[str], n_threads: int
    ) -> None:
        training = coverage.training
        self._coverage = coverage
        self._trees = trees
        self._columns_with_missing = columns_with_missing
        self._uncovered = coverage.all_rows
        self._visits = [{0: tree.root} for tree in trees]
        self._paths: dict[tuple[int, int], tuple[int, ...]] = {}
        self._leaves = thread_map(
            lambda tree: tree.stopping_nodes(training.rows)[coverage.order], trees, n_threads
        )
        self._tree_starts = np.cumsum([0, *(tree.n_nodes for tree in trees)])
        self._tallies = np.zeros((self._tree_starts[-1], coverage.targets.tally_size))
        self._add_to_tallies(coverage.all_rows, coverage.targets)
        self._negated_targets = coverage.targets._replace(weights=-coverage.targets.weights)
        self._total_weight = training.weights.sum()
        # Scaled so that a row costs 1 on average.
        self._class_weights = training.class_weights * self._total_weight / training.costs.sum()

    @property
    def covered_share(self) -> float:
        at_root = self._tallies[0]
        return 1 - at_root @ self._class_weights / self._total_weight

    def uncovered_rows(self) -> LabelledRows:
        coverage = self._coverage
        return coverage.training.take(coverage.order[row_positions(self._uncovered)])

    def take_best_rule(self, settings: SearchSettings) -> SelectedRule | None:
        """Simplify the paths to the most precise nodes, and cover the rows of the best.

        None if no node is more precise than the root.
        """
        coverage = self._coverage
        constraints = settings.constraints
        tried = list(islice(self._best_paths(constraints), _N_NODES_TRIED))
        if not tried:
            return None
        labels = [path.label for path in tried]
        simplified = drop_weak_conditions(
            coverage,
            [path.conditions for path in tried],
            labels,
            settings.alpha,
            settings.test,
            among=self._uncovered,
            max_length=settings.max_rule_length,
        )
        rules = simplified.kept_conditions()
        covered = [coverage.matching(rule) & self._uncovered for rule in rules]
        tallies = np.array([coverage.tally(rows) for rows in covered])
        codes = np.array(labels) if constraints.signs else constraints.rules_for
        best = int(_precision_bounds(tallies, self._class_weights, codes).argmax())
        self._uncovered = self._uncovered & ~covered[best]
        self._add_to_tallies(covered[best], self._negated_targets)
        conditions = coverage.conditions_of(rules[best])
        code = constraints.class_of(conditions)
        return SelectedRule(
            conditions, tried[best].node, simplified.tests(best), "sampled rows", code
        )

    def _best_paths(self, constraints: ListConstraints) -> Iterator[_NodePath]:
        """What is allowed of the paths to the nodes that beat the root, most precise first."""
        bounds = _precision_bounds(self._tallies, self._class_weights, constraints.rules_for)
        better = np.flatnonzero(bounds > bounds[0] + 1e-9)
        if constraints.min_support:
            better = better[self._tallies[better].sum(axis=1) >= constraints.min_support]
        for index in better[np.argsort(-bounds[better], kind="stable")]:
            tree = int(np.searchsorted(self._tree_starts, index, "right")) - 1
            node = int(index - self._tree_starts[tree])
            label = constraints.rules_for
            if label is None:
                label = int(np.argmax(self._tallies[index] * self._class_weights))
            if path := allowed_ids(self._path(tree, node), label, self._coverage, constraints):
                yield _NodePath(node, path, label)

    def _add_to_tallies(self, bitset: np.ndarray, targets: RowTargets) -> None:
        rows = row_positions(bitset)
        for tree, leaves, start in zip(self._trees, self._leaves, self._tree_starts, strict=False):
            _tally_paths(self._tallies[start:], tree.parents, leaves, rows, targets)

    def _path(self, tree_index: int, node: int) -> tuple[int, ...]:
        """The condition ids down to a node. Few are tried, so a tree is walked only as needed."""
        if (tree_index, node) not in self._paths:
            tree = self._trees[tree_index]
            visits = self._visits[tree_index]
            lineage = [node]  # Up to the first node that has been visited.
            while lineage[-1] not in visits:
                lineage.append(int(tree.parents[lineage[-1]]))
            for ancestor in reversed(lineage[1:]):
                visits.update((visit.node, visit) for visit in tree.visits_below(visits[ancestor]))
            self._paths[tree_index, node] = path_ids(
                visits[node].box, self._coverage, self._columns_with_missing, may_say_is_not=True
            )
        return self._paths[tree_index, node]
