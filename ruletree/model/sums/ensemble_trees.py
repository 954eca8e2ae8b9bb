"""One tree of an ensemble, as a `Tree` that can be printed and drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ruletree._base.wording import join_words, one_line
from ruletree.columns.schema import ColumnKind
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.model.trees.routing import NONE, empty_splits
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.kinds import outcome_of

if TYPE_CHECKING:
    from ruletree.model.sums.ensemble import Ensemble


@dataclass(frozen=True, eq=False, repr=False)
class EnsembleTree(Tree):
    """It has no training counts, which not every library keeps."""

    note: str = field(default="", kw_only=True)
    description = "one tree of an ensemble"

    @property
    def uncounted_note(self) -> str:
        return self.note


class EnsembleTrees(Sequence[EnsembleTree]):
    """Each is made when it is asked for."""

    def __init__(self, ensemble: "Ensemble") -> None:
        self._ensemble = ensemble

    def __len__(self) -> int:
        return self._ensemble.n_trees

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[tree] for tree in chosen]
        return _tree(self._ensemble, chosen)


def _tree(ensemble: "Ensemble", index: int) -> EnsembleTree:
    own = slice(*np.searchsorted(ensemble.tree_of, [index, index + 1]))
    nodes = ensemble.nodes[own].copy()
    # A `Tree` needs weights that add up, so each leaf counts as one row.
    nodes["weight"] = nodes["column"] == NONE
    sums = ensemble.values[own] * nodes["weight"][:, None]
    for node in np.flatnonzero(nodes["column"] != NONE)[::-1]:
        children = nodes["first_child"][node] + np.arange(2)
        nodes["weight"][node] = nodes["weight"][children].sum()
        sums[node] = sums[children].sum(axis=0)

    if ensemble.target.classes and ensemble.link.function == "identity":
        target, stats = ensemble.target, sums
    else:
        target = outcome_of(ensemble.score_name(ensemble.first_scores[index]))
        stats = np.column_stack([sums[:, 0] / nodes["weight"], np.full(len(nodes), np.nan)])
    # A `Tree` cuts ordered categories, whereas these tests may take any set of them.
    columns = tuple(
        replace(column, kind=ColumnKind.CATEGORY) if column.is_ordered else column
        for column in ensemble.schema.columns
    )
    schema = replace(ensemble.schema, columns=columns)
    if isinstance(schema, EnsembleSchema):
        schema = schema.for_rules()
    arrays = nodes, ensemble.routes, stats, empty_splits(len(nodes), 0)
    return EnsembleTree(schema, target, *arrays, is_edited=True, note=_note(ensemble, index, nodes))


def _note(ensemble: "Ensemble", index: int, nodes: np.ndarray) -> str:
    how = "averaged with" if ensemble.link.divisor > 1 else "added to"
    note = f"This is tree {index + 1:,} of {ensemble.n_trees:,}. Its leaf is {how} the others'."
    tests = nodes[nodes["route_start"] != NONE]
    differs = ensemble.routes[tests["route_start"] - 1] != tests["missing_branch"]
    if differs.any():
        positions = np.unique(tests["column"][differs])
        names = join_words((one_line(ensemble.schema.columns[at].name) for at in positions), "or")
        note += f" In the ensemble, an unknown {names} does not always go where a missing one does."
    return note
