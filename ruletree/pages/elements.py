"""The blocks that a page is made of. They hold plain text, which each format escapes."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from ruletree._base.findings import Json

Cell = str | list[str]
"""A table's cell, on one line or on several."""


@dataclass(frozen=True)
class Lead:
    """The answer that a page opens with."""

    verdict: str
    detail: str = ""


@dataclass(frozen=True)
class Items:
    """A list."""

    texts: Sequence[str]
    numbered: bool = False
    alarming: bool = False


@dataclass(frozen=True)
class TableBlock:
    """A table."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    n_prose_columns: int = 1
    """The first columns hold prose. The others hold figures, which do not wrap."""
    marks: Sequence[str] = ()
    """For each row, the name by which the calculator lights it up."""


@dataclass(frozen=True)
class Pictures:
    svgs: Sequence[bytes]
    caption: str
    needs_room: bool = False
    """Whether a narrow screen hides them, since their text would shrink too far."""


@dataclass(frozen=True)
class Verbatim:
    """Text that is laid out already."""

    text: str


@dataclass(frozen=True)
class Terms:
    meanings: Mapping[str, str]


@dataclass(frozen=True)
class Branch:
    """A node of a tree that folds, with all that is below it."""

    condition: str
    _: KW_ONLY
    mark: str
    figures: str
    bar: Sequence[tuple[float, str]]
    """The share of the bar that each part takes, and its colour."""
    prediction: str
    """Empty unless it is a leaf."""
    colours: tuple[str, str]
    """Of the prediction's background and text."""
    is_open: bool
    branches: list["Branch"]


@dataclass(frozen=True)
class Control:
    """What a reader can operate. Only the HTML page has it, and only with scripts."""

    kind: Literal["calculator", "cut-off", "search"]
    data: Json


@dataclass(frozen=True)
class Panel:
    """A box on the first screen. Boxes stand side by side where there is room."""

    title: str
    blocks: Sequence["Block"]
    alarming: bool = False


Block = str | Lead | Items | TableBlock | Pictures | Verbatim | Terms | Branch | Control | Panel
"""Text stands for a paragraph."""


def joined(first: Block, second: Block) -> Block | None:
    """The two as one block, if they differ only in their entries."""
    match first, second:
        case Items(), Items() if replace(first, texts=()) == replace(second, texts=()):
            return replace(first, texts=[*first.texts, *second.texts])
        case TableBlock(), TableBlock() if replace(first, rows=()) == replace(second, rows=()):
            return replace(first, rows=[*first.rows, *second.rows])
        case Pictures(), Pictures() if first.caption == second.caption:
            return replace(first, svgs=[*first.svgs, *second.svgs])
    return None
