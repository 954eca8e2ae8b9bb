"""Learning a scorecard's rules and their integer points from training rows.

1. `candidates` bins the columns at round numbers, and lists the conditions on each.
2. Tests on the real labels say whether there is any signal, and in which columns. A teacher also
   learns noise, so it is the labels that say which rules may be used.
3. `teacher` fits a smooth model, and `selection` chooses the rules that imitate it best.
4. More tests look for what that card lacks: pairs of conditions, and cuts against a column's trend.
   With those, step 3 is done again.
5. `selection` rounds the points.

`fitting` then adds the risk curve and the counts, and `cut_offs` the cut-off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from ruletree.data.training import LabelledRows
from ruletree.learn.scorecards.candidates import BinnedTable, SignedRule
from ruletree.learn.scorecards.selection import ForwardSelection
from ruletree.learn.scorecards.teacher import fitted_log_odds, teacher_log_odds
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import Rule

_MAX_ROUNDS = 3
_SIGNAL_LEVEL = 0.004  # About 1% in practice, as the p-values of small groups are approximate.
_FALSE_DISCOVERY_RATE = 0.25
_MIN_Z = 1.0
_CLEAR_Z = 2.0
_SURPRISE_Z = 3.3
_PAIR_Z = 3.7
_MAX_NEW_PAIRS = 3
_CARD_DEVIATION = 3.0  # A prior so wide that it only keeps the coefficients finite.


@dataclass(frozen=True, eq=False)
class CardSettings:
    """The options and limits for learning a scorecard."""

    positive: int
    """The code of the class whose risk the points raise."""
    max_conditions: int
    min_support: float
    signs: Mapping[str, int] = field(default_factory=dict)
    """`monotonic_cst` as +1 or -1, by the name of each constrained column."""
    max_flagged: float | None = None
    prevalence: float | None = None
    """The share of the positive class in the population, if that is not the training rows'."""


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
    """Learn rules with points for the training labels, or else for another model's `risks`."""
    y = (training.y == settings.positive).astype(float) if risks is None else risks
    table = BinnedTable(training, y, settings.signs, settings.min_support)
    if not np.any(table.p_values * table.n_tested < _SIGNAL_LEVEL):  # Bonferroni's correction.
        return ScoredRules()
    pool = _plain_rules(table) or _surprising_rules(table, [])
    if not pool:
        return ScoredRules()

    shown: list[SignedRule] = []
    log_odds = teacher_log_odds(table, shown)
    selection = ForwardSelection(table, pool, log_odds)
    card = selection.best_rules(settings.max_conditions, [])
    for _ in range(_MAX_ROUNDS):
        known = set(pool)
        singles = [rule for rule in _surprising_rules(table, card) if rule not in known]
        if singles:
            pool = [*pool, *singles]
            selection = ForwardSelection(table, pool, log_odds)
            card = selection.best_rules(settings.max_conditions, card)
        pairs = _interacting_pairs(table, card, log_odds, settings.min_support)
        pairs = [rule for rule in pairs if rule not in known]
        if not pairs:
            break
        shown += pairs
        log_odds = teacher_log_odds(table, shown)
        pool = [*pool, *pairs]
        selection = ForwardSelection(table, pool, log_odds)
        card = selection.best_rules(settings.max_conditions, card)
    if not card:
        return ScoredRules()
    return _in_reading_order(table, card, selection.whole_points(card))


def _in_reading_order(table: BinnedTable, card: list[SignedRule], points: list[int]) -> ScoredRules:
    """Drop rules of 0 points. Sort the rest by their column's points, two-condition ones last."""
    scored = {rule: worth for rule, worth in zip(card, points, strict=True) if worth}
    column_points = np.zeros(len(table.columns))
    for rule, worth in scored.items():
        column_points[table.column_of[rule.conditions[0]]] += abs(worth)

    def place(rule: SignedRule) -> tuple[int, float, tuple[int, ...]]:
        column = table.column_of[rule.conditions[0]]
        return len(rule.conditions), -column_points[column], rule.conditions

    ordered = sorted(scored, key=place)
    unsorted = [[table.candidates[at].condition for at in rule.conditions] for rule in ordered]
    rules = [tuple(sorted(conditions, key=attrgetter("column"))) for conditions in unsorted]
    return ScoredRules(tuple(rules), tuple(scored[rule] for rule in ordered))


def _plain_rules(table: BinnedTable) -> list[SignedRule]:
    """List the single conditions that follow their column's trend, on the columns that matter.

    Benjamini and Hochberg's procedure picks those columns. So a weak one is believed among many
    strong ones, and not among many that are noise.
    """
    ranked = np.sort(table.p_values)
    bounds = _FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / table.n_tested
    matters = table.p_values <= ranked[ranked <= bounds].max(initial=-1)
    return [
        SignedRule((index,), candidate.sign)
        for index, candidate in enumerate(table.candidates)
        if matters[table.column_of[index]] and candidate.stands_alone and candidate.z > _MIN_Z
    ]


def _surprising_rules(table: BinnedTable, card: Sequence[SignedRule]) -> list[SignedRule]:
    """List the single conditions, of either sign, that a score test clearly adds to this card.

    They are the other arm of a U, and the columns that matter only beside others.
    """
    indicators = table.indicators(card)
    no_basis = sparse.csr_array((table.in_bin.shape[1], 0))
    risks = expit(fitted_log_odds(table, no_basis, _CARD_DEVIATION * indicators))
    variances = table.weights * risks * (1 - risks)
    features = sparse.vstack([indicators, np.ones((1, len(risks)))], format="csr")
    weighted = features.multiply(variances).T.toarray()
    information = features @ weighted + np.eye(features.shape[0]) / _CARD_DEVIATION**2
    shared = table.sums(weighted)
    explained = np.sum(shared * np.linalg.solve(information, shared.T).T, axis=1)
    unexplained = np.maximum(table.sums(variances) - explained, 0)
    z = table.sums(table.weights * (table.y - risks)) / np.sqrt(
        (unexplained + 1) * np.maximum(table.effects, 1)
    )
    rules = []
    for index in np.flatnonzero(np.abs(z) > _SURPRISE_Z).tolist():
        candidate = table.candidates[index]
        sign = 1 if z[index] > 0 else -1
        # Points that contradict a rule's own event rate would be believed by nobody.
        may_turn = not candidate.is_sign_fixed and candidate.z < _MIN_Z
        if candidate.stands_alone and (sign == candidate.sign or may_turn):
            rules.append(SignedRule((index,), sign))
    return rules


def _interacting_pairs(
    table: BinnedTable, card: Sequence[SignedRule], log_odds: np.ndarray, min_support: float
) -> list[SignedRule]:
    """List the pairs of conditions that clearly say more together than the teacher allows.

    One is on the card, or the opposite of one that is. Both speak for the same class.
    """
    risks = expit(log_odds)
    weights = table.weights
    figures = np.column_stack([weights * (table.y - risks), weights * risks * (1 - risks), weights])
    of_seconds = table.sums(figures)
    follows_trend = np.array([candidate.z > _CLEAR_Z for candidate in table.candidates])
    follows_trend &= ~np.isin(table.column_of, _two_way_columns(table, card))
    best_by_columns: dict[frozenset[int], tuple[float, SignedRule]] = {}
    for first, sign in _first_conditions(table, card):
        inside = figures * table.matches([first])[:, None]
        both = table.sums(inside)
        only_first = inside.sum(axis=0) - both
        only_second = of_seconds - both
        neither = figures.sum(axis=0) - both - only_first - only_second
        residuals, variances, rows = np.array([both, neither, only_first, only_second]).T
        # Each cell's error in log odds. Their contrast is the interaction in the two-by-two table.
        errors = residuals / (variances + 1)
        contrast = errors[:, :2].sum(axis=1) - errors[:, 2:].sum(axis=1)
        effects = np.maximum(table.effects, max(table.effects[first], 1))
        z = sign * contrast / np.sqrt(effects * np.sum(1 / (variances + 1), axis=1))
        is_allowed = follows_trend & (table.signs == sign) & (rows[:, 0] >= min_support)
        is_allowed &= table.column_of != table.column_of[first]
        for second in np.flatnonzero(is_allowed & (z > _PAIR_Z)).tolist():
            columns = frozenset(table.column_of[[first, second]])
            strength = round(z[second], 6)
            if columns not in best_by_columns or strength > best_by_columns[columns][0]:
                pair = SignedRule((min(first, second), max(first, second)), sign)
                best_by_columns[columns] = (strength, pair)
    ranked = sorted(best_by_columns.values(), reverse=True)
    return [pair for _, pair in ranked[:_MAX_NEW_PAIRS]]


def _two_way_columns(table: BinnedTable, card: Sequence[SignedRule]) -> list[int]:
    """List the columns whose trend the card goes against. A new cut there could make a zigzag."""
    return [
        table.column_of[index]
        for conditions, sign in card
        for index in conditions
        if sign != table.signs[index]
    ]


def _first_conditions(table: BinnedTable, card: Sequence[SignedRule]) -> list[tuple[int, int]]:
    """List (candidate index, sign) for each of the card's conditions and its complement."""
    found = {(index, sign) for conditions, sign in card for index in conditions}
    two_way = _two_way_columns(table, card)
    for index, sign in list(found):
        place = table.column_of[index]
        if place in two_way:
            continue
        filled = set(np.flatnonzero(table.columns[place].weights[:-1]).tolist())
        others = filled - set(table.candidates[index].bins)
        for other in np.flatnonzero(table.column_of == place).tolist():
            if set(table.candidates[other].bins) == others and table.signs[other] == -sign:
                found.add((other, -sign))
    return sorted(found)
