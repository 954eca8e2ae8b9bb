"""What can be proved of two models: that they agree on every row, or where they do not."""

from dataclasses import dataclass, replace

import pandas as pd

from ruletree._base.tables import Table
from ruletree.columns.description import ANY_UNIT
from ruletree.columns.schema import Schema
from ruletree.model.sums.ensemble import Ensemble
from ruletree.proofs.assumptions import Assumptions
from ruletree.proofs.differences import Difference, find_differences
from ruletree.proofs.ensemble_questions import EnsembleEquivalence
from ruletree.proofs.forms import Provable, space_of
from ruletree.proofs.proof_text import origin_text, outcome_texts, unknown_text, values_text
from ruletree.proofs.questions import Equivalence
from ruletree.proofs.refuting import Refutation, narrowed_columns, settle
from ruletree.proofs.sample import RealRows, Sample
from ruletree.proofs.search import Budget
from ruletree.proofs.space import Space, joint_schema, within

_STEPS_FOR_A_REGION = 2000


@dataclass(frozen=True, eq=False)
class Agreement:
    equivalent: bool | None
    counterexample: pd.DataFrame | None = None
    explanation: tuple[str, ...] = ()
    """The counterexample in sentences, or why the answer is unknown."""
    differences: tuple[Difference, ...] | None = None
    all_differences_listed: bool = False
    assumptions: tuple[str, ...] = ()
    region_notes: tuple[str, ...] = ()
    """What a reader needs in order to apply the differences, beyond their conditions."""
    schema: Schema | None = None
    """The columns that those conditions test."""


def joint_columns(old: Provable, new: Provable) -> Schema:
    schema = joint_schema([old.schema, new.schema], [old.needed_columns, new.needed_columns])
    # Each model checks a table's units itself, and an imported one knows none.
    columns = tuple(
        replace(column, description=column.description.replaced(written_unit=ANY_UNIT))
        for column in schema.columns
    )
    return replace(schema, columns=columns)


def agreement_of(
    old: Provable,
    new: Provable,
    X: Table | None,
    assumptions: Assumptions,
    budget: Budget,
    max_differences: int,
) -> Agreement:
    """`assumptions` are on the `joint_columns`. An ensemble gets no list of regions."""
    schema = joint_columns(old, new)
    space = space_of(schema, [old, new], assumptions.conditions)
    has_ensemble = isinstance(old, Ensemble) or isinstance(new, Ensemble)
    question = (EnsembleEquivalence if has_ensemble else Equivalence)(old, new, space)
    needed = [column.name for column in (*old.needed_columns, *new.needed_columns)]
    real = None if X is None else RealRows.of(X, schema, needed)
    sample = Sample(space, real, assumptions.complete_rows)
    domain = assumptions.domain(space)
    answer = settle(question, sample, domain, budget)
    if answer.holds:
        texts = assumptions.texts(answer.whole_columns)
        if has_ensemble:
            return Agreement(True, assumptions=texts)
        return Agreement(True, differences=(), all_differences_listed=True, assumptions=texts)
    if answer.refutation is None:
        return Agreement(
            None, None, (unknown_text(answer, [old, new]),), assumptions=assumptions.texts()
        )
    explanation = _counterexample_text(answer.refutation, old, new, space)
    if has_ensemble:
        return Agreement(
            False, answer.refutation.frame, explanation, assumptions=assumptions.texts()
        )

    whole_domain = within(domain, sample.whole_axes)
    listed_domain = question.unblended(whole_domain)
    found = find_differences(
        question,
        listed_domain,
        None if X is None else sample.points,
        max_differences,
        budget.with_steps(_STEPS_FOR_A_REGION * (max_differences + len(space.axes) + 100)),
    )
    texts = assumptions.texts(narrowed_columns(space, domain, whole_domain))
    notes = []
    if listed_domain != whole_domain:
        notes.append("Rows on which a tree blends its leaves are in no region.")
    return Agreement(
        False,
        answer.refutation.frame,
        explanation,
        found.listed,
        found.is_complete and listed_domain == whole_domain,
        texts,
        tuple(notes),
        schema,
    )


def _counterexample_text(
    refutation: Refutation, old: Provable, new: Provable, space: Space
) -> tuple[str, ...]:
    frame = refutation.frame
    columns = [axis.column for axis in space.axes]
    row = f"A row with {values_text(frame, columns)}" if columns else "Every row"
    (before,), (after,) = (outcome_texts(model, frame) for model in (old, new))
    sentence = f"{row} gets {before} from the old model, and {after} from the new one."
    return sentence, *origin_text(refutation)
