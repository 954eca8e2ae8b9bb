"""`ruletree fit`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Exit, Option

from ruletree._base.errors import RuletreeError
from ruletree.cli.flags import DataFile, Labels, TargetColumn, Units, file_name, pairs, reads_files
from ruletree.cli.terminal import progress, tell
from ruletree.data.reading.options import ReadOptions

Columns = list[str] | None


@reads_files
def fit(
    context: Context,
    data: DataFile,
    *,
    target: TargetColumn,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the model and its outputs.")],
    model: Annotated[
        Literal["rules", "scorecard", "tree", "forest", "knn", "kernel"],
        Option(help="The kind of model."),
    ] = "rules",
    rules: Annotated[
        Path | None,
        Option(metavar="FILE", help="Written rules or a scorecard, to count in place of learning."),
    ] = None,
    task: Annotated[
        Literal["auto", "classes", "numbers"],
        Option(help="What to predict. auto: numbers if the target has over 20, or any fractions."),
    ] = "auto",
    test: Annotated[
        str | None, Option(metavar="FILE", help="Held-out rows, in place of a share of DATA.")
    ] = None,
    test_size: Annotated[
        float | None,
        Option(metavar="SHARE", help="The share of DATA to hold out.  [default: 0.25]"),
    ] = None,
    cv: Annotated[
        int | None,
        Option(
            metavar="N", min=2, help="Measure by this many folds, and fit the model on all rows."
        ),
    ] = None,
    id_column: Annotated[
        str | None,
        Option("--id", metavar="COLUMN", help="A patient or account, whose rows stay together."),
    ] = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="With --cv, predict each period from the earlier ones."),
    ] = None,
    ignore: Annotated[
        Columns, Option(metavar="COLUMN", help="A column to leave out. Repeatable.")
    ] = None,
    categorical: Annotated[
        Columns, Option(metavar="COLUMN", help="A column to read as categories. Repeatable.")
    ] = None,
    numeric: Annotated[
        Columns, Option(metavar="COLUMN", help="A column to read as numbers. Repeatable.")
    ] = None,
    dictionary: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A table of labels, types, ranges and codes, as fit writes one."
        ),
    ] = None,
    ordered: Annotated[
        Columns,
        Option(
            metavar="COLUMN[=A,B,C]",
            help="A column of categories from low to high; by default A1 < A2 < A10. Repeatable.",
        ),
    ] = None,
    max_rules: Annotated[
        int | None, Option(metavar="N", help="At most this many rules, and the default.")
    ] = None,
    max_rule_length: Annotated[
        int | None, Option(metavar="N", help="At most this many conditions in a rule.")
    ] = None,
    max_conditions: Annotated[
        int | None, Option(metavar="N", help="At most this many conditions on a scorecard.")
    ] = None,
    min_support: Annotated[
        int | None, Option(metavar="N", help="Each rule rests on at least this many rows.")
    ] = None,
    monotone: Annotated[
        Columns,
        Option(
            metavar="COLUMN=+|-",
            help="A higher value may only speak for (+) or against (-) --pos-label. Repeatable.",
        ),
    ] = None,
    max_depth: Annotated[
        int | None, Option(metavar="N", help="At most this many levels in a tree.")
    ] = None,
    pos_label: Annotated[
        str | None, Option(metavar="CLASS", help="The class that sensitivity and AUC count.")
    ] = None,
    min_sensitivity: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of --pos-label to find. Exit 1 if held-out rows miss it.",
        ),
    ] = None,
    max_flagged: Annotated[
        float | None,
        Option(metavar="SHARE", help="Give --pos-label to at most this share of the rows."),
    ] = None,
    rules_for: Annotated[
        str | None, Option(metavar="CLASS", help="Give every rule this class.")
    ] = None,
    prevalence: Annotated[
        float | None,
        Option(metavar="SHARE", help="The true share of --pos-label, for a scorecard's risks."),
    ] = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Let every class count the same, however rare.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any parameter of the estimator. Repeatable."),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="For the held-out rows and the model.")
    ] = 0,
    save_split: Annotated[
        bool,
        Option("--save-split", help="Also write training.csv and held-out.csv, for an audit."),
    ] = False,
    include_rows: Annotated[
        bool,
        Option("--include-rows", help="Put held-out rows, which are personal, in report.html."),
    ] = False,
    labels: Labels = None,
    units: Units = None,
    reading: ReadOptions,
) -> None:
    """Fit a model to a table, or count written rules on it, and measure it on held-out rows."""
    from ruletree._base.wording import join_words
    from ruletree.cli.choosing import (
        FLAG_OF,
        errors_as_typed,
        estimator_for,
        monotonic_signs,
        parse_value,
    )
    from ruletree.cli.fit_folder import (
        as_fitted_to,
        check_folder,
        fit_dictionary,
        model_text,
        write_fit_folder,
    )
    from ruletree.cli.fit_split import split_files
    from ruletree.cli.fit_written import RulesFile, refuse_learning_flags
    from ruletree.cli.next_command import scorecard_advice
    from ruletree.data.reading.for_fit import read_for_fit
    from ruletree.importers.adapter import OwnAdapter
    from ruletree.measures.column_notes import IdColumns
    from ruletree.measures.cross_validation import cross_validate
    from ruletree.measures.folds import make_folds
    from ruletree.measures.holdout import Holdout
    from ruletree.measures.new_values import EmptyRows
    from ruletree.measures.row_groups import design_of, with_design_effects
    from ruletree.model.core.labels import ColumnLabels
    from ruletree.model.core.predictor import OwnModel
    from ruletree.reports.model_findings import model_findings
    from ruletree.reports.model_report import ModelReport

    chosen = {name: parse_value(text) for name, text in pairs("--set", settings).items()}
    if "categorical_features" in chosen:
        raise RuletreeError("Name categorical columns with --categorical, not with --set.")
    if cv is not None and (test is not None or test_size is not None):
        raise RuletreeError("--cv measures on all rows, so give it without --test and --test-size.")
    if time is not None and cv is None:
        raise RuletreeError("--time needs --cv, the number of periods to test.")
    if rules is not None:
        refuse_learning_flags(context)
    if save_split and (cv is not None or test is not None or test_size == 0 or data == "-"):
        raise RuletreeError(
            "--save-split needs a file of which a share is held out, and so no --cv or --test."
        )
    inputs = [data, test, rules, dictionary]
    is_readable = model in ("rules", "scorecard", "tree")
    check_folder(out, inputs, is_readable=is_readable, saves_split=save_split)
    written = None if rules is None else RulesFile.read(rules)
    with progress(f"Reading {data}"):
        tables = read_for_fit(
            data,
            reading,
            target=target,
            task="numbers" if model == "kernel" and task == "auto" else task,
            test=test,
            test_size=test_size if cv is None else 0,
            ignore=ignore or (),
            categorical=categorical or (),
            ordered=ordered or (),
            numeric=numeric or (),
            dictionary=dictionary,
            labels=pairs("--label", labels),
            units=pairs("--unit", units),
            seed=seed,
            id_column=id_column,
            time_column=time,
            names_rows=include_rows or model in ("knn", "kernel"),
        )
    tell("\n".join(tables.notes))
    positive = None if pos_label is None else tables.class_named(pos_label, "--pos-label")
    directions = tables.directions | (monotonic_signs(monotone) or {})
    if written is not None:  # Nothing is learnt, so a dictionary's directions constrain nothing.
        directions = {}
    sources = {name: flag for name, flag in FLAG_OF.items() if name not in chosen}
    if tables.directions and not monotone:
        lines = join_words(map(repr, tables.directions), "and")
        sources["monotonic_cst"] = f"In {dictionary}, the cell “monotone” for {lines}"
    flags = {
        "max_rules": max_rules,
        "max_rule_length": max_rule_length,
        "max_depth": max_depth,
        "min_sensitivity": min_sensitivity,
        "max_conditions": max_conditions,
        "min_support": min_support,
        "monotonic_cst": directions or None,
        "max_flagged": max_flagged,
        "rules_for": None if rules_for is None else tables.class_named(rules_for, "--rules-for"),
        "prevalence": prevalence,
        "class_weight": "balanced" if balanced else None,
    }
    parameters = {name: value for name, value in flags.items() if value is not None}
    with errors_as_typed(sources):
        estimator = estimator_for(
            model, tables.predicts_numbers, parameters | chosen, seed, positive
        )
    has_direction = {
        "--min-sensitivity": min_sensitivity,
        "--max-flagged": max_flagged,
        sources.get("monotonic_cst", "--monotone"): directions or None,
        "--prevalence": prevalence,
    }
    if positive is None and "pos_label" not in chosen and set(tables.y) != {0, 1}:
        for flag, value in has_direction.items():
            if value is not None and not tables.predicts_numbers:
                raise RuletreeError(f"{flag} needs --pos-label, the class that it is about.")
    fitted: OwnModel = estimator if written is None else written.counted_on(tables, task)
    folds = None
    if cv is not None:
        folds = make_folds(
            tables.X,
            tables.y,
            cv,
            has_classes=not tables.predicts_numbers,
            groups=tables.ids,
            times=tables.times,
            seed=seed,
        )
    out.mkdir(parents=True, exist_ok=True)
    if written is None:
        with progress("Fitting"), errors_as_typed(sources):
            estimator.set_params(categorical_features=tables.categorical).fit(tables.X, tables.y)
    with progress("Measuring and drawing"):
        fitted = as_fitted_to(tables, fitted, positive)
        fitted = with_design_effects(fitted, tables.X, tables.y, design_of(tables.ids))
        adapter = OwnAdapter(fitted)
        column_labels = ColumnLabels.of(adapter.schema, adapter.target)
        holdout = Holdout(
            adapter,
            tables.X,
            tables.y,
            tables.X_test,
            tables.y_test,
            positive,
            tables.ignored_ids,
            None
            if folds is None
            else cross_validate(estimator, adapter, tables.X, tables.y, folds),
            groups=tables.ids,
            test_groups=tables.test_ids,
        )
        findings = model_findings(holdout, column_labels)
        data_name = " and ".join(file_name(name) for name in (data, test) if name is not None)
        report = ModelReport(holdout, findings, column_labels, data_name, include_rows)
        dictionary_csv = fit_dictionary(tables, directions, dictionary, out)
        split = split_files(data, reading, tables) if save_split else {}
        outcome = write_fit_folder(report, dictionary_csv, split, out, inputs)
    print(model_text(fitted), holdout.figures_text(), sep="\n\n")
    for warning in report.findings.data_warnings():
        if not isinstance(warning, IdColumns | EmptyRows):  # Fitting and predicting gave those.
            tell(f"warning: {warning.text(column_labels)}")
    tell(f"{outcome} Start with report.html.")
    if written is None and (advice := scorecard_advice(report, context, data, out)):
        tell(advice)
    if holdout.missed_sensitivity or holdout.failed_target:
        raise Exit(1)
