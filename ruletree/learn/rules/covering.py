"""Learning a long rule list from a large table, by sequential covering.

The most precise rule is taken, its rows are set aside, and so on. This takes the place of the
search where the price is too low for a sample of the table to tell rules apart.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ruletree._base.compiled import compiled
from ruletree._base.threads import thread_map
from ruletree.data.sampling import sample_at_most
from ruletree.data.training import LabelledRows
from ruletree.learn.condition_tests import drop_weak_conditions
from ruletree.learn.coverage import ConditionIds, Coverage, RowTargets, add_row, row_positions
from ruletree.learn.rules.candidates import PathIds, allowed_ids, grow_trees
from ruletree.learn.rules.finishing import SelectedRule, best_classes, build_rule_set
from ruletree.learn.rules.settings import (
    RULE_OVERHEAD,
    ListConstraints,
    SearchSettings,
    falling_prices,
)
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree

_MAX_ROWS = 400_000
_MAX_ROWS_PER_TREE = 20_000
_N_NODES_TRIED = 16
_MAX_SHARE_PER_ROUND = 0.3  # Once this share of the rows is covered, new trees are grown.
_MIN_SHARE_PER_ROUND = 0.03  # A round that covers less is the last.
_Z = 4.0  # So high because the best of many thousand nodes is taken.


class SequentialLearner:
    """Learns rules by sequential covering, then prunes those that save too few errors."""

    def __init__(
        self,
        training: LabelledRows,
        settings: SearchSettings,
        random: np.random.Generator,
        n_threads: int,
    ) -> None:
        self._settings = settings
        self._price = float(settings.condition_price)
        sample = sample_at_most(training, _MAX_ROWS, random)
        self._selected = _cover(sample, settings, random, n_threads)
        self._coverage = Coverage(training)
        self._rules = [self._coverage.ids(rule.conditions) for rule in self._selected]

    def rules(self, class_weights: np.ndarray | None = None) -> RuleSet:
        """Return the rule list pruned at the requested `condition_price`."""
        if class_weights is None:
            class_weights = self._coverage.training.class_weights
        return self._prune(self._price, class_weights)

    def path(self) -> Iterator[tuple[RuleSet, bool]]:
        """Yield the list at each falling condition price, and whether it is the requested price."""
        training = self._coverage.training
        for price in falling_prices(training.weights.sum(), self._price):
            yield self._prune(price, training.class_weights), price == self._price

    def _prune(self, price: float, class_weights: np.ndarray) -> RuleSet:
        """Return the list without the rules that save too few errors for their length penalty."""
        coverage = self._coverage
        costs = coverage.weights * class_weights[coverage.y]
        costs *= coverage.weights.sum() / costs.sum()  # Prices count errors of average cost.
        decided = coverage.rows_by_rule(self._rules)
        constraints = self._settings.constraints
        default_class = constraints.default_class(coverage.training)
        codes = best_classes(self._selected, default_class, decided, coverage, class_weights)
        # The class that each row would get from the rules that were kept below this one.
        fallback = np.full(len(costs), codes[-1])
        kept = []
        for index, rule in reversed(list(enumerate(self._rules))):
            rows = decided[index]
            right_with = coverage.y[rows] == codes[index]
            right_without = coverage.y[rows] == fallback[rows]
            saved = costs[rows] @ np.subtract(right_with, right_without, dtype=float)
            if saved > price * (len(rule) + RULE_OVERHEAD):
                kept.append(self._selected[index])
                fallback[row_positions(coverage.matching(rule))] = codes[index]
        return build_rule_set(
            kept[::-1],
            coverage,
            class_weights,
            self._settings,
            default_class=default_class,
            min_support=constraints.min_support,
        )


def _cover(
    training: LabelledRows, settings: SearchSettings, random: np.random.Generator, n_threads: int
) -> list[SelectedRule]:
    """Select rules in rounds, each from trees grown on the rows that no rule covers yet."""
    selected: list[SelectedRule] = []
    # The best of all columns is tested, and so many rows would let chance pass at plain `alpha`.
    settings = replace(
        settings,
        alpha=settings.alpha / len(training.schema.columns),
        left_out=settings.left_out.union(training.id_columns),
    )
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
        current = _Round(Coverage(training), trees, n_threads)
        while current.covered_share < _MAX_SHARE_PER_ROUND and (
            rule := current.take_best(settings)
        ):
            selected.append(rule)
        if not _MIN_SHARE_PER_ROUND < current.covered_share < 1 - 1e-9:
            return selected
        training = current.uncovered_rows()


def _precision_bounds(
    tallies: np.ndarray, class_weights: np.ndarray, codes: np.ndarray | int | None = None
) -> np.ndarray:
    """Return Wilson's lower bound on each tally's precision for `codes`, or for its top class.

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
    """Add each of `rows`, in place, to the tallies of the nodes from its leaf up to the root."""
    for row in rows:
        node = leaves[row]
        while node != NONE:
            add_row(tallies, node, row, targets)
            node = parents[node]


class _Round:
    """One round of covering: its trees, and at each node the tally of the uncovered rows.

    The tallies of all the trees are in one array, so that the best nodes are found at once.
    """

    def __init__(self, coverage: Coverage, trees: list[Tree], n_threads: int) -> None:
        training = coverage.training
        self._coverage = coverage
        self._trees = trees
        self._path_ids = PathIds(coverage, may_say_is_not=True)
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
        return 1 - self._tallies[0] @ self._class_weights / self._total_weight

    def uncovered_rows(self) -> LabelledRows:
        coverage = self._coverage
        return coverage.training.take(coverage.order[row_positions(self._uncovered)])

    def take_best(self, settings: SearchSettings) -> SelectedRule | None:
        """Return the best rule from the most precise nodes' paths, and mark its rows as covered.

        Returns None if no node is more precise than the root.
        """
        coverage = self._coverage
        constraints = settings.constraints
        tried = list(islice(self._best_paths(constraints), _N_NODES_TRIED))
        if not tried:
            return None
        nodes, paths, labels = zip(*tried, strict=True)
        simplified = drop_weak_conditions(
            coverage,
            paths,
            labels,
            settings.alpha,
            settings.test,
            among=self._uncovered,
            max_length=settings.max_rule_length,
        )
        covered = [coverage.matching(tested.kept) & self._uncovered for tested in simplified]
        tallies = np.array([coverage.tally(rows) for rows in covered])
        codes = np.array(labels) if constraints.signs else constraints.rules_for
        best = int(_precision_bounds(tallies, self._class_weights, codes).argmax())
        self._uncovered = self._uncovered & ~covered[best]
        self._add_to_tallies(covered[best], self._negated_targets)
        conditions = coverage.conditions_of(simplified[best].kept)
        code = constraints.class_of(conditions)
        return SelectedRule(conditions, code, nodes[best], simplified[best].record("sampled rows"))

    def _best_paths(self, constraints: ListConstraints) -> Iterator[tuple[int, ConditionIds, int]]:
        """Yield the nodes that beat the root, most precise first, with their paths and classes."""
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
                yield node, path, label

    def _add_to_tallies(self, bitset: np.ndarray, targets: RowTargets) -> None:
        rows = row_positions(bitset)
        for tree, leaves, start in zip(self._trees, self._leaves, self._tree_starts, strict=False):
            _tally_paths(self._tallies[start:], tree.parents, leaves, rows, targets)

    def _path(self, tree_index: int, node: int) -> tuple[int, ...]:
        """Return the condition ids down to a node. Few are tried, so no tree is walked in full."""
        if (tree_index, node) not in self._paths:
            tree = self._trees[tree_index]
            visits = self._visits[tree_index]
            lineage = [node]  # Up to the first node that has been visited.
            while lineage[-1] not in visits:
                lineage.append(int(tree.parents[lineage[-1]]))
            for ancestor in reversed(lineage[1:]):
                visits.update((visit.node, visit) for visit in tree.visits_below(visits[ancestor]))
            self._paths[tree_index, node] = self._path_ids(visits[node].box)
        return self._paths[tree_index, node]
