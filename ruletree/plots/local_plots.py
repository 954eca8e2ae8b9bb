"""Pictures of neighbours, kernel weights and smoothed curves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.export.style import FADED, INK, PALETTE, class_colour
from ruletree.learn.local.predictor import LocalModel, NeighborExplanation, as_dense
from ruletree.model.core.predictor import Explanation, OwnModel, predictor_of
from ruletree.plots.axes import chosen_columns, label_axis, new_axes, spread_out, text, typical_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS = 5000
_CURVE_STEPS = 300
# In square points.
_LARGEST_AREA = 220
_TOTAL_AREA = 12_000


def plot_neighbors(
    explanation: Explanation,
    *,
    columns: Sequence[str | int] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A query among the training rows, with each neighbour's area showing its weight.

    Args:
        explanation: One explanation from a neighbour or kernel model.
        columns: The two columns to plot. By default the first numeric ones that the row has.
        ax: The matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> import ruletree as rt
        >>> X = {"age": [20, 25, 60, 70], "income": [30, 35, 80, 60]}
        >>> model = rt.KNNClassifier(3).fit(X, ["no", "no", "yes", "yes"])
        >>> (explanation,) = model.explain({"age": 30, "income": 40})
        >>> rt.plot_neighbors(explanation).get_ylabel()
        'income'
    """
    if not isinstance(explanation, NeighborExplanation):
        raise RuletreeError(
            "plot_neighbors takes one explanation from a neighbour or kernel model."
        )
    schema = explanation.model.schema
    query = explanation.rows.row(explanation.row)
    across, up = _two_known_columns(schema, query, columns)
    points = as_dense(explanation.model.cases.values[:, [across, up]])
    x = spread_out(points[:, 0], schema, across)
    y = spread_out(points[:, 1], schema, up)

    explanation = explanation.in_reader_labels()
    schema = explanation.model.schema
    ax = new_axes(ax)
    _draw_cases(ax, x, y, explanation)
    _mark_query(ax, query[across], query[up], "this row")
    label_axis(ax.xaxis, schema.columns[across])
    label_axis(ax.yaxis, schema.columns[up])
    title = f"{text(explanation.headline())}\nArea is weight."
    if (n_known := np.isfinite(query).sum()) > 2:
        title += f" Nearness uses {n_known} columns."
    if n_hidden := np.isnan(points[explanation.neighbourhood.cases]).any(axis=1).sum():
        title += f"\nNot shown, for a missing value: {plural(n_hidden, 'neighbour')}."
    ax.set_title(title, fontsize="medium")
    ax.legend()
    return ax


def _two_known_columns(
    schema: Schema, query: np.ndarray, given: Sequence[str | int] | None
) -> list[int]:
    known = [position for position in _numeric_columns(schema) if not np.isnan(query[position])]
    positions = chosen_columns(schema, given, known, 2)
    for position in positions:
        if np.isnan(query[position]):
            name = schema.columns[position].name
            raise RuletreeError(f"This row has no value for {name!r}, so choose another column.")
    return positions


def _draw_cases(ax: "Axes", x: np.ndarray, y: np.ndarray, explanation: NeighborExplanation) -> None:
    """Faint dots for the training rows and bold ones for the neighbours, coloured by target."""
    target = explanation.model.target
    colours = explanation.model.cases.y
    colour_scale: dict[str, Any] = {}
    if target.classes:
        colours = np.array([class_colour(code) for code in range(len(target.classes))])[colours]
    else:
        colour_scale = {"cmap": "viridis", "vmin": colours.min(), "vmax": colours.max()}

    sample = slice(_MAX_POINTS)
    ax.scatter(x[sample], y[sample], 9, colours[sample], alpha=0.35, linewidths=0, **colour_scale)
    near = explanation.neighbourhood.cases
    dots = ax.scatter(
        x[near],
        y[near],
        _areas(explanation.weights),
        colours[near],
        edgecolors=INK,
        linewidths=0.7,
        zorder=3,
        **colour_scale,
    )
    if not target.classes:
        ax.figure.colorbar(dots, ax=ax, label=text(target.name))
    for code, (label, vote) in enumerate(explanation.votes.items()):
        ax.scatter([], [], color=class_colour(code), label=f"{text(label)}: {vote:.0%} of the vote")


def plot_fit(
    model: OwnModel,
    *,
    query: Table | float | None = None,
    column: str | int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The fitted curve over one numeric column, for a kernel with its 95% band.

    Args:
        model: A fitted `KernelRegressor` or `KNNRegressor`.
        query: One row (or for one column a number), whose weights are shown. The other columns
            are held at its values, or without it at their medians.
        column: The column on the horizontal axis. By default the first numeric one.
        ax: The matplotlib axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> import ruletree as rt
        >>> model = rt.KernelRegressor(bandwidth=1).fit({"dose": [0, 1, 2, 3]}, [10, 22, 27, 41])
        >>> rt.plot_fit(model, query=1.5).get_xlabel()
        'dose'
    """
    predictor = predictor_of(model)
    if not isinstance(predictor, LocalModel) or predictor.target.classes:
        raise RuletreeError("plot_fit takes a fitted KernelRegressor or KNNRegressor.")
    schema = predictor.schema
    cases = predictor.cases
    across = _one_numeric_column(schema, column)
    explanation = None if query is None else _explain_query(predictor, query)
    held = typical_row(cases.values, schema) if explanation is None else explanation.rows.row(0)

    ax = new_axes(ax)
    sample = slice(_MAX_POINTS)
    ax.scatter(cases.values[sample, across], cases.y[sample], 10, FADED, label="training rows")
    _draw_curve(ax, predictor, held, across)
    if explanation is not None:
        _draw_weights(ax, explanation.in_reader_labels(), across)
    label_axis(ax.xaxis, predictor.shown.schema.columns[across])
    ax.set_ylabel(text(predictor.shown.target.name))
    ax.legend()
    return ax


def _one_numeric_column(schema: Schema, given: str | int | None) -> int:
    numeric = _numeric_columns(schema)
    (position,) = chosen_columns(schema, None if given is None else [given], numeric, 1)
    if position not in numeric:
        name = schema.columns[position].name
        raise RuletreeError(f"plot_fit needs a numeric column, and {name!r} is not one.")
    return position


def _explain_query(model: LocalModel, query: Table | float) -> NeighborExplanation:
    table = as_one_row([query] if np.isscalar(query) else query)
    return cast(NeighborExplanation, model.explain(table)[0])


def grid_along(row: np.ndarray, across: int, ends: tuple[float, float], n_steps: int) -> np.ndarray:
    """Copies of a row, in which one column runs from one end to the other."""
    grid = np.tile(row, (n_steps, 1))
    grid[:, across] = np.linspace(*ends, n_steps)
    return grid


def _draw_curve(ax: "Axes", model: LocalModel, held: np.ndarray, across: int) -> None:
    """The fit as one column runs through its range, while the others keep their `held` values."""
    ends = model.cases.minima[across], model.cases.maxima[across]
    grid = grid_along(held, across, ends, _CURVE_STEPS)
    x = grid[:, across]
    label = "fit" if len(held) == 1 else "fit, other columns held fixed"
    ax.plot(x, model.predict_rows(Rows(grid)), color=INK, label=label)
    if band := model.confidence_band(Rows(grid)):
        ax.fill_between(x, *band, color=INK, alpha=0.12, linewidth=0, label="95% band")


def _draw_weights(ax: "Axes", explanation: NeighborExplanation, across: int) -> None:
    x = explanation.model.cases.values[explanation.neighbourhood.cases, across]
    y = explanation.targets
    areas = _areas(explanation.weights)
    signs = [
        ("positive", explanation.weights > 0, PALETTE[5], "o"),
        ("negative", explanation.weights < 0, PALETTE[6], "v"),
    ]
    for sign, which, colour, marker in signs:
        if which.any():
            ax.scatter(
                x[which], y[which], areas[which], colour, marker=marker, alpha=0.65, linewidths=0
            )
            ax.scatter([], [], color=colour, marker=marker, label=f"{sign} weight (area)")
    label = text(explanation.model.target.prediction_text(explanation.prediction))
    _mark_query(ax, explanation.rows.row(0)[across], float(explanation.prediction), label)


def _numeric_columns(schema: Schema) -> list[int]:
    return [position for position, column in enumerate(schema.columns) if not column.is_categorical]


def _areas(weights: np.ndarray) -> np.ndarray:
    """Marker areas in proportion to the weights, and smaller where there are many."""
    sizes = np.abs(weights)
    n_visible = max(int(np.sum(sizes > 1e-3)), 1)
    return min(_LARGEST_AREA, _TOTAL_AREA / n_visible) * sizes / sizes.max(initial=1e-300)


def _mark_query(ax: "Axes", x: float, y: float, label: str) -> None:
    ax.scatter(x, y, s=260, marker="*", color=INK, edgecolors="white", zorder=5, label=label)
