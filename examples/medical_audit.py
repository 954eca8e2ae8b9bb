"""Rules that aim to miss at most 3% of malignant tumours, with their report and their audit."""

from pathlib import Path

from sklearn.model_selection import train_test_split

import ruletree as rt

table = rt.read_table(Path(__file__).parent / "data/breast-cancer.csv")
X, y = table.drop(columns="diagnosis"), table["diagnosis"]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

model = rt.RuleClassifier(
    min_sensitivity=0.97, pos_label="malignant", max_rules=4, max_rule_length=3
)
print(model.fit(X_train, y_train).rules_, end="\n\n")
rt.report(model, X_train, y_train, X_test, y_test).save("out/medical-report")

audit = rt.audit(
    model,
    X_test,
    y_test,
    adverse="malignant",
    train=X_train,
    train_target=y_train,
    prevalence=0.05,  # Over a third of these biopsies are malignant. What if one in twenty were?
    sensitive_features="mean radius",  # The table has no demographics, so compare by size.
    fixed=list(X),  # A patient cannot choose a measurement.
)
audit.save("out/medical-audit")
print(audit, end="\n\n")

flagged = next(case for case in audit.explain(X_test) if case.is_adverse)
flagged.save("out/medical-case.html")  # For a reviewer.
notice = flagged.notice("patient")
notice.save("out/medical-notice.html")
print(notice, end="\n\n")
print(rt.verify("out/medical-audit", X_test, y_test, train=X_train))
