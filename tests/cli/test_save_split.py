import json
from pathlib import Path

import pandas as pd
import pytest
from support import LOANS


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_an_audit_of_the_saved_rows_has_the_figures_of_the_fit(cli, suffix):
    table = pd.read_csv(LOANS, keep_default_na=False)
    table = table.replace({"class": {"bad": "+ve", "good": "-ve"}, "savings": {"none known": "=?"}})
    table = table.replace("=?", "@bank").assign(number=range(1000))
    table["opened"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["amount"] // 10, "D")
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(f"loans.{suffix}", index=False)
    flags = ["--target", "class", "--ignore", "age", "--ignore", "number", "--model", "tree"]
    assert cli("fit", f"loans.{suffix}", *flags, "--save-split", "--out", "out").code == 0
    numbers = [pd.read_csv(f"out/{name}.csv")["number"] for name in ("training", "held-out")]
    assert sorted(pd.concat(numbers)) == list(range(1000))
    flags = ["--target", "class", "--adverse", "+ve", "--group", "age", "--out", "audit"]
    run = cli("audit", "out/model.json", "out/held-out.csv", "--train", "out/training.csv", *flags)
    assert "warning" not in run.err
    fitted = json.loads(Path("out/report.json").read_bytes())
    audited = json.loads(Path("audit/findings.json").read_bytes())
    assert audited["accuracy"] == fitted["figures"]["accuracy"]
    assert audited["rows"] == len(numbers[1]) == 250


def test_a_saved_split_is_never_lost_as_an_input(cli):
    fit = ["--target", "class", "--model", "tree", "--out", "out"]
    assert "--save-split needs" in cli("fit", LOANS, *fit, "--save-split", "--cv", 3).err
    cli("fit", LOANS, *fit, "--save-split")
    assert "would replace" in cli("fit", "out/training.csv", *fit).err
    assert Path("out/training.csv").exists()
