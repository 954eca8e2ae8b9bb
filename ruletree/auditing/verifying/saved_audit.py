"""Reading an audit folder that nobody has vouched for yet. A damaged file is a `RuletreeError`."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.findings import Json
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.auditing.decision_table import CHECKSUM_COLUMN, RISK_COLUMN
from ruletree.auditing.manifest import DECISIONS_FILE, FINDINGS_FILE, MODEL_FILE, Manifest
from ruletree.checks.context import ids_design
from ruletree.checks.surrogate import SURROGATE_FILE
from ruletree.decisions.fingerprint import RowHasher
from ruletree.decisions.reasons import MAX_REFERENCES, MIN_REFERENCES
from ruletree.decisions.settings import SavedGrouping
from ruletree.export.spreadsheet import to_csv
from ruletree.importers.adapter import Answers
from ruletree.measures.groupings import Grouping, column_grouping
from ruletree.model.rules.rule_set import RuleSet
from ruletree.storage.files import LoadedFile, read_model_file


@dataclass(frozen=True, eq=False)
class SavedAudit:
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
        """With every cell as text."""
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
        """The saved decisions. Of the probabilities, only those of the positive class are known."""
        target = self.manifest.settings.audited_target
        spellings = as_saved(pd.DataFrame({"class": target.class_array}))["class"]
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
        """How many reference rows the reasons came from, if the findings give a possible number."""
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
        return [
            self._listed_grouping(saved) if saved.codes else column_grouping(saved.name, X)
            for saved in self.manifest.settings.groups
        ]

    def design(self, X: Table) -> SamplingDesign:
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


def as_saved(table: pd.DataFrame) -> pd.DataFrame:
    """The texts that a CSV file of this table would hold."""
    return _read_texts(to_csv(table).encode())


def _read_texts(content: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False).fillna("")
