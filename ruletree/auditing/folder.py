"""Writing the folder that `verify` checks."""

from importlib.metadata import version
from platform import python_version

from ruletree import __version__
from ruletree._base.digests import Files, digests, sha256
from ruletree._base.findings import json_bytes
from ruletree._base.output import FilePath, write_folder
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN
from ruletree.auditing.fingerprint import ROW_HASH_VERSION
from ruletree.auditing.importing import ensemble_sha256
from ruletree.auditing.manifest import (
    AUDIT_FORMAT_VERSION,
    DECISIONS_FILE,
    FINDINGS_FILE,
    MANIFEST_FILE,
    MODEL_FILE,
    DataEntry,
    Manifest,
    ModelEntry,
)
from ruletree.auditing.result import AuditResult
from ruletree.export.spreadsheet import to_csv
from ruletree.storage.files import model_json

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn")


def write_audit_folder(folder: FilePath, result: AuditResult, pages: Files) -> None:
    files = dict(pages)
    files[FINDINGS_FILE] = json_bytes(result.findings())
    checksums = {CHECKSUM_COLUMN: result.fingerprint.row_checksums}
    files[DECISIONS_FILE] = to_csv(result.decisions.assign(**checksums))
    if result.adapter.predictor is not None:
        files[MODEL_FILE] = model_json(result.adapter.model)
    for check in result.checks:
        files |= check.files()
    files[MANIFEST_FILE] = json_bytes(_manifest(result, files))
    write_folder(folder, files, listing=MANIFEST_FILE)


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
        files=digests(files),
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
