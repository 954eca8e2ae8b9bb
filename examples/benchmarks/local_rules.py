"""`local_rules` beside anchor-exp, for the rows that LightGBM flags on the risk tables.

Each table is halved. The first half fits the booster and is both tools' reference. Rules are found
for a few flagged rows of the second half, and measured on its other rows. anchor-exp takes only
complete numeric arrays, so both get codes and medians. It needs `pip install anchor-exp`.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from anchor.anchor_base import AnchorBaseBeam
from anchor.anchor_tabular import AnchorTabularExplainer
from lightgbm import LGBMClassifier
from risk import risk_tables
from sklearn.model_selection import train_test_split

import ruletree as rt

COMPARISONS = {"eq": np.equal, "leq": np.less_equal, "geq": np.greater}


def anchor_matches(explainer, predict, row, others):
    """Which of the other rows pass the row's anchor, found with `explain_instance`'s defaults."""
    sample, predicates = explainer.get_sample_fn(row, predict)
    options = {"delta": 0.1, "epsilon": 0.15, "batch_size": 100}
    anchor = AnchorBaseBeam.anchor_beam(sample, desired_confidence=0.95, **options)
    bins, matches = explainer.disc.discretize(others), np.ones(len(others), bool)
    for column, comparison, value in (predicates[at] for at in anchor["feature"]):
        matches &= COMPARISONS[comparison](bins[:, column], value)
    return matches


def one_table(X, y, n_rows):
    texts = X.select_dtypes(exclude="number").columns
    X = X.assign(**{name: pd.factorize(X[name], use_na_sentinel=False)[0] for name in texts})
    X = X.fillna(X.median()).astype(float)
    train, test, y_train, _ = train_test_split(X, y, test_size=0.5, random_state=0, stratify=y)
    booster = LGBMClassifier(verbose=-1, n_jobs=1).fit(train.to_numpy(), y_train)
    rows, is_flagged = test.to_numpy(), booster.predict(test.to_numpy())
    chosen = np.flatnonzero(is_flagged)[:n_rows]
    typed = dict.fromkeys(texts, "category")

    def predict(table):
        return booster.predict(np.asarray(table, float))

    start = time.process_time()
    rules = rt.local_rules(predict, test.iloc[chosen].astype(typed), reference=train.astype(typed))
    found = {"ruletree": [rule.matches(test.astype(typed)) for rule in rules]}
    middle = time.process_time()
    names = {
        X.columns.get_loc(name): list(map(str, range(int(X[name].max()) + 1))) for name in texts
    }
    explainer = AnchorTabularExplainer([0, 1], list(X), train.to_numpy(), names)
    found["anchor-exp"] = [anchor_matches(explainer, predict, rows[at], rows) for at in chosen]
    seconds = {"ruletree": middle - start, "anchor-exp": time.process_time() - middle}
    for tool, masks in found.items():
        masks = np.array(masks) & (np.arange(len(rows)) != chosen[:, None])
        precisions = [is_flagged[mask].mean() for mask in masks if mask.any()]
        yield tool, np.mean(precisions), masks.sum(axis=1).mean(), seconds[tool] / len(chosen)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10, help="rows to explain in each table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    np.random.seed(0)  # noqa: NPY002 (anchor-exp draws from it.)
    lines = [
        (name, *line) for name, X, y in risk_tables() for line in one_table(X, y, options.rows)
    ]
    figures = pd.DataFrame(lines, columns=["table", "tool", "precision", "rows", "seconds"])
    figures = figures.pivot(index="table", columns="tool")
    print(figures.round(3).to_string())
    print(figures["precision"].mean().round(3).to_string())
    for name in "rows", "seconds":
        ratios = figures[name]["ruletree"] / figures[name]["anchor-exp"]
        print(
            f"{name}, ruletree over anchor-exp: geometric mean {np.exp(np.log(ratios).mean()):.3f}"
        )
