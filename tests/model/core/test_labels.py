"""Names for readers. The rows are synthetic."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import ruletree as rt
from ruletree.model.core.predictor import predictor_of

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "bili": RANDOM.uniform(0, 6, 400).round(1),
        "sx": pd.Categorical(RANDOM.choice(["mm", "ff"], 400)),
    }
)
Y = ((X["bili"] > 2) & (X["sx"] == "mm") ^ (RANDOM.random(400) < 0.05)).astype(int).rename("evt")
NAMES = {
    "labels": {"bili": "Bilirubin", "sx": "Sex", "evt": "Outcome"},
    "units": {"bili": "mg/dL"},
    "class_names": {1: "died"},
    "value_labels": {"sx": {"mm": "male", "ff": "female"}},
}
ROW = X[(X["bili"] > 4) & (X["sx"] == "mm")][:1]
READABLE = {
    "tree": lambda: rt.TreeClassifier(missing="branch").fit(X, Y),
    "rules": lambda: rt.RuleClassifier().fit(X, Y),
    "card": lambda: rt.ScorecardClassifier().fit(X, Y),
    "written": lambda: rt.parse_rules("IF bili > 2 AND sx is mm THEN 1\nOTHERWISE 0", X, Y),
}
MODELS = READABLE | {
    "forest": lambda: rt.ForestClassifier(9, random_state=0).fit(X, Y),
    "neighbours": lambda: rt.KNNClassifier(5).fit(X, Y),
    "booster": lambda: rt.import_model(HistGradientBoostingClassifier(max_iter=20).fit(X, Y), X),
}


def own_names_in(text):
    return [name for name in ("bili ", "sx", "is mm", "is ff", "evt") if name in text]


@pytest.mark.parametrize("kind", MODELS)
def test_an_explanation_shows_them_and_what_programs_read_does_not(kind, tmp_path):
    plain = MODELS[kind]()
    before = str(plain.explain(ROW)[0])
    names = NAMES | {"labels": {"bili": "Bilirubin", "sx": "Sex"}} if kind == "booster" else NAMES
    labelled = rt.with_labels(plain, **names)
    assert type(labelled) is type(plain)
    assert str(plain.explain(ROW)[0]) == before
    rt.save(labelled, tmp_path / "model.json")
    for model in labelled, rt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(labelled)):
        explanation = model.explain(ROW)[0]
        assert "= died" in str(explanation)
        assert "Bilirubin (mg/dL)" in str(explanation)
        assert not own_names_in(str(explanation))
        assert explanation.to_dict() == plain.explain(ROW)[0].to_dict()
        assert np.array_equal(model.predict_proba(X), plain.predict_proba(X))
        assert model.predict(X).tolist() == plain.predict(X).tolist()
        assert str(predictor_of(model)) == str(predictor_of(plain))


@pytest.mark.parametrize("kind", READABLE)
@pytest.mark.sweep(quick=2)
def test_pages_and_diagrams_show_them_with_the_same_figures(kind, tmp_path):
    plain = READABLE[kind]()
    model = rt.with_labels(plain, **NAMES)
    for export in rt.to_sql, rt.to_pmml, rt.to_python, rt.to_sympy:
        assert str(export(model)) == str(export(plain))
    assert predictor_of(model).shown.is_counted
    source = rt.to_graphviz(model, highlight=ROW).source
    assert source == rt.to_graphviz(plain, highlight=ROW, **NAMES).source
    audit = rt.audit(model, X, Y, adverse=1, sensitive_features="sx")
    pages = [
        source,
        rt.report(model, X, Y, X, Y).to_markdown(),
        rt.compare(
            rt.parse_rules("IF bili > 5 THEN 1\nOTHERWISE 0", X, Y), model, X, Y
        ).to_markdown(),
        audit.explain(ROW)[0].to_html(),
        predictor_of(model)._repr_html_(),
    ]
    for page in pages:
        assert "died" in page
        assert "Bilirubin" in page
        assert not own_names_in(page), page
    assert "| female" in audit.to_markdown()
    audit.save(tmp_path)
    verification = rt.verify(tmp_path, X, Y)
    assert (verification.differences, verification.not_recomputed) == ([], [])


def test_plots_show_them():
    model = rt.with_labels(rt.KNNClassifier(5).fit(X, Y), **NAMES)
    for ax in rt.plot_regions(model, X, Y), rt.plot_neighbors(model.explain(ROW)[0]):
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("Bilirubin (mg/dL)", "Sex")
        assert any("died" in text.get_text() for text in ax.get_legend().get_texts())
    curve = rt.with_labels(rt.KernelRegressor(bandwidth=1).fit(X, Y), labels=NAMES["labels"])
    assert rt.plot_fit(curve, query=ROW).get_ylabel() == "Outcome"


def test_they_add_to_those_that_a_model_has():
    model = rt.with_labels(rt.with_labels(READABLE["tree"](), **NAMES), class_names={0: "lived"})
    assert model.tree_.shown.target.classes == ("lived", "died")
    assert list(model.tree_.shown.schema.positions) == ["Bilirubin (mg/dL)", "Sex"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"labels": {"billi": "B"}}, "labels: There is no column 'billi'"),
        ({"labels": {"bili": "sx"}}, "the same name"),
        ({"units": "mg"}, "units must be a mapping"),
        ({"class_names": {2: "x"}}, "class_names: There is no class 2"),
        ({"class_names": {0: "x", 1: "x"}}, "the same name"),
        ({"value_labels": {"bili": {1: "x"}}}, "no column of categories 'bili'"),
        ({"value_labels": {"sx": {"m": "x"}}}, "no category 'm'"),
    ],
)
def test_a_mistake_in_them_is_named(names, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.with_labels(READABLE["tree"](), **names)
