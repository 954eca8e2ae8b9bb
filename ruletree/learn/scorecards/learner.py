"""From training rows to rules with whole points.

1. `design.py` bins the columns at round numbers (`bins.py`), and lists the conditions on each
   (`candidates.py`).
2. `evidence.py` asks the real labels whether there is any signal, and in which columns.
3. `teacher.py` fits a smooth model, and `selection.py` chooses the rules that imitate it best.
4. `evidence.py` looks for what that card lacks: pairs of conditions, and cuts against a column's
   trend. With those, step 3 is done again.
5. `selection.py` rounds the points.

`fitting.py` then adds the risk curve, the cut-off and the counts, all from the real labels.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ruletree.data.training import LabelledRows
from ruletree.learn.scorecards import evidence
from ruletree.learn.scorecards.design import Design, Term
from ruletree.learn.scorecards.selection import Selection
from ruletree.learn.scorecards.teacher import teacher_log_odds
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import Rule

_MAX_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class CardSettings:
    """What a card must keep to."""

    positive: int
    """The code of the class whose risk the points raise."""
    max_conditions: int
    min_support: float
    signs: Mapping[str, int] = field(default_factory=dict)
    """`monotonic_cst`, by the names of the columns that it binds."""


class ScoredRules(NamedTuple):
    """The conditions of each rule, and its points."""

    rules: tuple[tuple[Condition, ...], ...] = ()
    points: tuple[int, ...] = ()

    def totals(self, labelled: LabelledRows) -> np.ndarray:
        totals = np.zeros(len(labelled), np.int64)
        for conditions, points in zip(self.rules, self.points, strict=True):
            totals += points * Rule(conditions, True).matches(labelled.rows, labelled.schema)
        return totals


def learn_rules(
    training: LabelledRows, settings: CardSettings, risks: np.ndarray | None = None
) -> ScoredRules:
    """The rules for the training labels, or else for another model's `risks` on those rows."""
    y = (training.y == settings.positive).astype(float) if risks is None else risks
    design = Design(training, y, settings.signs, settings.min_support)
    if not evidence.has_signal(design):
        return ScoredRules()
    pool = evidence.plain_terms(design) or evidence.surprising_terms(design, [])
    if not pool:
        return ScoredRules()

    shown: list[Term] = []
    log_odds = teacher_log_odds(design, shown)
    selection = Selection(design, pool, log_odds)
    card = selection.best_terms(settings.max_conditions, [])
    for _ in range(_MAX_ROUNDS):
        known = set(pool)
        singles = [term for term in evidence.surprising_terms(design, card) if term not in known]
        if singles:
            pool = [*pool, *singles]
            selection = Selection(design, pool, log_odds)
            card = selection.best_terms(settings.max_conditions, card)
        pairs = evidence.interacting_pairs(design, card, log_odds, settings.min_support)
        pairs = [term for term in pairs if term not in known]
        if not pairs:
            break
        shown += pairs
        log_odds = teacher_log_odds(design, shown)
        pool = [*pool, *pairs]
        selection = Selection(design, pool, log_odds)
        card = selection.best_terms(settings.max_conditions, card)
    if not card:
        return ScoredRules()
    return _in_reading_order(design, card, selection.whole_points(card))


def _in_reading_order(design: Design, card: list[Term], points: list[int]) -> ScoredRules:
    """The rules that have points. The column with the most comes first, and pairs come last."""
    scored = {term: worth for term, worth in zip(card, points, strict=True) if worth}
    column_points = np.zeros(len(design.columns))
    for term, worth in scored.items():
        column_points[design.column_of[term.conditions[0]]] += abs(worth)

    def place(term: Term) -> tuple[int, float, tuple[int, ...]]:
        column = design.column_of[term.conditions[0]]
        return len(term.conditions), -column_points[column], term.conditions

    terms = sorted(scored, key=place)
    unsorted = [[design.candidates[at].condition for at in term.conditions] for term in terms]
    rules = [tuple(sorted(conditions, key=attrgetter("column"))) for conditions in unsorted]
    return ScoredRules(tuple(rules), tuple(scored[term] for term in terms))
