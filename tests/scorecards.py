"""Random scorecards on synthetic tables, and the rows that try them hardest."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from ensembles import TEXTS, applicants
from support import follow_up_table, mixed_table

import ruletree as rt
from ruletree.columns.column import ColumnKind
from ruletree.data.training import learn_training
from ruletree.learn.scorecards.fitting import counted_scorecard
from ruletree.learn.scorecards.learner import ScoredRules
from ruletree.model.core.condition import COMPARISONS, Condition, bound_condition, cut_condition
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.outcomes.number.outcome import Number


def random_condition(training, position, random):
    column = training.schema.columns[position]
    missing_passes = bool(random.random() < 0.3)
    if column.is_ordered and random.random() < 0.8:
        cut = random.integers(len(column.categories) - 1) + 0.5
        return cut_condition(
            column, cut, above=random.random() < 0.5, missing_passes=missing_passes
        )
    if column.has_categories:
        chosen = random.permutation(len(column.categories))[: random.integers(1, 3)]
        categories = [column.categories[code] for code in chosen]
        operator = "in" if random.random() < 0.6 else "not in"
        return Condition(column.name, operator, categories, missing_passes=missing_passes)
    if random.random() < 0.15:
        return Condition(column.name, "is missing" if missing_passes else "is known")
    values = training.rows.column(position)
    operator = list(COMPARISONS)[int(random.random() * len(COMPARISONS))]
    return bound_condition(
        column, operator, random.choice(values[~np.isnan(values)]), missing_passes
    )


def with_an_ordered_column(training):
    """The first column of categories gets the order of its codes."""
    columns = list(training.schema.columns)
    first = next(at for at, column in enumerate(columns) if column.has_categories)
    columns[first] = replace(columns[first], kind=ColumnKind.ORDERED)
    return replace(training, schema=replace(training.schema, columns=tuple(columns)))


def random_card(seed, n_rules=8, odd=False, table=None):
    """A counted card, with its table. Its rules share columns, and some have two conditions."""
    random = np.random.default_rng(seed)
    X, y = table or mixed_table(seed, n_classes=2, odd=odd)
    training = with_an_ordered_column(learn_training(X, y))
    rules = [
        [random_condition(training, at, random) for at in random.integers(X.shape[1], size=length)]
        for length in random.choice([1, 1, 2], n_rules)
    ]
    points = random.choice([-3, -2, -1, 1, 2, 3, 4, 5], n_rules)
    settings = {"pos_label": training.target.classes[seed % 2], "intercept": -0.75, "slope": 0.31}
    of_missing = {rule[0].column: int(random.integers(-3, 4)) for rule in rules[: 2 * (seed % 3)]}
    scored = ScoredRules(rules, points, of_missing)
    totals = counted_scorecard(training, scored, cut_off=0, **settings).total(X)
    cut_off = int(np.median(totals)) + 1
    return counted_scorecard(training, scored, cut_off=cut_off, **settings), X, y


def random_number_card(seed, n_lines=8, odd=False):
    """A counted card with steps, slopes, slopes under a condition, and products of slopes."""
    random = np.random.default_rng(seed)
    card, X, _ = random_card(seed, n_lines, odd)
    y = mixed_table(seed, n_classes=0, odd=odd)[1]
    numbers = X.select_dtypes("number")

    def slope(name):
        low, high = np.sort(random.choice(numbers[name].dropna().unique(), 2, replace=False))
        return Slope(name, float(f"{low:.4g}"), float(f"{high:.4g}"), numbers[name].median())

    slopes = []
    for index, rule in enumerate(card.rules[: n_lines // 2]):
        own = tuple(map(slope, random.choice(numbers.columns, 1 + index % 2, replace=False)))
        amount = random.normal() / np.prod([high - low for _, low, high, _ in own])
        slopes.append(Line(rule.conditions * (index % 3 == 2), float(f"{amount:.2g}"), own))
    amounts, target = np.multiply(card.points, 0.35), learn_training(X, y, kind=Number).target
    card = NumberScorecard(card.rules, amounts, card.schema, target, base_value=1.1, slopes=slopes)
    return rt.recount(card, X, y), X, y


def other_card(kind, seed, odd=False):
    """A card for a number or for follow-up times, with its table."""
    if kind == "number":
        return random_number_card(seed, 8 * bool(seed), odd)
    X, y = follow_up_table(seed, odd=odd)
    return rt.ScorecardSurvival(max_conditions=12 * bool(seed)).fit(X, y).scorecard_, X, y


@cache
def lenders_card(seed):
    """A learnt card with two knock-outs and given bands. Odd seeds make it a scaled one."""
    X, y = applicants(seed)
    X, y = (
        X.astype(dict.fromkeys(TEXTS, object)),
        y.map({0: "good", 1: "bad" if seed < 2 else "poor"}),
    )
    event = y.value_counts().idxmin()
    model = rt.ScorecardClassifier(
        cuts={"income": [15_000, 30_000]},
        knockouts=f"IF late > 3 THEN {event}\nIF home is other AND change < -1 THEN {event}",
        scaling=(600, 50, 20) if seed % 2 else None,
    )
    return model.fit(X, y).scorecard_, X, y


def card_probes(card, X):
    """Rows on every threshold and one float to each side, with missing and unseen values."""
    rows = []
    for index, rule in enumerate(card.rules):
        matching = X[rule.matches(card.schema.encode(X), card.schema)]
        row = (matching if len(matching) else X[index:]).iloc[0].to_dict()
        for condition in rule.conditions:
            column = card.schema[condition.column]
            if column.categories:
                values = [None, "never seen", *column.categories]
            elif condition.is_bound:
                cut = condition.threshold
                values = [np.nan, cut, np.nextafter(cut, -np.inf), np.nextafter(cut, np.inf)]
            else:
                values = [np.nan, 0.0]
            rows += [row | {condition.column: value} for value in values]
    for slope in (slope for line in card.slope_lines for slope in line.slopes):
        values = np.nan, slope.low, slope.high, 2 * slope.low - slope.high, 1e300
        rows += [X.iloc[len(rows) % 40].to_dict() | {slope.column: value} for value in values]
    return pd.DataFrame([*rows, *X.iloc[:40].to_dict("records")], columns=X.columns)
