"""A page and its blocks, written as HTML, Markdown or a terminal's text.

Blocks hold plain text, which each format escapes.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, partial
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any, Literal, Self

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ruletree._base.colours import ink_on
from ruletree._base.findings import Json
from ruletree._base.wording import aligned_lines, one_line
from ruletree.outcomes.drawing import DrawnSummary
from ruletree.pages.glossary import GLOSSARY, Entry
from ruletree.pages.numerals import Numerals

SUMMARY = "Summary"
"""The heading of the section that `print(report)` shows."""
LEFT_OUT = "What this page leaves out"
MAX_LISTED_RULES = 100
# In characters, the widest table that fits.
_PHONE_WIDTH = 36
_PAPER_WIDTH = 80
_BAR_WIDTH = 16
_PAPER_WIDTH_IF_WIDE = 102


class Bar(str):
    """A figure in a table, which HTML draws with a bar from `start` to `end`, out of 1."""

    def __new__(cls, text: str, start: float, end: float, *, is_faint: bool = False) -> Self:
        bar = super().__new__(cls, text)
        vars(bar).update(start=start, end=end, is_faint=is_faint)
        return bar

    @classmethod
    def between(cls, text: str, value: float, low: float, high: float) -> Self:
        """Make a bar from zero to `value`, on an axis from `low` to `high` that includes zero."""
        start, end = ((own - low) / (high - low or 1) for own in sorted([0, value]))
        return cls(text, start, end, is_faint=value < 0)


class Link(str):
    """A name in a table, such as an id, which stays as it is. HTML links it to any `href`."""

    href: str

    def __new__(cls, text: str, href: str = "") -> Self:
        link = super().__new__(cls, text)
        link.href = href
        return link


Cell = str | list[str]
"""A table's cell, on one line or on several."""


@dataclass(frozen=True)
class Lead:
    """The headline conclusion at the top of a page, with an optional sentence of detail."""

    verdict: str
    detail: str = ""


@dataclass(frozen=True)
class Items:
    """A list of texts, with bullets or numbers."""

    texts: Sequence[str]
    numbered: bool = False
    alarming: bool = False


@dataclass(frozen=True)
class TableBlock:
    """A table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    n_prose_columns: int = 1
    """How many of the first columns hold prose. The others hold figures, which do not wrap."""
    marks: Sequence[str] = ()
    """For each row, the id by which the page's calculator highlights it."""


@dataclass(frozen=True)
class SideBySide:
    """Small tables, which stand beside each other where there is room."""

    tables: Sequence[TableBlock]


@dataclass(frozen=True)
class Pictures:
    """SVG pictures side by side, above one caption."""

    svgs: Sequence[bytes]
    caption: str
    needs_room: bool = False
    """Whether a narrow screen hides them, since their text would shrink too far."""


@dataclass(frozen=True)
class Verbatim:
    """Preformatted text, shown with its spaces and line breaks kept."""

    text: str


@dataclass(frozen=True)
class Glossary:
    """The meanings of the statistical terms in the block above. A page adds these itself."""

    meanings: Mapping[str, str]


@dataclass(frozen=True)
class Branch:
    """A node of a collapsible tree on a page, with its child nodes."""

    condition: str
    _: KW_ONLY
    mark: str
    """The id by which the page's calculator highlights this node."""
    figures: str
    summary: DrawnSummary
    is_leaf: bool
    is_open: bool
    branches: list["Branch"]


@dataclass(frozen=True)
class Control:
    """A form, slider or search box. Only the HTML page has it, and only where scripts run."""

    kind: Literal["calculator", "cut-off", "search"]
    data: Json


@dataclass(frozen=True)
class Panel:
    """A titled box at the top of a page. Panels stand side by side where there is room."""

    title: str
    blocks: Sequence["Block"]
    alarming: bool = False


Block = (
    str
    | Lead
    | Items
    | TableBlock
    | SideBySide
    | Pictures
    | Verbatim
    | Glossary
    | Branch
    | Control
    | Panel
)
"""One piece of a section. A string is a paragraph."""


@dataclass(frozen=True)
class Page:
    """A document of sections, each of which is a list of blocks."""

    title: str
    kind: Literal["report", "case", "notice"] = "report"
    """The layout. A report has contents and room for sign-off, and a notice has no glossary."""
    language: str = "en"
    numerals: Numerals | None = None
    """What rewrites the numbers in each block that is added."""
    sections: dict[str, list[Block]] = field(default_factory=dict)
    """The blocks under each heading. The first heading may be empty."""
    records: dict[str, list[Block]] = field(default_factory=dict)
    """The sections that come last on the page, collapsed until the reader opens them."""

    def add(self, heading: str, blocks: Iterable[Block], *, is_record: bool = False) -> None:
        """Append blocks to a section. A list, table or pictures merge with a like block above."""
        for block in blocks:
            if isinstance(block, Items) and not block.texts:
                continue
            if self.numerals is not None:
                block = _rewritten(block, self.numerals)
            section = (self.records if is_record else self.sections).setdefault(heading, [])
            both = _joined(section[-1], block) if section else None
            if both is None:
                section.append(block)
            else:
                section[-1] = both

    def html(self, sources: Mapping[str, str] | None = None) -> str:
        """Return the page as self-contained HTML. `sources` names the data and model behind it."""
        blocks = [block for own in (self.sections | self.records).values() for block in own]
        row_ids = {mark for own in blocks if isinstance(own, TableBlock) for mark in own.marks}
        has_controls = any(isinstance(block, Control | Branch) for block in blocks)
        script = _script() if has_controls or self.records else ""
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        versions = re.findall(r"version [0-9a-f]+", " ".join((sources or {}).values()))
        more = {"script": script, "script_hash": script_hash, "footer": ", ".join(versions)}
        return self._rendered("page.html", sources, linked=partial(_with_links, row_ids), **more)

    def markdown(self, sources: Mapping[str, str] | None = None) -> str:
        """Write the page as Markdown, without its pictures and controls."""
        text = self._rendered("page.md", sources)
        return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"

    def _rendered(self, template: str, sources: Mapping[str, str] | None, **more: Any) -> str:
        sections, records = self.sections, self.records
        if self.kind != "notice":
            explained: set[Entry] = set()
            sections, records = (
                {heading: list(_with_glossary(own, explained)) for heading, own in part.items()}
                for part in (sections, records)
            )
        render = _templates().get_template(template).render
        return render(page=self, sections=sections, records=records, sources=sources or {}, **more)

    def text(self, *headings: str) -> str:
        """Write the sections with these headings, or else all of them, for a terminal."""
        parts = [one_line(self.title)]
        for heading, blocks in (self.sections | self.records).items():
            if not headings or heading in headings:
                lines = [line for block in blocks for line in _text_lines(block)]
                if heading:
                    lines = [f"{one_line(heading)}:", *_indented(lines)]
                parts.append("\n".join(lines))
        return "\n\n".join(parts)


def embedded(html: str) -> str:
    """Wrap a page's HTML in an iframe for a notebook, to isolate its styles and script."""
    # Or a link to a part of the page would load the notebook's own address in the frame.
    html = html.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<iframe sandbox="allow-scripts" srcdoc="{escape(html)}" style="width: 100%; '
        'height: 40em; border: 0"></iframe>'
    )


def inline_svg(svg: bytes) -> str:
    """Return the <svg> element of an SVG file. Whatever drew it has escaped the text inside."""
    return svg[svg.index(b"<svg") :].decode()


def _with_links(row_ids: set[str], text: str) -> str:
    """Escape a text, and link each rule that it names to that rule's line on the page."""

    def link(match: re.Match[str]) -> str:
        mark = f"rule-{int(match[1] or 0) - 1}"
        return f'<a href="#{mark}">{match[0]}</a>' if mark in row_ids else match[0]

    return re.sub(r"“[^”]*”|\b[Rr]ule (\d{1,9})\b", link, escape(text))


def _rewritten(part: Any, numerals: Numerals) -> Any:
    """Return a block, or a part of one, with the numbers in its texts as `numerals` writes them."""
    match part:
        case Link() | Verbatim() | Pictures():
            return part
        case Bar():
            return Bar(numerals(part), **vars(part))
        case str():
            return numerals(part)
        case list() | tuple():
            return [_rewritten(own, numerals) for own in part]
        case DrawnSummary():
            return replace(part, prediction=numerals(part.prediction))
        case Control(kind="calculator"):
            return replace(part, data=_rewritten_steps(part.data, numerals))
        case Lead() | Items() | TableBlock() | SideBySide() | Branch() | Panel():
            return replace(
                part, **{key: _rewritten(own, numerals) for key, own in vars(part).items()}
            )
    return part


def _rewritten_steps(data: Json, numerals: Numerals) -> Json:
    """Rewrite the texts by which a calculator explains its answer."""
    if isinstance(data, dict):
        return {
            key: numerals(own) if key == "text" else _rewritten_steps(own, numerals)
            for key, own in data.items()
        }
    return [_rewritten_steps(own, numerals) for own in data] if isinstance(data, list) else data


def _joined(first: Block, second: Block) -> Block | None:
    """Merge two lists, tables or picture rows that differ only in their entries, or return None."""
    match first, second:
        case Items(), Items() if replace(first, texts=()) == replace(second, texts=()):
            return replace(first, texts=[*first.texts, *second.texts])
        case TableBlock(), TableBlock() if replace(first, rows=()) == replace(second, rows=()):
            return replace(first, rows=[*first.rows, *second.rows])
        case Pictures(), Pictures() if first.caption == second.caption:
            return replace(first, svgs=[*first.svgs, *second.svgs])
    return None


def _with_glossary(blocks: list[Block], explained: set[Entry]) -> Iterator[Block]:
    """Yield a section's blocks, each followed by a `Glossary` of its terms not yet `explained`."""
    explained -= {entry for entry in explained if not entry.is_once_a_page}
    waiting: dict[str, str] = {}
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        yield block
        text = " ".join(_own_words(block))
        for entry in GLOSSARY:
            if entry not in explained and entry.is_in(text):
                explained.add(entry)
                waiting[entry.name] = entry.meaning
        # Nothing comes between the panels, or between a table and the sentence that leads to it.
        leads_to_table = isinstance(block, str) and isinstance(following, TableBlock)
        if waiting and not (leads_to_table or isinstance(following, Panel)):
            yield Glossary(waiting)
            waiting = {}


def _own_words(block: Block) -> Iterator[str]:
    """Yield the texts to search for glossary terms. Table cells are the user's, and are skipped."""
    match block:
        case str():
            yield block
        case Lead():
            yield from (block.verdict, block.detail)
        case Items():
            yield from block.texts
        case TableBlock():
            yield from (block.caption, *block.header)
        case Panel():
            for inner in block.blocks:
                yield from _own_words(inner)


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
        case SideBySide():
            return [line for own in block.tables for line in [own.caption, *_text_lines(own)]]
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
    """Return the CSS classes that fit a table to the page, by smaller text or by wrapping."""
    by_words = by_figures = 0
    for index, (heading, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        lines = [line for cell in cells for line in ([cell] if isinstance(cell, str) else cell)]
        longest_word = max(map(len, " ".join([_cell_text(heading), *lines]).split()), default=0)
        figures = lines if index >= table.n_prose_columns else []
        by_words += 2 + longest_word + _BAR_WIDTH * any(isinstance(own, Bar) for own in cells)
        by_figures += 2 + max([longest_word, *map(len, figures)])
    has_bars = any(isinstance(cell, Bar) for row in table.rows for cell in row)
    is_wide = len(table.header) > 7
    applies = {
        "stacks": len(table.header) > 3 and not has_bars,
        "bars": has_bars,
        "wide": is_wide,
        "wraps": by_figures > _PAPER_WIDTH,
        "tight": by_words > (_PAPER_WIDTH_IF_WIDE if is_wide else _PAPER_WIDTH),
        "tight-on-phones": by_words > _PHONE_WIDTH,
    }
    return " ".join(name for name, is_so in applies.items() if is_so)


def _markdown(text: str) -> str:
    """Escape whatever Markdown would take for markup, a link or the start of a list."""
    escaped = re.sub(
        r"([\\`*_\[\]<>|&~$#@]|^[-+=]|(?<=\w):(?=//)|(?<=www)\.)", r"\\\1", one_line(text)
    )
    return re.sub(r"^(\d+)([.)]) ", r"\1\\\2 ", escaped)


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
        md=_markdown,
        ink=ink_on,
        inline=inline_svg,
        kind=lambda block: type(block).__name__,
        text_length=lambda block: sum(map(len, _text_lines(block))),
        table_classes=_table_classes,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
