"""A model's error against the setting that governs its size or smoothness."""

from typing import TYPE_CHECKING, cast

import pandas as pd

from ruletree._base.colours import PALETTE
from ruletree._base.errors import RuletreeError
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.trees.tree import Tree
from ruletree.plots.axes import draw_chart
from ruletree.plots.charts import LineChart, Series, Stroke

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    if setting is None:
        raise RuletreeError(
            'There is no error curve to plot. Fit with n_neighbors="cv", bandwidth="cv", or '
            "cost-complexity or reduced-error pruning, or pass the result of size_path."
        )
    predictor = curve["rules"].iloc[0] if curve is model else predictor_of(model)
    if curve is model:
        chosen = curve[setting][curve["chosen"]].iloc[0]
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
        mark=(f"chosen: {chosen:.4g}", chosen),
    )


def _line(curve: pd.DataFrame, setting: str, name: str) -> Series:
    label, colour, stroke = _LINES[name]
    band = (curve[f"{name}_low"], curve[f"{name}_high"]) if f"{name}_low" in curve else None
    x, y = curve[setting], curve[name]
    return Series(label, x, y, colour, stroke, has_marks=len(curve) < 100, interval=band)
