"""Whatever can be constructed can be explained, exported, saved and loaded.

All tables here are synthetic.
"""

import json
import operator
import pickle
import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import pytest
from deployed import check_decision_table, check_pmml, check_python
from sklearn.base import is_classifier
from support import ODD_CATEGORIES, ODD_NAMES

import ruletree as rt
from ruletree.model.core.condition import Condition, bound_condition
from ruletree.model.core.predictor import predictor_of
from ruletree.model.core.rule import Evidence
from ruletree.model.rules.rule_set import DecidedByOneRule

pytestmark = pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")

LARGEST = float(np.finfo(float).max)


def sql_answers(model, X):
    """For each engine, what the model's SQL gives on the table."""
    table = X.assign(row_number=range(len(X)))
    with closing(sqlite3.connect(":memory:")) as database:
        names = ", ".join('"{}"'.format(name.replace('"', '""')) for name in table)
        database.execute(f"CREATE TABLE t ({names})")
        cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        cells = [[str(c) if isinstance(c, pd.Timestamp) else c for c in row] for row in cells]
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.shape[1])})", cells)
        query = f"SELECT {rt.to_sql(model, dialect='sqlite')} FROM t ORDER BY row_number"
        yield [answer for (answer,) in database.execute(query)]
    with closing(duckdb.connect(config={"threads": 1})) as database:
        database.register("t", table)
        query = f"SELECT {rt.to_sql(model, dialect='duckdb')} FROM t ORDER BY row_number"
        yield [answer for (answer,) in database.execute(query).fetchall()]


def check_exports(model, X, expected):
    """Every export is made, and those that can be run decide as the model does."""
    readable = predictor_of(model)
    rules = rt.to_rules(model)
    assert len(rt.to_frame(model)) == len(rules) + 1
    rt.to_frame(model, tests=True)
    assert "<svg" in rt.to_graphviz(model).image("svg").decode()
    assert rules._repr_html_()
    for dialect in "postgres", "spark":
        rt.to_sql(model, dialect=dialect, table="t")
    ElementTree.fromstring(rt.to_pmml(model))
    check_python(model, X)
    check_decision_table(model, X)
    logic = rt.to_sympy(model)
    assert str(logic)
    assert logic.latex()
    if readable.blends:
        expected = rules.predict(X).tolist()
    assert rules.predict(X).tolist() == expected
    for answers in sql_answers(model, X):
        assert answers == expected
    for row in range(min(len(X), 6)):
        values = logic.bind(X.iloc[[row]])
        for formulas in logic.expressions, logic.simplified:
            holding = [label for label, formula in formulas.items() if formula.xreplace(values)]
            assert holding == [expected[row]]


def check_copies(model, X, path):
    """A saved and a pickled copy read and decide as the model does."""
    rt.save(model, path)
    for copy in rt.load(path), pickle.loads(pickle.dumps(model)):
        assert predictor_of(copy).is_counted == predictor_of(model).is_counted
        assert str(predictor_of(copy)) == str(predictor_of(model))
        assert [str(e) for e in copy.explain(X)] == [str(e) for e in model.explain(X)]
        assert np.array_equal(predictor_of(copy).predict(X), predictor_of(model).predict(X))


def check_everything(model, X, path):
    predictor = predictor_of(model)
    expected = predictor.predict(X).tolist()
    if predictor.target.classes:
        assert predictor.predict_proba(X).sum(axis=1) == pytest.approx(1)
    else:
        assert np.isfinite(expected).all()
    explanations = model.explain(X)
    assert [explanation.prediction for explanation in explanations] == expected
    for explanation in explanations:
        json.dumps(explanation.to_dict(), allow_nan=False)
    check_copies(model, X, path)
    if isinstance(predictor, DecidedByOneRule):
        check_exports(model, X, expected)
        check_copies(rt.to_rules(model), X, path)


# Rules made by hand.

NUMBERS = [0, -0.0, 1, np.float32(0.1), np.int64(3), 5e-324, -LARGEST, LARGEST, 2.0**53, 1 / 3]
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
DAYS = [-25_000, -1, 0, 0.5, 19_000]
CATEGORIES = {
    ODD_NAMES[3]: [*ODD_CATEGORIES, "", "missing"],
    "flag": [False, True],
    "code": [1, 2, 30],
    "only": ["one"],
}
TARGETS = [["no", "it's <b>", "missing"], [False, True], [0, 1], ["alone"], [-1.5, 0, 1e300]]


def hand_made_table(dice, n_rows=40):
    def column(values):
        return [dice.choice([*values, None]) for _ in range(n_rows)]

    numbers = [float(number) for number in NUMBERS]
    numbers += [np.nextafter(number, 0) for number in numbers]
    days = [day + shift for day in DAYS for shift in (0, 1)]
    return pd.DataFrame(
        {
            ODD_NAMES[4]: np.array(column(numbers), float),
            ODD_NAMES[5]: np.array(column(numbers), float),
            "day": np.array(column(days), float).astype("datetime64[D]").astype("datetime64[ns]"),
        }
        | {name: pd.Series(column(values), dtype=object) for name, values in CATEGORIES.items()}
    )


def random_condition(dice, column):
    missing = dice.random() < 0.4
    if dice.random() < 0.25:
        return Condition(column.name, "is missing" if missing else "is known")
    if column.is_categorical:
        categories = dice.choices(column.categories, k=dice.choice([0, 1, 2, 20]))
        return Condition(column.name, "in", categories, missing_passes=missing)
    sign = dice.choice(["<", "<=", ">", ">="])
    threshold = dice.choice(DAYS if column.is_date else NUMBERS)
    return bound_condition(column, sign, threshold, missing)


def random_rule(dice, columns, n_conditions, predictions, n_classes):
    conditions = [random_condition(dice, dice.choice(columns)) for _ in range(n_conditions)]
    rule = rt.Rule(conditions, dice.choice(predictions))
    if dice.random() < 0.5:
        return rule
    counts = np.array([dice.choice([0, 0, 2.5]) for _ in range(n_classes)])
    return replace(rule, evidence=Evidence(counts.sum(), counts))


def first_match(rules, default, row, schema):
    """The prediction for a row, worked out without the model's own code."""

    def passes(condition):
        value = row[condition.column]
        column = schema[condition.column]
        if pd.isna(value) or (column.is_categorical and value not in column.categories):
            return condition.missing_passes
        if condition.scale == "presence":
            return not condition.missing_passes
        if condition.is_one_of:
            return value in condition.categories
        number = value.timestamp() // 86_400 if column.is_date else value
        return COMPARISONS[condition.operator](number, condition.threshold)

    return next((rule for rule in rules if all(map(passes, rule.conditions))), default).prediction


def hand_made_rules(seed):
    """A rule set with its table and outcomes, and what it should predict."""
    dice = random.Random(seed)
    X = hand_made_table(dice)
    predictions = TARGETS[seed % len(TARGETS)]
    is_numeric = predictions is TARGETS[-1]
    learner = rt.TreeRegressor if is_numeric else rt.TreeClassifier
    y = np.zeros(len(X)) if is_numeric else (predictions * len(X))[: len(X)]
    blank = rt.to_rules(learner(max_depth=1, categorical_features=["code"]).fit(X, y))
    X.loc[0, ODD_NAMES[3]] = "never seen"

    columns = dice.sample(blank.schema.columns, dice.choice([1, 2, 3]))
    n_classes = len(blank.target.classes)
    rules = [
        random_rule(dice, columns, dice.randint(1, 3), predictions, n_classes)
        for _ in range(dice.choice([0, 1, 3, 6, 6]))
    ]
    default = random_rule(dice, columns, 0, predictions, n_classes)
    rule_set = rt.RuleSet(rules, default, blank.schema, blank.target)
    expected = [first_match(rules, default, row, blank.schema) for row in X.to_dict("records")]
    return rule_set, X, y, expected


@pytest.mark.xdist_group("pmml")
@pytest.mark.parametrize("seed", range(40))
def test_hand_made_rules_as_pmml(seed, load_pmml):
    rule_set, X, _, _ = hand_made_rules(seed)
    check_pmml(load_pmml, rule_set, X)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.sweep(quick=3)
def test_hand_made_rules(seed, tmp_path):
    rule_set, X, y, expected = hand_made_rules(seed)
    assert rule_set.predict(X).tolist() == expected
    check_everything(rule_set, X, tmp_path / "model.json")
    assert rt.load(tmp_path / "model.json") == rule_set
    check_copies(rt.simplify(rule_set, X, y), X, tmp_path / "model.json")


# Estimators on odd tables.

STEPS = np.arange(12.0)
TABLES = {
    "one row": {"x": [1.0], "c": ["a"]},
    "two rows": {"x": [1.0, 2.0], "c": ["a", "b"]},
    "constant": {"x": [1.0] * 12, "c": ["a"] * 12},
    "empty columns": {"x": [np.nan] * 12, "c": pd.Series([None] * 12, dtype="str"), "z": STEPS},
    "nothing but missing": {"x": [np.nan] * 12},
    "one known value": {"x": [1.0] + [np.nan] * 11, "c": [None] * 11 + ["a"]},
    "huge": {"x": (STEPS - 5.5) / 5.5 * LARGEST},
    "tiny": {"x": STEPS * 5e-324},
    "neighbouring floats": {"x": 1 + STEPS * 2**-52},
    "dates": {"day": pd.date_range("1969-12-26", periods=12)},
    "Booleans": {"flag": STEPS > 5},
    "odd names": dict.fromkeys(ODD_NAMES[3:], np.repeat(ODD_CATEGORIES[2:6], 3)),
}
ESTIMATORS = {
    "rules": lambda: rt.RuleClassifier(condition_price=0.5, n_estimators=2),
    "rule regressor": lambda: rt.RuleRegressor(condition_price=0.5, n_estimators=2),
    "tree": lambda: rt.TreeClassifier(pruning=None),
    "weighted tree": lambda: rt.TreeClassifier(missing="branch", class_weight="balanced"),
    "tree regressor": lambda: rt.TreeRegressor(pruning=None, max_depth=2),
    "number card": lambda: rt.ScorecardRegressor(min_support=1),
    "density": lambda: rt.TreeDensity(max_depth=2),
    "forest": lambda: rt.ForestClassifier(2),
    "knn": lambda: rt.KNNClassifier(1),
    "knn regressor": lambda: rt.KNNRegressor(1),
    "kernel": lambda: rt.KernelRegressor(),
}
REFUSED = {
    ("density", table)
    for table in ("empty columns", "nothing but missing", "one known value", "huge")
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.sweep(quick=8)
def test_estimators_on_odd_tables(estimator, table, tmp_path):
    X = pd.DataFrame(TABLES[table])
    model = ESTIMATORS[estimator]()
    is_late = np.arange(len(X)) >= len(X) / 2
    y = np.where(is_late, "late", "early") if is_classifier(model) else np.where(is_late, 2.5, 0)
    if (estimator, table) in REFUSED:
        with pytest.raises(rt.RuletreeError, match=r"Column 'x' has missing|'x' is too large"):
            model.fit(X, y)
    else:
        check_everything(model.fit(X, y), X, tmp_path / "model.json")


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("learner", [rt.ScorecardSurvival, rt.TreeSurvival])
@pytest.mark.sweep(quick=4)
def test_survival_models_on_odd_tables(learner, table, tmp_path):
    X = pd.DataFrame(TABLES[table])
    y = {"event": np.arange(len(X)) % 5 != 3, "time": np.arange(len(X)) // 2 + (len(X) < 3)}
    check_everything(learner().fit(X, y), X, tmp_path / "model.json")


ODD_CLASSES = {"one class": ["a"] * 12, "Booleans": STEPS > 5, "all differ": np.arange(12) - 3}
ODD_NUMBERS = {"constant": STEPS * 0, "huge": (STEPS - 5) * 1e149, "tiny": STEPS * 1e-300}


@pytest.mark.parametrize("estimator", [name for name in ESTIMATORS if name != "density"])
@pytest.mark.sweep(quick=1)
def test_estimators_on_odd_targets(estimator, tmp_path):
    X = pd.DataFrame({"x": STEPS / 2, "c": list("abc") * 4})
    model = ESTIMATORS[estimator]()
    for y in (ODD_CLASSES if is_classifier(model) else ODD_NUMBERS).values():
        check_everything(model.fit(X, y), X, tmp_path / "model.json")


def test_what_a_format_cannot_hold_is_refused_by_name(tmp_path):
    y = STEPS > 5
    texts = pd.DataFrame({"c": pd.Series(np.where(y, "a\ud800", "b"), dtype=object)})
    with pytest.raises(rt.RuletreeError, match="not valid Unicode"):
        rt.save(rt.TreeClassifier().fit(texts, y), tmp_path / "model.json")
    days = pd.DataFrame({"day": np.where(y, "19999-12-31", "9000-01-01").astype("M8[s]")})
    with pytest.raises(rt.RuletreeError, match="sqlite has no date"):
        rt.to_sql(rt.TreeClassifier().fit(days, y), dialect="sqlite")


def test_targets_and_weights_that_would_overflow_are_refused():
    with pytest.raises(rt.RuletreeError, match="weights are too large"):
        rt.RuleClassifier().fit(STEPS[:, None], STEPS > 5, sample_weight=np.full(12, 1e200))
    with pytest.raises(rt.RuletreeError, match=r"limit of ±1e\+150"):
        rt.TreeRegressor().fit(STEPS[:, None], STEPS * 1e200)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_a_density_past_the_range_of_floats_warns(scale):
    X = np.random.default_rng(0).random((20, 100)) * scale
    model = rt.TreeDensity(max_depth=1).fit(X)
    assert model.score_samples(X) == pytest.approx(-100 * np.log(scale), rel=0.02)
    with pytest.warns(rt.RuletreeWarning, match="too large or too small for a float"):
        assert "Prediction: density" in str(model.explain(X)[0])
