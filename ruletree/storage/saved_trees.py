"""A tree, a density or a forest in a model file, and in a pickle.

A file has an object for each node, so that people can read it. A pickle keeps the arrays, which is
far quicker for a large forest. A tree checks itself when it is made, so little is checked here.
"""

from hashlib import sha256
from typing import Self, TypeVar

import msgspec
import numpy as np

from ruletree._base.errors import warn
from ruletree.columns.schema import Schema
from ruletree.model.rules.evidence import FINGERPRINT_LENGTH
from ruletree.model.sums.ensemble import EnsembleTree
from ruletree.model.trees.density_tree import DensityTree
from ruletree.model.trees.forest import Forest
from ruletree.model.trees.routing import NONE, SPLIT, empty_nodes, empty_splits
from ruletree.model.trees.tree import EDIT_NOTE, Tree
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.saved_columns import Index, SavedObject, Weight, require

Model = TypeVar("Model", bound=Tree | Forest)

_MAX_SPLITS = 8
_EDITED = "edited"  # In place of a fingerprint, so that saving again does not revive the counts.


class SavedSplit(SavedObject):
    """A node's split. On a numeric column, no `threshold` means a test for a missing value."""

    column: Index
    branches: Index
    threshold: float | None = None
    routes: list[Index] | None = None  # The branch of each category.
    missing_branch: Index | None = None

    @staticmethod
    def of(test: np.void, tree: Tree) -> "SavedSplit":
        column = tree.schema.columns[test["column"]]
        saved = SavedSplit(int(test["column"]), int(test["n_children"]))
        if not column.is_categorical and test["threshold"] < np.inf:
            saved.threshold = float(test["threshold"])
        if (start := test["route_start"]) != NONE:
            saved.routes = tree.routes[start : start + len(column.categories)].tolist()
        if test["missing_branch"] != NONE:
            saved.missing_branch = int(test["missing_branch"])
        return saved

    def fill(self, test: np.void, routes: list[int], schema: Schema) -> None:
        """Write this test into a NODE or a SPLIT, and append its routes to `routes`."""
        require(
            self.column < len(schema.columns),
            f"a node tests column {self.column}, which does not exist",
        )
        column = schema.columns[self.column]
        test["column"] = self.column
        test["n_children"] = self.branches
        test["missing_branch"] = NONE if self.missing_branch is None else self.missing_branch
        if not column.is_categorical:
            test["threshold"] = np.inf if self.threshold is None else self.threshold
        if self.routes is not None:
            require(
                len(self.routes) == len(column.categories), "a test does not route every category"
            )
            test["route_start"] = len(routes)
            routes += self.routes


class SavedScore(SavedObject):
    """A split that was considered for a node, with how it scored."""

    split: SavedSplit
    impurity: float
    gain: float
    score: float


class SavedNode(SavedObject):
    weight: Weight
    stats: list[float | None]
    split: SavedSplit | None = None
    scores: tuple[SavedScore, ...] = ()
    counts: list[Weight] | None = None  # The rows of each class, without class weights.
    outputs: list[float] | None = None  # What it predicts, if that is shrunk.

    @staticmethod
    def of(index: int, tree: Tree) -> "SavedNode":
        node = tree.nodes[index]
        saved = SavedNode(float(node["weight"]), tree.stats[index].tolist())
        if tree.counts is not None:
            saved.counts = tree.counts[index].tolist()
        if tree.shrunk is not None:
            saved.outputs = tree.shrunk[index].tolist()
        if node["column"] != NONE:
            saved.split = SavedSplit.of(node, tree)
            saved.scores = tuple(
                SavedScore(SavedSplit.of(split, tree), *split[["impurity", "gain", "score"]].item())
                for split in tree.splits[index]
                if split["column"] != NONE
            )
        return saved


class SavedTree(SavedObject, tag="tree"):
    """A tree's nodes, level by level, so that the branch counts say where the children are."""

    nodes: list[SavedNode]
    fingerprint: str | None = None  # Format 1 has none.

    @staticmethod
    def of(tree: Tree, context: object = None) -> "SavedTree":
        """Make the saved tree. Its fingerprint also hashes `context`, such as density extents."""
        saved = SavedTree([SavedNode.of(index, tree) for index in range(tree.n_nodes)], _EDITED)
        if tree.is_counted:
            saved.fingerprint = saved._hash(tree.schema, tree.target, context)
        return saved

    def _hash(self, schema: Schema, target: Outcome, context: object) -> str:
        """Compute the fingerprint. A change to this would make every saved tree seem edited."""
        columns = [(column.name, column.categories) for column in schema.columns]
        digest = sha256(ascii((columns, target.classes, context)).encode())
        digest.update(msgspec.msgpack.encode(self.nodes))
        return digest.hexdigest()[:FINGERPRINT_LENGTH]

    def restored(self, schema: Schema, target: Outcome) -> Tree:
        return _warning_if_edited(self.as_tree(schema, target))

    def as_tree(self, schema: Schema, target: Outcome, context: object = None) -> Tree:
        """Make the tree, marked as edited if its fingerprint does not match, but do not warn."""
        require(self.nodes, "the tree has no nodes")
        n_splits = max(len(saved.scores) for saved in self.nodes)
        require(n_splits <= _MAX_SPLITS, "a node has too many scores")
        nodes = empty_nodes(len(self.nodes))
        splits = empty_splits(len(self.nodes), n_splits)
        routes: list[int] = []
        n_found = 1
        for index, (saved, node) in enumerate(zip(self.nodes, nodes, strict=True)):
            require(
                len(saved.stats) == target.n_stats, f"node {index} has the wrong number of stats"
            )
            node["weight"] = saved.weight
            if saved.split is None:
                continue
            saved.split.fill(node, routes, schema)
            node["first_child"] = n_found
            n_found += saved.split.branches
            require(n_found <= len(nodes), f"node {index} has a branch that leads nowhere")
            for scored, split in zip(saved.scores, splits[index], strict=False):
                scored.split.fill(split, routes, schema)
                split["impurity"], split["gain"] = scored.impurity, scored.gain
                split["score"] = scored.score

        stats = np.array([saved.stats for saved in self.nodes], float)
        counts = _matrix([saved.counts for saved in self.nodes], len(target.classes), "counts")
        shrunk = _matrix(
            [saved.outputs for saved in self.nodes], len(target.classes) or 1, "outputs"
        )
        is_edited = self.fingerprint not in (None, self._hash(schema, target, context))
        arrays = (nodes, np.array(routes, np.int32), stats, splits)
        return Tree(schema, target, *arrays, counts=counts, shrunk=shrunk, is_edited=is_edited)


def _matrix(lines: list[list[float] | None], width: int, name: str) -> np.ndarray | None:
    """Stack a field that every node has, or return None if no node has it."""
    if all(line is None for line in lines):
        return None
    is_whole = all(len(line or ()) == width > 0 for line in lines)
    require(is_whole, f"a node has the wrong number of {name}")
    return np.array(lines, float)


class SavedDensity(SavedObject, tag="density"):
    tree: SavedTree
    extents: list[tuple[float, float]]

    @staticmethod
    def of(tree: DensityTree) -> "SavedDensity":
        extents = [(low, high) for low, high in tree.extents.tolist()]
        return SavedDensity(SavedTree.of(tree, extents), extents)

    def restored(self, schema: Schema, target: Outcome) -> DensityTree:
        tree = self.tree.as_tree(schema, target, self.extents)
        return _warning_if_edited(DensityTree.of(tree, np.array(self.extents)))


class SavedForest(SavedObject, tag="forest"):
    trees: list[SavedTree]

    @staticmethod
    def of(forest: Forest) -> "SavedForest":
        return SavedForest([SavedTree.of(tree, len(forest.trees)) for tree in forest.trees])

    def restored(self, schema: Schema, target: Outcome) -> Forest:
        trees = tuple(tree.as_tree(schema, target, len(self.trees)) for tree in self.trees)
        return _warning_if_edited(Forest(schema, target, trees))


def _warning_if_edited(model: Model) -> Model:
    if not model.is_counted:
        warn(f"{EDIT_NOTE} It decides as it now reads. Measure it again, with evaluate or report.")
    return model


class PickledTree(SavedObject, tag="tree"):
    """A tree's arrays. A density also has `extents`, and one tree of an ensemble a `note`."""

    nodes: np.ndarray
    routes: np.ndarray
    stats: np.ndarray
    splits: np.ndarray
    counts: np.ndarray | None = None
    shrunk: np.ndarray | None = None
    is_edited: bool = False
    extents: np.ndarray | None = None
    note: str | None = None

    @classmethod
    def of(cls, tree: Tree) -> Self:
        extents, note = getattr(tree, "extents", None), getattr(tree, "note", None)
        # A plain copy leaves stray bytes in a SPLIT's padding, which would change `joblib.hash`.
        splits = empty_splits(*tree.splits.shape)
        for name in SPLIT.fields or ():
            splits[name] = tree.splits[name]
        return cls.copied_from(tree, splits=splits, extents=extents, note=note)

    def restored(self, schema: Schema, target: Outcome) -> Tree:
        parts = self.as_keywords("extents", "note", schema=schema, target=target)
        if self.extents is not None:
            return DensityTree(extents=self.extents, **parts)
        return Tree(**parts) if self.note is None else EnsembleTree(note=self.note, **parts)


class PickledForest(SavedObject, tag="forest"):
    """A forest's record in a pickle, with each tree as raw arrays. Files use `SavedForest`."""

    trees: list[PickledTree]

    @classmethod
    def of(cls, forest: Forest) -> Self:
        return cls([PickledTree.of(tree) for tree in forest.trees])

    def restored(self, schema: Schema, target: Outcome) -> Forest:
        return Forest(schema, target, tuple(tree.restored(schema, target) for tree in self.trees))
