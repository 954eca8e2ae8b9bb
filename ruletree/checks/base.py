"""The base class of checks: named, versioned findings that can describe themselves in words."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

from ruletree._base.findings import Json, as_json
from ruletree.checks.context import CheckContext
from ruletree.outcomes.outcome import Outcome
from ruletree.pages.page import SUMMARY, Block, Items, Page

JsonPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value in report.json or findings.json."""

DATA_SECTION = "Notes on the data"

Context = TypeVar("Context", bound=CheckContext)


def weights_notes(context: CheckContext) -> list[str]:
    """Say what sampling weights do to the figures, if the measured rows have any."""
    text = (
        "Shares, means and their intervals allow for the sampling weights. Counts are of rows, and "
        "so are the checks on the columns."
    )
    return [] if context.measured.design.weights is None else [text]


class Alert(NamedTuple):
    """One warning of a check. Programs tell warnings apart by `code`, and never by their text."""

    code: str
    text: str
    """The message. Name columns in it with `labels.quoted`, as a reader may have to type them."""
    doubts_all: bool = False
    """Whether the problem casts doubt on all metrics. An audit then raises a Python warning too."""


class Check(ABC, Generic[Context]):
    """A frozen dataclass whose fields are what the check found.

    `run` computes the fields. They go into the JSON file, and `verify` compares an audit's with a
    second run's. The other methods only put the fields into words, which may change at any time.
    """

    name: ClassVar[str]
    """What an audit's manifest calls the check. It never changes."""
    version: ClassVar[int] = 1
    """A number to raise whenever the fields, or their values for some table, change. Audits that
    list an earlier one then verify by their hashes, and are told that the check was corrected."""
    suits: ClassVar[type] = Outcome
    """The kind of target that the check applies to: `Classes`, `Number`, or `Outcome` for both."""
    section: ClassVar[str] = SUMMARY
    """The heading under which `blocks` go. Checks may share one."""
    is_record: ClassVar[bool] = False
    """Whether the check's section is collapsed and placed at the end of the page."""
    json_path: ClassVar[JsonPath | None] = None
    """Where the fields go in the JSON file, if not under the check's name."""

    needs_model: ClassVar[bool] = True
    """False if `verify` can recompute the check from an audit's saved decisions."""
    needs_training_rows: ClassVar[bool] = False
    """Whether `verify` must be given the training rows, if the audit had them."""
    needs_reference: ClassVar[bool] = False
    """Whether `verify` must be given the rows that the audit's reasons were measured against."""
    needs_outcomes: ClassVar[bool] = False
    """Whether the check needs true outcomes, and so is skipped if no row has one."""

    @classmethod
    def is_listed(cls, context: Context) -> bool:
        """Say whether the check is run on this context."""
        lacks_outcomes = cls.needs_outcomes and context.measured.outcomes.isna().all()
        is_suited = isinstance(context.adapter.target, cls.suits)
        return is_suited and not lacks_outcomes and cls.applies_to(context)

    @classmethod
    def applies_to(cls, context: Context) -> bool:
        """Say whether the model and the rows meet any further condition of this check's own."""
        return True

    @classmethod
    def why_not_repeatable(cls, versions: Mapping[str, str]) -> str | None:
        """Say why a rerun could differ from an audit made with these library versions, if so."""
        return None

    @classmethod
    @abstractmethod
    def run(cls, context: Context) -> Self:
        """Compute the findings, and return them as an instance of the check."""

    @classmethod
    def of(cls, context: Context) -> Self:
        """Return the result of `run`, which is cached on the context."""
        if cls not in context.findings:
            context.findings[cls] = cls.run(context)
        return context.findings[cls]

    def entries(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        """Map each field's path in the JSON file to the field's value."""
        path = (self.name,) if self.json_path is None else self.json_path
        saved = as_json(self, keeps_wording=keeps_wording)
        return {(*path, key): value for key, value in saved.items()}

    def files(self) -> dict[str, bytes]:
        """Return any more files for an audit's folder, by name."""
        return {}

    def library_versions(self) -> dict[str, str]:
        """Return the version of any optional library that these findings depend on."""
        return {}

    def warnings(self, context: Context) -> list[Alert]:
        """Return the warnings for the top of the page."""
        return []

    def cautions(self, context: Context) -> list[str]:
        """Return milder concerns than warnings, which the top of the page lists after them."""
        return []

    def summary(self, context: Context) -> list[str]:
        """Return sentences for the summary at the top of the page."""
        return []

    def blocks(self, context: Context) -> list[Block]:
        """Return the check's text, tables and charts. In `DATA_SECTION`, list its warnings."""
        return [self.listed_warnings(context)] if self.section == DATA_SECTION else []

    def listed_warnings(self, context: Context, *more: str) -> Items:
        """Return the warnings as a list for the page, followed by any more texts."""
        return Items([*(warning.text for warning in self.warnings(context)), *more])

    def write(self, page: Page, context: Context) -> None:
        """Add the `blocks` to a page. A check with several sections overrides this."""
        page.add(self.section, self.blocks(context), is_record=self.is_record)


@dataclass(frozen=True)
class Illustration(Check[CheckContext]):
    """A check that only adds warnings or content to the page, and nothing to the JSON file."""

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        return cls()
