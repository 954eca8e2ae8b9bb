"""What is said about a file's columns: by the file itself, by a dictionary and by flags."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.columns.description import UNDESCRIBED, Description

ColumnType = Literal["number", "date", "category", "ordered", "boolean", "ignore"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """About one column. What it leaves unsaid, the values show."""

    type: ColumnType | None = None
    order: tuple[Label, ...] | None = None
    """Of an ordered column, the categories from low to high. None for their natural order."""
    direction: int = 0
    """As in `monotonic_cst`."""
    description: Description = UNDESCRIBED
    shows_labels: bool = False
    """Whether codes that all have a label are read as those, as statistics packages show them."""
    is_ordinal: bool = False
    """Whether they then keep the order of their codes."""
    is_input: bool = True
    """If not, as for a target, codes with labels are read as any other numbers are."""
    is_nominal: bool = False
    """Whether its categories, if it has any, are declared. Their spellings are never merged."""

    def updated(self, other: "Entry") -> "Entry":
        """With whatever the other says in place of its own."""
        typed = other if other.type is not None else self
        return Entry(
            type=typed.type,
            order=typed.order,
            direction=other.direction or self.direction,
            description=self.description.updated(other.description),
            shows_labels=self.shows_labels,
            is_ordinal=self.is_ordinal and other.type in (None, "ordered"),
            is_input=self.is_input,
            is_nominal=self.is_nominal or other.type in ("category", "ordered"),
        )


Entries = Mapping[str, Entry]


def declared_entries(
    *,
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    ordered: Mapping[str, tuple[Label, ...] | None] | None = None,
    ignore: Collection[str] = (),
) -> dict[str, Entry]:
    """From the flags, or the keywords of `read_table`, of these names."""
    ordered = ordered or {}
    for name in numeric:
        if name in categorical or name in ordered:
            raise RuletreeError(f"Column {name!r} cannot be both numeric and categories.")
    return {
        **dict.fromkeys(numeric, Entry(type="number")),
        **dict.fromkeys(categorical, Entry(type="category")),
        **{name: Entry(type="ordered", order=order) for name, order in ordered.items()},
        **dict.fromkeys(ignore, Entry(type="ignore")),
    }
