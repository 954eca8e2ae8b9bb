"""Plots for most kinds of model: its error against its size, and its decision regions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from ruletree._base.colours import INK, PALETTE, class_colour, tint
from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.columns.column import Column
from ruletree.data.per_row import as_targets
from ruletree.importers.adapter import AnyModel, adapt, with_columns_of
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.trees.tree import Tree
from ruletree.plots.axes import (
    chosen_columns,
    draw_chart,
    jittered,
    label_axis,
    new_axes,
    text,
    typical_row,
)
from ruletree.plots.charts import LineChart, Series, Stroke

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = 250
_MAX_POINTS = 2000
_SETTING_LABELS = {
    "n_neighbors": "neighbours (k)",
    "bandwidth": "bandwidth",
    "bandwidth_in_sd": "bandwidth, in standard deviations of each column",
    "n_leaves": "leaves",
    "n_conditions": "conditions",
}
_LINES: dict[str, tuple[str, str, Stroke]] = {
    "error": ("leave-one-out", PALETTE[5], "-"),
    "training_error": ("training rows", PALETTE[0], "--"),
    "validation_error": ("validation rows", PALETTE[5], "-"),
    "test_error": ("held-out rows", PALETTE[5], "-"),
}


def plot_error(model: OwnModel | pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the error against k, the bandwidth, a tree's leaves or a rule set's conditions.

    Args:
        model: An estimator with `cv_results_` or `pruning_path_`, or the table from `size_path`.
        ax: The matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes. A dotted line marks the setting that was chosen.

    Examples:
        >>> import ruletree as rt
        >>> model = rt.KNNRegressor("cv").fit({"x": [1, 2, 3, 4, 5]}, [1, 4, 9, 16, 25])
        >>> rt.plot_error(model).get_xlabel()
        'neighbours (k)'
    """
    return draw_chart(error_chart(model), ax)


def error_chart(model: OwnModel | pd.DataFrame) -> LineChart:
    """Make the chart that `plot_error` draws."""
    path = getattr(model, "cv_results_", getattr(model, "pruning_path_", None))
    curve = model if isinstance(model, pd.DataFrame) else pd.DataFrame(path)
    setting = next((name for name in _SETTING_LABELS if name in curve), None)
    is_size_path = isinstance(model, pd.DataFrame)
    if setting is None or (is_size_path and ("rules" not in curve or curve.empty)):
        raise RuletreeError(
            'There is no error curve to plot. Fit with n_neighbors="cv", bandwidth="cv", or '
            "cost-complexity or reduced-error pruning, or pass the result of size_path."
        )
    predictor = predictor_of(curve["rules"].iloc[0] if is_size_path else model)
    if is_size_path:
        chosen = next(iter(curve[setting][curve["chosen"]]), None)  # Part of a path may lack it.
    elif setting == "n_leaves":
        chosen = cast(Tree, predictor).n_leaves
    else:
        chosen = curve[setting][curve["error"].idxmin()]

    has_many_leaves = setting == "n_leaves" and curve[setting].max() > 30
    y_limits = None
    # A tiny bandwidth's error can be so large that it would flatten the rest.
    if "error" in curve and 0 < (ceiling := 5 * curve["error"].median()) < curve["error"].max():
        y_limits = 0, ceiling
    return LineChart(
        series=[_line(curve.sort_values(setting), setting, own) for own in _LINES if own in curve],
        x_label=_SETTING_LABELS[setting],
        y_label="minus mean log density" if predictor.is_density else predictor.target.error_name,
        y_limits=y_limits,
        x_scale="log" if has_many_leaves or setting.startswith("bandwidth") else "whole",
        mark=None if chosen is None else (f"chosen: {chosen:.4g}", chosen),
    )


def _line(curve: pd.DataFrame, setting: str, name: str) -> Series:
    label, colour, stroke = _LINES[name]
    band = (curve[f"{name}_low"], curve[f"{name}_high"]) if f"{name}_low" in curve else None
    x, y = curve[setting], curve[name]
    return Series(label, x, y, colour, stroke, has_marks=len(curve) < 100, interval=band)


def plot_regions(
    model: AnyModel,
    X: Table,
    y: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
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
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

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
    # Every second class is pale, so that two classes differ in grey too.
    strengths = np.resize([1.0, 0.35], len(target.classes))
    colours = np.array([tint(class_colour(code), own) for code, own in enumerate(strengths)])
    tints = ListedColormap([tint(colour, 0.35) for colour in colours])
    scale: dict[str, Any] = {"cmap": tints, "vmin": -0.5, "vmax": len(colours) - 0.5}
    ax.pcolormesh(*mesh, codes, shading="nearest", rasterized=True, **scale)
    if y is not None:
        actual = target.codes(as_targets(y, X).to_numpy())
        shown = np.random.default_rng(0).permutation(np.flatnonzero(actual >= 0))[:_MAX_POINTS]
        left, top = (jittered(rows.values[shown, at], schema, at) for at in (across, up))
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


def _steps(values: np.ndarray, column: Column) -> np.ndarray:
    """Return the encoded values along one axis of the grid on which decision regions are drawn."""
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
