"""What to try when a fit is of little use as it is."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from typer import Context

from ruletree._base.wording import label_text
from ruletree.reports.model_report import ModelReport
from ruletree.reports.model_summary import beats_baseline

_RARE_SHARE = 0.1
_KEPT_FLAGS = [
    "--target",
    "--task",
    "--test",
    "--test-size",
    "--cv",
    "--id",
    "--time",
    "--ignore",
    "--categorical",
    "--numeric",
    "--ordered",
    "--dictionary",
    "--monotone",
    "--seed",
    "--label",
    "--unit",
    "--na-values",
    "--gap",
    "--decimal",
    "--dates",
    "--latest-year",
    "--detection-limit",
    "--names",
    "--keep-case",
    "--encoding",
    "--separator",
    "--header-line",
    "--sheet",
]
"""Those that say how the table is read and divided, and so hold for any model."""


def scorecard_advice(report: ModelReport, context: Context, data: str, out: Path) -> str | None:
    """For two classes, if one is rare or the model does no better than always giving the other."""
    holdout = report.holdout
    risks = report.findings.risk_table
    classes = holdout.adapter.target.classes
    if len(classes) != 2 or risks is None or holdout.adapter.scorecard is not None:
        return None
    shares = np.bincount(holdout.training.y, minlength=2) / len(holdout.training)
    if shares.min() < _RARE_SHARE and not holdout.is_weighted:
        rare = label_text(classes[shares.argmin()])
        cause = f"Only {shares.min():.1%} of the rows are {rare}, so accuracy says little."
    elif not beats_baseline(holdout, report.findings):
        cause = "These rows do not show that this model beats the baseline."
    else:
        return None
    words = ["ruletree", "fit", data, *_kept_arguments(context), "--model", "scorecard"]
    words += [*_argument("--pos-label", risks.event), "--balanced"]
    words += _argument("--out", out / "scorecard")
    return f"{cause} To rank the rows by their risk, try a scorecard:\n  {shlex.join(words)}"


def _kept_arguments(context: Context) -> Iterator[str]:
    for parameter in context.command.params:
        flag = parameter.opts[0]
        given = context.params[str(parameter.name)]
        if flag not in _KEPT_FLAGS or given is None or given == parameter.default:
            continue
        if given is True:
            yield flag
            continue
        for value in given if isinstance(given, list | tuple) else [given]:
            yield from _argument(flag, value)


def _argument(flag: str, value: object) -> list[str]:
    """A value that starts with a dash is joined to its flag, so that it is not read as one."""
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
