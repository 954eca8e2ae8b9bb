"""The outputs of `ruletree fit`: the model's report, the printed summary and the saved folder."""

import codecs
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ruletree._base.errors import warn
from ruletree._base.output import EarlierSave, Files, Inputs, write_folder
from ruletree._base.series import as_printed, is_narrow
from ruletree._base.wording import Label, exact_text, label_text
from ruletree.checks.context import CheckContext
from ruletree.checks.rivals import Rivals, rival_tree
from ruletree.cli.terminal import tell
from ruletree.columns.rows import Rows
from ruletree.columns.texts import texts_array
from ruletree.data.per_row import is_follow_up
from ruletree.data.reading.cells import text_of
from ruletree.data.reading.dictionary import dictionary_table
from ruletree.data.reading.for_fit import FitTables
from ruletree.data.reading.grid import open_grid
from ruletree.data.reading.options import Entry, ReadOptions
from ruletree.estimators.base import CROSS_VALIDATED
from ruletree.estimators.refitted import RefittedPoints
from ruletree.export.diagrams import to_graphviz
from ruletree.export.logic.text import to_logic_text
from ruletree.export.spreadsheet import arrow_csv, to_csv
from ruletree.export.tables import to_frame
from ruletree.importers.adapter import OwnAdapter
from ruletree.measures.cross_validation import Folds, cross_validate
from ruletree.measures.row_groups import design_of, with_design_effects
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of, with_predictor
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.survival_card import SurvivalScorecard
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.follow_up.outcome import TIME_NAME
from ruletree.pages.sources import model_file
from ruletree.reports.model_report import ModelReport

_FORM_FILES = ("rules.txt", "rules.csv", "rules.svg", "tree.svg", "logic.txt")
_REPORT_FILES = ("model.json", "report.html", "report.md", "report.json")
_SPLIT_FILES = ("training.csv", "held-out.csv")
_LISTING = "report.json"
_DICTIONARY = "dictionary.csv"
_MAX_PRINTED_LINES = 300
_MANY_LABELS = 20
_RARE_SHARE = 0.1
_TEXTBOOK_ROWS = 50


def measure(
    model: OwnModel,
    tables: FitTables,
    pos_label: Label | None,
    folds: Folds | None,
    data_name: str,
    include_rows: bool,
) -> ModelReport:
    """Measure a fitted model on the held-out rows or the folds, as it will be saved."""
    own = predictor_of(model) if isinstance(model, RefittedPoints) else model
    encode = partial(predictor_of(own).schema.encode, warns=False)
    encoded = encode(tables.X), encode(tables.X_test) if len(tables.y_test) else None
    fitted = _as_fitted_to(tables, encoded, own, pos_label)
    adapter = OwnAdapter(with_design_effects(fitted, tables.X, tables.y, design_of(tables.ids)))
    context = CheckContext.of_fit(
        adapter,
        tables.X,
        tables.y,
        tables.X_test,
        tables.y_test,
        ids=(tables.ids, tables.test_ids),
        ignored_ids=tables.ignored_ids,
        weights=(tables.weights, tables.test_weights),
        encoded=encoded,
        pos_label=pos_label,
        cross_validation=folds and cross_validate(model, adapter, tables.X, tables.y, folds),
        includes_rows=include_rows,
    )
    # A notice can cite these. A bare card has no place for them.
    if folds and own is model and (classes := adapter.target.classes):
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (context.measurement.actual, context.measurement.predicted), 1)
        table = pd.DataFrame(counts, columns=[str(code) for code in range(len(classes))])
        setattr(adapter.model, CROSS_VALIDATED, table)
    return ModelReport.of(context, data_name)


def _as_fitted_to(
    tables: FitTables, encoded: Iterable[Any], fitted: OwnModel, pos_label: Label | None
) -> OwnModel:
    """Record on the model `pos_label` and, if the file was split, a hash of all its rows."""
    model = predictor_of(fitted)
    if pos_label is not None:
        model = model.with_parts(model.schema, replace(model.target, pos_label=pos_label))
    if tables.lines is not None and len(tables.y_test) and model.schema.training_hashes:
        y = model.target.codes(pd.concat([tables.y, tables.y_test]).to_numpy())
        model = model.with_training_hash(Rows(np.vstack([own.values for own in encoded])), y)
    return with_predictor(fitted, model)


def print_results(report: ModelReport) -> None:
    """Print the model, its performance metrics and the warnings about the data."""
    lines = str(_as_listed(predictor_of(report.context.adapter.model))).splitlines()
    if (n_more := len(lines) - _MAX_PRINTED_LINES) > 0:
        lines[_MAX_PRINTED_LINES:] = [f"… and {n_more:,} more lines, in rules.txt."]
    print("\n".join(lines), report.figures_text(), sep="\n\n")
    for warning in report.data_warnings():
        if warning.code not in ("id_columns", "empty_rows", "follow_up_time"):  # Already shown.
            tell(f"warning: {warning.text}")


def is_one_box_of_few_rows(report: ModelReport) -> bool:
    """Say whether a classifier has no rule, for a table as small as a textbook's example."""
    context = report.context
    is_small = len(context.fitted_on.outcomes) < _TEXTBOOK_ROWS
    return is_small and bool(context.adapter.target.classes) and not context.adapter.inputs


def reason_for_a_scorecard(report: ModelReport) -> tuple[str, Label] | None:
    """Return why to suggest a scorecard in place of this model, and the positive class, or None."""
    context = report.context
    classes = context.adapter.target.classes
    if len(classes) != 2 or context.event is None or context.card is not None:
        return None
    y = context.fitted_on.labelled.y
    shares = np.bincount(y, minlength=2) / len(y)
    if shares.min() < _RARE_SHARE and not context.is_weighted:
        rare = label_text(classes[shares.argmin()])
        reason = f"Only {shares.min():.1%} of the rows are {rare}, so accuracy says little."
        return reason, context.event
    if not report.beats_baseline:
        return "These rows do not show that this model beats the baseline.", context.event
    return None


def check_folder(folder: Path, inputs: Inputs, *, has_rules: bool, saves_split: bool) -> None:
    """Raise, before fitting, any error that saving the results in this folder would raise."""
    names = [*_REPORT_FILES, *_FORM_FILES * has_rules, *_SPLIT_FILES * saves_split]
    EarlierSave(folder / _LISTING).check_replaceable(names, inputs, kept=[_DICTIONARY])


def dictionary_csv(
    tables: FitTables, declared: Mapping[str, Any], given: Path | None, folder: Path
) -> str | None:
    """Return the fit's data dictionary as CSV text, or None to keep the user's own file."""
    path = folder / _DICTIONARY
    if path.exists() and given is not None and path.samefile(given):
        return None
    if path.exists() and _DICTIONARY not in EarlierSave(folder / _LISTING).untouched:
        if given is None:
            warn(f"{path} was edited, and is left as it is. To use it, add --dictionary {path}.")
        return None
    entries = {
        name: replace(
            _without_names(entry),
            direction=declared["monotonic_cst"].get(name, entry.direction),
            cuts=tuple(declared["cuts"].get(name, entry.cuts)),
            is_included=name in declared["include"] or entry.is_included,
        )
        for name, entry in tables.entries.items()
    }
    # Examples of a text with many values may be people's names.
    many = [name for name in tables.categorical or () if tables.X[name].nunique() >= _MANY_LABELS]
    found = tables.found | {name: tables.found[name].partition(":")[0] for name in many}
    return "\ufeff" + to_csv(dictionary_table(entries, found))  # So Excel reads UTF-8.


def _without_names(entry: Entry) -> Entry:
    """Drop an ignored column's many value labels, since Stata stores people's names that way."""
    if entry.type != "ignore" or len(entry.description.value_labels) < _MANY_LABELS:
        return entry
    return replace(entry, description=entry.description.replaced(value_labels=()))


def split_files(data: str, options: ReadOptions, tables: FitTables) -> dict[str, bytes]:
    """Write the training and held-out rows as CSV, with the ignored columns for an audit's groups.

    The model's numbers and dates are written as they were read. A part of the rows might not show
    what their decimal mark or the order of their days and months was. Percentages keep their sign.
    """
    assert tables.lines is not None
    quietly = warnings.catch_warnings(action="ignore")  # The first reading already warned.
    with quietly, open_grid(data, options, [tables.y.name]) as grid:
        whole = grid.whole()
    parts = (tables.X, tables.y), (tables.X_test, tables.y_test)
    files = {}
    for name, lines, (X, y) in zip(_SPLIT_FILES, tables.lines, parts, strict=True):
        cells = whole.cells.filter(np.isin(whole.lines, lines))
        columns = {column: text_of(cells[column]) for column in cells.column_names}
        outcome = (y.attrs[TIME_NAME], pd.Series(np.real(y))) if is_follow_up(y) else (y.name, y)
        for column, values in [*X.items(), outcome]:
            if values.dtype.kind in "iufM":
                positions, distinct = pd.factorize(values)
                sign = "%" * (tables.entries[column].description.written_unit == "%")
                if is_narrow(values.dtype):
                    distinct = as_printed(np.asarray(distinct, values.dtype))
                texts = texts_array(["", *(_plain_text(own) + sign for own in distinct.tolist())])
                columns[column] = texts.take(positions + 1)
        files[name] = codecs.BOM_UTF8 + arrow_csv(columns, header=True)
    return files


def _plain_text(value: float | pd.Timestamp) -> str:
    if isinstance(value, pd.Timestamp):
        return value.isoformat().removesuffix("T00:00:00")
    text = str(value) if isinstance(value, int) else exact_text(value)
    return re.sub(r"(\.\d{3})(?!\d)", r"\g<1>0", text)  # Or 6.095 could be read as thousands.


def write_fit_folder(
    report: ModelReport, dictionary: str | None, split: Files, folder: Path, inputs: Inputs
) -> str:
    """Save the model, its report and its other files, and return a sentence that names them."""
    adapter = report.context.adapter
    files = {"model.json": model_file(adapter), **split, _DICTIONARY: dictionary}
    if adapter.form is not None:
        files |= _form_files(report, adapter.form)
    files |= report.files()
    removed = write_folder(folder, files, listing=_LISTING, inputs=inputs)
    written = [name for name, content in files.items() if content is not None]
    ending = f", and removed the earlier fit's {', '.join(removed)}" if removed else ""
    return f"Wrote {', '.join(written)} to {folder}{ending}."


def _form_files(report: ModelReport, form: Form) -> dict[str, str | bytes]:
    """Make the files that show a list, a tree or a scorecard. Their names are the same for all."""
    context, labels, listed = report.context, report.context.labels, _as_listed(form)
    files: dict[str, str | bytes] = {
        "rules.txt": f"{listed}\n\n{report.figures_text()}\n",
        "rules.csv": to_csv(to_frame(listed)),
    }
    if isinstance(form, Scorecard | SurvivalScorecard):
        files["totals.csv"] = to_csv(form.totals_table().reset_index())
    tree, caption = (form, None) if isinstance(form, Tree) else _comparison_tree(context)
    # A diagram shades the risk that the report counts, but a card knows only its own.
    shaded = labels.outcome(context.event) if context.event in form.target.classes else None
    own = None if isinstance(form, Scorecard) else shaded
    files["rules.svg"] = to_graphviz(listed.renamed(labels), pos_label=own).image("svg")
    diagram = to_graphviz(tree.renamed(labels), caption=caption, pos_label=shaded)
    return files | {"tree.svg": diagram.image("svg"), "logic.txt": f"{to_logic_text(form)}\n"}


def _as_listed(model: Predictor) -> Predictor:
    """Return a tree as the rule list that the report numbers, and any other model unchanged."""
    return model.as_rules() if isinstance(model, Tree) else model


def _comparison_tree(context: CheckContext) -> tuple[Predictor, str]:
    """Return the tree that the report compares the model with, and a caption for it."""
    _own, _baseline, rival, *_ = Rivals.of(context).models
    rows = "the same rows"
    (tree, fitted_rows), training = rival_tree(context), context.fitted_on
    if len(fitted_rows) < len(training.outcomes):
        rows = f"{len(fitted_rows):,} of {rows}"
    title = rival.title[0].lower() + rival.title[1:]
    caption = f"For comparison, not the model: a {title} of {rows}."
    saved = predictor_of(context.adapter.model).without_unused_values()
    hidden = [column.name for column in saved.schema.columns if column.is_dropped]
    if any(column.name in hidden for column in predictor_of(tree).needed_columns):
        # The picture would show values that the model's own file does not hold.
        X = training.table.assign(**dict.fromkeys(hidden, "")).iloc[fitted_rows]
        with warnings.catch_warnings(action="ignore"):  # The model's own fit has given them.
            tree = clone(tree).fit(X, training.outcomes.iloc[fitted_rows])
        caption += " It has only the columns of categories that the model uses."
    return predictor_of(tree), caption
