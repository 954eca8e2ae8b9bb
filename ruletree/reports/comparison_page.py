"""A comparison of two models, in words."""

from dataclasses import replace
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import pandas as pd

from ruletree._base.intervals import Estimate, read_estimate
from ruletree._base.wording import Label, label_text, plural, rounded_text
from ruletree.importers.adapter import Adapter
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import condition_notes
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.bands import card_items
from ruletree.model.sums.scorecard import Scorecard, points_text
from ruletree.pages.blocks import (
    MAX_LISTED_RULES,
    conjunction_cell,
    estimate_cell,
    estimate_phrase,
    model_description,
)
from ruletree.pages.page import LEFT_OUT, SUMMARY, Block, Cell, Items, Lead, Page, TableBlock
from ruletree.proofs.assumptions import assumptions_text

if TYPE_CHECKING:
    from ruletree.reports.comparison_report import Comparison

REGIONS = "Where they differ"
GROUPS = "Effect on each group"
_MAX_MOVES_IN_SUMMARY = 6


def comparison_page(comparison: "Comparison") -> Page:
    old, new = comparison.adapters
    saved = [ColumnLabels.of(adapter.schema, adapter.target) for adapter in (new, old)]
    labels = next((own for own in saved if own != NO_LABELS), NO_LABELS)
    page = Page(f"Comparison of two models that predict “{labels(old.target.name)}”")
    verdict, *texts = _verdict(comparison)
    moves = [] if comparison.swaps is None else _move_texts(comparison.swaps, comparison, labels)
    if comparison.swaps is not None and (n_unknown := _n_without_outcome(comparison.swaps)):
        moves.append(
            f"The outcome is not known for {plural(n_unknown, 'row')}. Every row counts among the "
            "moves, and figures on outcomes are of the others."
        )
    before, after = map(model_description, comparison.adapters)
    models = f"The old model is {before}, and the new one {after}."
    page.add(SUMMARY, [Lead(verdict, "".join(moves[:1])), Items([*moves[1:], models, *texts])])
    page.add("What was edited", _edits(old, new, labels))
    page.add(REGIONS, _regions(comparison, labels))
    if comparison.swaps is not None:
        page.add("Swap sets", _swap_blocks(comparison.swaps, comparison.pos_label, labels))
    if comparison.groups is not None:
        page.add(GROUPS, _group_blocks(comparison.groups, comparison.pos_label, labels))
    left_out = "Anybody's own row. In Python, the comparison's “moved” has those that change."
    if comparison.swaps is None:
        left_out = "Who is affected, and how many. That needs rows to compare the models on."
    page.add(LEFT_OUT, [left_out])
    return page


def _n_without_outcome(swaps: pd.DataFrame) -> int:
    return int((swaps["rows"] - swaps.get("with_outcome", swaps["rows"])).sum())


def _verdict(comparison: "Comparison") -> list[str]:
    what = "decision" if comparison.adapters[0].target.classes else "prediction"
    assumed = assumptions_text(comparison.assumptions)
    if comparison.equivalent:
        return [f"Proved equivalent: every possible row gets the same {what} from both.", assumed]
    if comparison.equivalent is None:
        return ["Whether they are equivalent is unknown.", *comparison.explanation]
    texts = ["They are not equivalent."]
    if comparison.differences:
        regions = plural(len(comparison.differences), "region")
        if comparison.all_differences_listed:
            texts = [f"They differ in {regions}, and are proved to agree everywhere else."]
        else:
            texts = [f"They differ in {regions}, and may differ in more than are listed."]
    if comparison.swaps is None:  # With rows it is someone's, and a page holds no personal data.
        texts += comparison.explanation
    return [*texts, assumed] if comparison.assumptions else texts


def _move_texts(swaps: pd.DataFrame, comparison: "Comparison", labels: ColumnLabels) -> list[str]:
    n_rows = swaps["rows"].sum()
    n_moved = 0 if comparison.moved is None else len(comparison.moved)
    if not n_moved:
        return [f"They agree on all of the {plural(n_rows, 'given row')}."]
    texts = [
        f"They differ on {n_moved:,} of {plural(n_rows, 'given row')} ({n_moved / n_rows:.1%})."
    ]
    if comparison.equivalent:
        texts.append("Those rows break what was assumed, so the proof is not about them.")
    if comparison.pos_label is None:
        for move, line in swaps.drop("the same", errors="ignore").iterrows():
            size = rounded_text(abs(line["new"] - line["old"]))
            texts.append(f"{plural(line['rows'], 'prediction')} {move}, by {size} on average.")
        return texts
    moves = swaps[swaps["old"] != swaps["new"]].nlargest(_MAX_MOVES_IN_SUMMARY, "rows")
    for move, line in moves.iterrows():
        text = f"{_move_text(move, line, labels)}: {plural(line['rows'], 'row')}"
        if "events" in line and not line["with_outcome"]:
            text += ", of which none has an outcome"
        elif "events" in line:
            rate = estimate_phrase(read_estimate(line, "event_rate"))
            text += ", of which"
            if line["with_outcome"] < line["rows"]:
                text += f" {int(line['with_outcome']):,} with a known outcome. Of those,"
            text += f" {rate} had the outcome {labels.outcome_text(comparison.pos_label)}"
        texts.append(f"{text}.")
    return texts


def _move_text(move: object, line: pd.Series, labels: ColumnLabels) -> str:
    """Its own text, with the classes in their readers' names."""
    if line["old"] == line["new"]:
        return str(move).replace(label_text(line["old"]), labels.outcome_text(line["old"]))
    return f"{labels.outcome_text(line['old'])} → {labels.outcome_text(line['new'])}"


def _written_lines(adapter: Adapter, labels: ColumnLabels) -> list[str] | None:
    """A list or a card as lines that can be told apart."""
    if not isinstance(adapter.predictor, RuleSet | Scorecard):
        return None
    model = adapter.predictor.renamed(labels)
    if isinstance(model, RuleSet):
        return [*map(str, model), f"OTHERWISE {model.default_rule}"]
    lines = [line for item in card_items(model) for line in item.lines if line.points]
    texts = [f"{points_text(line.points)} for {line.text}" for line in lines]
    return [*texts, f"A total of {model.cut_off} or more gives {label_text(model.pos_label)}"]


def _edits(old: Adapter, new: Adapter, labels: ColumnLabels) -> list[Block]:
    """Only where one model is an edit of the other, and so they share a line."""
    before = _written_lines(old, labels)
    after = _written_lines(new, labels)
    if before is None or after is None or set(before[:-1]).isdisjoint(after):
        return []
    lines = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            lines += [["Removed", text] for text in before[start:end]]
            lines += [["Added", text] for text in after[new_start:new_end]]
    if not lines:
        return ["Nothing."]
    return [TableBlock(["Edit", "Line"], lines[: 2 * MAX_LISTED_RULES], n_prose_columns=2)]


def _regions(comparison: "Comparison", labels: ColumnLabels) -> list[Block]:
    if not comparison.differences or comparison.region_schema is None:
        return []
    tested: list[Condition] = []
    target = comparison.adapters[0].target
    as_text = labels.outcome_text if target.classes else target.value_text
    header = ["If", "Old", "New"]
    lines: list[list[Cell]] = []
    for difference in comparison.differences:
        shown = replace(
            difference,
            conditions=tuple(condition.renamed(labels) for condition in difference.conditions),
            known_only=tuple(map(labels, difference.known_only)),
        )
        tested += shown.conditions
        conditions = conjunction_cell(shown.phrases() or ["any row"])
        lines.append([conditions, as_text(difference.old), as_text(difference.new)])
        if difference.n_rows is not None:
            lines[-1].append(f"{difference.n_rows:,}")
    if comparison.swaps is not None:
        header.append("Given rows")
    return [
        "Every row in a region gets these two predictions. A row may lie in several regions.",
        TableBlock(header, lines, n_prose_columns=3),
        *condition_notes(tested, labels.shown_schema(comparison.region_schema)),
        *comparison.region_notes,
    ]


def _swap_blocks(swaps: pd.DataFrame, event: Label | None, labels: ColumnLabels) -> list[Block]:
    is_partial = _n_without_outcome(swaps) > 0
    header = ["Move", "Rows", "Share", *(["With an outcome"] if is_partial else [])]
    lines: list[list[Cell]] = []
    for move, line in swaps.iterrows():
        name = str(move) if event is None else _move_text(move, line, labels)
        lines.append([name, f"{int(line['rows']):,}", f"{line['share']:.1%}"])
        if is_partial:
            lines[-1].append(f"{int(line['with_outcome']):,}")
        if event is None:
            lines[-1] += [rounded_text(line["old"]), rounded_text(line["new"])]
        if "mean_outcome" in line:
            lines[-1].append(estimate_cell(read_estimate(line, "mean_outcome"), ""))
        if "events" in line:
            lines[-1] += [
                f"{int(line['events']):,}",
                estimate_cell(read_estimate(line, "event_rate")),
            ]
    if event is None:
        header += ["Old mean", "New mean", *(["Mean outcome"] if "mean_outcome" in swaps else [])]
    if event is None or "events" not in swaps:
        return [TableBlock(header, lines)]
    return [
        f"An event is a row with the outcome {labels.outcome_text(event)}. Rates have 95% "
        "intervals. They flatter a model that was fitted on these rows.",
        TableBlock([*header, "Events", "Event rate"], lines),
    ]


def _group_blocks(groups: pd.DataFrame, event: Label | None, labels: ColumnLabels) -> list[Block]:
    if event is None:
        about = "The mean prediction for each group"
        moves = ["Higher", "Lower"]
    else:
        about = f"The share of each group that is decided as {labels.outcome_text(event)}"
        moves = [f"To {labels.outcome_text(event)}", f"From {labels.outcome_text(event)}"]
    style = "" if event is None else ".1%"
    blocks: list[Block] = [f"{about}, and its change with a 95% interval."]
    for (feature, group), line in groups.iterrows():
        cells: list[Cell] = [
            str(labels.value(feature, group)),
            *(f"{int(line[name]):,}" for name in ("rows", "up", "down")),
        ]
        cells += [format(Estimate(line[name]), style) for name in ("old", "new")]
        cells.append(estimate_cell(read_estimate(line, "change"), style and f"+z{style}"))
        blocks.append(
            TableBlock([labels(feature), "Rows", *moves, "Old", "New", "Change"], [cells])
        )
    return blocks
