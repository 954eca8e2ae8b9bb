"""The first screen of a model's report: the verdict, the worries, the figures and the model."""

from math import isnan

from ruletree._base.wording import plural, rounded_text
from ruletree.measures.holdout import Holdout
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import estimate_phrase, model_description, model_in_brief, worry_panel
from ruletree.pages.calibration_blocks import calibration_cautions
from ruletree.pages.page import Block, Items, Lead, Panel
from ruletree.reports.model_findings import ModelFindings

_TESTED_ON = {
    "held-out": "On {} that it had not seen",
    "cross-validated": "On {}, each tested on a fit that had not seen it",
    "training": "On the {} that it was made from",
}


def summary_blocks(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> list[Block]:
    worries = [warning.text(labels) for warning in (*holdout.warnings, *findings.data_warnings())]
    worries += calibration_cautions(findings.calibration)
    verdict = "It does better than guessing"
    if _aims_at_ranking(holdout, findings):
        verdict = "It tells high risks from low ones better than chance"
    verdict += f", but has {plural(len(worries), 'warning')}." if worries else "."
    if not beats_baseline(holdout, findings):
        baseline = findings.baseline.model.lower()
        worries.insert(0, f"These rows do not show that it beats the baseline, {baseline}.")
        verdict = "It is not shown to do better than guessing."
        if findings.classes is not None and findings.figures["auc"].low > 0.5:
            verdict = "It ranks risks, but its decisions are not shown to beat guessing."
    if findings.measured_on == "training":
        verdict = "It has not been tested on new rows."
    all_clear = "No check gave a warning. None can see whether later rows will be like these."
    return [
        Lead(verdict, _result(holdout, findings, labels)),
        worry_panel(worries, all_clear),
        Panel("The model", _model(holdout, findings, labels)),
        Panel("How well it does", [Items(_figures(holdout, findings, labels))]),
    ]


def beats_baseline(holdout: Holdout, findings: ModelFindings) -> bool:
    if findings.classes is None:
        return findings.figures["r2"].low > 0  # It compares the two errors row by row.
    if _aims_at_ranking(holdout, findings):
        return findings.figures["auc"].low > 0.5
    if holdout.weighting_note or holdout.adapter.scorecard is not None:
        # Always giving one class finds all of that, and none of the others.
        return sum(line.recall.low for line in findings.classes if line.n_rows) > 1
    return findings.figures["accuracy"].low > _baseline_figure(findings)


def _aims_at_ranking(holdout: Holdout, findings: ModelFindings) -> bool:
    """Whether accuracy is not its aim, and there is an AUC to judge it by."""
    if findings.classes is None or isnan(findings.figures["auc"].low):
        return False
    return bool(holdout.weighting_note) or holdout.adapter.scorecard is not None


def _baseline_figure(findings: ModelFindings) -> float:
    """The RMSE of the training mean, or the share of the commonest class in the measured rows."""
    return (findings.baseline.rmse or findings.figures["baseline"]).value


def _result(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> str:
    """In counts, which need no term."""
    opening = _TESTED_ON[findings.measured_on].format(plural(findings.measured_rows, "row"))
    classes = findings.classes
    if classes is None:
        error = rounded_text(findings.figures["mae"].value, 3)
        return f"{opening}, its predictions are off by {error} on average."
    n_found = [line.predicted_as[code] for code, line in enumerate(classes)]
    if holdout.event is None:
        present = (code for code, line in enumerate(classes) if line.n_rows)
        worst = min(present, key=lambda code: classes[code].recall.value)
        text = f"{opening}, it is right on {sum(n_found):,}."
        if n_found[worst] == classes[worst].n_rows:
            return text
        return (
            f"{text} It does worst on the outcome {labels.outcome_text(classes[worst].label)}, "
            f"and finds {n_found[worst]:,} of those {classes[worst].n_rows:,}."
        )
    code = [line.label for line in classes].index(holdout.event)
    n_events = classes[code].n_rows
    n_flagged = sum(line.predicted_as[code] for line in classes)
    return (
        f"{opening}, it finds {n_found[code]:,} of the {n_events:,} with the outcome "
        f"{labels.outcome_text(holdout.event)}, and wrongly flags {n_flagged - n_found[code]:,} of "
        f"the other {findings.measured_rows - n_events:,}."
    )


def _model(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> list[Block]:
    model = holdout.adapter.predictor
    what = model_description(holdout.adapter)
    origin = "was written and then counted on" if holdout.adapter.target.written else "learnt from"
    text = (
        f"This model is {what}. It predicts “{labels(findings.target)}”, and {origin} "
        f"{plural(findings.training_rows, 'row')}."
    )
    return [text, *model_in_brief(model, labels)]


def _figures(holdout: Holdout, findings: ModelFindings, labels: ColumnLabels) -> list[str]:
    figures = findings.figures
    rows = holdout.evaluation.rows_text(f"{findings.measured_on} row")
    baseline = _baseline_figure(findings)
    if findings.classes is None:
        texts = [
            f"On {rows} its typical error (RMSE) is {estimate_phrase(figures['rmse'], '')}. That "
            f"of always giving the mean is {rounded_text(baseline)}."
        ]
    else:
        texts = [
            f"On {rows} it is right on {estimate_phrase(figures['accuracy'])}. Always giving the "
            f"commonest class is right on {baseline:.1%}."
        ]
        for line in findings.classes:
            if line.label == holdout.event and line.n_rows:
                outcome = labels.outcome_text(line.label)
                text = f"It finds {line.recall:.1%} of the rows with the outcome {outcome}."
                if not isnan(line.precision.value):
                    text += f" When it says so, it is right on {line.precision:.1%}."
                texts.append(text)
        if not isnan(figures["auc"].low) and holdout.adapter.inputs:
            texts.append(f"Its AUC, for how well it ranks, is {figures['auc']:.3f}.")
    if findings.cross_validation is not None:
        texts.append(
            f"It was fitted on all rows. The figures come from {findings.cross_validation.method}, "
            "so they describe this way of fitting."
        )
    return [*texts, holdout.weighting_note] if holdout.weighting_note else texts
