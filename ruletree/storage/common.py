"""The parts that every saved model has: its columns and its target."""

from dataclasses import replace
from typing import Annotated

import msgspec

from ruletree._base.wording import Label
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.columns.missing_counts import MissingCounts
from ruletree.columns.schema import Column, ColumnKind, Schema, kind_of
from ruletree.columns.training_hash import TrainingHash
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e300)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Damaged(Exception):
    """A file has the right types, but does not describe a model."""


def require(holds: object, fault: str) -> None:
    """A check on a file's content. The fault finishes the sentence "The file is damaged: …"."""
    if not holds:
        raise Damaged(fault)


class SavedObject(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A JSON object of a saved file. A key that has been released never changes.

    By convention `of` makes the record from an object, and `restored` checks it and gives the
    object back.
    """


def _if_any(description: Description) -> Description | None:
    return None if description == UNDESCRIBED else description


class SavedColumn(SavedObject):
    name: str
    categories: tuple[Label, ...] | None = None
    is_date: bool = False
    missing_texts: tuple[str, ...] = msgspec.field(default=(), name="gap_texts")
    is_ordered: bool = False
    is_dropped: bool = False
    description: Description | None = None
    is_from_first_release: bool = False
    is_zero_or_one: bool = False
    is_from_earlier_release: bool = False

    @staticmethod
    def of(column: Column) -> "SavedColumn":
        categories = column.categories if column.has_categories else None
        return SavedColumn(
            column.name,
            categories,
            column.is_date,
            column.missing_texts,
            column.is_ordered,
            column.is_dropped,
            _if_any(column.description),
            column.is_from_first_release,
            column.is_zero_or_one,
            column.is_from_earlier_release,
        )

    def restored(self) -> Column:
        require(not self.is_date or self.categories is None, f"{self.name!r} has two types")
        has_order = self.categories or self.is_dropped or not self.is_ordered
        require(has_order, f"{self.name!r} has nothing to order")
        kind = ColumnKind.ORDERED if self.is_ordered else kind_of(self.categories, self.is_date)
        column = Column(
            self.name,
            kind,
            self.categories or (),
            self.missing_texts,
            self.is_dropped,
            self.description or UNDESCRIBED,
            self.is_from_first_release,
            self.is_zero_or_one,
            is_from_earlier_release=self.is_from_earlier_release,
        )
        require(len(column.codes) == len(column.categories), f"{self.name!r} repeats a category")
        return column


class SavedMissingCounts(SavedObject):
    rows: Annotated[int, msgspec.Meta(ge=1, lt=2**53)]
    by_column: dict[str, Index]

    @staticmethod
    def of(counts: MissingCounts, schema: Schema) -> "SavedMissingCounts":
        by_name = {schema.columns[position].name: n for position, n in counts.by_column.items()}
        return SavedMissingCounts(counts.n_rows, by_name)

    def restored(self, schema: Schema) -> MissingCounts:
        require(self.by_column.keys() <= schema.positions.keys(), "it counts an unknown column")
        by_position = {schema.positions[name]: count for name, count in self.by_column.items()}
        return MissingCounts(self.rows, by_position)


class SavedSchema(SavedObject):
    columns: list[SavedColumn]
    named: bool
    missing_in_training: SavedMissingCounts | None = None
    allows_infinity: bool = False
    widens_float32: bool = True
    training_hashes: tuple[TrainingHash, ...] = ()

    @staticmethod
    def of(schema: Schema) -> "SavedSchema":
        counts = schema.missing_in_training
        return SavedSchema(
            [SavedColumn.of(column) for column in schema.columns],
            schema.named,
            None if counts is None else SavedMissingCounts.of(counts, schema),
            schema.allows_infinity,
            schema.widens_float32,
            schema.training_hashes,
        )

    def restored(self) -> Schema:
        columns = tuple(column.restored() for column in self.columns)
        schema = Schema(
            columns,
            self.named,
            allows_infinity=self.allows_infinity,
            widens_float32=self.widens_float32,
            training_hashes=self.training_hashes,
        )
        hashed = {position for own in self.training_hashes for position in own.columns}
        require(hashed <= set(range(len(columns))), "it has a hash of an unknown column")
        if self.missing_in_training is not None:
            schema = replace(schema, missing_in_training=self.missing_in_training.restored(schema))
        require(schema.columns, "it has no columns")
        require(len(schema.positions) == len(schema.columns), "it repeats a column")
        return schema


class SavedTarget(SavedObject):
    name: str
    classes: tuple[Label, ...] = ()
    weighted: bool = False
    imitates: str | None = None
    digits: Annotated[int, msgspec.Meta(ge=1, le=17)] = 4
    written: bool = False
    description: Description | None = None
    pos_label: Label | None = None
    rarest_class: Label | None = None
    has_sampling_weights: bool = False

    @staticmethod
    def of(target: Outcome) -> "SavedTarget":
        return SavedTarget(
            target.name,
            target.classes,
            target.weighted,
            target.imitates,
            target.digits,
            target.written,
            _if_any(target.description),
            target.pos_label,
            target.rarest_class,
            target.has_sampling_weights,
        )

    def restored(self) -> Outcome:
        is_text = [isinstance(label, str) for label in self.classes]
        require(all(is_text) or not any(is_text), "its classes mix numbers and text")
        require(len(set(self.classes)) == len(self.classes), "it repeats a class")
        for label in self.pos_label, self.rarest_class:
            require(label is None or label in self.classes, f"{label!r} is not among its classes")
        fields = msgspec.structs.asdict(self)
        fields["description"] = self.description or UNDESCRIBED
        return outcome_of(**fields)
