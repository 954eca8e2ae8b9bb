"""`compare`: what changes from one model to another, for every possible row and for given ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ruletree._base.errors import RuletreeError, quietly, unknown_name_error, warn
from ruletree._base.findings import as_json
from ruletree._base.intervals import Estimate, read_estimate
from ruletree._base.options import POSITIVE, PROPER_FRACTION, UNSET, check_option, integer_from
from ruletree._base.tables import Table, as_table, column_names, row_labels, take_rows
from ruletree._base.wording import Label, join_words, label_text, plural
from ruletree.checks.blocks import conjunction_cell, estimate_cell, model_description
from ruletree.data.per_row import as_outcomes
from ruletree.importers.adapter import Adapter, Answers, AnyModel, adapt
from ruletree.importers.proving import Compared, exact_agreement
from ruletree.measures.groupings import Grouping, groupings_from
from ruletree.model.core.condition import Condition
from ruletree.model.core.form import condition_notes
from ruletree.model.core.labels import NO_LABELS, ColumnLabels
from ruletree.model.core.predictor import is_own
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.card import Card, points_text
from ruletree.model.sums.ensemble_schema import names_in_table
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.swaps import Swaps
from ruletree.pages.numerals import Numerals
from ruletree.pages.page import (
    LEFT_OUT,
    MAX_LISTED_RULES,
    SUMMARY,
    Block,
    Cell,
    Items,
    Lead,
    Page,
    TableBlock,
)
from ruletree.pages.sources import check_page_options, data_text, model_text
from ruletree.proofs.assumptions import Ranges, assumptions_text
from ruletree.proofs.equivalence import Agreement
from ruletree.proofs.questions import provable_of
from ruletree.proofs.search import Budget
from ruletree.reports.base import Report
from ruletree.reports.thresholds import (
    AucComparison,
    CutOffRange,
    at_threshold,
    unlike_cut_offs_text,
)

COMPARISON_FORMAT_VERSION = 2
COMPARISON_FILES = ("comparison.html", "comparison.md", "comparison.json")
_MAX_PRINTED_REGIONS = 10
_REGIONS = "Where they differ"
_GROUPS = "Effect on each group"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Report, Agreement):
    """What changes from an old model to a new one. Printing it gives the summary.

    Attributes:
        equivalent: True if every possible row gets the same prediction from both, False if one
            does not, and None if that is unknown.
        counterexample: A DataFrame of one row on which they differ, or None.
        differences: The regions where they differ, as `Difference`s, which may overlap. None
            unless both models are rule lists, trees or scorecards.
        all_differences_listed: Whether it is proved that they agree outside those regions.
        assumptions: What was taken for granted about the rows, in words.
        swaps: With rows, a DataFrame with a line for each move, such as "good → bad", and for
            the rows that stay. With outcomes it has each line's rows `with_outcome`, and their
            `event_rate` with its 95% interval.
        moved: With rows, the `old` and `new` prediction of each one that moves.
        groups: With `sensitive_features`, for each group the rows that move `up` to `pos_label`
            and `down` from it, the `old` and `new` share that gets it, and the `change`.
        pos_label: The class that counts as the event, if there are rows.
        auc: With outcomes and risks, the `old` and `new` AUC and their `difference`, each with a
            `value`, `low` and `high`, and the `p_value` of DeLong's paired test.
    """

    swaps: pd.DataFrame | None
    moved: pd.DataFrame | None
    groups: pd.DataFrame | None
    pos_label: Label | None
    auc: AucComparison | None
    cut_off_notes: list[str]
    swap_sets: Swaps | None
    adapters: tuple[Adapter, Adapter]
    data_name: str | None

    file_stem = "comparison"

    def to_dict(self) -> dict[str, Any]:
        """Return the findings, as the JSON file has them. They hold no row of the table."""
        differences = [
            {"conditions": one.phrases(), "old": one.old, "new": one.new, "rows": one.n_rows}
            for one in self.differences or ()
        ]
        findings = {
            "format": "ruletree-comparison",
            "version": COMPARISON_FORMAT_VERSION,
            "equivalent": self.equivalent,
            "assumptions": self.assumptions,
            "differences": None if self.differences is None else differences,
            "all_differences_listed": self.all_differences_listed,
            "pos_label": self.pos_label,
            "auc": self.auc and self.auc._asdict(),
        }
        for name, table in ("swaps", self.swaps), ("groups", self.groups):
            findings[name] = None if table is None else table.reset_index().to_dict("records")
        return as_json(findings)

    def __str__(self) -> str:
        texts = [super().__str__()]
        if self.differences:
            lines = [f"  {difference}" for difference in self.differences[:_MAX_PRINTED_REGIONS]]
            if len(self.differences) > len(lines):
                lines.append(f"  … and {len(self.differences) - len(lines)} more.")
            texts.append("\n".join([f"{_REGIONS}:", *lines]))
        if self.groups is not None:
            texts.append(self._page.text(_GROUPS).partition("\n\n")[2])
        return "\n\n".join(texts)

    __repr__ = __str__

    @cached_property
    def _sources(self) -> dict[str, str]:
        old, new = map(model_text, self.adapters)
        rows = "none" if self.swaps is None else plural(self.swaps["rows"].sum(), "row")
        return {"Data": data_text(self.data_name, rows), "Old model": old, "New model": new}

    @cached_property
    def _labels(self) -> ColumnLabels:
        """The columns' and classes' display names: the new model's, or else the old one's."""
        saved = [ColumnLabels.of(adapter.schema, adapter.target) for adapter in self.adapters]
        return saved[0] if saved[1] == NO_LABELS else saved[1]

    @cached_property
    def _page(self) -> Page:
        (old, new), labels, swaps = self.adapters, self._labels, self.swap_sets
        numerals = Numerals.of(
            self.schema.columns if self.schema else (), labels, *old.target.classes
        )
        page = Page(
            f"Comparison of two models that predict “{labels(old.target.name)}”", numerals=numerals
        )
        verdict, *texts = self._verdict()
        moves = [] if swaps is None else self._move_texts(swaps)
        before, after = map(model_description, self.adapters)
        models = f"The old model is {before}, and the new one {after}."
        page.add(
            SUMMARY,
            [
                Lead(verdict, "".join(moves[:1])),
                Items(
                    [
                        *self.cut_off_notes,
                        *moves[1:],
                        *[str(self.auc)] * bool(self.auc),
                        models,
                        *texts,
                    ]
                ),
            ],
        )
        page.add("What was edited", _edits(old, new, labels))
        left_out = "Who is affected, and how many. That needs rows to compare the models on."
        if swaps is not None:
            page.add("Swap sets", self._swap_blocks(swaps))
            page.add(_GROUPS, self._group_blocks(swaps))
            left_out = (
                "Anybody's own row. To list those that change, ask for --moved, or read “moved”."
            )
        is_long = len(self.differences or ()) > _MAX_PRINTED_REGIONS
        page.add(_REGIONS, self._region_blocks(), is_record=is_long)
        page.add(LEFT_OUT, [left_out])
        return page

    def move_blocks(self) -> list[Block]:
        """Return the swap sets and the effect on each group, for another page."""
        return [own for name in ("Swap sets", _GROUPS) for own in self._page.sections.get(name, ())]

    def _verdict(self) -> list[str]:
        """Say whether the models are equivalent, and then on what grounds."""
        assumed = assumptions_text(self.assumptions)
        if self.equivalent:
            noun = self.adapters[0].target.prediction_noun
            return [
                f"Proved equivalent: every possible row gets the same {noun} from both.",
                assumed,
            ]
        if self.equivalent is None:
            return ["Whether they are equivalent is unknown.", *self.explanation]
        texts = ["They are not equivalent."]
        if self.differences:
            regions = plural(len(self.differences), "region")
            texts = [f"They differ in the {regions} listed, and may differ in more."]
            if self.all_differences_listed:
                texts = [f"They differ in {regions}, and are proved to agree everywhere else."]
        if self.swaps is None:  # With rows, the counterexample may be personal data.
            texts += self.explanation
        return [*texts, assumed] if self.assumptions else texts

    def _move_texts(self, swaps: Swaps) -> list[str]:
        n_moved, rows = int(swaps.has_moved.sum()), plural(len(swaps.old), "given row")
        texts = [f"They agree on all of the {rows}."]
        if n_moved:
            texts = [f"They differ on {n_moved:,} of {rows} ({swaps.has_moved.mean():.1%})."]
        if n_moved and self.equivalent:
            texts.append("Those rows break what was assumed, so the proof is not about them.")
        texts += swaps.summary(self._labels.outcome_text)
        if swaps.n_without_outcome:
            texts.append(
                f"The outcome is not known for {plural(swaps.n_without_outcome, 'row')}. Every row "
                "counts among the moves, and figures on outcomes are of the others."
            )
        return texts

    def _region_blocks(self) -> list[Block]:
        labels, schema = self._labels, self.schema
        if not self.differences or schema is None:
            return []
        write = self.adapters[0].target.value_text
        tested: list[Condition] = []
        lines: list[list[Cell]] = []
        for region in self.differences:
            conditions = tuple(condition.renamed(labels) for condition in region.conditions)
            known_only = tuple(map(labels, region.known_only))
            texts = replace(region, conditions=conditions, known_only=known_only).phrases()
            predictions = (write(labels.outcome(one)) for one in (region.old, region.new))
            counts = [] if region.n_rows is None else [f"{region.n_rows:,}"]
            lines.append([conjunction_cell(texts or ["any row"]), *predictions, *counts])
            tested += conditions
        header = ["If", "Old", "New", *([] if self.swaps is None else ["Given rows"])]
        overlap = "A row may lie in several regions."
        if self.moved is not None:
            overlap = "A row that lies in several is counted in the first."
            if n_left := len(self.moved) - sum(own.n_rows or 0 for own in self.differences):
                lines.append(["none of these", "", "", f"{n_left:,}"])
        return [
            f"Every row in a region gets these two predictions. {overlap}",
            TableBlock(header, lines, n_prose_columns=3),
            *condition_notes(tested, labels.shown_schema(schema)),
            *self.region_notes,
        ]

    def _swap_blocks(self, swaps: Swaps) -> list[Block]:
        name_of, lines = self._labels.outcome_text, []
        for line in swaps.lines:
            cells: dict[str, Cell] = {"Move": swaps.move_text(line, name_of)}
            cells |= {"Rows": f"{line['rows']:,}", "Share": f"{line['share']:.1%}"}
            if swaps.n_without_outcome:
                cells["With an outcome"] = f"{line['with_outcome']:,}"
            for heading, own in swaps.cells(line).items():
                cells[heading] = own if isinstance(own, str) else estimate_cell(own, swaps.style)
            lines.append(list(cells.values()))
        return [*swaps.notes(name_of), TableBlock(list(cells), lines)]

    def _group_blocks(self, swaps: Swaps) -> list[Block]:
        if self.groups is None:
            return []
        labels, style = self._labels, swaps.style
        about, *moves = swaps.group_words(labels.outcome_text)
        blocks: list[Block] = [f"{about}, and its change with a 95% interval."]
        for (feature, group), line in self.groups.iterrows():
            cells: list[Cell] = [
                str(labels.value(feature, group)),
                *(f"{int(line[name]):,}" for name in ("rows", "up", "down")),
                *(format(Estimate(line[name]), style) for name in ("old", "new")),
                estimate_cell(read_estimate(line, "change"), style and f"+z{style}"),
            ]
            header = [labels(feature), "Rows", *moves, "Old", "New", "Change"]
            blocks.append(TableBlock(header, [cells]))
        return blocks


def compare(
    old: AnyModel,
    new: AnyModel,
    X: Table | None = None,
    y: ArrayLike | None = None,
    *,
    pos_label: Label | None = None,
    threshold: float | None = None,
    sensitive_features: Any = None,
    ranges: Ranges | None = None,
    complete_rows: bool = False,
    max_differences: int = 50,
    time_limit: float | None = 60,
    data_name: str | None = None,
) -> Comparison:
    """Prove that two models decide alike, or show where and for whom they do not.

    Rule lists, trees, scorecards, and the ensembles that `import_model` takes are compared on every
    possible row, as by `prove`. Other models are compared on the rows of `X` alone.

    Args:
        old: Any fitted model.
        new: Another, for the same classes or for a number.
        X: Rows, for the swap sets (the rows whose prediction changes). They also guide the proof.
        y: Their outcomes, for the event rate of each swap set. A row that lacks one still counts
            among those that move.
        pos_label: The event. By default a model's own, or 1 or True, or else the rarest class.
        threshold: A model of two classes that merely gives the likelier one then gives `pos_label`
            from this risk on. One with a cut-off of its own keeps that.
        sensitive_features: Columns of `X` by name, or their values, for the effect on each group.
        ranges: As in `prove`. The swap sets count every row of `X` in any case.
        complete_rows: As in `prove`.
        max_differences: The most regions to list.
        time_limit: In seconds, for the proof and the regions.
        data_name: What the page calls the data, such as a file and its date.

    Returns:
        A `Comparison`, which prints as its summary and saves as a page.

    Examples:
        >>> import ruletree as rt
        >>> X = {"debt": [0.1, 0.45, 0.6]}
        >>> old = rt.parse_rules("IF debt > 0.4 THEN bad\\nOTHERWISE good", X)
        >>> new = rt.parse_rules("IF debt >= 0.5 THEN bad\\nOTHERWISE good", X)
        >>> rt.compare(old, new).differences
        (IF 0.4 < debt < 0.5 THEN bad → good,)
        >>> rt.compare(old, new, X).moved
           old   new
        1  bad  good
    """
    check_page_options(data_name)
    check_option("time_limit", time_limit, UNSET | POSITIVE)
    check_option("threshold", threshold, UNSET | PROPER_FRACTION)
    check_option("max_differences", max_differences, integer_from(0))
    if X is None:
        for name, value in ("y", y), ("sensitive_features", sensitive_features):
            if value is not None:
                raise RuletreeError(f"{name} needs the rows that it belongs to, as X.")
    elif as_table(X).shape[0] == 0:
        raise RuletreeError("X has no rows.")
    sides = Compared.of(old, X), Compared.of(new, X)
    if X is None:
        for side in sides:
            provable_of(side.model if side.exact is None else side.exact, "Without rows, compare")
    first, second = (side.exact if X is None else side.model for side in sides)
    adapters = adapt(first, _own_columns(first, X), y), adapt(second, _own_columns(second, X), y)
    _check_targets(*adapters)
    auc, notes = None, list[str]()
    classes = adapters[0].target.classes
    if len(classes) == 2 and set(classes) == set(adapters[1].target.classes):
        outcomes = None if y is None else as_outcomes(y, X)
        event = adapters[0].target.choose_pos_label(_stated_event(adapters, pos_label), outcomes)
        event = classes[1] if event is None else event
        answers = [
            None if X is None else _answers(own, X, which)
            for own, which in zip(adapters, ("old", "new"), strict=True)
        ]
        codes = [own.target.code(event) for own in adapters]
        cut_offs = list(map(CutOffRange.of, (own.exact for own in sides), answers, codes))
        if outcomes is not None and all(own and own.probabilities is not None for own in answers):
            is_known = outcomes.notna().to_numpy()
            risks = (
                cast(Any, own).probabilities[is_known, code]
                for own, code in zip(answers, codes, strict=True)
            )
            auc = AucComparison.of((outcomes[is_known] == event).to_numpy(bool), *risks)
        if threshold is not None:
            given, at = cut_offs, (sides, adapters, cut_offs, X, y, event, threshold)
            sides, adapters, cut_offs = _at_threshold(*at)
            pairs = zip(("old", "new"), given, cut_offs, strict=True)
            which = join_words((name for name, before, now in pairs if before is not now), "and")
            notes.append(
                f"Here the {which} model gives {label_text(event)} from a risk of {threshold:.3g}."
            )
        if unlike := unlike_cut_offs_text(cut_offs[0], cut_offs[1], label_text(event)):
            warn(unlike)
            notes.append(unlike)
    elif threshold is not None:
        raise RuletreeError("threshold needs two models of the same two classes.")
    swaps = moved = groups = None
    if X is not None:
        predictions = _predictions(adapters[0], X, "old"), _predictions(adapters[1], X, "new")
        outcomes = None if y is None else as_outcomes(y, X)
        swaps = adapters[0].target.swaps(adapters[1].target, predictions, outcomes, pos_label)
        moved = swaps.moved_rows(row_labels(as_table(X)))
        groups = _effect_on_groups(swaps, groupings_from(sensitive_features, X))
    budget = Budget(seconds=time_limit)
    agreement = exact_agreement(*sides, X, ranges, complete_rows, budget, max_differences)
    if isinstance(agreement, str):
        if swaps is None:
            raise RuletreeError(f"{agreement} Give rows to compare these on.")
        agreement = _agreement_on_rows(swaps, X, agreement)
    return Comparison(
        **vars(agreement),
        swaps=None if swaps is None else swaps.table(),
        moved=moved,
        groups=groups,
        pos_label=None if swaps is None else swaps.pos_label,
        auc=auc,
        cut_off_notes=notes,
        swap_sets=swaps,
        adapters=adapters,
        data_name=data_name,
    )


def _stated_event(adapters: tuple[Adapter, Adapter], pos_label: Label | None) -> Label | None:
    stated = (own.target.stated_pos_label(pos_label) for own in adapters)
    return next((label for label in stated if label is not None), None)


def _answers(adapter: Adapter, X: Table, which: str) -> Answers | None:
    """Return a model's answers, unless it has no risks."""
    if not adapter.has_risks:
        return None
    with _refusal_of(adapter, which):
        return quietly(adapter.answer, _own_columns(adapter.model, X))


def _at_threshold(
    sides: Any,
    adapters: Any,
    cut_offs: list[CutOffRange | None],
    X: Table,
    y: Any,
    event: Label,
    threshold: float,
) -> tuple[Any, Any, list[CutOffRange | None]]:
    """Give the threshold to each model that has risks, and no cut-off of its own."""
    open_sides = [
        at
        for at, own in enumerate(cut_offs)
        if own and not (own.is_chosen or isinstance(adapters[at].parameter("threshold"), Real))
    ]
    if not open_sides:
        raise RuletreeError("threshold applies to neither model: each has a cut-off, or no risks.")
    sides, adapters, cut_offs = list(sides), list(adapters), list(cut_offs)
    for at in open_sides:
        sides[at] = at_threshold(sides[at], adapters[at], event, threshold)
        adapters[at] = adapt(sides[at].model, _own_columns(sides[at].model, X), y)
        cut_offs[at] = CutOffRange(threshold, threshold)
    return tuple(sides), tuple(adapters), cut_offs


def _effect_on_groups(swaps: Swaps, groupings: list[Grouping]) -> pd.DataFrame | None:
    lines = [
        {"feature": grouping.name, "group": group, **swaps.effect_on(is_member)}
        for grouping in groupings
        for group, is_member in grouping.members()
    ]
    return pd.DataFrame(lines).set_index(["feature", "group"]) if lines else None


def _check_targets(old: Adapter, new: Adapter) -> None:
    """Refuse two models that have no prediction in common."""
    if any(one.predictor is not None and one.predictor.is_density for one in (old, new)):
        raise RuletreeError("compare needs models that predict a target, and a density does not.")
    classes = old.target.classes, new.target.classes
    if any(classes) and set(classes[0]).isdisjoint(classes[1]):
        first, second = (join_words(map(repr, its), "or") if its else "numbers" for its in classes)
        raise RuletreeError(
            f"The old model predicts {first} and the new one {second}, so they cannot be compared."
        )
    if (first := old.target.subject) != (second := new.target.subject):
        raise RuletreeError(f"The old model predicts {first}, and the new one {second}.")


def _own_columns(model: AnyModel, X: Table) -> Table:
    """Cut a table down to the columns that a scikit-learn model was fitted on, as it insists."""
    if X is None or is_own(model) or not hasattr(model, "feature_names_in_"):
        return X
    wanted = list(map(str, model.feature_names_in_))
    names = column_names(as_table(X))
    if names is None or names == wanted:
        return X
    if not set(wanted) <= set(names):  # LightGBM writes a space as "_".
        wanted = names_in_table(wanted, names)
    for name in wanted:
        if name not in names:
            error = unknown_name_error("column", name, names)
            raise RuletreeError(f"{type(model).__name__} needs a column that X lacks. {error}")
    return as_table(X)[wanted]


def _predictions(adapter: Adapter, X: Table, which: str) -> np.ndarray:
    """Return a model's encoded predictions. `which` is "old" or "new", for an error."""
    if adapter.predictor is not None:  # Probabilities are not needed, and some would warn.
        return adapter.target.codes(adapter.predictor.predict(X))
    with _refusal_of(adapter, which):
        return adapter.answer(_own_columns(adapter.model, X)).predictions


@contextmanager
def _refusal_of(adapter: Adapter, which: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if adapter.predictor is not None:
            raise
        raise RuletreeError(f"The {which} model, {adapter.name}, refuses X: {error}") from error


def _agreement_on_rows(swaps: Swaps, X: Table, why_not_exact: str) -> Agreement:
    """Compare on the given rows alone: not equivalent if a prediction differs, else unknown."""
    if not swaps.has_moved.any():
        return Agreement(None, None, (why_not_exact,))
    row = take_rows(as_table(X), np.flatnonzero(swaps.has_moved)[:1])
    return Agreement(False, pd.DataFrame(row.toarray() if sparse.issparse(row) else row))


def _written_lines(adapter: Adapter, labels: ColumnLabels) -> list[str] | None:
    """Return a rule list or a scorecard as lines of text, for a diff. None for any other model."""
    if not isinstance(adapter.predictor, RuleSet | Card):
        return None
    model = adapter.predictor.renamed(labels)
    if isinstance(model, RuleSet):
        return [*map(str, model), f"OTHERWISE {model.default_rule}"]
    lines = [line for line in model.lines if line.points]
    texts = [f"{points_text(own.points)} {'' if own.slopes else 'for '}{own.text}" for own in lines]
    if not isinstance(model, Scorecard):
        return [
            *texts,
            f"Risk = {model.link.formula}" if model.has_whole_totals else model.instruction,
        ]
    first = [f"Knock-out: {rule}" for rule in model.knockouts]
    first += [f"Start from {model.base_points}"] * bool(model.base)
    return [
        *first,
        *texts,
        f"A total of {model.cut_off} or more gives {label_text(model.high_label)}",
    ]


def _edits(old: Adapter, new: Adapter, labels: ColumnLabels) -> list[Block]:
    """Tabulate the rules that were removed and added. Empty if the models have none in common."""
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
