"""The classes that earlier releases' pickles name."""

from abc import ABC
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from ruletree.columns.description import Description
from ruletree.columns.faults import KnownFault
from ruletree.columns.missing_counts import MissingCounts
from ruletree.columns.schema import Column, ColumnKind, Schema
from ruletree.columns.training_hash import TrainingHash
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.indexes import SearchIndex
from ruletree.learn.local.neighbours import NeighbourModel
from ruletree.learn.local.smoother import KernelSmoother
from ruletree.learn.local.space import MetricSpace
from ruletree.learn.local.voting import Voting
from ruletree.learn.local.window import SmootherArrays
from ruletree.model.core.condition import Condition, Scale
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.ensemble import Ensemble, EnsembleTree, Origin
from ruletree.model.sums.ensemble_schema import EnsembleSchema, Reading
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.sum import Link
from ruletree.model.sums.totals import StatedRisk, TotalCounts
from ruletree.model.trees.density_tree import DensityTree
from ruletree.model.trees.forest import Forest
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

State = Mapping[str, Any]


def _stand_in(build: Callable[[State], object], base: Any = object) -> type:
    """Make a class whose instances turn into what `build` makes of their pickled state."""

    class StandIn(base):  # Python lets a class change only to one with the same layout.
        def __setstate__(self, state: State) -> None:
            built = build(state)
            vars(self).update(vars(built))
            self.__class__ = type(built)  # type: ignore[assignment]

    return StandIn


def _condition(operator: str, scale: Scale, state: State) -> Condition:
    operand = next(
        (state[key] for key in ("threshold", "category", "categories") if key in state), None
    )
    scale = "date" if state.get("is_date") else scale
    return Condition.of_fields(state["column"], operator, operand, scale, state["missing_passes"])


def _outcome(state: State) -> Outcome:
    return outcome_of(**{own.name: state[own.name] for own in fields(Outcome) if own.name in state})


_CONDITIONS: dict[str, tuple[str, Scale]] = {
    "AtMost": ("<=", "number"),
    "Above": (">", "number"),
    "Below": ("<", "number"),
    "AtLeast": (">=", "number"),
    "AtOrBelow": ("<=", "order"),
    "AtOrAbove": (">=", "order"),
    "OrderedBelow": ("<", "order"),
    "OrderedAbove": (">", "order"),
    "OneOf": ("in", "set"),
    "NotOneOf": ("not in", "set"),
    "Presence": ("is known", "presence"),
}
_UNCHANGED = (
    Description,
    KnownFault,
    MissingCounts,
    Column,
    ColumnKind,
    Schema,
    TrainingHash,
    TrainingCases,
    SearchIndex,
    NeighbourModel,
    KernelSmoother,
    MetricSpace,
    Voting,
    SmootherArrays,
    ConditionTest,
    Evidence,
    Rule,
    RuleSet,
    Ensemble,
    Origin,
    EnsembleSchema,
    Reading,
    EnsembleTree,
    Link,
    Scorecard,
    TotalCounts,
    StatedRisk,
    DensityTree,
    Forest,
    Tree,
)
_CLASSES: dict[str, type] = {
    **{kind.__name__: kind for kind in _UNCHANGED},
    **{name: _stand_in(partial(_condition, *test)) for name, test in _CONDITIONS.items()},
    "Target": _stand_in(_outcome, ABC),
    "Cases": TrainingCases,
    "Index": SearchIndex,
    "Neighbours": NeighbourModel,
    "Problem": SmootherArrays,
    "Smoother": KernelSmoother,
    "Space": MetricSpace,
}


def old_class(name: str) -> type:
    """Return the class that restores what an earlier release pickled under this name."""
    if name not in _CLASSES:
        raise AttributeError(name)
    return _CLASSES[name]
