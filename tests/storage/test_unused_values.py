"""Nothing that is saved holds values of a column that the model does not use.

All tables here are synthetic, and each personal value contains the word "secret".
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "name": [f"secret name {row}" for row in range(300)],
        "email": [f"secret{number}@example.org" for number in RANDOM.integers(0, 600, 300)],
        "salary": RANDOM.integers(20, 90, 300),
        "clinic": RANDOM.choice(["secret east", "secret west"], 300),
        "stage": pd.Categorical(RANDOM.choice(["secret I", "secret II"], 300), ordered=True),
    }
)
Y = pd.Series(np.where(X["salary"] > 50, "high", "low"), name="band")
MODELS = {
    "rules": lambda: rt.RuleClassifier().fit(X, Y),
    "card": lambda: rt.ScorecardClassifier(max_conditions=1).fit(X, Y),
    "tree": lambda: rt.TreeClassifier().fit(X, Y),
    "numbers": lambda: rt.TreeRegressor(max_depth=1).fit(X[["salary", "stage"]], X["salary"]),
    "forest": lambda: rt.ForestClassifier(3, max_features=None, random_state=0).fit(X, Y),
    "written": lambda: rt.parse_rules("IF salary > 50 THEN high OTHERWISE low", X, Y),
    "simplified": lambda: rt.simplify(
        rt.parse_rules(
            'IF salary > 50 AND clinic is "secret east" THEN high\n'
            "IF salary > 50 THEN high OTHERWISE low",
            X,
        ),
        X,
        Y,
    ),
    "imitation": lambda: rt.extract_rules(
        lambda rows: rows["salary"] > 50, X, n_queries=0, random_state=0
    ),
    "import": lambda: rt.import_model(
        HistGradientBoostingClassifier(max_iter=2).fit(X[["salary", "stage"]], Y),
        X[["salary", "stage"]],
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_file_and_a_pickle_hold_none_and_still_decide_alike(kind, tmp_path):
    model = MODELS[kind]()
    rows = X[list(getattr(model, "feature_names_in_", X))]
    rt.save(model, tmp_path / "model.json")
    assert b"secret" not in (tmp_path / "model.json").read_bytes() + pickle.dumps(model)
    for copy in rt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.predict(rows), model.predict(rows))
        assert str(copy.explain(rows[:1])[0]) == str(model.explain(rows[:1])[0])


def test_a_loaded_model_equals_its_original_and_takes_claims_on_any_column(tmp_path):
    rules = MODELS["written"]()
    rt.save(rules, tmp_path / "model.json")
    loaded = rt.load(tmp_path / "model.json")
    assert loaded == rules
    assert rt.compare(loaded, rules).equivalent
    assert rt.prove(loaded, 'IF clinic is "secret east" AND salary > 60 THEN high').holds
    refuted = rt.prove(loaded, 'IF clinic is "secret east" THEN high')
    assert refuted.counterexample["clinic"].tolist() == ["secret east"]
    assert rt.prove(loaded, ignores=["clinic", "stage"]).holds
    assert rt.with_labels(loaded, value_labels={"clinic": {"secret east": "East"}}) == rules


@pytest.mark.parametrize("flags", [[], ["--categorical", "name"], ["--id", "email"]])
def test_the_folders_of_a_fit_and_an_audit_hold_no_name_or_email(flags, cli):
    X[["name", "email", "salary"]].assign(band=Y).to_csv("staff.csv", index=False)
    fit = cli("fit", "staff.csv", "--target", "band", "--model", "tree", "--out", "fit", *flags)
    audit = "audit fit/model.json staff.csv --target band --adverse low --out audit"
    assert (fit.code, cli(*audit.split()).code) == (0, 0)
    assert [path for path in Path().glob("*/*") if b"secret" in path.read_bytes()] == []


def test_the_tree_for_comparison_shows_no_category_that_the_model_lacks(cli):
    table = X[["salary", "clinic"]].assign(band=Y.where(X["clinic"] == "secret east", "low"))
    table.to_csv("staff.csv", index=False)
    Path("policy.txt").write_text("IF salary > 50 THEN high OTHERWISE low")
    run = cli("fit", "staff.csv", "--target", "band", "--rules", "policy.txt", "--out", "fit")
    assert run.code == 0
    assert "For comparison" in Path("fit/tree.svg").read_text("utf-8")
    leaking = [path.name for path in Path("fit").iterdir() if b"secret" in path.read_bytes()]
    assert leaking == ["dictionary.csv"]
