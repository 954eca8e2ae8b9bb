"""A tree as an indented outline, with each node's figures in columns beside it.

It starts at its root, and is about as wide with a thousand nodes as with ten. Graphviz only paints
it: the places are worked out here, in points, with y falling from 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ruletree._base.wording import count_text
from ruletree.export.diagram_builder import DiagramBuilder, Emphasis
from ruletree.export.look import Look
from ruletree.export.node_figures import NodeFigures, has_rows
from ruletree.export.style import (
    INK,
    cell,
    characters_in,
    escaped,
    small,
    table,
    text_lines,
    text_width,
    wrapped,
)
from ruletree.model.core.rule import Rule

_WIDTH = 700
_INDENT = 10
_LINE_HEIGHT = 13
_GAP = 6
_RULING = "#E6E6E6"
_MIN_CONDITION_CHARACTERS = 14
_MAX_CONDITION_CHARACTERS = 60


@dataclass(frozen=True, kw_only=True)
class DrawnNode:
    node: int
    name: str
    parent: str | None
    depth: int
    rule: Rule
    branch: str
    """The condition that leads here, without its column."""
    condition: str
    column: str | None
    """What it tests, if its branches are drawn."""
    hidden: str
    """What is left out below it."""
    emphasis: Emphasis

    @property
    def is_leaf(self) -> bool:
        return self.column is None and not self.hidden


def outline(nodes: list[DrawnNode], figures: NodeFigures, look: Look) -> DiagramBuilder:
    builder = DiagramBuilder("tree", look, layout="nop2", outputorder="edgesfirst")
    columns = _Columns(nodes, figures, look)
    builder.node("header", columns.header(), pos=f"{columns.width / 2},{_LINE_HEIGHT / 2 + 3}")
    bottoms = {}
    top = 0.0
    for node in nodes:
        markup, height = columns.line(node)
        left = node.depth * _INDENT
        middle = top - height / 2
        builder.node(node.name, markup, pos=f"{(left + columns.width) / 2},{middle}")
        top -= height + 2
        bottoms[node.name] = top + 3
        if node.parent is not None:
            start = f"{left - _INDENT + 4},{bottoms[node.parent]}"
            corner = f"{left - _INDENT + 4},{middle}"
            end = f"{left},{middle}"
            # Two curves, each of them straight.
            elbow = " ".join([start, start, corner, corner, corner, end, end])
            # Siblings share the upright, so a faded one would paint over the heavy line.
            emphasis = Emphasis.PLAIN if node.emphasis is Emphasis.OFF_PATH else node.emphasis
            builder.arrow(node.parent, node.name, emphasis, pos=elbow, dir="none")
    return builder


class _Columns:
    """The condition, the rows, a bar, the same in words, and a leaf's prediction."""

    def __init__(self, nodes: list[DrawnNode], figures: NodeFigures, look: Look) -> None:
        self._figures = figures
        self._is_counted = nodes[0].rule.evidence.counted
        room = look.room(_WIDTH)
        is_narrow = room < _WIDTH * 0.6
        self._characters = 11 if is_narrow else 22
        self._bar = 26 if is_narrow else 60
        self._rows = self._summary = 0
        ends = (self._end_text(node) for node in nodes)
        self._end = _widest(["Predicts", *ends], self._characters, 12)
        beside = self._end
        if self._is_counted:
            sizes = (count_text(node.rule.evidence.weight) for node in nodes)
            self._rows = _widest(["Rows", *sizes], self._characters, 10)
            summaries = (text for node in nodes for text in self._summary_texts(node))
            self._summary = _widest(summaries, self._characters, 10)
            beside += self._rows + self._bar + _GAP + self._summary
        self._room = room - beside - _GAP
        self._conditions = max(
            node.depth * _INDENT + _widest([_title(node)], self._title_characters(node), 12)
            for node in nodes
        )
        self.width = self._conditions + beside

    def _title_characters(self, node: DrawnNode) -> int:
        fitting = characters_in(self._room - node.depth * _INDENT, 12)
        return min(max(fitting, _MIN_CONDITION_CHARACTERS), _MAX_CONDITION_CHARACTERS)

    def _summary_texts(self, node: DrawnNode) -> list[str]:
        return self._figures.summary(node.rule, with_mean=not node.is_leaf)

    def _end_text(self, node: DrawnNode) -> str:
        return self._figures.prediction_text(node.rule) if node.is_leaf else node.hidden

    def header(self) -> str:
        cells = [cell("", width=str(self._conditions))]
        if self._is_counted:
            cells.append(cell(small("Rows"), width=str(self._rows), align="RIGHT"))
            cells.append(cell("", width=str(self._bar + _GAP + self._summary)))
        cells.append(cell(small("Predicts"), width=str(self._end)))
        return table([cells], padding=1)

    def line(self, node: DrawnNode) -> tuple[str, int]:
        """Its markup and its height."""
        characters = self._title_characters(node)
        summary = self._summary_texts(node)
        n_lines = max(
            len(text_lines(_title(node), characters)),
            sum(len(text_lines(text, self._characters)) for text in summary),
            len(text_lines(self._end_text(node), self._characters)),
        )
        height = n_lines * _LINE_HEIGHT + 3
        title = node.emphasis.marked(wrapped(_title(node), characters, "LEFT"))
        width = self._conditions - node.depth * _INDENT
        cells = [cell(title, width=str(width), height=str(height), align="LEFT")]
        if self._is_counted:
            cells += self._figure_cells(node, summary)
        if node.is_leaf:
            is_faded = node.emphasis is Emphasis.OFF_PATH
            end = self._figures.prediction_cell(
                node.rule, self._characters, is_faded=is_faded, width=str(self._end)
            )
        else:
            hidden = small(f"<I>{wrapped(node.hidden, self._characters)}</I>")
            end = cell(hidden if node.hidden else "", width=str(self._end))
        # The line below leads the eye from a condition to its figures.
        ruled = {"border": "1", "cellborder": "0", "sides": "B", "color": _RULING}
        return table([[*cells, end]], padding=1, **ruled), height

    def _figure_cells(self, node: DrawnNode, summary: list[str]) -> list[str]:
        rule = node.rule
        words = "".join(wrapped(text, self._characters, "LEFT") for text in summary)
        size = small(escaped(count_text(rule.evidence.weight)), INK)
        bar = self._figures.bar(rule, self._bar - 2) if has_rows(rule) else ""
        return [
            cell(size, width=str(self._rows), align="RIGHT"),
            cell(bar, width=str(self._bar + _GAP)),
            cell(small(words, INK) if words else "", width=str(self._summary), align="LEFT"),
        ]


def _title(node: DrawnNode) -> str:
    return node.condition or "All rows"


def _widest(texts: Iterable[str], characters: int, size: int) -> int:
    """The width of a column that holds these, wrapped."""
    lines = [line for text in texts for line in text_lines(text, characters)]
    return max((text_width(line, size) for line in lines), default=0) + _GAP
