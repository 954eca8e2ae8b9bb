"""The text, colours and bar that a diagram or a page shows for a rule's training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ruletree._base.colours import WHITE


class DrawnCurve(NamedTuple):
    """A small picture of a survival curve."""

    steps: Sequence[Sequence[float]]
    """At equal steps of time, the height from 0 to 1 and its band. NaN where it is unknown."""
    marks: Sequence[tuple[str, str]]
    """The time and the rows at risk, at the start, the middle and the end."""
    colour: str


@dataclass(frozen=True, kw_only=True)
class DrawnSummary:
    """A prediction, and the training rows behind it: in words, as a bar and as shading."""

    prediction: str
    colour: str
    """The background of the prediction."""
    shading: str = WHITE
    """The background of the whole box."""
    rows: str
    """The number of rows in words, such as "49 of 120 rows", where 49 had the event."""
    figures: Sequence[str] = ()
    """Class shares or the spread as text, such as "bad: 41%" or "SD 3.2"."""
    inner_figures: Sequence[str] = ()
    """The text in place of `figures` for an internal node, which shows no prediction."""
    shares: Sequence[tuple[float, str]] = ()
    """The segments of a stacked bar: where each ends, from 0 to 1, and its colour."""
    span: tuple[float, float, str] | None = None
    """A range on an empty bar, in place of `shares`: start and end, from 0 to 1, and colour."""
    curve: DrawnCurve | None = None
    """What a leaf's box shows in place of the bar."""

    def bar(self, least_span: float) -> Sequence[tuple[float, str]]:
        """Return (end, colour) of each segment. A `span` is widened to at least `least_span`."""
        if self.span is None:
            return self.shares
        start, end, colour = self.span
        start = min(start, 1 - least_span)
        return [(start, WHITE), (max(end, start + least_span), colour), (1, WHITE)]


Drawing = tuple[list[DrawnSummary], str]
"""The drawn summaries of one diagram, and a sentence that says how to read their bars."""
