import numpy as np
import pytest

from ruletree.decisions import change_limits
from ruletree.decisions.reference import Effects


@pytest.fixture
def only_the_users_limits(monkeypatch):
    """So that a search can be compared with brute force over all that the user allows."""
    monkeypatch.setattr(change_limits, "_FEWEST_ROWS", np.inf)
    monkeypatch.setattr(change_limits.ChangeLimits, "respecting", lambda self, reasons: self)
    monkeypatch.setattr(Effects, "adverse_directions", lambda *_: [])
    monkeypatch.setattr(Effects, "are_no_worse", lambda _, __, lines: np.ones(len(lines), bool))
