"""Models of synthetic columns that have codes, each with tables that it can be given."""

from dataclasses import replace

import numpy as np
import pandas as pd

import ruletree as rt
from ruletree.columns.description import Description

_LABELS = Description(value_labels=(("1", "low"), ("2", "it's high")), missing_codes=("-9", "?"))
_DAYS = pd.to_datetime(["2024-01-01", "2024-03-01", "1900-01-01", None])
# By name: the training values, their description, the tests, and the later columns.
KINDS = {
    "labels": (
        ["low", "it's high", "3"],
        _LABELS,
        ["x is low", 'x is "3"', "x is not low"],
        [
            [1, 2, 3, -9, 7],
            [1.0, 2.0, 3.0, -9.0, 7.0, np.nan, np.nan],
            ["1", "2.0", "3", "-9", "?", "low", "it's high", "new", None],
        ],
    ),
    "numbers": (
        [1.0, 5.0],
        Description(missing_codes=("-999", "99.9")),
        ["x < 3", "x > 3", "x is missing"],
        [[1, 5, -999], [1.0, -999.0, 99.9, 99.8, np.nan, np.nan]],
    ),
    "dates": (
        _DAYS[:2],
        Description(missing_codes=("1900-01-01",)),
        ["x < 2024-02-01", "x is missing"],
        [_DAYS],
    ),
    "texts": (
        ["a", "b"],
        Description(missing_codes=("?", "-9")),
        ["x is a", "x is not a"],
        [["a", "b", "?", "-9", "new", None]],
    ),
    "number codes": (
        pd.Categorical([1, 2]),
        Description(missing_codes=("?", "-9")),
        ["x is 1", "x is not 1"],
        [[1, 2, -9, 7], [1.0, -9.0, 7.0, np.nan, np.nan]],
    ),
}


def coded_cases(kind):
    values, description, tests, columns = KINDS[kind]
    for test in tests:
        rules = rt.parse_rules(f"IF {test} THEN yes\nOTHERWISE no", pd.DataFrame({"x": values}))
        described = (replace(rules.schema["x"], description=description),)
        model = replace(rules, schema=replace(rules.schema, columns=described))
        yield from ((model, pd.DataFrame({"x": column})) for column in columns)
