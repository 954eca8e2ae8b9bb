"""The single conditions that flag a class best, found by trying them all."""

from copy import copy
from typing import NamedTuple

import numpy as np

from ruletree.columns.column import Column
from ruletree.data.training import LabelledRows
from ruletree.learn.rules.candidates import from_shorter_side
from ruletree.learn.rules.settings import SearchSettings
from ruletree.learn.trees.thresholds import roundest
from ruletree.model.core.condition import Condition, cut_condition

# A cut parts a column's values into a high side and the others. The high side is above `lower`,
# and starts at `upper`. For categories it is the one with the code `lower`. With a `lower` of
# -inf it is every value, so that the cut only tests for a missing one.
_CUT = np.dtype(
    [
        ("found", float),  # The weight of the positive rows that it flags,
        ("false_alarms", float),  # and of the others.
        ("column", int),
        ("lower", float),
        ("upper", float),
        ("flags_high_side", bool),
        ("flags_missing", bool),
        ("rule_flags", bool),  # Whether the rule is for the flagged rows, or else for the others.
    ]
)
_TOLERANCE = 1e-9


class CutRule(NamedTuple):
    """A rule of one condition, and its class. The other rows get the other class."""

    condition: Condition
    class_code: int


class BestCuts:
    """Of the cuts that obey the constraints, those that none beats on both kinds of error.

    Attributes:
        sensitivities: Theirs on the training rows, rising.
        specificities: Likewise, falling.
    """

    def __init__(
        self, training: LabelledRows, settings: SearchSettings, max_flagged: float
    ) -> None:
        self._training = training
        self._constraints = settings.constraints
        is_positive = training.y[training.order] == self._constraints.positive
        # The weight of each row in the positive class, and in the other.
        self._weights = training.weights[training.order] * np.array([is_positive, ~is_positive])
        self._totals = self._weights.sum(axis=1)
        self._max_flagged_rows = max_flagged * self._totals.sum()
        by_column = []
        if len(training.target.classes) == 2 and settings.max_rules != 0:
            columns = training.column_order(settings.left_out)
            by_column = [_unbeaten(self._cuts_on(position)) for position in columns]
        self._on_strongest_column = max(by_column, key=self._area, default=np.empty(0, _CUT))
        self._keep(_unbeaten(np.concatenate([np.empty(0, _CUT), *by_column])))

    def on_strongest_column(self) -> "BestCuts":
        """Those of the one column that has the most area under its ROC curve."""
        narrowed = copy(self)
        narrowed._keep(self._on_strongest_column)  # noqa: SLF001
        return narrowed

    def _area(self, cuts: np.ndarray) -> float:
        return float(np.diff(cuts["found"], prepend=0) @ (self._totals[1] - cuts["false_alarms"]))

    def _keep(self, cuts: np.ndarray) -> None:
        self._cuts = cuts
        self.sensitivities = self._cuts["found"] / self._totals[0]
        self.specificities = 1 - self._cuts["false_alarms"] / self._totals[1]

    def __len__(self) -> int:
        return len(self._cuts)

    def first_reaching(self, sensitivity: float) -> int:
        """The index of the most specific cut with at least this sensitivity, else their number."""
        return int(np.searchsorted(self.sensitivities, sensitivity - _TOLERANCE))

    def rule(self, index: int) -> CutRule:
        cut = self._cuts[index]
        column = self._training.schema.columns[cut["column"]]
        has_missing = np.isnan(self._training.rows.column(cut["column"])).any()
        condition = _condition(
            column,
            float(cut["lower"]),
            float(cut["upper"]),
            high_side=bool(cut["flags_high_side"] == cut["rule_flags"]),
            missing_passes=bool(has_missing and cut["flags_missing"] == cut["rule_flags"]),
        )
        positive = self._constraints.positive
        return CutRule(condition, positive if cut["rule_flags"] else 1 - positive)

    def _cuts_on(self, position: int) -> np.ndarray:
        """Every cut of one column that obeys the constraints."""
        column = self._training.schema.columns[position]
        values = self._training.rows.column(position)[self._training.order]
        is_known = ~np.isnan(values)
        distinct, ranks = np.unique(values[is_known], return_inverse=True)
        if not len(distinct):
            return np.empty(0, _CUT)
        by_value = np.array([np.bincount(ranks, weights[is_known]) for weights in self._weights])
        known = by_value.sum(axis=1, keepdims=True)
        missing = self._weights[:, ~is_known].sum(axis=1, keepdims=True)
        if column.is_categorical:
            high = np.hstack([known, by_value])
            lowers = uppers = np.append(-np.inf, distinct)
        else:
            high = np.cumsum(by_value[:, ::-1], axis=1)[:, ::-1]
            lowers = np.append(-np.inf, distinct[:-1])
            uppers = distinct

        sign = self._constraints.signs.get(column.name, 0)
        variants = []
        for flags_missing in (False, True) if missing.any() else (False,):
            for flags_high_side in (True, False):
                flagged = high if flags_high_side else known - high
                cuts = np.zeros(len(lowers), _CUT)
                cuts["found"], cuts["false_alarms"] = flagged + (missing if flags_missing else 0)
                cuts["column"] = position
                cuts["lower"] = lowers
                cuts["upper"] = uppers
                cuts["flags_high_side"] = flags_high_side
                cuts["flags_missing"] = flags_missing
                is_from_safe_side = sign == (-1 if flags_high_side else 1)
                variants.append(cuts[:1] if is_from_safe_side else cuts)  # The first has no side.
        return self._allowed(np.concatenate(variants))

    def _allowed(self, cuts: np.ndarray) -> np.ndarray:
        """The cuts that tell rows apart, flag few enough, and have a side that can be the rule."""
        constraints = self._constraints
        total = self._totals.sum()
        slack = _TOLERANCE * total
        flagged = cuts["found"] + cuts["false_alarms"]
        may_flag = flagged >= constraints.min_support - slack
        may_clear = total - flagged >= constraints.min_support - slack
        if constraints.rules_for == constraints.positive:
            may_clear[:] = False
        elif constraints.rules_for is not None:
            may_flag[:] = False
        cuts["rule_flags"] = may_flag
        is_useful = (cuts["found"] > slack) & (cuts["false_alarms"] < self._totals[1] - slack)
        return cuts[
            is_useful & (may_flag | may_clear) & (flagged <= self._max_flagged_rows + slack)
        ]


def _unbeaten(cuts: np.ndarray) -> np.ndarray:
    """Those with fewer false alarms than any that finds as much, by rising `found`."""
    cuts = cuts[np.lexsort((cuts["false_alarms"], -cuts["found"]))]
    fewest_before = np.append(np.inf, np.minimum.accumulate(cuts["false_alarms"]))[:-1]
    return cuts[cuts["false_alarms"] < fewest_before][::-1]


def _condition(
    column: Column, lower: float, upper: float, *, high_side: bool, missing_passes: bool
) -> Condition:
    if lower == -np.inf:
        return Condition(column.name, "is missing" if missing_passes else "is known")
    if not column.is_categorical:
        threshold = lower if column.is_ordered or column.is_date else roundest(lower, upper)
        return cut_condition(column, threshold, above=high_side, missing_passes=missing_passes)
    category = column.categories[int(lower)]
    others = tuple(other for other in column.categories if other != category)
    listed = (category,) if high_side else others
    return from_shorter_side(
        Condition(column.name, "in", listed, missing_passes=missing_passes), column
    )
