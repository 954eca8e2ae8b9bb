import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from support import loans, mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, Y = loans()
X = X[["months", "age", "instalment band"]]
LEARNERS = {
    "rule": rt.RuleClassifier(class_weight="balanced", condition_price=1),
    "leaf": rt.TreeClassifier(pruning=None, max_depth=3),
    "band": LogisticRegression(),
}


@pytest.mark.parametrize("prevalence", [None, 0.04])
@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.sweep(quick=1)
def test_every_line_equals_a_recount(kind, prevalence):
    model = LEARNERS[kind].fit(X[:600], Y[:600])
    table = rt.risk_table(model, X[600:], Y[600:], prevalence=prevalence)
    assert (table.attrs["pos_label"], table.columns.name) == ("bad", "event: bad")
    assert table["risk"].is_monotonic_decreasing
    assert len(table) > 2
    is_bad = (Y[600:] == "bad").to_numpy()
    weights = np.ones(400)
    if prevalence:
        weights = np.where(is_bad, prevalence / is_bad.sum(), (1 - prevalence) / (~is_bad).sum())
    by_risk = np.argsort(-model.predict_proba(X[600:])[:, 0], kind="stable")
    ends = np.cumsum(table["rows"])
    assert ends.iloc[-1] == 400
    for line, end in zip(table.itertuples(), ends, strict=True):
        if line.rows == 0:
            continue
        own = by_risk[end - line.rows : end]
        flagged = np.isin(np.arange(400), by_risk[:end])
        rate = np.average(is_bad[own], weights=weights[own])
        assert (line.events, line.event_rate) == (is_bad[own].sum(), pytest.approx(rate))
        assert line.lift == pytest.approx(rate / np.average(is_bad, weights=weights))
        assert line.flagged == pytest.approx(np.average(flagged, weights=weights))
        assert line.sensitivity == pytest.approx(metrics.recall_score(is_bad, flagged))
        assert line.specificity == pytest.approx(metrics.recall_score(~is_bad, ~flagged))
        precision = metrics.precision_score(is_bad, flagged, sample_weight=weights)
        assert line.ppv == pytest.approx(precision)
        if end < 400:
            precision = metrics.precision_score(~is_bad, ~flagged, sample_weight=weights)
            assert line.npv == pytest.approx(precision)
        if prevalence is None:
            interval = stats.binomtest(line.events, line.rows).proportion_ci(method="wilson")
            assert (line.event_rate_low, line.event_rate_high) == pytest.approx(tuple(interval))
        assert line.event_rate_low <= rate + 1e-12 <= line.event_rate_high + 2e-12


def test_the_order_does_not_come_from_the_outcomes():
    model = LEARNERS["leaf"].fit(X, Y)
    opposite = Y.map({"bad": "good", "good": "bad"})
    first, second = (rt.risk_table(model, X, y, pos_label="bad") for y in (Y, opposite))
    assert first["rule"].equals(second["rule"])


def test_the_event_is_the_models_own_class_or_true_or_the_rarest():
    def event(model, y):
        return rt.risk_table(model.fit(X, y), X, y).attrs["pos_label"]

    assert event(rt.RuleClassifier(pos_label="good"), Y) == "good"
    assert event(rt.TreeClassifier(), Y == "good") is True
    assert event(rt.TreeClassifier(), Y.mask(Y.index < 50, "fraud")) == "fraud"


def test_the_rows_that_a_tree_blends_have_a_line_of_their_own():
    X, y = mixed_table(0)
    table = rt.risk_table(rt.TreeClassifier(missing="fractional").fit(X, y), X, y, pos_label="top")
    assert "blend" in table["rule"].tolist()
    assert (table["rows"].sum(), table["events"].sum()) == (300, np.sum(y == "top"))


@pytest.mark.slow
def test_a_report_has_the_table_of_its_held_out_rows():
    model = LEARNERS["rule"].fit(X[:600], Y[:600])
    report = rt.report(model, X[:600], Y[:600], X[600:], Y[600:])
    lines = report.to_dict()["risk_table"]["lines"]
    table = rt.risk_table(model, X[600:], Y[600:])
    assert [line["events"] for line in lines] == table["events"].tolist()
    assert "An event is a row with the outcome bad" in report.to_html()


def test_a_model_without_risks_is_refused():
    with pytest.raises(rt.RuletreeError, match="predict_proba"):
        rt.risk_table(LinearSVC().fit(X, Y), X, Y)
    with pytest.raises(rt.RuletreeError, match="not numbers"):
        rt.risk_table(rt.TreeRegressor().fit(X, X["age"]), X, X["age"])
