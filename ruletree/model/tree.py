"""A fitted decision tree, as flat arrays."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np
import pandas as pd

from ruletree.model.condition import Above, AtMost, Condition, OneOf, Presence
from ruletree.model.predictor import Predictor
from ruletree.model.region import Box, box_conditions, narrowed
from ruletree.model.routing import NONE, blend, descend
from ruletree.model.rows import Rows
from ruletree.model.rule import Evidence, Rule
from ruletree.model.schema import Schema
from ruletree.model.target import Target
from ruletree.model.tree_explanation import TreeExplanation
from ruletree.model.tree_scores import split_table
from ruletree.model.tree_text import BLEND_NOTE, tree_text
from ruletree.model.wording import Label


@dataclass(frozen=True)
class Visit:
    """A node met on a walk from the root."""

    node: int
    parent: int
    depth: int
    condition: Condition | None
    """The branch that leads here, less the categories that cannot reach it. None at the root."""
    box: Box
    """All the conditions from the root."""


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Predictor):
    """A decision tree. Node 0 is the root, and nodes are numbered level by level."""

    schema: Schema
    target: Target
    _nodes: np.ndarray  # Of routing.NODE.
    _routes: np.ndarray
    _stats: np.ndarray  # For each node, the weight of each class, or the mean and the variance.
    _splits: np.ndarray  # Of routing.SPLIT. For each node, its own and then the runners-up.
    _kind = "a tree"

    @property
    def n_nodes(self) -> int:
        """All nodes, with the leaves that no training row reached."""
        return len(self._nodes)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self._nodes["column"] == NONE))

    @property
    def depth(self) -> int:
        """The number of tests on the longest path."""
        return int(self._depths[-1])

    @cached_property
    def _parents(self) -> np.ndarray:
        # Level order makes each node's children follow those of the node before it.
        return np.append(NONE, np.repeat(np.arange(self.n_nodes), self._nodes["n_children"]))

    @cached_property
    def _depths(self) -> np.ndarray:
        depths = [0]
        for parent in self._parents[1:].tolist():
            depths.append(depths[parent] + 1)
        return np.array(depths)

    @property
    def _blends(self) -> bool:
        """Whether a row with a gap can be shared among leaves."""
        return bool(
            np.any((self._nodes["column"] != NONE) & (self._nodes["missing_branch"] == NONE))
        )

    @cached_property
    def _used_columns(self) -> Collection[int]:
        return set(self._nodes["column"].tolist()) - {NONE}

    def _children(self, node: int) -> range:
        first = int(self._nodes["first_child"][node])
        return range(first, first + int(self._nodes["n_children"][node]))

    def _branches(self, node: int, box: Box) -> list[Condition]:
        """The condition on each branch of a node that is reached through `box`."""
        return (
            [] if self._nodes["column"][node] == NONE else self._conditions(self._nodes[node], box)
        )

    def _conditions(self, test: np.void, box: Box) -> list[Condition]:
        threshold, position, n_children = (
            float(test["threshold"]),
            int(test["column"]),
            int(test["n_children"]),
        )
        gap_branch, route_start = int(test["missing_branch"]), int(test["route_start"])
        column = self.schema.columns[position]
        name, reaching = column.name, box.get(column.name)
        if reaching is not None and not reaching.missing:
            gap_branch = NONE
        if column.categories is not None:
            sets: list[list[Label]] = [[] for _ in range(n_children)]
            for code, category in enumerate(column.categories):
                if reaching is None or category in (reaching.categories or ()):
                    sets[self._routes[route_start + code]].append(category)
            return [
                OneOf(name, tuple(categories), missing_passes=branch == gap_branch)
                for branch, categories in enumerate(sets)
            ]
        if threshold == inf:
            return [Presence(name), Presence(name, missing_passes=True)]
        return [
            AtMost(name, threshold, missing_passes=gap_branch == 0, is_date=column.is_date),
            Above(name, threshold, missing_passes=gap_branch == 1, is_date=column.is_date),
        ]

    def _below(self, visit: Visit) -> list[Visit]:
        branches = zip(
            self._children(visit.node), self._branches(visit.node, visit.box), strict=True
        )
        return [
            Visit(child, visit.node, visit.depth + 1, condition, narrowed(visit.box, condition))
            for child, condition in branches
        ]

    @property
    def _root(self) -> Visit:
        return Visit(0, NONE, 0, None, {})

    def _walk(self, max_depth: float = inf) -> Iterator[Visit]:
        """The nodes in reading order: each before its branches."""
        waiting = [self._root]
        while waiting:
            visit = waiting.pop()
            yield visit
            if visit.depth < max_depth:
                waiting += reversed(self._below(visit))

    @cached_property
    def _node_outputs(self) -> np.ndarray:
        # A leaf that no training row reached predicts as its parent does.
        stats = self._stats[
            np.where(self._nodes["weight"] > 0, np.arange(self.n_nodes), self._parents)
        ]
        if self.target.classes:
            return stats / stats.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(stats[:, :1])

    def _node_rule(self, node: int, box: Box) -> Rule:
        """The path to a node as a rule."""
        weight, output = float(self._nodes["weight"][node]), self._node_outputs[node]
        conditions = box_conditions(box, self.schema)
        if not self.target.classes:
            # NaN if an imported tree did not keep it.
            spread = float(np.sqrt(self._stats[node, 1]))
            evidence = Evidence(weight, spread=None if np.isnan(spread) else spread, node=node)
            return Rule(conditions, float(output[0]), evidence=evidence)
        counts = tuple(self._stats[node].tolist())
        evidence = Evidence(weight, counts, tuple(output.tolist()), node=node)
        return Rule(conditions, self.target.classes[output.argmax()], evidence=evidence)

    def _stops(self, rows: Rows) -> np.ndarray:
        """For each row its leaf, or the first node that shares it among branches."""
        return descend(self._nodes, self._routes, rows.cells, len(rows))

    def _outputs(self, rows: Rows) -> np.ndarray:
        stops = self._stops(rows)
        outputs, (shared, blends) = self._node_outputs.take(stops, 0), self._blended(rows, stops)
        outputs[shared] = blends
        return outputs

    def _blended(self, rows: Rows, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that stopped short of a leaf, and their outputs."""
        shared = np.flatnonzero((self._nodes["column"] != NONE)[stops])
        if not len(shared):  # Which spares compiling `blend`.
            return shared, self._node_outputs[:0]
        return shared, blend(self._nodes, self._routes, rows.cells, shared, self._node_outputs)

    def _codes(self, rows: Rows) -> np.ndarray:
        """The code of each row's predicted class."""
        stops = self._stops(rows)
        codes, (shared, blends) = (
            self._node_outputs.argmax(axis=1)[stops],
            self._blended(rows, stops),
        )
        codes[shared] = blends.argmax(axis=1)
        return codes

    def _predict(self, rows: Rows) -> np.ndarray:
        return (
            self.target.labels[self._codes(rows)] if self.target.classes else super()._predict(rows)
        )

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> TreeExplanation:
        return TreeExplanation(prediction, output, self, rows, row)

    def _covers(self, rows: Rows) -> np.ndarray:
        """Which rows the root's box holds."""
        return np.ones(len(rows), bool)

    @property
    def _limit_note(self) -> str | None:
        """What the reader must know of rows that the branches alone do not decide."""
        return BLEND_NOTE if self._blends else None

    @property
    def _leftover_rule(self) -> Rule:
        """The default of the tree's rules, for those rows."""
        root = self._node_rule(0, {})
        counts = (0.0,) * len(self.target.classes)
        return replace(root, evidence=Evidence(0.0, counts, root.evidence.probabilities, node=0))

    def candidate_splits(self, node: int = 0) -> pd.DataFrame:
        """The split that a node chose and its runners-up, as they were scored when it grew.

        Args:
            node: By default the root. Explanations and each rule's evidence name other nodes.
        """
        return split_table(self, node)

    def __setstate__(self, state: dict[str, object]) -> None:
        # A memory-mapped pickle holds read-only arrays, for which numba would compile again.
        for name, value in state.items():
            self.__dict__[name] = np.array(value) if isinstance(value, np.ndarray) else value

    def __str__(self) -> str:
        return tree_text(self)

    def __repr__(self) -> str:
        return f"<Tree: {self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.depth}>"

    def _repr_html_(self) -> str:
        from ruletree.views.notebook import diagram_view

        return diagram_view(self)
