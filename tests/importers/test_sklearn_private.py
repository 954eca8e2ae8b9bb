"""What ruletree reads of scikit-learn's private attributes, against the models' public answers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, model_selection
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.metrics import f1_score, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from ruletree.importers import sklearn_private as private

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(80, 3)), columns=list("abc"))
Y = np.where(X["a"] > 0.5, "bad", "good")


@pytest.mark.parametrize(
    "columns", [["c", "a"], [2, 0], slice("b", "c"), [True, False, True], make_column_selector("b")]
)
def test_input_positions_are_the_columns_that_pass_through(columns):
    step = make_column_transformer(("passthrough", columns)).fit(X)
    assert np.array_equal(
        X.iloc[:, private.input_positions(step, "passthrough")], step.transform(X)
    )


def test_the_tuned_class_is_the_scorers_and_searches_share_a_base():
    scoring = make_scorer(f1_score, pos_label="bad")
    tuned = model_selection.TunedThresholdClassifierCV(
        KNeighborsClassifier(), scoring=scoring, cv=2
    )
    assert private.tuned_class(tuned.fit(X, Y)) == "bad"
    for search in model_selection.GridSearchCV, model_selection.RandomizedSearchCV:
        assert issubclass(search, private.Search)


def test_a_neighbour_model_keeps_its_rows_and_their_class_codes():
    model = KNeighborsClassifier().fit(X, Y)
    rows, codes = private.training_data(model)
    assert np.array_equal(rows, X)
    assert np.array_equal(model.classes_[codes], Y)


@pytest.mark.parametrize(
    "booster",
    [
        ensemble.GradientBoostingClassifier(n_estimators=1),
        ensemble.HistGradientBoostingClassifier(),
    ],
)
def test_a_booster_starts_from_the_log_odds(booster):
    booster.fit(X, Y)
    assert private.link_name(booster) == "LogitLink"
    log_odds = np.log(np.sum(Y == "good") / np.sum(Y == "bad"))
    assert private.base_scores(booster) == pytest.approx([log_odds])


def test_a_histogram_tree_has_the_leaves_and_categories_of_its_booster():
    table = pd.DataFrame({"home": pd.Categorical(["rent", "own"] * 40)})
    booster = ensemble.HistGradientBoostingRegressor(max_iter=1, learning_rate=1)
    booster.fit(table, [1.0, 5.0] * 40)
    ((nodes, bitsets),) = private.histogram_trees(booster)
    assert sorted(nodes["value"][nodes["is_leaf"] == 1]) == pytest.approx([-2, 2])
    assert bitsets.sum() in (0b01, 0b10)
    assert [own.tolist() for own in private.encoded_categories(booster)] == [["own", "rent"]]


def test_left_codes_apply_a_nodes_own_test():
    tree = DecisionTreeClassifier().fit([[0], [1], [2], [3]], [0, 0, 0, 1])
    assert "threshold" in private.node_fields(tree)
    assert private.left_codes(tree, {0: 4})[0].tolist() == [0, 1, 2]


def test_no_other_importer_reaches_for_private_attributes():
    pattern = re.compile(r"SLF001|sklearn[\w.]*\._[a-z]|getattr\(\w+, \"_[a-z]")
    files = Path(private.__file__).parent.glob("*.py")
    assert [path.stem for path in files if pattern.search(path.read_text("utf-8"))] == [
        "sklearn_private"
    ]
