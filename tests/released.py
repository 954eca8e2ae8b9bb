"""What the tests need in order to open the files that releases saved. All rows are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd

FIXTURES = Path(__file__).parent / "fixtures"


def visits():
    """Numbers, a date and a category, with missing values. The first 150 rows were for training."""
    table = pd.read_csv(FIXTURES / "format-1/visits.csv", parse_dates=["day"])
    return table.drop(columns=["outcome", "stay", "site"]), table


class Formula:
    """A foreign model that no library's version can change."""

    classes_ = np.array(["ill", "well"])

    def predict_proba(self, X):
        score = X["age"] / 20 - 3 + X["marker"].fillna(0) + (X["ward"] == "east")
        risk = 1 / (1 + np.exp(-score.to_numpy(float)))
        return np.column_stack([risk, 1 - risk])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def key_paths(value, path=""):
    """Not into the mappings whose keys are columns or rates."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict) or path.endswith(("gaps", "stand_ins", "leaks", "shifts")):
        return set()
    return {
        found
        for key, item in value.items()
        for found in (f"{path}.{key}", *key_paths(item, f"{path}.{key}"))
    }


def wider_visits():
    """The same rows with a float32, a missing code, an ordered column and one of no use."""
    X, table = visits()
    X = X.assign(
        marker=X["marker"].round(1).astype("float32"),
        weight=X["weight"].fillna(-999),
        band=pd.cut(X["age"], [0, 40, 60, 120], labels=["young", "middle", "old"]),
        site=table["site"],
    )
    return X, table


def answers(model):
    """For rows that a model of `wider_visits` was not fitted on, by the method that gives them."""
    X = wider_visits()[0][150:190]
    X = X[list(getattr(model, "feature_names_in_", X))]
    if hasattr(model, "score_samples"):
        return {"density": np.exp(model.score_samples(X.dropna())).tolist()}
    found = {"predict": model.predict(X).tolist()}
    if isinstance(found["predict"][0], str):
        found["predict_proba"] = model.predict_proba(X).tolist()
    return found
