"""Checks that a model met its goal, such as `min_sensitivity`, and was tested on new rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from ruletree._base.wording import Label
from ruletree.checks.base import Alert, Check, Illustration
from ruletree.checks.context import CheckContext
from ruletree.measures.evaluate import missed_sensitivity_text, sensitivity_target


class Shortfalls(Illustration):
    """Warns if no rows were held out, or if fitting missed a goal such as `min_sensitivity`."""

    name = "shortfalls"

    def warnings(self, context: CheckContext) -> list[Alert]:
        found = []
        if context.measured_on == "training":
            ending = ", so these figures flatter the model."
            if context.adapter.target.written:
                ending = ". If they shaped the rules, these figures flatter them."
            found.append(Alert("nothing_held_out", f"No rows were held out{ending}"))
        failure = context.adapter.parameter("failed_target_")
        return [*found, Alert("failed_target", failure)] if failure else found


@dataclass(frozen=True)
class SensitivityTarget(Check[CheckContext]):
    """Records a model's `min_sensitivity`, and warns if the measured rows fall short of it."""

    name = "sensitivity_target"
    json_path = ()

    sensitivity_target: Mapping[str, Label] | None

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        target = sensitivity_target(context.adapter)
        return cls(None if target is None else {"class": target[0], "share": target[1]})

    def warnings(self, context: CheckContext) -> list[Alert]:
        text = missed_sensitivity_text(context.adapter, context.evaluation, context.labels)
        return [Alert("missed_sensitivity", text)] if text else []


def weighting_notes(context: CheckContext) -> list[str]:
    """Return a note if the model trades accuracy for sensitivity, a flag limit or class costs."""
    if target := sensitivity_target(context.adapter):
        outcome = context.labels.outcome_text(target[0])
        aim = f"find at least {target[1]:.1%} of the rows with the outcome {outcome}"
    elif (share := context.adapter.parameter("max_flagged")) is not None:
        aim = f"flag at most {share:.1%} of the rows"
    elif context.is_weighted:
        aim = "count errors on some classes more"
    else:
        return []
    return [f"The model was fitted to {aim}, and gives up accuracy for that."]
