import json
from pathlib import Path

import pandas as pd
import pytest
from support import LOANS

import ruletree as rt


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.slow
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
    saved = Path("out/training.csv").read_bytes()
    assert "would replace" in cli("fit", "out/training.csv", *fit).err
    assert Path("out/training.csv").read_bytes() == saved


def test_numbers_and_dates_are_saved_as_the_whole_file_showed_them_to_be(cli):
    amounts = [f"{1 + row % 9}.{100 + row}" for row in range(120)]
    lines = [
        f"{amount};0{1 + row % 9}.0{1 + row % 7}.2024;{'bad' if amount > '5' else 'good'}"
        for row, amount in enumerate(amounts)
    ]
    Path("eu.csv").write_text("\n".join(["+amount;day;y", "7.804,50;31.01.2024;bad", *lines]))
    cli("fit", "eu.csv", "--target", "y", "--model", "tree", "--save-split", "--out", "out")
    saved = pd.concat(pd.read_csv(f"out/{name}.csv") for name in ("training", "held-out"))
    whole = rt.read_table("eu.csv")
    assert sorted(saved["'+amount"]) == sorted(whole["+amount"])
    assert sorted(pd.to_datetime(saved["day"], format="%Y-%m-%d")) == sorted(whole["day"])
    for name in "training", "held-out":
        flags = ["--target", "y", "--adverse", "bad", "--out", name]
        assert "right on 100.0%" in cli("audit", "out/model.json", f"out/{name}.csv", *flags).out
