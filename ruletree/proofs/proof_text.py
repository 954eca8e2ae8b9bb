"""A counterexample in sentences."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label, exact_text, join_words, label_text, one_line
from ruletree.columns.column import Column
from ruletree.model.core.predictor import Predictor
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.scorecard import Scorecard
from ruletree.proofs.forms import Provable
from ruletree.proofs.refuting import Answer, Refutation
from ruletree.proofs.sums.solver import SOLVER_ADVICE, has_solver


def unknown_text(answer: Answer, models: Sequence[Provable]) -> str:
    if answer.is_out_of_time:
        if any(isinstance(model, Ensemble) for model in models) and not has_solver():
            return f"The search reached the time limit. {SOLVER_ADVICE}"
        return "The search reached the time limit."
    return (
        "No complete row refutes it. But a tree blends its leaves where a value is missing or "
        "unknown, and such rows could only be sampled. Assume complete rows, or fit the tree with "
        'missing="branch".'
    )


def refutation_text(
    refutation: Refutation, model: Provable, named: Sequence[str], *, is_pair: bool
) -> list[str]:
    """`named` are the columns of the claim. A pair differs in the first."""
    frame = refutation.frame
    outcomes = outcome_texts(model, frame)
    if is_pair:
        first, second = (value_phrase(value, model.schema[named[0]]) for value in frame[named[0]])
        lines = [
            f"With {one_line(named[0])} {first} a row gets {outcomes[0]}, and with "
            f"{one_line(named[0])} {second} the same row gets {outcomes[1]}."
        ]
    else:
        values = values_text(frame, (model.schema[name] for name in named))
        lines = [f"A row with {values} gets {outcomes[0]}."]
    if others := [column for column in model.needed_columns if column.name not in named]:
        lines.append(f"It has {values_text(frame, others)}.")
    return [*lines, *origin_text(refutation, is_pair=is_pair)]


def origin_text(refutation: Refutation, *, is_pair: bool = False) -> list[str]:
    """A sentence on the real row that it was made from, if there is one."""
    if refutation.near is None:
        return []
    opening = "Otherwise it" if is_pair else "It"
    text = f"{opening} is the given row {one_line(str(refutation.near))}"
    if refutation.changed:
        text += f", with {join_words(map(one_line, refutation.changed), 'and')} changed"
    texts = [f"{text}."]
    if refutation.unusual:
        names = join_words(map(one_line, refutation.unusual), "and")
        texts.append(
            f"It goes beyond the given rows' range of {names}. If no row can, state that range."
        )
    return texts


def values_text(frame: pd.DataFrame, columns: Iterable[Column]) -> str:
    """Of the first row. For example "age = 17 and income missing"."""
    texts = (f"{one_line(c.name)} {value_phrase(frame[c.name].iloc[0], c)}" for c in columns)
    return join_words(texts, "and")


def value_phrase(value: object, column: Column) -> str:
    if pd.isna(value):
        return "missing"
    if column.is_date:
        return f"= {str(value).partition(' ')[0]}"
    label = python_scalar(value)
    is_new = column.has_categories and label not in column.codes
    return f"= {label_text(label)}{' (unknown to the model)' if is_new else ''}"


def outcome_texts(model: Predictor, frame: pd.DataFrame) -> list[str]:
    """What `predict` gives for each row, with the rule or the total behind it."""
    with warnings.catch_warnings(action="ignore"):  # Its missing values are meant.
        rows = model.encode(frame)
    predictions: list[Label] = model.predict_rows(rows).tolist()
    texts = [
        label_text(value) if model.target.classes else exact_text(float(value))
        for value in predictions
    ]
    if isinstance(model, Scorecard):
        causes = [f"a total of {total}" for total in model.totals(rows)]
    elif isinstance(model, RuleSet):
        deciders = model.deciding_rules(rows)
        causes = [f"rule {at + 1}" if at < len(model) else "the default" for at in deciders]
    elif isinstance(model, Ensemble) and model.target.classes:
        shares = model.outputs(rows)[
            np.arange(len(rows)), model.target.codes(np.array(predictions))
        ]
        return [
            f"{text} (probability {share:.3f})" for text, share in zip(texts, shares, strict=True)
        ]
    else:
        return texts
    return [f"{text} by {cause}" for text, cause in zip(texts, causes, strict=True)]
