"""The text of a neighbour or kernel explanation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruletree._base.wording import (
    Label,
    aligned_lines,
    join_words,
    label_text,
    one_line,
    plural,
    rounded_text,
)

if TYPE_CHECKING:
    from ruletree.learn.local.explanation import NeighborExplanation

_MAX_NEIGHBOURS = 7
# Of a wide table, only the columns that differ most and least are printed.
_N_LEAST_ALIKE = 5
_N_MOST_ALIKE = 3
_MAX_NAMED_COLUMNS = 10


def any_of(names: list[str]) -> str:
    """For example "'age', 'weight' or 'ward'"."""
    shown = [repr(name) for name in names[:_MAX_NAMED_COLUMNS]]
    if n_more := len(names) - len(shown):
        shown.append(plural(n_more, "other column"))
    return join_words(shown, "or")


def neighbour_lines(explanation: "NeighborExplanation") -> list[str]:
    """The heaviest neighbours, what the others amount to, and any votes."""
    weights = explanation.weights
    heaviest_first = np.argsort(-np.abs(weights).round(12), kind="stable")
    shown, hidden = np.split(heaviest_first, [_MAX_NEIGHBOURS])
    lines = [
        f"From {plural(len(weights), 'training row')}, worth "
        f"{explanation.effective_neighbors:.1f} equal ones:",
        *_indented(_neighbour_table(explanation, shown)),
    ]
    if len(hidden):
        lines.append(f"  Not shown: {summary_of_rest(explanation, hidden)}.")
    if explanation.neighbourhood.working_responses is not None:
        lines.append(
            "Each contribution is a weight times a working response. They sum to log-odds of "
            f"{rounded_text(explanation.contributions.sum())}."
        )
    if votes := explanation.votes:
        shares = [f"{label_text(label)} {vote:.1%}" for label, vote in votes.items() if vote]
        lines.append(f"Votes: {', '.join(shares)}.")
    return lines


def _neighbour_table(explanation: "NeighborExplanation", shown: np.ndarray) -> list[list[str]]:
    target = explanation.model.target
    target_text = target.value_text
    columns = [
        ["Row", *(one_line(str(label)) for label in explanation.index[shown])],
        ["Distance", *map(rounded_text, explanation.distances[shown])],
        ["Weight", *(f"{weight:.1%}" for weight in explanation.weights[shown])],
        [one_line(target.name), *map(target_text, explanation.targets[shown].tolist())],
    ]
    if (responses := explanation.neighbourhood.working_responses) is not None:
        columns.append(["Working response", *map(rounded_text, responses[shown])])
    if not target.classes:
        columns.append(["Contribution", *map(rounded_text, explanation.contributions[shown])])
    return [list(row) for row in zip(*columns, strict=True)]


def summary_of_rest(explanation: "NeighborExplanation", hidden: np.ndarray) -> str:
    weights = explanation.weights[hidden]
    summary = f"{plural(len(hidden), 'row')} with {weights.sum():.1%} of the weight"
    if weights.min() < 0:
        summary += f", of which {weights[weights < 0].sum():.1%} is negative"
    if not explanation.model.target.classes:
        summary += f", contributing {rounded_text(explanation.contributions[hidden].sum())}"
    return summary


def column_lines(columns: pd.DataFrame, shown_values: Mapping[str, str]) -> list[str]:
    """The lines of an explanation's `columns` that are named in `shown_values`, in its order."""

    def cells(name: str) -> list[str]:
        _, typical, share = columns.loc[name]
        return [one_line(name), shown_values[name], typical_text(typical), f"{share:.0%}"]

    names = list(shown_values)
    n_hidden = len(names) - _N_LEAST_ALIKE - _N_MOST_ALIKE
    table = [["Column", "This row", "Neighbours", "Share of distance"]]
    if n_hidden > 1:
        table += map(cells, names[:_N_LEAST_ALIKE])
        table.append([f"({n_hidden} more)", "", "", ""])
        table += map(cells, names[-_N_MOST_ALIKE:])
    else:
        table += map(cells, names)
    return ["Columns, from least to most alike:", *_indented(table)]


def typical_text(value: Label | None) -> str:
    if value is None:
        return "missing"
    return rounded_text(value) if isinstance(value, float) else one_line(str(value))


def _indented(table: list[list[str]]) -> list[str]:
    return [f"  {line}" for line in aligned_lines(table)]
