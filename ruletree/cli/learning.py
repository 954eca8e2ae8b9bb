"""The flags that describe a table and an estimator, for the commands that learn a model."""

import json
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.limits import MAX_TEXT_LENGTH
from ruletree.cli import flags
from ruletree.cli.flags import Flags, Texts, flag_of, option, repeatable
from ruletree.cli.terminal import progress, tell

if TYPE_CHECKING:
    from ruletree.data.reading.for_fit import FitTables
    from ruletree.estimators.base import Estimator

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
_IN_A_DICTIONARY = (
    ("monotonic_cst", "monotone", "direction"),
    ("cuts", "cuts", "cuts"),
    ("include", "include", "is_included"),
)
"""Each parameter that a dictionary can give, its heading and flag, and its field of `Entry`."""


@dataclass(frozen=True)
class ColumnFlags(Flags):
    """The flags that say what each column of the table is."""

    topic = "The outcome and the columns"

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

    topic = "Rows to test on"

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

    topic = "The model"

    model: Annotated[
        Literal["rules", "scorecard", "tree", "forest", "knn", "kernel"] | None,
        Option(help="The kind of model.  [default: rules, or a scorecard if a flag needs it]"),
    ] = None
    max_rules: Annotated[int | None, option("N", "At most N rules, and the default.")] = None
    max_rule_length: Annotated[int | None, option("N", "At most N conditions in a rule.")] = None
    max_conditions: Annotated[int | None, option("N", "At most N conditions on a card.")] = None
    max_depth: Annotated[int | None, option("N", "At most N levels in a tree.")] = None
    min_support: Annotated[int | None, option("N", "Each rule rests on at least N rows.")] = None
    cuts: Annotated[
        Texts, repeatable("COLUMN=A,B,C", "A card's bands end here. Or groups, as own,rent|free.")
    ] = None
    include: Annotated[Texts, repeatable("COLUMN", "A column that a card must have.")] = None
    knockouts: Annotated[Path | None, option("FILE", "Written rules that decide first.")] = None
    scaling: Annotated[
        str | None, option("600,50,20", "A score, its good-to-bad odds, and points to double them.")
    ] = None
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
        given |= {name: own for name, own in self.by_column(tables).items() if own}
        if self.knockouts is not None:
            given["knockouts"] = read_rules(self.knockouts)
        if self.scaling is not None:
            given["scaling"] = flags.parse_scaling(self.scaling)
        if self.rules_for is not None:
            given["rules_for"] = class_named(self.rules_for, tables.outcome, "--rules-for")
        if self.balanced:
            given["class_weight"] = "balanced"
        return given | self.settings()

    def by_column(self, tables: "FitTables") -> dict[str, Any]:
        """Return the parameters that a dictionary gives too, where the flags do not."""
        return {
            "monotonic_cst": tables.declared("direction") | flags.parse_monotone(self.monotone),
            "cuts": tables.declared("cuts") | flags.parse_cuts(self.cuts),
            "include": sorted({*tables.declared("is_included"), *(self.include or ())}),
        }

    def settings(self) -> dict[str, Any]:
        """Parse `--set`. A value is JSON, None, True or False, and otherwise the text itself."""
        settings: dict[str, Any] = flags.pairs("--set", self.set)
        if "categorical_features" in settings:
            raise RuletreeError("Name categorical columns with --categorical, not with --set.")
        as_json = {"none": "null", "true": "true", "false": "false"}
        for name, text in settings.items():
            with suppress(ValueError):
                settings[name] = json.loads(as_json.get(text.lower(), text))
        return settings


def read_tables(
    data: str,
    reading: flags.ReadingFlags,
    columns: ColumnFlags,
    split: SplitFlags,
    **others: Any,
) -> "FitTables":
    """Read and divide the data, and tell the user how its columns were understood."""
    from ruletree.data.reading.for_fit import read_for_fit

    with progress(f"Reading {data}"):
        tables = read_for_fit(
            data,
            reading.options(),
            target=columns.target,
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
            **others,
        )
    tell("\n".join(tables.notes))
    return tables


def make_estimator(learning: LearningFlags, tables: "FitTables", **defaults: Any) -> "Estimator":
    """Make the estimator of `--model`, with those `defaults` that it has, or refuse a flag."""
    import ruletree as rt
    from ruletree._base.wording import join_words

    kind = tables.kind.kind_text
    choices = _ESTIMATORS[kind]
    parameters = learning.parameters(tables)
    is_card = parameters.keys() & {"cuts", "include", "scaling"}
    chosen: str = learning.model or ("scorecard" if is_card else next(iter(choices)))
    if chosen not in choices:
        raise RuletreeError(
            f"--model {chosen} does not predict {kind}. Use {join_words(choices, 'or')}, or see "
            "--task."
        )
    estimator = getattr(rt, choices[chosen])()
    known = estimator.get_params()
    for name in parameters:
        if name in known:
            continue
        able = [model for model, own in choices.items() if name in getattr(rt, own)().get_params()]
        advice = f"It needs --model {join_words(able, 'or')}." if able else ""
        if not able and name in learning.settings():
            advice = str(unknown_name_error("parameter", name, known))
        if not advice:
            raise RuletreeError(f"{name} does not apply to a model that predicts {kind}.")
        raise RuletreeError(f"{name} does not apply to --model {chosen}. {advice}")
    defaults = {name: value for name, value in defaults.items() if name in known}
    return estimator.set_params(categorical_features=tables.categorical, **defaults | parameters)


def flag_by_parameter(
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
    sources["refit_points"] = "--refit-points"
    for name, heading, field in _IN_A_DICTIONARY:
        if tables.declared(field) and not getattr(learning, heading):
            columns = join_words(map(repr, tables.declared(field)), "and")
            sources[name] = f"In {dictionary}, the cell “{heading}” for {columns}"
    return {name: flag for name, flag in sources.items() if name not in learning.settings()}


def read_rules(path: Path) -> str:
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
