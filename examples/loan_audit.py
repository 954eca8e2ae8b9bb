"""Audit a boosted loan model, tell one refused applicant why, and verify the audit."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ruletree as rt

loans = rt.read_table(Path(__file__).parent / "data/loans.csv")
X, y = loans.drop(columns="class"), loans["class"]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
model = make_pipeline(
    make_column_transformer(
        (encoder, make_column_selector(dtype_exclude="number")), remainder="passthrough"
    ),
    HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0),
).fit(X_train, y_train)

groups = pd.DataFrame(
    {
        "age group": np.where(X_test["age"] <= 25, "25 or under", "over 25"),
        "foreign worker": X_test["foreign worker"],
    }
)
report = rt.audit(
    model,
    X_test,
    y_test,
    adverse="bad",
    train=X_train,
    train_target=y_train,
    sensitive_features=groups,
    fixed=[
        "age",
        "foreign worker",
        "dependants",
        "credit history",
        "purpose",
        "employed for",
        "job",
    ],
    directions={"amount": "down"},
    ranges={"months": (6, 60)},
    labels={"class": "credit risk", "months": "term"},
    units={"amount": "DM", "months": "months"},
)
report.save("out/loan-audit")
print(report, end="\n\n")

refused = next(case for case in report.explain(X_test) if case.is_adverse)
refused.save("out/loan-case.html")  # For a reviewer.
notice = refused.notice("applicant", changeable=["months", "amount", "savings"])
notice.save("out/loan-notice.html")
print(notice, end="\n\n")
print(rt.verify("out/loan-audit", X_test, y_test, model=model, train=X_train))
