"""One prediction on a page: the rule, path, points or neighbours that gave it."""

from collections.abc import Iterable, Mapping

import numpy as np

from ruletree._base.intervals import proportion
from ruletree._base.wording import label_text, plural, probability_text, rounded_text
from ruletree.columns.rows import Rows
from ruletree.learn.local.predictor import NeighborExplanation, summary_of_rest, typical_text
from ruletree.model.core.condition import Condition, phrases
from ruletree.model.core.form import evidence_text
from ruletree.model.core.labels import NO_LABELS
from ruletree.model.core.predictor import Explanation, row_name
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleExplanation
from ruletree.model.sums.card import ScorecardExplanation
from ruletree.model.trees.tree import TreeExplanation
from ruletree.outcomes.follow_up.outcome import FollowUp
from ruletree.outcomes.outcome import Outcome
from ruletree.pages.numerals import Numerals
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
    embedded,
)
from ruletree.pages.sources import MADE_BY
from ruletree.plots.charts import chart_svg
from ruletree.plots.local_plots import neighbour_chart

_MAX_NEIGHBOURS = 25
_MAX_SIDE_BY_SIDE = 5
_MAX_CASE_COLUMNS = 10
_NOT_COMPARED = "not compared"
_FAR = 0.8
_UNLIKE_ANYONE = 0.975
_MAX_COMPARED_COLUMNS = 40


def explanation_html(explanation: Explanation, sources: Mapping[str, str] | None = None) -> str:
    """Return the HTML page that explains one prediction, using the model's display labels.

    `sources` name the row's file and the model's version, where those are known.
    """
    shown = explanation.in_reader_labels()
    target = shown.model.target
    others = shown.index if isinstance(shown, NeighborExplanation) else ()
    names = *target.classes, shown.row_name, *others
    numerals = Numerals.of(shown.model.schema.columns, NO_LABELS, *names)
    title = f"What the model predicts for {shown.row_name or 'one row'}"
    page = Page(title, "case", numerals=numerals)
    detail = "This is a prediction, and not a known outcome."
    if shown.prediction in shown.probabilities:
        detail += (
            f" Its probability for it is {probability_text(shown.probabilities[shown.prediction])}."
        )
    if interval := getattr(shown, "prediction_interval", None):
        low, high = map(target.value_text, interval)
        detail += f" For rows like this one, 95% of real outcomes lie from {low} to {high}."
    said = target.value_text(shown.prediction)
    verdict = f"For “{target.name}”, it predicts {said}."
    if isinstance(target, FollowUp):
        verdict = f"It predicts that the {target.risk_name} is {said}."
    lead = Lead(verdict, detail)
    page.add("", [lead, Items(shown.warnings, alarming=True)])
    if isinstance(shown, NeighborExplanation):
        _add_neighbours(page, shown)
    elif not add_rule_sections(page, shown):
        page.add("How it comes about", [Verbatim("\n".join(shown.lines()))])
    is_about_another = isinstance(shown, NeighborExplanation) and not shown.decides
    model = {} if is_about_another else {"Model": shown.model.description}
    return page.html({**model, **(sources or {}), **MADE_BY})


def explanation_in_notebook(explanation: Explanation) -> str:
    """Return the same page, in a frame for a notebook."""
    return embedded(explanation_html(explanation))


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
            page.add(f"The {explanation.model.points_noun}", _points(explanation))
        case _:
            return False
    return True


def _beside_values(explanation: Explanation, conditions: Iterable[Condition]) -> list[list[Cell]]:
    return [[text, _value_text(explanation, name)] for text, name in phrases(conditions)]


def _value_text(explanation: Explanation, name: str) -> str:
    value = explanation.values[name]
    if explanation.model.schema[name].is_zero_or_one and value in (0, 1):
        return NO_LABELS.yes_or_no(name, value)
    return explanation.value_text(name)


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
    earned, missed = explanation.shown_lines()
    earned.append(("Total", "", explanation.shown_total))
    header = ["What applies", "This row", explanation.model.points_noun.capitalize()]
    blocks: list[Block] = [*explanation.knockout_lines(), TableBlock(header, earned, "", 2)]
    if explanation.model.has_whole_totals and not explanation.model.target.classes:
        blocks.append(explanation.model.total_text(explanation.total).removeprefix("Total. "))
    if missed:  # Points that a row does not get can be a reason too.
        blocks.append(TableBlock(["What does not apply", "This row", "Would give"], missed, "", 2))
    return blocks


def _add_neighbours(page: Page, explanation: NeighborExplanation) -> None:
    weights = explanation.weights
    if not len(weights):
        return
    heaviest_first = np.argsort(-np.abs(weights).round(12), kind="stable")
    findings = _outcomes_text(explanation), _nearness_text(explanation), explanation.own_case_text()
    blocks: list[Block] = [
        Items(list(filter(None, findings))),
        _side_by_side(explanation, heaviest_first[:_MAX_SIDE_BY_SIDE]),
        "The cases go by their names in the training data, or else by their positions from 0. "
        "This page holds other people's data.",
    ]
    page.add("Past cases like this one", blocks)
    chart, caption = neighbour_chart(explanation)
    picture = Pictures([chart_svg(chart)], caption)
    listed, others = np.split(heaviest_first, [_MAX_NEIGHBOURS])
    blocks = [_method_text(explanation), picture, _cases(explanation, listed)]
    if len(others):
        blocks.append(f"Not listed: {summary_of_rest(explanation, others)}. to_frame has all.")
    page.add("The cases and their weights", blocks)
    page.add("How this row compares with them", _compared_columns(explanation))


def _outcomes_text(explanation: NeighborExplanation) -> str:
    """Say how many of the cases had the outcome, or for a number between what theirs lie."""
    target, outcomes = explanation.model.target, explanation.targets
    cases = plural(len(outcomes), "most similar past case")
    if isinstance(target, FollowUp):
        return (
            f"Of the {cases}, {np.nansum(outcomes):.0f} had {target.event_name}, and "
            f"{np.isnan(outcomes).sum()} were last seen before then."
        )
    if not (votes := explanation.votes):
        weights = np.abs(explanation.weights)
        quartiles = np.quantile(outcomes, [0.25, 0.75], weights=weights, method="inverted_cdf")
        low, high = map(target.value_text, quartiles.tolist())
        return f"Of the {cases}, the middle half by weight had outcomes from {low} to {high}."
    event = target.choose_pos_label() if len(votes) == 2 else None
    event = explanation.prediction if event is None else event
    size = explanation.effective_neighbors
    share = proportion(min(votes[event], 1) * size, size).phrase(".0%")
    weighing = "That" if np.ptp(explanation.weights) < 1e-12 else "With each one's weight, that"
    n_events = np.sum(outcomes == event)
    name = target.prediction_phrase(event)
    return f"Of the {cases}, {n_events:,} had the outcome {name}. {weighing} is {share}."


def _nearness_text(explanation: NeighborExplanation) -> str | None:
    if not explanation.model.predicts_any_row or explanation.own_case is not None:
        return None
    remoteness = explanation.model.remoteness(explanation.rows, explanation.row)
    if remoteness < _FAR:
        return "The nearest of them are about as like this row as past cases are like each other."
    farther = f"{remoteness:.0%} of past cases have a nearer neighbour than it has"
    if remoteness < _UNLIKE_ANYONE:
        return f"This row is somewhat unusual: {farther}."
    return f"This row is unlike anyone in the past: {farther}. So these cases say little about it."


def _side_by_side(explanation: NeighborExplanation, shown: np.ndarray) -> TableBlock:
    model = explanation.model
    names = explanation.telling_columns(_MAX_CASE_COLUMNS)
    positions = [model.schema.positions[name] for name in names]
    cases = Rows(model.cases.values[explanation.neighbourhood.cases[shown]])
    people = [
        explanation.values,
        *(model.schema.decode(cases, at, positions) for at in range(len(cases))),
    ]
    lines = [
        ["Outcome", "", *explanation.target_texts(shown, model.target.bare_text)],
        ["Weight", "", *(f"{weight:.1%}" for weight in explanation.weights[shown])],
    ]
    for name in names:
        values = (own[name] for own in people)
        lines.append(
            [name, *(_NOT_COMPARED if own is None else typical_text(own) for own in values)]
        )
    others = (row_name(model.cases.labels, at) for at in explanation.neighbors[shown])
    header = [
        "",
        f"This one: {explanation.row_name}" if explanation.row_name else "This row",
        *others,
    ]
    which = "where they differ most" if model.scales is None else "that count most"
    caption = f"This row and the heaviest cases, in the columns {which}"
    return TableBlock(header, lines, caption, n_prose_columns=len(header))


def _method_text(explanation: NeighborExplanation) -> str:
    if not explanation.decides:
        return "They did not make the prediction. They are alike in what the model responds to."
    how = "The prediction is the sum of each one's weight times its outcome."
    if votes := explanation.votes:
        shares = ", ".join(f"{label_text(own)} {vote:.1%}" for own, vote in votes.items() if vote)
        how = f"Each votes for its own outcome, with its weight: {shares}."
    elif explanation.neighbourhood.working_responses is not None:
        total = rounded_text(explanation.contributions.sum())
        how = f"Weights times working responses add up to the prediction's log odds, {total}."
    cases = plural(len(explanation.weights), "past case")
    if round(explanation.effective_neighbors, 1) != len(explanation.weights):
        cases += f", which count as much as {explanation.effective_neighbors:.1f} of equal weight"
    return f"It rests on {cases}. {how}"


def _cases(explanation: NeighborExplanation, listed: np.ndarray) -> TableBlock:
    columns: dict[str, Iterable[Cell]] = {
        "Case": map(str, explanation.index[listed]),
        "Outcome": explanation.target_texts(listed, explanation.model.target.bare_text),
        "Distance": map(rounded_text, explanation.distances[listed]),
        "Weight": (f"{weight:.1%}" for weight in explanation.weights[listed]),
    }
    if (responses := explanation.neighbourhood.working_responses) is not None:
        columns["Working response"] = map(rounded_text, responses[listed])
    if explanation.decides and not explanation.votes:
        columns["Contribution"] = map(rounded_text, explanation.contributions[listed])
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return TableBlock(
        list(columns), rows, "The heaviest, and then the nearest, first", n_prose_columns=2
    )


def _compared_columns(explanation: NeighborExplanation) -> list[Block]:
    columns = explanation.columns
    names = explanation.telling_columns(_MAX_COMPARED_COLUMNS)
    lines = [
        [
            name,
            _value_text(explanation, name),
            typical_text(typical),
            _NOT_COMPARED if own is None else f"{share:.0%}",
        ]
        for name, own, typical, share in columns.loc[names].itertuples()
    ]
    header = ["Column", "This row", "Typical of the cases", "Share of the distance"]
    is_learnt = explanation.model.scales is not None
    caption = "Those that count most come first" if is_learnt else "From least to most alike"
    blocks: list[Block] = [TableBlock(header, lines, caption, n_prose_columns=3)]
    if n_more := len(columns) - len(lines):
        why = "that count for little" if is_learnt else "more alike"
        blocks.append(f"Not listed: {plural(n_more, 'column')} {why}.")
    return blocks
