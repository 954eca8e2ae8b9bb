"""Opening a command's inputs: a model file, and data files read with that model's column types."""

import atexit
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Self

import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.wording import MISSING_WORDS, Label, plural
from ruletree.cli.flags import BoosterFlags
from ruletree.columns.column import Column
from ruletree.data.reading.for_model import class_named, read_labelled, read_matching
from ruletree.data.reading.grid import open_grid
from ruletree.data.reading.options import ReadOptions
from ruletree.importers.file_kinds import is_foreign_file, is_xgboost_file
from ruletree.model.core.predictor import OwnModel, predictor_of
from ruletree.model.sums.ensemble import Ensemble
from ruletree.model.sums.imported import ImportedModel
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.files import load_model


def copy_standard_input() -> str:
    """Copy standard input to a file that lasts as long as the command, and return its path."""
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    path = Path(folder.name, "standard input")
    with path.open("wb") as file:
        copyfileobj(sys.stdin.buffer, file)
    return str(path)


def rereadable(data: str, model: Path) -> str:
    """Return `data`, or for standard input with a booster, which reads it twice, a copy's path."""
    return copy_standard_input() if data == "-" and is_foreign_file(model) else data


def open_model(
    path: Path,
    booster: BoosterFlags,
    data: str | None = None,
    options: ReadOptions | None = None,
    *,
    target: str | None = None,
    only_scores: bool = False,
) -> OwnModel:
    """Open ruletree's own file, or import XGBoost's or LightGBM's.

    An imported booster takes its column names from `data`, leaving out the `target` column.
    With `only_scores`, the bare model is loaded where that is enough, to avoid importing sklearn.
    """
    if booster.given().keys() - {"classes"} and path.exists() and not is_xgboost_file(path):
        raise RuletreeError(f"--missing and --rounds are for XGBoost's file, and {path} is none.")
    if is_foreign_file(path):
        rows = None if data is None else _first_rows(data, options, target)
        return _import_booster(path, booster, rows)
    if booster.classes is not None:
        raise RuletreeError(f"--classes is for a booster's file, and {path} names its own.")
    model = load_model(path, only_scores=only_scores)
    if isinstance(model, Ensemble) and data is not None and data != "-":
        return model.named_as(_first_rows(data, options, None).columns)
    return model


def _import_booster(path: Path, booster: BoosterFlags, rows: pd.DataFrame | None) -> ImportedModel:
    from ruletree.importers.importing import import_file
    from ruletree.importers.xgboost_json import Stated

    names = booster.classes
    classes = None if names is None else [name.strip() for name in names.split(",")]
    imported = import_file(path, rows, classes, Stated(booster.missing, booster.rounds))
    for message in imported.warnings:
        warn(message)
    schema = imported.ensemble.schema
    if rows is not None and not schema.named and not set(schema.positions) <= set(rows.columns):
        raise RuletreeError(
            f"{path} has no names for its {plural(len(schema.columns), 'column')}, and the table "
            f"has {rows.shape[1]:,}. Give only the model's, in its order, or name them x0, x1, …."
        )
    return imported.ensemble


def _first_rows(data: str, options: ReadOptions | None, target: str | None) -> pd.DataFrame:
    """Read a file's first block without the target. A column is numbers if it can be, or text."""
    with open_grid(data, options or ReadOptions()) as grid:
        cells = next(grid.blocks()).texts([name for name in grid.names if name != target])
    for name in cells.columns:
        texts = cells[name].str.strip().replace("", None)
        numbers = pd.to_numeric(texts, errors="coerce")
        is_missing = texts.isna() | texts.str.lower().isin(MISSING_WORDS)
        cells[name] = numbers if (numbers.notna() | is_missing).all() else texts
    return cells


def optional_class(text: str | None, outcome: Outcome, flag: str = "--pos-label") -> Label | None:
    """Return the class that a flag names, or None if the flag was not given."""
    return None if text is None else class_named(text, outcome, flag)


@dataclass(frozen=True)
class RowReader:
    """A reader of whole files for one model. Their rows are numbered from 0, as `--row` counts.

    Attributes:
        needed: The columns that a file must have, which are read as the model knows them.
        optional: Columns that are read that way if a file has them. The others stay text.
    """

    options: ReadOptions
    outcome: Outcome
    needed: Collection[Column] = ()
    optional: Collection[Column] = ()

    @classmethod
    def of(cls, model: OwnModel, options: ReadOptions) -> Self:
        """Make a reader for the columns and the outcome that the model was fitted on."""
        predictor = predictor_of(model)
        return cls(options, predictor.target, predictor.needed_columns, predictor.schema.columns)

    def inputs(self, path: str | None, groups: Collection[str] = ()) -> pd.DataFrame | None:
        """Read a file's rows, if one is named. Numbers and dates in `groups` are recognised."""
        if path is None:
            return None
        table = read_matching(path, self.options, self.needed, self.optional, groups)
        return table.reset_index(drop=True)

    def labelled(
        self,
        path: str | None,
        target: str | None,
        groups: Collection[str] = (),
        *,
        keeps_unlabelled: bool = False,
    ) -> tuple[pd.DataFrame | None, pd.Series | None]:
        """Read a file's rows as `inputs` does, and their outcomes if a `target` column is named."""
        if path is None or target is None:
            return self.inputs(path, groups), None
        return read_labelled(
            path,
            self.options,
            self.needed,
            replace(self.outcome, name=target),
            self.optional,
            groups,
            keeps_unlabelled=keeps_unlabelled,
        )
