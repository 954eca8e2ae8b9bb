"""`with_labels`: giving a model display names for its columns, categories and classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.columns.description import Description, code_key
from ruletree.model.core.labels import check_names
from ruletree.model.core.predictor import OwnModel, predictor_of, with_predictor

Model = TypeVar("Model", bound=OwnModel)


def with_labels(
    model: Model,
    *,
    labels: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    class_names: Mapping[Any, str] | None = None,
    value_labels: Mapping[str, Mapping[Any, str]] | None = None,
) -> Model:
    """Return a copy of a model with names for its readers, which are saved with it.

    Pages, diagrams, plots and explanations show them. Whatever a program reads keeps the table's
    own names: predictions, the model's text, and every export but a diagram.

    Args:
        model: A fitted ruletree estimator, or a model such as a `RuleSet` or an imported ensemble.
        labels: By the name of a column or of the target, a more readable one.
        units: By the name of a column or of the target, its unit.
        class_names: By class, what it is called.
        value_labels: By column and then by category, what that is called.

    Returns:
        A model of the same class, which decides as this one does.

    Examples:
        >>> import ruletree as rt
        >>> tree = rt.TreeClassifier().fit({"bili": [0.5, 0.9, 3.1, 6.0]}, [0, 0, 1, 1])
        >>> tree = rt.with_labels(
        ...     tree, labels={"bili": "Bilirubin"}, units={"bili": "mg/dL"}, class_names={1: "died"}
        ... )
        >>> print(tree.explain({"bili": 4})[0])  # doctest: +ELLIPSIS
        Prediction: class = died (probability 0.60)
        The path through the tree:
          Bilirubin (mg/dL) > 2  (this row: 4)
        ...
        >>> tree.predict({"bili": 4}).tolist()
        [1]
    """
    predictor = predictor_of(model)
    schema, target = predictor.schema, predictor.target
    # This refuses an unknown column, and two columns with one label.
    predictor.reader_labels.overridden(labels, units, schema.positions, target.name)
    with_categories = [column.name for column in schema.columns if column.has_categories]
    check_names("value_labels", value_labels, "column of categories", with_categories)

    def described(owner: Any, pairs: tuple[tuple[str, str], ...]) -> Any:
        own = owner.description
        label = str((labels or {}).get(owner.name, own.label))
        unit = str((units or {}).get(owner.name, own.unit))
        return replace(owner, description=own.replaced(label=label, unit=unit, value_labels=pairs))

    columns = []
    for column in schema.columns:
        given = None if column.is_dropped else (value_labels or {}).get(column.name)
        pairs = _pairs("value_labels", given, "category", column.categories, column.description)
        columns.append(described(column, pairs))
    pairs = _pairs("class_names", class_names, "class", target.classes, target.description)
    copy = predictor.with_parts(replace(schema, columns=tuple(columns)), described(target, pairs))
    return cast(Model, with_predictor(model, copy))


def _pairs(
    option: str, given: Any, what: str, known: Sequence[Label], own: Description
) -> tuple[tuple[str, str], ...]:
    """Check the given labels, and return (code, label) pairs: those of `own`, updated by them."""
    if given is None:
        return own.value_labels
    if isinstance(given, Mapping):  # A file's code "1" may well be given as 1.
        by_key = {code_key(value): value for value in known}
        given = {by_key.get(code_key(code), code): text for code, text in given.items()}
    check_names(option, given, what, known)
    named = {code_key(known[known.index(code)]): str(text) for code, text in given.items()}
    pairs = dict(own.value_labels) | named
    if len({pairs.get(code_key(value), str(value)) for value in known}) < len(known):
        raise RuletreeError(f"{option}: two would have the same name.")
    return tuple(pairs.items())
