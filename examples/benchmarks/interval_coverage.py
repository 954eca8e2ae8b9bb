"""How often each 95% interval holds the true value, on synthetic data.

A study yields, for each cell of its grid, the figure's name, the cell and the coverage. Samples
that get no interval are not counted. (The file is not coverage.py, which numba would import.)
"""

from functools import cache
from itertools import product
from math import isnan

import numpy as np
from scipy import stats
from scipy.special import expit, logit
from simulation import outcomes, pairs_of_outcomes, print_header, print_line, run, two_classes

import ruletree as rt
from ruletree._base.intervals import auc, f1, proportion, risk_ratio
from ruletree.checks.disparities import FeatureRates, rate_counts
from ruletree.checks.performance import ConfusionCounts, PredictiveValues
from ruletree.checks.risks import BenefitAtThreshold
from ruletree.measures.groupings import Grouping
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.outcomes.number.evaluation import NumberMeasurement

DRAWS = 1000
SIZES = (10, 30, 100, 500)
RATES = (0.01, 0.05, 0.2, 0.5, 0.9, 0.99)
NOISES = {
    "normal": stats.norm(),
    "uniform": stats.uniform(),
    "Laplace": stats.laplace(),
    "Student's t(5)": stats.t(5),
    "exponential": stats.expon(),
    "lognormal": stats.lognorm(1),
}


def coverage(estimates, truth, chances=None):
    holds = np.array([estimate.low <= truth <= estimate.high for estimate in estimates])
    is_given = np.array([not isnan(estimate.low) for estimate in estimates])
    weights = is_given if chances is None else is_given * chances
    return np.average(holds, weights=weights)


def proportions(random):
    for n_rows, rate in product(SIZES, RATES):
        counts, chances = zip(*outcomes(n_rows, rate), strict=True)
        estimates = [proportion(count, n_rows) for count in counts]
        yield "Proportion", f"{n_rows} rows, rate {rate}", coverage(estimates, rate, chances)


def f1_scores(random):
    for n_rows, involved, truth in product(SIZES[:3], (0.05, 0.5), (0.2, 0.5, 0.8, 0.95, 0.99)):
        estimates = []
        chances = []
        for n_involved, chance in outcomes(n_rows, involved):
            for hits, chance_of_hits in outcomes(n_involved, truth / (2 - truth)):
                estimates.append(f1(hits, n_involved - hits))
                chances.append(chance * chance_of_hits)
        cell = f"{n_rows} rows, {involved:.0%} positive or flagged, F1 {truth}"
        yield "F1", cell, coverage(estimates, truth, chances)


def ratios(random):
    ratio = cache(risk_ratio)
    sizes = ((5, 50), (10, 10), (40, 50), (30, 300))
    rates = ((0.02, 0.02), (0.05, 0.2), (0.5, 0.5), (0.6, 0.9), (0.9, 1), (0.99, 0.99), (1, 1))
    for (n_rows, other_n), (rate, other_rate) in product(sizes, rates):
        pairs = list(pairs_of_outcomes(n_rows, rate, other_n, other_rate))
        estimates = [ratio(count, n_rows, other, other_n) for count, other, _ in pairs]
        chances = [chance for _, _, chance in pairs]
        cell = f"{rate} of {n_rows} against {other_rate} of {other_n}"
        yield "Ratio of two rates", cell, coverage(estimates, rate / other_rate, chances)


def ratios_to_the_best_group(random):
    """The audit picks the reference by its rate, which the interval must survive."""
    layouts = ((50, 50), (100,) * 4, (300, 100, 40, 10), (500, *[30] * 5))
    for sizes, best, step in product(layouts, (0.5, 0.9), (0, 0.05)):
        names = tuple(map(str, range(len(sizes))))
        rates = best - step * np.arange(len(sizes))
        codes = np.repeat(np.arange(len(sizes)), sizes)
        grouping = Grouping("group", names, tuple(codes.tolist()))
        holds = []
        for _ in range(DRAWS // 2):
            is_adverse = (random.random(len(codes)) > rates[codes]).astype(int)
            counts = rate_counts(grouping, two_classes(is_adverse, is_adverse), adverse=1)
            found = FeatureRates.of(grouping, counts)
            truths = rates / rates[int(found.reference)]
            for line, truth in zip(found.groups, truths, strict=True):
                if ratio := line.favourable_ratio:
                    holds.append(ratio.low <= truth <= ratio.high)
        cell = f"groups of {', '.join(map(str, sizes))}, rates {best} to {rates[-1]:.2g}"
        yield "Ratio to the best treated group", cell, np.mean(holds)


def predictive_values(random):
    prevalence = 0.02  # Bayes's rule is monotone, so any other gives the same coverage.
    sizes = ((5, 50), (10, 200), (50, 50))
    for (n_ill, n_well), found, cleared in product(sizes, (0.5, 0.8, 0.99), (0.7, 0.9, 0.99)):
        pairs = list(pairs_of_outcomes(n_ill, found, n_well, cleared))
        chances = [chance for _, _, chance in pairs]
        values = [
            PredictiveValues.at(prevalence, ConfusionCounts(tp, n_ill - tp, n_well - tn, tn))
            for tp, tn, _ in pairs
        ]
        ppv = expit(logit(prevalence) + np.log(found / (1 - cleared)))
        npv = expit(logit(1 - prevalence) + np.log(cleared / (1 - found)))
        cell = f"sensitivity {found} of {n_ill}, specificity {cleared} of {n_well}"
        yield "PPV at a prevalence", cell, coverage([each.ppv for each in values], ppv, chances)
        yield "NPV at a prevalence", cell, coverage([each.npv for each in values], npv, chances)


def scores_of_kind(kind, area, is_positive, random):
    """Scores whose true AUC is `area`."""
    if kind == "two leaves":
        return (random.random(len(is_positive)) < area) == is_positive
    if kind == "a pure leaf":
        return (random.random(len(is_positive)) < 2 * area - 1) & is_positive
    spread = {"equal spreads": 1, "events twice as spread": 2, "events half as spread": 0.5}[kind]
    shift = stats.norm.ppf(area) * np.hypot(1, spread)
    return random.normal(shift * is_positive, np.where(is_positive, spread, 1))


def areas(random):
    smooth = ("equal spreads", "events twice as spread", "events half as spread")
    sizes = ((3, 10), (10, 90), (30, 30), (100, 400))
    for name, kinds in ("AUC", smooth), ("AUC, tied scores", ("two leaves", "a pure leaf")):
        for kind, (n_events, n_others), area in product(kinds, sizes, (0.6, 0.8, 0.95, 0.99)):
            is_positive = np.arange(n_events + n_others) < n_events
            samples = (scores_of_kind(kind, area, is_positive, random) for _ in range(DRAWS))
            estimates = [auc(is_positive, scores) for scores in samples]
            cell = f"{area} on {n_events} events and {n_others} others, {kind}"
            yield name, cell, coverage(estimates, area)


def probabilities(random):
    """Rows are drawn from 1,000 kinds, whose true log odds are normal quantiles."""
    quantiles = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    models = (("weak", 0.7, 1), ("overconfident", 1.5, 0.5), ("nearly perfect", 6, 1))
    for n_rows, median, (model, spread, slope) in product((20, 100, 500), (0.02, 0.3), models):
        true_risks = expit(logit(median) + spread * quantiles)
        risks = expit(logit(true_risks) / slope)
        is_flagged = (risks >= 0.5).astype(int)
        samples = []
        for kinds in random.integers(len(risks), size=(DRAWS, n_rows)):
            actual = (random.random(n_rows) < true_risks[kinds]).astype(int)
            samples.append(two_classes(actual, is_flagged[kinds], risks[kinds]))
        cell = f"{n_rows} rows, median risk {median}, {model} model"

        figures = [sample.calibration for sample in samples]
        brier = np.mean(true_risks * (1 - risks) ** 2 + (1 - true_risks) * risks**2)
        yield "Brier score", cell, coverage([each.brier for each in figures], brier)
        ratios = [each.observed_over_expected for each in figures]
        yield "Observed over expected", cell, coverage(ratios, true_risks.mean() / risks.mean())
        yield "Calibration slope", cell, coverage([each.slope for each in figures], slope)
        for threshold in 0.05, 0.2, 0.5, 0.9:
            lines = [BenefitAtThreshold.of(threshold, sample) for sample in samples]
            worth = true_risks - (1 - true_risks) * threshold / (1 - threshold)
            for name, is_acted_on in (
                ("decisions", is_flagged),
                ("probabilities", risks >= threshold),
            ):
                estimates = [getattr(line, name) for line in lines]
                covered = coverage(estimates, np.mean(worth * is_acted_on))
                yield "Net benefit", f"{cell}, by {name} at {threshold}", covered


def majority_baselines(random):
    @cache
    def baseline(counts):
        labels = list(range(len(counts)))
        actual = np.repeat(labels, counts)
        return ClassMeasurement(actual, actual, labels=labels).evaluation.estimate("baseline")

    mixes = ((0.5, 0.5), (0.7, 0.3), (0.98, 0.02), (1 / 3,) * 3, (0.5, 0.3, 0.2), (0.2,) * 5)
    for n_rows, shares in product(SIZES[:3], mixes):
        samples = np.sort(random.multinomial(n_rows, shares, DRAWS))
        estimates = [baseline(tuple(counts)) for counts in samples]
        cell = f"{n_rows} rows, {len(shares)} classes, the largest {max(shares):.0%}"
        yield "Baseline accuracy", cell, coverage(estimates, max(shares))


def rule_means(random):
    targets = NOISES | {"0 or 1, rate 0.05": stats.bernoulli(0.05)}
    for n_rows, (name, target) in product((5, *SIZES), targets.items()):
        decided = np.arange(n_rows)
        samples = target.rvs((DRAWS, n_rows + 100), random_state=random)
        estimates = [NumberMeasurement(actual, actual).rule_estimate(decided) for actual in samples]
        yield "A rule's mean", f"{n_rows} rows, {name}", coverage(estimates, target.mean())


def regression_errors(random):
    for n_rows, (name, noise), r2 in product(SIZES, NOISES.items(), (0.3, 0.99)):
        errors = (noise.rvs((DRAWS, n_rows), random_state=random) - noise.mean()) / noise.std()
        predicted = random.normal(0, np.sqrt(r2 / (1 - r2)), errors.shape)
        found = [
            NumberMeasurement(p + e, p).evaluation for p, e in zip(predicted, errors, strict=True)
        ]
        mae = (
            np.abs(noise.ppf((np.arange(10**5) + 0.5) / 10**5) - noise.mean()).mean() / noise.std()
        )
        for title, figure, truth in (
            ("RMSE", "rmse", 1),
            ("MAE", "mae", mae),
            ("R²", "r2", r2),
            ("Baseline RMSE", "baseline", np.sqrt(1 / (1 - r2))),
        ):
            estimates = [each.estimate(figure) for each in found]
            yield title, f"{n_rows} rows, {name} errors, R² {r2}", coverage(estimates, truth)


def band_coverage(model, x, targets, truths, queries):
    holds = []
    for y in targets:
        low, high = model.fit({"x": x}, y).confidence_band({"x": queries})
        holds.append((low <= truths) & (truths <= high))
    return np.mean(holds)


def kernel_bands(random):
    """The band claims to cover noise and not bias, so only a straight line is a fair test."""
    queries = np.linspace(0, 1, 11)
    curves = {"a line": lambda x: x, "a sine wave": lambda x: np.sin(2 * np.pi * x)}
    for n_rows, bandwidth in product((20, 100, 300), (0.05, 0.15)):
        x = np.linspace(0, 1, n_rows)
        cell = f"{n_rows} rows, bandwidth {bandwidth}"
        model = rt.KernelRegressor(degree=1, bandwidth=bandwidth, n_jobs=1)
        for name, curve in curves.items():
            targets = random.normal(curve(x), 0.5, (DRAWS // 5, n_rows))
            covered = band_coverage(model, x, targets, curve(queries), queries)
            yield f"Kernel band, {name}", cell, covered
        model.set_params(family="binomial")
        targets = random.binomial(1, expit(3 * x - 3), (DRAWS // 5, n_rows))
        covered = band_coverage(model, x, targets, expit(3 * queries - 3), queries)
        yield "Kernel band, binomial", cell, covered


STUDIES = (
    proportions,
    f1_scores,
    majority_baselines,
    areas,
    ratios,
    ratios_to_the_best_group,
    predictive_values,
    probabilities,
    rule_means,
    regression_errors,
    kernel_bands,
)

if __name__ == "__main__":
    print_header("Interval", "Cells", "Average", "Worst", "The worst cell")
    for name, cells in run(STUDIES):
        worst = min(cells, key=cells.get)
        average = np.mean(list(cells.values()))
        print_line(name, len(cells), f"{average:.1%}", f"{cells[worst]:.1%}", worst)
