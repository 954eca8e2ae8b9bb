"""A model as pictures for a page: its diagram, a tree that folds, or its fitted curves."""

import warnings

import numpy as np

from ruletree._base.colours import ink_on
from ruletree._base.wording import Label
from ruletree.export.diagrams.drawing import to_graphviz
from ruletree.export.diagrams.graph import LEAST_SCALE, Look, event_code
from ruletree.export.diagrams.trees import drawn_nodes
from ruletree.learn.local.predictor import LocalModel
from ruletree.model.core.predictor import Predictor
from ruletree.model.trees.tree import Tree
from ruletree.pages.page import Block, Branch, Pictures
from ruletree.plots.charts import chart_svg
from ruletree.plots.local_plots import curve_charts

# In points, what both A4 and Letter leave for a picture.
_PAGE_WIDTH = 504
_PAGE_HEIGHT = 637
_PAGE_WIDTH_MM = 177
_PHONE_WIDTH = 320  # A wider diagram's text would be under 11 pixels on a phone.
_MAX_DRAWN_RULES = 24
_OPEN_NODES = 40


def diagram(model: Predictor, event: Label | None, caption: str) -> list[Block]:
    """Draw a model that is in its readers' names, unless it could not be read on one page."""
    if len(getattr(model, "rules", ())) > _MAX_DRAWN_RULES:
        return []
    for width_mm in None, _PAGE_WIDTH_MM:
        with warnings.catch_warnings(action="ignore"):  # Of small text, which is checked here.
            drawn = to_graphviz(model, pos_label=event, width_mm=width_mm)
        drawn.graph_attr.pop("size", None)  # The browser scales it.
        width, height = drawn.printed_size()
        if min(_PAGE_WIDTH / width, _PAGE_HEIGHT / height) >= LEAST_SCALE:
            return [Pictures([drawn.image("svg")], caption, needs_room=width > _PHONE_WIDTH)]
    return []


def folding_tree(tree: Tree, event: Label | None) -> list[Block]:
    """Show a tree that is in its readers' names as lines that fold. Its first levels are open."""
    nodes, notes = drawn_nodes(tree, Look(event_code(tree, event)))
    n_open_levels = tree.depth if tree.n_nodes <= _OPEN_NODES else tree.depths[_OPEN_NODES] - 1
    names = {rule.evidence.node: f"rule {number}" for number, rule in enumerate(tree.as_rules(), 1)}
    branches: dict[int, Branch] = {}
    for node in nodes:
        summary = node.summary
        parts = summary.bar(least_span=0.03)
        widths = np.diff([0, *(end for end, _ in parts)]).tolist()
        texts = [names.get(node.node), *node.figures, summary.rows, node.hidden]
        branches[node.node] = Branch(
            node.condition,
            mark=f"node-{node.node}",
            figures=" · ".join(filter(None, texts)),
            bar=[(width, colour) for width, (_, colour) in zip(widths, parts, strict=True)],
            prediction=summary.prediction if node.is_leaf else "",
            colours=(summary.colour, ink_on(summary.colour)),
            is_open=node.depth < max(n_open_levels, 1),
            branches=[],
        )
        if node.parent in branches:
            branches[node.parent].branches.append(branches[node.node])
    return [branches[0], " ".join(notes)]


def curve_blocks(model: LocalModel) -> list[Block]:
    """Show a regressor's curves over the columns that move it most, if it has any."""
    charts, caption = curve_charts(model)
    return [Pictures(list(map(chart_svg, charts)), caption)] if charts else []
