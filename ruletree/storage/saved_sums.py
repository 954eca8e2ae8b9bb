"""A scorecard or an imported ensemble in a model file. Each checks itself when it is made."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import astuple

from ruletree._base.errors import warn
from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.model.sums.card import Card
from ruletree.model.sums.card_tables import TotalCounts
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema, Reading, reading_of
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.linear import LinearModel, LinearTerm
from ruletree.model.sums.lines import Line, Slope
from ruletree.model.sums.number_card import NumberScorecard
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.sum import Calibration, Link
from ruletree.model.sums.survival_card import SurvivalScorecard
from ruletree.model.sums.tree_terms import first_children
from ruletree.model.trees.routing import NONE, empty_nodes
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.saved_columns import Index, SavedObject, Share, Weight, require
from ruletree.storage.saved_rules import MATCHES_NO_RULE, SavedCondition, SavedRule

Whole = Annotated[int, Meta(ge=-(2**53), le=2**53)]
Branch = Literal[0, 1]


class SavedTotalCounts(SavedObject):
    """A scorecard's rows and events at each total, and the hash of the card they belong to."""

    totals: tuple[Whole, ...]
    rows: tuple[Weight, ...]
    events: tuple[Weight, ...]
    fingerprint: str | None = None
    design_effects: tuple[float, ...] = ()

    def restored(self) -> TotalCounts:
        counts = TotalCounts(**self.as_keywords("fingerprint"))
        return counts.tied_to(self.fingerprint or MATCHES_NO_RULE)


class SavedStatedRisk(SavedObject):
    low: Whole | None
    high: Whole | None
    risk: Share


class SavedScorecard(SavedObject, tag="scorecard", kw_only=True):
    """A scorecard. Its risks follow from `intercept` and `slope`, or are stated, or absent."""

    pos_label: Label
    cut_off: Whole
    intercept: float | None = None
    slope: float | None = None
    stated_risks: tuple[SavedStatedRisk, ...] = ()
    prevalence: float | None = None
    points: tuple[Whole, ...]
    rules: list[SavedRule]
    missing_points: dict[str, Whole] = {}  # noqa: RUF012 (msgspec copies it.)
    counts: SavedTotalCounts | None = None
    fidelity: SavedTotalCounts | None = None
    curve: Literal["logistic", "cloglog"] = "logistic"
    base_points: Whole = 0
    higher_is_safer: bool = False
    knockouts: tuple[SavedRule, ...] = ()

    @classmethod
    def of(cls, card: Scorecard) -> Self:
        return cls.copied_from(
            card,
            stated_risks=tuple(SavedStatedRisk(*stated) for stated in card.stated_risks),
            rules=[SavedRule.of(rule) for rule in card.rules],
            knockouts=tuple(map(SavedRule.of, card.knockouts)),
            counts=card.counts and SavedTotalCounts.copied_from(card.counts),
            fidelity=card.fidelity_counts and SavedTotalCounts.copied_from(card.fidelity_counts),
        )

    def restored(self, schema: Schema, target: Outcome) -> Scorecard:
        """Make the `Scorecard`, and warn if it drops training counts because of an edit."""
        parts = self.as_keywords(
            "fidelity",
            rules=tuple(record.restored(schema, needs_fingerprint=True) for record in self.rules),
            knockouts=tuple(own.restored(schema, needs_fingerprint=True) for own in self.knockouts),
            stated_risks=tuple(map(astuple, self.stated_risks)),
            counts=self.counts and self.counts.restored(),
            fidelity_counts=self.fidelity and self.fidelity.restored(),
        )
        card = Scorecard(schema=schema, target=target, **parts)
        lost = (self.counts and not card.counts) or (self.fidelity and not card.fidelity_counts)
        _warn_if_edited(self.rules, card, lost)
        return card


def _warn_if_edited(records: list[SavedRule], card: Card, has_lost_others: object) -> None:
    pairs = zip(records, card.rules, strict=True)
    if has_lost_others or any(own.has_figures and not rule.evidence.counted for own, rule in pairs):
        warn(
            "This model's file was edited after it was saved. The scorecard decides as it now "
            "reads, but the figures that no longer hold were dropped. Measure it again, with "
            "evaluate or report."
        )


def _restored_card(record: Any, kind: Any, schema: Schema, target: Outcome, **parts: Any) -> Any:
    """Make a card whose figures hang on one fingerprint, and warn if it drops any."""
    rules = tuple(own.restored(schema, needs_fingerprint=True) for own in record.rules)
    card = kind(schema=schema, target=target, **record.as_keywords(rules=rules, **parts))
    _warn_if_edited(record.rules, card, card.fingerprint != record.fingerprint)
    return card


class SavedSlope(SavedObject):
    column: str
    low: float
    high: float
    if_missing: float


class SavedLine(SavedObject):
    points: float
    slopes: list[SavedSlope]
    conditions: list[SavedCondition]


class SavedNumberCard(SavedObject, tag="number scorecard"):
    base_value: float
    slopes: list[SavedLine]
    points: tuple[float, ...]
    rules: list[SavedRule]
    missing_points: dict[str, float]
    error_ranges: tuple[tuple[float, float, float], ...]
    fingerprint: str
    fidelity_figures: tuple[float, ...] = ()

    @classmethod
    def of(cls, card: NumberScorecard) -> Self:
        slopes = [
            SavedLine(
                points, [SavedSlope(*own) for own in slopes], [*map(SavedCondition.of, tests)]
            )
            for tests, points, slopes in card.slopes
        ]
        return cls.copied_from(card, slopes=slopes, rules=list(map(SavedRule.of, card.rules)))

    def restored(self, schema: Schema, target: Outcome) -> NumberScorecard:
        require(type(target) is Number, "its scorecard does not suit its target")
        slopes = tuple(
            Line(
                tuple(condition.restored(schema) for condition in line.conditions),
                line.points,
                tuple(Slope(*astuple(slope)) for slope in line.slopes),
            )
            for line in self.slopes
        )
        return _restored_card(self, NumberScorecard, schema, target, slopes=slopes)


_TotalCurves = tuple[tuple[Whole, Whole, tuple[tuple[float, ...], ...]], ...]


class SavedSurvivalCard(SavedObject, tag="survival scorecard"):
    intercept: float
    slope: float
    points: tuple[Whole, ...]
    rules: list[SavedRule]
    missing_points: dict[str, Whole]
    curves: _TotalCurves
    group_curves: _TotalCurves
    fingerprint: str

    @classmethod
    def of(cls, card: SurvivalScorecard) -> Self:
        return cls.copied_from(card, rules=list(map(SavedRule.of, card.rules)))

    def restored(self, schema: Schema, target: Outcome) -> SurvivalScorecard:
        return _restored_card(self, SurvivalScorecard, schema, target)


class SavedLink(SavedObject):
    function: Literal["identity", "logistic", "softmax", "exp"]
    base_values: tuple[float, ...]
    divisor: Index = 1
    steepness: float = 1.0
    cut_off: float = 0.0
    adds_in_float32: bool = False
    vote_threshold: tuple[Branch, float] | None = None
    calibration: Calibration | None = None


class SavedOrigin(SavedObject):
    library: str
    version: str | None = None
    respells_names: bool = False


class SavedEnsembleTree(SavedObject):
    """One tree in level order. `columns` has an item per node; other lists, per split or leaf."""

    score: Index
    columns: list[Index | None]  # None for a leaf.
    missing_branches: list[Branch]
    thresholds: list[float | None]  # None sends known values one way, and the rest the other.
    routes: list[list[Branch]]  # The branch of an unknown category, and then that of each known.
    values: list[float]  # In a forest of classes, each leaf has one for each class.

    @staticmethod
    def of(ensemble: Ensemble, index: int) -> "SavedEnsembleTree":
        own = slice(*np.searchsorted(ensemble.tree_of, [index, index + 1]))
        nodes = ensemble.nodes[own]
        is_leaf = nodes["column"] == NONE
        tests = nodes[~is_leaf]
        has_routes = tests["route_start"] != NONE
        return SavedEnsembleTree(
            int(ensemble.first_scores[index]),
            [None if column == NONE else column for column in nodes["column"].tolist()],
            tests["missing_branch"].tolist(),
            [None if cut == np.inf else cut for cut in tests["threshold"][~has_routes].tolist()],
            [route.tolist() for route in ensemble.routes_of(tests)],
            ensemble.values[own][is_leaf].ravel().tolist(),
        )


class SavedEnsemble(SavedObject, tag="ensemble"):
    """An imported booster or forest, with how its library reads values."""

    origin: SavedOrigin
    link: SavedLink
    trees: list[SavedEnsembleTree]
    reading: Reading | None = None

    @classmethod
    def of(cls, ensemble: Ensemble) -> Self:
        origin = SavedOrigin.copied_from(ensemble.origin)
        link = SavedLink.copied_from(ensemble.link)
        trees = [SavedEnsembleTree.of(ensemble, index) for index in range(ensemble.n_trees)]
        return cls(origin, link, trees, reading_of(ensemble.schema))

    def restored(self, schema: Schema, target: Outcome) -> Ensemble:
        require(self.trees and all(tree.columns for tree in self.trees), "a tree has no nodes")
        sizes = np.array([len(tree.columns) for tree in self.trees], np.int64)
        roots = np.cumsum(sizes) - sizes
        nodes, routes = self._nodes(schema, roots)
        is_leaf = nodes["column"] == NONE
        width = len(target.classes) if self.link.function == "identity" and target.classes else 1
        leaf_values = [value for tree in self.trees for value in tree.values]
        require(len(leaf_values) == width * is_leaf.sum(), "its values do not match its leaves")
        values = np.zeros((len(nodes), width))
        values[is_leaf] = np.reshape(leaf_values, (-1, width))
        first_scores = np.array([tree.score for tree in self.trees], np.int64)
        arrays = nodes, roots, routes, values, first_scores
        link, origin = Link(**self.link.as_keywords()), Origin(**self.origin.as_keywords())
        if (reading := self.reading) is not None:
            positions = {*reading.code_columns, *(own[0] for own in reading.threshold_ranges)}
            require(positions <= set(range(len(schema.columns))), "it reads an unknown column")
            is_float32 = abs(reading.missing_code or 0) < float(np.finfo(np.float32).max)
            require(is_float32, "its code for a missing value is too large")
            schema = EnsembleSchema.of(schema, reading)
        return Ensemble(schema, target, *arrays, link, origin=origin)

    def _nodes(self, schema: Schema, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes of all the trees in one array, and the routes of their categories."""
        trees = self.trees
        columns = [NONE if column is None else column for tree in trees for column in tree.columns]
        require(max(columns) < len(schema.columns), "a test's column does not exist")
        nodes = empty_nodes(len(columns))
        nodes["column"] = columns
        is_split = nodes["column"] != NONE
        nodes["n_children"][is_split] = 2
        nodes["first_child"][is_split] = first_children(is_split, roots)[is_split]
        missing_branches = [branch for tree in trees for branch in tree.missing_branches]
        require(len(missing_branches) == is_split.sum(), "a missing value has no branch")
        nodes["missing_branch"][is_split] = missing_branches

        has_categories = np.array([column.has_categories for column in schema.columns])
        has_routes = is_split & has_categories[nodes["column"]]
        cuts = [np.inf if cut is None else cut for tree in trees for cut in tree.thresholds]
        require(len(cuts) == np.sum(is_split & ~has_routes), "a test has no threshold")
        nodes["threshold"][is_split & ~has_routes] = cuts
        routes = [own for tree in trees for own in tree.routes]
        sizes = [1 + len(schema.columns[at].categories) for at in nodes["column"][has_routes]]
        require(list(map(len, routes)) == sizes, "a test does not route every category")
        nodes["route_start"][has_routes] = 1 + np.cumsum(sizes) - sizes
        return nodes, np.array([branch for own in routes for branch in own], np.int32)


class SavedLinearTerm(SavedObject):
    column: Index
    amounts: list[list[float] | None]  # As `LinearTerm` has them. None for a refused value.


class SavedLinear(SavedObject, tag="linear"):
    """An imported linear or logistic model."""

    origin: SavedOrigin
    link: SavedLink
    terms: list[SavedLinearTerm]

    @classmethod
    def of(cls, model: LinearModel) -> Self:
        terms = [
            SavedLinearTerm(at, [None if np.isnan(own).any() else own.tolist() for own in amounts])
            for at, (amounts, _) in model.terms.items()
        ]
        return cls(SavedOrigin.copied_from(model.origin), SavedLink.copied_from(model.link), terms)

    def restored(self, schema: Schema, target: Outcome) -> LinearModel:
        link, origin = Link(**self.link.as_keywords()), Origin(**self.origin.as_keywords())
        terms = {}
        for term in self.terms:
            require(term.column < len(schema.columns), "a term's column does not exist")
            amounts = [[np.nan] * link.n_scores if own is None else own for own in term.amounts]
            require({*map(len, amounts)} == {link.n_scores}, "a term lacks amounts")
            is_slope = not schema.columns[term.column].has_categories
            terms[term.column] = LinearTerm(np.array(amounts), is_slope)
        return LinearModel(EnsembleSchema.of(schema, Reading()), target, terms, link, origin=origin)
