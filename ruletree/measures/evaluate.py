"""Measuring a fitted model on labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.intervals import Estimate, estimate_columns, rate
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import Table, as_table, python_scalar
from ruletree._base.wording import Label, join_words
from ruletree.columns.rows import positions_by_code
from ruletree.data.per_row import as_targets
from ruletree.importers.adapter import Adapter, Answers, AnyModel, adapt
from ruletree.measures.classification import ClassEvaluation, evaluate_classes
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.regression import NumberEvaluation, evaluate_numbers, rule_mean
from ruletree.measures.row_groups import Groups, column_or_values, design_of, without_columns
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.outcomes.outcome import Outcome


def evaluate(
    model: AnyModel, X: Table, y: Any, *, pos_label: Label | None = None, groups: Groups = None
) -> ClassEvaluation | NumberEvaluation:
    """Overall and per-rule figures with 95% intervals. Pass rows that the model has not seen.

    Args:
        model: Any fitted classifier or regressor, a `Tree` or a `RuleSet`, or a function from a
            table to predictions.
        X: The rows.
        y: Their true classes or numbers.
        pos_label: The class that precision, recall, F1 and AUC count. By default the model's own,
            or 1 or True, or else the rarer of two. With more classes, the figures are means.
        groups: Each row's patient or account, or the name of such a column of `X`. The intervals
            then count those, and not rows.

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
    design = design_of(column_or_values("groups", groups, X))
    X = without_columns(X, [groups], model)
    return evaluate_adapted(adapt(model, X, y), X, y, pos_label, design)


def evaluate_adapted(
    adapter: Adapter, X: Table, y: Any, pos_label: Label | None, design: SamplingDesign
) -> ClassEvaluation | NumberEvaluation:
    if as_table(X).shape[0] == 0:
        raise RuletreeError("There are no rows to evaluate on.")
    answers = adapter.answer(X)
    outcomes = as_targets(y, X)
    # A class that only these rows have can be counted too.
    is_unseen = pos_label is not None and pos_label not in adapter.target.classes
    if not (adapter.target.classes and is_unseen and outcomes.eq(pos_label).any()):
        pos_label = counted_class(adapter.target, pos_label, outcomes)
    if not adapter.target.classes:
        return _evaluate_regressor(adapter, answers, outcomes, design)
    evaluation = _evaluate_classifier(adapter, answers, outcomes, pos_label, design)
    if missed := MissedSensitivity.found_in(adapter, evaluation):
        warn(missed.text(NO_LABELS))
    return evaluation


def _evaluate_regressor(
    adapter: Adapter, answers: Answers, outcomes: pd.Series, design: SamplingDesign
) -> NumberEvaluation:
    actual = adapter.target.encode(outcomes)

    def actual_mean(decided: np.ndarray) -> dict[str, float]:
        return estimate_columns({"mean": rule_mean(actual, decided, design)})

    rules = _per_rule(adapter, answers, actual_mean)
    return evaluate_numbers(actual, answers.predictions, rules, design)


def _evaluate_classifier(
    adapter: Adapter,
    answers: Answers,
    outcomes: pd.Series,
    pos_label: Label | None,
    design: SamplingDesign,
) -> ClassEvaluation:
    classes = adapter.target.classes
    labels, actual = class_codes(outcomes, classes)
    probabilities = answers.probabilities
    if probabilities is not None:  # A class that the model never saw has the probability 0.
        probabilities = np.pad(probabilities, ((0, 0), (0, len(labels) - len(classes))))

    def precision(decided: np.ndarray) -> dict[str, float]:
        is_right = actual[decided] == answers.predictions[decided]
        figures = estimate_columns({"precision": rate(is_right, design[decided])})
        return {"right": int(is_right.sum())} | figures

    rules = _per_rule(adapter, answers, precision)
    return evaluate_classes(
        actual,
        answers.predictions,
        probabilities,
        labels,
        python_scalar(pos_label),
        rules,
        design,
        has_risks=adapter.has_risks,
    )


@dataclass(frozen=True)
class MissedSensitivity(CodedWarning):
    code = "missed_sensitivity"
    label: Label
    sensitivity: Estimate
    wanted: float

    @staticmethod
    def found_in(adapter: Adapter, evaluation: ClassEvaluation) -> "MissedSensitivity | None":
        wanted = adapter.parameter("min_sensitivity")
        label = adapter.target.stated_pos_label()
        if wanted is None or label is None:
            return None
        sensitivity = evaluation.class_estimate(label, "recall")
        return MissedSensitivity(label, sensitivity, wanted) if sensitivity.value < wanted else None

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"The sensitivity for {labels.outcome(self.label)!r} is {self.sensitivity:.1%} on "
            f"these rows, which misses the target of {self.wanted:.1%}."
        )


def counted_class(target: Outcome, given: Label | None, outcomes: pd.Series) -> Label | None:
    """The `pos_label` of an evaluation. Of more than two classes, only a stated one is counted."""
    if len(target.classes) == 2:
        return target.choose_pos_label(given, outcomes)
    return target.stated_pos_label(given)


def class_codes(outcomes: pd.Series, classes: tuple[Label, ...]) -> tuple[list[Label], np.ndarray]:
    """The model's classes followed by any that it never saw, and each row's position among them."""
    positions, found = pd.factorize(outcomes)
    distinct = [python_scalar(label) for label in found]
    unseen = sorted((label for label in distinct if label not in classes), key=str)
    if len(unseen) == len(distinct):
        error = unknown_name_error("class", unseen[0], classes)
        raise RuletreeError(f"No label is a class of the model. {error}")
    if unseen:
        listed = join_words(map(repr, unseen[:5]), "or")
        warn(f"The model never saw the class {listed}, so it gets those rows wrong.")
    labels = [*classes, *unseen]
    return labels, np.array([labels.index(label) for label in distinct])[positions]


def _per_rule(
    adapter: Adapter, answers: Answers, figures: Callable[[np.ndarray], dict[str, float]]
) -> pd.DataFrame | None:
    """A line for each rule, with the `figures` of the positions of the rows that it decides."""
    model = adapter.readable
    if model is None or answers.deciding_rules is None:
        return None
    rules = model.as_rules().with_default
    rows_by_rule = positions_by_code(answers.deciding_rules, len(rules))
    lines = [
        {
            "rule": name,
            "conditions": conjunction_text(rule.conditions),
            "prediction": None if name == "blend" else rule.prediction,
            "rows": len(decided),
            **figures(decided),
        }
        for name, rule, decided in zip(model.rule_names, rules, rows_by_rule, strict=True)
        if len(decided) or name != "blend"
    ]
    # Built from the lines alone, a blend's None would turn whole-number classes into floats.
    predictions = pd.Series([line["prediction"] for line in lines], dtype=object)
    return pd.DataFrame(lines).assign(prediction=predictions)
