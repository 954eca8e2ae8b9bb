"""What the report on a fitted model finds. The fields are the keys of report.json."""

import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.findings import Json, as_json, not_saved, saved_as, saved_if_present
from ruletree._base.intervals import Estimate, Z, proportion, rate, read_estimate
from ruletree._base.tables import as_table, take_rows
from ruletree._base.wording import Label
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.importers.adapter import Adapter
from ruletree.measures.calibration import CalibrationFigures
from ruletree.measures.classification import ClassEvaluation
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.column_notes import ColumnNotes, column_notes
from ruletree.measures.comparison import ComparedModel, compare_with_rivals
from ruletree.measures.holdout import Holdout, RequiredSensitivity
from ruletree.measures.new_values import NewValues, new_values
from ruletree.measures.repeated_ids import (
    RepeatedId,
    repeated_ids,
    repeated_in_folds,
    split_groups,
)
from ruletree.measures.risk_table import risk_lines
from ruletree.measures.row_comparison import RowComparison, compare_rows
from ruletree.measures.validation import Validation
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.scorecard import Scorecard
from ruletree.pages.scorecard_section import ScorecardFindings, scorecard_findings
from ruletree.proofs.questions import is_provable
from ruletree.proofs.rule_check import RuleCheck, check_rules

REPORT_FORMAT_VERSION = 3


@dataclass(frozen=True, kw_only=True)
class ClassLine:
    label: Label = saved_as("class")
    n_rows: int = saved_as("rows")
    predicted_as: tuple[int, ...]
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True, kw_only=True)
class ReportedRule:
    rule: str
    conditions: str
    prediction: Label | None
    """None for the rows that a tree blends."""
    n_rows: int = saved_as("rows")
    coverage: Estimate
    precision: Estimate | None = saved_if_present()
    mean: Estimate | None = saved_if_present()
    training_weight: float
    """The training rows that it decides, counted afresh on those that the report was given."""
    tests: tuple[Json, ...]


@dataclass(frozen=True, kw_only=True)
class RiskFindings:
    event: Label
    prevalence: float | None
    lines: list[Json]
    """As `risk_table` gives them."""


@dataclass(frozen=True, kw_only=True)
class CheckFindings:
    """A `RuleCheck`, with conditions as text."""

    never_fire: tuple[int, ...]
    needless_rules: tuple[int, ...]
    needless_conditions: tuple[tuple[int, str], ...]
    is_complete: bool
    directions: Mapping[str, str]
    pos_label: Label | None
    check: RuleCheck = not_saved()


@dataclass(frozen=True, kw_only=True)
class FoldFindings:
    method: str
    folds: list[Json]
    recurrence: list[Json] | None


@dataclass(frozen=True, kw_only=True)
class ModelFindings:
    format: str = "ruletree-report"
    version: int = REPORT_FORMAT_VERSION
    target: str
    description: str | None
    """Of a model that is not made of rules."""
    training_rows: int
    measured_on: str
    measured_rows: int
    measured_groups: int | None = saved_if_present()
    """The patients or accounts of those rows, which the intervals then count."""
    pos_label: Label | None
    sensitivity_target: RequiredSensitivity | None
    warnings: tuple[str, ...]
    figures: Mapping[str, Estimate]
    comparison: tuple[ComparedModel, ...]
    data: ColumnNotes
    row_comparison: RowComparison | None = saved_as("overlap")
    repeated_ids: tuple[RepeatedId, ...]
    new_values: NewValues | None
    classes: tuple[ClassLine, ...] | None = saved_if_present()
    rules: tuple[ReportedRule, ...] | None = saved_if_present()
    scorecard: ScorecardFindings | None = saved_if_present()
    rule_check: CheckFindings | None = saved_if_present()
    risk_table: RiskFindings | None = saved_if_present()
    calibration: CalibrationFigures | None = saved_if_present()
    cross_validation: FoldFindings | None = saved_if_present()
    rivals_sampled_rows: int | None = saved_if_present()
    """The training rows that the other models were fitted to, where those are not all."""
    labels: Mapping[str, str]
    units: Mapping[str, str]

    def data_warnings(self) -> list[CodedWarning]:
        return [*self.row_warnings(), *self.data.warnings()]

    def row_warnings(self) -> list[CodedWarning]:
        """On how the measured rows relate to each other and to the training rows."""
        found: list[CodedWarning] = [*self.repeated_ids]
        if self.row_comparison is not None:
            found += self.row_comparison.warnings(self.measured_on)
        if self.new_values is not None:
            found += self.new_values.warnings()
        return found

    @property
    def baseline(self) -> ComparedModel:
        return self.comparison[1]


def model_findings(holdout: Holdout, labels: ColumnLabels) -> ModelFindings:
    adapter = holdout.adapter
    if adapter.predictor is not None and adapter.predictor.is_density:
        raise RuletreeError(
            "A report needs a model that predicts a target, and a density does not."
        )
    schema = adapter.schema
    training = holdout.training
    evaluation = holdout.evaluation
    every_column = range(len(schema.columns))
    has_classes = bool(adapter.target.classes)
    # The checks on the data give no warning of their own, so they can run beside the rivals' fits.
    with ThreadPoolExecutor(1) as pool:
        notes = pool.submit(
            column_notes,
            schema,
            training.rows,
            every_column,
            training.y,
            has_classes=has_classes,
            design=holdout.training_design,
        )
        differences = pool.submit(row_differences, holdout) if holdout.has_test_rows else None
        comparison = tuple(compare_with_rivals(holdout))
    row_comparison, new = differences.result() if differences else (None, None)
    event = _event(holdout)
    last = holdout.splits[-1]
    is_sampled = len(last.rivals_rows) < len(last.training)
    return ModelFindings(
        target=adapter.target.name,
        description=_description(adapter),
        training_rows=len(training),
        measured_on=holdout.measured_on,
        measured_rows=evaluation.n_rows,
        measured_groups=evaluation.n_groups,
        pos_label=holdout.event,
        sensitivity_target=holdout.sensitivity_target,
        warnings=tuple(warning.text(labels) for warning in holdout.warnings),
        figures={name: evaluation.estimate(name) for name in evaluation.intervals},
        comparison=comparison,
        data=notes.result(),
        row_comparison=row_comparison,
        repeated_ids=_repeated_ids(holdout),
        new_values=new,
        classes=_class_lines(evaluation) if isinstance(evaluation, ClassEvaluation) else None,
        rules=_rule_lines(holdout),
        scorecard=scorecard_findings(holdout),
        rule_check=_check_findings(holdout, event),
        risk_table=_risk_findings(holdout, event),
        calibration=_calibration(holdout, event),
        cross_validation=_fold_findings(evaluation) if isinstance(evaluation, Validation) else None,
        rivals_sampled_rows=len(last.rivals_rows) if is_sampled else None,
        labels=labels.labels,
        units=labels.units,
    )


def row_differences(holdout: Holdout) -> tuple[RowComparison, NewValues]:
    """Between the training rows and the held-out ones."""
    adapter = holdout.adapter
    schema = adapter.schema
    columns = range(len(schema.columns))

    def between(train: Rows, test: Rows) -> tuple[RowComparison, NewValues]:
        new = new_values(
            schema, train, test, columns, adapter.inputs, "held-out", adapter.is_not_columns
        )
        return compare_rows(schema, train, test, columns), new

    test = schema.encode(holdout.X_test, warns=False)
    compared, new = between(holdout.training.rows, test)
    if holdout.design.groups is None:
        return compared, new
    # These tests need independent rows, so a finding must also hold for one row of each id.
    in_training = holdout.training_design.one_of_each(holdout.training.order)
    held_out = holdout.design.one_of_each(np.argsort(row_hashes(test), kind="stable"))
    compared_again, new_again = between(
        Rows(holdout.training.rows.values[in_training]),
        schema.encode(take_rows(as_table(holdout.X_test), held_out), warns=False),
    )
    missing = {found.column for found in new_again.newly_missing}
    unseen = {found.column for found in new_again.unseen}
    shifts = {
        name: compared.shifts[name] for name in compared_again.shifts if name in compared.shifts
    }
    return replace(compared, shifts=shifts), replace(
        new,
        newly_missing=tuple(found for found in new.newly_missing if found.column in missing),
        unseen=tuple(found for found in new.unseen if found.column in unseen),
    )


def _event(holdout: Holdout) -> Label | None:
    """The class whose risk the report tabulates. None for numbers or a model without risks."""
    has_risks = holdout.answers.probabilities is not None
    return holdout.event if has_risks and holdout.event in holdout.adapter.target.classes else None


def _check_findings(holdout: Holdout, event: Label | None) -> CheckFindings | None:
    adapter = holdout.adapter
    if not (
        is_provable(adapter.predictor)
        and isinstance(adapter.predictor, DecidedByOneRule | Scorecard)
    ):
        return None
    check = check_rules(adapter.model, X=holdout.X_train, pos_label=event)
    return CheckFindings(
        never_fire=check.never_fire,
        needless_rules=check.needless_rules,
        needless_conditions=tuple((rule, str(test)) for rule, test in check.needless_conditions),
        is_complete=check.is_complete,
        directions=check.directions,
        pos_label=check.pos_label,
        check=check,
    )


def _risk_findings(holdout: Holdout, event: Label | None) -> RiskFindings | None:
    if event is None:
        return None
    model = holdout.adapter.predictor
    totals = None
    with warnings.catch_warnings(action="ignore"):  # The evaluation has given them.
        if isinstance(model, Scorecard) and holdout.cross_validation is None:
            totals = model.total(holdout.measured_rows[0])
        outcomes = holdout.measured_outcomes
        table = risk_lines(
            holdout.adapter, holdout.answers, outcomes, event, holdout.design, totals=totals
        )
    prevalence = table.attrs["prevalence"]
    return RiskFindings(event=event, prevalence=prevalence, lines=table.to_dict("records"))


def _calibration(holdout: Holdout, event: Label | None) -> CalibrationFigures | None:
    probabilities = holdout.risks
    if event is None or probabilities is None:
        return None
    is_event = (holdout.measured_outcomes == event).to_numpy(bool)
    risks = probabilities[:, holdout.adapter.target.code(event)]
    return CalibrationFigures.of(is_event, risks, holdout.design)


def _fold_findings(validation: Validation) -> FoldFindings:
    recurrence = validation.recurrence
    return FoldFindings(
        method=validation.method,
        folds=validation.folds.to_dict("records"),
        recurrence=None if recurrence is None else recurrence.to_dict("records"),
    )


def _repeated_ids(holdout: Holdout) -> tuple[RepeatedId, ...]:
    tables = [(holdout.X_train, holdout.X_test)]
    if holdout.ignored_ids is not None:
        tables.append(holdout.ignored_ids)
    found: list[RepeatedId] = []
    if holdout.groups is not None and holdout.test_groups is not None:
        found += split_groups(holdout.groups, holdout.test_groups)
    for train, test in tables:
        if holdout.has_test_rows:
            found += repeated_ids(test, train, holdout.measured_on, holdout.design)
        elif holdout.cross_validation is not None:
            found += repeated_in_folds(train, holdout.cross_validation.folds)
        else:
            found += repeated_ids(train, None, holdout.measured_on, holdout.design)
    return tuple(dict.fromkeys(found))


def _description(adapter: Adapter) -> str | None:
    if adapter.predictor is None:
        return (
            f"{adapter.name} is not one of ruletree's models, so it is known here only by its "
            "answers. extract_rules gives rules that imitate it."
        )
    if adapter.readable is not None or adapter.scorecard is not None:
        return None
    return " ".join(str(adapter.predictor).splitlines())


def _class_lines(evaluation: ClassEvaluation) -> tuple[ClassLine, ...]:
    confusion = evaluation.confusion_matrix.to_numpy().tolist()
    return tuple(
        ClassLine(
            label=label,
            n_rows=sum(counts),
            predicted_as=tuple(counts),
            precision=evaluation.class_estimate(label, "precision"),
            recall=evaluation.class_estimate(label, "recall"),
            f1=evaluation.class_estimate(label, "f1"),
        )
        for label, counts in zip(evaluation.classes.index, confusion, strict=True)
    )


def _rule_lines(holdout: Holdout) -> tuple[ReportedRule, ...] | None:
    model = holdout.adapter.readable
    evaluation = holdout.rule_evaluation
    if model is None or evaluation.rules is None:
        return None
    lines = []
    # The evaluation has no last line for a tree that blended no row.
    measured = evaluation.rules.to_dict("records")
    sizes = holdout.training_rows_by_rule.tolist()
    deciding_rules, design = holdout.answers.deciding_rules, holdout.design
    if deciding_rules is None:  # A model of all rows has no others to measure its rules on.
        deciding_rules, design = (
            model.deciding_rules(holdout.training.rows),
            holdout.training_design,
        )
    if_alike = design.effect(np.ones(evaluation.n_rows))

    def coverage(index: int, n_rows: int) -> Estimate:
        if n_rows > evaluation.n_rows / 100:
            return rate(deciding_rules == index, design)
        # The worst case, since a pass over all rows for each of thousands of leaves is slow.
        return proportion(n_rows, evaluation.n_rows, Z * sqrt(if_alike))

    by_rule = zip(model.as_rules().with_default, measured, sizes, strict=False)
    for index, (rule, figures, size) in enumerate(by_rule):
        tests = (as_json(test) | {"condition": str(test.condition)} for test in rule.evidence.tests)
        line = ReportedRule(
            rule=figures["rule"],
            conditions=figures["conditions"],
            prediction=figures["prediction"],
            n_rows=figures["rows"],
            coverage=coverage(index, figures["rows"]),
            training_weight=float(size),
            tests=tuple(tests),
        )
        if model.target.classes:
            lines.append(replace(line, precision=read_estimate(figures, "precision")))
        else:
            lines.append(replace(line, mean=read_estimate(figures, "mean")))
    return tuple(lines)
