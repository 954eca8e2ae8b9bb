"""Display labels, which pages, diagrams and explanations show in place of the data's names."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label, join_words, label_text
from ruletree.columns.description import Description, code_key
from ruletree.columns.schema import Schema
from ruletree.outcomes.outcome import Outcome

_MAX_LISTED = 8


@dataclass(frozen=True)
class ColumnLabels:
    """The display labels of a model's columns, categories and classes.

    Called with a column's own name, it returns that column's label, with any unit.
    """

    labels: Mapping[str, str]
    units: Mapping[str, str]
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The name of each category, by its column and then by its `code_key`."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """The name of each class, by its `code_key`."""
    target: str = field(default="", compare=False)
    """The outcome's own name, which explains a class that is only a number or a Boolean."""

    @staticmethod
    def of(schema: Schema, target: Outcome) -> "ColumnLabels":
        """Return the names that are saved with a model's columns and outcome.

        Where two columns or categories have the same label, each also shows its own name.
        """
        described = {column.name: column.description for column in schema.columns}
        labels = _told_apart({name: own.label for name, own in described.items()})
        described.setdefault(target.name, target.description)
        if target.description.label:
            labels.setdefault(target.name, target.description.label)
        values = {
            column.name: _value_labels(column.description, column.categories)
            if column.has_categories
            else dict(column.description.value_labels)  # Such as a rating kept as a number.
            for column in schema.columns
            if column.description.value_labels
        }
        return ColumnLabels(
            labels,
            {name: own.unit for name, own in described.items() if own.unit},
            {name: own for name, own in values.items() if own},
            _value_labels(target.description, target.classes),
            target.name,
        )

    def overridden(
        self,
        labels: Mapping[str, str] | None,
        units: Mapping[str, str] | None,
        columns: Collection[str],
        *other_names: str,
    ) -> "ColumnLabels":
        """Return a copy with a user's `labels` and `units`, keyed by `columns` or `other_names`."""
        known = [*columns, *other_names]
        for option, given in ("labels", labels), ("units", units):
            check_names(option, given, "column", known)
        result = replace(
            self,
            labels={**self.labels, **{name: str(text) for name, text in (labels or {}).items()}},
            units={**self.units, **{name: str(text) for name, text in (units or {}).items()}},
        )
        if len({result(name) for name in columns}) < len(columns):
            raise RuletreeError("labels: two columns would have the same name.")
        return result

    def __call__(self, name: str) -> str:
        label = self.labels.get(name, name)
        return f"{label} ({self.units[name]})" if name in self.units else label

    def value(self, name: str, value: Label) -> Label:
        """Return the label of a value of the named column, or else the value itself."""
        return self.values[name].get(code_key(value), value) if name in self.values else value

    def outcome(self, prediction: Label) -> Label:
        """Return the label of a class, or else the prediction itself."""
        return self.classes.get(code_key(prediction), prediction) if self.classes else prediction

    def outcome_text(self, prediction: Label) -> str:
        """Write a class for a sentence, such as "bad" or "died = 1"."""
        shown = self.outcome(prediction)
        is_clear = isinstance(shown, str) or self.target in ("", "class")
        return label_text(shown) if is_clear else f"{self(self.target)} = {label_text(shown)}"

    def yes_or_no(self, name: str, value: Label) -> str:
        """Write a 0, a 1 or a Boolean by its label, or else as a word."""
        shown = self.value(name, value)
        return shown if isinstance(shown, str) else "yes" if shown else "no"

    def quoted(self, name: str, *, with_name: bool = True) -> str:
        """Quote a column's label for a message, followed by the column's name if that differs."""
        shown = f"“{self(name)}”"
        return f"{shown} (column “{name}”)" if with_name and self(name) != name else shown

    def listed(self, names: Iterable[str], *, with_names: bool = True) -> str:
        """Quote some columns for a message, joined by "and". A long list is cut short."""
        quoted = [self.quoted(name, with_name=with_names) for name in names]
        if len(quoted) > _MAX_LISTED:
            n_shown = _MAX_LISTED - 1
            quoted[n_shown:] = [f"{len(quoted) - n_shown:,} more"]
        return join_words(quoted, "and")

    def shown_schema(self, schema: Schema) -> Schema:
        """Return the schema with its columns and categories renamed to their labels."""
        columns = tuple(
            replace(
                column,
                name=self(column.name),
                categories=tuple(self.value(column.name, value) for value in column.categories),
                description=_unlabelled(column.description),
            )
            for column in schema.columns
        )
        return replace(schema, columns=columns)

    def shown_target(self, target: Outcome) -> Outcome:
        """Return the target with its name and its classes replaced by their labels."""
        return target.renamed(self(target.name), self.outcome, _unlabelled(target.description))


NO_LABELS = ColumnLabels({}, {})
"""The labels under which every column, category and class goes by its own name."""


def check_names(option: str, given: object, what: str, known: Sequence[object]) -> None:
    """Refuse an option unless it is None, or a mapping whose keys are all among `known`."""
    if not isinstance(given, Mapping | None):
        raise RuletreeError(f"{option} must be a mapping by {what}, not {given!r}.")
    for name in given or ():
        if name not in known:
            raise RuletreeError(f"{option}: {unknown_name_error(what, name, known)}")


def _unlabelled(description: Description) -> Description:
    """Remove a description's labels, so that what has been renamed is not renamed again."""
    return description.replaced(label="", unit="", value_labels=())


def _value_labels(description: Description, values: Sequence[Label]) -> dict[str, str]:
    """Return the label of each value by its `code_key`, unless the values are labels already."""
    labels = dict(description.value_labels)
    by_key = {code_key(value): labels.get(code_key(value), "") for value in values if labels}
    are_labels = set(map(str, values)) <= set(labels.values())  # As from an SPSS file.
    return {} if are_labels or len(by_key) < len(values) else _told_apart(by_key)


def _told_apart(labels: Mapping[str, str]) -> dict[str, str]:
    """Drop empty labels, and write a label that is not unique as "label (name)"."""
    counts = Counter(label or name for name, label in labels.items())
    return {
        name: label if counts[label] == 1 else f"{label} ({name})"
        for name, label in labels.items()
        if label
    }
