"""A fitted decision tree, as flat arrays."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Self

import numpy as np
import pandas as pd

from ruletree._base.compiled import for_steps
from ruletree._base.wording import Label
from ruletree.columns.faults import KnownFault
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, cut_condition
from ruletree.model.core.predictor import Readable
from ruletree.model.core.region import Box, box_conditions, narrowed
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.trees.routing import NONE, blend, descend
from ruletree.model.trees.tree_checks import check_tree
from ruletree.model.trees.tree_explanation import TreeExplanation
from ruletree.model.trees.tree_scores import split_table
from ruletree.model.trees.tree_text import BLEND_NOTE, EDIT_NOTE, tree_text
from ruletree.outcomes.outcome import Outcome

_DEPTH_SEARCHED_FOR_FAULTS = 6  # Each tree of a pickled forest is searched too.
_MISREAD_CATEGORIES = KnownFault(
    "misread categories of an imported tree",
    "This tree was imported by a release that misread its tests on categories. It predicts as it "
    "was saved, which is not as the original does. Import it again with from_sklearn, or refit it.",
    changes_predictions=False,
)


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
class Tree(Readable):
    """A decision tree. Node 0 is the root, and nodes are numbered level by level.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> tree = rt.TreeClassifier().fit(X, y).tree_
        >>> tree
        <Tree: 3 nodes, 2 leaves, depth 1>
        >>> tree.predict({"age": 65}).tolist()
        ['yes']
    """

    schema: Schema
    target: Outcome
    nodes: np.ndarray  # Of routing.NODE.
    routes: np.ndarray  # For the categorical tests, the branch of each category.
    stats: np.ndarray  # For each node, the weight of each class, or the mean and the variance.
    splits: np.ndarray  # Of routing.SPLIT. For each node, its own and then the runners-up.
    counts: np.ndarray | None = field(default=None, kw_only=True)
    """For each node the rows of each class, where `stats` and the nodes' weights may be costs."""
    is_edited: bool = field(default=False, kw_only=True)
    """Whether its file was changed. Its stats then still give its outputs, but count nothing."""
    description = "a tree"
    has_disjoint_rules = True

    def __post_init__(self) -> None:
        check_tree(self)

    @property
    def n_nodes(self) -> int:
        """All nodes, with the leaves that no training row reached."""
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.nodes["column"] == NONE))

    @property
    def depth(self) -> int:
        """The number of tests on the longest path."""
        return int(self.depths[-1])

    def candidate_splits(self, node: int = 0) -> pd.DataFrame:
        """The split that a node chose and its runners-up, as they were scored when it grew.

        Args:
            node: By default the root. Explanations and each rule's evidence name other nodes.

        Returns:
            A line for each split, with its column, impurities, gain and score.
        """
        return split_table(self, node)

    # The rest is for ruletree's own packages.

    @property
    def size_text(self) -> str:
        return "1 leaf" if self.n_leaves == 1 else f"{self.n_leaves:,} leaves"

    def _within(self, schema: Schema) -> Self:
        """A runner-up among the splits cannot be read without its column's categories."""
        splits = self.splits.copy()
        dropped = [at for at, column in enumerate(schema.columns) if column.is_dropped]
        splits["column"][np.isin(splits["column"], dropped)] = NONE
        return replace(self, splits=splits)

    def first_release_faults(self) -> list[KnownFault]:
        return super().first_release_faults() + self._import_faults()

    def _import_faults(self) -> list[KnownFault]:
        if self.splits.size > 0 or self.blends:  # It was not imported.
            return []
        # A test of categorical_features was read as a cut at the lowest float32.
        if np.isclose(self.nodes["threshold"], float(np.finfo(np.float32).min)).any():
            return [_MISREAD_CATEGORIES]
        # Other misread tests leave a branch that had training rows, and that no row can now take.
        for visit in self.walk(_DEPTH_SEARCHED_FOR_FAULTS):
            is_unreachable = any(region.is_empty for region in visit.box.values())
            if is_unreachable and self.sizes[visit.node] > 0:
                return [_MISREAD_CATEGORIES]
        return []

    @property
    def is_counted(self) -> bool:
        return not self.is_edited

    @property
    def class_counts(self) -> Mapping[Label, float] | None:
        """Those of the root, which spares listing a large tree's rules."""
        counts = self.node_rule(0, {}).evidence.counts
        return dict(zip(self.target.classes, counts, strict=True)) if counts else None

    @property
    def uncounted_note(self) -> str:
        """Why it shows no training counts, if it shows none."""
        return EDIT_NOTE

    @cached_property
    def parents(self) -> np.ndarray:
        """For each node its parent, or NONE for the root."""
        # Level order makes each node's children follow those of the node before it.
        return np.append(NONE, np.repeat(np.arange(self.n_nodes), self.nodes["n_children"]))

    @cached_property
    def depths(self) -> np.ndarray:
        """For each node, the tests above it."""
        depths = [0]
        for parent in self.parents[1:].tolist():
            depths.append(depths[parent] + 1)
        return np.array(depths)

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each node, the training rows that reach it."""
        return self.nodes["weight"] if self.counts is None else self.counts.sum(axis=1)

    @cached_property
    def has_class_weights(self) -> bool:
        return self.counts is not None and not np.array_equal(self.counts, self.stats)

    @property
    def blends(self) -> bool:
        return bool(np.any((self.nodes["column"] != NONE) & (self.nodes["missing_branch"] == NONE)))

    @cached_property
    def used_columns(self) -> Collection[int]:
        return set(self.nodes["column"].tolist()) - {NONE}

    def children(self, node: int) -> range:
        first = int(self.nodes["first_child"][node])
        return range(first, first + int(self.nodes["n_children"][node]))

    def branch_conditions(self, test: np.void, box: Box) -> list[Condition]:
        """The condition on each branch of a NODE or a SPLIT that is reached through `box`."""
        column = self.schema.columns[test["column"]]
        name = column.name
        reaching = box.get(name)
        missing_branch = int(test["missing_branch"])
        if reaching is not None and not reaching.missing:
            missing_branch = NONE
        if column.is_categorical:
            route_start = int(test["route_start"])
            sets: list[list[Label]] = [[] for _ in range(test["n_children"])]
            for code, category in enumerate(column.categories):
                if reaching is None or category in (reaching.categories or ()):
                    sets[self.routes[route_start + code]].append(category)
            return [
                Condition(name, "in", tuple(categories), missing_passes=branch == missing_branch)
                for branch, categories in enumerate(sets)
            ]
        threshold = float(test["threshold"])
        if threshold == inf:
            return [
                Condition(name, "is known"),
                Condition(name, "is missing").suited_to(self.schema),
            ]
        return [
            cut_condition(column, threshold, above=False, missing_passes=missing_branch == 0),
            cut_condition(column, threshold, above=True, missing_passes=missing_branch == 1),
        ]

    def visits_below(self, visit: Visit) -> list[Visit]:
        """The children of a visited node."""
        children = self.children(visit.node)
        if not children:
            return []
        conditions = self.branch_conditions(self.nodes[visit.node], visit.box)
        branches = zip(children, conditions, strict=True)
        return [
            Visit(
                child,
                visit.node,
                visit.depth + 1,
                condition,
                narrowed(visit.box, self.schema, condition),
            )
            for child, condition in branches
        ]

    @property
    def root(self) -> Visit:
        return Visit(0, NONE, 0, None, {})

    def walk(self, max_depth: float = inf) -> Iterator[Visit]:
        """The nodes in reading order: each before its branches."""
        waiting = [self.root]
        while waiting:
            visit = waiting.pop()
            yield visit
            if visit.depth < max_depth:
                waiting += reversed(self.visits_below(visit))

    @cached_property
    def node_outputs(self) -> np.ndarray:
        """For each node, the `outputs` of a row that ends there."""
        # A leaf that no training row reached predicts as its parent does.
        sources = np.where(self.nodes["weight"] > 0, np.arange(self.n_nodes), self.parents)
        return self.target.outputs_of_stats(self.stats[sources])

    def node_rule(self, node: int, box: Box) -> Rule:
        """The path to a node as a rule."""
        stats = self.stats if self.counts is None else self.counts
        summary = self.target.summary_of_stats(
            self.sizes[node], stats[node], self.node_outputs[node]
        )
        if self.is_edited:
            evidence = Evidence(probabilities=summary.probabilities, node=node, counted=False)
        else:
            evidence = Evidence(**vars(summary), node=node)
        prediction = self._node_predictions[node]
        return Rule(box_conditions(box, self.schema), prediction, evidence=evidence)

    @cached_property
    def _node_predictions(self) -> list[Label]:
        return self.target.decode(self.target.decide(self.node_outputs)).tolist()

    def stopping_nodes(self, rows: Rows) -> np.ndarray:
        """For each row its leaf, or the first node that shares it among branches."""
        walk = for_steps(descend, len(rows) * self.n_nodes.bit_length())
        return walk(self.nodes, self.routes, rows.cells, len(rows))

    def outputs(self, rows: Rows) -> np.ndarray:
        stops = self.stopping_nodes(rows)
        outputs = self.node_outputs.take(stops, 0)
        shared, blends = self._blended(rows, stops)
        outputs[shared] = blends
        return outputs

    def _blended(self, rows: Rows, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that stopped short of a leaf, and their outputs."""
        shared = np.flatnonzero((self.nodes["column"] != NONE)[stops])
        if not len(shared):  # Which spares compiling `blend`.
            return shared, self.node_outputs[:0]
        walk = for_steps(blend, len(shared) * self.n_nodes)
        return shared, walk(self.nodes, self.routes, rows.cells, shared, self.node_outputs)

    def encoded_predictions(self, rows: Rows) -> np.ndarray:
        """Predict without decoding. Each leaf is decided once, and not for each of its rows."""
        stops = self.stopping_nodes(rows)
        encoded = self.target.decide(self.node_outputs)[stops]
        shared, blends = self._blended(rows, stops)
        encoded[shared] = self.target.decide(blends)
        return encoded

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.target.decode(self.encoded_predictions(rows))

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> TreeExplanation:
        return TreeExplanation(prediction, output, self, rows, row)

    def covers(self, rows: Rows) -> np.ndarray:
        """Which rows the root's box holds."""
        return np.ones(len(rows), bool)

    @property
    def caveat(self) -> str | None:
        return BLEND_NOTE if self.blends else None

    @property
    def default_rule(self) -> Rule:
        """The default of the tree's rules, for rows that the branches do not decide."""
        root = self.node_rule(0, {})
        if self.is_edited:
            return root
        counts = (0.0,) * len(self.target.classes)
        return replace(root, evidence=Evidence(0.0, counts, root.evidence.probabilities, node=0))

    def as_rules(self) -> RuleSet:
        return self._rules

    @cached_property
    def _rules(self) -> RuleSet:
        leaves = [
            self.node_rule(visit.node, visit.box)
            for visit in self.walk()
            if not self.children(visit.node) and not _has_empty_interval(visit.box)
        ]
        if unconditional := [rule for rule in leaves if not rule.conditions]:
            return RuleSet((), unconditional[0], self.schema, self.target)
        return RuleSet(tuple(leaves), self.default_rule, self.schema, self.target)

    def deciding_rules(self, rows: Rows) -> np.ndarray:
        rule_indices = self._rule_of_node[self.stopping_nodes(rows)]
        return np.where(self.covers(rows), rule_indices, len(self._rules))

    @cached_property
    def _rule_of_node(self) -> np.ndarray:
        indices = np.full(self.n_nodes, len(self._rules))
        indices[[rule.evidence.node or 0 for rule in self._rules]] = np.arange(len(self._rules))
        return indices

    def __str__(self) -> str:
        return tree_text(self)

    def __repr__(self) -> str:
        return f"<Tree: {self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.depth}>"

    def _repr_html_(self) -> str:
        from ruletree.pages.notebook import diagram_view

        return diagram_view(self)


def _has_empty_interval(box: Box) -> bool:
    """No row reaches such a box, and no conditions of a rule can say so."""
    return any(region.categories is None and region.is_empty for region in box.values())
