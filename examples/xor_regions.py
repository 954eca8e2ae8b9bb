"""Decision regions on synthetic XOR rows: no line separates them, and a few splits do."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import ruletree as rt

X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (2400, 2)), columns=["a", "b"])
y = pd.Series(np.where((X["a"] > 0) != (X["b"] > 0), "one", "both or neither"), name="positive")
X_train, y_train, X_test, y_test = X[:400], y[:400], X[400:], y[400:]

models = {"Logistic regression": LogisticRegression()} | {
    f"Tree of depth {depth}": rt.TreeClassifier(criterion="gini", pruning=None, max_depth=depth)
    for depth in (1, 2, 5)
}
figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    title = f"{name}: {model.fit(X_train, y_train).score(X_test, y_test):.0%} right on new rows"
    rt.plot_regions(model, X_train, y_train, columns=["a", "b"], ax=ax).set_title(title)
    print(title)

Path("out").mkdir(exist_ok=True)
figure.savefig("out/xor.png")
