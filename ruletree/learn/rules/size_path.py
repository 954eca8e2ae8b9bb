"""The table of rule sets by size, with their errors."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ruletree._base.intervals import estimate_columns, mean_error, proportion
from ruletree.data.training import LabelledRows
from ruletree.model.rules.rule_set import RuleSet


def path_table(
    path: Iterable[tuple[RuleSet, bool]], training: LabelledRows, test: LabelledRows | None
) -> pd.DataFrame:
    """One line for each number of conditions along a learner's path."""
    lines = {}
    # Of two rule sets of one size the chosen one stays, or else the one at the lower price.
    chosen_last = sorted(path, key=lambda step: step[1])
    for rules, is_chosen in chosen_last:
        line = {
            "n_conditions": rules.n_conditions,
            "n_rules": len(rules),
            "training_error": np.average(_errors(rules, training), weights=training.weights),
        }
        if test is not None:
            errors = _errors(rules, test)
            if rules.target.classes:
                error = proportion(errors.sum(), len(errors))
            else:
                error = mean_error(np.sqrt(errors), power=2)
            line |= estimate_columns({"test_error": error})
        lines[rules.n_conditions] = line | {"chosen": is_chosen, "rules": rules}
    return pd.DataFrame([lines[size] for size in sorted(lines)])


def _errors(rules: RuleSet, labelled: LabelledRows) -> np.ndarray:
    """For each row whether its class is wrong, or its squared error."""
    predictions = rules.predict_rows(labelled.rows)
    if rules.target.classes:
        return rules.target.codes(predictions) != labelled.y
    return (predictions - labelled.y) ** 2
