"""Conditions as a diagram words them: a column of yes and no reads as those words."""

from collections.abc import Iterable

from ruletree._base.wording import join_words, label_text, name_text
from ruletree.columns.schema import Schema
from ruletree.model.core.condition import (
    Condition,
    or_missing,
    phrases,
)


def condition_words(condition: Condition, schema: Schema) -> str:
    if _asks_for_one(condition, schema):
        word = "yes (1)" if condition.direction > 0 else "no (0)"
        return or_missing(f"{name_text(condition.column)} is {word}", condition)
    return str(_booleans_as_words(condition))


def phrase_words(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """As `phrases`."""
    worded = [_booleans_as_words(condition) for condition in conditions]
    by_text = {str(condition): condition_words(condition, schema) for condition in worded}
    return [by_text.get(text, text) for text, _ in phrases(worded)]


def branch_words(condition: Condition, schema: Schema) -> str:
    """Without the column, which the node above names."""
    match condition:
        case Condition(operator="in", categories=[str(category)], missing_passes=False):
            if category == category.strip() and category not in ("", "missing"):
                return category  # Alone on its arrow, it needs no quotes.
    words = condition_words(condition, schema)
    return words.removeprefix(f"{name_text(condition.column)} ").removeprefix("is ")


def yes_no_notes(conditions: Iterable[Condition], schema: Schema) -> list[str]:
    """The model takes any number in such a column, so the reader must know where others go."""
    names = dict.fromkeys(c.column for c in conditions if _asks_for_one(c, schema))
    if not names:
        return []
    return [f"In {join_words(map(label_text, names), 'and')}, any number above 0 counts as yes."]


def _asks_for_one(condition: Condition, schema: Schema) -> bool:
    is_cut_at_zero = condition.operator in (">", "<=") and condition.operand == 0
    return is_cut_at_zero and schema[condition.column].is_zero_or_one


def _booleans_as_words(condition: Condition) -> Condition:
    if not condition.is_set:
        return condition
    words = [("yes" if c else "no") if isinstance(c, bool) else c for c in condition.operand]
    return condition.replaced(operand=tuple(words))
