"""Writing the folder that `verify` checks."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from ruletree import __version__
from ruletree._base.errors import RuletreeError
from ruletree._base.findings import json_bytes
from ruletree._base.output import (
    FilePath,
    Files,
    listed_files,
    sha256,
    untouched_files,
    write_folder,
)
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN
from ruletree.auditing.importing import ensemble_sha256
from ruletree.auditing.manifest import (
    AUDIT_FORMAT_VERSION,
    CASE_PAGE,
    DECISIONS_FILE,
    FINDINGS_FILE,
    MANIFEST_FILE,
    MODEL_FILE,
    DataEntry,
    Manifest,
    ModelEntry,
    read_manifest,
)
from ruletree.auditing.result import AuditResult
from ruletree.decisions.fingerprint import ROW_HASH_VERSION
from ruletree.export.spreadsheet import to_csv
from ruletree.storage.files import model_json, read_model_file

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn")


def write_audit_folder(
    folder: FilePath, result: AuditResult, pages: Files, inputs: Iterable[FilePath | None]
) -> None:
    files = dict(pages)
    files[FINDINGS_FILE] = json_bytes(result.findings())
    checksums = {CHECKSUM_COLUMN: result.fingerprint.row_checksums}
    files[DECISIONS_FILE] = to_csv(result.decisions.assign(**checksums))
    if result.adapter.predictor is not None:
        files[MODEL_FILE] = model_json(result.adapter.model)
    for check in result.checks:
        files |= check.files()
    manifest = _manifest(result, files)
    files[MANIFEST_FILE] = json_bytes(manifest)
    kept = dict.fromkeys(_earlier_case_pages(Path(folder), manifest, pages))
    write_folder(folder, {**kept, **files}, listing=MANIFEST_FILE, inputs=inputs)


def _earlier_case_pages(folder: Path, manifest: Manifest, pages: Files) -> list[str]:
    """The people's pages that the folder has. They may have been sent, so none is ever lost."""
    listed = listed_files(folder / MANIFEST_FILE) or {}
    names = [name for name in listed if CASE_PAGE.fullmatch(name) and (folder / name).is_file()]
    if not names:
        return []
    earlier = read_manifest(folder)
    is_same_model = earlier.model.sha256 == manifest.model.sha256
    if not is_same_model and MODEL_FILE in untouched_files(folder / MANIFEST_FILE):
        saved_again = model_json(read_model_file(folder / MODEL_FILE).model)  # In today's format.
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
    """Outcomes and further columns may have come since: the people are still the same."""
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


def _manifest(result: AuditResult, files: Files) -> Manifest:
    versions = {"ruletree": __version__, "python": python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    if result.ensemble is not None:
        origin = result.ensemble.origin
        versions[origin.library] = origin.version or "unknown"
    for check in result.checks:
        versions |= check.library_versions()
    fingerprint = result.fingerprint
    return Manifest(
        format="ruletree-audit",
        version=AUDIT_FORMAT_VERSION,
        versions=versions,
        checks={check.name: check.version for check in result.checks},
        row_hash_version=ROW_HASH_VERSION,
        model=model_entry(result, files),
        data=DataEntry(
            len(result.decisions),
            fingerprint.columns,
            fingerprint.target,
            fingerprint.training,
            result.reference_sha256,
        ),
        files={},  # `write_folder` lists them.
        settings=result.settings,
    )


def model_entry(result: AuditResult, files: Files) -> ModelEntry:
    """`files` need hold only the model's own, if it has one."""
    name = result.adapter.name
    predictor = result.adapter.predictor
    if predictor is not None:
        return ModelEntry(name, True, sha256(files[MODEL_FILE]), predictor.contains_training_rows)
    if result.ensemble is not None:
        return ModelEntry(name, False, ensemble_sha256(result.ensemble), False, is_imported=True)
    behaviour = to_csv(result.decisions.filter(["decision", RISK_COLUMN]))
    return ModelEntry(name, False, sha256(behaviour), contains_training_rows=False)
