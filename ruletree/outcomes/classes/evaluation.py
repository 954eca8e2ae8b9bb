"""A classifier's metrics: accuracy, each class's precision and recall, AUC and calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from math import ceil, isnan
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import scipy  # Its subpackages load when they are first used.

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.intervals import (
    Estimate,
    auc,
    estimate_columns,
    f1,
    kolmogorov_smirnov,
    largest_share,
    observed_over_expected,
    rate,
    read_estimate,
    with_spread,
)
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label, aligned_lines, count_text, join_words, label_text, plural
from ruletree.outcomes.classes.calibration import CalibrationFigures
from ruletree.outcomes.evaluation import (
    Evaluation,
    Figure,
    Measurement,
    Namer,
    RuleTally,
    RuleTrial,
    Validation,
    Verdict,
    interval_members,
)
from ruletree.outcomes.outcome import Outcome

NO_OUTCOME = -1
"""The code of a row whose class is not known."""

_MAIN_FIGURES = (Figure("accuracy", "Accuracy", ".1%"), Figure("auc", "AUC", ".3f"))
_LEVEL_IF_USELESS = 0.05
_LEVEL_OF_ALL_FALLS = 0.01
_LARGE_FALL = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class ClassEvaluation(Evaluation):
    """How well a classifier decides and ranks.

    Precision, recall, F1 and AUC count `pos_label`. Where that is None they are plain means over
    the classes, in which a class that is never predicted has a precision of 0.

    Attributes:
        accuracy: The share of rows predicted rightly.
        precision: Of the rows predicted to be in the class, the share that are.
        recall: Of the rows in the class, the share predicted to be. Also called sensitivity.
        f1: The harmonic mean of precision and recall.
        auc: The area under the ROC curve. NaN for a model without probabilities.
        gini: Twice that, less 1.
        ks: Kolmogorov and Smirnov's statistic: at the best cut-off, the share of the class that is
            flagged less that of the others.
        observed_over_expected: The rows in the class, over the sum of their probabilities. Above
            1, the model's risks are too low. NaN without risks, or without a `pos_label`.
        baseline: The accuracy of always predicting `majority`.
        majority: The commonest class in these rows.
        pos_label: The positive class.
        confusion_matrix: Rows by actual class, in columns by predicted class, or their weights.
        classes: Each class's rows, precision, recall and other metrics, with intervals.
    """

    accuracy: float
    precision: float
    recall: float
    f1: float
    auc: float
    gini: float
    ks: float
    observed_over_expected: float
    baseline: float
    majority: Label
    pos_label: Label | None
    confusion_matrix: pd.DataFrame
    classes: pd.DataFrame

    def class_estimate(self, label: Label, name: str) -> Estimate:
        """Return one class's "precision", "recall", "f1", "auc" or "observed_over_expected"."""
        return read_estimate(self.classes.iloc[list(self.classes.index).index(label)], name)

    def _figure_tables(self) -> list[list[str]]:
        labels = [label_text(label) for label in self.classes.index]
        by_class = [["Class", "Rows", "Precision", "Recall", "F1"]]
        for label, line in zip(labels, self.classes.to_dict("records"), strict=True):
            figures = (f"{read_estimate(line, name):.1%}" for name in ("precision", "recall", "f1"))
            by_class.append([label, f"{line['rows']:,.0f}", *figures])
        cells, corner = self.confusion_matrix.to_numpy(), "Actual \\ predicted"
        if cells.dtype.kind == "f":
            cells, corner = cells * (self.n_rows / cells.sum()), f"{corner}, weighted"
        confusion = [[corner, *labels]]
        for label, counts in zip(labels, cells, strict=True):
            confusion.append([label, *map(count_text, counts)])
        tables = [
            aligned_lines(self._summary_lines(), left=(0, 1)),
            aligned_lines(by_class, left=(0, 2, 3, 4)),
            aligned_lines(confusion),
        ]
        if self.rules is None:
            return tables
        rules = [["Rule", "Predicts", "Decides", "Right", "Precision"]] + [
            [
                line["rule"],
                "varies" if line["rule"] == "blend" else label_text(line["prediction"]),
                plural(line["rows"], "row"),
                f"{line['right']:,}",
                f"{read_estimate(line, 'precision'):.1%}",
            ]
            for line in self.rules.to_dict("records")
        ]
        return [*tables, aligned_lines(rules, left=(0, 1, 4))]

    def _summary_lines(self) -> list[list[str]]:
        counted = "mean over classes"
        if self.pos_label is not None:
            counted = f"for {label_text(self.pos_label)}"
        lines = [
            ["Accuracy", f"{self.estimate('accuracy'):.1%}"],
            [f"Baseline, always {label_text(self.majority)}", f"{self.estimate('baseline'):.1%}"],
            [f"AUC, {counted}", f"{self.estimate('auc'):.3f}"],
        ]
        if self.pos_label is not None and not isnan(self.auc):
            lines += [[name, f"{self.estimate(name.lower()):.3f}"] for name in ("Gini", "KS")]
        for label in self.classes.index if self.pos_label is None else [self.pos_label]:
            ratio = self.class_estimate(label, "observed_over_expected")
            if not isnan(ratio.value):
                lines.append([f"Observed over expected, for {label_text(label)}", f"{ratio:.2f}"])
        return lines


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassValidation(Validation, ClassEvaluation):
    """The cross-validated figures of a classifier.

    The AUC is the mean over the folds. The other figures pool them.

    Attributes:
        brier: The mean squared error of the probability of `pos_label`.
        calibration_slope: 1 where probabilities are right, and less where they are too extreme.
        calibration: For bands of that probability, the rows, its mean and the observed rate.
    """

    brier: float
    calibration_slope: float
    calibration: pd.DataFrame | None

    _fold_figures = (
        Figure("event_rate", "Event rate", ".1%"),
        *_MAIN_FIGURES,
        Figure("observed_over_expected", "Observed / expected", ".2f"),
    )

    def _summary_lines(self) -> list[list[str]]:
        lines = super()._summary_lines()
        if self.calibration is not None and self.pos_label is not None:
            lines += [
                [f"Brier score, for {label_text(self.pos_label)}", f"{self.estimate('brier'):.3f}"],
                ["Calibration slope", f"{self.estimate('calibration_slope'):.2f}"],
            ]
        return lines


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassMeasurement(Measurement):
    """A classifier's predicted classes and probabilities, with the true classes of the rows.

    In an audit some rows may have `NO_OUTCOME`. Metrics are then taken from `known`.
    """

    labels: Sequence[Label]
    """The classes that the codes stand for: the model's, and then any that it never saw."""

    uses_refits = True
    main_figures = _MAIN_FIGURES
    rule_figure = Figure("precision", "precision", ".1%")
    tested_by = "rows in the rule's class"

    @classmethod
    def of(
        cls, target: Outcome, outcomes: pd.Series, pos_label: Label | None, **members: Any
    ) -> Self:
        """Make a measurement: encode the true outcomes, and choose the positive class.

        With more than two classes there is none unless it is stated. The model may lack it.
        """
        labels, actual = class_codes(outcomes, target.classes)
        if pos_label not in labels[len(target.classes) :]:
            if len(target.classes) == 2:
                pos_label = target.choose_pos_label(pos_label, outcomes)
            else:
                pos_label = target.stated_pos_label(pos_label)
        return cls(actual, labels=labels, pos_label=python_scalar(pos_label), **members)

    @property
    def has_outcome(self) -> np.ndarray:
        """A mask of the rows whose true class is known."""
        return self.actual != NO_OUTCOME

    @cached_property
    def known(self) -> Self:
        """The measurement of the rows whose class is known."""
        return self if self.has_outcome.all() else self[self.has_outcome]

    @property
    def positive(self) -> int:
        """The code of `pos_label`, which must not be None."""
        return self.labels.index(self.pos_label)

    @cached_property
    def is_right(self) -> np.ndarray:
        return self.predicted == self.actual

    @property
    def is_positive(self) -> np.ndarray:
        """A mask of the rows whose true class is `pos_label`."""
        return self.actual == self.positive

    @property
    def is_flagged(self) -> np.ndarray:
        """A mask of the rows that are predicted as `pos_label`."""
        return self.predicted == self.positive

    @property
    def risks(self) -> np.ndarray | None:
        return None if self.pos_label is None else self.probabilities_of(self.positive)

    def probabilities_of(self, code: int) -> np.ndarray | None:
        """Return each row's probability of one class, which is 0 if the model never saw it."""
        if self.outputs is None:
            return None
        return self.outputs[:, code] if code < self.outputs.shape[1] else np.zeros(len(self))

    @cached_property
    def confusion(self) -> np.ndarray:
        """The number of rows by actual class, and then by predicted class."""
        return self._cells(None)

    def _cells(self, weights: np.ndarray | None) -> np.ndarray:
        size = len(self.labels)
        cells = np.bincount(self.actual * size + self.predicted, weights, minlength=size**2)
        return cells.reshape(size, size)

    @cached_property
    def calibration(self) -> CalibrationFigures | None:
        """The calibration of the `risks`, if there are any."""
        if self.risks is None:
            return None
        return CalibrationFigures.of(self.is_positive, self.risks, self.design)

    @property
    def class_evaluation(self) -> ClassEvaluation:
        """`evaluation`, with the type `ClassEvaluation`."""
        return cast(ClassEvaluation, self.evaluation)

    def _evaluate(self) -> Evaluation:
        n_actual = self.confusion.sum(axis=1)
        by_class = [self._class_figures(code) for code in range(len(self.labels))]
        index = pd.Index(self.labels, dtype=object)
        classes = pd.DataFrame([estimate_columns(figures) for figures in by_class], index)
        classes.insert(0, "rows", n_actual)
        if self.pos_label is None:
            occurs = n_actual + self.confusion.sum(axis=0) > 0
            occurring = classes[occurs].fillna({"precision": 0, "recall": 0})
            figures = {name: Estimate(float(occurring[name].mean())) for name in by_class[0]}
            figures["observed_over_expected"] = Estimate()
        else:
            figures = by_class[self.positive]
        accuracies = np.array([refit.design.mean(refit.is_right) for refit in self.refits])
        figures["accuracy"] = with_spread(self.rate(self.is_right), accuracies)
        sizes = np.bincount(self.actual, self.design.relative_weights(len(self)), len(self.labels))
        effect = self.design.without_folds.effect(self.actual == sizes.argmax())
        figures["baseline"] = largest_share(sizes, effect)
        axes = index.rename("actual"), index.rename("predicted")
        return ClassEvaluation(
            n_rows=len(self),
            n_groups=self.design.n_groups,
            rules=None,
            majority=self.labels[int(sizes.argmax())],
            pos_label=self.pos_label,
            confusion_matrix=pd.DataFrame(self._cells(self.design.weights), *axes),
            classes=classes,
            **interval_members(figures),
        )

    def decision_figures(self, code: int) -> dict[str, Estimate]:
        """Estimate the precision, recall and F1 of one class."""
        is_actual, is_predicted = self.actual == code, self.predicted == code
        is_either = is_actual | is_predicted
        is_hit, design = self.is_right[is_either], self.design[is_either]
        return {
            "precision": self.rate(self.is_right, is_predicted),
            "recall": self.rate(self.is_right, is_actual),
            "f1": f1(design.total(is_hit), design.total(~is_hit), design.effect(is_hit)),
        }

    def _class_figures(self, code: int) -> dict[str, Estimate]:
        of_refits = [refit.decision_figures(code) for refit in self.refits]
        figures = {
            name: with_spread(figure, np.array([other[name].value for other in of_refits]))
            for name, figure in self.decision_figures(code).items()
        }
        ratio = Estimate()
        if self.has_risks and (risks := self.probabilities_of(code)) is not None:
            ratio = observed_over_expected(self.actual == code, risks, self.design)
        area, gap = self.class_auc(code), Estimate()
        if (risks := self.probabilities_of(code)) is not None:
            gap = kolmogorov_smirnov(
                self.actual == code, _ranks_in_folds(risks, self.folds), self.design
            )
        gini = Estimate(*(2 * own - 1 for own in astuple(area)))
        return figures | {"auc": area, "gini": gini, "ks": gap, "observed_over_expected": ratio}

    def class_auc(self, code: int) -> Estimate:
        """Estimate the area under the ROC curve of one class against all others."""
        if (risks := self.probabilities_of(code)) is None:
            return Estimate()
        return _auc_within_folds(self.actual == code, risks, self.design, self.folds)

    def fold_estimates(self) -> dict[str, Estimate]:
        events = {} if self.pos_label is None else {"event_rate": self.rate(self.is_positive)}
        return events | self.evaluation.estimates

    def _validation(self, members: dict[str, Any]) -> Validation:
        brier, slope, bins = Estimate(), Estimate(), None
        if calibration := self.calibration:
            brier, slope = calibration.brier, calibration.slope
            bins = pd.DataFrame(
                {"rows": line.rows, "predicted": line.predicted}
                | estimate_columns({"observed": line.observed})
                for line in calibration.bins
            )
        figures = self.evaluation.estimates | {"brier": brier, "calibration_slope": slope}
        return ClassValidation(**members | interval_members(figures), calibration=bins)

    def comparison_figures(self) -> dict[str, Any]:
        figures = super().comparison_figures() | {"recall": self.evaluation.estimate("recall")}
        return (
            figures
            if self.pos_label is None
            else figures | {"flagged": self.design.mean(self.is_flagged)}
        )

    # Single rules.

    def rule_estimate(self, rows: np.ndarray) -> Estimate:
        return self.rate(self.is_right, rows)

    def rule_columns(self, rows: np.ndarray) -> dict[str, float]:
        return {"right": int(self.is_right[rows].sum())} | super().rule_columns(rows)

    def rule_failures(self, trial: RuleTrial) -> Iterator[tuple[RuleTally, str]]:
        """Find the rules that have become useless or far less precise, by Fisher's exact test."""
        rules, training_y, training_design, n_tests, only_lean = trial
        for rule in rules:
            code, actual = self.labels.index(rule.prediction), self.actual[rule.rows]
            was_right, is_right = training_y[rule.training_rows] == code, actual == code
            # A rule is useless if its precision is below `par`: its class's share of all rows if
            # it is a scorecard's, or else the largest share of another class in its own rows.
            if only_lean:
                par = self.confusion[code].sum() / len(self)
            else:
                par = np.bincount(actual[~is_right]).max(initial=0) / len(actual)
            design = self.design[rule.rows]
            precision = rate(is_right, design)
            is_useless = precision.value < par
            if not is_useless and was_right.mean() - precision.value < _LARGE_FALL:
                continue
            n_were_right, n_before = training_design[rule.training_rows].counts(was_right)
            n_right, n_now = design.counts(is_right)
            n_all, n_all_right = n_before + n_now, n_were_right + n_right
            p_value = scipy.stats.hypergeom.cdf(n_right, n_all, n_all_right, n_now)
            has_fallen = p_value < (
                _LEVEL_IF_USELESS if is_useless else _LEVEL_OF_ALL_FALLS / n_tests
            )
            # A written rule can be plainly wrong from the start, without any fall.
            if has_fallen or (not only_lean and precision.high < min(par, 0.5)):
                counts = f"{is_right.sum():,} of {len(actual):,}"
                yield rule, f"it is right on {counts}, against {was_right.mean():.0%} in training"

    @staticmethod
    def test_side_text(cells: Sequence[float]) -> str:
        return f"{count_text(cells[0])} of {count_text(sum(cells))}"

    # The first screen of a report.

    def verdict(self, name_of: Namer, aims_at_ranking: bool) -> Verdict:
        figures = self.class_evaluation
        baseline = f"always saying {name_of(figures.majority)}"
        least_auc = figures.estimate("auc").low
        if figures.estimate("accuracy").low > figures.baseline:
            return Verdict.against(baseline, True)
        # Without an AUC, recalls decide. Always giving one class makes them add up to 1.
        finds_more = least_auc > 0.5 or (
            isnan(least_auc) and figures.classes["recall_low"].sum() > 1
        )
        if aims_at_ranking and finds_more and len(np.unique(self.predicted)) > 1:
            return Verdict(
                True, f"It finds cases that {baseline} would miss, at the cost of false alarms"
            )
        if least_auc > 0.5:
            return Verdict(
                aims_at_ranking,
                f"It ranks risks, but its decisions are not shown to beat {baseline}",
            )
        return Verdict.against(baseline, False)

    def result_clause(self, name_of: Namer) -> str:
        n_found, n_actual = self.confusion.diagonal(), self.confusion.sum(axis=1)
        majority = self.class_evaluation.majority
        opening = f"always saying {name_of(majority)}"
        if self.pos_label is not None:
            n_hits, n_events = n_found[self.positive], n_actual[self.positive]
            n_alarms, n_others = self.is_flagged.sum() - n_hits, len(self) - n_events
            events = f"{n_events:,} with the outcome {name_of(self.pos_label)}"
            if majority == self.pos_label:
                return (
                    f"{opening} finds all {events}, and wrongly flags the other {n_others:,}. This "
                    f"model finds {n_hits:,}, and wrongly flags {n_alarms:,}."
                )
            text = (
                f"{opening} finds 0 of the {events}. This model finds {n_hits:,}, and wrongly "
                f"flags {n_alarms:,} of the other {n_others:,}."
            )
            if 0 < n_hits < n_alarms and self.design.weights is None:
                price = ceil(10 * n_alarms / n_hits) / 10
                text += f" That pays if missing one is worse than {price:,g} false alarms."
            return text
        n_usual = n_actual[self.labels.index(majority)]
        text = f"{opening} is right on {n_usual:,}. This model is right on {n_found.sum():,}."
        worst = min(
            np.flatnonzero(n_actual).tolist(), key=lambda code: n_found[code] / n_actual[code]
        )
        if n_found[worst] == n_actual[worst]:
            return text
        return (
            f"{text} It does worst on the outcome {name_of(self.labels[worst])}, and finds "
            f"{n_found[worst]:,} of those {n_actual[worst]:,}."
        )

    def summary(self, rows_text: str, name_of: Namer, *, is_constant: bool) -> list[str]:
        figures = self.evaluation.estimates
        texts = [
            f"On {rows_text} it is right on {figures['accuracy'].phrase()}. Always giving the "
            f"commonest class is right on {figures['baseline'].value:.1%}."
        ]
        if self.pos_label is not None and self.is_positive.any():
            outcome = name_of(self.pos_label)
            texts.append(
                f"It finds {figures['recall']:.1%} of the rows with the outcome {outcome}."
            )
            if not isnan(figures["precision"].value):
                texts[-1] += f" When it says so, it is right on {figures['precision']:.1%}."
            if self.is_flagged.any() and not self.is_flagged.all():
                missed = self.rate(self.is_positive, ~self.is_flagged).value
                texts.append(
                    f"It flags {self.design.mean(self.is_flagged):.1%} of the rows. Of the rest, "
                    f"{missed:.1%} have that outcome."
                )
        if not (is_constant or isnan(figures["auc"].low)):
            texts.append(f"Its AUC, for how well it ranks, is {figures['auc']:.3f}.")
        return texts


def class_codes(outcomes: pd.Series, classes: tuple[Label, ...]) -> tuple[list[Label], np.ndarray]:
    """Return the model's classes followed by any that it never saw, and each row's code there."""
    positions, found = pd.factorize(outcomes)
    distinct = [python_scalar(label) for label in found]
    unseen = sorted((label for label in distinct if label not in classes), key=str)
    if unseen and len(unseen) == len(distinct):
        error = unknown_name_error("class", unseen[0], classes)
        raise RuletreeError(f"No label is a class of the model. {error}")
    if unseen:
        listed = join_words(map(repr, unseen[:5]), "or")
        warn(f"The model never saw the class {listed}, so it gets those rows wrong.")
    labels = [*classes, *unseen]
    # A missing outcome has the position -1, which is the last.
    return labels, np.array([*map(labels.index, distinct), NO_OUTCOME])[positions]


def _ranks_in_folds(scores: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
    ranks = scores.astype(float)
    for rows in () if folds is None else (folds == fold for fold in np.unique(folds)):
        ranks[rows] = (scipy.stats.rankdata(scores[rows]) - 0.5) / rows.sum()
    return ranks


def _auc_within_folds(
    is_positive: np.ndarray, scores: np.ndarray, design: SamplingDesign, folds: np.ndarray | None
) -> Estimate:
    """Estimate the mean of the folds' AUCs, with the interval of the rows' ranks in their folds.

    The scores of two folds are not compared. A fold with more events leaves fewer to learn from,
    so its scores are lower, and pooling them would put a model without skill below one half.
    """
    areas = []
    for fold in () if folds is None else np.unique(folds):
        rows = folds == fold
        if np.ptp(is_positive[rows].astype(int)):
            areas.append(auc(is_positive[rows], scores[rows], design[rows]).value)
    if not areas:
        return auc(is_positive, scores, design)
    area = float(np.mean(areas))
    pooled = auc(is_positive, _ranks_in_folds(scores, folds), design)
    low, high = np.clip(np.array([pooled.low, pooled.high]) + area - pooled.value, 0, 1).tolist()
    return Estimate(area, low, high)
