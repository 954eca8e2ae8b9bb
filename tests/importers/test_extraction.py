import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from support import boosted, loans

import ruletree as rt


def test_a_function_of_the_original_columns_is_recovered():
    X, _ = loans()

    def policy(table):
        assert table.dtypes.equals(X.dtypes)
        return np.where((table["months"] > 24) & (table["housing"] == "rent"), "refuse", "grant")

    rules = rt.extract_rules(policy, X)
    assert np.array_equal(rules.predict(X), policy(X))
    assert (rules.n_conditions, rules.fidelity.overall, rules.fidelity.n_rows) == (2, 1, 250)


@pytest.mark.slow
def test_fidelity_equals_a_recount_and_every_output_says_imitation(tmp_path):
    X, y = loans()
    model = boosted(X).fit(X[:700], y[:700])
    rt.save(rt.extract_rules(model, X[:700], X_test=X[700:], max_rules=4), tmp_path / "rules.json")
    rules, said = rt.load(tmp_path / "rules.json"), pd.Series(model.predict(X[700:]))
    agrees, fidelity = said == rules.predict(X[700:]), rules.fidelity
    assert 0 < len(rules) <= 4
    assert (
        fidelity.baseline
        == said.value_counts(normalize=True).max()
        < fidelity.overall
        == agrees.mean()
    )
    assert fidelity.classes["fidelity"].to_dict() == pytest.approx(
        agrees.groupby(said).mean().to_dict()
    )
    assert fidelity.rules["fidelity"].dropna().tolist() == pytest.approx(
        agrees.groupby(rules.apply(X[700:])).mean().tolist()
    )
    logic = rt.to_sympy(rules)
    for output in (
        rules,
        rules._repr_html_(),
        rules.explain(X)[0],
        rt.to_graphviz(rules),
        rt.to_frame(rules).to_csv(),
        logic,
        logic.latex(),
        rt.to_sql(rules),
    ):
        assert "imitat" in str(output)


@pytest.mark.parametrize("convert", [np.asarray, polars.from_pandas])
@pytest.mark.slow
def test_a_regressor_is_imitated_on_arrays_and_polars_tables(convert):
    X = loans()[0][["months", "amount", "age"]]
    model = LinearRegression().fit(convert(X), X["months"] + X["age"] / 3)
    rules = rt.extract_rules(model, convert(X[:700]), X_test=convert(X[700:]), n_queries=1000)
    assert rules.fidelity.overall == pytest.approx(
        r2_score(model.predict(convert(X[700:])), rules.predict(convert(X[700:])))
    )
    assert rules.fidelity.overall > 0.85


def test_feature_names_may_be_an_iterator():
    X = np.arange(120.0).reshape(60, 2) % 7
    rules = rt.extract_rules(lambda rows: rows[:, 1] > 3, X, feature_names=iter(["p", "q"]))
    assert [condition.column for condition in rules[0].conditions] == ["q"]
