"""Explain one patient's diagnosis by the most similar past patients."""

from pathlib import Path

from sklearn.model_selection import train_test_split

import ruletree as rt

table = rt.read_table(Path(__file__).parent / "data/breast-cancer.csv")
table.index = [f"patient {number}" for number in table.index]
X, y = table.filter(like="worst"), table["diagnosis"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = rt.KNNClassifier(n_neighbors="cv", weights="distance").fit(X_train, y_train)
print(f"Leave-one-out chose k = {model.n_neighbors_}.\n")
print(rt.evaluate(model, X_test, y_test, pos_label="malignant"), end="\n\n")

closest_call = min(model.explain(X_test), key=lambda case: max(case.probabilities.values()))
print(closest_call)

out = Path("out")
out.mkdir(exist_ok=True)
rt.plot_neighbors(closest_call, columns=["worst radius", "worst concave points"]).figure.savefig(
    out / "patients.png"
)
rt.plot_error(model).figure.savefig(out / "patients-k.png")
