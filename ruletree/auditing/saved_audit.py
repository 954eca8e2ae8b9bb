"""Reading an unverified audit folder, and listing how it differs from recomputed results."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.findings import ANY_WORDING, Json
from ruletree._base.output import sha256, unfinished_save
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN
from ruletree.auditing.folder import (
    CASE_PAGE,
    DECISIONS_FILE,
    FINDINGS_FILE,
    HTML_FILE,
    MARKDOWN_FILE,
    MODEL_FILE,
    Manifest,
)
from ruletree.checks.audit_context import ids_design
from ruletree.checks.audited_rules import SURROGATE_FILE
from ruletree.checks.base import JsonPath
from ruletree.decisions.fingerprint import RowHasher, row_checksums
from ruletree.decisions.reasons import MAX_REFERENCES, MIN_REFERENCES
from ruletree.decisions.settings import SavedGrouping
from ruletree.export.spreadsheet import to_csv
from ruletree.importers.adapter import Answers
from ruletree.measures.groupings import Grouping, column_grouping
from ruletree.model.rules.rule_set import RuleSet
from ruletree.storage.files import LoadedFile, read_model_file

_ABSENT = "absent"
_MAX_QUOTED = 80


@dataclass(frozen=True, eq=False)
class SavedAudit:
    """An audit's folder. Reading a file that is absent or damaged raises a `RuletreeError`."""

    folder: Path
    manifest: Manifest

    def path_of(self, name: str) -> Path:
        path = self.folder / name
        if not path.is_file():
            raise RuletreeError(f"{name} is absent.")
        return path

    @cached_property
    def findings(self) -> Json:
        try:
            return msgspec.json.decode(self.path_of(FINDINGS_FILE).read_bytes(), type=dict)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RuletreeError(f"{FINDINGS_FILE} is damaged: {error}.") from None

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The table in decisions.csv, with every cell as text."""
        content = self.path_of(DECISIONS_FILE).read_bytes()
        try:
            table = _read_texts(content)
        except (pd.errors.ParserError, pd.errors.EmptyDataError, UnicodeDecodeError) as error:
            raise RuletreeError(f"{DECISIONS_FILE} is damaged: {str(error).strip()}.") from None
        for name in "row", "decision", CHECKSUM_COLUMN:
            if name not in table:
                raise RuletreeError(f"{DECISIONS_FILE} lacks its column {name!r}.")
        if len(table) != self.manifest.data.rows:
            raise RuletreeError(
                f"{DECISIONS_FILE} has {plural(len(table), 'row')}, and the audit had "
                f"{self.manifest.data.rows:,}."
            )
        return table

    @cached_property
    def risks(self) -> np.ndarray | None:
        if RISK_COLUMN not in self.decisions:
            return None
        try:
            risks = np.array([float(text) for text in self.decisions[RISK_COLUMN]])
        except ValueError as error:
            raise RuletreeError(f"{DECISIONS_FILE}, {RISK_COLUMN}: {error}.") from None
        if not np.isfinite(risks).all():
            raise RuletreeError(f"{DECISIONS_FILE}, {RISK_COLUMN}: not all are finite numbers.")
        return risks

    def answers(self) -> Answers:
        """Read the saved decisions. Probabilities are NaN for all but the positive class."""
        target = self.manifest.settings.audited_target
        spellings = _as_written(pd.DataFrame({"class": target.class_array}))["class"]
        code_of = {spelling: code for code, spelling in enumerate(spellings)}
        codes = self.decisions["decision"].map(code_of)
        if codes.isna().any():
            unknown = self.decisions["decision"][codes.isna().idxmax()]
            raise RuletreeError(
                f"{DECISIONS_FILE} has the decision {unknown!r}, which is no class."
            )
        if self.risks is None:
            return Answers(codes.to_numpy(int))
        probabilities = np.full((len(codes), len(target.classes)), np.nan)
        probabilities[:, target.code(self.manifest.settings.pos_label)] = self.risks
        return Answers(codes.to_numpy(int), probabilities)

    @property
    def hasher(self) -> RowHasher:
        return RowHasher(self.manifest.row_hash_version, self.manifest.settings.categorical)

    @property
    def n_references(self) -> int | None:
        """The saved number of reference rows behind the reasons, or None if it is not valid."""
        count = self.findings.get("reference_rows")
        is_possible = isinstance(count, int) and MIN_REFERENCES <= count <= MAX_REFERENCES
        return count if is_possible else None

    @cached_property
    def model_file(self) -> LoadedFile:
        return read_model_file(self.path_of(MODEL_FILE))

    def surrogate(self) -> RuleSet | None:
        if SURROGATE_FILE not in self.manifest.files:
            return None
        rules = read_model_file(self.path_of(SURROGATE_FILE)).model
        if not isinstance(rules, RuleSet):
            raise RuletreeError(f"{SURROGATE_FILE} does not hold rules.")
        if rules.target.classes != self.manifest.settings.classes:
            raise RuletreeError(f"{SURROGATE_FILE} has other classes than the audit.")
        return rules

    def groupings(self, X: Table) -> list[Grouping]:
        """Restore the groups, from the table's columns or from the manifest."""
        return [
            self._listed_grouping(saved) if saved.codes else column_grouping(saved.name, X)
            for saved in self.manifest.settings.groups
        ]

    def design(self, X: Table) -> SamplingDesign:
        """Restore which rows share an id, from the table's id column or from the manifest."""
        ids, n_rows = self.manifest.settings.ids, self.manifest.data.rows
        if ids is None or not ids.codes:
            return INDEPENDENT if ids is None else ids_design(ids.name, X)
        if len(ids.codes) != n_rows or not 0 <= min(ids.codes) <= max(ids.codes) < n_rows:
            raise RuletreeError("the manifest's ids do not match its rows.")
        return SamplingDesign(np.array(ids.codes))

    def _listed_grouping(self, saved: SavedGrouping) -> Grouping:
        has_every_row = len(saved.codes) == self.manifest.data.rows
        if not has_every_row or set(saved.codes) != set(range(len(saved.labels))):
            raise RuletreeError(
                f"the manifest's groups of {saved.name!r} do not match its rows and labels."
            )
        return Grouping(saved.name, saved.labels, saved.codes)


def _as_written(table: pd.DataFrame) -> pd.DataFrame:
    """Return the texts that a CSV file of this table would hold."""
    return _read_texts(to_csv(table).encode())


def _read_texts(content: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False).fillna("")


def changed_files(saved: SavedAudit) -> Iterator[str]:
    """Say which files are absent, changed, or not on the manifest."""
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
    """Say which columns and rows differ from the audited data. `X` must have that data's shape."""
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
    """Say in which columns decisions.csv differs from the recomputed table."""
    stored = saved.decisions
    fresh = _as_written(recomputed)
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
    """Say which recomputed findings differ from the stored ones, other than in wording."""
    for path, fresh in recomputed.items():
        value = stored
        for step in path:
            value = _children(value).get(step, _ABSENT)
        yield from _changed_values(value, fresh, path)


def unexplained_findings(
    stored: Json, recomputed: Mapping[JsonPath, Json], path: JsonPath = ()
) -> Iterator[str]:
    """Say which stored findings belong to no check."""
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
