"""A fitted model with its training rows and its held-out rows, and what follows from them."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ruletree._base.findings import saved_as
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import (
    Table,
    as_table,
    capped_table,
    column_names,
    python_scalar,
    take_rows,
)
from ruletree._base.wording import Label
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_targets
from ruletree.data.training import ClassWeight, LabelledRows, match_training
from ruletree.estimators.trees import TreeClassifier, TreeRegressor
from ruletree.importers.adapter import Adapter, Answers
from ruletree.measures.calibration import MisstatedRisk
from ruletree.measures.classification import ClassEvaluation
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.cross_validation import CrossValidation
from ruletree.measures.evaluate import MissedSensitivity, counted_class, evaluate_adapted
from ruletree.measures.failing_rules import FailingRules, Outcomes, failing_rules
from ruletree.measures.regression import NumberEvaluation
from ruletree.measures.row_groups import design_of
from ruletree.measures.validation import validation_of
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.rule import Evidence
from ruletree.model.rules.rule_set import (
    DecidedByOneRule,
    RuleSet,
    readable_of,
    unused_classes_note,
)

# On all rows of a large table, the models for comparison would take longer than the model itself.
_MOST_UNSAMPLED = 50_000
_FEWEST_SAMPLED = 10_000
_MOST_SAMPLED = 100_000
_SAMPLED_OF_RAREST = 500
_Rival = TypeVar("_Rival", bound=BaseEstimator)


@dataclass(frozen=True, kw_only=True)
class RequiredSensitivity:
    """The share of one class that a model was fitted to find."""

    label: Label = saved_as("class")
    share: float


@dataclass(frozen=True)
class NothingHeldOut(CodedWarning):
    code = "nothing_held_out"
    is_written: bool = False

    def text(self, labels: ColumnLabels) -> str:
        if self.is_written:
            return "No rows were held out. If they shaped the rules, these figures flatter them."
        return "No rows were held out, so these figures flatter the model."


@dataclass(frozen=True)
class FailedTarget(CodedWarning):
    code = "failed_target"
    message: str

    def text(self, labels: ColumnLabels) -> str:
        return self.message


@dataclass(frozen=True)
class EmptyCard(CodedWarning):
    code = "empty_card"

    def text(self, labels: ColumnLabels) -> str:
        return (
            "The card is empty: allowing for how many were tried, no condition beat chance. More "
            "rows or fewer columns may find one. Or write a score from what is known, and count it."
        )


@dataclass(frozen=True)
class UnusedClasses(CodedWarning):
    code = "unused_classes"
    rules: RuleSet
    has_sensitivity_target: bool

    def text(self, labels: ColumnLabels) -> str:
        return unused_classes_note(self.rules.renamed(labels), self.has_sensitivity_target) or ""


@dataclass(frozen=True, eq=False)
class Holdout:
    adapter: Adapter
    X_train: Table
    y_train: Any
    X_test: Table
    y_test: Any
    pos_label: Label | None = None
    ignored_ids: tuple[Table, Table] | None = None
    """For the training and the held-out rows, id columns that the model was not given."""
    cross_validation: CrossValidation | None = None
    """In place of held-out rows. The model was then fitted on all rows."""
    groups: pd.Series | None = None
    """The patient or account of each training row."""
    test_groups: pd.Series | None = None
    """Likewise of each held-out row."""

    @cached_property
    def training_design(self) -> SamplingDesign:
        if self.groups is None and self.test_groups is not None:
            # Training ids are then taken to have as many rows as held-out ones, and all alike.
            return SamplingDesign(other_effect=self.design.effect(np.ones(len(self.test_groups))))
        return design_of(self.groups)

    @cached_property
    def design(self) -> SamplingDesign:
        """Of the rows that the figures are on."""
        if self.cross_validation is not None:
            return self.cross_validation.folds.design
        return design_of(self.test_groups if self.has_test_rows else self.groups)

    @property
    def has_test_rows(self) -> bool:
        return len(self.y_test) > 0

    @property
    def labels(self) -> ColumnLabels:
        """Those that are saved with the model."""
        return ColumnLabels.of(self.adapter.schema, self.adapter.target)

    @cached_property
    def training(self) -> LabelledRows:
        adapter = self.adapter
        table = capped_table(self.X_train)
        return match_training(table, self.y_train, None, adapter.schema, adapter.target)

    @cached_property
    def training_rows_by_rule(self) -> np.ndarray:
        """For a model that is made of rules, how many each one decides, and last the default."""
        model = readable_of(self.adapter.model)
        deciding_rules = model.deciding_rules(self.training.rows)
        return np.bincount(deciding_rules, minlength=len(model.as_rules()) + 1)

    @property
    def has_other_counts(self) -> bool:
        """Whether the counts of rows that a model's rules carry are not those of these rows."""
        model = readable_of(self.adapter.model)
        if model.target.weighted or model.target.imitates or model.blends:
            return False
        saved = [rule.evidence.weight for rule in model.as_rules().with_default]
        return not np.array_equal(saved, self.training_rows_by_rule)

    @cached_property
    def recounted_model(self) -> DecidedByOneRule:
        """To be shown. A rule set with other counts gets those of the training rows."""
        model = readable_of(self.adapter.model)
        if not (isinstance(model, RuleSet) and self.has_other_counts):
            return model
        deciding_rules = model.deciding_rules(self.training.rows)
        n_classes = len(model.target.classes)
        rules = []
        for index, rule in enumerate(model.with_default):
            y = self.training.y[deciding_rules == index]
            counts = np.bincount(y, minlength=n_classes).astype(float).tolist() if n_classes else []
            evidence = Evidence(float(len(y)), tuple(counts), rule.evidence.probabilities)
            rules.append(replace(rule, evidence=evidence))
        return replace(model, rules=tuple(rules[:-1]), default_rule=rules[-1])

    @property
    def measured_on(self) -> str:
        if self.cross_validation is not None:
            return "cross-validated"
        return "held-out" if self.has_test_rows else "training"

    @cached_property
    def splits(self) -> list["Holdout"]:
        """One for each fold of a cross-validation, and else just this one."""
        if self.cross_validation is None:
            return [self]
        X = as_table(self.X_train)
        y = as_targets(self.y_train, X)
        return [
            Holdout(
                self.adapter,
                take_rows(X, fold.train),
                y.iloc[fold.train],
                take_rows(X, fold.test),
                y.iloc[fold.test],
            )
            for fold in self.cross_validation.folds.folds
        ]

    @cached_property
    def measured_outcomes(self) -> pd.Series:
        """Of the rows that the figures are on, split after split."""
        return pd.concat(as_targets(y, X) for X, y in (each.measured_rows for each in self.splits))

    @cached_property
    def answers(self) -> Answers:
        """On those rows."""
        if self.cross_validation is not None:
            return self.cross_validation.answers
        with warnings.catch_warnings(action="ignore"):  # The evaluation gives them.
            return self.adapter.answer(self.measured_rows[0])

    @property
    def measured_rows(self) -> tuple[Table, Any]:
        """The held-out rows, or without any the training rows."""
        return (self.X_test, self.y_test) if self.has_test_rows else (self.X_train, self.y_train)

    @cached_property
    def encoded_measured_rows(self) -> Rows:
        """For a rival, which takes no infinite number."""
        return self.training.schema.encode(capped_table(self.measured_rows[0]), warns=False)

    @cached_property
    def evaluation(self) -> ClassEvaluation | NumberEvaluation:
        if self.cross_validation is None:
            return evaluate_adapted(self.adapter, *self.measured_rows, self.event, self.design)
        X = as_table(self.X_train)
        y = as_targets(self.y_train, X)
        return validation_of(self.cross_validation, self.adapter, X, y, self.event)

    @cached_property
    def rule_evaluation(self) -> ClassEvaluation | NumberEvaluation:
        """With figures for each rule. Those of a model of all rows can only be on its own rows."""
        if self.cross_validation is None:
            return self.evaluation
        with warnings.catch_warnings(action="ignore"):
            return evaluate_adapted(
                self.adapter, self.X_train, self.y_train, self.event, self.training_design
            )

    @cached_property
    def event(self) -> Label | None:
        """The class that every figure counts. None for numbers, or for means over classes."""
        if self.pos_label is not None:
            return python_scalar(self.pos_label)  # The evaluation checks it.
        return counted_class(self.adapter.target, None, as_targets(self.y_train, self.X_train))

    @property
    def model_event(self) -> Label | None:
        """The class whose risk a picture of the model shows."""
        if card := self.adapter.scorecard:
            return card.pos_label
        return self.event if self.event in self.adapter.target.classes else None

    @property
    def sensitivity_target(self) -> RequiredSensitivity | None:
        share = self.adapter.parameter("min_sensitivity")
        label = self.adapter.target.stated_pos_label()
        if share is None or label is None:
            return None
        return RequiredSensitivity(label=label, share=share)

    @property
    def missed_sensitivity(self) -> MissedSensitivity | None:
        if not isinstance(self.evaluation, ClassEvaluation):
            return None
        return MissedSensitivity.found_in(self.adapter, self.evaluation)

    @property
    def failed_target(self) -> str | None:
        """What the fit said of a sensitivity or a share flagged that it could not reach."""
        return self.adapter.parameter("failed_target_")

    @property
    def is_weighted(self) -> bool:
        """Whether the model was fitted to count errors on some classes more than on others."""
        if not self.adapter.target.classes:
            return False
        parameter = self.adapter.parameter
        # A tree's `threshold` is a word, for how its cuts are placed.
        has_cut_off = isinstance(parameter("threshold"), Real) and parameter("threshold") != 0.5
        return (
            parameter("class_weight") is not None
            or parameter("min_sensitivity") is not None
            or parameter("max_flagged") is not None
            or (self.adapter.predictor is not None and has_cut_off)
            or parameter("scale_pos_weight") not in (None, 1)  # XGBoost's and LightGBM's.
        )

    @property
    def rivals_class_weight(self) -> ClassWeight:
        """The model's own costs if they are known, so that like is compared with like."""
        if not self.is_weighted:
            return None
        given = self.adapter.parameter("class_weight")
        return given if isinstance(given, Mapping) else "balanced"

    @property
    def weighting_note(self) -> str | None:
        """Why a rule may be wrong on most of its rows."""
        if target := self.sensitivity_target:
            outcome = self.labels.outcome_text(target.label)
            aim = f"find at least {target.share:.1%} of the rows with the outcome {outcome}"
        elif (share := self.adapter.parameter("max_flagged")) is not None:
            aim = f"flag at most {share:.1%} of the rows"
        elif self.is_weighted:
            aim = "count errors on some classes more"
        else:
            return None
        return f"The model was fitted to {aim}, and gives up accuracy for that."

    @cached_property
    def failing_rules(self) -> FailingRules | None:
        model = self.adapter.scorecard or self.adapter.readable
        if model is None or not self.has_test_rows:
            return None
        rows = model.schema.encode(self.X_test, model.used_columns, warns=False)
        outcomes = self.measured_outcomes
        if model.target.classes:
            y = model.target.codes(outcomes.to_numpy())
        else:
            y = model.target.encode(outcomes)
        training = Outcomes(self.training.rows, self.training.y, self.training_design)
        held_out = Outcomes(rows, y, self.design)
        return failing_rules(model, training, held_out, is_weighted=self.is_weighted)

    @property
    def prevalence(self) -> float | None:
        """One that the risks were corrected to, so that they are not meant to match these rows."""
        card = self.adapter.scorecard
        return None if card is None else card.prevalence

    @property
    def risks(self) -> np.ndarray | None:
        """The measured rows' probabilities, if those are risks that their outcomes should match."""
        return (
            self.answers.probabilities if self.adapter.has_risks and not self.prevalence else None
        )

    @cached_property
    def misstated_risks(self) -> list[MisstatedRisk]:
        """Of the counted class, or without one of any."""
        if (probabilities := self.risks) is None:
            return []
        target = self.adapter.target
        labels = [self.event] if self.event in target.classes else target.classes
        actual = target.codes(self.measured_outcomes.to_numpy())
        found = (
            MisstatedRisk.found_in(
                label, actual == code, probabilities[:, code], self.design, len(labels)
            )
            for code, label in enumerate(target.classes)
            if label in labels
        )
        return list(filter(None, found))

    @property
    def warnings(self) -> list[CodedWarning]:
        found: list[CodedWarning] = []
        if self.measured_on == "training":
            found.append(NothingHeldOut(self.adapter.target.written))
        if failure := self.failed_target:
            found.append(FailedTarget(failure))
        if missed := self.missed_sensitivity:
            found.append(missed)
        model = self.adapter.predictor
        has_target = self.sensitivity_target is not None
        if isinstance(model, RuleSet) and unused_classes_note(model, has_target):
            found.append(UnusedClasses(model, has_target))
        card = self.adapter.scorecard
        if card is not None and not (card.rules or card.target.written or self.failed_target):
            found.append(EmptyCard())
        if self.failing_rules:
            found.append(self.failing_rules)
        return [*found, *self.misstated_risks]

    def figures_text(self) -> str:
        paragraphs = [self.evaluation.text(f"{self.measured_on} row")]
        if self.weighting_note:
            paragraphs.append(self.weighting_note)
        if self.prevalence:
            paragraphs.append(
                f"Its risks are for a prevalence of {100 * self.prevalence:g}%, so observed over "
                "expected is near 1 only on rows that have it."
            )
        paragraphs += [warning.text(NO_LABELS) for warning in self.warnings]
        return "\n\n".join(paragraphs)

    @cached_property
    def comparison_tree(self) -> TreeClassifier | TreeRegressor:
        """A pruned tree of the rivals' rows."""
        kind = TreeClassifier if self.adapter.target.classes else TreeRegressor
        tree = kind(random_state=0)
        if self.is_weighted:
            tree.set_params(class_weight=self.rivals_class_weight)
        return self.fitted_alike(tree)

    @cached_property
    def rivals_rows(self) -> np.ndarray:
        """The positions of the training rows, or of an even sample of each class of many."""
        training = self.training
        order = training.order
        n_sampled = _FEWEST_SAMPLED
        if training.target.classes:
            sizes = np.bincount(training.y)
            needed = _SAMPLED_OF_RAREST * len(order) // sizes[sizes > 0].min()
            n_sampled = int(np.clip(needed, _FEWEST_SAMPLED, _MOST_SAMPLED))
        if len(order) <= max(n_sampled, _MOST_UNSAMPLED):
            return order
        if training.target.classes:
            order = order[np.argsort(training.y[order].astype(np.uint16), kind="stable")]
        is_sampled = np.zeros(len(order), bool)
        is_sampled[np.linspace(0, len(order) - 1, n_sampled).astype(int)] = True
        if training.target.classes:  # Even the rarest has a row.
            is_sampled[1:] |= np.diff(training.y[order]) > 0
        return order[is_sampled]

    def fitted_alike(self, rival: _Rival) -> _Rival:
        """One of ruletree's estimators, fitted to the rivals' rows in the model's columns."""
        schema = self.adapter.schema
        is_categorical = np.array([column.is_categorical for column in schema.columns])
        rival.set_params(categorical_features=is_categorical if is_categorical.any() else None)
        table = capped_table(self.X_train)
        y = self.y_train
        if len(self.rivals_rows) < len(self.training):
            y = as_targets(y, table).iloc[self.rivals_rows]
            table = take_rows(as_table(table), self.rivals_rows)
        if schema.named and column_names(table):
            table = table.rename(columns=str)[list(schema.positions)]
        with warnings.catch_warnings(action="ignore"):  # The model's own fit has given them.
            return rival.fit(table, y)
