"""`evaluate`: a fitted model's metrics on labelled rows, overall and for each rule."""

from dataclasses import replace
from typing import Any, cast

import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, as_table
from ruletree._base.wording import Label
from ruletree.columns.rows import positions_by_code
from ruletree.importers.adapter import Adapter, Answers, AnyModel, adapt
from ruletree.measures.row_groups import (
    Groups,
    MeasuredRows,
)
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.outcomes.classes.evaluation import ClassEvaluation
from ruletree.outcomes.evaluation import Evaluation, Measurement
from ruletree.outcomes.number.evaluation import NumberEvaluation


def evaluate(
    model: AnyModel,
    X: Table,
    y: Any,
    *,
    pos_label: Label | None = None,
    groups: Groups = None,
    sample_weight: Groups = None,
) -> ClassEvaluation | NumberEvaluation:
    """Measure a model, overall and by rule, with 95% intervals. Pass rows that it has not seen.

    Args:
        model: Any fitted classifier or regressor, a `Tree` or a `RuleSet`, or a function from a
            table to predictions.
        X: The rows.
        y: Their true classes or numbers.
        pos_label: The class that precision, recall, F1 and AUC count. By default the model's own,
            or 1 or True, or else the rarer of two. With more classes, metrics are averaged.
        groups: Each row's patient or account, or the name of such a column of `X`. The intervals
            then treat patients or accounts, and not rows, as independent.
        sample_weight: Each row's weight, or the name of such a column. Whole ones are numbers of
            rows. Others are sampling weights, of any scale.

    Returns:
        A `ClassEvaluation` or a `NumberEvaluation`. Both print as a short report.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> model = rt.TreeClassifier().fit(X, y)
        >>> rt.evaluate(model, {"age": [30, 35, 50, 80]}, ["no", "yes", "yes", "yes"]).accuracy
        0.75

    References:
        Wilson, "Probable inference, the law of succession, and statistical inference", 1927.
        DeLong, DeLong and Clarke-Pearson, "Comparing the areas under two or more correlated
        receiver operating characteristic curves", 1988.
    """
    if as_table(X).shape[0] == 0:
        raise RuletreeError("There are no rows to evaluate on.")
    rows = MeasuredRows.of(X, y, groups, sample_weight, model)
    adapter = adapt(model, rows.X, rows.y)
    answers = adapter.answer(rows.X)
    measurement = measure_answers(adapter, answers, rows.y, rows.design, pos_label)
    if missed := missed_sensitivity_text(adapter, measurement.evaluation, NO_LABELS):
        warn(missed)
    rules = rule_figures(adapter, answers, measurement)
    return cast("ClassEvaluation | NumberEvaluation", replace(measurement.evaluation, rules=rules))


def measure_answers(
    adapter: Adapter,
    answers: Answers,
    outcomes: pd.Series,
    design: SamplingDesign,
    pos_label: Label | None,
) -> Measurement:
    """Pair a model's predictions with the true outcomes, as a `Measurement` that gives metrics."""
    measurement = adapter.target.measure(
        outcomes, answers.predictions, answers.probabilities, design, pos_label
    )
    return replace(measurement, has_risks=adapter.has_risks)


def rule_figures(
    adapter: Adapter, answers: Answers, measurement: Measurement
) -> pd.DataFrame | None:
    """Tabulate each rule's metrics on the rows it decides. None unless one rule decides a row."""
    form = adapter.form
    if form is None or answers.deciding_rules is None:
        return None
    by_rule = positions_by_code(answers.deciding_rules, len(form.listed_rules))
    lines = [
        {
            "rule": name,
            "conditions": conjunction_text(rule.conditions),
            "prediction": None if name == "blend" else rule.prediction,
            "rows": len(rows),
            **measurement.rule_columns(rows),
        }
        for name, rule, rows in zip(form.rule_names, form.listed_rules, by_rule, strict=True)
        if len(rows) or name != "blend"
    ]
    # Built from the lines alone, a blend's None would turn whole-number classes into floats.
    predictions = pd.Series([line["prediction"] for line in lines], dtype=object)
    return pd.DataFrame(lines).assign(prediction=predictions)


def sensitivity_target(adapter: Adapter) -> tuple[Label, float] | None:
    """Return the positive class and `min_sensitivity`, or None if the model has no such goal."""
    label, share = adapter.target.stated_pos_label(), adapter.parameter("min_sensitivity")
    return None if label is None or share is None else (label, share)


def missed_sensitivity_text(adapter: Adapter, evaluation: Evaluation, labels: ColumnLabels) -> str:
    """Return a warning's text if the sensitivity is below `min_sensitivity`, and otherwise ""."""
    if (target := sensitivity_target(adapter)) is None:
        return ""
    label, wanted = target
    sensitivity = cast(ClassEvaluation, evaluation).class_estimate(label, "recall")
    if not sensitivity.value < wanted:
        return ""
    return (
        f"The sensitivity for {labels.outcome(label)!r} is {sensitivity:.1%} on these rows, which "
        f"misses the target of {wanted:.1%}."
    )
