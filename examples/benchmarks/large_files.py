"""An audit of 100,000 rows, and `ruletree predict` on 1 and 10 million. The rows are synthetic."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import timed

import ruletree as rt


def applicants(n_rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 7)).round(2)).add_prefix("x")
    X = X.assign(
        age=random.integers(18, 80, n_rows),
        region=random.choice(list("nesw"), n_rows),
        group=random.choice(list("ab"), n_rows),
    )
    risk = (
        X["x0"]
        + X["x1"] * (X["x2"] > 0)
        + (X["region"] == "n")
        - X["age"] / 40
        + random.normal(size=n_rows) / 2
    )
    return X.assign(outcome=np.where(risk > 0, "bad", "good"))


def command(*arguments):
    """Seconds and peak MB. The kernel counts in a child's peak the size of its parent when it
    started, so a small launcher stands between."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", launcher, sys.executable, "-m", "ruletree", *arguments]
    seconds, kilobytes = timed(lambda: subprocess.check_output(words))
    return f"{seconds:.1f} s, {int(kilobytes) / 1024:.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        past = applicants(20_000, 0)
        model = rt.RuleClassifier().fit(past.drop(columns="outcome"), past["outcome"])
        rt.save(model, "model.json")
        print(f"The model has {len(model.rules_)} rules.")
        past.to_csv("past.csv", index=False)
        applicants(100_000, 1).to_csv("audited.csv", index=False)
        flags = [
            "--target",
            "outcome",
            "--adverse",
            "bad",
            "--group",
            "group",
            "--train",
            "past.csv",
            "--out",
            "audit",
        ]
        print(
            "Audit of 100,000 rows:",
            command("audit", "model.json", "audited.csv", *flags),
            flush=True,
        )

        header, million = applicants(1_000_000, 2).to_csv(index=False).split("\n", 1)
        for n_millions in 1, 10:
            with Path("rows.csv").open("w") as file:
                file.writelines([f"{header}\n", *[million] * n_millions])
            print(
                f"Predict {n_millions},000,000 rows:",
                command("predict", "model.json", "rows.csv", "--out", "out.csv"),
                flush=True,
            )
