"""Merging, uniting and subtracting conditions, against brute force on every telling value."""

from itertools import product

import numpy as np
import pytest

import ruletree as rt
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.rows import UNKNOWN
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import (
    Condition,
    bound_condition,
    conjunction_text,
)
from ruletree.model.core.region import merge_conditions, narrowed

SCHEMA = Schema(
    (
        Column("x"),
        Column("day", ColumnKind.DATE),
        Column("c", ColumnKind.CATEGORY, ("a", "b", "c")),
        Column("grade", ColumnKind.ORDERED, ("c", "a", "b")),
    ),
    named=True,
)
VALUES = {
    "x": [0, 1, 1.5, 2, 2.5, 3, 4],
    "day": [0, 1, 1.5, 2, 3],
    "c": [0, 1, 2, UNKNOWN],
    "grade": [0, 1, 2, UNKNOWN],
}


def conditions_on(name):
    for missing in False, True:
        yield Condition(name, "is missing" if missing else "is known")
        if name == "grade":
            for kind, category in product(("<=", ">="), "abc"):
                yield Condition(name, kind, category, missing_passes=missing)
            for kind in "in", "not in":
                yield Condition(name, kind, ("a",), missing_passes=missing)
        elif name == "c":
            for categories in "", "a", "b", "ab", "bc", "abc":
                yield Condition(name, "in", tuple(categories), missing_passes=missing)
                yield Condition(name, "not in", tuple(categories), missing_passes=missing)
        else:
            for kind, threshold in product(("<=", ">", "<", ">="), (1, 2)):
                yield bound_condition(SCHEMA[name], kind, threshold, missing)


def passing(conditions, name):
    """The positions of the values that pass, where the last value is missing."""
    values = np.array([*VALUES[name], np.nan])
    passes = np.ones(len(values), bool)
    for condition in conditions:
        passes &= condition.passes(values, SCHEMA[name])
    return set(np.flatnonzero(passes).tolist())


def members(region, name):
    return passing(region.conditions(SCHEMA[name]), name)


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.sweep(quick=2)
def test_merged_conditions_pass_the_same_values(name, length):
    for conditions in product(conditions_on(name), repeat=length):
        expected = passing(conditions, name)
        merged = merge_conditions(conditions, SCHEMA)
        assert passing(merged, name) == expected, conditions
        assert len(merged) <= 2
        assert narrowed({}, SCHEMA, *conditions)[name].is_empty == (not expected)


@pytest.mark.parametrize("name", VALUES)
def test_union_difference_and_containment_are_those_of_sets(name):
    pairs = product(conditions_on(name), repeat=2)
    regions = {narrowed({}, SCHEMA, *pair)[name] for pair in pairs}
    n_answers = 0
    for first, second in product(regions, repeat=2):
        ours = members(first, name)
        theirs = members(second, name)
        for result, expected in (
            (first.union(second), ours | theirs),
            (first.without(second), ours - theirs),
        ):
            if result is not None:
                assert members(result, name) == expected, (first, second)
                n_answers += 1
        assert (first == second) == (ours == theirs), (first, second)
        assert (first <= second) == (ours <= theirs), (first, second)
    assert n_answers > 1.7 * len(regions) ** 2


def test_a_set_of_categories_survives_a_test_for_presence():
    conditions = [Condition("c", "in", ("a", "b"), missing_passes=True), Condition("c", "is known")]
    assert merge_conditions(conditions, SCHEMA) == (Condition("c", "in", ("a", "b")),)


def test_thresholds_and_categories_on_one_column_are_refused():
    with pytest.raises(rt.RuletreeError, match="both by thresholds and by categories"):
        merge_conditions([Condition("c", "in", ("a",)), Condition("c", "<=", 1)], SCHEMA)


@pytest.mark.parametrize(
    ("conditions", "text"),
    [
        ([Condition("grade", "<=", "a")], "grade is a or below"),
        (
            [Condition("grade", ">=", "a", missing_passes=True)],
            "grade is a or above, missing or unknown",
        ),
        ([Condition("grade", "<=", "a"), Condition("grade", ">=", "a")], "grade is a"),
        ([Condition("grade", "in", ("c", "b"))], "grade is c or b"),
        ([Condition("c", "not in", ("a",))], "c is not a"),
        (
            [Condition("c", "not in", ("b",)), Condition("c", "not in", ("a",))],
            "c is not one of a, b",
        ),
        ([Condition("c", "not in", ("a",), missing_passes=True)], "c is missing or not a"),
        ([Condition("c", "not in", ("a",)), Condition("c", "in", ("a", "b"))], "c is b"),
        ([Condition("c", "not in", ())], "c is not missing"),
    ],
)
def test_merged_conditions_read_as_one_phrase(conditions, text):
    assert conjunction_text(merge_conditions(conditions, SCHEMA)) == text
