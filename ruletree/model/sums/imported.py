"""What the models of `import_model` share: their origin, their link, and the names of scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ruletree._base.tables import Table
from ruletree._base.wording import label_text, one_line, rounded_text
from ruletree.columns.rows import Rows
from ruletree.model.core.predictor import Explanation
from ruletree.model.sums.sum import Sum
from ruletree.model.sums.tree_terms import require_valid

_LIBRARY_NAMES = {"lightgbm": "LightGBM", "xgboost": "XGBoost"}


@dataclass(frozen=True)
class Origin:
    """The library that a model was fitted with."""

    library: str
    version: str | None = None
    """The library's version, or None if its file does not say, as LightGBM's does not."""
    respells_names: bool = False
    """Whether the library wrote "_" for each space in a column's name."""

    def __str__(self) -> str:
        name = _LIBRARY_NAMES.get(self.library, self.library)
        return one_line(f"{name} {self.version or ''}".strip())


class ImportedModel(Sum):
    """Another library's model, as a sum in the user's own columns."""

    origin: Origin

    @property
    def classes_(self) -> np.ndarray:
        """The classes, in the order of `predict_proba`'s columns, which is the original's."""
        if not self.target.classes:
            raise AttributeError("This model predicts a number, so it has no classes_.")
        return self.target.class_array

    def decision_function(self, X: Table) -> np.ndarray:
        """Return each row's raw score, or one for each class. A forest's are its probabilities."""
        scores = self.scores(self.encode(X))
        return scores[:, 0] if self.link.n_scores == 1 else scores

    # The rest is for ruletree's own packages.

    def check_link(self) -> None:
        """Raise an error unless the link suits the classes, and rises."""
        link, n_classes = self.link, len(self.target.classes)
        n_scores = {
            "identity": n_classes or 1,
            "logistic": 1 if n_classes in (0, 2) else None,
            "softmax": n_classes or None,
            "exp": None if n_classes else 1,
        }
        is_matched = n_scores.get(link.function) == link.n_scores
        require_valid(is_matched, "its scores do not match its classes")
        self.check_numbers(np.array([*link.base_values, link.steepness, link.cut_off]))
        require_valid(link.divisor >= 1 and link.steepness > 0, "its link is not rising")
        if link.calibration is not None:
            is_valid = link.function == "logistic" and link.calibration.is_valid
            require_valid(is_valid, "its calibration is not a rising curve")

    def check_numbers(self, numbers: np.ndarray) -> None:
        largest = 1e30 if self.link.adds_in_float32 else 1e150  # So that no sum overflows.
        require_valid(np.abs(numbers) <= largest, "a value is not a number, or is too large")

    def score_name(self, index: int = 0, positive: int = 1) -> str:
        classes = self.target.classes
        function = self.link.function
        if not classes:
            prefix = {"logistic": "log odds of ", "exp": "log of "}.get(function, "")
            return prefix + self.target.name
        if function == "logistic":
            kind = "log odds" if self.link.steepness == 1 else "score"
            kind = "uncalibrated score" if self.link.calibration else kind
            return f"{kind} of {label_text(classes[positive])}"
        kind = "score" if function == "softmax" else "probability"
        return f"{kind} of {label_text(classes[index])}"

    def cause_texts(self, rows: Rows) -> list[str]:
        return [
            f"(probability {own.probabilities[own.prediction]:.3f})" if own.probabilities else ""
            for own in self.explain_rows(rows)
        ]

    @property
    def cut_off_note(self) -> str:
        """A sentence that gives the probability cut-off, or "" if the likeliest class wins."""
        link = self.link
        if link.decides_likeliest:
            return ""
        own = int(self.target.pos_label != self.target.classes[0])
        at_cut_off = self.outputs_of(np.full(link.n_scores, link.cut_off))
        code, least = link.vote_threshold or (own, float(at_cut_off[0, own]))
        label = label_text(self.target.classes[code])
        return f"It decides {label} where the probability of that is {rounded_text(least)} or more."

    @property
    def link_notes(self) -> list[str]:
        """Sentences on any calibration and cut-off."""
        notes = [self.cut_off_note]
        if (calibration := self.link.calibration) is not None:
            curve = "an isotonic" if calibration.knots else "a sigmoid"
            notes.insert(0, f"Its probabilities are calibrated by {curve} curve.")
        return list(filter(None, notes))

    def predict_from(self, rows: Rows, outputs: np.ndarray) -> np.ndarray:
        # Where two probabilities are all but equal, only the scores tell what the original does.
        if self.link.decides_likeliest and not np.any(np.diff(np.sort(outputs)[:, -2:]) < 1e-6):
            return self.target.decode(self.target.decide(outputs))
        return self.predict_rows(rows)


@dataclass(frozen=True, eq=False, repr=False)
class ScoreExplanation(Explanation):
    """An imported model's raw score for a row: with one for each class, the predicted class's."""

    model: ImportedModel

    @property
    def score(self) -> float:
        """The raw score: `base_value` plus the sum of `contributions`, but for rounding."""
        return float(self._scores[self._shown])

    @property
    def base_value(self) -> float:
        """The score before any term adds to it."""
        return self.model.link.base_values[self._shown] / self.model.link.divisor

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.model.scores(Rows(self.rows.values[[self.row]]))[0]

    @property
    def _shown(self) -> int:
        """The index of the score that is explained."""
        return 0 if self.model.link.n_scores == 1 else self.model.target.code(self.prediction)

    def _score_text(self, added: float) -> str:
        return (
            f"The {one_line(self.model.score_name(self._shown))}: {rounded_text(self.score)}, from "
            f"a base value of {rounded_text(self.base_value)} and {signed_text(added)} by "
            f"{self.model.size_text}."
        )


def signed_text(value: float) -> str:
    return f"{'+' if value > 0 else ''}{rounded_text(float(value))}"
