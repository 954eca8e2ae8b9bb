"""What a modeller puts on a card herself: her bands (`cuts`), and the columns to `include`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.options import UNSET, Constraint
from ruletree._base.tables import python_scalar
from ruletree._base.wording import join_words, plural
from ruletree.columns.column import Column, finite_number
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedRows
from ruletree.model.core.condition import Condition, cut_condition

Cuts = Mapping[str, Sequence[Any]]
"""By column, the upper ends of all bands but the last, or else groups of categories."""


def _is_listing(value: object) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) == 1  # type: ignore[arg-type]


CUTS_OPTION = UNSET | Constraint(
    ("a mapping of column to a list of cuts or of groups",),
    lambda value: isinstance(value, Mapping) and all(map(_is_listing, value.values())),
)
INCLUDE_OPTION = UNSET | Constraint(("a list of columns",), _is_listing)


def given_parts(
    cuts: Cuts | None, include: Iterable[str] | None, training: LabelledRows, max_conditions: int
) -> tuple[tuple[Condition, ...], tuple[str, ...]]:
    """Return a rule for each band but one, and the included columns that have no bands."""
    positions = training.schema.positions
    conditions: list[Condition] = []
    listed = [] if include is None else list(include)
    for option, names in ("cuts", cuts or {}), ("include", listed):
        for name in (name for name in names if name not in positions):
            raise RuletreeError(f"{option}: {unknown_name_error('column', name, positions)}")
    for name in sorted(cuts or {}):
        column, values = training.schema[name], training.rows.column(positions[name])
        try:
            make = _groups if column.is_categorical else _steps
            conditions += make(column, list((cuts or {})[name]), values[~np.isnan(values)])
        except RuletreeError as error:
            raise RuletreeError(f"cuts for {name!r}: {error}") from None
    others = sorted(set(listed) - set(cuts or {}))
    if (needed := len(conditions) + len(others)) > max_conditions:
        raise RuletreeError(
            f"cuts and include need {plural(needed, 'condition')}, one for each cut and each other "
            f"column, but max_conditions is {max_conditions}."
        )
    return tuple(conditions), tuple(others)


def _steps(column: Column, cuts: list[Any], values: np.ndarray) -> Iterator[Condition]:
    if not cuts:
        raise RuletreeError("There are none. To leave the bands to the search, use include.")
    ends = [_encoded(cut, column) for cut in cuts]
    if any(low >= high for low, high in pairwise(ends)):
        raise RuletreeError(f"They must rise, and {cuts} do not.")
    counts = np.bincount(np.searchsorted(ends, values), minlength=len(ends) + 1)
    for at in np.flatnonzero(counts == 0).tolist():
        sides = [f"above {cuts[at - 1]}"] * (at > 0) + [
            f"at most {own}" for own in cuts[at : at + 1]
        ]
        raise RuletreeError(f"No row is in the band {' and '.join(sides)}.")
    return (cut_condition(column, end, above=True) for end in ends)


def _encoded(cut: Any, column: Column) -> float:
    if column.has_categories:
        # The command line and the dictionary give only text.
        codes = {str(own): code for own, code in column.codes.items()} | dict(column.codes)
        if _is_listing(cut) or cut not in codes:
            raise unknown_name_error("category", cut, column.categories)
        return float(codes[cut])
    try:
        if column.is_date and isinstance(cut, str | date | np.datetime64):
            return float(np.datetime64(cut, "D").astype(np.int64))  # type: ignore[call-overload]
        if not column.is_date:
            return finite_number(
                float(cut) if isinstance(cut, str) else python_scalar(cut), "A cut"
            )
    except ValueError:
        pass
    wanted = "a date such as 2024-01-31" if column.is_date else "a number"
    advice = " For groups of codes, name the column in categorical_features."
    is_group = _is_listing(cut) or "|" in str(cut)
    raise RuletreeError(f"Each must be {wanted}, and {cut!r} is not.{advice * is_group}")


def _members(group: Any, column: Column) -> Sequence[Any]:
    """List a group's categories, which a flag or a dictionary writes as "rent|free"."""
    if isinstance(group, str) and group not in column.codes:
        return [own.strip() for own in group.split("|")]
    return group if _is_listing(group) else [group]


def _groups(column: Column, groups: list[Any], values: np.ndarray) -> list[Condition]:
    """Give each group but the largest a rule. Categories that no group has form one more."""
    coded = [[int(_encoded(own, column)) for own in _members(group, column)] for group in groups]
    named = [code for group in coded for code in group]
    for code in (code for code in named if named.count(code) > 1):
        raise RuletreeError(f"{column.categories[code]!r} is in two groups.")
    counts = np.bincount(values[values >= 0].astype(int), minlength=len(column.categories))
    if rest := [code for code in np.flatnonzero(counts).tolist() if code not in named]:
        coded.append(rest)
    labels = [[column.categories[code] for code in sorted(group)] for group in coded]
    sizes = [counts[group].sum() for group in coded]
    if 0 in sizes:
        empty = join_words(map(repr, labels[sizes.index(0)]), "and")
        raise RuletreeError(f"No row is in the group of {empty or 'no category'}.")
    if len(coded) < 2:
        raise RuletreeError("One group has every row, so it could earn no points.")
    base = len(coded) - 1 if rest else int(np.argmax(sizes))
    return [Condition(column.name, "in", own) for at, own in enumerate(labels) if at != base]


def strongest_condition(
    table: BinnedRows, column: Column, position: int, min_support: float
) -> Condition:
    """Return the cut or category that says most alone, with `min_support` rows if any has them."""
    binned = table.binned(column, position)
    weights = binned.weights[:-1]
    inside = weights[: len(binned.categories)] if column.is_categorical else np.cumsum(weights)[:-1]
    support = np.minimum(inside, weights.sum() - inside)
    if not np.any(support > 0):
        raise RuletreeError(f"include: {column.name!r} has one value only, so it earns no points.")
    is_open = support >= min(min_support, support.max())
    best = int(np.argmax(np.where(is_open, np.abs(binned.known_z[: len(inside)]).round(9), -1)))
    if column.is_categorical:
        return Condition(column.name, "in", [column.categories[int(binned.categories[best])]])
    return cut_condition(column, float(binned.cuts[best]), above=True)
