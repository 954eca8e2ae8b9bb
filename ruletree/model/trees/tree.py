"""A decision tree as flat arrays: how it decides, checks itself, prints and explains a row."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any, Self

import numpy as np
import pandas as pd

from ruletree._base.compiled import for_steps
from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label, label_text, one_line, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, cut_condition
from ruletree.model.core.form import known_value_notes, outcome_text
from ruletree.model.core.predictor import Explanation
from ruletree.model.core.region import Box, box_conditions, narrowed
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.core.upward import call_upward
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet
from ruletree.model.trees.routing import NODE, NONE, SPLIT, blend, descend
from ruletree.outcomes.outcome import Outcome

BLEND_NOTE = "A row with a missing or unknown value is shared among the branches of that test."
CLASS_WEIGHT_NOTE = "Classes are weighted, so a leaf may predict one that most of its rows lack."
EDIT_NOTE = (
    "This model's file was edited, so its training counts no longer hold. Its probabilities or "
    "numbers are those from before the edit."
)
_DEEPEST_INDENT = 40  # Deeper lines give their depth as a number, or the text would grow as depth².
_PRINTED_PATHS = 8


@dataclass(frozen=True)
class Visit:
    """A node with its parent, depth and path conditions, as `Tree.walk` yields it."""

    node: int
    parent: int
    depth: int
    condition: Condition | None
    """The branch that leads here, less the categories that cannot reach it. None at the root."""
    box: Box
    """The values that pass all the conditions from the root, by column."""


@dataclass(frozen=True, eq=False, repr=False)
class Tree(DecidedByOneRule):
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
    nodes: np.ndarray  # A routing.NODE for each node.
    routes: np.ndarray  # For the categorical tests, the branch of each category.
    stats: np.ndarray  # For each node, the weight of each class, or the mean and the variance.
    splits: np.ndarray  # For each node, routing.SPLITs: the chosen split, then the runners-up.
    counts: np.ndarray | None = field(default=None, kw_only=True)
    """For each node the rows of each class, without the class weights that `stats` may have."""
    shrunk: np.ndarray | None = field(default=None, kw_only=True)
    """For each node its outputs, shrunk towards its parent's. If None, `stats` give them."""
    is_edited: bool = field(default=False, kw_only=True)
    """Whether its file was edited. `stats` then still predict, but are not training counts."""
    description = "a tree"
    has_disjoint_rules = True

    def __post_init__(self) -> None:
        """Refuse arrays that are no valid tree. Compiled code trusts their indices."""
        _check_arrays(self)
        _check_branches(self.nodes)
        _check_tests(self, self.nodes.compress(self.is_split))
        scored = self.splits[self.splits["column"] != NONE]
        if len(scored):  # A forest's many trees keep none.
            _check_tests(self, scored)
            scores = [scored[field] for field in ("impurity", "gain", "score")]
            require(np.isfinite(scores).all(), "a split's score is not a number")
        _check_figures(self)

    @property
    def n_nodes(self) -> int:
        """The number of nodes, including any leaves that no training row reached."""
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(np.count_nonzero(~self.is_split))

    @property
    def depth(self) -> int:
        """The number of tests on the longest path."""
        return int(self.depths[-1])

    def candidate_splits(self, node: int = 0) -> pd.DataFrame:
        """List the split that a node chose and its runners-up, as they were scored when it grew.

        Args:
            node: By default the root. Explanations and each rule's evidence name other nodes.

        Returns:
            A line for each split, with its column, impurities, gain and score.
        """
        if self.is_edited:
            raise RuletreeError("This tree's file was edited, so its scores no longer hold.")
        if not 0 <= node < self.n_nodes:
            raise RuletreeError(
                f"There is no node {node}: the tree has {self.n_nodes}, counted from 0."
            )
        box = next(visit.box for visit in self.walk(self.depths[node]) if visit.node == node)
        lines = []
        splits = self.splits[node]
        for rank, split in enumerate(splits[splits["column"] != NONE]):
            column = self.schema.columns[split["column"]]
            if column.is_categorical and split["route_start"] == NONE:
                test = f"a branch for each value of {one_line(column.name)}"
            else:
                if rank > 0:  # A runner-up's threshold was never tidied, so hide its float noise.
                    split["threshold"] = float(f"{split['threshold']:.15g}")
                test = " | ".join(map(str, self.branch_conditions(split, box)))
            impurity, gain, score = split[["impurity", "gain", "score"]].item()
            lines.append((column.name, rank == 0, impurity, impurity - gain, gain, score, test))
        figures = ["impurity_before", "impurity_after", "gain", "score"]
        return pd.DataFrame(lines, columns=["column", "chosen", *figures, "split"])

    # The rest is for ruletree's own packages.

    @property
    def size_text(self) -> str:
        return "1 leaf" if self.n_leaves == 1 else f"{self.n_leaves:,} leaves"

    def _within(self, schema: Schema) -> Self:
        """Drop the runner-up splits on dropped columns, which cannot be read without categories."""
        splits = self.splits.copy()
        dropped = [at for at, column in enumerate(schema.columns) if column.is_dropped]
        splits["column"][np.isin(splits["column"], dropped)] = NONE
        return self.replaced(splits=splits)

    @property
    def is_counted(self) -> bool:
        return not self.is_edited

    @property
    def class_counts(self) -> Mapping[Label, float] | None:
        """The number of training rows of each class, read from the root node."""
        counts = self.node_rule(0, {}).evidence.counts
        return dict(zip(self.target.classes, counts, strict=True)) if counts else None

    @property
    def uncounted_note(self) -> str:
        """The note that says why an edited tree shows no training counts."""
        return EDIT_NOTE

    @property
    def is_split(self) -> np.ndarray:
        """For each node, whether it has a test and so is no leaf."""
        return self.nodes["column"] != NONE

    @cached_property
    def parents(self) -> np.ndarray:
        """For each node its parent, or NONE for the root."""
        # Level order makes each node's children follow those of the node before it.
        return np.append(NONE, np.repeat(np.arange(self.n_nodes), self.nodes["n_children"]))

    @cached_property
    def depths(self) -> np.ndarray:
        """For each node, the number of tests above it."""
        depths = [0]
        for parent in self.parents[1:].tolist():
            depths.append(depths[parent] + 1)
        return np.array(depths)

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each node, the number of training rows that reach it."""
        return self.nodes["weight"] if self.counts is None else self.counts.sum(axis=1)

    @cached_property
    def has_class_weights(self) -> bool:
        """Whether `class_weight` made its stats differ from its counts of rows."""
        return self.counts is not None and not np.array_equal(self.counts, self.stats)

    @property
    def blends(self) -> bool:
        return bool(np.any(self.is_split & (self.nodes["missing_branch"] == NONE)))

    @cached_property
    def used_columns(self) -> Collection[int]:
        return set(self.nodes["column"].tolist()) - {NONE}

    def children(self, node: int) -> range:
        first = int(self.nodes["first_child"][node])
        return range(first, first + int(self.nodes["n_children"][node]))

    def branch_conditions(self, test: np.void, box: Box) -> list[Condition]:
        """Return the condition of each branch of a split, given the `box` of the path to it."""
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
            is_missing = Condition(name, "is missing").suited_to(self.schema)
            return [Condition(name, "is known"), is_missing]
        return [
            cut_condition(column, threshold, above=False, missing_passes=missing_branch == 0),
            cut_condition(column, threshold, above=True, missing_passes=missing_branch == 1),
        ]

    def visits_below(self, visit: Visit) -> list[Visit]:
        """Return a `Visit` for each child of a node, or [] for a leaf."""
        node, box = visit.node, visit.box
        if not (children := self.children(node)):
            return []
        conditions = self.branch_conditions(self.nodes[node], box)
        return [
            Visit(child, node, visit.depth + 1, condition, narrowed(box, self.schema, condition))
            for child, condition in zip(children, conditions, strict=True)
        ]

    @property
    def root(self) -> Visit:
        """The visit to node 0, where every walk starts."""
        return Visit(0, NONE, 0, None, {})

    def walk(self, max_depth: float = inf) -> Iterator[Visit]:
        """Yield a `Visit` for each node, depth first, with each node before its children."""
        waiting = [self.root]
        while waiting:
            visit = waiting.pop()
            yield visit
            if visit.depth < max_depth:
                waiting += reversed(self.visits_below(visit))

    @cached_property
    def node_outputs(self) -> np.ndarray:
        """For each node, the `outputs` of a row that ends there."""
        return self.raw_outputs if self.shrunk is None else self.shrunk

    @property
    def deciding_outputs(self) -> np.ndarray:
        """For each node, the outputs that give its prediction. Shrinking never changes a class."""
        return self.raw_outputs if self.target.has_probabilities else self.node_outputs

    @cached_property
    def raw_outputs(self) -> np.ndarray:
        """For each node, its rows' shares by class, with any class weights, or their mean."""
        # A leaf that no training row reached predicts as its parent does.
        sources = np.where(self.nodes["weight"] > 0, np.arange(self.n_nodes), self.parents)
        return self.target.outputs_of_stats(self.stats[sources])

    def node_rule(self, node: int, box: Box) -> Rule:
        """Return the path to a node as a rule, given the box of its conditions."""
        stats = self.stats if self.counts is None else self.counts
        summary = self.target.summary_of_stats(
            self.sizes[node], stats[node], self.node_outputs[node]
        )
        if self.is_edited:
            evidence = Evidence(probabilities=summary.probabilities, node=node, counted=False)
        else:
            evidence = Evidence(**vars(summary), node=node)
        prediction = self.node_predictions[node]
        return Rule(box_conditions(box, self.schema), prediction, evidence=evidence)

    @cached_property
    def node_predictions(self) -> list[Label]:
        """For each node, the prediction of a row that ends there."""
        return self.target.decode(self.target.decide(self.deciding_outputs)).tolist()

    def stopping_nodes(self, rows: Rows) -> np.ndarray:
        """Return each row's leaf, or the first node where a missing value takes every branch."""
        walk = for_steps(descend, len(rows) * self.n_nodes.bit_length())
        return walk(self.nodes, self.routes, rows.cells, len(rows))

    def outputs(self, rows: Rows) -> np.ndarray:
        stops = self.stopping_nodes(rows)
        outputs = self.node_outputs.take(stops, 0)
        shared, blends = self.blended(rows, stops, self.node_outputs)
        outputs[shared] = blends
        return outputs

    def blended(
        self, rows: Rows, stops: np.ndarray, by_node: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the rows that stopped short of a leaf, and their leaves' mean."""
        shared = np.flatnonzero(self.is_split[stops])
        if not len(shared):  # This spares compiling `blend`.
            return shared, by_node[:0]
        walk = for_steps(blend, len(shared) * self.n_nodes)
        return shared, walk(self.nodes, self.routes, rows.cells, shared, by_node)

    def encoded_predictions(self, rows: Rows) -> np.ndarray:
        """Return each row's predicted class code or number."""
        stops = self.stopping_nodes(rows)
        encoded = self.target.decide(self.deciding_outputs)[stops]
        shared, blends = self.blended(rows, stops, self.deciding_outputs)
        encoded[shared] = self.target.decide(blends)
        return encoded

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return self.target.decode(self.encoded_predictions(rows))

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        return self.predict_rows(rows)

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "TreeExplanation":
        return TreeExplanation(prediction, output, self, rows, row)

    def covers(self, rows: Rows) -> np.ndarray:
        """Return a mask of the rows inside the tree's range: all, except for a density tree."""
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
        lines = [tree_heading(self), ""]
        conditions = []
        for visit in self.walk():
            parts = []
            if visit.condition is not None:
                conditions.append(visit.condition)
                indent = "|   " * min(visit.depth - 1, _DEEPEST_INDENT)
                depth = f"[depth {visit.depth}] " if visit.depth - 1 > _DEEPEST_INDENT else ""
                parts.append(f"{indent}{depth}{visit.condition}")
            if not self.children(visit.node):
                parts.append(outcome_text(self.node_rule(visit.node, {}), self.target))
            if parts:
                lines.append("  →  ".join(parts))
        return "\n".join([*lines, "", *tree_notes(self, conditions)]).rstrip("\n")

    def __repr__(self) -> str:
        return f"<Tree: {self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.depth}>"

    def _repr_html_(self) -> str:
        return call_upward("notebook", self)


def _has_empty_interval(box: Box) -> bool:
    """Say whether the box allows no number in some column, which no rule can express."""
    return any(region.categories is None and region.is_empty for region in box.values())


def require(holds: object, fault: str) -> None:
    """Raise "This is not a valid tree: <fault>" unless `holds` is true."""
    if not holds:
        raise RuletreeError(f"This is not a valid tree: {fault}.")


def _check_arrays(tree: Tree) -> None:
    for name, dtype, n_dimensions in (
        ("nodes", NODE, 1),
        ("routes", np.int32, 1),
        ("stats", np.float64, 2),
        ("splits", SPLIT, 2),
    ):
        array = getattr(tree, name)
        is_right = isinstance(array, np.ndarray) and array.dtype == dtype
        require(is_right and array.ndim == n_dimensions, f"its {name} are of the wrong type")
    require(tree.n_nodes > 0, "it has no nodes")
    require(len(tree.splits) == tree.n_nodes, "its splits do not match its nodes")
    shape = tree.n_nodes, tree.target.n_stats
    require(tree.stats.shape == shape, "a node has the wrong number of stats")


def _check_branches(nodes: np.ndarray) -> None:
    """Check for level order, in which each node's children follow those of the node before."""
    n_children = nodes["n_children"].astype(np.int64)
    is_split = nodes["column"] != NONE
    require(np.all(n_children[is_split] >= 2), "a node lacks a branch")
    require(np.all(n_children[~is_split] == 0), "a leaf has branches")
    first_child = 1 + np.cumsum(n_children) - n_children
    is_reached = first_child > np.arange(len(nodes))
    require(is_reached.all(), f"no branch leads to node {is_reached.argmin()}")
    require(1 + n_children.sum() == len(nodes), "a branch leads nowhere")
    require(np.all((nodes["first_child"] == first_child)[is_split]), "its nodes are out of order")


def _check_tests(tree: Tree, tests: np.ndarray) -> None:
    """Check the columns, thresholds and routes of some NODE or SPLIT records."""
    used = tests["column"]
    exists = (used >= 0) & (used < len(tree.schema.columns))
    require(exists.all(), "a node tests a column that does not exist")
    is_categorical, is_ordered, n_categories = (figures[used] for figures in tree.schema.kinds)
    n_branches = tests["n_children"]
    missing_branch = tests["missing_branch"]
    has_branches = (n_branches >= 2) & (missing_branch >= NONE) & (missing_branch < n_branches)
    require(has_branches.all(), "a node lacks a branch")

    cuts = tests.compress(~is_categorical)
    is_binary = (cuts["n_children"] == 2) & (cuts["route_start"] == NONE)
    require(is_binary.all(), "a numeric test does not have two branches")
    tests_missing = (cuts["threshold"] == np.inf) & (cuts["missing_branch"] == 1)
    require(
        np.all(np.isfinite(cuts["threshold"]) | tests_missing), "a numeric test has no threshold"
    )

    threshold = tests["threshold"]
    is_between = ((threshold >= 0) & (threshold < n_categories - 1)) | (threshold == np.inf)
    require(is_between[is_ordered].all(), "a cut is not between two categories")

    has_routes = tests["route_start"] != NONE
    # Only a runner-up with a branch for each category, which no row goes through, may lack them.
    needs_none = (n_branches == n_categories) & (tests.dtype == SPLIT)
    require(np.all((has_routes | needs_none)[is_categorical]), "a categorical test has no routes")
    starts = tests["route_start"][has_routes]
    sizes = n_categories[has_routes]
    fits = (starts >= 0) & (starts <= len(tree.routes) - sizes)
    require(fits.all(), "a test does not route every category")
    shifts = starts - (np.cumsum(sizes) - sizes)
    taken = tree.routes[np.repeat(shifts, sizes) + np.arange(sizes.sum())]
    exists = (taken >= 0) & (taken < np.repeat(n_branches[has_routes], sizes))
    require(exists.all(), "a category takes a branch that does not exist")


def _check_figures(tree: Tree) -> None:
    weights = tree.nodes["weight"]
    require(_are_amounts(weights) and weights[0] > 0, "a count is not positive")
    require(np.all(weights[tree.is_split] > 0), "a node is split, but has no weight")
    require(_add_up(tree, weights), "branch weights do not add up")
    for fault, is_present in tree.target.stats_faults(tree.stats, weights, tree.counts).items():
        require(not is_present, fault)
    if (shrunk := tree.shrunk) is not None:
        require(
            np.shape(shrunk) == tree.raw_outputs.shape, "a node has the wrong number of outputs"
        )
        require(np.isfinite(shrunk).all(), "an output is not a number")
        are_shares = _are_amounts(shrunk) and np.allclose(shrunk.sum(axis=1), 1)
        require(are_shares or not tree.target.has_probabilities, "probabilities do not add up to 1")
    if tree.counts is not None:
        require(np.shape(tree.counts) == tree.stats.shape, "a node has the wrong number of counts")
        require(_are_amounts(tree.counts), "a count is not positive")
        require(_add_up(tree, tree.counts.sum(axis=1)), "branch counts do not add up")


def _are_amounts(values: np.ndarray) -> bool:
    return bool(np.all((values >= 0) & (values < np.inf)))


def _add_up(tree: Tree, sizes: np.ndarray) -> bool:
    """Say whether each split node is as large as its branches together."""
    below = np.bincount(tree.parents[1:], sizes[1:], tree.n_nodes)
    return bool(np.all(np.abs(below - sizes) <= 1e-5 * sizes, where=tree.is_split))


def tree_heading(tree: Tree) -> str:
    """Write the first line of a printed tree, with its size and what it predicts."""
    size = f"{plural(tree.n_nodes, 'node')}, {tree.size_text}, depth {tree.depth}"
    return f"Tree for {one_line(tree.target.name)}: {size}."


def tree_notes(tree: Tree, conditions: Iterable[Condition]) -> list[str]:
    """Return the notes that a reader needs beside the branches with these conditions."""
    if tree.caveat:  # No branch then says "unknown", so only an order needs to be given.
        conditions = [c for c in conditions if tree.schema[c.column].is_ordered]
    notes = [tree.caveat] if tree.caveat else []
    notes += known_value_notes(conditions, tree.schema)
    if tree.is_edited:
        return [*notes, tree.uncounted_note]
    return [*notes, CLASS_WEIGHT_NOTE] if tree.has_class_weights else notes


@dataclass(frozen=True)
class Step:
    """One branch on a path.

    Attributes:
        node: The node that the branch leads to.
        condition: The branch's condition.
        share: None if the row passes the condition. If its value is missing and it is shared
            among the branches, the fraction of the row that takes this one.
    """

    node: int
    condition: Condition
    share: float | None


@dataclass(frozen=True)
class Path:
    """The path from the root to one leaf that a row reaches.

    Attributes:
        steps: The branches from the root.
        rule: The leaf as a rule.
        share: The fraction of the row that ends here. Below 1 only with a missing value.
    """

    steps: tuple[Step, ...]
    rule: Rule
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class TreeExplanation(Explanation):
    """How a tree decided one row."""

    model: Tree

    @cached_property
    def paths(self) -> list[Path]:
        """The leaves that the row reaches, largest share first. The shares sum to 1."""
        tree = self.model
        row = self.rows.row(self.row)
        if not tree.covers(Rows(row[None]))[0]:
            return [Path((), tree.default_rule, 1.0)]
        paths = []
        waiting: list[tuple[Visit, tuple[Step, ...], float]] = [(tree.root, (), 1.0)]
        while waiting:
            visit, steps, share = waiting.pop()
            node = tree.nodes[visit.node]
            if node["column"] == NONE:
                paths.append(Path(steps, tree.node_rule(visit.node, visit.box), share))
                continue
            value = row[node["column"]]
            column = tree.schema.columns[node["column"]]
            is_shared = np.isnan(value) and node["missing_branch"] == NONE
            for child in reversed(tree.visits_below(visit)):
                assert child.condition is not None
                if is_shared:
                    part = float(tree.nodes["weight"][child.node] / node["weight"])
                    if part > 0:
                        step = Step(child.node, child.condition, part)
                        waiting.append((child, (*steps, step), share * part))
                elif child.condition.passes(value, column):
                    step = Step(child.node, child.condition, None)
                    waiting.append((child, (*steps, step), share))
        return sorted(paths, key=lambda path: -path.share)

    @property
    def rule(self) -> Rule | None:
        """The row's leaf as a rule, or None if a missing value shared it among branches."""
        return None if self._missing_columns else self.paths[0].rule

    @property
    def _missing_columns(self) -> list[str]:
        """The columns whose missing values sent the row down every branch of a split."""
        shared = (step for path in self.paths for step in path.steps if step.share is not None)
        return list(dict.fromkeys(step.condition.column for step in shared))

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting this prediction, such as an empty leaf."""
        warnings = super().warnings
        if self.rule is not None and self.rule.evidence.node is None:
            warnings.append(f"The row is outside the tree. {self.model.caveat}")
        elif self.model.is_edited:
            warnings.append(self.model.uncounted_note)
        elif self.rule is not None and self.rule.evidence.weight == 0:
            warnings.append("No training row reached this leaf, so it predicts as its parent does.")
        elif self.rule is not None and self.model.has_class_weights:
            counts = self.rule.evidence.counts
            if counts[self.model.target.code(self.prediction)] < max(counts):
                warnings.append("Class weights decide here: another class has more training rows.")
        elif self.rule is None and self._output.argmax() != self._deciding_output.argmax():
            warnings.append("The leaves' counts decide a blend, and not their probabilities.")
        return warnings + self._tie_warnings(self._deciding_output)

    @cached_property
    def _deciding_output(self) -> np.ndarray:
        by_node = self.model.deciding_outputs
        return np.sum([by_node[p.rule.evidence.node or 0] * p.share for p in self.paths], axis=0)

    def _details(self) -> dict[str, Any]:
        return {"paths": [self._path_details(path) for path in self.paths]}

    def _path_details(self, path: Path) -> dict[str, Any]:
        evidence = path.rule.evidence
        return {
            "node": evidence.node,
            "share": path.share,
            "prediction": path.rule.prediction,
            "probabilities": dict(
                zip(self.model.target.classes, evidence.probabilities, strict=True)
            ),
            "steps": [
                {
                    "condition": str(step.condition),
                    "column": step.condition.column,
                    "value": self.values[step.condition.column],
                    "passed": step.share is None,
                    "share": step.share,
                }
                for step in path.steps
            ],
        }

    def _path_lines(self, path: Path) -> list[str]:
        lines = []
        for step in path.steps:
            name = step.condition.column
            if step.share is None:
                lines.append(self.beside_value(step.condition, name))
            else:
                lines.append(
                    f"  {one_line(name)} cannot be tested (this row: {self.value_text(name)}), "
                    f"so {step.share:.1%} takes branch {self._branch_number(step.node)}"
                )
        return [*lines, f"  → {outcome_text(path.rule, self.model.target)}"]

    def _branch_number(self, node: int) -> str:
        siblings = self.model.children(self.model.parents[node])
        return f"{siblings.index(node) + 1} of {len(siblings)}"

    def lines(self) -> list[str]:
        if not self._missing_columns:
            return ["The path through the tree:", *self._path_lines(self.paths[0])]
        names = ", ".join(map(one_line, self._missing_columns))
        lines = [f"A blend of {len(self.paths)} leaves, for want of a known value in {names}."]
        for path in self.paths[:_PRINTED_PATHS]:
            if self.probabilities:
                chance = path.rule.evidence.probabilities[self.model.target.code(self.prediction)]
                gives = f"probability {chance:.2f} of {label_text(self.prediction)}"
            else:
                gives = self.model.target.value_text(path.rule.prediction)
            lines += [f"Share {path.share:.1%}, giving {gives}:", *self._path_lines(path)]
        if rest := self.paths[_PRINTED_PATHS:]:
            lines.append(f"{len(rest)} more leaves share {sum(path.share for path in rest):.1%}.")
        return lines
