"""A report's checks of the model itself: its rules or points, and how each does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from math import sqrt
from typing import Any, Self, cast

import numpy as np

from ruletree._base.findings import Json, as_json, not_saved, saved_as, saved_if_present
from ruletree._base.intervals import Estimate, Z, proportion, rate
from ruletree._base.tables import as_table, row_labels
from ruletree._base.wording import Label, count_text, exact_text, plural
from ruletree.checks.base import Alert, Check, Illustration
from ruletree.checks.blocks import (
    card_blocks,
    estimate_cell,
    rules_table,
    totals_block,
)
from ruletree.checks.context import CheckContext, Dataset
from ruletree.checks.drivers import Drivers
from ruletree.export.diagrams import MAX_LEAVES_ACROSS
from ruletree.learn.local.predictor import LocalModel
from ruletree.measures.evaluate import sensitivity_target
from ruletree.measures.row_groups import with_design_effects
from ruletree.model.core.condition import conjunction_text
from ruletree.model.core.form import Form, MadeOfRules
from ruletree.model.core.labels import ColumnLabels
from ruletree.model.core.rule import Evidence, Rule
from ruletree.model.rules.rule_set import (
    DecidedByOneRule,
    RuleSet,
    rule_set_notes,
    unused_classes_note,
)
from ruletree.model.sums.card import EMPTY_NOTE, Card, points_text
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.trees.tree import Tree
from ruletree.outcomes.evaluation import RuleTally, RuleTrial
from ruletree.pages.calculator import MAX_TOTAL_LINES, PickableRow, calculator, has_calculator
from ruletree.pages.model_views import curve_blocks, diagram, folding_tree
from ruletree.pages.page import MAX_LISTED_RULES, Bar, Block, Cell, Control, Items, Page, TableBlock
from ruletree.proofs.questions import is_provable
from ruletree.proofs.rule_check import RuleCheck, check_rules

MAX_PICKABLE_ROWS = 1000
_MIN_ROWS_TO_FAIL = 3
_MAX_NAMED_FAILURES = 3
_TEST_NAMES = {"chi_square": "chi-square", "yates": "Yates", "fisher": "Fisher", "welch": "Welch"}
_TEST_NAMES["log_rank"] = "log-rank"


@dataclass(frozen=True)
class OtherModel(Check[CheckContext]):
    """A description of a model without rules, and the fitted curve of a k-NN or kernel model."""

    name = "description"
    json_path = ()

    description: str | None

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        if (model := context.adapter.predictor) is None:
            return cls(
                f"{context.adapter.name} is not one of ruletree's models, so it is known here only "
                "by its answers. extract_rules gives rules that imitate it."
            )
        return cls(" ".join(str(model).splitlines()) if context.rule_model is None else None)

    def write(self, page: Page, context: CheckContext) -> None:
        if isinstance(model := context.adapter.predictor, LocalModel):
            shown = model.renamed(context.labels)
            page.add("The model", [" ".join(str(shown).splitlines())])
            page.add("The fitted curve", curve_blocks(shown))
        elif self.description is not None:
            page.add("The model", [self.description])


class IdleModel(Illustration):
    """Warns if a rule list never predicts some class, or a scorecard has no rules."""

    name = "idle_model"

    def warnings(self, context: CheckContext) -> list[Alert]:
        model = context.rule_model
        if isinstance(model, RuleSet):
            has_target = sensitivity_target(context.adapter) is not None
            note = unused_classes_note(model.renamed(context.labels), has_target)
            return [Alert("unused_classes", note)] if note else []
        failure = context.adapter.parameter("failed_target_")
        if not isinstance(model, Card) or model.n_conditions or model.target.written or failure:
            return []
        return [Alert("empty_card", EMPTY_NOTE)]


@dataclass(frozen=True)
class ReportedRules(Check[CheckContext]):
    """Each rule of a rule list or tree, with its training rows, coverage and precision or mean."""

    name = "rule_figures"
    json_path = ()

    rules: tuple[dict[str, Any], ...]
    """One dict per rule for report.json, with "precision" for a classifier and else "mean"."""

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return isinstance(context.rule_model, DecidedByOneRule)

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        measurement = context.own_measurement
        n_all = len(measurement)
        largest_effect = measurement.design.effect(np.ones(n_all))

        def coverage(rows: np.ndarray) -> Estimate:
            if len(rows) > n_all / 100 or measurement.design.weights is not None:
                return measurement.rate(np.bincount(rows, minlength=n_all) > 0)
            # A tree can have thousands of small leaves, so their own effects would take long.
            return proportion(len(rows), n_all, Z * sqrt(largest_effect))

        lines = (
            {
                "rule": tally.name,
                "conditions": conjunction_text(rule.conditions),
                "prediction": None if tally.name == "blend" else rule.prediction,
                "rows": len(tally.rows),
                "coverage": coverage(tally.rows),
                measurement.rule_figure.name: measurement.rule_estimate(tally.rows),
                "training_weight": float(len(tally.training_rows)),
                "tests": _saved_tests(rule),
            }
            for rule, tally in _tallies(context)
            if len(tally.rows) or tally.name != "blend"
        )
        return cls(tuple(lines))

    def write(self, page: Page, context: CheckContext) -> None:
        model, labels = _recounted(context), context.labels
        shown = model.renamed(labels)
        event = None if context.event is None else labels.outcome(context.event)
        table = self._table(model, context)
        if _has_other_counts(context):
            table.append(_other_counts_text("model", "This report"))
            if isinstance(model, Tree):
                table[-1] = f"{table[-1]} Only the drawn tree shows the saved counts."
        is_large_tree = isinstance(model, Tree) and model.n_leaves > MAX_LEAVES_ACROSS
        if is_large_tree and Drivers.is_listed(context) and Drivers.of(context).drivers:
            page.sections[Drivers.section] = []  # Nobody reads such a tree first.
        if isinstance(shown, Tree):
            page.add("The tree", [*folding_tree(shown, event), *_calculator(context)])
            page.add("The rules", table, is_record=is_large_tree)
        else:
            page.add("The rules", [*table, *_calculator(context)])
        if not is_large_tree:
            caption = "A row follows the arrows from the first box."
            page.add("Diagram", diagram(shown, event, caption), is_record=True)

    def _table(self, model: DecidedByOneRule, context: CheckContext) -> list[Block]:
        labels, figure = context.labels, context.measurement.rule_figure
        cells: list[list[Cell]] = [
            [
                "varies"
                if line["prediction"] is None
                else model.target.bare_text(labels.outcome(line["prediction"])),
                count_text(line["training_weight"]),
                [f"{line['coverage'].value:.1%}", f"({plural(line['rows'], 'row')})"],
                estimate_cell(line[figure.name], figure.style),
            ]
            for line in self.rules
        ]
        rows = "Training" if context.training is None else "Held-out"
        header = ["Then", "Training rows", f"{rows} coverage", f"{rows} {figure.heading}"]
        order, how = None, "Read from the top: the first rule that matches decides."
        if isinstance(model, Tree):
            order = np.argsort(
                [-line["training_weight"] for line in self.rules], kind="stable"
            ).tolist()
            how = "Each leaf is a rule. Those that decide most rows come first."
        named = {rule.name for rule, _ in FailingRules.of(context).failures[:_MAX_NAMED_FAILURES]}
        return [
            f"{how} Figures have 95% intervals.",
            *rules_table(model, labels, header, cells, order, named),
            *([model.caveat] if model.caveat else rule_set_notes(model.as_rules().renamed(labels))),
        ]


@dataclass(frozen=True, kw_only=True)
class ScoredRule:
    """One scorecard rule, with how many rows match it and the share of them that are positive."""

    rule: str
    conditions: str
    points: int
    n_rows: int = saved_as("rows")
    rate: Estimate
    training_rows: int
    training_rate: Estimate
    tests: list[Json]


@dataclass(frozen=True, kw_only=True)
class ReportedCard(Check[CheckContext]):
    """A scorecard's cut-off and risks, and each rule's training and measured rows, recounted."""

    name = "scorecard"

    pos_label: Label
    cut_off: int
    intercept: float | None
    slope: float | None
    stated_risks: tuple[Json, ...] | None = saved_if_present()
    base_points: int | None = saved_if_present()
    knockouts: list[str] | None = saved_if_present()
    rules: tuple[ScoredRule, ...]

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return context.card is not None

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        card = cast(Scorecard, context.card)
        measured, training = context.measured, context.fitted_on
        is_event, was_event = (_is_card_event(card, rows) for rows in (measured, training))
        lines = tuple(
            ScoredRule(
                rule=name,
                conditions=conjunction_text(rule.conditions),
                points=points,
                n_rows=len(rows),
                rate=rate(is_event[rows], measured.design[rows]),
                training_rows=len(earlier),
                training_rate=rate(was_event[earlier], training.design[earlier]),
                tests=_saved_tests(rule),
            )
            for (rule, (name, _, rows, earlier)), points in zip(
                _tallies(context), card.points, strict=True
            )
        )
        return cls(
            pos_label=card.pos_label,
            cut_off=card.cut_off,
            intercept=card.intercept,
            slope=card.slope,
            stated_risks=tuple(stated._asdict() for stated in card.stated_risks) or None,
            base_points=card.base_points or None,
            knockouts=card.knockout_texts or None,
            rules=lines,
        )

    def write(self, page: Page, context: CheckContext) -> None:
        training, labels = context.fitted_on, context.labels
        card = cast(Scorecard, context.card)
        card = with_design_effects(card, training.table, training.outcomes, training.design)
        page.add("The scorecard", [*card_blocks(card, labels), *_calculator(context)])
        if card.counts is not None and not (card.target.weighted or card.target.imitates):
            totals, n_rows = np.unique(
                card.totals(training.rows)[card.knockout_numbers(training.rows) == 0],
                return_counts=True,
            )
            if (card.counts.totals, card.counts.rows) != (tuple(totals), tuple(n_rows)):
                page.add("The scorecard", [_other_counts_text("card", "The table of rules")])
        if card.rules:
            page.add(
                "The cut-off", [*_totals_by_outcome(card, context), _cut_off_slider(card, context)]
            )
            page.add("The rules", self._table(card, context), is_record=True)
        _add_records(page, card.renamed(labels))

    def _table(self, card: Scorecard, context: CheckContext) -> list[Block]:
        share = f"Share with the outcome {context.labels.outcome_text(card.pos_label)}"
        header = ["Points", "Training rows", share]
        if context.training is not None:
            header += ["Held-out rows", share]
        cells: list[list[Cell]] = [
            [
                points_text(line.points),
                f"{line.training_rows:,}",
                estimate_cell(line.training_rate),
                f"{line.n_rows:,}",
                estimate_cell(line.rate),
            ][: len(header)]
            for line in self.rules
        ]
        return [
            "The same card, rule by rule. A row counts under every rule that it matches, and a "
            "line's points are the sum of the rules that it passes, and for a missing value also "
            "of its column's average. Figures have 95% intervals.",
            *rules_table(card, context.labels, header, cells, n_prose_columns=2),
        ]


@dataclass(frozen=True)
class ReportedLines(Check[CheckContext]):
    """The lines of a scorecard for a number or for follow-up times."""

    name = "scorecard_lines"
    json_path = ("scorecard",)

    base_value: float
    lines: tuple[Json, ...]

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return isinstance(context.rule_model, Card) and context.card is None

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        card = cast(Card, context.rule_model)
        return cls(card.base, tuple({"text": own.text, "points": own.points} for own in card.lines))

    def write(self, page: Page, context: CheckContext) -> None:
        card, labels = cast(Card, context.rule_model), context.labels
        page.add("The scorecard", [*card_blocks(card, labels), *_calculator(context)])
        _add_records(page, card.renamed(labels))


def _totals_by_outcome(card: Scorecard, context: CheckContext) -> list[Block]:
    """Draw the totals of the rows with the outcome and without, on both sides of the cut-off."""
    rows, is_event = context.measured.rows, _is_card_event(card, context.measured)
    table, labels = card.table(MAX_TOTAL_LINES), context.labels
    names = [cells[0] for cells in table.cells]
    places = np.searchsorted(table.highs, card.totals(rows)).clip(max=len(names) - 1)
    places[card.knockout_numbers(rows) > 0] = len(names)
    counts = np.array(
        [np.bincount(places[own], minlength=len(names) + 1) for own in (is_event, ~is_event)]
    )
    decisions = [str(labels.outcome(own)) for own in card.labels_of(np.array(table.highs)).tolist()]
    lines: list[list[Cell]] = []
    for at in np.flatnonzero(counts.sum(axis=0)):
        bars = (
            Bar(f"{n:,}", 0, n / counts.max(), is_faint=bool(side))
            for side, n in enumerate(counts[:, at])
        )
        lines.append([*[*zip(names, decisions, strict=True), ("any", "knocked out")][at], *bars])
    event = labels.outcome_text(card.pos_label)
    tables: list[Block] = []
    for decision, own in groupby(lines, lambda line: line[1]):
        header = ["Total", f"With the outcome {event}", "Without it"]
        tables.append(
            TableBlock(header, [[line[0], *line[2:]] for line in own], f"Decided {decision}")
        )
    which = "held-out rows" if context.training else "training rows, which flatter the card"
    return [f"The totals of the {which}, on each side of the cut-off of {card.cut_off}.", *tables]


def _add_records(page: Page, card: Card) -> None:
    page.add("The card's fine print", card.notes, is_record=True)
    if len((finer := card.table()).cells) > len(card.table(MAX_TOTAL_LINES).cells):
        page.add("The totals in finer steps", [totals_block(finer)], is_record=True)
    caption = "Add up the points, and look up the total."
    page.add("Diagram", diagram(card, None, caption), is_record=True)


@dataclass(frozen=True)
class FailingRules(Check[CheckContext]):
    """The rules that held on the training rows, and do not on the held-out ones."""

    name = "failing_rules"

    failures: list[tuple[RuleTally, str]] = not_saved()
    """Each failing rule with a phrase that gives its results, sorted by most held-out rows."""

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        training = context.training
        if training is None or context.rule_model is None or not context.adapter.inputs:
            return cls([])
        if ReportedLines.applies_to(context):  # No line of such a card predicts by itself.
            return cls([])
        tallies = [tally for _, tally in _tallies(context)]
        tested = [
            tally
            for tally in tallies
            if tally.name != "blend"
            if len(tally.rows) >= _MIN_ROWS_TO_FAIL and len(tally.training_rows)
        ]
        only_lean = context.is_weighted or context.card is not None
        trial = RuleTrial(tested, training.labelled.y, training.design, len(tallies), only_lean)
        failures = context.measurement.rule_failures(trial)
        return cls(sorted(failures, key=lambda failure: -len(failure[0].rows)))

    def warnings(self, context: CheckContext) -> list[Alert]:
        texts = []
        for rule, clause in self.failures[:_MAX_NAMED_FAILURES]:
            name = "The default" if rule.name == "default" else f"Rule {rule.name}"
            texts.append(f"{name} fails on held-out rows: {clause}.")
        if n_more := len(self.failures) - len(texts):
            texts.append(f"The same goes for {plural(n_more, 'smaller rule')}.")
        return [Alert("failing_rules", " ".join(texts))] if texts else []


@dataclass(frozen=True, kw_only=True)
class RuleProofs(Check[CheckContext]):
    """What `check_rules` proves: redundant rules and conditions, and each column's monotonicity."""

    name = "rule_check"
    section = "Checks on the rules"
    is_record = True

    never_fire: tuple[int, ...]
    needless_rules: tuple[int, ...]
    needless_conditions: tuple[tuple[int, str], ...]
    is_complete: bool
    directions: Mapping[str, str]
    pos_label: Label | None
    check: RuleCheck = not_saved()

    @classmethod
    def applies_to(cls, context: CheckContext) -> bool:
        return is_provable(context.rule_model)

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        check = check_rules(
            context.adapter.model, X=context.fitted_on.rows, pos_label=context.event
        )
        return cls(
            never_fire=check.never_fire,
            needless_rules=check.needless_rules,
            needless_conditions=tuple((at, str(test)) for at, test in check.needless_conditions),
            is_complete=check.is_complete,
            directions=check.directions,
            pos_label=check.pos_label,
            check=check,
        )

    def blocks(self, context: CheckContext) -> list[Block]:
        check, labels = self.check, context.labels
        blocks: list[Block] = [*check.verdict(), Items(check.findings(labels)[:MAX_LISTED_RULES])]
        if lines := [[labels(name), effect] for name, effect in check.effects().items()]:
            header, caption = ["Column", "A higher value"], check.directions_heading(labels)
            blocks.append(TableBlock(header, lines, caption, n_prose_columns=2))
        return blocks


class ConditionTests(Illustration):
    """Tables of the significance test of each condition in a rule list or a scorecard."""

    name = "condition_tests"

    def write(self, page: Page, context: CheckContext) -> None:
        model = context.rule_model
        model = _recounted(context) if isinstance(model, RuleSet) else model
        if not isinstance(model, MadeOfRules) or not any(
            rule.evidence.tests for rule in model.listed_rules
        ):
            return
        measurement = context.measurement
        caveat = "Those rows also chose the conditions, so"
        if model.target.written:
            caveat = "If those rows also suggested the conditions,"
        blocks: list[Block] = [
            "Each condition was tested on training rows that pass the rule's other conditions, by "
            f"the {measurement.tested_by}. {caveat} these p-values are a record and not evidence."
        ]
        if isinstance(model, Card):
            blocks.append(
                "A test takes a rule by itself. What the rule adds on the card allows for the "
                "other lines, and so can have the opposite sign."
            )
        header = ["Condition", "Result", "Among", "If it passes", "If it fails", "Test", "p"]
        for number, rule in enumerate(model.rules[:MAX_LISTED_RULES], 1):
            lines = [
                [
                    str(test.condition.renamed(context.labels)),
                    f"{'kept' if test.kept else 'dropped'}: {test.reason}",
                    test.rows,
                    *map(measurement.test_side_text, test.table),
                    _TEST_NAMES[test.test],
                    f"{test.p_value:.2g}",
                ]
                for test in rule.evidence.tests
            ]
            blocks.append(TableBlock(header, lines, f"Rule {number}", n_prose_columns=3))
        how = "tested" if isinstance(model, Card) else "simplified"
        page.add(f"How each rule was {how}", blocks, is_record=True)


def _tallies(context: CheckContext) -> Iterator[tuple[Rule, RuleTally]]:
    """Pair each rule with its measured rows and its training rows."""
    form = cast(Form, context.rule_model)
    by_rule = context.measured.rows_by_rule, context.fitted_on.rows_by_rule
    for name, rule, *rows in zip(form.rule_names, form.listed_rules, *by_rule, strict=True):
        yield rule, RuleTally(name, rule.prediction, *rows)


def _saved_tests(rule: Rule) -> list[Json]:
    return [as_json(test) | {"condition": str(test.condition)} for test in rule.evidence.tests]


def _is_card_event(card: Scorecard, dataset: Dataset) -> np.ndarray:
    return card.target.codes(dataset.outcomes.to_numpy()) == card.target.code(card.pos_label)


def _has_other_counts(context: CheckContext) -> bool:
    """Say whether the row counts stored in the rules differ from the given training rows'."""
    model = cast(DecidedByOneRule, context.rule_model)
    if model.target.weighted or model.target.imitates or model.blends:
        return False
    return any(rule.evidence.weight != len(own.training_rows) for rule, own in _tallies(context))


def _other_counts_text(model_noun: str, counter: str) -> str:
    return (
        f"The counts that are saved in the {model_noun} are not those of the given training rows: "
        f"it was edited, or fitted on others. {counter} counts the given rows."
    )


def _recounted(context: CheckContext) -> DecidedByOneRule:
    """Return the model to show. A rule list with stale counts is recounted on the training rows."""
    model = cast(DecidedByOneRule, context.rule_model)
    if not (isinstance(model, RuleSet) and _has_other_counts(context)):
        return model
    strata, n_classes = model.target.strata(context.fitted_on.labelled.y), len(model.target.classes)
    rules = []
    for rule, tally in _tallies(context):
        counts = [*map(float, np.bincount(strata[tally.training_rows], minlength=n_classes))]
        evidence = Evidence(sum(counts), tuple(counts[:n_classes]), rule.evidence.probabilities)
        rules.append(replace(rule, evidence=evidence))
    return replace(model, rules=tuple(rules[:-1]), default_rule=rules[-1])


def _calculator(context: CheckContext) -> list[Block]:
    """Return the page's interactive calculator, in which a reader enters values or picks a row."""
    model, labels, measured = context.rule_model, context.labels, context.measured
    if model is None or not has_calculator(model):
        return []
    rows = []
    if context.includes_rows:
        table = as_table(measured.table)
        used = model.schema.encode(table, model.used_columns, warns=False)
        names = row_labels(table)
        rows = [
            PickableRow(str(names[at]), used.row(at), _outcome_text(outcome, labels))
            for at, outcome in enumerate(measured.outcomes.iloc[:MAX_PICKABLE_ROWS].tolist())
        ]
    event = context.event if context.card is None else context.card.pos_label
    code = None if event is None else model.target.code(event)
    rows_name = f"Pick a {'training' if context.training is None else 'held-out'} row"
    return [calculator(model.renamed(labels), code, rows, rows_name)]


def _outcome_text(outcome: Any, labels: ColumnLabels) -> str:
    if isinstance(outcome, complex):  # A follow-up time.
        return f"{'the event at' if outcome.imag else 'no event by'} {exact_text(outcome.real)}"
    return labels.outcome_text(outcome)


def _cut_off_slider(card: Scorecard, context: CheckContext) -> Control:
    """Build the page's cut-off slider, with the flagged rows and true positives at each cut-off."""
    totals, is_event = card.totals(context.measured.rows), _is_card_event(card, context.measured)
    cut_offs = np.unique([*np.unique(totals), totals.max() + 1, card.cut_off])

    # A knocked-out row is flagged at any cut-off.
    places = np.where(card.knockout_numbers(context.measured.rows), card.direction * np.inf, totals)

    def n_flagged(own: np.ndarray) -> list[int]:
        n_below = np.searchsorted(np.sort(own), cut_offs)
        return (n_below if card.higher_is_safer else len(own) - n_below).tolist()

    counts = zip(cut_offs.tolist(), n_flagged(places), n_flagged(places[is_event]), strict=True)
    which = "held-out rows" if context.training else "training rows, which flatter the card"
    data = {
        "about": f"Counted on the {which}. Moving this changes nothing else, here or in the model.",
        "event": context.labels.outcome_text(card.pos_label),
        "cutOff": card.cut_off,
        "rows": len(totals),
        "events": int(is_event.sum()),
        "steps": [{"cutOff": at, "flagged": n, "found": found} for at, n, found in counts],
    }
    return Control("cut-off", data)
