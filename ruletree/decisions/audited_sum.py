"""An audited model that is a sum, and so has exact reasons and changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree.columns.column import Column
from ruletree.columns.rows import UNKNOWN, Rows
from ruletree.columns.schema import Schema
from ruletree.model.sums.bands import possible_totals
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.sum import Sum
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.proofs.forms import space_of
from ruletree.proofs.space import Axis, Space
from ruletree.proofs.sums.forms import SumForm
from ruletree.proofs.sums.leaves import Inequality

Recoder = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class AuditedSum:
    """A foreign model is audited in the columns of the user's table, and its import has its own.

    Methods that take a `schema` take values that are encoded in that.
    """

    model: Sum
    adverse: int
    cut_off: CutOff | None

    @cached_property
    def space(self) -> Space:
        return space_of(self.model.schema, [self.model])

    @cached_property
    def form(self) -> SumForm:
        form = SumForm.of(self.model, self.space)
        if self.cut_off is None or isinstance(self.model, Scorecard):
            return form
        return replace(form, threshold=(self.cut_off.positive, self.cut_off.threshold))

    @cached_property
    def gains(self) -> np.ndarray:
        """What each leaf adds to the raw score, towards the adverse decision."""
        return self.form.values @ self.form.leaning(self.adverse) / self.form.link.divisor

    @property
    def score_name(self) -> str:
        if isinstance(self.model, Scorecard):
            return "total of points"
        name = self.model.score_name(self.adverse, self.adverse)
        is_softmax = self.model.link.function == "softmax"
        return f"{name} above the other classes' mean" if is_softmax else name

    def positions_in(self, schema: Schema) -> list[int]:
        """Of each axis's column."""
        own = self.model.schema
        names = [axis.column.name for axis in self.space.axes]
        by_name = own.named and schema.named
        return [(schema if by_name else own).positions[name] for name in names]

    def recoders(self, schema: Schema) -> list[Recoder]:
        """For each axis, from a column's values in that schema to those of the model."""
        pairs = zip(self.positions_in(schema), self.space.axes, strict=True)
        return [_recoder(schema.columns[position], axis.column) for position, axis in pairs]

    def points(self, values: np.ndarray, schema: Schema) -> np.ndarray:
        points = np.empty((len(values), len(self.space.axes)), np.int32, order="F")
        columns = zip(self.positions_in(schema), self.recoders(schema), strict=True)
        for at, (position, recode) in enumerate(columns):
            points[:, at] = self.space.axes[at].parts_of(recode(values[:, position]))
        return points

    def is_adverse_at(self, point: np.ndarray) -> bool:
        values = np.zeros((1, len(self.model.schema.columns)))
        axes = zip(self.space.axes, point.tolist(), strict=True)
        values[0, self._own_positions] = [axis.values[part] for axis, part in axes]
        if self.cut_off is None:
            return (
                self.model.predict_rows(Rows(values))[0] == self.model.target.classes[self.adverse]
            )
        if isinstance(self.model, Scorecard):  # Its `outputs` would warn each time of no risks.
            outputs = self.model.outputs_of(self.model.scores(Rows(values)))
        else:
            outputs = self.model.outputs(Rows(values))
        return self.cut_off.decide(outputs)[0] == self.adverse

    @cached_property
    def _own_positions(self) -> list[int]:
        return self.positions_in(self.model.schema)

    @property
    def has_linear_decisions(self) -> bool:
        """A threshold on one of several classes' probabilities is no inequality on the leaves."""
        return self.cut_off is None or len(self.model.target.classes) == 2

    @cached_property
    def favourable_ways(self) -> list[list[Inequality]]:
        """Sets of inequalities, one of which holds wherever the decision is not adverse."""
        form = self.form
        if isinstance(self.model, Ensemble) or self.cut_off is None:
            others = set(range(len(self.model.target.classes))) - {self.adverse}
            return [[form.beats(code, self.adverse)] for code in sorted(others)]
        totals = np.array(possible_totals(self.model))  # Stated risks may fall as well as rise.
        favourable = totals[self.cut_off.decide(self.model.outputs_of(totals)) != self.adverse]
        if not len(favourable):
            return []
        up = np.array([1.0])
        return [[form.reaches(up, favourable.min()), form.reaches(-up, -favourable.max())]]


def _recoder(given: Column, own: Column) -> Recoder:
    if given == own or not (given.has_categories or own.has_categories):
        return lambda values: values
    if given.has_categories:
        axis = Axis(given, ())
        by_part = axis.values_for(own)
        return lambda values: by_part[axis.parts_of(values)]
    numbers = pd.to_numeric(pd.Series(own.categories, dtype=object), "coerce").astype(float)
    code_of = dict(zip(numbers.tolist(), range(len(numbers)), strict=True))

    def codes(values: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(values, return_inverse=True)
        found = [np.nan if np.isnan(value) else code_of.get(value, UNKNOWN) for value in distinct]
        return np.array(found, np.float64)[places]

    return codes
