"""An imported tree is exact, says where it is not, or is refused. All rows are synthetic."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

import ruletree as rt
from ruletree.importers import sklearn_trees

HAS_CATEGORICAL_TREES = "categorical_features" in DecisionTreeClassifier().get_params()
needs_categorical_trees = pytest.mark.skipif(
    not HAS_CATEGORICAL_TREES, reason="categorical_features came with scikit-learn 1.10"
)
pytestmark = pytest.mark.filterwarnings("ignore:Every column that the model uses is missing")
NUMBERS = ["real", "whole", "price"]
CATEGORIES = ["text", "band", "code", "flag"]


def table(seed, n_rows=300, missing=0.0, number_type="float64"):
    """Even numbers in `whole`, so that the odd ones of `other_rows` lie on its thresholds."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "real": random.normal(1e4, 50, n_rows),
            "whole": 2.0 * random.integers(0, 30, n_rows),
            "price": random.lognormal(size=n_rows).round(2),
            "text": pd.Series(random.choice(list("abcde"), n_rows), dtype=object),
            "band": pd.cut(random.uniform(1, 99, n_rows), [0, 9, 30, 60, 100]),
            "code": random.choice([3, 10, 200], n_rows),
            "flag": random.random(n_rows) < 0.4,
        }
    ).astype(dict.fromkeys(NUMBERS, number_type))
    y = (X["real"] - 1e4) / 50 + np.sin(X["whole"]) + X["text"].isin(["b", "e"]) * 2 + X["flag"]
    y += X["band"].cat.codes % 2 * 2 + (X["code"] == 10) + random.normal(size=n_rows)
    for name in ["real", "whole", "text", "band"] if missing else []:
        is_missing = random.random(n_rows) < missing
        X.loc[is_missing, name] = np.nan
        y += is_missing
    return X, y.to_numpy(float)


def other_rows(**options):
    X = table(99, 1000, **options)[0]
    X.loc[::2, "whole"] += 1
    return X


def imported(model, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        tree = rt.from_sklearn(model, **options)
    assert all(warning.category is rt.RuletreeWarning for warning in caught)
    return tree, " ".join(str(warning.message) for warning in caught)


def assert_same(tree, model, X):
    assert np.array_equal(tree.predict(X), model.predict(X))
    assert np.array_equal(rt.to_rules(tree).predict(X), model.predict(X))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(tree.predict_proba(X), model.predict_proba(X), atol=1e-9)


def random_pipeline(random, has_missing):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    def scaler():
        return pick(
            "passthrough",
            pre.StandardScaler(),
            pre.MinMaxScaler(clip=pick(True, False)),
            pre.RobustScaler(),
            pre.MaxAbsScaler(),
        )

    imputer = SimpleImputer(strategy=pick("mean", "median"), add_indicator=pick(True, False))
    numbers = make_pipeline(pick("passthrough", imputer), scaler(), scaler(), "passthrough")
    encoder = pick(
        pre.OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
        pre.OneHotEncoder(sparse_output=False, drop=pick("first", "if_binary")),
        pre.OneHotEncoder(sparse_output=False, max_categories=3),
        pre.OrdinalEncoder(),
        pre.OrdinalEncoder(encoded_missing_value=-1, min_frequency=55),
    )
    filler = pick("passthrough", SimpleImputer(strategy="most_frequent"))
    columns = make_column_transformer(
        (
            numbers if any(step != "passthrough" for _, step in numbers.steps) else "passthrough",
            NUMBERS,
        ),
        (make_pipeline(filler, encoder), pick(CATEGORIES, CATEGORIES[:2], ["band", "code"])),
    )
    selector = pick(
        "passthrough",
        VarianceThreshold(),
        "passthrough"
        if has_missing
        else SelectKBest(lambda X, y: np.std(np.asarray(X), axis=0), k=4),
    )
    tree = pick(
        DecisionTreeClassifier(class_weight=pick(None, "balanced")),
        DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=20),
        DecisionTreeRegressor(ccp_alpha=0.01),
        ExtraTreeClassifier(),
        ExtraTreeRegressor(),
    )
    tree.set_params(max_depth=6, random_state=0)
    pipeline = make_pipeline(columns, scaler(), selector, tree)
    return pipeline.set_output(transform=pick("default", "pandas"))


@pytest.mark.parametrize("seed", [*range(18), 86])  # 86 refuses NaN, but lets None through.
@pytest.mark.sweep(quick=1)
def test_any_pipeline_of_known_steps_is_exact(seed, tmp_path):
    random = np.random.default_rng(seed)
    options = {"missing": 0.1 * (seed % 2), "number_type": ["float64", "float32"][seed % 3 == 0]}
    X, y = table(seed, **options)
    model = random_pipeline(random, has_missing=seed % 2)
    model.fit(X, np.digitize(y, [2, 4]) if hasattr(model, "predict_proba") else y)
    tree, _ = imported(model, X=X[:5] if seed % 3 == 0 else None)
    rt.save(tree, tmp_path / "tree.json")
    assert_same(rt.load(tmp_path / "tree.json"), model, other_rows(**options))


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("handle_unknown", ["ignore", "error"])
def test_bands_from_cut_are_exact(handle_unknown, missing):
    X, y = table(0, missing=missing)
    encoder = pre.OneHotEncoder(handle_unknown=handle_unknown)
    model = make_pipeline(encoder, DecisionTreeRegressor()).fit(X[["band"]], y)
    tree, _ = imported(model)
    assert tree.n_leaves >= 4
    assert_same(tree, model, X[["band"]])
    assert_same(tree, model, X[["band"]].dropna())


@needs_categorical_trees
@pytest.mark.parametrize(
    "kind", [DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor]
)
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("given_as", ["names", "from_dtype", "array", "pipeline"])
def test_categorical_features_are_exact(kind, missing, given_as):
    def prepared(X):
        if given_as == "array":
            return X[["real", "code", "whole"]].to_numpy()
        return X.astype(dict.fromkeys(CATEGORIES, "category")) if given_as == "from_dtype" else X

    features = {"names": CATEGORIES, "from_dtype": "from_dtype", "array": [1], "pipeline": [0, 1]}
    model = kind(categorical_features=features[given_as], max_depth=7, random_state=0)
    if given_as == "pipeline":
        columns = make_column_transformer(
            (pre.OrdinalEncoder(), ["text"]),
            ("passthrough", ["band"]),
            (pre.RobustScaler(), NUMBERS),
        )
        model = make_pipeline(columns, model)
    X, y = table(0, missing=missing)
    model.fit(prepared(X), y > 3 if kind is DecisionTreeClassifier else y)
    tree, _ = imported(model)
    assert any(column.is_categorical for column in tree.needed_columns)
    assert_same(tree, model, prepared(other_rows(missing=missing)))
    if given_as == "names":
        with pytest.warns(rt.RuletreeWarning, match="unknown values"):
            assert_same(tree, model, other_rows(missing=0.2).assign(code=77))


@needs_categorical_trees
def test_a_categorical_tree_without_its_categories_is_refused():
    X, y = table(0)
    forest = RandomForestClassifier(2, categorical_features=["text"]).fit(X[["text"]], y > 3)
    with pytest.raises(rt.RuletreeError, match="categorical_features"):
        rt.from_sklearn(forest.estimators_[0])


@pytest.mark.parametrize("read", [rt.import_model, rt.from_sklearn])
@pytest.mark.parametrize("marker", [np.nan, None], ids=str)
@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
def test_categorical_features_follow_the_missing_marker_that_they_learnt(read, marker):
    if read is rt.from_sklearn and not HAS_CATEGORICAL_TREES:
        pytest.skip("categorical_features came with scikit-learn 1.10")
    X = pd.DataFrame({"text": pd.Series(["a"] * 60 + ["b"] * 30 + [marker] * 30, dtype=object)})
    kind = DecisionTreeRegressor if read is rt.from_sklearn else HistGradientBoostingRegressor
    model = kind(categorical_features=["text"]).fit(X, np.repeat([0.0, 1, 5], [60, 30, 30]))
    np.testing.assert_allclose(read(model).predict(X), model.predict(X), atol=1e-9)


@pytest.mark.parametrize("types", ["float32", {"whole": "int8", "price": "float32"}, "Float32"])
def test_float32_in_a_scaler_is_exact_given_rows_and_else_warned_of(types):
    X, y = table(0)
    X = X[["whole", "price"]].astype(types)
    rows = other_rows()[["whole", "price"]].astype(types)
    model = make_pipeline(pre.StandardScaler(), DecisionTreeRegressor(random_state=0)).fit(X, y)
    tree, message = imported(model, X=X)
    assert message == ""
    assert_same(tree, model, rows)
    tree, message = imported(model)
    assert "On float32 the pipeline rounds otherwise" in message
    assert_same(tree, model, rows.astype(float))


def test_float32_in_polars_is_exact():
    X, y = table(0)
    X, rows = (polars.from_pandas(T[NUMBERS].astype("float32")) for T in (X, other_rows()))
    model = make_pipeline(pre.StandardScaler(), DecisionTreeRegressor(random_state=0)).fit(X, y)
    assert_same(rt.from_sklearn(model, X=X), model, rows)


def test_a_bare_tree_is_exact_for_every_number_type_without_a_warning():
    X, y = table(0)
    model = DecisionTreeRegressor().fit(X[NUMBERS].astype("float32"), y)
    tree, message = imported(model)
    assert message == ""
    for number_type in "float32", "float64":
        assert_same(tree, model, other_rows(number_type=number_type)[NUMBERS])


def text_model(marker, written_as):
    X, y = table(0, missing=0.2)
    X = X[["text"]].where(X["text"].notna().to_frame(), written_as)
    imputer = SimpleImputer(missing_values=marker, strategy="constant", fill_value="none")
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(imputer, encoder, DecisionTreeRegressor(random_state=0)).fit(X, y), X


@pytest.mark.parametrize("marker", [np.nan, None, pd.NA], ids=str)
def test_an_imputer_is_exact_for_its_own_marker(marker):
    model, X = text_model(marker, marker)
    assert_same(imported(model)[0], model, X)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["flag", "code"])
def test_booleans_and_codes_held_as_objects_are_exact(name, seed):
    X, y = table(0, missing=0.2)
    X = X[[name]].astype(object).mask(X["real"].isna(), axis=0)
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(encoder, DecisionTreeRegressor(random_state=seed)).fit(X, y)
    assert_same(imported(model)[0], model, X)


def test_an_imputer_for_pandas_na_is_exact_on_nullable_numbers():
    X, y = table(0, missing=0.2)
    X = X[NUMBERS].convert_dtypes()
    model = make_pipeline(SimpleImputer(missing_values=pd.NA), DecisionTreeRegressor()).fit(X, y)
    assert_same(imported(model)[0], model, X)


def test_none_beside_nan_is_warned_of_and_refused_where_the_rows_have_it():
    model, X = text_model(np.nan, np.nan)
    assert "where the original sends NaN, but the original sends None" in imported(model)[1]
    with_none = X.where(X.notna(), None)
    n_missing = X["text"].isna().sum()
    with pytest.raises(rt.RuletreeError, match=f"on {n_missing} rows of X.*sends None"):
        rt.from_sklearn(model, X=with_none)


def test_sparse_input_and_huge_numbers_are_exact():
    X = sparse.random_array((200, 3000), density=0.01, rng=0, format="csr")
    y = X[:, :100].sum(axis=1) > 0.4
    model = make_pipeline(pre.MaxAbsScaler(), DecisionTreeClassifier(max_depth=8)).fit(X, y)
    assert_same(imported(model, X=X)[0], model, X)
    huge = np.array([[1e200], [2e200], [3e200]])
    model = make_pipeline(pre.MinMaxScaler(), DecisionTreeClassifier()).fit(huge, [0, 1, 0])
    assert_same(imported(model)[0], model, huge)


class Negating(pre.StandardScaler):
    def transform(self, X):
        return -super().transform(X)


class Cautious(DecisionTreeClassifier):
    def predict(self, X):
        return self.predict_proba(X)[:, 1] > 0.1


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([Negating(), DecisionTreeClassifier()], r"'negating' \(Negating\)"),
        ([Cautious()], "Cautious with its own predict"),
        ([KNNImputer(), DecisionTreeClassifier()], "KNNImputer"),
        ([SimpleImputer(missing_values=-1), DecisionTreeClassifier()], "missing_values=-1"),
        ([pre.FunctionTransformer(np.sin), DecisionTreeClassifier()], "FunctionTransformer"),
        ([pre.MinMaxScaler(), pre.OrdinalEncoder(), DecisionTreeClassifier()], "OrdinalEncoder"),
    ],
)
def test_what_is_not_known_is_refused_by_name(steps, message):
    X, y = table(0)
    with pytest.raises(rt.RuletreeError, match=message):
        rt.from_sklearn(make_pipeline(*steps).fit(X[NUMBERS], y > 3))


@pytest.mark.parametrize("name", ["bands", "categorical-features"])
def test_a_tree_that_the_first_release_misread_warns_on_loading(name):
    with pytest.warns(rt.RuletreeWarning, match="misread its tests on categories"):
        rt.load(Path(__file__).parent / f"first-release/{name}.json")


def test_a_tree_that_the_first_release_read_well_loads_quietly():
    with warnings.catch_warnings(action="error", category=rt.RuletreeWarning):
        rt.load(Path(__file__).parent / "first-release/texts.json")


def test_a_pipeline_on_documents_is_refused_by_name():
    model = make_pipeline(CountVectorizer(), DecisionTreeClassifier()).fit(["ab", "cd"], [0, 1])
    with pytest.raises(rt.RuletreeError, match="CountVectorizer"):
        rt.from_sklearn(model)


def test_a_monotonic_tree_is_exact_and_warns_of_its_counts():
    X, y = table(0)
    model = DecisionTreeClassifier(monotonic_cst=[1, -1, 0]).fit(X[NUMBERS], y > 3)
    tree, message = imported(model)
    assert "does not keep its counts" in message
    assert_same(tree, model, other_rows()[NUMBERS])


def test_dates_as_categories_are_refused_by_name():
    X = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-02"] * 3).as_unit("ns")})
    model = make_pipeline(pre.OrdinalEncoder(), DecisionTreeClassifier()).fit(X, [0, 1] * 3)
    with pytest.raises(rt.RuletreeError, match="'day' has categories of type Timestamp"):
        rt.from_sklearn(model)


def test_a_new_field_in_the_nodes_is_refused_by_name(monkeypatch):
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    known = sklearn_trees._KNOWN_NODE_FIELDS - {"missing_go_to_left"}
    monkeypatch.setattr(sklearn_trees, "_KNOWN_NODE_FIELDS", known)
    with pytest.raises(
        rt.RuletreeError, match="'missing_go_to_left', which ruletree does not know"
    ):
        rt.from_sklearn(model)


@pytest.mark.parametrize("change", [lambda X: X + 1e-4, lambda X: np.nan_to_num(X, nan=-1e9)])
def test_the_check_catches_a_tree_that_reads_its_input_otherwise(change, monkeypatch):
    """As a later scikit-learn might, without any sign in the tree's fields."""
    X, y = table(0, missing=0.1)
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X[NUMBERS], y)
    validate = model._validate_X_predict
    monkeypatch.setattr(model, "_validate_X_predict", lambda *given: change(validate(*given)))
    with pytest.raises(rt.RuletreeError, match="would predict otherwise"):
        rt.from_sklearn(model)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 2: 7}])
def test_class_weights_are_divided_out_of_the_counts(class_weight):
    X, y = table(0)
    y = np.digitize(y, [2, 5])
    model = DecisionTreeClassifier(class_weight=class_weight, max_depth=4).fit(X[NUMBERS], y)
    rules = rt.to_rules(rt.from_sklearn(model))
    decided_by = rules.apply(X)
    for index, rule in enumerate(rules):
        assert rule.evidence.counts == tuple(np.bincount(y[decided_by == index], minlength=3))
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    model.fit(X[NUMBERS], y, weights)
    tree = rt.from_sklearn(model)
    assert "weighted training rows" in str(tree)
    if class_weight != "balanced":
        np.testing.assert_allclose(tree.counts[0], np.bincount(y, weights))
