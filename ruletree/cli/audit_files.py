"""Auditing and verifying with the rows in files."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree.auditing.manifest import MODEL_FILE, Manifest, read_manifest
from ruletree.auditing.report import AuditReport
from ruletree.auditing.verifying.differences import changed_files
from ruletree.auditing.verifying.saved_audit import SavedAudit
from ruletree.auditing.verifying.verification import Verification
from ruletree.auditing.verifying.verify import verify
from ruletree.checks.outcomes import Outcomes
from ruletree.checks.performance import Performance
from ruletree.cli.flags import file_name
from ruletree.data.reading.for_model import read_labelled, read_matching
from ruletree.data.reading.options import ReadOptions
from ruletree.decisions.case import Case
from ruletree.model.core.predictor import OwnModel, predictor_of


def read_inputs(
    model: OwnModel, path: str, options: ReadOptions, groups: Collection[str] = ()
) -> pd.DataFrame:
    """A file's rows, with each column read as the model knows it."""
    predictor = predictor_of(model)
    table = read_matching(path, options, predictor.needed_columns, predictor.schema.columns, groups)
    return table.reset_index(drop=True)


def read_for_model(
    model: OwnModel,
    path: str,
    target: str | None,
    options: ReadOptions,
    groups: Collection[str] = (),
    *,
    keeps_unlabelled: bool = False,
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The same, and their outcomes if there is a target."""
    if target is None:
        return read_inputs(model, path, options, groups), None
    predictor = predictor_of(model)
    return read_labelled(
        path,
        options,
        predictor.needed_columns,
        replace(predictor.target, name=target),
        optional=predictor.schema.columns,
        beside=groups,
        keeps_unlabelled=keeps_unlabelled,
    )


def explained_rows(
    report: AuditReport, X: pd.DataFrame, rows: Collection[int], source: str | None
) -> dict[str, Case]:
    """By what their files are called. `source` is the file of `X`, if it was not audited."""
    if rows and X.empty:
        raise RuletreeError("There are no rows for --case.")
    last_row = X.index.max()
    for row in rows:
        if row > last_row:
            raise RuletreeError(f"There is no row {row}: the last is {last_row:,}, counted from 0.")
    suffix = ""
    if source is not None:
        suffix = "-of-" + re.sub(r"\W+", "-", Path(file_name(source)).stem)
        X = X.rename(index={row: f"{row} of the new people in {file_name(source)}" for row in rows})
    return {f"{row}{suffix}": report.explain(X.iloc[[row]])[0] for row in rows}


def verify_file(
    folder: Path,
    data: str,
    options: ReadOptions,
    *,
    target: str | None,
    train: str | None,
    reference: str | None,
) -> Verification:
    saved = SavedAudit(folder, read_manifest(folder))
    manifest = saved.manifest
    settings = manifest.settings
    options = replace(
        options, keeps_time=manifest.row_hash_version > 1, as_earlier=manifest.version < 3
    )
    groups = [group.name for group in settings.groups if not group.codes]
    if any(text.startswith(MODEL_FILE) for text in changed_files(saved)):
        why = "anything, since the model says how the data is read."
        return Verification(list(changed_files(saved)), [why])
    model = saved.model_file.model if manifest.model.is_saved else None
    if target is None and Performance.name in manifest.checks:
        target = settings.target

    def read(
        path: str, beside: Collection[str], keeps_unlabelled: bool
    ) -> tuple[pd.DataFrame, pd.Series | None]:
        if model is None:
            return _read_without_model(manifest, path, target, options, beside, keeps_unlabelled)
        return read_for_model(
            model, path, target, options, beside, keeps_unlabelled=keeps_unlabelled
        )

    # Format 1 left out the rows without an outcome.
    X, y = read(data, groups, keeps_unlabelled=Outcomes.name in manifest.checks)
    X_train = None if train is None else read(train, (), keeps_unlabelled=False)[0]
    X_reference = (
        None if reference is None or model is None else read_inputs(model, reference, options)
    )
    return verify(folder, X, y, train=X_train, reference=X_reference)


def _read_without_model(
    manifest: Manifest,
    path: str,
    target: str | None,
    options: ReadOptions,
    groups: Collection[str],
    keeps_unlabelled: bool,
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Categorical columns stay text, and the reader finds the type of the others."""
    settings = manifest.settings
    typed = [
        name for name in manifest.data.columns if name not in settings.categorical or name in groups
    ]
    if target is None:
        return read_matching(path, options, (), (), typed).reset_index(drop=True), None
    outcome = replace(settings.audited_target, name=target)
    return read_labelled(
        path, options, (), outcome, beside=typed, keeps_unlabelled=keeps_unlabelled
    )
