"""Save one of everything with the installed ruletree: `python tests/make_fixtures.py FOLDER`.

A release keeps the result in tests/fixtures, where storage/test_releases.py opens it. All rows are
synthetic.
"""

import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from released import Formula, answers, dump_parts, follow_up, wider_visits
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ruletree as rt

NUMBERS = ["age", "weight", "marker"]
POLICY = "IF marker <= 0.8 AND ward is not north THEN well IF age > 60 THEN ill OTHERWISE well"
CARD = "+2 IF marker > 0.8\n+1 IF band is old\nIF total >= 2 THEN ill OTHERWISE well"


def models(X, y, stay, times):
    tree = rt.TreeClassifier(max_depth=3).fit(X, y)
    weights = np.linspace(0.5, 40, len(y))
    is_ill = (y == "ill") * 1
    boosted = {"n_estimators": 4, "max_depth": 2}
    return {
        "tree": tree,
        "tree-weighted": rt.TreeClassifier(max_depth=2, class_weight="balanced").fit(X, y, weights),
        "tree-regressor": rt.TreeRegressor(max_depth=2).fit(X, stay),
        "density": rt.TreeDensity(max_depth=2).fit(X[NUMBERS].dropna()),
        "forest": rt.ForestClassifier(3, max_depth=2, random_state=0).fit(X, y),
        "rules": rt.RuleClassifier(max_rules=3, pos_label="well").fit(X, y),
        "rule-regressor": rt.RuleRegressor(max_rules=2).fit(X, stay),
        "scorecard": rt.ScorecardClassifier(max_conditions=4, pos_label="ill").fit(X, y),
        "scaled-card": rt.ScorecardClassifier(
            cuts={"age": [40, 60]},
            knockouts="IF age > 80 THEN ill",
            scaling=(600, 50, 20),
            pos_label="ill",
        ).fit(X, y),
        "number-card": rt.ScorecardRegressor().fit(X, stay),
        "survival-card": rt.ScorecardSurvival(max_conditions=4).fit(X, times),
        "survival-tree": rt.TreeSurvival(max_leaf_nodes=3).fit(X, times),
        "knn": rt.KNNClassifier().fit(X[:40], y[:40]),
        "knn-regressor": rt.KNNRegressor().fit(X[:40], stay[:40]),
        "kernel": rt.KernelRegressor().fit(X[NUMBERS][:40], stay[:40]),
        "bare-tree": tree.tree_,
        "bare-rules": rt.to_rules(tree),
        "written-rules": rt.parse_rules(POLICY, X, y),
        "written-card": rt.parse_rules(CARD, X, y),
        "imitation": rt.extract_rules(Formula(), X, max_rules=2, random_state=0),
        "xgboost": rt.import_model(
            xgboost.XGBClassifier(**boosted).fit(X[NUMBERS], is_ill), classes=["well", "ill"]
        ),
        "logistic": rt.import_model(
            make_pipeline(SimpleImputer(), LogisticRegression()).fit(X[NUMBERS], y)
        ),
        "calibrated": rt.import_model(
            CalibratedClassifierCV(
                xgboost.XGBClassifier(**boosted), method="isotonic", ensemble=False
            ).fit(X[NUMBERS], is_ill),
            classes=["well", "ill"],
        ),
        "lightgbm": rt.import_model(
            lightgbm.LGBMClassifier(**boosted, verbose=-1).fit(X[[*NUMBERS, "band"]], y),
            X[[*NUMBERS, "band"]],
        ),
    }


def run(command, folder):
    subprocess.run([sys.executable, "-m", "ruletree", *command.split()], cwd=folder, check=True)


def main(folder):
    folder.mkdir()
    X, table = wider_visits()
    y = table["outcome"]
    fitted = models(X[:150], y[:150], table["stay"][:150], follow_up(table)[:150])
    for name, model in fitted.items():
        rt.save(model, folder / f"{name}.json")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
    dump_parts(folder / "parts.joblib")
    expected = {name: answers(model) for name, model in fitted.items()}
    (folder / "answers.json").write_text(json.dumps(expected))

    audited = {name: fitted[name] for name in ("rules", "scorecard", "tree", "xgboost")}
    audited |= {name: fitted[name] for name in ("scaled-card", "logistic")}
    for name, model in (audited | {"formula": Formula()}).items():
        options = {"adverse": "ill", "train": X[:150], "sensitive_features": ["site", "age"]}
        rt.audit(model, X[150:], y[150:], **options).save(folder / f"{name}-audit")
    audit = rt.audit(fitted["survival-card"], X[150:], follow_up(table)[150:], threshold=0.5)
    audit.save(folder / "censored-audit")
    rt.compare(fitted["rules"], fitted["tree"], X[150:], y[150:]).save(folder / "comparison.json")

    X.drop(columns="band").assign(outcome=y).to_csv(folder / "rows.csv", index=False)
    fit = "fit rows.csv --target outcome --model scorecard --na-values weight=-999 --save-split"
    run(f"{fit} --out fit", folder)
    audit = "audit fit/model.json fit/held-out.csv --target outcome --adverse ill --group site"
    run(f"{audit} --train fit/training.csv --case 0 --notice patient --out command-audit", folder)
    run("predict fit/model.json fit/held-out.csv --out scored.csv", folder)
    for path in (folder / "fit").iterdir():  # Pictures and pages are large, and nothing reads them.
        if path.suffix not in (".json", ".csv", ".txt"):
            path.unlink()


if __name__ == "__main__":
    warnings.simplefilter("ignore", rt.RuletreeWarning)
    main(Path(sys.argv[1]))
