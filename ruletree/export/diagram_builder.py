"""What the diagrams of trees, rule sets and scorecards have in common."""

from collections.abc import Sequence
from enum import Enum, auto

from ruletree.export.diagram import Diagram
from ruletree.export.look import PADDING, Look
from ruletree.export.node_figures import NodeFigures
from ruletree.export.style import (
    FADED,
    INK,
    LINE,
    WHITE,
    cell,
    characters_in,
    escaped,
    small,
    table,
    tint,
    wrapped,
)
from ruletree.model.core.rule import Rule

MAX_NODES = 1000
"""Larger diagrams take minutes to lay out, and nobody can read them."""
_NOTES_WIDTH = 520


class Emphasis(Enum):
    """How a box or an arrow stands to the path of a highlighted row."""

    PLAIN = auto()
    """No row is highlighted."""
    ON_PATH = auto()
    OFF_PATH = auto()

    @staticmethod
    def of(is_on_path: bool) -> "Emphasis":
        return Emphasis.ON_PATH if is_on_path else Emphasis.OFF_PATH

    @property
    def colour(self) -> str:
        return {Emphasis.PLAIN: LINE, Emphasis.ON_PATH: INK, Emphasis.OFF_PATH: FADED}[self]

    def marked(self, markup: str) -> str:
        return f"<B>{markup}</B>" if self is Emphasis.ON_PATH else markup

    def faded(self, fill: str) -> str:
        return tint(fill, 0.25) if self is Emphasis.OFF_PATH else fill


def box(
    rows: Sequence[Sequence[str]], emphasis: Emphasis, fill: str = WHITE, **attributes: str
) -> str:
    """A table with a frame."""
    frame = {"border": "2" if emphasis is Emphasis.ON_PATH else "1", "color": emphasis.colour}
    return table(rows, 2, cellborder="0", bgcolor=emphasis.faded(fill), **frame | attributes)


def outcome_box(figures: NodeFigures, rule: Rule, emphasis: Emphasis, width: int) -> str:
    """A prediction above its training figures."""
    is_faded = emphasis is Emphasis.OFF_PATH
    title = figures.prediction_cell(rule, 14, is_faded=is_faded, width=str(width))
    rows = [[title], *figures.rows(rule, with_mean=False)]
    return box(rows, emphasis, figures.shading(rule))


class DiagramBuilder:
    """Collects a diagram's boxes and arrows. Further keywords are Graphviz's attributes."""

    def __init__(self, name: str, look: Look, **attributes: str) -> None:
        self._look = look
        font = {"fontname": "Helvetica", "fontsize": "11", "fontcolor": INK}
        page = {"labelloc": "t", "pad": f"{PADDING / 72:.4f}", "margin": "0", "bgcolor": "white"}
        self._graph = Diagram(
            name,
            graph_attr=font | page | attributes,
            node_attr=font | {"shape": "plain"},
            edge_attr=font | {"arrowsize": "0.6"},
        )

    def node(self, name: str, markup: str, **attributes: str) -> None:
        self._graph.node(name, f"<{markup}>", **attributes)

    def arrow(
        self, tail: str, head: str, emphasis: Emphasis, text: str = "", **attributes: str
    ) -> None:
        if text:
            attributes["label"] = f"<{table([[cell(emphasis.marked(escaped(text)))]], padding=3)}>"
        if emphasis is Emphasis.ON_PATH:
            attributes["penwidth"] = "2.4"
        self._graph.edge(tail, head, color=emphasis.colour, **attributes)

    def side_by_side(self, first: str, second: str) -> None:
        self._graph.body.append(f"\t{{rank=same; {first}; {second}}}\n")

    def finish(self, heading: str, caption: str | None, notes: Sequence[str]) -> Diagram:
        """Put the title and the notes on top. Under a caption the heading is a note."""
        if not self._look.has_notes:
            notes = []
            if not caption:
                return self._graph
        elif caption:
            notes = [heading, *notes]
        room = self._look.room(_NOTES_WIDTH)
        title = wrapped(caption or heading, characters_in(room, 15), "LEFT")
        rows = [[cell(f'<FONT POINT-SIZE="13"><B>{title}</B></FONT>', align="LEFT")]]
        if lines := "".join(wrapped(note, characters_in(room, 10), "LEFT") for note in notes):
            rows.append([cell(small(lines), align="LEFT")])
        rows.append([cell("", height="4")])
        self._graph.graph_attr.update(label=f"<{table(rows, padding=1)}>", labeljust="l")
        return self._graph
