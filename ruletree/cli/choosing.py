"""The estimator that the command line's flags ask for."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label, join_words
from ruletree.cli.flags import pairs
from ruletree.estimators.base import Estimator, check_parameters
from ruletree.estimators.local import KernelRegressor, KNNClassifier, KNNRegressor
from ruletree.estimators.rules import RuleClassifier, RuleRegressor, ScorecardClassifier
from ruletree.estimators.trees import ForestClassifier, TreeClassifier, TreeRegressor

_CLASSIFIERS: Mapping[str, type[Estimator]] = {
    "rules": RuleClassifier,
    "scorecard": ScorecardClassifier,
    "tree": TreeClassifier,
    "forest": ForestClassifier,
    "knn": KNNClassifier,
}
_REGRESSORS: Mapping[str, type[Estimator]] = {
    "rules": RuleRegressor,
    "tree": TreeRegressor,
    "knn": KNNRegressor,
    "kernel": KernelRegressor,
}


FLAG_OF = {
    "monotonic_cst": "--monotone",
    "class_weight": "--balanced",
    "categorical_features": "--categorical",
    **{
        name: f"--{name.replace('_', '-')}"
        for name in (
            *("max_rules", "max_rule_length", "max_depth", "max_conditions", "min_support"),
            *("min_sensitivity", "max_flagged", "rules_for", "prevalence", "pos_label"),
        )
    },
}
"""The flag that sets each parameter of an estimator."""


@contextmanager
def errors_as_typed(sources: Mapping[str, str]) -> Iterator[None]:
    """Make an estimator's errors name what the user typed, which `sources` has by parameter."""
    try:
        yield
    except RuletreeError as error:
        # Quoted words are the user's own.
        pattern = rf"(?<!\w)'[^']*'|\b(?:{'|'.join(sources)})\b"
        message = re.sub(pattern, lambda match: sources.get(match[0], match[0]), str(error))
        raise RuletreeError(message) from None


def parse_value(text: str) -> Any:
    """JSON, None, True or False, and otherwise the text itself."""
    try:
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return text


def monotonic_signs(given: list[str] | None) -> dict[str, int] | None:
    """From `--monotone COLUMN=+` and `COLUMN=-`."""
    signs = {"+": 1, "+1": 1, "1": 1, "-": -1, "-1": -1}
    by_column = pairs("--monotone", given)
    for name, text in by_column.items():
        if text not in signs:
            raise RuletreeError(f"--monotone takes {name}=+ or {name}=-, not {text!r}.")
    return {name: signs[text] for name, text in by_column.items()} or None


def estimator_for(
    kind: str,
    predicts_numbers: bool,
    parameters: Mapping[str, Any],
    seed: int,
    pos_label: Label | None,
) -> Estimator:
    """For `--model KIND`, with its parameters checked."""
    choices = _REGRESSORS if predicts_numbers else _CLASSIFIERS
    if kind not in choices:
        wanted = "numbers" if predicts_numbers else "classes"
        raise RuletreeError(f"--model {kind} does not predict {wanted}. See --task.")
    estimator = choices[kind]()
    known = estimator.get_params()
    for name in parameters:
        if name in known:
            continue
        able = [other for other, own in choices.items() if name in own().get_params()]
        advice = f"It needs --model {join_words(able, 'or')}." if able else ""
        if not (able or name in FLAG_OF):
            advice = str(unknown_name_error("parameter", name, known))
        raise RuletreeError(f"{name} does not apply to --model {kind}. {advice}".strip())
    defaults = {"random_state": seed, "pos_label": pos_label}
    estimator.set_params(**{name: value for name, value in defaults.items() if name in known})
    estimator.set_params(**parameters)
    check_parameters(estimator)
    return estimator
