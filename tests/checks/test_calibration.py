"""The calibration slope, the Brier score and net benefit where rows are few or certain."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.tree import DecisionTreeClassifier

import ruletree as rt
from ruletree.checks.risks import calibration_blocks
from ruletree.outcomes.classes.calibration import CalibrationFigures

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def test_the_slope_leaves_out_pure_leaves_and_counts_their_errors():
    leaf = np.repeat([0, 1, 2, 3], 100)
    place = np.tile(np.arange(100), 4)
    X = pd.DataFrame({"leaf": leaf})
    model = DecisionTreeClassifier().fit(X, place < np.take([0, 20, 50, 80], leaf))
    y = place < np.take([3, 25, 45, 80], leaf)
    report = rt.audit(model, X, y, adverse=True)
    found = report.to_dict()["performance"]["calibration"]
    log_odds = logit(model.predict_proba(X)[100:, 1])
    fit = sm.Logit(y[100:], sm.add_constant(log_odds)).fit(disp=0)
    assert list(found["slope"].values()) == pytest.approx([fit.params[1], *fit.conf_int()[1]])
    assert (found["certain_rows"], found["certain_rows_wrong"]) == (100, 3)
    assert "leaves out 100 rows" in report.to_markdown()
    assert "wrong for 3 of them" in report.to_markdown()


@pytest.mark.parametrize(
    ("slope", "words"),
    [
        (0.05, "too extreme"),
        (1, "consistent with"),
        (2, "too close to the average"),
        (-1, "lower risks"),
    ],
)
def test_the_slope_is_worded_by_its_value_and_no_clip_bends_it(slope, words):
    random = np.random.default_rng(0)
    true_log_odds = random.normal(-1, 1, 3000).clip(max=1.5)
    is_positive = random.random(3000) < expit(true_log_odds)
    figures = CalibrationFigures.of(is_positive, expit(true_log_odds / slope))
    assert figures.slope.low < slope < figures.slope.high
    assert words in calibration_blocks(figures)[0]


@pytest.mark.parametrize(
    "risks", [[0, 0, 1, 1], [0.3] * 4, [0.1, 0.2, 0.8, 0.9], [0.1, 0.5, 0.5, 1 + 2e-16]]
)
def test_probabilities_that_allow_no_slope_say_so(risks):
    figures = CalibrationFigures.of(np.array([False, False, True, True]), np.array(risks))
    assert "no calibration slope" in calibration_blocks(figures)[0]
    assert 0 <= figures.brier.low <= figures.brier.value < figures.brier.high <= 1


def test_flagging_no_row_of_a_few_does_not_prove_a_net_benefit_of_zero():
    model = rt.TreeClassifier().fit({"x": [0, 1, 8, 9]}, [False, False, True, True])
    report = rt.audit(model, {"x": [0] * 20}, [False] * 19 + [True], adverse=True)
    for line in report.to_dict()["performance"]["net_benefit"]:
        benefit = line["decisions"]
        assert benefit["low"] < benefit["value"] == 0
        assert benefit["high"] > 0.05
