"""The estimator that the command line's flags ask for."""

import json
from collections.abc import Mapping
from typing import Any

from ruletree._base.errors import RuletreeError, unknown_name_error
from ruletree._base.wording import Label
from ruletree.cli.flags import pairs
from ruletree.estimators.base import Estimator
from ruletree.estimators.forest import ForestClassifier
from ruletree.estimators.kernel import KernelRegressor
from ruletree.estimators.neighbors import KNNClassifier, KNNRegressor
from ruletree.estimators.rule import RuleClassifier, RuleRegressor
from ruletree.estimators.scorecard import ScorecardClassifier
from ruletree.estimators.state import check_parameters
from ruletree.estimators.tree import TreeClassifier, TreeRegressor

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
        if name not in known:
            error = unknown_name_error("parameter", name, known)
            raise RuletreeError(f"{name} does not apply to --model {kind}. {error}")
    # With one path for each row, the rules and the logic that are written beside a tree equal it.
    defaults = {"random_state": seed, "missing": "branch", "pos_label": pos_label}
    estimator.set_params(**{name: value for name, value in defaults.items() if name in known})
    estimator.set_params(**parameters)
    check_parameters(estimator)
    return estimator


def rehearsed_estimators(kind: str, predicts_numbers: bool) -> list[Estimator]:
    """Between them they compile what such a fit and its report run, but for growing a tree."""
    choices = _REGRESSORS if predicts_numbers else _CLASSIFIERS
    kinds = ["tree"] if kind in ("tree", "forest") else ["tree", kind]
    return [choices[name]() for name in kinds]
