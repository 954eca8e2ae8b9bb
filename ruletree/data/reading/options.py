"""Options for reading a file, and declarations about its columns."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ruletree._base.errors import RuletreeError
from ruletree._base.options import UNSET, check_option, integer_from, number_where, one_of
from ruletree._base.wording import Label
from ruletree.columns.column import plain_label
from ruletree.columns.description import UNDESCRIBED, Description

ColumnType = Literal["number", "date", "category", "ordered", "boolean", "ignore"]
Orders = Mapping[str, Sequence[Label] | None]
"""For each column its categories from low to high, or None for their natural order."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options for reading a whole file. `read_table` describes most of them."""

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header_line: int | None = None
    names: Sequence[str] | None = None
    decimal: str | None = None
    dates: str | None = None
    latest_year: int | None = None
    detection_limit: Literal["half", "limit"] | None = None
    na_values: Collection[str] = ()
    """Texts that mean missing in any column. COLUMN=CODE applies to that column, if it exists."""
    missing_codes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The texts that stand for a missing value, by column."""
    reads_literally: bool = False
    """Whether to use the simpler parsing rules that an older saved model or audit was made with.

    Then rare date formats stay numbers, currencies are not checked, only a table's last rows can be
    totals, and any column of the file can settle the decimal mark or the order in a date.
    """
    keeps_time: bool = False
    """Whether a date keeps its time of day, which only an audit's hashes need."""
    keep_case: bool = False
    percent: Collection[str] = ()

    def __post_init__(self) -> None:
        year = number_where("a year of four digits", lambda value: 1000 <= value <= 9999, int)
        check_option("separator", self.separator, one_of(None, ",", ";", "\t", "|", " "))
        check_option("header_line", self.header_line, UNSET | integer_from(0))
        check_option("decimal", self.decimal, one_of(None, ".", ","))
        check_option("dates", self.dates, one_of(None, "dmy", "mdy"))
        check_option("latest_year", self.latest_year, UNSET | year)
        check_option("detection_limit", self.detection_limit, one_of(None, "half", "limit"))
        if self.names is not None and not (self.names and all(self.names)):
            raise RuletreeError("names must give every column a name.")
        for name, count in Counter(self.names or ()).items():
            if count > 1:
                raise RuletreeError(f"names lists {name!r} twice.")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What the file, a data dictionary or a flag declares about a column. The rest is inferred."""

    type: ColumnType | None = None
    order: tuple[Label, ...] | None = None
    """An ordered column's categories from low to high. None for their natural order."""
    direction: int = 0
    """The column's monotonic constraint: 1, -1, or 0 for none."""
    cuts: tuple[str, ...] = ()
    """The ends of a scorecard's bands, or its groups of categories, such as "rent|free"."""
    is_included: bool = False
    """Whether a scorecard must have the column."""
    description: Description = UNDESCRIBED
    shows_labels: bool = False
    """Whether codes are replaced by their value labels, if all have one, as in SPSS or Stata."""
    is_ordinal: bool = False
    """Whether value labels that replace codes become ordered categories, in the codes' order."""
    is_input: bool = True
    """Whether the column is a feature. If not, as for a target, labelled codes stay numbers."""
    is_nominal: bool = False
    """Whether the column is declared categorical, so that similar spellings are never merged."""

    def updated(self, other: "Entry") -> "Entry":
        """Return a copy with all that `other` declares."""
        typed = other if other.type is not None else self
        return Entry(
            type=typed.type,
            order=typed.order,
            direction=other.direction or self.direction,
            cuts=other.cuts or self.cuts,
            is_included=other.is_included or self.is_included,
            description=self.description.updated(other.description),
            shows_labels=self.shows_labels,
            is_ordinal=self.is_ordinal and other.type in (None, "ordered"),
            is_input=self.is_input,
            is_nominal=self.is_nominal or other.type in ("category", "ordered"),
        )


Entries = Mapping[str, Entry]


def declared_entries(
    *,
    categorical: Collection[str],
    numeric: Collection[str],
    ordered: Orders | Collection[str],
    ignore: Collection[str],
) -> dict[str, Entry]:
    """Return an `Entry` for each column named in these `read_table` keywords or flags."""
    if not isinstance(ordered, Iterable):
        raise RuletreeError(f"ordered must map columns to their categories, not be {ordered!r}.")
    if not isinstance(ordered, Mapping):
        ordered = dict.fromkeys([ordered] if isinstance(ordered, str) else ordered)
    entries = dict.fromkeys(categorical, Entry(type="category"))
    for name, listed in ordered.items():
        order = None if listed is None else checked_order(name, listed)
        entries[str(name)] = Entry(type="ordered", order=order)
    if both := [name for name in numeric if name in entries]:
        raise RuletreeError(f"Column {both[0]!r} cannot be both numeric and categories.")
    entries = dict.fromkeys(numeric, Entry(type="number")) | entries
    return entries | dict.fromkeys(ignore, Entry(type="ignore"))


def checked_order(name: str, listed: object) -> tuple[Label, ...]:
    """Return the listed categories as a tuple. Raise unless they are two or more, all distinct."""
    if isinstance(listed, str | set | frozenset) or not isinstance(listed, Iterable):
        raise RuletreeError(
            f"The order of {name!r} must be a list of categories from low to high, not {listed!r}."
        )
    order = [plain_label(category, f"A category of {name!r}") for category in listed]
    if len(order) < 2 or "" in order:
        raise RuletreeError(f"The order of {name!r} needs two or more categories, and none empty.")
    for index, category in enumerate(order):
        if category in order[:index]:
            raise RuletreeError(f"The order of {name!r} lists {category!r} twice.")
    return tuple(order)


def orders_from_flags(flags: Iterable[str]) -> Orders:
    """Parse `--ordered` flags, COLUMN or COLUMN=A,B,C. A category with a comma is quoted."""
    orders: dict[str, list[Label] | None] = {}
    for flag in flags:
        name, has_list, listed = flag.partition("=")
        orders[name] = None
        if has_list:
            orders[name] = integers_or_texts(listed_texts(listed))
    return orders


def listed_texts(listed: str) -> list[str]:
    """Split a flag's A,B,C, in which an item with a comma is quoted."""
    (texts,) = csv.reader([" ".join(listed.splitlines())], skipinitialspace=True)
    return [text.strip() for text in texts]


def integers_or_texts(texts: Sequence[Label]) -> list[Label]:
    """Return the texts as integers if all are integers, such as "1", "2", "3"; else unchanged."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", str(text)) for text in texts):
        return [int(text) for text in texts]
    return list(texts)
