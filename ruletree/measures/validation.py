"""`validate`: figures from cross-validation."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.intervals import Estimate, estimate_columns, rate, read_estimate
from ruletree._base.options import check_option, integer_from
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import (
    Table,
    as_table,
    row_labels,
)
from ruletree._base.wording import Label, aligned_lines, label_text, one_line
from ruletree.data.per_row import as_targets
from ruletree.importers.adapter import Adapter, adapt
from ruletree.measures.calibration import CalibrationFigures
from ruletree.measures.classification import ClassEvaluation, evaluate_classes
from ruletree.measures.cross_validation import CrossValidation, cross_validate
from ruletree.measures.evaluate import MissedSensitivity, counted_class
from ruletree.measures.folds import make_folds
from ruletree.measures.regression import NumberEvaluation, evaluate_numbers
from ruletree.measures.repeated_ids import repeated_in_folds
from ruletree.measures.result import Evaluation
from ruletree.measures.row_groups import Groups, column_or_values, without_columns
from ruletree.model.core.labels import NO_LABELS
from ruletree.model.core.predictor import is_own, predictor_of

_MAX_PRINTED_RULES = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Evaluation):
    """Figures on predictions that were each made without the row. They say what to expect of
    the model that is fitted on all rows, and their intervals allow for the folds' shared rows.

    Attributes:
        estimator: The estimator, fitted on all rows.
        folds: Each fold's or period's rows and figures.
        predictions: Each tested row's fold, outcome and prediction, and the probability of
            `pos_label`.
        recurrence: For rules, a tree or a scorecard, the share of folds in which each rule of
            `estimator` comes back, as `stability` counts it.
    """

    estimator: BaseEstimator
    folds: pd.DataFrame
    predictions: pd.DataFrame
    recurrence: pd.DataFrame | None
    method: str
    goes_forward: bool

    def text(self, row_noun: str) -> str:
        paragraphs = [
            f"Figures on {self.rows_text('row')} from {self.method}, with 95% intervals.",
            *("\n".join(table) for table in self._tables()),
        ]
        if self.goes_forward:
            paragraphs.append("\n".join(aligned_lines(self.fold_cells(), left=range(6))))
        if self.recurrence is not None and 0 < len(self.recurrence) <= _MAX_PRINTED_RULES:
            lines = [
                [line.rule, f"{line.recurrence:.0%} of folds", one_line(line.conditions)]
                for line in self.recurrence.itertuples()
            ]
            header = ["Rule", "Comes back in", "If"]
            paragraphs.append("\n".join(aligned_lines([header, *lines], left=(0, 2))))
        return "\n\n".join(paragraphs)

    def fold_cells(self) -> list[list[str]]:
        """A header, and a line of text for each fold."""
        styles = {
            "event_rate": ("Event rate", ".1%"),
            "accuracy": ("Accuracy", ".1%"),
            "auc": ("AUC", ".3f"),
            "observed_over_expected": ("Observed / expected", ".2f"),
            "rmse": ("RMSE", ""),
            "r2": ("R²", ".3f"),
        }
        shown = [name for name in styles if name in self.folds]
        cells = [["Period" if self.goes_forward else "Fold", "Rows"]]
        cells[0] += [styles[name][0] for name in shown]
        for line in self.folds.to_dict("records"):
            figures = (format(read_estimate(line, name), styles[name][1]) for name in shown)
            cells.append([line["fold"], f"{line['rows']:,}", *figures])
        return cells


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassValidation(Validation, ClassEvaluation):
    """The AUC is the mean over the folds. The other figures pool them.

    Attributes:
        brier: The mean squared error of the probability of `pos_label`.
        calibration_slope: 1 where probabilities are right, and less where they are too extreme.
        calibration: For bands of that probability, the rows, its mean and the observed rate.
    """

    brier: float
    calibration_slope: float
    calibration: pd.DataFrame | None

    def _summary_lines(self) -> list[list[str]]:
        lines = super()._summary_lines()
        if self.calibration is not None and self.pos_label is not None:
            lines += [
                [f"Brier score, for {label_text(self.pos_label)}", f"{self.estimate('brier'):.3f}"],
                ["Calibration slope", f"{self.estimate('calibration_slope'):.2f}"],
            ]
        return lines


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberValidation(Validation, NumberEvaluation):
    """The errors of all folds are pooled."""


def validate(
    estimator: BaseEstimator,
    X: Table,
    y: ArrayLike,
    *,
    cv: int = 10,
    groups: Groups = None,
    time: str | ArrayLike | None = None,
    pos_label: Label | None = None,
    random_state: int = 0,
) -> ClassValidation | NumberValidation:
    """Cross-validate an estimator, and fit it on all rows. The given one is left as it is.

    The folds are stratified, and do not depend on the order of the rows.

    Args:
        estimator: Any scikit-learn classifier or regressor, ruletree's or another's.
        X: The rows.
        y: Their classes or numbers.
        cv: The number of folds.
        groups: Each row's patient or account, whose rows stay in one fold, and which the intervals
            count. Or the name of such a column of `X`, which the estimator then does not get.
        time: Each row's date, or such a column's name. The rows are cut into `cv` + 1 periods,
            and each but the first is predicted from the earlier ones.
        pos_label: The class that is counted. By default the estimator's own, or 1 or True, or
            the rarer of two. With more classes, the figures are means.
        random_state: Seeds the folds.

    Returns:
        A `ClassValidation` or a `NumberValidation`. They have the figures that `evaluate` gives,
        and print as a short report.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 40, 60] * 10}, ["no", "no", "yes"] * 10
        >>> validation = rt.validate(rt.TreeClassifier(), X, y, cv=5)
        >>> validation.accuracy, validation.auc, validation.pos_label
        (1.0, 1.0, 'yes')

    References:
        Forman and Scholz, "Apples-to-apples in cross-validation studies", 2010, for taking the
        AUC within folds and pooling the counts.
    """
    check_option("cv", cv, integer_from(2))
    check_option("random_state", random_state, integer_from(0))
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise RuletreeError(
            f"validate fits again, so it needs an estimator and not {type(estimator).__name__}. "
            "To measure a fitted model or written rules, use evaluate, risk_table or report. "
            "recount puts a scorecard's observed rates beside its stated risks."
        )
    table = as_table(X)
    outcomes = as_targets(y, table)
    ids = column_or_values("groups", groups, table)
    times = column_or_values("time", time, table)
    table = without_columns(table, [groups, time])
    has_classes = is_classifier(estimator)
    folds = make_folds(
        table, outcomes, cv, has_classes=has_classes, groups=ids, times=times, seed=random_state
    )
    for repeated in repeated_in_folds(table, folds):
        warn(repeated.text(NO_LABELS))
    final = adapt(clone(estimator).fit(table, outcomes), table, outcomes)
    if pos_label is None and is_own(estimator) and hasattr(estimator, "classes_"):
        pos_label = predictor_of(estimator).target.pos_label  # A clone has only its parameters.
    cross_validation = cross_validate(estimator, final, table, outcomes, folds)
    validation = validation_of(cross_validation, final, table, outcomes, pos_label)
    if isinstance(validation, ClassValidation) and (
        missed := MissedSensitivity.found_in(final, validation)
    ):
        warn(missed.text(NO_LABELS))
    return validation


def validation_of(
    cross_validation: CrossValidation,
    final: Adapter,
    X: Table,
    y: pd.Series,
    pos_label: Label | None,
) -> ClassValidation | NumberValidation:
    folds = cross_validation.folds
    answers = cross_validation.answers
    target = final.target
    outcomes = y.iloc[folds.tested]
    fold_of_row = folds.fold_of_tested
    design = folds.design
    pos_label = counted_class(target, pos_label, y)

    def evaluated(
        rows: np.ndarray, design: SamplingDesign, confusions: np.ndarray | None
    ) -> Evaluation:
        predicted = answers.predictions[rows]
        actual = target.encode(outcomes[rows])
        if not target.classes:
            return evaluate_numbers(actual, predicted, None, design)
        probabilities = None if answers.probabilities is None else answers.probabilities[rows]
        labels = list(target.classes)
        return evaluate_classes(
            actual,
            predicted,
            probabilities,
            labels,
            pos_label,
            None,
            design,
            fold_of_row[rows],
            fold_confusions=confusions,
        )

    def fold_line(index: int, name: str) -> dict[str, Any]:
        rows = fold_of_row == index
        of_fold = design[rows].without_folds
        evaluation = evaluated(rows, of_fold, None)
        estimates = {figure: evaluation.estimate(figure) for figure in evaluation.intervals}
        if pos_label is not None:
            is_event = (outcomes[rows] == pos_label).to_numpy(bool)
            estimates = {"event_rate": rate(is_event, of_fold), **estimates}
        return {"fold": name, "rows": evaluation.n_rows, **estimate_columns(estimates)}

    names = [fold.name for fold in folds.folds]
    predictions = pd.DataFrame({"fold": np.take(names, fold_of_row), "actual": outcomes.to_numpy()})
    predictions["prediction"] = answers.predictions
    if target.classes:
        predictions["prediction"] = target.class_array[answers.predictions]
    calibration = None
    if pos_label is not None and answers.probabilities is not None:
        risks = answers.probabilities[:, target.code(pos_label)]
        predictions["positive_probability"] = risks
        calibration = CalibrationFigures.of((outcomes == pos_label).to_numpy(bool), risks, design)
    predictions = predictions.set_axis(row_labels(X)[folds.tested]).iloc[np.argsort(folds.tested)]

    overall = evaluated(np.ones(len(outcomes), bool), design, cross_validation.confusions)
    lines = [fold_line(index, name) for index, name in enumerate(names)]
    members: dict[str, Any] = {
        field.name: getattr(overall, field.name) for field in fields(overall)
    }
    members |= {
        "estimator": final.model,
        "folds": pd.DataFrame(lines),
        "predictions": predictions,
        "recurrence": cross_validation.recurrence,
        "method": folds.method,
        "goes_forward": folds.goes_forward,
    }
    if not target.classes:
        return NumberValidation(**members)
    return ClassValidation(**members | _calibration_members(calibration, overall))


def _calibration_members(figures: CalibrationFigures | None, overall: Evaluation) -> dict[str, Any]:
    brier = Estimate() if figures is None else figures.brier
    slope = Estimate() if figures is None else figures.slope
    intervals = {"brier": (brier.low, brier.high), "calibration_slope": (slope.low, slope.high)}
    bins = None
    if figures is not None:
        bins = pd.DataFrame(
            {"rows": line.n_rows, "predicted": line.predicted}
            | estimate_columns({"observed": line.observed})
            for line in figures.bins
        )
    return {
        "brier": brier.value,
        "calibration_slope": slope.value,
        "calibration": bins,
        "intervals": {**overall.intervals, **intervals},
    }
