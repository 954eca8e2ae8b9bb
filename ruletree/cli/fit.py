"""`ruletree fit`: its steps from a file to a folder with a model and its report."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from ruletree._base.errors import RuletreeError
from ruletree.cli import flags
from ruletree.cli.flags import Flags, flag_of, option
from ruletree.cli.learning import (
    ColumnFlags,
    LearningFlags,
    SplitFlags,
    flag_by_parameter,
    make_estimator,
    read_rules,
    read_tables,
)
from ruletree.cli.terminal import progress, tell

if TYPE_CHECKING:
    from ruletree.data.reading.for_fit import FitTables
    from ruletree.measures.cross_validation import Folds
    from ruletree.model.core.form import Form

_WHOLE_TREE: dict[str, Any] = {
    "model": "tree",
    "test_size": 0,
    # Gain ratio, as in C4.5, refuses a first split that gains nothing, such as that of XOR.
    "set": ["pruning=none", "min_samples_leaf=1", "criterion=gain"],
}


def fit(
    data: flags.DataFile,
    *,
    out: Annotated[Path, option("DIR", "The folder for the model and its outputs.")],
    columns: ColumnFlags,
    pos_label: Annotated[
        str | None, option("CLASS", "The class that sensitivity and AUC count, or the event.")
    ] = None,
    learning: LearningFlags,
    rules: Annotated[
        Path | None, option("FILE", "Written rules or a scorecard, to count in place of learning.")
    ] = None,
    refit_points: Annotated[
        bool, Option("--refit-points", help="Keep only the conditions of the card in --rules.")
    ] = False,
    weights: flags.WeightFlags,
    split: SplitFlags,
    save_split: Annotated[
        bool, Option("--save-split", help="Also write training.csv and held-out.csv, for an audit.")
    ] = False,
    include_rows: Annotated[
        bool, Option("--include-rows", help="Put held-out rows, which are personal, in the report.")
    ] = False,
    labels: flags.LabelFlags,
    reading: flags.ReadingFlags,
) -> None:
    """Fit a model to a table, or count written rules on it, and measure it on held-out rows."""
    from ruletree._base.sampling_design import SamplingDesign
    from ruletree.cli import fit_folder
    from ruletree.cli.inputs import optional_class
    from ruletree.estimators.refitted import RefittedPoints
    from ruletree.measures.cross_validation import fit_weighted

    if rules is not None:
        _refuse_learning_flags(learning, split, refit_points)
    elif refit_points:
        raise RuletreeError("--refit-points needs --rules, the card whose conditions stay.")
    if save_split and weights.count is not None:
        raise RuletreeError("--save-split cannot divide the rows that one --count stands for.")
    if save_split and (data == "-" or not split.holds_out_a_share):
        raise RuletreeError(
            "--save-split needs a file of which a share is held out, and so no --cv or --test."
        )
    inputs = data, split.test, rules, columns.dictionary, learning.knockouts
    has_rules = learning.model in (None, "rules", "scorecard", "tree")
    fit_folder.check_folder(out, inputs, has_rules=has_rules, saves_split=save_split)

    keeps_split = save_split or (rules is not None and not refit_points)
    tables = read_tables(
        data,
        reading,
        columns,
        split,
        task="numbers" if learning.model == "kernel" and columns.task == "auto" else columns.task,
        event=pos_label,
        names_rows=include_rows or learning.model in ("knn", "kernel"),
        may_cross_validate=not keeps_split and split.cv is None and split.test_size is None,
        weight_column=weights.column,
        as_sample_weight=weights.sample_weight,
        **labels.keywords(),
    )
    positive = None if columns.follow_up else optional_class(pos_label, tables.outcome)
    folds = _make_folds(tables, split)
    model: Any = None if rules is None else _read_rules(rules, tables, columns, refit_points)
    with flags.errors_naming_flags(flag_by_parameter(learning, tables, columns.dictionary)):
        if refit_points:
            model = RefittedPoints(model, learning.parameters(tables).get("scaling"))
        elif rules is None:
            defaults = {"random_state": split.seed, "pos_label": positive}
            model = make_estimator(learning, tables, horizon=columns.horizon, **defaults)
        if refit_points or rules is None:
            with progress("Fitting"):
                fit_weighted(model, tables.X, tables.y, SamplingDesign(weights=tables.weights))

    with progress("Measuring and drawing"):
        data_name = " and ".join(map(flags.file_name, filter(None, (data, split.test))))
        report = fit_folder.measure(model, tables, positive, folds, data_name, include_rows)
        declared = learning.by_column(tables)
        dictionary = fit_folder.dictionary_csv(tables, declared, columns.dictionary, out)
        rows = fit_folder.split_files(data, reading.options(), tables) if save_split else {}
        outcome = fit_folder.write_fit_folder(report, dictionary, rows, out, inputs)
    fit_folder.print_results(report)
    tell(f"{outcome} Start with report.html.")
    if rules is None and fit_folder.is_one_box_of_few_rows(report) and not learning.set:
        command = _command(data, (columns, labels, reading), _WHOLE_TREE | {"out": out / "whole"})
        tell(
            "So few rows prove no rule, and the model gives them all one answer. To grow the whole "
            f"tree, which fits just these rows:\n  {command}"
        )
    elif rules is None and (advice := fit_folder.reason_for_a_scorecard(report)):
        limits = LearningFlags(monotone=learning.monotone, knockouts=learning.knockouts)
        kept = columns, split, weights, limits, labels, reading
        reason, event = advice
        card = {"model": "scorecard", "pos_label": str(event), "balanced": True}
        command = _command(data, kept, card | {"out": out / "scorecard"})
        tell(f"{reason} To rank the rows by their risk, try a scorecard:\n  {command}")
    if report.misses_target:
        raise Exit(1)


def _refuse_learning_flags(learning: LearningFlags, split: SplitFlags, refits: bool) -> None:
    from ruletree._base.wording import join_words

    given = [*(name for name in split.given() if name in ("cv", "time")), *learning.given()]
    does = "counts the rules as they are written and learns nothing"
    if refits:
        given = [name for name in given if name not in ("cv", "time", "scaling")]
        does = "has the conditions, and --refit-points finds only their points"
    if given:
        listed = join_words(map(flag_of, given), "and")
        raise RuletreeError(f"--rules {does}, so give it without {listed}.")


def _make_folds(tables: "FitTables", split: SplitFlags) -> "Folds | None":
    from ruletree.measures.cross_validation import make_folds

    if (n_folds := split.cv or tables.n_folds) is None:
        return None
    by = {"groups": tables.ids, "times": tables.times}
    folds = make_folds(tables.X, tables.y, n_folds, kind=tables.kind, seed=split.seed, **by)
    return replace(folds, weights=tables.weights)


def _read_rules(path: Path, tables: "FitTables", columns: ColumnFlags, refits: bool) -> "Form":
    """Read a file of written rules, and count the training rows that each covers."""
    import pandas as pd

    from ruletree.data.inference import learn_schema
    from ruletree.language.parse import counted, read_model
    from ruletree.model.sums.scorecard import Scorecard

    text = read_rules(path)
    X, y = tables.X, tables.y
    if len(tables.y_test):  # The rules may name a category that only held-out rows have.
        X, y = pd.concat([X, tables.X_test]), pd.concat([y, tables.y_test])
        X.attrs, y.attrs = tables.X.attrs, tables.y.attrs  # These hold the descriptions.
    schema = learn_schema(X, tables.categorical)
    try:
        kind = None if columns.task == "auto" else tables.kind
        model, draft = read_model(text, X, schema, y, kind, columns.horizon)
    except RuletreeError as error:
        raise RuletreeError(f"{path}: {error}") from None
    model = counted(model, draft, tables.X, tables.y, tables.weights)
    if refits and isinstance(model, Scorecard) and draft.printed.curve is not None:
        # Counting has fitted the risks again, but a refit keeps the scale that was printed.
        intercept, slope = draft.printed.curve
        return replace(model, intercept=intercept, slope=slope)
    return model


def _command(data: str, kept: Iterable[Flags], changed: dict[str, Any]) -> str:
    """Write a `ruletree fit` command with the user's flags in `kept`, and the `changed` ones."""
    given = {name: value for group in kept for name, value in group.given().items()}
    words = ["ruletree", "fit", data]
    for name, values in (given | changed).items():
        flag = flag_of(name)
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                words.append(flag)
            elif str(value).startswith("-"):  # By itself it would be read as a flag.
                words.append(f"{flag}={value}")
            else:
                words += [flag, str(value)]
    return shlex.join(words)
