"""A tree as plain text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ruletree._base.wording import one_line, plural
from ruletree.model.core.condition import Condition
from ruletree.model.rules.rule_text import known_value_notes, outcome_text

if TYPE_CHECKING:
    from ruletree.model.trees.tree import Tree

BLEND_NOTE = "A row with a missing or unknown value is shared among the branches of that test."
CLASS_WEIGHT_NOTE = "Classes are weighted, so a leaf may predict one that most of its rows lack."
EDIT_NOTE = (
    "This model's file was edited, so its training counts no longer hold. Its probabilities or "
    "numbers are those from before the edit."
)
_DEEPEST_INDENT = 40  # Deeper lines give their depth as a number, or the text would grow as depth².


def tree_heading(tree: "Tree") -> str:
    size = f"{plural(tree.n_nodes, 'node')}, {tree.size_text}, depth {tree.depth}"
    return f"Tree for {one_line(tree.target.name)}: {size}."


def tree_notes(tree: "Tree", conditions: Iterable[Condition]) -> list[str]:
    """What a reader needs to know beside the branches that are shown."""
    if tree.caveat:  # No branch then says "unknown", so only an order needs to be given.
        conditions = [c for c in conditions if tree.schema[c.column].is_ordered]
    notes = [tree.caveat] if tree.caveat else []
    notes += known_value_notes(conditions, tree.schema)
    if tree.is_edited:
        return [*notes, tree.uncounted_note]
    return [*notes, CLASS_WEIGHT_NOTE] if tree.has_class_weights else notes


def tree_text(tree: "Tree") -> str:
    lines = [tree_heading(tree), ""]
    conditions = []
    for visit in tree.walk():
        parts = []
        if visit.condition is not None:
            conditions.append(visit.condition)
            indent = "|   " * min(visit.depth - 1, _DEEPEST_INDENT)
            depth = f"[depth {visit.depth}] " if visit.depth - 1 > _DEEPEST_INDENT else ""
            parts.append(f"{indent}{depth}{visit.condition}")
        if not tree.children(visit.node):
            parts.append(outcome_text(tree.node_rule(visit.node, {}), tree.target))
        if parts:
            lines.append("  →  ".join(parts))
    return "\n".join([*lines, "", *tree_notes(tree, conditions)]).rstrip("\n")
