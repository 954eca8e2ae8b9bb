import gc

import pytest
from support import LOANS, loans

import ruletree as rt
from ruletree.data.reading.cells import Block
from ruletree.data.reading.options import ReadOptions
from ruletree.export.predictions import predict_file


@pytest.mark.parametrize("learner", [rt.RuleClassifier, rt.TreeClassifier, rt.ScorecardClassifier])
@pytest.mark.slow
def test_a_scored_block_is_freed_without_the_garbage_collector(learner):
    """The commands seldom run it, so a cycle would make memory grow with the file."""
    model = learner().fit(*loans())

    def count_blocks():
        return sum(type(thing) is Block for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        n_before = count_blocks()
        assert list(predict_file(model, LOANS, ReadOptions()))
        assert count_blocks() == n_before
    finally:
        gc.enable()
