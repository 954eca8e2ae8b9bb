"""The report on a fitted model, in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

from ruletree._base.intervals import Estimate
from ruletree._base.wording import count_text, plural, rounded_text
from ruletree.evaluation.coded_warning import CodedWarning
from ruletree.evaluation.holdout import Holdout
from ruletree.evaluation.validation import Validation
from ruletree.interop.adapter import Adapter
from ruletree.logic.rule_check import RuleCheck
from ruletree.model.labels import ColumnLabels
from ruletree.model.predictor import Readable
from ruletree.model.rule import ConditionTest
from ruletree.model.rule_set import RuleSet
from ruletree.model.rule_text import rule_set_notes
from ruletree.model.scorecard import Scorecard
from ruletree.model.target import Target
from ruletree.reports.blocks import (
    DATA_SECTION,
    MAX_LISTED_RULES,
    column_blocks,
    conditions_cell,
    diagram,
    estimate_cell,
    estimate_phrase,
    resemblance_text,
    warning_items,
)
from ruletree.reports.calibration_blocks import calibration_blocks
from ruletree.reports.charts import chart_svg
from ruletree.reports.model_findings import ClassLine, ModelFindings, ReportedRule
from ruletree.reports.page import SUMMARY, Block, Cell, Items, Page, Pictures, TableBlock
from ruletree.reports.risk_blocks import fold_blocks, risk_blocks
from ruletree.reports.scorecard_section import add_scorecard
from ruletree.views.error_plot import error_chart

_TEST_NAMES = {"chi_square": "chi-square", "yates": "Yates", "fisher": "Fisher", "welch": "Welch"}
_MAX_CLASSES_IN_MATRIX = 8
_OTHER_COUNTS = (
    "The counts that are saved in the model are not those of the given training rows: it was "
    "edited, or fitted on others. This report counts the given rows."
)
_OTHER_TREE_COUNTS = f"{_OTHER_COUNTS} Only the diagram shows the saved counts."


@dataclass(frozen=True)
class NoBetterThanBaseline(CodedWarning):
    code = "no_better_than_baseline"
    baseline: str

    def text(self, labels: ColumnLabels) -> str:
        return f"These rows do not show that it beats the baseline, {self.baseline.lower()}."


def model_page(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> Page:
    adapter = holdout.adapter
    model = None if adapter.readable is None else holdout.recounted_model
    page = Page(f"Report on a model for {labels(findings.target)}")
    page.add(SUMMARY, _summary(holdout, findings, labels))
    if findings.scorecard is not None:
        add_scorecard(page, holdout, findings.scorecard, labels)
    elif model is None:
        page.add("The model", [findings.description or ""])
    else:
        page.add("The rules", _rules(model, findings, labels))
        page.add("Diagram", [diagram(model, labels)])
        if holdout.has_other_counts:
            page.add(
                "The rules", [_OTHER_COUNTS if isinstance(model, RuleSet) else _OTHER_TREE_COUNTS]
            )
    if findings.rule_check is not None:
        page.add("Checks on the rules", _checks(findings.rule_check.check, labels))
    if findings.risk_table is not None:
        page.add("Risk table", risk_blocks(findings.risk_table, findings.measured_on, labels))
    if findings.calibration is not None:
        page.add("Calibration", calibration_blocks(findings.calibration))
    if isinstance(holdout.evaluation, Validation):
        page.add("Cross-validation", fold_blocks(holdout.evaluation))
    page.add("How its size or smoothness was chosen", _error_curve(adapter))
    if findings.classes is not None:
        page.add("Each class", _classes(findings.classes, findings.measured_on, labels))
    page.add("Comparison", _comparison(findings, holdout.is_weighted, labels))
    row_notes = [warning.text(labels) for warning in findings.row_warnings()]
    if holdout.has_test_rows and not row_notes:
        row_notes = [resemblance_text(findings.measured_on)]
    page.add(DATA_SECTION, [Items(row_notes)])
    page.add(DATA_SECTION, column_blocks(findings.data, labels, "training"))
    if isinstance(model, RuleSet) and any(rule.evidence.tests for rule in model):
        page.add("How each rule was simplified", _condition_tests(model, labels))
    if adapter.scorecard is not None and any(r.evidence.tests for r in adapter.scorecard.rules):
        page.add("How each rule was tested", _condition_tests(adapter.scorecard, labels))
    return page


def _summary(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> list[Block]:
    model = holdout.adapter.predictor
    what = holdout.adapter.name if model is None else model.description
    if model is not None and model.size_text:
        what += f" ({model.size_text})"
    origin = "was written and then counted on" if holdout.adapter.target.written else "learnt from"
    texts = [
        f"This model is {what}. It predicts “{labels(findings.target)}”, and {origin} "
        f"{plural(findings.training_rows, 'row')}.",
        *_headline_figures(findings, labels),
    ]
    if findings.cross_validation is not None:
        texts.append(
            f"It was fitted on all rows. The figures come from {findings.cross_validation.method}, "
            "so they describe this way of fitting."
        )
    if holdout.weighting_note:
        texts.append(holdout.weighting_note)
    if model is not None and model.used_columns:
        texts.append(f"It uses {labels.listed(column.name for column in model.needed_columns)}.")
    warnings = [*holdout.warnings, *findings.data_warnings()]
    if not beats_baseline(holdout, findings):
        warnings.insert(0, NoBetterThanBaseline(findings.baseline.model))
    return [Items(texts), warning_items(warnings, labels)]


def _baseline_figure(findings: ModelFindings) -> float:
    """The baseline's accuracy or RMSE."""
    baseline = findings.baseline
    return (baseline.accuracy or baseline.rmse or Estimate()).value


def _headline_figures(findings: ModelFindings, labels: ColumnLabels) -> list[str]:
    figures = findings.figures
    rows = plural(findings.measured_rows, f"{findings.measured_on} row")
    baseline = _baseline_figure(findings)
    if findings.classes is None:
        return [
            f"On {rows} its typical error (RMSE) is {estimate_phrase(figures['rmse'], '')}. That "
            f"of always giving the mean is {rounded_text(baseline)}."
        ]
    texts = [
        f"On {rows} it is right on {estimate_phrase(figures['accuracy'])}. Always giving the "
        f"commonest class is right on {baseline:.1%}."
    ]
    if findings.pos_label is not None:
        texts.append(
            f"It finds {estimate_phrase(figures['recall'])} of the rows that are "
            f"{labels.outcome_text(findings.pos_label)}. "
            f"When it says so, it is right on {estimate_phrase(figures['precision'])}."
        )
    if not isnan(figures["auc"].low):
        texts.append(
            f"Its AUC, for how well it ranks, is {estimate_phrase(figures['auc'], '.3f')}."
        )
    return texts


def beats_baseline(holdout: Holdout, findings: ModelFindings) -> bool:
    if findings.classes is None:
        return findings.figures["rmse"].high < _baseline_figure(findings)
    if holdout.weighting_note or holdout.adapter.scorecard is not None:  # Accuracy is not its aim.
        if not isnan(findings.figures["auc"].low):
            return findings.figures["auc"].low > 0.5
        # Always giving one class finds all of that, and none of the others.
        return sum(line.recall.low for line in findings.classes if line.n_rows) > 1
    return findings.figures["accuracy"].low > _baseline_figure(findings)


def _rules(model: Readable, findings: ModelFindings, labels: ColumnLabels) -> list[Block]:
    rules = model.as_rules()
    rule_lines = findings.rules or ()
    lines: list[list[Cell]] = [
        [
            line.rule,
            conditions_cell(line.rule, rule, labels),
            _prediction_text(line, model.target, labels),
            count_text(line.training_weight),
            [f"{line.coverage.value:.1%}", f"({plural(line.n_rows, 'row')})"],
            estimate_cell(line.mean, "")
            if line.mean
            else estimate_cell(line.precision or Estimate()),
        ]
        for rule, line in zip(rules.with_default[:MAX_LISTED_RULES], rule_lines, strict=False)
    ]
    # A model of all rows has no others to measure its rules on.
    measured_on = "Training" if findings.cross_validation else findings.measured_on.capitalize()
    header = [
        "Rule",
        "If",
        "Then",
        "Training rows",
        f"{measured_on} coverage",
        f"{measured_on} {'precision' if model.target.classes else 'mean'}",
    ]
    notes = [model.caveat] if model.caveat else rule_set_notes(rules.renamed(labels))
    if len(rule_lines) > MAX_LISTED_RULES:
        notes.insert(
            0, f"Only the first {MAX_LISTED_RULES} rules are listed here. The JSON has all."
        )
    return [
        "Read from the top: the first rule that matches decides. Figures have 95% intervals.",
        TableBlock(header, lines, n_prose_columns=3),
        *notes,
    ]


def _checks(check: RuleCheck, labels: ColumnLabels) -> list[Block]:
    blocks: list[Block] = [*check.verdict(), Items(check.findings(labels)[:MAX_LISTED_RULES])]
    if lines := [[labels(name), effect] for name, effect in check.effects().items()]:
        header = ["Column", "A higher value"]
        blocks.append(
            TableBlock(header, lines, check.directions_heading(labels), n_prose_columns=2)
        )
    return blocks


def _prediction_text(line: ReportedRule, target: Target, labels: ColumnLabels) -> str:
    if line.prediction is None:
        return "varies"
    if target.classes:
        return str(labels.outcome(line.prediction))
    return target.number_text(line.prediction)


def _error_curve(adapter: Adapter) -> list[Block]:
    fitted = adapter.model
    was_tuned = hasattr(fitted, "cv_results_")
    was_pruned_by_validation = "validation_error" in getattr(fitted, "pruning_path_", ())
    if adapter.predictor is None or not (was_tuned or was_pruned_by_validation):
        return []
    curve = chart_svg(error_chart(fitted))
    return [Pictures([curve], "Errors estimated on the training rows.")]


def _classes(classes: Sequence[ClassLine], measured_on: str, labels: ColumnLabels) -> list[Block]:
    figures = [
        [
            str(labels.outcome(line.label)),
            f"{line.n_rows:,}",
            *map(estimate_cell, (line.precision, line.recall, line.f1)),
        ]
        for line in classes
    ]
    header = ["Class", "Rows", "Precision", "Recall", "F1"]
    blocks: list[Block] = [TableBlock(header, figures, f"On the {measured_on} rows")]
    if len(classes) <= _MAX_CLASSES_IN_MATRIX:
        header = ["Actually", *(f"Predicted {labels.outcome(line.label)}" for line in classes)]
        counts = [
            [str(labels.outcome(line.label)), *(f"{n:,}" for n in line.predicted_as)]
            for line in classes
        ]
        blocks.append(TableBlock(header, counts, "Confusion matrix"))
    return blocks


def _comparison(findings: ModelFindings, is_weighted: bool, labels: ColumnLabels) -> list[Block]:
    # For each figure: its field, its heading and its format.
    figures = [("accuracy", "Accuracy", ".1%"), ("auc", "AUC", ".3f")]
    if findings.classes is None:
        figures = [("rmse", "RMSE", ""), ("r2", "R²", ".3f")]
    if findings.pos_label is not None:
        figures.append(("recall", f"Finds {labels.outcome(findings.pos_label)}", ".1%"))
    lines = [
        [
            line.model,
            line.size,
            *(estimate_cell(getattr(line, name), style) for name, _, style in figures),
        ]
        for line in findings.comparison
    ]
    header = ["Model", "Size", *(heading for _, heading, _ in figures)]
    if findings.pos_label is not None:
        header.append(f"Says {labels.outcome(findings.pos_label)}")
        for cells, line in zip(lines, findings.comparison, strict=True):
            cells.append(f"{line.flagged:.1%}")
    method = (
        "Each model was fitted to the same training rows, and is measured on the same "
        f"{findings.measured_on} rows."
    )
    if findings.rivals_sampled_rows:
        method = (
            f"The other models were fitted to a sample of {findings.rivals_sampled_rows:,} "
            "training rows, and might do better with all. Each is measured on the same "
            f"{findings.measured_on} rows."
        )
    if is_weighted:
        method += " The tree and the regression weight the classes too."
    if is_weighted and findings.pos_label is not None:
        method += (
            f" Each rival is cut to say {labels.outcome_text(findings.pos_label)} as often as "
            "this model does, or as nearly as its probabilities allow."
        )
    return [method, TableBlock(header, lines, n_prose_columns=2)]


def _condition_tests(rules: RuleSet | Scorecard, labels: ColumnLabels) -> list[Block]:
    about = "rows in the rule's class" if rules.target.classes else "mean of the target"
    caveat = "Those rows also chose the conditions, so"
    if rules.target.written:
        caveat = "If those rows also suggested the conditions,"
    blocks: list[Block] = [
        "Each condition was tested on training rows that pass the rule's other conditions, by "
        f"the {about}. {caveat} these p-values are a record and not evidence."
    ]
    header = ["Condition", "Result", "Among", "If it passes", "If it fails", "Test", "p"]
    for number, rule in enumerate(rules.rules[:MAX_LISTED_RULES], 1):
        lines = [_test_line(test, rules.target, labels) for test in rule.evidence.tests]
        blocks.append(TableBlock(header, lines, f"Rule {number}", n_prose_columns=3))
    return blocks


def _test_line(test: ConditionTest, target: Target, labels: ColumnLabels) -> list[str]:
    if target.classes:
        sides = [
            f"{count_text(inside)} of {count_text(inside + outside)}"
            for inside, outside in test.table
        ]
    else:
        sides = [
            f"{rounded_text(mean)} (n = {count_text(size)})" if size else "no rows"
            for size, mean, _ in test.table
        ]
    return [
        str(test.condition.renamed(labels)),
        f"{'kept' if test.kept else 'dropped'}: {test.reason}",
        test.rows,
        *sides,
        _TEST_NAMES[test.test],
        f"{test.p_value:.2g}",
    ]
