"""The files that `ruletree fit` writes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from sklearn.base import clone

from ruletree._base.errors import warn
from ruletree._base.output import EarlierSave, Files, untouched_files, write_folder
from ruletree._base.wording import Label
from ruletree.cli.fit_split import SPLIT_FILES
from ruletree.data.reading.dictionary import dictionary_table
from ruletree.data.reading.entries import Entry
from ruletree.data.reading.for_fit import FitTables
from ruletree.export.diagram import Diagram
from ruletree.export.drawing import to_graphviz
from ruletree.export.frame import to_frame
from ruletree.export.logic_text import logic_text, sum_text
from ruletree.export.spreadsheet import to_csv
from ruletree.export.terms import rules_and_terms, simplified_terms
from ruletree.measures.holdout import Holdout
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.predictor import OwnModel, predictor_of, with_predictor
from ruletree.model.rules.rule_set import DecidedByOneRule, readable_of
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree
from ruletree.reports.model_report import ModelReport
from ruletree.storage.files import model_json

_READABLE_FILES = ("rules.txt", "rules.csv", "rules.svg", "tree.svg", "logic.txt")
_REPORT_FILES = ("model.json", "report.html", "report.md", "report.json")
_LISTING = "report.json"
_DICTIONARY = "dictionary.csv"
_MAX_PRINTED_LINES = 300
_MANY_LABELS = 20

Inputs = Sequence[str | Path | None]


def model_text(fitted: OwnModel) -> str:
    """For a terminal. A tree is given as rules, whose numbers the figures use."""
    model = predictor_of(fitted)
    lines = str(model.as_rules() if isinstance(model, DecidedByOneRule) else model).splitlines()
    if len(lines) > _MAX_PRINTED_LINES:
        lines[_MAX_PRINTED_LINES:] = [
            f"… and {len(lines) - _MAX_PRINTED_LINES:,} more lines, in rules.txt."
        ]
    return "\n".join(lines)


def as_fitted_to(tables: FitTables, fitted: OwnModel, pos_label: Label | None) -> OwnModel:
    """The model, with the class that the user named and a hash of all rows of a divided file."""
    model = predictor_of(fitted)
    if pos_label is not None:
        model = model.with_parts(model.schema, replace(model.target, pos_label=pos_label))
    if tables.lines is not None and len(tables.y_test) and model.schema.training_hashes:
        X = pd.concat([tables.X, tables.X_test])
        y = pd.concat([tables.y, tables.y_test]).to_numpy()
        y = model.target.codes(y) if model.target.classes else y
        model = model.with_training_hash(model.schema.encode(X, model.used_columns, warns=False), y)
    return with_predictor(fitted, model)


def check_folder(folder: Path, inputs: Inputs, *, is_readable: bool, saves_split: bool) -> None:
    """Before the fit, raise what saving it would."""
    names = [*_REPORT_FILES, *_READABLE_FILES * is_readable, *SPLIT_FILES * saves_split]
    EarlierSave(folder / _LISTING).check_replaceable(names, inputs, kept=[_DICTIONARY])


def fit_dictionary(
    tables: FitTables, directions: Mapping[str, int], given: Path | None, folder: Path
) -> str | None:
    """The data as this fit understood it. None if that would replace the user's own."""
    path = folder / _DICTIONARY
    if path.exists() and given is not None and path.samefile(given):
        return None
    if path.exists() and _DICTIONARY not in untouched_files(folder / _LISTING):
        if given is None:
            warn(f"{path} was edited, and is left as it is. To use it, add --dictionary {path}.")
        return None
    entries = {
        name: replace(_without_names(entry), direction=directions.get(name, entry.direction))
        for name, entry in tables.entries.items()
    }
    # Examples of a text with many values may be people's names.
    many = [name for name in tables.categorical or () if tables.X[name].nunique() >= _MANY_LABELS]
    found = tables.found | {name: tables.found[name].partition(":")[0] for name in many}
    return "\ufeff" + to_csv(dictionary_table(entries, found))  # So Excel reads UTF-8.


def _without_names(entry: Entry) -> Entry:
    """Stata stores people's names as the labels of codes. Those of an ignored column stay out."""
    if entry.type != "ignore" or len(entry.description.value_labels) < _MANY_LABELS:
        return entry
    return replace(entry, description=entry.description.replaced(value_labels=()))


def write_fit_folder(
    report: ModelReport, dictionary: str | None, split: Files, folder: Path, inputs: Inputs
) -> str:
    """All are made before the first is written. Returns a sentence that names them."""
    adapter = report.holdout.adapter
    files = {"model.json": model_json(adapter.model), **split, _DICTIONARY: dictionary}
    if adapter.readable is not None:
        files |= _readable_files(report.holdout, adapter.readable, report.labels)
    if adapter.scorecard is not None:
        files |= _scorecard_files(report.holdout, adapter.scorecard, report.labels)
    files |= report.files()
    removed = write_folder(folder, files, listing=_LISTING, inputs=inputs)
    written = [name for name, content in files.items() if content is not None]
    ending = f", and removed the earlier fit's {', '.join(sorted(removed))}" if removed else ""
    return f"Wrote {', '.join(written)} to {folder}{ending}."


def _readable_files(
    holdout: Holdout, model: DecidedByOneRule, labels: ColumnLabels
) -> dict[str, str | bytes]:
    rules, terms = rules_and_terms(model)
    if isinstance(model, Tree):
        tree = _diagram(model, holdout, labels)
    else:
        tree = _comparison_tree(holdout, labels)
    return {
        "rules.txt": f"{rules}\n\n{holdout.figures_text()}\n",
        "rules.csv": to_csv(to_frame(rules)),
        "rules.svg": _diagram(rules, holdout, labels).image("svg"),
        "tree.svg": tree.image("svg"),
        "logic.txt": f"{logic_text(simplified_terms(terms, model.schema), rules)}\n",
    }


def _scorecard_files(
    holdout: Holdout, card: Scorecard, labels: ColumnLabels
) -> dict[str, str | bytes]:
    """Under the same names as for rules, so that a script finds either."""
    return {
        "rules.txt": f"{card}\n\n{holdout.figures_text()}\n",
        "rules.csv": to_csv(to_frame(card)),
        "totals.csv": to_csv(card.totals_table().reset_index()),
        "rules.svg": to_graphviz(card.renamed(labels)).image("svg"),
        "tree.svg": _comparison_tree(holdout, labels).image("svg"),
        "logic.txt": f"{sum_text(card)}\n",
    }


def _comparison_tree(holdout: Holdout, labels: ColumnLabels) -> Diagram:
    kind = "C4.5" if holdout.adapter.target.classes else "regression"
    rows = "the same rows"
    if len(holdout.rivals_rows) < len(holdout.training):
        rows = f"{len(holdout.rivals_rows):,} of {rows}"
    caption = f"For comparison, not the model: a pruned {kind} tree of {rows}."
    tree = holdout.comparison_tree
    saved = predictor_of(holdout.adapter.model).without_unused_values()
    hidden = [column.name for column in saved.schema.columns if column.is_dropped]
    if any(column.name in hidden for column in predictor_of(tree).needed_columns):
        # The picture would show values that the model's own file does not hold.
        X = holdout.X_train.assign(**dict.fromkeys(hidden, "")).iloc[holdout.rivals_rows]
        with warnings.catch_warnings(action="ignore"):  # The model's own fit has given them.
            tree = clone(tree).fit(X, holdout.y_train.iloc[holdout.rivals_rows])
        caption += " It has only the columns of categories that the model uses."
    return _diagram(readable_of(tree), holdout, labels, caption)


def _diagram(
    model: DecidedByOneRule, holdout: Holdout, labels: ColumnLabels, caption: str | None = None
) -> Diagram:
    """It shades the risk that the report counts."""
    event = holdout.event
    shown = labels.outcome(event) if event is not None and event in model.target.classes else None
    return to_graphviz(model.renamed(labels), caption=caption, pos_label=shown)
