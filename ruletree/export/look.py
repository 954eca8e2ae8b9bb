"""How a diagram is coloured, and how much room it has."""

from dataclasses import dataclass

from ruletree._base.options import UNSET, check_option, number_where, one_of
from ruletree._base.wording import Label
from ruletree.export.style import PALETTE, class_colour, tint
from ruletree.model.core.predictor import Predictor
from ruletree.outcomes.outcome import Outcome

PADDING = 6
"""Around a diagram. This and all other lengths are in points."""
LEAST_SCALE = 0.71
"""At which the smallest text still has 7 points."""
POINTS_PER_MM = 72 / 25.4
_WIDTH_MM = number_where("a number from 30 to 2,000", lambda value: 30 <= value <= 2000)
_DARK_GREY = "#333333"
_DARK_RED = "#A03C00"


@dataclass(frozen=True)
class Look:
    target: Outcome
    event: int | None
    """The code of the class whose risk is shown. None where all classes are, or a number is."""
    is_grey: bool = False
    width: float | None = None
    """On paper."""
    has_notes: bool = True

    @staticmethod
    def of(
        model: Predictor,
        pos_label: Label | None = None,
        palette: str = "colour",
        width_mm: float | None = None,
    ) -> "Look":
        check_option("palette", palette, one_of("colour", "color", "grey", "gray"))
        check_option("width_mm", width_mm, UNSET | _WIDTH_MM)
        width = None if width_mm is None else width_mm * POINTS_PER_MM
        is_grey = palette in ("grey", "gray")
        return Look(model.shown.target, _event_code(model, pos_label), is_grey, width)

    def room(self, unlimited: float) -> float:
        """The width to lay out in: this, or less where the paper is narrow."""
        if self.width is None:
            return unlimited
        return min(unlimited, self.width / LEAST_SCALE - 2 * PADDING)

    @property
    def accent(self) -> str:
        """Of a bar."""
        if self.is_grey:
            return _DARK_GREY
        return _DARK_RED if self.target.classes else PALETTE[5]

    def shading(self, strength: float) -> str:
        """From white at 0 to the darkest background that leaves text clear."""
        if self.is_grey:
            return tint("#A0A0A0", strength)
        return tint("#F08A4B" if self.target.classes else PALETTE[1], strength)

    def risk_shading(self, risk: float) -> str:
        return self.shading(risk**0.7)  # The power keeps small risks apart.

    def colour(self, code: int) -> str:
        """Of a class. The event is dark and the others are light, so they differ in grey too."""
        if self.event is not None:
            return self.accent if code == self.event else "#FFFFFF" if self.is_grey else "#DCEEF9"
        if self.is_grey:
            return tint(_DARK_GREY, 1 - 0.85 * code / max(1, len(self.target.classes) - 1))
        return class_colour(code)


def _event_code(model: Predictor, pos_label: Label | None) -> int | None:
    """The class that is shaded. Of more than two, only one that has been named."""
    target = model.target
    if len(target.classes) == 2:
        label = target.choose_pos_label(pos_label, model.class_counts)
    else:
        label = target.stated_pos_label(pos_label)
    return None if label is None else target.code(label)
