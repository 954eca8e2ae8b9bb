"""The internal interface of a fitted model: all that other packages may ask of one.

`Predictor` is any model. `Readable` is one that can be written as a list of rules. Of their
members, users are promised only those that docs/reference.md shows.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, runtime_checkable
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.pickling import PickledByFields
from ruletree._base.tables import Table
from ruletree._base.wording import Label, plural
from ruletree.columns.faults import KnownFault
from ruletree.columns.missing_counts import MissingCounts
from ruletree.columns.rows import Rows, positions_by_code
from ruletree.columns.schema import Column, Schema, boolean_text_faults
from ruletree.columns.training_hash import TrainingHash
from ruletree.model.core.condition import Condition, columns_with_is_not, count_conditions
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.rule import Rule
from ruletree.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from ruletree.model.rules.rule_set import RuleSet

# Each part of a pickle, such as each tree of a forest, is unpickled on its own. The parts share
# one schema, so its id and the fault's name tell whether a warning has been given.
_WARNED: WeakValueDictionary[tuple[int, str], Schema] = WeakValueDictionary()


class Predictor(PickledByFields, ABC):
    """A fitted model. It matches columns by name, and needs only those that it uses."""

    schema: Schema
    target: Outcome
    description: ClassVar[str]
    """What messages call this model, such as "a tree"."""
    contains_training_rows: ClassVar[bool] = False
    is_density: ClassVar[bool] = False
    """Whether it gives the density of a row, and so has no target to be measured against."""
    lasting_faults: tuple[KnownFault, ...] = ()
    """Faults of an earlier release's fit, which only a refit mends. They are saved with it."""

    def predict(self, X: Table) -> np.ndarray:
        """The predicted class or number for each row."""
        return self.predict_rows(self.encode(X))

    def predict_proba(self, X: Table) -> np.ndarray:
        """For each row, the probability of each class in sorted order."""
        if not self.target.has_probabilities:
            kind = self.target.kind_text
            raise RuletreeError(f"This model predicts {kind}, so it has no class probabilities.")
        return self.outputs(self.encode(X))

    def explain(self, X: Table) -> Sequence[Explanation]:
        """One explanation for each row."""
        return self.explain_rows(self.encode(X).copy())

    @property
    @abstractmethod
    def used_columns(self) -> Collection[int]:
        """The positions in the schema of the columns that predictions depend on."""

    @property
    def is_not_columns(self) -> Collection[int]:
        """The positions of those that "is not" tests, where unknown is not the same as missing."""
        return ()

    @property
    def needed_columns(self) -> list[Column]:
        """Those columns, in the schema's order."""
        return [self.schema.columns[position] for position in sorted(self.used_columns)]

    @property
    def size_text(self) -> str:
        """How much there is to read, such as "5 leaves". Empty if it is not meant for reading."""
        return ""

    @property
    def is_counted(self) -> bool:
        """Whether it is still the model that its training figures were counted for."""
        return True

    @property
    def class_counts(self) -> Mapping[Label, float] | None:
        """The training rows of each class, if it shows them."""
        return None

    @cached_property
    def reader_labels(self) -> ColumnLabels:
        """The names for readers that are saved with it."""
        return ColumnLabels.of(self.schema, self.target)

    @property
    def shown(self) -> Self:
        """The model in those names. It takes the same encoded rows."""
        return self if self.reader_labels == NO_LABELS else self._shown

    @cached_property
    def _shown(self) -> Self:
        return self.renamed(self.reader_labels)

    def renamed(self, labels: ColumnLabels) -> Self:
        """The same for any names."""
        return self.with_parts(labels.shown_schema(self.schema), labels.shown_target(self.target))

    def with_parts(self, schema: Schema, target: Outcome) -> Self:
        """With the same columns and classes, named or described otherwise."""
        return replace(self, schema=schema, target=target)

    def with_schema(self, schema: Schema) -> Self:
        """The same model, for a schema that differs in nothing that predictions depend on."""
        drops = any(column.is_dropped for column in schema.columns)
        other = (self._within(schema) if drops else self).with_parts(schema, self.target)
        other.keep_lasting_faults(self.lasting_faults)
        return other

    def _within(self, schema: Schema) -> Self:
        """Without any record of its learning that names the categories of a dropped column."""
        return self

    def without_unused_values(self) -> Self:
        """The model as it is saved and pickled: with no values of a column that it does not use."""
        used = set(self.used_columns)
        columns = list(self.schema.columns)
        hidden = [
            position
            for position, column in enumerate(columns)
            if position not in used and (column.categories or column.description.value_labels)
        ]
        for position in hidden:
            columns[position] = columns[position].without_values()
        return self.with_schema(replace(self.schema, columns=tuple(columns))) if hidden else self

    def with_training_hash(self, rows: Rows, y: np.ndarray) -> Self:
        """A copy that recognises this table as one that it has seen. `y` is encoded."""
        if rows.is_sparse:  # No audit takes such a table.
            return self
        hashes = (*self.schema.training_hashes, TrainingHash.of(rows, y, self.used_columns))
        schema = replace(self.schema, training_hashes=tuple(dict.fromkeys(hashes)))
        other = replace(self, schema=schema)  # A forest's trees need not be made again for this.
        other.keep_lasting_faults(self.lasting_faults)
        return other

    def was_fitted_on(self, X: Table, y: ArrayLike) -> bool:
        """Whether these labelled rows, in any order, are a table that it has seen.

        It cannot tell a part of that table, or a model of format 1 or 2, from unseen rows.
        """
        outcomes = np.asarray(y, object).ravel()
        known = np.flatnonzero(pd.notna(outcomes))
        encoded = self.target.codes(outcomes[known])
        for own in self.schema.training_hashes:
            try:
                rows = Rows(self.schema.encode(X, own.columns, warns=False).values[known])
            except RuletreeError:  # It lacks a column that the model used before an edit.
                continue
            if TrainingHash.of(rows, encoded.astype(float), own.columns) == own:
                return True
        return False

    def first_release_faults(self) -> list[KnownFault]:
        """What is wrong with this model, or has changed for it, if the first release made it."""
        return []

    def all_first_release_faults(self) -> list[KnownFault]:
        """Those, and the faults of its columns, which every kind of model can have."""
        return [*boolean_text_faults(self.needed_columns), *self.first_release_faults()]

    def keep_lasting_faults(self, faults: Iterable[KnownFault]) -> None:
        """Of the faults found on loading, remember those that no correction reaches."""
        lasting = tuple(fault for fault in faults if not fault.changes_predictions)
        vars(self)["lasting_faults"] = lasting  # The model is frozen.

    def encode(self, X: Table) -> Rows:
        """The user's table as the rows that the methods below take."""
        rows = self.schema.encode(X, self.used_columns, is_not_columns=self.is_not_columns)
        self.schema.warn_of_missing(MissingCounts.of(rows, self.used_columns, self.is_not_columns))
        self.schema.warn_of_invalid(rows, self.used_columns)
        return rows

    @abstractmethod
    def outputs(self, rows: Rows) -> np.ndarray:
        """For each row its class probabilities, or the predicted number in one column."""

    def predict_rows(self, rows: Rows) -> np.ndarray:
        """`predict`, for rows that are encoded already."""
        return self.predict_from(rows, self.outputs(rows))

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        """The same, for a caller that has the rows' outputs already."""
        return self.target.decode(self.target.decide(outputs))

    def explain_rows(self, rows: Rows) -> list[Explanation]:
        """`explain`, for rows that are encoded already."""
        outputs = self.outputs(rows)
        predictions = self.predict_from(rows, outputs).tolist()
        return [
            self._explanation(prediction, outputs[row], rows, row)
            for row, prediction in enumerate(predictions)
        ]

    @abstractmethod
    def _explanation(
        self, prediction: Label, output: np.ndarray, rows: Rows, row: int
    ) -> Explanation: ...

    def _dense(self, rows: Rows) -> np.ndarray:
        if rows.is_sparse:
            raise RuletreeError(
                f"Sparse input is not supported here for {self.description}. Make it dense."
            )
        return rows.values

    def __getstate__(self) -> dict[str, object]:
        state = PickledByFields.__getstate__(self.without_unused_values())
        return state | {"lasting_faults": self.lasting_faults}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        is_first_release = "lasting_faults" not in state
        faults = self.all_first_release_faults() if is_first_release else state["lasting_faults"]
        self.keep_lasting_faults(faults)
        for fault in faults:
            if (id(self.schema), fault.name) not in _WARNED:
                _WARNED[id(self.schema), fault.name] = self.schema
                warn(fault.warning)

    @classmethod
    def _upgraded(cls, state: Mapping[str, object]) -> Mapping[str, object]:
        # The first release's pickles have an underscore before the fields that are not public.
        return {name.removeprefix("_"): value for name, value in state.items()}


class Form(Predictor):
    """A model that is made of conditions: a rule list, a tree or a sum."""

    @property
    @abstractmethod
    def listed_rules(self) -> Sequence[Rule]:
        """The rules that a table of the model lists, and last the default if it has one."""

    @property
    def rule_names(self) -> list[str]:
        """What the outputs call each of the `listed_rules`."""
        return [str(number) for number in range(1, len(self.listed_rules) + 1)]

    @abstractmethod
    def rows_by_rule(self, rows: Rows) -> Iterable[np.ndarray]:
        """Return, for each of the `listed_rules`, the positions of the rows that it holds.

        A list's or a tree's rule holds the rows that it decides, and a sum's all that it matches.
        """

    @property
    def conditions(self) -> Iterator[Condition]:
        """The conditions of all the `listed_rules`, with repeats."""
        return (condition for rule in self.listed_rules for condition in rule.conditions)


class MadeOfRules(Form):
    """A rule list or a scorecard. It equals one with the same fields, such as its saved copy."""

    rules: tuple[Rule, ...]

    @property
    def n_conditions(self) -> int:
        """The conditions of all rules. Each bound and each set of categories counts as one."""
        return sum(count_conditions(rule.conditions) for rule in self.rules)

    @property
    def size_text(self) -> str:
        return f"{plural(len(self.rules), 'rule')}, {plural(self.n_conditions, 'condition')}"

    @cached_property
    def used_columns(self) -> Collection[int]:
        return {self.schema.positions[condition.column] for condition in self.conditions}

    @cached_property
    def is_not_columns(self) -> Collection[int]:
        return columns_with_is_not(self.conditions, self.schema)

    def _within(self, schema: Schema) -> Self:
        return replace(self, rules=tuple(rule.within(schema) for rule in self.rules))

    def _compared(self) -> tuple[object, ...]:
        saved = self.without_unused_values()
        return tuple(getattr(saved, field.name) for field in fields(saved) if field.compare)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())


class Readable(Form):
    """A model that can be written as one list of rules: a `Tree` or a `RuleSet`."""

    has_disjoint_rules: ClassVar[bool]
    """Whether no row can match two of its rules, so that their order does not matter."""

    @abstractmethod
    def as_rules(self) -> "RuleSet":
        """Rules that decide as this model does, except for rows that it `blends`."""

    @abstractmethod
    def deciding_rules(self, rows: Rows) -> np.ndarray:
        """For each row the index of its rule in `as_rules`. The default also stands for a blend."""

    @property
    def listed_rules(self) -> Sequence[Rule]:
        return self.as_rules().with_default

    def rows_by_rule(self, rows: Rows) -> Iterable[np.ndarray]:
        return positions_by_code(self.deciding_rules(rows), len(self.listed_rules))

    @property
    def class_counts(self) -> Mapping[Label, float] | None:
        counts = [rule.evidence.counts for rule in self.as_rules().with_default]
        if not all(counts):
            return None
        return dict(zip(self.target.classes, np.sum(counts, axis=0).tolist(), strict=True))

    @property
    def blends(self) -> bool:
        """Whether a row with a missing value can be shared among several rules."""
        return False

    @property
    def caveat(self) -> str | None:
        """What the reader must know of rows that the conditions alone do not decide."""
        return None

    @property
    def rule_names(self) -> list[str]:
        """What the outputs call each index that `deciding_rules` gives."""
        numbers = range(1, len(self.as_rules()) + 1)
        return [*map(str, numbers), "blend" if self.blends else "default"]


@runtime_checkable
class HoldsPredictor(Protocol):
    """A ruletree estimator, as the packages below `estimators` know it."""

    def __ruletree_predictor__(self) -> Predictor:
        """The fitted model inside."""


OwnModel = Predictor | HoldsPredictor
"""A fitted ruletree estimator, or a model such as the `Tree` or `RuleSet` inside one."""


def is_own(model: object) -> bool:
    return isinstance(model, OwnModel) and not isinstance(model, type)


def predictor_of(model: object) -> Predictor:
    """The model itself, or the one inside a fitted ruletree estimator."""
    if isinstance(model, Predictor):
        return model
    if isinstance(model, HoldsPredictor) and is_own(model):
        return model.__ruletree_predictor__()
    raise RuletreeError(
        f"Expected a fitted ruletree estimator, a Tree or a RuleSet, not {type(model).__name__}."
    )


def with_predictor(model: OwnModel, predictor: Predictor) -> OwnModel:
    """An estimator's copy that holds this in place of its own, or else just this."""
    own = predictor_of(model)
    if model is own:
        return predictor
    other = object.__new__(type(model))
    vars(other).update({name: predictor if v is own else v for name, v in vars(model).items()})
    return other


def as_saved(model: OwnModel) -> OwnModel:
    """What saving and loading would give."""
    return with_predictor(model, predictor_of(model).without_unused_values())


def readable_of(model: object) -> Readable:
    """As `predictor_of`, for a caller that needs rules."""
    predictor = predictor_of(model)
    if not isinstance(predictor, Readable):
        raise RuletreeError(
            f"This needs one tree or a rule set, and {predictor.description} is neither."
        )
    return predictor
