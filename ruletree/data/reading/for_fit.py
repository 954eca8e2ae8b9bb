"""Reading a file for `ruletree fit`, and splitting it into training and held-out rows."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ruletree._base.errors import RuletreeError
from ruletree._base.output import FilePath
from ruletree._base.series import EXACT_INTEGERS
from ruletree._base.wording import aligned_lines, label_text, one_line, plural
from ruletree.columns.column import Column
from ruletree.columns.description import Description, attach_descriptions
from ruletree.data.identifiers import (
    identifies_people,
    is_identifier,
    names_an_entity,
    repeating_id,
)
from ruletree.data.inference import DECLARED_INPUTS, band_order, learn_schema
from ruletree.data.per_row import Weighing
from ruletree.data.reading.for_model import (
    MISSING_TARGETS,
    class_named,
    follow_up_in_file,
    read_labelled,
)
from ruletree.data.reading.inferring import as_ordered
from ruletree.data.reading.options import Entry, ReadOptions, declared_entries, orders_from_flags
from ruletree.data.reading.table import InferredTable
from ruletree.data.sampling import group_codes, held_out_rows
from ruletree.model.core.labels import NO_LABELS
from ruletree.outcomes.classes.outcome import MAX_NUMBERED_CLASSES, Classes
from ruletree.outcomes.follow_up.outcome import TIME_NAME, FollowUp
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome

_MIN_HELD_OUT_EVENTS = 50
_N_FOLDS = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class FitTables:
    """The rows that `ruletree fit` trains on, and those that it holds out."""

    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series
    kind: type[Outcome]
    """The kind of outcome that `y` is read as."""
    categorical: list[str] | None
    """The columns of text or Booleans, for `categorical_features`."""
    notes: list[str]
    """Lines that tell the user how the file was read."""
    ignored_ids: tuple[pd.DataFrame, pd.DataFrame]
    """For the training and the held-out rows, the id columns that the model does not get."""
    entries: dict[str, Entry]
    """For each column of the file, its type and description, as declared or inferred."""
    found: dict[str, str]
    """For each column that was read, a note on what it holds."""
    ids: pd.Series | None = None
    """The training rows' group ids: the column that `--id` names, or one detected as such."""
    test_ids: pd.Series | None = None
    times: pd.Series | None = None
    """For all rows of the file, the column that `--time` names."""
    lines: tuple[np.ndarray, np.ndarray] | None = None
    """If one file was divided, the lines of its training rows and of its held-out rows."""
    n_folds: int | None = None
    """If the table was too small to divide, the number of folds to measure by."""
    weights: np.ndarray | None = None
    """The training rows' sampling weights. Counts are no weights: they repeat the rows."""
    test_weights: np.ndarray | None = None

    def declared(self, what: str) -> dict[str, Any]:
        """Return this field of `Entry` for each input to which the dictionary gives one."""
        return {name: own for name in self.X if (own := getattr(self.entries[name], what))}

    @property
    def outcome(self) -> Outcome:
        """The `Outcome` that is learnt from the training rows' `y`."""
        return self.kind.learn(self.y, self.y.name, self.entries[self.y.name].description)


class _ReadOutcome(NamedTuple):
    y: pd.Series
    kind: type[Outcome]
    notes: list[str]


def read_for_fit(
    path: FilePath,
    options: ReadOptions,
    *,
    target: str,
    task: str,
    test: FilePath | None,
    test_size: float | None,
    ignore: Collection[str],
    categorical: Collection[str],
    seed: int,
    ordered: Collection[str] = (),
    numeric: Collection[str] = (),
    dictionary: FilePath | None = None,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    follow_up: str | None = None,
    weight_column: str | None = None,
    as_sample_weight: Callable[[pd.Series], np.ndarray] = np.asarray,
    event: str | None = None,
    names_rows: bool = False,
    may_cross_validate: bool = False,
) -> FitTables:
    """Read a file and split off held-out rows. The keywords are flags of `ruletree fit`.

    `names_rows` indexes the rows as "line 7", or by an `id_column` that names each, for a model
    that cites its neighbours. With `may_cross_validate`, a small table has no row held out, and
    gets `n_folds`. `as_sample_weight` makes weights of the values in `weight_column`.
    """
    if test is not None and test_size is not None:
        raise RuletreeError("Give --test or --test-size, not both.")
    if target in ignore:
        raise RuletreeError(f"The target {target!r} cannot be ignored.")
    share = 0.25 if test_size is None else test_size
    if not 0 <= share < 1:
        raise RuletreeError(f"--test-size must be at least 0 and below 1, not {share!r}.")
    named = target, id_column, time_column, follow_up, weight_column
    roles = [name for name in named if name is not None]
    if len(set(roles)) < len(roles):
        raise RuletreeError(
            "--target, --id, --time, --follow-up, --weight and --count must name different columns."
        )
    if follow_up is not None and task != "auto":
        raise RuletreeError("--follow-up says what to predict, so give it without --task.")
    as_text = [*categorical] if id_column is None else [*categorical, id_column]
    unread = [name for name in ignore if name not in roles]
    orders = orders_from_flags(ordered)
    if target in orders:
        raise RuletreeError(f"--ordered applies to the model's inputs, not the target {target!r}.")
    said = declared_entries(categorical=as_text, numeric=numeric, ordered=orders, ignore=unread)
    inferred = InferredTable(path, options, said, dictionary, roles)
    undeclared = inferred.undeclared() if test is None else inferred.table
    _add_labels(inferred, labels or {}, units or {})
    outcomes = inferred.table[target]
    unlabelled = outcomes.isna() | outcomes.isin([] if target in categorical else MISSING_TARGETS)
    if unlabelled.all():
        raise RuletreeError(f"{path}: no row has a value in column {target!r}.")
    y = outcomes[~unlabelled].infer_objects()
    if follow_up is None:
        outcome = _choose_outcome(y, task)
    else:
        outcome = _follow_up(y, inferred, follow_up, event)
    tables = _all_for_training(
        inferred, path, unlabelled, outcome, id_column, time_column, weight_column, names_rows
    )
    undeclared = undeclared[~unlabelled]
    if weight_column is not None:
        weights = as_sample_weight(inferred.table[weight_column][~unlabelled])
        weighing = Weighing.of(weights, tables.X)
        undeclared = weighing.values(undeclared.drop(columns=weight_column, errors="ignore"))
        tables = _weighed(tables, weighing)
    if test is not None:
        return _with_test_file(tables, test, options, weight_column, as_sample_weight)
    if may_cross_validate and (small := _with_folds(tables, share)):
        tables, share = small, 0
    return _divided(tables, undeclared, share, seed)


def _all_for_training(
    inferred: InferredTable,
    path: FilePath,
    unlabelled: pd.Series,
    outcome: _ReadOutcome,
    id_column: str | None,
    time_column: str | None,
    weight_column: str | None,
    names_rows: bool,
) -> FitTables:
    """Sort the other columns into inputs, ids and times, with no row held out yet."""
    table, entries, (y, kind, outcome_notes) = inferred.table, inferred.entries, outcome
    target = y.name
    for name, values in table.items():
        is_free = entries[name].is_input and entries[name].type is None
        is_text = is_free and infer_dtype(values) == "string"
        if is_text and (order := band_order(values.dropna().unique())):
            ordered = as_ordered(values, order, "as bands of numbers", whole=False)
            table[name], inferred.notes[name] = ordered
    X = table.drop(columns=[target, y.attrs.get(TIME_NAME, target), weight_column or target])[
        ~unlabelled
    ]
    # pandas 2 may hand out a column as it cached it, before the labels were attached.
    attach_descriptions(y, {target: entries[target].description})
    if names_rows:
        X.index = y.index = pd.Index([f"line {line}" for line in X.index])
    ignored = [name for name in entries if name not in table and names_an_entity(name)]
    ignored_ids = inferred.block.texts(ignored)[~unlabelled].set_axis(X.index)
    times = None if time_column is None else X.pop(time_column)
    ids, id_notes = _take_identifiers(X, ignored_ids, inferred, id_column)
    if names_rows and ids is not None and id_column is not None and ids.is_unique:
        X.index = y.index = ids.index = ignored_ids.index = pd.Index(ids, name=id_column)
    ignored_ids = ignored_ids.drop(columns=getattr(ids, "name", []), errors="ignore")
    if X.columns.empty:
        raise RuletreeError(" ".join([f"{path} has no column left to learn from.", *id_notes]))
    notes = [*_reading_notes(inferred, unlabelled), *id_notes, *outcome_notes]
    for name in filter(None, [id_column, time_column]):
        notes.append(f"{name!r} only divides the rows: the model does not get it.")
    return FitTables(
        X=X,
        y=y,
        X_test=X[:0],
        y_test=y[:0],
        kind=kind,
        categorical=[name for name in X if infer_dtype(X[name]) in ("string", "boolean")] or None,
        notes=notes,
        ignored_ids=(ignored_ids, ignored_ids[:0]),
        entries=entries | {name: _as_understood(entries[name], X[name]) for name in X},
        found=inferred.notes,
        ids=ids,
        times=times,
    )


def _take_identifiers(
    X: pd.DataFrame, ignored_ids: pd.DataFrame, inferred: InferredTable, id_column: str | None
) -> tuple[pd.Series | None, list[str]]:
    """Remove id columns from `X` in place, unless declared as features, and update `inferred`.

    Returns the id column that groups the rows, or None, and notes for the user.
    """
    entries = inferred.entries
    undeclared = {name: X[name] for name in X if entries[name].type is None}
    candidates = {name: ignored_ids[name] for name in ignored_ids} | undeclared
    notes = []
    ids = None if id_column is None else X[id_column]
    if id_column is None and (id_column := repeating_id(candidates, ignored_ids.columns)):
        ids = _with_own_id_if_missing(candidates[id_column])
        notes.append(
            f"{id_column!r} repeats, so it is taken as --id: the rows of one id stay together, and "
            f"the model does not get it. {_flag_for(candidates[id_column])} makes it an input."
        )
    identifiers = [
        name
        for name, values in X.items()
        if name == id_column
        or is_identifier(name, values)
        or (ids is not None and identifies_people(name, values, ids))
    ]
    for name in identifiers:
        inferred.notes[name] = f"an identifier, with {plural(X[name].nunique(), 'value')}"
        unlabelled = entries[name].description.replaced(value_labels=())
        if name == id_column:  # With a type, the dictionary would make it an input next time.
            entries[name] = Entry(description=unlabelled)
            del X[name]
        elif name in undeclared:
            entries[name] = Entry(type="ignore", description=unlabelled)
            notes.append(
                f"Left out {name!r}, which is an identifier. {_flag_for(X.pop(name))} keeps it."
            )
        else:
            X.attrs[DECLARED_INPUTS] = [*X.attrs.get(DECLARED_INPUTS, ()), name]
    return ids, notes


def _flag_for(values: pd.Series) -> str:
    """Return the flag that would make this column a feature, such as "--numeric 'id'"."""
    return f"--{'numeric' if values.dtype.kind in 'iuf' else 'categorical'} {values.name!r}"


def _with_own_id_if_missing(ids: pd.Series) -> pd.Series:
    is_missing = ids.isna() | ids.eq("")
    return ids.astype(object).mask(is_missing, ids.index.map("missing in row {}".format))


def _weighed(tables: FitTables, weighing: Weighing) -> FitTables:
    ignored_ids, no_ids = tables.ignored_ids
    return replace(
        tables,
        X=weighing.values(tables.X),
        y=weighing.values(tables.y),
        ignored_ids=(weighing.values(ignored_ids), no_ids),
        ids=weighing.values(tables.ids),
        times=weighing.values(tables.times),
        weights=weighing.weights,
    )


def _with_test_file(
    tables: FitTables,
    path: FilePath,
    options: ReadOptions,
    weight_column: str | None,
    as_sample_weight: Callable[[pd.Series], np.ndarray],
) -> FitTables:
    """Add the held-out rows of another file, read as the training rows were."""
    X, ids = tables.X, tables.ids
    columns = learn_schema(X, tables.categorical).columns
    columns += () if weight_column is None else (Column(weight_column),)
    X_test, y_test = read_labelled(path, options, columns, tables.outcome)
    weights = None if weight_column is None else as_sample_weight(X_test[weight_column])
    weighing = Weighing.of(weights, X_test)
    X_test, y_test = weighing.values(X_test), weighing.values(y_test)
    test_ids = None
    if ids is not None and ids.name in X_test:
        test_ids = _with_own_id_if_missing(X_test[ids.name].set_axis(-1 - X_test.index))
    elif ids is not None and not ids.is_unique:
        raise RuletreeError(
            f"{path} lacks the column {ids.name!r}, so nothing says which of its rows belong "
            "together. Add it."
        )
    ignored_ids, _ = tables.ignored_ids
    return replace(
        tables,
        X_test=X_test[X.columns],
        y_test=y_test,
        ignored_ids=(ignored_ids, X_test.filter(list(ignored_ids))),
        ids=None if test_ids is None else ids,
        test_ids=test_ids,
        test_weights=weighing.weights,
    )


def _with_folds(tables: FitTables, share: float) -> FitTables | None:
    """Give the tables `n_folds` if too few events would be held out, and else return None."""
    y, ids = tables.y, tables.ids
    counts = y.value_counts()
    is_binary = tables.kind.has_probabilities and len(counts) == 2
    is_event = (y == counts.idxmin()) if is_binary else np.ones(len(y), bool)
    which = f" are {label_text(counts.idxmin())}" if is_binary else ""
    if tables.kind is FollowUp:
        is_event, which = np.imag(y) > 0, " have the event"
    n_events = int(is_event.sum())
    n_folds = min(_N_FOLDS, n_events if ids is None else ids[is_event].nunique())
    if share * n_events >= _MIN_HELD_OUT_EVENTS or n_folds < 2:
        return None
    few = f"Only {n_events:,} rows{which}"
    note = (
        f"{few}, too few to hold some out. So the model is fitted on all rows, and measured by "
        f"{n_folds}-fold cross-validation. --test-size holds rows out all the same."
    )
    return replace(tables, n_folds=n_folds, notes=[*tables.notes, note])


def _divided(tables: FitTables, undeclared: pd.DataFrame, share: float, seed: int) -> FitTables:
    """Hold out a share of the rows, keeping the rows of one id together.

    The split is drawn from `undeclared`, the table as read without declarations, so that ignoring
    or retyping a column does not change it.
    """
    X, y, ids = tables.X, tables.y, tables.ids
    groups = None if ids is None else group_codes(ids, f"--id {ids.name!r}")
    random = np.random.default_rng(seed)
    strata = Classes if tables.kind is FollowUp else tables.kind
    held = held_out_rows(undeclared, strata(y.name), share, random, groups)
    lines = undeclared.index.to_numpy()
    ignored_ids, _ = tables.ignored_ids
    return replace(
        tables,
        X=X[~held],
        y=y[~held],
        X_test=X[held],
        y_test=y[held],
        ignored_ids=(ignored_ids[~held], ignored_ids[held]),
        ids=None if ids is None else ids[~held],
        test_ids=None if ids is None else ids[held],
        lines=(lines[~held], lines[held]),
        weights=None if tables.weights is None else tables.weights[~held],
        test_weights=None if tables.weights is None or not held.any() else tables.weights[held],
    )


def _add_labels(
    inferred: InferredTable, labels: Mapping[str, str], units: Mapping[str, str]
) -> None:
    """Add the labels and units of `--label` and `--unit` to the columns' descriptions."""
    NO_LABELS.overridden(labels, units, inferred.table.columns)  # This checks the names.
    for name, entry in inferred.entries.items():
        given = Description(label=labels.get(name, ""), unit=units.get(name, ""))
        inferred.entries[name] = entry.updated(Entry(description=given))
    described = {name: inferred.entries[name].description for name in inferred.table}
    attach_descriptions(inferred.table, described)


def _as_understood(entry: Entry, values: pd.Series) -> Entry:
    """Return a feature's data-dictionary entry, with the type that its values were read as."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return replace(entry, type="ordered", order=tuple(values.dtype.categories))
    if values.dtype.kind == "M":
        return replace(entry, type="date")
    if infer_dtype(values) == "boolean":
        return replace(entry, type="boolean")
    return replace(entry, type="category" if infer_dtype(values) == "string" else "number")


def _reading_notes(inferred: InferredTable, unlabelled: pd.Series) -> list[str]:
    by_column = [[f"  {one_line(name)}", note] for name, note in inferred.notes.items()]
    notes = [f"Read {plural(len(unlabelled), 'row')}:", *aligned_lines(by_column, left=(0, 1))]
    if title_note := inferred.grid.header.title_note:
        notes.append(title_note)
    if unlabelled.any():
        notes.append(
            f"Left out {plural(unlabelled.sum(), 'row')} with no target, first on line "
            f"{unlabelled.idxmax()}."
        )
    return notes


def _follow_up(
    marks: pd.Series, inferred: InferredTable, time_name: str, event: str | None
) -> _ReadOutcome:
    """Join the target with its times. `event` is the text of `--pos-label`."""
    if marks.dtype.kind == "f" and np.all(marks % 1 == 0):
        marks = marks.astype(np.int64)
    label = None
    if event is not None:
        classes = Classes.learn(marks, marks.name, inferred.entries[marks.name].description)
        label = class_named(event, classes, "--pos-label")
    y = follow_up_in_file(marks, inferred.table[time_name][marks.index], label)
    mark = label_text(marks.dtype.type(1).item() if label is None else label)
    note = (
        f"{plural(np.imag(y).sum(), 'row')} with {mark} in {marks.name!r} had the event at their "
        f"{time_name!r}, and the others are censored then. --pos-label changes that."
    )
    return _ReadOutcome(y, FollowUp, [note])


def _choose_outcome(y: pd.Series, task: str) -> _ReadOutcome:
    """Choose `Classes` or `Number` from `--task` and `y`, and convert `y` to suit."""
    note = "The target is read as {}; --task changes that."
    if y.dtype.kind == "M":
        raise RuletreeError(
            f"The target {y.name!r} holds dates. Use --categorical to make classes of them."
        )
    if y.dtype.kind not in "iuf":
        if task == "numbers":
            raise RuletreeError(
                f"This model predicts numbers, but the target {y.name!r} holds classes, such as "
                f"{y.tolist()[0]!r}."
            )
        return _ReadOutcome(y, Classes, [])
    is_whole = bool(np.all(y % 1 == 0)) and y.abs().max() < EXACT_INTEGERS
    looks_measured = not is_whole or y.nunique() > MAX_NUMBERED_CLASSES
    if task == "numbers" or (task == "auto" and looks_measured):
        return _ReadOutcome(y, Number, [note.format("numbers")])
    if not is_whole:
        raise RuletreeError(
            f"The target has fractions. To make classes of them, add --categorical {y.name!r}."
        )
    return _ReadOutcome(y.astype(np.int64), Classes, [note.format("classes")])
