import numpy as np
import pytest

from ruletree.checks.columns import class_skill, number_skill
from ruletree.columns.column import Column


@pytest.mark.parametrize("seed", range(3))
def test_a_large_table_of_few_values_has_the_skill_of_its_distribution(seed):
    random = np.random.default_rng(seed)
    values = random.integers(4, size=400_000).astype(float)
    is_flipped = random.random(len(values)) < 0.3
    y = ((values > 1) ^ is_flipped).astype(int)
    assert class_skill(Column("x"), values, y) == pytest.approx(0.4, abs=0.02)
    assert number_skill(Column("x"), values, y.astype(float)) == pytest.approx(0.16, abs=0.02)
