"""A model's error against the setting that governs its size or smoothness."""

from typing import TYPE_CHECKING, cast

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree.export.style import INK, PALETTE
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.trees.tree import Tree
from ruletree.plots.axes import new_axes
from ruletree.plots.line_chart import LineChart, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SETTING_LABELS = {
    "n_neighbors": "neighbours (k)",
    "bandwidth": "bandwidth",
    "bandwidth_in_sd": "bandwidth, in standard deviations of each column",
    "n_leaves": "leaves",
    "n_conditions": "conditions",
}
_LINES = {
    "error": ("leave-one-out", PALETTE[5]),
    "training_error": ("training rows", PALETTE[0]),
    "validation_error": ("validation rows", PALETTE[5]),
    "test_error": ("held-out rows", PALETTE[5]),
}


def plot_error(model: OwnModel | pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """The error against k, the bandwidth, a tree's leaves or a rule set's conditions.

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
    chart = error_chart(model)
    ax = new_axes(ax)
    for series in chart.series:
        style = f".{series.stroke}" if series.has_marks else series.stroke
        ax.plot(series.x, series.y, style, color=series.colour, label=series.label)
        if series.interval is not None:
            ax.fill_between(
                series.x, *series.interval, color=series.colour, alpha=0.15, linewidth=0
            )
    if chart.mark is not None:
        ax.axvline(chart.mark[1], color=INK, linestyle=":", label=chart.mark[0])
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.x_scale == "log":
        ax.set_xscale("log")
    else:
        ax.locator_params(axis="x", integer=True)
    if chart.y_limits is not None:
        ax.set_ylim(*chart.y_limits)
    ax.legend()
    return ax


def error_chart(model: OwnModel | pd.DataFrame) -> LineChart:
    curve, setting = _curve_and_setting(model)
    if isinstance(model, pd.DataFrame):
        predictor = curve["rules"].iloc[0]
        chosen = curve[setting][curve["chosen"]].iloc[0]
    else:
        predictor = predictor_of(model)
        if setting == "n_leaves":
            chosen = cast(Tree, predictor).n_leaves
        else:
            chosen = curve[setting][curve["error"].idxmin()]

    is_wide = setting.startswith("bandwidth") or (
        setting == "n_leaves" and curve[setting].max() > 30
    )
    y_limits = None
    if "error" in curve:
        # A tiny bandwidth's error can be so large that it would flatten the rest.
        ceiling = 5 * curve["error"].median()
        y_limits = (0, ceiling) if 0 < ceiling < curve["error"].max() else None
    return LineChart(
        series=_lines(curve.sort_values(setting), setting),
        x_label=_SETTING_LABELS[setting],
        y_label=_error_name(predictor),
        y_limits=y_limits,
        x_scale="log" if is_wide else "whole",
        mark=(f"chosen: {chosen:.4g}", chosen),
    )


def _curve_and_setting(model: OwnModel | pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table of errors, and the name of its column that holds the setting."""
    if isinstance(model, pd.DataFrame):
        curve = model
    else:
        curve = getattr(model, "cv_results_", getattr(model, "pruning_path_", pd.DataFrame()))
    for setting in _SETTING_LABELS:
        if curve is not None and setting in curve:
            return curve, setting
    raise RuletreeError(
        'There is no error curve to plot. Fit with n_neighbors="cv", bandwidth="cv", or '
        "cost-complexity or reduced-error pruning, or pass the result of size_path."
    )


def _lines(curve: pd.DataFrame, setting: str) -> list[Series]:
    return [
        Series(
            label,
            curve[setting],
            curve[name],
            colour,
            "--" if name == "training_error" else "-",
            has_marks=len(curve) < 100,
            interval=(curve[f"{name}_low"], curve[f"{name}_high"])
            if f"{name}_low" in curve
            else None,
        )
        for name, (label, colour) in _LINES.items()
        if name in curve
    ]


def _error_name(predictor: Predictor) -> str:
    if predictor.target.classes:
        return "error rate"
    return "minus mean log density" if predictor.is_density else "mean squared error"
