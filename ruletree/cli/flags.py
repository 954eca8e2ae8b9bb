"""The arguments and flags that several commands share."""

import csv
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import wraps
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Option

from ruletree._base.errors import RuletreeError
from ruletree.data.reading.options import ReadOptions
from ruletree.importers.ensembles.file_kinds import is_foreign_file

MODEL_HELP = (
    "A model.json that ruletree saved, XGBoost's JSON or UBJSON file, or LightGBM's text file."
)
ModelFile = Annotated[Path, Argument(metavar="MODEL", help=MODEL_HELP)]
Classes = Annotated[
    str | None,
    Option(metavar="A,B", help="The names of a booster's classes 0, 1, …, which its file lacks."),
]
DataFile = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A CSV, Excel, Parquet, ARFF, SPSS, Stata or SAS file, or - for standard input.",
    ),
]
TargetColumn = Annotated[str, Option(metavar="COLUMN", help="The column that holds the outcome.")]

Labels = Annotated[
    list[str] | None,
    Option(
        "--label", metavar="COLUMN=TEXT", help="A readable name in pages and diagrams. Repeatable."
    ),
]
Units = Annotated[
    list[str] | None,
    Option("--unit", metavar="COLUMN=UNIT", help="A column's unit, shown beside it. Repeatable."),
]

ReferenceFile = Annotated[
    str | None, Option(metavar="FILE", help="The rows that reasons are measured against.")
]
ReasonCodes = Annotated[
    list[str] | None,
    Option(
        "--reason-code",
        metavar="TEXT=COLUMN,…",
        help="Sum these columns under your own wording of a reason. Repeatable.",
    ),
]

PossibleRanges = Annotated[
    list[str] | None,
    Option(
        "--range",
        metavar="COLUMN=LOW:HIGH",
        help="Assume that a known value lies in this range. Repeatable.",
    ),
]
CompleteRows = Annotated[
    bool, Option("--complete-rows", help="Assume that no value is missing or a new category.")
]
TimeLimit = Annotated[float, Option(metavar="SECONDS", help="After this, the answer is unknown.")]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_READING_FLAGS = {
    "na_values": Annotated[
        list[str] | None,
        Option(
            metavar="[COLUMN=]TEXT",
            help="What stands for a missing value, in one column or in all. Repeatable.",
        ),
    ],
    "gap": Annotated[list[str] | None, Option(metavar="TEXT", help="The same as --na-values.")],
    "decimal": Annotated[str | None, Option(metavar="MARK", help='The decimal mark: "." or ",".')],
    "dates": Annotated[
        str | None, Option(metavar="ORDER", help="How to read 01/02/2024: dmy or mdy.")
    ],
    "latest_year": Annotated[
        int | None, Option(metavar="YEAR", help="The last year that one of two digits can be.")
    ],
    "detection_limit": Annotated[
        str | None, Option(metavar="HOW", help="Read <0.5 as half of 0.5, or as the limit itself.")
    ],
    "keep_case": Annotated[bool, Option("--keep-case", help='Keep "Yes" and "yes" apart.')],
    "percent": Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="In this column 12 and 12% mean the same. Repeatable."),
    ],
    "encoding": Annotated[
        str | None, Option(metavar="NAME", help="The encoding of the file's text.")
    ],
    "separator": Annotated[str | None, Option(metavar="SIGN", help='",", ";", "|", tab or space.')],
    "header_line": Annotated[
        int | None, Option(metavar="N", help="The line of the header, or 0 for none.")
    ],
    "names": Annotated[
        str | None, Option(metavar="A,B,…", help="The columns of a file without a header.")
    ],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")],
}


def file_name(data: str) -> str:
    """What a page calls a data file. Its folder is no business of the page's readers."""
    return "standard input" if data == "-" else Path(data).name


def pairs(flag: str, given: list[str] | None, *, name_has_no_sign: bool = False) -> dict[str, str]:
    """From NAME=VALUE arguments. Either the name or the value may itself hold an equals sign."""
    for text in given or ():
        if "=" not in text:
            raise RuletreeError(f"{flag} takes NAME=VALUE, not {text!r}.")
    split = str.split if name_has_no_sign else str.rsplit
    return dict(split(text, "=", 1) for text in given or ())


def coded_columns(given: list[str] | None) -> dict[str, list[str]]:
    """From `--reason-code TEXT=COLUMN,COLUMN` arguments. A text may be given several times."""
    codes: dict[str, list[str]] = {}
    for argument in given or ():
        ((wording, names),) = pairs("--reason-code", [argument]).items()
        codes.setdefault(wording, []).extend(name.strip() for name in names.split(","))
    return codes


def range_ends(given: list[str] | None) -> dict[str, tuple[str | None, str | None]]:
    """From `--range COLUMN=LOW:HIGH` arguments."""
    ends = {}
    for name, text in pairs("--range", given).items():
        low, colon, high = text.partition(":")
        if not colon:
            raise RuletreeError(
                f"--range takes COLUMN=LOW:HIGH, where either may be empty, not {text!r}."
            )
        ends[name] = low or None, high or None
    return ends


def _has_booster(given: dict[str, Any]) -> bool:
    """Whether a model is a booster's file, for which the data is read twice."""
    paths = [given[name] for name in ("model", "old", "new") if isinstance(given.get(name), Path)]
    return any(map(is_foreign_file, paths))


@contextmanager
def _copy_of_standard_input() -> Iterator[str]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "standard input")
        with path.open("wb") as file:
            copyfileobj(sys.stdin.buffer, file)
        yield str(path)


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags for reading files, which reach it as its `reading` argument."""

    @wraps(command)
    def with_flags(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _READING_FLAGS}
        flags["na_values"] = [*(flags["na_values"] or ()), *(flags.pop("gap") or ())]
        flags["percent"] = flags["percent"] or ()
        flags["separator"] = _SEPARATOR_NAMES.get(flags["separator"], flags["separator"])
        if flags["names"] is not None:
            (names,) = csv.reader([" ".join(flags["names"].splitlines())], skipinitialspace=True)
            flags["names"] = [name.strip() for name in names]
        with ExitStack() as stack:
            if given.get("data") == "-" and ("old" in given or _has_booster(given)):
                given["data"] = stack.enter_context(_copy_of_standard_input())
            command(reading=ReadOptions(**flags), **given)

    # Typer finds a command's flags in its signature and its annotations.
    parameters = dict(inspect.signature(command).parameters)
    del parameters["reading"]
    defaults = {field.name: field.default for field in fields(ReadOptions)}
    defaults.update(na_values=None, gap=None, percent=None)
    for name, annotation in _READING_FLAGS.items():
        parameters[name] = inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation
        )
    signature = inspect.Signature(list(parameters.values()))
    with_flags.__signature__ = signature  # type: ignore[attr-defined]
    with_flags.__annotations__ = {
        name: parameter.annotation for name, parameter in parameters.items()
    }
    return with_flags
