"""Stand-ins for the classes that earlier releases' pickles name. `modules.py` serves them.

`pickle` makes an empty object of the named class, and then hands it its attributes, innermost
objects first. Here an internal part, such as a column, only keeps them, and stays inert. Whatever a
user may hold, such as a model, a rule or an estimator, is built afresh from its attributes, through
today's constructor or saved record, and the empty object turns into that.
"""

from abc import ABC
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from ruletree._base.errors import warn
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.description import Description
from ruletree.columns.rows import Rows
from ruletree.columns.schema import MissingCounts, Schema
from ruletree.model.core.condition import Condition, Scale
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.core.rule import ConditionTest, Evidence, Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.imported import Origin
from ruletree.model.sums.sum import Link
from ruletree.model.trees.forest import Forest
from ruletree.storage.document import ESTIMATORS, public_class
from ruletree.storage.legacy.files import find_first_release_faults
from ruletree.storage.saved_columns import SavedColumn, SavedTarget, writable
from ruletree.storage.saved_local import SavedNeighbours, SavedSmoother
from ruletree.storage.saved_sums import SavedScorecard
from ruletree.storage.saved_trees import PickledTree

State = dict[str, Any]

_FAULTS_TOLD = "_faults_told"
"""An attribute that marks a schema of the first release, and holds the faults that were warned of.

A forest's trees, the forest and its estimator are each searched, but they share one schema.
"""


class _Inert:
    """A stand-in for an internal class of an old pickle. It only stores the attributes."""

    def __new__(cls, *_: object) -> "_Inert":  # A named tuple passes its items.
        return super().__new__(cls)

    def __setstate__(self, state: State) -> None:
        vars(self).update({name: writable(value) for name, value in state.items()})


def _turning_into(build: Callable[[State], object], base: Any = object) -> type:
    """Make a class whose instances turn into what `build` makes of their pickled attributes.

    Python lets an object change its class only for one with the same layout, so `base` must be
    `ABC` where that is the first base of the class that is built.
    """

    class StandIn(base):
        def __setstate__(self, state: State) -> None:
            built = build({name: writable(value) for name, value in state.items()})
            self.__dict__.update(vars(built))
            self.__class__ = type(built)  # type: ignore[assignment]

    return StandIn


def _pick(state: State, names: str) -> State:
    """Return the attributes in the space-separated `names` that a pickled state has.

    The first release wrote an underscore before the fields that were not public.
    """
    plain = {name.removeprefix("_"): value for name, value in state.items()}
    return {name: plain[name] for name in names.split() if name in plain}


# Columns, outcomes and rules.


def _description(*values: Any) -> Description:
    names = "label unit value_labels low high missing_codes detection_limit latest_year"
    return Description(**dict(zip(names.split(), values, strict=True)))


def _column(state: State) -> Column:
    if "kind" not in state:  # The first release described a column as its files do.
        own = _pick(state, "name categories is_date") | {"missing_texts": state["gap_texts"]}
        return SavedColumn(**own, refuses_special_cells=True, reads_literally=True).restored()
    own = _pick(state, "name kind categories missing_texts is_dropped description is_zero_or_one")
    is_from_first_release = state.get("is_from_first_release", False)
    return Column(**own, refuses_special_cells=is_from_first_release, reads_literally=True)


def _schema(state: State) -> Schema:
    own = _pick(state, "named allows_infinity")
    if (counts := state.get("missing_in_training")) is not None:
        own["missing_in_training"] = MissingCounts(counts.n_rows, counts.by_column)
    schema = Schema(tuple(_column(vars(column)) for column in state["columns"]), **own)
    if "allows_infinity" not in state:
        vars(schema)[_FAULTS_TOLD] = set()
    return schema


def _target(state: State) -> object:
    own = _pick(state, "name classes weighted imitates digits written description")
    return SavedTarget(**own).restored()


def _condition(operator: str, scale: Scale, state: State) -> Condition:
    operand = next(iter(_pick(state, "threshold category categories").values()), None)
    scale = "date" if state.get("is_date") else scale
    return Condition.of_fields(state["column"], operator, operand, scale, state["missing_passes"])


def _evidence(state: State) -> Evidence:
    evidence = Evidence(**_pick(state, "weight counts probabilities spread node tests counted"))
    return evidence.tied_to(state["fingerprint"]) if state.get("fingerprint") else evidence


# Models.


def _tree(state: State) -> Predictor:
    arrays = _pick(state, "nodes routes stats splits counts is_edited extents note")
    return PickledTree(**arrays).restored(state["schema"], state["target"])


def _rule_set(state: State) -> Predictor:
    return RuleSet(**_pick(state, "rules default_rule schema target fidelity_tallies"))


def _scorecard(state: State) -> Predictor:
    card: Any = SimpleNamespace(
        **{"stated_risks": (), "missing_points": {}, "curve": "logistic"}
        | {"base_points": 0, "higher_is_safer": False, "knockouts": ()}
        | state
    )
    for counts in filter(None, [card.counts, card.fidelity_counts]):
        counts.design_effects = ()
    return SavedScorecard.of(card).restored(card.schema, card.target)


def _ensemble(state: State) -> Predictor:
    parts = _pick(state, "schema target nodes roots routes values first_scores")
    return Ensemble(
        **parts, link=Link(**vars(state["link"])), origin=Origin(**vars(state["origin"]))
    )


def _local_model(record: Any, state: State) -> Predictor:
    later = {"family": "gaussian", "scales": None, "column_weights": (), "match": ()}
    old = SimpleNamespace(**later | {"prior_rows": 0.0} | state)
    return record.of(old).restored(old.schema, old.target).replaced(n_jobs=old.n_jobs)


def _model(build: Callable[[State], Predictor], state: State) -> Predictor:
    model = build(state)
    model.keep_lasting_faults((own.name, own.warning) for own in state.get("lasting_faults", ()))
    for _, warning in model.lasting_faults:
        warn(warning)
    _warn_of_first_release(model)
    return model


def _warn_of_first_release(model: OwnModel) -> None:
    told = vars(predictor_of(model).schema).get(_FAULTS_TOLD)
    if told is None:
        return
    for fault in find_first_release_faults(model):
        if fault.name not in told:
            told.add(fault.name)
            warn(fault.warning)


def _explanation(state: State) -> object:
    """Rebuild an explanation by having its model explain its row again."""
    model, rows, row = _pick(state, "model rows row").values()
    unknown = {column: {0: own[row]} for column, own in rows.unknown.items() if row in own}
    return model.explain_rows(Rows(rows.values[[row]], unknown))[0]


def _estimator(name: str, state: State) -> object:
    estimator = public_class(name)()  # A parameter that came later keeps its default.
    if name == "KernelRegressor":
        estimator.family = "gaussian"
    vars(estimator).update(state)
    # A rule list's positive class was only a parameter.
    rules, stated = state.get("rules_"), state.get("pos_label")
    if rules is not None and stated in rules.target.classes:
        rules.__dict__["target"] = replace(rules.target, pos_label=rules.target.checked(stated))
    if any(key.endswith("_") and isinstance(own, Predictor) for key, own in state.items()):
        _warn_of_first_release(estimator)
    return estimator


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
_MODELS: dict[str, Callable[[State], Predictor]] = {
    **dict.fromkeys(["Tree", "DensityTree", "EnsembleTree"], _tree),
    **dict.fromkeys(["Neighbours", "NeighbourModel"], partial(_local_model, SavedNeighbours)),
    **dict.fromkeys(["Smoother", "KernelSmoother"], partial(_local_model, SavedSmoother)),
    "Forest": lambda state: Forest(**_pick(state, "schema target trees")),
    "RuleSet": _rule_set,
    "Scorecard": _scorecard,
    "Ensemble": _ensemble,
}
_BUILDERS: dict[str, Callable[[State], object]] = {
    **{name: partial(_condition, *test) for name, test in _CONDITIONS.items()},
    **{name: partial(_model, build) for name, build in _MODELS.items()},
    **{name: partial(_estimator, name) for name in ESTIMATORS},
    "ConditionTest": lambda state: ConditionTest(**state),
    "Evidence": _evidence,
    "Rule": lambda state: Rule(**state),
    "Schema": _schema,
}


class _PlainTuple:
    """A stand-in for a named tuple, which unpickles as a plain one."""

    def __new__(cls, *items: object) -> Any:
        return items


@cache
def old_class(name: str) -> Any:
    """Return what stands in for the class that an earlier release pickled under this name."""
    if name in _BUILDERS:
        return _turning_into(_BUILDERS[name])
    if name == "Target" or name.endswith("Explanation"):
        return _turning_into(_target if name == "Target" else _explanation, ABC)
    called = {"ColumnKind": ColumnKind, "Description": _description, "StatedRisk": _PlainTuple}
    if not name[:1].isupper():  # Tools ask any module for names such as __file__.
        raise AttributeError(name)
    return called.get(name, _Inert)
