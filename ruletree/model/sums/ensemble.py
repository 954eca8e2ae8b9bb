"""A sum of trees, as imported from a booster or a forest, and the explanation of its scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_table, column_names
from ruletree._base.wording import Label, join_words, one_line, plural
from ruletree.columns.column import ColumnKind
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.region import merge_conditions
from ruletree.model.sums.ensemble_schema import EnsembleSchema, names_in_table
from ruletree.model.sums.imported import ImportedModel, Origin, ScoreExplanation, signed_text
from ruletree.model.sums.sum import Link, Sum
from ruletree.model.sums.tree_terms import TreeTerms, require_valid
from ruletree.model.trees.routing import NONE, empty_splits
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

_PRINTED_TREES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(TreeTerms, ImportedModel):
    """A booster or a forest from `import_model`: base values, plus one leaf of each tree.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.ensemble import GradientBoostingClassifier
        >>> X, y = [[20], [25], [60], [70]], ["no", "no", "yes", "yes"]
        >>> ensemble = rt.import_model(GradientBoostingClassifier(n_estimators=3).fit(X, y))
        >>> ensemble.decision_function([[65]]).round(2).tolist()
        [0.55]
        >>> ensemble.trees[0]
        <Tree: 3 nodes, 2 leaves, depth 1>
    """

    schema: Schema
    target: Outcome
    nodes: np.ndarray
    roots: np.ndarray
    routes: np.ndarray
    values: np.ndarray
    first_scores: np.ndarray
    link: Link
    origin: Origin = field(kw_only=True)
    description = "an imported ensemble"

    def __post_init__(self) -> None:
        self.check_trees()
        link, n_classes = self.link, len(self.target.classes)
        self.check_link()
        width = self.values.shape[1]
        exists = (self.first_scores >= 0) & (self.first_scores <= link.n_scores - width)
        is_as_wide = width == (n_classes if self._is_vote else 1)
        require_valid(is_as_wide and exists.all(), "a tree adds to no score")
        self.check_numbers(self.values)
        if link.vote_threshold is not None:
            require_valid(self._is_vote and n_classes == 2, "it has a threshold and no vote")
        if self._is_vote:
            leaves = self.values[self.nodes["column"] == NONE]
            are_shares = np.all(leaves >= 0) and np.allclose(leaves.sum(axis=1), 1)
            is_mean = link.divisor == self.n_trees and not any(link.base_values)
            require_valid(are_shares and is_mean, "its probabilities do not add up")

    @property
    def trees(self) -> Sequence["EnsembleTree"]:
        """The trees, each by itself, to print or draw. A tree's leaves give what it adds."""
        return _LazyTrees(self)

    # The rest is for ruletree's own packages.

    @property
    def tree_terms(self) -> TreeTerms:
        return self

    @property
    def _is_vote(self) -> bool:
        """Whether the leaves hold class probabilities, as a forest's do."""
        return self.link.function == "identity" and self.target.has_probabilities

    @property
    def size_text(self) -> str:
        return plural(self.n_trees, "tree")

    def named_as(self, names: Iterable[str] | None) -> "Ensemble":
        """Return the ensemble with "_" in its column names turned back to the spaces of `names`."""
        if names is None or not self.origin.respells_names:
            return self
        own = list(self.schema.positions)
        spelled = dict(zip(own, names_in_table(own, list(names)), strict=True))
        if own == list(spelled.values()):
            return self
        return replace(self, schema=self.schema.renamed(spelled.__getitem__))

    def named_for(self, X: Table | None) -> "Ensemble":
        return self if X is None else self.named_as(column_names(as_table(X)))

    def encode(self, X: Table) -> Rows:
        table = X if isinstance(X, list) else as_table(X)  # A list of integers must show as one.
        rows = Sum.encode(self.named_for(table), table)
        if rows.is_sparse and self.origin.library == "xgboost":
            raise RuletreeError(
                "XGBoost takes what a sparse matrix leaves out as missing, and not as 0. Give a "
                "dense table, with NaN in those places."
            )
        return rows

    def single_tree(self, index: int) -> "EnsembleTree":
        """Make a `Tree` of the tree at this position."""
        own = slice(*np.searchsorted(self.tree_of, [index, index + 1]))
        nodes = self.nodes[own].copy()
        # A `Tree` needs weights that add up, so each leaf counts as one row.
        nodes["weight"] = nodes["column"] == NONE
        stats = self.values[own] * nodes["weight"][:, None]
        for node in np.flatnonzero(nodes["column"] != NONE)[::-1]:
            children = nodes["first_child"][node] + np.arange(2)
            nodes["weight"][node] = nodes["weight"][children].sum()
            stats[node] = stats[children].sum(axis=0)
        target = self.target
        if not self._is_vote:
            target = outcome_of(self.score_name(self.first_scores[index]))
            stats = np.column_stack([stats[:, 0] / nodes["weight"], np.full(len(nodes), np.nan)])

        # A `Tree` cuts ordered categories, whereas these tests may take any set of them.
        columns = tuple(
            replace(column, kind=ColumnKind.CATEGORY) if column.is_ordered else column
            for column in self.schema.columns
        )
        schema = replace(self.schema, columns=columns)
        if isinstance(schema, EnsembleSchema):
            schema = schema.for_rules()
        how = "averaged with" if self.link.divisor > 1 else "added to"
        note = f"This is tree {index + 1:,} of {self.n_trees:,}. Its leaf is {how} the others'."
        if positions := sorted(self.columns_routing_unknown(nodes)):
            names = join_words((one_line(columns[at].name) for at in positions), "or")
            note += (
                f" In the ensemble, an unknown {names} does not always go where a missing one does."
            )
        arrays = nodes, self.routes, stats, empty_splits(len(nodes), 0)
        return EnsembleTree(schema, target, *arrays, is_edited=True, note=note)

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> "EnsembleExplanation":
        return EnsembleExplanation(prediction, output, self, rows, row)

    def __repr__(self) -> str:
        n_leaves = np.count_nonzero(self.nodes["column"] == NONE)
        how = "mean" if self.link.divisor > 1 else "sum"
        return (
            f"Predicts {one_line(self.target.name)} by the {how} of {self.size_text}, with "
            f"{n_leaves:,} leaves in all, imported from {self.origin}. " + " ".join(self.link_notes)
        ).rstrip()


@dataclass(frozen=True, eq=False, repr=False)
class EnsembleTree(Tree):
    """One tree of an ensemble. It has no training counts, which not every library keeps."""

    note: str = field(default="", kw_only=True)
    description = "one tree of an ensemble"

    @property
    def uncounted_note(self) -> str:
        return self.note


@dataclass(frozen=True)
class _LazyTrees(Sequence[EnsembleTree]):
    """An ensemble's trees, each of which is made only when it is asked for."""

    ensemble: Ensemble

    def __len__(self) -> int:
        return self.ensemble.n_trees

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[tree] for tree in chosen]
        return self.ensemble.single_tree(chosen)


@dataclass(frozen=True, eq=False, repr=False)
class EnsembleExplanation(ScoreExplanation):
    """The leaf that a row reaches in each tree, and what it adds.

    With a score for each class, the score explained is that of the predicted class.
    """

    model: Ensemble

    @cached_property
    def contributions(self) -> np.ndarray:
        """The amount that each tree adds to the score."""
        model = self.model
        places = self._shown - model.first_scores
        adds = (places >= 0) & (places < model.values.shape[1])
        values = model.values[self._leaves, np.where(adds, places, 0)]
        return np.where(adds, values, 0.0) / model.link.divisor

    def conditions(self, tree: int) -> tuple[Condition, ...]:
        """Return the conditions that brought the row to its leaf in the tree at this position."""
        model = self.model
        path = []
        node = int(self._leaves[tree])
        while (parent := int(model.parents[node])) != NONE:
            path.append(model.branch_condition(parent, node - model.child(parent, 0)))
            node = parent
        return merge_conditions(reversed(path), model.schema)

    @cached_property
    def _leaves(self) -> np.ndarray:
        return self.model.leaves(self.rows, self.row)

    def _details(self) -> dict[str, Any]:
        trees = [
            {"adds": value, "conditions": [str(condition) for condition in self.conditions(tree)]}
            for tree, value in enumerate(self.contributions.tolist())
        ]
        details = {"score": self.score, "base_value": self.base_value, "trees": trees}
        return details | {"scores": self._scores.tolist()}

    def lines(self) -> list[str]:
        added = self.contributions
        lines = [self._score_text(added.sum())]
        largest = np.argsort(-np.abs(added), kind="stable")
        for tree in largest[:_PRINTED_TREES].tolist():
            conditions = self.conditions(tree)
            when = f" since {conjunction_text(conditions)}" if conditions else ""
            lines.append(f"  Tree {tree + 1} adds {signed_text(added[tree])}{when}")
        if len(rest := largest[_PRINTED_TREES:]):
            lines.append(
                f"  {plural(len(rest), 'more tree')}: {signed_text(added[rest].sum())} in all"
            )
        return [*lines, *self.model.link_notes]
