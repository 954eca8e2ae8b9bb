"""Curves, tests and figures for follow-up times, against scikit-survival's. All synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sksurv import metrics
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from support import follow_up_table

import ruletree as rt
from ruletree.outcomes.follow_up.curves import kaplan_meier, log_rank, packed

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
LEARNERS = [rt.ScorecardSurvival, rt.TreeSurvival]


def structured(y):
    return Surv.from_dataframe("event", "time", y)


def encoded(y):
    return packed(y["event"].to_numpy(), y["time"].to_numpy(float))


def risk_by(y, horizon):
    times, survival = kaplan_meier_estimator(y["event"], y["time"])
    return 1 - np.append(1, survival)[np.searchsorted(times, horizon, "right")]


@pytest.mark.parametrize("seed", range(3))
def test_a_curve_and_its_band(seed):
    _, y = follow_up_table(seed)
    times, survival, limits = kaplan_meier_estimator(y["event"], y["time"], conf_type="log-log")
    curve = kaplan_meier(encoded(y), np.ones(len(y)), np.append(0, times))
    inside = (survival > 0) & (survival < 1)
    assert curve.band()[:, 1:][:, inside] == pytest.approx(np.vstack([survival, limits])[:, inside])
    assert curve.at_risk[1:].tolist() == [(y["time"] >= time).sum() for time in times]


@pytest.mark.parametrize("seed", range(3))
def test_the_log_rank_test(seed):
    X, y = follow_up_table(seed)
    is_first = (X["u"] > 0).to_numpy()
    expected, _, by_group, _ = compare_survival(structured(y), is_first, return_stats=True)
    statistic, table = log_rank(encoded(y), np.ones(len(y)), is_first)
    assert statistic == pytest.approx(expected)
    assert table[::-1] == pytest.approx(by_group[["counts", "observed", "expected"]].to_numpy())


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("seed", range(2))
def test_concordance_brier_score_and_calibration(learner, seed):
    model = learner(horizon=15).fit(*follow_up_table(seed))
    X, y = follow_up_table(seed + 10)
    risks, figures = model.predict(X), rt.evaluate(model, X, y)
    concordance = metrics.concordance_index_censored(y["event"], y["time"], risks, tied_tol=0)[0]
    assert figures.concordance == pytest.approx(concordance) == model.score(X, y)
    assert concordance > 0.55
    _, (brier,) = metrics.brier_score(structured(y), structured(y), 1 - risks[:, None], [15])
    assert figures.brier == pytest.approx(brier)
    assert figures.observed_over_expected == pytest.approx(risk_by(y, 15) / risks.mean())
    for name in "concordance", "brier", "observed_over_expected":
        low, high = figures.intervals[name]
        assert low < getattr(figures, name) < high


def test_the_intervals_cover_the_figures_of_the_population():
    X, y = follow_up_table(0, 24_000)
    model = rt.TreeSurvival(horizon=15).fit(X[:400], y[:400])
    truth, starts = rt.evaluate(model, X, y), range(0, len(X), 200)
    samples = [rt.evaluate(model, X[at : at + 200], y[at : at + 200]) for at in starts]
    for name in "concordance", "brier", "observed_over_expected":
        low, high = np.transpose([sample.intervals[name] for sample in samples])
        assert np.mean((low <= getattr(truth, name)) & (getattr(truth, name) <= high)) >= 0.9


def test_a_written_card_gets_the_risks_of_a_cox_regression_on_its_total():
    X, y = follow_up_table(1, 3000)
    card = rt.parse_rules("+2 u > 0\n+1 v > 1\n-1 c is a\nHORIZON 15", X, y)
    totals = card.total(X)[:, None]
    cox = CoxPHSurvivalAnalysis(ties="breslow").fit(totals, structured(y))
    assert card.slope == pytest.approx(cox.coef_[0], rel=0.005)
    expected = np.array(
        [curve([5, 15, 40]) for curve in cox.predict_survival_function(totals[:30])]
    )
    assert card.predict_survival(X[:30], [5, 15, 40]) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_risk_is_one_less_the_survival_at_the_horizon(learner):
    X, y = follow_up_table(2)
    model = learner().fit(X, y)
    assert 0.25 <= np.mean(y["time"] >= model.horizon_) <= 0.55
    survival = model.predict_survival(X, times=[0, 3, model.horizon_, y["time"].max()])
    assert model.predict(X) == pytest.approx(1 - survival[:, 2])
    assert np.all(survival[:, 0] == 1)
    assert np.all(np.diff(survival) < 0)
    assert model.predict(X).mean() == pytest.approx(risk_by(y, model.horizon_), abs=0.03)
    with pytest.raises(rt.RuletreeError, match="to the last follow-up"):
        model.predict_survival(X, times=[1000])


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_line_of_a_risk_table_has_its_own_rows_estimate(learner):
    X, y = follow_up_table(3)
    model = learner(horizon=10, **{} if learner is rt.TreeSurvival else {"max_conditions": 2})
    risks = model.fit(X, y).predict(X)
    table = rt.risk_table(model, X, y)
    assert table["risk"].is_monotonic_decreasing
    assert table["rows"].sum() == len(X)
    for line in table.drop_duplicates("risk", keep=False).query("at_risk > 0").itertuples():
        assert line.event_rate == pytest.approx(risk_by(y[np.isclose(risks, line.risk)], 10))


def test_each_leaf_shows_the_estimate_of_its_own_training_rows():
    X, y = follow_up_table(4)
    tree = rt.TreeSurvival(horizon=10).fit(X, y)
    deciders, frame = rt.to_rules(tree).apply(X), rt.to_frame(tree)
    assert np.array_equal(rt.to_rules(tree).predict(X), tree.predict(X))
    for index, line in frame.query("at_risk > 0").iterrows():
        assert line["kaplan_meier"] == pytest.approx(risk_by(y[deciders == index], 10))
        assert line["at_risk"] == (y["time"][deciders == index] >= 10).sum()


def test_simplify_keeps_conditions_by_the_log_rank_test():
    X, y = follow_up_table(5, 1000)
    tree = rt.TreeSurvival(max_leaf_nodes=20, pruning=None).fit(X, y)
    rules = rt.simplify(tree, X, y)
    assert 0 < rules.n_conditions < rt.to_rules(tree).n_conditions
    first, rows = rules[0], rules.encode(X)
    test = first.evidence.tests[0]
    others = rt.Rule([own for own in first.conditions if own != test.condition], 0)
    among = others.matches(rows, rules.schema)
    passes = rt.Rule([test.condition], 0).matches(rows, rules.schema)
    assert test.test == "log_rank"
    assert test.p_value == pytest.approx(compare_survival(structured(y[among]), passes[among])[1])


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_form_of_y_the_order_of_the_rows_and_counts_give_one_model(learner):
    X, y = follow_up_table(6)
    expected = learner(horizon=12).fit(X, y).predict(X)
    order = np.random.default_rng(0).permutation(len(X))
    named = Surv.from_arrays(y["event"], y["time"], "died", "days")
    for table, given in (
        (X, named),
        (X, y.astype(int).to_dict("list")),
        (X.iloc[order], y.iloc[order]),
    ):
        assert np.array_equal(learner(horizon=12).fit(table, given).predict(X), expected)
    counts = np.arange(len(X)) % 3
    repeated = np.repeat(np.arange(len(X)), counts)
    twice = learner(horizon=12).fit(X.iloc[repeated], y.iloc[repeated]).predict(X)
    assert learner(horizon=12).fit(X, y, counts).predict(X) == pytest.approx(twice)


@pytest.mark.parametrize("learner", LEARNERS)
def test_noise_seldom_gets_a_rule(learner):
    tables = (follow_up_table(seed, 200, strength=0) for seed in range(30))
    assert sum(np.ptp(learner().fit(X, y).predict(X)) > 0 for X, y in tables) <= 3


def test_a_tree_finds_a_step_that_holds_in_one_group_only():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"arm": random.choice(["a", "b"], 1500), "age": random.integers(30, 90, 1500)})
    times = random.exponential(np.where((X["arm"] == "b") & (X["age"] > 60), 2, 10))
    y = {"event": times < 12, "time": np.minimum(times, 12)}
    risks = rt.TreeSurvival(horizon=3).fit(X, y).predict({"arm": [*"aabb"], "age": [55, 65] * 2})
    assert risks == pytest.approx(1 - np.exp(-3 / np.array([10, 10, 10, 2])), abs=0.06)


def test_a_constrained_card_is_proved_monotonic_and_compared():
    X, y = follow_up_table(7)
    free = rt.ScorecardSurvival().fit(X, y)
    against = rt.ScorecardSurvival(monotonic_cst={"v": -1}).fit(X, y)
    assert rt.prove(against, monotonic_cst={"v": -1}).holds
    assert rt.prove(free, monotonic_cst={"v": -1}).holds is False
    assert rt.compare(free, free.scorecard_).equivalent
    comparison = rt.compare(free, rt.TreeSurvival().fit(X, y), X, y)
    assert comparison.equivalent is False
    assert "Kaplan–Meier risk" in comparison.to_html()


def test_validation_is_below_the_training_figure():
    X, y = follow_up_table(8)
    model = rt.ScorecardSurvival(horizon=12)
    validation = rt.validate(model, X, y, cv=4)
    assert 0.6 < validation.concordance < model.fit(X, y).score(X, y)
    assert "Brier" in str(validation)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("change", "horizon", "message"),
    [
        ({"time": [-1, 2, 3, 4]}, None, "'time' is negative in 1 row"),
        ({"time": [1, None, 3, 4]}, None, "'time' is missing in 1 row, first at position 1"),
        ({"time": pd.to_timedelta([1, 2, 3, 4], "D")}, None, "as a number"),
        ({"time": [0, 0, 0, 0]}, None, "Every follow-up time in 'time' is 0"),
        ({"event": [0, 0, 0, 0]}, None, "No row has the event"),
        ({"event": [1, 2, 2, 1]}, None, "must be True or 1 for an event"),
        ({}, 5, "horizon 5 is past the last follow-up, at 4"),
        ({}, 0.5, "No event comes by the horizon"),
    ],
)
def test_bad_follow_up_is_refused(learner, change, horizon, message):
    y = {"event": [1, 0, 1, 0], "time": [1, 2, 3, 4]} | change
    with pytest.raises(rt.RuletreeError, match=message):
        learner(horizon=horizon).fit({"x": [1, 2, 3, 4]}, y)


def test_a_model_and_a_y_of_different_kinds_are_refused():
    X, y = follow_up_table(0, 50)
    with pytest.raises(rt.RuletreeError, match="needs follow-up times"):
        rt.TreeSurvival().fit(X, y["time"])
    with pytest.raises(rt.RuletreeError, match="only ScorecardSurvival and TreeSurvival"):
        rt.TreeClassifier().fit(X, y)
    with pytest.raises(rt.RuletreeError, match="HORIZON 365"):
        rt.parse_rules(str(rt.ScorecardSurvival().fit(X, y).scorecard_), X)


def test_similar_cases_show_how_long_each_was_followed():
    X, y = follow_up_table(0)
    model = rt.ScorecardSurvival(horizon=15).fit(X, y)
    (cases,) = rt.similar_cases(model, X[:1], train=X, train_target=y, n_neighbors=30)
    event, time = y.iloc[cases.neighbors].to_numpy(float).T
    expected = np.where((event == 0) & (time < 15), np.nan, event * (time <= 15))
    assert np.array_equal(cases.targets, expected, equal_nan=True)
    assert f"{'at' if event[0] else 'none by'} {time[0]:.0f}" in str(cases)
    assert f"{np.isnan(expected).sum()} were last seen before then" in cases.to_html()
    assert None in cases.to_dict()["targets"]


def test_a_pipeline_and_a_search_are_measured():
    X, y = follow_up_table(0)
    X, bare = X[["u", "v"]], rt.TreeSurvival(threshold="midpoint")
    pipeline = make_pipeline(FunctionTransformer(np.negative), bare)
    expected = rt.validate(bare, -X, y, cv=3).concordance
    assert rt.validate(pipeline, X, y, cv=3).concordance == pytest.approx(expected, abs=0.04)
    search = GridSearchCV(pipeline, {"treesurvival__max_depth": [0, 2]}, cv=2).fit(X, y)
    assert rt.evaluate(search, X, y).concordance == search.score(X, y)


def test_what_cannot_be_right_is_said():
    X, y = follow_up_table(0)
    with pytest.warns(rt.RuletreeWarning, match="Check the points' signs"):
        card = rt.parse_rules("-2 v > 0\nHORIZON 15", X, y)
    short = y.assign(time=y["time"] / 100, event=y["event"] & (y["time"] < 30))
    assert "No row was followed to the horizon" in str(rt.evaluate(card, X, short))
    assert "short_follow_up" in [own.code for own in rt.audit(card, X, short, threshold=0.5).alerts]
    with pytest.raises(rt.RuletreeError, match="from 0 to 1, not 40"):
        rt.prove(card, "IF v > 1 THEN risk > 40")
    with pytest.raises(rt.RuletreeError, match='the columns "event" and "time"'):
        rt.TreeSurvival().fit(X, y.set_axis(["died", "days"], axis=1))
