"""Noticing that a classifier was given the follow-up time of its own outcome as an input."""

import re
import shlex
from collections.abc import Iterable

import numpy as np

from ruletree._base.wording import exact_text
from ruletree.columns.column import ColumnKind
from ruletree.data.training import LabelledRows

_UNIT = "(?:time|days|weeks|months|years|yrs)"
_OF_AN_EVENT = "(?:fu|surv|survival|os|dfs|pfs|rfs|efs|event|death|censor|observation)"
_CLEAR_NAME = re.compile(f".*followup.*|{_OF_AN_EVENT}{_UNIT}|{_UNIT}(?:to.+|{_OF_AN_EVENT})")
# These may as well be a loan's term, so they count only if the events have the shorter ones.
_VAGUE_NAME = re.compile(f"[a-z]?time|{_UNIT}|time(?:in)?{_UNIT}|tenure")
_LEVEL = 0.01


def follow_up_warnings(training: LabelledRows, used_columns: Iterable[int]) -> list[str]:
    """Word a warning for each used column that is named as a follow-up time, and acts as one."""
    target = training.target
    texts: list[str] = []
    if len(target.classes) != 2 or training.rows.is_sparse:
        return texts
    for position in sorted(used_columns):
        column = training.schema.columns[position]
        name = re.sub(r"[\W_]", "", column.name.lower())
        is_clear = _CLEAR_NAME.fullmatch(name)
        if column.kind is not ColumnKind.NUMBER or not (is_clear or _VAGUE_NAME.fullmatch(name)):
            continue
        times = training.rows.column(position)
        by_class = [times[(training.y == code) & ~np.isnan(times)] for code in (0, 1)]
        if not all(map(len, by_class)) or np.nanmin(times) < 0:
            continue
        from scipy.stats import mannwhitneyu  # It takes half a second, and few tables need it.

        test = mannwhitneyu(*by_class)
        event = target.classes[int(test.statistic > len(by_class[0]) * len(by_class[1]) / 2)]
        if test.pvalue < _LEVEL and (is_clear or event == target.choose_pos_label(None)):
            horizon = exact_text(float(f"{np.nanmedian(times):.2g}"))
            flags = ["--target", target.name, "--follow-up", column.name, "--horizon", horizon]
            flags += ["--pos-label", str(event)] * (set(target.classes) != {0, 1})
            texts.append(
                f"Column {column.name!r} looks like a follow-up time. If so, it is not known in "
                "advance, and the rows that left early are not known to be free of the event. Use "
                f"ScorecardSurvival, or: ruletree fit DATA {shlex.join(flags)} --out DIR"
            )
    return texts
