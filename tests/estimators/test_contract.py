"""scikit-learn's estimator contract."""

import pickle
from dataclasses import asdict, dataclass
from traceback import format_exception

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from support import mixed_table

import ruletree as rt

ESTIMATORS = [
    getattr(rt, name)() for name in rt.__all__ if hasattr(getattr(rt, name), "get_params")
]


@pytest.mark.filterwarnings("ignore::ruletree.RuletreeWarning")
@parametrize_with_checks(ESTIMATORS)
@pytest.mark.sweep(quick=122)
def test_estimator_checks(estimator, check):
    try:
        check(estimator)
    except Exception as error:
        if "needs follow-up times" not in "".join(format_exception(error)):
            raise
        pytest.skip("This check passes a plain y, which is no follow-up time.")


def with_follow_up(kind):
    """A subclass that makes follow-up times of a plain y, for the checks that need one."""

    def as_times(y):
        times = np.abs(np.asarray(y, float))
        return {"event": np.ones(len(times), bool), "time": times}

    class Wrapped(kind):
        def fit(self, X, y):
            return super().fit(X, as_times(y))

        def score(self, X, y):
            return super().score(X, as_times(y))

    return Wrapped()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    if hasattr(estimator, "horizon"):
        estimator = with_follow_up(type(estimator))
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    ("learner", "name"), [(rt.TreeClassifier, "max_depth"), (rt.RuleClassifier, "max_rules")]
)
@pytest.mark.sweep(quick=1)
def test_pipeline_grid_search_clone_and_pickle(learner, name):
    X, y = mixed_table(0)
    pipeline = make_pipeline(FunctionTransformer(pd.DataFrame.copy), learner())
    key = f"{learner.__name__.lower()}__{name}"
    search = GridSearchCV(pipeline, {key: [0, 6]}, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {key: 6}
    for twin in (
        pickle.loads(pickle.dumps(search.best_estimator_)),
        clone(search.best_estimator_).fit(X, y),
    ):
        assert np.array_equal(twin.predict_proba(X), search.predict_proba(X))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_bad_value_of_any_parameter_is_named(estimator):
    y = {"event": [True, True], "time": [1, 2]} if hasattr(estimator, "horizon") else [0, 1]
    for name in estimator.get_params():
        with pytest.raises(rt.RuletreeError, match=f"^{name} must be"):
            clone(estimator).set_params(**{name: object()}).fit([[0.0], [1.0]], y)


@dataclass
class Experiment:
    model: object


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_an_estimator_in_a_dataclass_is_not_taken_apart(estimator):
    assert type(asdict(Experiment(estimator))["model"]) is type(estimator)


class Stump(rt.TreeClassifier):
    def __init__(self, note="none"):
        super().__init__(max_depth=1)
        self.note = note


def test_a_subclass_with_other_parameters_fits_clones_and_pickles():
    again = pickle.loads(pickle.dumps(clone(Stump("mine")).fit(*mixed_table(0))))
    assert (type(again), again.note, again.tree_.depth) == (Stump, "mine", 1)
