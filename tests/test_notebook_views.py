"""What a notebook shows of an estimator and of an explanation. The table is synthetic."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import ruletree as rt

CARD = """Start from 100.
+2 for each unit of area from 10 to 50
+3 for each unit of area from 20 to 50, if garden is yes
"""


@pytest.fixture
def houses():
    area = np.arange(10.0, 70.0)
    return pd.DataFrame({"area": area, "garden": np.resize(["no", "yes"], 60)}), 100 + 2 * area


def test_an_estimator_shows_its_parameters_until_it_has_a_model(houses):
    estimator = rt.ScorecardRegressor()
    assert "ScorecardRegressor" in estimator._repr_mimebundle_()["text/html"]
    shown = estimator.fit(*houses)._repr_mimebundle_()["text/html"]
    assert shown == estimator.scorecard_._repr_html_()


def test_an_explanation_shows_what_a_slope_that_does_not_apply_would_give(houses):
    X, y = houses
    framed = rt.parse_rules(CARD, X, y).explain(X[X["area"] == 30])[0]._repr_html_()
    text = " ".join(re.sub(r"<[^>]*>", " ", html.unescape(framed).split("<body")[1]).split())
    assert "it predicts 140" in text
    assert re.search(r"if garden is yes 30; no \+30\b", text)  # 3 for each of 10 units.
