"""How well a classifier does on labelled rows."""

from dataclasses import dataclass
from math import isnan

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ruletree._base.intervals import (
    Estimate,
    auc,
    estimate_columns,
    f1,
    largest_share,
    observed_over_expected,
    rate,
    read_estimate,
    with_spread,
)
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label, aligned_lines, label_text, plural
from ruletree.measures.result import Evaluation


@dataclass(frozen=True, eq=False, repr=False)
class ClassEvaluation(Evaluation):
    """Precision, recall, F1 and AUC count `pos_label`. Where that is None they are plain means
    over the classes, in which a class that is never predicted has a precision of 0.

    Attributes:
        accuracy: The share of rows predicted rightly.
        precision: Of the rows predicted to be in the class, the share that are.
        recall: Of the rows in the class, the share predicted to be. Also called sensitivity.
        f1: The harmonic mean of those two.
        auc: The area under the ROC curve. NaN for a model without probabilities.
        observed_over_expected: The rows in the class, over the sum of their probabilities. Above
            1, the model's risks are too low. NaN without risks, or without a `pos_label`.
        baseline: The accuracy of always predicting `majority`.
        majority: The commonest class in these rows.
        pos_label: The class that is counted.
        confusion_matrix: Rows by actual class, in columns by predicted class.
        classes: Each class's rows and those figures, with intervals.
    """

    accuracy: float
    precision: float
    recall: float
    f1: float
    auc: float
    observed_over_expected: float
    baseline: float
    majority: Label
    pos_label: Label | None
    confusion_matrix: pd.DataFrame
    classes: pd.DataFrame

    def class_estimate(self, label: Label, name: str) -> Estimate:
        """One class's "precision", "recall", "f1", "auc" or "observed_over_expected"."""
        return read_estimate(self.classes.iloc[list(self.classes.index).index(label)], name)

    def _tables(self) -> list[list[str]]:
        tables = [
            aligned_lines(self._summary_lines(), left=(0, 1)),
            self._class_table(),
            self._confusion_table(),
        ]
        return tables if self.rules is None else [*tables, _rule_table(self.rules)]

    def _summary_lines(self) -> list[list[str]]:
        counted = "mean over classes"
        if self.pos_label is not None:
            counted = f"for {label_text(self.pos_label)}"
        lines = [
            ["Accuracy", f"{self.estimate('accuracy'):.1%}"],
            [f"Baseline, always {label_text(self.majority)}", f"{self.estimate('baseline'):.1%}"],
            [f"AUC, {counted}", f"{self.estimate('auc'):.3f}"],
        ]
        of_classes = self.classes.index if self.pos_label is None else [self.pos_label]
        for label in of_classes:
            ratio = self.class_estimate(label, "observed_over_expected")
            if not isnan(ratio.value):
                lines.append([f"Observed over expected, for {label_text(label)}", f"{ratio:.2f}"])
        return lines

    def _class_table(self) -> list[str]:
        lines = [["Class", "Rows", "Precision", "Recall", "F1"]]
        for label, line in zip(self.classes.index, self.classes.to_dict("records"), strict=True):
            figures = (f"{read_estimate(line, name):.1%}" for name in ("precision", "recall", "f1"))
            lines.append([label_text(label), f"{line['rows']:,.0f}", *figures])
        return aligned_lines(lines, left=(0, 2, 3, 4))

    def _confusion_table(self) -> list[str]:
        labels = [label_text(label) for label in self.confusion_matrix.index]
        lines = [["Actual \\ predicted", *labels]]
        for label, counts in zip(labels, self.confusion_matrix.to_numpy(), strict=True):
            lines.append([label, *(f"{count:,}" for count in counts)])
        return aligned_lines(lines)


def _rule_table(rules: pd.DataFrame) -> list[str]:
    lines = [
        [
            line["rule"],
            "varies" if line["rule"] == "blend" else label_text(line["prediction"]),
            plural(line["rows"], "row"),
            f"{line['right']:,}",
            f"{read_estimate(line, 'precision'):.1%}",
        ]
        for line in rules.to_dict("records")
    ]
    header = ["Rule", "Predicts", "Decides", "Right", "Precision"]
    return aligned_lines([header, *lines], left=(0, 1, 4))


def _auc_within_folds(
    is_positive: np.ndarray, scores: np.ndarray, design: SamplingDesign, folds: np.ndarray | None
) -> Estimate:
    """The mean of the folds' AUCs, with the interval of the rows' ranks within their folds.

    The scores of two folds are not compared. A fold with more events leaves fewer to learn from,
    so its scores are lower, and pooling them would put a model without skill below one half.
    """
    if folds is None:
        return auc(is_positive, scores, design)
    ranks = np.empty(len(scores))
    areas = []
    for fold in np.unique(folds):
        rows = folds == fold
        ranks[rows] = (rankdata(scores[rows]) - 0.5) / rows.sum()
        if np.ptp(is_positive[rows].astype(int)):
            areas.append(auc(is_positive[rows], scores[rows]).value)
    if not areas:
        return auc(is_positive, scores, design)
    area = float(np.mean(areas))
    pooled = auc(is_positive, ranks, design)
    low, high = np.clip(np.array([pooled.low, pooled.high]) + area - pooled.value, 0, 1).tolist()
    return Estimate(area, low, high)


def confusion_counts(actual: np.ndarray, predicted: np.ndarray, n_labels: int) -> np.ndarray:
    """The rows by actual class code, and then by predicted one."""
    cells = np.bincount(actual * n_labels + predicted, minlength=n_labels**2)
    return cells.reshape(n_labels, n_labels)


def _shares(confusions: np.ndarray, code: int) -> dict[str, np.ndarray]:
    """Those figures of each confusion matrix that count one class."""
    n_right = confusions[:, code, code]
    n_actual, n_predicted = confusions[:, code].sum(axis=1), confusions[:, :, code].sum(axis=1)
    with np.errstate(invalid="ignore"):
        return {
            "precision": n_right / n_predicted,
            "recall": n_right / n_actual,
            "f1": 2 * n_right / (n_actual + n_predicted),
        }


def evaluate_classes(
    actual: np.ndarray,
    predicted: np.ndarray,
    probabilities: np.ndarray | None,
    labels: list[Label],
    pos_label: Label | None,
    rules: pd.DataFrame | None,
    design: SamplingDesign = INDEPENDENT,
    folds: np.ndarray | None = None,
    *,
    has_risks: bool = True,
    fold_confusions: np.ndarray | None = None,
) -> ClassEvaluation:
    """`actual` and `predicted` are positions in `labels`, as the columns of `probabilities` are.

    `folds` gives each row's fold, if several models made the predictions, and `fold_confusions`
    are as `CrossValidation` has them. Without `has_risks`, probabilities only mark the decision.
    """
    n_rows = len(actual)
    n_labels = len(labels)
    confusion = confusion_counts(actual, predicted, n_labels)
    n_right = confusion.diagonal()
    n_actual = confusion.sum(axis=1)
    n_predicted = confusion.sum(axis=0)
    is_right = actual == predicted

    def class_figures(code: int) -> dict[str, Estimate]:
        n_errors = n_actual[code] + n_predicted[code] - 2 * n_right[code]
        is_actual, is_predicted = actual == code, predicted == code
        is_either = is_actual | is_predicted
        area = ratio = Estimate()
        if probabilities is not None:
            area = _auc_within_folds(is_actual, probabilities[:, code], design, folds)
        if probabilities is not None and has_risks:
            ratio = observed_over_expected(is_actual, probabilities[:, code], design)
        return {
            "precision": rate(is_right[is_predicted], design[is_predicted]),
            "recall": rate(is_right[is_actual], design[is_actual]),
            "f1": f1(n_right[code], n_errors, design[is_either].effect(is_right[is_either])),
            "auc": area,
            "observed_over_expected": ratio,
        }

    by_class = [class_figures(code) for code in range(n_labels)]
    accuracy = rate(is_right, design)
    if fold_confusions is not None:
        accuracy = with_spread(accuracy, fold_confusions.trace(0, 1, 2) / fold_confusions[0].sum())
        for code, of_class in enumerate(by_class):
            for name, shares in _shares(fold_confusions, code).items():
                of_class[name] = with_spread(of_class[name], shares)
    index = pd.Index(labels, dtype=object)
    classes = pd.DataFrame([estimate_columns(figures) for figures in by_class], index)
    classes.insert(0, "rows", n_actual)
    if pos_label is None:
        occurring = classes[n_actual + n_predicted > 0].fillna({"precision": 0, "recall": 0})
        figures = {name: Estimate(float(occurring[name].mean())) for name in by_class[0]}
        figures["observed_over_expected"] = Estimate()
    else:
        figures = dict(by_class[labels.index(pos_label)])
    figures["accuracy"] = accuracy
    figures["baseline"] = largest_share(
        n_actual, design.without_folds.effect(actual == n_actual.argmax())
    )
    return ClassEvaluation(
        n_rows=n_rows,
        n_groups=design.n_groups,
        intervals={name: (figure.low, figure.high) for name, figure in figures.items()},
        rules=rules,
        majority=labels[n_actual.argmax()],
        pos_label=pos_label,
        confusion_matrix=pd.DataFrame(confusion, index.rename("actual"), index.rename("predicted")),
        classes=classes,
        **{name: figure.value for name, figure in figures.items()},
    )
