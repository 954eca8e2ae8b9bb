"""Matching the names that LightGBM respelled to a table's own."""

from collections import defaultdict
from collections.abc import Sequence

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import join_words


def names_in_table(model_names: Sequence[str], table_names: Sequence[str]) -> list[str]:
    """For each of the model's names the table's, or else its own. Spaces may have become "_"."""
    by_spelling = defaultdict(list)
    for name in table_names:
        by_spelling[name.replace(" ", "_")].append(name)
    matched = []
    for name in model_names:
        candidates = by_spelling.get(name, [name])
        if len(candidates) > 1:
            raise RuletreeError(
                f"The model's column {name!r} could be {join_words(map(repr, candidates), 'or')}, "
                "since LightGBM writes a space as '_'. Leave out the one that it was not fitted on."
            )
        matched.append(candidates[0])
    return matched
