"""A chart as plain data, and as SVG for a page. `axes.py` draws the same data with matplotlib.

In the SVG, x positions are percentages and text is in pixels, so a narrow page squeezes the lines
and leaves the text its size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from html import escape
from math import ceil
from textwrap import wrap
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.colours import FADED, INK, MUTED
from ruletree._base.wording import (
    characters_in,
    date_text,
    exact_text,
    grouped,
    text_lines,
    text_width,
)

_TOP = 26
_HEIGHT = 220
_LINE_HEIGHT = 18
_MAX_STEPS = 5
_PHONE_WIDTH = 326  # What is left of 390 pixels, without the margins.
_RADIUS = 3
_SMALLEST_RADIUS = 1.5
# Per marker shape: its rotation in turns, and each corner's distance from the centre in radii.
_CORNERS = {
    "square": (1 / 8, [1.25] * 4),
    "diamond": (0, [1.25] * 4),
    "triangle": (0, [1.55] * 3),
    "wedge": (1 / 2, [1.55] * 3),
    "star": (0, [1.3, 0.55] * 5),
}
_DASHES = {"-": "none", "--": "7 4", ":": "2 3", "-.": "8 3 2 3"}

Stroke = Literal["-", "--", ":", "-.", ""]
"""A line style in matplotlib's notation. "" draws points without a line."""
Scale = Literal["linear", "whole", "log", "date"]
SHAPES = ("circle", "square", "triangle", "diamond", "wedge")
"""Marker shapes that tell series apart without colour. "star" is reserved for the query row."""


@dataclass(frozen=True)
class Series:
    """One line or set of points of a chart, with its entry in the legend."""

    label: str
    x: ArrayLike
    y: ArrayLike
    colour: str
    stroke: Stroke = "-"
    _: KW_ONLY
    has_marks: bool = False
    """Whether each point gets a marker. A series without a line needs this to be visible."""
    shape: str = "circle"
    radii: ArrayLike | None = None
    """The radius of each mark, in pixels, if they differ."""
    interval: tuple[ArrayLike, ArrayLike] | None = None
    """The lower and the upper ends of a band around a line, or of a bar through each point."""


@dataclass(frozen=True, kw_only=True)
class LineChart:
    """A chart of some series. An axis without limits spans their values."""

    series: Sequence[Series]
    x_label: str
    y_label: str
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    x_scale: Scale = "linear"
    y_scale: Scale = "linear"
    mark: tuple[str, float] | None = None
    """The label and the x value of a vertical reference line."""


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    scale: str

    @staticmethod
    def of(limits: tuple[float, float] | None, values: list[ArrayLike], scale: str) -> "_Axis":
        if limits is None:
            known = np.concatenate([np.ravel(own) for own in values]).astype(float)
            known = known[np.isfinite(known)]
            limits = (known.min(), known.max()) if len(known) else (0, 1)
        low, high = limits
        return _Axis(low, high if high > low else low + (abs(low) or 1), scale)

    def shares(self, values: ArrayLike) -> np.ndarray:
        """Return how far along the axis each value lies, from 0 to 1."""
        scaled = np.log if self.scale == "log" else np.asarray
        low, high = scaled([self.low, self.high])
        return (scaled(np.asarray(values, float)) - low) / (high - low)

    def ticks(self) -> np.ndarray:
        """Choose a few round values: powers of ten, or steps of 1, 2 or 5 times such a power."""
        if self.scale == "log":
            exponents = np.arange(np.ceil(np.log10(self.low)), np.log10(self.high) + 1e-9)
            if len(exponents) > 1:
                return 10 ** exponents[:: len(exponents) // (_MAX_STEPS + 1) + 1]
        least = (self.high - self.low) / _MAX_STEPS
        steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
        step = max(steps[steps >= least * (1 - 1e-9)][0], int(self.scale in ("whole", "date")))
        return step * np.arange(np.ceil(self.low / step - 1e-9), self.high / step + 1e-9)

    def labelled_ticks(self, characters: int) -> list[tuple[float, str]]:
        """Return (position from 0 to 1, label) for as many ticks as fit in `characters`."""
        ticks = self.ticks()
        values = (float(f"{tick:.10g}") for tick in ticks)
        texts = [
            date_text(own) if self.scale == "date" else grouped(exact_text(own)) for own in values
        ]
        step = ceil(len(ticks) * (max(map(len, texts), default=0) + 1) / characters) or 1
        return list(zip(self.shares(ticks).tolist(), texts, strict=True))[::step]


def chart_svg(chart: LineChart) -> bytes:
    """Draw a chart as an <svg> element, with its legend below it."""
    across = _Axis.of(chart.x_limits, [series.x for series in chart.series], chart.x_scale)
    heights = [own for series in chart.series for own in (series.y, *(series.interval or ()))]
    up = _Axis.of(chart.y_limits, heights, chart.y_scale)
    series = list(chart.series)
    if chart.mark is not None:
        label, place = chart.mark
        series.append(Series(label, [place, place], [up.low, up.high], INK, ":"))
    y_ticks = up.labelled_ticks(200)
    left = 12 + max((text_width(text, 13) for _, text in y_ticks), default=0)
    characters = characters_in(_PHONE_WIDTH - left, 13)
    parts = [*_frame(across.labelled_ticks(characters), y_ticks)]
    # The y axis label grows upwards, and all else downwards.
    y_lines = _wrapped(chart.y_label, characters)
    for index, line in enumerate(reversed(y_lines)):
        parts.append(_text(line, str(4 - left), _TOP - 14 - index * _LINE_HEIGHT))
    baseline = _TOP + _HEIGHT + _LINE_HEIGHT
    for line in _wrapped(chart.x_label, characters):
        baseline += _LINE_HEIGHT
        parts.append(_text(line, "50%", baseline, "middle"))
    baseline += 6
    for one in series:
        parts += [*_series(one, across, up), *_key(one, baseline + _LINE_HEIGHT)]
        for line in _wrapped(one.label, characters - 4):
            baseline += _LINE_HEIGHT
            parts.append(_text(line, "36", baseline))
    top = (len(y_lines) - 1) * _LINE_HEIGHT
    style = (
        f"width: 100%; max-width: 30em; height: {top + baseline + 8}px; "
        f"padding: {top}px 32px 0 {left}px; box-sizing: border-box; overflow: visible"
    )
    about = escape(f"{chart.y_label} against {chart.x_label}")
    opening = f'<svg role="img" aria-label="{about}" font-size="12" fill="{INK}" style="{style}">'
    return f"{opening}{''.join(parts)}</svg>".encode()


def _wrapped(text: str, characters: int) -> list[str]:
    """Break a text into lines, and within a word only if that is longer than a line."""
    return [part for line in text_lines(text, characters) for part in wrap(line, characters)]


def _text(words: str, x: str, y: float, anchor: str = "start", colour: str = INK) -> str:
    place = f'x="{x}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def _level(share: float) -> float:
    return _TOP + _HEIGHT * (1 - share)


def _frame(x_ticks: list[tuple[float, str]], y_ticks: list[tuple[float, str]]) -> Iterator[str]:
    bottom = _level(0)
    for share, text in y_ticks:
        level = f"{_level(share):.1f}"
        yield f'<line x2="100%" y1="{level}" y2="{level}" stroke="{FADED}" stroke-width="0.6"/>'
        yield _text(text, "-6", _level(share) + 4, "end", MUTED)
    for share, text in x_ticks:
        x = f"{share:.2%}"
        yield f'<line x1="{x}" x2="{x}" y1="{bottom}" y2="{bottom + 4}" stroke="{MUTED}"/>'
        yield _text(text, x, bottom + _LINE_HEIGHT, "middle", MUTED)
    yield f'<line x2="100%" y1="{bottom}" y2="{bottom}" stroke="{MUTED}"/>'


def _series(series: Series, across: _Axis, up: _Axis) -> Iterator[str]:
    x = across.shares(series.x)
    y = up.shares(series.y)
    shapes = []
    if series.interval is not None:
        low, high = map(up.shares, series.interval)
        if series.stroke:
            outline = _points(np.append(x, x[::-1]), np.append(low, high[::-1]))
            shapes.append(f'<polygon points="{outline}" fill="{series.colour}" opacity="0.15"/>')
        else:
            bars = zip(x, low, high, strict=True)
            shapes += [_line(_points([at, at], ends), series.colour, "-") for at, *ends in bars]
    if series.stroke:
        shapes.append(_line(_points(x, y), series.colour, series.stroke))
    # This inner picture stretches, and cuts off what lies beyond the axes.
    box = 'viewBox="0 0 1000 1000" preserveAspectRatio="none"'
    yield f'<svg y="{_TOP}" width="100%" height="{_HEIGHT}" {box}>{"".join(shapes)}</svg>'
    radii = np.broadcast_to(_RADIUS if series.radii is None else series.radii, len(x))
    for at, height, radius in zip(x, y, radii, strict=True):
        if series.has_marks and 0 <= height <= 1 and np.isfinite(at):
            yield _mark(f"{at:.2%}", _level(height), series, radius)


def _points(x: ArrayLike, y: ArrayLike) -> str:
    points = np.column_stack([x, 1 - np.clip(y, -10, 10)]) * 1000
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in points[np.isfinite(points).all(axis=1)])


def _line(points: str, colour: str, stroke: str) -> str:
    return (
        f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.8" '
        f'stroke-dasharray="{_DASHES[stroke]}" vector-effect="non-scaling-stroke"/>'
    )


def _mark(x: str, y: float, series: Series, radius: float) -> str:
    radius = max(radius, _SMALLEST_RADIUS)
    style = f'fill="{series.colour}"'
    if series.radii is not None and radius > 2:  # They overlap.
        style += f' fill-opacity="0.75" stroke="{INK}" stroke-width="0.6"'
    if series.shape == "circle":
        return f'<circle cx="{x}" cy="{y:.1f}" r="{radius:.1f}" {style}/>'
    turn, reaches = _CORNERS[series.shape]
    angles = 2 * np.pi * (turn + np.arange(len(reaches)) / len(reaches))
    corners = radius * np.array(reaches) * [np.sin(angles), -np.cos(angles)]
    points = " ".join(f"{across:.1f},{down:.1f}" for across, down in corners.T)
    return f'<svg x="{x}" y="{y:.1f}" overflow="visible"><polygon points="{points}" {style}/></svg>'


def _key(series: Series, baseline: int) -> Iterator[str]:
    if series.stroke:
        yield _line(f"0,{baseline - 4} 28,{baseline - 4}", series.colour, series.stroke)
    if series.has_marks:
        radius = _RADIUS if series.radii is None else min(5, np.max(series.radii, initial=1))
        yield _mark("14", baseline - 4, series, radius)
