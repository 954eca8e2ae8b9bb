"""What the real labels show. A teacher also learns noise, so they say which rules may be used."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit

from ruletree.learn.scorecards.design import Design, Term
from ruletree.learn.scorecards.teacher import fitted_log_odds

_SIGNAL_LEVEL = 0.004  # About 1% in practice, as the p-values of small groups are approximate.
_FALSE_DISCOVERY_RATE = 0.25
_MIN_Z = 1.0
_CLEAR_Z = 2.0
_SURPRISE_Z = 3.3
_PAIR_Z = 3.7
_MAX_NEW_PAIRS = 3
_CARD_DEVIATION = 3.0  # A prior so wide that it only keeps the coefficients finite.


def has_signal(design: Design) -> bool:
    """Whether any condition is significant, after Bonferroni's correction for all of them."""
    return bool(np.any(design.p_values * design.n_tested < _SIGNAL_LEVEL))


def plain_terms(design: Design) -> list[Term]:
    """The single conditions that follow their column's trend, on the columns that matter.

    Benjamini and Hochberg's procedure picks those columns. So a weak one is believed among many
    strong ones, and not among many that are noise.
    """
    ranked = np.sort(design.p_values)
    bounds = _FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / design.n_tested
    matters = design.p_values <= ranked[ranked <= bounds].max(initial=-1)
    return [
        Term((index,), candidate.sign)
        for index, candidate in enumerate(design.candidates)
        if matters[design.column_of[index]] and candidate.stands_alone and candidate.z > _MIN_Z
    ]


def surprising_terms(design: Design, card: Sequence[Term]) -> list[Term]:
    """The single conditions, of either sign, that a score test clearly adds to this card.

    They are the other arm of a U, and the columns that matter only beside others.
    """
    rules = design.indicators(card)
    no_basis = sparse.csr_array((design.in_bin.shape[1], 0))
    risks = expit(fitted_log_odds(design, no_basis, _CARD_DEVIATION * rules))
    variances = design.weights * risks * (1 - risks)
    features = sparse.vstack([rules, np.ones((1, len(risks)))], format="csr")
    weighted = features.multiply(variances).T.toarray()
    information = features @ weighted + np.eye(features.shape[0]) / _CARD_DEVIATION**2
    shared = design.sums(weighted)
    explained = np.sum(shared * np.linalg.solve(information, shared.T).T, axis=1)
    unexplained = np.maximum(design.sums(variances) - explained, 0)
    z = design.sums(design.weights * (design.y - risks)) / np.sqrt(
        (unexplained + 1) * np.maximum(design.effects, 1)
    )
    terms = []
    for index in np.flatnonzero(np.abs(z) > _SURPRISE_Z).tolist():
        candidate = design.candidates[index]
        sign = 1 if z[index] > 0 else -1
        # Points that contradict a rule's own event rate would be believed by nobody.
        may_turn = not candidate.is_sign_fixed and candidate.z < _MIN_Z
        if candidate.stands_alone and (sign == candidate.sign or may_turn):
            terms.append(Term((index,), sign))
    return terms


def interacting_pairs(
    design: Design, card: Sequence[Term], log_odds: np.ndarray, min_support: float
) -> list[Term]:
    """Pairs of conditions that clearly say more together than the teacher's `log_odds` allow.

    One is on the card, or the opposite of one that is. Both speak for the same class.
    """
    risks = expit(log_odds)
    weights = design.weights
    figures = np.column_stack(
        [weights * (design.y - risks), weights * risks * (1 - risks), weights]
    )
    of_seconds = design.sums(figures)
    follows_trend = np.array([candidate.z > _CLEAR_Z for candidate in design.candidates])
    follows_trend &= ~np.isin(design.column_of, _two_way_columns(design, card))
    best_by_columns: dict[frozenset[int], tuple[float, Term]] = {}
    for first, sign in _first_conditions(design, card):
        inside = figures * design.matches([first])[:, None]
        both = design.sums(inside)
        only_first = inside.sum(axis=0) - both
        only_second = of_seconds - both
        neither = figures.sum(axis=0) - both - only_first - only_second
        residuals, variances, rows = np.array([both, neither, only_first, only_second]).T
        # Each cell's error in log odds. Their contrast is the interaction in the two-by-two table.
        errors = residuals / (variances + 1)
        contrast = errors[:, :2].sum(axis=1) - errors[:, 2:].sum(axis=1)
        effects = np.maximum(design.effects, max(design.effects[first], 1))
        z = sign * contrast / np.sqrt(effects * np.sum(1 / (variances + 1), axis=1))
        is_allowed = follows_trend & (design.signs == sign) & (rows[:, 0] >= min_support)
        is_allowed &= design.column_of != design.column_of[first]
        for second in np.flatnonzero(is_allowed & (z > _PAIR_Z)).tolist():
            columns = frozenset(design.column_of[[first, second]])
            strength = round(z[second], 6)
            if columns not in best_by_columns or strength > best_by_columns[columns][0]:
                pair = Term((min(first, second), max(first, second)), sign)
                best_by_columns[columns] = (strength, pair)
    ranked = sorted(best_by_columns.values(), reverse=True)
    return [pair for _, pair in ranked[:_MAX_NEW_PAIRS]]


def _two_way_columns(design: Design, card: Sequence[Term]) -> list[int]:
    """Those on which the card goes against the trend. A new cut there could make a zigzag."""
    return [
        design.column_of[index]
        for conditions, sign in card
        for index in conditions
        if sign != design.signs[index]
    ]


def _first_conditions(design: Design, card: Sequence[Term]) -> list[tuple[int, int]]:
    """The card's conditions with their signs, and their opposites with the other sign."""
    found = {(index, sign) for conditions, sign in card for index in conditions}
    two_way = _two_way_columns(design, card)
    for index, sign in list(found):
        place = design.column_of[index]
        if place in two_way:
            continue
        filled = set(np.flatnonzero(design.columns[place].weights[:-1]).tolist())
        others = filled - set(design.candidates[index].bins)
        for other in np.flatnonzero(design.column_of == place).tolist():
            if set(design.candidates[other].bins) == others and design.signs[other] == -sign:
                found.add((other, -sign))
    return sorted(found)
