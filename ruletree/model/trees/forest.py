"""A random forest: trees that vote, and the explanation of their vote."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label, label_text, one_line, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.model.core.predictor import Explanation, Predictor
from ruletree.model.core.rule import Rule
from ruletree.model.trees.tree import Tree, TreeExplanation
from ruletree.outcomes.outcome import Outcome

_PRINTED_TREES = 5
_PRINTED_COLUMNS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Forest(Predictor):
    """Trees that each cast one vote. A class's probability is its share of the votes."""

    schema: Schema
    target: Outcome
    trees: tuple[Tree, ...]
    description = "a forest"

    def __post_init__(self) -> None:
        if not self.trees or not self.target.classes:
            raise RuletreeError("A forest needs trees and classes.")
        for tree in self.trees:
            if tree.schema != self.schema or tree.target.classes != self.target.classes:
                raise RuletreeError("The trees of a forest must have its columns and its classes.")

    @cached_property
    def used_columns(self) -> Collection[int]:
        return {position for tree in self.trees for position in tree.used_columns}

    @property
    def is_counted(self) -> bool:
        return all(tree.is_counted for tree in self.trees)

    def with_parts(self, schema: Schema, target: Outcome) -> Self:
        trees = tuple(tree.with_parts(schema, target) for tree in self.trees)
        return self.replaced(schema=schema, target=target, trees=trees)

    def outputs(self, rows: Rows) -> np.ndarray:
        votes = np.zeros((len(rows), len(self.target.classes)))
        positions = np.arange(len(rows))
        for tree in self.trees:
            votes[positions, tree.encoded_predictions(rows)] += 1
        return votes / len(self.trees)

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> Explanation:
        return ForestExplanation(prediction, output, self, rows, row)

    def __repr__(self) -> str:
        leaves = sum(tree.n_leaves for tree in self.trees)
        voters = f"{plural(len(self.trees), 'tree')}, with {leaves:,} leaves in all"
        return f"Predicts {one_line(self.target.name)} by the vote of {voters}."


@dataclass(frozen=True, eq=False, repr=False)
class ForestExplanation(Explanation):
    """How the trees of a forest voted on one row."""

    model: Forest

    @cached_property
    def trees(self) -> list[TreeExplanation]:
        """Each tree's own explanation."""
        this_row = Rows(self.rows.values[[self.row]])
        explanations = []
        for tree in self.model.trees:
            output = tree.outputs(this_row)[0]
            vote = tree.target.classes[output.argmax()]
            explanations.append(TreeExplanation(vote, output, tree, self.rows, self.row))
        return explanations

    @property
    def rules(self) -> list[Rule | None]:
        """The rule by which each tree voted, or None if a missing value led to several leaves."""
        return [tree.rule for tree in self.trees]

    @property
    def votes(self) -> dict[Label, int]:
        """The number of trees that voted for each class."""
        return {
            label: round(share * len(self.model.trees))
            for label, share in self.probabilities.items()
        }

    @property
    def warnings(self) -> list[str]:
        """What a reader should know before trusting this prediction, such as a tied vote."""
        return super().warnings + self._tie_warnings()

    def _details(self) -> dict[str, Any]:
        trees = [
            {"vote": tree.prediction, "rule": tree.rule and str(tree.rule)} for tree in self.trees
        ]
        return {"votes": self.votes, "trees": trees}

    def lines(self) -> list[str]:
        votes = [f"{label_text(label)} {count}" for label, count in self.votes.items() if count]
        lines = [f"Votes: {', '.join(votes)}."]
        if tested := self._columns_of_winning_rules():
            lines.append("The columns that the winning trees' rules test most:")
            for name, count in tested.most_common(_PRINTED_COLUMNS):
                lines.append(self.beside_value(f"{one_line(name)} in {count}", name))
        for number, tree in enumerate(self.trees[:_PRINTED_TREES], 1):
            reason = tree.rule or f"a blend of leaves gives {label_text(tree.prediction)}"
            lines.append(f"Tree {number}: {reason}")
        n_hidden = len(self.trees) - _PRINTED_TREES
        if n_hidden > 0:
            lines.append(f"Not shown: the rules of {plural(n_hidden, 'more tree')}.")
        return lines

    def _columns_of_winning_rules(self) -> Counter[str]:
        """Count, for each column, the rules that voted for the prediction and test it."""
        counts = Counter[str]()
        for rule in self.rules:
            if rule is not None and rule.prediction == self.prediction:
                counts.update({condition.column: 1 for condition in rule.conditions})
        return counts
