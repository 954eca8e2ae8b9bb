"""An audit of a classifier's decisions on labelled rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ruletree import __version__
from ruletree.auditing import manifest as saved
from ruletree.auditing.audit_findings import (
    Decisions,
    add_model_findings,
    decision_findings,
    imitation_findings,
)
from ruletree.auditing.checks.groups import Grouping
from ruletree.auditing.checks.table_notes import compare_rows
from ruletree.auditing.decisions.case import Case
from ruletree.auditing.decisions.freedom import Freedom
from ruletree.auditing.decisions.reasons import MOST_REASONS, Reason, Reasoner
from ruletree.auditing.evaluation import class_codes
from ruletree.auditing.findings_json import as_data, to_json
from ruletree.auditing.pages.audit_page import audit_page, audit_warnings
from ruletree.auditing.pages.page import Page
from ruletree.auditing.pages.words import Names
from ruletree.auditing.subject import Policy, Subject
from ruletree.data.training import as_labels
from ruletree.estimators.imitating import imitate
from ruletree.estimators.neighbors import KNNClassifier
from ruletree.export.spreadsheet import to_csv
from ruletree.local.predictor import LocalModel
from ruletree.model.errors import RuletreeError
from ruletree.model.output import Location, write_all
from ruletree.model.rows import Rows
from ruletree.model.rule_set import RuleSet
from ruletree.model.tables import Table, as_table
from ruletree.model.target import Target
from ruletree.rules.extraction import deciding_rules, rule_names
from ruletree.storage.files import encoded

_N_SIMILAR = 5


def policy_of(settings: saved.Settings) -> tuple[Target, Policy]:
    target = Target(settings.target, tuple(settings.classes))
    return target, Policy(
        target.code(settings.adverse), target.code(settings.pos_label), settings.threshold
    )


class AuditReport:
    """Printing it gives the summary."""

    def __init__(
        self,
        model: Any,
        X: Table,
        y: Any,
        settings: saved.Settings,
        groupings: list[Grouping],
        *,
        train: Table = None,
        train_target: Any = None,
        show_rows: bool = False,
        imitation: RuleSet | None = None,
        advance: Callable[[float], None] | None = None,
    ) -> None:
        target, policy = policy_of(settings)
        self._subject = subject = Subject(model, X, target, policy, settings.categorical)
        self._X, self._settings, self._train, self._show_rows = X, settings, train, show_rows
        self._names = Names.checked(
            settings.labels,
            settings.units,
            subject.schema,
            target.name,
            *(g.name for g in groupings),
        )
        self._rows = rows = subject.encode(X)
        if len(rows) == 0:
            raise RuletreeError("There are no rows to audit.")
        self._train_rows = None if train is None else subject.encode(train)
        self._truth = as_labels(y, len(rows))
        self._train_truth = (
            None
            if train_target is None or self._train_rows is None
            else as_labels(train_target, len(self._train_rows))
        )
        observed = (
            rows.values
            if self._train_rows is None
            else np.vstack([rows.values, self._train_rows.values])
        )
        self._freedom = Freedom(
            subject.schema, observed, settings.fixed, settings.ranges, settings.directions
        )

        self._decisions = decisions = Decisions.of(
            subject.on_table(X, rows), policy, class_codes(self._truth, target.classes)[1]
        )
        is_adverse = decisions.codes == policy.adverse
        self._reasoner = Reasoner(subject, rows, is_adverse)
        self._reasons = self._reasoner.reasons(rows, np.flatnonzero(is_adverse), advance)
        stated = {
            name: getattr(settings, name)
            for name in ("target", "adverse", "pos_label", "threshold")
        }
        self._findings = (
            {"model": subject.name}
            | stated
            | decision_findings(decisions, policy, groupings, settings.prevalence)
        )
        add_model_findings(self._findings, subject, rows, decisions, groupings, self._reasons)
        self._findings["training"] = None
        if train is not None and self._train_rows is not None:
            shared = set(subject.columns) & set(subject.present_in(as_table(train)))
            self._findings["training"] = (
                compare_rows(subject.schema, self._train_rows, rows, shared) if shared else None
            )
        self._imitation, self._findings["imitation"] = imitation, None
        if subject.rules is None and subject.inputs and len(rows) > 1:
            # Without training rows, the imitation learns from every other audited row.
            unseen = (np.arange(len(rows)) % 2 == 1) | settings.has_training_rows
            self._imitation = self._imitate(unseen) if imitation is None else imitation
            self._findings["imitation"] = imitation_findings(
                self._imitation, X, decisions.codes, unseen, subject, groupings
            )

    def _imitate(self, unseen: np.ndarray) -> RuleSet:
        subject = self._subject
        source = self._rows.values[~unseen] if self._train_rows is None else self._train_rows.values
        target = replace(subject.target, imitates=subject.name)
        return imitate(
            lambda values: subject.on_values(values).codes,
            subject.schema,
            target,
            Rows(source),
            columns=subject.inputs,
            max_rule_length=4,
        )

    @property
    def warnings(self) -> list[str]:
        """The gaps, stand-ins, leaks, overlaps and shifts that the checks found."""
        return audit_warnings(self._findings, self._names)

    def explain(self, X: Table) -> list[Case]:
        """One explained decision for each row, which need not be among the audited ones."""
        subject = self._subject
        rows = subject.encode(X)
        answers, classes = subject.on_table(X, rows), subject.target.classes
        chances = (
            [[]] * len(rows) if answers.probabilities is None else answers.probabilities.tolist()
        )
        return [
            Case(classes[code], dict(zip(classes, chances[row], strict=False)), self, rows, row)
            for row, code in enumerate(answers.codes)
        ]

    @cached_property
    def _neighbours(self) -> Any:
        if self._train_rows is None or self._train_truth is None or not self._subject.inputs:
            return None
        inputs, columns = self._subject.inputs, self._subject.schema.columns
        finder = KNNClassifier(
            _N_SIMILAR,
            metric="gower",
            categorical_features=[columns[i].categories is not None for i in inputs],
        )
        with warnings.catch_warnings(action="ignore"):
            return finder.fit(self._train_rows.values[:, inputs], self._train_truth)

    def _similar_to(self, row: np.ndarray) -> pd.DataFrame | None:
        if self._neighbours is None or self._train_rows is None:
            return None
        with warnings.catch_warnings(action="ignore"):
            (near,) = self._neighbours.explain(row[None, self._subject.inputs])
        similar = pd.DataFrame({"outcome": near.targets, "distance": near.distances})
        if not self._show_rows:
            return similar
        past = as_table(self._train)
        labels = past.index[near.neighbors] if isinstance(past, pd.DataFrame) else near.neighbors
        values = self._subject.frame(self._train_rows.values[near.neighbors])
        values = values.rename(columns={name: f"{name} (column)" for name in similar})
        return pd.concat([similar, values], axis=1).set_axis(labels)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Each audited row's decision, the probability of `pos_label`, its rule and its reasons."""
        subject, decisions = self._subject, self._decisions
        columns: dict[str, Any] = {
            "row": np.arange(len(self._rows)),
            "actual": self._truth.to_numpy(),
            "decision": subject.target.labels[decisions.codes],
        }
        if decisions.chances is not None:
            columns["probability"] = decisions.chances
        if subject.rules is not None and subject.own is not None:
            columns["rule"] = np.array(rule_names(subject.own, subject.rules), object)[
                deciding_rules(subject.own, subject.rules, self._rows)
            ]
        adverse = np.flatnonzero(decisions.codes == subject.policy.adverse)
        for rank in range(MOST_REASONS):
            cells = np.full((len(self._rows), 3), "", object)
            for row, reasons in zip(adverse, self._reasons, strict=True):
                if rank < len(reasons):
                    cells[row] = _reason_cells(reasons[rank])
            columns |= dict(
                zip(
                    (f"reason_{rank + 1}{part}" for part in ("", "_value", "_detail")),
                    cells.T,
                    strict=True,
                )
            )
        return pd.DataFrame(columns)

    @cached_property
    def _page(self) -> Page:
        return audit_page(
            self._findings,
            self._subject.rules if self._imitation is None else self._imitation,
            self._names,
        )

    def to_dict(self) -> dict[str, Any]:
        """The findings, as in findings.json."""
        return as_data(self._findings)

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        return self._page.html()

    def to_markdown(self) -> str:
        return self._page.markdown()

    def save(self, folder: Location) -> None:
        """Write the folder that `verify` checks. If that fails, an earlier one stays whole."""
        subject, hashes, outcomes = (
            self._subject,
            saved.table_hashes(self._X),
            saved.cell_hashes(self._truth),
        )
        files: dict[str, str | bytes] = {
            "audit.html": self.to_html(),
            "audit.md": self.to_markdown(),
            saved.FINDINGS: to_json(self._findings),
            saved.DECISIONS: to_csv(
                self.decisions.assign(check=saved.row_checks([*hashes.values(), outcomes]))
            ),
        }
        if subject.own is not None:
            files[saved.MODEL] = encoded(subject.model)
        if self._imitation is not None:
            files[saved.IMITATION] = encoded(self._imitation)
        behaviour = to_csv(self.decisions.filter(["decision", "probability"]))
        manifest = saved.Manifest(
            "ruletree-audit",
            saved.AUDIT_VERSION,
            {"ruletree": __version__, "python": python_version()}
            | {name: version(name) for name in ("numpy", "pandas", "scipy", "scikit-learn")},
            saved.ModelEntry(
                subject.name,
                subject.own is not None,
                saved.sha256(files.get(saved.MODEL, behaviour)),
                isinstance(subject.own, LocalModel),
            ),
            saved.DataEntry(
                len(self._rows),
                {name: saved.sha256(cells.tobytes()) for name, cells in hashes.items()},
                saved.sha256(outcomes.tobytes()),
                None if self._train is None else saved.table_sha256(self._train),
            ),
            {name: saved.sha256(content) for name, content in files.items()},
            self._settings,
        )
        # An earlier audit's copy of another model would mislead. Any other file is the user's.
        outdated = [saved.MODEL, saved.IMITATION] * (Path(folder) / saved.MANIFEST).exists()
        write_all(
            folder,
            files | {saved.MANIFEST: msgspec.json.format(msgspec.json.encode(manifest), indent=1)},
            outdated,
        )

    def __str__(self) -> str:
        return self._page.text("Summary")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._page.embedded()


def _reason_cells(reason: Reason) -> tuple[str, str, str]:
    value = reason.value
    text = (
        ""
        if value is None
        else repr(value).removesuffix(".0")
        if isinstance(value, float)
        else str(value)
    )
    return reason.column or "", text, reason.detail
