"""A model as a decision table: a line for each rule, and a column for each variable."""

import json
from collections.abc import Collection, Sequence

import pandas as pd

from ruletree._base.wording import Label, label_text
from ruletree.columns.column import Column
from ruletree.export.days import on_whole_day
from ruletree.export.exportable import exportable_of
from ruletree.export.frame import to_frame
from ruletree.export.naming import free_name
from ruletree.export.spreadsheet import to_csv
from ruletree.model.core.condition import Condition
from ruletree.model.core.predictor import OwnModel, Predictor
from ruletree.model.core.region import Region, narrowed
from ruletree.model.rules.rule_set import DecidedByOneRule
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import Scorecard

Line = dict[str, object]


def to_decision_table(model: OwnModel) -> str:
    """CSV text. Its column `step` says how the lines combine, and the outcomes come last."""
    exported = exportable_of(model)
    if isinstance(exported, Scorecard):
        steps, tests, outcomes = _scorecard_parts(exported)
    else:
        steps, tests, outcomes = _rule_parts(exported)
    taken = exported.schema.positions
    ours = [
        pd.DataFrame(lines, dtype=object).rename(columns=lambda name: free_name(name, taken))
        for lines in (steps, [_with_whole_counts(line) for line in outcomes])
    ]
    return to_csv(pd.concat([ours[0], pd.DataFrame(tests, dtype=object), ours[1]], axis=1))


def _rule_parts(model: DecidedByOneRule) -> tuple[list[Line], list[Line], list[Line]]:
    """For each line its step, its cells and its outcome."""
    rules = model.as_rules()
    outcomes = to_frame(model).drop(columns="conditions").to_dict("records")
    steps: list[Line] = [{"rule": line.pop("rule"), "step": "else if"} for line in outcomes]
    steps[0]["step"] = "if"
    steps[-1]["step"] = "else"
    return steps, [_cells(rule.conditions, model) for rule in rules.with_default], outcomes


def _scorecard_parts(card: Scorecard) -> tuple[list[Line], list[Line], list[Line]]:
    """The printed card's lines with their points, and then a line for each total."""
    lines = [line for item in card_items(card) for line in item.lines]
    totals = card.totals_table().reset_index().to_dict("records")
    steps = ["add points if"] * len(lines) + ["look up total"] * len(totals)
    points: list[Line] = [{"points": line.points} for line in lines]
    tests = [_cells(line.conditions, card) for line in lines]
    return [{"step": step} for step in steps], tests, points + totals


def _with_whole_counts(line: Line) -> Line:
    counts = {
        name: int(value)
        for name, value in line.items()
        if name.startswith(("training_rows", "training_events"))
        and isinstance(value, float)
        and value.is_integer()
    }
    return line | counts


def _cells(conditions: Sequence[Condition], model: Predictor) -> Line:
    """No cell starts with the user's text, which a spreadsheet could take for a date."""
    exact = map(on_whole_day, conditions)
    box = narrowed({}, model.schema, *exact)
    cells: Line = {}
    for column in model.needed_columns:
        if column.name not in box:
            cells[column.name] = "any"
        elif box[column.name].is_empty:
            cells[column.name] = "never"
        elif column.has_categories:
            cells[column.name] = _category_cell(box[column.name], column)
        else:
            cells[column.name] = _range_cell(box[column.name], column)
    return cells


def _range_cell(region: Region, column: Column) -> str:
    if not region.has_values:
        return "is missing"
    if region.has_every_value:
        return "any" if region.missing else "is not missing"
    bounds = [bound for bound in region.conditions(column) if bound.is_bound]
    # Not ≤ and ≥, which a spreadsheet garbles unless it is told that the file is UTF-8.
    text = " and ".join(f"{bound.operator} {bound.operand_text}" for bound in bounds)
    if not region.missing:
        return text
    return f"({text}) or missing" if len(bounds) > 1 else f"{text} or missing"


def _category_cell(region: Region, column: Column) -> str:
    """Where an unseen category passes, it lists those that fail. So it needs no other list."""
    passing = region.categories or frozenset()
    if not region.has_unknown:
        return f"is {_listed(passing, column)}"
    failing = column.codes.keys() - passing
    if not failing:
        return "any" if region.missing else "is not missing"
    opening = "is missing or not" if region.missing else "is not"
    return f"{opening} {_listed(failing, column)}"


def _listed(categories: Collection[Label], column: Column) -> str:
    texts = []
    for category in sorted(categories, key=column.codes.__getitem__):
        text = label_text(category)
        if isinstance(category, str) and text != category:
            text = json.dumps(category, ensure_ascii=False)  # No two texts are then written alike.
        texts.append(text)
    return texts[0] if len(texts) == 1 else f"one of {', '.join(texts)}"
