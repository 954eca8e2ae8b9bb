"""The arguments and flags that several commands share, and how a command takes a group of flags.

A group is a dataclass of `Flags`, whose field `max_rules` is the flag `--max-rules`. A command
takes the whole group as one parameter, and `expand_groups` shows Typer the fields in its place.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from typer import Argument, Option
from typer.core import TyperCommand

from ruletree._base.errors import RuletreeError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from ruletree.data.reading.options import ReadOptions


def option(metavar: str, help: str, **limits: Any) -> Any:
    """Declare a flag with a value, which `--help` shows as `metavar`."""
    return Option(metavar=metavar, help=help, **limits)


def repeatable(metavar: str, help: str, **limits: Any) -> Any:
    """Declare a flag that may be given several times. Its parameter is a list."""
    return option(metavar, f"{help} Repeatable.", **limits)


def flag_of(name: str) -> str:
    """Spell a parameter's name as its flag, such as `--max-rules` for `max_rules`."""
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Flags:
    """A group of flags, which a command takes as one parameter."""

    topic: ClassVar[str] = "Options"
    """The heading under which `--help` lists them."""

    def given(self) -> dict[str, Any]:
        """Return the value of each field that differs from its default."""
        defaults = {field.name: field.default for field in fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command, so that Typer sees one parameter for each field of its groups of flags."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            members = inspect.signature(groups[parameter.name]).parameters.values()
            parameters += [member.replace(kind=member.KEYWORD_ONLY) for member in members]
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    topics = {own.name: group.topic for group in groups.values() for own in fields(group)}
    run.topics = topics  # type: ignore[attr-defined]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


class CommandByTopic(TyperCommand):
    """A command whose `--help` lists its flags under the topics of their groups."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        topics = getattr(self.callback, "topics", {})
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            topic = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                sections.setdefault(topics.get(parameter.name, topic), []).append(record)
        for topic, records in sections.items():
            with formatter.section(topic):
                formatter.write_dl(records)


@contextmanager
def errors_naming_flags(flags: Mapping[str, str]) -> Iterator[None]:
    """Replace parameter names in a `RuletreeError` by their flags, as mapped in `flags`."""
    try:
        yield
    except RuletreeError as error:
        pattern = rf"(?<!\w)'[^']*'|\b(?:{'|'.join(flags)})\b"  # Quoted words are the user's own.
        message = re.sub(pattern, lambda match: flags.get(match[0], match[0]), str(error))
        raise RuletreeError(message) from None


Texts = list[str] | None
MODEL_HELP = (
    "A model.json that ruletree saved, XGBoost's JSON or UBJSON file, or LightGBM's text file."
)
_DATA_HELP = "A CSV, Excel, Parquet, ARFF, SPSS, Stata or SAS file, or - for standard input."
ModelFile = Annotated[Path, Argument(metavar="MODEL", help=MODEL_HELP)]
DataFile = Annotated[str, Argument(metavar="DATA", help=_DATA_HELP)]
OutFile = Annotated[Path | None, option("FILE", "By default, standard output.")]
ReferenceFile = Annotated[str | None, option("FILE", "The rows that reasons are measured against.")]
ADVERSE = option("LABEL", "The decision that a person is owed reasons for.")


@dataclass(frozen=True)
class ReadingFlags(Flags):
    """The flags that describe a data file's format."""

    topic = "How the file is written"

    na_values: Annotated[
        Texts,
        repeatable("[COLUMN=]TEXT", "What stands for a missing value, in one column or in all."),
    ] = None
    decimal: Annotated[str | None, option("MARK", 'The decimal mark: "." or ",".')] = None
    dates: Annotated[str | None, option("ORDER", "How to read 01/02/2024: dmy or mdy.")] = None
    latest_year: Annotated[
        int | None, option("YEAR", "The last year that one of two digits can be.")
    ] = None
    detection_limit: Annotated[
        str | None, option("HOW", "Read <0.5 as half of 0.5, or as the limit itself.")
    ] = None
    keep_case: Annotated[bool, Option("--keep-case", help='Keep "Yes" and "yes" apart.')] = False
    percent: Annotated[Texts, repeatable("COLUMN", "In this column 12 and 12% are equal.")] = None
    encoding: Annotated[str | None, option("NAME", "The encoding of the file's text.")] = None
    separator: Annotated[str | None, option("SIGN", '",", ";", "|", tab or space.')] = None
    header_line: Annotated[int | None, option("N", "The line of the header, or 0 for none.")] = None
    names: Annotated[str | None, option("A,B,…", "The columns of a file without a header.")] = None
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None

    def options(self) -> "ReadOptions":
        """Return these flags as the reader takes them."""
        from ruletree.data.reading.options import ReadOptions, listed_texts

        given = self.given()
        if self.separator in ("tab", "\\t", "space"):
            given["separator"] = " " if self.separator == "space" else "\t"
        if self.names is not None:
            given["names"] = listed_texts(self.names)
        return ReadOptions(**given)


@dataclass(frozen=True)
class WeightFlags(Flags):
    """The flags that name a column of weights, which is then no input."""

    topic = "Weights"

    weight: Annotated[str | None, option("COLUMN", "Sampling weights, of any scale.")] = None
    count: Annotated[str | None, option("COLUMN", "How many rows each row stands for.")] = None

    def __post_init__(self) -> None:
        if self.weight is not None and self.count is not None:
            raise RuletreeError("Give --weight or --count, not both.")

    @property
    def column(self) -> str | None:
        return self.count if self.weight is None else self.weight

    def sample_weight(self, values: "pd.Series") -> "np.ndarray":
        """Check the column's values, and return them as the library takes them."""
        from ruletree.data.per_row import as_weights

        named = f"--{'count' if self.weight is None else 'weight'} {self.column!r}"
        with errors_naming_flags({"sample_weight": named}):
            weights = as_weights(values, values)
        if self.weight is not None:
            return weights / (2 * weights.max())  # The library would take whole ones for counts.
        if (weights % 1).any():
            raise RuletreeError(f"{named} has fractions. For sampling weights, use --weight.")
        return weights


@dataclass(frozen=True)
class BoosterFlags(Flags):
    """The flags that say what XGBoost's or LightGBM's own file leaves out."""

    topic = "For XGBoost's or LightGBM's own file"

    classes: Annotated[
        str | None, option("A,B", "The names of a booster's classes 0, 1, …, which its file lacks.")
    ] = None
    missing: Annotated[
        float | None,
        option("NUMBER", "The missing= that an XGBoost model was fitted with, or nan."),
    ] = None
    rounds: Annotated[
        Literal["best", "all"] | None,
        Option(help="Whether an early-stopped XGBoost model is used up to its best round."),
    ] = None


@dataclass(frozen=True)
class LabelFlags(Flags):
    """The flags that give columns display labels and units."""

    topic = "Names for readers"

    label: Annotated[Texts, repeatable("COLUMN=TEXT", "A name in pages and diagrams.")] = None
    unit: Annotated[Texts, repeatable("COLUMN=UNIT", "A column's unit, shown beside it.")] = None

    def keywords(self) -> dict[str, Any]:
        """Return these flags as the library's `labels` and `units`."""
        return {"labels": pairs("--label", self.label), "units": pairs("--unit", self.unit)}


@dataclass(frozen=True)
class ReasonFlags(Flags):
    """The flags that say how the reasons for a decision are measured and worded."""

    topic = "Reasons"

    reference: ReferenceFile = None
    reason_code: Annotated[
        Texts, repeatable("TEXT=COLUMN,…", "Sum these columns under your own wording of a reason.")
    ] = None

    def codes(self) -> dict[str, list[str]]:
        """Return the columns of each reason code. One code may be given several times."""
        codes: dict[str, list[str]] = {}
        for argument in self.reason_code or ():
            ((wording, names),) = pairs("--reason-code", [argument]).items()
            codes.setdefault(wording, []).extend(name.strip() for name in names.split(","))
        return codes


@dataclass(frozen=True)
class ProofFlags(Flags):
    """The flags that say what a proof may assume, and how long it may take."""

    topic = "What a proof assumes"

    range: Annotated[
        Texts, repeatable("COLUMN=LOW:HIGH", "Assume that a known value lies in this range.")
    ] = None
    complete_rows: Annotated[
        bool, Option("--complete-rows", help="Assume that no value is missing or a new category.")
    ] = False
    time_limit: Annotated[float, option("SECONDS", "After this, the answer is unknown.")] = 60

    def keywords(self) -> dict[str, Any]:
        """Return these flags as `prove` and `compare` take them."""
        keywords = asdict(self)
        keywords["ranges"] = parse_ranges(keywords.pop("range"))
        return keywords


def pairs(flag: str, given: Texts, *, splits_at_first: bool = False) -> dict[str, str]:
    """Parse NAME=VALUE arguments, by default at the last `=`, as a column's name may hold one."""
    for text in given or ():
        if "=" not in text:
            raise RuletreeError(f"{flag} takes NAME=VALUE, not {text!r}.")
    split = str.split if splits_at_first else str.rsplit
    return dict(split(text, "=", 1) for text in given or ())


def parse_ranges(given: Texts) -> dict[str, tuple[str | None, str | None]]:
    """Parse `--range COLUMN=LOW:HIGH` arguments."""
    ends = {}
    for name, text in pairs("--range", given).items():
        low, colon, high = text.partition(":")
        if not colon:
            raise RuletreeError(
                f"--range takes COLUMN=LOW:HIGH, where either may be empty, not {text!r}."
            )
        ends[name] = low or None, high or None
    return ends


def parse_monotone(given: Texts) -> dict[str, int]:
    """Parse `--monotone COLUMN=+` and `COLUMN=-` arguments, as `monotonic_cst` takes them."""
    signs = {"+": 1, "+1": 1, "1": 1, "-": -1, "-1": -1}
    by_column = pairs("--monotone", given)
    for name, text in by_column.items():
        if text not in signs:
            raise RuletreeError(f"--monotone takes {name}=+ or {name}=-, not {text!r}.")
    return {name: signs[text] for name, text in by_column.items()}


def parse_cuts(given: Texts) -> dict[str, list[str]]:
    """Parse `--cuts COLUMN=A,B,C` arguments."""
    from ruletree.data.reading.options import listed_texts

    if len(by_column := pairs("--cuts", given)) < len(given or ()):
        raise RuletreeError("Give --cuts once for each column, with all its cuts, as age=30,45.")
    return {name: listed_texts(text) for name, text in by_column.items()}


def parse_scaling(text: str) -> tuple[float, ...]:
    """Parse `--scaling 600,50,20`."""
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise RuletreeError(f"--scaling takes three numbers, as 600,50,20, not {text!r}.") from None


def file_name(data: str) -> str:
    """Return the data file's name for a report, without its folder, which may be private."""
    return "standard input" if data == "-" else Path(data).name
