"""A statement about a model's predictions, which can be proved or refuted."""

from dataclasses import dataclass

from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import Condition
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True)
class Claim:
    """Every row that matches one of the premises gets a prediction that passes the conclusion.

    "IF a > 1 OR b > 1 THEN bad" has the premises (a > 1,) and (b > 1,). Its conclusion is one
    condition on the `target_column`: that it is "bad".
    """

    premises: tuple[tuple[Condition, ...], ...]
    conclusion: tuple[Condition, ...]
    schema: Schema
    """The model's, with any categories that the claim names and the model was saved without."""


def target_column(target: Outcome) -> Column:
    """The predictions as a column, so that conditions can test them."""
    if target.classes:
        return Column(target.name, ColumnKind.CATEGORY, target.classes)
    return Column(target.name)
