"""Saving and loading models as versioned JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal

import msgspec
from msgspec.structs import replace

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.limits import MAX_MODEL_BYTES
from ruletree._base.output import FilePath, unfinished_save, write_file
from ruletree._base.wording import one_line
from ruletree.columns.faults import KnownFault
from ruletree.importers.ensembles.file_kinds import check_is_readable, is_foreign_file
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.sums.ensemble import EnsembleTree
from ruletree.storage.common import Damaged, SavedObject, SavedSchema, SavedTarget
from ruletree.storage.saved_ensemble import SavedEnsemble
from ruletree.storage.saved_estimator import SavedEstimator
from ruletree.storage.saved_local import SavedNeighbours, SavedSmoother
from ruletree.storage.saved_rules import SavedRuleSet
from ruletree.storage.saved_scorecard import SavedScorecard
from ruletree.storage.saved_tree import SavedDensity, SavedForest, SavedTree

if TYPE_CHECKING:
    from ruletree.estimators.base import Estimator

FORMAT_VERSION: Final = 3
_MAX_INDENTED_BYTES = 200_000  # Nobody reads a larger file, so it is written compactly.

SavedModel = (
    SavedTree
    | SavedDensity
    | SavedForest
    | SavedEnsemble
    | SavedRuleSet
    | SavedScorecard
    | SavedNeighbours
    | SavedSmoother
)
# By the name of a model's class. Each `of` takes its own kind of model.
_SAVED_AS: dict[str, Any] = {
    "Tree": SavedTree,
    "DensityTree": SavedDensity,
    "Forest": SavedForest,
    "Ensemble": SavedEnsemble,
    "RuleSet": SavedRuleSet,
    "Scorecard": SavedScorecard,
    "NeighbourModel": SavedNeighbours,
    "KernelSmoother": SavedSmoother,
}


class _Header(msgspec.Struct):
    """What every version of the format starts with."""

    format: Literal["ruletree-model"]
    version: int


class _SavedFault(SavedObject):
    """A fault that only a refit mends, in a model that was loaded and saved again."""

    name: str
    warning: str

    def restored(self) -> KnownFault:
        return KnownFault(one_line(self.name), one_line(self.warning), changes_predictions=False)


class _Document(SavedObject, kw_only=True):
    """A whole model file."""

    format: Literal["ruletree-model"]
    version: Literal[1, 2, 3]
    faults: tuple[_SavedFault, ...] = ()
    estimator: SavedEstimator | None
    target: SavedTarget
    schema: SavedSchema
    model: SavedModel


@dataclass(frozen=True)
class LoadedFile:
    """What a model file holds."""

    model: "Estimator | Predictor"
    version: int
    """Of the format. The first release wrote 1."""
    faults: tuple[KnownFault, ...]
    """Those that the model shows. Only in format 1 can one have changed its predictions."""


def model_json(model: OwnModel) -> bytes:
    """The content of the model's file."""
    try:
        content = msgspec.json.encode(_document(model))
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
    """With `only_scores`, an estimator that adds nothing to its model is left out.

    That spares importing scikit-learn.
    """
    if notice := unfinished_save(Path(path).parent):
        warn(notice)
    model_file = read_model_file(path, only_scores=only_scores)
    for fault in model_file.faults:
        warn(fault.warning)
    return model_file.model


def read_model_file(path: FilePath, *, only_scores: bool = False) -> LoadedFile:
    """As `load`, but it returns the model's faults, and does not warn of them."""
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
            document = msgspec.json.decode(content, type=_Document)
            _take_pos_label_from_estimator(document)
            if only_scores and not _needs_estimator(document):
                document.estimator = None
            return _restored(document)
    except (
        msgspec.DecodeError,
        Damaged,
        RuletreeError,
        UnicodeDecodeError,
        RecursionError,
    ) as error:
        message = f"{path} is damaged, or is not a ruletree model: {str(error).rstrip('.')}."
        if Path(path).suffix == ".txt":
            message += " Rules in a text become a model by parse_rules, or ruletree fit --rules."
        raise RuletreeError(message) from None
    raise RuletreeError(
        f"{path} has format version {version}, and this ruletree reads up to {FORMAT_VERSION}. "
        "Upgrade ruletree to open it."
    )


def is_same_model(first: OwnModel, second: OwnModel) -> bool:
    """Whether two models would be saved alike, but for what says which release made them."""
    documents = [replace(_document(model), faults=()) for model in (first, second)]
    for document in documents:
        for column in document.schema.columns:
            column.is_from_first_release = column.is_from_earlier_release = False
    return msgspec.json.encode(documents[0]) == msgspec.json.encode(documents[1])


def _document(model: OwnModel) -> _Document:
    predictor = predictor_of(model)
    if isinstance(predictor, EnsembleTree):
        raise RuletreeError("One tree of an ensemble is only for reading. Save the ensemble.")
    saved = predictor.without_unused_values()
    return _Document(
        format="ruletree-model",
        version=FORMAT_VERSION,
        faults=tuple(_SavedFault(fault.name, fault.warning) for fault in predictor.lasting_faults),
        estimator=None if model is predictor else SavedEstimator.of(model),
        target=SavedTarget.of(saved.target),
        schema=SavedSchema.of(saved.schema),
        model=_SAVED_AS[type(saved).__name__].of(saved),
    )


def _take_pos_label_from_estimator(document: _Document) -> None:
    """Formats 1 and 2 have a rule list's own positive class only among its parameters."""
    if document.version < 3 and document.estimator is not None:
        stated = document.estimator.parameters.get("pos_label")
        classes = document.target.classes
        document.target.pos_label = next((label for label in classes if label == stated), None)


def _needs_estimator(document: _Document) -> bool:
    """Its parameters say how many threads a large model uses, and show an old tree's fault."""
    if isinstance(document.model, SavedTree):
        return document.version == 1
    return not isinstance(document.model, SavedRuleSet | SavedScorecard)


def _restored(document: _Document) -> LoadedFile:
    for column in document.schema.columns:
        column.is_from_first_release |= document.version == 1
        column.is_from_earlier_release |= document.version < 3
    bare = document.model.restored(document.schema.restored(), document.target.restored())
    model = bare if document.estimator is None else document.estimator.restored(bare)
    predictor = predictor_of(model)
    if document.version == 1:
        faults = predictor.all_first_release_faults()
        if not isinstance(model, Predictor):
            from ruletree.estimators.state import first_release_faults

            faults += first_release_faults(model)
    else:
        faults = [saved.restored() for saved in document.faults]
    # Each tree of a forest can show the same fault.
    distinct = tuple(dict.fromkeys(faults))
    predictor.keep_lasting_faults(distinct)
    return LoadedFile(model, document.version, distinct)
