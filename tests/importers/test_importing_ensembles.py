"""Imported boosters and forests, against the libraries that fitted them."""

import json
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from ensembles import MODELS, NUMBERS, applicants, edge_rows, encoded, fitted, lgb, xgb
from scipy import sparse
from sklearn import ensemble as sk
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ruletree as rt
from ruletree._base.limits import MAX_BOOSTER_BYTES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_alike(ensemble, original, X):
    if hasattr(original, "predict_proba"):
        assert ensemble.predict(X).tolist() == original.predict(X).tolist()
        np.testing.assert_allclose(ensemble.predict_proba(X), original.predict_proba(X), 0, 1e-6)
    else:
        np.testing.assert_allclose(ensemble.predict(X), original.predict(X), 1e-6)


def saved(original, folder):
    if isinstance(original, xgboost.XGBModel | xgboost.Booster):
        original.save_model(folder / "model.json")
        return folder / "model.json"
    getattr(original, "booster_", original).save_model(folder / "model.txt")
    return folder / "model.txt"


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sweep(quick=2)
def test_an_import_answers_as_the_original_on_and_beside_each_threshold(name, tmp_path):
    original, ensemble, X, _ = fitted(name)
    takes_unknown = not isinstance(original, xgboost.XGBModel)
    rows = pd.concat([X, edge_rows(ensemble, X)]), edge_rows(ensemble, X, unknown=takes_unknown)
    rt.save(ensemble, tmp_path / "saved.json")
    copies = rt.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(ensemble))
    for model in ensemble, rt.import_model(original), *copies:
        for table in rows:
            assert_alike(model, original, table)


@pytest.mark.parametrize("name", [name for name in MODELS if name[:3] in ("xgb", "lig")])
@pytest.mark.sweep(quick=3)
def test_files_and_bare_boosters_answer_as_the_original(name, tmp_path):
    original, ensemble, X, _ = fitted(name)
    if hasattr(original, "steps"):
        X = original[0].transform(X)
        rows, original = X, original[-1]
    else:
        rows = edge_rows(ensemble, X)
    booster = original.get_booster() if name.startswith("xgb") else original.booster_
    for source in booster, saved(original, tmp_path), str(saved(booster, tmp_path)):
        assert_alike(rt.import_model(source), original, rows)
        assert_alike(rt.import_model(source, X), original, rows)


def test_xgboosts_raw_scores_are_reproduced_to_the_bit():
    X, y = applicants()
    original = xgb(n_estimators=300).fit(X, y)
    margins = original.predict(X, output_margin=True)
    assert np.array_equal(rt.import_model(original).decision_function(X), margins)


@pytest.mark.parametrize("margin", [0.0, 8e-8, 1e-7, 2e-7, -1e-7])
def test_a_score_that_xgboost_rounds_to_one_half_is_decided_as_there(margin, tmp_path):
    X, y = applicants()
    path = saved(xgb(n_estimators=1, base_score=0.5).fit(X, y), tmp_path)
    document = json.loads(path.read_text())
    (tree,) = document["learner"]["gradient_booster"]["model"]["trees"]
    for node in np.flatnonzero(np.array(tree["left_children"]) < 0):
        tree["split_conditions"][node] = margin
    path.write_text(json.dumps(document))
    original = xgb()
    original.load_model(path)
    assert_alike(rt.import_model(path), original, X)


def test_a_forests_tied_votes_go_to_the_same_class():
    original, ensemble, X, _ = fitted("forest")
    rows = edge_rows(ensemble, X)
    tied = rows[original.predict_proba(rows)[:, 0] == 0.5]
    assert len(tied) > 20
    assert_alike(ensemble, original, tied)
    assert {one.prediction for one in ensemble.explain(tied)} == {0}


def test_early_stopping(tmp_path):
    X, y = applicants()
    held_out = [applicants(1)]
    wrapper = xgb(n_estimators=200, early_stopping_rounds=5).fit(X, y, eval_set=held_out, verbose=0)
    booster = wrapper.get_booster()
    assert rt.import_model(wrapper).n_trees == wrapper.best_iteration + 1
    assert rt.import_model(booster).n_trees == wrapper.best_iteration + 6
    assert_alike(rt.import_model(saved(wrapper, tmp_path)), wrapper, X)

    stopping = [lightgbm.early_stopping(5, verbose=False)]
    light = lgb(n_estimators=500).fit(X, y, eval_set=held_out, callbacks=stopping)
    hist = sk.HistGradientBoostingClassifier(max_iter=500, early_stopping=True).fit(X, y)
    for original, n_rounds in (light, light.best_iteration_), (hist, hist.n_iter_):
        assert rt.import_model(original).n_trees == n_rounds < 500
        assert_alike(rt.import_model(original), original, X)


def test_classes_name_a_files_outputs_in_their_order(tmp_path):
    original, _, X, _ = fitted("lightgbm")
    ensemble = rt.import_model(saved(original, tmp_path), classes=["good", "bad"])
    assert ensemble.classes_.tolist() == ["good", "bad"]
    assert ensemble.predict(X).tolist() == [["good", "bad"][code] for code in original.predict(X)]
    np.testing.assert_allclose(ensemble.predict_proba(X), original.predict_proba(X), 0, 1e-9)
    for classes in ["a"], ["a", "a"], ["a", 1], "ab", {"a", "b"}, ["a", None]:
        with pytest.raises(rt.RuletreeError, match="classes must list 2 different names"):
            rt.import_model(original, classes=classes)
    with pytest.raises(rt.RuletreeError, match="predicts a number"):
        rt.import_model(fitted("lightgbm, number")[0], classes=["a", "b"])


def test_names_that_lightgbm_respelled_are_matched_where_that_is_certain(tmp_path):
    original, _, X, _ = fitted("lightgbm")
    path = saved(original, tmp_path)
    assert rt.import_model(path, X).schema.columns[0].name == "debt ratio"
    shuffled = X[X.columns[::-1]].assign(other=1)
    assert rt.import_model(path).predict(shuffled).tolist() == original.predict(X).tolist()
    with pytest.raises(rt.RuletreeError, match="could be 'debt ratio' or 'debt_ratio'"):
        rt.import_model(path, X.assign(debt_ratio=0))
    with pytest.raises(rt.RuletreeError, match=r"lacks.*'debt_ratio'"):
        rt.import_model(path, X.rename(columns={"debt ratio": "debt-ratio"}))


def test_lightgbms_ordered_and_integer_categories(tmp_path):
    X, y = applicants()
    ranks = pd.qcut(X["debt ratio"], 4, labels=["low", "fair", "high", "dire"])
    X = X.assign(**{"debt ratio": ranks, "late": X["late"].astype(int)})
    original = lgb().fit(X, y, categorical_feature=["home", "late", "sex"])
    path = saved(original, tmp_path)
    as_text = X.astype({"debt ratio": object, "home": object, "sex": object})
    for ensemble in rt.import_model(original, X), rt.import_model(path, as_text):
        assert ensemble.schema["debt ratio"].categories == ("low", "fair", "high", "dire")
        assert ensemble.schema["debt ratio"].is_ordered
        assert_alike(ensemble, original, X.assign(late=X["late"] * 3 - 1))


def test_lightgbm_does_not_guess_which_column_is_ordered(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.integers(0, 2, 200), "b": random.choice(["lo", "hi"], 200)})
    X["b"] = pd.Categorical(X["b"], ["lo", "hi"], ordered=True)
    original = lgb().fit(X, X["a"] ^ (X["b"] == "hi") | (random.random(200) < 0.2))
    with pytest.raises(rt.RuletreeError, match="does not say which column"):
        rt.import_model(saved(original, tmp_path))
    assert_alike(rt.import_model(saved(original, tmp_path), X.astype({"b": str})), original, X)


def test_xgboosts_categories_beyond_ascii_are_taken_from_the_rows(tmp_path):
    X, y = applicants()
    X["home"] = X["home"].cat.rename_categories({"own": "propriétaire", "rent": "賃貸"})
    original = xgb().fit(X, y)
    assert_alike(rt.import_model(saved(original, tmp_path), X), original, X)
    with pytest.raises(rt.RuletreeError, match="not all ASCII"):
        rt.import_model(saved(original, tmp_path))


def test_an_xgboost_file_without_category_names(tmp_path):
    original, _, X, _ = fitted("xgboost")
    path = saved(original, tmp_path)
    document = json.loads(path.read_text())
    del document["learner"]["gradient_booster"]["model"]["cats"]  # As before XGBoost 3.1.
    path.write_text(json.dumps(document))
    assert_alike(rt.import_model(path, X), original, X)
    with pytest.raises(rt.RuletreeError, match="only codes for the categories of column 'home'"):
        rt.import_model(path, X.astype({"home": object}))
    with pytest.warns(rt.RuletreeWarning, match="only codes"):
        rt.import_model(path)


def test_a_column_that_the_pipeline_drops_may_hold_anything():
    X, y = applicants()
    steps = make_column_transformer(("passthrough", NUMBERS))
    original = make_pipeline(steps, lgb()).fit(X, y)
    ensemble = rt.import_model(original)
    assert_alike(ensemble, original, X)
    assert rt.evaluate(ensemble, X, y).accuracy == original.score(X, y)


def test_sparse_input_is_not_misread_for_xgboost():
    X, y = applicants(missing=0)
    with pytest.raises(rt.RuletreeError, match="as missing, and not as 0"):
        rt.import_model(xgb().fit(X[NUMBERS].to_numpy(), y)).predict(sparse.csr_array(X[NUMBERS]))
    only_categories = make_pipeline(OneHotEncoder(handle_unknown="ignore"), xgb())
    only_categories.fit(X[["home", "sex"]], y)
    assert_alike(rt.import_model(only_categories), only_categories, X[["home", "sex"]])


class OwnForest(sk.RandomForestClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: xgboost.XGBClassifier(booster="gblinear"), "'gblinear'"),
        (lambda: xgb(missing=np.inf), "missing=inf"),
        (lambda: xgb(objective="binary:hinge"), "'binary:hinge'"),
        (lambda: xgb(objective="binary:logitraw"), "'binary:logitraw'"),
        (
            lambda: xgb("XGBRegressor", objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
            "several targets",
        ),
        (lambda: lgb(linear_tree=True), "linear_tree"),
        (lambda: lgb(zero_as_missing=True), "zero_as_missing"),
        (lambda: lgb("LGBMRegressor", reg_sqrt=True), "reg_sqrt"),
        (lambda: lgb("LGBMRegressor", objective=lambda y, p: (p - y, np.ones(len(y)))), "'custom'"),
        (lambda: sk.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()), "init"),
        (lambda: OwnForest(2), "its own predict"),
        (lambda: make_pipeline(PCA(2), lgb()), "PCA"),
        (lambda: sk.AdaBoostClassifier(n_estimators=2), "not AdaBoostClassifier"),
        (GaussianNB, "not GaussianNB"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(make, message):
    X, y = applicants(missing=0)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.import_model(make().fit(X[NUMBERS], y))


def test_zeros_that_xgboost_takes_as_missing_are_refused_by_name():
    with pytest.raises(rt.RuletreeError, match="sparse output"):
        rt.import_model(encoded(xgb(), sparse_threshold=1).fit(*applicants()))


@pytest.mark.parametrize("make", [xgb, lgb, sk.RandomForestClassifier])
def test_an_unfitted_model_is_refused(make):
    with pytest.raises(rt.RuletreeError, match="not fitted yet"):
        rt.import_model(make())


def test_other_files_are_refused_by_name(tmp_path):
    booster, light = fitted("xgboost")[0].get_booster(), fitted("lightgbm")[0].booster_
    contents = {
        "is a pickle": pickle.dumps(booster),
        "binary format of XGBoost": b"binf" + bytes(100),
        "dump of XGBoost": f"[{booster.get_dump(dump_format='json')[0]}]".encode(),
        "dump of LightGBM": json.dumps(light.dump_model()).encode(),
    }
    for message, content in contents.items():
        (tmp_path / "model").write_bytes(content)
        for read in rt.import_model, rt.load:
            with pytest.raises(rt.RuletreeError, match=message):
                read(tmp_path / "model")
    with pytest.raises(rt.RuletreeError, match="import_model reads it"):
        rt.load(saved(booster, tmp_path))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "model.txt").open("wb") as file:
        file.write(b"tree\n")
        file.truncate(MAX_BOOSTER_BYTES + 1)
    with pytest.raises(rt.RuletreeError, match="past the limit"):
        rt.import_model(tmp_path / "model.txt")


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "ruletree"])
@pytest.mark.slow
def test_a_damaged_file_is_refused_or_still_a_whole_model(library, tmp_path):
    X, y = applicants()
    original = (xgb if library == "xgboost" else lgb)(n_estimators=2).fit(X, y)
    path, read = saved(original, tmp_path), rt.import_model
    if library == "ruletree":
        rt.save(rt.import_model(original), path)
        read = rt.load
    content = path.read_bytes()
    end = content.find(b"\nparameters:") % len(content)
    digits = [at for at in range(end) if content[at : at + 1].isdigit()]
    random = np.random.default_rng(0)
    for length in random.integers(6, len(content) - 2, 30):
        path.write_bytes(content[:length])
        with pytest.raises(rt.RuletreeError):
            read(path)
    n_refused = 0
    for at in random.choice(digits, 400):
        other = random.choice(["0", "3", "-1", "", "x", "99999999999", "9" * 30, "1e999", "NaN"])
        path.write_bytes(content[:at] + other.encode() + content[at + 1 :])
        try:
            probabilities = read(path).predict_proba(X)
        except rt.RuletreeError:
            n_refused += 1
        else:
            assert np.allclose(probabilities.sum(axis=1), 1)
    assert n_refused > 50


@pytest.mark.slow
def test_files_are_read_without_their_libraries(tmp_path):
    paths = [str(saved(fitted(name)[0], tmp_path)) for name in ("xgboost", "lightgbm")]
    script = (
        "import sys; sys.modules.update(xgboost=None, lightgbm=None); import ruletree as rt;"
        "print([rt.import_model(path).n_trees for path in sys.argv[1:]])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "[12, 12]\n"
    )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sweep(quick=11)
def test_an_explanation_rebuilds_its_prediction_from_its_trees(name):
    _, ensemble, X, _ = fitted(name)
    rows = edge_rows(ensemble, X, 12, unknown=True)
    encoded_rows = ensemble.encode(rows)
    for row, one in enumerate(rt.explain(ensemble, rows)):
        assert one.prediction == ensemble.predict(rows)[row]
        assert one.base_value + one.contributions.sum() == pytest.approx(one.score, abs=1e-5)
        assert one.score in np.atleast_1d(ensemble.decision_function(rows)[row])
        for tree in range(ensemble.n_trees):
            assert rt.Rule(one.conditions(tree), 0).matches(encoded_rows, ensemble.schema)[row]
        assert len(json.loads(json.dumps(one.to_dict()))["trees"]) == ensemble.n_trees
        assert f"by {ensemble.n_trees} trees" in str(one)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram", "forest"])
def test_the_trees_that_are_drawn_add_up_to_the_ensemble(name):
    _, ensemble, X, _ = fitted(name)
    rows = edge_rows(ensemble, X)
    if name == "forest":
        total = np.mean([tree.predict_proba(rows) for tree in ensemble.trees], axis=0)
    else:
        total = ensemble.link.base_values[0] + sum(tree.predict(rows) for tree in ensemble.trees)
    np.testing.assert_allclose(total, ensemble.decision_function(rows), 0, 1e-5)
    assert "This is tree 3 of" in str(ensemble.trees[2])
    assert "digraph" in rt.to_graphviz(ensemble.trees[-1], highlight=rows.iloc[0]).source
    with pytest.raises(rt.RuletreeError, match=r"model\.trees\[0\]"):
        rt.to_graphviz(ensemble)
