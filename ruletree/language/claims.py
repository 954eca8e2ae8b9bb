"""Claims: statements about a model's predictions, which can be proved or refuted."""

from dataclasses import dataclass

from ruletree._base.errors import RuletreeError
from ruletree.columns.schema import Schema
from ruletree.language.conditions import ConditionReader
from ruletree.language.cursor import WORD_END, Cursor
from ruletree.language.vocabulary import Vocabulary
from ruletree.model.core.condition import Condition
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True)
class Claim:
    """An IF-THEN claim: each row that matches any premise has a prediction in the conclusion.

    "IF a > 1 OR b > 1 THEN bad" has the premises (a > 1,) and (b > 1,). Its conclusion is one
    condition on the outcome's `column`: that it is "bad".
    """

    premises: tuple[tuple[Condition, ...], ...]
    conclusion: tuple[Condition, ...]
    schema: Schema
    """The model's columns, plus any categories that the claim names in columns it does not use."""


def parse_claim(text: str, schema: Schema, target: Outcome) -> Claim:
    """Read a claim such as "IF age < 18 THEN not good" or "IF age > 60 THEN amount ≤ 1000"."""
    if not isinstance(text, str):
        raise RuletreeError(f'A claim is a text such as "IF age < 18 THEN bad", not {text!r}.')
    cursor = Cursor(text)
    cursor.expect(f"if{WORD_END}", 'a claim such as "IF age < 18 THEN bad"')
    reader = ConditionReader(cursor, Vocabulary(schema, is_fixed=True))
    premises = reader.read()
    reader.take_then()

    start = cursor.next_word
    column = target.column
    vocabulary = Vocabulary(Schema((column,), named=True), is_fixed=True)
    predictions = ConditionReader(cursor, vocabulary)
    is_class = vocabulary.labels(column.name).sees(cursor)
    if not is_class and cursor.sees(r"[<>=≤≥≠]|!="):
        conclusions = predictions.comparison(column)
    elif vocabulary.sees_column(cursor) or (not is_class and cursor.sees(r"[^\"'\n]*?[<>=≤≥≠]")):
        conclusions = predictions.read()
    else:
        conclusions = predictions.comparison(column, implies_is=True)
    if len(conclusions) > 1:
        raise cursor.error("A claim must end in one range of numbers or one set of classes.", start)
    if isinstance(target, FollowUp):
        with cursor.reporting_at(start):
            for bound in (own for own in conclusions[0] if own.is_bound):
                target.checked(bound.threshold)
    cursor.take(r"\.")
    if not cursor.is_at_end:
        raise cursor.expected("the end of the claim")
    return Claim(tuple(premises), conclusions[0], reader.vocabulary.schema)
