"""What can be proved of two models: that they agree on every row, or where they do not."""

from dataclasses import dataclass, replace

import pandas as pd

from ruletree._base.tables import Table
from ruletree.columns.description import ANY_UNIT
from ruletree.columns.schema import Schema
from ruletree.model.core.form import Form
from ruletree.proofs.assumptions import Assumptions
from ruletree.proofs.differences import Difference, find_differences
from ruletree.proofs.questions import Equivalence
from ruletree.proofs.refuting import narrowed_columns, settle
from ruletree.proofs.sample import RealRows, Sample
from ruletree.proofs.search import Budget
from ruletree.proofs.space import Space, joint_schema, within

_STEPS_FOR_A_REGION = 2000


@dataclass(frozen=True, eq=False)
class Agreement:
    """The verdict on whether two models agree on every row. None means that it is unknown."""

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


def joint_columns(old: Form, new: Form) -> Schema:
    """Return a schema with the columns and categories of both models."""
    schema = joint_schema([old.schema, new.schema], [old.needed_columns, new.needed_columns])
    # Each model checks a table's units itself, and an imported one knows none.
    columns = tuple(
        replace(column, description=column.description.replaced(written_unit=ANY_UNIT))
        for column in schema.columns
    )
    return replace(schema, columns=columns)


def agreement_of(
    old: Form,
    new: Form,
    X: Table | None,
    assumptions: Assumptions,
    budget: Budget,
    max_differences: int,
) -> Agreement:
    """Prove two models alike, or find where they differ. Sums of trees get no list of regions.

    The `assumptions` are on the models' `joint_columns`.
    """
    schema = joint_columns(old, new)
    space = Space.of(schema, [old, new], assumptions.conditions)
    question = Equivalence(old, new, space)
    sample = Sample(space, RealRows.of(X, schema, [old, new]), assumptions.complete_rows)
    domain = assumptions.domain(space)
    answer = settle(question, sample, domain, budget)
    texts = assumptions.texts(answer.whole_columns)
    if answer.holds and not question.has_trees:
        return Agreement(True, differences=(), all_differences_listed=True, assumptions=texts)
    if (refutation := answer.refutation) is None:
        why = () if answer.holds else (answer.why_unknown(question),)
        return Agreement(answer.holds, None, why, assumptions=texts)

    values = refutation.values_text(axis.column for axis in space.axes)
    row = f"A row with {values}" if space.axes else "Every row"
    (before,), (after,) = map(refutation.outcome_texts, (old, new))
    sentence = f"{row} gets {before} from the old model, and {after} from the new one."
    explanation = sentence, *refutation.origin_texts()
    if question.has_trees:
        return Agreement(False, refutation.frame, explanation, assumptions=texts)

    whole_domain = within(domain, sample.whole_axes)
    listed_domain = question.unblended(whole_domain)
    real = None if X is None else sample.points
    share = budget.with_steps(_STEPS_FOR_A_REGION * (max_differences + len(space.axes) + 100))
    found, is_complete = find_differences(question, listed_domain, real, max_differences, share)
    blends = listed_domain != whole_domain
    return Agreement(
        False,
        refutation.frame,
        explanation,
        tuple(found),
        is_complete and not blends,
        assumptions.texts(narrowed_columns(space, domain, whole_domain)),
        ("Rows on which a tree blends its leaves are in no region.",) if blends else (),
        schema,
    )
