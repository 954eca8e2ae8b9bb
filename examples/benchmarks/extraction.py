"""Ten extracted rules against a 20-leaf tree, as imitations of a gradient-boosted model."""

import warnings

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from tables import tables

import ruletree as rt


def encoded(model):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    texts = make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer((encoder, texts), remainder="passthrough"), model)


def fidelities(X, y, held):
    model = encoded(HistGradientBoostingClassifier(random_state=0)).fit(X[~held], y[~held])
    rules = rt.extract_rules(model, X[~held], X_test=X[held], max_rules=10)
    tree = encoded(DecisionTreeClassifier(max_leaf_nodes=20, random_state=0)).fit(
        X[~held], model.predict(X[~held])
    )
    return {
        "rules": rules.fidelity.overall,
        "tree": tree.score(X[held], model.predict(X[held])),
        "baseline": rules.fidelity.baseline,
        "rules' conditions": rules.n_conditions,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", rt.RuletreeWarning)
    table = pd.DataFrame(
        {
            name: pd.DataFrame([fidelities(X, y, folds % 5 == part) for part in range(5)]).mean()
            for name, X, y, folds in tables()
            if y.nunique() == 2
        }
    ).T
    table.loc["mean"] = table.mean()
    print(table.round(3))
