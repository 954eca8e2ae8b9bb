"""Pictures of neighbours, kernel weights and smoothed curves: as plots, and as charts for pages."""

import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy import sparse

from ruletree._base.colours import INK, LINE, PALETTE, class_colour
from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_one_row
from ruletree._base.wording import label_text, plural
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.learn.local.predictor import LocalModel, NeighborExplanation, as_dense
from ruletree.model.core.predictor import Explanation, OwnModel, predictor_of
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.plots.axes import (
    chosen_columns,
    draw_chart,
    jittered,
    label_axis,
    new_axes,
    text,
    typical_row,
)
from ruletree.plots.charts import SHAPES, LineChart, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PLOTTED_ROWS = 5000
_PLOTTED_STEPS = 300
# A page must stay small, and so its charts have less.
_MAX_CHARTED_ROWS = 300
_CHARTED_STEPS = 60
_MAX_CURVES = 4
_MAX_TRIED_COLUMNS = 20


def plot_neighbors(
    explanation: Explanation,
    *,
    columns: Sequence[str | int] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot a query among the training rows, with each neighbour's area showing its weight.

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
        raise RuletreeError("plot_neighbors takes one explanation of a neighbour or kernel model.")
    schema = explanation.model.schema
    query = explanation.rows.row(explanation.row)
    known = [position for position in _numeric_columns(schema) if not np.isnan(query[position])]
    across, up = chosen_columns(schema, columns, known, 2)
    for position in across, up:
        if np.isnan(query[position]):
            name = schema.columns[position].name
            raise RuletreeError(f"This row has no value for {name!r}, so choose another column.")
    points = as_dense(explanation.model.cases.values[:, [across, up]])
    x = jittered(points[:, 0], schema, across)
    y = jittered(points[:, 1], schema, up)

    explanation = explanation.in_reader_labels()
    schema = explanation.model.schema
    ax = new_axes(ax)
    _draw_cases(ax, x, y, explanation)
    star: dict[str, Any] = {"marker": "*", "edgecolors": "white", "zorder": 5}
    ax.scatter(query[across], query[up], 260, INK, label="this row", **star)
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


def _draw_cases(ax: "Axes", x: np.ndarray, y: np.ndarray, explanation: NeighborExplanation) -> None:
    """Draw the training rows faintly and the neighbours boldly, coloured by their outcomes."""
    colours = explanation.model.cases.y
    scale: dict[str, Any] = {"cmap": "viridis", "vmin": colours.min(), "vmax": colours.max()}
    if votes := explanation.votes:
        colours, scale = np.array(list(map(class_colour, range(len(votes)))))[colours], {}
    some, near = slice(_MAX_PLOTTED_ROWS), explanation.neighbourhood.cases
    ax.scatter(x[some], y[some], 9, colours[some], alpha=0.35, linewidths=0, **scale)
    areas = (2 * _radii(explanation.weights)) ** 2
    dots = ax.scatter(x[near], y[near], areas, colours[near], edgecolors=INK, zorder=3, **scale)
    if scale:
        ax.figure.colorbar(dots, ax=ax, label=text(explanation.model.target.name))
    for code, (label, vote) in enumerate(votes.items()):
        ax.scatter([], [], color=class_colour(code), label=f"{text(label)}: {vote:.0%} of the vote")


def plot_fit(
    model: OwnModel,
    *,
    query: Table | float | None = None,
    column: str | int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the fitted curve over one numeric column, for a kernel with its 95% band.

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
    if not isinstance(predictor, LocalModel) or not _has_curve(predictor):
        raise RuletreeError("plot_fit takes a fitted KernelRegressor or KNNRegressor.")
    schema, cases, shown = predictor.schema, predictor.cases, predictor.shown
    numeric = _numeric_columns(schema)
    (across,) = chosen_columns(schema, None if column is None else [column], numeric, 1)
    if across not in numeric:
        name = schema.columns[across].name
        raise RuletreeError(f"plot_fit needs a numeric column, and {name!r} is not one.")
    marks = []
    if query is None:
        held = typical_row(cases.values, schema)
    else:
        (explained,) = predictor.explain(as_one_row([query] if np.isscalar(query) else query))
        explanation = cast(NeighborExplanation, explained.in_reader_labels())
        held = explanation.rows.row(0)
        x = cases.values[explanation.neighbourhood.cases, across]
        marks = _weighted_dots(explanation, np.arange(len(x)), x, explanation.targets)
        label = shown.target.prediction_text(explanation.prediction)
        marks.append(_star(label, held[across], explanation.prediction))
    some = slice(_MAX_PLOTTED_ROWS)
    training = _faint_dots("training rows", cases.values[some, across], cases.y[some])
    ends = cases.minima[across], cases.maxima[across]
    curve = _curve(predictor, held, across, ends, _PLOTTED_STEPS)
    axes = shown.schema.columns[across], Column(shown.target.name)
    ax = draw_chart(_chart([training, curve, *marks], *axes), ax)
    label_axis(ax.xaxis, axes[0])
    notes = ["Area is weight."] * bool(marks) + ["Other columns are held fixed."] * (len(held) > 1)
    ax.set_title(" ".join(notes), fontsize="medium")
    return ax


def _has_curve(model: LocalModel) -> bool:
    """Say whether the model's prediction is an amount, which can be drawn as a curve."""
    return not model.target.has_probabilities


def curve_charts(model: LocalModel) -> tuple[list[LineChart], str]:
    """Return charts of the prediction against the most influential columns, and their caption.

    They show no training row. A classifier, or a model without a numeric column, gets no chart.
    """
    positions = _scaled_columns(model)
    if not (positions and _has_curve(model)) or sparse.issparse(model.cases.values):
        return [], ""
    held = typical_row(model.cases.values, model.schema)

    def movement(position: int) -> float:
        grid = _grid(held, position, _usual_range(model, position), _CHARTED_STEPS // 6)
        return float(np.ptp(model.predict_rows(grid)))

    with warnings.catch_warnings(action="ignore"):  # They would be about rows that nobody gave.
        drawn = sorted(positions[:_MAX_TRIED_COLUMNS], key=movement, reverse=True)[:_MAX_CURVES]
        curves = {at: _curve(model, held, at, _usual_range(model, at)) for at in drawn}
    # One scale for all, so that a column of little effect looks flat.
    heights = np.array([own for curve in curves.values() for own in curve.interval or [curve.y]])
    limits = float(np.nanmin(heights)), float(np.nanmax(heights))
    up = Column(model.target.name)
    caption = "The prediction over the middle 98% of a column's values."
    if len(held) > 1:
        caption += " The other columns are held at their median or their commonest category."
    if n_others := len(positions) - len(drawn):
        caption += f" Not drawn: {plural(n_others, 'other numeric column')}. plot_fit draws any."
    return [_chart([curves[at]], model.schema.columns[at], up, limits) for at in drawn], caption


def neighbour_chart(explanation: NeighborExplanation) -> tuple[LineChart, str]:
    """Return a chart of a row and its neighbours in the most telling columns, and a caption.

    A regressor's chart has one column and the outcome, and a classifier's two columns. Without
    enough numeric columns, it has the neighbours' distances and weights.
    """
    model = explanation.model
    columns = model.schema.columns
    query = explanation.rows.row(explanation.row)
    ranked = [model.schema.positions[name] for name in explanation.telling_columns(len(columns))]
    scaled = set(_scaled_columns(model))
    known = [position for position in ranked if position in scaled and np.isfinite(query[position])]
    n_shown = 1 if _has_curve(model) and not isinstance(model.target, FollowUp) else 2
    heaviest = np.argsort(-np.abs(explanation.weights), kind="stable")[:_MAX_CHARTED_ROWS]
    caption = "Each mark is a past case, and its area is its weight."
    if len(heaviest) < len(explanation.weights):
        caption += f" Only the heaviest {_MAX_CHARTED_ROWS} are drawn."
    if len(known) < n_shown:
        x, y = explanation.distances[heaviest], explanation.weights[heaviest]
        dots = _weighted_dots(explanation, heaviest, x, y)
        return _chart(dots, Column("distance"), Column("weight")), caption
    across, cases = known[0], explanation.neighbourhood.cases[heaviest]
    if n_shown == 2:
        up, own = columns[known[1]], query[known[1]]
        points = as_dense(model.cases.values[:, known[:2]])
    else:
        up, own = Column(model.target.name), explanation.prediction
        points = np.column_stack([as_dense(model.cases.values[:, [across]]), model.cases.y])
    if n_shown == 1 and model.predicts_any_row and explanation.decides:
        ends = [*_usual_range(model, across), query[across]]
        with warnings.catch_warnings(action="ignore"):
            background = _curve(model, query, across, (min(ends), max(ends)))
    else:
        shown = np.vstack([[query[across], own], points[cases]])
        background = _faint_dots("other past cases", *_surroundings(points, shown).T)
    dots = _weighted_dots(explanation, heaviest, *points[cases].T)
    if (n_known := np.isfinite(query).sum()) > n_shown:
        caption += f" Nearness is measured in {n_known:,} columns."
    series = [background, *dots, _star("this row", query[across], own)]
    return _chart(series, columns[across], up), caption


def _surroundings(points: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Return a sample of the `points` in and around the bounding box of `shown`."""
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    margin = np.where(high > low, (high - low) / 2, np.inf)
    near = points[np.all((low - margin <= points) & (points <= high + margin), axis=1)]
    return near[:: len(near) // _MAX_CHARTED_ROWS + 1]


def _numeric_columns(schema: Schema) -> list[int]:
    return [position for position, column in enumerate(schema.columns) if not column.is_categorical]


def _scaled_columns(model: LocalModel) -> list[int]:
    """Return the positions of the columns of numbers and dates that vary."""
    cases = model.cases
    scaled = [at for at, column in enumerate(model.schema.columns) if not column.has_categories]
    if sparse.issparse(cases.values):
        return scaled
    return [at for at in scaled if cases.maxima[at] > cases.minima[at]]


def _usual_range(model: LocalModel, position: int) -> tuple[float, float]:
    low, high = np.nanquantile(as_dense(model.cases.values[:, [position]]), [0.01, 0.99]).tolist()
    return low, high


def _grid(row: np.ndarray, across: int, ends: tuple[float, float], n_steps: int) -> Rows:
    """Return `n_steps` copies of a row, with column `across` evenly spaced between `ends`."""
    grid = np.tile(row, (n_steps, 1))
    grid[:, across] = np.linspace(*ends, n_steps)
    return Rows(grid)


def _curve(
    model: LocalModel,
    held: np.ndarray,
    across: int,
    ends: tuple[float, float],
    n_steps: int = _CHARTED_STEPS,
) -> Series:
    """Return the series of predictions as column `across` varies and the others stay at `held`."""
    grid = _grid(held, across, ends, n_steps)
    band = model.confidence_band(grid) if len(model.cases) > 1 else None
    label = "prediction" if band is None else "prediction, 95% band for the mean"
    return Series(label, grid.values[:, across], model.predict_rows(grid), INK, interval=band)


def _radii(weights: np.ndarray) -> np.ndarray:
    """Return marker radii with areas proportional to |weight|, and smaller if there are many."""
    largest = min(8, 60 / np.clip(len(weights), 1, _MAX_CHARTED_ROWS) ** 0.5)
    return largest * np.sqrt(np.abs(weights) / np.abs(weights).max(initial=1e-300))


def _weighted_dots(
    explanation: NeighborExplanation, drawn: np.ndarray, x: np.ndarray, y: np.ndarray
) -> list[Series]:
    """Return scatter series of the `drawn` neighbours: one per class, or per sign of weight."""
    weights, outcomes = explanation.weights[drawn], explanation.targets[drawn]
    radii, whole = _radii(weights), "vote" if explanation.decides else "cases"
    groups = [
        (f"{label_text(label)}: {vote:.0%} of the {whole}", outcomes == label, class_colour(code))
        for code, (label, vote) in enumerate(explanation.votes.items())
    ] or [
        ("positive weight", weights >= 0, PALETTE[5]),
        ("negative weight", weights < 0, PALETTE[6]),
    ]
    groups = [group for group in groups if group[1].any()]
    return [
        Series(label, x[own], y[own], colour, "", has_marks=True, shape=shape, radii=radii[own])
        for (label, own, colour), shape in zip(groups, cycle(SHAPES))
    ]


def _faint_dots(label: str, x: np.ndarray, y: np.ndarray) -> Series:
    return Series(label, x, y, LINE, "", has_marks=True, radii=np.full(len(x), 1.5))


def _star(label: str, x: float, y: Any) -> Series:
    return Series(label, [x], [y], INK, "", has_marks=True, shape="star", radii=[9])


def _chart(
    series: list[Series], across: Column, up: Column, limits: tuple[float, float] | None = None
) -> LineChart:
    return LineChart(
        series=series,
        x_label=across.name,
        y_label=up.name,
        x_scale="date" if across.is_date else "linear",
        y_scale="date" if up.is_date else "linear",
        y_limits=limits,
    )
