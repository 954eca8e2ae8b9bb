"""`compare` against brute force on a small domain, and its swap sets by hand. All synthetic."""

import json
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_domain import (
    EVERY_ROW,
    IS_COMPLETE,
    TARGETS,
    passing,
    random_card,
    random_list,
    random_model,
    random_tree,
)
from statsmodels.stats.proportion import proportion_confint
from support import OpaqueLogistic

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

SOME_ROWS = EVERY_ROW[EVERY_ROW["x"].isin([1.5, 3])].iloc[::23]


def rows_in(difference, old, new):
    is_inside = passing(difference.conditions)
    for card, ends in (old, difference.old_total), (new, difference.new_total):
        if ends is not None:
            is_inside &= pd.Series(card.total(EVERY_ROW)).between(*ends).to_numpy()
    for name in difference.known_only:
        is_inside &= ~EVERY_ROW[name].isin(["boat", "top"]).to_numpy()
    return is_inside


def edited(dice, model):
    """Without about one rule, which often changes no decision."""
    kept = [at for at in range(len(model.rules)) if dice.randrange(len(model.rules))]
    points = {"points": [model.points[at] for at in kept]} if hasattr(model, "points") else {}
    return replace(model, rules=[model.rules[at] for at in kept], **points)


@pytest.mark.parametrize(("seeds", "by_total"), [(range(70), False), (range(0, 120, 3), True)])
@pytest.mark.sweep(quick=1)
def test_the_regions_are_exactly_the_rows_that_differ(seeds, by_total, monkeypatch):
    if by_total:  # As for cards with more columns than these have.
        monkeypatch.setattr("ruletree.proofs.equivalence._MAX_COLUMNS_WITHOUT_TOTAL", 0)
    verdicts = set()
    for seed in seeds:
        dice = random.Random(seed)
        target = TARGETS[dice.choice(["two", "two", "three", "number"])]
        old = random_list(dice, target) if seed % 3 else random_card(dice)
        new = edited(dice, old) if seed % 2 else random_model(dice, old.target)
        if dice.random() < 0.5:
            old, new = new, old
        complete_rows = dice.random() < 0.3
        X = SOME_ROWS if dice.random() < 0.5 else None
        change = rt.compare(old, new, X, complete_rows=complete_rows, max_differences=500)

        is_allowed = IS_COMPLETE | (not complete_rows)
        before, after = old.predict(EVERY_ROW), new.predict(EVERY_ROW)
        differs = (before != after) & is_allowed
        assert change.equivalent is (not differs.any()), seed
        assert change.all_differences_listed
        is_listed = np.zeros(len(EVERY_ROW), bool)
        for difference in change.differences:
            rows = rows_in(difference, old, new) & is_allowed
            moves = set(zip(before[rows], after[rows], strict=True))
            assert moves == {(difference.old, difference.new)}, seed
            if X is not None and not complete_rows:
                assert difference.n_rows == (rows & ~is_listed)[SOME_ROWS.index].sum()
            is_listed |= rows
        assert np.array_equal(is_listed, differs), seed
        if not change.equivalent:
            assert old.predict(change.counterexample) != new.predict(change.counterexample)
        assert str(change)
        verdicts.add(change.equivalent)
    assert verdicts == {True, False}


def test_other_forms_of_one_model_are_proved_equivalent():
    for seed in range(10):
        dice = random.Random(seed)
        tree = random_tree(dice)
        assert rt.compare(tree, rt.to_rules(tree)).equivalent is True
        card = random_card(dice)
        tripled = [3 * points for points in card.points]
        scaled = replace(card, points=tripled, cut_off=3 * card.cut_off - 2)
        assert rt.compare(card, scaled).equivalent is True


def test_a_blending_tree_is_equivalent_to_its_rules_only_on_complete_rows():
    tree = rt.TreeClassifier(missing="fractional").fit(
        {"a": [0] * 8 + [1] * 4}, ["no"] * 8 + ["yes"] * 4
    )
    assert rt.compare(tree, rt.to_rules(tree), complete_rows=True).equivalent is True
    assert rt.compare(tree, tree).equivalent is None


def test_an_edit_of_a_large_card_is_told_by_its_total():
    X = pd.DataFrame(np.eye(12), columns=[f"c{at}" for at in range(12)])
    base = rt.parse_rules("IF c0 > 0 THEN bad\nOTHERWISE good", X)
    rules = [rt.Rule([rt.Condition(name, ">", 0)], "bad") for name in X]
    link = {"pos_label": "bad", "intercept": 0.0, "slope": 1.0}
    card = rt.Scorecard(rules, [1] * 12, base.schema, base.target, cut_off=6, **link)
    for new, expected in [
        (replace(card, cut_off=7), ["IF old total = 6 THEN bad → good"]),
        (replace(card, points=[3] + [1] * 11), ["IF 4 ≤ old total ≤ 5 AND c0 > 0 THEN good → bad"]),
    ]:
        change = rt.compare(card, new)
        assert list(map(str, change.differences)) == expected
        assert change.all_differences_listed

    change = rt.compare(card, base, max_differences=1)
    assert (change.equivalent, len(change.differences)) == (False, 1)
    assert not change.all_differences_listed
    assert "may differ in more" in str(change)


LOANS = pd.DataFrame(
    {
        "debt": [0.1, 0.2, 0.42, 0.45, 0.48, 0.6, 0.7, 0.3],
        "home": ["own", "<b>van</b>", "own", "own", "rent", "own", "rent", "<b>van</b>"],
        "sex": list("FMFFMMFM"),
    },
    index=range(10, 18),
)
OUTCOMES = ["good", "bad", "good", "bad", "good", "bad", "bad", "good"]


def policies():
    old = "IF home is rent AND debt > 0.65 THEN bad\nIF debt > 0.4 THEN bad\nOTHERWISE good"
    new = old.replace("IF debt > 0.4", 'IF home is "<b>van</b>" THEN bad\nIF debt >= 0.5')
    return rt.parse_rules(old, LOANS), rt.parse_rules(new, LOANS)


def test_swap_sets_and_groups_are_as_counted_by_hand():
    change = rt.compare(*policies(), LOANS, OUTCOMES, pos_label="bad", sensitive_features="sex")
    assert change.moved.index.tolist() == [11, 12, 13, 14, 17]
    assert change.swaps.index.tolist() == ["bad → good", "good → bad", "stays bad", "stays good"]
    assert change.swaps["rows"].tolist() == [3, 2, 2, 1]
    assert change.swaps["events"].tolist() == [1, 1, 2, 0]
    interval = change.swaps.loc["bad → good", ["event_rate_low", "event_rate_high"]]
    assert interval.tolist() == pytest.approx(proportion_confint(1, 3, method="wilson"))
    figures = change.groups[["rows", "up", "down", "old", "new", "change"]]
    assert figures.loc["sex", "F"].tolist() == [4, 0, 2, 0.75, 0.25, -0.5]
    assert figures.loc["sex", "M"].tolist() == [4, 2, 1, 0.5, 0.75, 0.25]
    assert [(str(difference), difference.n_rows) for difference in change.differences] == [
        ('IF 0.4 < debt < 0.5 AND (home is missing or not "<b>van</b>") THEN bad → good', 3),
        ('IF (debt ≤ 0.4 or missing) AND home is "<b>van</b>" THEN good → bad', 2),
    ]


def test_the_page_shows_the_edit_and_keeps_text_as_text(tmp_path):
    change = rt.compare(*policies(), LOANS, OUTCOMES, sensitive_features="sex")
    change.save(tmp_path / "change")
    page = (tmp_path / "change/comparison.html").read_text("utf-8")
    assert "<b>van" not in page
    assert "&lt;b&gt;van" in page
    text = (tmp_path / "change/comparison.md").read_text("utf-8")
    assert "| Removed | IF debt \\> 0.4 THEN bad |" in text
    findings = json.loads((tmp_path / "change/comparison.json").read_text("utf-8"))
    assert findings["equivalent"] is False
    assert [line["rows"] for line in findings["swaps"]] == [3, 2, 2, 1]
    change.save(tmp_path / "one.html")
    assert (tmp_path / "one.html").read_text("utf-8") == page


def test_any_two_models_are_compared_on_rows_and_never_called_equivalent():
    X = LOANS[["debt"]]
    foreign = OpaqueLogistic(C=1e6).fit(X, np.where(X["debt"] > 0.44, "bad", "good"))
    own = rt.parse_rules("IF debt > 0.4 THEN bad\nOTHERWISE good", X)
    change = rt.compare(own, foreign, X, OUTCOMES)
    assert (change.equivalent, change.differences) == (False, None)
    assert change.counterexample.index.tolist() == change.moved.index.tolist() == [12]
    assert rt.compare(foreign, foreign, LOANS, sensitive_features="sex").equivalent is None
    with pytest.raises(rt.RuletreeError, match="new model, OpaqueLogistic, refuses X"):
        rt.compare(own, foreign, X.assign(debt=np.nan))
    with pytest.raises(rt.RuletreeError, match="Without rows, compare takes a rule list"):
        rt.compare(own, rt.KNNClassifier(1).fit(X, OUTCOMES))


def test_rows_that_break_an_assumption_are_said_to():
    X = {"chol": [200, 400, np.nan]}
    old = rt.parse_rules("IF chol > 300 THEN 1 ELSE 0", X)
    new = rt.parse_rules("IF chol <= 300 THEN 0 ELSE 1", X)
    change = rt.compare(old, new, X, complete_rows=True)
    assert (change.equivalent, len(change.moved)) == (True, 1)
    assert "break what was assumed" in str(change)


def test_among_three_classes_the_event_is_the_rarest_as_everywhere():
    X, y = {"bili": [1, 1, 1, 1, 2.5, 4]}, [0, 0, 0, 1, 2, 2]
    old, new = (rt.parse_rules(f"IF bili > {cut} THEN 2 ELSE 0", X, y) for cut in (3, 2))
    assert rt.compare(old, new, X, y).pos_label == rt.check_rules(old).pos_label == 1


def test_predicted_numbers_move_higher_or_lower():
    X, y = LOANS[["debt"]], LOANS["debt"] * 10
    old, new = (rt.TreeRegressor(max_depth=depth, pruning=None).fit(X, y) for depth in (1, 2))
    change = rt.compare(old, new, X, y, sensitive_features=LOANS["sex"])
    assert change.swaps.loc["higher", "rows"] == np.sum(new.predict(X) > old.predict(X)) > 0
    assert "Mean outcome" in change.to_html()


def test_models_that_cannot_be_compared_are_refused():
    old = policies()[0]
    by_number = rt.parse_rules("IF home > 1 THEN bad\nOTHERWISE good", {"home": [1, 2]})
    with pytest.raises(rt.RuletreeError, match="'home' holds a category for one model"):
        rt.compare(old, by_number)
    with pytest.raises(rt.RuletreeError, match="'bad' or 'good' and the new one 'no' or 'yes'"):
        rt.compare(old, rt.parse_rules("IF debt > 1 THEN yes\nOTHERWISE no", LOANS))
    with pytest.raises(rt.RuletreeError, match="y needs the rows"):
        rt.compare(old, old, None, OUTCOMES)
