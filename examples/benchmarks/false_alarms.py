"""How often each warning is raised on synthetic data in which nothing is wrong.

A study yields, for each cell of its grid, the warning's name and level, the cell and the rate.
"""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from grouped_coverage import Patients
from scipy.special import expit, logit
from simulation import pairs_of_outcomes, print_header, print_line, run, two_classes

import ruletree as rt
from ruletree._base.sampling_design import SamplingDesign
from ruletree.checks.columns import class_skill, find_leaks
from ruletree.checks.context import CheckContext
from ruletree.checks.disparities import LEVEL, Disparity, RateCounts
from ruletree.checks.drift import TrainingComparison, compare_rows
from ruletree.checks.model import FailingRules
from ruletree.checks.new_values import NewValues, find_new_values
from ruletree.checks.repeated_ids import find_repeated_ids
from ruletree.checks.risks import Calibration, MisstatedRisk
from ruletree.columns.rows import Rows
from ruletree.data.inference import learn_schema
from ruletree.importers.adapter import OwnAdapter
from ruletree.measures.groupings import Grouping

DRAWS = 2000
SPLITS = ((30, 10), (1000, 20), (100, 100), (750, 250))
"""Training rows and audited rows."""
RATE_NAMES = {
    "adverse_rate": "Disparity in decisions",
    "false_negative_rate": "Disparity in false negatives",
    "false_positive_rate": "Disparity in false positives",
}


@cache
def disparity_alarms(events, sizes):
    """For each rate, whether these counts of it would raise a warning."""
    grouping = Grouping("group", tuple(map(str, sizes)), ())
    counts = RateCounts(np.array(events), np.array(sizes))
    if Disparity.of(grouping, "adverse_rate", counts).p_value >= LEVEL:
        return [False] * len(RATE_NAMES)  # The rates share this test, which is slow.
    return [Disparity.of(grouping, rate, counts).is_alarming for rate in RATE_NAMES]


def disparities(random):
    layouts = ((5, 50), (40, 50), (30, 300), (1000, *[30] * 5), (200, 50, 10, 3), (25,) * 4)
    for sizes, rate in product(layouts, (0.01, 0.1, 0.5)):
        if len(sizes) == 2:
            pairs = list(pairs_of_outcomes(sizes[0], rate, sizes[1], rate))
            tables = [pair[:2] for pair in pairs]
            chances = [pair[2] for pair in pairs]
        else:
            tables = random.binomial(sizes, rate, (DRAWS // 2, len(sizes))).tolist()
            chances = None
        alarms = [disparity_alarms(tuple(events), sizes) for events in tables]
        shares = np.average(alarms, axis=0, weights=chances)
        cell = f"groups of {', '.join(map(str, sizes))}, rate {rate}"
        for name, share in zip(RATE_NAMES.values(), shares, strict=True):
            yield (name, "1%"), cell, share


def population(kind, random):
    """The schema and the encoded values of many rows, from which samples are drawn."""
    n_rows = 1_000_000

    def categories(shares):
        return pd.Categorical(random.choice(len(shares), n_rows, p=shares / shares.sum()))

    def with_missing(rate):
        return np.where(random.random(n_rows) < rate, np.nan, random.normal(size=n_rows))

    makers = {
        "one number": lambda: random.normal(size=(1, n_rows)),
        "three numbers": lambda: random.normal(size=(3, n_rows)),
        "three whole numbers to 40": lambda: random.integers(40, size=(3, n_rows)),
        "four related whole numbers": lambda: (
            random.integers(5, size=n_rows) + random.integers(3, size=(4, n_rows))
        ),
        "50 categories, most rare": lambda: [categories(1 / np.arange(1, 51) ** 1.5)],
        "300 even categories": lambda: [categories(np.ones(300))],
        "three numbers, 1% missing": lambda: [with_missing(0.01) for _ in range(3)],
        "one number, 30% missing": lambda: [with_missing(0.3)],
    }
    table = pd.DataFrame({f"x{index}": column for index, column in enumerate(makers[kind]())})
    schema = learn_schema(table)
    return schema, schema.encode(table).values


def random_splits(kinds, random):
    """For each cell its name, the schema, and pairs of training rows and audited rows."""
    for kind in kinds:
        schema, values = population(kind, random)
        for n_train, n_test in SPLITS:
            pairs = []
            for _ in range(DRAWS):
                sample = values[random.choice(len(values), n_train + n_test, replace=False)]
                pairs.append((Rows(sample[:n_train]), Rows(sample[n_train:])))
            yield f"{n_train} and {n_test} rows, {kind}", schema, pairs


def overlaps(random):
    kinds = (
        "one number",
        "three whole numbers to 40",
        "four related whole numbers",
        "50 categories, most rare",
        "300 even categories",
    )
    for cell, schema, pairs in random_splits(kinds, random):
        positions = range(len(schema.columns))
        found = [compare_rows(schema, train, test, positions) for train, test in pairs]
        yield ("Overlap", "0.1%"), cell, np.mean([each.overlaps for each in found])


def broken_feeds(random):
    kinds = (
        "three numbers, 1% missing",
        "one number, 30% missing",
        "50 categories, most rare",
        "300 even categories",
    )
    for cell, schema, pairs in random_splits(kinds, random):
        positions = range(len(schema.columns))
        found = [find_new_values(schema, *pair, positions) for pair in pairs]
        if "missing" in cell:
            share = np.mean([bool(missing) for missing, _ in found])
            yield ("Newly missing", "1%"), cell, share
        yield ("Unseen values", "1%"), cell, np.mean([bool(unseen) for _, unseen in found])


def leaks(random):
    """Three columns that have nothing to do with the classes."""
    schema, values = population("three numbers", random)
    for sizes in (15, 5), (15, 15), (95, 5), (200, 30, 10):
        codes = np.repeat(np.arange(len(sizes)), sizes)
        alarms = []
        for _ in range(DRAWS // 4):
            rows = values[random.integers(len(values), size=len(codes))]
            columns = zip(schema.columns, rows.T, strict=True)
            skills = {column.name: class_skill(column, own, codes) for column, own in columns}
            alarms += [name in find_leaks(skills) for name in skills]
        listed = ", ".join(map(str, sizes))
        yield ("Leak", "none"), f"classes of {listed}", np.mean(alarms)


def unique_ids(random):
    forms = {
        "whole numbers": lambda ids: ids,
        "18 digits": lambda ids: ids + 10**17,
        "text": lambda ids: [f"P{number:06}" for number in ids],
        "a tenth missing": lambda ids: np.where(ids % 10 == 0, np.nan, ids),
    }
    for (n_train, n_test), (name, form) in product(SPLITS, forms.items()):
        alarms = []
        for _ in range(DRAWS // 40):
            table = pd.DataFrame({"patient_id": form(random.permutation(n_train + n_test))})
            alarms.append(bool(find_repeated_ids(table[n_train:], table[:n_train])))
        yield ("Repeated id", "0%"), f"{n_train} and {n_test} rows, {name}", np.mean(alarms)


def misstated_risks(random):
    """Each row's stated risk is its true one."""
    for n_rows, median, spread in product((20, 100, 500, 5000), (0.02, 0.1, 0.5), (0.7, 3)):
        risks = expit(random.normal(logit(median), spread, (DRAWS, n_rows)))
        events = random.random(risks.shape) < risks
        samples = zip(events.astype(int), risks, strict=True)
        found = [MisstatedRisk.found_in(two_classes(y, y, own)) for y, own in samples]
        cell = f"{n_rows} rows, median risk {median}, log odds spread by {spread}"
        yield ("Misstated risk", "1%"), cell, np.mean([each is not None for each in found])


def with_groups(random):
    """The report's warnings, on two sets of patients from one population, and true rules."""
    X, y, _ = Patients("one visit", 1, 1, 0).draw(random, 100_000)
    model = OwnAdapter(rt.TreeClassifier(max_depth=2).fit(X, y))
    for n_held_out, visits, likeness in product(
        (12, 50), ("20 visits", "unequal visits"), (1, 0.5)
    ):
        patients = Patients(visits, likeness, 1, 0)
        alarms = []
        for _ in range(DRAWS // 5):
            (X, y, ids), (X_test, y_test, test_ids) = (
                patients.draw(random, n) for n in (3 * n_held_out, n_held_out)
            )
            both = pd.Series(ids), pd.Series(test_ids)
            context = CheckContext.of_fit(model, X, y, X_test, y_test, ids=both)
            skill = class_skill(model.schema.columns[0], X[:, 1], y, SamplingDesign(ids))
            alarms.append(
                [
                    Calibration.of(context).misstated,
                    FailingRules.of(context).failures,
                    TrainingComparison.of(context).comparison.shifts,
                    NewValues.of(context).unseen,
                    find_leaks({"noise": skill}),
                ]
            )
        names = (
            ("Misstated risk", "1%"),
            ("Failing rule", "5% a rule"),
            ("Shift", "0.1%"),
            ("Unseen values", "1%"),
            ("Leak", "none"),
        )
        for (name, level), found in zip(names, zip(*alarms, strict=True), strict=True):
            cell = f"{n_held_out} held-out patients, {patients}"
            yield (f"{name}, with groups", level), cell, np.mean(list(map(bool, found)))


STUDIES = (
    disparities,
    leaks,
    overlaps,
    broken_feeds,
    unique_ids,
    misstated_risks,
    with_groups,
)

if __name__ == "__main__":
    print_header("Warning", "Level", "Cells", "Average", "Worst", "The worst cell")
    for (name, level), cells in run(STUDIES):
        worst = max(cells, key=cells.get)
        average = np.mean(list(cells.values()))
        where = worst if cells[worst] else ""
        print_line(name, level, len(cells), f"{average:.2%}", f"{cells[worst]:.2%}", where)
