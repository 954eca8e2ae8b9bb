"""What every format of file gives."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from ruletree._base.errors import RuletreeError
from ruletree._base.limits import MAX_FILE_COLUMNS
from ruletree._base.wording import plural
from ruletree.columns.corrections import Correction
from ruletree.data.reading.cells import Block
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.layout import Record

HEAD_ROWS = 200
"""The rows that a layout is recognised from, unless they have more than `BLOCK_CELLS`."""
BLOCK_CELLS = 400_000


class Source(ABC):
    """An open file.

    Attributes:
        separator: None unless it is text.
        head: Its first rows that are not empty, from the line that the user gave for the header.
        names: In place of those, the columns' names where the format records them.
        entries: By name, what else it records of them.
        corrections: By position, the columns that the first release read otherwise, so far.
        currencies: By position, those that the cells' formats have shown, each with an example.
        header_line: Once it is found, if the file has a header.
    """

    def __init__(self) -> None:
        self.separator: str | None = None
        self.head: list[Record] = []
        self.names: list[str] | None = None
        self.entries: dict[str, Entry] = {}
        self.corrections: dict[int, Correction] = {}
        self.currencies: dict[int, dict[str, str]] = {}
        self.header_line: int | None = None

    @abstractmethod
    def blocks(self, after_line: int, width: int) -> Iterator[Block]:
        """The rows below a line that are not empty, each with so many cells. At least one block."""

    def ragged_error(self, line: int, n_cells: int, width: int) -> RuletreeError:
        other = "the first row" if self.header_line is None else "the header"
        message = f"Line {line} has {plural(n_cells, 'cell')}, but {other} has {width}."
        if self.separator == " ":
            message += (
                " Spaces separate the cells, so one with a space, or with nothing, needs quotes."
            )
        if self.header_line and self.names is None and n_cells > width:
            message += (
                " Take out what is too much, or name its column, or quote a cell that holds the "
                f"separator. If line {self.header_line} is not the header, give --header-line."
            )
        return RuletreeError(message)

    def where_else(self, names: Collection[str]) -> str:
        """A sentence on where in the file these columns are, if not in the table that is read."""
        return ""


def check_width(line: int, n_cells: int) -> None:
    if n_cells > MAX_FILE_COLUMNS:
        raise RuletreeError(f"Line {line} is past the limit of {MAX_FILE_COLUMNS:,} columns.")


def import_optional(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise RuletreeError(
            f"This format needs {module.split('.')[0]}, which ruletree's `files` extra installs."
        ) from None


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turn a library's error into ours."""
    try:
        yield
    except (RuletreeError, Warning):
        raise
    except Exception as error:  # None of the libraries has one error for a damaged file.
        raise RuletreeError(f"This cannot be read as {kind}: {error}") from None
