"""Learning a scorecard's rules and their integer points from training rows.

1. `candidates` lists the conditions on each column, whose bins end at round numbers.
2. Tests on the real outcomes say whether there is any signal at all.
3. A smooth additive model is fitted, the teacher. Its scores are far steadier than the outcomes,
   and are shrunk by how little they rest on. `selection` chooses the rules that imitate it best,
   on the columns that tests let through.
4. More tests look for what that card lacks: pairs of conditions, and cuts against a column's trend.
   With those, step 3 is done again.
5. `selection` rounds the points, and what one point is worth is read off the teacher too. So the
   search, which never saw the outcomes' noise, cannot make the risks overconfident.

`fitting` then adds the intercept and the counts, and `cut_offs` the cut-off.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from math import pi, sqrt
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedColumn, BinnedRows
from ruletree.learn.additive.families import BINOMIAL
from ruletree.learn.additive.smoothing import AdditiveModel, fit_additive, global_p_value
from ruletree.learn.scorecards.candidates import Candidates, SignedRule
from ruletree.learn.scorecards.given import strongest_condition
from ruletree.learn.scorecards.refitting import (
    constrained_signs,
    fit_lines,
    points_unit,
    with_every_column,
)
from ruletree.learn.scorecards.scaling import Scale
from ruletree.learn.scorecards.selection import ForwardSelection, Pull
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import Rule
from ruletree.model.sums.lines import Line

_MAX_ROUNDS = 3
_GLOBAL_LEVEL = 0.025
_SINGLE_LEVEL = 0.003  # Nearly 1% in practice, as the p-values of small groups are approximate.
_FALSE_DISCOVERY_RATE = 0.35
_CLEAR_Z = 2.0
_SURPRISE_Z = 3.3
_PAIR_Z = 3.7
_MAX_NEW_PAIRS = 3
_CARD_PRECISION = 0.1  # A prior so wide that it only keeps the coefficients finite.


@dataclass(frozen=True, eq=False)
class CardSettings:
    """The options and limits for learning a scorecard."""

    max_conditions: int
    min_support: float
    positive: int = 1
    """The code of the class whose risk the points raise."""
    signs: Mapping[str, int] = field(default_factory=dict)
    """`monotonic_cst` as +1 or -1, by the name of each constrained column."""
    max_flagged: float | None = None
    prevalence: float | None = None
    """The share of the positive class in the population, if that is not the training rows'."""
    missing: str = "average"
    given: tuple[Condition, ...] = ()
    """Rules that are on the card in any case. The search leaves their columns alone."""
    included: tuple[str, ...] = ()
    """Other columns that must be on it."""
    scale: Scale | None = None

    @property
    def closed(self) -> set[str]:
        return {condition.column for condition in self.given}

    @property
    def room(self) -> int:
        """The number of conditions that are left for the search."""
        return self.max_conditions - len(self.given)

    def forcing(self, used: Collection[str], table: BinnedRows, schema: Schema) -> Self | None:
        """Return settings that give a rule to each included column that is not `used`, if any."""
        added = tuple(
            strongest_condition(table, schema[name], schema.positions[name], self.min_support)
            for name in self.included
            if name not in used
        )
        return replace(self, given=self.given + added) if added else None


class ScoredRules(NamedTuple):
    """The conditions of each rule and its points, and the points of missing values."""

    rules: tuple[tuple[Condition, ...], ...] = ()
    points: tuple[int, ...] = ()
    missing_points: Mapping[str, int] = {}
    slope: float | None = None
    """What a point adds to the log odds, if the teacher has said so."""

    def totals(self, labelled: LabelledRows) -> np.ndarray:
        return self.totals_of(labelled.rows, labelled.schema)

    def totals_of(self, rows: Rows, schema: Schema) -> np.ndarray:
        totals = np.zeros(len(rows), np.int64)
        for conditions, points in zip(self.rules, self.points, strict=True):
            totals += points * Rule(conditions, True).matches(rows, schema)
        for name, points in self.missing_points.items():
            totals += points * np.isnan(rows.column(schema.positions[name]))
        return totals

    def times(self, factor: float) -> "ScoredRules":
        """Return the rules with all points multiplied and rounded, and so worth less each."""
        missing = {name: round(factor * own) for name, own in self.missing_points.items()}
        points = tuple(round(factor * own) for own in self.points)
        return ScoredRules(self.rules, points, missing, self.slope and self.slope / factor)

    def on_scale(self, scale: Scale | None) -> "ScoredRules":
        """Return the rules with points of a scale's size. They still rise with the risk."""
        if scale is None:
            return self
        return self.times((self.slope or 0) * scale.factor)._replace(slope=1 / scale.factor)

    @property
    def bounds(self) -> tuple[int, int]:
        """Two totals that no row's is below, and above."""
        points = np.array([*self.points, *self.missing_points.values()], int)
        return int(points[points < 0].sum()), int(points[points > 0].sum())


def learn_rules(
    training: LabelledRows, settings: CardSettings, risks: np.ndarray | None = None
) -> ScoredRules:
    """Learn rules with points for the training labels, or else for another model's `risks`."""
    y = (training.y == settings.positive).astype(float) if risks is None else risks
    table = BinnedRows.of(training, y, BINOMIAL, settings.min_support)
    return learn_points(table, training.schema, settings).on_scale(settings.scale)


def learn_points(table: BinnedRows, schema: Schema, settings: CardSettings) -> ScoredRules:
    """Learn rules with points, whose total is a line in the scores of the table's family."""
    return next(points_along(table, schema, settings, [0.0]))


def points_along(
    table: BinnedRows, schema: Schema, settings: CardSettings, pulls: Sequence[Pull]
) -> Iterator[ScoredRules]:
    """Yield what `learn_points` gives under each pull. They share the search for candidates."""
    for pull, scored in zip(pulls, _searched_points(table, settings, pulls), strict=False):
        if settings.given:
            lines = [Line((condition,), 0) for condition in settings.given]
            scored = with_fitted_lines(
                table, schema, settings, lines, settings.closed, scored, pull
            )
        used = {condition.column for rule in scored.rules for condition in rule}
        forced = settings.forcing(used, table, schema)
        yield next(points_along(table, schema, forced, [pull])) if forced else scored


def with_fitted_lines(
    table: BinnedRows,
    schema: Schema,
    settings: CardSettings,
    lines: Sequence[Line],
    averaged: Collection[str],
    others: ScoredRules | None = None,
    pull: Pull = 0.0,
) -> ScoredRules:
    """Find whole points for settled lines. With `others`, they are a modeller's given rules.

    Those others were searched for, so they keep the worth that the teacher gave them.
    """
    signs = constrained_signs(lines, settings.signs) if settings.signs else [0] * len(lines)
    rest = others or ScoredRules()
    worth = rest.slope or 0.0
    offsets = worth * rest.totals_of(table.rows, schema)
    found = fit_lines(table, schema, lines, signs, averaged, settings.min_support, offsets)
    if np.any(pull):  # It may weaken a line, but not turn it round.
        signs = [1 if line.points >= 0 else -1 for line in found.lines]
        pulled = replace(table, y=table.y - pull / table.weights)
        found = fit_lines(pulled, schema, lines, signs, averaged, settings.min_support, offsets)
    rules = (*(line.conditions for line in lines), *rest.rules)
    exact = np.array([*(line.points for line in found.lines), *np.multiply(worth, rest.points)])
    matches = [Rule(conditions, True).matches(table.rows, schema) for conditions in rest.rules]
    unit = points_unit(exact, np.array([*found.features, *matches]), table.weights)
    unit = unit if settings.scale is None else 1 / settings.scale.factor
    points = np.rint(exact / unit).tolist()
    if others is not None:
        points[: len(lines)] = with_every_column(found.lines, points[: len(lines)], 1)
    lacking = {name: worth * own for name, own in rest.missing_points.items()} | found.missing
    missing = {name: round(own / unit) for name, own in lacking.items()}
    for name in averaged if settings.missing == "worst" else ():
        values = table.rows.column(schema.positions[name])
        if table.weights @ np.isnan(values) < settings.min_support:
            own = [at for at, line in enumerate(lines) if line.columns == [name]]
            missing[name] = int(np.max(np.take(points, own) @ found.features[own]))
    kept = [at for at in range(len(rules)) if at < len(lines) or points[at]]
    return ScoredRules(
        tuple(rules[at] for at in kept), tuple(int(points[at]) for at in kept), missing, unit
    )


def _searched_points(
    table: BinnedRows, settings: CardSettings, pulls: Sequence[Pull]
) -> Iterator[ScoredRules]:
    candidates = Candidates(table, settings.signs, settings.min_support, settings.closed)
    if not (candidates.conditions and (belief := belief_in_signal(candidates))):
        return repeat(ScoredRules())
    teacher = fit_additive(table)
    taken = teacher.part_of(settings.closed, table)  # The given rules will stand for this part.
    pool = _plain_rules(candidates, teacher) or _surprising_rules(candidates, [], taken)
    if not pool:
        return repeat(ScoredRules())

    def selection_for(teacher: AdditiveModel, pull: Pull = 0.0) -> ForwardSelection:
        rest = replace(teacher, scores=teacher.scores - taken)
        return ForwardSelection(candidates, pool, rest, pull)

    flags: list[np.ndarray] = []
    selection = selection_for(teacher)
    card = selection.best_rules(settings.room, [])
    for _ in range(_MAX_ROUNDS):
        known = set(pool)
        singles = [rule for rule in _surprising_rules(candidates, card, taken) if rule not in known]
        if singles:
            pool = [*pool, *singles]
            selection = selection_for(teacher)
            card = selection.best_rules(settings.room, card)
        pairs = _interacting_pairs(candidates, card, teacher, settings.min_support)
        pairs = [rule for rule in pairs if rule not in known]
        if not pairs:
            break
        flags += [candidates.matches(rule.conditions) for rule in pairs]
        teacher = fit_additive(table.with_flags(flags))
        pool = [*pool, *pairs]
        selection = selection_for(teacher)
        card = selection.best_rules(settings.room, card)

    def finished(pull: Pull) -> ScoredRules:
        own = selection_for(teacher, pull) if np.any(pull) else selection
        if not (
            rules := own.without_idle(own.best_rules(settings.room, []) if np.any(pull) else card)
        ):
            return ScoredRules()
        pairs_with_points = zip(rules, own.whole_points(rules), strict=True)
        scored = {rule: points for rule, points in pairs_with_points if points}
        totals = sum(
            points * candidates.feature(rule.conditions) for rule, points in scored.items()
        )
        features = np.column_stack([np.ones(len(table.y)), totals])
        means = table.family.mean(teacher.scores)
        slope = table.family.regression(features, means, table.weights, offsets=taken)[1]
        # A risk is the mean over all the teachers that the rows allow (MacKay's approximation).
        slope /= sqrt(1 + pi * teacher.uncertainty / 8)
        return _in_reading_order(candidates, scored)._replace(
            missing_points=_missing_points(candidates, scored, settings), slope=belief * slope
        )

    return map(finished, pulls)


def belief_in_signal(candidates: Candidates) -> float:
    """Return 0 for a table that could be noise, rising to 1 as that grows less likely.

    One test finds many weak columns, and the other one strong condition, with Bonferroni's
    correction. Together they pass about 3% of the tables of pure noise. The risk curve's slope is
    multiplied by the result, so that just past them all risks stay near the average.
    """
    table = candidates.table
    doubt = candidates.p_values.min(initial=1) * max(table.n_columns, 1) / _SINGLE_LEVEL
    if doubt > 1e-6:
        doubt = min(doubt, global_p_value(table) / _GLOBAL_LEVEL)
    return max(0.0, 1 - doubt)


def _missing_points(
    candidates: Candidates, scored: Mapping[SignedRule, int], settings: CardSettings
) -> dict[str, int]:
    """Return, by column, the points of a missing value, which fails all of the column's rules.

    They are the average of what those rules give to the rows with a value. With `missing="worst"`
    they are the most that the rules can give, unless training often lacked the column.
    """
    table = candidates.table
    found = {}
    for place in sorted({candidates.column_of[at] for rule in scored for at in rule.conditions}):
        binned = table.columns[place]
        by_bin, by_row = np.zeros(binned.n_bins), np.zeros(len(table.y))
        for rule, points in scored.items():
            for index in rule.conditions:
                if candidates.column_of[index] == place:
                    # A share of a pair's reward would favour rows that no value could earn it for.
                    shared = points if len(rule.conditions) == 1 else max(points, 0)
                    by_row += shared * candidates.matches(rule.conditions)
                    by_bin[candidates.conditions[index].bins] += shared
        is_known = binned.bins < binned.n_bins - 1
        worth = np.average(by_row[is_known], weights=table.weights[is_known])
        if settings.missing == "worst" and binned.weights[-1] < settings.min_support:
            worth = by_bin[binned.weights > 0][: binned.n_bins - 1].max()
        if points := int(np.floor(worth + 0.5 + 1e-9)):
            found[binned.column.name] = points
    return found


def _in_reading_order(candidates: Candidates, scored: Mapping[SignedRule, int]) -> ScoredRules:
    """Sort the rules by their column's points, two-condition ones last."""
    column_points = np.zeros(len(candidates.table.columns))
    for rule, worth in scored.items():
        column_points[candidates.column_of[rule.conditions[0]]] += abs(worth)

    def place(rule: SignedRule) -> tuple[int, float, tuple[int, ...]]:
        column = candidates.column_of[rule.conditions[0]]
        return len(rule.conditions), -column_points[column], rule.conditions

    ordered = sorted(scored, key=place)
    unsorted = [[candidates.conditions[at].condition for at in rule.conditions] for rule in ordered]
    rules = [tuple(sorted(conditions, key=attrgetter("column"))) for conditions in unsorted]
    return ScoredRules(tuple(rules), tuple(scored[rule] for rule in ordered))


def _plain_rules(candidates: Candidates, teacher: AdditiveModel) -> list[SignedRule]:
    """List the single conditions on the columns that matter, signed as the teacher has them.

    Benjamini and Hochberg's procedure picks those columns, by what each says alone or beside the
    others. So a weak one is believed among many strong ones, and not among many that are noise.
    """
    table = candidates.table
    p_values = np.minimum(candidates.p_values, teacher.p_values)
    ranked = np.sort(p_values)
    bounds = _FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / table.n_columns
    matters = p_values <= ranked[ranked <= bounds].max(initial=-1)
    trends = list(map(BinnedColumn.trend, table.columns, teacher.effects))
    rules = []
    for index, (each, place) in enumerate(
        zip(candidates.conditions, candidates.column_of, strict=True)
    ):
        if matters[place] and each.stands_alone:
            sign = each.sign if each.is_sign_fixed else each.condition.direction * trends[place]
            if not sign:
                effect = table.columns[place].weights[each.bins] @ teacher.effects[place][each.bins]
                sign = 1 if effect > 0 else -1
            if each.allows(sign):
                rules.append(SignedRule((index,), sign))
    return rules


def _surprising_rules(
    candidates: Candidates, card: Sequence[SignedRule], offsets: np.ndarray
) -> list[SignedRule]:
    """List the single conditions, of either sign, that a score test clearly adds to this card.

    They are the other arm of a U, and the columns that matter only beside others.
    """
    table, family = candidates.table, candidates.table.family
    own = [candidates.feature(rule.conditions) for rule in card]
    features = np.column_stack([np.ones(len(table.y)), *own])
    coefficients = family.regression(features, table.y, table.weights, _CARD_PRECISION, offsets)
    means = family.mean(features @ coefficients + offsets)
    variances = table.weights * family.variance(means)
    weighted = features * variances[:, None]
    information = features.T @ weighted + _CARD_PRECISION * np.eye(features.shape[1])
    shared = candidates.sums(weighted, 1)
    explained = np.sum(shared * np.linalg.solve(information, shared.T).T, axis=1)
    unexplained = np.maximum(candidates.sums(variances, 2) - explained, 0)
    z = candidates.sums(table.weights * (table.y - means), 1) / np.sqrt(
        (unexplained + 1) * np.maximum(candidates.effects, 1)
    )
    rules = []
    for index in np.flatnonzero(np.abs(z) > _SURPRISE_Z).tolist():
        candidate = candidates.conditions[index]
        sign = 1 if z[index] > 0 else -1
        if candidate.stands_alone and candidate.allows(sign):
            rules.append(SignedRule((index,), sign))
    return rules


def _interacting_pairs(
    candidates: Candidates, card: Sequence[SignedRule], teacher: AdditiveModel, min_support: float
) -> list[SignedRule]:
    """List the pairs of conditions that clearly say more together than the teacher allows.

    One is on the card, or the opposite of one that is. Both speak for the same class.
    """
    table = candidates.table
    means = table.family.mean(teacher.scores)
    weights = table.weights
    figures = np.column_stack(
        [weights * (table.y - means), weights * table.family.variance(means), weights]
    )
    of_seconds = candidates.sums(figures)
    follows_trend = np.array([candidate.z > _CLEAR_Z for candidate in candidates.conditions])
    follows_trend &= ~np.isin(candidates.column_of, _two_way_columns(candidates, card))
    best_by_columns: dict[frozenset[int], tuple[float, SignedRule]] = {}
    for first, sign in _first_conditions(candidates, card):
        inside = figures * candidates.matches([first])[:, None]
        both = candidates.sums(inside)
        only_first = inside.sum(axis=0) - both
        only_second = of_seconds - both
        neither = figures.sum(axis=0) - both - only_first - only_second
        residuals, variances, rows = np.array([both, neither, only_first, only_second]).T
        # Each cell's error in log odds. Their contrast is the interaction in the two-by-two table.
        errors = residuals / (variances + 1)
        contrast = errors[:, :2].sum(axis=1) - errors[:, 2:].sum(axis=1)
        effects = np.maximum(candidates.effects, max(candidates.effects[first], 1))
        z = sign * contrast / np.sqrt(effects * np.sum(1 / (variances + 1), axis=1))
        is_allowed = follows_trend & (candidates.signs == sign) & (rows[:, 0] >= min_support)
        is_allowed &= candidates.column_of != candidates.column_of[first]
        for second in np.flatnonzero(is_allowed & (z > _PAIR_Z)).tolist():
            columns = frozenset(candidates.column_of[[first, second]])
            strength = round(z[second], 6)
            if columns not in best_by_columns or strength > best_by_columns[columns][0]:
                pair = SignedRule((min(first, second), max(first, second)), sign)
                best_by_columns[columns] = (strength, pair)
    ranked = sorted(best_by_columns.values(), reverse=True)
    return [pair for _, pair in ranked[:_MAX_NEW_PAIRS]]


def _two_way_columns(candidates: Candidates, card: Sequence[SignedRule]) -> list[int]:
    """List the columns whose trend the card goes against. A new cut there could make a zigzag."""
    return [
        candidates.column_of[index]
        for conditions, sign in card
        for index in conditions
        if sign != candidates.signs[index]
    ]


def _first_conditions(candidates: Candidates, card: Sequence[SignedRule]) -> list[tuple[int, int]]:
    """List (candidate index, sign) for each of the card's conditions and its complement."""
    found = {(index, sign) for conditions, sign in card for index in conditions}
    two_way = _two_way_columns(candidates, card)
    for index, sign in list(found):
        place = candidates.column_of[index]
        if place in two_way:
            continue
        filled = set(np.flatnonzero(candidates.table.columns[place].weights[:-1]).tolist())
        others = filled - set(candidates.conditions[index].bins)
        for other in np.flatnonzero(candidates.column_of == place).tolist():
            if (
                set(candidates.conditions[other].bins) == others
                and candidates.signs[other] == -sign
            ):
                found.add((other, -sign))
    return sorted(found)
