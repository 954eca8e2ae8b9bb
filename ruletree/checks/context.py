"""What checks run on: a model, its data, and cached predictions and metrics."""

import warnings
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.tables import Table, as_table, capped, take_rows
from ruletree._base.wording import Label
from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_targets
from ruletree.data.training import LabelledRows
from ruletree.importers.adapter import Adapter, Answers
from ruletree.measures.cross_validation import CrossValidation
from ruletree.measures.row_groups import design_of
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.outcomes.evaluation import Evaluation, Measurement
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Dataset:
    """One of the user's tables, with its true outcomes and which rows share an id."""

    adapter: Adapter
    table: Table
    outcomes: pd.Series
    """The true outcomes. In an audit, some or all may be missing."""
    design: SamplingDesign = INDEPENDENT
    ids: pd.Series | None = None
    """Each row's patient or account, if the user named them."""
    ignored_ids: Table = None
    """Columns of ids that the model was not given."""
    encoded: Rows | None = None
    """`rows`, if they were at hand."""

    def take(self, rows: np.ndarray) -> "Dataset":
        """Return the rows at these positions, with their outcomes and design."""
        table = take_rows(as_table(self.table), rows)
        return Dataset(self.adapter, table, self.outcomes.iloc[rows], self.design[rows])

    @cached_property
    def rows(self) -> Rows:
        """The table, encoded in the model's schema."""
        if self.encoded is not None:
            return self.encoded
        return self.adapter.schema.encode(self.table, warns=False)

    @cached_property
    def columns(self) -> list[int]:
        """The positions in the schema of the columns that were encoded."""
        return list(range(len(self.adapter.schema.columns)))

    @cached_property
    def labelled(self) -> LabelledRows:
        """The encoded rows and outcomes with unit weights. Infinities are capped to be finite."""
        schema, target, rows = self.adapter.schema, self.adapter.target, self.rows
        if not rows.is_sparse:
            rows = Rows(capped(rows.values))
        y = target.encode(self.outcomes)
        return LabelledRows(schema, target, rows, y, np.ones(len(y)), np.ones(len(target.classes)))

    @cached_property
    def rows_by_rule(self) -> list[np.ndarray]:
        """The positions of each rule's rows. Empty for a model that is not made of rules."""
        form = self.adapter.form
        return [] if form is None else list(form.rows_by_rule(self.rows))


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckContext:
    """The input of every check: a model, the rows it is evaluated on, and any training rows."""

    adapter: Adapter
    measured: Dataset
    """The rows that metrics are computed on: the training rows, if no others were held out."""
    measured_on: str
    """What the `measured` rows are: "held-out", "cross-validated", "training" or "audited"."""
    training: Dataset | None = None
    """The training rows, if they are at hand and are not the measured ones."""
    cross_validation: CrossValidation | None = None
    pos_label: Label | None = None
    """The positive class, if the user named one. `measurement.pos_label` is the one in effect."""
    labels: ColumnLabels = NO_LABELS
    includes_rows: bool = False
    """Whether the page may include individual rows, which can be personal data."""
    findings: dict[type, Any] = field(default_factory=dict, init=False)
    """The checks that have been run, by their class."""

    @staticmethod
    def of_fit(
        adapter: Adapter,
        X: Table,
        y: Any,
        X_test: Table = None,
        y_test: Any = (),
        *,
        ids: tuple[pd.Series | None, pd.Series | None] = (None, None),
        ignored_ids: tuple[Table, Table] | None = None,
        weights: tuple[np.ndarray | None, np.ndarray | None] = (None, None),
        encoded: tuple[Rows | None, Rows | None] = (None, None),
        **options: Any,
    ) -> "CheckContext":
        """Make the context of a model fitted on `X`. Each pair is of training and test rows."""
        if adapter.predictor is not None and adapter.predictor.is_density:
            raise RuletreeError(
                "A report needs a model that predicts a target, and a density does not."
            )
        if as_table(X).shape[0] == 0:
            raise RuletreeError("The table has no rows.")
        ignored = ignored_ids or (None, None)
        training = Dataset(
            adapter,
            X,
            as_targets(y, X),
            design_of(ids[0], weights[0]),
            ids[0],
            ignored[0],
            encoded[0],
        )
        options.setdefault("labels", ColumnLabels.of(adapter.schema, adapter.target))
        if not len(y_test):
            how = "cross-validated" if options.get("cross_validation") else "training"
            return CheckContext(adapter=adapter, measured=training, measured_on=how, **options)
        outcomes, design = as_targets(y_test, X_test), design_of(ids[1], weights[1])
        if ids[0] is None and ids[1] is not None:
            # Training ids are then taken to have as many rows as held-out ones, and all alike.
            effect = design_of(ids[1]).effect(np.ones(len(outcomes)))
            training = replace(training, design=replace(training.design, other_effect=effect))
        held_out = Dataset(adapter, X_test, outcomes, design, ids[1], ignored[1], encoded[1])
        return CheckContext(
            adapter=adapter, measured=held_out, measured_on="held-out", training=training, **options
        )

    def with_labels(self, labels: ColumnLabels) -> Self:
        """Return a copy with other display names, which shares the results cached so far."""
        other = copy(self)
        vars(other)["labels"] = labels
        return other

    @property
    def fitted_on(self) -> Dataset:
        """The training rows of a report or a validation, whether or not any were held out."""
        return self.training or self.measured

    @property
    def rule_model(self) -> DecidedByOneRule | Card | None:
        """The model if it is a rule list, a tree or a scorecard, and otherwise None."""
        model = self.adapter.predictor
        return model if isinstance(model, DecidedByOneRule | Card) else None

    @property
    def card(self) -> Scorecard | None:
        """The model, if it is a scorecard for classes."""
        return self.rule_model if isinstance(self.rule_model, Scorecard) else None

    @cached_property
    def answers(self) -> Answers:
        """The model's predictions, probabilities and deciding rules for the measured rows."""
        if self.cross_validation is None:
            return self.adapter.answer(self.measured.table)
        with warnings.catch_warnings(action="ignore"):  # Fitting has already warned.
            return self.adapter.answer(self.measured.table)

    @cached_property
    def own_measurement(self) -> Measurement:
        """The final model's predictions paired with the outcomes, even under cross-validation."""
        answers, rows = self.answers, self.measured
        measurement = self._target.measure(
            rows.outcomes, answers.predictions, answers.probabilities, rows.design, self.pos_label
        )
        return replace(measurement, has_risks=self.adapter.has_risks)

    @cached_property
    def measurement(self) -> Measurement:
        """The predictions and outcomes behind the metrics: out-of-fold, if cross-validated."""
        if self.cross_validation is None:
            return self.own_measurement
        return self.cross_validation.measure(self._target, self.measured.outcomes, self.pos_label)

    @property
    def _target(self) -> Outcome:
        """The model's target. Its positive class defaults to the rarest one in training."""
        target = self.adapter.target
        if self.pos_label is not None:
            return target
        y = target.encode(self.fitted_on.outcomes)
        return target.with_rarest_class(y, np.ones(len(y)))

    @property
    def decisions(self) -> ClassMeasurement:
        """The `measurement` typed as a classifier's, for checks that apply only to classifiers."""
        return cast(ClassMeasurement, self.measurement)

    @cached_property
    def evaluation(self) -> Evaluation:
        """The overall metrics, which are a `Validation` under cross-validation."""
        if self.cross_validation is None:
            return self.measurement.evaluation
        X, y = self.measured.table, self.measured.outcomes
        return self.cross_validation.validation(self.measurement, self.adapter, X, y)

    @property
    def event(self) -> Label | None:
        """The positive class, or None if there is none or it is not among the model's classes."""
        counted = self.measurement.pos_label
        return counted if counted in self.adapter.target.classes else None

    @property
    def is_weighted(self) -> bool:
        """Whether class weights, a cut-off or a goal such as `min_sensitivity` favour a class."""
        parameter = self.adapter.parameter
        # A tree's `threshold` is a string that says how splits are placed, and is no cut-off.
        has_cut_off = isinstance(parameter("threshold"), Real) and parameter("threshold") != 0.5
        return bool(self.adapter.target.classes) and (
            parameter("class_weight") is not None
            or parameter("min_sensitivity") is not None
            or parameter("max_flagged") is not None
            or (self.adapter.predictor is not None and has_cut_off)
            or parameter("scale_pos_weight") not in (None, 1)  # XGBoost's and LightGBM's.
        )

    def one_row_each(self, dataset: Dataset) -> np.ndarray | slice:
        """Return an index that picks one row per id, for a test that needs independent rows."""
        if dataset is self.training:
            return dataset.design.one_of_each(dataset.labelled.order)
        return dataset.design.one_of_each(np.argsort(row_hashes(dataset.rows), kind="stable"))
