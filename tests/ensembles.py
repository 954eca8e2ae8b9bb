"""Boosters and forests that the tests share, fitted by the real libraries on synthetic rows."""

import warnings
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble as sk
from sklearn import linear_model as lm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC

import ruletree as rt

NUMBERS = ["debt ratio", "income", "late", "change"]
TEXTS = ["home", "sex"]


def applicants(seed=0, n_rows=600, missing=0.08, n_classes=2):
    """With n_classes=0 the outcome is a positive number."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt ratio": random.random(n_rows).round(2),
            "income": random.lognormal(10, 0.5, n_rows).round(-2),
            "home": random.choice(["own", "rent", "free", "shared", "other"], n_rows),
            "late": random.poisson(1, n_rows).astype(float),
            "sex": random.choice(["f", "m"], n_rows),
            "change": random.integers(-2, 3, n_rows) * random.random(n_rows),
        }
    )
    is_hidden = random.random(X.shape) < missing
    is_hidden[:, [3, 4]] = False
    risk = 3 * X["debt ratio"] - np.log(X["income"] / 22000) + X["late"] / 2 + (X["change"] < 0)
    risk += X["home"].isin(["rent", "other"]) + (X["sex"] == "m") / 2 + is_hidden[:, [0, 2]].sum(1)
    risk += random.normal(size=n_rows) / 2
    y = np.exp(risk / 3)
    if n_classes:
        y = pd.qcut(risk, [0, 0.7, 1] if n_classes == 2 else n_classes, labels=False)
    X = X.mask(is_hidden).astype(dict.fromkeys(TEXTS, "category"))
    return X, y.rename("outcome")


def xgb(kind="XGBClassifier", **options):
    defaults = {"n_estimators": 12, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}
    return getattr(xgboost, kind)(**defaults | options)


def lgb(kind="LGBMClassifier", **options):
    defaults = {"n_estimators": 12, "num_leaves": 10, "n_jobs": 1, "verbose": -1}
    return getattr(lightgbm, kind)(**defaults | {"min_data_per_group": 10} | options)


def encoded(model, encoder=None, **options):
    """An unknown home is all zeros, and a missing one is the commonest."""
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), TEXTS),
        **options,
    )
    return make_pipeline(steps, model)


def _forest(kind, **options):
    return getattr(sk, kind)(n_estimators=8, random_state=0, **options)


def _hist(kind="Classifier", **options):
    return getattr(sk, f"HistGradientBoosting{kind}")(max_iter=10, max_leaf_nodes=10, **options)


def _ordinal():
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


# By name: how to make the model, and its number of classes.
MODELS = {
    "xgboost": (xgb, 2),
    "xgboost, three classes": (xgb, 3),
    "xgboost, dart": (lambda: xgb(booster="dart", rate_drop=0.3), 2),
    "xgboost, pruned": (
        lambda: encoded(xgb(tree_method="exact", gamma=3, enable_categorical=False)),
        2,
    ),
    "xgboost, forest": (lambda: xgb("XGBRFClassifier"), 3),
    "xgboost, number": (lambda: xgb("XGBRegressor"), 0),
    "xgboost, gamma": (lambda: xgb("XGBRegressor", objective="reg:gamma"), 0),
    "xgboost, pipeline": (lambda: encoded(xgb()), 2),
    "lightgbm": (lgb, 2),
    "lightgbm, three classes": (lgb, 3),
    "lightgbm, steeper": (lambda: lgb(sigmoid=2.0, boosting_type="dart"), 2),
    "lightgbm, forest": (lambda: lgb(boosting_type="rf", subsample=0.7, subsample_freq=1), 2),
    "lightgbm, number": (lambda: lgb("LGBMRegressor", use_missing=False), 0),
    "lightgbm, poisson": (lambda: lgb("LGBMRegressor", objective="poisson"), 0),
    "lightgbm, sparse pipeline": (lambda: encoded(lgb(), sparse_threshold=1), 2),
    "histogram": (_hist, 2),
    "histogram, three classes": (_hist, 3),
    "histogram, poisson": (lambda: _hist("Regressor", loss="poisson"), 0),
    "histogram, pipeline": (lambda: encoded(_hist(categorical_features=[7, 8]), _ordinal()), 2),
    "boosting": (lambda: encoded(_forest("GradientBoostingClassifier", learning_rate=0.5)), 2),
    "boosting, exponential": (
        lambda: encoded(_forest("GradientBoostingClassifier", loss="exponential"), _ordinal()),
        2,
    ),
    "boosting, three classes": (lambda: encoded(_forest("GradientBoostingClassifier")), 3),
    "boosting, number": (lambda: encoded(_forest("GradientBoostingRegressor", loss="huber")), 0),
    "forest": (lambda: encoded(_forest("RandomForestClassifier")), 2),
    "forest, three classes": (lambda: encoded(_forest("ExtraTreesClassifier", max_depth=5)), 3),
    "forest, number": (lambda: encoded(_forest("RandomForestRegressor", max_depth=5)), 0),
}


@cache
def fitted(name):
    """The original, its import, and the rows and outcomes that it was fitted on."""
    make, n_classes = MODELS[name]
    X, y = applicants(n_classes=n_classes)
    with warnings.catch_warnings(action="ignore"):
        original = make().fit(X, y)
        return original, rt.import_model(original, X), X, y


def edge_rows(ensemble, X, n_rows=1500, unknown=False):
    """Rows like X's, whose numbers lie on and beside the ensemble's thresholds, or are missing."""
    random = np.random.default_rng(1)
    rows = X.sample(n_rows, replace=True, random_state=0).reset_index(drop=True)
    for position, column in enumerate(ensemble.schema.columns):
        if column.has_categories:
            if unknown:
                rows[column.name] = rows[column.name].cat.add_categories("boat")
                rows.loc[random.random(n_rows) < 0.1, column.name] = "boat"
        else:
            cuts = ensemble.nodes["threshold"][ensemble.nodes["column"] == position]
            cuts = np.append(cuts[np.abs(cuts) < 1e30], [0, 1e-35, -1.0000000180025095e-35])
            narrow = cuts.astype(np.float32)
            sides = [np.nextafter(own, end) for own in (cuts, narrow) for end in (-np.inf, np.inf)]
            rows[column.name] = random.choice(np.concatenate([cuts, narrow, *sides]), n_rows)
        rows[column.name] = rows[column.name].mask(random.random(n_rows) < 0.1)
    return rows


def _calibrated(model, method):
    return CalibratedClassifierCV(model, method=method, cv=2, ensemble=False)


LINEAR = {
    "logistic": (encoded(lm.LogisticRegression()), 2),
    "multinomial": (encoded(lm.LogisticRegression()), 3),
    "lasso": (encoded(lm.Lasso(0.05), OneHotEncoder(drop="first")), 0),
    "poisson": (encoded(lm.PoissonRegressor(), OrdinalEncoder()), 0),
    "discriminant": (encoded(LinearDiscriminantAnalysis(), OneHotEncoder(drop="first")), 3),
    "threshold": (FixedThresholdClassifier(encoded(lm.LogisticRegression()), threshold=0.2), 2),
    "sigmoid svm": (_calibrated(encoded(LinearSVC()), "sigmoid"), 2),
    "sigmoid xgboost": (_calibrated(xgb(), "sigmoid"), 2),
    "isotonic xgboost": (encoded(_calibrated(xgb(), "isotonic")), 2),
    "isotonic lightgbm": (_calibrated(lgb(), "isotonic"), 2),
    "temperature": (_calibrated(_hist(), "temperature"), 2),
    "isotonic threshold": (
        FixedThresholdClassifier(_calibrated(_hist(), "isotonic"), threshold=0.8, pos_label=0),
        2,
    ),
}
"""Linear and calibrated models, each with its number of classes."""


@cache
def fitted_linear(name):
    model, n_classes = LINEAR[name]
    X, y = applicants(n_classes=n_classes)
    return clone(model).fit(X, y), X, y
