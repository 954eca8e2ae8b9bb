"""SQL at the edges of what each real engine does: column types, extreme scores and large models."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from coded import KINDS, coded_cases
from ensembles import NUMBERS, applicants, edge_rows, fitted, lgb, xgb
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier
from test_sql import ENGINES

import ruletree as rt
from ruletree._base.limits import MAX_CLASSES, MAX_WRITTEN_RULES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Engine:
    def __init__(self, dialect, run):
        self.dialect, self._run = dialect, run

    def values(self, expressions, rows, *, as_real=False):
        """A list for each expression. With `as_real` the table's column x is a 4-byte float."""
        source = "(SELECT id, CAST(x AS REAL) AS x FROM people) AS t" if as_real else "people"
        query = f"SELECT id, {', '.join(expressions)} FROM {source}"
        found = self._run(rows.reset_index(drop=True).reset_index(names="id"), query)
        return [list(column) for column in zip(*sorted(map(tuple, found)), strict=True)][1:]

    def allow_large_models(self, is_at_limit):
        """Compiling them takes far longer than running them."""
        if self.dialect == "postgres":
            self._run(pd.DataFrame({"id": [0]}), "SELECT SET_CONFIG('jit', 'off', FALSE)")
        if self.dialect == "spark":
            if is_at_limit:
                pytest.skip("Spark needs more than its default memory for this.")
            self._run(pd.DataFrame({"id": [0]}), "SET spark.sql.codegen.wholeStage = false")

    def sql(self, model, **options):
        return rt.to_sql(model, dialect=self.dialect, **options)

    def check(self, model, rows, original=None):
        """The decision, its probability, and that of the first class."""
        first = model.target.classes[0]
        of_class = {"output": "positive_probability", "pos_label": first}
        outputs = {}, {"output": "probability"}, of_class
        decided, of_decided, of_first = self.values([self.sql(model, **o) for o in outputs], rows)
        assert decided == (original or model).predict(rows).tolist()
        shares = (original or model).predict_proba(rows)
        codes = model.target.codes(np.array(decided, object))
        np.testing.assert_allclose(of_decided, shares[np.arange(len(rows)), codes], 0, 1e-6)
        np.testing.assert_allclose(of_first, shares[:, 0], 0, 1e-6)


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ENGINES],
)
def engine(request):
    for run in ENGINES[request.param]():
        yield Engine(request.param, run)


def test_a_float32_column_holds_the_numbers_that_it_prints(engine):
    cuts = np.array([0.4, 0.7, -0.1, 0.400000003, 0.69999999, 30, 123456791, 1e-5])
    narrow = cuts.astype(np.float32)
    narrow = np.concatenate([narrow, *(np.nextafter(narrow, end) for end in (-np.inf, np.inf))])
    wide = np.concatenate([narrow, cuts, *(np.nextafter(cuts, end) for end in (-np.inf, np.inf))])
    texts = [f"x {sign} {cut}" for cut in cuts for sign in ("<", "<=", ">", ">=")]
    models = [rt.parse_rules(f"IF {text} THEN a\nOTHERWISE b", {"x": cuts}) for text in texts]
    for learner in rt.TreeClassifier(categorical_features=["x"]), DecisionTreeClassifier():
        learner.fit(pd.DataFrame({"x": [0.4, 0.7, -0.1] * 9}), ["a", "b", "b"] * 9)
        models.append(rt.from_sklearn(learner) if hasattr(learner, "get_depth") else learner)
    assert models[1].predict(pd.DataFrame({"x": narrow[:1]})).tolist() == ["a"]
    for values in [wide] if engine.dialect == "sqlite" else [wide, narrow]:
        rows = pd.DataFrame({"x": np.append(values, values.dtype.type("nan"))})
        found = engine.values(map(engine.sql, models), rows.astype(float), as_real=values is narrow)
        assert found == [model.predict(rows).tolist() for model in models]


def test_only_a_comparison_that_float32_would_turn_asks_for_the_type():
    for text, asks in ("x <= 0.4", True), ("x < 0.4", False), ("x > 30", False), ("x > 2.5", False):
        model = rt.parse_rules(f"IF {text} THEN a\nOTHERWISE b", {"x": [0.1, 50]})
        assert ("TYPEOF" in rt.to_sql(model)) == asks


@pytest.mark.sweep(quick=2)
@pytest.mark.parametrize(
    "make", [xgb, lgb, DecisionTreeClassifier, lambda: ExtraTreesClassifier(9, max_depth=3)]
)
def test_an_import_runs_on_dummies_of_any_type(engine, make):
    X, y = applicants(n_rows=200)
    X = pd.get_dummies(X[["home", "debt ratio"]]).rename(columns={"home_rent": "x"})
    original = make().fit(X, y)
    model = (rt.from_sklearn if make is DecisionTreeClassifier else rt.import_model)(original, X=X)
    assert "x" in [column.name for column in model.needed_columns]
    for dtype in bool, int, float:
        engine.check(model, X.astype({"x": dtype})[:60], original)


def steep(booster, factor):
    """The same trees, with leaves so many times as large."""
    lines = booster.booster_.model_to_string().split("\n")
    for at, line in enumerate(lines):
        if line.startswith("leaf_value="):
            values = (repr(float(value) * factor) for value in line[11:].split())
            lines[at] = "leaf_value=" + " ".join(values)
    kept = (line for line in lines if not line.startswith("tree_sizes"))
    return lightgbm.Booster(model_str="\n".join(kept))


@pytest.mark.parametrize("name", ["lightgbm", "lightgbm, three classes", "lightgbm, poisson"])
@pytest.mark.sweep(quick=2)
def test_scores_too_large_for_a_power_of_e(engine, name):
    original, _, X, _ = fitted(name)
    model = rt.import_model(steep(original, 1000))
    rows = X[:100].rename(columns={"debt ratio": "debt_ratio"})
    assert np.abs(model.decision_function(rows)).max() > 800
    if model.target.classes:
        engine.check(model, rows)
    else:
        (found,) = engine.values([engine.sql(model)], rows)
        np.testing.assert_allclose(found, model.predict(rows), 1e-9, 1e-300)


@pytest.mark.sweep(quick=2)
@pytest.mark.parametrize("n_trees", [12, 300])
def test_xgboosts_float32_sum_is_kept_to_the_bit(engine, n_trees):
    X, y = applicants()
    X = X[NUMBERS].rename(columns={"late": "total", "change": "terms", "income": "term"})
    original = xgb(n_estimators=n_trees, max_depth=2).fit(X, y)
    (found,) = engine.values([engine.sql(rt.import_model(original), output="score")], X[:100])
    assert found == original.predict(X[:100], output_margin=True).tolist()


@pytest.mark.sweep(quick=2)
@pytest.mark.parametrize("make", [lgb, lambda: RandomForestClassifier(5, max_depth=3)])
def test_a_wrappers_threshold(engine, make):
    X, y = applicants()
    original = FixedThresholdClassifier(make(), threshold=0.8, pos_label=0).fit(X[NUMBERS], y)
    engine.check(rt.import_model(original, X[NUMBERS]), X[NUMBERS][:100], original)


def test_a_code_for_missing_values_and_codes_with_a_fraction(engine):
    X, y = applicants()
    original = xgb(missing=-999).fit(X[NUMBERS].fillna(-999), y)
    model = rt.import_model(original)
    rows = edge_rows(model, X[NUMBERS], 90)
    rows["income"] = np.resize([-999, -999.00001, -999.0001, np.nan, 20_000], 90)
    engine.check(model, rows, original)
    codes = pd.DataFrame({"x": np.tile(np.arange(6.0), 60)})
    original = lgb().fit(codes, codes["x"].isin([0, 3]) * 1, categorical_feature=["x"])
    rows = pd.DataFrame({"x": [3.5, 2.99, 0.5, -0.5, -1, 7.5, 3, np.nan, np.nan]})
    engine.check(rt.import_model(original), rows, original)


@pytest.mark.sweep(quick=2)
@pytest.mark.parametrize("kind", KINDS)
def test_codes_for_labels_and_for_missing_values(engine, kind):
    for model, rows in coded_cases(kind):
        assert engine.values([engine.sql(model)], rows) == [model.predict(rows).tolist()]


def test_control_characters_in_categories(engine):
    texts = [f"a{chr(code)}b" for code in (*range(1, 32), 127)] + ["avb", "afb", "aab", "a\\vb"]
    rows = pd.DataFrame({"x": texts})
    tree = rt.TreeClassifier(pruning=None, categorical_splits="binary")
    tree.fit(rows.loc[rows.index.repeat(4)], (rows.index < 32).repeat(4) * 1)
    assert engine.values([engine.sql(tree)], rows) == [[1] * 32 + [0] * 4]
    assert "\\v" not in rt.to_sql(tree, dialect="spark").replace("\\\\v", "")


@pytest.mark.slow
@pytest.mark.parametrize("n_lines", [1100, MAX_WRITTEN_RULES])
def test_a_long_card(engine, n_lines):
    engine.allow_large_models(n_lines == MAX_WRITTEN_RULES)
    lines = [f"IF x > {line} THEN {line % 3 + 1} points" for line in range(n_lines)]
    rows = pd.DataFrame({"x": np.linspace(-1, n_lines, 12)})
    card = rt.parse_rules("\n".join([*lines, "IF total >= 500 THEN bad", "OTHERWISE good"]), rows)
    card = rt.recount(card, pd.concat([rows] * 5), np.resize(["good", "bad", "bad", "good"], 60))
    engine.check(card, rows)


@pytest.mark.slow
def test_a_long_list_and_a_long_rule(engine):
    engine.allow_large_models(is_at_limit=True)
    rows = pd.DataFrame({"x": np.linspace(-1, MAX_WRITTEN_RULES, 12)})
    lines = [f"IF x < {line} THEN {'ab'[line % 2]}" for line in range(MAX_WRITTEN_RULES)]
    long_list = rt.parse_rules("\n".join([*lines, "OTHERWISE c"]), rows)
    wide = pd.DataFrame(np.vstack([np.ones(1010), np.arange(1010)[::-1]])).add_prefix("x")
    text = " AND ".join(f"{name} > 0" for name in wide)
    long_rule = rt.parse_rules(f"IF {text} THEN a\nOTHERWISE b", wide)
    for model, table in (long_list, rows), (long_rule, wide):
        assert engine.values([engine.sql(model)], table) == [model.predict(table).tolist()]


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [130, MAX_CLASSES])
@pytest.mark.parametrize("kind", ["forest", "xgboost", "steep"])
def test_many_classes(engine, kind, n_classes):
    engine.allow_large_models(n_classes == MAX_CLASSES or kind == "steep")
    X = pd.DataFrame({"x": np.arange(n_classes).repeat(3) * 1.0})
    y = X["x"].astype(int)
    if kind == "steep":
        booster = lgb(n_estimators=1, num_leaves=3, min_child_samples=1, min_child_weight=0)
        original = steep(booster.fit(X, y), 100)
    elif kind == "xgboost":
        original = xgb(n_estimators=1, max_depth=2, min_child_weight=0).fit(X, y)
    else:
        original = RandomForestClassifier(2, max_depth=2, random_state=0).fit(X, y)
    engine.check(rt.import_model(original), X[:: n_classes // 3])
