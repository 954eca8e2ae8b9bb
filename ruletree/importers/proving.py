"""Proofs and comparisons on every possible row, for models that may have to be imported first.

`proofs` reasons about the imported model. Here rows that the original model would reject are left
out, and every counterexample is confirmed on the original.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from ruletree._base.errors import RuletreeError, quietly, warn
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.importers.adapter import AnyModel, with_columns_of
from ruletree.importers.importing import import_quietly, may_be_importable, needs_import
from ruletree.importers.original import Original
from ruletree.learn.constraints import MonotonicCst
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.model.sums.imported import ImportedModel
from ruletree.model.sums.linear import MISSING, UNKNOWN, LinearModel
from ruletree.proofs.assumptions import Assumptions, Ranges
from ruletree.proofs.equivalence import Agreement, agreement_of, joint_columns
from ruletree.proofs.proving import Proof, prove_claim
from ruletree.proofs.questions import is_provable, provable_of
from ruletree.proofs.search import Budget

_NOT_PROVABLE = "Only rule lists, trees, scorecards and importable models can be proved alike."


def prove(
    model: AnyModel,
    claim: str | None = None,
    *,
    monotonic_cst: MonotonicCst | None = None,
    ignores: str | Sequence[str] | None = None,
    pos_label: Label | None = None,
    X: Table | None = None,
    ranges: Ranges | None = None,
    complete_rows: bool = False,
    time_limit: float | None = 60,
) -> Proof:
    """Prove a claim about the model's decisions for every possible row, or refute it.

    Give one of `claim`, `monotonic_cst` and `ignores`. Rows may have missing values and categories
    that the model has never seen. For a tree that blends its leaves on such values, a claim that
    is not refuted is unknown, unless `complete_rows` is set.

    Args:
        model: A rule list, a tree or a scorecard, a fitted estimator of one, or any model that
            `import_model` takes. The hardest claims on a booster need the `solver` extra.
        claim: A rule that the model must obey, such as "IF age < 18 THEN bad".
        monotonic_cst: By column, +1 if a higher value must never turn `pos_label` into another
            class, and -1 if a lower one must not. For a numeric target, +1 if it must never lower
            the prediction. A missing value has no place in the order.
        ignores: A column, or several, whose value must never change a prediction.
        pos_label: The class that `monotonic_cst` is about. By default the model's own, or 1 or
            True.
        X: Real rows. A counterexample is then one of them, or near one. A column in which they
            have only whole numbers is taken to hold no others, and the result says so if it
            rests on that.
        ranges: By column, the (lowest, highest) value that it can have, or a list of categories.
        complete_rows: Whether to assume that no value is missing or an unknown category.
        time_limit: In seconds. After it, the answer is unknown.

    Returns:
        A `Proof`.

    Examples:
        >>> import ruletree as rt
        >>> X = {"age": [17, 30, 45], "debt": [0.1, 0.6, 0.2]}
        >>> policy = rt.parse_rules("IF debt > 0.4 THEN bad\\nOTHERWISE good", X)
        >>> rt.prove(policy, ignores="age").holds
        True
        >>> rt.prove(policy, "IF age < 18 THEN bad", X=X).counterexample
           age  debt
        0   17   0.1
    """
    subject = Compared.of(model, X, needs_exact=True)
    model = subject.exact if subject.originals else subject.model
    provable = provable_of(model if X is None else with_columns_of(model, X), "prove")
    originals = subject.originals
    assumptions = assumptions_for(provable.schema, ranges, complete_rows, originals, [provable])
    asked = claim, monotonic_cst, ignores, pos_label
    proof = prove_claim(provable, *asked, X, assumptions, time_limit)
    if proof.counterexample is None or not isinstance(provable, ImportedModel):
        return proof
    return replace(proof, counterexample=as_the_models_take(proof.counterexample, X, originals))


class Compared(NamedTuple):
    """A model to compare or prove, with its exact `Form` if it has one or can be imported."""

    model: AnyModel
    """The model that predicts for the user's rows."""
    exact: Form | None = None
    """The form that proofs work on: the model's own or its import. None if there is neither."""
    originals: tuple[Original, ...] = ()
    """The fitted model that was imported, if one was."""
    why_not_exact: str = _NOT_PROVABLE

    @staticmethod
    def of(model: AnyModel, X: Table | None, *, needs_exact: bool = False) -> "Compared":
        """Wrap a model, importing it if need be. A failed import raises unless `X` can stand in."""
        if isinstance(model, ImportedModel):
            model = model.named_for(X)
        if is_own(model) and is_provable(predictor_of(model)):
            return Compared(model, provable_of(model, "compare"))
        if not may_be_importable(model):
            return Compared(model)
        try:
            ensemble, original, warnings = import_quietly(model, X)
        except RuletreeError as error:
            if needs_exact or X is None or needs_import(model):
                raise
            return Compared(model, why_not_exact=str(error))
        for message in warnings:
            warn(message)
        asked = ensemble if needs_import(model) else model
        return Compared(asked, ensemble, () if original is None else (original,))


def exact_agreement(
    old: Compared,
    new: Compared,
    X: Table | None,
    ranges: Ranges | None,
    complete_rows: bool,
    budget: Budget,
    max_differences: int,
) -> Agreement | str:
    """Compare two models on every possible row, or say why only the rows `X` can be compared."""
    if old.exact is None or new.exact is None:
        return (old if old.exact is None else new).why_not_exact
    models = (
        old.exact.named_as(new.exact.schema.positions),
        new.exact.named_as(old.exact.schema.positions),
    )
    if len({isinstance(model, LinearModel) for model in models}) > 1:
        return "A linear model can be proved alike only with another linear one."
    has_ensemble = any(isinstance(model, ImportedModel) for model in models)
    try:
        schema = joint_columns(*models)
    except RuletreeError as error:
        if X is None or not has_ensemble:
            raise
        return str(error)
    originals = old.originals + new.originals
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


def _column_with_other_codes(old: Form, new: Form) -> str | None:
    """Name a column in which only one of two models reads a code, such as -999, as missing.

    A proof treats that value as missing for both, and so would overlook the difference.
    """

    def codes(model: Form) -> dict[str, set[object]]:
        return {
            column.name: {
                *model.schema.missing_ranges(column),
                *(code for code, meant in column.recoded.items() if meant is None),
            }
            for column in model.needed_columns
        }

    first, second = codes(old), codes(new)
    differing = (name for name in first.keys() & second.keys() if first[name] != second[name])
    return min(differing, default=None)


def assumptions_for(
    schema: Schema,
    ranges: Ranges | None,
    complete_rows: bool,
    originals: Sequence[Original],
    models: Sequence[Form] = (),
) -> Assumptions:
    """Return the user's assumptions, also ruling out values that an original model rejects."""
    never_missing: set[str] = set()
    never_unknown: set[str] = set()
    for original in originals:
        columns = original.ensemble.schema.columns
        never_missing.update(columns[at].name for at in original.refuses_missing)
        never_unknown.update(columns[at].name for at in original.refuses_unknown)
    for model in (model for model in models if isinstance(model, LinearModel)):
        for column, term in zip(model.needed_columns, model.terms.values(), strict=True):
            never_missing.update([column.name] * term.refuses(MISSING))
            never_unknown.update([column.name] * term.refuses(UNKNOWN))
    return replace(
        Assumptions.checked(schema, ranges, complete_rows, models),
        never_missing=tuple(name for name in schema.positions if name in never_missing),
        never_unknown=tuple(name for name in schema.positions if name in never_unknown),
    )


def as_the_models_take(
    counterexample: pd.DataFrame, X: Table | None, originals: Sequence[Original]
) -> pd.DataFrame:
    """Confirm a counterexample on each original model, and return it in the dtypes they need."""
    types = dict(X.dtypes) if isinstance(X, pd.DataFrame) else {}
    for original in originals:
        columns = original.ensemble.schema.columns
        types |= {columns[at].name: own for at, own in original.inputs.category_types.items()}
        rows = quietly(original.ensemble.encode, counterexample)
        try:
            agrees = original.agrees_on(rows.values, original.ensemble)
        except original.refusals:  # A category that only the other model of a comparison knows.
            continue
        if not agrees:
            raise RuletreeError(
                f"The import and the original differ on {counterexample.to_dict('list')}. "
                "Give rows X of the types that the model is used with."
            )
    typed = counterexample.copy()
    for name, values in counterexample.items():
        dtype = types.get(name)
        if isinstance(dtype, pd.CategoricalDtype):
            are_known = values.dropna().isin(dtype.categories).all()
            typed[name] = values.astype(dtype if are_known else "category")
        elif values.dtype == object:
            typed[name] = values.where(values.notna(), float("nan"))  # An imputer overlooks None.
    return typed
