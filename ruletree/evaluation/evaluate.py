"""Measuring a fitted model on labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.intervals import Estimate, estimate_columns, proportion
from ruletree._base.tables import Table, as_table, python_scalar
from ruletree._base.wording import Label, join_words
from ruletree.data.training import as_targets, encode_target
from ruletree.evaluation.classification import ClassEvaluation, evaluate_classes
from ruletree.evaluation.coded_warning import CodedWarning
from ruletree.evaluation.regression import NumberEvaluation, evaluate_numbers, rule_mean
from ruletree.interop.adapter import Adapter, Answers, AnyModel, adapt
from ruletree.model.condition_text import conjunction_text
from ruletree.model.labels import NO_LABELS, ColumnLabels


def evaluate(
    model: AnyModel, X: Table, y: Any, *, pos_label: Label | None = None
) -> ClassEvaluation | NumberEvaluation:
    """Overall and per-rule figures with 95% intervals. Pass rows that the model has not seen.

    Args:
        model: Any fitted classifier or regressor, a `Tree` or a `RuleSet`, or a function from a
            table to predictions.
        X: The rows.
        y: Their true classes or numbers.
        pos_label: The class that precision, recall, F1 and AUC count. By default the model's own,
            or else the second of two in sorted order. With more classes, the figures are means.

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
    return evaluate_adapted(adapt(model, X, y), X, y, pos_label)


def evaluate_adapted(
    adapter: Adapter, X: Table, y: Any, pos_label: Label | None
) -> ClassEvaluation | NumberEvaluation:
    if as_table(X).shape[0] == 0:
        raise RuletreeError("There are no rows to evaluate on.")
    if pos_label is not None and not adapter.target.classes:
        raise RuletreeError("pos_label applies only to a model that predicts classes.")
    answers = adapter.answer(X)
    outcomes = as_targets(y, X)
    if not adapter.target.classes:
        return _evaluate_regressor(adapter, answers, outcomes)
    evaluation = _evaluate_classifier(adapter, answers, outcomes, pos_label)
    if missed := MissedSensitivity.found_in(adapter, evaluation):
        warn(missed.text(NO_LABELS))
    return evaluation


def _evaluate_regressor(
    adapter: Adapter, answers: Answers, outcomes: pd.Series
) -> NumberEvaluation:
    actual = encode_target(outcomes, adapter.target)

    def actual_mean(decided: np.ndarray) -> dict[str, float]:
        return estimate_columns({"mean": rule_mean(actual, decided)})

    return evaluate_numbers(actual, answers.predictions, _per_rule(adapter, answers, actual_mean))


def _evaluate_classifier(
    adapter: Adapter, answers: Answers, outcomes: pd.Series, pos_label: Label | None
) -> ClassEvaluation:
    classes = adapter.target.classes
    labels, actual = class_codes(outcomes, classes)
    if pos_label is None:
        pos_label = adapter.pos_label
    if pos_label is None and len(classes) == 2:
        pos_label = classes[1]
    if pos_label is not None and pos_label not in labels:
        raise RuletreeError(f"pos_label: {unknown_name_error('class', pos_label, labels)}")
    probabilities = answers.probabilities
    if probabilities is not None:  # A class that the model never saw has the probability 0.
        probabilities = np.pad(probabilities, ((0, 0), (0, len(labels) - len(classes))))

    def precision(decided: np.ndarray) -> dict[str, float]:
        right = int(np.sum(actual[decided] == answers.predictions[decided]))
        return {"right": right} | estimate_columns({"precision": proportion(right, len(decided))})

    rules = _per_rule(adapter, answers, precision)
    return evaluate_classes(
        actual, answers.predictions, probabilities, labels, python_scalar(pos_label), rules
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
        if wanted is None:
            return None
        label = adapter.pos_label
        if label is None:  # Which only classes of 0 and 1, or Booleans, allow.
            label = adapter.target.classes[1]
        sensitivity = evaluation.class_estimate(label, "recall")
        return MissedSensitivity(label, sensitivity, wanted) if sensitivity.value < wanted else None

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"The sensitivity for {labels.outcome(self.label)!r} is {self.sensitivity:.1%} on "
            f"these rows, which misses the target of {self.wanted:.1%}."
        )


def positive_class(adapter: Adapter, outcomes: pd.Series, pos_label: Label | None) -> Label:
    """The given class, or the model's own, or 1 or True, or else the rarest in these outcomes."""
    classes = adapter.target.classes
    if pos_label is None:
        pos_label = adapter.pos_label
    if pos_label is None and set(classes) == {0, 1}:
        pos_label = 1
    if pos_label is None:
        codes = adapter.target.codes(outcomes.to_numpy())
        return classes[np.bincount(codes[codes >= 0], minlength=len(classes)).argmin()]
    if pos_label not in classes:
        raise RuletreeError(f"pos_label: {unknown_name_error('class', pos_label, classes)}")
    return classes[classes.index(pos_label)]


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
    ends = np.cumsum(np.bincount(answers.deciding_rules, minlength=len(rules)))
    rows_by_rule = np.split(np.argsort(answers.deciding_rules, kind="stable"), ends[:-1])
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
