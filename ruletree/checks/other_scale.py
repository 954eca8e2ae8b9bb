"""Whether the audited rows are in the units that an imported ensemble was fitted on."""

from dataclasses import dataclass
from typing import Self

from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.sums.ensemble_schema import EnsembleSchema, other_scale_text
from ruletree.pages.blocks import DATA_SECTION
from ruletree.pages.page import Block, Items


@dataclass(frozen=True)
class BeyondThresholds(CodedWarning):
    code = "other_scale"
    columns: tuple[str, ...]

    def text(self, labels: ColumnLabels) -> str:
        return other_scale_text([labels.quoted(name) for name in self.columns])


@dataclass(frozen=True)
class OtherScale(Check):
    name = "other_scale"
    section = DATA_SECTION

    columns: tuple[str, ...]
    """Those whose values all lie well beyond the model's thresholds."""

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        as_sum = context.model.as_sum
        return as_sum is not None and isinstance(as_sum.model.schema, EnsembleSchema)

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        as_sum = context.model.as_sum
        if as_sum is None or not isinstance(schema := as_sum.model.schema, EnsembleSchema):
            return cls(())  # It is being verified with another model.
        used = as_sum.model.used_columns
        rows = schema.encode(context.table, used, warns=False)
        return cls(tuple(schema.columns_on_other_scale(rows, used)))

    def warnings(self) -> list[CodedWarning]:
        return [BeyondThresholds(self.columns)] if self.columns else []

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        return [Items([warning.text(labels) for warning in self.warnings()])]
