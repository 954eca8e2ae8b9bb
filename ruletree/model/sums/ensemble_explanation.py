"""One prediction of an ensemble, as the sum that it is."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ruletree._base.wording import one_line, plural, rounded_text
from ruletree.columns.rows import Rows
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.region import merge_conditions
from ruletree.model.trees.routing import NONE

if TYPE_CHECKING:
    from ruletree.model.sums.ensemble import Ensemble

_PRINTED_TREES = 5


@dataclass(frozen=True, eq=False, repr=False)
class EnsembleExplanation(Explanation):
    """The leaf that a row reaches in each tree, and what it adds.

    With a score for each class, the figures are those of the predicted class.
    """

    model: "Ensemble"

    @property
    def score(self) -> float:
        """The raw score: `base_value` plus the sum of `contributions`, but for rounding."""
        return float(self._scores[self._shown])

    @property
    def base_value(self) -> float:
        return self.model.link.base_values[self._shown] / self.model.link.divisor

    @cached_property
    def contributions(self) -> np.ndarray:
        """What each tree adds to the score."""
        model = self.model
        places = self._shown - model.first_scores
        adds = (places >= 0) & (places < model.values.shape[1])
        values = model.values[self._leaves, np.where(adds, places, 0)]
        return np.where(adds, values, 0.0) / model.link.divisor

    def conditions(self, tree: int) -> tuple[Condition, ...]:
        """What brought the row to its leaf in the tree at this position."""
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

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.model.scores(Rows(self.rows.values[[self.row]]))[0]

    @property
    def _shown(self) -> int:
        return 0 if self.model.link.n_scores == 1 else self.model.target.code(self.prediction)

    def _details(self) -> dict[str, Any]:
        trees = [
            {"adds": value, "conditions": [str(condition) for condition in self.conditions(tree)]}
            for tree, value in enumerate(self.contributions.tolist())
        ]
        details = {"score": self.score, "base_value": self.base_value, "trees": trees}
        return details | {"scores": self._scores.tolist()}

    def lines(self) -> list[str]:
        added = self.contributions
        lines = [
            f"The {one_line(self.model.score_name(self._shown))}: {rounded_text(self.score)}, from "
            f"a base value of {rounded_text(self.base_value)} and {_signed(added.sum())} by "
            f"{self.model.size_text}."
        ]
        largest = np.argsort(-np.abs(added), kind="stable")
        for tree in largest[:_PRINTED_TREES].tolist():
            conditions = self.conditions(tree)
            when = f" since {conjunction_text(conditions)}" if conditions else ""
            lines.append(f"  Tree {tree + 1} adds {_signed(added[tree])}{when}")
        if len(rest := largest[_PRINTED_TREES:]):
            lines.append(f"  {plural(len(rest), 'more tree')}: {_signed(added[rest].sum())} in all")
        return [*lines, *filter(None, [self.model.threshold_text])]


def _signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{rounded_text(float(value))}"
