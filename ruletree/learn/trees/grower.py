"""Growing a whole tree, piece by piece, on one thread or several."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.categorical_split import GROUP
from ruletree.learn.trees.class_weights import rows_per_cost_of
from ruletree.learn.trees.draft import Draft, compact
from ruletree.learn.trees.growing_loop import ENTRIES_PER_PIECE, PendingNode, Workspace, grow_piece
from ruletree.learn.trees.partition import SLOT
from ruletree.learn.trees.sorting import RankTable, SortedRows
from ruletree.learn.trees.tallies import (
    CRITERIA,
    FIRST_GROUP,
    ROWS_PER_COST,
    SPLIT_SETTINGS,
    make_xlogx_table,
)
from ruletree.model.trees.routing import NONE, SPLIT, empty_nodes, empty_splits

_NODES_PER_PIECE = 2048
_MIN_ENTRIES_FOR_THREADS = ENTRIES_PER_PIECE // 20
_NO_DEPTH_LIMIT = 2**31


@dataclass(frozen=True, kw_only=True)
class GrowthSettings:
    """How a tree is grown. The fields that `TreeClassifier` also has mean the same there."""

    criterion: str = "gain_ratio"
    categorical_splits: str = "multiway"
    missing: str = "branch"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_leaf: float = 2
    min_impurity_decrease: float = 0.0
    max_features: int | None = None
    """How many columns each node draws at random, or None for all."""
    n_kept_splits: int = 0
    """How many of its best splits each node records, the chosen one included."""


class Grower:
    """Grows unpruned trees with fixed settings, on one table or on samples of it.

    For a density tree, `extents` has each column's bounds. With `ranks` from `rank_matrix`, the
    columns are sorted at each node, so the rows need not be presorted.
    """

    def __init__(
        self,
        training: LabelledRows,
        growth: GrowthSettings,
        extents: np.ndarray | None = None,
        ranks: np.ndarray | None = None,
    ) -> None:
        self.training = training
        self.growth = growth
        self.cells = training.rows.cells
        self.rows_per_cost = rows_per_cost_of(training)
        self.root_was_too_wide = False
        """Whether the last tree's best first split had more branches than `max_leaf_nodes`."""
        self._extents = extents
        self._ranks = ranks
        self._y = training.y.astype(np.float64)
        self._log_table = make_xlogx_table(training.costs.sum())
        self._n_categories = training.schema.n_unordered

    def grow(self, rows: SortedRows, seed: int = 1, n_threads: int = 1) -> Draft:
        """Return an unpruned tree, its nodes in breadth-first order. Overwrites `rows.entries`."""
        settings = self._split_settings(rows.instances)
        pieces = _Pieces(PendingNode(0, 0, seed, rows, self._extents))
        if n_threads > 1 and len(rows.entries) >= _MIN_ENTRIES_FOR_THREADS:
            self._grow_side_by_side(pieces, settings, n_threads)
        while pieces.pending:
            leaf = pieces.pending.pop()
            pieces.add(leaf.node, *self._grow_piece(leaf, settings))
        draft = pieces.join()
        max_leaves = self.growth.max_leaf_nodes
        if max_leaves is None:
            return draft
        self.root_was_too_wide = bool(draft.nodes["n_children"][0] > max_leaves > 1)
        return _cut_best_first(draft, max_leaves)

    def _grow_side_by_side(self, pieces: "_Pieces", settings: np.record, n_threads: int) -> None:
        running: dict[Future[tuple[Draft, list[PendingNode]]], int] = {}
        with ThreadPoolExecutor(n_threads) as pool:
            while pieces.pending or running:
                pieces.pending.sort(key=lambda leaf: len(leaf.rows.entries))  # The largest first.
                while pieces.pending and len(running) < n_threads:
                    leaf = pieces.pending.pop()
                    running[pool.submit(self._grow_piece, leaf, settings)] = leaf.node
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    pieces.add(running.pop(future), *future.result())

    def _split_settings(self, instances: np.ndarray) -> np.record:
        growth = self.growth
        settings = np.zeros(1, SPLIT_SETTINGS)[0]
        settings.criterion = CRITERIA.index(growth.criterion)
        settings.tolerance = 1e-6 if growth.criterion == "gain_ratio" else 1e-12
        settings.total_weight = n_rows = instances["weight"].sum()
        settings.has_costs = len(self.rows_per_cost) > 0
        if settings.has_costs:
            n_rows = np.sum(instances["weight"] * self.rows_per_cost[instances["label"]])
        has_few = self._n_categories.min() < 0.3 * n_rows  # Some column must make the average.
        settings.many_categories = 0.3 * n_rows if has_few else np.inf
        settings.min_leaf = growth.min_samples_leaf
        settings.min_decrease = growth.min_impurity_decrease
        limits = _NO_DEPTH_LIMIT, growth.max_depth, growth.max_leaf_nodes
        settings.max_depth = min(limit for limit in limits if limit is not None)
        settings.max_features = min(growth.max_features or np.inf, len(self._n_categories))
        settings.binary_categories = growth.categorical_splits == "binary"
        settings.missing_takes_a_branch = growth.missing == "branch"
        settings.sparse = self.training.rows.is_sparse
        return settings

    def _grow_piece(
        self, leaf: PendingNode, settings: np.record
    ) -> tuple[Draft, list[PendingNode]]:
        """Grow a subtree of limited size from a leaf. Return it and its leaves left to grow."""
        n_instances, n_kept = len(leaf.rows.instances), self.growth.n_kept_splits
        work = self._workspace(leaf.rows)
        slots = np.empty(len(work.groups), SLOT)
        max_nodes = min(_NODES_PER_PIECE, 2 * n_instances) + len(slots)
        draft = Draft(
            nodes=empty_nodes(max_nodes),
            routes=np.empty(16 * max_nodes + len(slots) * n_kept, np.int32),
            stats=np.zeros((max_nodes, self.training.target.n_stats)),
            splits=empty_splits(max_nodes, n_kept),
        )
        table = None if self._ranks is None else RankTable.of(self._ranks, n_instances)
        root = leaf._replace(node=0)
        n_nodes, n_routes, pending = grow_piece(
            root, draft, work, slots, self.cells, self._y, settings, self._log_table, table
        )
        sizes = n_nodes, n_routes, n_nodes, n_nodes
        return Draft(
            *(part[:size].copy() for part, size in zip(draft, sizes, strict=True))
        ), pending

    def _workspace(self, rows: SortedRows) -> Workspace:
        max_groups = max(2, int(self._n_categories.max()) + 1)
        n_labels = len(self.training.target.classes) or 1
        tallies = np.zeros((FIRST_GROUP + max_groups, n_labels + 1))
        tallies[ROWS_PER_COST, : len(self.rows_per_cost)] = self.rows_per_cost
        route_starts = np.append(0, self._n_categories.cumsum())
        return Workspace(
            splits=np.zeros(len(rows.columns), SPLIT),
            order=np.empty(len(rows.columns), np.int64),
            tallies=tallies,
            groups=np.zeros(max_groups, GROUP),
            routes=np.empty(route_starts[-1], np.int32),
            route_starts=route_starts,
            labels=np.empty(len(rows.instances), np.uint8),
        )


class _Pieces:
    """The separately grown subtrees of one tree, with nodes and routes numbered end to end."""

    def __init__(self, root: PendingNode) -> None:
        self.pending = [root]
        self._drafts: list[Draft] = []
        self._roots: dict[int, int] = {}  # Each piece's first node, by the leaf that it replaces.
        self._n_nodes = self._n_routes = 0

    def add(self, replaced_leaf: int, piece: Draft, pending: list[PendingNode]) -> None:
        piece.nodes["first_child"] += self._n_nodes
        for starts in piece.nodes["route_start"], piece.splits["route_start"]:
            starts[starts != NONE] += self._n_routes
        self.pending += [leaf._replace(node=self._n_nodes + leaf.node) for leaf in pending]
        self._drafts.append(piece)
        self._roots[replaced_leaf] = self._n_nodes
        self._n_nodes += len(piece.nodes)
        self._n_routes += len(piece.routes)

    def join(self) -> Draft:
        """Make one tree, in which each piece's root has replaced the leaf that it grew from."""
        if len(self._drafts) == 1:
            return compact(self._drafts[0])
        by_field = zip(*self._drafts, strict=True)
        draft = Draft(*(np.concatenate(arrays, dtype=arrays[0].dtype) for arrays in by_field))
        for records in draft.nodes, draft.splits:
            records[list(self._roots)] = records[list(self._roots.values())]
        return compact(draft)


def _cut_best_first(draft: Draft, max_leaves: int) -> Draft:
    """Prune to at most `max_leaves` leaves, as best-first growth by weighted gain would give."""
    nodes = draft.nodes
    gains = (nodes["weight"] * draft.splits["gain"][:, 0]).tolist()
    cut = np.ones(len(nodes), bool)
    waiting = [(-gains[0], 0)]
    n_leaves = 1
    while waiting and n_leaves < max_leaves:
        _, node = heappop(waiting)
        first = int(nodes["first_child"][node])
        n_children = int(nodes["n_children"][node])
        if n_children > 0 and n_leaves + n_children - 1 <= max_leaves:
            cut[node] = False
            n_leaves += n_children - 1
            for child in range(first, first + n_children):
                heappush(waiting, (-gains[child], child))
    return compact(draft, cut)
