"""`ruletree fit`: its flags, and its steps from a file to a folder with a model and its report."""

import json
import shlex
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_TEXT_LENGTH
from ruletree.cli import flags
from ruletree.cli.flags import Flags, Texts, flag_of, option, repeatable
from ruletree.cli.terminal import progress, tell

if TYPE_CHECKING:
    from ruletree._base.wording import Label
    from ruletree.data.reading.for_fit import FitTables
    from ruletree.estimators.base import Estimator
    from ruletree.measures.cross_validation import Folds
    from ruletree.model.core.form import Form

_ESTIMATORS = {
    "classes": {
        "rules": "RuleClassifier",
        "scorecard": "ScorecardClassifier",
        "tree": "TreeClassifier",
        "forest": "ForestClassifier",
        "knn": "KNNClassifier",
    },
    "a number": {
        "rules": "RuleRegressor",
        "scorecard": "ScorecardRegressor",
        "tree": "TreeRegressor",
        "knn": "KNNRegressor",
        "kernel": "KernelRegressor",
    },
    "a risk from follow-up times": {"scorecard": "ScorecardSurvival", "tree": "TreeSurvival"},
}
"""The public name of the estimator for each outcome's `kind_text` and each `--model`.

The first is the default.
"""
_NOT_PARAMETERS = ("model", "monotone", "balanced", "set")
"""The fields of `LearningFlags` that are no estimator's parameter of the same name."""


@dataclass(frozen=True)
class ColumnFlags(Flags):
    """The flags that say what each column of the table is."""

    target: Annotated[str, option("COLUMN", "The column that holds the outcome.")]
    task: Annotated[
        Literal["auto", "classes", "numbers"],
        Option(help="What to predict. auto: numbers if the target has over 20, or any fractions."),
    ] = "auto"
    follow_up: Annotated[
        str | None, option("COLUMN", "The time until --target's event, or until last seen without.")
    ] = None
    horizon: Annotated[
        float | None, option("TIME", "With --follow-up, predict the risk by this time.")
    ] = None
    ignore: Annotated[Texts, repeatable("COLUMN", "A column to leave out.")] = None
    categorical: Annotated[Texts, repeatable("COLUMN", "A column to read as categories.")] = None
    numeric: Annotated[Texts, repeatable("COLUMN", "A column to read as numbers.")] = None
    dictionary: Annotated[
        Path | None,
        option("FILE", "A table of labels, types, ranges and codes, as fit writes one."),
    ] = None
    ordered: Annotated[
        Texts,
        repeatable("COLUMN[=A,B,C]", "Categories from low to high; by default A1 < A2 < A10."),
    ] = None

    def __post_init__(self) -> None:
        if self.horizon is not None and self.follow_up is None:
            raise RuletreeError("--horizon needs --follow-up, the column of the times.")


@dataclass(frozen=True)
class SplitFlags(Flags):
    """The flags that choose the evaluation rows: a held-out share, a test file or folds."""

    test: Annotated[str | None, option("FILE", "Held-out rows, in place of a share.")] = None
    test_size: Annotated[
        float | None,
        option("SHARE", "The share of DATA to hold out.  [default: 0.25, or --cv 10 if small]"),
    ] = None
    cv: Annotated[
        int | None, option("N", "Measure by this many folds, and fit the model on all rows.", min=2)
    ] = None
    id: Annotated[
        str | None, option("COLUMN", "A patient or account, whose rows stay together.")
    ] = None
    time: Annotated[
        str | None, option("COLUMN", "With --cv, predict each period from the earlier ones.")
    ] = None
    seed: Annotated[
        int, option("N", "The seed of the held-out rows and the model.", min=0, max=2**32 - 1)
    ] = 0

    def __post_init__(self) -> None:
        if self.cv is not None and (self.test is not None or self.test_size is not None):
            raise RuletreeError(
                "--cv measures on all rows, so give it without --test and --test-size."
            )
        if self.time is not None and self.cv is None:
            raise RuletreeError("--time needs --cv, the number of periods to test.")

    @property
    def holds_out_a_share(self) -> bool:
        """Whether some rows of the one data file are held out."""
        return self.cv is None and self.test is None and self.test_size != 0


@dataclass(frozen=True)
class LearningFlags(Flags):
    """The flags that choose the estimator. Most set its parameter of the same name."""

    model: Annotated[
        Literal["rules", "scorecard", "tree", "forest", "knn", "kernel"] | None,
        Option(help="The kind of model.  [default: rules, or with --follow-up scorecard]"),
    ] = None
    max_rules: Annotated[int | None, option("N", "At most N rules, and the default.")] = None
    max_rule_length: Annotated[int | None, option("N", "At most N conditions in a rule.")] = None
    max_conditions: Annotated[int | None, option("N", "At most N conditions on a card.")] = None
    max_depth: Annotated[int | None, option("N", "At most N levels in a tree.")] = None
    min_support: Annotated[int | None, option("N", "Each rule rests on at least N rows.")] = None
    monotone: Annotated[
        Texts,
        repeatable(
            "COLUMN=+|-", "A higher value may only speak for (+) or against (-) --pos-label."
        ),
    ] = None
    min_sensitivity: Annotated[
        float | None,
        option("SHARE", "The share of --pos-label to find. Exit 1 if held-out rows miss it."),
    ] = None
    max_flagged: Annotated[
        float | None, option("SHARE", "Give --pos-label to at most this share of the rows.")
    ] = None
    rules_for: Annotated[str | None, option("CLASS", "Give every rule this class.")] = None
    prevalence: Annotated[
        float | None, option("SHARE", "The true share of --pos-label, for a scorecard's risks.")
    ] = None
    balanced: Annotated[
        bool, Option("--balanced", help="Let every class count the same, however rare.")
    ] = False
    set: Annotated[Texts, repeatable("NAME=VALUE", "Any parameter of the estimator.")] = None

    def parameters(self, tables: "FitTables") -> dict[str, Any]:
        """Return the estimator's parameters, from these flags and any data dictionary."""
        from ruletree.data.reading.for_model import class_named

        given = {name: value for name, value in self.given().items() if name not in _NOT_PARAMETERS}
        if directions := tables.directions | flags.parse_monotone(self.monotone):
            given["monotonic_cst"] = directions
        if self.rules_for is not None:
            given["rules_for"] = class_named(self.rules_for, tables.outcome, "--rules-for")
        if self.balanced:
            given["class_weight"] = "balanced"
        return given | self.settings()

    def settings(self) -> dict[str, Any]:
        """Parse `--set`. A value is JSON, None, True or False, and otherwise the text itself."""
        settings: dict[str, Any] = flags.pairs("--set", self.set)
        if "categorical_features" in settings:
            raise RuletreeError("Name categorical columns with --categorical, not with --set.")
        as_json = {"None": "null", "True": "true", "False": "false"}
        for name, text in settings.items():
            with suppress(ValueError):
                settings[name] = json.loads(as_json.get(text, text))
        return settings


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
    from ruletree.cli import fit_folder
    from ruletree.cli.inputs import optional_class

    if rules is not None:
        _refuse_learning_flags(learning, split)
    if save_split and (data == "-" or not split.holds_out_a_share):
        raise RuletreeError(
            "--save-split needs a file of which a share is held out, and so no --cv or --test."
        )
    inputs = data, split.test, rules, columns.dictionary
    has_rules = learning.model in (None, "rules", "scorecard", "tree")
    fit_folder.check_folder(out, inputs, has_rules=has_rules, saves_split=save_split)

    keeps_split = save_split or rules is not None
    tables = _read_tables(
        data, reading, columns, split, labels, learning.model, pos_label, include_rows, keeps_split
    )
    positive = None if columns.follow_up else optional_class(pos_label, tables.outcome)
    folds = _make_folds(tables, split)
    if rules is None:
        with flags.errors_naming_flags(_flag_by_parameter(learning, tables, columns.dictionary)):
            model: Any = _make_estimator(
                learning,
                tables,
                random_state=split.seed,
                pos_label=positive,
                horizon=columns.horizon,
            )
            with progress("Fitting"):
                model.fit(tables.X, tables.y)
    else:
        model = _count_rules(rules, tables, columns)

    with progress("Measuring and drawing"):
        data_name = " and ".join(map(flags.file_name, filter(None, (data, split.test))))
        report = fit_folder.measure(model, tables, positive, folds, data_name, include_rows)
        directions = flags.parse_monotone(learning.monotone)
        dictionary = fit_folder.dictionary_csv(tables, directions, columns.dictionary, out)
        rows = fit_folder.split_files(data, reading.options(), tables) if save_split else {}
        outcome = fit_folder.write_fit_folder(report, dictionary, rows, out, inputs)
    fit_folder.print_results(report)
    tell(f"{outcome} Start with report.html.")
    if rules is None and (advice := fit_folder.reason_for_a_scorecard(report)):
        kept = columns, split, LearningFlags(monotone=learning.monotone), labels, reading
        _advise_scorecard(*advice, data, kept, out)
    if report.misses_target:
        raise Exit(1)


def _refuse_learning_flags(learning: LearningFlags, split: SplitFlags) -> None:
    from ruletree._base.wording import join_words

    if given := [*(name for name in split.given() if name in ("cv", "time")), *learning.given()]:
        raise RuletreeError(
            "--rules counts the rules as they are written and learns nothing, so give it without "
            f"{join_words(map(flag_of, given), 'and')}."
        )


def _read_tables(
    data: str,
    reading: flags.ReadingFlags,
    columns: ColumnFlags,
    split: SplitFlags,
    labels: flags.LabelFlags,
    model: str | None,
    pos_label: str | None,
    include_rows: bool,
    keeps_split: bool,
) -> "FitTables":
    """Read and divide the data, and tell the user how its columns were understood."""
    from ruletree.data.reading.for_fit import read_for_fit

    with progress(f"Reading {data}"):
        tables = read_for_fit(
            data,
            reading.options(),
            target=columns.target,
            task="numbers" if model == "kernel" and columns.task == "auto" else columns.task,
            ignore=columns.ignore or (),
            categorical=columns.categorical or (),
            ordered=columns.ordered or (),
            numeric=columns.numeric or (),
            dictionary=columns.dictionary,
            test=split.test,
            test_size=split.test_size if split.cv is None else 0,
            seed=split.seed,
            id_column=split.id,
            time_column=split.time,
            follow_up=columns.follow_up,
            event=pos_label,
            names_rows=include_rows or model in ("knn", "kernel"),
            may_cross_validate=not keeps_split and split.cv is None and split.test_size is None,
            **labels.keywords(),
        )
    tell("\n".join(tables.notes))
    return tables


def _make_folds(tables: "FitTables", split: SplitFlags) -> "Folds | None":
    from ruletree.measures.cross_validation import make_folds

    if (n_folds := split.cv or tables.n_folds) is None:
        return None
    return make_folds(
        tables.X,
        tables.y,
        n_folds,
        kind=tables.kind,
        groups=tables.ids,
        times=tables.times,
        seed=split.seed,
    )


def _make_estimator(learning: LearningFlags, tables: "FitTables", **defaults: Any) -> "Estimator":
    """Make the estimator of `--model`, with those `defaults` that it has, or refuse a flag."""
    import ruletree as rt
    from ruletree._base.wording import join_words

    kind = tables.kind.kind_text
    choices = _ESTIMATORS[kind]
    chosen = next(iter(choices)) if learning.model is None else learning.model
    if chosen not in choices:
        raise RuletreeError(
            f"--model {chosen} does not predict {kind}. Use {join_words(choices, 'or')}, or see "
            "--task."
        )
    estimator = getattr(rt, choices[chosen])()
    known = estimator.get_params()
    parameters = learning.parameters(tables)
    for name in parameters:
        if name in known:
            continue
        able = [model for model, own in choices.items() if name in getattr(rt, own)().get_params()]
        advice = f"It needs --model {join_words(able, 'or')}." if able else ""
        if not able and name in learning.settings():
            advice = str(unknown_name_error("parameter", name, known))
        raise RuletreeError(f"{name} does not apply to --model {chosen}. {advice}".strip())
    defaults = {name: value for name, value in defaults.items() if name in known}
    return estimator.set_params(categorical_features=tables.categorical, **defaults | parameters)


def _flag_by_parameter(
    learning: LearningFlags, tables: "FitTables", dictionary: Path | None
) -> dict[str, str]:
    """Map each estimator parameter to the flag or file that sets it, for error messages."""
    from ruletree._base.wording import join_words

    names = [
        name for name in (*vars(learning), "pos_label", "horizon") if name not in _NOT_PARAMETERS
    ]
    sources = {name: flag_of(name) for name in names}
    sources |= {"monotonic_cst": "--monotone", "class_weight": "--balanced"}
    sources["categorical_features"] = "--categorical"
    if tables.directions and not learning.monotone:
        columns = join_words(map(repr, tables.directions), "and")
        sources["monotonic_cst"] = f"In {dictionary}, the cell “monotone” for {columns}"
    return {name: flag for name, flag in sources.items() if name not in learning.settings()}


def _count_rules(path: Path, tables: "FitTables", columns: ColumnFlags) -> "Form":
    """Read a file of hand-written rules, and count the training rows that each rule covers."""
    import pandas as pd

    from ruletree.data.inference import learn_schema
    from ruletree.language.parse import counted, read_model

    text = _read_rules(path)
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
    return counted(model, draft, tables.X, tables.y)


def _read_rules(path: Path) -> str:
    max_bytes = 4 * MAX_TEXT_LENGTH + 4  # No character takes more than four.
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise RuletreeError(f"{path} is past the limit of {MAX_TEXT_LENGTH:,} characters.")
    is_utf_16 = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))  # Notepad's "Unicode".
    try:
        return content.decode("utf-16" if is_utf_16 else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise RuletreeError(
            f"{path}: line {line} is not UTF-8. Save the rules as plain text in that encoding."
        ) from None


def _advise_scorecard(
    reason: str, event: "Label", data: str, kept: Iterable[Flags], out: Path
) -> None:
    """Print a `ruletree fit` command for a scorecard, repeating the user's flags in `kept`."""
    given = {name: value for group in kept for name, value in group.given().items()}
    given |= {"model": "scorecard", "pos_label": str(event), "balanced": True}
    words = ["ruletree", "fit", data]
    for name, values in (given | {"out": out / "scorecard"}).items():
        flag = flag_of(name)
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                words.append(flag)
            elif str(value).startswith("-"):  # By itself it would be read as a flag.
                words.append(f"{flag}={value}")
            else:
                words += [flag, str(value)]
    tell(f"{reason} To rank the rows by their risk, try a scorecard:\n  {shlex.join(words)}")
