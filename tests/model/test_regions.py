"""Merging, uniting and subtracting conditions, against brute force on every telling value."""

from itertools import product

import numpy as np
import pytest

import ruletree as rt
from ruletree.model.condition import (
    Above,
    AtLeast,
    AtMost,
    AtOrAbove,
    AtOrBelow,
    Below,
    NotOneOf,
    OneOf,
    Presence,
)
from ruletree.model.condition_text import conjunction_text
from ruletree.model.region import merge_conditions, narrowed
from ruletree.model.rows import UNKNOWN
from ruletree.model.schema import Column, ColumnKind, Schema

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
        yield Presence(name, missing_passes=missing)
        if name == "grade":
            for kind, category in product((AtOrBelow, AtOrAbove), "abc"):
                yield kind(name, category, missing_passes=missing)
            for kind in OneOf, NotOneOf:
                yield kind(name, ("a",), missing_passes=missing)
        elif name == "c":
            for categories in "", "a", "b", "ab", "bc", "abc":
                yield OneOf(name, tuple(categories), missing_passes=missing)
                yield NotOneOf(name, tuple(categories), missing_passes=missing)
        else:
            for kind, threshold in product((AtMost, Above, Below, AtLeast), (1, 2)):
                yield kind(name, threshold, missing_passes=missing, is_date=name == "day")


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
    conditions = [OneOf("c", ("a", "b"), missing_passes=True), Presence("c")]
    assert merge_conditions(conditions, SCHEMA) == (OneOf("c", ("a", "b")),)


def test_thresholds_and_categories_on_one_column_are_refused():
    with pytest.raises(rt.RuletreeError, match="both by thresholds and by categories"):
        merge_conditions([OneOf("c", ("a",)), AtMost("c", 1)], SCHEMA)


@pytest.mark.parametrize(
    ("conditions", "text"),
    [
        ([AtOrBelow("grade", "a")], "grade is a or below"),
        ([AtOrAbove("grade", "a", missing_passes=True)], "grade is a or above, missing or unknown"),
        ([AtOrBelow("grade", "a"), AtOrAbove("grade", "a")], "grade is a"),
        ([OneOf("grade", ("c", "b"))], "grade is c or b"),
        ([NotOneOf("c", ("a",))], "c is not a"),
        ([NotOneOf("c", ("b",)), NotOneOf("c", ("a",))], "c is not one of a, b"),
        ([NotOneOf("c", ("a",), missing_passes=True)], "c is missing or not a"),
        ([NotOneOf("c", ("a",)), OneOf("c", ("a", "b"))], "c is b"),
        ([NotOneOf("c", ())], "c is not missing"),
    ],
)
def test_merged_conditions_read_as_one_phrase(conditions, text):
    assert conjunction_text(merge_conditions(conditions, SCHEMA)) == text
