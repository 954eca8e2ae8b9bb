"""What every report can do."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

from ruletree._base.output import FilePath, Files, listed_files, write_file, write_folder
from ruletree.pages.page import SUMMARY, Page, embedded
from ruletree.pages.sources import MADE_BY


def save_one_or_all(path: FilePath, files: Files) -> None:
    """Write the file that has the path's suffix, or for any other name a folder with all."""
    by_suffix = {Path(name).suffix: content for name, content in files.items()}
    suffix = Path(path).suffix.lower()
    if suffix in by_suffix:
        write_file(path, by_suffix[suffix])
    else:
        (listing,) = (name for name in files if name.endswith(".json"))
        # `ruletree fit` lists its model in the same file, and that is not outdated.
        beside = dict.fromkeys(listed_files(Path(path) / listing) or ())
        write_folder(path, {**beside, **files}, listing=listing)


class Report(ABC):
    """A view of findings that are already worked out. Printing it gives their summary."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The findings, as in the JSON file."""

    @abstractmethod
    def _make_page(self) -> Page: ...

    @abstractmethod
    def _make_sources(self) -> dict[str, str]:
        """What the page says of its data and its model."""

    @cached_property
    def _sources(self) -> dict[str, str]:
        return self._make_sources() | MADE_BY

    @cached_property
    def _page(self) -> Page:
        return self._make_page()

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        return self._page.html(self._sources)

    def to_markdown(self) -> str:
        """The same page as Markdown, without its pictures and controls."""
        return self._page.markdown(self._sources)

    def __str__(self) -> str:
        return self._page.text(SUMMARY)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return embedded(self.to_html())
