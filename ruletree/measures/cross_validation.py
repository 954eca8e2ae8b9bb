"""Cross-validation: folds that are stratified, by group or forward in time, and their fits."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ruletree._base.errors import RuletreeError
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.series import plain_series
from ruletree._base.tables import Table, as_table, capped_table, row_labels, take_rows
from ruletree._base.wording import Label, date_text, exact_text, plural
from ruletree.data.inference import learn_schema
from ruletree.data.sampling import StratifiedSampler, shuffled_groups
from ruletree.data.training import LabelledRows, learn_training
from ruletree.importers.adapter import Adapter, Answers, adapt
from ruletree.measures.row_groups import design_of
from ruletree.measures.stability import RuleRows
from ruletree.model.core.predictor import is_own
from ruletree.outcomes.classes.calibration import equal_bins
from ruletree.outcomes.evaluation import Measurement, Validation
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.outcome import Outcome

_MOST_COMMON_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Fold:
    """The positions of one fold's training and test rows, ordered by the rows' values alone."""

    name: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Folds:
    """The folds of a cross-validation."""

    folds: list[Fold]
    method: str
    """How the folds were made, in words, such as "10-fold cross-validation"."""
    groups: np.ndarray | None
    """An integer code for each row's id, or None if no ids were given."""
    goes_forward: bool = False
    weights: np.ndarray | None = None
    """Each row's sampling weight, if there are any."""

    @property
    def of_all_rows(self) -> SamplingDesign:
        return SamplingDesign(self.groups, weights=self.weights)

    @property
    def design(self) -> SamplingDesign:
        """The sampling design of the tested rows.

        Two rows in different folds each help to predict the other, so a chance likeness between
        them counts twice. On noise that doubles the variance, which is about what Nadeau and Bengio
        allow ("Inference for the generalization error", 2003). Forward in time it cannot happen.
        """
        return replace(self.of_all_rows, other_effect=1.0 if self.goes_forward else 2.0)[
            self.tested
        ]

    @property
    def tested(self) -> np.ndarray:
        """The positions of the tested rows, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])

    @property
    def fold_of_tested(self) -> np.ndarray:
        """The number of each tested row's fold, from 0."""
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])


def make_folds(
    X: Table,
    y: pd.Series,
    n_folds: int,
    *,
    kind: type[Outcome],
    groups: pd.Series | None,
    times: pd.Series | None,
    seed: int,
) -> Folds:
    """Deal the rows into folds: by their `times`, or else by their `groups`, or else stratified."""
    with warnings.catch_warnings(action="ignore"):  # The fit itself will warn.
        rows = learn_training(capped_table(X), y, kind=kind)
    random = np.random.default_rng(seed)
    codes = design_of(groups).groups
    if times is not None:
        return _forward_in_time(rows, n_folds, times, codes)
    method = f"{n_folds}-fold cross-validation"
    if codes is None:
        _check_enough(n_folds, len(rows), "row")
        fold_of_row = StratifiedSampler(rows).folds(random, n_folds).argmax(axis=0)
    else:
        _check_enough(n_folds, codes.max() + 1, "group")
        fold_of_row = shuffled_groups(codes, rows.y, random) % n_folds
        method += ", with all rows of each id in one fold"
    order = rows.order
    folds = [
        Fold(str(fold + 1), order[fold_of_row[order] != fold], order[fold_of_row[order] == fold])
        for fold in range(n_folds)
    ]
    return Folds(folds, method, codes)


def _check_enough(n_folds: int, count: int, noun: str) -> None:
    if count < n_folds:
        raise RuletreeError(f"{n_folds} folds need as many {noun}s, but there are only {count:,}.")


def _forward_in_time(
    rows: LabelledRows, n_folds: int, times: pd.Series, groups: np.ndarray | None
) -> Folds:
    """Cut the rows into periods of about equal size, and test each but the first in turn."""
    table = plain_series(times).to_frame(str(times.name or "time"))
    schema = learn_schema(table)
    (column,) = schema.columns
    if column.is_categorical:
        raise RuletreeError(f"{column.name!r} must hold dates or numbers, to go forward in time.")
    moments = schema.encode(table).column(0)
    if n_missing := int(np.isnan(moments).sum()):
        raise RuletreeError(f"{column.name!r} is missing in {plural(n_missing, 'row')}.")
    if moments.min() == moments.max():
        raise RuletreeError(f"{column.name!r} has one value only, so no row is later than another.")
    period_of_row = equal_bins(moments, n_folds + 1)
    as_text = date_text if column.is_date else exact_text
    order = rows.order
    folds = []
    for period in range(1, period_of_row.max() + 1):
        test = order[period_of_row[order] == period]
        train = order[period_of_row[order] < period]
        if groups is not None:
            train = train[~np.isin(groups[train], groups[test])]
        ends = dict.fromkeys([as_text(moments[test].min()), as_text(moments[test].max())])
        name = " to ".join(ends)
        if not len(train):
            raise RuletreeError(f"Every id before {name} is in that period too, so none can train.")
        folds.append(Fold(name, train, test))
    method = (
        f"{plural(len(folds), 'period')} of “{column.name}”, each predicted by a model of the "
        "earlier rows"
    )
    if groups is not None:
        method += " of other ids"
    return Folds(folds, method, groups, goes_forward=True)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """What the models of all folds predicted."""

    folds: Folds
    answers: Answers
    """The answers for `folds.tested`, each from a model that never saw the row."""
    recurrence: pd.DataFrame | None
    """How often each rule comes back in the folds' models, if the model is made of rules."""
    refits: list[Measurement]
    """Each fold's model on one common set of rows. Most are its training rows, so these only show
    how much decisions vary from fit to fit, as the final model's will too."""

    def measure(self, target: Outcome, y: pd.Series, pos_label: Label | None) -> Measurement:
        """Pair out-of-fold predictions with their outcomes. `y` has the outcomes of all rows."""
        folds, answers = self.folds, self.answers
        measurement = target.measure(
            y.iloc[folds.tested],
            answers.predictions,
            answers.probabilities,
            folds.design,
            pos_label,
        )
        return replace(measurement, folds=folds.fold_of_tested, refits=self.refits)

    def validation(
        self, measurement: Measurement, final: Adapter, X: Table, y: pd.Series
    ) -> Validation:
        """Build the `Validation` that `validate` returns, from the result of `measure`."""
        folds = self.folds
        names = [fold.name for fold in folds.folds]
        columns = {
            "fold": np.take(names, folds.fold_of_tested),
            **_outcome_columns(y.to_numpy()[folds.tested]),
            "prediction": final.target.decode(measurement.predicted),
        }
        if measurement.risks is not None and final.target.classes:
            columns["positive_probability"] = measurement.risks
        predictions = pd.DataFrame(columns, row_labels(as_table(X))[folds.tested])
        return measurement.validation(
            names,
            estimator=final.model,
            predictions=predictions.iloc[np.argsort(folds.tested)],
            recurrence=self.recurrence,
            method=folds.method,
            goes_forward=folds.goes_forward,
        )


def _outcome_columns(y: np.ndarray) -> dict[str, np.ndarray]:
    return {"event": y.imag > 0, "time": y.real} if y.dtype.kind == "c" else {"actual": y}


def cross_validate(
    estimator: BaseEstimator, final: Adapter, X: Table, y: pd.Series, folds: Folds
) -> CrossValidation:
    """Fit a clone per fold, and collect out-of-fold predictions. `final` is the fit on all rows."""
    target, design = final.target, folds.of_all_rows
    if isinstance(target, FollowUp):  # A fold must not choose a horizon of its own.
        names = [name for name in estimator.get_params() if name.split("__")[-1] == "horizon"]
        estimator = clone(estimator).set_params(**dict.fromkeys(names, target.horizon))
    final_rules = RuleRows.of(final.predictor, X)
    common = folds.tested[:: ceil(len(folds.tested) / _MOST_COMMON_ROWS)]

    def measure(model: Adapter, rows: np.ndarray) -> Measurement:
        answers = model.answer(take_rows(X, rows))
        outputs = answers.probabilities
        if outputs is not None:
            outputs = align_outputs(outputs, model.target.classes, target)
        predicted = target.codes(model.target.decode(answers.predictions))
        return target.measure(
            y.iloc[rows], predicted, outputs, SamplingDesign(weights=design[rows].weights)
        )

    tested, refits, overlaps = [], [], []
    with warnings.catch_warnings(action="ignore"):  # The fit on all rows has already warned.
        for fold in folds.folds:
            training = take_rows(X, fold.train), y.iloc[fold.train]
            model = adapt(fit_weighted(clone(estimator), *training, design[fold.train]), *training)
            tested.append(measure(model, fold.test))
            if tested[-1].uses_refits and not folds.goes_forward:
                refits.append(replace(measure(model, common), outputs=None))
            if final_rules is not None and (rules := RuleRows.of(model.predictor, X)):
                overlaps.append(final_rules.best_overlaps(rules))
    outputs = [part.outputs for part in tested if part.outputs is not None]
    predicted = np.concatenate([part.predicted for part in tested])
    answers = Answers(predicted, np.vstack(outputs) if outputs else None)
    recurrence = None if final_rules is None else final_rules.recurrence_table(overlaps)
    return CrossValidation(folds, answers, recurrence, refits)


def fit_weighted(estimator: Any, X: Table, y: Any, design: SamplingDesign) -> Any:
    """Fit an estimator or a pipeline, with the design's sampling weights if it has any."""
    if design.weights is None:
        return estimator.fit(X, y)
    name, last = "sample_weight", estimator
    while isinstance(last, Pipeline):
        name, last = name.replace("sample_weight", f"{last.steps[-1][0]}__sample_weight"), last[-1]
    if not (has_fit_parameter(last, "sample_weight") or hasattr(last, "estimator")):
        raise RuletreeError(f"{type(last).__name__} cannot be fitted with sample_weight.")
    # A mean of 1 suits others' penalties. Ours must not take weights that are whole for counts.
    scale = design.weights.sum() if is_own(last) else design.weights.mean()
    return estimator.fit(X, y, **{name: design.weights / scale})


def align_outputs(outputs: np.ndarray, classes: Sequence[Label], target: Outcome) -> np.ndarray:
    """Add a column of zeros for each class of `target` that a model's own `classes` lack."""
    if tuple(classes) == target.classes:
        return outputs
    complete = np.zeros((len(outputs), len(target.classes)))
    complete[:, [target.code(label) for label in classes]] = outputs
    return complete
