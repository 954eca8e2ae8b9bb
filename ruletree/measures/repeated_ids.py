"""Several rows for one person or account, which a split by row puts on both sides."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruletree._base.findings import not_saved
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, column_at, column_names, take_rows
from ruletree.data.identifiers import MIN_IDS, names_an_entity
from ruletree.data.sampling import group_codes
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.folds import Folds
from ruletree.model.core.labels import ColumnLabels

_FRACTION = re.compile(r"-?\d+\.\d+")


@dataclass(frozen=True, kw_only=True)
class RepeatedId(CodedWarning):
    code = "repeated_id"
    also_warns_in_python = True
    column: str
    repeats: int
    """The measured rows whose id an earlier one has too, where no `groups` allow for that."""
    seen_in_training: int
    """The measured rows whose id a training row has."""
    measured_on: str = not_saved()

    def text(self, labels: ColumnLabels) -> str:
        opening = f"Repeated id: in {labels.quoted(self.column)}"
        if self.seen_in_training:
            return (
                f"{opening}, {self.seen_in_training:,} of the {self.measured_on} rows have a value "
                "that training rows have too. If it names a person or an account, the figures "
                "flatter the model: keep all rows of each on one side of the split, as --id and "
                "validate's groups do."
            )
        return (
            f"{opening}, {self.repeats:,} of the {self.measured_on} rows repeat an earlier one's "
            "value. If it names a person or an account, the intervals are too narrow: name it with "
            "--id or groups, and they will count those."
        )


def repeated_ids(
    test: Table, train: Table, measured_on: str, design: SamplingDesign = INDEPENDENT
) -> tuple[RepeatedId, ...]:
    """In any column of the tables, whether or not the model has it. `train` may be None."""
    training_ids = {} if train is None else _id_columns(train)
    found = []
    for name, ids in _id_columns(test).items():
        earlier = training_ids.get(name, ids[:0])
        if pd.concat([ids, earlier]).nunique() < MIN_IDS:
            continue
        is_repeat = ids.duplicated()
        if design.groups is not None:
            is_repeat &= ~ids.to_frame("id").assign(group=design.groups[ids.index]).duplicated()
        repeated = RepeatedId(
            column=name,
            repeats=int(is_repeat.sum()),
            seen_in_training=int(ids.isin(earlier).sum()),
            measured_on=measured_on,
        )
        if repeated.repeats or repeated.seen_in_training:
            found.append(repeated)
    return tuple(found)


def repeated_in_folds(X: Table, folds: Folds) -> tuple[RepeatedId, ...]:
    """As the first fold shows them."""
    table, fold = as_table(X), folds.folds[0]
    test, train = take_rows(table, fold.test), take_rows(table, fold.train)
    return repeated_ids(test, train, "first fold's", SamplingDesign(folds.groups)[fold.test])


def split_groups(ids: pd.Series, test_ids: pd.Series) -> tuple[RepeatedId, ...]:
    """If an id that was given as a group has training rows and held-out ones."""
    name = str(ids.name)
    codes = group_codes(pd.concat([ids.astype(object), test_ids.astype(object)]), name)
    n_seen = int(np.isin(codes[len(ids) :], codes[: len(ids)]).sum())
    found = RepeatedId(column=name, repeats=0, seen_in_training=n_seen, measured_on="held-out")
    return (found,) if n_seen else ()


def _id_columns(X: Table) -> dict[str, pd.Series]:
    """Each id by position and as text, so that a file and a frame of numbers give the same."""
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
