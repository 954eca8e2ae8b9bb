"""The notes below a printed card."""

from ruletree.model.sums.scorecard import (  # noqa: F401
    CONTRAST_NOTE,
    IMITATION_NOTE,
    NO_RISKS_NOTE,
    STATED_NOTE,
    UNMEASURED_NOTE,
)
