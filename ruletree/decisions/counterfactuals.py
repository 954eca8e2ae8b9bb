"""Changes to a row that reverse its adverse decision: exact where possible, else searched."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ruletree.decisions.audited_model import AuditedModel
from ruletree.decisions.change_limits import ChangeLimits
from ruletree.decisions.exact_changes import exact_changes
from ruletree.decisions.searched_changes import ask_about_changes, searched_changes
from ruletree.decisions.sum_changes import sum_changes
from ruletree.decisions.variables import MAX_CHANGES, Change

_TRIALS_IF_RANDOM = 50
"""A change must work every time for a model whose answers are partly random."""


@dataclass(frozen=True)
class Counterfactuals:
    changes: list[Change]
    status: Literal["exact", "searched", "none exists", "none found", "not needed"]


def find_counterfactuals(
    model: AuditedModel, limits: ChangeLimits, row: np.ndarray, *, is_repeatable: bool
) -> Counterfactuals:
    """Whichever way they were found, the real model scores the changes once more."""
    candidates: list[Change] = []
    is_proved = False
    if model.as_sum is not None and model.as_sum.has_linear_decisions:
        candidates, is_proved = sum_changes(model, limits, row)
    elif model.follows_rules(row) and (exact := exact_changes(model, limits, row)) is not None:
        candidates, is_proved = exact, True
    if is_proved and not candidates:
        return Counterfactuals([], "none exists")
    changes = _confirmed(model, row, candidates, is_repeatable)
    if is_proved and changes[:1] == candidates[:1]:
        return Counterfactuals(changes, "exact")
    if not is_proved or not changes:
        changes += _confirmed(model, row, searched_changes(model, limits, row), is_repeatable)
    if candidates:  # The best that each of the two searches found.
        distinct = [change for at, change in enumerate(changes) if change not in changes[:at]]
        changes = sorted(distinct, key=len)[:MAX_CHANGES]
    return Counterfactuals(changes, "searched" if changes else "none found")


def _confirmed(
    model: AuditedModel, row: np.ndarray, candidates: list[Change], is_repeatable: bool
) -> list[Change]:
    changes = [change for change in candidates if change]
    for _ in range(1 if is_repeatable else _TRIALS_IF_RANDOM):
        if changes:
            is_adverse = ask_about_changes(model.is_adverse, row, changes)
            changes = [changes[index] for index in np.flatnonzero(~is_adverse)]
    return changes
