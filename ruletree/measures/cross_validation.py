"""Fitting an estimator to each fold's training rows, and gathering its answers on the others."""

import warnings
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from ruletree._base.tables import Table, take_rows
from ruletree.importers.adapter import Adapter, Answers, adapt
from ruletree.measures.classification import confusion_counts
from ruletree.measures.folds import Folds
from ruletree.measures.recurrence import RuleRows, best_overlaps, recurrence_table
from ruletree.outcomes.outcome import Outcome

_MOST_COMMON_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class CrossValidation:
    folds: Folds
    answers: Answers
    """For `folds.tested`, each from a model that never saw the row."""
    recurrence: pd.DataFrame | None
    """For a model that is made of rules, how often each comes back."""
    confusions: np.ndarray | None
    """For classes, each fold's model's confusion matrix on the same rows. Most are training rows,
    so these only show how much decisions vary from fit to fit, as the final model's will too."""


def cross_validate(
    estimator: BaseEstimator, final: Adapter, X: Table, y: pd.Series, folds: Folds
) -> CrossValidation:
    """`final` is the estimator as it was fitted on all rows."""
    final_rules = RuleRows.of(final.predictor, X)
    answers = []
    overlaps = []
    confusions = []
    common = folds.tested[:: ceil(len(folds.tested) / _MOST_COMMON_ROWS)]
    with warnings.catch_warnings(action="ignore"):  # The fit on all rows has given them.
        for fold in folds.folds:
            X_train = take_rows(X, fold.train)
            y_train = y.iloc[fold.train]
            adapter = adapt(clone(estimator).fit(X_train, y_train), X_train, y_train)
            found = adapter.answer(take_rows(X, fold.test))
            answers.append(_in_classes_of(final.target, found, adapter.target))
            if final.target.classes and not folds.goes_forward:
                found = _in_classes_of(
                    final.target, adapter.answer(take_rows(X, common)), adapter.target
                )
                actual = final.target.codes(y.to_numpy()[common])
                confusions.append(
                    confusion_counts(actual, found.predictions, len(final.target.classes))
                )
            fold_rules = RuleRows.of(adapter.predictor, X)
            if final_rules is not None and fold_rules is not None:
                overlaps.append(best_overlaps(final_rules, fold_rules))
    predictions = np.concatenate([found.predictions for found in answers])
    probabilities = [found.probabilities for found in answers if found.probabilities is not None]
    return CrossValidation(
        folds,
        Answers(predictions, np.vstack(probabilities) if probabilities else None),
        None if final_rules is None else recurrence_table(final_rules, overlaps),
        np.array(confusions) if confusions else None,
    )


def _in_classes_of(target: Outcome, answers: Answers, fold_target: Outcome) -> Answers:
    """A fold's training rows may lack a class."""
    if not target.classes:
        return answers
    codes = target.codes(fold_target.class_array)
    if answers.probabilities is None:
        return Answers(codes[answers.predictions])
    return Answers(
        codes[answers.predictions], for_every_class(answers.probabilities, codes, target)
    )


def for_every_class(probabilities: np.ndarray, codes: np.ndarray, target: Outcome) -> np.ndarray:
    """From the probabilities of the classes with these codes. The others have 0."""
    complete = np.zeros((len(probabilities), len(target.classes)))
    complete[:, codes] = probabilities
    return complete
