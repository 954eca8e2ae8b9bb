"""A model beside simple rivals that were fitted to the same rows."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from ruletree._base.findings import not_saved, saved_if_present
from ruletree._base.intervals import Estimate
from ruletree._base.tables import capped_table
from ruletree._base.wording import plural
from ruletree.data.training import LabelledRows
from ruletree.estimators.rules import ScorecardClassifier
from ruletree.measures.classification import ClassEvaluation, evaluate_classes
from ruletree.measures.cross_validation import for_every_class
from ruletree.measures.evaluate import class_codes
from ruletree.measures.holdout import Holdout
from ruletree.measures.regression import evaluate_numbers
from ruletree.measures.result import Evaluation
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.outcomes.classes.cut_off import CutOff


@dataclass(frozen=True)
class ComparedModel:
    """A classifier has the first four figures, and a regressor the last two."""

    model: str
    size: str
    evaluation: Evaluation = not_saved()
    accuracy: Estimate | None = saved_if_present()
    auc: Estimate | None = saved_if_present()
    recall: Estimate | None = saved_if_present()
    flagged: float | None = saved_if_present()
    """The share of rows that it gives the counted class."""
    rmse: Estimate | None = saved_if_present()
    r2: Estimate | None = saved_if_present()

    @staticmethod
    def of(title: str, size: str, evaluation: Evaluation) -> "ComparedModel":
        names = evaluation.intervals.keys() & {"accuracy", "auc", "recall", "rmse", "r2"}
        estimates = {name: evaluation.estimate(name) for name in names}
        n_flagged = _n_flagged(evaluation)
        flagged = None if n_flagged is None else n_flagged / evaluation.n_rows
        return ComparedModel(title, size, evaluation, flagged=flagged, **estimates)


def compare_with_rivals(holdout: Holdout) -> list[ComparedModel]:
    """The model itself, the baseline, a pruned tree, a linear model and a scorecard, in order.

    If the model is weighted, the last three get its costs, and flag as many rows as it does.
    """
    own = holdout.adapter.predictor
    size = "" if own is None else own.size_text
    lines = [ComparedModel.of("This model", size, holdout.evaluation)]
    with warnings.catch_warnings(action="ignore"):
        lines += [_baseline(holdout), _tree(holdout)]
        if all(np.ptp(split.training.y) > 0 for split in holdout.splits):
            lines.append(_linear_model(holdout))
            if len(holdout.adapter.target.classes) == 2 and holdout.adapter.scorecard is None:
                lines.append(_scorecard(holdout))
    return lines


def _baseline(holdout: Holdout) -> ComparedModel:
    if holdout.adapter.target.classes:
        title = "Always the commonest class"
        outputs = _fit_and_predict(DummyClassifier(), holdout)
    else:
        title = "Always the mean"
        outputs = _fit_and_predict(DummyRegressor(), holdout)
    return ComparedModel.of(title, "", _evaluated(outputs, holdout, n_flagged=None))


def _tree(holdout: Holdout) -> ComparedModel:
    title = "Pruned C4.5 tree" if holdout.adapter.target.classes else "Pruned regression tree"
    return _own_rival(title, [split.comparison_tree for split in holdout.splits], holdout)


def _scorecard(holdout: Holdout) -> ComparedModel:
    """Its points and risks do not depend on class weights, so it needs none."""
    cards = [split.fitted_alike(ScorecardClassifier()) for split in holdout.splits]
    return _own_rival("Scorecard", cards, holdout)


def _own_rival(title: str, fitted: Sequence[OwnModel], holdout: Holdout) -> ComparedModel:
    """From one model for each split. The size is that of the last."""
    target = holdout.adapter.target
    outputs = []
    for model, split in zip(map(predictor_of, fitted), holdout.splits, strict=True):
        found = model.outputs(model.encode(capped_table(split.measured_rows[0])))
        if target.classes:
            found = for_every_class(found, target.codes(model.target.class_array), target)
        outputs.append(found)
    evaluation = _evaluated(np.vstack(outputs), holdout, _matched(holdout))
    return ComparedModel.of(title, predictor_of(fitted[-1]).size_text, evaluation)


def _linear_model(holdout: Holdout) -> ComparedModel:
    classes = holdout.adapter.target.classes
    if classes:
        title = "Logistic regression"
        costs = holdout.rivals_class_weight
        if isinstance(costs, Mapping):
            costs = {code: costs.get(label, 1) for code, label in enumerate(classes)}
        linear = LogisticRegression(max_iter=500, class_weight=costs)
    else:
        title = "Linear regression (ridge)"
        linear = Ridge()
    outputs = _fit_and_predict(make_pipeline(_encoder(holdout.training), linear), holdout)
    size = plural(linear.coef_.size, "coefficient")
    return ComparedModel.of(title, size, _evaluated(outputs, holdout, _matched(holdout)))


def _n_flagged(evaluation: Evaluation) -> int | None:
    if not isinstance(evaluation, ClassEvaluation) or evaluation.pos_label is None:
        return None
    code = list(evaluation.classes.index).index(evaluation.pos_label)
    return int(evaluation.confusion_matrix.to_numpy()[:, code].sum())


def _matched(holdout: Holdout) -> int | None:
    """How many rows a rival is to flag, or None if it decides for itself."""
    return _n_flagged(holdout.evaluation) if holdout.is_weighted else None


def _fit_and_predict(rival: BaseEstimator, holdout: Holdout) -> np.ndarray:
    """A scikit-learn estimator's probabilities, or its numbers in one column."""
    outputs = []
    for split in holdout.splits:
        training = split.training
        rival.fit(training.rows.values[split.rivals_rows], training.y[split.rivals_rows])
        values = split.encoded_measured_rows.values
        if training.target.classes:
            probabilities = rival.predict_proba(values)
            outputs.append(for_every_class(probabilities, rival.classes_, training.target))
        else:
            outputs.append(rival.predict(values)[:, None])
    return np.vstack(outputs)


def _evaluated(outputs: np.ndarray, holdout: Holdout, n_flagged: int | None) -> Evaluation:
    target = holdout.adapter.target
    outcomes = holdout.measured_outcomes
    if not target.classes:
        return evaluate_numbers(target.encode(outcomes), outputs[:, 0], None, holdout.design)
    labels, actual = class_codes(outcomes, target.classes)
    probabilities = np.pad(outputs, ((0, 0), (0, len(labels) - len(target.classes))))
    predicted = probabilities.argmax(axis=1)
    if n_flagged is not None and holdout.event is not None:
        positive = labels.index(holdout.event)
        threshold = _threshold_flagging(n_flagged, probabilities[:, positive])
        predicted = CutOff(positive, threshold).decide(probabilities)
    cross_validation = holdout.cross_validation
    folds = None if cross_validation is None else cross_validation.folds.fold_of_tested
    return evaluate_classes(
        actual, predicted, probabilities, labels, holdout.event, None, holdout.design, folds
    )


def _threshold_flagging(n_rows: int, probabilities: np.ndarray) -> float:
    """The one that comes nearest, since rows with equal probabilities go together."""
    thresholds = np.append(np.unique(probabilities), np.inf)
    counts = len(probabilities) - np.searchsorted(np.sort(probabilities), thresholds)
    return float(thresholds[np.abs(counts - n_rows).argmin()])


def _encoder(training: LabelledRows) -> BaseEstimator:
    if training.rows.is_sparse:
        return MaxAbsScaler()
    is_categorical = np.array([column.has_categories for column in training.schema.columns])
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    categories = OneHotEncoder(handle_unknown="ignore", max_categories=200)
    return make_column_transformer((numbers, ~is_categorical), (categories, is_categorical))
