"""What a chart of lines shows, apart from whatever draws it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from numpy.typing import ArrayLike

Stroke = Literal["-", "--", ":", "-.", ""]
"""As matplotlib writes it. Without one, points stand alone and their intervals are bars."""
Scale = Literal["linear", "whole", "log", "date"]
SHAPES = ("circle", "square", "triangle", "diamond", "wedge")
"""Of marks, so that they differ in grey too. A star is kept for the one that matters."""


@dataclass(frozen=True)
class Series:
    label: str
    x: ArrayLike
    y: ArrayLike
    colour: str
    stroke: Stroke = "-"
    _: KW_ONLY
    has_marks: bool = False
    shape: str = "circle"
    radii: ArrayLike | None = None
    """Of each mark, in pixels, if they differ."""
    interval: tuple[ArrayLike, ArrayLike] | None = None


@dataclass(frozen=True, kw_only=True)
class LineChart:
    series: Sequence[Series]
    x_label: str
    y_label: str
    x_limits: tuple[float, float] | None = None
    """By default the range of the series, and likewise `y_limits`."""
    y_limits: tuple[float, float] | None = None
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    mark: tuple[str, float] | None = None
    """The label and the place of an upright line."""
