"""The report on a fitted model."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruletree._base.findings import as_json, json_bytes
from ruletree._base.output import FilePath
from ruletree._base.tables import Table
from ruletree._base.wording import Label, plural
from ruletree.importers.adapter import AnyModel, adapt, with_columns_of
from ruletree.measures.holdout import Holdout
from ruletree.measures.row_groups import Groups, column_or_values, without_columns
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.base import Report, save_one_or_all
from ruletree.pages.page import Page
from ruletree.pages.sources import check_page_options, data_text, model_text
from ruletree.reports.model_findings import ModelFindings, model_findings
from ruletree.reports.model_page import model_page


@dataclass(frozen=True, eq=False, repr=False)
class ModelReport(Report):
    """The findings on a fitted model. Printing it gives their summary."""

    holdout: Holdout
    findings: ModelFindings
    labels: ColumnLabels
    data_name: str | None = None
    includes_rows: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The findings, as in the JSON file."""
        return as_json(self.findings)

    def save(self, path: FilePath) -> None:
        """Write one .html, .md or .json file, or for any other name a folder with all three."""
        save_one_or_all(path, self.files())

    def files(self) -> dict[str, str | bytes]:
        return {
            "report.html": self.to_html(),
            "report.md": self.to_markdown(),
            "report.json": json_bytes(self.to_dict()),
        }

    def _make_page(self) -> Page:
        return model_page(
            self.holdout, self.findings, self.labels, includes_rows=self.includes_rows
        )

    def _make_sources(self) -> dict[str, str]:
        holdout = self.holdout
        rows = plural(len(holdout.training), "training row")
        if holdout.has_test_rows:
            rows += f" and {self.findings.measured_rows:,} held out"
        return {
            "Data": data_text(self.data_name, rows, _values_sha256(holdout)),
            "Model": model_text(holdout.adapter),
        }


def _values_sha256(holdout: Holdout) -> str:
    """Of the rows as the model reads them, so that it does not depend on the form of a file."""
    digest = hashlib.sha256(holdout.training.y.astype("<f8").tobytes())
    for rows in holdout.training.rows, holdout.encoded_measured_rows:
        digest.update((rows.values.data if rows.is_sparse else rows.values).tobytes("F"))
    outcomes = holdout.measured_outcomes.to_numpy()
    target = holdout.adapter.target
    digest.update((target.codes(outcomes) if target.classes else outcomes).astype("<f8").tobytes())
    return digest.hexdigest()


def report(
    model: AnyModel,
    X_train: Table,
    y_train: Any,
    X_test: Table,
    y_test: Any,
    *,
    pos_label: Label | None = None,
    groups: Groups | tuple[Groups, Groups] = None,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    data_name: str | None = None,
    include_rows: bool = False,
) -> ModelReport:
    """The report that `ruletree fit` writes.

    Args:
        model: Any fitted classifier or regressor, a `Tree` or a `RuleSet`, or a function from a
            table to predictions.
        X_train: The rows that it was fitted on. The models for comparison are fitted to them.
        y_train: Their targets.
        X_test: Rows that it has not seen.
        y_test: Their targets.
        pos_label: The class that the figures count. By default the model's own, or 1 or True, or
            else the rarer of two. With more classes, the figures are means.
        groups: The name of a column of patients or accounts, which intervals and tests then count.
            Or a pair of arrays, for the training rows and the held-out ones, or only the second.
        labels: By column name, a more readable one, in addition to the model's own.
        units: By column name, its unit.
        data_name: What the page calls the data, such as a file and its date.
        include_rows: Let a reader pick among the first 1,000 held-out rows. The HTML page then
            holds personal data.

    Returns:
        A `ModelReport`, which prints as its summary and saves as HTML, Markdown or JSON.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> model = rt.TreeClassifier().fit(X, y)
        >>> report = rt.report(model, X, y, {"age": [30, 80]}, ["no", "yes"])
        >>> report.to_dict()["figures"]["accuracy"]["value"]
        1.0
        >>> report.save("report.html")
    """
    check_page_options(data_name, include_rows)
    is_pair = isinstance(groups, tuple) and len(groups) == 2 and not np.isscalar(groups[1])
    given: Any = groups if is_pair else (groups if isinstance(groups, str) else None, groups)
    ids, test_ids = (
        column_or_values("groups", *each) for each in zip(given, (X_train, X_test), strict=True)
    )
    X_train, X_test = (without_columns(X, given, model) for X in (X_train, X_test))
    adapter = adapt(with_columns_of(model, X_train), X_train, y_train)
    column_labels = ColumnLabels.of(adapter.schema, adapter.target).overridden(
        labels, units, adapter.schema.positions, adapter.target.name
    )
    holdout = Holdout(
        adapter, X_train, y_train, X_test, y_test, pos_label, groups=ids, test_groups=test_ids
    )
    findings = model_findings(holdout, column_labels)
    return ModelReport(holdout, findings, column_labels, data_name, include_rows)
