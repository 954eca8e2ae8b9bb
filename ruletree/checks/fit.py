"""A report's checks of a fit as a whole: overall metrics, folds and the tuning curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast

from ruletree._base.findings import Json, saved_if_present
from ruletree._base.intervals import Estimate
from ruletree._base.wording import Label, plural
from ruletree.checks.aims import weighting_notes
from ruletree.checks.base import Check, Illustration, weights_notes
from ruletree.checks.context import CheckContext
from ruletree.outcomes.evaluation import Validation, Verdict
from ruletree.pages.page import MAX_LISTED_RULES, Block, Pictures, TableBlock
from ruletree.plots.charts import chart_svg
from ruletree.plots.model_plots import error_chart

_TESTED_ON = {
    "held-out": "On {} that it had not seen",
    "cross-validated": "On {}, each tested on a fit that had not seen it",
    "training": "On the {} that it was made from",
}


@dataclass(frozen=True, kw_only=True)
class Figures(Check[CheckContext]):
    """The model's overall metrics, and which rows they were computed on."""

    name = "figures"
    json_path = ()

    target: str
    training_rows: int
    measured_on: str
    measured_rows: int
    measured_groups: int | None = saved_if_present()
    """The number of distinct ids, such as patients, in the measured rows, if ids were given."""
    pos_label: Label | None
    figures: Mapping[str, Estimate]

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        evaluation = context.evaluation
        return cls(
            target=context.adapter.target.name,
            training_rows=len(context.fitted_on.outcomes),
            measured_on=context.measured_on,
            measured_rows=evaluation.n_rows,
            measured_groups=evaluation.n_groups,
            pos_label=context.measurement.pos_label,
            figures=evaluation.estimates,
        )

    def verdict(self, context: CheckContext) -> Verdict:
        """Judge whether the model beats guessing, by its ranking if accuracy is not its aim."""
        aims_at_ranking = context.is_weighted or context.card is not None
        return context.measurement.verdict(context.labels.outcome_text, aims_at_ranking)

    def result_text(self, context: CheckContext) -> str:
        """State the result in counts, which need no statistical term."""
        opening = _TESTED_ON[self.measured_on].format(plural(self.measured_rows, "row"))
        return f"{opening}, {context.measurement.result_clause(context.labels.outcome_text)}"

    def summary(self, context: CheckContext) -> list[str]:
        texts = context.measurement.summary(
            context.evaluation.rows_text(f"{self.measured_on} row"),
            context.labels.outcome_text,
            is_constant=not context.adapter.inputs,
        )
        if context.cross_validation is not None:
            texts.append(
                "It was fitted on all rows. The figures come from "
                f"{context.cross_validation.folds.method}, so they describe this way of fitting."
            )
        return [*texts, *weighting_notes(context), *weights_notes(context)]


@dataclass(frozen=True)
class EachFold(Check[CheckContext]):
    """Each cross-validation fold's metrics, and how often each rule recurs in the folds' models."""

    name = "cross_validation"
    section = "Cross-validation"
    is_record = True

    method: str
    folds: list[Json]
    recurrence: list[Json] | None

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return context.cross_validation is not None

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        found = cast(Validation, context.evaluation)
        recurrence = None if found.recurrence is None else found.recurrence.to_dict("records")
        return cls(found.method, found.folds.to_dict("records"), recurrence)

    def blocks(self, context: CheckContext) -> list[Block]:
        header, *lines = cast(Validation, context.evaluation).fold_cells()
        figures = TableBlock(header, lines, "With 95% intervals")
        if not self.recurrence:
            return [figures]
        shares = [
            [line["rule"], f"{line['recurrence']:.0%} of folds"]
            for line in self.recurrence[:MAX_LISTED_RULES]
        ]
        return [
            figures,
            TableBlock(["Rule", "Comes back in"], shares, "How often each rule comes back"),
            "A rule comes back if a fold's model has one for nearly the same rows. One that "
            "seldom does may be chance, or one of several that would do as well.",
        ]


class ErrorCurve(Illustration):
    """A chart of the validation errors by which a model was pruned or tuned."""

    name = "error_curve"
    section = "How its size or smoothness was chosen"
    is_record = True

    def blocks(self, context: CheckContext) -> list[Block]:
        fitted = context.adapter.model
        was_pruned = "validation_error" in getattr(fitted, "pruning_path_", ())
        if context.adapter.predictor is None or not (was_pruned or hasattr(fitted, "cv_results_")):
            return []
        return [
            Pictures([chart_svg(error_chart(fitted))], "Errors estimated on the training rows.")
        ]
