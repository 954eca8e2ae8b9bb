"""What a classifier predicts across two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.columns.column import Column
from ruletree.data.per_row import as_targets
from ruletree.export.style import INK, class_colour, tint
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
    low = values.min()
    high = values.max()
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
    """A classifier's decision regions. For one nearest neighbour they are unions of Voronoi cells.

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
    schema = adapter.schema
    target = adapter.target
    if not target.classes:
        raise RuletreeError("plot_regions takes a model that predicts classes.")
    across, up = chosen_columns(schema, columns, adapter.inputs, 2)
    rows = schema.encode(X, {*adapter.inputs, across, up}, is_not_columns=adapter.is_not_columns)
    if rows.is_sparse:
        raise RuletreeError("plot_regions does not support sparse input. Make it dense.")

    mesh_across, mesh_up = np.meshgrid(
        _steps(rows.column(across), schema.columns[across]),
        _steps(rows.column(up), schema.columns[up]),
    )
    grid = np.tile(typical_row(rows.values, schema), (mesh_across.size, 1))
    grid[:, across] = mesh_across.ravel()
    grid[:, up] = mesh_up.ravel()
    codes = adapter.predict_encoded(grid).reshape(mesh_across.shape)

    ax = new_axes(ax)
    colours = np.array([class_colour(code) for code in range(len(target.classes))])
    ax.pcolormesh(
        mesh_across,
        mesh_up,
        np.ma.masked_less(codes, 0),  # A function's class that no row showed stays blank.
        cmap=ListedColormap([tint(colour, 0.35) for colour in colours]),
        vmin=-0.5,
        vmax=len(colours) - 0.5,
        shading="nearest",
        rasterized=True,
    )
    if y is not None:
        actual = target.codes(as_targets(y, X).to_numpy())
        shown = np.random.default_rng(0).permutation(np.flatnonzero(actual >= 0))[:_MAX_POINTS]
        ax.scatter(
            spread_out(rows.values[shown, across], schema, across),
            spread_out(rows.values[shown, up], schema, up),
            s=14,
            c=colours[actual[shown]],
            edgecolors=INK,
            linewidths=0.4,
        )
    labels = ColumnLabels.of(schema, target)
    schema = labels.shown_schema(schema)
    target = labels.shown_target(target)
    label_axis(ax.xaxis, schema.columns[across])
    label_axis(ax.yaxis, schema.columns[up])
    keys = [
        Patch(color=colour, label=text(label))
        for label, colour in zip(target.classes, colours, strict=True)
    ]
    ax.legend(handles=keys, title=text(target.name), loc="upper right")
    if set(adapter.inputs) - {across, up}:
        ax.set_title("Other columns are held at typical values", fontsize="medium")
    return ax
