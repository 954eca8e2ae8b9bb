"""Which columns the lists of categories in a LightGBM file belong to.

The file has a list for each pandas column of the category type, from left to right, but does not
name the columns. They need not be those that LightGBM tests as categories: it cuts an ordered one
as a number, and can be told to take a column of integers as categories.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.importers.ensembles.foreign import distinct_values, is_category_type, require


@dataclass(frozen=True)
class FeatureRange:
    """What the file says of a feature's training values. Of a constant one it says nothing."""

    codes: tuple[int, ...] | None = None
    ends: tuple[float, float] | None = None

    @staticmethod
    def parse(text: str) -> "FeatureRange":
        """From "none", "[0.5:7]" or the codes "-1:2:0:1", where -1 stands for all others."""
        if text == "none":
            return FeatureRange()
        if text.startswith("["):
            low, high = map(float, text.strip("[]").split(":"))
            return FeatureRange(ends=(low, high))
        return FeatureRange(codes=tuple(code for code in map(int, text.split(":")) if code >= 0))

    def could_be_codes(self, n_categories: int) -> bool:
        values = self.codes or self.ends or ()
        return all(0 <= value < n_categories and value % 1 == 0 for value in values)


def features_of_lists(
    lists: Sequence[Sequence[Label]],
    ranges: Sequence[FeatureRange],
    columns: Sequence[pd.Series | None],
) -> list[int]:
    """The feature of each list, if that is certain. `columns` are the given rows, by feature."""
    possible = [
        [at for at, own in enumerate(ranges) if own.could_be_codes(len(categories))]
        for categories in lists
    ]
    fitting = [
        [at for at in features if _may_hold(columns[at], categories)]
        for categories, features in zip(lists, possible, strict=True)
    ]
    of_category_type = [at for at, column in enumerate(columns) if is_category_type(column)]
    tested_as_categories = [at for at, own in enumerate(ranges) if own.codes is not None]
    # A few rows may have only new categories, so they overrule the file only if they fit it.
    allowed = fitting if _in_order(fitting, 1) else possible
    for features in of_category_type, tested_as_categories:
        if len(features) == len(lists) and all(map(list.__contains__, allowed, features)):
            return features
    leftmost = _in_order(fitting, 1)
    if leftmost is None and any(column is not None for column in columns):
        raise RuletreeError(
            "The categories in this LightGBM model match no columns of the table. It needs the "
            "categories themselves, and not their codes."
        )
    require(leftmost is not None, "its categories match none of its columns")
    assert leftmost is not None
    rightmost = _in_order(fitting[::-1], -1) or []
    for categories, first, last in zip(lists, leftmost, rightmost[::-1], strict=True):
        # No tree tests a constant column, so it does not matter which of those a list is given to.
        if first != last and any(own != FeatureRange() for own in ranges[first : last + 1]):
            raise RuletreeError(
                f"This LightGBM model does not say which column has the categories "
                f"{list(categories[:3])}. Give import_model rows X, from which it can tell."
            )
    return leftmost


def _may_hold(column: pd.Series | None, categories: Sequence[Label]) -> bool:
    """A file and a table may differ in type, as in True and "True", so texts are compared too."""
    values = distinct_values(column)
    known = {*categories, *map(str, categories)}
    return not values or any(value in known or str(value) in known for value in values)


def _in_order(fitting: Sequence[Sequence[int]], step: int) -> list[int] | None:
    """For each list its first fitting feature after that of the list before, going this way."""
    chosen: list[int] = []
    for features in fitting:
        later = [at for at in features[::step] if not chosen or (at - chosen[-1]) * step > 0]
        if not later:
            return None
        chosen.append(later[0])
    return chosen
