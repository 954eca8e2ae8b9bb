"""Finding the boxes that may overlap another, without trying each of thousands."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ruletree._base.wording import Label
from ruletree.model.core.region import Box, Region


class BoxIndex:
    """Boxes by the categories that they allow. A set of boxes is an integer, with a bit for each.

    For example, of the boxes (c is a), (c is b) and (x > 1), the set 0b011 tests c, and 0b001
    allows a. So the box (c is a) can overlap only 0b001 and what does not test c, which is 0b101.
    """

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._all = first_boxes(len(boxes))
        self._testing: defaultdict[str, int] = defaultdict(int)
        self._allowing: defaultdict[tuple[str, Label | None], int] = defaultdict(int)
        for position, box in enumerate(boxes):
            bit = 1 << position
            for name, region in box.items():
                if region.categories is not None:
                    self._testing[name] |= bit
                    for value in _values(region):
                        self._allowing[name, value] |= bit

    def candidates(self, box: Box) -> int:
        """The set of boxes that no categorical column keeps apart from this one."""
        found = self._all
        for name, region in box.items():
            if region.categories is not None:
                compatible = ~self._testing[name]
                for value in _values(region):
                    compatible |= self._allowing[name, value]
                found &= compatible
        return found


def first_boxes(count: int) -> int:
    """The set of the first so many boxes."""
    return (1 << count) - 1


def positions(boxes: int) -> Iterator[int]:
    """The members of a set of boxes, in order."""
    while boxes:
        lowest = boxes & -boxes
        yield lowest.bit_length() - 1
        boxes ^= lowest


def _values(region: Region) -> Iterator[Label | None]:
    """The region's categories, and None for a missing or an unknown value."""
    yield from region.categories or ()
    if region.has_unknown:
        yield None
