"""Learning the scorecard of a number: its lines, their round amounts, and its intervals.

It is forward selection with exchanges, as for points. A line is a factor or the product of two, and
there are far too many to list. So each round first finds the lines that would best add to the card
so far, or best replace one of its own, and then selects among those. The rows' outcomes are moved
part of the way to a smooth model's scores, which steadies the choice in a small table.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import floor, log10, sqrt
from typing import Any

import numpy as np

from ruletree.data.sampling import sample_at_most
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedRows
from ruletree.learn.additive.families import GAUSSIAN, QUASI_POISSON
from ruletree.learn.additive.smoothing import AdditiveModel, fit_additive
from ruletree.learn.scorecards.candidates import Candidates, SignedRule
from ruletree.learn.scorecards.factors import Factors
from ruletree.learn.scorecards.fitting import counted_rules, default_min_support
from ruletree.learn.scorecards.learner import CardSettings, belief_in_signal
from ruletree.learn.scorecards.refitting import (
    Coefficients,
    constrained_signs,
    fit_lines,
    with_every_column,
)
from ruletree.learn.scorecards.selection import Selection
from ruletree.model.core.condition import Condition
from ruletree.model.core.rule import Rule
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.number_card import ErrorRange, NumberScorecard

_MAX_ROWS = 20_000
_OWN_SHARE = 0.6  # Of each row's residual, which the outcomes that choose the lines keep.
_PRICE = 10.0  # What a factor must gain, as a chi-square.
_PAIR_PRICE = 5.0  # And a product besides, since so many are tried.
_CATEGORY_PRICE = 1.0
_LEAST_GAIN = 2e-5  # As a share of the outcome's variance.
_RIDGE = 0.3  # In rows.
_OWN_SUPPORT = 0.5  # The share of `min_support` for what a line adds to the others.
_LONE_ROWS = 2.5
_FENCE = 0.2  # As a share of the range of the other outcomes.
_MAX_ROUNDS = 4
_N_SINGLES = 30
_N_PAIRS = 5  # For each factor on the card.
_ROUNDING_LOSS = 5e-4  # A rounder amount may add this share to the squared error.
_RANGE_QUANTILES = (0.02, 0.25, 0.5, 0.75, 0.98)
_PARAMETERS_PER_CONDITION = 2.5  # Its amount, and the search for it.


def learn_number_card(training: LabelledRows, settings: CardSettings) -> NumberScorecard:
    """Learn a card's lines and amounts, and count it on the rows."""
    table, spread = _standardised(training, settings.min_support)
    lines: list[Line] = []
    missing: dict[str, float] = {}
    candidates = Candidates(table, settings.signs, settings.min_support)
    if spread and settings.room and (belief := belief_in_signal(candidates)):
        search = _Search(table, settings)
        lines, missing = search.rounded_lines(search.best_terms(), belief * spread)
    if settings.given:
        given = [Line((condition,), 0) for condition in settings.given]
        signs = [*constrained_signs(given, settings.signs), *(np.sign(own.points) for own in lines)]
        averaged = {*settings.closed, *missing} - {
            own.columns[0] for own in lines if own.is_for_missing
        }
        found = fit_lines(
            table, training.schema, given + lines, signs, averaged, settings.min_support
        )
        lines, missing = _with_round_amounts(found, table, spread)
        amounts = [line.points for line in lines]
        least = float(f"{spread / 1000:.1g}")
        amounts[: len(given)] = with_every_column(
            found.lines[: len(given)], amounts[: len(given)], least
        )
        lines = [
            line._replace(points=amount)
            for at, (line, amount) in enumerate(zip(lines, amounts, strict=True))
            if amount or at < len(given)
        ]
    used = {name for line in lines for name in line.columns}
    if spread and (forced := settings.forcing(used, table, training.schema)):
        return learn_number_card(training, forced)
    return _card_of(lines, missing, training, was_searched=True)


def refit_number_card(
    training: LabelledRows, lines: Sequence[Line], averaged: Collection[str]
) -> NumberScorecard:
    """Make a card of these lines, with amounts from the rows. See `fit_lines` for `averaged`."""
    min_support = default_min_support(training)
    table, spread = _standardised(training, min_support)
    found = fit_lines(table, training.schema, lines, [0] * len(lines), averaged, min_support)
    return _card_of(*_with_round_amounts(found, table, spread), training, was_searched=False)


def _standardised(training: LabelledRows, min_support: float) -> tuple[BinnedRows, float]:
    """Bin a sample of the rows, with outcomes in units of their spread, and return that too."""
    sample = sample_at_most(training, _MAX_ROWS, np.random.default_rng(0))
    y = _fenced(sample.y, sample.weights)
    mean, variance = sample.target.stats_of_rows(y[sample.order], sample.weights[sample.order])
    return BinnedRows.of(sample, (y - mean) / (sqrt(variance) or 1), GAUSSIAN, min_support), sqrt(
        variance
    )


def _with_round_amounts(
    found: Coefficients, table: BinnedRows, spread: float
) -> tuple[list[Line], dict[str, float]]:
    errors = table.y - np.array([line.reach for line in found.lines]) @ found.features
    allowed = spread * sqrt(_ROUNDING_LOSS * np.cov(errors, aweights=table.weights, ddof=0))
    lines = [
        own._replace(points=_rounded(spread * own.points, allowed / own._replace(points=1).reach))
        for own in found.lines
    ]
    return lines, {name: _rounded(spread * own, allowed) for name, own in found.missing.items()}


def _card_of(
    lines: list[Line], missing: dict[str, float], training: LabelledRows, *, was_searched: bool
) -> NumberScorecard:
    """Make the counted card of these lines, whose base value leaves no error on average."""
    rules = [line for line in lines if not line.slopes]
    card = NumberScorecard(
        tuple(Rule(line.conditions, line.points) for line in rules),
        tuple(line.points for line in rules),
        training.schema,
        training.target,
        base_value=0.0,
        slopes=tuple(line for line in lines if line.slopes),
        missing_points=missing,
    )
    order = training.order
    errors = (training.y - card.totals(training.rows))[order]
    base, variance = training.target.stats_of_rows(errors, training.weights[order])
    base = _rounded(base, sqrt(variance * _ROUNDING_LOSS))
    return counted_number_card(replace(card, base_value=base), training, was_searched=was_searched)


def _fenced(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pull in the one or two outcomes that lie far beyond all others, lest lines chase them."""
    share = min(_LONE_ROWS / weights.sum(), 0.1)
    low, high = np.quantile(y, [share, 1 - share], weights=weights, method="inverted_cdf")
    return y.clip(low - _FENCE * (high - low), high + _FENCE * (high - low))


def imitating_number_card(queried: LabelledRows, test: LabelledRows, size: int) -> NumberScorecard:
    """Learn a card from another model's answers, and measure its fidelity on the `test` rows."""
    card = learn_number_card(queried, CardSettings(size, default_min_support(queried)))
    error = np.mean((card.totals(test.rows) - test.y) ** 2)
    # Its errors are from the model, and say nothing of where real outcomes lie.
    figures = len(test), float(error), float(np.var(test.y))
    return replace(card, error_ranges=(), fidelity_figures=figures)


def counted_number_card(
    card: NumberScorecard, training: LabelledRows, *, was_searched: bool = False
) -> NumberScorecard:
    """Return the card with the counts of its rules, and with intervals from its errors."""
    n_parameters = 1 + was_searched * _PARAMETERS_PER_CONDITION * card.n_conditions
    return replace(
        card,
        rules=counted_rules(card.rules, training, was_searched),
        target=training.target,
        error_ranges=_error_ranges(card.totals(training.rows), training, n_parameters),
        fidelity_figures=(),
        fingerprint=None,
    )


class _Search:
    """The choice of a card's terms. Each is a `SignedRule` of one or two of the `Factors`."""

    def __init__(self, table: BinnedRows, settings: CardSettings) -> None:
        self._teacher = teacher = fit_additive(table)
        self._settings, self._weights = settings, table.weights
        self._factors = Factors(
            _with_partial_sums(table, teacher),
            settings.signs,
            settings.min_support,
            settings.closed,
        )
        self._residuals = table.y - teacher.scores
        self._scores = teacher.scores - teacher.part_of(settings.closed, table)
        self._target = self._scores + _OWN_SHARE * self._residuals
        self._noise = _OWN_SHARE**2 * teacher.dispersion
        self._n_values = np.array([getattr(part, "n_values", 1) for part in self._factors.parts])
        conditions = self._factors.candidates.conditions
        self._stands_alone = np.ones(len(self._n_values), bool)
        self._stands_alone[: len(conditions)] = [own.stands_alone for own in conditions]
        self._features: dict[tuple[int, ...], np.ndarray | None] = {}

    def best_terms(self) -> list[SignedRule]:
        terms: list[SignedRule] = []
        for _ in range(_MAX_ROUNDS):
            offered = (term for term in self._offers(terms) if self._feature(term) is not None)
            pool = list(dict.fromkeys([*terms, *offered]))
            if not pool:
                break
            chosen = self._selection(pool).best_rules(self._settings.room, terms)
            while (flimsy := self._flimsiest(chosen)) is not None:
                self._features[flimsy.conditions] = None
                pool = [term for term in pool if term.conditions != flimsy.conditions]
                kept = [term for term in chosen if term != flimsy]
                chosen = self._selection(pool).best_rules(self._settings.room, kept)
            if set(chosen) == set(terms):
                break
            terms = chosen
        return terms

    def _feature(self, term: SignedRule) -> np.ndarray | None:
        """Return a term's value for each row, or None if a few rows would decide its amount."""
        if term.conditions not in self._features:
            values = self._factors.feature(term.conditions)
            is_supported = self._support(values - np.average(values, weights=self._weights)) >= 1
            self._features[term.conditions] = values if is_supported else None
        return self._features[term.conditions]

    def _support(self, values: np.ndarray) -> np.ndarray:
        """Count the rows that a sum of squares effectively rests on, in units of `min_support`."""
        squares, weights = values**2, self._weights
        n_rows = (squares @ weights) ** 2 / (squares**2 @ weights + 1e-300)
        return 1.001 * n_rows / min(self._settings.min_support, weights.sum() / 2)

    def _flimsiest(self, terms: list[SignedRule]) -> SignedRule | None:
        """Return a term that the others cancel on all but a few rows, to single those out."""
        if len(terms) < 2:
            return None
        supports = self._support(np.linalg.pinv(self._matrix(terms)).T / np.sqrt(self._weights))
        flimsy = [at for at, support in enumerate(supports) if support < _OWN_SUPPORT]
        # Of those that cancel each other, a product goes first.
        ranked = sorted(flimsy, key=lambda at: (-len(terms[at].conditions), supports[at].round(6)))
        return terms[ranked[0]] if ranked else None

    def _matrix(self, terms: Sequence[SignedRule]) -> np.ndarray:
        """Return the signed terms by row, centred and times the root of each row's weight."""
        values = np.reshape([self._feature(term) for term in terms], (-1, len(self._weights)))
        values = values - (values @ self._weights / self._weights.sum())[:, None]
        return values * np.sqrt(self._weights) * np.reshape([term.sign for term in terms], (-1, 1))

    def _selection(self, pool: list[SignedRule]) -> Selection:
        matrix = self._matrix(pool)
        sizes = np.array([len(term.conditions) for term in pool])
        n_values = np.array([self._n_values[list(term.conditions)].sum() for term in pool])
        prices = _PRICE * sizes + _PAIR_PRICE * (sizes - 1) + _CATEGORY_PRICE * (n_values - sizes)
        prices = np.maximum(prices, _LEAST_GAIN * sizes * self._weights.sum() / self._noise)
        products = (matrix @ matrix.T + self._ridge * np.eye(len(pool))) / self._noise
        with_target = matrix @ (np.sqrt(self._weights) * self._target) / self._noise
        return Selection(pool, prices, with_target, np.diag(products), products.__getitem__)

    @property
    def _ridge(self) -> float:
        return _RIDGE * self._teacher.dispersion

    def _offers(self, terms: list[SignedRule]) -> Iterator[SignedRule]:
        """Yield the terms that would best be added to these, or best replace one of them."""
        factors, roots = self._factors, np.sqrt(self._weights)
        basis, triangle = np.linalg.qr(np.column_stack([roots, self._matrix(terms).T]))
        fitted = basis.T @ (roots * self._target)
        vectors = np.column_stack([roots * self._target - basis @ fitted, basis]) * roots[:, None]
        # In that basis: nothing, and then for each term the direction that it alone explains.
        freed = np.linalg.pinv(triangle).T
        freed /= np.linalg.norm(freed, axis=0) + 1e-300
        freed[:, 0] = 0
        for parent in [None, *sorted({at for term in terms for at in term.conditions})]:
            values = np.ones(len(roots)) if parent is None else factors.of(parent, False)
            sums = factors.sums(vectors * values[:, None], parent is None)
            left = factors.squares(self._weights * values**2, parent is None)
            left = np.maximum(left - np.sum(sums[:, 1:] ** 2, axis=1), 0) + self._ridge + 1e-6
            shared = sums[:, 1:] @ freed
            products = sums[:, :1] + shared * (fitted @ freed)
            gains, signs = products**2 / (left[:, None] + shared**2), np.where(products > 0, 1, -1)
            is_allowed = signs * factors.signs[:, None] >= 0
            if parent is None:
                is_allowed &= self._stands_alone[:, None]
            else:
                is_allowed &= (factors.column_of != factors.column_of[parent])[:, None]
                is_allowed &= signs * factors.signs[parent] >= 0
            gains *= is_allowed
            for index, slot in self._best(gains, _N_SINGLES if parent is None else _N_PAIRS):
                own = (index,) if parent is None else (min(index, parent), max(index, parent))
                yield SignedRule(own, int(signs[index, slot]))

    def _best(self, gains: np.ndarray, count: int) -> Iterator[tuple[int, int]]:
        """Yield (factor, slot): the best of some columns in slot 0, and the best in each other."""
        gains = (gains / (gains.max(initial=0) or 1)).round(9)  # So that twins tie.
        ranked = np.argsort(-gains[:, 0], kind="stable")
        kinds = 2 * self._factors.column_of[ranked] + (ranked >= self._factors.n_conditions)
        firsts = ranked[np.sort(np.unique(kinds, return_index=True)[1])][:count]
        replacing = gains.argmax(axis=0).tolist() if len(gains) else []
        pairs = [(index, 0) for index in firsts.tolist()] + [
            (own, at) for at, own in enumerate(replacing)
        ]
        return (pair for pair in pairs if gains[pair] > 0)

    def rounded_lines(
        self, terms: list[SignedRule], scale: float
    ) -> tuple[list[Line], dict[str, float]]:
        """Return the lines in the outcome's units, and by column the amount of a missing value.

        The amounts are rounded one by one, and the others make up for each.
        """
        roots, target = np.sqrt(self._weights), self._scores + self._residuals
        target = scale * roots * (target - np.average(target, weights=self._weights))
        matrix = self._matrix(terms).T
        allowed = (
            _ROUNDING_LOSS * np.sum(_unexplained(matrix, target) ** 2) + 1e-14 * target @ target
        )
        lines, sizes, shares = [], [], {}
        for term in terms:
            ridge = _RIDGE * allowed / _ROUNDING_LOSS / (target @ target)
            inverse = np.linalg.pinv(matrix.T @ matrix + ridge * np.eye(matrix.shape[1]))
            parts = [self._factors.parts[at] for at in term.conditions]
            slopes = tuple(part for part in parts if isinstance(part, Slope))
            units = float(np.prod([slope.high - slope.low for slope in slopes]))
            exact = max(inverse[0] @ (matrix.T @ target), 0)
            amount = _rounded(exact / units, sqrt(allowed * inverse[0, 0]) / units)
            own, matrix = amount * units * matrix[:, 0], matrix[:, 1:]
            target = target - own
            if amount:
                conditions = tuple(part for part in parts if isinstance(part, Condition))
                lines.append(Line(conditions, term.sign * amount, slopes))
                sizes.append(own @ own)
                if len(parts) == len(conditions) == 1:
                    shares[lines[-1]] = self._factors.candidates.known_shares[term.conditions[0]]
        return _with_missing_amounts(_in_reading_order(lines, sizes), shares)


def _unexplained(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    return target - matrix @ np.linalg.lstsq(matrix, target, rcond=None)[0]


def _with_partial_sums(table: BinnedRows, teacher: AdditiveModel) -> BinnedRows:
    """Return the table with each column's bins summing what the other columns leave unexplained."""
    residuals, spread = table.weights * (table.y - teacher.scores), sqrt(teacher.dispersion)
    columns = []
    for binned, effects in zip(table.columns, teacher.effects, strict=True):
        sums = np.bincount(binned.bins, residuals, binned.n_bins) + binned.weights * effects
        columns.append(replace(binned, events=sums / spread))
    return replace(table, columns=columns, squares=table.weights)


def _in_reading_order(lines: list[Line], sizes: list[float]) -> list[Line]:
    """Sort the lines by how much their columns matter, with products last."""
    by_columns: dict[tuple[str, ...], float] = {}
    for line, size in zip(lines, sizes, strict=True):
        by_columns[*line.columns] = by_columns.get((*line.columns,), 0) + size

    def place(line: Line) -> tuple[Any, ...]:
        bounds = [own.low for own in line.slopes] + [
            c.threshold for c in line.conditions if c.is_bound
        ]
        return len(line.columns), -float(f"{by_columns[*line.columns]:.6g}"), line.columns, bounds

    return sorted(lines, key=place)


def _with_missing_amounts(
    lines: list[Line], shares: dict[Line, float]
) -> tuple[list[Line], dict[str, float]]:
    """Give a missing value its column's average. `shares` has each plain rule's share of rows."""
    missing: dict[str, float] = {}
    for line, share in shares.items():
        missing[line.columns[0]] = missing.get(line.columns[0], 0) + line.points * share
    for at, line in enumerate(lines):
        if line.is_for_missing and (average := missing.pop(line.columns[0])):
            lines[at] = line._replace(points=_rounded(line.points + average, abs(average) / 10))
    return lines, {name: _rounded(own, abs(own) / 10) for name, own in missing.items()}


def _rounded(number: float, tolerance: float) -> float:
    """Return the number with the fewest digits that is within the tolerance. It keeps one."""
    roundings = (float(f"{number:.{digits}g}") for digits in range(1, 18))
    return next(own for own in roundings if abs(own - number) <= tolerance)


def _error_ranges(
    totals: np.ndarray, training: LabelledRows, n_parameters: float
) -> tuple[ErrorRange, ...]:
    """Return the 95% range of the errors at a few totals.

    Their size follows a curve along the totals, and their quantiles on that scale are widened by
    how far training errors fall short of new ones (Akaike's final prediction error).
    """
    order = training.order
    totals, weights = totals[order], training.weights[order]
    errors, n_rows = training.y[order] - totals, weights.sum()
    found = np.quantile(totals, _RANGE_QUANTILES, weights=weights, method="inverted_cdf")
    knots = np.unique([_rounded(own, np.ptp(found) / 40) for own in found])
    sizes = np.ones(len(knots))
    if len(knots) > 1 and (usual := np.average(np.abs(errors), weights=weights)):
        places = np.linspace(-1, 1, len(knots))
        at = np.interp(totals, knots, places)
        curve = QUASI_POISSON.regression(
            np.vander(at, 3, True), np.abs(errors) / usual, weights, 10
        )
        sizes = np.exp(np.vander(places, 3, True) @ curve)
    share = min(n_parameters / n_rows, 0.5)
    tail = max(0.025 - 0.475 / n_rows, 0)
    scaled = errors / np.interp(totals, knots, sizes) / (1 - share)
    low, high = np.quantile(scaled, [tail, 1 - tail], weights=weights, method="inverted_cdf")
    least = 0 if training.y.min() >= 0 else -np.inf
    ranges = []
    for knot, size in zip(knots.tolist(), sizes, strict=True):
        ends = min(max(low * size, least - knot), 0), max(high * size, 0)
        step = 10.0 ** (floor(log10(ends[1] - ends[0])) - 2) if ends[0] < ends[1] else 0.0
        ranges.append((knot, _rounded(ends[0], step) + 0.0, _rounded(ends[1], step)))
    return tuple(ranges)
