"""The pictures of neighbour and kernel models on a page."""

import warnings
from itertools import cycle

import numpy as np
from scipy import sparse

from ruletree._base.wording import label_text, plural
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.export.style import INK, LINE, PALETTE, class_colour
from ruletree.learn.local.predictor import LocalModel, NeighborExplanation, as_dense
from ruletree.pages.charts import chart_svg
from ruletree.pages.elements import Block, Pictures
from ruletree.plots.axes import typical_row
from ruletree.plots.line_chart import SHAPES, LineChart, Scale, Series
from ruletree.plots.local_plots import grid_along

_CURVE_STEPS = 60
_MAX_CURVES = 4
_MAX_TRIED_COLUMNS = 20
_MAX_DOTS = 300
_LARGEST_RADIUS = 8
_SMALLEST_RADIUS = 1.5


def curve_blocks(model: LocalModel) -> list[Block]:
    """A regressor's curves over the columns that move it most. They show no training row."""
    if model.target.classes or sparse.issparse(model.cases.values):
        return []
    held = typical_row(model.cases.values, model.schema)
    positions = _scaled_columns(model)
    if not positions:
        return []

    def movement(position: int) -> float:
        grid = grid_along(held, position, _usual_range(model, position), _CURVE_STEPS // 6)
        return float(np.ptp(model.predict_rows(Rows(grid))))

    with warnings.catch_warnings(action="ignore"):  # They would be about rows that nobody gave.
        drawn = sorted(positions[:_MAX_TRIED_COLUMNS], key=movement, reverse=True)[:_MAX_CURVES]
        curves = [_curve(model, held, at, _usual_range(model, at)) for at in drawn]
    # One scale for all, so that a column of little effect looks flat.
    heights = np.concatenate(
        [np.ravel(own) for curve in curves for own in curve.interval or [curve.y]]
    )
    limits = float(np.nanmin(heights)), float(np.nanmax(heights))
    svgs = [
        chart_svg(_chart([curve], model.schema.columns[at], Column(model.target.name), limits))
        for at, curve in zip(drawn, curves, strict=True)
    ]
    caption = "The prediction over the middle 98% of a column's values."
    if len(held) > 1:
        caption += " The other columns are held at their median or their commonest category."
    if n_others := len(positions) - len(drawn):
        caption += f" Not drawn: {plural(n_others, 'other numeric column')}. plot_fit draws any."
    return [Pictures(svgs, caption)]


def neighbour_blocks(explanation: NeighborExplanation) -> list[Block]:
    """The row among its neighbours, in the columns where they differ most."""
    model = explanation.model
    columns = model.schema.columns
    query = explanation.rows.row(explanation.row)
    ranked = [model.schema.positions[name] for name in explanation.columns.index]
    scaled = set(_scaled_columns(model))
    known = [position for position in ranked if position in scaled and np.isfinite(query[position])]
    heaviest = np.argsort(-np.abs(explanation.weights), kind="stable")[:_MAX_DOTS]
    values = as_dense(model.cases.values[explanation.neighbourhood.cases[heaviest]])
    caption = "Each mark is a past case, and its area is its weight."
    if len(heaviest) < len(explanation.weights):
        caption += f" Only the heaviest {_MAX_DOTS} are drawn."
    if len(known) < (2 if model.target.classes else 1):
        x, y = explanation.distances[heaviest], explanation.weights[heaviest]
        dots = _weighted_dots(explanation, heaviest, x, y)
        return [Pictures([chart_svg(_chart(dots, Column("distance"), Column("weight")))], caption)]
    across = known[0]
    if model.target.classes:
        up, y, own = columns[known[1]], values[:, known[1]], query[known[1]]
        shown = np.vstack([query, values])[:, known[:2]]
        others = _surroundings(as_dense(model.cases.values[:, known[:2]]), shown)
        radii = np.full(len(others), _SMALLEST_RADIUS)
        background = Series(
            "other past cases", others[:, 0], others[:, 1], LINE, "", has_marks=True, radii=radii
        )
    else:
        up, y, own = (
            Column(model.target.name),
            explanation.targets[heaviest],
            explanation.prediction,
        )
        ends = [*_usual_range(model, across), query[across]]
        with warnings.catch_warnings(action="ignore"):
            background = _curve(model, query, across, (min(ends), max(ends)))
    row = Series(
        "this row", [query[across]], [own], INK, "", has_marks=True, shape="star", radii=[9]
    )
    dots = _weighted_dots(explanation, heaviest, values[:, across], y)
    if (n_known := np.isfinite(query).sum()) > (2 if model.target.classes else 1):
        caption += f" Nearness is measured in {n_known:,} columns."
    return [Pictures([chart_svg(_chart([background, *dots, row], columns[across], up))], caption)]


def _surroundings(points: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """A sample of those near the shown ones, which among all would be one blot."""
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    margin = np.where(high > low, (high - low) / 2, np.inf)
    near = points[np.all((low - margin <= points) & (points <= high + margin), axis=1)]
    return near[:: len(near) // _MAX_DOTS + 1]


def _scaled_columns(model: LocalModel) -> list[int]:
    """The positions of the numbers and dates that vary."""
    varies = np.ones(len(model.schema.columns), bool)
    if not sparse.issparse(model.cases.values):
        varies = model.cases.maxima > model.cases.minima
    columns = enumerate(model.schema.columns)
    return [
        position for position, column in columns if varies[position] and not column.has_categories
    ]


def _usual_range(model: LocalModel, position: int) -> tuple[float, float]:
    values = as_dense(model.cases.values[:, [position]])
    low, high = np.nanquantile(values, [0.01, 0.99]).tolist()
    return low, high


def _curve(model: LocalModel, held: np.ndarray, across: int, ends: tuple[float, float]) -> Series:
    grid = Rows(grid_along(held, across, ends, _CURVE_STEPS))
    band = model.confidence_band(grid) if len(model.cases) > 1 else None
    label = "prediction" if band is None else "prediction, 95% interval"
    return Series(label, grid.values[:, across], model.predict_rows(grid), INK, interval=band)


def _weighted_dots(
    explanation: NeighborExplanation, drawn: np.ndarray, x: np.ndarray, y: np.ndarray
) -> list[Series]:
    """A series for each class that votes, or for each sign of the weights."""
    weights = explanation.weights[drawn]
    sizes = np.sqrt(np.abs(weights) / np.abs(weights).max())
    radii = np.maximum(_SMALLEST_RADIUS, min(_LARGEST_RADIUS, 60 / len(drawn) ** 0.5) * sizes)
    groups = [
        ("positive weight", weights >= 0, PALETTE[5]),
        ("negative weight", weights < 0, PALETTE[6]),
    ]
    if votes := explanation.votes:
        outcomes = explanation.targets[drawn]
        groups = [
            (f"{label_text(label)}: {vote:.0%} of the vote", outcomes == label, class_colour(code))
            for code, (label, vote) in enumerate(votes.items())
        ]
    groups = [group for group in groups if group[1].any()]
    return [
        Series(label, x[own], y[own], colour, "", has_marks=True, shape=shape, radii=radii[own])
        for (label, own, colour), shape in zip(groups, cycle(SHAPES))
    ]


def _chart(
    series: list[Series], across: Column, up: Column, limits: tuple[float, float] | None = None
) -> LineChart:
    def scale(column: Column) -> Scale:
        return "date" if column.is_date else "linear"

    return LineChart(
        series=series,
        x_label=across.name,
        y_label=up.name,
        x_scale=scale(across),
        y_scale=scale(up),
        y_limits=limits,
    )
