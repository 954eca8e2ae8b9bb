"""What a user can say about a file, to settle what its content leaves open."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ruletree._base.errors import RuletreeError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The fields are described at `read_table`."""

    encoding: str | None = None
    """None for the one that the file records, and else UTF-8."""
    sheet: str | None = None
    separator: str | None = None
    header_line: int | None = None
    names: Sequence[str] | None = None
    decimal: str | None = None
    dates: str | None = None
    latest_year: int | None = None
    detection_limit: Literal["half", "limit"] | None = None
    na_values: Collection[str] = ()
    """Texts for every column. One in the form COLUMN=CODE is a code if there is such a column."""
    missing_codes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By column. It is no flag, and neither are the next two."""
    reads_literally: bool = False
    """Whether to read as for formats 1 and 2, so that their models and audits get the same rows."""
    keeps_time: bool = False
    """Whether a date keeps its time of day, which only an audit's hashes need."""
    keep_case: bool = False
    percent: Collection[str] = ()

    def __post_init__(self) -> None:
        # Imported here, since `ruletree --help` reads this class and must not wait for NumPy.
        from ruletree._base.options import UNSET, check_option, integer_from, number_where, one_of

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
