"""How often an audit's warnings on groups and drift are raised on synthetic data, rightly or not.

A study yields, for each cell of its grid, the warning's name, the cell and the rate.
"""

from itertools import product

import numpy as np
import pandas as pd
from simulation import print_header, print_line, run

import ruletree as rt
from ruletree.checks.drift import compare_rows
from ruletree.checks.sensitive import find_proxies
from ruletree.columns.column import Column, ColumnKind
from ruletree.columns.rows import UNKNOWN, Rows
from ruletree.columns.schema import Schema
from ruletree.measures.drift import Movement, as_bins
from ruletree.measures.groupings import Grouping

DRAWS = 500
ZIPF = 1 / np.arange(1, 51) ** 1.5
COLUMNS = {
    "a number": lambda random, n: random.normal(size=n),
    "a scale that is 93% at its top": lambda random, n: np.where(
        random.random(n) < 0.93, 15.0, random.integers(3, 15, n)
    ),
    "a flag of 5%": lambda random, n: 1.0 * (random.random(n) < 0.05),
    "50 categories, most rare": lambda random, n: 1.0 * random.choice(50, n, p=ZIPF / ZIPF.sum()),
    "300 even categories": lambda random, n: 1.0 * random.integers(300, size=n),
    "unique categories": lambda random, n: 1.0 * random.permutation(n),
}


def has_proxy(sizes, columns):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    grouping = Grouping("group", tuple(map(str, range(len(sizes)))), tuple(codes))
    bins = {name: as_bins(values, "categories" in name) for name, values in columns.items()}
    return bool(find_proxies(grouping, bins).strengths)


def shift_and_drift(before, after, kind):
    """Whether each warns, for a model that knows only the earlier rows' categories."""
    column = Column("x")
    if "categories" in kind:
        column = Column("x", ColumnKind.CATEGORY, tuple(range(int(before.max()) + 1)))
        after = np.where(np.isin(after, before), after, UNKNOWN)
    rows = Rows(before[:, None]), Rows(after[:, None])
    stability = Movement.of(before, after, are_categories=column.is_categorical)
    shifts = compare_rows(Schema((column,), named=True), *rows, [0]).shifts
    return bool(shifts), stability.psi >= 0.25 and stability.p_value < 0.01


def false_proxies(random):
    for sizes in (15, 5), (15, 15), (95, 5), (200, 30, 10), (25,) * 4, (400, 50, 30, 20):
        alarms = [
            has_proxy(sizes, {name: draw(random, sum(sizes)) for name, draw in COLUMNS.items()})
            for _ in range(DRAWS)
        ]
        yield "Proxy, at 1%", f"groups of {', '.join(map(str, sizes))}", np.mean(alarms)


def false_drift(random):
    for (n_train, n_test), kind in product(((30, 10), (1000, 20), (100, 100), (750, 250)), COLUMNS):
        samples = (COLUMNS[kind](random, n_train + n_test) for _ in range(DRAWS))
        rates = np.mean([shift_and_drift(*np.split(own, [n_train]), kind) for own in samples], 0)
        for name, rate in zip(("Shift, at 0.1%", "Drift, at 1%"), rates, strict=True):
            yield name, f"{n_train} and {n_test} rows, {kind}", rate


def false_warnings_of_patients(random):
    """Whole audits of a model whose risks are right, and of groups that are drawn by lot."""
    known = pd.DataFrame({"x": [0] * 1000 + [1] * 1000})
    model = rt.TreeClassifier().fit(known, [1] * 150 + [0] * 850 + [1] * 600 + [0] * 400)
    for n_patients, n_visits in (300, 1), (50, 20), (200, 3):
        raised = []
        for _ in range(DRAWS // 2):
            patients = pd.DataFrame({"x": random.integers(2, size=2 * n_patients)})
            patients["group"] = random.choice([*"abc"], len(patients), p=[0.6, 0.3, 0.1])
            risks = model.predict_proba(patients[["x"]])[:, 1]
            patients["y"] = 1 * (random.random(len(patients)) < risks)
            visits = patients.loc[patients.index.repeat(n_visits)].reset_index(names="id")
            rows, train = visits[visits["id"] < n_patients], visits[visits["id"] >= n_patients]
            options = {"train": train, "sensitive_features": "group", "groups": "id"}
            warnings = rt.audit(model, rows, rows["y"], adverse=1, **options).alerts
            raised.append(
                {"group" if one.text.startswith("In the group") else one.code for one in warnings}
            )
        for name, kinds in {
            "Disparity in any of three rates, at 3%": {"disparity"},
            "Misstated risk in a group, at 1%": {"group"},
            "Proxy, shift or drift of patients, at 2%": {"proxy", "shift", "drift"},
        }.items():
            rate = np.mean([bool(kinds & own) for own in raised])
            yield name, f"{n_patients} patients with {n_visits} equal rows each", rate


def power(random):
    """A tenth of the rows are in the marked group, and ten more columns are noise."""
    marks = {
        "a copy of one of four groups": lambda is_member: 1.0 * is_member,
        "a flag of 26% against 2%": lambda is_member: (
            1.0 * (random.random(len(is_member)) < np.where(is_member, 0.26, 0.02))
        ),
        "a number that is one deviation higher": lambda is_member: random.normal(1.0 * is_member),
    }
    for (name, mark), n_rows in product(marks.items(), (250, 500, 2000)):
        sizes = np.array([1, 1, 2, 6]) * n_rows // 10
        found = []
        for _ in range(DRAWS // 5):
            columns = {f"noise {at}": random.normal(size=n_rows) for at in range(10)}
            found.append(has_proxy(sizes, columns | {name: mark(np.arange(n_rows) < sizes[0])}))
        yield f"Proxy: {name}", f"{n_rows} rows", np.mean(found)
    scale = COLUMNS["a scale that is 93% at its top"]
    moves = {
        "a scale's top falls from 93% to 30%": lambda n: (
            scale(random, 750),
            np.where(random.random(n) < 0.3, 15.0, random.integers(3, 15, n)),
        ),
        "a number moves by 0.7 deviations": lambda n: (
            random.normal(size=750),
            random.normal(0.7, size=n),
        ),
    }
    for (name, move), n_rows in product(moves.items(), (20, 100, 250)):
        rates = np.mean([shift_and_drift(*move(n_rows), name) for _ in range(DRAWS // 5)], 0)
        for warning, rate in zip(("Shift", "Drift"), rates, strict=True):
            yield f"{warning}: {name}", f"{n_rows} rows", rate


if __name__ == "__main__":
    print_header("False alarm", "Cells", "Average", "Worst", "The worst cell")
    for name, cells in run((false_proxies, false_drift, false_warnings_of_patients)):
        worst = max(cells, key=cells.get)
        average = np.mean(list(cells.values()))
        print_line(name, len(cells), f"{average:.2%}", f"{cells[worst]:.2%}", worst)
    print()
    print_header("True alarm", "Raised in")
    for name, cells in run((power,)):
        print_line(name, ", ".join(f"{rate:.0%} at {cell}" for cell, rate in cells.items()))
