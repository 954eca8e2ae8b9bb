"""`prove`, for ruletree's own models and for those that can be imported."""

from collections.abc import Sequence
from dataclasses import replace

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import POSITIVE, UNSET, check_option
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.importers.adapter import AnyModel, with_columns_of
from ruletree.importers.ensembles.importing import import_quietly, may_be_importable
from ruletree.importers.ensembles.proof_rows import as_the_models_take, assumptions_for
from ruletree.learn.rules.constraints import MonotonicCst
from ruletree.model.sums.ensemble import Ensemble
from ruletree.proofs.assumptions import Ranges
from ruletree.proofs.forms import provable_of
from ruletree.proofs.proving import Proof, implication, invariances, monotonicities, prove_parts
from ruletree.proofs.search import Budget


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
        model: A rule list, a tree or a scorecard, a fitted estimator of one, or a booster or
            forest that `import_model` takes. The hardest claims on those need the `solver` extra.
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
    originals = []
    if may_be_importable(model):
        imported = import_quietly(model, X)
        for message in imported.warnings:
            warn(message)
        model = imported.ensemble
        originals = [imported.original] if imported.original else []
    elif isinstance(model, Ensemble):
        model = model.named_for(X)
    provable = provable_of(model if X is None else with_columns_of(model, X), "prove")
    asked = {"claim": claim, "monotonic_cst": monotonic_cst, "ignores": ignores}
    if sum(value is not None for value in asked.values()) != 1:
        raise RuletreeError("prove needs exactly one of a claim, monotonic_cst and ignores.")
    check_option("time_limit", time_limit, UNSET | POSITIVE)
    budget = Budget(seconds=time_limit)
    assumptions = assumptions_for(provable.schema, ranges, complete_rows, originals, [provable])
    if claim is not None:
        parts = [implication(provable, claim, assumptions)]
    elif ignores is not None:
        parts = list(invariances(provable, ignores, assumptions))
    else:
        positive = provable.target.stated_pos_label(pos_label)
        if positive is None and provable.target.classes:  # A guess could reverse the claim.
            raise RuletreeError("monotonic_cst needs pos_label, the class that it is about.")
        parts = list(monotonicities(provable, monotonic_cst, positive, assumptions))
    if not parts:
        raise RuletreeError("The claim names no column.")

    proof = prove_parts(provable, parts, X, assumptions, budget)
    if proof.counterexample is None or not isinstance(provable, Ensemble):
        return proof
    return replace(proof, counterexample=as_the_models_take(proof.counterexample, X, originals))
