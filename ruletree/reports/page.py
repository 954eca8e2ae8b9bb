"""A page as blocks of plain text, which each format escapes in its own way."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ruletree._base.wording import aligned_lines, one_line

SUMMARY = "Summary"
"""The heading of the section that a printed report shows."""

Cell = str | list[str]
"""A table's cell, on one line or on several."""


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


@dataclass(frozen=True)
class Pictures:
    svgs: Sequence[bytes]
    caption: str


Block = str | Items | TableBlock | Pictures
"""Text stands for a paragraph."""


@dataclass(frozen=True)
class Page:
    title: str
    sections: dict[str, list[Block]] = field(default_factory=dict)

    def add(self, heading: str, blocks: Iterable[Block]) -> None:
        """Append to a section. A list, table or row of pictures continues one like it above."""
        for block in blocks:
            if isinstance(block, Items) and not block.texts:
                continue
            section = self.sections.setdefault(heading, [])
            joined = _joined(section[-1], block) if section else None
            if joined is None:
                section.append(block)
            else:
                section[-1] = joined

    def html(self) -> str:
        return _templates().get_template("page.html").render(page=self)

    def markdown(self) -> str:
        return _templates().get_template("page.md").render(page=self).rstrip() + "\n"

    def embedded(self) -> str:
        """For a notebook, in a frame that keeps the page's styles to itself."""
        return (
            f'<iframe sandbox srcdoc="{escape(self.html())}" style="width: 100%; height: 40em; '
            'border: 0"></iframe>'
        )

    def text(self, *headings: str) -> str:
        """For a terminal: these sections, or else all."""
        parts = [self.title]
        for heading, blocks in self.sections.items():
            if not headings or heading in headings:
                lines = [f"  {line}" for block in blocks for line in _text_lines(block)]
                parts.append("\n".join([f"{heading}:", *lines]))
        return "\n\n".join(parts)


def _joined(first: Block, second: Block) -> Block | None:
    """The two as one block, if they differ only in their entries."""
    match first, second:
        case Items(), Items() if replace(first, texts=()) == replace(second, texts=()):
            return replace(first, texts=[*first.texts, *second.texts])
        case TableBlock(), TableBlock() if replace(first, rows=()) == replace(second, rows=()):
            return replace(first, rows=[*first.rows, *second.rows])
        case Pictures(), Pictures() if first.caption == second.caption:
            return replace(first, svgs=[*first.svgs, *second.svgs])
    return None


def _text_lines(block: Block) -> list[str]:
    match block:
        case str():
            return [one_line(block)]
        case Items(numbered=True):
            return [f"{number}. {one_line(text)}" for number, text in enumerate(block.texts, 1)]
        case Items():
            return [f"- {one_line(text)}" for text in block.texts]
        case TableBlock():
            rows = [[*map(_cell_text, row)] for row in (block.header, *block.rows)]
            return aligned_lines(rows, left=range(len(block.header)))
    return []


def _cell_text(cell: Cell) -> str:
    return one_line(cell if isinstance(cell, str) else " ".join(cell))


def _markdown(text: str) -> str:
    """Escapes whatever Markdown would take for markup, a link or the start of a list."""
    escaped = re.sub(
        r"([\\`*_\[\]<>|&~$#@]|^[-+=]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", one_line(text)
    )
    return re.sub(r"^(\d+)([.)]) ", r"\1\\\2 ", escaped)


def _inline(svg: bytes) -> str:
    """Whatever drew it has escaped the text inside."""
    text = svg.decode()
    return text[text.index("<svg") :]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("ruletree.reports"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        md=_markdown, inline=_inline, kind=lambda block: type(block).__name__
    )
    return environment
