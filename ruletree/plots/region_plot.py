"""A plot of what a classifier predicts across two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ruletree._base.colours import INK, class_colour, tint
from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.columns.column import Column
from ruletree.data.per_row import as_targets
from ruletree.importers.adapter import AnyModel, adapt, with_columns_of
from ruletree.model.core.labels import ColumnLabels
from ruletree.plots.axes import chosen_columns, label_axis, new_axes, spread_out, text, typical_row

_STEPS = 250
_MAX_POINTS = 2000


def _steps(values: np.ndarray, column: Column) -> np.ndarray:
    if column.is_categorical:
        return np.arange(float(len(column.categories)))
    values = values[np.isfinite(values)]
    if len(values) == 0:
        raise RuletreeError(f"Column {column.name!r} has no values to plot.")
    if column.is_ordered:  # A foreign model may refuse a category that no row has.
        return np.unique(values)
    low, high = values.min(), values.max()
    margin = 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, _STEPS)


def plot_regions(
    model: AnyModel,
    X: Table,
    y: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a classifier's decision regions. For one neighbour they are unions of Voronoi cells.

    Args:
        model: Any fitted classifier, a `Tree`, a `RuleSet` or a function from a table to classes.
        X: Rows that give the range to plot. The other columns are held at their medians.
        y: The rows' classes, to draw them as points.
        columns: The two columns to plot. By default the first two that the model uses.
        ax: The matplotlib axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70], "dose": [1, 2, 1, 2]}, ["no", "no", "yes", "yes"]
        >>> rt.plot_regions(rt.TreeClassifier().fit(X, y), X, y).get_xlabel()
        'age'
    """
    adapter = adapt(with_columns_of(model, X), X, y)
    schema, target = adapter.schema, adapter.target
    if not target.classes:
        raise RuletreeError("plot_regions takes a model that predicts classes.")
    across, up = chosen_columns(schema, columns, adapter.inputs, 2)
    rows = schema.encode(X, {*adapter.inputs, across, up}, is_not_columns=adapter.is_not_columns)
    if rows.is_sparse:
        raise RuletreeError("plot_regions does not support sparse input. Make it dense.")

    mesh = np.meshgrid(*(_steps(rows.column(at), schema.columns[at]) for at in (across, up)))
    grid = np.tile(typical_row(rows.values, schema), (mesh[0].size, 1))
    grid[:, across], grid[:, up] = (own.ravel() for own in mesh)
    # A function's class that no row showed has the code -1, and stays blank.
    codes = np.ma.masked_less(adapter.predict_encoded(grid).reshape(mesh[0].shape), 0)

    ax = new_axes(ax)
    colours = np.array([class_colour(code) for code in range(len(target.classes))])
    tints = ListedColormap([tint(colour, 0.35) for colour in colours])
    scale: dict[str, Any] = {"cmap": tints, "vmin": -0.5, "vmax": len(colours) - 0.5}
    ax.pcolormesh(*mesh, codes, shading="nearest", rasterized=True, **scale)
    if y is not None:
        actual = target.codes(as_targets(y, X).to_numpy())
        shown = np.random.default_rng(0).permutation(np.flatnonzero(actual >= 0))[:_MAX_POINTS]
        left, top = (spread_out(rows.values[shown, at], schema, at) for at in (across, up))
        ax.scatter(left, top, 14, colours[actual[shown]], edgecolors=INK, linewidths=0.4)
    labels = ColumnLabels.of(schema, target)
    schema, target = labels.shown_schema(schema), labels.shown_target(target)
    label_axis(ax.xaxis, schema.columns[across])
    label_axis(ax.yaxis, schema.columns[up])
    keys = [Patch(color=colour) for colour in colours]
    ax.legend(keys, list(map(text, target.classes)), title=text(target.name), loc="upper right")
    if set(adapter.inputs) - {across, up}:
        ax.set_title("Other columns are held at typical values", fontsize="medium")
    return ax
