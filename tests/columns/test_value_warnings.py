"""The warnings about a table's values, which are the same however it is cut into blocks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ruletree as rt
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.description import Description
from ruletree.columns.schema import MissingCounts, Schema, ValueWarnings


@pytest.mark.parametrize("block_rows", [1, 3, 8])
def test_blocks_add_up_to_one_warning_of_each_kind(block_rows):
    age = Column("age", description=Description(high=120))
    schema = Schema((age, Column("smoker", ColumnKind.CATEGORY, ("no", "yes"))), named=True)
    schema = replace(schema, missing_in_training=MissingCounts(1000, {}))
    table = pd.DataFrame(
        {
            "age": [30, 150, None, 40, None, 200, None, None],
            "smoker": ["no", "ex", "ex", "yes", "no", "no", "ex", "yes"],
        }
    )
    warnings = ValueWarnings(schema, [0, 1], ())
    for start in range(0, len(table), block_rows):
        block = table[start : start + block_rows]
        warnings.add(schema.encode(block, warns=False), np.array(block.index) + 2)
    with pytest.warns(rt.RuletreeWarning) as caught:
        warnings.warn()
    unknown, missing, empty, invalid = (str(warning.message) for warning in caught)
    assert "'ex' in 3 rows" in unknown
    assert "'age' is missing in 50.0%" in missing
    assert "in 2 rows" in empty
    assert "150 on line 3" in invalid
    assert "1 more row" in invalid
