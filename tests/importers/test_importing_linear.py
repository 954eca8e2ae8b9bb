"""Linear and calibrated models against their originals, shap, and brute force."""

import pickle
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
import shap
from ensembles import LINEAR, applicants, encoded, fitted_linear, lgb, xgb
from sklearn import linear_model as lm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC

import ruletree as rt
from ruletree.decisions.change_limits import ChangeLimits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", LINEAR)
def test_an_import_and_its_saved_copy_equal_the_original(name, tmp_path):
    original, X, _ = fitted_linear(name)
    imported = rt.import_model(original, X)
    rt.save(imported, tmp_path / "model.json")
    rows = pd.concat([X, applicants(seed=5)[0]])
    for model in imported, rt.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(imported)):
        if hasattr(original, "classes_"):
            assert np.abs(model.predict_proba(rows) - original.predict_proba(rows)).max() < 1e-6
            assert model.predict(rows).tolist() == original.predict(rows).tolist()
        else:
            assert np.allclose(model.predict(rows), original.predict(rows), rtol=1e-9)


@pytest.mark.parametrize("name", ["logistic", "multinomial", "poisson"])
def test_an_explanation_adds_up_to_the_score(name):
    original, X, _ = fitted_linear(name)
    for explanation in rt.explain(original, X[:20]):
        total = explanation.base_value + explanation.contributions.sum()
        assert total == pytest.approx(explanation.score)
        assert "since income is" in str(explanation)


def test_the_printed_slopes_are_in_the_tables_own_units():
    X = pd.DataFrame({"area": [50, 60, 80, 70.0], "lift": ["no", "yes", "no", "yes"]})
    steps = make_column_transformer(
        (StandardScaler(), ["area"]), (OneHotEncoder(drop="first"), ["lift"])
    )
    y = 20 + 3 * X["area"] + 7 * (X["lift"] == "yes")
    model = rt.import_model(make_pipeline(steps, lm.LinearRegression()).fit(X, y))
    assert [" ".join(line.split()) for line in str(model).splitlines()[3:7]] == [
        "+20 to start with",
        "+3 for each unit of area",
        "0 if lift is no",
        "+7 if lift is yes",
    ]
    for row, what in ((np.nan, "no"), "a missing value"), ((1, "stairs"), "a new category"):
        with pytest.raises(rt.RuletreeError, match=f"has {what} at position 0"):
            model.predict(pd.DataFrame([row], columns=X.columns))


def test_float32_rows_are_taken():
    X, y = applicants(missing=0)
    X = X.select_dtypes("number").to_numpy(np.float32)
    original = make_pipeline(StandardScaler(), lm.LogisticRegression()).fit(X, y)
    risks = rt.import_model(original, X).predict_proba(X)
    assert np.abs(risks - original.predict_proba(X)).max() < 1e-6


@pytest.mark.parametrize(
    ("model", "n_classes", "message"),
    [
        (make_pipeline(PolynomialFeatures(), lm.LogisticRegression()), 2, "PolynomialFeatures"),
        (make_pipeline(MinMaxScaler(clip=True), lm.LogisticRegression()), 2, "clips the numbers"),
        (LinearSVC(), 2, "LinearSVC without a calibration"),
        (lm.SGDClassifier(loss="log_loss"), 3, "a model for each of several classes"),
        (lm.RANSACRegressor(), 0, "RANSACRegressor"),
        (CalibratedClassifierCV(lgb(), cv=2), 2, "averages 2 models.*ensemble=False"),
        (CalibratedClassifierCV(xgb(), cv=2, ensemble=False), 3, "one score for two classes"),
        (CalibratedClassifierCV(RandomForestClassifier(3), ensemble=False), 2, "one score"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(model, n_classes, message):
    X, y = applicants(missing=0, n_classes=n_classes)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.import_model(model.fit(X[["debt ratio", "change"]], y))


def test_reasons_equal_shaps():
    X, y = applicants(missing=0)
    X = X.select_dtypes("number")
    model = make_pipeline(StandardScaler(), lm.LogisticRegression()).fit(X, y)
    audit = rt.audit(model, X, y, adverse=1)
    assert "exact for the log odds of 1" in audit.to_markdown()
    favoured, refused = (X[model.predict(X) == label] for label in (0, 1))
    masker = shap.maskers.Independent(model[0].transform(favoured), max_samples=len(X))
    expected = shap.LinearExplainer(model[1], masker).shap_values(model[0].transform(refused[:10]))
    for case, values in zip(audit.explain(refused[:10]), expected, strict=True):
        shares = dict(zip(X, values.clip(0) / values.clip(0).sum(), strict=True))
        assert case.reasons[0].column == max(shares, key=shares.get)
        for reason in case.reasons:
            assert reason.share == pytest.approx(shares[reason.column])


@pytest.mark.parametrize("name", ["logistic", "multinomial", "isotonic lightgbm"])
def test_an_audit_verifies_only_with_its_model(name, tmp_path):
    model, X, y = fitted_linear(name)
    rt.audit(model, X, y, adverse=1, sensitive_features=["sex"]).save(tmp_path)
    assert rt.verify(tmp_path, X, y, model=model).differences == []
    other = encoded(lm.LogisticRegression(C=0.9)).fit(X, y)
    assert "not the one that was audited" in str(rt.verify(tmp_path, X, y, model=other))


# A domain that is small enough to list.

VALUES = {"a": range(6), "b": range(-2, 3), "kind": ["p", "q", "r"]}
RANGES = {"a": (0, 5), "b": (-2, 2)}
COMPLETE = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
EVERY_ROW = pd.DataFrame(
    product([*VALUES["a"], np.nan], [*VALUES["b"], np.nan], [*VALUES["kind"], "new", np.nan]),
    columns=list(VALUES),
)
FEW = COMPLETE.iloc[[0, 44]]  # They show that the numbers are whole, and refute little.


@cache
def small(seed, n_classes):
    """Every other one has whole coefficients, and so rows that tie."""
    random = np.random.default_rng(seed)
    steps = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), ["a", "b"]),
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
    )
    X = EVERY_ROW[EVERY_ROW["kind"] != "new"]
    last = lm.LogisticRegression() if n_classes else lm.LinearRegression()
    model = make_pipeline(steps, last).fit(X, np.arange(len(X)) % (n_classes or 7))
    for name, scale in ("coef_", 1.0), ("intercept_", 4.0):
        drawn = random.normal(0, scale, np.shape(getattr(last, name)))
        setattr(last, name, drawn.round(6 * (seed % 2)))
    return model


def has_pair(predictions, name, is_refuting, rows=EVERY_ROW):
    others = [rows[own].astype(str) for own in rows if own != name]
    return any(
        is_refuting(first, second)
        for _, own in pd.Series(predictions, rows.index).groupby(others, dropna=False)
        for at, first in enumerate(own)
        for second in own.iloc[at + 1 :]
    )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sweep(quick=9)
def test_proofs_equal_brute_force(seed, n_classes):
    model, options = small(seed, n_classes), {"X": FEW, "ranges": RANGES}
    predictions = model.predict(EVERY_ROW)
    conclusions = {"1": predictions == 1, "0": predictions == 0}
    if not n_classes:
        conclusions = {"target > 0": predictions > 0, "target <= 3": predictions <= 3}
    a, b, kind = (EVERY_ROW[name] for name in VALUES)
    premises = {
        "a >= 4 AND b < 0": (a >= 4) & (b < 0),
        "a < 1 AND kind is q": (a < 1) & (kind == "q"),
        "a is missing AND b > 1 AND kind is p": a.isna() & (b > 1) & (kind == "p"),
    }
    for (premise, matches), (conclusion, obeys) in product(premises.items(), conclusions.items()):
        proof = rt.prove(model, f"IF {premise} THEN {conclusion}", **options)
        assert proof.holds == obeys[matches].all(), proof
    for name, sign in product("ab", (1, -1)):
        known = EVERY_ROW[name].notna()
        ranks = sign * (predictions == 1 if n_classes else predictions)[known]
        label = {"pos_label": 1} if n_classes else {}
        proof = rt.prove(model, monotonic_cst={name: sign}, **options, **label)
        assert proof.holds != has_pair(ranks, name, np.greater, EVERY_ROW[known]), proof
        assert proof.holds is not None
    for name in VALUES:
        proof = rt.prove(model, ignores=name, **options)
        assert proof.holds is (not has_pair(predictions, name, np.not_equal)), proof


def test_a_flip_that_no_corner_shows_is_found():
    model = lm.LogisticRegression().fit(pd.DataFrame({"a": [0, 1], "b": [0, 1]}), [0, 1])
    model.coef_, model.intercept_ = np.array([[-0.001, 1e-11]]), np.array([-3.0])
    proof = rt.prove(model, monotonic_cst={"a": 1}, ranges={"a": (0, 1)})
    assert model.predict(proof.counterexample).tolist() == [1, 0]
    assert rt.prove(model, monotonic_cst={"a": -1, "b": 1})
    assert rt.prove(model, monotonic_cst={"a": 1}, ranges={"a": (0, 1), "b": (0, 1e11)})
    assert "the model would refuse" in str(
        rt.prove(rt.import_model(model), "IF b < 0 AND a > 0 THEN 0")
    )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_two_linear_models_are_compared_on_every_row(n_classes):
    old, new = small(1, n_classes), small(3, n_classes)
    assert rt.compare(old, rt.import_model(old)).equivalent is True
    row = rt.compare(old, new).counterexample
    assert old.predict(row) != new.predict(row)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sweep(quick=6)
def test_changes_equal_brute_force(seed, n_classes, monkeypatch):
    monkeypatch.setattr(ChangeLimits, "respecting", lambda self, reasons: self)
    model = small(seed, n_classes)
    decided = model.predict(COMPLETE)
    adverse = np.bincount(decided).argmax()
    ways = {"a": "up", "b": "down"} if seed % 4 < 2 else {"a": "down", "b": "up"}
    audit = rt.audit(model, COMPLETE, adverse=adverse, ranges=RANGES, directions=ways, fixed="kind")
    refused, favoured = COMPLETE[decided == adverse][::4], COMPLETE[decided != adverse]
    signs = [1 if ways[name] == "up" else -1 for name in "ab"]
    for case, (_, row) in zip(audit.explain(refused), refused.iterrows(), strict=True):
        moves = (favoured[favoured["kind"] == row["kind"]][["a", "b"]] - row[["a", "b"]]) * signs
        moves = moves[(moves >= 0).all(axis=1)].astype(float)
        sizes = zip((moves > 0).sum(axis=1), (moves / [5, 4]).sum(axis=1), strict=True)
        best = min(sizes, default=None)
        assert case.changes_status == ("none exists" if best is None else "exact")
        if best is not None:
            change = case.changes[0]
            distance = sum(abs(own - row[n]) / np.ptp(RANGES[n]) for n, own in change.items())
            assert (len(change), distance) == pytest.approx(best)


def test_a_temperature_keeps_the_names_of_the_classes():
    y = np.where(COMPLETE["a"] + COMPLETE.index % 4 > 4, "bad", "good")
    model = CalibratedClassifierCV(lm.LogisticRegression(), method="temperature", ensemble=False)
    X = COMPLETE[["a", "b"]]
    assert rt.import_model(model.fit(X, y)).predict(X).tolist() == model.predict(X).tolist()
    with pytest.raises(rt.RuletreeError, match="Give rows"):
        rt.compare(model, rt.TreeClassifier().fit(X, y))
