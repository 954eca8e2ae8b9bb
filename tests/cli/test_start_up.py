"""A command imports only what it uses."""

import subprocess
import sys

import pandas as pd
import pytest
from support import LOANS

import ruletree as rt

HEAVY = {"numba", "sklearn", "matplotlib", "sympy", "scipy.stats", "scipy.sparse"}
SCRIPT = f"""
import sys
import scipy.special  # Missing values need it, and in SciPy 1.15 it brings scipy.sparse along.
before = set(sys.modules)
from ruletree.cli.main import main
for arguments in (
    ["predict", "model.json", "rows.csv", "--out", "out.csv"],
    ["explain", "model.json", "rows.csv", "--row", "3"],
    ["export", "model.json", "--format", "sql"],
):
    try:
        main(arguments)
    except SystemExit as exit:
        assert not exit.code
print(sorted({HEAVY} & sys.modules.keys() - before))
"""


@pytest.mark.parametrize("learner", [rt.RuleClassifier, rt.ScorecardClassifier, rt.TreeClassifier])
@pytest.mark.sweep(quick=1)
def test_scoring_a_small_file_needs_neither_numba_nor_scikit_learn(learner, tmp_path):
    X = pd.read_csv(LOANS)
    y = X.pop(X.columns[-1])
    model = learner().fit(X, y)
    rt.save(model, tmp_path / "model.json")
    X = X.mask(
        pd.DataFrame([range(X.shape[1])] * len(X), columns=X.columns).add(X.index, axis=0) % 500
        == 0
    )
    X.to_csv(tmp_path / "rows.csv", index=False)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    assert output.splitlines()[-1] == "[]"
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == model.predict(X).tolist()
