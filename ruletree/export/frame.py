"""Rules, and their record of simplification, as tables."""

from math import nan

import pandas as pd

from ruletree.export.exportable import exportable_of
from ruletree.export.spreadsheet import to_csv
from ruletree.learn.rules.extraction import warn_if_blending
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.predictor import OwnModel
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.outcome import Outcome

_TEST_COLUMNS = ["rule", "condition", "kept", "reason", "rows", "test", "statistic", "p_value"]


def to_frame(model: OwnModel, *, tests: bool = False) -> pd.DataFrame:
    """The rules as a table.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.
        tests: Give instead one line for each condition that simplification tested.

    Returns:
        One line for each rule in order, and last the default, with their training figures.
        A scorecard has no default. Its rules have `points`, and its events are `pos_label`.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> tree = rt.TreeClassifier(missing="branch").fit(X, y)
        >>> rt.to_frame(tree)[["rule", "conditions", "prediction", "training_rows"]].head(2)
          rule           conditions prediction  training_rows
        0    1  age ≤ 40 or missing         no            2.0
        1    2             age > 40        yes            2.0
    """
    shown = exportable_of(model)
    if isinstance(shown, Scorecard):
        frame = _tests_frame(shown) if tests else _points_frame(shown)
    else:
        warn_if_blending(shown, "a table of rules")
        rules = shown.as_rules()
        frame = _tests_frame(rules) if tests else _rules_frame(rules)
    if shown.target.imitates:
        frame["imitation_of"] = shown.target.imitates
    return frame


def to_rules_csv(model: OwnModel) -> str:
    """`to_frame` as CSV text."""
    return to_csv(to_frame(model))


def _rules_frame(rules: RuleSet) -> pd.DataFrame:
    lines = [_rule_line(str(number), rule, rules.target) for number, rule in enumerate(rules, 1)]
    lines.append(_rule_line("default", rules.default_rule, rules.target))
    return pd.DataFrame(lines)


def _rule_line(name: str, rule: Rule, target: Outcome) -> dict[str, object]:
    evidence = rule.evidence
    line: dict[str, object] = {
        "rule": name,
        "conditions": conjunction_text(rule.conditions),
        "prediction": rule.prediction,
    }
    return line | target.summary_cells(rule.prediction, evidence, evidence.counted)


def _points_frame(card: Scorecard) -> pd.DataFrame:
    unit = "weight" if card.target.weighted else "rows"
    positive = card.target.code(card.pos_label)
    lines = []
    for number, (rule, points) in enumerate(card.addends, 1):
        evidence = rule.evidence
        figures = (evidence.weight, evidence.counts[positive]) if evidence.counted else (nan, nan)
        lines.append((str(number), conjunction_text(rule.conditions), points, *figures))
    columns = ["rule", "conditions", "points", f"training_{unit}", "training_events"]
    return pd.DataFrame(lines, columns=columns)


def _tests_frame(model: RuleSet | Scorecard) -> pd.DataFrame:
    lines = []
    for number, rule in enumerate(model.rules, 1):
        for test in rule.evidence.tests:
            passing, failing = test.table
            verdict = str(number), str(test.condition), test.kept, test.reason
            figures = test.rows, test.test, test.statistic, test.p_value
            lines.append((*verdict, *figures, *passing, *failing))
    cells = [
        f"{side}_{cell}" for side in ("passing", "failing") for cell in model.target.test_cells
    ]
    return pd.DataFrame(lines, columns=[*_TEST_COLUMNS, *cells])
