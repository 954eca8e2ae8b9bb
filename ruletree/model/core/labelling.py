"""Checking a user's names for readers, and putting them into a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.columns.description import Description, code_key
from ruletree.model.core.labels import check_names
from ruletree.model.core.predictor import Predictor

Model = TypeVar("Model", bound=Predictor)


def labelled(
    model: Model,
    labels: Mapping[str, str] | None,
    units: Mapping[str, str] | None,
    class_names: Mapping[Any, str] | None,
    value_labels: Mapping[str, Mapping[Any, str]] | None,
) -> Model:
    """A copy with these in addition to its own. The arguments are those of `with_labels`."""
    schema = model.schema
    target = model.target
    model.reader_labels.overridden(labels, units, schema.positions, target.name)  # For its checks.
    with_categories = [column.name for column in schema.columns if column.has_categories]
    check_names("value_labels", value_labels, "column of categories", with_categories)

    def described(name: str, own: Description, pairs: tuple[tuple[str, str], ...]) -> Description:
        label = str((labels or {}).get(name, own.label))
        return own.replaced(
            label=label, unit=str((units or {}).get(name, own.unit)), value_labels=pairs
        )

    columns = []
    for column in schema.columns:
        given = None if column.is_dropped else (value_labels or {}).get(column.name)
        pairs = _pairs("value_labels", given, "category", column.categories, column.description)
        columns.append(
            replace(column, description=described(column.name, column.description, pairs))
        )
    pairs = _pairs("class_names", class_names, "class", target.classes, target.description)
    copy = model.with_parts(
        replace(schema, columns=tuple(columns)),
        replace(target, description=described(target.name, target.description, pairs)),
    )
    copy.keep_lasting_faults(model.lasting_faults)
    return copy


def _pairs(
    option: str, given: Any, what: str, known: Sequence[Label], own: Description
) -> tuple[tuple[str, str], ...]:
    """The codes and their labels: the given ones, in addition to its own."""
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
