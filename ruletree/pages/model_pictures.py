"""A model on a page: as a diagram whose text stays readable, and a tree as one that folds."""

import warnings

import numpy as np

from ruletree._base.wording import Label
from ruletree.export.diagram import size_of
from ruletree.export.drawing import to_graphviz
from ruletree.export.look import LEAST_SCALE, Look
from ruletree.export.node_figures import NodeFigures, has_rows
from ruletree.export.style import ink_on
from ruletree.export.tree_diagram import depth_to_draw, diagram_notes, drawn_nodes
from ruletree.export.tree_outline import DrawnNode
from ruletree.model.core.predictor import Predictor
from ruletree.model.trees.tree import Tree
from ruletree.pages.elements import Block, Branch, Pictures

# In points, what both A4 and Letter leave for a picture.
_PAGE_WIDTH = 504
_PAGE_HEIGHT = 637
_PAGE_WIDTH_MM = 177
_PHONE_WIDTH = 320  # A wider diagram's text would be under 11 pixels on a phone.
_MAX_DRAWN_RULES = 24
_OPEN_NODES = 40


def diagram(model: Predictor, event: Label | None, caption: str) -> list[Block]:
    """For a model in its readers' names. Nothing if it cannot be read on one page."""
    if len(getattr(model, "rules", ())) > _MAX_DRAWN_RULES:
        return []
    for width_mm in None, _PAGE_WIDTH_MM:
        with warnings.catch_warnings(action="ignore"):  # Of small text, which is checked here.
            drawn = to_graphviz(model, pos_label=event, width_mm=width_mm)
        drawn.graph_attr.pop("size", None)  # The browser scales it.
        width, height = size_of(drawn)
        if min(_PAGE_WIDTH / width, _PAGE_HEIGHT / height) >= LEAST_SCALE:
            return [Pictures([drawn.image("svg")], caption, needs_room=width > _PHONE_WIDTH)]
    return []


def folding_tree(tree: Tree, event: Label | None) -> list[Block]:
    """For a tree in its readers' names. Its first levels are open."""
    depth = depth_to_draw(tree, None)
    visits = list(tree.walk(depth))
    nodes = drawn_nodes(tree, visits, depth, None)
    figures = NodeFigures(Look.of(tree, event), [node.rule for node in nodes])
    n_open_levels = depth if tree.n_nodes <= _OPEN_NODES else tree.depths[_OPEN_NODES] - 1
    numbers = {rule.evidence.node: number for number, rule in enumerate(tree.as_rules(), 1)}
    branches: dict[str, Branch] = {}
    for node in nodes:
        is_open = node.depth < max(n_open_levels, 1)
        branches[node.name] = _branch(node, figures, numbers.get(node.node), is_open=is_open)
        if node.parent is not None:
            branches[node.parent].branches.append(branches[node.name])
    notes = diagram_notes(tree, figures, visits, depth)
    return [branches[nodes[0].name], " ".join(notes)]


def _branch(node: DrawnNode, figures: NodeFigures, number: int | None, *, is_open: bool) -> Branch:
    rule = node.rule
    texts = figures.summary(rule, with_mean=not node.is_leaf)
    if rule.evidence.counted:
        texts.append(figures.rows_text(rule))
    if number is not None:
        texts.insert(0, f"rule {number}")
    bar = []
    if has_rows(rule):
        ends, colours = zip(*figures.bar_parts(rule, 0.03), strict=True)
        bar = list(zip(np.diff([0, *ends]).tolist(), colours, strict=True))
    colour = figures.prediction_colour(rule)
    return Branch(
        node.condition or "All rows",
        mark=f"node-{node.node}",
        figures=" · ".join(filter(None, [*texts, node.hidden])),
        bar=bar,
        prediction=figures.prediction_text(rule) if node.is_leaf else "",
        colours=(colour, ink_on(colour)),
        is_open=is_open,
        branches=[],
    )
