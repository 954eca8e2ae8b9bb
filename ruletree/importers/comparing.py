"""Comparing two models on every possible row, after importing those that can be imported."""

from dataclasses import dataclass, replace

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table
from ruletree.importers.adapter import AnyModel
from ruletree.importers.ensembles.importing import import_quietly, may_be_importable, needs_import
from ruletree.importers.ensembles.original import Original
from ruletree.importers.ensembles.proof_rows import as_the_models_take, assumptions_for
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.ensemble_schema import EnsembleSchema
from ruletree.proofs.assumptions import Ranges
from ruletree.proofs.equivalence import Agreement, agreement_of, joint_columns
from ruletree.proofs.forms import Provable, is_provable, provable_of
from ruletree.proofs.search import Budget

_NOT_PROVABLE = "Only rule lists, trees, scorecards and importable ensembles can be proved alike."


@dataclass(frozen=True, eq=False)
class Compared:
    model: AnyModel
    """What is asked about the user's rows."""
    exact: Provable | None = None
    """What is reasoned about."""
    original: Original | None = None
    why_not_exact: str = _NOT_PROVABLE

    @staticmethod
    def of(model: AnyModel, X: Table | None) -> "Compared":
        if isinstance(model, Ensemble):
            model = model.named_for(X)
        if is_own(model) and is_provable(predictor_of(model)):
            return Compared(model, provable_of(model, "compare"))
        if not may_be_importable(model):
            return Compared(model)
        try:
            imported = import_quietly(model, X)
        except RuletreeError as error:
            if X is None or needs_import(model):
                raise
            return Compared(model, why_not_exact=str(error))
        for message in imported.warnings:
            warn(message)
        asked = imported.ensemble if needs_import(model) else model
        return Compared(asked, imported.ensemble, imported.original)


def exact_agreement(
    old: Compared,
    new: Compared,
    X: Table | None,
    ranges: Ranges | None,
    complete_rows: bool,
    budget: Budget,
    max_differences: int,
) -> Agreement | str:
    """Or, where only the rows of `X` can be compared, a sentence on why."""
    if old.exact is None or new.exact is None:
        return (old if old.exact is None else new).why_not_exact
    models = _spelled_alike(old.exact, new.exact), _spelled_alike(new.exact, old.exact)
    has_ensemble = any(isinstance(model, Ensemble) for model in models)
    try:
        schema = joint_columns(*models)
    except RuletreeError as error:
        if X is None or not has_ensemble:
            raise
        return str(error)
    originals = [side.original for side in (old, new) if side.original is not None]
    assumptions = assumptions_for(schema, ranges, complete_rows, originals, models)
    agreement = agreement_of(*models, X, assumptions, budget, max_differences)
    if agreement.equivalent and (name := _column_with_other_codes(*models)):
        why = (
            f"The two agree wherever {name!r} has a real value or none, but they take different "
            "codes in it for a missing value."
        )
        return Agreement(None, explanation=(why,)) if X is None else why
    if agreement.counterexample is None or not has_ensemble:
        return agreement
    return replace(
        agreement, counterexample=as_the_models_take(agreement.counterexample, X, originals)
    )


def _column_with_other_codes(old: Provable, new: Provable) -> str | None:
    """The proof takes a code for a missing value, which it is to only one of these models."""

    def codes(model: Provable) -> dict[str, set[object]]:
        schema = (
            model.schema.for_rules() if isinstance(model.schema, EnsembleSchema) else model.schema
        )
        columns = (schema.columns[position] for position in model.used_columns)
        return {
            own.name: {*own.missing_numbers, *(c for c, to in own.recoded.items() if to is None)}
            for own in columns
        }

    first, second = codes(old), codes(new)
    return min(
        (name for name in first if second.get(name, first[name]) != first[name]), default=None
    )


def _spelled_alike(model: Provable, other: Provable) -> Provable:
    return model.named_as(other.schema.positions) if isinstance(model, Ensemble) else model
