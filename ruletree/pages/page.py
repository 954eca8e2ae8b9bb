"""A page of blocks, written as HTML, Markdown or a terminal's text."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ruletree._base.wording import aligned_lines, one_line
from ruletree.pages.elements import (
    Block,
    Branch,
    Cell,
    Control,
    Items,
    Lead,
    Panel,
    TableBlock,
    Verbatim,
    joined,
)
from ruletree.pages.terms import with_terms

SUMMARY = "Summary"
"""The heading of the section that a printed report shows."""
LEFT_OUT = "What this page leaves out"
# In characters, the widest table that fits.
_PHONE_WIDTH = 36
_PAPER_WIDTH = 80
_PAPER_WIDTH_IF_WIDE = 102


@dataclass(frozen=True)
class Page:
    title: str
    kind: Literal["report", "case", "notice"] = "report"
    """A report has contents and room for sign-off. Only a notice explains no terms."""
    language: str = "en"
    sections: dict[str, list[Block]] = field(default_factory=dict)
    """By heading. That of the first may be empty."""
    records: dict[str, list[Block]] = field(default_factory=dict)
    """Sections that come last, folded away."""

    def add(self, heading: str, blocks: Iterable[Block], *, is_record: bool = False) -> None:
        """Append to a section. A list, table or row of pictures continues one like it above."""
        for block in blocks:
            if isinstance(block, Items) and not block.texts:
                continue
            section = (self.records if is_record else self.sections).setdefault(heading, [])
            both = joined(section[-1], block) if section else None
            if both is None:
                section.append(block)
            else:
                section[-1] = both

    def html(self, sources: Mapping[str, str] | None = None) -> str:
        """`sources` says what the page was made from."""
        blocks = (block for own in (self.sections | self.records).values() for block in own)
        script = _script() if any(isinstance(block, Control | Branch) for block in blocks) else ""
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        return self._rendered("page.html", sources, script=script, script_hash=script_hash)

    def markdown(self, sources: Mapping[str, str] | None = None) -> str:
        text = self._rendered("page.md", sources)
        return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"

    def _rendered(self, template: str, sources: Mapping[str, str] | None, **more: str) -> str:
        sections, records = self.sections, self.records
        if self.kind != "notice":
            sections, records = with_terms(sections, records)
        return (
            _templates()
            .get_template(template)
            .render(page=self, sections=sections, records=records, sources=sources or {}, **more)
        )

    def text(self, *headings: str) -> str:
        """For a terminal: these sections, or else all."""
        parts = [one_line(self.title)]
        for heading, blocks in (self.sections | self.records).items():
            if not headings or heading in headings:
                lines = [line for block in blocks for line in _text_lines(block)]
                if heading:
                    lines = [f"{one_line(heading)}:", *_indented(lines)]
                parts.append("\n".join(lines))
        return "\n\n".join(parts)


def embedded(html: str) -> str:
    """A page for a notebook, in a frame that keeps its styles and its script to itself."""
    return (
        f'<iframe sandbox="allow-scripts" srcdoc="{escape(html)}" style="width: 100%; '
        'height: 40em; border: 0"></iframe>'
    )


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _text_lines(block: Block) -> list[str]:
    match block:
        case str():
            return [one_line(block)]
        case Lead():
            return [one_line(text) for text in (block.verdict, block.detail) if text]
        case Panel():
            inner = (line for own in block.blocks for line in _text_lines(own))
            return [f"{block.title}:", *_indented(inner)]
        case Verbatim():
            return block.text.splitlines()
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


def _table_classes(table: TableBlock) -> str:
    """How page.css makes it fit: by smaller text, then by wrapping figures, and last by words."""
    by_words = by_figures = 0
    for index, (heading, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        lines = [line for cell in cells for line in ([cell] if isinstance(cell, str) else cell)]
        longest_word = max(map(len, " ".join([_cell_text(heading), *lines]).split()), default=0)
        figures = lines if index >= table.n_prose_columns else []
        by_words += 2 + longest_word
        by_figures += 2 + max([longest_word, *map(len, figures)])
    is_wide = len(table.header) > 7
    applies = {
        "stacks": len(table.header) > 3,
        "wide": is_wide,
        "wraps": by_figures > _PAPER_WIDTH,
        "tight": by_words > (_PAPER_WIDTH_IF_WIDE if is_wide else _PAPER_WIDTH),
        "tight-on-phones": by_words > _PHONE_WIDTH,
    }
    return " ".join(name for name, is_so in applies.items() if is_so)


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
def _script() -> str:
    folder = files("ruletree.pages") / "templates"
    names = ("calculator.js", "controls.js")
    return "".join((folder / name).read_text("utf-8") for name in names)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("ruletree.pages"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        md=_markdown, inline=_inline, kind=lambda block: type(block).__name__
    )
    environment.filters["text_length"] = lambda block: sum(map(len, _text_lines(block)))
    environment.filters["table_classes"] = _table_classes
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
