"""One prediction on a page: the rule, path, points or neighbours that gave it."""

from collections.abc import Iterable

import numpy as np

from ruletree._base.wording import label_text, plural, rounded_text
from ruletree.columns.rows import Rows
from ruletree.learn.local.predictor import NeighborExplanation, summary_of_rest, typical_text
from ruletree.model.core.condition import Condition, phrases
from ruletree.model.core.form import evidence_text
from ruletree.model.core.predictor import Explanation
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleExplanation
from ruletree.model.sums.card_tables import card_items
from ruletree.model.sums.scorecard import ScorecardExplanation, points_text
from ruletree.model.trees.tree import TreeExplanation
from ruletree.outcomes.outcome import Outcome
from ruletree.pages.page import (
    MAX_LISTED_RULES,
    Block,
    Cell,
    Items,
    Lead,
    Page,
    Pictures,
    TableBlock,
    Verbatim,
)
from ruletree.pages.sources import MADE_BY
from ruletree.plots.charts import chart_svg
from ruletree.plots.local_plots import neighbour_chart

_MAX_NEIGHBOURS = 25
_MAX_CASE_COLUMNS = 6
_MAX_COMPARED_COLUMNS = 40


def explanation_html(explanation: Explanation) -> str:
    """Return the HTML page that explains one prediction, using the model's display labels."""
    shown = explanation.in_reader_labels()
    target = shown.model.target
    page = Page(f"A prediction of “{target.name}”", "case")
    detail = "This is a prediction, and not a known outcome."
    if shown.prediction in shown.probabilities:
        detail += f" Its probability for it is {shown.probabilities[shown.prediction]:.2f}."
    lead = Lead(f"The model predicts {target.value_text(shown.prediction)}.", detail)
    page.add("", [lead, Items(shown.warnings, alarming=True)])
    if isinstance(shown, NeighborExplanation):
        _add_neighbours(page, shown)
    elif not add_rule_sections(page, shown):
        page.add("How it comes about", [Verbatim("\n".join(shown.lines()))])
    return page.html({"Model": shown.model.description} | MADE_BY)


def add_rule_sections(page: Page, explanation: Explanation) -> bool:
    """Add the rule, path or points that decided, and return whether the model has any."""
    match explanation:
        case RuleExplanation():
            page.add("The rule that decided", _deciding_rule(explanation))
        case TreeExplanation(rule=None):
            page.add("The paths through the tree", [Verbatim("\n".join(explanation.lines()))])
        case TreeExplanation():
            page.add("The rule that decided", _path(explanation))
        case ScorecardExplanation():
            page.add("The points", _points(explanation))
        case _:
            return False
    return True


def _beside_values(explanation: Explanation, conditions: Iterable[Condition]) -> list[list[Cell]]:
    return [[text, explanation.value_text(name)] for text, name in phrases(conditions)]


def _rule_gives(rule: Rule, target: Outcome) -> str:
    return f"gives {target.prediction_text(rule.prediction)} ({evidence_text(rule, target)})."


def _deciding_rule(explanation: RuleExplanation) -> list[Block]:
    rules = explanation.model
    gives = _rule_gives(explanation.rule or rules.default_rule, rules.target)
    blocks: list[Block] = [f"No rule matches, so the default {gives}"]
    if explanation.rule is not None:
        lines = _beside_values(explanation, explanation.rule.conditions)
        table = TableBlock(["It asks that", "This row"], lines, n_prose_columns=2)
        blocks = [f"Rule {explanation.rule_number} {gives}", table]
    earlier: list[list[Cell]] = [
        [str(number), *line]
        for number, failed in enumerate(explanation.failed[:MAX_LISTED_RULES], 1)
        for line in _beside_values(explanation, failed)
    ]
    if earlier:
        caption = "Why no earlier rule matches"
        if len(explanation.failed) > MAX_LISTED_RULES:
            caption += f", for the first {MAX_LISTED_RULES}"
        blocks.append(TableBlock(["Rule", "Would need", "This row"], earlier, caption, 3))
    return blocks


def _path(explanation: TreeExplanation) -> list[Block]:
    (path,) = explanation.paths
    ending = f"The row ends in a leaf that {_rule_gives(path.rule, explanation.model.target)}"
    lines = [line for step in path.steps for line in _beside_values(explanation, [step.condition])]
    table = TableBlock(["Its path asks that", "This row"], lines, n_prose_columns=2)
    return [ending, table] if lines else [ending]


def _points(explanation: ScorecardExplanation) -> list[Block]:
    earned: list[list[Cell]] = []
    missed: list[list[Cell]] = []
    for item in card_items(explanation.model):
        for line in item.lines:
            cells: list[Cell] = [line.text, explanation.values_text(line), points_text(line.points)]
            if explanation.applies(line):
                earned.append(cells)
            elif not (item.is_banded or line.is_for_missing):
                missed.append(cells)
    earned.append(["Total", "", str(explanation.total)])
    blocks: list[Block] = [TableBlock(["What applies", "This row", "Points"], earned, "", 2)]
    if missed:  # Points that a row does not get can be a reason too.
        blocks.append(TableBlock(["What does not apply", "This row", "Would give"], missed, "", 2))
    return blocks


def _add_neighbours(page: Page, explanation: NeighborExplanation) -> None:
    weights = explanation.weights
    if not len(weights):
        return
    how = "The prediction is the sum of each one's weight times its outcome."
    if votes := explanation.votes:
        shares = ", ".join(f"{label_text(own)} {vote:.1%}" for own, vote in votes.items() if vote)
        how = f"Each votes for its own outcome, with its weight: {shares}."
    elif explanation.neighbourhood.working_responses is not None:
        total = rounded_text(explanation.contributions.sum())
        how = f"Weights times working responses add up to the prediction's log odds, {total}."
    cases = plural(len(weights), "past case")
    if round(explanation.effective_neighbors, 1) != len(weights):
        cases += f", which count as much as {explanation.effective_neighbors:.1f} of equal weight"
    chart, caption = neighbour_chart(explanation)
    picture = Pictures([chart_svg(chart)], caption)
    page.add("Where it comes from", [f"It rests on {cases}. {how}", picture])
    heaviest_first = np.argsort(-np.abs(weights).round(12), kind="stable")
    listed, others = np.split(heaviest_first, [_MAX_NEIGHBOURS])
    blocks: list[Block] = [
        "They go by their names in the data that the model was fitted from. This page "
        "holds other people's data.",
        _cases(explanation, listed),
    ]
    if len(others):
        blocks.append(f"Not listed: {summary_of_rest(explanation, others)}. to_frame has all.")
    page.add("The cases and their weights", blocks)
    page.add("How this row compares with them", _compared_columns(explanation))


def _cases(explanation: NeighborExplanation, listed: np.ndarray) -> TableBlock:
    model = explanation.model
    names = list(explanation.columns.index[:_MAX_CASE_COLUMNS])
    positions = [model.schema.positions[name] for name in names]
    cases = Rows(model.cases.values[explanation.neighbourhood.cases[listed]])

    def values_of(case: int) -> Cell:
        values = model.schema.decode(cases, case, positions)
        return " · ".join(f"{name}: {typical_text(values[name])}" for name in names)

    columns: dict[str, Iterable[Cell]] = {
        "Case": map(str, explanation.index[listed]),
        "Its values": map(values_of, range(len(cases))),
        "Outcome": map(model.target.bare_text, explanation.targets[listed].tolist()),
        "Distance": map(rounded_text, explanation.distances[listed]),
        "Weight": (f"{weight:.1%}" for weight in explanation.weights[listed]),
    }
    if (responses := explanation.neighbourhood.working_responses) is not None:
        columns["Working response"] = map(rounded_text, responses[listed])
    if not explanation.votes:
        columns["Contribution"] = map(rounded_text, explanation.contributions[listed])
    caption = "The heaviest first"
    if len(names) < len(explanation.columns):
        caption += f", with the {len(names)} columns in which they differ most from this row"
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return TableBlock(list(columns), rows, caption, n_prose_columns=3)


def _compared_columns(explanation: NeighborExplanation) -> list[Block]:
    columns = explanation.columns
    lines = [
        [name, explanation.value_text(name), typical_text(typical), f"{share:.0%}"]
        for name, _, typical, share in columns[:_MAX_COMPARED_COLUMNS].itertuples()
    ]
    header = ["Column", "This row", "Typical of the cases", "Share of the distance"]
    table = TableBlock(header, lines, "From least to most alike", n_prose_columns=3)
    n_more = len(columns) - len(lines)
    return [table, f"Not listed: {plural(n_more, 'column')} more alike."] if n_more else [table]
