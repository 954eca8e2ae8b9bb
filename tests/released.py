"""What the tests need in order to open the files that releases saved. All rows are synthetic."""

from datetime import date
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

import ruletree as rt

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


def follow_up(table):
    """Synthetic follow-up times for the rows of `wider_visits`."""
    times = table["stay"].abs().round() + 9 * (table["outcome"] != "ill")
    return pd.DataFrame({"event": np.arange(len(table)) % 4 > 0, "time": times})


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


STRICT = "IF age < 40 THEN well IF marker >= 0.8 AND band > young THEN ill OTHERWISE well"
STATED = "+1 age >= 65\n+1 marker > 0.8\nCUT-OFF 2 gives ill\nRISK 0: 5%\nRISK 1 or more: 40%"


def parts():
    """What only a pickle can hold, as far as the installed release has it."""
    X, table = wider_visits()
    X, y = X[["age", "marker", "ward", "band"]][:150], table["outcome"][:150]
    tree = rt.TreeClassifier(max_depth=2, random_state=np.random.RandomState(0)).fit(X, y)
    tree.owner = "set by a user"
    rules = rt.simplify(rt.to_rules(tree), X, y)
    complete = X.dropna()[:30]
    knn = rt.KNNClassifier(3, n_jobs=1).fit(complete, y[complete.index])
    found = {
        "estimator": tree,
        "unfitted": rt.RuleClassifier(max_rules=2),
        "knn": knn,
        "rule": rules[0],
        "condition": rules[0].conditions[0],
        "rule explanation": rules.explain(X[:2])[1],
        "tree explanation": tree.explain(X[:2])[1],
        "knn explanation": knn.explain(X[:2])[1],
    }
    if hasattr(rt, "parse_rules"):
        booster = GradientBoostingClassifier(n_estimators=2, max_depth=2, random_state=0)
        booster.fit(X[["marker"]].fillna(0), y)
        found |= {
            "strict rules": rt.parse_rules(STRICT, X, y),
            "stated risks": rt.parse_rules(STATED, X, y),
            "ensemble tree": rt.import_model(booster).trees[1],
            "labelled": rt.with_labels(rules, labels={"age": "Age"}, units={"age": "years"}),
            "strict order": rt.Condition("band", "<", "old"),
            "date": rt.Condition("seen", ">=", date(2024, 2, 29)),
        }
    return found


def behaviour(part):
    """What a user can see of one of the `parts`, as plain data."""
    if hasattr(part, "get_params") and not hasattr(part, "n_features_in_"):
        return part.max_rules
    if hasattr(part, "predict"):
        return answers(part)["predict"]
    if hasattr(part, "probabilities"):
        return part.prediction, part.probabilities, part.values
    if hasattr(part, "evidence"):
        return str(part), part.evidence.counts, [test.p_value for test in part.evidence.tests]
    return str(part)


def dump_parts(path):
    """Pickle each of the `parts` with its `behaviour`, so that joblib can map the arrays."""
    found = parts()
    for part in found.values():
        str(part)  # A release may pickle what it has cached.
    joblib.dump({name: (part, behaviour(part)) for name, part in found.items()}, path)
