"""From a file of sales to a validated price card, and an interval for one house."""

from pathlib import Path

import ruletree as rt

sales = rt.read_table(Path(__file__).parent / "data/houses.csv")
X, y = sales.drop(columns="price"), sales["price"]

estimator = rt.ScorecardRegressor(monotonic_cst={"living area": +1, "lot area": +1})
validation = rt.validate(estimator, X, y, cv=5)
print(validation.estimator.scorecard_, validation, sep="\n\n")
print(validation.estimator.explain(X[:1])[0])
