"""`report`: the report on a fitted model."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ruletree._base.errors import warn
from ruletree._base.tables import Table, capped
from ruletree._base.wording import Label, plural
from ruletree.checks.aims import weighting_notes
from ruletree.checks.base import DATA_SECTION, Alert, weights_notes
from ruletree.checks.blocks import model_description, model_in_brief
from ruletree.checks.columns import ColumnQuality
from ruletree.checks.context import CheckContext
from ruletree.checks.drift import TrainingComparison
from ruletree.checks.drivers import Drivers
from ruletree.checks.fit import Figures
from ruletree.checks.model import MAX_PICKABLE_ROWS
from ruletree.checks.new_values import NewValues
from ruletree.checks.registry import REPORT_CHECKS, run_checks
from ruletree.checks.rivals import Rivals
from ruletree.data.per_row import Weighing
from ruletree.importers.adapter import AnyModel, adapt, with_columns_of
from ruletree.measures.evaluate import missed_sensitivity_text, rule_figures
from ruletree.measures.row_groups import Groups, MeasuredRows
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.pages.calculator import has_calculator
from ruletree.pages.page import LEFT_OUT, MAX_LISTED_RULES, Items, Lead, Page
from ruletree.pages.sources import check_page_options, data_text, model_text
from ruletree.reports.base import CheckedReport

REPORT_FORMAT_VERSION = 3


class ModelReport(CheckedReport[CheckContext]):
    """The findings on a fitted model. Printing it gives their summary."""

    file_stem = "report"

    @staticmethod
    def of(context: CheckContext, data_name: str | None = None) -> "ModelReport":
        """Run the checks of a report."""
        if missed := missed_sensitivity_text(context.adapter, context.evaluation, NO_LABELS):
            warn(missed)
        _ = context.fitted_on.labelled, context.measured.rows  # So that both threads share these.
        # These checks give no Python warning of their own, so they can run beside the rivals' fits.
        with ThreadPoolExecutor(1) as pool:
            for check in ColumnQuality, TrainingComparison, NewValues:
                if check.is_listed(context):
                    pool.submit(check.of, context)  # Any error is raised again by `run_checks`.
            Rivals.of(context)
        return ModelReport(context, run_checks(REPORT_CHECKS, context), data_name)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings, as the JSON file has them."""
        labels = self.context.labels
        return {
            "format": "ruletree-report",
            "version": REPORT_FORMAT_VERSION,
            "warnings": [alert.text for alert in self._model_warnings(self.context)],
            "new_values": None,  # Unless rows were held out.
            **super().to_dict(),
            "labels": dict(labels.labels),
            "units": dict(labels.units),
        }

    @property
    def beats_baseline(self) -> bool:
        """Whether the metrics show that the model does better than guessing."""
        return Figures.of(self.context).verdict(self.context).beats_baseline

    @property
    def misses_target(self) -> bool:
        """Whether the model misses the `min_sensitivity` or `max_flagged` it was fitted for."""
        return any(alert.code in ("missed_sensitivity", "failed_target") for alert in self.alerts)

    def data_warnings(self) -> list[Alert]:
        """Return the warnings about the rows and columns, which `figures_text` leaves out."""
        checks = (check for check in self.checks if check.section == DATA_SECTION)
        return [alert for check in checks for alert in check.warnings(self.context)]

    def _model_warnings(self, context: CheckContext) -> list[Alert]:
        checks = (check for check in self.checks if check.section != DATA_SECTION)
        return [alert for check in checks for alert in check.warnings(context)]

    def figures_text(self) -> str:
        """Return the metrics, and the warnings about the model, as text for a terminal."""
        context, evaluation = self.context, self.context.evaluation
        if context.cross_validation is None:
            rules = rule_figures(context.adapter, context.answers, context.measurement)
            evaluation = replace(evaluation, rules=rules)
        paragraphs = [evaluation.text(f"{context.measured_on} row"), *weighting_notes(context)]
        paragraphs += weights_notes(context)
        if context.card is not None and context.card.prevalence:
            paragraphs.append(
                f"Its risks are for a prevalence of {100 * context.card.prevalence:g}%, so "
                "observed over expected is near 1 only on rows that have it."
            )
        paragraphs += [alert.text for alert in self._model_warnings(context.with_labels(NO_LABELS))]
        return "\n\n".join(paragraphs)

    @cached_property
    def _page(self) -> Page:
        context, figures = self.context, Figures.of(self.context)
        worries = [*(alert.text for alert in self.alerts), *self._cautions]
        beats_baseline, verdict = figures.verdict(context)
        if worries:
            verdict += f". It has {plural(len(worries), 'warning')}"
        if not beats_baseline:
            baseline = Rivals.of(context).baseline.title.lower()
            worries.insert(0, f"These rows do not show that it beats the baseline, {baseline}.")
        drivers = Drivers.of(context).sentences(context, 3) if Drivers.is_listed(context) else []
        if context.measured_on == "training":
            verdict = "It has not been tested on new rows"
        adapter, target = context.adapter, context.labels(figures.target)
        origin = "was written and then counted on" if adapter.target.written else "learnt from"
        model = (
            f"This model is {model_description(adapter)}. It predicts “{target}”, and {origin} "
            f"{plural(figures.training_rows, 'row')}."
        )
        all_clear = "No check gave a warning. None can see whether later rows will be like these."
        page = self._page_of_checks(
            f"Report on a model that predicts “{target}”",
            Lead(f"{verdict}.", figures.result_text(context)),
            Items(worries) if worries else all_clear,
            [model, *model_in_brief(adapter.predictor, context.labels, drivers)],
            "How well it does",
        )
        page.add(LEFT_OUT, [Items(self._left_out())], is_record=not context.includes_rows)
        return page

    def _left_out(self) -> list[str]:
        context = self.context
        texts = [
            "How groups of people fare, and the reasons for single decisions. An audit has those.",
            "Each figure in full, which the JSON form of this report has.",
        ]
        if not has_calculator(context.rule_model):
            if context.rule_model is not None and context.adapter.inputs:
                texts.append("A form to try values in, as the model is too large. Use explain.")
            texts.append("Anybody's own row.")
        elif not context.includes_rows:
            texts.append("Anybody's own row. To pick among them above, ask for --include-rows.")
        else:
            n_rows, which = len(context.measured.outcomes), "Columns that the model does not use"
            if n_rows > MAX_PICKABLE_ROWS:
                n_rows, which = MAX_PICKABLE_ROWS, f"Rows after the first {MAX_PICKABLE_ROWS:,}"
            texts.append(
                f"{which}. The HTML page holds personal data: the values and outcomes of "
                f"{plural(n_rows, 'row')}."
            )
        if len(context.fitted_on.rows_by_rule) > MAX_LISTED_RULES:
            texts.append(f"All but about {MAX_LISTED_RULES} of the rules. The JSON has all.")
        return texts

    @cached_property
    def _sources(self) -> dict[str, str]:
        context, training = self.context, self.context.fitted_on.labelled
        rows = plural(len(training), "training row")
        if context.training is not None:
            rows += f" and {len(context.measured.outcomes):,} held out"
        # The checksum is of the rows as the model reads them, whatever the form of their file.
        digest = hashlib.sha256(training.y.astype("<f8").tobytes())
        for own in training.rows, context.measured.rows:
            digest.update((own.values.data if own.is_sparse else capped(own.values)).tobytes("F"))
        outcomes = context.measured.outcomes.to_numpy()
        if context.cross_validation is not None:
            outcomes = outcomes[context.cross_validation.folds.tested]
        digest.update(context.adapter.target.codes(outcomes).astype("<f8").tobytes())
        data = data_text(self.data_name, rows, digest.hexdigest())
        return {"Data": data, "Model": model_text(context.adapter)}


def _for_both_tables(given: Any) -> tuple[Groups, Groups]:
    """Read a column's name as for both tables, and one array as for the held-out rows."""
    if isinstance(given, tuple) and len(given) == 2 and not np.isscalar(given[1]):
        return given
    return given if isinstance(given, str) else None, given


def report(
    model: AnyModel,
    X_train: Table,
    y_train: Any,
    X_test: Table,
    y_test: Any,
    *,
    pos_label: Label | None = None,
    groups: Groups | tuple[Groups, Groups] = None,
    sample_weight: Groups | tuple[Groups, Groups] = None,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    data_name: str | None = None,
    include_rows: bool = False,
) -> ModelReport:
    """Make the report that `ruletree fit` writes, on a model and its held-out rows.

    Args:
        model: Any fitted classifier or regressor, a `Tree` or a `RuleSet`, or a function from a
            table to predictions.
        X_train: The rows that it was fitted on. The models for comparison are fitted to them.
        y_train: Their targets.
        X_test: Rows that it has not seen.
        y_test: Their targets.
        pos_label: The positive class for metrics. By default the model's own, or 1 or True, or
            else the rarer of two. With more classes, metrics are averaged.
        groups: The name of a column of patients or accounts, which intervals and tests then count.
            Or a pair of arrays, for the training rows and the held-out ones, or only the second.
        sample_weight: As for `evaluate`, and given in the same ways as `groups`.
        labels: Display names by column name, in addition to the model's own.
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
    ids, weights = _for_both_tables(groups), _for_both_tables(sample_weight)
    train = MeasuredRows.of(X_train, y_train, ids[0], weights[0], model)
    test = MeasuredRows(X_test, y_test, None, Weighing())
    if len(y_test):
        test = MeasuredRows.of(X_test, y_test, ids[1], weights[1], model)
    X_train, y_train = train.X, train.y
    adapter = adapt(with_columns_of(model, X_train), X_train, y_train)
    shown = ColumnLabels.of(adapter.schema, adapter.target).overridden(
        labels, units, adapter.schema.positions, adapter.target.name
    )
    tables = X_train, y_train, test.X, test.y
    context = CheckContext.of_fit(
        adapter,
        *tables,
        ids=(train.ids, test.ids),
        weights=(train.weighing.weights, test.weighing.weights),
        pos_label=pos_label,
        labels=shown,
        includes_rows=include_rows,
    )
    return ModelReport.of(context, data_name)
