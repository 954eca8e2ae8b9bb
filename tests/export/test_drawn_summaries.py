"""What each outcome draws of a rule's training rows."""

import pytest

from ruletree._base.colours import WHITE
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Summary

GRADES = Classes("grade", ("a", "b", "c", "d", "e"))
COUNTED = ("c", Summary(200, (10, 60, 100, 30, 0)))


def ends(bar):
    return [end for end, _ in bar]


def test_without_an_event_the_commonest_classes_come_first():
    (drawn,), _ = GRADES.draw([COUNTED], None, False)
    assert drawn.figures == ["c: 50%", "b: 30%", "2 more: 20%"]
    assert ends(drawn.bar(0)) == pytest.approx([0.5, 0.8, 0.95, 1])
    assert drawn.bar(0)[0][1] == drawn.colour


def test_an_event_has_its_own_count_and_darkens_with_its_share():
    (rare, common), _ = GRADES.draw([COUNTED, ("a", Summary(4, (3, 1, 0, 0, 0)))], 0, True)
    assert (rare.rows, rare.figures) == ("10 of 200 rows", ["a: 5.0%"])
    assert (ends(rare.bar(0)), ends(common.bar(0))) == ([0.05, 1], [0.75, 1])
    assert common.shading < rare.shading < WHITE.lower()


def test_numbers_share_one_scale_and_no_spread_is_too_short_to_see():
    summaries = [(2.0, Summary(9, spread=2)), (10.0, Summary(1, spread=0)), (5.0, Summary())]
    (wide, point, empty), _ = Number("price").draw(summaries, None, False)
    assert ends(wide.bar(0.1)) == pytest.approx([0, 0.4, 1])
    assert ends(point.bar(0.1)) == pytest.approx([0.9, 1, 1])
    assert not empty.bar(0.1)
