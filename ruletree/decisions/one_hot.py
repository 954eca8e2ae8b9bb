"""Finding the 0/1 columns that stand for one category, as `get_dummies` makes them."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from ruletree.columns.column import Column
from ruletree.columns.schema import Schema

_SEPARATOR = re.compile(r"[_=.:\[ -]")
_MIN_EXPECTED_OVERLAP = 7
"""Independent columns that should share this many rows share none about once in a thousand."""


def indicator_codes(column: Column) -> tuple[float, float] | None:
    """How this column would encode 0 and 1, if it can hold them."""
    if not column.has_categories:
        return None if column.is_date else (0.0, 1.0)
    texts = [str(category).lower() for category in column.categories]
    for pair in ["0", "1"], ["false", "true"], ["0.0", "1.0"]:
        if sorted(texts) == pair:
            return float(texts.index(pair[0])), float(texts.index(pair[1]))
    return None


def one_hot_groups(
    schema: Schema, observed: np.ndarray, positions: Collection[int]
) -> list[list[int]]:
    """The positions of each set of columns of which no row has two that are 1."""
    is_set = {}
    for position in sorted(positions):
        codes = indicator_codes(schema.columns[position])
        if codes is not None and np.isin(observed[:, position], codes).all():
            is_set[position] = observed[:, position] == codes[1]
    groups = _groups_by_name(schema, is_set)
    grouped = {position for group in groups for position in group}
    rest = {position: rows for position, rows in is_set.items() if position not in grouped}
    return groups + _groups_by_rows(rest)


def _groups_by_name(schema: Schema, is_set: dict[int, np.ndarray]) -> list[list[int]]:
    """Such as home_own and home_rent. The shortest prefix whose columns exclude each other wins."""
    by_prefix = defaultdict(list)
    for position in is_set:
        name = schema.columns[position].name
        for separator in _SEPARATOR.finditer(name, 1):
            by_prefix[name[: separator.end()]].append(position)
    groups = []
    grouped: set[int] = set()
    for prefix in sorted(by_prefix, key=len):
        members = [position for position in by_prefix[prefix] if position not in grouped]
        if len(members) > 1 and np.sum([is_set[member] for member in members], axis=0).max() <= 1:
            groups.append(members)
            grouped.update(members)
    return groups


def _groups_by_rows(is_set: dict[int, np.ndarray]) -> list[list[int]]:
    """Runs of adjacent columns that cover every row, or exclude each other beyond chance."""
    groups = []
    waiting = list(is_set)
    while waiting:
        run = [waiting[0]]
        is_covered = is_set[waiting[0]].copy()
        expected_overlap = 0.0
        for position in waiting[1:]:
            if is_covered.all() or np.any(is_covered & is_set[position]):
                break
            expected_overlap += is_covered.mean() * is_set[position].sum()
            is_covered |= is_set[position]
            run.append(position)
        is_group = len(run) > 1 and (is_covered.all() or expected_overlap >= _MIN_EXPECTED_OVERLAP)
        if is_group:
            groups.append(run)
        del waiting[: len(run) if is_group else 1]
    return groups
