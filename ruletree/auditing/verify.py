"""`verify`: deciding what of a saved audit can be recomputed, and recomputing that."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, quietly
from ruletree._base.findings import Json
from ruletree._base.output import FilePath, sha256
from ruletree._base.tables import Table, as_table, column_names, names_or_defaults
from ruletree._base.wording import join_words, plural
from ruletree.auditing.decision_table import decision_table
from ruletree.auditing.folder import MODEL_FILE, Manifest, read_manifest
from ruletree.auditing.follow_up import follow_up_of, split_follow_up, with_cut_off
from ruletree.auditing.importing import AuditSubject, ensemble_sha256, is_saved_model
from ruletree.auditing.saved_audit import (
    SavedAudit,
    changed_data,
    changed_decisions,
    changed_files,
    changed_findings,
    unexplained_findings,
)
from ruletree.checks.audit_context import AuditContext, audited_outcomes
from ruletree.checks.base import Check, JsonPath
from ruletree.checks.reasons import ReasonCounts
from ruletree.checks.registry import AUDIT_CHECKS, registered
from ruletree.data.per_row import Weighing, as_outcomes
from ruletree.decisions.audited_model import AuditedModel, Policy, SavedAdapter
from ruletree.decisions.reference import Reference
from ruletree.importers.adapter import (
    Adapter,
    AnyModel,
    ForeignAdapter,
    OwnAdapter,
    foreign_target,
    predictions_of,
)
from ruletree.measures.groupings import Grouping, column_grouping
from ruletree.storage.legacy.audits import FORMAT_1_CHECKS

_MAX_LISTED = 10
_OTHER_MODEL = "The given model is not the one that was audited."


@dataclass(frozen=True, repr=False)
class Verification:
    """The result of `verify`, which is true if nothing differs.

    Attributes:
        differences: What is not as the folder says.
        not_recomputed: What could be checked only against its hash, and why.
    """

    differences: list[str] = field(default_factory=list)
    not_recomputed: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether nothing differs."""
        return not self.differences

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verified = "Verified: everything that was checked is as the audit says."
        lines = [verified if self.ok else "NOT verified."]
        lines += [f"Differs: {text}" for text in self.differences[:_MAX_LISTED]]
        if len(self.differences) > _MAX_LISTED:
            lines.append(f"And {plural(len(self.differences) - _MAX_LISTED, 'more difference')}.")
        lines += [f"Not recomputed: {text}" for text in self.not_recomputed]
        return "\n".join(lines)

    __repr__ = __str__


def verify(
    folder: FilePath,
    X: Table,
    y: Any = None,
    *,
    model: AnyModel = None,
    train: Table = None,
    reference: Table = None,
) -> Verification:
    """Check a saved audit's hashes, and recompute its decisions, reasons and findings.

    Only the checks that its manifest lists are recomputed, and wording is not compared. A
    check that has been corrected since is verified by the hashes alone, and the result names it.

    Args:
        folder: What the audit's `save` wrote.
        X: The audited rows, in the same order.
        y: Their true classes, as far as the audit had them.
        model: The audited model, if it is not ruletree's. Without it, the findings are recomputed
            from the saved decisions. Nothing in the folder is ever unpickled.
        train: The training rows, to recompute the overlap and the drift too.
        reference: The audit's reference rows, to recompute the reasons too. By default `train`.

    Returns:
        A `Verification`, which is true if nothing differs.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"debt": [10, 20, 60, 70]}, ["good", "good", "bad", "bad"]
        >>> rt.audit(rt.TreeClassifier().fit(X, y), X, y, adverse="bad").save("audit")
        >>> rt.verify("audit", X, y).ok
        True
        >>> rt.verify("audit", {"debt": [10, 25, 60, 70]}, y).differences[0]
        "The data was changed in column 'debt': 1 row, first row 1."
    """
    saved = SavedAudit(Path(folder), read_manifest(folder))
    settings, times = saved.manifest.settings, None
    if settings.weights and len(settings.weights) != as_table(X).shape[0]:
        return Verification([f"The audit had {plural(len(settings.weights), 'row')}."])
    weighing = quietly(Weighing.of, settings.weights or None, X)
    X, y = weighing.table(X), y if weighing.rows is None else weighing.values(as_outcomes(y, X))
    if settings.follow_up:
        times, y = split_follow_up(y, X, settings.follow_up.horizon)
        model = with_cut_off(model, settings.threshold) if follow_up_of(model) else model
    outcomes = audited_outcomes(y, X, settings.classes)
    verification = Verification(list(changed_files(saved)))
    verification.not_recomputed.extend(
        f"{page.name}, which is not one of the audit's files."
        for page in sorted(saved.folder.glob("*.html"))
        if page.name not in saved.manifest.files
        and not any(text.startswith(page.name) for text in verification.differences)
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # The audit has already warned.
            _Verifier(saved, verification, weighing.weights).run(
                X, outcomes, times, model, train, reference
            )
    except RuletreeError as error:  # Any other error is no sign that the audit was changed.
        verification.differences.append(f"The audit cannot be recomputed: {error}")
    return verification


class _Verifier:
    """The recomputation of one saved audit, which adds what it finds to a `Verification`."""

    def __init__(
        self, saved: SavedAudit, verification: Verification, weights: np.ndarray | None
    ) -> None:
        self._saved, self._weights = saved, weights
        self._manifest = saved.manifest
        self._differences = verification.differences
        self._not_recomputed = verification.not_recomputed

    def run(
        self,
        X: Table,
        outcomes: pd.Series,
        times: np.ndarray | None,
        model: AnyModel,
        train: Table,
        reference: Table,
    ) -> None:
        saved = self._saved
        if mismatch := _shape_mismatch(X, self._manifest):
            self._differences.append(mismatch)
            return
        self._differences += changed_data(saved, X, outcomes)
        context = replace(self._context(X, outcomes, model), follow_up=times)
        if train is not None:
            if saved.hasher.table_sha256(train) == self._manifest.data.training_sha256:
                context = context.with_training(train)
            else:
                self._differences.append("The training rows are not those of the audit.")
        if why_unasked := self._why_model_is_not_asked(context):
            context = replace(context, saved_answers=saved.answers())
        else:
            context = replace(
                context,
                frozen_reference=self._audits_reference(context, reference, train),
                saved_surrogate=saved.surrogate(),
                saved_n_references=saved.n_references,
            )
        checks = self._recomputable_checks(context, why_unasked)
        if not why_unasked:
            recomputed = decision_table(context, with_reasons=ReasonCounts in checks)
            self._differences += changed_decisions(saved, recomputed)
        findings: dict[JsonPath, Json] = {}
        for check in checks:
            findings |= check.of(context).entries(keeps_wording=False)
        self._differences += changed_findings(saved.findings, findings)
        if len(checks) == len(self._manifest.checks):
            self._differences += unexplained_findings(saved.findings, findings)

    def _context(self, X: Table, outcomes: pd.Series, given_model: AnyModel) -> AuditContext:
        """Rebuild the audit's context from its manifest, the audited rows and any given model."""
        settings, entry = self._manifest.settings, self._manifest.model
        groupings = self._saved.groupings(X)
        self._compare_listed_groups(groupings, X)
        table = _without_added_columns(X, self._manifest)
        subject = AuditSubject(given_model)
        if entry.is_saved:
            adapter = self._own_adapter(given_model, table)
        else:
            if entry.is_imported and given_model is not None:
                subject = self._imported(given_model, table)
            adapter = self._foreign_adapter(subject.model, table, outcomes)
        if adapter.target.classes != settings.classes:
            raise RuletreeError("the model has other classes.")
        model = AuditedModel.of(adapter, Policy.of(settings), subject.original)
        design = replace(self._saved.design(table), weights=self._weights)
        name = entry.name if adapter.model is None else None
        return AuditContext.of(
            settings, model, table, outcomes, design, groupings, saved_model_name=name
        )

    def _why_model_is_not_asked(self, context: AuditContext) -> str | None:
        """Say why the model cannot be expected to decide as it did in the audit, if it cannot."""
        if context.model.adapter.model is None:
            return (
                f"The model ({context.saved_model_name}) is not ruletree's, so pass it to "
                "ruletree.verify in Python."
            )
        if self._manifest.model.is_saved:
            faults = self._saved.model_file.faults
            corrected = [fault.name for fault in faults if fault.changes_predictions]
            if corrected:
                return (
                    f"How this model predicts has been corrected since ({'; '.join(corrected)}), "
                    "so audit it again."
                )
        elif context.n_unrepeatable_rows:
            return "The model is not repeatable: asked twice, it gives other answers."
        return None

    def _imported(self, model: AnyModel, X: Table) -> AuditSubject:
        subject = AuditSubject.of(model, X, was_audited=True)
        found = None if subject.original is None else ensemble_sha256(subject.original.ensemble)
        if found != self._manifest.model.sha256:
            self._differences.append(_OTHER_MODEL)
        return subject

    def _own_adapter(self, given_model: AnyModel, X: Table) -> Adapter:
        if sha256(self._saved.path_of(MODEL_FILE).read_bytes()) != self._manifest.model.sha256:
            self._differences.append(f"{MODEL_FILE} is not the model that was audited.")
        model = self._saved.model_file.model
        if given_model is not None and not is_saved_model(given_model, model, X):
            self._differences.append(_OTHER_MODEL)
        return SavedAdapter(model, X) if self._manifest.version > 2 else OwnAdapter(model)

    def _foreign_adapter(self, model: AnyModel, X: Table, outcomes: pd.Series) -> Adapter:
        """Wrap another library's model. If `model` is None, the adapter only describes columns."""
        settings = self._manifest.settings
        if model is None:
            target = settings.audited_target
        else:
            try:
                target = foreign_target(model, X, outcomes)
                predictions_of(model, X)
            except (ValueError, KeyError, IndexError) as error:
                raise RuletreeError(f"the given model fails on these rows: {error}") from error
        return ForeignAdapter(
            model, X, target, categorical_features=settings.categorical, orders=settings.ordered
        )

    def _audits_reference(
        self, context: AuditContext, given: Table, train: Table
    ) -> Reference | None:
        """Rebuild the reference rows. None if the audit had none, or they are absent or differ."""
        kind = context.settings.reference
        rows = train if given is None else given
        if kind == "audited":
            if given is not None:
                self._differences.append("The audit had no reference rows.")
            return None
        if rows is None:
            return None
        reference = context.reference_from(rows)
        if reference.sha256 == self._manifest.data.reference_sha256:
            return reference
        if given is not None:
            self._differences.append("The reference rows are not those of the audit.")
        elif kind == "training" and context.training is not None:
            self._differences.append("The manifest's hash of the reference rows is wrong.")
        return None

    def _compare_listed_groups(self, groupings: list[Grouping], X: Table) -> None:
        """Compare groups saved in the manifest with a column of the same name, if `X` has one."""
        added = set(column_names(as_table(X)) or ()) - self._manifest.data.columns.keys()
        for saved, listed in zip(self._manifest.settings.groups, groupings, strict=True):
            if not saved.codes:
                continue
            if saved.name not in added:
                self._not_recomputed.append(
                    f"who is in which group of {saved.name!r}, which is taken from the manifest. "
                    "To check it, add that column to the data."
                )
                continue
            found = column_grouping(saved.name, X)
            if np.any(found.names_by_row != listed.names_by_row):
                self._differences.append(
                    f"The groups in column {saved.name!r} are not the audit's."
                )

    def _recomputable_checks(
        self, context: AuditContext, why_unasked: str | None
    ) -> list[type[Check]]:
        """Pick the listed checks that can be recomputed, and say why each other one cannot."""
        listed = self._manifest.checks
        known = {check.name: check for check in registered(AUDIT_CHECKS)}
        self._differences += (
            f"The manifest leaves out the check {name!r}, which every audit has."
            for name in FORMAT_1_CHECKS
            if name not in listed and known[name].is_listed(context)
        )
        lacks_training_rows = context.settings.has_training_rows and context.training is None
        lacks_reference = context.settings.reference != "audited" and not context.frozen_reference
        recomputable = []
        needing_model = []
        needing_rows: dict[str, list[str]] = defaultdict(list)
        for name, version in listed.items():
            check = known.get(name)
            if check is None or version > check.version:
                self._skip(name, "which is from a later ruletree. Upgrade to recompute it.")
            elif version < check.version:
                self._skip(
                    name,
                    f"which has been corrected since (version {version}, now {check.version}). "
                    "Audit again for its right figures.",
                )
            elif check.needs_model and why_unasked:
                needing_model.append(repr(name))
            elif check.needs_training_rows and lacks_training_rows:
                needing_rows["training"].append(repr(name))
            elif check.needs_reference and lacks_reference:
                needing_rows[context.settings.reference].append(repr(name))
            elif why := check.why_not_repeatable(self._manifest.versions):
                self._skip(name, why)
            elif not check.is_listed(context):
                self._differences.append(f"The manifest lists {name!r}, which these rows rule out.")
            else:
                recomputable.append(check)
        if why_unasked:
            skipped = join_words(["the decisions", *needing_model], "and")
            self._not_recomputed.append(
                f"{skipped}. {why_unasked} The other checks were recomputed from the saved "
                "decisions."
            )
        self._not_recomputed += (
            f"{join_words(names, 'and')}, for want of the audit's {kind} rows."
            for kind, names in needing_rows.items()
        )
        return recomputable

    def _skip(self, check_name: str, why: str) -> None:
        self._not_recomputed.append(f"the check {check_name!r}, {why}")


def _shape_mismatch(X: Table, manifest: Manifest) -> str | None:
    """Say why the table cannot be the audited one, whatever its values."""
    table = as_table(X)
    n_rows = table.shape[0]
    if n_rows != manifest.data.rows:
        return f"The data has {plural(n_rows, 'row')}, and the audit had {manifest.data.rows:,}."
    names = names_or_defaults(table)
    for name in manifest.data.columns:
        if name not in names:
            return f"The data lacks the column {name!r}."
    return None


def _without_added_columns(X: Table, manifest: Manifest) -> Table:
    """Drop the columns that the audited table lacked, since a foreign model would refuse them."""
    names = column_names(as_table(X)) or []
    kept = [position for position, name in enumerate(names) if name in manifest.data.columns]
    if len(kept) == len(names):
        return X
    native = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(native, nw.DataFrame):
        return native[:, kept].to_native()
    return as_table(X).iloc[:, kept]
