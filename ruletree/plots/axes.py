"""Matplotlib helpers: drawing a `LineChart`, and choosing and labelling the columns to plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ruletree._base.colours import INK
from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import date_text, one_line
from ruletree.columns.column import Column
from ruletree.columns.schema import Schema
from ruletree.plots.charts import SHAPES, LineChart

if TYPE_CHECKING:  # Importing matplotlib is slow, so it waits until something is drawn.
    from matplotlib.axes import Axes
    from matplotlib.axis import XAxis, YAxis

_MARKERS = dict(zip((*SHAPES, "star"), "os^Dv*", strict=True))


def new_axes(ax: "Axes | None") -> "Axes":
    """Return `ax`, or a new figure's axes if it is None, with the top and right spines hidden."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_chart(chart: LineChart, ax: "Axes | None") -> "Axes":
    """Draw a chart with its legend, on the given axes or on those of a new figure."""
    ax = new_axes(ax)
    for series in chart.series:
        x, y, colour, label = series.x, series.y, series.colour, text(series.label)
        if series.stroke:
            ax.plot(x, y, "." * series.has_marks + series.stroke, color=colour, label=label)
        else:
            areas = None if series.radii is None else (2 * np.asarray(series.radii)) ** 2
            marker = _MARKERS[series.shape]
            ax.scatter(x, y, areas, colour, marker=marker, alpha=0.75, linewidths=0, label=label)
        if series.interval is not None:
            ax.fill_between(x, *series.interval, color=colour, alpha=0.15, linewidth=0)
    if chart.mark is not None:
        ax.axvline(chart.mark[1], color=INK, linestyle=":", label=chart.mark[0])
    ax.set(xlabel=text(chart.x_label), ylabel=text(chart.y_label))
    if chart.x_scale == "log":
        ax.set_xscale("log")
    elif chart.x_scale == "whole":
        ax.locator_params(axis="x", integer=True)
    if chart.y_limits is not None:
        ax.set_ylim(*chart.y_limits)
    ax.legend()
    return ax


def text(value: object) -> str:
    """Escape the user's text, since matplotlib reads $a$ as mathematics, and hides a label _a."""
    escaped = one_line(str(value)).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def chosen_columns(
    schema: Schema, given: Sequence[str | int] | None, preferred: Sequence[int], count: int
) -> list[int]:
    """Return the positions of `count` columns to plot: those given, or else the first preferred."""
    if given is None:
        ranked = dict.fromkeys([*preferred, *range(len(schema.columns))])
        positions = list(ranked)[:count]
    else:
        positions = [_position(schema, column) for column in given]
    if len(set(positions)) != count or len(positions) != count:
        raise RuletreeError(f"This plot needs {count} different columns.")
    return positions


def _position(schema: Schema, column: str | int) -> int:
    if isinstance(column, str) and column in schema.positions:
        return schema.positions[column]
    if column in range(len(schema.columns)):
        return int(column)
    raise unknown_name_error("column", column, schema.positions)


def label_axis(axis: "XAxis | YAxis", column: Column) -> None:
    """Name the axis after the column, and write its ticks as categories or dates."""
    axis.set_label_text(text(column.name))
    if column.has_categories:
        labels = [text(category) for category in column.categories]
        axis.set_ticks(range(len(labels)), labels)
    elif column.is_date:
        axis.set_major_formatter(lambda value, _: date_text(value))
    if axis.axis_name == "x" and (column.is_date or column.has_categories):
        axis.set_tick_params(labelrotation=30)


def jittered(values: np.ndarray, schema: Schema, position: int) -> np.ndarray:
    """Add noise to the codes of categories, so that their rows do not hide each other."""
    if not schema.columns[position].has_categories:
        return values
    # With one seed for both axes, the points of two such columns would lie on diagonals.
    return values + np.random.default_rng(position).uniform(-0.2, 0.2, len(values))


def typical_row(values: np.ndarray, schema: Schema) -> np.ndarray:
    """Make a row of the median of each numeric column, and the commonest category of others."""
    row = np.full(values.shape[1], np.nan)
    for position, column in enumerate(schema.columns):
        known = values[~np.isnan(values[:, position]), position]
        if len(known) and column.has_categories:
            row[position] = np.bincount(known.astype(int)).argmax()
        elif len(known):
            row[position] = np.median(known)
    return row
