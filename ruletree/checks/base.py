"""What a check is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

from ruletree._base.findings import Json, as_json
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block

JsonPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value in findings.json."""


class Check(ABC):
    """A frozen dataclass whose fields are what the check found.

    `run` works them out. They go into findings.json, and `verify` compares them with those of a
    second run. The other methods only put them into words, which may change at any time.
    """

    name: ClassVar[str]
    """What the manifest calls the check. It never changes."""
    version: ClassVar[int] = 1
    """Raise this whenever the fields, or their values for some table, change. Audits that list
    an earlier version then verify by their hashes, and are told that the check was corrected."""
    section: ClassVar[str]
    """The heading under which `blocks` go. Checks may share one."""
    is_record: ClassVar[bool] = False
    """Whether that section is folded away at the end of the page."""
    needs_model: ClassVar[bool] = True
    """If not, the check can be recomputed from saved decisions."""
    needs_training_rows: ClassVar[bool] = False
    """Whether `verify` must be given them, if the audit had them."""
    needs_reference: ClassVar[bool] = False
    """The same, for the rows that the reasons were measured against."""
    needs_outcomes: ClassVar[bool] = False
    """If so, it is about the rows that have one, and an audit without any leaves it out."""
    json_path: ClassVar[JsonPath | None] = None
    """Where the fields go in findings.json, if not under the check's name."""

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        """Whether an audit runs it, and so lists it."""
        return not cls.needs_outcomes or bool(context.outcomes.notna().any())

    @classmethod
    def why_not_repeatable(cls, versions: Mapping[str, str]) -> str | None:
        """Why it could find otherwise here than with the libraries that a manifest records."""
        return None

    @classmethod
    @abstractmethod
    def run(cls, context: AuditContext) -> Self: ...

    def findings(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        """Each field, by its place in findings.json."""
        path = (self.name,) if self.json_path is None else self.json_path
        fields = as_json(self, keeps_wording=keeps_wording)
        return {(*path, key): value for key, value in fields.items()}

    def files(self) -> dict[str, bytes]:
        """More files for the audit's folder, by name."""
        return {}

    def library_versions(self) -> dict[str, str]:
        """For the manifest, those of any optional library that these findings depend on."""
        return {}

    def warnings(self) -> list[CodedWarning]:
        return []

    def cautions(self, labels: ColumnLabels) -> list[str]:
        """What falls short of a warning, and should still be seen before the audit is signed."""
        return []

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        """Sentences for the summary at the top of the page."""
        return []

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        """The check's part of its section."""
        return []

    def assurances(self) -> list[str]:
        """Sentences that say that all is well, for when no check of the section warns."""
        return []


class GroupCheck(Check):
    """A check with one finding for each sensitive feature, which share the list "groups"."""

    section = "Groups"
    features: tuple[object, ...]

    def findings(self, *, keeps_wording: bool = True) -> dict[JsonPath, Json]:
        return {
            ("groups", index, key): value
            for index, feature in enumerate(self.features)
            for key, value in as_json(feature, keeps_wording=keeps_wording).items()
        }
