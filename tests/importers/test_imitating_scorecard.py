"""A scorecard as the surrogate of another model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import ruletree as rt
from ruletree.export.formats import export_model

# Synthetic.
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(900, 3)).round(2), columns=["a", "b", "c"])
Y = np.where(2 * X.a - X.b + RANDOM.logistic(size=900) > 1, "bad", "good")
MODEL = LogisticRegression().fit(X, Y)


@pytest.fixture(scope="module")
def card():
    return rt.extract_rules(MODEL, X[:600], X_test=X[600:], kind="scorecard", n_queries=1000)


def test_fidelity_is_the_agreement_on_held_out_rows(card, tmp_path):
    agrees = card.predict(X[600:]) == MODEL.predict(X[600:])
    assert (card.fidelity.n_rows, card.fidelity.overall) == (300, agrees.mean())
    assert card.fidelity.overall > 0.85
    assert (card.pos_label, card.n_conditions <= 10) == ("bad", True)
    assert np.abs(card.predict_proba(X) - MODEL.predict_proba(X)).mean() < 0.08
    rt.save(card, tmp_path / "card.json")
    assert str(rt.load(tmp_path / "card.json").fidelity) == str(card.fidelity)
    moved = replace(card, cut_off=card.cut_off + 2)
    assert moved.fidelity.overall == np.mean(moved.predict(X[600:]) == MODEL.predict(X[600:]))
    assert replace(card, points=[2 * worth for worth in card.points]).fidelity is None


def test_every_output_says_that_it_is_an_imitation(card):
    formats = ["text", "csv", "dot", "svg", "sympy", "latex", "sql"]
    outputs = [export_model(card, format).decode() for format in formats]
    outputs += [card._repr_html_(), str(card.explain(X[:1])[0]), str(rt.to_sympy(card))]
    for output in [*outputs, card.totals_table().to_csv()]:
        assert "imitation" in output


def test_a_threshold_moves_the_cut_off():
    card = rt.extract_rules(
        MODEL, X, kind="scorecard", n_queries=0, threshold=0.9, pos_label="good"
    )
    assert card.pos_label == "good"
    assert np.mean((card.predict(X) == "good") == (MODEL.predict_proba(X)[:, 1] >= 0.9)) > 0.85


@pytest.mark.filterwarnings("ignore:Column 'id' looks like an id")
def test_a_function_with_ids_and_a_sparse_model_can_be_imitated():
    table = X.sort_values("a", ignore_index=True).assign(id=np.arange(900))
    card = rt.extract_rules(lambda rows: rows.a > 0.5, table, kind="scorecard", n_queries=500)
    assert [column.name for column in card.needed_columns] == ["a"]
    assert card.fidelity.overall > 0.95
    matrix = sparse.csr_array(X.clip(0).to_numpy())
    card = rt.extract_rules(LogisticRegression().fit(matrix, Y), matrix, kind="scorecard")
    assert card.fidelity.overall > 0.85


@pytest.mark.parametrize("pos_label", ["bad", "good"])
def test_a_model_that_flags_nobody_gives_a_card_that_flags_nobody(pos_label):
    options = {"threshold": 1 - 1e-12, "pos_label": pos_label, "n_queries": 0}
    with pytest.warns(rt.RuletreeWarning, match="to every row"):
        card = rt.extract_rules(MODEL, X, kind="scorecard", **options)
    assert pos_label not in card.predict(X)


def test_three_classes_are_refused():
    with pytest.raises(rt.RuletreeError, match="needs two classes"):
        rt.extract_rules(LogisticRegression().fit(X, X.index % 3), X, kind="scorecard")


def test_max_rules_limits_the_conditions_of_a_card():
    card = rt.extract_rules(MODEL, X, kind="scorecard", n_queries=0, max_rules=2)
    assert card.n_conditions == 2


def test_fidelity_is_measured_on_more_rows_than_were_learnt_from():
    card = rt.extract_rules(MODEL, X[:200], X_test=X[200:], kind="scorecard", n_queries=0)
    agreement = np.mean(card.predict(X[200:]) == MODEL.predict(X[200:]))
    assert (card.fidelity.n_rows, card.fidelity.overall) == (700, pytest.approx(agreement))
