"""Targets and sample weights, and arrays that hide or mislay their values."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from support import mixed_table

import ruletree as rt

pytestmark = [
    pytest.mark.filterwarnings("error::ruletree.RuletreeWarning"),
    # These tables have missing values on purpose.
    pytest.mark.filterwarnings("ignore:.* is missing (in|or unknown):ruletree.RuletreeWarning"),
]
X = np.arange(40.0)[:, None] % 10
Y = (X[:, 0] > 4).astype(int)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", ">i8", "O"])
@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.RuleClassifier, rt.KNNClassifier])
def test_a_masked_value_is_missing(learner, dtype):
    values = np.random.default_rng(0).integers(9, size=(120, 2))
    values[::4, 0] = -999
    y = (values[:, 0] > 4) | (values[:, 0] == -999)
    masked = np.ma.array(values.astype(dtype), mask=values == -999)
    with_nan = np.where(values == -999, np.nan, values)
    expected = learner().fit(with_nan, y)
    probabilities = expected.predict_proba(with_nan)
    assert np.array_equal(learner().fit(masked, y).predict_proba(with_nan), probabilities)
    for form in masked, list(masked), [list(row) for row in masked]:
        assert np.array_equal(expected.predict_proba(form), probabilities)
    for row in masked[:1], dict(zip(["x0", "x1"], masked[0], strict=True)):
        assert expected.explain(row)[0].values["x0"] is None
    assert masked.data[0, 0] == -999


def test_a_masked_row_is_highlighted_as_missing():
    model = rt.TreeClassifier(missing="branch").fit(np.where(X == 9, np.nan, X), Y)
    hidden, missing, used = (
        rt.to_graphviz(model, highlight=row).source
        for row in (np.ma.masked_equal([-999], -999), [np.nan], [-999])
    )
    assert hidden == missing != used


@pytest.mark.parametrize("form", [lambda values: values, list])
def test_a_masked_target_or_weight_is_refused(form):
    masked = form(np.ma.array(Y + 1, mask=np.arange(40) == 3))
    with pytest.raises(rt.RuletreeError, match=r"target y is missing .* position 3"):
        rt.TreeClassifier().fit(X, masked)
    with pytest.raises(rt.RuletreeError, match=r"sample_weight is missing .* position 3"):
        rt.TreeClassifier().fit(X, Y, masked)


@pytest.mark.parametrize(
    "form",
    [
        lambda values: values.astype(">i4"),
        lambda values: pd.Series(values.astype(">f8")),
        lambda values: pd.Series(values, dtype="Int8"),
        lambda values: pd.Series(values, dtype="int64[pyarrow]"),
        lambda values: pd.Series(values, dtype="Sparse[int]"),
        lambda values: values.astype("f2"),
        lambda values: [Decimal(int(value)) for value in values],
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pa.array(values).cast(pa.decimal128(22, 2)),
        pd.Categorical,
        pl.Series,
    ],
)
@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.TreeRegressor, rt.KNNRegressor])
def test_targets_and_weights_can_come_from_any_library(learner, form):
    weights = np.arange(40) % 3
    y = np.where(np.arange(40) % 7 == 0, 1 - Y, Y)
    expected = learner().fit(X, y, weights)
    found = learner().fit(X, form(y), form(weights))
    assert np.array_equal(found.predict(X), expected.predict(X))
    assert found.explain(X)[0].probabilities == expected.explain(X)[0].probabilities


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (pd.to_timedelta(Y, "D"), None, "target must hold numbers, not timedelta"),
        (Y.astype("datetime64[D]"), None, "target must hold numbers, not datetime"),
        (pd.Series(Y + 1j), None, "target must hold numbers, not complex"),
        (np.column_stack([Y, Y]), None, "y should be a 1d array"),
        (Y, pd.to_timedelta(Y, "D"), "sample_weight must hold numbers, not timedelta"),
        (Y, np.ones(39), "X has 40 rows, but sample_weight has 39"),
        (Y, -Y, "not negative"),
        (Y, 0, "not all zero"),
        (Y, np.full(40, np.inf), "must be finite"),
        (Y, np.ones((40, 2)), "sample_weight should be a 1d array"),
    ],
)
def test_a_bad_target_or_weight_gets_our_own_error(y, weights, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.TreeRegressor().fit(X, y, weights)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, weights: rt.TreeClassifier().fit(X, y, weights),
        lambda X, y, weights: rt.RuleClassifier().fit(X, y, weights),
        lambda X, y, weights: rt.KNNClassifier().fit(X, y, weights),
        lambda X, y, weights: rt.TreeClassifier().fit(X.to_numpy(), y, weights),
        lambda X, y, weights: rt.TreeDensity().fit(X, sample_weight=weights),
        lambda X, y, weights: rt.simplify(
            rt.TreeClassifier().fit(X, y), X, y, sample_weight=weights
        ),
    ],
)
def test_weights_in_another_order_than_the_rows_are_reported(call):
    table, y = mixed_table(0, 100, missing=0, n_classes=2)
    weights = pd.Series(np.arange(100) % 3 + 1)
    call(table, y, weights)
    with pytest.raises(rt.RuletreeError, match="index of sample_weight is in another order"):
        call(table, y, weights[::-1])


def test_validation_targets_in_another_order_are_reported():
    table, y = mixed_table(0, 100)
    with pytest.raises(rt.RuletreeError, match="index of the target is in another order"):
        rt.TreeClassifier(pruning="reduced_error").fit(table, y, X_val=table, y_val=y[::-1])


def test_classes_past_the_largest_signed_integer_are_predicted_exactly():
    y = np.array([1, 2**64 - 1], np.uint64)[Y]
    assert rt.TreeClassifier().fit(X, y).predict(X).tolist() == y.tolist()


def damaged(form, part, position, value):
    matrix = sparse.csr_array(np.column_stack([X, X])).asformat(form)
    getattr(matrix, part)[position] = value
    return matrix


@pytest.mark.parametrize(
    "damage",
    [
        ("csr", "indices", 0, 10**9),
        ("csr", "indices", 0, 2),
        ("csr", "indices", 0, -1),
        ("csr", "indptr", 5, 10**9),
        ("csr", "indptr", -1, 0),
        ("csr", "indptr", -1, 10**9),
        ("csc", "indices", 0, 10**9),
        ("bsr", "indices", 0, 10**8),
        ("coo", "row", 0, 10**9),
        ("lil", "rows", 1, [0, 10**9]),
    ],
    ids=str,
)
def test_a_sparse_matrix_with_an_index_out_of_range_is_refused(damage):
    with pytest.raises(rt.RuletreeError, match="sparse matrix is not valid"):
        rt.TreeClassifier().fit(damaged(*damage), Y)
    model = rt.TreeClassifier().fit(np.column_stack([X, X]), Y)
    with pytest.raises(rt.RuletreeError, match="sparse matrix is not valid"):
        model.predict(damaged(*damage))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_a_sparse_matrix_of_any_format_gives_the_model_of_its_array(form):
    matrix = sparse.csr_matrix(X).asformat(form)
    if form in ("csr", "csc", "coo"):
        matrix.data = matrix.data.astype(">f8")
    model = rt.TreeClassifier().fit(matrix, Y)
    assert str(model.tree_) == str(rt.TreeClassifier().fit(X, Y).tree_)
    assert np.array_equal(model.predict(matrix), Y)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.LazyFrame({"x": [1, 2]}), "Collect its rows"),
        (pa.table([[1, 2], [3, 4]], names=["x", "x"]), "Two columns"),
        (pa.table({"x": [[1], [2]]}), "'x' holds a list"),
        (pa.table({"x": [b"a", b"b"]}), "'x' holds a bytes"),
        ({"x": [1, 2], "z": [1]}, "same length"),
        ([1, 2], "Expected 2D"),
    ],
)
def test_what_is_not_a_table_of_values_gets_our_own_error(table, message):
    with pytest.raises(rt.RuletreeError, match=message):
        rt.TreeClassifier().fit(table, [0, 1])


@pytest.mark.parametrize("learner", [rt.TreeClassifier, rt.TreeRegressor])
def test_score_checks_its_targets_and_weights_as_fit_does(learner):
    X = pd.DataFrame({"age": [20, 25, 60, 70]})
    y = pd.Series([0, 0, 1, 1])
    model = learner().fit(X, y)
    with pytest.raises(rt.RuletreeError, match="sample_weight is in another order"):
        model.score(X, y, sample_weight=(y + 1)[::-1])
    with pytest.raises(rt.RuletreeError, match="missing"):
        model.score(X, np.ma.masked_equal([0, 0, 1, 9], 9))


def test_a_masked_group_is_not_recorded():
    X, y = pd.DataFrame({"age": [20, 25, 60, 70]}), [0, 0, 1, 1]
    groups = np.ma.masked_equal([1, 2, 9, 9], 9)
    report = rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse=1, sensitive_features=groups)
    (feature,) = report.to_dict()["groups"]
    assert [line["group"] for line in feature["groups"]] == ["1", "2", "(not recorded)"]
