"""The report on a fitted model, in words."""

from collections.abc import Sequence

from ruletree._base.intervals import Estimate
from ruletree._base.tables import as_table, row_labels
from ruletree._base.wording import Label, count_text, plural, rounded_text
from ruletree.data.per_row import as_targets
from ruletree.export.diagrams.trees import MAX_LEAVES_ACROSS
from ruletree.importers.adapter import Adapter
from ruletree.learn.local.predictor import LocalModel
from ruletree.measures.classification import ClassEvaluation
from ruletree.measures.comparison import ComparedModel
from ruletree.measures.holdout import Holdout
from ruletree.measures.validation import Validation
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import Predictor
from ruletree.model.core.rule import ConditionTest
from ruletree.model.rules.rule_set import DecidedByOneRule, RuleSet, rule_set_notes
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.outcome import Outcome
from ruletree.pages.blocks import (
    DATA_SECTION,
    MAX_LISTED_RULES,
    column_blocks,
    conditions_cell,
    estimate_cell,
    resemblance_text,
)
from ruletree.pages.calculator import PickableRow, calculator, has_calculator
from ruletree.pages.calibration_blocks import calibration_blocks
from ruletree.pages.model_pictures import curve_blocks, diagram, folding_tree
from ruletree.pages.page import LEFT_OUT, SUMMARY, Block, Cell, Items, Page, Pictures, TableBlock
from ruletree.pages.scorecard_section import add_scorecard
from ruletree.plots.charts import chart_svg
from ruletree.plots.error_plot import error_chart
from ruletree.proofs.rule_check import RuleCheck
from ruletree.reports.model_findings import ClassLine, ModelFindings, ReportedRule
from ruletree.reports.model_summary import summary_blocks
from ruletree.reports.risk_blocks import fold_blocks, risk_blocks

_TEST_NAMES = {"chi_square": "chi-square", "yates": "Yates", "fisher": "Fisher", "welch": "Welch"}
_MAX_CLASSES_IN_MATRIX = 5
_MAX_OPEN_LINES = 25
_MAX_PICKABLE_ROWS = 1000
_OTHER_COUNTS = (
    "The counts that are saved in the model are not those of the given training rows: it was "
    "edited, or fitted on others. This report counts the given rows."
)
_OTHER_TREE_COUNTS = f"{_OTHER_COUNTS} Only the drawn tree shows the saved counts."


def model_page(
    holdout: Holdout, findings: ModelFindings, labels: ColumnLabels, *, includes_rows: bool
) -> Page:
    adapter = holdout.adapter
    page = Page(f"Report on a model that predicts “{labels(findings.target)}”")
    page.add(SUMMARY, summary_blocks(holdout, findings, labels))
    controls = _calculator(holdout, labels, includes_rows)
    if findings.scorecard is not None:
        add_scorecard(page, holdout, findings.scorecard, labels, controls)
    elif adapter.readable is not None:
        _add_rules(page, holdout, findings, labels, controls)
    elif isinstance(adapter.predictor, LocalModel):
        shown = adapter.predictor.renamed(labels)
        page.add("The model", [" ".join(str(shown).splitlines())])
        page.add("The fitted curve", curve_blocks(shown))
    else:
        page.add("The model", [findings.description or ""])
    if findings.rule_check is not None:
        page.add("Checks on the rules", _checks(findings.rule_check.check, labels))
    if findings.classes is not None:
        page.add("Each class", _classes(findings.classes, findings.measured_on, labels))
    if findings.risk_table is not None:
        blocks = risk_blocks(findings.risk_table, findings.measured_on, labels)
        page.add("Risk table", blocks, is_record=len(findings.risk_table.lines) > _MAX_OPEN_LINES)
    if findings.calibration is not None:
        page.add("Calibration", calibration_blocks(findings.calibration))
    if isinstance(holdout.evaluation, Validation):
        page.add("Cross-validation", fold_blocks(holdout.evaluation))
    page.add("Comparison", _comparison(holdout, findings, labels))
    row_notes = [warning.text(labels) for warning in findings.row_warnings()]
    if holdout.has_test_rows and not row_notes:
        row_notes = [resemblance_text(findings.measured_on)]
    page.add(DATA_SECTION, [Items(row_notes)])
    page.add(DATA_SECTION, column_blocks(findings.data, labels, "training"))
    page.add(LEFT_OUT, [Items(_left_out(holdout, findings, includes_rows))])
    page.add("How its size or smoothness was chosen", _error_curve(adapter), is_record=True)
    model = adapter.scorecard if adapter.readable is None else holdout.recounted_model
    if isinstance(model, RuleSet | Scorecard) and any(rule.evidence.tests for rule in model.rules):
        how = "simplified" if isinstance(model, RuleSet) else "tested"
        page.add(f"How each rule was {how}", _condition_tests(model, labels), is_record=True)
    return page


def _calculator(holdout: Holdout, labels: ColumnLabels, includes_rows: bool) -> list[Block]:
    model = holdout.adapter.predictor
    if model is None or not has_calculator(model):
        return []
    event = holdout.model_event
    rows = _pickable_rows(holdout, model, labels) if includes_rows else []
    rows_name = f"Pick a {'held-out' if holdout.has_test_rows else 'training'} row"
    code = None if event is None else model.target.code(event)
    return [calculator(model.renamed(labels), code, rows, rows_name)]


def _pickable_rows(holdout: Holdout, model: Predictor, labels: ColumnLabels) -> list[PickableRow]:
    X, y = holdout.measured_rows
    table = as_table(X)
    rows = model.schema.encode(table, model.used_columns, warns=False)
    outcomes = as_targets(y, table)[:_MAX_PICKABLE_ROWS].tolist()
    names = row_labels(table)
    return [
        PickableRow(str(names[at]), rows.row(at), labels.outcome_text(outcome))
        for at, outcome in enumerate(outcomes)
    ]


def _add_rules(
    page: Page,
    holdout: Holdout,
    findings: ModelFindings,
    labels: ColumnLabels,
    controls: list[Block],
) -> None:
    model = holdout.recounted_model
    shown = model.renamed(labels)
    event = None if holdout.model_event is None else labels.outcome(holdout.model_event)
    table = _rules(model, findings, labels)
    if holdout.has_other_counts:
        table.append(_OTHER_COUNTS if isinstance(model, RuleSet) else _OTHER_TREE_COUNTS)
    is_large_tree = isinstance(model, Tree) and model.n_leaves > MAX_LEAVES_ACROSS
    if isinstance(shown, Tree):
        page.add("The tree", [*controls, *folding_tree(shown, event)])
        page.add("The rules", table, is_record=is_large_tree)
    else:
        page.add("The rules", [*controls, *table])
    if not is_large_tree:
        page.add("Diagram", diagram(shown, event, "A row follows the arrows from the first box."))


def _left_out(holdout: Holdout, findings: ModelFindings, includes_rows: bool) -> list[str]:
    model = holdout.adapter.predictor
    texts = [
        "How groups of people fare, and the reasons for single decisions. An audit has those.",
        "Each figure in full, which the JSON form of this report has.",
    ]
    if not has_calculator(model):
        if isinstance(model, DecidedByOneRule | Scorecard) and model.used_columns:
            texts.append("A form to try values in, as the model is too large. Use explain.")
        texts.append("Anybody's own row.")
    elif not includes_rows:
        texts.append("Anybody's own row. To pick among them above, ask for --include-rows.")
    else:
        n_rows = len(holdout.measured_rows[1])
        which = (
            f"Rows after the first {_MAX_PICKABLE_ROWS:,}" if n_rows > _MAX_PICKABLE_ROWS else ""
        )
        texts.append(
            f"{which or 'Columns that the model does not use'}. The HTML page holds personal data: "
            f"the values and outcomes of {plural(min(n_rows, _MAX_PICKABLE_ROWS), 'row')}."
        )
    if len(findings.rules or ()) > MAX_LISTED_RULES:
        texts.append(f"The rules after the first {MAX_LISTED_RULES}. The JSON has all.")
    return texts


def _rules(model: DecidedByOneRule, findings: ModelFindings, labels: ColumnLabels) -> list[Block]:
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
        TableBlock(
            header, lines, n_prose_columns=3, marks=[f"rule-{at}" for at in range(len(lines))]
        ),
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


def _prediction_text(line: ReportedRule, target: Outcome, labels: ColumnLabels) -> str:
    if line.prediction is None:
        return "varies"
    if target.classes:
        return str(labels.outcome(line.prediction))
    return target.value_text(line.prediction)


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
    names = [str(labels.outcome(line.label)) for line in classes]
    if len(classes) <= _MAX_CLASSES_IN_MATRIX:
        header = ["Actually", *(f"Predicted {name}" for name in names)]
        counts = [
            [name, *(f"{n:,}" for n in line.predicted_as)]
            for name, line in zip(names, classes, strict=True)
        ]
        return [*blocks, TableBlock(header, counts, "Confusion matrix")]
    # No page is wide enough for the matrix, most of whose cells are 0.
    mistakes = []
    for code, line in enumerate(classes):
        others = [(n, names[at]) for at, n in enumerate(line.predicted_as) if n and at != code]
        others.sort(key=lambda other: -other[0])
        listed = ", ".join(f"{name} ({n:,})" for n, name in others) or "nothing else"
        mistakes.append([names[code], f"{line.predicted_as[code]:,}", listed])
    header = ["Actually", "Right", "Mistaken for"]
    return [*blocks, TableBlock(header, mistakes, "Every confusion", n_prose_columns=3)]


def _compared_cells(line: ComparedModel, event: Label | None) -> list[Cell]:
    measured = line.evaluation
    if not isinstance(measured, ClassEvaluation):
        return [
            estimate_cell(measured.estimate("rmse"), ""),
            estimate_cell(measured.estimate("r2"), ".3f"),
        ]
    cells = [
        estimate_cell(measured.estimate("accuracy")),
        estimate_cell(measured.estimate("auc"), ".3f"),
    ]
    if event is None:
        return cells
    code = list(measured.classes.index).index(event)
    flagged = measured.confusion_matrix.to_numpy()[:, code].sum() / measured.n_rows
    return [*cells, estimate_cell(measured.class_estimate(event, "recall")), f"{flagged:.1%}"]


def _comparison(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> list[Block]:
    event = holdout.event
    is_weighted = holdout.is_weighted
    header = [
        "Model",
        "Size",
        *(["RMSE", "R²"] if findings.classes is None else ["Accuracy", "AUC"]),
    ]
    if event is not None:
        header += [f"Finds {labels.outcome(event)}", f"Says {labels.outcome(event)}"]
    lines = [[line.model, line.size, *_compared_cells(line, event)] for line in findings.comparison]
    if findings.classes is not None:  # One answer for all ranks nothing, whatever the rows.
        lines[1][header.index("AUC")] = "0.500"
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
    if is_weighted and event is not None:
        method += (
            f" Each rival is cut to say {labels.outcome_text(event)} as often as "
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


def _test_line(test: ConditionTest, target: Outcome, labels: ColumnLabels) -> list[str]:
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
