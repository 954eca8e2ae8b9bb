"""Sentences that say where files, data, decisions and findings differ from what was saved."""

from collections.abc import Iterator, Mapping
from math import isclose

import numpy as np
import pandas as pd

from ruletree._base.findings import ANY_WORDING, Json
from ruletree._base.output import sha256, unfinished_save
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN
from ruletree.auditing.manifest import CASE_PAGE, DECISIONS_FILE, HTML_FILE, MARKDOWN_FILE
from ruletree.auditing.verifying.saved_audit import SavedAudit, as_saved
from ruletree.checks.base import JsonPath
from ruletree.decisions.fingerprint import row_checksums

_ABSENT = "absent"
_MAX_QUOTED = 80


def changed_files(saved: SavedAudit) -> Iterator[str]:
    if notice := unfinished_save(saved.folder):
        yield notice
    case_pages = [path.name for path in saved.folder.iterdir() if CASE_PAGE.fullmatch(path.name)]
    for name in HTML_FILE, MARKDOWN_FILE, *sorted(case_pages):
        if name not in saved.manifest.files:
            yield f"{name} is a page of the audit, but the manifest does not list it."
    for name, digest in saved.manifest.files.items():
        path = saved.folder / name
        if not path.is_file():
            yield f"{name} is absent."
        elif sha256(path.read_bytes()) != digest:
            yield f"{name} was changed."


def changed_data(saved: SavedAudit, X: Table, outcomes: pd.Series) -> Iterator[str]:
    """For a table that has the audit's columns and as many rows."""
    entry = saved.manifest.data
    hashes = saved.hasher.columns(X)
    outcome_hashes = saved.hasher.outcomes(outcomes)
    changed = [
        f"column {name!r}"
        for name, digest in entry.columns.items()
        if sha256(hashes[name].tobytes()) != digest
    ]
    if sha256(outcome_hashes.tobytes()) != entry.target:
        changed.append("the target")
    if not changed:
        return
    checksums = row_checksums([*(hashes[name] for name in entry.columns), outcome_hashes])
    rows = saved.decisions["row"][saved.decisions[CHECKSUM_COLUMN] != checksums]
    where = f": {plural(len(rows), 'row')}, first row {rows.iloc[0]}" if len(rows) else ""
    yield f"The data was changed in {', '.join(changed)}{where}."


def changed_decisions(saved: SavedAudit, recomputed: pd.DataFrame) -> Iterator[str]:
    stored = saved.decisions
    fresh = as_saved(recomputed)
    for name in fresh:
        # Details are wording, and a file does not keep the labels of a frame's rows.
        if name.endswith("_detail") or name == "row":
            continue
        if name not in stored:
            yield f"{DECISIONS_FILE} lacks its column {name!r}."
            continue
        if name == RISK_COLUMN and saved.risks is not None:
            is_same = np.isclose(saved.risks, recomputed[name], rtol=1e-7, atol=1e-9)
        else:
            is_same = stored[name].to_numpy() == fresh[name].to_numpy()
        if not is_same.all():
            row = int(is_same.argmin())
            yield (
                f"{DECISIONS_FILE}, {name}, in {plural((~is_same).sum(), 'row')}: row "
                f"{stored['row'][row]} has {stored[name][row]!r}, but recomputes as "
                f"{fresh[name][row]!r}."
            )


def changed_findings(stored: Json, recomputed: Mapping[JsonPath, Json]) -> Iterator[str]:
    for path, fresh in recomputed.items():
        value = stored
        for step in path:
            value = _children(value).get(step, _ABSENT)
        yield from _changed_values(value, fresh, path)


def unexplained_findings(
    stored: Json, recomputed: Mapping[JsonPath, Json], path: JsonPath = ()
) -> Iterator[str]:
    """The stored findings that belong to no check."""
    if path in recomputed:
        return
    if not any(known[: len(path)] == path for known in recomputed):
        yield f"{_path_text(path)} is the finding of no check that the manifest lists."
        return
    for step, child in _children(stored).items():
        yield from unexplained_findings(child, recomputed, (*path, step))


def _children(value: Json) -> dict[str | int, Json]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _changed_values(stored: Json, fresh: Json, path: JsonPath) -> Iterator[str]:
    if fresh is ANY_WORDING:
        return
    are_dicts = isinstance(stored, dict) and isinstance(fresh, dict)
    are_lists = isinstance(stored, list) and isinstance(fresh, list)
    if are_dicts or are_lists:
        stored_children = _children(stored)
        fresh_children = _children(fresh)
        for step in fresh_children | stored_children:
            yield from _changed_values(
                stored_children.get(step, _ABSENT), fresh_children.get(step, _ABSENT), (*path, step)
            )
    elif not _is_same(stored, fresh):
        yield (
            f"{_path_text(path)} is {str(stored)[:_MAX_QUOTED]}, but recomputes as "
            f"{str(fresh)[:_MAX_QUOTED]}."
        )


def _is_same(stored: Json, fresh: Json) -> bool:
    if isinstance(stored, float) and isinstance(fresh, float):
        return isclose(stored, fresh, rel_tol=1e-6, abs_tol=1e-9)
    return stored == fresh


def _path_text(path: JsonPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"findings{''.join(steps)}"
