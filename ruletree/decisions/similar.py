"""Past cases that resemble a row in what a model responds to, for any model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logit

from ruletree._base.errors import RuletreeError
from ruletree._base.options import check_option, integer_from
from ruletree._base.tables import Table, as_table, python_scalar
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_outcomes
from ruletree.data.training import LabelledRows
from ruletree.importers.adapter import Adapter, AnyModel, adapt, with_columns_of
from ruletree.importers.importing import import_model, needs_import
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.neighbours import NeighbourModel, Voting
from ruletree.learn.local.predictor import NeighborExplanation
from ruletree.learn.local.scales import MAX_CLASSES, learn_scales

_MAX_ASKED_ROWS = 10_000
_LEAST_PROBABILITY = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class SimilarCases(NeighborExplanation):
    """The past cases nearest to a row. `prediction` is the model's own, and not their vote."""

    decides = False

    @property
    def probabilities(self) -> dict[Label, float]:
        """The model's probability of each class, if it gives any."""
        return super().probabilities if self.model.target.has_probabilities else {}


def similar_cases(
    model: AnyModel, X: Table, *, train: Table, train_target: ArrayLike, n_neighbors: int = 10
) -> Sequence[NeighborExplanation]:
    """Find for each row the past cases that are most like it in what the model responds to.

    The distance is that of `KNNClassifier`, learnt from the model's answers on the training rows.
    The cases are for comparison: they did not make the prediction.

    Args:
        model: Any fitted classifier or regressor, or a function of a table.
        X: The rows to explain.
        train: The past cases. They are other people's data, and the result holds them.
        train_target: Their real outcomes. A row without one is left out.
        n_neighbors: How many cases to find. Any that tie with the last are added.

    Returns:
        For each row, an explanation as a k-NN's, with `neighbors`, `distances` and `to_frame()`.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70], "shoe": [44, 37, 44, 38]}, ["no", "no", "yes", "yes"]
        >>> tree = rt.TreeClassifier().fit(X, y)
        >>> row = {"age": 68, "shoe": 44}
        >>> (cases,) = rt.similar_cases(tree, row, train=X, train_target=y, n_neighbors=1)
        >>> cases.neighbors.tolist()
        [3]
    """
    check_option("n_neighbors", n_neighbors, integer_from(1))
    adapter = adapter_for(model, train, train_target)
    outcomes = as_outcomes(train_target, train)
    finder = case_finder(adapter, train, _encoded(adapter, train), outcomes, n_neighbors)
    rows = _encoded(adapter, X)
    answers = adapter.answer(X, rows)
    outputs = np.empty((len(rows), 0)) if answers.probabilities is None else answers.probabilities
    labels = X.index if isinstance(X, pd.DataFrame) else None
    rows = Rows(finite(rows.values), rows.unknown, labels=labels)
    predictions = adapter.target.decode(answers.predictions).tolist()
    return [SimilarCases(own, outputs[at], finder, rows, at) for at, own in enumerate(predictions)]


def _encoded(adapter: Adapter, X: Table) -> Rows:
    """Encode a table. It need have only the model's inputs, and then the others are missing."""
    rows = adapter.encode(X).copy()
    absent = np.setdiff1d(np.arange(len(adapter.schema.columns)), adapter.columns_in(X))
    rows.values[:, absent] = np.nan
    return rows


def adapter_for(model: AnyModel, reference: Table, y: ArrayLike | None = None) -> Adapter:
    """Adapt any model, or a booster's file, to the rows that it is to be compared on."""
    if as_table(reference).shape[0] == 0:
        raise RuletreeError("The table to compare with has no rows.")
    model = import_model(model, reference) if needs_import(model) else model
    adapter = adapt(with_columns_of(model, reference), reference, y)
    if adapter.predictor is not None and adapter.predictor.is_density:
        raise RuletreeError("This needs a model that predicts a target, and a density does not.")
    if adapter.encode(reference).is_sparse:
        raise RuletreeError("Sparse input is not supported here. Make it dense.")
    return adapter


def case_finder(
    adapter: Adapter, table: Table, rows: Rows, outcomes: pd.Series, n_neighbors: int
) -> NeighbourModel:
    """Make a neighbour model of the rows with an outcome, whose distance follows the model."""
    target, is_known = adapter.target, outcomes.notna().to_numpy()
    if not is_known.any():
        raise RuletreeError("No training row has an outcome.")
    outcomes = outcomes[is_known].infer_objects()
    if target.has_probabilities:  # The past may have outcomes that the model never gives.
        others = set(map(python_scalar, outcomes.unique())) - set(target.classes)
        target = replace(target, classes=(*target.classes, *sorted(others, key=str)))
    target = replace(target, imitates=None, has_sampling_weights=False)
    y, ones = target.encode(outcomes), np.ones(len(target.classes))
    given = LabelledRows(
        adapter.schema, target, Rows(rows.values[is_known]), y, np.ones(len(y)), ones
    )
    training = replace(given, rows=Rows(finite(given.rows.values)))
    asked = given.order[:_MAX_ASKED_ROWS]
    is_input = np.isin(np.arange(len(adapter.schema.columns)), adapter.inputs)
    scales, _ = learn_scales(
        training.take(asked), 1.0 * is_input, _scores(adapter, given.rows.values[asked])
    )
    cases = TrainingCases.of(training, table, is_known)
    voting = Voting(n_neighbors, None, "uniform")
    return NeighbourModel(
        adapter.schema, target, cases, "learnt", 2, True, voting, tuple(ones), scales
    )


def _scores(adapter: Adapter, values: np.ndarray) -> np.ndarray:
    """Return the model's numbers, or the log odds of its commonest classes, or of one of two."""
    if not adapter.target.has_probabilities:
        return adapter.predict_encoded(values)[:, None]
    shares = adapter.probabilities_encoded(values)
    if shares is None:
        shares = 1.0 * (
            adapter.predict_encoded(values)[:, None] == np.arange(len(adapter.target.classes))
        )
    commonest = np.argsort(-shares.mean(axis=0), kind="stable")[shares.shape[1] == 2 : MAX_CLASSES]
    least = _LEAST_PROBABILITY * max(shares[:, commonest].mean(axis=0).min(), 1e-6)
    return logit(np.clip(shares[:, commonest], least, 1 - _LEAST_PROBABILITY))


def finite(values: np.ndarray) -> np.ndarray:
    """Return the values with NaN for each infinity, which has no distance."""
    return np.where(np.isinf(values), np.nan, values)
