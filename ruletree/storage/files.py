"""Saving and loading models as versioned JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import msgspec
import numpy as np
import pandas as pd

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.limits import MAX_MODEL_BYTES
from ruletree._base.output import FilePath, unfinished_save, write_file
from ruletree._base.tables import json_label
from ruletree._base.wording import Label
from ruletree.importers.file_kinds import check_is_readable, is_foreign_file
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.storage.document import FORMAT_VERSION, Document
from ruletree.storage.legacy.files import KnownFault, find_first_release_faults, upgrade_document
from ruletree.storage.saved_columns import require
from ruletree.storage.saved_rules import SavedRuleSet
from ruletree.storage.saved_sums import SavedNumberCard, SavedScorecard, SavedSurvivalCard
from ruletree.storage.saved_trees import SavedTree

if TYPE_CHECKING:  # Estimators import scikit-learn, which a command that only scores does without.
    from ruletree.estimators.base import Estimator

_MAX_INDENTED_BYTES = 200_000  # Nobody reads a larger file, so it is written compactly.


class _Header(msgspec.Struct):
    """What every version of the format starts with."""

    format: Literal["ruletree-model"]
    version: int


@dataclass(frozen=True)
class LoadedFile:
    """A model read from a file, with the file's format version and the model's known faults."""

    model: "Estimator | Predictor"
    version: int
    """The version of the file's format. The first release wrote 1."""
    faults: tuple[KnownFault, ...]
    """The known bugs that affect the model. Only in format 1 can a fix change its predictions."""


def model_json(model: OwnModel) -> bytes:
    """Return the content of the model's file."""
    try:
        content = _encode(Document.of(model))
    except UnicodeEncodeError as error:
        raise RuletreeError(
            f"{error.object!r} is not valid Unicode, and cannot be saved."
        ) from None
    if len(content) >= MAX_MODEL_BYTES:
        raise RuletreeError(
            f"This model is past the limit of {MAX_MODEL_BYTES:,} bytes for a file."
        )
    if len(content) < _MAX_INDENTED_BYTES:
        content = msgspec.json.format(content, indent=1)
    return content + b"\n"


def save(model: OwnModel, path: FilePath) -> None:
    """Write a fitted estimator, a `Tree`, a `RuleSet`, a `Scorecard` or an import as JSON.

    An earlier file at `path` stays whole until the new one is complete. The file names no
    category of a column that the model does not use. That of a neighbour or kernel model contains
    the training rows.

    Examples:
        >>> import json, pathlib
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> rt.save(tree, "model.json")
        >>> json.loads(pathlib.Path("model.json").read_bytes())["target"]["classes"]
        ['no', 'yes']
    """
    write_file(path, model_json(model))


def load(path: FilePath) -> "Estimator | Predictor":
    """Read what `save` wrote. The file is checked, and nothing in it is run.

    If the model shows a known fault of the release that fitted it, a warning says what to do.

    Returns:
        What was saved: a fitted estimator of the same class, or a model such as a `Tree` or a
        `RuleSet`.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"])
        >>> rt.save(tree, "model.json")
        >>> rt.load("model.json").predict({"age": [30, 65]}).tolist()
        ['no', 'yes']
    """
    return load_model(path, only_scores=False)


def load_model(path: FilePath, *, only_scores: bool) -> "Estimator | Predictor":
    """Load a model. With `only_scores`, skip the estimator around it if predicting needs none.

    That spares a command that only scores the time to import scikit-learn.
    """
    if notice := unfinished_save(Path(path).parent):
        warn(notice)
    model_file = read_model_file(path, only_scores=only_scores)
    for fault in model_file.faults:
        warn(fault.warning)
    return model_file.model


def read_model_file(path: FilePath, *, only_scores: bool = False) -> LoadedFile:
    """Read a model file, and return the model's faults beside it instead of warning of them."""
    if Path(path).is_dir():
        raise RuletreeError(f"{path} is a folder. Name the model in it, such as model.json.")
    if is_foreign_file(path):
        check_is_readable(path)
        raise RuletreeError(f"{path} is another library's model. import_model reads it.")
    if Path(path).stat().st_size > MAX_MODEL_BYTES:
        raise RuletreeError(f"{path} is past the limit of {MAX_MODEL_BYTES:,} bytes for a model.")
    content = Path(path).read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version <= FORMAT_VERSION:
            kind = Document.holding()
            document = msgspec.json.decode(content, type=kind, dec_hook=_array_from_json)
            return _restored(document, only_scores)
    except (msgspec.DecodeError, RuletreeError, UnicodeDecodeError, RecursionError) as error:
        message = f"{path} is damaged, or is not a ruletree model: {str(error).rstrip('.')}."
        if Path(path).suffix == ".txt":
            message += " Rules in a text become a model by parse_rules, or ruletree fit --rules."
        raise RuletreeError(message) from None
    raise RuletreeError(
        f"{path} has format version {version}, and this ruletree reads up to {FORMAT_VERSION}. "
        "Upgrade ruletree to open it."
    )


_CARDS = SavedScorecard | SavedNumberCard | SavedSurvivalCard


def _restored(document: Document, only_scores: bool) -> LoadedFile:
    # Checked here and not for pickles, whose model may have some classes renamed to labels.
    are_text = {isinstance(label, str) for label in document.target.classes}
    require(len(are_text) < 2, "its classes mix numbers and text")
    upgrade_document(document)
    # The estimator is needed for a large model's `n_jobs`, and to find an old tree's faults.
    is_large = not isinstance(document.model, SavedTree | SavedRuleSet | _CARDS)
    is_old_tree = document.version == 1 and isinstance(document.model, SavedTree)
    if only_scores and not (is_large or is_old_tree):
        document.estimator = None
    model = document.restored()
    faults = tuple(KnownFault(*fault) for fault in predictor_of(model).lasting_faults)
    if document.version == 1:
        faults = find_first_release_faults(model)
    return LoadedFile(cast("Estimator | Predictor", model), document.version, faults)


def is_same_model(first: OwnModel, second: OwnModel) -> bool:
    """Say whether two models would be saved alike, ignoring marks of the release that made them."""
    return _comparable_json(first) == _comparable_json(second)


def _comparable_json(model: OwnModel) -> bytes:
    document: Document = Document.of(model)
    document.faults = ()
    for column in document.schema.columns:
        column.refuses_special_cells = column.reads_literally = False
    return _encode(document)


def _encode(document: Document) -> bytes:
    return msgspec.json.encode(document, enc_hook=_array_as_json)


def _array_as_json(array: np.ndarray | pd.Index) -> list[Any]:
    return list(map(json_label, array)) if isinstance(array, pd.Index) else array.tolist()


def _array_from_json(kind: type, values: Any) -> np.ndarray | pd.Index:
    """Make an index of labels, or an array of floats in one or two dimensions."""
    if kind is pd.Index:
        return pd.Index(msgspec.convert(values, list[Label]))
    return np.array(msgspec.convert(values, list[float | list[float | None]]), np.float64)
