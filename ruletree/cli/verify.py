"""`ruletree verify`: recompute a saved audit from its model and data, and report differences."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from ruletree.cli.flags import DataFile, ReadingFlags, ReferenceFile, option
from ruletree.cli.terminal import progress


def verify(
    folder: Annotated[Path, Argument(metavar="DIR", help="An audit's folder.")],
    data: DataFile,
    *,
    target: Annotated[
        str | None, option("COLUMN", "The outcome's column, if the audit knew it by another name.")
    ] = None,
    train: Annotated[
        str | None, option("FILE", "The training rows, to recompute overlap and drift.")
    ] = None,
    reference: ReferenceFile = None,
    reading: ReadingFlags,
) -> None:
    """Recompute an audit. Exit 1, naming what differs, if anything was changed."""
    import ruletree as rt
    from ruletree.auditing.folder import MODEL_FILE, read_manifest
    from ruletree.auditing.saved_audit import SavedAudit, changed_files
    from ruletree.auditing.verify import Verification
    from ruletree.checks.follow_up import AuditedFollowUp
    from ruletree.checks.overview import Outcomes
    from ruletree.checks.performance import Performance
    from ruletree.cli.inputs import RowReader

    manifest = read_manifest(folder)
    saved, settings = SavedAudit(folder, manifest), manifest.settings
    changes = list(changed_files(saved))
    if any(text.startswith(MODEL_FILE) for text in changes):
        print(Verification(changes, ["anything, since the model says how the data is read."]))
        raise Exit(1)
    options = replace(
        reading.options(),
        keeps_time=manifest.row_hash_version > 1,
        reads_literally=manifest.version < 3,
    )
    outcome = settings.follow_up_target or settings.audited_target
    if target is None and {Performance.name, AuditedFollowUp.name} & manifest.checks.keys():
        target = outcome.name
    groups = [group.name for group in settings.groups if not group.codes]
    with progress("Verifying"):
        if manifest.model.is_saved:
            reader, typed = RowReader.of(saved.model_file.model, options), []
            reader = replace(reader, outcome=outcome) if settings.follow_up else reader
        else:  # Categorical columns stay text, and the reader finds the type of the others.
            reader, reference = RowReader(options, outcome), None
            typed = [name for name in manifest.data.columns if name not in settings.categorical]
        # Format 1 left out the rows without an outcome.
        keeps_unlabelled = Outcomes.name in manifest.checks
        X, y = reader.labelled(data, target, typed + groups, keeps_unlabelled=keeps_unlabelled)
        X_train, _ = reader.labelled(train, target, typed)
        verification = rt.verify(folder, X, y, train=X_train, reference=reader.inputs(reference))
    print(verification)
    if not verification:
        raise Exit(1)
