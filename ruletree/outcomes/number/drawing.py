"""How diagrams show a numeric prediction: the mean as shading, and ± one SD as a bar."""

from collections.abc import Sequence
from dataclasses import replace

from ruletree._base.colours import DARK_GREY, GREY_SHADING, PALETTE, tint
from ruletree._base.wording import Label, plural, rounded_text
from ruletree.outcomes.drawing import Drawing, DrawnSummary
from ruletree.outcomes.outcome import Outcome, Summary


def draw_numbers(
    target: Outcome, summaries: Sequence[tuple[Label, Summary]], is_grey: bool
) -> Drawing:
    """Draw each mean with its spread. All share one scale, so that they can be compared."""
    darkest, bar_colour = (GREY_SHADING, DARK_GREY) if is_grey else (PALETTE[1], PALETTE[5])
    means = [float(mean) for mean, _ in summaries]
    lows, highs = zip(*(_one_deviation(*pair) for pair in summaries), strict=True)
    mean_range, bar_range = (min(means), max(means)), (min(lows), max(highs))

    def draw(mean: Label, summary: Summary) -> DrawnSummary:
        text, rows = target.value_text(mean), plural(summary.weight, "row")
        shading = tint(darkest, 0.1 + 0.9 * _place(float(mean), *mean_range))
        drawn = DrawnSummary(prediction=text, colour=shading, shading=shading, rows=rows)
        if not summary.weight:
            return drawn
        spread = [] if summary.spread is None else [f"SD {rounded_text(summary.spread, 3)}"]
        start, end = (_place(end, *bar_range) for end in _one_deviation(mean, summary))
        span = start, end, bar_colour
        return replace(drawn, figures=spread, inner_figures=[f"mean {text}", *spread], span=span)

    low, high = (rounded_text(end, target.digits - 1) for end in bar_range)
    note = f"Bars span the mean ± its standard deviation (SD), out of {low} to {high}."
    return [draw(*pair) for pair in summaries], note


def _one_deviation(mean: Label, summary: Summary) -> tuple[float, float]:
    spread = summary.spread or 0.0
    return float(mean) - spread, float(mean) + spread


def _place(number: float, low: float, high: float) -> float:
    return (number - low) / (high - low) if high > low else 0.5
