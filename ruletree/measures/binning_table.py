"""`binning_table`: the rows, events and weight of evidence in each band of a model's columns."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.tables import Table
from ruletree._base.wording import Label
from ruletree.columns.column import Column
from ruletree.data.training import match_training
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, is_own, predictor_of
from ruletree.model.core.region import HIGHEST, LOWEST, Cut, Region

_COLUMNS = ["column", "band", "rows", "events", "share", "event_rate", "woe", "iv"]


def binning_table(
    model: OwnModel,
    X: Table,
    y: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> pd.DataFrame:
    """Tabulate the bands into which a model's conditions cut each column.

    Args:
        model: A scorecard, a rule list or a tree for two classes, or a fitted estimator of one.
        X: The rows. Any that a card's knock-outs take are left out.
        y: Their true classes.
        pos_label: The event. By default the model's own, or 1 or True, or else the rarer class.
        sample_weight: As for `fit`.

    Returns:
        For each `column` and `band`: its `rows`, `events`, `share` of all rows and `event_rate`.
        `woe` is the log of its share of the non-events over its share of the events, so a safe band
        is above 0. `iv` is that times the difference of those shares, and a column's information
        value is the sum over its bands. A band without events, or with nothing else, has 0 for
        both, as in optbinning, and a warning. Missing and unknown values have a band if
        there are any.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20] * 4 + [60] * 4}, [1, 1, 1, 0, 1, 0, 0, 0]
        >>> card = rt.parse_rules("+1 age <= 40\\nCUT-OFF 1", X, y)
        >>> rt.binning_table(card, X, y)[["band", "rows", "events", "woe"]].round(2)
               band  rows  events  woe
        0  age ≤ 40   4.0     3.0 -1.1
        1  age > 40   4.0     1.0  1.1

    References:
        Siddiqi, "Credit Risk Scorecards", Wiley, 2006.
    """
    form = predictor_of(model) if is_own(model) else None
    if not (isinstance(form, Form) and form.listed_rules and len(form.target.classes) == 2):
        raise RuletreeError(
            "binning_table needs a scorecard, a rule list or a tree of two classes."
        )
    given = match_training(X, y, sample_weight, form.schema, form.target, form.used_columns)
    conditions = [own for rule in form.listed_rules for own in rule.conditions]
    if hasattr(form, "knockout_numbers"):
        given = given.take(np.flatnonzero(form.knockout_numbers(given.rows) == 0))
    event = given.target.choose_pos_label(pos_label)
    is_event = given.target.decode(given.y) == event
    by_class = given.weights * np.array([~is_event, is_event])
    if not by_class.any(axis=1).all():
        raise RuletreeError("A weight of evidence needs rows of both classes.")
    lines = []
    for name in dict.fromkeys(own.column for own in conditions):
        column, values = form.schema[name], given.rows.column(form.schema.positions[name])
        for band in _bands(column, [own for own in conditions if own.column == name]):
            is_inside = np.all([own.passes(values, column) for own in band], axis=0)
            others, events = counts = by_class @ is_inside
            good, bad = counts / by_class.sum(axis=1)
            woe = np.log(good / bad) if counts.all() else 0.0
            if counts.any() and not counts.all():
                warn(
                    f"All rows where {conjunction_text(band)} have one class, so their weight of "
                    "evidence is infinite. It is given as 0, and adds no information value."
                )
            if (rows := others + events) or band[0].operator != "is missing":
                rate = events / rows if rows else np.nan
                figures = rows / by_class.sum(), rate, woe, woe * (good - bad) + 0
                lines.append((name, conjunction_text(band), rows, events, *figures))
    table = pd.DataFrame(lines, columns=_COLUMNS)
    table.attrs["pos_label"] = event
    return table


def _bands(column: Column, conditions: list[Condition]) -> Iterator[tuple[Condition, ...]]:
    """Yield the conditions of each stretch or group of values that these conditions treat alike."""
    if column.has_categories:
        codes, groups = np.array([*column.codes.values()], float), dict[object, set[Label]]()
        passes = np.transpose([own.passes(codes, column) for own in conditions]).tolist()
        for category, key in zip(column.categories, passes, strict=True):
            groups.setdefault(tuple(key), set()).add(category)
        regions = [Region(categories=frozenset(own), missing=False) for own in groups.values()]
    else:
        cuts = [LOWEST, *sorted({Cut.of(own) for own in conditions if own.is_bound}), HIGHEST]
        regions = [Region(lower, upper, missing=False) for lower, upper in pairwise(cuts)]
    for region in *regions, Region(HIGHEST, LOWEST, missing=True):
        yield tuple(region.conditions(column))
