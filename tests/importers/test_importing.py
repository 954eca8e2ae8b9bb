import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import mixed_table, probes

import ruletree as rt

NUMBERS, TEXTS = list("uvwz"), list("cd")
STEPS = {
    "bare": (NUMBERS, lambda: []),
    "scalers": (NUMBERS, lambda: [StandardScaler(), MinMaxScaler(), VarianceThreshold()]),
    "one-hot": (
        NUMBERS + TEXTS,
        lambda: [
            make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore", sparse_output=False), TEXTS),
                (RobustScaler(), NUMBERS),
            )
        ],
    ),
    "ordinal": (
        TEXTS + NUMBERS,
        lambda: [make_column_transformer((OrdinalEncoder(), TEXTS), remainder="passthrough")],
    ),
    "imputers": (
        NUMBERS + TEXTS,
        lambda: [
            make_column_transformer(
                (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS[:3]),
                (
                    make_pipeline(
                        SimpleImputer(strategy="most_frequent"),
                        OneHotEncoder(drop="first", max_categories=4),
                    ),
                    TEXTS,
                ),
            )
        ],
    ),
}


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@pytest.mark.parametrize("kind", STEPS)
@pytest.mark.parametrize("learner", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.sweep(quick=2)
def test_an_imported_tree_predicts_as_the_original_also_on_thresholds(kind, learner, tmp_path):
    columns, steps = STEPS[kind]
    X, y = mixed_table(0, n_classes=3 * (learner is DecisionTreeClassifier))
    original = make_pipeline(*steps(), learner(max_depth=6, random_state=0)).fit(X[columns], y)
    rt.save(rt.from_sklearn(original), tmp_path / "tree.json")
    tree = rt.load(tmp_path / "tree.json")
    rows = pd.concat([probes(tree, X[columns]), mixed_table(1)[0][columns]])
    rows = rows[~rows.isin(["never seen"]).any(axis=1)].fillna(np.nan).astype(X[columns].dtypes)
    assert np.array_equal(tree.predict(rows), original.predict(rows))
    assert np.array_equal(rt.to_rules(tree).predict(rows), original.predict(rows))
    assert list(tree.schema.positions) == columns


def test_arrays_and_float32_comparisons():
    X = np.array([[16777216.0], [16777218.0], [0.1], [0.3]])
    original = DecisionTreeClassifier().fit(X, [0, 1, 1, 0])
    rows = np.array([[16777217.0], [16777217.000001], [0.2], [0.20000001], [0.20000002], [np.nan]])
    assert np.array_equal(rt.from_sklearn(original).predict(rows), original.predict(rows))


@pytest.mark.filterwarnings("ignore:Every missing value")
def test_it_warns_where_unseen_categories_would_differ():
    X = pd.DataFrame({"c": ["a", "b", np.nan] * 10})
    original = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(
        X, X["c"].isna()
    )
    with pytest.warns(rt.RuletreeWarning, match="unseen category of 'c'"):
        assert np.array_equal(rt.from_sklearn(original).predict(X), X["c"].isna())


def test_what_cannot_be_undone_is_named():
    X, y = mixed_table(0, missing=0)
    with pytest.raises(rt.RuletreeError, match=r"'pca' \(PCA\).*extract_rules"):
        rt.from_sklearn(make_pipeline(PCA(), DecisionTreeClassifier()).fit(X[NUMBERS], y))
    with pytest.raises(rt.RuletreeError, match="extract_rules"):
        rt.from_sklearn(RandomForestClassifier(2).fit(X[NUMBERS], y))
