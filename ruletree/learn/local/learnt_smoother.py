"""A kernel-weighted mean on learnt scales, where one bandwidth serves all the columns."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ruletree._base.wording import rounded_text
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.learnt_space import LearntSpace
from ruletree.learn.local.predictor import LocalModel, Neighbourhood
from ruletree.learn.local.scales import Scales
from ruletree.learn.local.smoother import KernelSmoother
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True, eq=False, repr=False)
class LearntSmoother(LocalModel):
    """A `KernelSmoother` of the cases' coordinates, which takes and explains rows as they are."""

    schema: Schema
    target: Outcome
    cases: TrainingCases
    kernel: str
    degree: int
    bandwidths: np.ndarray
    """One number, in the units of the learnt distance."""
    family: str
    scales: Scales = field()  # It has no default, unlike that of other local models.
    n_jobs: int | None = field(default=None, kw_only=True)
    description = "a kernel model"

    @cached_property
    def space(self) -> LearntSpace:
        return LearntSpace(self.cases, self.scales)

    @cached_property
    def on_coordinates(self) -> KernelSmoother:
        """The smoother that does the work. It estimates its bias along the sum of effects."""
        kinds = [
            ColumnKind.CATEGORY if own else ColumnKind.NUMBER for own in self.scales.mismatches
        ]
        schema = Schema(tuple(Column(str(at), kind) for at, kind in enumerate(kinds)), named=False)
        bandwidths = self.coordinate_bandwidths(self.bandwidths[0])
        settings = self.kernel, self.degree, bandwidths, self.family
        return KernelSmoother(
            schema, self.target, self.space.placed, *settings, n_jobs=self.n_jobs, curved_in=(0,)
        )

    def coordinate_bandwidths(self, bandwidth: float) -> np.ndarray:
        """Return each coordinate's bandwidth. For a category it is the weight of another one."""
        mismatches = self.scales.mismatches
        weights = np.maximum(np.exp(-mismatches / (2 * bandwidth**2)), 1e-300)
        return np.where(mismatches > 0, weights, bandwidth)

    @property
    def column_bandwidths(self) -> np.ndarray:
        """Each column's bandwidth on average, in its own units. An unused one has a wide one."""
        is_categorical = [column.is_categorical for column in self.schema.columns]
        deviations = self.cases.standard_deviations
        spreads = np.zeros(len(deviations))
        for at, owner in enumerate(self.scales.owners):
            variance = np.nanvar(self.space.placed.values[:, at]) * (owner >= 0)
            spreads[owner] += self.scales.mismatches[at] / 2 or variance
        ratios = np.clip(np.sqrt(spreads) / self.bandwidths[0], 1e-3, 25)
        with np.errstate(over="ignore"):
            return np.where(is_categorical, np.exp(-(ratios**2)), deviations / ratios)

    @property
    def optimism(self) -> float:
        return self.scales.optimism

    def _placed(self, rows: Rows) -> Rows:
        return Rows(self.scales.points(self._dense(rows)))

    def outputs(self, rows: Rows) -> np.ndarray:
        return self.on_coordinates.outputs(self._placed(rows))

    def left_out_outputs(self, cases: np.ndarray) -> np.ndarray:
        return self.on_coordinates.left_out_outputs(cases)

    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        point = self._placed(Rows(rows.row(row)[None]))
        near = self.on_coordinates.neighbourhood(point, 0)
        distances = self.space.distances(point.values, near.cases)[0] / self.bandwidths[0]
        return replace(near, distances=distances)

    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        point = self.scales.points(rows.row(row)[None])
        return np.column_stack([self.space.terms(at, point, cases)[0] for at in self.used_columns])

    def standard_errors(self, rows: Rows) -> np.ndarray:
        """Return each prediction's standard error, if the scales are taken as given."""
        return self.on_coordinates.standard_errors(self._placed(rows))

    def confidence_band(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return self.on_coordinates.confidence_band(self._placed(rows))

    def _method_text(self) -> str:
        bandwidth = rounded_text(self.bandwidths[0])
        return f"a local mean in a {self.kernel} window (learnt distance, bandwidth {bandwidth})"
