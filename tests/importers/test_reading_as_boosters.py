"""What a booster's library does to values, and what its file leaves out, against the library."""

import json
import pickle
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import polars
import pytest
import xgboost
from ensembles import NUMBERS, applicants, edge_rows, encoded, fitted, lgb, xgb
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ruletree as rt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_alike(ensemble, original, X):
    assert ensemble.predict(X).tolist() == original.predict(X).tolist()
    np.testing.assert_allclose(ensemble.predict_proba(X), original.predict_proba(X), 0, 1e-6)


def saved(model, path):
    getattr(model, "booster_", model).save_model(path)
    return path


def with_attribute(path, **meta):
    """As the estimators of XGBoost 1 wrote it."""
    document = json.loads(path.read_text())
    document["learner"]["attributes"]["scikit_learn"] = json.dumps(meta)
    path.write_text(json.dumps(document))
    return path


@cache
def with_code(code):
    X, y = applicants()
    X = X[NUMBERS].fillna(code)
    return xgb(missing=code).fit(X, y), X


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("code", [-999, 0, -1, 999999, -99.9])
def test_a_missing_code_that_is_known_stored_or_given_is_exact(code, tmp_path):
    original, X = with_code(code)
    path = saved(original, tmp_path / "model.json")
    stored = with_attribute(saved(original, tmp_path / "old.json"), missing=code)
    own = rt.import_model(original, X)
    rt.save(own, tmp_path / "saved.json")
    beside = np.nextafter(np.float32(code), np.float32([-np.inf, np.inf]))
    near = [code, np.nextafter(code, np.inf), *beside, *(beside / np.float64(2) + code / 2)]
    rows = edge_rows(own, X, 300)
    rows = rows.mask(rows.index.to_series() % 3 == 0, pd.Series(np.resize(near, 1000)[::2]), axis=0)
    for ensemble in (
        own,
        pickle.loads(pickle.dumps(own)),
        rt.load(tmp_path / "saved.json"),
        rt.import_model(path, missing=code),
        rt.import_model(original.get_booster(), X, missing=code),
        rt.import_model(stored),
        rt.import_model(xgboost.Booster(model_file=stored)),
    ):
        for table in X, rows, pd.DataFrame(np.repeat([near], 4, 0).T, columns=NUMBERS):
            assert_alike(ensemble, original, table)


@pytest.mark.slow
def test_a_missing_code_behind_steps_and_among_categories():
    X, y = applicants()
    steps = make_column_transformer(
        (SimpleImputer(strategy="constant", fill_value=0), NUMBERS),
        (OneHotEncoder(sparse_output=False), ["home", "sex"]),
    )
    for original in make_pipeline(steps, xgb(missing=0)), xgb(missing=0):
        assert_alike(rt.import_model(original.fit(X, y)), original, X)
    with pytest.raises(rt.RuletreeError, match=r"missing=0 .* a step changes the numbers"):
        rt.import_model(encoded(xgb(missing=0)).fit(X, y))


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("code", [-999, -9999, 999999, -99.9, -8888, 10**7])
def test_a_far_off_code_that_nothing_settles_is_refused(code, tmp_path):
    original, X = with_code(code)
    path = saved(original, tmp_path / "model.json")
    rt.save(rt.import_model(path), tmp_path / "saved.json")
    for use in (
        lambda: rt.import_model(path, X),
        lambda: rt.import_model(original.get_booster(), X),
        lambda: rt.load(tmp_path / "saved.json").predict(X),
        lambda: rt.audit(original.get_booster(), X, adverse=1),
    ):
        with pytest.raises(rt.RuletreeError, match=f"--missing {code}, "):
            use()
    as_number = xgb()
    as_number.load_model(path)
    assert_alike(rt.import_model(path, missing=np.nan), as_number, X)


def test_ordinary_extremes_are_not_taken_for_codes(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "skewed": random.lognormal(8, 2, 600).round(),
            "sign": random.choice([-1, 1], 600),
            "mostly zero": random.integers(1000, 1100, 600) * (random.random(600) < 0.3),
            "change": random.integers(-5, 40, 600),
            "price": random.integers(1, 11, 600) * 100 - 1,
        }
    )
    y = X.rank().sum(axis=1) + random.normal(0, 100, 600) > 1500
    original = xgb().fit(X, y)
    ensemble = rt.import_model(saved(original, tmp_path / "model.json"))
    for size in 1, 5, 30, 600:
        for start in range(0, min(600, 20 * size), size):
            assert_alike(ensemble, original, X[start : start + size])


def test_the_flags_that_the_error_names_settle_it(cli, tmp_path):
    original, X = with_code(-999)
    saved(original, tmp_path / "model.ubj")
    X.to_csv("rows.csv", index=False, float_format="%.17g")
    row = int(np.argmax(X["income"] == -999))
    for command in ["predict"], ["explain", "--row", row]:
        stopped = cli(*command, "model.ubj", "rows.csv")
        assert stopped.code == 2
        assert "--missing -999" in stopped.err
    for flag in "--missing", "--na-values":
        assert cli("predict", "model.ubj", "rows.csv", flag, -999, "--out", "out.csv").code == 0
        assert pd.read_csv("out.csv")["prediction"].tolist() == original.predict(X).tolist()
    assert cli("predict", "model.ubj", "rows.csv", "--missing", "nan").code == 0
    saved(fitted("lightgbm")[0], tmp_path / "model.txt")
    assert "for XGBoost's file" in cli("predict", "model.txt", "rows.csv", "--missing", 0).err
    with pytest.raises(rt.RuletreeError, match="apply only to XGBoost's file or Booster"):
        rt.import_model(original, missing=0)


def test_no_proof_or_reason_takes_the_missing_code_for_a_number():
    x = np.tile([-2.0, -1, 0, 1, 2], 20)
    X = pd.DataFrame({"x": x})
    original = xgb(missing=0).fit(X, x == 0)
    proof = rt.prove(original, "IF x >= -2 AND x <= 2 THEN 0")
    assert proof.holds
    assert "0 is a missing value, and never a number" in proof.assumptions
    row = rt.prove(original, "IF x >= 0 THEN 1", X=X).counterexample
    assert original.predict(row).tolist() == [0]
    (case,) = rt.audit(original, X, adverse=1).explain(X[2:3])
    assert case.is_adverse
    assert "x is missing" in str(case)


@cache
def stopped_early():
    X, y = applicants()
    model = xgb(n_estimators=200, early_stopping_rounds=5)
    return model.fit(X, y, eval_set=[applicants(1)], verbose=0), X


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_the_rounds_of_an_early_stopped_file_are_shown_by_it_or_stated(suffix, cli, tmp_path):
    original, X = stopped_early()
    booster = original.get_booster()
    assert_alike(rt.import_model(saved(original, tmp_path / f"own.{suffix}")), original, X)
    path = saved(booster, tmp_path / f"bare.{suffix}")
    with pytest.raises(rt.RuletreeError, match="--rounds best"):
        rt.import_model(path)
    for source in path, booster:
        assert_alike(rt.import_model(source, rounds="best"), original, X)
    expected = booster.predict(xgboost.DMatrix(X, enable_categorical=True))
    for ensemble in rt.import_model(path, rounds="all"), rt.import_model(booster):
        np.testing.assert_allclose(ensemble.predict_proba(X)[:, 1], expected, 0, 1e-6)
    X.to_csv("rows.csv", index=False)
    assert cli("predict", path, "rows.csv", "--rounds", "best", "--out", "out.csv").code == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == original.predict(X).tolist()


def test_classes_that_a_file_stores_are_used(tmp_path):
    original, _, X, _ = fitted("xgboost")
    path = with_attribute(saved(original, tmp_path / "model.json"), classes_=[1, 2])
    assert rt.import_model(path).predict(X).tolist() == (original.predict(X) + 1).tolist()


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("name", ["xgboost", "xgboost, dart", "xgboost, forest", "xgboost, gamma"])
def test_the_binary_file_gives_the_same_model_as_json(name, tmp_path):
    for suffix in "json", "ubj":
        ensemble = rt.import_model(saved(fitted(name)[0], tmp_path / f"model.{suffix}"))
        rt.save(ensemble, tmp_path / suffix)
    assert (tmp_path / "ubj").read_bytes() == (tmp_path / "json").read_bytes()


@pytest.mark.slow
def test_a_damaged_binary_file_is_refused_or_still_a_whole_model(tmp_path):
    X, y = applicants()
    path = saved(xgb(n_estimators=2).fit(X, y), tmp_path / "model.ubj")
    content = path.read_bytes()
    random = np.random.default_rng(0)
    endless = b"{L" + (1).to_bytes(8) + b"a[$Z#L" + (2**31).to_bytes(8) + b"}"
    for damaged in endless, *(content[:end] for end in random.integers(3, len(content), 20)):
        path.write_bytes(damaged)
        with pytest.raises(rt.RuletreeError, match="damaged"):
            rt.import_model(path)
    for at in random.integers(3, len(content), 40):
        path.write_bytes(content[:at] + random.bytes(1) + content[at + 1 :])
        try:
            probabilities = rt.import_model(path).predict_proba(X)
        except rt.RuletreeError:
            continue
        assert np.allclose(probabilities.sum(axis=1), 1)


@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("levels", [["own", "rent", "free"], [2, 0, 1], [10, 20, 30]])
@pytest.mark.parametrize("is_ordered", [False, True])
def test_lightgbm_without_category_names_takes_the_codes_of_the_rows(levels, is_ordered, tmp_path):
    codes = np.random.default_rng(0).integers(0, 3, 300)
    X = pd.DataFrame({"home": pd.Categorical.from_codes(codes, levels, is_ordered)})
    options = {"feature_name": ["home"], "categorical_feature": [] if is_ordered else [0]}
    rows = lightgbm.Dataset(codes[:, None] * 1.0, codes == 1, **options)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, rows, 5)
    path = saved(booster, tmp_path / "model.txt")
    for source in path, booster:
        found = rt.import_model(source, X).predict_proba(X)[:, 1]
        np.testing.assert_allclose(found, booster.predict(X), 0, 1e-9)
    if not is_ordered:
        with pytest.raises(rt.RuletreeError, match=r"only codes .* 'home'"):
            rt.import_model(path).predict(X)
        with pytest.raises(rt.RuletreeError, match=r"only codes .* 'home'"):
            rt.import_model(path, pd.DataFrame({"home": ["own"]}))


def test_lightgbm_rounds_an_array_of_large_integers(tmp_path):
    days = 20240101 + np.tile(np.arange(31), 20)[:, None]
    original = lgb(min_child_samples=5).fit(days, days.ravel() >= 20240115)
    path = saved(original, tmp_path / "model.txt")
    assert original.predict(days).tolist() != original.predict(days * 1.0).tolist()
    for table in days, days.astype(np.int32), days.tolist(), days * 1.0, pd.DataFrame(days):
        for source in original, path:
            assert_alike(rt.import_model(source), original, table)
            assert_alike(rt.import_model(source, table), original, table)
    for table, wording in (days, "in an array"), (days * 1.0, "in anything but an array"):
        first = int(table[original.predict(table)].min())
        proof = rt.prove(original, f"IF x0 >= {first} THEN True", X=table)
        assert proof.holds
        assert f"LightGBM gets x0 {wording} of integers" in str(proof)
        assert rt.prove(original, f"IF x0 <= {first} THEN False", X=table).holds is False


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_code_of_a_category_loses_its_fraction(library):
    X = np.tile(np.arange(6.0), 60)[:, None]
    y = np.isin(X.ravel(), [0, 3])
    if library == "lightgbm":
        original = lgb().fit(X, y, categorical_feature=[0])
    else:
        original = xgb(feature_types=["c"]).fit(X, y)
    rows = np.array([3.5, 2.99, 0.5, -0.5, -1, -1.5, 7.5, 3, np.nan])[:, None]
    assert_alike(rt.import_model(original), original, rows)
    proof = rt.prove(original, "IF x0 is 3 THEN " + str(original.classes_[1]))
    assert proof.holds
    assert "the codes in x0 are whole numbers" in proof.assumptions


@pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")
@pytest.mark.sweep(quick=1)
@pytest.mark.parametrize("make", [xgb, lgb])
def test_columns_on_another_scale_are_named(make, cli, tmp_path):
    random = np.random.default_rng(0)
    raw = pd.DataFrame({"glucose": random.normal(120, 25, 400), "age": random.uniform(20, 80, 400)})
    scaled = (raw - raw.mean()) / raw.std()
    y = scaled.sum(axis=1) + random.normal(size=400) > 0
    for learnt, given in (scaled, raw), (raw, scaled):
        path = saved(make().fit(learnt, y), tmp_path / "model.json")
        ensemble = rt.import_model(path, learnt)
        for size in 1, 10, 50:
            for start in range(0, 8 * size, size):
                ensemble.predict(learnt[start : start + size])
        with pytest.warns(rt.RuletreeWarning, match="All values of 'glucose' and 'age' lie beyond"):
            ensemble.predict(given)
        with pytest.warns(rt.RuletreeWarning, match="All values of 'age' lie beyond"):
            rt.import_model(path, learnt.assign(age=given["age"]))
        given.to_csv("rows.csv", index=False)
        assert "'glucose' and 'age' lie beyond" in cli("predict", path, "rows.csv").err


def test_imports_widen_float32():
    X = pd.DataFrame({"x": np.float32([0.1, 0.4, 0.7])}).sample(90, replace=True, random_state=0)
    original = lgb(min_child_samples=5).fit(X, X["x"] > 0.5)
    ensemble = rt.import_model(original, X)
    assert ensemble.explain(X[:1])[0].rows.values.item() == float(X["x"].iloc[0]) != 0.1


@pytest.mark.parametrize("overwritten", ["model.csv", "rows.csv", "reference.csv"])
def test_predict_never_writes_over_an_input(overwritten, cli, tmp_path):
    _, ensemble, X, _ = fitted("lightgbm")
    rt.save(ensemble, "model.csv")
    for name in "rows.csv", "reference.csv":
        X.to_csv(name, index=False)
    before = (tmp_path / overwritten).read_bytes()
    reasons = "--reasons", "--adverse", 1, "--reference", "reference.csv"
    result = cli("predict", "model.csv", "rows.csv", *reasons, "--out", tmp_path / overwritten)
    assert (result.code, (tmp_path / overwritten).read_bytes()) == (2, before)
    assert "which is an input" in result.err


def test_explain_never_writes_over_an_input(cli):
    _, ensemble, X, _ = fitted("lightgbm")
    rt.save(ensemble, "model.html")
    X.to_csv("rows.html", index=False)
    for out in "model.html", "rows.html":
        assert (
            "is an input" in cli("explain", "model.html", "rows.html", "--row", 0, "--out", out).err
        )


def test_xgboost_is_imported_beside_a_polars_table_of_text_that_it_cannot_read():
    X = pd.DataFrame({"a b": ["x", "y", "z"] * 20, "a_b": ["u", "v"] * 30}, dtype="category")
    model = xgboost.XGBClassifier(n_estimators=2, enable_categorical=True).fit(X, X["a_b"] == "u")
    table = polars.DataFrame(X.to_dict("list"))
    assert rt.import_model(model, table).predict(table).tolist() == [1, 0] * 30
    assert_alike(rt.import_model(model, X), model, X)  # Only LightGBM spells both names alike.
