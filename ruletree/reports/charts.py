"""A chart as SVG for a page.

Places across are percentages and text is in pixels, so a narrow page squeezes the lines and leaves
the text its size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from ruletree._base.wording import one_line, rounded_text
from ruletree.export.style import FADED, INK, MUTED
from ruletree.views.line_chart import LineChart, Series

_TOP = 26
_HEIGHT = 220
_LINE_HEIGHT = 18
_MAX_STEPS = 5
_DASHES = {"-": "none", "--": "7 4", ":": "2 3", "-.": "8 3 2 3"}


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
        """How far along the axis each value lies."""
        scaled = np.log if self.scale == "log" else np.asarray
        low, high = scaled([self.low, self.high])
        return (scaled(np.asarray(values, float)) - low) / (high - low)

    def ticks(self) -> np.ndarray:
        if self.scale == "log":
            exponents = np.arange(np.ceil(np.log10(self.low)), np.log10(self.high) + 1e-9)
            if len(exponents) > 1:
                return 10 ** exponents[:: len(exponents) // (_MAX_STEPS + 1) + 1]
        least = (self.high - self.low) / _MAX_STEPS
        steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
        step = max(steps[steps >= least * (1 - 1e-9)][0], 1 if self.scale == "whole" else 0)
        return step * np.arange(np.ceil(self.low / step - 1e-9), self.high / step + 1e-9)


def chart_svg(chart: LineChart) -> bytes:
    across = _Axis.of(chart.x_limits, [series.x for series in chart.series], chart.x_scale)
    heights = [own for series in chart.series for own in (series.y, *(series.interval or ()))]
    up = _Axis.of(chart.y_limits, heights, "linear")
    series = list(chart.series)
    if chart.mark is not None:
        label, place = chart.mark
        series.append(Series(label, [place, place], [up.low, up.high], INK, ":"))
    parts = [*_frame(chart, across, up)]
    top = _TOP + _HEIGHT + 2 * _LINE_HEIGHT + 6
    for index, one in enumerate(series):
        parts += _series(one, across, up)
        parts += _key(one, top + (index + 1) * _LINE_HEIGHT)
    style = (
        f"width: 100%; max-width: 30em; height: {top + len(series) * _LINE_HEIGHT + 8}px; "
        "padding: 0 18px 0 48px; box-sizing: border-box; overflow: visible"
    )
    about = escape(f"{chart.y_label} against {chart.x_label}")
    opening = f'<svg role="img" aria-label="{about}" font-size="12" fill="{INK}" style="{style}">'
    return f"{opening}{''.join(parts)}</svg>".encode()


def _text(words: str, x: str, y: float, anchor: str = "start", colour: str = INK) -> str:
    place = f'x="{x}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(one_line(words))}</text>'


def _level(share: float) -> float:
    return _TOP + _HEIGHT * (1 - share)


def _frame(chart: LineChart, across: _Axis, up: _Axis) -> Iterator[str]:
    bottom = _level(0)
    for tick, share in zip(up.ticks(), up.shares(up.ticks()), strict=True):
        level = f"{_level(share):.1f}"
        yield f'<line x2="100%" y1="{level}" y2="{level}" stroke="{FADED}" stroke-width="0.6"/>'
        yield _text(rounded_text(tick), "-6", _level(share) + 4, "end", MUTED)
    for tick, share in zip(across.ticks(), across.shares(across.ticks()), strict=True):
        x = f"{share:.2%}"
        yield f'<line x1="{x}" x2="{x}" y1="{bottom}" y2="{bottom + 4}" stroke="{MUTED}"/>'
        yield _text(rounded_text(tick), x, bottom + _LINE_HEIGHT, "middle", MUTED)
    yield f'<line x2="100%" y1="{bottom}" y2="{bottom}" stroke="{MUTED}"/>'
    yield _text(chart.y_label, "-44", _TOP - 14)
    yield _text(chart.x_label, "50%", bottom + 2 * _LINE_HEIGHT, "middle")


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
    for at, height in zip(x, y, strict=True):
        if series.has_marks and 0 <= height <= 1:
            yield _mark(f"{at:.2%}", _level(height), series.colour)


def _points(x: ArrayLike, y: ArrayLike) -> str:
    points = np.column_stack([x, 1 - np.clip(y, -10, 10)]) * 1000
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in points[np.isfinite(points).all(axis=1)])


def _line(points: str, colour: str, stroke: str) -> str:
    return (
        f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.8" '
        f'stroke-dasharray="{_DASHES[stroke]}" vector-effect="non-scaling-stroke"/>'
    )


def _mark(x: str, y: float, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y:.1f}" r="3" fill="{colour}"/>'


def _key(series: Series, baseline: int) -> Iterator[str]:
    if series.stroke:
        yield _line(f"0,{baseline - 4} 28,{baseline - 4}", series.colour, series.stroke)
    if series.has_marks:
        yield _mark("14", baseline - 4, series.colour)
    yield _text(series.label, "36", baseline)
