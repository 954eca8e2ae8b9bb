"""The parts that every saved model has: its columns and its target.

Each JSON object of a model file is a `SavedObject`, whose types msgspec checks. By convention `of`
makes one from a part of a model, and `restored` checks the rest and gives that part back.
"""

from typing import Annotated, Any, Self

import msgspec
import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.columns.hashing import TrainingHash
from ruletree.columns.schema import MissingCounts, Schema
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e300)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


def require(holds: object, fault: str) -> None:
    """Raise an error unless `holds` is true. `fault` completes the message "… is damaged: "."""
    if not holds:
        raise RuletreeError(fault)


class SavedObject(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A JSON object of a saved file. A key that has been released never changes."""

    @classmethod
    def copied_from(cls, source: object, **given: object) -> Self:
        """Make a record from the `given` fields, and copy the rest from `source`'s attributes."""
        names = (name for name in cls.__struct_fields__ if name not in given)
        return cls(**{name: getattr(source, name) for name in names}, **given)

    def as_keywords(self, *left_out: str, **changes: object) -> dict[str, Any]:
        """Return the fields as keyword arguments, without `left_out` and with `changes`."""
        own = msgspec.structs.asdict(self).items()
        return {name: value for name, value in own if name not in left_out} | changes


class SavedColumn(SavedObject):
    """A column of numbers, unless it has `categories` or `is_date`."""

    name: str
    categories: tuple[Label, ...] | None = None
    is_date: bool = False
    missing_texts: tuple[str, ...] = msgspec.field(default=(), name="gap_texts")
    is_ordered: bool = False
    is_dropped: bool = False
    description: Description = UNDESCRIBED
    refuses_special_cells: bool = msgspec.field(default=False, name="is_from_first_release")
    is_zero_or_one: bool = False
    reads_literally: bool = msgspec.field(default=False, name="is_from_earlier_release")

    @classmethod
    def of(cls, column: Column) -> Self:
        categories = column.categories if column.has_categories else None
        return cls.copied_from(
            column, categories=categories, description=_saved(column.description)
        )

    def restored(self) -> Column:
        require(not self.is_date or self.categories is None, f"{self.name!r} has two types")
        has_order = self.categories or self.is_dropped or not self.is_ordered
        require(has_order, f"{self.name!r} has nothing to order")
        if self.is_ordered or self.categories is not None:
            kind = ColumnKind.ORDERED if self.is_ordered else ColumnKind.CATEGORY
        else:
            kind = ColumnKind.DATE if self.is_date else ColumnKind.NUMBER
        own = self.as_keywords("is_date", "is_ordered", categories=self.categories or ())
        column = Column(kind=kind, **own)
        require(len(column.codes) == len(column.categories), f"{self.name!r} repeats a category")
        return column


def _saved(description: Description) -> Description:
    """Replace an empty description by `UNDESCRIBED` itself, which msgspec then leaves out."""
    return UNDESCRIBED if description == UNDESCRIBED else description


class SavedMissingCounts(SavedObject):
    """The number of training rows, and by a column's name how many of them lacked a value."""

    rows: Annotated[int, msgspec.Meta(ge=1, lt=2**53)]
    by_column: dict[str, Index]


class SavedSchema(SavedObject):
    columns: list[SavedColumn]
    named: bool
    missing_in_training: SavedMissingCounts | None = None
    allows_infinity: bool = False
    widens_float32: bool = True
    training_hashes: tuple[TrainingHash, ...] = ()

    @classmethod
    def of(cls, schema: Schema) -> Self:
        missing = None
        if (counts := schema.missing_in_training) is not None:
            by_name = {schema.columns[at].name: count for at, count in counts.by_column.items()}
            missing = SavedMissingCounts(counts.n_rows, by_name)
        columns = [SavedColumn.of(column) for column in schema.columns]
        return cls.copied_from(schema, columns=columns, missing_in_training=missing)

    def restored(self) -> Schema:
        positions = {column.name: at for at, column in enumerate(self.columns)}
        require(self.columns, "it has no columns")
        require(len(positions) == len(self.columns), "it repeats a column")
        hashed = {position for own in self.training_hashes for position in own.columns}
        require(hashed <= set(positions.values()), "it has a hash of an unknown column")
        missing = None
        if (counts := self.missing_in_training) is not None:
            require(counts.by_column.keys() <= positions.keys(), "it counts an unknown column")
            by_position = {positions[name]: count for name, count in counts.by_column.items()}
            missing = MissingCounts(counts.rows, by_position)
        columns = tuple(column.restored() for column in self.columns)
        return Schema(**self.as_keywords(columns=columns, missing_in_training=missing))


class SavedFollowUp(SavedObject):
    """What a target of follow-up times has besides: its horizon, and its baseline hazard."""

    horizon: Annotated[float, msgspec.Meta(gt=0)]
    time_name: str
    baseline_times: tuple[Weight, ...]
    baseline: tuple[Weight, ...]
    event_label: Label | None = None


class SavedTarget(SavedObject):
    name: str
    classes: tuple[Label, ...] = ()
    weighted: bool = False
    imitates: str | None = None
    digits: Annotated[int, msgspec.Meta(ge=1, le=17)] = 4
    written: bool = False
    description: Description = UNDESCRIBED
    pos_label: Label | None = None
    rarest_class: Label | None = None
    has_sampling_weights: bool = False
    is_shrunk: bool = False
    follow_up: SavedFollowUp | None = None

    @classmethod
    def of(cls, target: Outcome) -> Self:
        times = SavedFollowUp.copied_from(target) if isinstance(target, FollowUp) else None
        return cls.copied_from(target, description=_saved(target.description), follow_up=times)

    def restored(self) -> Outcome:
        require(len(set(self.classes)) == len(self.classes), "it repeats a class")
        for label in self.pos_label, self.rarest_class:
            require(label is None or label in self.classes, f"{label!r} is not among its classes")
        if (times := self.follow_up) is None:
            return outcome_of(**self.as_keywords("follow_up"))
        is_rising = all(np.all(np.diff(own) >= 0) for own in (times.baseline_times, times.baseline))
        is_whole = len(times.baseline) == len(times.baseline_times) > 0
        require(is_whole and is_rising and not self.classes, "its baseline hazard is impossible")
        return FollowUp(**self.as_keywords("follow_up"), **times.as_keywords())


def writable(value: Any) -> Any:
    """Copy a read-only array, as from joblib, so that numba need not compile again for it."""
    return np.require(value, requirements=["W", "E"]) if isinstance(value, np.ndarray) else value
