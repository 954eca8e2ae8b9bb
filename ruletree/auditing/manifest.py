"""The manifest of an audit folder: what was audited, by which checks, into which files."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath
from ruletree.decisions.fingerprint import CELL_HASHES
from ruletree.decisions.settings import AuditSettings
from ruletree.storage.saved_columns import SavedObject

AUDIT_FORMAT_VERSION = 3

HTML_FILE = "audit.html"
MARKDOWN_FILE = "audit.md"
MANIFEST_FILE = "manifest.json"
FINDINGS_FILE = "findings.json"
DECISIONS_FILE = "decisions.csv"
MODEL_FILE = "model.json"
COMMON_FILES = (HTML_FILE, MARKDOWN_FILE, MANIFEST_FILE, FINDINGS_FILE, DECISIONS_FILE)
CASE_PAGE = re.compile(r"(case|notice)-\d+(-of-.+)?\.html")
"""The name of a person's page: her row's number, and her file if that is not the audited one."""

FORMAT_1_CHECKS = (
    "overview",
    "performance",
    "auc",
    "at_prevalence",
    "calibration",
    "net_benefit",
    "group_rates",
    "disparities",
    "sensitive_use",
    "proxies",
    "reasons",
    "rules",
    "surrogate",
    "overlap_and_shift",
    "columns",
)
"""Format 1 lists no checks. It ran these, each in version 1, and every later audit has them,
but for those that need outcomes if it has none."""


class ModelEntry(SavedObject, omit_defaults=False):
    name: str
    is_saved: bool
    sha256: str
    """Of model.json. For a foreign model, of its import, or else of its answers on the data."""
    contains_training_rows: bool
    is_imported: bool = False
    """Whether the audit itself imported a foreign model."""


class DataEntry(SavedObject):
    rows: int
    columns: dict[str, str]
    target: str
    training_sha256: str | None = None
    reference_sha256: str | None = None


class Manifest(SavedObject, omit_defaults=False, kw_only=True):
    """The defaults are what format 1 implies."""

    format: Literal["ruletree-audit"]
    version: int
    versions: dict[str, str]
    """Of ruletree, Python and the libraries."""
    checks: dict[str, int] = msgspec.field(
        default_factory=lambda: dict.fromkeys(FORMAT_1_CHECKS, 1)
    )
    """The version of each check that was run."""
    row_hash_version: int = 1
    model: ModelEntry
    data: DataEntry
    files: dict[str, str]
    settings: AuditSettings


class _FormatVersion(msgspec.Struct):
    version: int


def read_manifest(folder: FilePath) -> Manifest:
    path = Path(folder) / MANIFEST_FILE
    try:
        content = path.read_bytes()
        version = msgspec.json.decode(content, type=_FormatVersion).version
        if version > AUDIT_FORMAT_VERSION:
            raise RuletreeError(
                f"{path} has format version {version}. Upgrade ruletree to verify it."
            )
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, FileNotFoundError) as error:
        raise RuletreeError(f"{path} is not the manifest of an audit: {error}.") from None
    if manifest.row_hash_version not in CELL_HASHES:
        raise RuletreeError(
            f"{path} hashes rows in a way that is unknown here. Upgrade ruletree to verify it."
        )
    stays_in_folder = all(Path(name).name == name for name in manifest.files)
    if not stays_in_folder or not {FINDINGS_FILE, DECISIONS_FILE} <= manifest.files.keys():
        raise RuletreeError(f"{path} does not list the files of an audit.")
    return manifest
