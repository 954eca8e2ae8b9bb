"""A tree as a diagram: branching from the top if that fits, and otherwise as an outline."""

from collections.abc import Sequence
from dataclasses import dataclass

from ruletree._base.colours import INK
from ruletree._base.errors import RuletreeError
from ruletree._base.wording import count_text, name_text, plural
from ruletree.columns.schema import Schema
from ruletree.export.diagrams.graph import LEAST_SCALE, MAX_NODES, Diagram, DiagramBuilder, Look
from ruletree.export.diagrams.markup import (
    Emphasis,
    bar,
    box,
    cell,
    characters_in,
    condition_words,
    escaped,
    figure_rows,
    outcome_box,
    prediction_cell,
    small,
    table,
    text_lines,
    widest,
    wrapped,
    yes_no_notes,
)
from ruletree.export.exportable import leaves_below
from ruletree.model.core.condition import Condition
from ruletree.model.trees.routing import NONE
from ruletree.model.trees.tree import Tree, TreeExplanation, tree_heading, tree_notes
from ruletree.outcomes.drawing import DrawnSummary

MAX_LEAVES_ACROSS = 12  # With more, the root would be off the first screen.
_MAX_LEVELS = 60  # Each level of an outline makes it wider.
_OUTLINE_WIDTH = 700
_INDENT = 10
_LINE_HEIGHT = 13
_GAP = 6


@dataclass(frozen=True, kw_only=True)
class DrawnNode:
    """All that a diagram or a page shows of one node of a tree."""

    node: int
    parent: int
    depth: int
    condition: str
    """The condition that leads here, or "All rows" at the root."""
    branch: str
    """That condition without its column, which the node above names."""
    column: str | None
    """The column that the node tests, if its branches are drawn."""
    hidden: str
    """What is left out below the node, such as "5 leaves not shown"."""
    size: str
    """The number of training rows, as text."""
    summary: DrawnSummary
    emphasis: Emphasis

    @property
    def is_leaf(self) -> bool:
        return self.column is None and not self.hidden

    @property
    def figures(self) -> Sequence[str]:
        """The figures in words. A node with branches also has what a leaf would predict."""
        return self.summary.figures if self.is_leaf else self.summary.inner_figures


def tree_diagram(tree: Tree, look: Look, highlight: TreeExplanation | None) -> Diagram:
    """Draw a tree, with the path of one row in a heavy line if `highlight` explains one."""
    nodes, notes = drawn_nodes(tree, look, highlight)
    if sum(node.column is None for node in nodes) <= MAX_LEAVES_ACROSS:
        diagram = _branching(nodes, look).finish(tree_heading(tree), notes)
        if look.width is None or diagram.printed_size()[0] * LEAST_SCALE <= look.width:
            return diagram
    return _outline(nodes, look).finish(tree_heading(tree), notes)


def drawn_nodes(
    tree: Tree, look: Look, highlight: TreeExplanation | None = None
) -> tuple[list[DrawnNode], list[str]]:
    """Return the nodes to show, each before its branches, and the notes on how to read them."""
    depth = _depth_to_draw(tree, look.max_depth)
    visits = list(tree.walk(depth))
    rules = [tree.node_rule(visit.node, {}) for visit in visits]
    summaries, bars_note = look.draw(tree.target, rules)
    paths = highlight.paths if highlight else ()
    shares = {0: None} | {step.node: step.share for path in paths for step in path.steps}
    n_leaves = leaves_below(tree)
    nodes = []
    for visit, rule, summary in zip(visits, rules, summaries, strict=True):
        node = visit.node
        branch, condition = "", "All rows"
        if visit.condition is not None:
            share = "" if shares.get(node) is None else f" ({shares[node]:.0%} of the row)"
            branch = _branch_words(visit.condition, tree.schema) + share
            condition = condition_words(visit.condition, tree.schema) + share
        column, hidden = None, ""
        if tree.children(node) and visit.depth == depth:
            hidden = f"{n_leaves[node]:,} leaves not shown"
        elif tree.children(node):
            column = tree.schema.columns[tree.nodes["column"][node]].name
        drawn = DrawnNode(
            node=node,
            parent=visit.parent,
            depth=visit.depth,
            condition=condition,
            branch=branch,
            column=column,
            hidden=hidden,
            size=count_text(rule.evidence.weight),
            summary=summary,
            emphasis=Emphasis.of(node in shares if highlight else None),
        )
        nodes.append(drawn)

    conditions = [visit.condition for visit in visits if visit.condition is not None]
    notes = [bars_note if tree.is_counted else "The nodes' rows are not counted."]
    notes += tree_notes(tree, conditions) + yes_no_notes(conditions, tree.schema)
    if n_hidden := tree.n_nodes - len(visits):
        notes.append(f"Cut at depth {depth}: {plural(n_hidden, 'node')} not shown.")
    if highlight:
        notes.append(f"The heavy line is one row's path. {highlight.headline()}.")
    return nodes, notes


def _depth_to_draw(tree: Tree, max_depth: int | None) -> int:
    """Return the depth that was asked for, or else the greatest that fits a diagram."""
    deepest = tree.depth if tree.n_nodes <= MAX_NODES else int(tree.depths[MAX_NODES]) - 1
    deepest = min(deepest, _MAX_LEVELS)
    if max_depth is not None and min(max_depth, tree.depth) > deepest:
        raise RuletreeError(
            f"A diagram holds at most {MAX_NODES:,} nodes and {_MAX_LEVELS} levels. "
            f"For this tree, max_depth can be at most {deepest}."
        )
    return deepest if max_depth is None else max_depth


def _branch_words(condition: Condition, schema: Schema) -> str:
    match condition:
        case Condition(operator="in", categories=[str(category)], missing_passes=False):
            if category == category.strip() and category not in ("", "missing"):
                return category  # Alone on its arrow, it needs no quotes.
    words = condition_words(condition, schema)
    return words.removeprefix(f"{name_text(condition.column)} ").removeprefix("is ")


def _branching(nodes: list[DrawnNode], look: Look) -> DiagramBuilder:
    """Draw boxes under the root. A branch's words are part of its box, so they stay beside it."""
    layout = {"ranksep": "0.3", "nodesep": "0.12", "splines": "line", "ordering": "out"}
    builder = DiagramBuilder("tree", look, **layout)
    for node in nodes:
        if node.is_leaf:
            markup = outcome_box(node.summary, node.emphasis, 70)
        else:
            if node.column is None:
                title, style = f"<I>{wrapped(node.hidden, 14)}</I>", "rounded,dashed"
            else:
                title, style = f"<B>{wrapped(node.column, 18)}</B>", "rounded"
            rows = [[cell(title, cellpadding=4)], *figure_rows(node.summary, node.figures)]
            markup = box(rows, node.emphasis, node.summary.shading, style=style)
        if node.parent == NONE:
            builder.node("n0", markup)
            continue
        branch = cell(node.emphasis.marked(wrapped(node.branch, 17)), cellpadding=2)
        builder.node(f"n{node.node}", table([[branch], [cell(markup)]], padding=0))
        ends = {"tailport": "s", "headport": "n", "tooltip": escaped(node.condition)}
        builder.arrow(f"n{node.parent}", f"n{node.node}", node.emphasis, **ends)
    return builder


def _outline(nodes: list[DrawnNode], look: Look) -> DiagramBuilder:
    """Draw an indented line for each node, which is about as wide for a thousand nodes as for ten.

    Graphviz only paints it: the places are worked out here, in points, with y falling from 0.
    """
    builder = DiagramBuilder("tree", look, layout="nop2", outputorder="edgesfirst")
    columns = _OutlineColumns(nodes, look)
    builder.node("header", columns.header(), pos=f"{columns.width / 2},{_LINE_HEIGHT / 2 + 3}")
    bottoms = {}
    top = 0.0
    for node in nodes:
        markup, height = columns.line(node)
        left, middle = node.depth * _INDENT, top - height / 2
        builder.node(f"n{node.node}", markup, pos=f"{(left + columns.width) / 2},{middle}")
        top -= height + 2
        bottoms[node.node] = top + 3
        if node.parent != NONE:
            start = f"{left - _INDENT + 4},{bottoms[node.parent]}"
            corner, end = f"{left - _INDENT + 4},{middle}", f"{left},{middle}"
            elbow = " ".join([start, start, corner, corner, corner, end, end])  # Straight curves.
            # Siblings share the upright, so a faded one would paint over the heavy line.
            emphasis = Emphasis.PLAIN if node.emphasis is Emphasis.OFF_PATH else node.emphasis
            builder.arrow(f"n{node.parent}", f"n{node.node}", emphasis, pos=elbow, dir="none")
    return builder


class _OutlineColumns:
    """The columns of an outline: the condition, the rows, a bar, figures, and the prediction."""

    def __init__(self, nodes: list[DrawnNode], look: Look) -> None:
        self._is_counted = bool(nodes[0].summary.rows)
        room = look.room(_OUTLINE_WIDTH)
        self._characters, self._bar = (11, 26) if room < _OUTLINE_WIDTH * 0.6 else (22, 60)
        self._rows = widest(["Rows", *(node.size for node in nodes)], self._characters, 10) + _GAP
        figures = (text for node in nodes for text in node.figures)
        self._figures = widest(figures, self._characters, 10) + _GAP
        self._end = widest(["Predicts", *map(_end_text, nodes)], self._characters, 12) + _GAP
        beside = self._end + self._is_counted * (self._rows + self._bar + _GAP + self._figures)
        self._room = room - beside - _GAP
        self._conditions = _GAP + max(
            node.depth * _INDENT + widest([node.condition], self._condition_characters(node), 12)
            for node in nodes
        )
        self.width = self._conditions + beside

    def _condition_characters(self, node: DrawnNode) -> int:
        return min(max(characters_in(self._room - node.depth * _INDENT, 12), 14), 60)

    def header(self) -> str:
        cells = [cell(width=self._conditions)]
        if self._is_counted:
            cells.append(cell(small("Rows"), width=self._rows, align="RIGHT"))
            cells.append(cell(width=self._bar + _GAP + self._figures))
        return table([[*cells, cell(small("Predicts"), width=self._end)]], padding=1)

    def line(self, node: DrawnNode) -> tuple[str, int]:
        """Return the markup of a node's line, and its height."""
        characters = self._condition_characters(node)
        n_lines = max(
            len(text_lines(node.condition, characters)),
            sum(len(text_lines(text, self._characters)) for text in node.figures),
            len(text_lines(_end_text(node), self._characters)),
        )
        height = n_lines * _LINE_HEIGHT + 3
        title = node.emphasis.marked(wrapped(node.condition, characters, "LEFT"))
        width = self._conditions - node.depth * _INDENT
        cells = [cell(title, width=width, height=height, align="LEFT")]
        if self._is_counted:
            words = "".join(wrapped(text, self._characters, "LEFT") for text in node.figures)
            cells += [
                cell(small(escaped(node.size), INK), width=self._rows, align="RIGHT"),
                cell(bar(node.summary, self._bar - 2), width=self._bar + _GAP),
                cell(words and small(words, INK), width=self._figures, align="LEFT"),
            ]
        if node.is_leaf:
            cells.append(prediction_cell(node.summary, node.emphasis, self._characters, self._end))
        else:
            hidden = node.hidden and small(f"<I>{wrapped(node.hidden, self._characters)}</I>")
            cells.append(cell(hidden, width=self._end))
        # The line below leads the eye from a condition to its figures.
        return table([cells], 1, border=1, cellborder=0, sides="B", color="#E6E6E6"), height


def _end_text(node: DrawnNode) -> str:
    return node.summary.prediction if node.is_leaf else node.hidden
