"""Growing a whole tree, piece by piece, on one thread or several."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from heapq import heappop, heappush

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.trees.best_split import SplitWorkspace
from ruletree.learn.trees.categorical_split import CategoryGroups
from ruletree.learn.trees.class_weights import rows_per_cost_of
from ruletree.learn.trees.criteria import CRITERIA, GAIN_RATIO, make_xlogx_table
from ruletree.learn.trees.draft import Draft, compact
from ruletree.learn.trees.drawn_columns import RankTable
from ruletree.learn.trees.growing_loop import ENTRIES_PER_PIECE, PendingNode, grow_piece
from ruletree.learn.trees.partition import SortedRows
from ruletree.learn.trees.settings import GrowthSettings, SplitSettings
from ruletree.learn.trees.tallies import N_TALLIES
from ruletree.model.trees.routing import NODE, NONE, SPLIT

_NODES_PER_PIECE = 2048
_MIN_ENTRIES_FOR_THREADS = ENTRIES_PER_PIECE // 20
_NO_DEPTH_LIMIT = 2**31


class Grower:
    """What all trees that are grown on (samples of) one table with one setting have in common."""

    def __init__(
        self,
        training: LabelledRows,
        growth: GrowthSettings,
        extents: np.ndarray | None = None,
        ranks: np.ndarray | None = None,
    ) -> None:
        """`extents` has the bounds of each column for a density. `ranks` is for unsorted rows."""
        self._ranks = ranks
        self.training = training
        self.growth = growth
        self.cells = training.rows.cells
        self.root_was_too_wide = False
        """Whether the last tree's best first split had more branches than `max_leaf_nodes`."""
        self._extents = np.empty((0, 2)) if extents is None else extents
        self._y = training.y.astype(np.float64)
        self._log_table = make_xlogx_table(training.costs.sum())
        self.rows_per_cost = rows_per_cost_of(training)
        self._n_categories = training.schema.n_unordered

    def grow(self, rows: SortedRows, seed: int = 1, n_threads: int = 1) -> Draft:
        """The unpruned tree, in level order. The entries of `rows` are used up."""
        draft = self._grow_fully(rows, seed, n_threads)
        max_leaves = self.growth.max_leaf_nodes
        if max_leaves is None:
            return draft
        self.root_was_too_wide = bool(draft.nodes["n_children"][0] > max_leaves > 1)
        return _best_first(draft, max_leaves)

    def _grow_fully(self, rows: SortedRows, seed: int, n_threads: int) -> Draft:
        settings = self._split_settings(rows.instances)
        pieces = _Pieces(PendingNode(0, 0, seed, rows, self._extents))
        if n_threads == 1 or len(rows.entries) < _MIN_ENTRIES_FOR_THREADS:
            while pieces.pending:
                leaf = pieces.pending.pop()
                pieces.add(leaf.node, *self._grow_piece(leaf, settings))
            return pieces.joined()

        running: dict[Future[tuple[Draft, list[PendingNode]]], int] = {}
        with ThreadPoolExecutor(n_threads) as pool:
            while pieces.pending or running:
                pieces.pending.sort(key=lambda leaf: len(leaf.rows.entries))  # The largest first.
                while pieces.pending and len(running) < n_threads:
                    leaf = pieces.pending.pop()
                    running[pool.submit(self._grow_piece, leaf, settings)] = leaf.node
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    pieces.add(running.pop(future), *future.result())
        return pieces.joined()

    def _split_settings(self, instances: np.ndarray) -> SplitSettings:
        total_weight = n_rows = float(instances["weight"].sum())
        if len(self.rows_per_cost):
            n_rows = float(np.sum(instances["weight"] * self.rows_per_cost[instances["label"]]))
        growth = self.growth
        criterion = CRITERIA.index(growth.criterion)
        limits = _NO_DEPTH_LIMIT, growth.max_depth, growth.max_leaf_nodes
        many_categories = 0.3 * n_rows
        if self._n_categories.min() >= many_categories:  # Some column must make the average.
            many_categories = np.inf
        return SplitSettings(
            criterion=criterion,
            tolerance=1e-6 if criterion == GAIN_RATIO else 1e-12,
            n_labels=len(self.training.target.classes) or 1,
            total_weight=total_weight,
            rows_per_cost=self.rows_per_cost,
            min_leaf=float(growth.min_samples_leaf),
            min_decrease=float(growth.min_impurity_decrease),
            max_depth=int(min(limit for limit in limits if limit is not None)),
            max_features=int(growth.max_features or len(self._n_categories)),
            binary_categories=growth.categorical_splits == "binary",
            missing_takes_a_branch=growth.missing == "branch",
            sparse=self.training.rows.is_sparse,
            many_categories=many_categories,
            n_kept_splits=growth.n_kept_splits,
        )

    def _grow_piece(
        self, leaf: PendingNode, settings: SplitSettings
    ) -> tuple[Draft, list[PendingNode]]:
        """The piece that replaces a leaf, and those of its own leaves that are still pending."""
        work = self._workspace(leaf.rows, settings.n_labels)
        max_branches = len(work.groups.codes)
        max_nodes = min(_NODES_PER_PIECE, 2 * len(leaf.rows.instances)) + max_branches
        draft = Draft(
            nodes=np.zeros(max_nodes, NODE),
            routes=np.empty(16 * max_nodes + max_branches * settings.n_kept_splits, np.int32),
            stats=np.zeros((max_nodes, len(self.training.target.classes) or 2)),
            splits=np.zeros((max_nodes, settings.n_kept_splits), SPLIT),
        )
        table = None if self._ranks is None else RankTable.of(self._ranks, len(leaf.rows.instances))
        n_nodes, n_routes, pending = grow_piece(
            leaf._replace(node=0),
            draft,
            work,
            self.cells,
            self._y,
            settings,
            self._log_table,
            table,
        )
        piece = Draft(
            nodes=draft.nodes[:n_nodes].copy(),
            routes=draft.routes[:n_routes].copy(),
            stats=draft.stats[:n_nodes].copy(),
            splits=draft.splits[:n_nodes].copy(),
        )
        return piece, pending

    def _workspace(self, rows: SortedRows, n_labels: int) -> SplitWorkspace:
        n_columns = len(rows.columns)
        max_groups = max(2, int(self._n_categories.max()) + 1)
        route_starts = np.append(0, self._n_categories.cumsum())
        return SplitWorkspace(
            splits=np.zeros(n_columns, SPLIT),
            order=np.empty(n_columns, np.int64),
            tallies=np.empty((N_TALLIES, n_labels + 1)),
            groups=CategoryGroups(
                tallies=np.empty((max_groups, n_labels + 1)),
                codes=np.empty(max_groups, np.int64),
                sides=np.zeros(max_groups, np.int64),
            ),
            routes=np.empty(route_starts[-1], np.int32),
            route_starts=route_starts,
            labels=np.empty(len(rows.instances), np.uint8),
        )


class _Pieces:
    """The pieces of one tree, with their nodes and routes numbered end to end."""

    def __init__(self, root: PendingNode) -> None:
        self.pending = [root]
        self._drafts: list[Draft] = []
        self._roots: list[int] = []
        self._replaced_leaves: list[int] = []
        self._n_nodes = 0
        self._n_routes = 0

    def add(self, replaced_leaf: int, piece: Draft, pending: list[PendingNode]) -> None:
        piece.nodes["first_child"] += self._n_nodes
        for starts in piece.nodes["route_start"], piece.splits["route_start"]:
            starts[starts != NONE] += self._n_routes
        self.pending += [leaf._replace(node=self._n_nodes + leaf.node) for leaf in pending]
        self._drafts.append(piece)
        self._roots.append(self._n_nodes)
        self._replaced_leaves.append(replaced_leaf)
        self._n_nodes += len(piece.nodes)
        self._n_routes += len(piece.routes)

    def joined(self) -> Draft:
        """One tree, in which each piece's root has replaced the leaf that it grew from."""
        if len(self._drafts) == 1:
            return compact(self._drafts[0])
        by_field = zip(*self._drafts, strict=True)
        draft = Draft(*(np.concatenate(arrays, dtype=arrays[0].dtype) for arrays in by_field))
        draft.nodes[self._replaced_leaves] = draft.nodes[self._roots]
        draft.splits[self._replaced_leaves] = draft.splits[self._roots]
        return compact(draft)


def _best_first(draft: Draft, max_leaves: int) -> Draft:
    """The tree that grows by always making the split of greatest total gain that still fits."""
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
