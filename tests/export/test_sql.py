"""The SQL, run on each real engine, against `predict`."""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from ensembles import LINEAR, applicants, edge_rows, fitted, fitted_linear, lgb
from scorecards import card_probes, lenders_card, other_card, random_card
from support import (
    every_graded_row,
    follow_up_table,
    graded_table,
    lacking,
    mixed_table,
    probes,
    random_rules,
)

import ruletree as rt
from ruletree._base.wording import MISSING_WORDS
from ruletree.data.reading.options import ReadOptions
from ruletree.data.training import learn_training
from ruletree.export.predictions import predict_file
from ruletree.model.core.condition import Condition

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")


def cells(table):
    """Every other missing number is NaN, and the rest are NULL."""
    is_number = [dtype.kind == "f" for dtype in table.dtypes]
    return [
        [
            (np.nan if number and row[0] % 2 else None)
            if pd.isna(cell)
            else cell.date()
            if isinstance(cell, pd.Timestamp)
            else cell
            for cell, number in zip(row, is_number, strict=True)
        ]
        for row in table.astype(object).to_numpy().tolist()
    ]


def types(table, double, text):
    return [
        {"f": double, "i": "BIGINT", "b": "BOOLEAN", "M": "DATE"}.get(dtype.kind, text)
        for dtype in table.dtypes
    ]


def through(connection, mark):
    def run(table, query):
        names = ['"' + name.replace('"', '""') + '"' for name in table.columns]
        connection.execute("DROP TABLE IF EXISTS people")
        connection.execute(
            "CREATE TABLE people "
            f"({', '.join(map('{} {}'.format, names, types(table, 'DOUBLE PRECISION', 'TEXT')))})"
        )
        rows = [[str(c) if hasattr(c, "year") else c for c in row] for row in cells(table)]
        connection.executemany(
            f"INSERT INTO people VALUES ({', '.join(mark for _ in names)})", rows
        )
        return connection.execute(query).fetchall()

    return run


def postgres():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        lacking("PostgreSQL")
    import psycopg

    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root.
        user = {"user": "postgres", "cwd": folder} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(folder, "postgres")
        subprocess.run(
            [
                programs[-1] / "initdb",
                "-D",
                f"{folder}/data",
                "-U",
                "test",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
            ],
            check=True,
            capture_output=True,
            **user,
        )
        control = [programs[-1] / "pg_ctl", "-D", f"{folder}/data", "-w", "-l", f"{folder}/log"]
        subprocess.run(
            [*control, "-o", f"-k {folder} -c listen_addresses='' -F", "start"],
            check=True,
            stdout=subprocess.DEVNULL,
            **user,
        )
        try:
            with psycopg.connect(
                host=folder, user="test", dbname="postgres", autocommit=True
            ) as connection:
                yield through(connection.cursor(), "%s")
        finally:
            subprocess.run(
                [*control, "-m", "immediate", "stop"], check=True, stdout=subprocess.DEVNULL, **user
            )


def spark():
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        lacking("pyspark")
    if not shutil.which("java"):
        lacking("Java")
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.ui.enabled": "false",
            "spark.sql.warehouse.dir": folder,
            "spark.pyspark.python": "no-python-worker",
        }
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()

        def run(table, query):
            import pyarrow.parquet

            path = tempfile.mkdtemp(dir=folder) + "/people.parquet"
            pyarrow.parquet.write_table(
                pyarrow.table(
                    dict(
                        zip(table.columns, map(list, zip(*cells(table), strict=True)), strict=True)
                    )
                ),
                path,
            )
            session.read.parquet(path).createOrReplaceTempView("people")
            return session.sql(query).collect()

        yield run
        session.stop()


ENGINES = {
    "sqlite": lambda: iter([through(sqlite3.connect(":memory:"), "?")]),
    "duckdb": lambda: iter([through(duckdb.connect(), "?")]),
    "postgres": postgres,
    "spark": spark,
}


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ENGINES],
)
def selected(request):
    """Gives the columns that a model's SELECT adds to these rows."""
    for run in ENGINES[request.param]():

        def select(model, rows, run=run, **options):
            table = rows.reset_index(drop=True).reset_index(names="id")
            query = rt.to_sql(model, dialect=request.param, table="people", **options)
            found = sorted(run(table, query), key=lambda row: row[0])
            return [list(column) for column in zip(*found, strict=True)][table.shape[1] :]

        yield select


@pytest.fixture
def agrees(selected):
    def check(model, rows):
        outputs = selected(model, rows)
        rules = rt.to_rules(model)
        assert outputs[0] == model.predict(rows).tolist()
        assert outputs[-1] == ((rules.apply(rows) + 1) % (len(rules) + 1)).tolist()
        if rules.target.classes:
            assert outputs[1] == model.predict_proba(rows).max(axis=1).tolist()

    return check


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["number", "follow-up"])
@pytest.mark.sweep(quick=4)
def test_a_card_for_a_number_or_follow_up_gives_its_prediction(selected, kind, seed):
    card, X, _ = other_card(kind, seed)
    rows = card_probes(card, X)
    outputs = selected(card, rows)
    assert outputs[0] == card.predict(rows).tolist()
    assert outputs[-1] == card.total(rows).tolist()


def test_a_survival_tree_gives_its_risks(agrees):
    X, y = follow_up_table(0)
    tree = rt.TreeSurvival().fit(X, y)
    agrees(tree, probes(tree, X))


@pytest.mark.parametrize(("seed", "n_rules"), [(0, 0), (1, 1), (2, 14), (3, 14), (5, 14)])
@pytest.mark.sweep(quick=3)
def test_a_scorecard_gives_its_total_and_its_exact_risk(selected, seed, n_rules):
    card, X, _ = random_card(seed, n_rules)
    rows = card_probes(card, X)
    probabilities = card.predict_proba(rows)
    predictions, of_prediction, risks, totals = selected(card, rows)
    assert risks == card.risk_of(totals).tolist()
    assert predictions == card.predict(rows).tolist()
    assert totals == card.total(rows).tolist()
    codes = card.target.codes(card.predict(rows))
    assert of_prediction == probabilities[np.arange(len(rows)), codes].tolist()
    assert selected(card, rows, pos_label="mid")[2] == probabilities[:, 1].tolist()


@pytest.mark.parametrize(
    "name",
    [
        "xgboost",
        "xgboost, pipeline",
        "xgboost, gamma",
        "lightgbm, steeper",
        "lightgbm, three classes",
        "forest",
    ],
)
@pytest.mark.sweep(quick=5)
def test_an_imported_ensemble_decides_alike(selected, name):
    _, ensemble, X, _ = fitted(name)
    rows = edge_rows(ensemble, X, 200, unknown=True)
    if not ensemble.target.classes:
        np.testing.assert_allclose(selected(ensemble, rows)[0], ensemble.predict(rows), 1e-5)
        return
    predictions, of_prediction, of_first, *score = selected(ensemble, rows, pos_label=0)
    probabilities = ensemble.predict_proba(rows)
    assert predictions == ensemble.predict(rows).tolist()
    np.testing.assert_allclose(of_prediction, probabilities.max(axis=1), 0, 1e-6)
    np.testing.assert_allclose(of_first, probabilities[:, 0], 0, 1e-6)
    if score:
        np.testing.assert_allclose(score[0], ensemble.decision_function(rows), 0, 1e-5)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.sweep(quick=8)
def test_a_linear_or_calibrated_import_decides_alike(selected, name):
    original, X, _ = fitted_linear(name)
    model, rows = rt.import_model(original, X), applicants(seed=4, n_rows=200)[0]
    if not model.target.classes:
        rows = rows.astype({"home": object})
        rows.loc[0, "home"] = "never seen"  # These two refuse it.
        refused, *predictions = selected(model, rows)[0]
        assert refused is None
        np.testing.assert_allclose(predictions, original.predict(rows[1:]), 1e-9)
        return
    predictions, of_prediction, of_first, *_ = selected(model, rows, pos_label=0)
    probabilities, expected = original.predict_proba(rows), original.predict(rows)
    assert predictions == expected.tolist()
    np.testing.assert_allclose(of_prediction, probabilities[range(len(rows)), expected], 0, 1e-5)
    np.testing.assert_allclose(of_first, probabilities[:, 0], 0, 1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.sweep(quick=4)
def test_knockouts_decide_before_a_scaled_card(selected, seed):
    card, X, _ = lenders_card(seed)
    rows = pd.concat([card_probes(card, X), X])
    predictions, _, risks, knockouts, totals = selected(card, rows)
    assert predictions == card.predict(rows).tolist()
    assert risks == card.predict_proba(rows)[:, card.event_code].tolist()
    assert totals == card.total(rows).tolist()
    assert set(knockouts) == {0, 1, 2}


def test_spark_is_not_given_a_total_to_copy_for_each_risk():
    sql = rt.to_sql(lenders_card(0)[0], dialect="spark", output="probability")
    assert "ARRAY_POSITION" in sql
    assert not re.search(r"WHEN \d+ THEN", sql)


@pytest.mark.sweep(quick=1)
def test_more_trees_than_an_expression_can_be_deep(selected):
    X, y = applicants(n_classes=0)
    booster = lgb("LGBMRegressor", n_estimators=1100, num_leaves=2).fit(X[["income"]], y)
    rows = X[["income"]][:20]
    predictions, _ = selected(rt.import_model(booster), rows)
    np.testing.assert_allclose(predictions, booster.predict(rows), 1e-12)


def test_pos_label_gives_one_class_its_probability_in_every_row(selected):
    X, y = mixed_table(0)
    tree = rt.TreeClassifier(missing="branch", max_depth=3).fit(X, y)
    assert selected(tree, X, pos_label="top")[2] == tree.predict_proba(X)[:, 2].tolist()
    expression = rt.to_sql(tree, output="probability", pos_label="top")
    assert expression == rt.to_sql(tree, output="positive_probability", pos_label="top")
    assert expression != rt.to_sql(tree, output="probability")
    assert expression in rt.to_sql(tree, table="people", pos_label="top")
    with pytest.raises(rt.RuletreeError, match=r"pos_label: .*'tip'"):
        selected(tree, X, pos_label="tip")


@pytest.mark.parametrize(
    ("learner", "n_classes"),
    [
        (rt.RuleClassifier(condition_price=1), 3),
        (rt.TreeClassifier(missing="branch", max_depth=4), 3),
        (
            rt.TreeRegressor(
                missing="branch",
                threshold="midpoint",
                categorical_splits="binary",
                pruning=None,
                max_depth=4,
            ),
            0,
        ),
        (rt.RuleClassifier(max_rules=0), 2),
    ],
    ids=["rules", "tree", "regression", "default"],
)
@pytest.mark.sweep(quick=1)
def test_thresholds_missing_values_unseen_categories_and_odd_names(agrees, learner, n_classes):
    X, y = mixed_table(0, odd=True, n_classes=n_classes)
    X = X.replace({"=1+1": "${java.version} %s ?"}).rename(columns={"x=1": "x=1`; --"})
    model = learner.fit(X, y.replace({"top": "it's \\"}))
    agrees(model, probes(model, X).astype(X.dtypes))


def test_float_literals_of_every_size(agrees):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": np.sort(random.normal(size=60) * 10.0 ** random.integers(-300, 300, 60))}
    )
    model = rt.TreeClassifier(
        missing="branch", criterion="gini", threshold="midpoint", min_samples_leaf=1, pruning=None
    ).fit(X, np.arange(60) % 2)
    agrees(model, probes(model, X))


@pytest.mark.sweep(quick=1)
def test_ordered_categories_and_is_not(agrees):
    for seed in range(4):
        agrees(random_rules(seed), every_graded_row())
    X, y = graded_table(0)
    tree = rt.TreeClassifier(missing="branch", pruning=None).fit(X, y)
    agrees(tree, probes(tree, X.astype({"grade": object})))


@pytest.mark.parametrize("listed", [(), (1,)])
def test_is_not_on_number_codes_fails_nan(agrees, listed):
    training = learn_training({"code": [1, 2]}, ["a", "b"], categorical_features=["code"])
    rule = rt.Rule([Condition("code", "not in", listed)], "a")
    rules = rt.RuleSet([rule], rt.Rule((), "b"), training.schema, training.target)
    agrees(rules, pd.DataFrame({"code": [np.nan, np.nan, 1, 2, 7]}))


def test_dates_booleans_and_number_codes(agrees):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "day": pd.date_range("2023-12-01", periods=200),
            "flag": random.random(200) < 0.5,
            "code": random.integers(0, 4, 200),
        }
    )
    y = np.where(X["day"] > "2024-02-29", X["flag"], X["code"] == 2)
    agrees(
        rt.TreeClassifier(missing="branch", categorical_features=["code"]).fit(X, y),
        X.assign(day=X["day"].mask(X.index % 9 == 0)),
    )


@pytest.mark.parametrize("stored", ["parquet", "csv", "text"])
def test_a_boolean_column_however_the_model_met_it(agrees, stored, tmp_path):
    X = pd.DataFrame({"flag": np.arange(70) % 7 < 3, "other": 1.0})
    X.to_parquet(tmp_path / "table.parquet")
    X.to_csv(tmp_path / "table.csv", index=False)
    seen = (
        X.astype({"flag": str}) if stored == "text" else rt.read_table(tmp_path / f"table.{stored}")
    )
    model = rt.TreeClassifier(missing="branch").fit(seen, np.where(X["flag"], "on", "off"))
    assert model.predict(X).tolist() == np.where(X["flag"], "on", "off").tolist()
    agrees(model, X.astype({"flag": "boolean"}).mask(X.assign(other=False, flag=X.index == 3)))


def sqlite_predictions(model, texts, declared):
    """For one column, x, that holds these texts."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t (x {declared})")
        database.executemany("INSERT INTO t VALUES (?)", [[text] for text in texts])
        query = f"SELECT {rt.to_sql(model, dialect='sqlite')} FROM t"
        return [prediction for (prediction,) in database.execute(query)]


DAYS = ["2024-01-01", "2024-02-01", "2024-03-01"]
TEXTS_AND_VALUES = {
    "number": (
        ["0", "-0.0", " 1 ", "+1.5", ".5e1", "1e17", "9007199254740993", "TRUE", "false"],
        [0, 0, 1, 1.5, 5, 1e17, 2.0**53, 1, 0],
    ),
    "code": (["0", "1", "1.0", "2", "7"], [0.0, 1.0, 1.0, 2.0, 7.0]),
    "boolean": (["True", "FALSE", "true", "1", "0"], [True, False, True, True, False]),
    "date": ([*DAYS, "2024-01-01T23:00-05:00"], pd.to_datetime([*DAYS, DAYS[0]]).tolist()),
}


def model_of_each_value(kind):
    """A tree that gives each value, and a missing one, a class of its own."""
    values = pd.Series([*TEXTS_AND_VALUES[kind][1], None])
    X = pd.DataFrame({"x": values.repeat(4)})
    classes = [f"class {code}" for code in pd.factorize(X["x"])[0]]
    options = {"criterion": "gini", "pruning": None, "min_samples_leaf": 1}
    declared = ["x"] if kind == "code" else None
    model = rt.TreeClassifier(missing="branch", categorical_features=declared, **options)
    return model.fit(X, classes), values


@pytest.mark.parametrize("declared", ["TEXT", "REAL", "NUMERIC", ""])
@pytest.mark.parametrize("kind", TEXTS_AND_VALUES)
def test_text_in_sqlite_is_read_as_its_value_or_as_missing(kind, declared):
    model, values = model_of_each_value(kind)
    *known, missing = model.predict(values.to_frame("x")).tolist()
    words = [*sorted(MISSING_WORDS), "NaN", "NA", " N/A ", "now", None]
    texts = [*TEXTS_AND_VALUES[kind][0], *words]
    assert sqlite_predictions(model, texts, declared) == known + [missing] * len(words)


@pytest.mark.parametrize(
    ("kind", "text"), [("number", "1,200"), ("number", "$12"), ("date", "31/01/2024")]
)
def test_text_that_sqlite_would_misread_stops_the_query(kind, text):
    with pytest.raises(sqlite3.OperationalError, match=re.escape(f"not a plain {kind}: {text}")):
        sqlite_predictions(model_of_each_value(kind)[0], [text], "TEXT")


def test_every_added_column_gets_a_free_name(tmp_path):
    names = ["prediction", "prediction_new", "Probability", "PROBABILITY_NEW"]
    table = pd.DataFrame(dict.fromkeys(names, [1, 2] * 20)).assign(rule=["a", "b"] * 20)
    model = rt.RuleClassifier().fit(table[names], table["rule"])
    expected = [*table, "prediction_new_new", "probability_new_new", "rule_new"]
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database, index=False)
        query = rt.to_sql(model, dialect="sqlite", table="t")
        assert [column[0] for column in database.execute(query).description] == expected
    table.to_csv(tmp_path / "table.csv", index=False)
    ((text, _),) = predict_file(model, tmp_path / "table.csv", ReadOptions())
    assert text.decode().splitlines()[0].split(",") == expected


def test_a_column_that_sqlite_lacks_is_an_error_and_not_a_text():
    query = rt.to_sql(
        rt.RuleClassifier().fit(pd.DataFrame({"age": [1, 2] * 20}), [0, 1] * 20), dialect="sqlite"
    )
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite3.connect(":memory:").execute(f"SELECT {query}")


def test_a_blending_tree_warns():
    with pytest.warns(rt.RuletreeWarning, match='missing="branch"'):
        rt.to_sql(rt.TreeClassifier(missing="fractional").fit(*mixed_table(0)))
