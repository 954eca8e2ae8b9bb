"""Opening the model files of formats 1 and 2, and finding the faults of the first release.

A fault is either corrected when the model predicts, or lasts until it is fitted again. The pickles
of the first release are searched for the same faults as its files.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.wording import BOOLEAN_WORDS, join_words
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.trees.tree import Tree
from ruletree.storage.document import Document

_DEPTH_SEARCHED = 6  # The depth to which a tree is searched for misread category tests.


class KnownFault(NamedTuple):
    """A bug of the first release that affects one saved model."""

    name: str
    """A few words that name it in a verification, such as "distances with missing values"."""
    warning: str
    """What loading the model tells its user, with what to do about it."""
    changes_predictions: bool = False
    """Whether the fix changes the saved model's predictions. If not, only a refit mends it."""


def upgrade_document(document: Document) -> None:
    """Set, in place, the fields that files of format 1 or 2 lack to the values that they imply."""
    if document.version >= 3:
        return
    for column in document.schema.columns:
        column.reads_literally = True
        column.refuses_special_cells |= document.version == 1
    if document.estimator is not None:  # A rule list's positive class was only a parameter.
        stated = document.estimator.parameters.get("pos_label")
        classes = document.target.classes
        document.target.pos_label = next((label for label in classes if label == stated), None)


def find_first_release_faults(model: OwnModel) -> tuple[KnownFault, ...]:
    """Return the first release's bugs that affect a model, and set its `lasting_faults`."""
    predictor = predictor_of(model)
    faults = (
        *_boolean_faults(predictor),
        *_import_faults(predictor),
        *_distance_faults(model, predictor),
        *_class_weight_faults(model, predictor),
    )
    predictor.keep_lasting_faults(fault[:2] for fault in faults if not fault.changes_predictions)
    return faults


def _boolean_faults(predictor: Predictor) -> Iterator[KnownFault]:
    """Find Booleans that were read from a file as text, which no Boolean in a table matched."""
    names = [
        repr(column.name)
        for column in predictor.needed_columns
        if any(isinstance(value, str) and value.lower() in BOOLEAN_WORDS for value in column.codes)
    ]
    if names:
        yield KnownFault(
            "Booleans read as text",
            f"This model has true and false as text in {join_words(names, 'and')}. Commands read "
            "files for it as before. A table's Booleans, which counted as missing, now match that "
            "text.",
            changes_predictions=True,
        )


def _import_faults(tree: Predictor) -> Iterator[KnownFault]:
    """Find the signs that an imported scikit-learn tree's tests on categories were misread."""
    if not isinstance(tree, Tree) or tree.splits.size > 0 or tree.blends:  # It was not imported.
        return
    # A test of categorical_features was read as a cut at the lowest float32. Other misread tests
    # leave a branch that had training rows, and that no row can take.
    if np.isclose(tree.nodes["threshold"], float(np.finfo(np.float32).min)).any() or any(
        tree.sizes[visit.node] > 0 and any(region.is_empty for region in visit.box.values())
        for visit in tree.walk(_DEPTH_SEARCHED)
    ):
        yield KnownFault(
            "misread categories of an imported tree",
            "This tree was imported by a release that misread its tests on categories. It predicts "
            "as it was saved, which is not as the original does. Import it again with "
            "from_sklearn, or refit it.",
        )


def _distance_faults(model: OwnModel, predictor: Any) -> Iterator[KnownFault]:
    """Find missing training values, which made distances too small, and settings tuned on them."""
    if not predictor.contains_training_rows:
        return
    from ruletree.learn.local.predictor import any_of  # It needs SciPy.

    incomplete = np.flatnonzero(predictor.cases.has_missing & predictor.cases.has_values)
    if not (names := [predictor.schema.columns[position].name for position in incomplete]):
        return
    yield KnownFault(
        "distances with missing values",
        f"Some of this model's training rows have no value for {any_of(names)}. The release "
        "that saved it let a row seem near for lacking a value. That is corrected, so its "
        "predictions can differ from those it gave then.",
        changes_predictions=True,
    )
    if hasattr(model, "cv_results_") or hasattr(model, "cv_error_"):
        setting = "bandwidth" if hasattr(model, "bandwidth") else "number of neighbours"
        yield KnownFault(
            f"a {setting} chosen with missing values",
            f"This model's {setting} was chosen while training rows with missing values "
            "seemed too near, which cannot be undone. Refit the model.",
        )


def _class_weight_faults(model: OwnModel, predictor: Predictor) -> Iterator[KnownFault]:
    """Find a tree that counted class weights as rows: one with class weights and no `counts`."""
    if getattr(model, "class_weight", None) is None or not predictor.target.weighted:
        return
    tree = getattr(predictor, "trees", [predictor])[0]
    if isinstance(tree, Tree) and tree.counts is None:
        yield KnownFault(
            "class weights counted as rows",
            "This model was fitted with class_weight by a release that counted those weights as "
            "rows. It predicts as it did, but its counts are not numbers of rows, and a leaf may "
            "have fewer rows than min_samples_leaf. Refit it.",
        )
