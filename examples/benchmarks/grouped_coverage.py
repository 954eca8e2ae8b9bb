"""How often intervals hold the truth where rows depend on each other, on synthetic patients.

Rows depend on each other if they are of one patient, or if each helps to fit the model that
predicts the other. A figure's true value is that of the fitted model on many more patients.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from simulation import print_header, print_line, run, two_classes
from sklearn.tree import DecisionTreeRegressor

from ruletree._base.intervals import rate
from ruletree._base.sampling_design import SamplingDesign
from ruletree.measures.cross_validation import make_folds
from ruletree.outcomes.classes.calibration import CalibrationFigures
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.number.evaluation import NumberMeasurement
from ruletree.outcomes.number.outcome import Number

DRAWS = 300
AIM = 0.93
KINDS = "Held out, with groups", "Cross-validated, with groups", "Cross-validated, no groups"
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
        measurement = NumberMeasurement(y, outputs, None, design)
        evaluation = measurement.evaluation
        found = {title: evaluation.estimate(name) for name, title in NUMBER_FIGURES.items()}
        if is_in_rule is not None:
            found["A rule's mean"] = measurement.rule_estimate(np.flatnonzero(is_in_rule))
        return found
    evaluation = replace(two_classes(y, decided(outputs), outputs, design), **of_folds).evaluation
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


def results(kind, cell, patients, sample):
    """`sample` gives the figures of one sample, and their true values.

    Among hundreds of results a few fall short by chance, so such a cell is measured afresh.
    """
    for n_draws in DRAWS, 5 * DRAWS:
        samples, truths = zip(*(sample() for _ in range(n_draws)), strict=True)
        shares = dict(coverages(samples, truths))
        if min(shares.values()) >= AIM:
            break
    if not patients.signal:
        said = pd.DataFrame(map(better_than_guessing, samples)).mean()
        shares |= {f"Noise is not “better than guessing”, {by}": 1 - said[by] for by in said.index}
    for title, share in shares.items():
        yield (title, kind), cell, share


def held_out(random):
    """The model is fixed, and takes the first column for a signal."""

    def measured(patients, X, y, groups):
        x = X[:, 0]
        outputs = 0.7 * x if patients.cut is None else expit(1.7 * x - 2.4 * patients.cut)
        return figures(y, outputs, x > 0.5, SamplingDesign(groups))

    def sample(patients, n_patients, truth):
        return measured(patients, *patients.draw(random, n_patients)), truth

    grid = ("20 visits", "unequal visits"), (1, 0.5, 0), (0, 1), (None, 0, 1)
    for patients in (Patients(*cell) for cell in product(*grid)):
        truth = measured(patients, *patients.draw(random, 1_000_000, "one visit")[:2], None)
        for n in 12, 50, 200:
            cell = f"{n} patients, {patients}"
            yield from results(KINDS[0], cell, patients, partial(sample, patients, n, truth))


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
    refits = [] if y.dtype.kind == "f" else [two_classes(y, decided(own)) for own in outputs]
    return figures(
        y[folds.tested], tested, None, folds.design, folds=folds.fold_of_tested, refits=refits
    )


def cross_validated(random, kind, layouts):
    def sample(patients, n_patients, fit, baseline):
        X, y, groups = patients.draw(random, n_patients)
        ids = None if patients.visits == "one visit" else pd.Series(groups)
        outcome = Number if patients.cut is None else Classes
        folds = make_folds(X, pd.Series(y), 5, kind=outcome, groups=ids, times=None, seed=0)
        new_X, new_y, _ = patients.draw(random, 5000, "one visit")
        truth = figures(new_y, fit(X, y)(new_X), None, SamplingDesign())
        return validated(fit, X, y, folds), truth | baseline

    for (n, visits, likeness), signal, cut in product(layouts, (0, 1), (None, 0.5)):
        patients = Patients(visits, likeness, signal, cut)
        _, many, _ = patients.draw(random, 300_000, "one visit")
        of_many = figures(many, np.full(len(many), 0.5), None, SamplingDesign())
        baseline = {title: figure for title, figure in of_many.items() if "Baseline" in title}
        for fit in least_squares, tree:
            cell = f"{n} patients, {patients}, {fit.__name__}"
            yield from results(kind, cell, patients, partial(sample, patients, n, fit, baseline))


def folds_of_groups(random):
    layouts = product((15, 100), ("20 visits", "unequal visits"), (1, 0.5))
    yield from cross_validated(random, KINDS[1], layouts)


def folds_of_rows(random):
    yield from cross_validated(random, KINDS[2], [(50, "one visit", 1), (400, "one visit", 1)])


if __name__ == "__main__":
    found = dict(run((held_out, folds_of_groups, folds_of_rows)))
    print_header("Figure", *KINDS)
    for title in dict.fromkeys(title for title, _ in found):
        shares = [list(found.get((title, kind), {}).values()) for kind in KINDS]
        print_line(
            title, *(f"{np.mean(own):.1%} ({min(own):.1%})" if own else "" for own in shares)
        )
    for (title, kind), cells in found.items():
        for cell in (cell for cell in cells if cells[cell] < AIM):
            print(f"{title}: {cells[cell]:.1%}. {kind}, {cell}")
