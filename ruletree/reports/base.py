"""The base classes of reports, which build a page and a JSON file from checks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Generic

from ruletree._base.findings import Json, json_bytes
from ruletree._base.output import FilePath, listed_files, write_file, write_folder
from ruletree.checks.base import Alert, Check, Context, JsonPath
from ruletree.pages.numerals import Numerals
from ruletree.pages.page import SUMMARY, Block, Items, Lead, Page, Panel, embedded
from ruletree.pages.sources import MADE_BY


class Report(ABC):
    """Computed findings that can be saved as HTML, Markdown or JSON. Prints as a summary."""

    file_stem: ClassVar[str]
    """The name of its files in a folder, without their suffixes."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the findings, as the JSON file has them."""

    @property
    @abstractmethod
    def _page(self) -> Page: ...

    @property
    @abstractmethod
    def _sources(self) -> dict[str, str]:
        """Descriptions of the data and the model that the page was made from, by heading."""

    def to_html(self) -> str:
        """Return the report as one HTML page, which needs no other file and no network."""
        return self._page.html(self._sources | MADE_BY)

    def to_markdown(self) -> str:
        """Return the page as Markdown, without its pictures and controls."""
        return self._page.markdown(self._sources | MADE_BY)

    def files(self) -> dict[str, str | bytes]:
        """Return the HTML, the Markdown and the JSON file, by name."""
        return {
            f"{self.file_stem}.html": self.to_html(),
            f"{self.file_stem}.md": self.to_markdown(),
            f"{self.file_stem}.json": json_bytes(self.to_dict()),
        }

    def save(self, path: FilePath) -> None:
        """Write one .html, .md or .json file, or for any other name a folder with all three."""
        files, listing = self.files(), f"{self.file_stem}.json"
        if (name := self.file_stem + Path(path).suffix.lower()) in files:
            write_file(path, files[name])
        else:  # `ruletree fit` lists its model in the same file, and that is not outdated.
            beside = dict.fromkeys(listed_files(Path(path) / listing) or ())
            write_folder(path, {**beside, **files}, listing=listing)

    def __str__(self) -> str:
        return self._page.text(SUMMARY)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return embedded(self.to_html())


@dataclass(frozen=True, eq=False, repr=False)
class CheckedReport(Report, Generic[Context]):
    """A report that consists of a list of checks on one context."""

    context: Context
    checks: tuple[Check, ...]
    data_name: str | None

    @cached_property
    def alerts(self) -> list[Alert]:
        """The warnings of all checks, with their codes."""
        return [alert for check in self.checks for alert in check.warnings(self.context)]

    def to_dict(self) -> dict[str, Any]:
        """Return the findings, as the JSON file has them."""
        return _nested(entry for check in self.checks for entry in check.entries().items())

    @property
    def _cautions(self) -> list[str]:
        return [text for check in self.checks for text in check.cautions(self.context)]

    def _page_of_checks(
        self, title: str, lead: Lead, worries: Items | str, model: list[Block], figures_title: str
    ) -> Page:
        """Build the summary and each check's section. `worries` is a list or an all-clear text."""
        figures = Items([text for check in self.checks for text in check.summary(self.context)])
        panels = [
            Panel("The model", model),
            Panel(figures_title, [figures]),
            Panel("What to worry about", [worries], alarming=isinstance(worries, Items)),
        ]
        adapter = self.context.adapter
        numerals = Numerals.of(adapter.schema.columns, self.context.labels, *adapter.target.classes)
        page = Page(title, numerals=numerals)
        page.add(SUMMARY, [lead, *panels])
        for check in self.checks:
            check.write(page, self.context)
        return page


def _nested(entries: Iterable[tuple[JsonPath, Json]]) -> Json:
    """Build dicts and lists from values and their paths. A list's positions must come in order."""
    root: Json = {}
    for path, value in entries:
        parent = root
        for step, next_step in pairwise(path):
            child: Json = [] if isinstance(next_step, int) else {}
            if isinstance(step, str):
                parent.setdefault(step, child)
            elif step == len(parent):
                parent.append(child)
            parent = parent[step]
        if path[-1] in parent:
            raise KeyError(f"Two checks have a finding at {path}.")
        parent[path[-1]] = value
    return root
