"""The interface of an outcome: all that differs between predicting classes and numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label, name_text, plural
from ruletree.columns.column import Column
from ruletree.columns.description import UNDESCRIBED, Description
from ruletree.outcomes.drawing import Drawing
from ruletree.outcomes.evaluation import Measurement
from ruletree.outcomes.fidelity import Fidelity
from ruletree.outcomes.swaps import Swaps


@dataclass(frozen=True)
class Summary:
    """The outcomes of some rows, such as those of a rule. Each kind fills the fields it needs."""

    weight: float = 0.0
    counts: tuple[float, ...] = ()
    probabilities: tuple[float, ...] = ()
    spread: float | None = None


@dataclass(frozen=True)
class Outcome(ABC):
    """What a model predicts. A model holds it as its `target`.

    An outcome has four representations. A *prediction* is what the user sees: a class or a number.
    *Encoded*, it is a class's code or the number. A row's *outputs* are its class probabilities, or
    the number in one column. A tree node's *stats* are its weight by class, or a mean and variance.
    """

    name: str
    classes: tuple[Label, ...] = ()
    """The labels, sorted unless they were named on import. Empty for any other kind of outcome."""
    weighted: bool = False
    """Whether the model's training counts are sums of weights, and not numbers of rows."""
    imitates: str | None = None
    """The name of another model, if its predictions are the outcome."""
    digits: int = 4
    """The significant digits that a predicted number is written with."""
    written: bool = field(default=False, compare=False)
    """Whether the rules were read from a text, and so not learnt from their training rows."""
    description: Description = field(default=UNDESCRIBED, compare=False)
    pos_label: Label | None = field(default=None, compare=False)
    """The model's own positive class: the one that it was fitted for, if any was named."""
    rarest_class: Label | None = field(default=None, compare=False)
    """The class with the fewest training rows, if those are known."""
    has_sampling_weights: bool = field(default=False, compare=False)
    """Whether the weights were no counts, and were scaled to sum to the effective sample size."""

    default_name: ClassVar[str]
    """What the outcome is called if `y` has no name."""
    kind_text: ClassVar[str]
    """What a message says is predicted, such as "a number"."""
    prediction_noun: ClassVar[str]
    """What a sentence calls one answer, such as "decision"."""
    sign: ClassVar[str]
    """What stands between the outcome's name and a prediction."""
    has_probabilities: ClassVar[bool]
    """Whether the outputs are probabilities of the predictions, and not the prediction itself."""
    error_name: ClassVar[str]
    """What a plot calls the mean loss of some predictions, such as "error rate"."""
    split_criterion: ClassVar[str]
    """The criterion of the trees that are grown for their rules."""
    test_names: ClassVar[tuple[str, ...]]
    """The tests of a condition that a user may ask for. The first is the default."""
    test_cells: ClassVar[tuple[str, ...]]
    """The names of the figures that a test of a condition keeps for the rows on each side."""

    # Learning from training rows.

    @classmethod
    def learn(cls, labels: pd.Series, name: str, description: Description = UNDESCRIBED) -> Self:
        """Make the outcome that these training outcomes show. None of them may be missing."""
        return cls(name, description=description)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return each encoded outcome's stratum, from 0. Samples keep the strata's shares."""
        return np.zeros(len(y), np.int64)

    def costs(self, y: np.ndarray, weights: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        """Return what an error on each row costs: its weight, times that of any class it has."""
        return weights

    # Encoding and deciding.

    @abstractmethod
    def encode(self, labels: pd.Series) -> np.ndarray:
        """Encode a user's outcomes, and raise an error for one that is not valid."""

    @abstractmethod
    def codes(self, predictions: np.ndarray) -> np.ndarray:
        """Encode predictions without checking them. An unknown class gets -1."""

    @abstractmethod
    def are_valid(self, encoded: np.ndarray) -> np.ndarray:
        """Return which results of `codes` are outcomes that can be learnt from."""

    @abstractmethod
    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Return encoded outcomes as predictions."""

    @abstractmethod
    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Return the encoded prediction for each line of outputs, where no cut-off applies."""

    @abstractmethod
    def checked(self, prediction: Label) -> Label:
        """Return a written prediction in the outcome's own type, or raise if it is none."""

    @abstractmethod
    def output_index(self, prediction: Label) -> int:
        """Return the column of the outputs that belongs to a prediction."""

    def with_rarest_class(self, y: np.ndarray, weights: np.ndarray) -> Self:
        """Return a copy that knows the rarest class of these encoded outcomes, if it has one."""
        return self

    def with_digits_for(self, y: np.ndarray) -> Self:
        """Return a copy with the digits that tell these encoded outcomes apart, as years need."""
        return self

    # Summarising rows.

    @property
    @abstractmethod
    def n_stats(self) -> int:
        """How many stats a tree keeps for each node."""

    @abstractmethod
    def stats_of_rows(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the stats of some rows, such as a rule's. The mean of no rows is NaN."""

    def shrunk_output(self, stats: np.ndarray, all_stats: np.ndarray) -> np.ndarray:
        """Return the outputs of a rule whose rows have `stats`, in a table that has `all_stats`."""
        return self.outputs_of_stats(stats[None])[0]

    @abstractmethod
    def row_losses(self, y: np.ndarray, predicted: np.ndarray | float) -> np.ndarray:
        """Return each encoded prediction's loss: 1 for a wrong class, or the squared error."""

    @abstractmethod
    def leaf_losses(self, weights: np.ndarray, stats: np.ndarray) -> np.ndarray:
        """Return each node's total loss on its own training rows, if it were a leaf."""

    @abstractmethod
    def summands(self, y: np.ndarray, origin: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Return what each row adds to the sums from which any prediction's loss follows.

        That is its first slot, its terms from that slot on, and the number of slots. A number is
        measured from `origin`, which keeps the rounding errors small.
        """

    @abstractmethod
    def losses_of_sums(self, sums: np.ndarray, stats: np.ndarray, origin: float) -> np.ndarray:
        """Return the loss of each node with these stats, on rows with these sums of `summands`."""

    @abstractmethod
    def outputs_of_stats(self, stats: np.ndarray) -> np.ndarray:
        """Return the outputs for each line of stats."""

    @abstractmethod
    def summary_of_stats(self, weight: float, stats: np.ndarray, output: np.ndarray) -> Summary:
        """Summarise the rows at one node."""

    @abstractmethod
    def stats_faults(
        self, stats: np.ndarray, weights: np.ndarray, counts: np.ndarray | None
    ) -> dict[str, bool]:
        """Say whether each possible fault of a tree's stats is present, by its message."""

    @abstractmethod
    def output_of(self, prediction: Label, summary: Summary) -> Sequence[float]:
        """Return the outputs of a row that a rule with this prediction and summary decides."""

    def fidelity_tally(self, y: np.ndarray) -> Sequence[float]:
        """Summarise a model's encoded answers on one rule's rows, as a tally for `fidelity`."""
        return self.stats_of_rows(y, np.ones(len(y))).tolist()

    @abstractmethod
    def fidelity(
        self, deciders: pd.Index, predictions: np.ndarray, tallies: np.ndarray
    ) -> Fidelity:
        """Measure how closely rules follow the model that they imitate. See `Fidelity`."""

    @abstractmethod
    def draw(
        self, summaries: Sequence[tuple[Label, Summary]], event: int | None, is_grey: bool
    ) -> Drawing:
        """Draw predictions with their summaries. `event` is the code of a class to shade."""

    # What files and exports give beside a prediction.

    def output_columns(
        self, predictions: np.ndarray, outputs: np.ndarray, pos_label: Label | None
    ) -> dict[str, np.ndarray]:
        """Return the columns that a table of these predictions has beside them, by name."""
        return {}

    def output_details(self, summary: Summary) -> dict[str, object]:
        """Return, as plain data, what exported code tells of a rule beside its prediction."""
        return {}

    @abstractmethod
    def measure(
        self,
        outcomes: pd.Series,
        predicted: np.ndarray,
        outputs: np.ndarray | None = None,
        design: SamplingDesign = INDEPENDENT,
        pos_label: Label | None = None,
    ) -> Measurement:
        """Set encoded predictions, and any probabilities, beside a user's true outcomes."""

    @abstractmethod
    def swaps(
        self,
        new: "Outcome",
        predictions: tuple[np.ndarray, np.ndarray],
        outcomes: pd.Series | None,
        pos_label: Label | None,
    ) -> Swaps:
        """Pair an old model's encoded predictions with those of one whose outcome is `new`."""

    # Wording.

    @abstractmethod
    def value_text(self, prediction: Label) -> str:
        """Write a prediction by itself, such as "bad" or "12.5"."""

    def bare_text(self, prediction: Label) -> str:
        """Write a prediction that stands alone in a box or a cell, and so needs no quotes."""
        return self.value_text(prediction)

    def prediction_text(self, prediction: Label) -> str:
        """Write a prediction with the outcome's name, such as "risk = bad"."""
        return f"{name_text(self.name)} {self.sign} {self.value_text(prediction)}"

    def prediction_phrase(self, prediction: Label) -> str:
        """Write a prediction for a sentence, with the outcome's name only where it needs that."""
        return self.value_text(prediction)

    @property
    def row_noun(self) -> str:
        """What the training counts count, such as "training row"."""
        if self.imitates:
            return "queried row"
        if self.has_sampling_weights:
            return "effective training row"
        return "weighted training row" if self.weighted else "training row"

    def summary_text(self, prediction: Label, summary: Summary) -> str:
        """Word a rule's rows, such as "right on 40 of 50 training rows"."""
        return plural(summary.weight, self.row_noun)

    @abstractmethod
    def summary_cells(
        self, prediction: Label, summary: Summary, is_counted: bool
    ) -> dict[str, object]:
        """Return a rule's training figures for a table, by the name of their column."""

    @abstractmethod
    def notes_for_reading_back(
        self, predictions: Sequence[Label], has_class_counts: bool
    ) -> list[str]:
        """Return the notes that a printed list needs for `parse_rules` to restore its outcome."""

    def renamed(self, name: str, shown: Callable[[Label], Label], description: Description) -> Self:
        """Return a copy with the readers' names for itself and for each class."""
        names: dict[Label | None, Label] = {label: shown(label) for label in self.classes}
        return replace(
            self,
            name=name,
            classes=tuple(names.values()),
            pos_label=names.get(self.pos_label),
            rarest_class=names.get(self.rarest_class),
            description=description,
        )

    # Reading what a text says. These undo the wording above.

    @property
    def column(self) -> Column:
        """The predictions as a column, so that conditions can test them."""
        return Column(self.name)

    @abstractmethod
    def read_prediction(self, typed: Label) -> Label:
        """Return the prediction that a text means, or raise an error that says what to write."""

    @abstractmethod
    def read_summary(self, prediction: Label, weight: float, figure: float | None) -> Summary:
        """Restore a summary from the numbers in its `summary_text`: the rows, and one before."""

    def read_unrounded(
        self, shown: Sequence[Label], noted: Sequence[float | None]
    ) -> tuple[Self, Sequence[Label]]:
        """Return the outcome and the exact predictions of a list whose text shows these.

        `noted` has each prediction as `notes_for_reading_back` gave it in full, if it did.
        """
        return self, shown

    # Classes. An outcome without any has no positive class, and refuses one.

    @cached_property
    def class_array(self) -> np.ndarray:
        """The classes as an array, to be indexed by their codes."""
        if any(isinstance(label, str) for label in self.classes):
            return np.array(self.classes, object)
        labels = np.array(self.classes)
        if labels.dtype.kind == "f" and all(isinstance(label, int) for label in self.classes):
            # NumPy makes floats of integers on both sides of 2**63.
            return np.array(self.classes, np.uint64 if labels.min(initial=0) >= 0 else object)
        return labels

    def code(self, label: Label) -> int:
        """Return the position of a label among the classes. An unknown one is an error."""
        if label not in self.classes:
            raise unknown_name_error("class", label, self.classes)
        return self.classes.index(label)

    def stated_pos_label(self, given: Label | None = None) -> Label | None:
        """Return the given class, else the model's own, else 1 or True, else None."""
        if given is not None:
            raise RuletreeError("pos_label applies only to a model that predicts classes.")
        return None

    def choose_pos_label(
        self, given: Label | None = None, outcomes: ArrayLike | Mapping[Label, float] | None = None
    ) -> Label | None:
        """Return the class that risks and rates count: the stated one, or else the rarest.

        That is the rarest in training, so that every result on one model counts the same class.
        Only if the model does not know it do `outcomes` decide, as labels or as counts by class.
        """
        return self.stated_pos_label(given)
