"""A comparison of the model with simple benchmark models (rivals) fitted to the same rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from ruletree._base.findings import not_saved, saved_if_present
from ruletree._base.tables import capped, capped_table, column_names, take_rows
from ruletree._base.wording import plural
from ruletree.checks.base import Check
from ruletree.checks.blocks import estimate_cell
from ruletree.checks.context import CheckContext, Dataset
from ruletree.data.training import LabelledRows
from ruletree.estimators.scorecards import ScorecardClassifier
from ruletree.estimators.trees import TreeClassifier, TreeRegressor, TreeSurvival
from ruletree.importers.adapter import final_estimator
from ruletree.measures.cross_validation import align_outputs, fit_weighted
from ruletree.model.core.predictor import is_own, predictor_of
from ruletree.outcomes.classes.cut_off import CutOff
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.evaluation import Measurement
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.number.outcome import Number
from ruletree.pages.page import Block, Cell, TableBlock

# On all rows of a large table, the rivals would take longer than the model itself.
_MOST_UNSAMPLED = 50_000
_FEWEST_SAMPLED = 10_000
_MOST_SAMPLED = 100_000
_SAMPLED_OF_RAREST = 500
_COX_RIDGE = 5.0


class _CoxRegression(BaseEstimator):
    """Cox regression with a ridge on encoded rows, predicting the risk by `target`'s horizon."""

    def __init__(self, target: Any = None, fit_intercept: bool = True) -> None:
        self.target, self.fit_intercept = target, fit_intercept

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight

        def rates(exposures: np.ndarray) -> np.ndarray:
            poisson = PoissonRegressor(alpha=_COX_RIDGE / exposures.sum(), max_iter=300)
            self.poisson_ = poisson.fit(X, (y >= 0) / exposures, exposures * weights)
            return poisson.predict(X)

        rates(self.target.refitted(y, weights, rates, n_rounds=2).exposures(y))
        self.coef_ = self.poisson_.coef_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return -np.expm1(-self.poisson_.predict(X))


_RIVALS = {
    Classes: {
        "Always the commonest class": DummyClassifier(),
        "Pruned C4.5 tree": TreeClassifier(random_state=0),
        "Logistic regression": LogisticRegression(max_iter=500),
    },
    Number: {
        "Always the mean": DummyRegressor(),
        "Pruned regression tree": TreeRegressor(random_state=0),
        "Linear regression (ridge)": Ridge(),
    },
    FollowUp: {
        "One risk for all": TreeSurvival(max_leaf_nodes=1, pruning=None),
        "Pruned survival tree": TreeSurvival(),
        "Cox regression (ridge)": _CoxRegression(),
    },
}
"""For each kind of outcome, the baseline, the tree and the linear model, by their titles."""


class ComparedModel(NamedTuple):
    """One model in the comparison table: its title, its size in words, and its predictions."""

    title: str
    size: str
    measurement: Measurement


@dataclass(frozen=True, kw_only=True)
class Rivals(Check[CheckContext]):
    """Compares the model with a constant baseline, a pruned tree, a linear model and a scorecard.

    If the model favours a class, these rivals get class weights, and flag as many rows as it does.
    """

    name = "comparison"
    section = "Comparison"
    json_path = ()

    comparison: list[dict[str, Any]]
    rivals_sampled_rows: int | None = saved_if_present()
    """The number of training rows that the rivals were fitted to, where those are not all."""
    models: list[ComparedModel] = not_saved()
    tree: BaseEstimator = not_saved()
    """The rival tree, of the last fold if there are folds."""

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        target, own = context.adapter.target, context.adapter.predictor
        splits = [(context.fitted_on, context.measured)]
        if context.cross_validation is not None:
            take, folds = context.measured.take, context.cross_validation.folds.folds
            splits = [(take(fold.train), take(fold.test)) for fold in folds]
        baseline, tree, linear = _RIVALS[type(target)].items()
        rivals = [baseline, tree]
        if all(np.ptp(training.labelled.y) > 0 for training, _ in splits):
            rivals.append(linear)
            if len(target.classes) == 2 and context.card is None:
                rivals.append(("Scorecard", ScorecardClassifier()))
        own_size = "" if own is None else own.size_text
        models = [ComparedModel("This model", own_size, context.measurement)]
        fits = []
        with warnings.catch_warnings(action="ignore"):  # The model's own fit has already warned.
            for title, rival in rivals:
                outputs = []
                for training, measured in splits:
                    fitted = _fit(rival, training, context)
                    outputs.append(_outputs(fitted, measured))
                measurement = _measure(np.vstack(outputs), context, is_cut=title != baseline[0])
                size = "" if title == baseline[0] else _size_text(fitted)
                models.append(ComparedModel(title, size, measurement))
                fits.append(fitted)
        last = splits[-1][0].labelled
        n_sampled = len(rival_rows(last))
        return cls(
            comparison=[
                {"model": title, "size": size, **measurement.comparison_figures()}
                for title, size, measurement in models
            ],
            rivals_sampled_rows=n_sampled if n_sampled < len(last) else None,
            models=models,
            tree=fits[1],
        )

    @property
    def baseline(self) -> ComparedModel:
        """The rival that gives every row the same answer."""
        return self.models[1]

    def blocks(self, context: CheckContext) -> list[Block]:
        figures, event = context.measurement.main_figures, context.measurement.pos_label
        header = ["Model", "Size", *(figure.heading for figure in figures)]
        lines: list[list[Cell]] = []
        for line in self.comparison:
            cells = [estimate_cell(line[name], style) for name, _, style in figures]
            if event is not None:
                cells += [estimate_cell(line["recall"]), f"{line['flagged']:.1%}"]
            lines.append([line["model"], line["size"], *cells])
        if "AUC" in header:  # One answer for all ranks nothing, whatever the rows.
            lines[1][header.index("AUC")] = "0.500"
        if event is not None:
            header += [f"{verb} {context.labels.outcome(event)}" for verb in ("Finds", "Says")]

        method = "Each model was fitted to the same training rows, and is measured"
        if self.rivals_sampled_rows:
            method = (
                f"The other models were fitted to a sample of {self.rivals_sampled_rows:,} "
                "training rows, and might do better with all. Each is measured"
            )
        method += f" on the same {context.measured_on} rows."
        if context.is_weighted:
            method += " The tree and the regression weight the classes too."
        if context.is_weighted and event is not None:
            method += (
                f" Each rival is cut to say {context.labels.outcome_text(event)} as often as "
                "this model does, or as nearly as its probabilities allow."
            )
        return [method, TableBlock(header, lines, n_prose_columns=2)]


def rival_tree(context: CheckContext) -> tuple[BaseEstimator, np.ndarray]:
    """Return the benchmark tree of the training set, and the positions of the rows it used."""
    tree = Rivals.of(context).tree
    if context.cross_validation is not None:
        with warnings.catch_warnings(action="ignore"):  # The model's own fit has already warned.
            tree = _fit(tree, context.fitted_on, context)
    return tree, rival_rows(context.fitted_on.labelled)


def rival_rows(training: LabelledRows) -> np.ndarray:
    """Return the positions of the rows to fit rivals on: all, or a stratified sample if many."""
    order, strata = training.order, training.target.strata(training.y)
    sizes = np.bincount(strata)
    needed = _SAMPLED_OF_RAREST * len(order) // sizes[sizes > 0].min()
    n_sampled = int(np.clip(needed, _FEWEST_SAMPLED, _MOST_SAMPLED))
    if len(order) <= max(n_sampled, _MOST_UNSAMPLED):
        return order
    order = order[np.argsort(strata[order].astype(np.uint16), kind="stable")]
    is_sampled = np.zeros(len(order), bool)
    is_sampled[np.linspace(0, len(order) - 1, n_sampled).astype(int)] = True
    is_sampled[1:] |= np.diff(strata[order]) > 0  # Even the rarest class has a row.
    return order[is_sampled]


def _fit(rival: BaseEstimator, dataset: Dataset, context: CheckContext) -> BaseEstimator:
    """Fit a clone of a rival: ruletree's on the raw table, and scikit-learn's on encoded rows."""
    rival, training, schema = clone(rival), dataset.labelled, context.adapter.schema
    rows = rival_rows(training)
    design = dataset.design[rows]
    # A card's points and risks do not depend on class weights, so it needs none.
    if context.is_weighted and isinstance(rival, TreeClassifier | LogisticRegression):
        costs = context.adapter.parameter("class_weight")
        if isinstance(costs, Mapping) and not is_own(rival):
            costs = {at: costs.get(label, 1) for at, label in enumerate(training.target.classes)}
        rival.set_params(class_weight=costs if isinstance(costs, Mapping) else "balanced")
    if isinstance(target := context.adapter.target, FollowUp):
        rival.set_params(**{"horizon": target.horizon} if is_own(rival) else {"target": target})
    if not is_own(rival):
        if "fit_intercept" in rival.get_params():
            rival = make_pipeline(_encoder(training), rival)
        return fit_weighted(rival, training.rows.values[rows], training.y[rows], design)
    is_categorical = np.array([column.is_categorical for column in schema.columns])
    rival.set_params(categorical_features=is_categorical if is_categorical.any() else None)
    table, y = capped_table(dataset.table), dataset.outcomes
    if len(rows) < len(training):
        table, y = take_rows(table, rows), y.iloc[rows]
    if schema.named and column_names(table):
        table = table.rename(columns=str)[list(schema.positions)]
    return fit_weighted(
        rival, table, y, design[np.argsort(rows)] if len(rows) == len(training) else design
    )


def _encoder(training: LabelledRows) -> BaseEstimator:
    """Make the step that imputes, scales and one-hot encodes the columns for a linear model."""
    if training.rows.is_sparse:
        return MaxAbsScaler()
    is_categorical = np.array([column.has_categories for column in training.schema.columns])
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    categories = OneHotEncoder(handle_unknown="ignore", max_categories=200)
    return make_column_transformer((numbers, ~is_categorical), (categories, is_categorical))


def _outputs(rival: BaseEstimator, measured: Dataset) -> np.ndarray:
    """Return a rival's probabilities in the model's class order, or its numeric predictions."""
    target, rows = measured.adapter.target, measured.rows
    if is_own(rival):
        model = predictor_of(rival)
        outputs = model.outputs(model.encode(capped_table(measured.table)))
        return align_outputs(outputs, model.target.classes, target)
    values = rows.values if rows.is_sparse else capped(rows.values)
    if not hasattr(rival, "predict_proba"):
        return rival.predict(values)[:, None]
    classes = target.decode(rival.classes_).tolist()
    return align_outputs(rival.predict_proba(values), classes, target)


def _size_text(rival: BaseEstimator) -> str:
    if is_own(rival):
        return predictor_of(rival).size_text
    last = final_estimator(rival)
    return plural(last.coef_.size, "coefficient") if hasattr(last, "coef_") else ""


def _measure(outputs: np.ndarray, context: CheckContext, *, is_cut: bool) -> Measurement:
    """Measure a rival. With `is_cut`, it flags as many rows as a model that favours a class."""
    predicted = context.adapter.target.decide(outputs)
    if is_cut and context.is_weighted and context.event is not None:
        own = context.decisions
        risks = np.sort(outputs[:, own.positive])
        # Tied probabilities may rule out an exact match, so take the cut-off that comes nearest.
        cut_offs = np.append(np.unique(risks), np.inf)
        n_flagged = len(risks) - np.searchsorted(risks, cut_offs)
        nearest = cut_offs[np.abs(n_flagged - own.is_flagged.sum()).argmin()]
        predicted = CutOff(own.positive, float(nearest)).decide(outputs)
    return replace(
        context.measurement, predicted=predicted, outputs=outputs, has_risks=False, refits=()
    )
