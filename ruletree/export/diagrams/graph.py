"""A Graphviz diagram: its options, its boxes and arrows, and its image for a screen or paper."""

import io
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import graphviz
import pygraphviz

from ruletree._base.colours import INK
from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_PIXELS, MAX_PIXELS_ACROSS
from ruletree._base.wording import Label
from ruletree.export.diagrams.markup import (
    Emphasis,
    cell,
    characters_in,
    escaped,
    small,
    table,
    wrapped,
)
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import Rule
from ruletree.outcomes.drawing import Drawing
from ruletree.outcomes.outcome import Outcome

MAX_NODES = 1000
"""The most nodes in a diagram. More take minutes to lay out, and nobody can read them."""
PADDING = 6
"""The margin around a diagram. This and all other lengths are in points."""
LEAST_SCALE = 0.71
"""The scale at which the smallest text still has 7 points."""
_NOTES_WIDTH = 520
_SCREEN_DPI = 144
_STDERR_LOCK = threading.Lock()


@contextmanager
def _quiet_fontconfig() -> Iterator[None]:
    """Silence stderr, where pygraphviz's Fontconfig reports newer systems' harmless settings."""
    with _STDERR_LOCK, Path(os.devnull).open("wb") as nowhere:
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


class Diagram(graphviz.Digraph):
    """A Digraph that the Graphviz inside pygraphviz lays out, so it needs no `dot`."""

    def image(self, format: str, *, dpi: float | None = None) -> bytes:
        """Render the content of an "svg", "png" or "pdf" file. `dpi` is a PNG's pixels per inch."""
        return self._png(dpi) if format == "png" else self._rendered(format)

    def printed_size(self) -> tuple[float, float]:
        """Lay the diagram out, and return its width and height in points."""
        found = re.search(rb'<svg width="([\d.]+)pt" height="([\d.]+)pt"', self.image("svg"))
        assert found is not None
        return float(found[1]), float(found[2])

    def _rendered(self, format: str, **attributes: str) -> bytes:
        graph = pygraphviz.AGraph(string=self.source)
        graph.graph_attr.update(attributes)
        with _quiet_fontconfig():
            return graph.draw(format=format, prog="dot")

    def _png(self, dpi: float | None) -> bytes:
        from PIL import Image

        width, height = (points / 72 for points in self.printed_size())
        finest = int(
            min(MAX_PIXELS_ACROSS / max(width, height), (MAX_PIXELS / (width * height)) ** 0.5)
        )
        if dpi is None:
            dpi = max(1, min(_SCREEN_DPI, finest))
        elif dpi > finest:
            raise RuletreeError(
                f"A PNG holds at most {MAX_PIXELS:,} pixels, and {MAX_PIXELS_ACROSS:,} along a "
                f"side. For this diagram, dpi can be at most {finest}. A PDF has no such limit."
            )
        picture = Image.open(io.BytesIO(self._rendered("png", dpi=str(dpi))))
        # Graphviz does not record the resolution, from which a journal takes the printed size.
        file = io.BytesIO()
        picture.convert("RGB").save(file, "png", dpi=(dpi, dpi))
        return file.getvalue()

    def _repr_mimebundle_(self, *_: object, **__: object) -> dict[str, str]:
        return {"image/svg+xml": self.image("svg").decode()}


@dataclass(frozen=True)
class Look:
    """The options of `to_graphviz` that say how any form is drawn."""

    event: int | None
    """The code of the class whose risk is shown, or None to show every class or a number."""
    is_grey: bool = False
    width: float | None = None
    """The width on paper, if one was given."""
    max_depth: int | None = None
    caption: str | None = None
    has_notes: bool = True

    def room(self, unlimited: float) -> float:
        """Return the width to lay out in: the `unlimited` one, or less on narrow paper."""
        if self.width is None:
            return unlimited
        return min(unlimited, self.width / LEAST_SCALE - 2 * PADDING)

    def draw(self, target: Outcome, rules: Sequence[Rule]) -> Drawing:
        """Have the outcome draw the rules' figures. A rule that was not counted shows no rows."""
        pairs = [(rule.prediction, rule.evidence) for rule in rules]
        drawn, note = target.draw(pairs, self.event, self.is_grey)
        summaries = [
            summary if rule.evidence.counted else replace(summary, rows="")
            for summary, rule in zip(drawn, rules, strict=True)
        ]
        return summaries, f"Counts are {target.row_noun}s. {note}"


def event_code(model: Predictor, pos_label: Label | None = None) -> int | None:
    """Return the code of the class to shade. Of more than two, only a named one is shaded."""
    target = model.target
    if len(target.classes) == 2:
        label = target.choose_pos_label(pos_label, model.class_counts)
    else:
        label = target.stated_pos_label(pos_label)
    return None if label is None else target.code(label)


class DiagramBuilder:
    """A diagram as it gains its boxes and arrows. Further keywords are Graphviz's attributes."""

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
        self._graph.edge(tail, head, color=emphasis.value, **attributes)

    def side_by_side(self, first: str, second: str) -> None:
        self._graph.body.append(f"\t{{rank=same; {first}; {second}}}\n")

    def finish(self, heading: str, notes: Sequence[str]) -> Diagram:
        """Put the title and notes on top. A user's caption is the title, and the heading a note."""
        caption = self._look.caption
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
        rows.append([cell(height=4)])
        self._graph.graph_attr.update(label=f"<{table(rows, padding=1)}>", labeljust="l")
        return self._graph
