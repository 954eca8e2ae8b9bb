"""Overlap and shift keep quiet on fresh rows, and still notice real ones."""

import numpy as np
import pandas as pd
import pytest

from ruletree.checks.drift import compare_rows
from ruletree.columns.rows import Rows
from ruletree.data.inference import learn_schema


def compared(table, splits):
    """`splits` holds pairs of the training rows' and the test rows' positions."""
    schema = learn_schema(table)
    values = schema.encode(table).values
    positions = range(table.shape[1])
    return [compare_rows(schema, Rows(values[a]), Rows(values[b]), positions) for a, b in splits]


def random_splits(table, n_train, n_test):
    random = np.random.default_rng(1)
    for _ in range(300):
        yield np.split(random.choice(len(table), n_train + n_test, replace=False), [n_train])


def test_rows_that_sometimes_match_by_chance_are_no_overlap():
    table = pd.DataFrame(np.random.default_rng(0).integers(5, size=(10_000, 4)))
    assert sum(each.overlaps for each in compared(table, random_splits(table, 30, 10))) <= 1


def test_one_copied_row_of_measurements_is_an_overlap():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    assert compared(table, [(slice(100), slice(99, 200))])[0].overlaps


def test_many_copied_rows_are_an_overlap_where_some_match_by_chance():
    table = pd.DataFrame(np.random.default_rng(0).integers(20, size=(600, 3)))
    assert compared(table, [(slice(500), slice(470, 570))])[0].overlaps


@pytest.fixture
def rare_categories():
    weights = 1 / np.arange(1, 51) ** 1.5
    codes = np.random.default_rng(0).choice(50, 10_000, p=weights / weights.sum())
    return pd.DataFrame({"town": pd.Categorical(codes)})


def test_a_few_rows_in_rare_categories_are_no_shift(rare_categories):
    found = compared(rare_categories, random_splits(rare_categories, 1000, 20))
    assert sum(bool(each.shifts) for each in found) <= 1


def test_rows_only_from_rare_categories_are_a_shift(rare_categories):
    rare = np.flatnonzero(rare_categories["town"].cat.codes > 10)[-30:]
    assert compared(rare_categories, [(slice(1000), rare)])[0].shifts
