"""The trees of a sum, packed into a few arrays, and the compiled walk from a root to a leaf."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from ruletree._base.compiled import any_int, compiled, inlined
from ruletree._base.errors import RuletreeError
from ruletree.columns.rows import Cells, Rows, cell, is_unknown_value
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, cut_condition
from ruletree.model.trees.routing import NODE, NONE

_ROWS_AT_ONCE = 256  # They stay in the cache while every tree is walked.


class TreeTerms:
    """Binary trees whose leaves add to a sum's scores. A subclass has these arrays as fields."""

    schema: Schema
    nodes: np.ndarray
    """The nodes (routing.NODE) in level order, tree after tree. None has a weight."""
    roots: np.ndarray
    """The position of each tree's first node. A node's `first_child` counts from there."""
    routes: np.ndarray
    """For each categorical split, the branch of an unknown category, then of each known one."""
    values: np.ndarray
    """The amount that each leaf adds to one score, or to each of them."""
    first_scores: np.ndarray
    """For each tree, the index of the first score that its leaves add to."""

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    @cached_property
    def tree_of(self) -> np.ndarray:
        """The tree of each node."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.roots, append=len(self.nodes)))

    @cached_property
    def parents(self) -> np.ndarray:
        """The parent of each node, or NONE for a root."""
        parents = np.full(len(self.nodes), NONE)
        splits = np.flatnonzero(self.nodes["column"] != NONE)
        lefts = self.roots[self.tree_of[splits]] + self.nodes["first_child"][splits]
        parents[lefts] = parents[lefts + 1] = splits
        return parents

    @cached_property
    def used_columns(self) -> Collection[int]:
        return set(np.unique(self.nodes["column"]).tolist()) - {NONE}

    @cached_property
    def is_not_columns(self) -> Collection[int]:
        return self.columns_routing_unknown(self.nodes)

    def columns_routing_unknown(self, nodes: np.ndarray) -> set[int]:
        """Return the columns where one of these nodes routes unknown and missing values apart."""
        tests = nodes[nodes["route_start"] != NONE]
        differs = self.routes[tests["route_start"] - 1] != tests["missing_branch"]
        return set(tests["column"][differs].tolist())

    @cached_property
    def thresholds(self) -> Mapping[str, list[float]]:
        """The distinct finite thresholds by tested column's name. Empty for a categorical one."""
        is_cut = (self.nodes["route_start"] == NONE) & np.isfinite(self.nodes["threshold"])
        columns, cuts = self.nodes["column"][is_cut], self.nodes["threshold"][is_cut]
        return {
            self.schema.columns[position].name: np.unique(cuts[columns == position]).tolist()
            for position in sorted(self.used_columns)
        }

    def routes_of(self, tests: np.ndarray) -> list[np.ndarray]:
        """Return the slice of `routes` for each categorical split among these nodes."""
        own = tests[["column", "route_start"]][tests["route_start"] != NONE]
        return [
            self.routes[start - 1 : start + len(self.schema.columns[column].categories)]
            for column, start in own.tolist()
        ]

    def child(self, node: int, branch: int) -> int:
        return int(self.roots[self.tree_of[node]] + self.nodes["first_child"][node]) + branch

    def branch_condition(self, node: int, branch: int) -> Condition:
        """Return the condition under which a row takes a branch of a node.

        If it passes a missing value it also passes an unknown category, wherever that really goes.
        """
        test = self.nodes[node]
        column = self.schema.columns[test["column"]]
        takes_missing = bool(test["missing_branch"] == branch)
        if not column.has_categories:
            if test["threshold"] == np.inf:
                return Condition(column.name, "is missing" if takes_missing else "is known")
            threshold = float(test["threshold"])
            return cut_condition(column, threshold, above=branch == 1, missing_passes=takes_missing)
        start = test["route_start"]
        routes = zip(column.categories, self.routes[start:], strict=False)
        taken = tuple(category for category, route in routes if route == branch)
        if takes_missing or self.routes[start - 1] != branch:
            return Condition(column.name, "in", taken, missing_passes=takes_missing)
        if others := tuple(category for category in column.categories if category not in taken):
            return Condition(column.name, "not in", others)
        return Condition(column.name, "is known")

    def leaves(self, rows: Rows, row: int) -> np.ndarray:
        """Return the node at which one row ends in each tree."""
        return _leaves(self.nodes, self.roots, self.routes, rows.cells, row)

    def add_leaves(self, rows: Rows, sums: np.ndarray, rounds_to_float32: bool) -> None:
        """Add the values of the leaves that each row reaches to its row of `sums`, in place."""
        arrays = self.nodes, self.roots, self.routes, self.values, self.first_scores
        _add_leaves(*arrays, rounds_to_float32, rows.cells, sums)

    def check_trees(self) -> None:
        """Raise an error if the arrays are not valid trees. Compiled code trusts their indices."""
        for name, dtype, n_dimensions in (
            ("nodes", NODE, 1),
            ("roots", np.int64, 1),
            ("routes", np.int32, 1),
            ("values", np.float64, 2),
            ("first_scores", np.int64, 1),
        ):
            array = getattr(self, name)
            is_right = isinstance(array, np.ndarray) and array.dtype == dtype
            require_valid(
                is_right and array.ndim == n_dimensions, f"its {name} are of the wrong type"
            )
        nodes, roots = self.nodes, self.roots
        require_valid(len(roots) > 0, "it has no trees")
        sizes = np.diff(roots, append=len(nodes))
        require_valid(roots[0] == 0 and np.all(sizes > 0), "a tree has no nodes")
        require_valid(len(self.values) == len(nodes), "its values do not match its nodes")
        require_valid(len(self.first_scores) == len(roots), "its scores do not match its trees")

        is_split = nodes["column"] != NONE
        require_valid(nodes["n_children"] == 2 * is_split, "a test does not have two branches")
        n_splits = np.add.reduceat(is_split.astype(np.int64), roots)
        require_valid(sizes == 1 + 2 * n_splits, "a branch leads nowhere")
        expected = first_children(is_split, roots)
        is_reached = expected > np.arange(len(nodes)) - roots[self.tree_of]
        require_valid(is_reached, "no branch leads to one of its nodes")
        require_valid((nodes["first_child"] == expected)[is_split], "its nodes are out of order")
        require_valid(nodes["route_start"][~is_split] == NONE, "a leaf has routes")
        self._check_tests(nodes[is_split])

    def _check_tests(self, tests: np.ndarray) -> None:
        columns, tested = self.schema.columns, tests["column"]
        require_valid((tested >= 0) & (tested < len(columns)), "a test's column does not exist")
        is_readable = np.array([not (column.is_dropped or column.is_date) for column in columns])
        require_valid(is_readable[tested], "it tests a column that it cannot read")
        require_valid(np.isin(tests["missing_branch"], (0, 1)), "a missing value has no branch")

        has_categories = np.array([column.has_categories for column in columns])[tested]
        cuts = tests[~has_categories]
        tests_missing = (cuts["threshold"] == np.inf) & (cuts["missing_branch"] == 1)
        has_threshold = np.isfinite(cuts["threshold"]) | tests_missing
        require_valid(has_threshold & (cuts["route_start"] == NONE), "a test has no threshold")

        starts = tests["route_start"][has_categories]
        sizes = np.array([len(column.categories) for column in columns])[tested[has_categories]]
        fits = (starts >= 1) & (starts <= len(self.routes) - sizes)
        require_valid(fits, "a test does not route every category")
        require_valid(np.isin(self.routes, (0, 1)), "a category takes a branch that does not exist")


def require_valid(holds: object, fault: str) -> None:
    """Raise "This is not a valid model: <fault>" unless all of `holds` is true."""
    if not np.all(np.asarray(holds)):
        raise RuletreeError(f"This is not a valid model: {fault}.")


def first_children(is_split: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Return the position of each node's first child within its tree, for trees in level order."""
    splits_before = np.cumsum(is_split) - is_split
    sizes = np.diff(roots, append=len(is_split))
    return 1 + 2 * (splits_before - np.repeat(splits_before[roots], sizes))


@inlined
def _leaf(nodes: np.ndarray, root: int, routes: np.ndarray, cells: Cells, row: int) -> int:
    at = root
    while nodes[at]["column"] != NONE:
        node = nodes[at]
        value = cell(cells, row, node["column"])
        if not np.isnan(value):
            if node["route_start"] == NONE:
                branch = 1 if value > node["threshold"] else 0
            else:
                branch = routes[node["route_start"] + int(value)]
        elif node["route_start"] != NONE and is_unknown_value(value):
            branch = routes[node["route_start"] - 1]
        else:
            branch = node["missing_branch"]
        at = root + node["first_child"] + branch
    return at


@compiled
def _leaves(
    nodes: np.ndarray, roots: np.ndarray, routes: np.ndarray, cells: Cells, row: int
) -> np.ndarray:
    leaves = np.empty_like(roots)
    for tree, root in enumerate(roots):
        leaves[tree] = _leaf(nodes, root, routes, cells, row)
    return leaves


@compiled
def _add_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    routes: np.ndarray,
    values: np.ndarray,
    first_scores: np.ndarray,
    rounds_to_float32: bool,
    cells: Cells,
    sums: np.ndarray,
) -> None:
    for start in range(0, len(sums), _ROWS_AT_ONCE):
        for tree, root in enumerate(roots):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(sums))):
                leaf = _leaf(nodes, root, routes, cells, any_int(row))
                for place in range(values.shape[1]):
                    score = first_scores[tree] + place
                    total = sums[row, score] + values[leaf, place]
                    sums[row, score] = np.float32(total) if rounds_to_float32 else total
