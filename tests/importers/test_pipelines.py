"""Following columns through a pipeline's steps, forwards and back. All rows are synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import ruletree as rt
from ruletree.importers.pipelines import ModelInputs, Trace

X = pd.DataFrame(
    {
        "age": [20.0, 35, 50, 80, 41, 67],
        "home": ["rent", "own", "free", "own", "rent", "own"],
        "debt": [0.1, 0.7, 0.3, 0.2, 0.9, 0.4],
    }
)
Y = [0, 1, 0, 1, 0, 1]


def steps_with(numbers, *later):
    encoder = pre.OneHotEncoder(drop="first", sparse_output=False)
    columns = make_column_transformer((encoder, ["home"]), (numbers, ["debt", "age"]))
    return make_pipeline(columns, *later).fit(X, Y)


@pytest.mark.parametrize("numbers", ["passthrough", SimpleImputer(), pre.PowerTransformer()])
def test_undoing_the_steps_restores_each_column(numbers):
    steps = steps_with(numbers, pre.MinMaxScaler())
    trace = Trace(steps, 3)
    assert [feature.source for feature in trace.features] == [1, 1, 2, 0]
    restored = trace.undo(steps.transform(X))
    assert restored[1].tolist() == X["home"].tolist()
    np.testing.assert_allclose([restored[0], restored[2]], X[["age", "debt"]].T)


def test_a_step_whose_output_is_partly_dropped_is_not_undone():
    steps = steps_with(
        "passthrough", pre.MinMaxScaler(), SelectKBest(lambda X, y: X.std(axis=0), k=3)
    )
    assert Trace(steps, 3).undo(steps.transform(X)) is None


def test_made_up_values_show_what_the_steps_do_to_one_column():
    inputs = ModelInputs.of(Trace(steps_with(pre.MinMaxScaler()), 3), list(X))
    assert inputs.schema["home"].categories == ("free", "own", "rent")
    ages = inputs.transform(0, np.array([20.0, 50, 140]), np.array([3]))
    assert ages.ravel() == pytest.approx([0, 0.5, 2])
    assert inputs.transform(1, ["free", "rent"], np.array([0, 1])).tolist() == [[0, 0], [0, 1]]


def test_a_step_that_is_no_plain_scaler_is_undone_for_neighbours_but_never_imported():
    steps = steps_with(pre.PowerTransformer())
    with pytest.raises(rt.RuletreeError, match="PowerTransformer"):
        ModelInputs.of(Trace(steps, 3), list(X))
    model = make_pipeline(steps, "passthrough", KNeighborsClassifier(1))
    search = GridSearchCV(model, {}, cv=[(np.arange(6), np.arange(6))]).fit(X, Y)
    (explanation,) = rt.explain(search, X[3:4])
    assert explanation.to_frame()[list(X)].to_numpy().tolist() == [[80, "own", 0.2]]
