"""The folder of an audit: its manifest of what was audited, and how it is safely written."""

import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Literal

import msgspec

from ruletree import __version__
from ruletree._base.errors import RuletreeError
from ruletree._base.findings import json_bytes
from ruletree._base.output import EarlierSave, FilePath, Files, sha256, write_folder
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Check
from ruletree.decisions.fingerprint import CELL_HASHES, ROW_HASH_VERSION, Fingerprint
from ruletree.decisions.settings import AuditSettings
from ruletree.storage.files import model_json, read_model_file
from ruletree.storage.legacy.audits import FORMAT_1_CHECKS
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
"""The file name of one person's page: the row number, and the data file if not the audited one."""
_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn")


class ModelEntry(SavedObject, omit_defaults=False):
    """What a manifest says of the audited model."""

    name: str
    is_saved: bool
    sha256: str
    """The hash of model.json, or else of the imported ensemble, or else of the predictions."""
    contains_training_rows: bool
    is_imported: bool = False
    """Whether the audit itself converted another library's model to an `Ensemble`."""


class DataEntry(SavedObject):
    """What a manifest says of the data: the row count, and hashes of columns, target and tables."""

    rows: int
    columns: dict[str, str]
    target: str
    training_sha256: str | None = None
    reference_sha256: str | None = None


class Manifest(SavedObject, omit_defaults=False, kw_only=True):
    """The content of manifest.json. The defaults are what format 1 implies."""

    format: Literal["ruletree-audit"]
    version: int
    versions: dict[str, str]
    """The versions of ruletree, Python and the libraries."""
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
    """Read a folder's manifest, and refuse one that is damaged or from a later release."""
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


def write_audit_folder(
    folder: FilePath,
    context: AuditContext,
    checks: Sequence[Check],
    model: ModelEntry,
    fingerprint: Fingerprint,
    files: Files,
    inputs: Iterable[FilePath | None],
) -> None:
    """Write the files and their manifest, keeping any case pages and notices in the folder."""
    versions = {"ruletree": __version__, "python": python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    if (ensemble := context.ensemble) is not None:
        versions[ensemble.origin.library] = ensemble.origin.version or "unknown"
    for check in checks:
        versions |= check.library_versions()
    hashes = fingerprint.columns, fingerprint.target, fingerprint.training, context.reference.sha256
    manifest = Manifest(
        format="ruletree-audit",
        version=AUDIT_FORMAT_VERSION,
        versions=versions,
        checks={check.name: check.version for check in checks},
        row_hash_version=ROW_HASH_VERSION,
        model=model,
        data=DataEntry(len(context.decisions), *hashes),
        files={},  # `write_folder` lists them.
        settings=context.settings,
    )
    kept = dict.fromkeys(_earlier_case_pages(Path(folder), manifest, files))
    contents = {**kept, **files, MANIFEST_FILE: json_bytes(manifest)}
    write_folder(folder, contents, listing=MANIFEST_FILE, inputs=inputs)


def _earlier_case_pages(folder: Path, manifest: Manifest, pages: Files) -> list[str]:
    """List the case pages and notices to keep. Raise if they are from a different audit."""
    save = EarlierSave(folder / MANIFEST_FILE)
    listed = save.hashes
    names = [name for name in listed if CASE_PAGE.fullmatch(name) and (folder / name).is_file()]
    if not names:
        return []
    earlier = read_manifest(folder)
    is_same_model = earlier.model.sha256 == manifest.model.sha256
    if not is_same_model and MODEL_FILE in save.untouched:
        saved_again = model_json(read_model_file(folder / MODEL_FILE).model)  # Current format.
        is_same_model = sha256(saved_again) == manifest.model.sha256
    change = _change_of_subject(earlier, manifest, is_same_model)
    for name in names:
        # Nothing but the page itself tells whether another file's row is still the same person.
        is_from_another_file = name.startswith("case") and "-of-" in name
        if is_from_another_file and name in pages and sha256(pages[name]) != listed[name]:
            change = change or "another person, or with other options"
        if change:
            raise RuletreeError(
                f"{folder / name} is from an audit of {change}. Move the case pages and notices "
                "out of that folder, or choose another."
            )
    return names


def _change_of_subject(earlier: Manifest, now: Manifest, is_same_model: bool) -> str | None:
    """Say whether the rows, the model or the decision policy changed, as a phrase, or else None."""
    before, after = earlier.data.columns, now.data.columns
    if earlier.data.rows != now.data.rows or any(
        before[name] != after[name] for name in before.keys() & after.keys()
    ):
        return "other rows"
    if not is_same_model:
        return "another model"
    policies = {
        (own.adverse, own.threshold, own.threshold and own.pos_label)
        for own in (earlier.settings, now.settings)
    }
    return "another threshold or adverse decision" if len(policies) > 1 else None
