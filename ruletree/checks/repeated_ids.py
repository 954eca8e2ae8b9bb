"""Checks for ids with several rows, which can leak across a split or narrow the intervals."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, column_at, column_names, take_rows
from ruletree.checks.base import DATA_SECTION, Alert, Check
from ruletree.checks.context import CheckContext
from ruletree.data.identifiers import MIN_IDS, names_an_entity
from ruletree.data.sampling import group_codes
from ruletree.model.core.labels import ColumnLabels

_FRACTION = re.compile(r"-?\d+\.\d+")


@dataclass(frozen=True)
class RepeatedId:
    """An id column with values that repeat, within the measured rows or from the training rows."""

    column: str
    repeats: int
    """The number of measured rows that repeat an earlier row's id, unless `groups` covers that."""
    seen_in_training: int
    """The number of measured rows whose id also occurs in the training rows."""

    def text(self, labels: ColumnLabels, measured_on: str) -> str:
        opening = f"Repeated id: in {labels.quoted(self.column)}"
        if self.seen_in_training:
            return (
                f"{opening}, {self.seen_in_training:,} of the {measured_on} rows have a value "
                "that training rows have too. If it names a person or an account, the figures "
                "flatter the model: keep all rows of each on one side of the split, as --id and "
                "validate's groups do."
            )
        return (
            f"{opening}, {self.repeats:,} of the {measured_on} rows repeat an earlier one's "
            "value. If it names a person or an account, the intervals are too narrow: name it with "
            "--id or groups, and they will count those."
        )


@dataclass(frozen=True)
class RepeatedIds(Check[CheckContext]):
    """Whether one person or account has several measured rows, or training rows too."""

    name = "repeated_ids"
    version = 2
    section = DATA_SECTION
    json_path = ()
    needs_model = False
    needs_training_rows = True

    repeated_ids: tuple[RepeatedId, ...]

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        measured, training, design = context.measured, context.training, context.measured.design
        found = []
        if training is not None and training.ids is not None and measured.ids is not None:
            found += _split_groups(training.ids, measured.ids)
        for part in "table", "ignored_ids":
            if (test := getattr(measured, part)) is None:
                continue
            if context.cross_validation is None:
                found += find_repeated_ids(test, getattr(training, part, None), design)
            else:  # Only the first fold is checked.
                fold = context.cross_validation.folds.folds[0]
                test, train = (take_rows(as_table(test), at) for at in (fold.test, fold.train))
                found += find_repeated_ids(test, train, design[fold.test])
        return cls(tuple(dict.fromkeys(found)))

    def warnings(self, context: CheckContext) -> list[Alert]:
        rows = context.measured_on if context.cross_validation is None else "first fold's"
        texts = (one.text(context.labels, rows) for one in self.repeated_ids)
        return [Alert("repeated_id", text, doubts_all=True) for text in texts]


def find_repeated_ids(
    test: Table, train: Table, design: SamplingDesign = INDEPENDENT
) -> list[RepeatedId]:
    """Find repeats in every id column, whether or not the model uses it. `train` may be None."""
    training_ids = {} if train is None else _id_columns(train)
    found = []
    for name, ids in _id_columns(test).items():
        earlier = training_ids.get(name, ids[:0])
        if pd.concat([ids, earlier]).nunique() < MIN_IDS:
            continue
        is_repeat = ids.duplicated()
        if design.groups is not None:
            is_repeat &= ~ids.to_frame("id").assign(group=design.groups[ids.index]).duplicated()
        repeated = RepeatedId(name, int(is_repeat.sum()), int(ids.isin(earlier).sum()))
        if repeated.repeats or repeated.seen_in_training:
            found.append(repeated)
    return found


def _split_groups(ids: pd.Series, test_ids: pd.Series) -> list[RepeatedId]:
    """Return a finding if an id given as `groups` occurs in both training and held-out rows."""
    name = str(ids.name)
    codes = group_codes(pd.concat([ids.astype(object), test_ids.astype(object)]), name)
    n_seen = int(np.isin(codes[len(ids) :], codes[: len(ids)]).sum())
    return [RepeatedId(name, 0, n_seen)] if n_seen else []


def _id_columns(X: Table) -> dict[str, pd.Series]:
    """Read the columns that are named as ids, as text, so that a file and a frame give the same."""
    table = as_table(X)
    columns = {}
    for position, name in enumerate(column_names(table) or ()):
        if not names_an_entity(name):
            continue
        ids = column_at(table, position).reset_index(drop=True).dropna()
        texts = ids.astype(object).map(str).astype(object)
        texts = texts.map(lambda text: text.strip().removesuffix(".0"))
        is_measurement = any(map(_FRACTION.fullmatch, texts[:100]))
        if not is_measurement:
            columns[name] = texts[texts != ""]
    return columns
