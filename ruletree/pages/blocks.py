"""How much of a long table a page shows."""

from ruletree._base.wording import Label
from ruletree.outcomes.outcome import Outcome

MAX_LISTED_RULES = 100
MAX_TOTAL_LINES = 16
"""Past this, neighbouring totals of a scorecard share a line."""


def outcome_phrase(target: Outcome, label: Label) -> str:
    return target.prediction_phrase(label)
