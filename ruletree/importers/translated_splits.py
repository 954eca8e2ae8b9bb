"""The splits of another library's trees, in the user's own columns."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import join_words
from ruletree.importers.foreign_splits import LEAF
from ruletree.importers.pipeline_columns import INSTEAD, Feature, FeatureTracer
from ruletree.importers.sklearn_inputs import MISSING_MARKERS, marker_name
from ruletree.importers.split_probe import REFUSALS, SplitProbe
from ruletree.model.trees.routing import empty_nodes

_MAX_UNSEEN_NUMBERS = 20
_MAX_LISTED = 6
_UNSEEN = (
    "An unseen category of {} counts as missing here, but the original sends it another way. "
    "import_model follows it there too."
)
_FLOAT32 = (
    "This import equals the original on float64 input. On float32 the pipeline rounds otherwise, "
    "and a value right beside a threshold can go the other way. Pass X to say which you use."
)


class TranslatedSplits:
    """The original's nodes, in its own order, as they are translated column by column.

    Attributes:
        nodes: Of routing.NODE, without `first_child`.
        children: For each node, the original's numbers of branch 0 and of branch 1.
        routes: As in `Tree`, or with `routes_unseen` as in `Ensemble`.
        markers: By source, the key in `MISSING_MARKERS` of the missing value that they follow.
    """

    def __init__(self, probe: SplitProbe, *, types_are_known: bool, routes_unseen: bool) -> None:
        self.nodes = empty_nodes(len(probe.splits.children))
        self.nodes["weight"] = probe.splits.weights
        self.children = probe.splits.children.copy()
        self._routes_unseen = routes_unseen
        self.routes: list[int] = []
        self.markers: dict[int, str] = {}
        self._probe = probe
        self._may_get_float32 = not types_are_known and probe.steps is not None
        self._differs_on_float32 = False
        self._limits: dict[str, list[str]] = defaultdict(list)

    @property
    def warnings(self) -> list[str]:
        """Where the translation cannot equal the original."""
        notes = [text.format(_listed(names)) for text, names in self._limits.items()]
        return [*notes, _FLOAT32] if self._differs_on_float32 else notes

    def translate(self, features: list[Feature], tracer: FeatureTracer) -> None:
        """All the nodes. `features` are those that `tracer` found at the end of the pipeline."""
        nodes = np.flatnonzero(self.children[:, 0] != LEAF)
        tested = self._probe.splits.features[nodes]
        sources = np.array([feature.source for feature in features])[tested]
        for source in np.unique(sources).tolist():
            name = self._probe.inputs.schema.columns[source].name
            known = tracer.categories.get(source, [])
            encoded = {marker_name(value) for value in known if pd.isna(value)}
            if len(encoded) > 1:
                raise RuletreeError(
                    f"The encoder tells {' from '.join(sorted(encoded))} in column "
                    f"{name!r}, and ruletree does not. {INSTEAD}"
                )
            marker = min(encoded) if encoded else marker_name(tracer.imputed.get(source, np.nan))
            self._add(source, nodes[sources == source], marker)
            if encoded and self.markers.get(source) != marker:
                raise RuletreeError(
                    f"The encoder knows {marker} in column {name!r}, but refuses it in the rows "
                    f"that are made up to import the tree. {INSTEAD}"
                )

    def _add(self, source: int, at: np.ndarray, marker: str) -> None:
        """Translate the nodes that test one column, whose steps learnt this missing marker."""
        nodes = self.nodes
        nodes["column"][at] = source
        nodes["n_children"][at] = 2
        missing_left = self._missing_sides(source, at, marker)
        has_categories = source in self._probe.inputs.categories
        unseen_sides = self._unseen_sides(source, at) if has_categories else []
        if missing_left is None and unseen_sides:
            missing_left = unseen_sides[0]
        if not has_categories:
            nodes["threshold"][at] = self._probe.last_left(source, at)
            if self._may_get_float32 and not self._differs_on_float32:
                self._differs_on_float32 = self._float32_differs(source, at)
        if missing_left is None:  # The original refuses them. Here they follow the most rows.
            left_weights, right_weights = nodes["weight"][self.children[at]].T
            missing_left = left_weights >= right_weights
        nodes["missing_branch"][at] = np.where(missing_left, 0, 1)
        if has_categories:
            self._add_routes(source, at, unseen_sides, missing_left)

        # In a test for a missing value, known values take branch 0.
        flipped = at[nodes["threshold"][at] == -np.inf]
        self.children[flipped] = self.children[flipped, ::-1]
        nodes["threshold"][flipped] = np.inf
        nodes["missing_branch"][flipped] = 1 - nodes["missing_branch"][flipped]

    def _note(self, limit: str, source: int) -> None:
        self._limits[limit].append(repr(self._probe.inputs.schema.columns[source].name))

    def _missing_sides(self, source: int, at: np.ndarray, marker: str) -> np.ndarray | None:
        """Whether a missing value goes left at each node. None if the original refuses them."""
        accepted = {}
        for name in dict.fromkeys([marker, *MISSING_MARKERS]):
            sides = self._probe.sides_if_accepted(source, MISSING_MARKERS[name], at)
            if sides is not None:
                accepted[name] = sides
        if not accepted:
            return None
        followed, sides = next(iter(accepted.items()))
        self.markers[source] = followed
        if others := [name for name in accepted if np.any(accepted[name] != sides)]:
            self._note(
                f"Every missing value of {{}} goes here where the original sends {followed}, but "
                f"the original sends {join_words(others, 'and')} another way.",
                source,
            )
        return sides

    def _add_routes(
        self, source: int, at: np.ndarray, unseen_sides: list[np.ndarray], missing_left: np.ndarray
    ) -> None:
        is_left = self._probe.sides(source, self._probe.inputs.categories[source], at)
        unseen_left = missing_left
        first_start = len(self.routes)
        if self._routes_unseen:
            unseen_left = next(iter(unseen_sides), missing_left)
            is_left = np.vstack([unseen_left, is_left])
            first_start += 1
        if any(np.any(sides != unseen_left) for sides in unseen_sides):
            if self._routes_unseen:
                raise RuletreeError(
                    f"Column {self._probe.inputs.schema.columns[source].name!r} is used both as a "
                    f"number and as categories, which cannot be imported exactly. {INSTEAD}"
                )
            self._note(_UNSEEN, source)
        self.nodes["route_start"][at] = first_start + len(is_left) * np.arange(len(at))
        self.routes += np.where(is_left, 0, 1).T.ravel().tolist()

    def _unseen_sides(self, source: int, at: np.ndarray) -> list[np.ndarray]:
        """Whether each of a few unseen categories goes left, for those that the original takes."""
        labels = self._probe.inputs.schema.columns[source].categories
        numbers = [label for label in labels if not isinstance(label, str)]
        unseen: list[object]
        if not labels:
            return []
        if len(numbers) < len(labels):
            unseen = [f"{labels[-1]}~"]
        else:  # The pipeline may also use the column as a number.
            between = [(low + high) / 2 for low, high in pairwise(numbers[:_MAX_UNSEEN_NUMBERS])]
            unseen = [numbers[-1] + 1, numbers[0] - 1, *between]
            unseen = [number for number in unseen if number not in labels]
        sides = (self._probe.sides_if_accepted(source, value, at) for value in unseen)
        return [is_left for is_left in sides if is_left is not None]

    def _float32_differs(self, source: int, at: np.ndarray) -> bool:
        """Whether the float32 on either side of a threshold goes the other way, given as one."""
        cuts = at[np.abs(self.nodes["threshold"][at]) < np.finfo(np.float32).max]
        thresholds = self.nodes["threshold"][cuts]
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
        above = np.nextafter(below, np.inf)
        inputs = self._probe.inputs
        numeric = set(range(len(inputs.schema.columns))) - inputs.categories.keys()
        narrow = replace(inputs, number_types=dict.fromkeys(numeric, np.dtype(np.float32)))
        probe = replace(self._probe, inputs=narrow)
        try:
            stays_left = probe.goes_left(source, below, cuts)
            return not stays_left.all() or bool(probe.goes_left(source, above, cuts).any())
        except REFUSALS:
            return False


def _listed(names: list[str]) -> str:
    if len(names) > _MAX_LISTED:
        names = [*names[: _MAX_LISTED - 1], f"{len(names) - _MAX_LISTED + 1} other columns"]
    return join_words(names, "or")
