"""Five-fold concordance on eight tables of follow-up times, and calibration at the horizon."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sksurv.nonparametric import kaplan_meier_estimator
from tables import named_tables

import ruletree as rt


def one_table(learner, X, y):
    horizon, risks, lines = rt.TreeSurvival(max_depth=0).fit(X, y).horizon_, np.zeros(len(y)), []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y["event"]):
        start = time.process_time()
        model = learner(horizon=horizon).fit(X.iloc[train], y.iloc[train])
        lines.append([time.process_time() - start, model.score(X.iloc[test], y.iloc[test])])
        risks[test] = model.predict(X.iloc[test])
    times, survival = kaplan_meier_estimator(y["event"], y["time"])
    observed = 1 - survival[np.searchsorted(times, horizon, "right") - 1]
    return [*np.mean(lines, axis=0), abs(risks.mean() - observed)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rt.RuletreeWarning)
    for learner in rt.ScorecardSurvival, rt.TreeSurvival:
        lines = {name: one_table(learner, X, y) for name, X, y in named_tables("follow-up")}
        table = pd.DataFrame(lines, ["seconds", "concordance", "off Kaplan–Meier"]).T
        table.loc["mean"] = table.mean()
        print(learner.__name__, table.round(4).to_string(), sep="\n")
