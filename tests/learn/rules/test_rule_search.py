import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import loans, mixed_table

import ruletree as rt
from ruletree.learn.coverage import Coverage


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize(("n_rows", "share"), [(100, 0.5), (500, 0.5), (500, 0.2), (2000, 0.5)])
def test_pure_noise_gives_the_default_alone(n_rows, share):
    sizes = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        sizes.append(
            len(
                rt.RuleClassifier()
                .fit(random.normal(size=(n_rows, 8)), random.random(n_rows) < share)
                .rules_
            )
        )
    assert sizes.count(0) >= 9


@pytest.mark.parametrize("n_rows", [1000, 4000])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.sweep(quick=1)
def test_a_planted_concept_is_recovered_as_three_rules(n_rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((n_rows, 9)), columns=list("abcdefghi")).assign(
        kind=random.choice(list("pqrs"), n_rows)
    )
    truth = X.eval("(a > 0.7 and b <= 0.5) or (c > 0.6 and d > 0.6) or (kind == 'q' and e <= 0.5)")
    rules = rt.RuleClassifier().fit(X, truth ^ (random.random(n_rows) < 0.05)).rules_
    assert sorted(sorted(c.column for c in rule.conditions) for rule in rules) == [
        ["a", "b"],
        ["c", "d"],
        ["e", "kind"],
    ]
    assert np.mean(rules.predict(X) == truth) > 0.98


@pytest.mark.parametrize(("learner", "n_classes"), [(rt.RuleClassifier, 3), (rt.RuleRegressor, 0)])
@pytest.mark.slow
def test_budgets_hold_and_the_record_covers_every_condition(learner, n_classes):
    X, y = mixed_table(0, 1200, n_classes=n_classes)
    free, bound = (
        learner().fit(X, y).rules_,
        learner(max_rules=3, max_rule_length=2).fit(X, y).rules_,
    )
    assert len(free) > 3 == len(bound)
    assert (
        max(len(rule.conditions) for rule in bound)
        <= 2
        < max(len(rule.conditions) for rule in free)
    )
    for index, rule in enumerate(free):
        kept = [test for test in rule.evidence.tests if test.kept]
        assert sorted(str(test.condition) for test in kept) == sorted(map(str, rule.conditions))
        decided = y[free.apply(X) == index]
        if n_classes:
            assert {test.table[0] for test in kept} == {
                (np.sum(decided == rule.prediction), np.sum(decided != rule.prediction))
            }
        else:
            assert rule.evidence.spread == pytest.approx(decided.std(ddof=0))
            assert {test.test for test in kept} == {"welch"}


@pytest.mark.slow
def test_probabilities_are_shrunk_rates_of_the_rows_that_a_rule_decides():
    X, y = loans()
    model = rt.RuleClassifier(class_weight="balanced").fit(X, y)
    is_bad = (y == "bad").groupby(model.rules_.apply(X))
    risks, rates = model.predict_proba(X)[:, 0], is_bad.transform("mean")
    assert risks.mean() == pytest.approx(0.3, abs=0.02)
    assert 0.4 * rates.std() < risks.std() < rates.std()
    assert np.mean(model.predict(X) == "bad") > np.mean(
        rt.RuleClassifier().fit(X, y).predict(X) == "bad"
    )


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 700, "good": 200}])
@pytest.mark.sweep(quick=1)
def test_class_weights_are_never_shown_or_tested_as_rows(class_weight):
    X, y = loans()
    rules = rt.RuleClassifier(class_weight=class_weight).fit(X, y).rules_
    assert "weighted" not in str(rules)
    deciders = rules.apply(X)
    for index, rule in enumerate(rules):
        decided = y[deciders == index]
        assert rule.evidence.counts == (np.sum(decided == "bad"), np.sum(decided == "good"))
        for test in rule.evidence.tests:
            table = np.array(test.table)
            assert np.all(table % 1 == 0)
            assert table.sum() <= len(X)
            if test.kept:
                assert table[0].sum() == len(decided)
            if test.test == "chi_square":
                expected = stats.chi2_contingency(table, correction=False).pvalue
                assert test.p_value == pytest.approx(expected)


@pytest.mark.parametrize("scale", [2.0**-10, 2.0**10])
@pytest.mark.slow
def test_only_the_ratio_of_class_weights_matters(scale):
    X, y = loans()

    def rules(bad, good):
        return str(rt.RuleClassifier(class_weight={"bad": bad, "good": good}).fit(X, y).rules_)

    assert rules(3 * scale, scale) == rules(3, 1)


def rare(seed, n_rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    return X, np.where(X[:, 0] + X[:, 1] + random.normal(size=n_rows) > 2.2, "ill", "well")


@pytest.mark.slow
def test_a_sensitivity_target_is_met_on_new_rows():
    model = rt.RuleClassifier(min_sensitivity=0.9, pos_label="ill").fit(*rare(0, 3200))
    X, y = rare(1, 20_000)
    flagged = model.predict(X) == "ill"
    assert model.sensitivity_low_ < 0.9 <= model.sensitivity_ < model.sensitivity_high_
    assert flagged[y == "ill"].mean() > 0.85
    assert flagged[y == "well"].mean() < 0.5
    with pytest.warns(rt.RuletreeWarning, match="misses the target of 90.0%"):
        rt.evaluate(model, X, np.roll(y, 1))


def test_a_class_that_is_never_predicted_is_reported():
    with pytest.warns(rt.RuletreeWarning, match="never predict 'ill'"):
        rt.RuleClassifier(max_rules=0).fit(*rare(0, 300))
    with pytest.raises(rt.RuletreeError, match="min_sensitivity needs pos_label"):
        rt.RuleClassifier(min_sensitivity=0.9).fit(*rare(0, 300))


@pytest.mark.slow
def test_the_path_measures_each_size_and_marks_the_default_choice():
    (X, y), (X_test, y_test) = mixed_table(0, 800), mixed_table(1, 400)
    path = rt.RuleClassifier().size_path(X, y, X_test=X_test, y_test=y_test)
    assert len(path) > 4
    assert path["n_conditions"].is_monotonic_increasing
    assert path["training_error"].is_monotonic_decreasing
    for line in path.itertuples():
        assert line.test_error == pytest.approx(np.mean(line.rules.predict(X_test) != y_test))
    assert path["rules"][path["chosen"]].item() == rt.RuleClassifier().fit(X, y).rules_


def test_real_rules_recur_and_accidents_do_not():
    random = np.random.default_rng(0)
    X = random.random((500, 6))
    y = (X[:, 0] > 0.7) ^ (random.random(500) < 0.15)
    assert rt.stability(rt.RuleClassifier(max_rules=1).fit(X, y), X, y, n_resamples=8)[
        "recurrence"
    ].tolist() == [1]
    assert (
        rt.stability(
            rt.TreeClassifier(criterion="gini", pruning=None).fit(X, y), X, y, n_resamples=8
        )["recurrence"].median()
        < 0.5
    )


@pytest.mark.slow
def test_conditions_are_worked_out_before_the_threads_share_them(monkeypatch):
    threads = set()
    passes = Coverage._passes

    def noting_thread(coverage, condition):
        threads.add(threading.current_thread())
        return passes(coverage, condition)

    monkeypatch.setattr(Coverage, "_passes", noting_thread)
    X, y = loans()
    alone = rt.RuleClassifier(n_jobs=1).fit(X, y).rules_
    assert rt.RuleClassifier(n_jobs=3).fit(X, y).rules_ == alone
    assert threads == {threading.current_thread()}


@pytest.mark.slow
def test_threads_and_row_order_change_nothing():
    X, y = mixed_table(0, 600)
    assert str(rt.RuleClassifier(n_jobs=1).fit(X, y).rules_) == str(
        rt.RuleClassifier(n_jobs=3).fit(X[::-1], y[::-1]).rules_
    )


@pytest.mark.slow
def test_the_command_line_takes_budgets_and_fails_a_missed_target(cli):
    for name, (X, y) in {
        "train.csv": rare(0, 600),
        "test.csv": (rare(1, 600)[0], rare(2, 600)[1]),
    }.items():
        pd.DataFrame(X).add_prefix("x").assign(state=y).to_csv(name, index=False)
    flags = (
        "--max-rules 2 --max-rule-length 1 --min-sensitivity 0.8 --pos-label ill --test test.csv "
        "--out out"
    )
    run = cli("fit", "train.csv", "--target", "state", *flags.split())
    assert run.code == 1
    assert "misses the target of 80.0%" in run.out
    assert rt.load("out/model.json").rules_.n_conditions <= 2
