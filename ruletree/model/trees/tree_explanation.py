"""The path of a row through a tree, or the blend of paths where it has a missing value."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ruletree._base.wording import label_text, one_line
from ruletree.columns.rows import Rows
from ruletree.model.core.condition import Condition
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_text import outcome_text
from ruletree.model.trees.routing import NONE

if TYPE_CHECKING:
    from ruletree.model.trees.tree import Tree, Visit

_PRINTED_PATHS = 8


@dataclass(frozen=True)
class Step:
    """One branch on a path.

    Attributes:
        node: The node that the branch leads to.
        condition: The branch's condition.
        share: None if the row passes the condition. If its value is missing and it is shared
            among the branches, the part of it that takes this one.
    """

    node: int
    condition: Condition
    share: float | None


@dataclass(frozen=True)
class Path:
    """The way to one leaf.

    Attributes:
        steps: The branches from the root.
        rule: The leaf as a rule.
        share: The part of the row that ends here.
    """

    steps: tuple[Step, ...]
    rule: Rule
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class TreeExplanation(Explanation):
    """How a tree decided one row."""

    model: "Tree"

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
        """The row's leaf as a rule, or None for a blend of leaves."""
        return None if self._missing_columns else self.paths[0].rule

    @property
    def _missing_columns(self) -> list[str]:
        """The columns at whose tests the row was shared among the branches."""
        shared = (step for path in self.paths for step in path.steps if step.share is not None)
        return list(dict.fromkeys(step.condition.column for step in shared))

    @property
    def warnings(self) -> list[str]:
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
        if len(self._output) > 1 and np.count_nonzero(self._output == self._output.max()) > 1:
            warnings.append("Classes tie here, and the first in sorted order wins.")
        return warnings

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
            name = one_line(step.condition.column)
            value = self.value_text(step.condition.column)
            if step.share is None:
                lines.append(f"  {step.condition}  (this row: {value})")
            else:
                lines.append(
                    f"  {name} cannot be tested (this row: {value}), "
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
