"""From a file of follow-up times to a validated score for the risk of relapse in five years."""

from pathlib import Path

import ruletree as rt

patients = rt.read_table(Path(__file__).parent / "data/relapse.csv")
X, y = (
    patients.drop(columns=["relapse", "day"]),
    {"event": patients["relapse"], "time": patients["day"]},
)

validation = rt.validate(rt.ScorecardSurvival(max_conditions=8, horizon=1826), X, y, cv=10)
print(validation.estimator.scorecard_, validation, sep="\n\n")

Path("out").mkdir(exist_ok=True)
rt.draw(rt.TreeSurvival(horizon=1826, max_leaf_nodes=5).fit(X, y), "out/relapse-tree.svg")
