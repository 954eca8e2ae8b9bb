"""Calibration, in words and as a chart."""

from dataclasses import astuple
from math import isnan

from ruletree._base.colours import LINE, PALETTE
from ruletree._base.intervals import Estimate
from ruletree._base.wording import plural
from ruletree.measures.calibration import CalibrationFigures
from ruletree.pages.blocks import estimate_phrase
from ruletree.pages.page import Block, Pictures
from ruletree.plots.charts import LineChart, Series, chart_svg

_USUAL_SLOPES = (0.8, 1.25)


def calibration_blocks(figures: CalibrationFigures) -> list[Block]:
    sizes = [line.n_rows for line in figures.bins]
    size = " to ".join(f"{n:,}" for n in sorted({min(sizes), max(sizes)}))
    caption = (
        f"Each point is {size} rows of similar risk, with its 95% interval. Above the line, the "
        "real risk is higher than the model says."
    )
    return [" ".join(_sentences(figures)), Pictures([chart_svg(_chart(figures))], caption)]


def calibration_cautions(figures: CalibrationFigures | None) -> list[str]:
    """For the first screen, if the slope is clearly off and by enough to matter."""
    slope = Estimate() if figures is None else figures.slope
    is_too_low = slope.high < 1 and slope.value < _USUAL_SLOPES[0]
    is_too_high = slope.low > 1 and slope.value > _USUAL_SLOPES[1]
    if not (is_too_low or is_too_high):
        return []
    fault = _meaning(slope).removeprefix("so ")
    return [
        f"Its risks cannot be taken as they are: {fault} (calibration slope {slope.value:z.2f})."
    ]


def _sentences(figures: CalibrationFigures) -> list[str]:
    sentences = [
        f"Observed over expected is {estimate_phrase(figures.observed_over_expected, '.2f')}.",
        f"The Brier score is {estimate_phrase(figures.brier, '.3f')}.",
    ]
    if isnan(figures.slope.value):
        sentences.append(
            "There is no calibration slope: it needs probabilities between 0 and 1 that "
            "vary, and that do not separate the classes."
        )
    else:
        slope = estimate_phrase(figures.slope, "z.2f")
        sentences.append(f"The calibration slope is {slope}, {_meaning(figures.slope)}.")
    if figures.n_certain:
        sentences.append(
            f"The slope leaves out {plural(figures.n_certain, 'row')} with a probability of "
            f"exactly 0 or 1. That certainty was wrong for {figures.n_certain_wrong:,} of them."
        )
    return sentences


def _chart(figures: CalibrationFigures) -> LineChart:
    predicted = [line.predicted for line in figures.bins]
    observed, low, high = zip(*(astuple(line.observed) for line in figures.bins), strict=True)
    top = min(1.0, 1.1 * max(*predicted, *high))
    return LineChart(
        series=[
            Series("perfect", [0, top], [0, top], LINE, ":"),
            Series(
                "the model",
                predicted,
                observed,
                PALETTE[5],
                "",
                has_marks=True,
                interval=(low, high),
            ),
        ],
        x_label="predicted probability",
        y_label="observed share",
    )


def _meaning(slope: Estimate) -> str:
    if slope.high < 0:
        return "so higher probabilities go with lower risks"
    if slope.high < 1:
        return "so the probabilities are too extreme"
    if slope.low > 1:
        return "so the probabilities are too close to the average"
    return "which is consistent with the ideal of 1"
