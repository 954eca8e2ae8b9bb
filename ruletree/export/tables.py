"""A model as tables: its rules, the tests that simplified them, and a decision table."""

import json
from collections.abc import Sequence
from math import nan
from typing import cast

import pandas as pd

from ruletree._base.wording import Label, label_text
from ruletree.columns.column import Column
from ruletree.export.conditions import category_test, spelled_out
from ruletree.export.exportable import free_name, writer_for
from ruletree.export.spreadsheet import to_csv
from ruletree.learn.rules.simplification import warn_if_blending
from ruletree.model.core.condition import Condition, conjunction_text
from ruletree.model.core.form import Form
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.model.core.region import Region, narrowed
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.card import Card
from ruletree.model.sums.lines import Line
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.survival_card import SurvivalScorecard

_TEST_COLUMNS = ["rule", "condition", "kept", "reason", "rows", "test", "statistic", "p_value"]
_COUNT_COLUMNS = ("training_rows", "training_events")

Cells = dict[str, object]
"""Some cells of one table row, keyed by column name."""


def to_frame(model: OwnModel, *, tests: bool = False) -> pd.DataFrame:
    """Return the model's rules as a table.

    Args:
        model: A fitted rule, tree or scorecard estimator, or the model inside one.
        tests: Give instead one line for each condition that simplification tested.

    Returns:
        One line for each rule in order, and last the default, with their training statistics.
        A scorecard has no default. Its rules have `points`, and its events are `pos_label`.
        Its `missing_points` come last, as rules named "missing". A number's card starts with
        its "base" and each "slope".

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"age": [20, 25, 60, 70]}, ["no", "no", "yes", "yes"]
        >>> tree = rt.TreeClassifier(missing="branch").fit(X, y)
        >>> rt.to_frame(tree)[["rule", "conditions", "prediction", "training_rows"]].head(2)
          rule           conditions prediction  training_rows
        0    1  age ≤ 40 or missing         no            2.0
        1    2             age > 40        yes            2.0
    """
    predictor = predictor_of(model)
    write = writer_for(
        predictor, {DecidedByOneRule: _rules_frame, Scorecard: _points_frame, Card: _lines_frame}
    )
    if isinstance(predictor, DecidedByOneRule):
        warn_if_blending(predictor, "a table of rules")
    frame = _tests_frame(cast(Form, predictor)) if tests else write(predictor)
    if predictor.target.imitates:
        frame["imitation_of"] = predictor.target.imitates
    return frame


def to_rules_csv(model: OwnModel) -> str:
    """Write the table of `to_frame` as CSV text."""
    return to_csv(to_frame(model))


def _rules_frame(model: DecidedByOneRule) -> pd.DataFrame:
    return pd.DataFrame(
        {"rule": name, "conditions": conjunction_text(rule.conditions)}
        | {"prediction": rule.prediction}
        | model.target.summary_cells(rule.prediction, rule.evidence, rule.evidence.counted)
        for name, rule in zip(model.as_rules().rule_names, model.listed_rules, strict=True)
    )


def _points_frame(card: Scorecard) -> pd.DataFrame:
    positive = card.event_code
    lines: list[tuple[object, ...]] = [("base", "", card.base_points, nan, nan)] * bool(card.base)
    names = [f"knock-out {number}" for number in range(1, len(card.knockouts) + 1)]
    names += [*card.rule_names, *["missing"] * len(card.missing_points)]
    terms = [*((rule, nan) for rule in card.knockouts), *card.point_addends]
    for name, (rule, points) in zip(names, terms, strict=True):
        evidence = rule.evidence
        figures = (evidence.weight, evidence.counts[positive]) if evidence.counted else (nan, nan)
        lines.append((name, conjunction_text(rule.conditions), points, *figures))
    size = "training_weight" if card.target.weighted else "training_rows"
    return pd.DataFrame(lines, columns=["rule", "conditions", "points", size, "training_events"])


def _lines_frame(card: Card) -> pd.DataFrame:
    names = [*card.rule_names, *["missing"] * len(card.missing_points)]
    lines: list[Cells] = [{"rule": "base", "conditions": "", "points": card.base}]
    lines += [
        {"rule": "slope", "conditions": own.text, "points": own.points} for own in card.slope_lines
    ]
    for name, (rule, points) in zip(names, card.addends, strict=True):
        figures = card.target.summary_cells(points, rule.evidence, rule.evidence.counted)
        lines.append(
            {"rule": name, "conditions": conjunction_text(rule.conditions), "points": points}
        )
        lines[-1] |= figures
    return pd.DataFrame(lines[card.has_whole_totals :] or None, columns=lines[-1].keys())


def _tests_frame(model: Form) -> pd.DataFrame:
    lines = []
    for name, rule in zip(model.rule_names, model.listed_rules, strict=True):
        for test in rule.evidence.tests:
            verdict = name, str(test.condition), test.kept, test.reason
            figures = test.rows, test.test, test.statistic, test.p_value
            lines.append((*verdict, *figures, *test.table[0], *test.table[1]))
    sides = ("passing", "failing")
    cells = [f"{side}_{cell}" for side in sides for cell in model.target.test_cells]
    return pd.DataFrame(lines, columns=[*_TEST_COLUMNS, *cells])


def to_decision_table(model: OwnModel) -> str:
    """Write CSV text with a line for each rule, and a column for each variable.

    The column `step` says how the lines combine, and the outcomes come last.
    """
    predictor = predictor_of(model)
    write = writer_for(predictor, {DecidedByOneRule: _rule_lines, Card: _scorecard_lines})
    steps, conjunctions, outcomes = write(predictor)
    tests = [_test_cells(conditions, predictor) for conditions in conjunctions]
    taken = predictor.schema.positions
    before, after = (
        pd.DataFrame(lines, dtype=object).rename(columns=lambda name: free_name(name, taken))
        for lines in (steps, list(map(_with_whole_counts, outcomes)))
    )
    return to_csv(pd.concat([before, pd.DataFrame(tests, dtype=object), after], axis=1))


_Lines = tuple[list[Cells], list[Sequence[Condition]], list[Cells]]
"""A decision table as three parallel lists: each line's step, conditions and outcome."""


def _rule_lines(model: DecidedByOneRule) -> _Lines:
    outcomes = to_frame(model).drop(columns="conditions").to_dict("records")
    steps: list[Cells] = [{"rule": line.pop("rule"), "step": "else if"} for line in outcomes]
    steps[0]["step"] = "if"
    steps[-1]["step"] = "else"
    return steps, [rule.conditions for rule in model.listed_rules], outcomes


def _scorecard_lines(card: Card) -> _Lines:
    """List the printed card's lines with their points, and then a line for each total."""
    base = int(card.base) if card.has_whole_totals else card.base
    lines = [*[Line((), base)] * bool(base or not card.has_whole_totals), *card.lines]
    outcomes: list[Cells] = [{"points": line.points} for line in lines]
    for cells, line in zip(outcomes, lines, strict=True):
        for number, slope in enumerate(line.slopes, 1):
            names = "times_units_of", "from", "to", "if_missing"
            cells |= {f"{name}_{number}": own for name, own in zip(names, slope, strict=True)}
    if isinstance(card, Scorecard | SurvivalScorecard):
        outcomes += card.totals_table().reset_index().to_dict("records")
    steps = ["add points if"] * len(lines) + ["look up total"] * (len(outcomes) - len(lines))
    first: list[Cells] = [
        {"prediction": own.prediction, "risk": risks[card.target.code(own.prediction)]}
        for own, risks in zip(card.knockouts, getattr(card, "knockout_outputs", ()), strict=True)
    ]
    tests = [own.conditions for own in card.knockouts] + [line.conditions for line in lines]
    return (
        [{"step": own} for own in ["knock out if"] * len(first) + steps],
        [*tests],
        first + outcomes,
    )


def _with_whole_counts(line: Cells) -> Cells:
    return line | {
        name: int(value)
        for name, value in line.items()
        if name.startswith(_COUNT_COLUMNS) and isinstance(value, float) and value.is_integer()
    }


def _test_cells(conditions: Sequence[Condition], model: Predictor) -> Cells:
    schema = model.schema
    box = narrowed({}, schema, *(spelled_out(own, schema[own.column]) for own in conditions))
    return {
        column.name: _region_text(box[column.name], column) if column.name in box else "any"
        for column in model.needed_columns
    }


def _region_text(region: Region, column: Column) -> str:
    """Word the values that a rule allows in a column, such as "> 40" or "is one of a, b".

    The cell never starts with the user's text, which a spreadsheet could take for a date.
    """
    if region.is_empty:
        return "never"
    if column.has_categories and (test := category_test(region, column)).operand:
        names = ", ".join(map(_category_text, test.operand))
        opening = "is missing or not" if region.missing else "is not" if region.is_open else "is"
        return f"{opening} {'one of ' if len(test.operand) > 1 else ''}{names}"
    if column.has_categories or region.has_every_value:
        return "any" if region.missing else "is not missing"
    if not region.has_values:
        return "is missing"
    # Not ≤ and ≥, which a spreadsheet garbles unless it is told that the file is UTF-8.
    bounds = [f"{bound.operator} {bound.operand_text}" for bound in region.conditions(column)]
    text = " and ".join(bounds)
    if not region.missing:
        return text
    return f"({text}) or missing" if len(bounds) > 1 else f"{text} or missing"


def _category_text(category: Label) -> str:
    """Return a category's text, in JSON quotes unless it is a plain word, so no two look alike."""
    text = label_text(category)
    is_quoted = isinstance(category, str) and text != category
    return json.dumps(category, ensure_ascii=False) if is_quoted else text
