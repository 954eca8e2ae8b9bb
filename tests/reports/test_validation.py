import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from support import loans, mixed_table

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

X, Y = loans()
NUMBERS = X[["months", "age", "instalment band"]]


def same_folds(validation):
    return PredefinedSplit(validation.predictions["fold"].astype(int))


def test_figures_equal_scikit_learns_on_the_same_folds():
    learner = LogisticRegression(tol=1e-10, max_iter=999)
    found = rt.validate(learner, NUMBERS, Y, cv=5)
    folds = same_folds(found)
    risks = cross_val_predict(learner, NUMBERS, Y, cv=folds, method="predict_proba")[:, 0]
    assert found.pos_label == "bad"
    assert found.predictions["positive_probability"].to_numpy() == pytest.approx(risks, abs=1e-5)
    assert found.accuracy == pytest.approx(cross_val_score(learner, NUMBERS, Y, cv=folds).mean())
    areas = cross_val_score(learner, NUMBERS, Y, cv=folds, scoring="roc_auc")
    assert found.folds["auc"].to_numpy() == pytest.approx(areas)
    assert found.intervals["auc"][0] < found.auc == pytest.approx(areas.mean())
    assert found.brier == pytest.approx(metrics.brier_score_loss(Y == "bad", risks), abs=1e-6)
    assert found.folds["event_rate"].tolist() == [0.3] * 5
    assert found.calibration["rows"].sum() == 1000
    assert not hasattr(learner, "coef_")
    assert found.estimator.coef_ == pytest.approx(learner.fit(NUMBERS, Y).coef_)


def test_a_regressor_is_validated():
    found = rt.validate(LinearRegression(), NUMBERS, X["amount"], cv=4)
    predicted = cross_val_predict(LinearRegression(), NUMBERS, X["amount"], cv=same_folds(found))
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(X["amount"], predicted))
    assert "4-fold cross-validation" in str(found)


def test_a_model_without_skill_has_an_auc_of_one_half():
    y = np.arange(47) % 4 == 0
    found = rt.validate(DummyClassifier(), np.arange(47.0)[:, None], y, cv=5)
    assert metrics.roc_auc_score(y, found.predictions["positive_probability"]) < 0.48
    assert found.auc == 0.5


def test_the_order_of_the_rows_makes_no_difference():
    X, y = mixed_table(0)
    order = np.random.default_rng(0).permutation(len(y))
    first = rt.validate(rt.TreeClassifier(), X, y, cv=4)
    second = rt.validate(rt.TreeClassifier(), X.iloc[order], y.iloc[order], cv=4)
    assert str(first) == str(second)
    assert first.predictions.equals(second.predictions.sort_index())


def visits():
    """Synthetic. The outcome is the patient's own, and unrelated to what tells patients apart."""
    random = np.random.default_rng(0)
    patients = pd.DataFrame(random.normal(size=(120, 3)), columns=[*"abc"])
    patients["outcome"] = random.random(120) < 0.4
    table = patients.loc[np.repeat(range(120), 4)].rename_axis("patient_id").reset_index()
    table[[*"abc"]] += random.normal(0, 0.01, (480, 3))
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 50, 480), "D")
    return table


def test_a_patients_rows_stay_in_one_fold():
    table = visits()
    X, y = table[["patient_id", *"abc"]], table["outcome"]
    with pytest.warns(rt.RuletreeWarning, match="Repeated id: in “patient_id”"):
        assert rt.validate(rt.KNNClassifier(1), X, y, cv=5).auc > 0.95
    found = rt.validate(rt.KNNClassifier(1), X, y, cv=5, groups="patient_id")
    assert found.auc < 0.62
    assert list(found.estimator.feature_names_in_) == [*"abc"]
    assert found.predictions.groupby(table["patient_id"])["fold"].nunique().max() == 1
    assert np.ptp(found.folds["event_rate"]) < 0.05
    shuffled = table.sample(frac=1, random_state=0)
    again = rt.validate(
        rt.KNNClassifier(1),
        shuffled[[*"abc"]],
        shuffled["outcome"],
        cv=5,
        groups=shuffled["patient_id"],
    )
    assert again.predictions.sort_index().equals(found.predictions)


class NoLookingAhead(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.last_ = X["clock"].max()
        return self

    def predict(self, X):
        return (X["clock"] > self.last_).to_numpy()


def test_each_period_is_predicted_from_earlier_rows_only():
    table = visits()
    X = table[["day"]].assign(clock=table["day"].dt.day_of_year)
    found = rt.validate(NoLookingAhead(), X, table["outcome"], cv=3, time="day")
    assert found.predictions["prediction"].all()
    assert 340 < found.n_rows < 380
    for line in found.folds.itertuples():
        first, last = line.fold.split(" to ")
        assert line.rows == table["day"].between(first, last).sum()
        assert line.fold in str(found)


def test_a_real_rule_comes_back_in_every_fold():
    y = np.where(X["months"] > 24, "bad", "good")
    found = rt.validate(rt.RuleClassifier(), NUMBERS, y, cv=4)
    assert found.recurrence["recurrence"].tolist() == [1.0]
    noisy = rt.validate(rt.TreeClassifier(pruning=None, max_depth=5), NUMBERS, Y, cv=4)
    assert noisy.recurrence["recurrence"].min() < 0.5


def test_a_class_that_one_fold_never_sees():
    y = Y.mask(Y.index == 0, "fraud")
    found = rt.validate(rt.TreeClassifier(), NUMBERS, y, cv=3)
    assert found.confusion_matrix.loc["fraud"].tolist()[1] == 0
    assert found.confusion_matrix.to_numpy().sum() == 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"groups": "patient"}, "groups: There is no column 'patient'"),
        ({"groups": [1, 2]}, "groups has 2 rows"),
        ({"groups": np.arange(1000) % 3}, "10 folds need as many groups"),
        ({"groups": [None, *range(999)]}, "missing in 1 row"),
        ({"time": X["housing"]}, "must hold dates or numbers"),
        ({"pos_label": "ugly"}, "pos_label: There is no class"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.validate(DummyClassifier(), NUMBERS, Y, **options)


@pytest.mark.slow
def test_a_cross_validated_fit_saves_the_model_of_all_rows_and_says_so(cli):
    table = visits()
    table.to_csv("visits.csv", index=False)
    command = [
        "fit",
        "visits.csv",
        "--target",
        "outcome",
        "--out",
        "out",
        "--model",
        "tree",
        "--id",
        "patient_id",
    ]
    run = cli(*command, "--ignore", "day", "--cv", 4)
    assert (run.code, "Repeated id" in run.err) == (0, False)
    X, y = table[[*"abc"]], table["outcome"]
    expected = rt.validate(rt.load("out/model.json"), X, y, cv=4, groups=table["patient_id"])
    findings = json.loads(Path("out/report.json").read_bytes())
    assert findings["training_rows"] == findings["measured_rows"] == 480
    assert findings["figures"]["auc"]["value"] == pytest.approx(expected.auc)
    assert "It was fitted on all rows" in Path("out/report.html").read_text("utf-8")
    assert "2024-02-19" in cli(*command, "--time", "day", "--cv", 2).out
    assert "--time needs --cv" in cli(*command, "--time", "day").err


def test_a_held_out_split_keeps_a_patients_rows_together(cli):
    visits().to_csv("visits.csv", index=False)
    command = (
        "fit visits.csv --target outcome --out out --model knn --set n_neighbors=1 --ignore day"
    )
    assert cli(*command.split(), "--id", "patient_id", "--test-size", 0.25).code == 0
    findings = json.loads(Path("out/report.json").read_bytes())
    assert findings["measured_rows"] == 120
    assert findings["figures"]["accuracy"]["value"] < 0.75
