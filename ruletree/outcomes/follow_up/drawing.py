"""How diagrams show a risk from follow-up times: as shading, beside the rows' own curve."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan

from ruletree._base.colours import DARK_GREY, PALETTE, risk_shading
from ruletree._base.wording import Label, count_text, exact_text, plural, risk_percent
from ruletree.outcomes.drawing import Drawing, DrawnCurve, DrawnSummary
from ruletree.outcomes.follow_up.curves import Curve
from ruletree.outcomes.outcome import Summary


def draw_curves(
    risk_name: str, summaries: Sequence[tuple[Label, Summary]], is_grey: bool
) -> Drawing:
    """Draw each risk with the Kaplan–Meier curve of its rows, and that curve's interval."""
    colour = DARK_GREY if is_grey else PALETTE[5]

    def draw(risk: Label, summary: Summary) -> DrawnSummary:
        text, shading = risk_percent(float(risk)), risk_shading(float(risk), is_grey)
        rows = plural(summary.weight, "row")
        drawn = DrawnSummary(prediction=text, colour=shading, rows=rows)
        if not (summary.curve and summary.weight):
            return drawn
        curve = Curve.of(summary.curve)
        own, middle = curve.risk(), len(curve.times) // 2
        marks = [
            (exact_text(curve.times[at]), count_text(curve.at_risk[at])) for at in (0, middle, -1)
        ]
        return replace(
            drawn,
            figures=[plural(curve.events[-1], "event")],
            inner_figures=[f"risk {text}"],
            span=None if isnan(own.value) else (own.low, own.high, colour),
            curve=DrawnCurve(curve.band().T.tolist(), marks, colour),
        )

    note = (
        f"A percentage is the model's {risk_name}. A curve is Kaplan–Meier's for those rows: the "
        "share without the event, from 1 to 0, with a 95% band. Below it are times, and the rows "
        "still at risk. A bar spans the interval of the rows' own risk, from 0 to 100%."
    )
    return [draw(*pair) for pair in summaries], note
