"""The parts of a Graphviz diagram: its text, boxes and arrows, and its image for screen or paper.

A box is one of Graphviz's HTML-like labels. `markup` means text that is already escaped for one.
"""

import html
import io
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from itertools import pairwise
from math import isnan
from pathlib import Path
from typing import Any

import graphviz
import pygraphviz

from ruletree._base.colours import FADED, INK, LINE, MUTED, WHITE, ink_on, tint
from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_PIXELS, MAX_PIXELS_ACROSS
from ruletree._base.wording import (
    Label,
    characters_in,
    join_words,
    label_text,
    name_text,
    one_line,
    text_lines,
    text_width,
)
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, or_missing, phrases
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import Rule
from ruletree.outcomes.drawing import Drawing, DrawnCurve, DrawnSummary
from ruletree.outcomes.outcome import Outcome

MAX_NODES = 1000
"""The most nodes in a diagram. More take minutes to lay out, and nobody can read them."""
PADDING = 6
"""The margin around a diagram. This and all other lengths are in points."""
LEAST_SCALE = 0.71
"""The smallest scale for printing, at which the smallest text is 7 points."""
_NOTES_WIDTH = 520
_SCREEN_DPI = 144
_STEP_WIDTH = 4
_CURVE_HEIGHT = 52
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
    """The display options of `to_graphviz`, shared by trees, rule lists and scorecards."""

    event: int | None
    """The index of the class whose risk is shown, or None to show every class or a number."""
    is_grey: bool = False
    width: float | None = None
    """The printed width in points, if one was given."""
    max_depth: int | None = None
    caption: str | None = None
    has_notes: bool = True

    def room(self, unlimited: float) -> float:
        """Return the layout width in points: `unlimited`, or less on narrow paper."""
        if self.width is None:
            return unlimited
        return min(unlimited, self.width / LEAST_SCALE - 2 * PADDING)

    def draw(self, target: Outcome, rules: Sequence[Rule]) -> Drawing:
        """Return each rule's prediction, statistics and colours to draw, and a legend's text."""
        pairs = [(rule.prediction, rule.evidence) for rule in rules]
        drawn, note = target.draw(pairs, self.event, self.is_grey)
        summaries = [
            summary if rule.evidence.counted else replace(summary, rows="")
            for summary, rule in zip(drawn, rules, strict=True)
        ]
        return summaries, f"Counts are {target.row_noun}s. {note}"


def event_code(model: Predictor, pos_label: Label | None = None) -> int | None:
    """Return the index of the class to shade by, or None. Of over two classes, it must be named."""
    target = model.target
    if len(target.classes) == 2:
        label = target.choose_pos_label(pos_label, model.class_counts)
    else:
        label = target.stated_pos_label(pos_label)
    return None if label is None else target.code(label)


# Text.


def widest(texts: Iterable[str], characters: int, size: int) -> int:
    """Estimate the width of the longest line, once these texts are wrapped."""
    lines = (line for text in texts for line in text_lines(text, characters))
    return max((text_width(line, size) for line in lines), default=0)


def escaped(text: str) -> str:
    """Escape text for one of Graphviz's HTML-like labels, in which it still expands backslashes."""
    return html.escape(one_line(text)).replace("\\", "\\\\").replace("]", "&#93;") or " "


def wrapped(text: str, characters: int, align: str = "CENTER") -> str:
    """Escape a text, and break it into lines of at most so many characters."""
    return "".join(f'{escaped(line)}<BR ALIGN="{align}"/>' for line in text_lines(text, characters))


def small(markup: str, colour: str = MUTED) -> str:
    """Wrap escaped text in a FONT tag of the smallest size, 10 points."""
    return f'<FONT POINT-SIZE="10" COLOR="{colour}">{markup}</FONT>'


# Conditions. In a diagram, a column of Booleans, or of 0 and 1, reads as yes and no.


def condition_words(condition: Condition, schema: Schema) -> str:
    """Word one condition, such as "smokes is yes (1)" for "smokes > 0"."""
    if _is_yes_or_no(condition, schema):
        word = "yes (1)" if condition.direction > 0 else "no (0)"
        return or_missing(f"{name_text(condition.column)} is {word}", condition)
    return str(_booleans_as_words(condition))


def phrase_words(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """Return the texts of conditions joined by AND. Two bounds on one column read as one range."""
    worded = list(map(_booleans_as_words, conditions))
    by_text = {str(condition): condition_words(condition, schema) for condition in worded}
    return [by_text.get(text, text) for text, _ in phrases(worded)]


def yes_no_notes(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """Return the note "In x, any number above 0 counts as yes.", if any column reads as yes/no."""
    names = dict.fromkeys(label_text(c.column) for c in conditions if _is_yes_or_no(c, schema))
    return [f"In {join_words(names, 'and')}, any number above 0 counts as yes."] if names else []


def _is_yes_or_no(condition: Condition, schema: Schema) -> bool:
    """Say whether the condition is `> 0` or `<= 0` on a column of only 0s and 1s."""
    is_cut_at_zero = condition.operator in (">", "<=") and condition.operand == 0
    return is_cut_at_zero and schema[condition.column].is_zero_or_one


def _booleans_as_words(condition: Condition) -> Condition:
    if not condition.is_set:
        return condition
    words = [("yes" if c else "no") if isinstance(c, bool) else c for c in condition.operand]
    return condition.replaced(operand=tuple(words))


# Tables and boxes. Further keywords are the attributes of the element.


class Emphasis(Enum):
    """Whether a box or an arrow is on a highlighted row's path. The value is its line colour."""

    PLAIN = LINE  # No row is highlighted.
    ON_PATH = INK
    OFF_PATH = FADED

    @staticmethod
    def of(is_on_path: bool | None) -> "Emphasis":
        """Return ON_PATH for True, OFF_PATH for False, and PLAIN for None."""
        return {None: Emphasis.PLAIN, True: Emphasis.ON_PATH, False: Emphasis.OFF_PATH}[is_on_path]

    def marked(self, markup: str) -> str:
        """Make the markup bold if it is on the path."""
        return f"<B>{markup}</B>" if self is Emphasis.ON_PATH else markup

    def faded(self, fill: str) -> str:
        """Lighten a background if it is off the path."""
        return tint(fill, 0.25) if self is Emphasis.OFF_PATH else fill


def _settings(attributes: dict[str, object]) -> str:
    return "".join(f' {name.upper()}="{value}"' for name, value in attributes.items())


def cell(markup: str = "", **attributes: object) -> str:
    return f"<TD{_settings(attributes)}>{markup}</TD>"


def table(rows: Iterable[Sequence[str]], padding: int = 2, **attributes: object) -> str:
    body = "".join(f"<TR>{''.join(cells)}</TR>" for cells in rows)
    plain = {"border": 0, "cellspacing": 0, "cellpadding": padding}
    return f"<TABLE{_settings(plain | attributes)}>{body}</TABLE>"


def box(
    rows: Sequence[Sequence[str]], emphasis: Emphasis, fill: str = WHITE, **attributes: object
) -> str:
    """Return the markup of a table with a border, which is heavier on the highlighted path."""
    frame = {"border": 2 if emphasis is Emphasis.ON_PATH else 1, "color": emphasis.value}
    return table(rows, 2, cellborder=0, bgcolor=emphasis.faded(fill), **frame | attributes)


def prediction_cell(summary: DrawnSummary, emphasis: Emphasis, characters: int, width: int) -> str:
    fill = emphasis.faded(summary.colour)
    text = wrapped(summary.prediction, characters)
    return cell(f'<FONT COLOR="{ink_on(fill)}"><B>{text}</B></FONT>', bgcolor=fill, width=width)


def bar(summary: DrawnSummary, width: int) -> str:
    """Return the markup of the small coloured bar of a rule or node, or "" if it has no rows."""
    cells = []
    painted = 0
    for end, colour in summary.bar(least_span=2 / width):
        if length := round(end * width) - painted:
            cells.append(cell(bgcolor=colour, width=length, height=5, fixedsize="TRUE"))
            painted += length
    frame = {"color": LINE, "width": width + 2, "height": 7, "fixedsize": "TRUE"}
    return table([cells], 0, border=1, cellborder=0, **frame) if cells else ""


def figure_rows(summary: DrawnSummary, figures: Sequence[str]) -> list[list[str]]:
    """Return the table rows under a box's title: the statistics, the row count and the bar."""
    if not summary.rows:
        return []
    lines = "".join(wrapped(text, 16) for text in figures) + wrapped(summary.rows, 22)
    rows = [[cell(small(lines, INK), cellpadding=3)]]
    return [*rows, [cell(painted, cellpadding=4)]] if (painted := bar(summary, 56)) else rows


def outcome_box(summary: DrawnSummary, emphasis: Emphasis, width: int) -> str:
    """Return the markup of a box with a prediction above its training statistics."""
    title = prediction_cell(summary, emphasis, 14, width)
    rows = figure_rows(summary, summary.figures)
    if summary.curve is not None and rows:
        rows[1:] = [[cell(curve_picture(summary.curve), cellpadding=4)]]
    return box([[title], *rows], emphasis, summary.shading)


def curve_picture(curve: DrawnCurve) -> str:
    """Return the markup of a step curve with its band, and of the numbers below it.

    A label cannot hold lines, and an image would need a file. So each step is a stack of cells.
    """
    fills = WHITE, tint(curve.colour, 0.25), curve.colour, tint(curve.colour, 0.25), WHITE
    size: dict[str, Any] = {"width": _STEP_WIDTH, "fixedsize": "TRUE"}
    columns, before = [], 1.0
    for height, low, high in curve.steps:
        edges = [0] + [_CURVE_HEIGHT] * 5
        if not isnan(height):
            top, start, end, bottom = (
                round((1 - own) * (_CURVE_HEIGHT - 2)) for own in (high, before, height, low)
            )
            edges[1:5], before = (min(top, start), start, end + 2, bottom + 2), height
        stack = [
            [cell(bgcolor=fill, height=lower - upper, **size)]
            for fill, (upper, lower) in zip(fills, pairwise(edges), strict=True)
            if lower > upper
        ]
        columns.append(cell(table(stack, 0, height=_CURVE_HEIGHT, **size)))
    plot = table([columns], 0, border=1, cellborder=0, color=LINE, sides="LB")
    sides = "LEFT", "CENTER", "RIGHT"
    marks = [
        [cell(small(escaped(text), ink), align=side) for text, side in zip(own, sides, strict=True)]
        for own, ink in zip(zip(*curve.marks, strict=True), (MUTED, INK), strict=True)
    ]
    return table([[cell(plot, colspan=3)], *marks], 0)


# Boxes and arrows as one diagram.


class DiagramBuilder:
    """A builder that collects a diagram's boxes and arrows. Extra keywords go to Graphviz."""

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
        """Add the title and notes, and return the diagram. With a caption, `heading` is a note."""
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
