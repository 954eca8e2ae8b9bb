"""A sum of trees, as imported from a booster or a forest."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ruletree._base.compiled import any_int, compiled, inlined
from ruletree._base.errors import RuletreeError
from ruletree._base.pickling import PickledByFields
from ruletree._base.tables import Table, as_table, column_names
from ruletree._base.wording import Label, label_text, one_line, plural, rounded_text
from ruletree.columns.rows import Cells, Rows, cell, is_unknown_value
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition, cut_condition
from ruletree.model.core.predictor import Predictor
from ruletree.model.sums.ensemble_checks import check_ensemble
from ruletree.model.sums.ensemble_explanation import EnsembleExplanation
from ruletree.model.sums.ensemble_trees import EnsembleTree, EnsembleTrees
from ruletree.model.sums.link import Link
from ruletree.model.sums.spelling import names_in_table
from ruletree.model.trees.routing import NONE
from ruletree.outcomes.outcome import Outcome

_LIBRARY_NAMES = {"lightgbm": "LightGBM", "xgboost": "XGBoost"}
_ROWS_AT_ONCE = 256  # They stay in the cache while every tree is walked.


@dataclass(frozen=True)
class Origin(PickledByFields):
    """Where an ensemble was fitted."""

    library: str
    version: str | None = None
    """LightGBM's file does not hold it."""
    respells_names: bool = False
    """Whether the library wrote "_" for each space in a column's name."""

    def __str__(self) -> str:
        name = _LIBRARY_NAMES.get(self.library, self.library)
        return one_line(f"{name} {self.version or ''}".strip())


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Predictor):
    """A booster or a forest from `import_model`: base values, plus one leaf of each tree.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.ensemble import GradientBoostingClassifier
        >>> X, y = [[20], [25], [60], [70]], ["no", "no", "yes", "yes"]
        >>> ensemble = rt.import_model(GradientBoostingClassifier(n_estimators=3).fit(X, y))
        >>> ensemble.decision_function([[65]]).round(2).tolist()
        [0.55]
        >>> ensemble.trees[0]
        <Tree: 3 nodes, 2 leaves, depth 1>
    """

    schema: Schema
    target: Outcome
    nodes: np.ndarray
    """Of routing.NODE, tree after tree. Every test has two branches, and no node a weight."""
    roots: np.ndarray
    """Where each tree starts. `first_child` counts from there."""
    routes: np.ndarray
    """For each test of categories, with or without an order: the branch of each, and before them
    that of an unknown one."""
    values: np.ndarray
    """For each leaf what it adds to one score, or to all."""
    first_scores: np.ndarray
    """For each tree, the score that its leaves' first value goes to."""
    link: Link
    origin: Origin = field(kw_only=True)
    description = "an imported ensemble"

    def __post_init__(self) -> None:
        check_ensemble(self)

    @property
    def classes_(self) -> np.ndarray:
        """In the order of `predict_proba`'s columns, which is the original's."""
        if not self.target.classes:
            raise AttributeError("This model predicts a number, so it has no classes_.")
        return self.target.class_array

    @property
    def trees(self) -> Sequence[EnsembleTree]:
        """Each tree by itself, to print or draw. Its leaves give what it adds."""
        return EnsembleTrees(self)

    def decision_function(self, X: Table) -> np.ndarray:
        """For each row its raw score, or one for each class. A forest's are its probabilities."""
        scores = self.scores(self.encode(X))
        return scores[:, 0] if self.link.n_scores == 1 else scores

    # The rest is for ruletree's own packages.

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    @property
    def size_text(self) -> str:
        return plural(self.n_trees, "tree")

    @cached_property
    def tree_of(self) -> np.ndarray:
        """For each node, its tree."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.roots, append=len(self.nodes)))

    @cached_property
    def parents(self) -> np.ndarray:
        """For each node its parent, or NONE for a root."""
        parents = np.full(len(self.nodes), NONE)
        splits = np.flatnonzero(self.nodes["column"] != NONE)
        first_children = self.roots[self.tree_of[splits]] + self.nodes["first_child"][splits]
        parents[first_children] = parents[first_children + 1] = splits
        return parents

    def routes_of(self, tests: np.ndarray) -> list[np.ndarray]:
        """For each of these nodes that tests categories, its stretch of `routes`."""
        own = tests[["column", "route_start"]][tests["route_start"] != NONE]
        return [
            self.routes[start - 1 : start + len(self.schema.columns[column].categories)]
            for column, start in own.tolist()
        ]

    def child(self, node: int, branch: int) -> int:
        return int(self.roots[self.tree_of[node]] + self.nodes["first_child"][node]) + branch

    @cached_property
    def used_columns(self) -> Collection[int]:
        return set(np.unique(self.nodes["column"]).tolist()) - {NONE}

    @cached_property
    def is_not_columns(self) -> Collection[int]:
        tests = self.nodes[self.nodes["route_start"] != NONE]
        differs = self.routes[tests["route_start"] - 1] != tests["missing_branch"]
        return set(tests["column"][differs].tolist())

    @cached_property
    def thresholds(self) -> Mapping[str, list[float]]:
        """For each column that it tests, the distinct finite thresholds, if it has any."""
        is_cut = (self.nodes["route_start"] == NONE) & np.isfinite(self.nodes["threshold"])
        columns, cuts = self.nodes["column"][is_cut], self.nodes["threshold"][is_cut]
        return {
            self.schema.columns[position].name: np.unique(cuts[columns == position]).tolist()
            for position in sorted(self.used_columns)
        }

    def score_name(self, index: int = 0, positive: int = 1) -> str:
        """What a raw score is, such as "log odds of bad". Log odds can be told of either class."""
        classes = self.target.classes
        function = self.link.function
        if not classes:
            prefix = {"logistic": "log odds of ", "exp": "log of "}.get(function, "")
            return prefix + self.target.name
        if function == "logistic":
            kind = "log odds" if self.link.steepness == 1 else "score"
            return f"{kind} of {label_text(classes[positive])}"
        kind = "score" if function == "softmax" else "probability"
        return f"{kind} of {label_text(classes[index])}"

    @property
    def threshold_text(self) -> str:
        """A sentence on where the decision turns. Empty if the likeliest class is decided."""
        link = self.link
        if link.decides_likeliest:
            return ""
        own = int(self.target.pos_label != self.target.classes[0])
        at_cut_off = link.outputs(np.array([[link.cut_off] * link.n_scores]), has_classes=True)
        code, least = link.vote_threshold or (own, float(at_cut_off[0, own]))
        label = label_text(self.target.classes[code])
        return f"It decides {label} where the probability of that is {rounded_text(least)} or more."

    def named_as(self, names: Iterable[str] | None) -> "Ensemble":
        """With a table's spelling of the names that the library respelled."""
        if names is None or not self.origin.respells_names:
            return self
        own = list(self.schema.positions)
        spelled = dict(zip(own, names_in_table(own, list(names)), strict=True))
        if own == list(spelled.values()):
            return self
        return replace(self, schema=self.schema.renamed(spelled.__getitem__))

    def named_for(self, X: Table | None) -> "Ensemble":
        return self if X is None else self.named_as(column_names(as_table(X)))

    def encode(self, X: Table) -> Rows:
        table = X if isinstance(X, list) else as_table(X)  # A list of integers must show as one.
        rows = Predictor.encode(self.named_for(table), table)
        if rows.is_sparse and self.origin.library == "xgboost":
            raise RuletreeError(
                "XGBoost takes what a sparse matrix leaves out as missing, and not as 0. Give a "
                "dense table, with NaN in those places."
            )
        return rows

    def scores(self, rows: Rows) -> np.ndarray:
        """A line of raw scores for each row, added up in the original's order and precision."""
        sums = np.tile(np.array(self.link.base_values), (len(rows), 1))
        trees = self.nodes, self.roots, self.routes
        rounds = self.link.adds_in_float32
        _add_leaves(*trees, self.values, self.first_scores, rounds, rows.cells, sums)
        return sums / self.link.divisor

    def leaves(self, rows: Rows, row: int) -> np.ndarray:
        """The node at which one row ends in each tree."""
        return _leaves(self.nodes, self.roots, self.routes, rows.cells, row)

    def outputs(self, rows: Rows) -> np.ndarray:
        return self.link.outputs(self.scores(rows), has_classes=bool(self.target.classes))

    def predict_rows(self, rows: Rows) -> np.ndarray:
        if not self.target.classes:
            return super().predict_rows(rows)
        return self.target.class_array[self.link.class_codes(self.scores(rows))]

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        # Where two probabilities are all but equal, only the scores tell what the original does.
        is_close = self.target.classes and np.any(np.diff(np.sort(outputs)[:, -2:]) < 1e-6)
        if is_close or not self.link.decides_likeliest:
            return self.predict_rows(rows)
        return super().predict_from(rows, outputs)

    def branch_condition(self, node: int, branch: int) -> Condition:
        """One that passes a missing value passes an unknown one too, wherever that goes."""
        test = self.nodes[node]
        column = self.schema.columns[test["column"]]
        takes_missing = bool(test["missing_branch"] == branch)
        if not column.has_categories:
            if test["threshold"] == np.inf:
                return Condition(column.name, "is missing" if takes_missing else "is known")
            threshold = float(test["threshold"])
            return cut_condition(column, threshold, above=branch == 1, missing_passes=takes_missing)
        start = test["route_start"]
        routes = zip(column.categories, self.routes[start:], strict=False)
        taken = tuple(category for category, route in routes if route == branch)
        if takes_missing or self.routes[start - 1] != branch:
            return Condition(column.name, "in", taken, missing_passes=takes_missing)
        others = tuple(category for category in column.categories if category not in taken)
        return (
            Condition(column.name, "not in", others)
            if others
            else Condition(column.name, "is known")
        )

    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> EnsembleExplanation:
        return EnsembleExplanation(prediction, output, self, rows, row)

    def __repr__(self) -> str:
        n_leaves = np.count_nonzero(self.nodes["column"] == NONE)
        how = "mean" if self.link.divisor > 1 else "sum"
        return (
            f"Predicts {one_line(self.target.name)} by the {how} of {self.size_text}, with "
            f"{n_leaves:,} leaves in all, imported from {self.origin}. {self.threshold_text}"
        ).rstrip()


@inlined
def _leaf(nodes: np.ndarray, root: int, routes: np.ndarray, cells: Cells, row: int) -> int:
    at = root
    while nodes[at]["column"] != NONE:
        node = nodes[at]
        value = cell(cells, row, node["column"])
        if not np.isnan(value):
            if node["route_start"] == NONE:
                branch = 1 if value > node["threshold"] else 0
            else:
                branch = routes[node["route_start"] + int(value)]
        elif node["route_start"] != NONE and is_unknown_value(value):
            branch = routes[node["route_start"] - 1]
        else:
            branch = node["missing_branch"]
        at = root + node["first_child"] + branch
    return at


@compiled
def _leaves(
    nodes: np.ndarray, roots: np.ndarray, routes: np.ndarray, cells: Cells, row: int
) -> np.ndarray:
    leaves = np.empty_like(roots)
    for tree, root in enumerate(roots):
        leaves[tree] = _leaf(nodes, root, routes, cells, row)
    return leaves


@compiled
def _add_leaves(
    nodes: np.ndarray,
    roots: np.ndarray,
    routes: np.ndarray,
    values: np.ndarray,
    first_scores: np.ndarray,
    rounds_to_float32: bool,
    cells: Cells,
    sums: np.ndarray,
) -> None:
    for start in range(0, len(sums), _ROWS_AT_ONCE):
        for tree, root in enumerate(roots):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(sums))):
                leaf = _leaf(nodes, root, routes, cells, any_int(row))
                for place in range(values.shape[1]):
                    score = first_scores[tree] + place
                    total = sums[row, score] + values[leaf, place]
                    sums[row, score] = np.float32(total) if rounds_to_float32 else total
