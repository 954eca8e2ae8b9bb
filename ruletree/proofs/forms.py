"""Rule lists, trees and scorecards as goals: "this model gives one of these predictions"."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.model.core.predictor import Predictor, is_own, predictor_of
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.rule_goals import FirstMatchIs, RuleIndex
from ruletree.proofs.search import Goal, Settled
from ruletree.proofs.space import Masks, PartBox, Space
from ruletree.proofs.total_goals import Term, Total, TotalReaches

Provable = DecidedByOneRule | Scorecard | Ensemble


def is_provable(model: Predictor | None) -> bool:
    return isinstance(model, Provable) and not model.is_density


def provable_of(model: object, function: str) -> Provable:
    """The model inside, for a function that reasons about every possible row."""
    predictor = predictor_of(model) if is_own(model) else None
    if not (isinstance(predictor, Provable) and is_provable(predictor)):
        found = type(model).__name__ if predictor is None else predictor.description
        raise RuletreeError(
            f"{function} takes a rule list, a decision tree or a scorecard, or an ensemble that "
            f"import_model takes, not {found}. from_sklearn imports scikit-learn's trees, and "
            "extract_rules imitates any model."
        )
    return predictor


def blends(model: Provable) -> bool:
    return isinstance(model, DecidedByOneRule) and model.blends


def rules_of(model: Provable) -> Sequence[Rule]:
    """A card's rules, or those of a list or a tree with the default, if a row can reach it."""
    if isinstance(model, Scorecard):
        return model.rules
    if isinstance(model, Ensemble):
        raise RuletreeError(f"This needs rules, and {model.description} has only its trees.")
    rules = model.as_rules()
    return rules.rules if model.has_disjoint_rules and len(rules) else rules.with_default


def conditions_of(model: Provable) -> Iterator[Condition]:
    return (condition for rule in rules_of(model) for condition in rule.conditions)


def space_of(
    schema: Schema,
    models: Sequence[Provable],
    conditions: Iterable[Condition] = (),
    also: Iterable[str] = (),
) -> Space:
    """As `Space.of`, and fine enough for these models too."""
    ensembles = [model for model in models if isinstance(model, Ensemble)]
    own = [conditions_of(model) for model in models if not isinstance(model, Ensemble)]
    return Space.of(schema, chain(*own, conditions), also, ensembles)


class Form(ABC):
    """A model on the axes of a space. That of a tree holds for the rows that it does not blend."""

    predictions: Sequence[Label]
    """Each that the model may give, once."""

    @abstractmethod
    def giving(self, predictions: Collection[Label]) -> Goal:
        """The goal that a row gets one of these, which are some of its own."""

    def prediction_at(self, point: PartBox) -> Label:
        """For a box with one part on each axis."""
        *others, last = self.predictions
        is_given = (label for label in others if self.giving([label]).examine(point) is Settled.MET)
        return next(is_given, last)


class ListForm(Form):
    def __init__(self, rules: Sequence[Masks], gives: Sequence[Label], are_disjoint: bool) -> None:
        self.index = RuleIndex(rules)
        self.rules_giving: dict[Label, int] = {}
        for position, prediction in enumerate(gives):
            self.rules_giving[prediction] = self.rules_giving.get(prediction, 0) | 1 << position
        self.predictions = list(self.rules_giving)
        self._are_disjoint = are_disjoint

    def giving(self, predictions: Collection[Label]) -> Goal:
        wanted = sum(self.rules_giving[prediction] for prediction in predictions)
        return FirstMatchIs(self.index, self.index.all, wanted, self._are_disjoint)


class CardForm(Form):
    def __init__(self, terms: Sequence[Term], card: Scorecard) -> None:
        self.predictions = [card.pos_label, card.neg_label]
        self.flags = TotalReaches(Total(terms), card.cut_off)
        negated = Total((masks, -points) for masks, points in terms)
        self.clears = TotalReaches(negated, 1 - card.cut_off)

    def giving(self, predictions: Collection[Label]) -> Goal:
        if len(predictions) == len(self.predictions):
            return TotalReaches(Total(()), 0)
        return self.flags if self.predictions[0] in predictions else self.clears


def form_of(model: Provable, space: Space, twin_of: str | None = None) -> Form:
    """With `twin_of`, the model reads that column from the space's last axis."""
    rules = rules_of(model)
    masks = space.masks((rule.conditions for rule in rules), model.schema)
    if twin_of is not None:
        moved = {space.index[twin_of]: len(space.axes) - 1}
        masks = [{moved.get(axis, axis): mask for axis, mask in own.items()} for own in masks]
    if isinstance(model, Scorecard):
        return CardForm(list(zip(masks, model.points, strict=True)), model)
    assert isinstance(model, DecidedByOneRule)
    return ListForm(masks, [rule.prediction for rule in rules], model.has_disjoint_rules)


def joint_goals(
    first: Form, second: Form, is_sought: Callable[[Label, Label], bool]
) -> list[tuple[Goal, ...]]:
    """Sets of goals, one of which a row meets exactly if its two predictions are a sought pair."""
    cases = []
    for prediction in first.predictions:
        others = [other for other in second.predictions if is_sought(prediction, other)]
        if others:
            cases.append(with_what_follows(first.giving([prediction]), second.giving(others)))
    return cases


def with_what_follows(first: Goal, second: Goal) -> tuple[Goal, ...]:
    """Two goals, and for two totals also their sum."""
    if isinstance(first, TotalReaches) and isinstance(second, TotalReaches):
        return first.beside(second), first, second
    return first, second
