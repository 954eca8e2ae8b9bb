"""Opening the model that a command is given: ruletree's own file, or a booster's."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.wording import MISSING_WORDS, Label, plural
from ruletree.data.reading.grid import open_grid
from ruletree.data.reading.options import ReadOptions
from ruletree.importers.ensembles.file_kinds import is_foreign_file, is_xgboost_file
from ruletree.model.core.predictor import OwnModel
from ruletree.model.sums.ensemble import Ensemble
from ruletree.storage.files import load_model


def open_model(
    path: Path,
    classes: str | None,
    data: str | None = None,
    reading: ReadOptions | None = None,
    beside: Collection[str | None] = (),
    *,
    only_scores: bool = False,
    missing: float | None = None,
    rounds: Literal["best", "all"] | None = None,
) -> OwnModel:
    """`data` tells how the columns are spelled. Those in `beside` are known not to be inputs."""
    if (missing is not None or rounds is not None) and path.exists() and not is_xgboost_file(path):
        raise RuletreeError(f"--missing and --rounds are for XGBoost's file, and {path} is none.")
    if not is_foreign_file(path):
        if classes is not None:
            raise RuletreeError(f"--classes is for a booster's file, and {path} names its own.")
        model = load_model(path, only_scores=only_scores)
        if isinstance(model, Ensemble) and data not in (None, "-"):
            return model.named_as(_first_rows(str(data), reading).columns)
        return model
    from ruletree.importers.ensembles.foreign import Stated
    from ruletree.importers.ensembles.importing import import_file

    rows = None
    if data is not None:
        rows = _first_rows(data, reading).drop(columns=list(beside), errors="ignore")
    names = None if classes is None else _class_names(classes)
    imported = import_file(path, rows, names, Stated(missing, rounds))
    for message in imported.warnings:
        warn(message)
    schema = imported.ensemble.schema
    if rows is not None and not schema.named and not set(schema.positions) <= set(rows.columns):
        raise RuletreeError(
            f"{path} has no names for its {plural(len(schema.columns), 'column')}, and the table "
            f"has {rows.shape[1]:,}. Give only the model's, in its order, or name them x0, x1, …."
        )
    return imported.ensemble


def _class_names(text: str) -> list[Label]:
    return [name.strip() for name in text.split(",")]


def _first_rows(data: str, reading: ReadOptions | None) -> pd.DataFrame:
    """As numbers in the columns that hold nothing else, and otherwise as text."""
    with open_grid(data, reading or ReadOptions()) as grid:
        cells = next(grid.blocks()).texts(grid.names)
    for name in cells.columns:
        texts = cells[name].str.strip().replace("", None)
        numbers = pd.to_numeric(texts, errors="coerce")
        is_missing = texts.isna() | texts.str.lower().isin(MISSING_WORDS)
        cells[name] = numbers if (numbers.notna() | is_missing).all() else texts
    return cells
