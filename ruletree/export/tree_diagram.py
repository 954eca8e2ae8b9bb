"""A tree as a diagram: branching from the top if that fits, and otherwise as an outline."""

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import plural
from ruletree.export.condition_words import branch_words, condition_words, yes_no_notes
from ruletree.export.diagram import Diagram, size_of
from ruletree.export.diagram_builder import MAX_NODES, DiagramBuilder, Emphasis, box, outcome_box
from ruletree.export.look import LEAST_SCALE, Look
from ruletree.export.node_figures import NodeFigures
from ruletree.export.style import cell, escaped, table, wrapped
from ruletree.export.tree_outline import DrawnNode, outline
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree, TreeExplanation, Visit, tree_heading, tree_notes

MAX_LEAVES_ACROSS = 12  # With more, the root would be off the first screen.
_MAX_LEVELS = 60  # Each level of an outline makes it wider.


def tree_diagram(
    tree: Tree,
    look: Look,
    highlight: TreeExplanation | None,
    max_depth: int | None,
    caption: str | None,
) -> Diagram:
    depth = depth_to_draw(tree, max_depth)
    visits = list(tree.walk(depth))
    nodes = drawn_nodes(tree, visits, depth, highlight)
    figures = NodeFigures(look, [node.rule for node in nodes])
    notes = diagram_notes(tree, figures, visits, depth)
    if highlight:
        notes.append(f"The heavy line is one row's path. {highlight.headline()}.")
    if sum(node.column is None for node in nodes) <= MAX_LEAVES_ACROSS:
        diagram = _branching(nodes, figures, look).finish(tree_heading(tree), caption, notes)
        if look.width is None or size_of(diagram)[0] * LEAST_SCALE <= look.width:
            return diagram
    return outline(nodes, figures, look).finish(tree_heading(tree), caption, notes)


def drawn_nodes(
    tree: Tree, visits: list[Visit], depth: int, highlight: TreeExplanation | None
) -> list[DrawnNode]:
    paths = highlight.paths if highlight else ()
    shares = {step.node: step.share for path in paths for step in path.steps}
    leaves_below = _leaves_below(tree)
    nodes = []
    for visit in visits:
        node = visit.node
        branch = condition = ""
        if visit.condition is not None:
            share = "" if shares.get(node) is None else f" ({shares[node]:.0%} of the row)"
            branch = branch_words(visit.condition, tree.schema) + share
            condition = condition_words(visit.condition, tree.schema) + share
        column = None
        hidden = ""
        if tree.children(node) and visit.depth == depth:
            hidden = f"{leaves_below[node]:,} leaves not shown"
        elif tree.children(node):
            column = tree.schema.columns[tree.nodes["column"][node]].name
        drawn = DrawnNode(
            node=node,
            name=f"n{node}",
            parent=f"n{visit.parent}" if node else None,
            depth=visit.depth,
            rule=tree.node_rule(node, {}),
            branch=branch,
            condition=condition,
            column=column,
            hidden=hidden,
            emphasis=Emphasis.of(node == 0 or node in shares) if highlight else Emphasis.PLAIN,
        )
        nodes.append(drawn)
    return nodes


def _branching(nodes: list[DrawnNode], figures: NodeFigures, look: Look) -> DiagramBuilder:
    """Each arrow ends on its condition, which is part of the node and so cannot drift away."""
    builder = DiagramBuilder(
        "tree", look, ranksep="0.3", nodesep="0.12", splines="line", ordering="out"
    )
    for node in nodes:
        if node.is_leaf:
            markup = outcome_box(figures, node.rule, node.emphasis, 70)
        else:
            title = f"<I>{wrapped(node.hidden, 14)}</I>"
            if node.column is not None:
                title = f"<B>{wrapped(node.column, 18)}</B>"
            rows = [[cell(title, cellpadding="4")], *figures.rows(node.rule, with_mean=True)]
            style = "rounded,dashed" if node.hidden else "rounded"
            markup = box(rows, node.emphasis, figures.shading(node.rule), style=style)
        if node.parent is None:
            builder.node(node.name, markup)
            continue
        branch = cell(node.emphasis.marked(wrapped(node.branch, 17)), cellpadding="2")
        builder.node(node.name, table([[branch], [cell(markup)]], padding=0))
        ends = {"tailport": "s", "headport": "n", "tooltip": escaped(node.condition)}
        builder.arrow(node.parent, node.name, node.emphasis, **ends)
    return builder


def depth_to_draw(tree: Tree, max_depth: int | None) -> int:
    """The depth that was asked for, or else the greatest that fits a diagram."""
    deepest = tree.depth if tree.n_nodes <= MAX_NODES else int(tree.depths[MAX_NODES]) - 1
    deepest = min(deepest, _MAX_LEVELS)
    if max_depth is None:
        return deepest
    if min(max_depth, tree.depth) > deepest:
        raise RuletreeError(
            f"A diagram holds at most {MAX_NODES:,} nodes and {_MAX_LEVELS} levels. "
            f"For this tree, max_depth can be at most {deepest}."
        )
    return max_depth


def diagram_notes(tree: Tree, figures: NodeFigures, visits: list[Visit], depth: int) -> list[str]:
    conditions = [visit.condition for visit in visits if visit.condition is not None]
    notes = [figures.note() if tree.is_counted else "The nodes' rows are not counted."]
    notes += tree_notes(tree, conditions) + yes_no_notes(conditions, tree.schema)
    if n_hidden := tree.n_nodes - len(visits):
        notes.append(f"Cut at depth {depth}: {plural(n_hidden, 'node')} not shown.")
    return notes


def _leaves_below(tree: Tree) -> np.ndarray:
    counts = (tree.nodes["column"] == NONE).astype(np.int64)
    for node in range(tree.n_nodes - 1, 0, -1):
        counts[tree.parents[node]] += counts[node]
    return counts
