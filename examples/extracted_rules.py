"""Rules from other models: a boosted one is imitated, and a scikit-learn tree imported exactly."""

from pathlib import Path

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import ruletree as rt

table = rt.read_table(Path(__file__).parent / "data/breast-cancer.csv")
X, y = table.drop(columns="diagnosis"), table["diagnosis"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

boosted = HistGradientBoostingClassifier(random_state=0).fit(X_train, y_train)
imitation = rt.extract_rules(boosted, X_train, X_test=X_test, max_rules=4, max_rule_length=3)
print(imitation, end="\n\n")

pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=2, random_state=0))
tree = rt.from_sklearn(pipeline.fit(X_train, y_train))
print(tree)
print(f"It equals the pipeline on {sum(tree.predict(X) == pipeline.predict(X))} of {len(X)} rows.")
