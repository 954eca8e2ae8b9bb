"""Ordered categories, from where their order comes to each kind of model. Rows are synthetic."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import GRADES, graded_table, probes

import ruletree as rt
from ruletree.data.inference import band_order, learn_schema, natural_order
from ruletree.data.reading.for_fit import read_for_fit
from ruletree.data.reading.options import ReadOptions
from ruletree.export.diagrams import to_dot
from ruletree.model.core.predictor import predictor_of

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def as_ranks(X):
    return X.assign(grade=X["grade"].cat.codes.replace(-1, np.nan))


def in_library(X, library):
    if library == "polars":
        return pl.from_pandas(X).cast({"grade": pl.String}).cast({"grade": pl.Enum(GRADES)})
    if library == "pandas":
        return X
    table = pa.Table.from_pandas(X)
    return table if library == "arrow" else table.to_pandas(types_mapper=pd.ArrowDtype)


LIBRARIES = ["pandas", "polars", "arrow", "arrow in pandas"]


@pytest.mark.parametrize(
    "bands",
    [
        ["660-664", "735-739", "1000-1004"],
        ["<18", "18–24", "25 to 64", "65+"],
        ["(-inf, -5.5]", "(-5.5, 0.0]", "(0, 10]", "(10,1e+03]"],
        ["0", "1", "2-3", "4+"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["under $5,000", "$5,000-$19,999", "$20,000 or more"],
        ["<0", "0<=X<200", ">=200"],
        ["5-10%", "10%-20%", "over 20%"],
        ["-10--5", "-4-4", "≥5"],
    ],
)
def test_bands_are_put_in_order(bands):
    assert band_order(sorted(bands, reverse=True)) == bands


@pytest.mark.parametrize(
    "categories",
    [
        ["0-10", "5-15"],
        ["[0, 10]", "[10, 20]"],
        ["<=5", "5", "6+"],
        ["<100", "<500"],
        ["1-2", "3-4", "unknown"],
        ["2019-01", "2020-02"],
        ["1", "2", "3"],
        ["1-2 years", "3-6 months"],
        ["500-999", "1.000-1.999"],
        ["A1-A3", "A4-A6"],
        ["<5", *map(str, range(5, 40))],
        ["1-2"],
    ],
)
def test_other_categories_are_not_bands(categories):
    assert band_order(categories) is None


@pytest.mark.parametrize(
    "order", [["A1", "a2", "A10", "B1"], ["-2", "-1", "0.25", "0.5", "10"], ["<5", "5-9", "10+"]]
)
def test_natural_order(order):
    assert natural_order(order[::-1]) == order


def test_bands_are_ordered_with_a_warning_unless_they_are_declared():
    X = pd.DataFrame({"age": ["65+", "<18", "18-64"]})
    with pytest.warns(rt.RuletreeWarning, match='ordered: "<18" < "18-64" < "65\\+"'):
        assert learn_schema(X)["age"].is_ordered
    assert learn_schema(X, ["age"])["age"].is_categorical


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_type_gives_its_order_with_the_categories_that_no_row_has(library):
    X, y = graded_table(0)
    tree = rt.TreeClassifier(categorical_features=["grade"]).fit(in_library(X, library), y).tree_
    assert tree.schema["grade"].categories == tuple(GRADES)
    assert str(tree) == str(rt.TreeClassifier().fit(X, y).tree_)


def test_cut_bands_keep_their_order():
    ages = np.arange(1, 121)
    X = pd.DataFrame({"age": pd.cut(ages, [0, 5, 20, 100, 120])})
    rules = rt.to_rules(rt.TreeClassifier().fit(X, ages > 20))
    assert [str(rule.conditions[0]) for rule in rules] == [
        'age is "(5, 20]" or below',
        'age is "(20, 100]" or above, missing or unknown',
    ]


@pytest.mark.parametrize(
    "estimator",
    [
        rt.TreeClassifier(missing="fractional"),
        rt.TreeClassifier(missing="branch", pruning=None),
        rt.TreeRegressor(),
        rt.ForestClassifier(5, random_state=0),
        rt.KNNClassifier(5),
        rt.KernelRegressor(bandwidth=1.5),
    ],
    ids=repr,
)
def test_models_treat_ranks_as_numbers(estimator, tmp_path):
    X, y = graded_table(0)
    y = (y == "bad").astype(int)
    fresh = graded_table(1)[0]
    fresh.loc[:20, "grade"] = "so-so"
    expected = estimator.fit(as_ranks(X), y).predict(as_ranks(fresh))
    rt.save(estimator.fit(X, y), tmp_path / "model.json")
    for model in estimator, rt.load(tmp_path / "model.json"):
        np.testing.assert_allclose(model.predict(fresh.astype({"grade": object})), expected)
    shown = estimator.explain(fresh)[0]
    assert shown.values["grade"] == "so-so"
    assert "so-so" in str(shown) or isinstance(estimator, rt.ForestClassifier)


@pytest.mark.parametrize(
    "estimator", [rt.TreeClassifier(missing="branch"), rt.RuleClassifier()], ids=repr
)
def test_rules_cut_between_categories_and_decide_as_the_model_does(estimator, tmp_path):
    X, y = graded_table(0, missing=0)
    rules = rt.to_rules(estimator.fit(X, y))
    on_grade = [c for rule in rules for c in rule.conditions if c.column == "grade"]
    assert on_grade
    assert all(condition.scale == "order" for condition in on_grade)
    rows = probes(estimator, X.astype({"grade": object}))
    np.testing.assert_array_equal(rules.predict(rows), estimator.predict(rows))
    assert "from low to high: poor, fair, so-so, good" in str(predictor_of(estimator))
    assert re.search("or (above|below)", to_dot(estimator))
    rt.save(rules, tmp_path / "rules.json")
    assert str(rt.load(tmp_path / "rules.json")) == str(rules)


def test_a_cut_beyond_the_categories_is_refused(tmp_path):
    X, y = graded_table(0)
    tree = rt.TreeClassifier(max_depth=1).fit(X, y).tree_
    nodes = tree.nodes.copy()
    nodes["threshold"][0] = 5
    with pytest.raises(rt.RuletreeError, match="not between two categories"):
        type(tree)(tree.schema, tree.target, nodes, tree.routes, tree.stats, tree.splits)


def test_a_density_adds_up_to_one_over_the_categories():
    X = graded_table(0, missing=0)[0][["grade"]].loc[lambda X: X["grade"] > "poor"]
    density = rt.TreeDensity().fit(X)
    every = pd.DataFrame({"grade": [*GRADES, "new"]})
    densities = np.exp(density.score_samples(every))
    assert densities.sum() == pytest.approx(1)
    assert densities[0] == densities[-1] == 0
    np.testing.assert_allclose(rt.to_rules(density).predict(every), densities)


def test_changes_move_by_rank():
    X, _ = graded_table(0, missing=0)
    y = np.where((X["grade"] <= "poor") | (X["grade"] == "great"), "good", "bad")
    tree = rt.TreeClassifier().fit(X, y)
    row = int(np.argmax(X["grade"] == "good"))

    def changes(**limits):
        return rt.audit(tree, X, y, adverse="bad", **limits).explain(X.iloc[[row]])[0].changes

    up = {"directions": {"grade": "up"}}  # On the whole, lower grades are favoured.
    assert changes(**up) == [{"grade": "great"}]
    assert changes() == [{"grade": "poor"}]
    assert changes(ranges={"grade": (None, "good")}) == [{"grade": "poor"}]
    assert changes(ranges={"grade": ("fair", "it's top")}, **up) == [{"grade": "great"}]
    assert changes(ranges={"grade": ["fair", "it's top"]}, **up) == []
    with pytest.raises(rt.RuletreeError, match="'good' is above 'fair'"):
        changes(ranges={"grade": ("good", "fair")})


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.sweep(quick=1)
def test_a_foreign_model_gets_the_type_that_it_was_given(library, tmp_path):
    X, y = graded_table(0, 80)
    table = in_library(X, library)

    def model(given):
        assert type(given) is type(table)
        if library == "polars":
            assert given.schema == table.schema
            return np.where(given["grade"].to_physical().fill_null(0) < 3, "bad", "good")
        grades = pa.table(given)["grade"].combine_chunks()
        assert grades.type.ordered
        assert grades.dictionary.to_pylist() == GRADES
        return np.where(grades.indices.fill_null(0).to_numpy() < 3, "bad", "good")

    report = rt.audit(model, table, y, adverse="bad")
    case = report.explain(table)[np.argmax(X["grade"] == "poor")]
    assert case.changes == [{"grade": "good"}]
    assert "median of" in str(case.reasons[0])
    report.save(tmp_path)
    assert rt.verify(tmp_path, table, y, model=model).ok


def test_a_band_that_only_the_training_rows_have_gets_its_rank(tmp_path):
    train = pd.DataFrame({"age": ["<18", "18-39", "40-64", "65+"] * 20})
    X = train.query("age != '18-39'")

    def model(table):
        return np.where(table["age"] == "<18", "bad", "good")

    report = rt.audit(model, X, model(X), adverse="bad", train=train)
    assert report.explain(X)[0].changes == [{"age": "18-39"}]
    report.save(tmp_path)
    assert rt.verify(tmp_path, X, model(X), model=model, train=train).ok


def test_an_audit_that_lists_no_orders_is_verified_without_any(tmp_path):
    """As format 1 does not. Without its order, the type of a column cannot change an old audit."""
    X, y = graded_table(0, 80, missing=0)
    plain = X.astype({"grade": object})

    def model(table):
        return np.where(table["grade"].isin(["poor", "fair"]) | (table["debt"] > 7), "bad", "good")

    rt.audit(model, plain, y, adverse="bad").save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    del manifest["settings"]["ordered"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert rt.verify(tmp_path, X, y, model=model).differences == []


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "table.csv"
    lines = ["II,A10,2,65+,x", "i,B1,10,<18,y", "NA,A2,1,18-64,x", "II,,1,<18,y"]
    path.write_text("\n".join(["stage,grade,level,age,y", *lines]))
    return path


def test_read_table_takes_a_list_or_the_natural_order(path):
    table = rt.read_table(path, ordered={"stage": ["I", "II", "III"], "grade": None, "level": None})
    assert list(table) == ["stage", "grade", "level", "age", "y"]
    assert table["stage"].dtype == pd.CategoricalDtype(["I", "II", "III"], ordered=True)
    assert table["stage"].cat.codes.tolist() == [1, 0, -1, 1]
    assert table["grade"].cat.categories.tolist() == ["A2", "A10", "B1"]
    assert table["level"].cat.categories.tolist() == [1, 2, 10]


@pytest.mark.parametrize(
    ("ordered", "message"),
    [
        ({"stage": ["I", "III"]}, "'II' on line 2, which its order does not list"),
        ({"stage": ["I", "II", "I"]}, "lists 'I' twice"),
        ({"stage": {"I", "II"}}, "must be a list"),
        ({"stage": "I,II"}, "must be a list"),
        (["stag"], "stage"),
    ],
)
def test_a_bad_order_is_refused(path, ordered, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.read_table(path, ordered=ordered)


def test_parquet_keeps_its_order(tmp_path):
    X, _ = graded_table(0)
    X.to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_series_equal(rt.read_table(tmp_path / "table.parquet")["grade"], X["grade"])


def test_the_command_line_says_what_each_order_is(path):
    def notes(ordered=(), categorical=()):
        tables = read_for_fit(
            path,
            ReadOptions(),
            target="y",
            task="auto",
            test=None,
            test_size=0,
            ignore=(),
            categorical=categorical,
            seed=0,
            ordered=ordered,
        )
        return "\n".join(tables.notes)

    said = notes(["grade", "level=10, 2,1"])
    assert "in natural order: A2 < A10 < B1; 1 missing value" in said
    assert "as listed: 10 < 2 < 1" in said
    assert 'as bands of numbers: "<18" < "18-64" < "65+"' in said
    assert "ordered" not in notes(categorical=["age"])
    with pytest.raises(rt.RuletreeError, match="not the target"):
        notes(["y"])
