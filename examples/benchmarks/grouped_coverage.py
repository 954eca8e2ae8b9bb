"""How often intervals hold the truth where rows depend on each other, on synthetic patients.

Rows depend on each other if they are of one patient, or if each helps to fit the model that
predicts the other. A figure's true value is that of the fitted model on many more patients.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from simulation import print_header, print_line, run
from sklearn.tree import DecisionTreeRegressor

from ruletree._base.intervals import rate
from ruletree._base.sampling_design import SamplingDesign
from ruletree.evaluation.calibration import CalibrationFigures
from ruletree.evaluation.classification import confusion_counts, evaluate_classes
from ruletree.evaluation.folds import make_folds
from ruletree.evaluation.regression import evaluate_numbers, rule_mean

DRAWS = 300
VISITS = {
    "one visit": lambda random, n: np.ones(n, int),
    "20 visits": lambda random, n: np.full(n, 20),
    "unequal visits": lambda random, n: np.ceil(random.lognormal(1.5, 1, n)).astype(int),
}
CLASS_FIGURES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "auc": "AUC",
    "baseline": "Baseline accuracy",
    "observed_over_expected": "Observed over expected",
}
NUMBER_FIGURES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "baseline": "Baseline RMSE"}


@dataclass
class Patients:
    """Five normal columns, of which the first may tell the outcome."""

    visits: str
    likeness: float
    """The correlation within a patient, of each column and of the outcome's noise."""
    signal: float
    cut: float | None
    """In standard deviations, above which the outcome is an event. None for a number."""

    def __str__(self):
        outcome = {1: "constant", 0: "independent"}.get(self.likeness, "correlated")
        events = f", cut at {self.cut}" if self.cut else ""
        return f"{self.visits}, {outcome}, {'signal' if self.signal else 'noise'}{events}"

    def draw(self, random, n_patients, visits=None):
        groups = np.repeat(np.arange(n_patients), VISITS[visits or self.visits](random, n_patients))
        values = np.sqrt(self.likeness) * random.normal(size=(n_patients, 6))[groups]
        values += np.sqrt(1 - self.likeness) * random.normal(size=values.shape)
        y = (self.signal * values[:, 0] + values[:, 5]) / np.hypot(self.signal, 1)
        return values[:, :5], y if self.cut is None else (y > self.cut).astype(int), groups


def decided(risks):
    return (risks > 0.4).astype(int)


def figures(y, outputs, is_in_rule, design, **of_folds):
    """Every figure of an evaluation, by its title."""
    if y.dtype.kind == "f":
        evaluation = evaluate_numbers(y, outputs, None, design)
        found = {title: evaluation.estimate(name) for name, title in NUMBER_FIGURES.items()}
        if is_in_rule is not None:
            found["A rule's mean"] = rule_mean(y, np.flatnonzero(is_in_rule), design)
        return found
    probabilities = np.column_stack([1 - outputs, outputs])
    evaluation = evaluate_classes(
        y, decided(outputs), probabilities, [0, 1], 1, None, design, **of_folds
    )
    found = {title: evaluation.estimate(name) for name, title in CLASS_FIGURES.items()}
    calibration = CalibrationFigures.of(y == 1, outputs, design)
    found |= {"Brier score": calibration.brier, "Calibration slope": calibration.slope}
    if is_in_rule is not None:
        found["A rule's event rate"] = rate(y[is_in_rule], design[is_in_rule])
    return found


def coverages(samples, truths):
    """Samples that get no interval, or whose true value is too uncertain, are not counted."""
    for title in samples[0]:
        pairs = [(found[title], true[title]) for found, true in zip(samples, truths, strict=True)]
        holds = [
            found.low <= true.value <= found.high
            for found, true in pairs
            if true.high - true.low < (found.high - found.low) / 2
        ]
        if len(holds) >= len(samples) / 4:
            yield title, np.mean(holds)


def better_than_guessing(found):
    """By each of the report's tests."""
    if "R²" in found:
        return {"by R²": found["R²"].low > 0}
    beats_baseline = found["Accuracy"].low > found["Baseline accuracy"].value
    return {"by accuracy": beats_baseline, "by AUC": found["AUC"].low > 0.5}


def results(samples, truths, patients, kind, cell):
    for title, covered in coverages(samples, truths):
        yield (kind, title), cell, covered
    if not patients.signal:
        for test, said in pd.DataFrame(map(better_than_guessing, samples)).mean().items():
            yield (kind, f"No “better than guessing” on noise, {test}"), cell, 1 - said


def held_out(random):
    """The model is fixed, and takes the first column for a signal."""

    def measured(patients, X, y, groups):
        outputs = X[:, 0] * 0.7 if patients.cut is None else stated_risks(X[:, 0], patients.cut)
        return figures(y, outputs, X[:, 0] > 0.5, SamplingDesign(groups))

    def stated_risks(x, cut):
        return 1 / (1 + np.exp(2.4 * cut - 1.7 * x))

    grid = ("20 visits", "unequal visits"), (1, 0.5, 0), (0, 1), (None, 0, 1)
    for patients in (Patients(*cell) for cell in product(*grid)):
        truth = measured(patients, *patients.draw(random, 300_000, "one visit")[:2], None)
        for n_patients in 12, 50, 200:
            samples = [measured(patients, *patients.draw(random, n_patients)) for _ in range(DRAWS)]
            cell = f"{n_patients} patients, {patients}"
            yield from results(samples, [truth] * DRAWS, patients, "Held out, with groups", cell)


def least_squares(X, y):
    """For classes too, since it is quick and behaves as logistic regression does."""
    slopes = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=None)[0]

    def predict(new):
        fitted = y.mean() + (new - X.mean(axis=0)) @ slopes
        return fitted if y.dtype.kind == "f" else fitted.clip(0.02, 0.98)

    return predict


def tree(X, y):
    fitted = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, y)
    if y.dtype.kind == "f":
        return fitted.predict
    return lambda new: fitted.predict(new).clip(0.02, 0.98)


def validated(fit, X, y, folds):
    """As `validate` does it, without the cost of estimators."""
    outputs = [fit(X[fold.train], y[fold.train])(X) for fold in folds.folds]
    tested = np.concatenate(
        [own[fold.test] for own, fold in zip(outputs, folds.folds, strict=True)]
    )
    confusions = None
    if y.dtype.kind != "f":
        confusions = np.array([confusion_counts(y, decided(own), 2) for own in outputs])
    return figures(
        y[folds.tested],
        tested,
        None,
        folds.design,
        folds=folds.fold_of_tested,
        fold_confusions=confusions,
    )


def cross_validated(random, kind, layouts):
    for (n_patients, visits, likeness), signal, cut in product(layouts, (0, 1), (None, 0.5)):
        patients = Patients(visits, likeness, signal, cut)
        _, many, _ = patients.draw(random, 300_000, "one visit")
        of_many = figures(many, np.full(len(many), 0.5), None, SamplingDesign())
        baseline = {title: figure for title, figure in of_many.items() if "Baseline" in title}
        for fit in least_squares, tree:
            samples, truths = [], []
            for seed in range(DRAWS):
                X, y, groups = patients.draw(random, n_patients)
                ids = None if visits == "one visit" else pd.Series(groups)
                folds = make_folds(
                    X, pd.Series(y), 5, has_classes=bool(cut), groups=ids, times=None, seed=seed
                )
                samples.append(validated(fit, X, y, folds))
                new_X, new_y, _ = patients.draw(random, 5000, "one visit")
                truths.append(figures(new_y, fit(X, y)(new_X), None, SamplingDesign()) | baseline)
            cell = f"{n_patients} patients, {patients}, {fit.__name__.replace('_', ' ')}"
            yield from results(samples, truths, patients, kind, cell)


def folds_of_rows(random):
    layouts = (50, "one visit", 1), (400, "one visit", 1)
    yield from cross_validated(random, "Cross-validated, no groups", layouts)


def folds_of_groups(random):
    layouts = product((15, 50, 150), ("20 visits", "unequal visits"), (1, 0.5))
    yield from cross_validated(random, "Cross-validated, with groups", layouts)


if __name__ == "__main__":
    print_header("Rows", "Interval", "Cells", "Average", "Worst", "The worst cell")
    for names, cells in run((held_out, folds_of_rows, folds_of_groups)):
        worst = min(cells, key=cells.get)
        average = np.mean(list(cells.values()))
        print_line(*names, len(cells), f"{average:.1%}", f"{cells[worst]:.1%}", worst)
