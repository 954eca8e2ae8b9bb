"""The audit of a scorecard: its reasons and its changes against brute force."""

import json
import re
from itertools import combinations, product
from math import comb

import numpy as np
import pandas as pd
import pytest
from scorecards import random_card

import ruletree as rt
from ruletree.columns.rows import Rows
from ruletree.model.sums.card import points_text

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

LEVELS = {"a": range(5), "b": range(4), "c": range(4), "kind": "pqr", "home": "xyz"}


def grid_table(seed, n_rows=200):
    """Synthetic, with so few values that every row can be tried."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: random.choice(list(v), n_rows) for name, v in LEVELS.items()})
    return X, pd.Series(random.choice(["bad", "good"], n_rows), name="risk")


def shapley_values(card, row, references):
    """Of the total, by the definition."""
    n_columns = len(row)

    def worth(columns):
        mixed = references.copy()
        mixed[:, list(columns)] = row[list(columns)]
        return card.totals(Rows(mixed)).mean()

    values = np.zeros(n_columns)
    for column, size in product(range(n_columns), range(n_columns)):
        for others in combinations(set(range(n_columns)) - {column}, size):
            rise = worth((*others, column)) - worth(others)
            values[column] += rise / (n_columns * comb(n_columns - 1, size))
    return values


@pytest.mark.parametrize("seed", range(4))
def test_reasons_are_exact_shapley_values_and_quote_the_cards_lines(seed):
    card, X, y = random_card(seed, n_rules=10)
    adverse = card.target.classes[seed // 2]
    sign = 1 if adverse == card.pos_label else -1
    is_adverse = card.predict(X) == adverse
    values = card.schema.encode(X).values
    cases = rt.audit(card, X, y, adverse=adverse).explain(X[is_adverse][:4])
    explanations = card.explain(X[is_adverse][:4])
    for case, explanation, row in zip(cases, explanations, values[is_adverse], strict=False):
        exact = sign * shapley_values(card, row, values[~is_adverse])
        shares = pd.Series(exact.clip(0) / exact.clip(0).sum(), X.columns)
        found = [reason.share for reason in case.reasons]
        assert found == pytest.approx(shares[[reason.column for reason in case.reasons]].tolist())
        assert found == sorted(found, reverse=True)
        for reason in case.reasons:
            own = [line for line in card.lines if reason.column in line.columns]
            for line in filter(explanation.applies, own):
                assert re.search(
                    rf"{re.escape(points_text(line.points))} points? for {re.escape(line.text)}",
                    reason.detail,
                )
            assert "rule" not in reason.detail
            assert any(line.text in reason.detail for line in own)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("only_the_users_limits")
@pytest.mark.sweep(quick=4)
def test_changes_are_the_smallest_within_the_limits(seed):
    card, X, y = random_card(seed, n_rules=10, table=grid_table(seed))
    options = {"threshold": 0.6} if seed % 4 == 3 else {}
    grid = pd.DataFrame(product(*LEVELS.values()), columns=list(LEVELS))
    ranges = {"a": (0, 4), "b": (0, 3), "c": (1, 3), "home": ["x", "y"]}
    report = rt.audit(
        card,
        X,
        y,
        adverse="bad",
        fixed=["b"],
        ranges=ranges,
        directions={"a": "up", "kind": "down"},
        **options,
    )
    if options:
        is_favourable = card.predict_proba(grid)[:, 0] < 0.6
    else:
        is_favourable = card.predict(grid) == "good"
    for case, (_, row) in zip(report.explain(X[:40]), X.iterrows(), strict=False):
        if not case.is_adverse:
            continue
        is_changed = grid != row
        is_allowed = ~is_changed.b & (grid.a >= row.a) & (grid.kind <= row.kind)
        is_allowed &= (~is_changed.c | (grid.c >= 1)) & (~is_changed.home | (grid.home != "z"))
        distances = is_changed.home + sum(abs(grid[n] - row[n]) / max(LEVELS[n]) for n in "abc")
        distances += abs(grid.kind.map(ord) - ord(row.kind)) / 2  # It is ordered.
        costs = (100 * is_changed.sum(axis=1) + distances)[is_allowed & is_favourable]
        assert case.changes_status == ("exact" if len(costs) else "none exists")
        for change in case.changes:
            (reached,) = grid.index[(grid == pd.Series(row.to_dict() | change)).all(axis=1)]
            assert costs[reached] == pytest.approx(costs.min())
            costs = costs[~is_changed.loc[costs.index, list(change)].all(axis=1)]
        assert len(case.changes) == 3 or costs.empty


def test_one_hot_columns_change_together():
    X, y = grid_table(0)
    X = pd.get_dummies(X[["home", "kind"]], columns=["home"], dtype=float)
    card, _, _ = random_card(2, n_rules=14, table=(X, y))
    changed = []
    for case, (_, row) in zip(
        rt.audit(card, X, y, adverse="bad").explain(X[:30]), X.iterrows(), strict=False
    ):
        changed += [row.to_dict() | change for change in case.changes]
    changed = pd.DataFrame(changed)
    assert len(changed) > 5
    assert (changed.filter(like="home_").sum(axis=1) == 1).all()
    assert set(card.predict(changed)) == {"good"}


@pytest.mark.parametrize("n_rules", [0, 10])
def test_the_folder_shows_the_card_itself_and_verifies(n_rules, tmp_path):
    card, X, y = random_card(0, n_rules, table=grid_table(0))
    report = rt.audit(card, X, y, adverse="good", sensitive_features=["home"], labels={"a": "Age"})
    report.save(tmp_path / "audit")
    findings = json.loads((tmp_path / "audit/findings.json").read_bytes())
    assert findings["imitation"] is None
    assert [rule["points"] for rule in findings["rules"]] == list(card.points)
    testing = [n for n, rule in enumerate(card.rules, 1) if "home" in str(rule)]
    assert findings["groups"][0]["used_by_rules"] == testing
    decisions = pd.read_csv(tmp_path / "audit/decisions.csv")
    assert decisions["total"].tolist() == card.total(X).tolist()
    assert "Cut-off: a total of" in report.to_html()
    assert "Total" in str(report.explain(X[:1])[0])
    verification = rt.verify(tmp_path / "audit", X, y)
    assert (verification.differences, verification.not_recomputed) == ([], [])
    assert rt.verify(tmp_path / "audit", X.assign(a=X.a[::-1].to_numpy()), y).differences
