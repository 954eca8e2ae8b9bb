"""A Graphviz diagram that renders itself, at a size for the screen or for print."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import graphviz
import pygraphviz

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_PIXELS, MAX_PIXELS_ACROSS
from ruletree.export.look import PADDING

_SCREEN_DPI = 144
_STDERR_LOCK = threading.Lock()


@contextmanager
def _quiet_fontconfig() -> Iterator[None]:
    """The bundled Fontconfig complains, from C, of harmless settings in a newer system's files."""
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
        """The content of an "svg", "png" or "pdf" file. `dpi` is a PNG's pixels per inch."""
        return self._png(dpi) if format == "png" else self._rendered(format)

    def _rendered(self, format: str, **attributes: str) -> bytes:
        graph = pygraphviz.AGraph(string=self.source)
        graph.graph_attr.update(attributes)
        with _quiet_fontconfig():
            return graph.draw(format=format, prog="dot")

    def _png(self, dpi: float | None) -> bytes:
        from PIL import Image

        width, height = (points / 72 for points in size_of(self))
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


def size_of(diagram: Diagram) -> tuple[float, float]:
    """Its width and height in points."""
    found = re.search(rb'<svg width="([\d.]+)pt" height="([\d.]+)pt"', diagram.image("svg"))
    assert found is not None
    return float(found[1]), float(found[2])


def fit_to_width(diagram: Diagram, width: float) -> float:
    """Shrink it to so many points, or widen its margins to them. Returns its scale."""
    own_width, _ = size_of(diagram)
    margin = PADDING + max(0.0, width - own_width) / 2
    # The mark also lets it grow, by what was lost in rounding. The height never binds.
    diagram.graph_attr.update(
        pad=f"{margin / 72:.4f},{PADDING / 72:.4f}", size=f"{width / 72:.4f},10000!"
    )
    return min(1.0, width / own_width)
